import arviz as az
import numpy as np
import pytest
import xarray as xr
from scipy import stats

import bayesppl as bp
from bayesppl.core.arviz_versions import container
from bayesppl.verdict import diagnostics
from benchmarks.chains import BUGS, COIN, exact_chains, sticky, uniforms
from tests.support import QUIET, binary

GROUPS = bp.BetaBinomial({"a": 1, "b": 8, "c": 5}, 10)


@pytest.fixture
def rng():
    return np.random.default_rng(0)


@pytest.mark.parametrize("rho", [-0.3, 0, 0.6])
def test_correct_chains_raise_few_alarms(rng, rho):
    draws = ({"theta": stats.beta.ppf(uniforms(rng, rho), 28, 22)} for _ in range(60))
    verdicts = [COIN.validate(x, alpha=0.05).verdict for x in draws]
    assert verdicts.count("disagree") <= stats.binom.ppf(0.999, 60, 0.05)
    assert "inconclusive" not in verdicts


@pytest.mark.parametrize("bug", [name for name in BUGS if name != "Jacobian missing, Beta(28, 22)"])
def test_planted_bugs_are_caught(rng, bug):
    model, draws = BUGS[bug](rng)
    check = model.validate(draws)
    assert check.verdict == ("inconclusive" if "stuck" in bug else "disagree")
    assert check.table["outcome"].iloc[0] == check.verdict and check.findings
    with pytest.raises(AssertionError, match=check.verdict):
        bp.testing.assert_agrees(model, draws)


def test_findings_are_in_plain_words(rng):
    (finding,) = COIN.validate({"theta": rng.beta(28, 26, (4, 1000))}).findings
    assert finding.startswith("theta: sampled mean 0.5")
    assert finding.endswith("Monte Carlo errors below the exact 0.560.")


def test_the_detectable_error_is_the_threshold(rng):
    x = rng.beta(28, 22, (4, 1000))
    row = COIN.validate({"theta": x}).table.set_index("statistic").loc["mean"]
    for factor, outcome in ((0.95, "agree"), (1.05, "disagree")):
        moved = x - x.mean() + 0.56 + factor * row["detectable"]
        table = COIN.validate({"theta": moved}).table
        assert table.set_index("statistic").loc["mean", "outcome"] == outcome


def test_the_table_holds_arviz_own_figures(rng):
    x = stats.beta.ppf(uniforms(rng, 0.5), 28, 22)
    table = COIN.validate({"theta": x}, hdi_prob=0.9).table.set_index("statistic")
    assert list(table.loc[["hdi_low", "hdi_high"], "sampled"]) == list(az.hdi(x.ravel(), 0.9))
    assert table.loc["mean", "ess"] == pytest.approx(float(az.ess(x, method="mean")))


@pytest.mark.parametrize("length", [200, 201])
def test_rank_rhat_equals_arviz(rng, length):
    series = np.round(rng.normal(0, [[1], [1], [2]], (6, 3, length)), 1)  # with ties
    expected = [float(az.rhat(x, method="rank")) for x in series]
    assert diagnostics.rank_rhat(series) == pytest.approx(
        expected, rel=1e-4 if length % 2 else 1e-9
    )


@pytest.mark.parametrize("value", [np.nan, np.inf, 1.2, -0.1])
def test_an_impossible_draw_never_passes(rng, value):
    x = rng.beta(28, 22, (4, 1000))
    x[2, 17] = value
    check = COIN.validate({"theta": x})
    assert check.verdict == "disagree" and "outside [0, 1]" in repr(check)


def test_divergences_never_pass(rng):
    dims, diverging = ("chain", "draw"), np.arange(4000).reshape(4, 1000) == 5
    groups = {
        "posterior": xr.Dataset({"theta": (dims, rng.beta(28, 22, (4, 1000)))}),
        "sample_stats": xr.Dataset({"diverging": (dims, diverging)}),
    }
    check = COIN.validate(container(groups))
    assert check.verdict == "inconclusive" and "diverged 1 times" in check.findings[0]


def test_poor_chains_are_inconclusive(rng):
    slow = stats.beta.ppf(uniforms(rng, 0.99), 28, 22)
    for x in (slow, np.full((4, 1000), 0.56), rng.beta(28, 22, (4, 20))):
        assert COIN.validate({"theta": x}).verdict == "inconclusive"


def test_heavy_tails_skip_moments_and_say_so(rng):
    model = bp.GaussianNB().fit([[0.0], [1.0], [3.0]], [0, 1, 1])
    draws = exact_chains(model, rng)
    check = model.validate(draws)
    assert check.verdict == "agree" and "infinite" in check.unchecked["mean of variance[0, 0]"]
    assert model.validate({**draws, "variance": 1.3 * draws["variance"]}).verdict == "disagree"


def test_a_mean_drawn_apart_from_its_variance_is_caught(rng):
    model = bp.GaussianNB().fit([[0.0], [1.0], [3.0]], [0, 1, 1])
    draws = exact_chains(model, rng)
    check = model.validate({**draws, "mean": rng.permuted(draws["mean"], axis=1)})
    assert set(check.table.query("outcome == 'disagree'")["statistic"]) == {"dependence"}


def test_mass_that_floats_cannot_resolve_is_no_false_alarm(rng):
    check = bp.BetaBinomial(prior=(0.01, 0.01)).validate({"theta": rng.beta(0.01, 0.01, (4, 1000))})
    assert check.verdict == "agree" and "shape and HDI of theta" in check.unchecked


