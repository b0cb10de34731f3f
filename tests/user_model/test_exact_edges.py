"""Models on which an exact answer could be confidently wrong."""

import tracemalloc
from contextlib import suppress

import numpy as np
import pymc as pm
import pytensor.tensor as pt
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from scipy import integrate, special, stats

import bayesppl as bp
from bayesppl.pymc_graph.density import Density
from bayesppl.pymc_graph.reader import Reader
from bayesppl.verdict.diagnostics import ess
from tests.support import QUIET
from tests.user_model.grammar import random_recipe

Y = np.array([1.2, -0.3, 0.8, 2.1, 0.4])


def on_grid(x, logs):
    weights = special.softmax(logs)
    return weights @ x, np.sqrt(weights @ (x - weights @ x) ** 2)


@settings(max_examples=30)
@given(st.integers(0, 2**32))
@pytest.mark.slow
def test_a_random_model_is_solved_rightly_or_refused(seed):
    recipe = random_recipe(np.random.default_rng(seed))
    try:
        posterior = bp.exact(recipe.model())
    except bp.ImpossibleEvidence:
        assert recipe.brute_force(200) is None
        return
    except bp.BayesPPLError:
        return
    fine, coarse = recipe.brute_force(400), recipe.brute_force(250)
    if fine is None:
        assert posterior.unsolved
        return
    for name in {"a", "b"} - posterior.unsolved.keys():
        room = 1e-3 * fine[name][1] + 3 * np.abs(fine[name] - coarse[name]).max() + 1e-9
        room += 4.5 * posterior[name].error * fine[name][1] * (name in posterior.derived)
        found = [posterior[name].mean(), posterior[name].std()]
        assert found == pytest.approx(fine[name], abs=room), recipe


@pytest.mark.filterwarnings("ignore:.*PyMC's own steps")
@pytest.mark.parametrize("seed", range(4))  # few, since each is compiled
@pytest.mark.slow
def test_a_random_model_is_sampled_rightly_or_refused(seed):
    recipe = random_recipe(np.random.default_rng(seed))
    try:
        draws = bp.sample(recipe.model(), chains=2, cores=1, **QUIET)["posterior"]
    except bp.BayesPPLError:
        return
    for name, (mean, sd) in recipe.brute_force(400).items():
        x = draws[name].values.astype(float)
        room = 5 * sd / np.sqrt(ess(x[None])[0]) + 1e-9
        assert x.mean() == pytest.approx(mean, abs=room), recipe


@pytest.mark.slow
def test_most_random_models_are_solved():
    solved = 0
    for seed in range(12):
        with suppress(bp.BayesPPLError):
            solved += not bp.exact(random_recipe(np.random.default_rng(seed)).model()).unsolved
    assert solved >= 6


def test_draws_from_a_posterior_with_a_slight_second_mode():
    with pm.Model() as model:
        pm.Normal("y", pm.Normal("x", 1, 0.7) ** 2, 0.3, observed=4.0)
    x = np.linspace(-4, 4, 8001)
    mean, sd = on_grid(x, stats.norm.logpdf(x, 1, 0.7) + stats.norm.logpdf(4, x**2, 0.3))
    drawn = bp.exact(model).draw(6000, random_seed=1)["x"]
    assert drawn.mean() == pytest.approx(mean, abs=4 * sd / np.sqrt(6000))


def test_a_slice_that_ends_at_a_discrete_variable_beside_a_continuous_one():
    with pm.Model() as model:
        total = pt.as_tensor(Y)[: pm.DiscreteUniform("k", 1, 5)].sum()
        pm.Normal("y", total, pm.HalfNormal("s"), observed=2.0)
    with pytest.raises(bp.NoExactPath, match="shape"):
        bp.exact(model)


def periodic(seed):
    rng = np.random.default_rng(seed)
    t, period = rng.uniform(0, 1000, 60), rng.uniform(2, 20)
    return t, period, rng.normal(np.sin(2 * np.pi * t / period), 0.2)


