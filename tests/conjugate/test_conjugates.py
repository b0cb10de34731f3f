import numpy as np
import pandas as pd
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from scipy import integrate, special, stats

import bayesppl as bp


def test_gamma_poisson():
    model = bp.GammaPoisson(3, 2.0, prior=(2, 0.5)).update(4, 1.5)
    assert repr(model.exact()["rate"]) == "Gamma(9, 4)"
    evidence = integrate.quad(
        lambda r: stats.poisson.pmf(7, 3.5 * r) * stats.gamma.pdf(r, 2, scale=2), 0, 50
    )
    assert model.exact().evidence == pytest.approx(evidence[0])
    assert model.predictive(2).mean() == pytest.approx(4.5)
    with pytest.raises(bp.BayesPPLError, match=r"exposure\[1\] is 0"):
        bp.GammaPoisson([0, 2], [0, 0])


def test_dirichlet_multinomial():
    model = bp.DirichletMultinomial({"a": 2, "b": 0, "c": 1}, prior={"c": 3, "a": 1, "b": 2})
    post = model.update({"c": 4}).exact()
    assert post["theta"].mean() == pytest.approx(np.array([3, 2, 8]) / 13)
    assert post.evidence == pytest.approx(stats.dirichlet_multinomial.pmf([2, 0, 5], [1, 2, 3], 7))
    table = pd.DataFrame({"x": [1, 2], "y": [3, 4]}, index=["g", "h"])
    more = bp.DirichletMultinomial(table).update(pd.DataFrame({"y": [5, 1]}, index=["h", "i"]))
    assert more.counts.tolist() == [[1, 3], [2, 9], [0, 1]]
    with pytest.raises(bp.BayesPPLError, match="new category"):
        model.update({"d": 1})


def test_normal_inverse_gamma():
    x = np.array([1.2, 0.4, 2.2, 1.9])
    model = bp.NormalInverseGamma(x[:1], prior=(5, 2, 3, 1)).update(x[1:])
    marginal = stats.multivariate_t(np.full(4, 5), (np.eye(4) + 1 / 2) / 3, df=6)
    assert model.exact().log_evidence == pytest.approx(marginal.logpdf(x))
    ratio = model.update(0.7).exact().evidence / model.exact().evidence
    assert model.predictive().pdf(0.7) == pytest.approx(ratio)
    groups = bp.NormalInverseGamma({"a": x[:2], "b": 1e9 + x}).update({"a": x[2:]}).exact()
    assert groups["variance"]["b"].mean() == pytest.approx(groups["variance"]["a"].mean(), rel=1e-6)
    for values, message in (([1, np.nan], r"values\[1\] is nan"), ([2, 2], "two different values")):
        with pytest.raises(bp.BayesPPLError, match=message):
            bp.NormalInverseGamma(values)


def test_hdis_cover_parameters_drawn_from_the_priors():
    rng, count = np.random.default_rng(0), 4000
    rate, shares = rng.gamma(0.8, 2, count), rng.dirichlet([0.6, 2, 1], count)
    variance = 2 / rng.gamma(1.5, 1, count)
    mean = rng.normal(1, np.sqrt(variance / 0.5))
    values = dict(enumerate(rng.normal(mean, np.sqrt(variance), (3, count)).T))
    normal = bp.NormalInverseGamma(values, prior=(1, 0.5, 1.5, 2)).exact()
    for truth, dist in (
        (rate, bp.GammaPoisson(rng.poisson(1.5 * rate), 1.5, (0.8, 0.5)).exact()["rate"]),
        (shares, bp.DirichletMultinomial(rng.multinomial(6, shares), [0.6, 2, 1]).exact()["theta"]),
        (mean, normal["mean"]),
        (variance, normal["variance"]),
    ):
        low, high = dist.hdi()
        covered = ((low <= truth) & (truth <= high)).reshape(count, -1)[:, 0]
        assert stats.binomtest(int(covered.sum()), count, 0.95).pvalue > 1e-3


@pytest.mark.parametrize(("low", "high"), [(0.02, 0.06), (1e-7, 3e-7), (0.01, 0.99), (0.4999, 0.5)])
def test_a_prior_from_an_interval(low, high):
    prior = bp.Beta.from_interval(low, high, 0.9)
    assert stats.beta.cdf([low, high], prior.a, prior.b) == pytest.approx([0.05, 0.95], abs=1e-6)


