"""Conjugate variables, separate elements and counts that are summed out, against brute force."""

from itertools import product

import numpy as np
import pymc as pm
import pytensor.tensor as pt
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy import integrate, special, stats

import bayesppl as bp
from bayesppl.analytic.quadrature.elementwise import integrate_each
from bayesppl.families.user_model import counts
from benchmarks.targets import on_basis

Y = np.array([1.2, -0.3, 0.8, 2.1, 0.4, -1.5])
GROUP = np.array([0, 1, 1, 0, 1, 0])


def mean_and_evidence(density, low, high):
    total, first = (
        integrate.quad(lambda x, k=k: x**k * density(x), low, high, epsabs=0)[0] for k in (0, 1)
    )
    return first / total, total


def chains(draws):
    return {name: x.reshape(4, -1, *x.shape[1:]) for name, x in draws.items()}


GAMMA, INVERSE = stats.gamma(3, scale=0.5), stats.invgamma(3, scale=2)
# The prior and its peer, and the likelihood and its peer.
RULES = {
    "precision": (
        *(lambda: pm.Gamma("x", 3, 2), GAMMA),
        *(
            lambda x: pm.Normal("y", 0.5, tau=3 * x, observed=Y),
            lambda x: stats.norm.pdf(Y, 0.5, (3 * x) ** -0.5),
        ),
    ),
    "one over its root": (
        *(lambda: pm.Gamma("x", 3, 2), GAMMA),
        *(
            lambda x: pm.Normal("y", 0, 2 / pt.sqrt(x), observed=Y),
            lambda x: stats.norm.pdf(Y, 0, 2 / x**0.5),
        ),
    ),
    "variance": (
        *(lambda: pm.InverseGamma("x", 3, 2), INVERSE),
        *(
            lambda x: pm.Normal("y", GROUP, x**0.5, observed=Y),
            lambda x: stats.norm.pdf(Y, GROUP, x**0.5),
        ),
    ),
    "Gamma rate": (
        *(lambda: pm.Gamma("x", 3, 2), GAMMA),
        *(
            lambda x: pm.Gamma("y", 1.5, x, observed=Y**2),
            lambda x: stats.gamma.pdf(Y**2, 1.5, scale=1 / x),
        ),
    ),
    "negative binomial": (
        *(lambda: pm.Beta("x", 2, 3), stats.beta(2, 3)),
        *(
            lambda x: pm.NegativeBinomial("y", n=3, p=x, observed=[4, 0, 7]),
            lambda x: stats.nbinom.pmf([4, 0, 7], 3, x),
        ),
    ),
}


@pytest.mark.parametrize("rule", RULES)
def test_a_rule_in_closed_form(rule):
    prior, peer, likelihood, terms = RULES[rule]
    with pm.Model() as model:
        likelihood(prior())
    post, expected = (
        bp.exact(model),
        mean_and_evidence(lambda x: peer.pdf(x) * terms(x).prod(), *peer.support()),
    )
    assert post.method == "closed form"
    assert (post["x"].mean(), post.evidence) == pytest.approx(expected, rel=1e-6)


@pytest.mark.parametrize("sigma", [lambda x: x, lambda x: (x + 1) ** -0.5, lambda x: x**-0.25])
def test_what_only_looks_like_a_precision(sigma):
    with pm.Model() as model:
        pm.Normal("y", 0, sigma(pm.Gamma("x", 3, 2)), observed=Y)
    mean, _ = mean_and_evidence(
        lambda x: GAMMA.pdf(x) * stats.norm.pdf(Y, 0, sigma(x)).prod(), 0, 40
    )
    post = bp.exact(model)
    assert post.method.startswith("quadrature") and post["x"].mean() == pytest.approx(
        mean, rel=1e-4
    )