@pytest.mark.parametrize("seed", range(4))
def test_the_true_period_among_a_thousand_aliases(seed):
    t, period, y = periodic(seed)
    with pm.Model() as model:
        pm.Normal("y", pt.sin(2 * np.pi * t / pm.Uniform("P", 1, 100)), 0.2, observed=y)
    near = period * (1 + np.linspace(-1, 1, 2001) * period / 4000)
    mean, sd = on_grid(
        near, stats.norm.logpdf(y, np.sin(2 * np.pi * t / near[:, None]), 0.2).sum(1)
    )
    dist = bp.exact(model)["P"]
    assert [dist.mean(), dist.std()] == pytest.approx([mean, sd], abs=1e-3 * sd)


@pytest.mark.slow
def test_a_period_beside_an_unknown_phase_and_two_periods():
    t, period, y = periodic(3)
    with pm.Model() as model:
        angle = 2 * np.pi * t / pm.Uniform("P", 1, 100) + pm.Uniform("phase", -3, 3)
        pm.Normal("y", pt.sin(angle), 0.2, observed=y)
    assert bp.exact(model)["P"].mean() == pytest.approx(period, rel=1e-3)
    with pm.Model() as model:
        waves = pt.sin(2 * np.pi * t / pm.Uniform("P", 2, 100, shape=2)[:, None]).sum(axis=0)
        pm.Normal("y", waves, 0.2, observed=y)
    with pytest.raises(bp.NoExactPath, match="peaks"):
        bp.exact(model)


@pytest.mark.parametrize(
    ("prior", "peer"),
    [
        (lambda: pm.Normal("P", 12, 1), stats.norm(12)),
        (lambda: pm.Gamma("P", 36, 3), stats.gamma(36, scale=1 / 3)),
    ],
)
def test_a_season_whose_prior_reaches_the_endless_ripples_near_zero(prior, peer):
    t = np.arange(120.0)
    y = np.random.default_rng(0).normal(np.sin(2 * np.pi * t / 12), 0.5)
    with pm.Model() as model:
        pm.Normal("y", pt.sin(2 * np.pi * t / prior()), 0.5, observed=y)
    near = np.linspace(11.5, 12.5, 2001)
    logs = stats.norm.logpdf(y, np.sin(2 * np.pi * t / near[:, None]), 0.5).sum(axis=1)
    mean, _ = on_grid(near, logs + peer.logpdf(near))
    assert bp.exact(model)["P"].mean() == pytest.approx(mean, abs=1e-5)


@pytest.mark.parametrize(
    ("weight", "spike", "summed_out"),
    [(0.1, 0.02, False), (0.5, 1e-3, False), (0.001, 0.01, False), (0.1, 0.02, True)],
)
def test_a_spike_on_the_slope_of_a_slab(weight, spike, summed_out):
    weights, sds = np.array([weight, 1 - weight]), np.array([spike, 1])
    with pm.Model() as model:
        b = pm.NormalMixture("b", weights, [0, 0], sds)
        pm.Normal("y", *((pm.Normal("c", b, 0.6), 0.8) if summed_out else (b, 1)), observed=2.0)
    shares = special.softmax(np.log(weights) + stats.norm.logpdf(2, 0, np.hypot(sds, 1)))
    assert bp.exact(model)["b"].mean() == pytest.approx(shares @ (2 / (1 + sds**-2.0)), abs=2e-4)


def test_a_narrow_cluster_among_outliers_under_a_vague_prior():
    y = 5000 + Y / 100
    with pm.Model() as model:
        parts = [pm.Normal.dist(pm.Normal("mu", 0, 1e5), 0.01), pm.Normal.dist(0, 1e5)]
        pm.Mixture("y", [0.9, 0.1], parts, observed=y)
    assert bp.exact(model)["mu"].median() == pytest.approx(y.mean(), abs=1e-4)


