"""PyMC models whose posteriors can be drawn from directly, and planted bugs. Tests use them too.

Each target gives a model and right draws of it, with an autocorrelation of 0.3. Its scale is
random, so that no two runs share a reference's Monte Carlo error.
"""

from contextlib import contextmanager
from unittest import mock

import numpy as np
import pymc as pm
import pytensor.tensor as pt
from scipy import special, stats

import bayesppl as bp
from bayesppl.families.user_model import importance, solvers
from benchmarks.chains import uniforms

RHO = 0.3


@contextmanager
def on_basis(basis):
    """Turns off the stronger bases, so that a small model can be checked on a weaker one."""

    def refuse(component):
        raise bp.NoExactPath("turned off")

    paths = solvers.SOLVERS if basis == "exact" else [refuse]
    most = 0 if basis == "identities" else importance.MOST_DIMENSIONS
    with (
        mock.patch.object(solvers, "SOLVERS", paths),
        mock.patch.object(importance, "MOST_DIMENSIONS", most),
    ):
        yield


def normals(rng, *shape):
    return special.ndtri(uniforms(rng, RHO, *shape))


def _through(dist, z):
    """The quantiles at standard Normal values, by a table, since some are slow."""
    grid = np.linspace(-7, 7, 8001)
    return np.interp(
        z, grid, np.where(grid < 0, dist.ppf(special.ndtr(grid)), dist.isf(special.ndtr(-grid)))
    )


def correlated(rng, size=5):
    """A chain of Normals, each correlated at 0.6 with the last."""
    root = np.linalg.cholesky(0.6 ** abs(np.subtract.outer(range(size), range(size))))
    root *= np.exp(rng.normal(size=(size, 1)))
    with pm.Model() as model:
        pm.Potential(
            "link", -((np.linalg.inv(root) @ pm.Normal("x", 0, 1e4, shape=size)) ** 2).sum() / 2
        )
    return model, {"x": normals(rng, size) @ root.T}


def linear(rng):
    """The same, written so that it has a closed form."""
    with pm.Model() as model:
        before, x = pm.Normal("x0"), normals(rng, 5)
        for i in range(1, 5):
            before = pm.Normal(f"x{i}", 0.6 * before, 0.8)
            x[..., i] = 0.6 * x[..., i - 1] + 0.8 * x[..., i]
    return model, {f"x{i}": x[..., i] for i in range(5)}


def rates(rng, size=4, drop=0):
    a, b = rng.uniform(2.9, 3.1), rng.uniform(8.8, 9.2)
    with pm.Model() as model:
        pm.Beta("x", a, b, shape=size)
    return model, {"x": _through(stats.beta(a - drop, b - drop), normals(rng, size))}


def cauchy(rng):
    with pm.Model() as model:
        pm.Cauchy("x", 0, scale := np.exp(rng.normal()), shape=2)
    return model, {"x": stats.cauchy(0, scale).ppf(uniforms(rng, RHO, 2))}


def tiny_shapes(rng):
    with pm.Model() as model:
        pm.Gamma("x", a := rng.uniform(0.04, 0.06), 1, shape=4)
    return model, {"x": stats.gamma(a).ppf(uniforms(rng, RHO, 4))}


def funnel(rng):
    """Neal's."""
    with pm.Model() as model:
        pm.Normal("x", 0, pt.exp(pm.Normal("v", 0, sd := rng.uniform(2.9, 3.1)) / 2), shape=9)
        pm.Potential("kept", 0 * model["x"].sum())
    v = sd * normals(rng)
    return model, {"v": v, "x": np.exp(v / 2)[..., None] * normals(rng, 9)}


def banana(rng):
    bend, (x, noise) = rng.uniform(0.9, 1.1), np.moveaxis(normals(rng, 2), -1, 0)
    with pm.Model() as model:
        pm.Potential("kept", 0 * pm.Normal("y", bend * pm.Normal("x") ** 2, 0.5))
    return model, {"x": x, "y": bend * x**2 + 0.5 * noise}


def steps(rng, size=4, odds=3):
    """The density triples past an edge, which no gradient shows."""
    with pm.Model() as model:
        pm.Potential("step", np.log(3) * (pm.Normal("x", shape=size) > (edge := rng.uniform(0, 1))))
    below = special.ndtr(edge)
    u = uniforms(rng, RHO, size) * (below + odds * (1 - below))
    return model, {"x": special.ndtri(np.where(u < below, u, below + (u - below) / odds))}


