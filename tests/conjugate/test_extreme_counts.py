"""Evidence, predictions, comparisons and displays for counts up to 2^53 and any prior."""

import math

import mpmath
import numpy as np
import pytest
from hypothesis import example, given
from hypothesis import strategies as st
from mpmath import log, loggamma, mpf
from scipy import integrate, special, stats

import bayesppl as bp
from bayesppl.analytic.conjugacy.dirichlet import DirichletUpdate
from bayesppl.analytic.conjugacy.evidence import log_choose
from bayesppl.analytic.conjugacy.gamma import GammaUpdate
from tests.distributions import precise

pytestmark = pytest.mark.filterwarnings("error::RuntimeWarning")

COUNTS = st.integers(0, 20) | st.floats(0, 52).map(lambda x: int(2**x))
PRIORS = (st.floats(-6, 18) | st.floats(-300, 300)).map(lambda x: 10**x)


def same_log(expected):
    return pytest.approx(float(expected), rel=1e-11, abs=1e-7)


def close(expected, rel=1e-6):
    return pytest.approx(expected, rel=rel, abs=0)


def test_known_values():
    half = bp.BetaBinomial(5e14, 1e15)
    assert half.bayes_factor(0.5) == close(math.sqrt(math.pi / 2e15), 1e-9)
    assert half.exact().evidence == close(1e-15, 1e-9)
    for strength in (1e16, 1e300):
        sure = bp.BetaBinomial(8, 10, prior=(strength, strength))
        assert sure.exact().evidence == close(45 / 1024, 1e-9)
        assert sure.bayes_factor(0.3) == close(0.5**10 / (0.3**8 * 0.7**2), 1e-9)


@given(PRIORS, PRIORS, COUNTS, COUNTS, st.floats(-5, 5))
@example(3e15, 7e15, 3 * 10**14 + 10**7, 7 * 10**14, 2)
def test_evidence_and_bayes_factor_of_a_rate(a, b, hits, misses, score):
    model = bp.BetaBinomial(hits, hits + misses, prior=(a, b))
    expected = precise.log_dirichlet_multinomial([a, b], [hits, misses])
    assert model.exact().log_evidence == same_log(expected)
    odds = math.log((hits + 1) / (misses + 1)) + score * math.sqrt(
        1 / (hits + 1) + 1 / (misses + 1)
    )
    value = min(special.expit(odds), 1 - 1e-15)
    with mpmath.workdps(60):
        orders = log(mpmath.binomial(hits + misses, hits))
        factor = mpmath.exp(expected - orders - hits * log(value) - misses * log(1 - mpf(value)))
    assert log_choose(hits + misses, hits) == same_log(orders)
    assert model.bayes_factor(value) == pytest.approx(float(factor), rel=1e-6, abs=1e-300)


@given(st.lists(st.tuples(PRIORS, COUNTS), min_size=2, max_size=4))
@example([(1e-3, 10**15), (1e-3, 0), (1e-3, 0)])
def test_evidence_and_shares_of_categories(categories):
    prior, counts = map(np.array, zip(*categories, strict=True))
    post = bp.DirichletMultinomial(counts, prior).exact()
    expected = precise.log_dirichlet_multinomial(prior, counts.tolist())
    assert post.log_evidence == same_log(expected)
    assert post["theta"].b[0] == close(math.fsum((prior + counts)[1:]), 1e-14)
    with mpmath.workdps(60):
        expected -= loggamma(int(counts.sum()) + 1) - sum(loggamma(k + 1) for k in counts.tolist())
    assert DirichletUpdate("p", prior, counts, {}).log_evidence == same_log(expected)


@given(PRIORS, st.floats(-100, 100), COUNTS, st.floats(-20, 20))
@example(1e16, 16, 10**15, 15)
@example(1, -9, 10**15, 15)
def test_evidence_of_events(a, log_rate, events, log_exposure):
    rate, exposure = 10**log_rate, 10**log_exposure
    expected = precise.log_gamma_poisson(a, rate, events, exposure)
    assert bp.GammaPoisson(events, exposure, (a, rate)).exact().log_evidence == same_log(expected)
    with mpmath.workdps(60):
        expected += loggamma(events + 1) - events * log(exposure)
    assert GammaUpdate("rate", (a, rate), (events, exposure), {}).log_evidence == same_log(expected)


