import html.parser

import numpy as np
import pytest
import xarray as xr

import bayesppl as bp
from benchmarks.chains import exact_chains

HOSTILE = ["<script>alert(1)</script>", "$\\nope{$ | [x](http://y) *b*", "{{ 7 * 7 }}"]
COUNTS = dict(zip(HOSTILE, [1, 5, 9], strict=True))
ROWS = {"arm": HOSTILE * 2, "won": [1, 0, 1, 1, 0, 0]}
NET = bp.BayesNet([bp.Node(HOSTILE[0], HOSTILE, table=[0.2, 0.3, 0.5])])
SUBJECTS = {
    "groups": lambda: bp.BetaBinomial(COUNTS, 10),
    "pooled": lambda: bp.HierarchicalBetaBinomial(COUNTS, 10),
    "arms": lambda: bp.compare_rates(ROWS, "arm", "won", rope=0.1),
    "shares": lambda: bp.DirichletMultinomial(COUNTS),
    "net": lambda: NET,
    "learned": lambda: NET.fit({HOSTILE[0]: HOSTILE}),
    "classifier": lambda: bp.NaiveBayes().fit({HOSTILE[1]: ROWS["won"]}, ROWS["arm"]),
    "grid": lambda: bp.grid_posterior(HOSTILE, None, [1, 2, 3]),
    "validation": lambda: NET.validate(exact_chains(NET, np.random.default_rng(0))),
}


class Tags(html.parser.HTMLParser):
    def __init__(self, page):
        super().__init__()
        self.tags, self.text = [], ""
        self.feed(page)

    def handle_starttag(self, tag, attrs):
        self.tags.append((tag, dict(attrs)))

    def handle_data(self, data):
        self.text += data


@pytest.mark.parametrize("name", SUBJECTS)
def test_pages_are_self_contained_and_labels_stay_text(name, tmp_path):
    subject = SUBJECTS[name]()
    page = Tags(bp.report(subject, tmp_path / "r.html").read_text())
    assert all(label in page.text for label in HOSTILE)
    assert "script" not in dict(page.tags)
    sources = [attrs["src"] for _, attrs in page.tags if "src" in attrs]
    assert sources and all(source.startswith("data:image/") for source in sources)
    markdown = bp.report(subject, tmp_path / "r.md").read_text()
    assert "&lt;script&gt;" in markdown and "<script>" not in markdown and "[x](" not in markdown


def test_a_small_rate_keeps_its_digits_and_an_unchecked_report_says_so(tmp_path):
    text = bp.report(bp.BetaBinomial(3, 100_000), tmp_path / "r.md").read_text()
    assert "0.00400% (95% HDI 0.00071% to 0.00795%)" in text and "Not checked against MCMC" in text


def test_a_finished_check_adds_its_verdict(tmp_path):
    check = SUBJECTS["validation"]()
    for subject, options in ((check, {}), (NET, {"validate": check})):
        assert "MCMC agrees" in bp.report(subject, tmp_path / "r.md", **options).read_text()


def copying(p):
    coin = bp.Node("a", [0, 1], table=[0.5, 0.5])
    return bp.BayesNet([coin, bp.Node("b", [0, 1], ["a"], [[p, 1 - p], [1 - p, p]])])


def labelled_chains(model):
    draws, posterior = exact_chains(model, np.random.default_rng(0)), model.exact()
    return {
        name: xr.DataArray(x, {d: list(v) for d, v in coords.items()}, ("chain", "draw", *coords))
        for name, x in draws.items()
        for coords in [posterior[name].coords]
    }


@pytest.mark.parametrize(
    ("checked", "other"),
    [
        (bp.BetaBinomial(8, 10), bp.BetaBinomial(7, 10)),
        (bp.BetaBinomial(8, 10), bp.BetaBinomial(8, 10, prior=(2, 2)).exact()),
        (bp.BetaBinomial(8, 10), bp.BetaBinomial([8, 8], 10)),
        (bp.BetaBinomial(8, 10), bp.GammaPoisson(8)),
        (bp.BetaBinomial(1, 10**12), bp.BetaBinomial(2, 10**12)),
        (bp.examples.storm(), bp.examples.storm().given(thunder="yes")),
        (bp.examples.storm().given(thunder="yes"), bp.examples.storm().given(thunder="no").exact()),
        (bp.BetaBinomial({"a": 1, "b": 8}, 9), bp.BetaBinomial({"b": 1, "a": 8}, 9)),
        (copying(0.9), copying(0.1)),  # the same marginals
    ],
)
def test_a_check_vouches_only_for_what_it_checked(checked, other, tmp_path):
    check = checked.validate(labelled_chains(checked))
    with pytest.raises(bp.BayesPPLError, match="does not fit this subject"):
        bp.report(other, tmp_path / "r.md", validate=check)
    with pytest.raises(bp.BayesPPLError, match="MCMC does not check a GridPosterior"):
        bp.report(SUBJECTS["grid"](), tmp_path / "r.md", validate=check)
    assert not list(tmp_path.iterdir())
    for same in (checked.exact(), checked.to_pymc()):
        assert "MCMC agrees" in bp.report(same, tmp_path / "r.md", validate=check).read_text()


def test_the_verdict_on_a_page_is_of_the_lifts_on_that_page(tmp_path):
    rows = {"arm": ["x", "y"], "k": [3, 7], "n": [20, 22]}
    one, other = (bp.compare_rates(rows, "arm", successes="k", trials="n", control=c) for c in "xy")
    check = one.validate(labelled_chains(one))
    text = bp.report(other, tmp_path / "r.md", validate=check).read_text()
    assert "lift\\[x" in text and "lift\\[y" not in text


def test_a_report_on_a_pymc_model(tmp_path):
    text = bp.report(bp.examples.coin().to_pymc(), tmp_path / "r.md").read_text()
    assert "0.560 (95% HDI" in text  # 28 / (28 + 22)


def test_bad_requests(tmp_path):
    with pytest.raises(bp.BayesPPLError, match="True, False or a Validation, not 'yes'"):
        bp.report(NET, tmp_path / "r.md", validate="yes")
    with pytest.raises(bp.BayesPPLError, match="must end in"):
        bp.report(NET, tmp_path / "r.pdf")
    with pytest.raises(bp.BayesPPLError, match="Cannot report on a list"):
        bp.report([], tmp_path / "r.md")
    with pytest.raises(bp.BayesPPLError, match="Cannot write"):
        bp.report(NET, tmp_path / "missing" / "r.md")
