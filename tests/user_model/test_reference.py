"""Importance sampling is right within the error that it states, or refuses."""

import numpy as np
import pymc as pm
import pytensor.tensor as pt
import pytest
from pymc.logprob.transforms import Transform
from scipy import special, stats

import bayesppl as bp
from bayesppl.core.arviz_versions import pareto_k
from benchmarks import targets
from benchmarks.targets import on_basis

LEVELS = np.array([0.025, 0.25, 0.5, 0.75, 0.975])


def assert_follows(dist, quantiles):
    """Within 4.5 of its own errors, which chance passes once in 150,000 for each comparison."""
    for level, x in zip(LEVELS, quantiles, strict=True):
        assert np.abs(dist.cdf(x) - level).max() < 4.5 * dist.error * np.sqrt(level * (1 - level))
    assert dist.error < 0.04


def weighted(model):
    with on_basis("importance sampling"):
        return bp.reference(model)


@pytest.fixture(scope="module")
def logistic():
    """Only the sum of the four coefficients is seen, so a line integral gives the answer."""
    with pm.Model(coords={"k": list("abcd")}) as model:
        total = pm.Deterministic("total", pm.Normal("b", dims="k").sum())
        pm.Binomial("y", 10, logit_p=total, observed=9)
        pm.Beta("apart", 2, 3)
    return model


def test_a_model_beyond_quadrature(logistic, tmp_path):
    with pytest.raises(bp.BayesPPLError, match="b has no exact distribution"):
        bp.exact(logistic)["b"]
    found, grid = bp.reference(logistic), np.linspace(-4, 12, 16_001)
    masses = special.softmax(stats.binom.logpmf(9, 10, special.expit(grid)) - grid**2 / 8)
    assert_follows(found["total"], np.interp(LEVELS, np.cumsum(masses), grid))
    b = found["b"]
    assert b["c"].mean() == pytest.approx(masses @ grid / 4, abs=4.5 * b.error * b["c"].std())
    assert b.pareto_k <= 0.6 and b.ess >= 4000 and np.isnan(found.log_evidence)
    weak = "importance sampling"
    assert found.basis == {"b": weak, "apart": "exact", "total": weak}
    assert found.summary().equals(bp.reference(logistic).summary())
    assert "Pareto k" in bp.report(found, tmp_path / "r.md").read_text()


def test_it_is_never_called_exact(logistic, tmp_path):
    draws = {
        n: x.reshape(4, 1000, *x.shape[1:]) for n, x in bp.reference(logistic).draw(4000, 1).items()
    }
    assert bp.testing.assert_agrees(logistic, draws).basis["b"] == "importance sampling"
    check = bp.validate(logistic, draws | {"b": draws["b"] + 0.3})
    assert check.verdict == "disagree" and "above the reference" in " ".join(check.findings)
    assert (
        "exact"
        not in bp.report(check, tmp_path / "r.md").read_text().lower().split("[figure1]:")[0]
    )


def test_our_own_models_are_their_own_reference():
    assert repr(bp.reference(bp.BetaBinomial(8, 10))["theta"]) == "Beta(9, 3)"


@pytest.mark.slow
def test_constraints():
    model, _ = targets.constrained(np.random.default_rng(0))
    found, alpha = weighted(model), model["shares"].owner.inputs[-1].eval()
    assert_follows(found["shares"], stats.beta(alpha, alpha.sum() - alpha).ppf(LEVELS[:, None]))
    assert_follows(
        found["cuts"], special.ndtri(stats.beta([1, 2, 3], [3, 2, 1]).ppf(LEVELS[:, None]))
    )
    assert_follows(
        found["below"], 1 - (1 - LEVELS) ** (1 / 3)
    )  # Beta(2, 2) × Uniform is Beta(1, 3)


def test_an_uncentred_predictor_gives_the_same_slope():
    rng = np.random.default_rng(0)
    x, y, slopes = rng.normal(size=(100, 3)), rng.random(100) < 0.4, []
    for shift in (0, 40):
        with pm.Model() as model:
            line = pm.Normal("a", 0, 1000) + (10 * x + shift) @ pm.Normal("b", 0, 10, shape=3)
            pm.Bernoulli("y", logit_p=line, observed=y)
        slopes.append(bp.reference(model)["b"])
    one, other = slopes
    assert np.all(
        abs(one.mean() - other.mean()) < 4.5 * np.hypot(one.error, other.error) * one.std()
    )


def test_variables_that_state_their_shape_by_themselves():
    with pm.Model(coords={"g": list("abcd")}) as model:
        pm.ZeroSumNormal("contrasts", dims="g")
        pm.AR("w", rho=[0.6], sigma=0.8, init_dist=pm.Normal.dist(), shape=5)
    found = weighted(model)
    assert_follows(found["contrasts"], stats.norm(0, np.sqrt(0.75)).ppf(LEVELS))
    assert_follows(found["w"], stats.norm.ppf(LEVELS))
    assert not found["w"].has_ties().any()


def unknown_signs(count):
    with pm.Model() as model:
        pm.Normal("y", abs(pm.Normal("x", 0.5, 1, shape=count)), 0.1, observed=np.full(count, 2.0))
    return model


def test_eight_modes_get_their_weights_and_sixteen_are_refused():
    x, positive = weighted(unknown_signs(3))["x"], special.expit(2 / 1.01)
    assert x.sf(0) == pytest.approx(
        [positive] * 3, abs=4.5 * x.error * np.sqrt(positive * (1 - positive))
    )
    with pytest.raises(bp.NoExactPath, match="too many local peaks"):
        bp.reference(unknown_signs(4))