@given(st.floats(-1e9, 1e9), PRIORS, PRIORS, st.floats(-6, 6))
@example(0, 1e16, 1e16, 0)
@example(1e9, 1e-14, 1, 0)
def test_evidence_and_mean_of_normal_values(centre, strength, shape, log_variance):
    values, scale = [0.1, 0.7, -0.4], shape * 10**log_variance
    post = bp.NormalInverseGamma(values, (centre, strength, shape, scale)).exact()
    with precise.digits(strength, shape, 1e30):
        m, k, a, b = map(mpf, (centre, strength, shape, scale))
        mean = (k * m + mpmath.fsum(values)) / (k + 3)
        after = b + (sum((x - mean) ** 2 for x in values) + k * (m - mean) ** 2) / 2
        expected = loggamma(a + 1.5) - loggamma(a) + a * log(b) - (a + 1.5) * log(after)
        expected += log(k / (k + 3)) / 2 - 1.5 * log(2 * mpmath.pi)
    assert post.log_evidence == same_log(expected)
    assert post["mean"].mean() == close(float(mean), 1e-12)


def test_predictions_after_many_trials_are_those_of_the_known_rate():
    pairs = [
        (bp.BetaBinomial(3e14, 1e15).predictive(60), stats.binom(60, 0.3)),
        (bp.GammaPoisson(3e15, 1e15).predictive(2), stats.poisson(6)),
    ]
    for found, peer in pairs:
        k, q = np.array([0, 5, 18, 55]), [1e-3, 0.4, 0.999]
        for method in ("pmf", "cdf", "sf"):
            assert getattr(found, method)(k) == close(getattr(peer, method)(k), 1e-9)
        assert (found.mean(), found.var()) == close(peer.stats(), 1e-9)
        assert [*found.ppf(q), *found.isf(q)] == [*peer.ppf(q), *peer.isf(q)]
        assert found.rvs(4000, random_state=0).mean() == pytest.approx(peer.mean(), abs=0.25)
    shares = bp.DirichletMultinomial([2e14, 3e14, 5e14]).predictive(6)
    peer = stats.multinomial(6, [0.2, 0.3, 0.5])
    assert shares.pmf([[1, 2, 3], [1, 2, 2]]) == close([peer.pmf([1, 2, 3]), 0], 1e-9)
    assert shares.cov() == close(peer.cov(), 1e-9)


def test_predictions_after_few_trials_are_scipys():
    pairs = [
        (
            bp.BetaBinomial([0, 3], 4, (0.5, 2)).predictive(9),
            stats.betabinom(9, [0.5, 3.5], [6, 3]),
        ),
        (
            bp.GammaPoisson([0, 3], [1, 7], (0.5, 1)).predictive(4),
            stats.nbinom([0.5, 3.5], [1 / 3, 2 / 3]),
        ),
    ]
    for found, peer in pairs:
        k = np.c_[[-1, 0, 2.5, 7, 9]]
        for method in ("pmf", "cdf", "sf"):
            assert getattr(found, method)(k) == close(getattr(peer, method)(k), 1e-9)
        assert np.array(found.stats("mvsk")) == close(np.array(peer.stats("mvsk")))
        assert np.array_equal(found.interval(0.9), peer.interval(0.9))


def test_a_far_tail_of_a_billion_further_trials():
    found = bp.BetaBinomial(0, 10**9).predictive(10**9)
    assert found.sf([0, 99]) == close([0.5, 0.5**100], 1e-5)


def test_further_exposure_is_matched_by_label():
    model = bp.GammaPoisson({"a": 1, "b": 5}, 1, prior=(1, 1))
    assert model.predictive({"b": 10, "a": 1}).mean() == close([1, 30])


def test_a_confidence_interval_of_a_thousand_in_ten_billion():
    row = bp.BetaBinomial(1000, 10**10).frequentist().iloc[0]
    assert precise.beta_tails(1000, 10**10 - 999, row["ci_low"])[0] == close(0.025)


def test_totals_past_the_limit_and_values_that_overflow_are_refused():
    for call in (
        lambda: bp.BetaBinomial(1, 2**53).update(1, 2**53),
        lambda: bp.DirichletMultinomial([2**53, 1]).update([2**53, 1]),
    ):
        with pytest.raises(bp.BayesPPLError, match=r"from 0 to 2\^53"):
            call()
    with pytest.raises(bp.BayesPPLError, match="change the unit"):
        bp.NormalInverseGamma([1e200, -1e200])