@pytest.mark.parametrize(("centre", "unit"), [(1.7e9, 5), (1.7e12, 5e3), (5, 1e-8)])
def test_a_location_far_larger_than_its_spread(centre, unit):
    with pm.Model() as model:
        mu = pm.Normal("mu", centre, 120 * unit)
        pm.StudentT("y", 4, mu=mu, sigma=unit, observed=centre + unit * Y)
    z = np.linspace(-30, 30, 6001)
    expected = on_grid(z, stats.norm.logpdf(z, 0, 120) + stats.t.logpdf(Y, 4, z[:, None]).sum(1))
    dist = bp.exact(model)["mu"]
    assert [(dist.mean() - centre) / unit, dist.std() / unit] == pytest.approx(expected, abs=1e-4)


def test_a_censored_normal_of_unknown_mean_and_sd():
    with pm.Model() as model:
        reading = pm.Normal.dist(pm.Normal("mu", 0, 5), pm.HalfNormal("sigma", 2))
        pm.Censored("y", reading, lower=None, upper=4, observed=[1, 2, 4])
    assert bp.exact(model)["mu"].mean() == pytest.approx(2.617391, abs=1e-5)


def test_an_autoregression():
    with pm.Model() as model:
        rho, sigma = pm.Uniform("rho", -1, 1), pm.HalfNormal("sigma")
        pm.AR("y", rho[None], sigma=sigma, init_dist=pm.Normal.dist(), ar_order=1, observed=Y)
    rho, sigma = np.linspace(-0.9995, 0.9995, 2000), np.linspace(0.01, 8, 800)[:, None, None]
    logs = stats.norm.logpdf(Y[1:], rho[:, None] * Y[:-1], sigma).sum(-1) - sigma[..., 0] ** 2 / 2
    mean, _ = on_grid(rho, special.logsumexp(logs, axis=0))
    assert bp.exact(model)["rho"].mean() == pytest.approx(mean, abs=1e-5)


def test_a_logit_too_large_for_its_probability_to_differ_from_one():
    x, y = np.array([1.0, -1, 50]), np.array([1, 0, 0])
    with pm.Model() as model:
        pm.Bernoulli("y", logit_p=pm.Normal("b", 1, 0.05) * x, observed=y)
    b = np.linspace(0.3, 1.5, 2001)
    logs = stats.norm.logpdf(b, 1, 0.05) + special.log_expit((2 * y - 1) * b[:, None] * x).sum(1)
    assert bp.exact(model)["b"].mean() == pytest.approx(on_grid(b, logs)[0], abs=1e-6)
    with pm.Model() as model:
        pm.Bernoulli("y", logit_p=36.0 + 2 * pm.Bernoulli("z", 0.5), observed=0)
    assert bp.exact(model)["z"].prob(1) == pytest.approx(special.expit(-2))


def test_gibbs_confirms_a_model_with_such_logits():
    with pm.Model():
        logits = pm.Bernoulli("z", 0.5) * pm.Normal("b", 0, 0.1) * np.array([20.0, 200])
        pm.Bernoulli("y", logit_p=logits, observed=[0, 1])
        assert [x.name for x in bp.BlockedGibbs().vars] == ["z"]


def test_a_state_that_is_invalid_for_one_element_stays_possible_for_the_rest():
    with pm.Model() as model:
        z, p = pm.Bernoulli("z", 0.5, shape=2), pm.Uniform("p", 0, 0.5)
        pm.Bernoulli("y", p + z * np.array([2, 0.5]), observed=[1, 1])
    # z[0] is 0, and the weights of z[1] are the integrals of p² and p (p + ½): 1/24 and 5/48.
    assert bp.exact(model)["z"].prob(1) == pytest.approx([0, 5 / 7], abs=1e-5)