def test_the_larger_of_a_mean_and_its_precisions_is_summed_out():
    with pm.Model() as model:
        pm.Normal("y", pm.Normal("mean"), tau=pm.Gamma("tau", 3, 2, shape=6), observed=Y)

    def density(mean):
        return stats.norm.pdf(mean) * stats.t.pdf(Y, 6, mean, (2 / 3) ** 0.5).prod()

    post, (mean, evidence) = bp.exact(model), mean_and_evidence(density, -8, 8)
    tau = (
        integrate.quad(lambda m: density(m) * 3.5 / (2 + (Y[3] - m) ** 2 / 2), -8, 8)[0] / evidence
    )
    assert post.method.startswith("quadrature over mean,")
    found = post["mean"].mean(), post["tau"][3].mean(), post.evidence
    assert found == pytest.approx((mean, tau, evidence), rel=1e-4)


def test_two_change_points_and_three_rates():
    counts, t = np.array([5, 7, 4, 1, 0, 1, 0, 3, 4, 2]), np.arange(10)
    with pm.Model() as model:
        first, second = pm.DiscreteUniform("first", 1, 5), pm.DiscreteUniform("second", 6, 9)
        a, b = pm.Exponential("a", 0.5), pm.Gamma("b", 1, 0.5, shape=2)
        pm.Poisson("y", pt.switch(t < first, a, b[(t >= second).astype(int)]), observed=counts)
    pairs = np.array([*product(range(1, 6), range(6, 10))])
    events = np.array([[x.sum() for x in np.split(counts, pair)] for pair in pairs]) + 1
    years = np.diff(pairs, prepend=0, append=10) + 0.5
    weights = special.softmax((special.gammaln(events) - events * np.log(years)).sum(axis=1))
    post = bp.exact(model)
    assert post.method.startswith("a mixture of closed forms")
    assert post["first"].probs == pytest.approx(weights.reshape(5, 4).sum(axis=1))
    assert [post["a"].mean(), *post["b"].mean()] == pytest.approx(weights @ (events / years))
    below = weights @ stats.gamma.cdf(1, events[:, 1], scale=1 / years[:, 1])
    assert post["b"][0].cdf(1) == pytest.approx(below, abs=2e-4)
    rng = np.random.default_rng(0)
    at = rng.choice(len(pairs), 4000, p=weights)
    rates = rng.gamma(events[at], 1 / years[at])
    draws = {"first": pairs[at, 0], "second": pairs[at, 1], "a": rates[:, 0], "b": rates[:, 1:]}
    assert bp.validate(model, chains(draws)).verdict == "agree"


def test_variable_selection_under_an_unknown_noise():
    x = np.random.default_rng(0).normal(size=(6, 4))
    with pm.Model() as model:
        slopes = pm.Bernoulli("z", 0.4, shape=4) * pm.Normal("b", 0, 2, shape=4)
        pm.Normal("y", x @ slopes, pm.Gamma("s", 3, 2), observed=Y)
    choices, s = np.array([*product((0, 1), repeat=4)]), np.arange(0.01, 7, 0.02)
    logs = np.add.outer(stats.bernoulli.logpmf(choices, 0.4).sum(axis=1), GAMMA.logpdf(s))
    for row, z in zip(logs, choices, strict=True):
        values, vectors = np.linalg.eigh(4 * (x * z) @ x.T)
        row += stats.norm.logpdf(Y @ vectors, 0, np.sqrt(values + s[:, None] ** 2)).sum(axis=1)
    post, weights = bp.exact(model), special.softmax(logs)
    assert post["z"].prob(1) == pytest.approx(weights.sum(axis=1) @ choices, abs=1e-4)
    assert post["s"].mean() == pytest.approx(weights.sum(axis=0) @ s, rel=1e-4)