def test_rare_states_exact_zeros_and_stuck_nodes():
    never_yes = {"a": np.ones((4, 1000), dtype=int)}
    rare = bp.BayesNet([binary("a", [], 1e-4)]).validate(never_yes)
    assert rare.verdict == "agree" and "P(yes)" in set(rare.table["statistic"])
    stuck = bp.BayesNet([binary("a", [], 0.72)]).validate(never_yes)
    assert stuck.verdict == "inconclusive" and "a never left state no" in stuck.findings[0]
    never_yes["a"][0, 3] = 0
    assert bp.BayesNet([binary("a", [], 0)]).validate(never_yes).verdict == "disagree"
    never_yes["a"][0, 3] = 2
    assert "stand for no state" in repr(bp.BayesNet([binary("a", [], 0)]).validate(never_yes))


def test_an_impossible_combination_disagrees(rng):
    net = bp.examples.asia()
    draws = exact_chains(net, rng)
    draws["either"][0, np.argmax(draws["lung"][0] == 0)] = 1
    assert "is exactly 0" in net.validate(draws).findings[0]


def test_sticky_but_correct_nodes_agree(rng):
    net = bp.examples.asia().given(dysp="yes")
    assert net.validate(sticky(rng, exact_chains(net, rng, 4000), 0.6)).verdict == "agree"


def test_states_may_come_as_labels(rng):
    net = bp.examples.storm()
    assert net.validate({n: x == 0 for n, x in exact_chains(net, rng).items()}).verdict == "agree"
    rows = net.simulate(4000, random_seed=1)
    assert net.validate({name: rows[name].to_numpy() for name in rows}).verdict == "agree"


def test_draws_are_matched_by_label(rng, tmp_path):
    x = exact_chains(GROUPS, rng)["theta"]
    array = xr.DataArray(x, dims=("chain", "draw", "arm"), coords={"arm": list("abc")})
    shuffled = array.isel(arm=[2, 0, 1]).transpose("arm", "draw", "chain")
    data = container({"posterior": xr.Dataset({"theta": shuffled})})
    data.to_netcdf(tmp_path / "draws.nc", engine="h5netcdf")
    tree = xr.DataTree.from_dict({"posterior": xr.Dataset({"theta": shuffled})})
    for source in (data, tree, data["posterior"], tmp_path / "draws.nc", {"theta": x}):
        assert GROUPS.validate(source).verdict == "agree"
    assert GROUPS.validate({"theta": x[..., [2, 0, 1]]}).verdict == "disagree"
    with pytest.raises(bp.BayesPPLError, match="labels x, y, z along arm; expected a, b, c"):
        GROUPS.validate({"theta": array.assign_coords(arm=list("xyz"))})


@pytest.mark.parametrize(
    ("draws", "message"),
    [
        ({"p": np.zeros((4, 100))}, r"lack theta. Expected: theta \(chain, draw, 3\). Found: p"),
        ({"theta": np.zeros((4, 100, 2))}, r"expected \(chain, draw, 3\)"),
        ({"theta": np.zeros((5000, 32, 3))}, "swapaxes"),
        ({"theta": np.zeros((4, 0, 3))}, "0 draws"),
        ({}, "Found: nothing"),
        ([1, 2], "Got a list"),
        ("missing.nc", "Cannot read missing.nc"),
    ],
)
def test_unusable_draws(draws, message):
    with pytest.raises(bp.BayesPPLError, match=message):
        GROUPS.validate(draws)


def test_nothing_checked_is_never_agreement(rng):
    draws = {"theta": rng.beta(28, 22, (4, 1000)), "extra": np.zeros((4, 1000))}
    assert COIN.validate(draws).unchecked == {"extra": "it has no exact distribution"}
    nothing = COIN.validate(draws, var_names=[])
    assert nothing.verdict == "inconclusive" and "Nothing could be checked" in repr(nothing)
    with pytest.raises(TypeError, match="no truth value"):
        bool(nothing)


def test_a_run_reports_the_seed_that_repeats_it():
    check = COIN.validate(progressbar=False)
    assert COIN.validate(random_seed=check.random_seed, progressbar=False).table.equals(check.table)
    assert f"seed {check.random_seed}" in repr(check) and "pymc" in check.versions


def test_a_run_is_lengthened_for_a_strict_interval():
    check = COIN.validate(hdi_prob=0.995, **QUIET)
    assert check.verdict == "agree" and check.table["ess"].min() >= 5000
    assert COIN.validate(hdi_prob=0.995, draws=1000, **QUIET).verdict == "inconclusive"


@pytest.mark.slow
def test_pymc_own_steps_stick_on_asia_and_never_pass():
    case = bp.examples.asia().given(smoke="yes", xray="yes", dysp="yes")
    check = case.validate(sampler="pymc", draws=1000, cores=1, **QUIET)
    assert (np.ptp(check.draws["either"], axis=1) == 0).all()
    assert check.verdict != "agree"


def test_states_may_be_named_like_statistics(rng):
    states = ["mean", "joint P(a)", "(", ""]
    net = bp.BayesNet([bp.Node("a", states, [], [0.1, 0.2, 0.3, 0.4])])
    check = net.validate(exact_chains(net, rng))
    assert list(check.table["statistic"]) == [f"P({state})" for state in states]
    assert [row[0] for row in check.as_table().rows] == [f"P(a = {state})" for state in states]