def test_discrete_variables_are_summed_out():
    with pm.Model() as model:
        z = pm.Bernoulli("z", 0.3)
        pm.Normal("y", pm.Normal("x", shape=4).sum() + 3 * z, 1, observed=2.0)
    odds = 0.3 / 0.7 * np.exp((4 - 1) / 10)
    z = weighted(model)["z"]
    assert z.prob(1) == pytest.approx(odds / (1 + odds), abs=4.5 * z.error / 2)


def test_a_mean_that_does_not_exist_is_not_reported():
    with pm.Model() as model:
        pm.Cauchy("x", 0, 1)
    x = weighted(model)["x"]
    assert np.isnan([x.mean(), x.std()]).all()
    assert_follows(x, stats.cauchy.ppf(LEVELS))


def test_parts_that_are_alike_stay_independent_and_heavy_deterministics_are_guarded():
    with pm.Model() as model:
        a, b = pm.Normal("a"), pm.Normal("b")
        pm.Deterministic("gap", a - b)
        pm.Deterministic("ratio", a / b)
    found = weighted(model)
    assert_follows(found["gap"], stats.norm(0, np.sqrt(2)).ppf(LEVELS))
    assert np.isfinite(found["gap"].std()) and np.isnan(found["ratio"].mean())


def test_draws_in_a_peak_that_the_search_missed_are_not_blamed():
    with pm.Model() as model:
        x = pm.Flat("x", shape=4)
        narrow = -4 * np.log(0.01) - (((x - 1) / 0.01) ** 2).sum() / 2
        pm.Potential("peaks", pt.logaddexp(-(x**2).sum() / 2, narrow))
    rng = np.random.default_rng(0)
    x = rng.normal(size=(4, 1000, 4))
    x = np.where(rng.random((4, 1000, 1)) < 0.5, 1 + 0.01 * x, x)
    check = bp.testing.assert_agrees(model, {"x": x})
    assert check.posterior["x"].mean() == pytest.approx([0.5] * 4, abs=0.05)


def test_a_mode_that_the_draws_missed_disagrees_where_identities_cannot_tell():
    model, draws = targets.two_modes(np.random.default_rng(0))
    x = draws["x"] - 2 * np.minimum(np.sign(draws["x"]), 0) * 12 / 4.04
    assert bp.validate(model, {"x": x}).verdict == "disagree"
    with on_basis("identities"):
        assert bp.validate(model, {"x": x}).verdict == "consistent"


class Exponent(Transform):
    name, ndim_supp = "exponent", 0

    def __init__(self, power):
        self.power = power

    def forward(self, value, *inputs):
        return pt.log(value)

    def backward(self, value, *inputs):
        return pt.exp(value)

    def log_jac_det(self, value, *inputs):
        return self.power * value


@pytest.mark.parametrize("basis", ["importance sampling", "identities"])
def test_a_users_transform_is_confirmed_before_it_is_trusted(basis):
    def check(power):
        with pm.Model() as model:
            pm.Gamma("x", 3, 1, default_transform=Exponent(power), shape=2)
        # What a sampler would draw that believed the transform.
        x = np.random.default_rng(0).gamma(2 + power, size=(4, 1000, 2))
        with on_basis(basis):
            return bp.validate(model, {"x": x})

    assert check(1).verdict in ("agree", "consistent")
    wrong = check(0)
    assert wrong.verdict == "inconclusive" and "log_jac_det is not" in wrong.unchecked["x"]


def plateau():
    pm.Potential("y", pt.logaddexp(-(pm.Flat("x", shape=4) ** 2).sum() / 2, -60))


def flat_shapes():
    shapes = pm.HalfFlat("shapes", shape=2)
    pm.BetaBinomial("y", *shapes, n=200, observed=[3, 190, 40, 120, 8, 77, 160])
    pm.Potential("joined", -(pm.Logistic("x", shape=2) ** 2).sum() * (1 + 0 * shapes[0]))


def separated():
    rows = np.vstack([np.eye(4), -np.eye(4)])
    pm.Bernoulli("y", logit_p=rows @ pm.Flat("x", shape=4), observed=[1] * 4 + [0] * 4)


def centred_funnel():
    x = pm.Normal("x", 0, pm.HalfNormal("sd"), shape=8)
    pm.Poisson("y", pt.exp(x + x[::-1]), observed=[1] * 8)


def atoms():
    pm.Censored("x", pm.Normal.dist(), 0, None, shape=4)


def many():
    pm.Logistic("y", pm.Laplace("x", 0, 1, shape=41).sum(), 1, observed=0.0)


@pytest.mark.parametrize(
    ("build", "cause"),
    [
        (plateau, "improper"),
        (flat_shapes, "improper"),
        (separated, "improper|too many local peaks"),
        (centred_funnel, "no smooth peak"),
        (atoms, "mass on single values"),
        (many, "there are 41"),
    ],
)
def test_refusals(build, cause):
    with pm.Model() as model:
        build()
    with pytest.raises(bp.NoExactPath, match=cause):
        bp.reference(model)


@pytest.mark.parametrize("k", [0.2, 0.9])
def test_pareto_k_on_either_stack(k):
    weights = stats.genpareto(k).ppf((np.arange(20_000) + 0.5) / 20_000)
    assert pareto_k(np.log(weights)) == pytest.approx(k, abs=0.05)