def test_beside_the_posterior():
    coin = bp.BetaBinomial(8, 10)
    assert coin.with_prior(bp.Beta.from_mean(0.25, 8)).exact()["theta"].mean() == pytest.approx(
        10 / 18
    )
    assert coin.bayes_factor(0.5) == pytest.approx((1 / 11) / stats.binom.pmf(8, 10, 0.5))
    assert list(coin.frequentist().iloc[0]) == pytest.approx(
        [0.8, *stats.binomtest(8, 10).proportion_ci()]
    )
    assert list(coin.sensitivity()["mean"]) == pytest.approx([9 / 12, 8.5 / 11, 10 / 14])
    assert coin.plot()._repr_png_() and coin.update(1, 5).plot_updates()._repr_png_()


def pooled_by_brute_force(y, n):
    """Weights on a fine, fixed grid over the mean and the sd in log odds, with α and β there."""
    mean, z = np.meshgrid(special.expit(np.linspace(-20, 8, 1500)), np.linspace(-5.5, 5.5, 111))
    total = 1 / ((0.3 * np.exp(1.2 * z)) ** 2 * mean * (1 - mean))
    a, b = (mean * total).ravel(), ((1 - mean) * total).ravel()
    weights = (stats.norm.pdf(z) * mean * (1 - mean)).ravel() * 0.1 * 28 / 1499
    return weights * stats.betabinom.pmf(y, n, a[:, None], b[:, None]).prod(axis=1), a, b


@pytest.mark.parametrize(
    ("y", "n"),
    [
        ([0, 3, 4, 9], [12, 20, 15, 30]),
        ([0, 0], [5, 40]),
        ([50, 52, 49], [100] * 3),
        ([1, 90, 0], [100, 100, 0]),
        ([1203, 5, 1], [10_004, 10, 2]),
        ([10_000, 30, 12], [200_000, 400, 300]),
    ],
)
def test_pooling_equals_a_fine_grid(y, n):
    weights, a, b = pooled_by_brute_force(y, n)
    post = bp.HierarchicalBetaBinomial(y, n).exact()
    assert post.evidence == pytest.approx(weights.sum(), rel=1e-4) and "quadrature" in post.method
    weights /= weights.sum()
    assert post["population_mean"].mean() == pytest.approx(weights @ (a / (a + b)), rel=1e-4)
    for group in (0, -1):
        dists = stats.beta(a + y[group], b + n[group] - y[group])
        assert post["theta"][group].mean() == pytest.approx(weights @ dists.mean(), rel=1e-4)
        low, high = post["theta"][group].hdi()
        assert weights @ (dists.cdf(high) - dists.cdf(low)) == pytest.approx(0.95, abs=2e-4)


@settings(max_examples=25)
@given(st.integers(0, 2**32))
def test_pooled_distributions_hold_their_own_draws_however_unequal_the_groups(seed):
    rng = np.random.default_rng(seed)
    trials = (10 ** rng.uniform(0, 7, rng.integers(1, 7))).astype(int)
    rates = special.expit(rng.normal(rng.uniform(-7, 3), 10 ** rng.uniform(-2, 0.3), len(trials)))
    post = bp.HierarchicalBetaBinomial(rng.binomial(trials, rates), trials).exact()
    ranks = post["theta"].cdf(post.draw(10_000, random_seed=0)["theta"])
    assert stats.kstest(ranks, "uniform", axis=0).pvalue.min() > 1e-5


def test_an_improper_pooled_posterior_is_refused():
    with pytest.raises(bp.BayesPPLError, match="improper"):
        bp.HierarchicalBetaBinomial([0, 5], [5, 5], "textbook")


@pytest.mark.slow
def test_rats_and_hospitals(corpus):
    rats = pd.read_csv(corpus / "tables/rat_tumors.csv", comment="#")
    post = bp.HierarchicalBetaBinomial(rats["y"], rats["K"], "textbook").exact()
    found = [post["population_mean"].mean(), *post["theta"].mean()[[-1, 0]]]
    assert found == pytest.approx([0.14430, 0.21086, 0.06357], abs=1e-5)
    hospitals = pd.read_csv(corpus / "tables/surgical_mortality.csv", comment="#")
    bp.testing.assert_agrees(bp.HierarchicalBetaBinomial(hospitals["y"], hospitals["K"]))