def test_a_grid_keeps_its_prior_and_its_unlikely_hypotheses():
    post = bp.grid_posterior("ab", [1, 3], [-1e16, -1e16], log=True)
    assert list(post.probs) == close([0.25, 0.75])
    back = post.update([0, -2000], log=True).update([-2000, 0], log=True)
    assert list(back.probs) == close([0.25, 0.75])
    assert bp.grid_posterior("ab", [1e308, 1e308], [1, 3])["b"] == close(0.75)


@pytest.mark.parametrize("trials", [10**9, 2**53])
def test_pooling_huge_groups_is_fitting_a_beta_to_their_rates(trials):
    rates = np.array([0.125, 0.25, 0.1875])
    mean, z = special.expit(np.linspace(-9, 7, 801))[:, None], np.linspace(-6, 6, 241)
    total = 1 / ((0.3 * np.exp(1.2 * z)) ** 2 * mean * (1 - mean))
    weights = stats.norm.pdf(z) * mean * (1 - mean) * 0.02 * 0.05
    weights *= np.exp(sum(stats.beta.logpdf(x, mean * total, (1 - mean) * total) for x in rates))
    post = bp.HierarchicalBetaBinomial(rates * trials, trials).exact()
    assert post.evidence == close(weights.sum() / trials**3, 1e-4)
    assert post["population_mean"].mean() == close((weights * mean).sum() / weights.sum(), 1e-4)
    scores = (np.array(post["theta"].hdi()) - rates) / np.sqrt(rates * (1 - rates) / trials)
    assert pytest.approx(np.tile([-1.96, 1.96], (3, 1)), abs=3e-3) == scores.T


def compare(successes, trials, prior=(1, 1)):
    data = {"arm": ["A", "B"], "y": successes, "n": trials}
    return bp.compare_rates(data, "arm", successes="y", trials="n", prior=prior, rope=1e-3)


def lift_cdf(arm, control, lift, relative):
    """For rates that crowd 0: over u = control^a, in which the control's density is smooth."""
    (a, b), constant = control, special.beta(*control) * control[0]

    def integrand(u):
        logs = math.log(u) / a
        if relative and (moved := logs + math.log1p(lift)) < -600:
            below = math.exp(arm[0] * moved) / arm[0] / special.beta(*arm)
        else:
            rate = math.exp(min(moved, 0)) if relative else math.exp(logs) + lift
            below = special.betainc(*arm, np.clip(rate, 0, 1))
        return below * (-math.expm1(logs)) ** (b - 1) / constant

    bend = -math.log1p(lift) if relative else math.log(abs(lift))
    points = np.exp(a * np.r_[bend + np.array([-20, -3, 0, 3, 20]), -30, -10, -5, -2].clip(None, 0))
    return integrate.quad(integrand, 0, 1, points=points, limit=300, epsabs=1e-9)[0]


@pytest.mark.parametrize("weight", [0.001, 0.02, 0.3])
def test_comparing_arms_with_no_successes_under_a_tiny_prior(weight):
    test = compare([0, 0], [10, 100], (weight, weight))
    row, shapes = test.summary().loc["B"], [(weight, weight + 100), (weight, weight + 10)]

    def below(lift, relative):
        return 0 if lift == -1 else 1 if lift == np.inf else lift_cdf(*shapes, lift, relative)

    assert row["p_best"] == pytest.approx(1 - below(0, True), abs=1e-6)
    assert row["p_equivalent"] == pytest.approx(below(1e-3, False) - below(-1e-3, False), abs=1e-6)
    assert below(row["relative_lift"], True) == pytest.approx(0.5, abs=1e-6)
    low, high = row["lift_low"], row["lift_high"]
    assert below(high, False) - below(low, False) == pytest.approx(0.95, abs=1e-6)
    slopes = [(below(x * 1.01, False) - below(x * 0.99, False)) / x for x in (low, high)]
    assert slopes[0] == close(slopes[1], 1e-3)
    # At 0.001 the upper end is about 1e1000.
    assert row["relative_lift_low"] == -1
    assert below(row["relative_lift_high"], True) == close(0.95 if weight > 0.001 else 1)
    mirrored = compare([10, 100], [10, 100], (weight, weight)).summary().loc["B"]
    assert [mirrored["lift_low"], mirrored["lift_high"]] == close([-high, -low], 1e-4)