def constrained(rng):
    """A simplex, an order, and a bound that moves."""
    alpha, u = rng.uniform(0.5, 3, 3), uniforms(rng, RHO, 5)
    with pm.Model() as model:
        shares = pm.Dirichlet("shares", alpha)
        cuts = pm.Normal("cuts", shape=3, transform=pm.distributions.transforms.ordered)
        below = pm.Uniform("below", 0, pm.Beta("top", 2, 2))
        pm.Potential("joined", 0 * (shares[0] + cuts[0] + below))
    gammas, top = stats.gamma(alpha).ppf(u[..., :3]), stats.beta(2, 2).ppf(u[..., 3])
    shares, cuts = gammas / gammas.sum(axis=-1, keepdims=True), np.sort(normals(rng, 3))
    return model, {"shares": shares, "cuts": cuts, "top": top, "below": top * u[..., 4]}


def two_modes(rng):
    share = rng.uniform(0.2, 0.5)
    with pm.Model() as model:
        x = pm.Normal("x", 0, 5, shape=4)
        peaks = [np.log(w) - 2 * ((x - at) ** 2).sum() for w, at in ((share, -3), (1 - share, 3))]
        pm.Potential("modes", pt.logaddexp(*peaks))
    centres, precision = np.where(uniforms(rng, RHO, 1) < share, -3, 3), 4 + 1 / 25
    return model, {"x": 4 * centres / precision + normals(rng, 4) / np.sqrt(precision)}


def indicators(rng, size=4):
    """Rare and common switches, each moving a Normal."""
    p = np.resize([1e-4, 0.003, 0.1, rng.uniform(0.4, 0.6)], size)
    with pm.Model() as model:
        pm.Potential("kept", 0 * pm.Normal("x", 1.5 * pm.Bernoulli("z", p)))
    z = (uniforms(rng, RHO, size) < p).astype(int)
    return model, {"z": z, "x": 1.5 * z + normals(rng, size)}


def counts(rng, size=10):
    """Unbounded, with 3 seen of each at a rate of 1/4."""
    with pm.Model() as model:
        n = pm.Poisson("n", mean := rng.uniform(10, 30), shape=size)
        pm.Binomial("seen", n, 0.25, observed=np.full(size, 3))
    return model, {"n": 3 + stats.poisson(0.75 * mean).ppf(uniforms(rng, RHO, size)).astype(int)}


def _scaled(rng, build, size):
    """Standard noise under one scale, with an observation too vague to move either."""
    shape = rng.uniform(5, 7)
    with pm.Model() as model:
        x = build(pm.Gamma("s", shape, shape))
        pm.Normal("y", x, 1e6, observed=np.zeros(size))
    return model, _through(stats.gamma(shape, scale=1 / shape), normals(rng))[..., None]


def walk(rng, size=20):
    def build(s):
        return pm.GaussianRandomWalk("x", sigma=s, init_dist=pm.Normal.dist(0, s), shape=size)

    model, s = _scaled(rng, build, size)
    return model, {"s": s[..., 0], "x": s * normals(rng, size).cumsum(axis=-1)}


def elements(rng, size=10):
    model, s = _scaled(rng, lambda s: pm.Logistic("x", 0, s, shape=size), size)
    return model, {"s": s[..., 0], "x": s * special.logit(uniforms(rng, RHO, size))}


def simplex(rng):
    alpha = rng.uniform(0.5, 3, 3)
    with pm.Model() as model:
        pm.Potential("kept", 0 * pm.Dirichlet("shares", alpha))
    gammas = stats.gamma(alpha).ppf(uniforms(rng, RHO, 3))
    return model, {"shares": gammas / gammas.sum(axis=-1, keepdims=True)}


def predictions(rng, size=5):
    with pm.Model() as model:
        rate = pm.Gamma("rate", shape := rng.uniform(2, 4), 1)
        pm.Poisson("seen", rate, observed=4)
        pm.Poisson("next", rate, shape=size)
    rates = _through(stats.gamma(shape + 4, scale=0.5), normals(rng))
    return model, {"rate": rates, "next": rng.poisson(rates[..., None], (*rates.shape, size))}


def _spoilt(change):
    """`change` takes the draws of `linear`, side by side, and a generator."""

    def bug(rng):
        model, draws = linear(rng)
        x = change(np.stack([*draws.values()], axis=-1), rng)
        with model:
            pm.Normal("y", sum(model.free_RVs), 1e6, observed=0)  # so that none is a prediction
        return model, dict(zip(draws, np.moveaxis(x, -1, 0), strict=True))

    return bug


ONE = np.arange(5) == 2
CONDITIONAL_SDS = np.sqrt(0.64 / np.array([1, 1.36, 1.36, 1.36, 1]))
BUGS = {
    "one sd 10% too small": _spoilt(lambda x, _: x * (1 - 0.1 * ONE)),
    "one mean off by 0.2 sd": _spoilt(lambda x, _: x + 0.2 * ONE),
    "Jacobian missing, Beta(3, 9)": lambda rng: rates(rng, drop=1),
    "a mean-field fit": _spoilt(lambda _, rng: normals(rng, 5) * CONDITIONAL_SDS),
    "shuffled columns": _spoilt(lambda x, rng: rng.permuted(x, axis=1)),
}