def test_discrete_terms_that_conflict_by_more_than_a_float_holds():
    def conflict(scale):
        with pm.Model() as model:
            a, b, c = (pm.Bernoulli(name, 0.5) for name in "abc")
            pm.Potential("for", -750.0 * scale * (1 - a))
            pm.Potential("against", -500.0 * scale * a + 0 * b)
            pm.Potential("against too", -500.0 * scale * a + 0 * c)
        return model

    assert bp.exact(conflict(1))["a"].prob(1) == pytest.approx(np.exp(-250), abs=0)
    deep = bp.exact(conflict(100))
    assert deep["a"].prob(0) == 1 and deep["b"].prob(0) == pytest.approx(0.5)
    assert deep.log_evidence == pytest.approx(np.log(0.5) - 750 * 100, abs=1e-6)


@pytest.mark.parametrize("total_size", [100, None])
def test_a_minibatch_is_refused(total_size):
    batch = pm.Minibatch(np.arange(100.0), batch_size=10)
    with pm.Model() as model:
        pm.Normal("y", pm.Normal("mu"), 1, observed=batch, total_size=total_size)
    with pm.Model() as as_predictor:
        pm.Normal("y", pm.Normal("b") * batch, 1, observed=np.ones(10))
    for refused in (model, as_predictor):
        with pytest.raises(bp.NoExactPath, match="minibatch"):
            bp.exact(refused)


def test_a_model_of_named_dimensions():
    pmd = pytest.importorskip("pymc.dims")
    with pm.Model(coords={"group": list("ab"), "row": range(5)}) as model:
        effect = pmd.Normal("effect", 0, pmd.HalfNormal("s", 1), dims="group")
        group = pmd.Data("member", np.array([0, 0, 1, 1, 1]), dims="row")
        fitted = pmd.Deterministic("fitted", effect.isel(group=group))
        pmd.Normal("y", fitted, 1, observed=pmd.as_xtensor(Y, dims=("row",)))
    s, post = np.arange(0.005, 8, 0.01), bp.exact(model)
    groups = (stats.norm.logpdf(y.mean(), 0, np.sqrt(s**2 + 1 / len(y))) for y in (Y[:2], Y[2:]))
    weights = special.softmax(sum(groups) - s**2 / 2)
    mean = weights @ (Y[2:].mean() * s**2 / (s**2 + 1 / 3))
    assert post["effect"]["b"].mean() == pytest.approx(mean, abs=1e-4)
    draws = post.draw(4000, random_seed=0)
    assert bp.validate(model, draws).verdict == "agree"
    assert bp.validate(model, draws | {"s": 1.2 * draws["s"]}).verdict == "disagree"


def test_named_dimensions_with_a_transform_of_their_own_are_refused():
    pmd = pytest.importorskip("pymc.dims")
    with pm.Model(coords={"group": range(2)}) as model:
        pmd.Normal("x", dims="group", default_transform=pmd.distributions.transforms.log_transform)
    with pytest.raises(bp.NoExactPath, match=r"pymc\.dims"):
        bp.exact(model)


def custom(name, s):
    return pm.CustomDist(name, s, logp=lambda v, s: -((v / s) ** 2) / 2, shape=4)


def narrowed(name, s):
    cut = pm.distributions.transforms.Interval(0, 0.5)
    return pm.Uniform(name, 0, 1 + s, shape=4, default_transform=cut)


@pytest.mark.parametrize(
    "leaf",
    [
        custom,
        narrowed,
        lambda name, s: pm.Poisson(name, s - 1),
        lambda name, s: pm.StudentT(name, 4, mu=pt.log(s - 1), shape=4),
        lambda name, s: pm.Poisson(name, s - 0.02),
        lambda name, s: pm.Poisson(name, pm.StudentT("between", 3, mu=s, sigma=1, shape=4)),
        lambda name, s: pm.Mixture(name, [0.5, 0.5], [pm.Flat.dist(), pm.Normal.dist(s)], shape=4),
    ],
)
def test_a_leaf_that_may_not_sum_to_one_is_never_pruned(leaf):
    with pm.Model() as model:
        s = pm.Gamma("s", 3, 3)
        pm.Poisson("y", s, observed=1)
        leaf("below", s)
    with pytest.raises(bp.NoExactPath):
        bp.exact(model)


