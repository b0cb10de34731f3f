from fractions import Fraction
from math import comb, factorial

import numpy as np
import pandas as pd
import pytest
from scipy import stats

import bayesppl as bp
from tests.support import QUIET


def test_sequential_updates_equal_one():
    first = bp.BetaBinomial(8, 10, prior=(20, 20))
    theta = first.exact()["theta"]
    assert (theta.a, theta.b, theta.mean()) == (28, 22, pytest.approx(0.56))
    for model in (first.update(9, 10), bp.BetaBinomial(17, 20, prior=(20, 20))):
        assert repr(model.exact()["theta"]) == "Beta(37, 23)"
    assert first.trials == 10


def test_textbook_moments():
    theta = bp.BetaBinomial(5, 25, prior=(3, 7)).exact()["theta"]
    assert (theta.mean(), theta.var()) == pytest.approx((8 / 35, 6 / 1225))
    assert bp.BetaBinomial(12, 16, prior=(4, 4)).exact()["theta"].mean() == pytest.approx(2 / 3)
    placenta = bp.BetaBinomial(437, 980).exact()["theta"]  # Bayesian Data Analysis, table 2.1
    assert (placenta.median(), *placenta.eti()) == pytest.approx((0.446, 0.415, 0.477), abs=5e-4)


def test_evidence_and_predictive_by_fractions():
    def beta(a, b):
        return Fraction(factorial(a - 1) * factorial(b - 1), factorial(a + b - 1))

    model = bp.BetaBinomial(5, 25, prior=(3, 7))
    assert model.exact().evidence == pytest.approx(comb(25, 5) * beta(8, 27) / beta(3, 7))
    assert model.predictive(4).pmf(1) == pytest.approx(4 * beta(9, 30) / beta(8, 27))


def test_groups_are_matched_by_label():
    model = bp.BetaBinomial(pd.Series({"a": 1, "b": 5}), pd.Series({"b": 10, "a": 3}))
    post = model.update({"c": 2, "a": 1}, {"a": 1, "c": 2}).exact()
    assert post["theta"].mean() == pytest.approx([3 / 6, 6 / 12, 3 / 4])
    assert post["theta"]["c"].a == 3
    assert list(post.summary().index) == ["theta[a]", "theta[b]", "theta[c]"]
    with pytest.raises(bp.BayesPPLError, match="Unknown group 0"):
        post["theta"][0]


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ((0.3, 100), "successes is 0.3, but must be a whole number"),
        ((11, 10), "successes is 11, but must be at most the 10 trials"),
        ((-1, 10), "successes is -1"),
        ((1, np.nan), "trials is nan"),
        (([1, 2, 9], [5, 5, 5]), r"successes\[2\] is 9"),
        (({"a": 1, "b": 2.5}, 5), r"successes\[b\] is 2.5"),
        (({"a": 1}, {"b": 2}), "same groups"),
        (([1, 2], [3, 4, 5]), "shapes differ"),
        (([], []), "empty"),
        (("many", 3), "must hold numbers"),
        ((1, 2, (0, 1)), "prior's a is 0, but must be positive"),
        ((1, 2, 3), r"must be \(a, b\)"),
    ],
)
def test_bad_input(arguments, message):
    with pytest.raises(bp.BayesPPLError, match=message):
        bp.BetaBinomial(*arguments)


def test_a_bad_update_is_refused_though_the_totals_would_pass():
    with pytest.raises(bp.BayesPPLError, match="at most the 2 trials"):
        bp.BetaBinomial(0, 10).update(3, 2)


def test_tables_say_what_they_show():
    assert "0.0000400" in repr(bp.BetaBinomial(3, 100_000).exact())
    assert bp.BetaBinomial(1, 10).exact().summary(0.995).attrs["interval"] == "99.5% HDI"
    assert "[0.53923, 1]" in repr(bp.BetaBinomial(prior=(0.5, 0.5)).exact())
    assert "<b>" not in bp.BetaBinomial({"<b>": 1}, 2).exact()._repr_html_()


def test_hdis_cover_parameters_drawn_from_the_prior():
    rng = np.random.default_rng(0)
    theta, trials = rng.beta(0.7, 3, 20_000), rng.integers(0, 40, 20_000)
    low, high = (
        bp.BetaBinomial(rng.binomial(trials, theta), trials, (0.7, 3)).exact()["theta"].hdi()
    )
    assert (
        stats.binomtest(int(np.sum((low <= theta) & (theta <= high))), 20_000, 0.95).pvalue > 1e-3
    )


@pytest.mark.parametrize(
    "arguments",
    [
        (0, 20, (0.5, 0.5)),
        (10**6, 10**6, (0.5, 0.5)),
        (0, 10**9, (0.5, 0.5)),
        (3, 100_000),
        (3 * 10**9, 10**10),
    ],
)
@pytest.mark.xdist_group("examples")
def test_boundary_sharp_and_huge_posteriors_sample_cleanly(arguments):
    bp.testing.assert_agrees(bp.BetaBinomial(*arguments))


@pytest.mark.slow
def test_cookie_cats(corpus):
    groups = pd.read_csv(corpus / "tables/cookie_cats.csv.gz").groupby("version")["retention_7"]
    model = bp.BetaBinomial(groups.sum(), groups.size())
    hdi = model.exact()["theta"]["gate_30"].hdi()
    assert hdi == pytest.approx((0.1865809654, 0.1938572156), abs=1e-10)
    assert model.validate(**QUIET).verdict == "agree"


def test_grid():
    post = bp.grid_posterior(np.linspace(0, 1, 101), None, lambda p: stats.binom.pmf(8, 10, p))
    assert (post.evidence, post.mean()) == pytest.approx((0.0900089712, 0.7499998763), abs=1e-10)


def test_named_hypotheses():
    positive = {"well": 0.1, "ill": 0.95}
    post = bp.grid_posterior(["ill", "well"], [0.01, 0.99], positive)
    assert (post.evidence, post.prob("ill")) == pytest.approx((0.1085, 19 / 217))
    assert post.update(positive).evidence == pytest.approx(0.01 * 0.95**2 + 0.99 * 0.01)
    assert bp.grid_posterior("ab", None, [-2000, -2001], log=True)["a"] == pytest.approx(0.7310586)
    with pytest.raises(bp.ImpossibleEvidence):
        bp.grid_posterior(["ill", "well"], [1, 0], [0, 1])