def test_forty_separate_scales():
    y = np.random.default_rng(0).normal(size=(3, 40)) * np.geomspace(1e-3, 1e3, 40)
    with pm.Model() as model:
        pm.Normal("y", 0, pm.HalfCauchy("s", 1, shape=40), observed=y)
    s = np.geomspace(1e-6, 1e9, 30_001)[:, None]
    logs = stats.halfcauchy.logpdf(s) + np.log(s) + stats.norm.logpdf(y[:, None], 0, s).sum(axis=0)
    post, weights = bp.exact(model), special.softmax(logs, axis=0)
    assert post["s"].mean() == pytest.approx((weights * s).sum(axis=0), rel=1e-4)
    below = np.cumsum(weights, axis=0) - weights / 2
    assert post["s"].ppf(0.9) == pytest.approx(
        [np.interp(0.9, x, s[:, 0]) for x in below.T], rel=3e-4
    )
    evidence = special.logsumexp(logs + np.log(np.log(s[1] / s[0])), axis=0).sum()
    assert post.log_evidence == pytest.approx(evidence, abs=1e-4)
    drawn = post["s"].cdf(post.draw(2000, random_seed=0)["s"])
    assert stats.kstest(drawn.ravel(), "uniform").pvalue > 1e-3


@pytest.fixture(scope="module")
def logistic_hierarchy():
    """The weights of a mean and a scale, and each group's logit given them, on plain grids."""
    won, mean, s = np.array([0, 3, 5, 9, 10, 6]), np.linspace(-4, 4, 81), np.arange(0.03, 7, 0.06)
    logits = np.linspace(-30, 30, 2401)
    prior = stats.norm.pdf(logits, mean[:, None, None], s[:, None]) * 0.025
    seen = stats.binom.pmf(won[:, None], 10, special.expit(logits))
    each = prior @ seen.T
    joint = each.prod(axis=2) * np.outer(stats.norm.pdf(mean), GAMMA.pdf(s)) * 0.1 * 0.06
    groups = seen * np.einsum("msg,msx->gx", joint[..., None] / each, prior) / joint.sum()
    return won, joint.sum(axis=0) @ s / joint.sum(), joint.sum(), logits, groups


@pytest.mark.parametrize("centred", [True, pytest.param(False, marks=pytest.mark.slow)])
def test_a_hierarchical_logistic_model(centred, logistic_hierarchy):
    won, scale, evidence, logits, groups = logistic_hierarchy
    with pm.Model() as model:
        mean, s = pm.Normal("mean"), pm.Gamma("s", 3, 2)
        if centred:
            x = pm.Normal("x", mean, s, shape=6)
        else:
            x = pm.Deterministic("x", mean + s * pm.Normal("z", shape=6))
        pm.Binomial("won", 10, logit_p=x, observed=won)
    post = bp.exact(model)
    assert (post["s"].mean(), post.evidence) == pytest.approx((scale, evidence), rel=5e-4)
    x, room = post["x"], 3e-4 if centred else 4.5 * post["x"].error
    assert np.all(np.abs(x.mean() - groups @ logits) < room * x.std())
    assert x.cdf(1.0125) == pytest.approx(groups[:, logits < 1.0125].sum(axis=1), abs=room)


@pytest.mark.slow
def test_importance_sampling_after_summing_out(logistic_hierarchy):
    won, scale, _, logits, groups = logistic_hierarchy
    with pm.Model() as elements:
        x = pm.Normal("x", pm.Normal("mean"), pm.Gamma("s", 3, 2), shape=6)
        pm.Binomial("won", 10, logit_p=x, observed=won)
    with pm.Model() as normals:
        pm.Normal("y", pm.Normal("x", 0, pm.Gamma("s", 3, 2), shape=60), 1, observed=Y.repeat(10))
    with on_basis("importance sampling"):
        first, second = bp.reference(elements), bp.reference(normals)
    assert np.all(
        np.abs(first["x"].mean() - groups @ logits) < 4.5 * first["x"].error * first["x"].std()
    )
    assert first["s"].mean() == pytest.approx(scale, abs=4.5 * first["s"].error * first["s"].std())

    def density(s):
        return GAMMA.pdf(s) * np.exp(10 * (stats.norm.logpdf(Y, 0, np.hypot(s, 1)) + 1.6).sum())

    kept = integrate.quad(lambda s: density(s) * s**2 / (1 + s**2), 0, 6)[0]
    x, means = second["x"], Y.repeat(10) * kept / integrate.quad(density, 0, 6)[0]
    assert "summed out" in second.method
    assert np.all(np.abs(x.mean() - means) < 4.5 * x.error * x.std())