def test_predictions_are_pruned():
    with pm.Model() as model:
        s = pm.Gamma("s", 3, 3)
        pm.Poisson("y", s, observed=1)
        pm.ZeroInflatedPoisson("next", 0.5, pm.LogNormal("rate", 0, s, shape=4))
        pm.Uniform("within", 0, s, shape=4)
    posterior = bp.exact(model)
    assert repr(posterior["s"]) == "Gamma(4, 4)" and not posterior.unsolved
    within = posterior["within"]  # half of s, whose mean is 1
    assert within.mean() == pytest.approx([0.5] * 4, abs=4.5 * within.error * within.std().max())
    drawn = posterior.draw(500, random_seed=1)
    assert np.all(drawn["within"] < drawn["s"][:, None])
    assert np.all(drawn["next"][drawn["rate"] < 0.01] < 3) and drawn["next"].max() > 3


def test_a_continuous_variable_with_mass_on_a_point_is_refused():
    with pm.Model() as model:
        pm.Normal("y", pm.Censored("x", pm.Normal.dist(), 0, None), 1, observed=Y)
    with pytest.raises(bp.NoExactPath, match="mass on single values"):
        bp.exact(model)


def test_impossible_observations_that_no_variable_bears_on():
    with pm.Model() as model:
        pm.Binomial("y", 10, pm.Beta("p", 1, 1), observed=3)
        pm.Poisson("other", 2, observed=-1)
    with pytest.raises(bp.ImpossibleEvidence, match="other"):
        bp.exact(model)


@pytest.mark.parametrize(
    "observe",
    [
        lambda: pm.Binomial("y", 10, pm.Beta("p", 1, 1), observed=15),
        lambda: pm.Poisson("y", pm.Gamma("p", 1, 1), observed=-3),
        lambda: pm.Categorical("y", pm.Dirichlet("p", [1, 1]), observed=[0, 2]),
        lambda: pm.Categorical("y", pm.Dirichlet("p", [1, 1]), observed=[0, -1]),
    ],
)
def test_observations_outside_the_support_of_a_conjugate_likelihood(observe):
    with pm.Model() as model:
        observe()
    with pytest.raises(bp.ImpossibleEvidence, match="bear on p"):
        bp.exact(model)


def test_our_summary_of_normal_data_is_not_known_by_its_name():
    ours = bp.exact(bp.NormalInverseGamma(Y, prior=(0, 1, 2, 3)).to_pymc())
    assert ours.method == "closed form" and ours["mean"].mean() == pytest.approx(Y.sum() / 6)

    def logp(y, mean, variance):
        return -((y - mean) ** 2 / variance + pt.log(variance)) / 2

    with pm.Model() as model:
        variance = pm.InverseGamma("variance", 2, 3)
        mean = pm.Normal("mean", 0, pt.sqrt(variance))
        pm.CustomDist("y", mean, variance, logp=logp, class_name="NormalSummary", observed=Y)
    assert bp.exact(model)["mean"].mean() == pytest.approx(Y.sum() / 6, abs=1e-4)


def test_a_result_never_changes():
    x = np.arange(5.0)
    with pm.Model() as model:
        mean = pm.Normal("b", 0, 3) * x * pm.HalfNormal("gain")
        pm.Normal("y", mean, 1, observed=pm.Data("seen", Y))
        pm.StudentT("z", 4, mu=pm.Normal("c") + pm.Data("shift", 0.0), sigma=1, observed=Y)
    posterior = bp.exact(model)
    before = posterior.draw(20, random_seed=1)
    pm.set_data({"seen": Y[:3] + 50, "shift": 9.0}, model=model)
    x *= -7
    after = posterior.draw(20, random_seed=1)
    assert all(np.array_equal(before[name], after[name]) for name in before)