@pytest.mark.parametrize(
    ("successes", "trials", "prior"),
    [
        ([5e14, 5e14 + 3e7], [1e15, 1e15], (1, 1)),
        ([2**51, 2**51 - 10**8], [2**53] * 2, (1e16, 1e16)),
    ],
)
def test_comparing_huge_arms_matches_the_normal_limit(successes, trials, prior):
    row, total = compare(successes, trials, prior).summary().loc["B"], trials[0] + sum(prior)
    rate = (successes[0] + prior[0]) / total
    gap = stats.norm(
        (successes[1] - successes[0]) / total, math.sqrt(2 * rate * (1 - rate) / total)
    )
    assert row["p_best"] == pytest.approx(gap.sf(0), abs=1e-6)
    for name, unit in (("lift", 1), ("relative_lift", rate)):
        ends = row[[f"{name}_low", f"{name}_high"]].to_numpy(float) * unit
        assert gap.cdf(ends) == pytest.approx([0.025, 0.975], abs=1e-6)


def test_comparing_a_thousand_successes_in_ten_billion():
    # There n × theta is Gamma, so the chance is a Beta's tail.
    row = compare([999, 1049], [10**10] * 2).summary().loc["B"]
    assert row["p_best"] == pytest.approx(stats.beta(1050, 1000).sf(0.5), abs=1e-6)


def test_a_lift_whose_density_falls_from_a_sharp_edge_starts_there():
    row = compare([5e14, 0], [1e15, 9]).summary().loc["B"]
    assert [row["lift_low"], row["lift_high"]] == pytest.approx([-0.5, 0.5 - 0.05**0.1], abs=1e-6)


def test_opposite_extremes_have_a_lift_of_one():
    row = compare([0, 9], [9, 9], (0.001, 0.001)).summary().loc["B"]
    assert list(row[["p_best", "lift_low", "lift_high"]]) == pytest.approx([1, 1, 1], abs=1e-6)


def test_a_prior_too_sharp_to_compare_is_refused():
    with pytest.raises(bp.TooLarge, match="less extreme prior"):
        compare([1, 2], [5, 5], (1e30, 1e30)).summary()


def test_the_relative_lift_over_a_control_with_no_successes_has_level_ends():
    # Both rates are tiny, so their ratio is a ratio of Gammas.
    row = compare([0, 3], [10**9] * 2, (0.2, 0.2)).summary().loc["B"]
    ratio, ends = stats.betaprime(3.2, 0.2), row[["relative_lift_low", "relative_lift_high"]] + 1
    low, high = ends.to_numpy(float)
    assert (ratio.cdf(high) - ratio.cdf(low), ratio.pdf(low)) == close(
        (0.95, ratio.pdf(high)), 1e-3
    )


def test_the_lift_of_an_arm_with_no_trials_under_a_u_shaped_prior():
    row, arm = (
        compare([10**9, 0], [4 * 10**9, 0], (0.4, 0.6)).summary().loc["B"],
        stats.beta(0.4, 0.6),
    )
    assert [row["lift_low"], row["lift_high"]] == pytest.approx(
        [-0.25, arm.ppf(0.95) - 0.25], abs=1e-4
    )


@pytest.mark.parametrize(
    "model",
    [
        bp.BetaBinomial(0, 0, (0.01, 0.01)),
        bp.BetaBinomial(2**53, 2**53, (0.001, 0.001)).update(0, 0),
        bp.BetaBinomial(2**52, 2**53, (2, 1e300)),
        bp.GammaPoisson(0, 0, (1e-300, 1e-300)),
        bp.DirichletMultinomial([0, 0], 0.001),
        bp.NormalInverseGamma([], (0, 0.001, 0.001, 0.001)),
    ],
    ids=repr,
)
def test_extreme_models_print_and_plot(model, tmp_path):
    assert "Posterior by closed form" in repr(model.exact())
    bp.report(model, tmp_path / "report.html")
    assert "<img" in (tmp_path / "report.html").read_text(encoding="utf-8")


def test_a_comparison_under_a_tiny_prior_is_reported(tmp_path):
    bp.report(compare([0, 0], [10, 100], (0.001, 0.001)), tmp_path / "report.html")
    assert "[-100.0, inf]" in (tmp_path / "report.html").read_text(encoding="utf-8")