@pytest.mark.parametrize(
    ("build", "cause"),
    [
        (lambda x: pm.Normal("y", x**2, 0.1, observed=np.full(6, 4.0)), "more than one peak"),
        (
            lambda x: pm.Cauchy("y", x, 1e-4, observed=[[0.1] * 6, [2.5] * 6]),
            "more than one peak|converge",
        ),
    ],
)
def test_an_element_with_two_peaks_is_refused(build, cause):
    with pm.Model() as model:
        build(pm.Normal("x", 1, 1, shape=6))
    with pytest.raises(bp.NoExactPath, match=cause):
        bp.exact(model)


@given(st.floats(0.05, 1e4), st.floats(-1e3, 1e3), st.floats(-12, 12))
def test_one_integral_from_any_guess(shape, centre, log_scale):
    def logp(at, t):
        z = (t - centre) / np.exp(log_scale)
        return shape * z - np.exp(z) - special.gammaln(shape) - log_scale

    with np.errstate(all="ignore"):
        (curves,) = integrate_each(logp, np.zeros((1, 1)), np.ones((1, 1)))
        assert curves.errors.item() == 1 or abs(curves.log_integrals.item()) < 1e-5


@pytest.mark.parametrize(("seen", "mean"), [(3, 18), (300, 315)])
def test_an_unbounded_count(seen, mean):
    with pm.Model() as model:
        pm.Binomial("seen", pm.Poisson("n", 20), 0.25, observed=seen)
    post = bp.exact(model)
    assert (post["n"].mean(), post["n"].var()) == pytest.approx((mean, 15))
    assert post.log_evidence == pytest.approx(stats.poisson.logpmf(seen, 5))
    assert "cutting off n" in post.method


def test_counts_that_the_data_pull_far_past_their_prior():
    with pm.Model() as model:
        pm.Normal("y", 0.01 * pm.Geometric("n", 0.2), 0.02, observed=7.5)
    n = np.arange(1, 3000)
    weights = special.softmax(stats.geom.logpmf(n, 0.2) + stats.norm.logpdf(7.5, 0.01 * n, 0.02))
    assert bp.exact(model)["n"].mean() == pytest.approx(weights @ n)


def test_counts_under_an_unknown_rate():
    seen = np.array([2, 0, 5])
    with pm.Model() as model:
        pm.Binomial("seen", pm.Poisson("n", pm.Gamma("rate", 3, 0.5), shape=3), 0.4, observed=seen)
    post, rate = bp.exact(model), (3 + 7) / (0.5 + 1.2)
    assert post["rate"].mean() == pytest.approx(rate, rel=1e-4)
    assert post["n"].mean() == pytest.approx(seen + 0.6 * rate, rel=1e-4)


def test_draws_past_a_cutoff_move_it(monkeypatch):
    monkeypatch.setattr(counts, "MOST_SURVEYED", 0)
    with pm.Model() as model:
        n = pm.Poisson("n", 3)
        pm.Potential("far", pt.switch(pt.eq(n, 200), -stats.poisson.logpmf(200, 3), 0))
    rng = np.random.default_rng(0)
    n = np.where(rng.random((4, 1000)) < 0.5, 200, rng.poisson(3, (4, 1000)))
    assert bp.validate(model, {"n": n}).verdict == "agree"