EFFECTS = np.array([28.0, -40, 3, 70, -15, 1, 55, -62])


def schools(tau, centred=True):
    with pm.Model() as model:
        mu, tau = pm.Normal("mu", 0, 50), tau()
        theta = pm.Normal("theta", *((mu, tau) if centred else (0, 1)), shape=8)
        pm.Normal("y", theta if centred else mu + tau * theta, 3, observed=EFFECTS)
    return model


def scale_free():
    tau = pm.HalfNormal("tau", 100)
    pm.Potential("one over tau", -pt.log(tau))
    return tau


@pytest.mark.parametrize(
    ("tau", "centred"),
    [(lambda: pt.exp(pm.Flat("log_tau")), True), (scale_free, True), (scale_free, False)],
)
def test_a_tail_that_levels_off_far_below_the_peak_is_improper(tau, centred):
    with pytest.raises(bp.NoExactPath, match="improper"):
        bp.exact(schools(tau, centred))


def test_a_flat_prior_on_the_scale_itself_is_proper():
    def density(tau):
        return stats.multivariate_normal(cov=np.eye(8) * (9 + tau**2) + 2500).pdf(EFFECTS)

    total, first = (
        integrate.quad(lambda x, k=k: x**k * density(x) * 1e18, 0, 3000)[0] for k in (0, 1)
    )
    dist = bp.exact(schools(lambda: pm.HalfFlat("tau")))["tau"]
    assert dist.mean() == pytest.approx(first / total, rel=1e-4)


def test_a_flat_prior_on_both_shapes_of_a_population_of_rates_is_improper():
    with pm.Model() as model:
        shapes = pm.HalfFlat("shapes", shape=2)
        pm.BetaBinomial("y", *shapes, n=200, observed=[3, 190, 40, 120, 8, 77, 160])
    with pytest.raises(bp.NoExactPath, match="improper"):
        bp.exact(model)


def test_heavy_tailed_priors_on_those_shapes_are_not_lost_in_rounding_noise():
    hits = np.array([3, 190, 40, 120, 8, 77, 160])
    with pm.Model() as model:
        pm.BetaBinomial("y", *pm.HalfCauchy("shapes", 1, shape=2), n=200, observed=hits)
    t = np.linspace(-7, 5, 300)
    prior, x = t + stats.halfcauchy.logpdf(np.exp(t)), np.exp(t)
    logs = stats.betabinom.logpmf(hits, 200, x[:, None, None], x[:, None]).sum(axis=-1) + prior
    mean, _ = on_grid(x, special.logsumexp(logs, axis=1) + prior)
    assert bp.exact(model)["shapes"][0].mean() == pytest.approx(mean, rel=1e-4)


def test_degrees_of_freedom_with_mass_where_log_gamma_has_no_digits_are_refused():
    with pm.Model() as model:
        pm.StudentT("y", pm.LogNormal("nu", 0, 20), observed=Y)
    with pytest.raises(bp.NoExactPath, match=r"beyond what floats resolve|improper"):
        bp.exact(model)


def test_batches_are_sized_by_their_largest_step():
    x = np.linspace(0, 10, 100)[:, None]
    with pm.Model() as model:
        gp = pm.gp.Marginal(cov_func=pm.gp.cov.ExpQuad(1, length := pm.Gamma("length", 2, 1)))
        gp.marginal_likelihood("y", X=x, y=np.sin(x[:, 0]), sigma=0.5)
    density = Density(Reader(model), [length], model.observed_RVs)
    density({length: np.ones(3)})
    tracemalloc.start()
    found = density({length: np.full(500, 2.0)})
    _, peak = tracemalloc.get_traced_memory()
    tracemalloc.stop()
    cov = np.exp(-((x - x.T) ** 2) / 8) + (0.25 + 1e-6) * np.eye(100)
    assert found == pytest.approx(stats.multivariate_normal(cov=cov).logpdf(np.sin(x[:, 0])))
    assert peak < 500 * cov.nbytes / 4