def test_discrete_elements_at_an_index_that_a_parameter_moves():
    """The index is 1 only where x < 0, so a look at any one point would miss an element."""
    with pm.Model() as model:
        z, x = pm.Bernoulli("z", [0.2, 0.7]), pm.Logistic("x")
        picked = z[(x < 0).astype(int)]
        pm.Potential("y", 2 * picked * x**4 / (1 + x**4))
    lift = integrate.quad(lambda x: stats.logistic.pdf(x) * np.exp(2 * x**4 / (1 + x**4)), 0, 50)[0]
    joint = np.outer([0.8, 0.2], [0.3, 0.7]) * np.add.outer([0.5, lift], [0.5, lift])
    expected = np.array([joint[1].sum(), joint[:, 1].sum()]) / joint.sum()
    assert bp.exact(model)["z"].prob(1) == pytest.approx(expected, abs=1e-4)


@pytest.mark.parametrize("chance", [0.1, 1e-6])
def test_a_count_that_a_rare_switch_makes_large(chance):
    with pm.Model() as model:
        rates = np.array([5.0, 500.0])  # PyMC 5 takes the log of a bare 500 in 32 bits
        n = pm.Poisson("n", pt.switch(pm.Bernoulli("big", chance), *rates[::-1]))
        pm.Binomial("seen", n, 0.01, observed=3)
    weights = np.array([1 - chance, chance]) * stats.poisson.pmf(3, [0.05, 5])
    assert bp.exact(model)["big"].probs == pytest.approx(weights / weights.sum(), rel=1e-5)


def elements_past_floats():
    x = pm.Gamma("x", pm.Exponential("r", 1), 1, shape=60)
    pm.Exponential("y", 1 + x, observed=np.ones(60))


def effects_past_floats():
    x = pm.Normal("x", pm.Normal("mean", 0, 5), pm.Gamma("r", 0.1, 0.1), shape=6)
    pm.Normal("y", x, 10, observed=Y)


def effects_past_floats_under_two():
    x = pm.Normal("x", pm.Normal("mean", 0, 5), pm.Gamma("r", 0.25, 0.25), shape=6)
    pm.Normal("y", x, pm.Gamma("s", 3, 2), observed=Y)


@pytest.mark.parametrize(
    "build",
    [
        pytest.param(elements_past_floats, marks=pytest.mark.slow),
        effects_past_floats,
        effects_past_floats_under_two,
    ],
)
def test_mass_where_the_summing_fails_is_not_dropped(build):
    with pm.Model() as model:
        build()
    with pytest.raises(bp.NoExactPath, match=r"beyond what floats resolve|converge"):
        bp.exact(model)


def test_a_true_bound_is_kept_beside_summed_variables():
    with pm.Model() as model:
        s = pm.Gamma("s", 3, 2)
        pm.Potential("above", pt.switch(s > 1, 0, -np.inf))
        pm.Normal("y", pm.Normal("x", 0, s, shape=6), 1, observed=Y)
    mean, _ = mean_and_evidence(
        lambda s: GAMMA.pdf(s) * stats.norm.pdf(Y, 0, np.hypot(s, 1)).prod(), 1, 30
    )
    assert bp.exact(model)["s"].mean() == pytest.approx(mean, rel=1e-4)


def test_a_far_second_peak_of_a_lone_count():
    with pm.Model() as model:
        pm.StudentT("y", 30, mu=pm.Geometric("n", 0.2) / 100, sigma=0.002, observed=4.5)
    n, post = np.arange(1, 3000), bp.exact(model)
    weights = special.softmax(stats.geom.logpmf(n, 0.2) + stats.t.logpdf(4.5, 30, n / 100, 0.002))
    assert post["n"].mean() == pytest.approx(weights @ n) and "n = 450" in str(post)


def test_very_many_counts_are_refused_before_their_prior_is_drawn():
    with pm.Model() as model:
        pm.Binomial("seen", pm.Poisson("n", 20, shape=10**6), 0.25, observed=np.full(10**6, 3))
    with pytest.raises(bp.NoExactPath, match="over 5,000 elements"):
        bp.exact(model)
