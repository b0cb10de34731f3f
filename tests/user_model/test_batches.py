"""Densities evaluated in batches equal PyMC's own, compiled, a point at a time."""

import numpy as np
import pymc as pm
import pytensor
import pytensor.tensor as pt
import pytest

from bayesppl.pymc_graph import density
from bayesppl.pymc_graph.density import Density
from bayesppl.pymc_graph.reader import Reader
from bayesppl.pymc_graph.unconstrained import Unconstrained

Y = np.array([0.3, -1.2, 2.0, 0.7, 0.1])


def scan(step, **options):
    return pytensor.scan(step, **options, return_updates=False)


def forward_algorithm():
    moves, means = pm.Dirichlet("moves", np.ones((2, 2))), pm.Normal("means", shape=2)
    emitted = -((Y[:, None] - means) ** 2) / 2
    logs = scan(
        lambda e, before, logs: pm.math.logsumexp(before[:, None] + logs, 0, keepdims=False) + e,
        sequences=[emitted[1:]],
        outputs_info=[emitted[0]],
        non_sequences=[pt.log(moves)],
    )
    pm.Potential("y", pm.math.logsumexp(logs[-1]))


def two_taps_and_a_plain_output():
    rho, first = pm.Normal("rho", shape=2), pm.Normal("first", shape=2)
    level, square = scan(
        lambda y, older, old, rho: (rho[0] * old + rho[1] * older + y, old**2),
        sequences=[pt.as_tensor(Y)],
        outputs_info=[{"initial": first, "taps": [-2, -1]}, None],
        non_sequences=[rho],
    )
    pm.Normal("y", level, 1 + square, observed=Y)


def correlated_effects():
    root, *_ = pm.LKJCholeskyCov("root", n=3, eta=2, sd_dist=pm.Exponential.dist(1.0))
    pm.MvNormal("effects", np.zeros(3), chol=root, shape=(4, 3))


def constraints():
    top = pm.HalfNormal("top")
    pm.Uniform("below", [0, -1], top)
    pm.ZeroSumNormal("contrasts", shape=(2, 3))
    means = pm.Normal("means", shape=2, transform=pm.distributions.transforms.ordered)
    pm.NormalMixture("y", pm.Dirichlet("shares", [1, 2]), means, top, observed=Y)


@pytest.mark.slow
@pytest.mark.parametrize(
    "build", [forward_algorithm, two_taps_and_a_plain_output, correlated_effects, constraints]
)
def test_the_unconstrained_density_and_its_gradient(build):
    with pm.Model() as model:
        build()
    reader = Reader(model)
    space, density = (
        Unconstrained(reader, model.free_RVs),
        Density(reader, model.free_RVs, reader.terms),
    )

    def logp(points):
        values, jacobian = space.values_and_jacobian(points, {})
        return density(values) + jacobian

    points = np.random.default_rng(0).normal(0, 0.5, (7, space.size))
    own = model.compile_fn(model.logp(), mode="FAST_COMPILE")
    names = {rv: model.rvs_to_values[rv].name for rv in model.free_RVs}
    expected = [
        own({names[rv]: x[at].reshape(space.shapes[rv]) for rv, at in space.places.items()})
        for x in points
    ]
    assert logp(points) == pytest.approx(np.array(expected), rel=1e-6)
    assert space.points(space.values_and_jacobian(points, {})[0]) == pytest.approx(points)
    if build in (correlated_effects, constraints):
        slopes = [(logp(points + h) - logp(points - h)) / 2e-6 for h in 1e-6 * np.eye(space.size)]
        assert pytest.approx(np.array(slopes), abs=1e-4) == space.gradient(density, points, {}).T


def test_threads_change_no_value(monkeypatch):
    x = np.linspace(0, 1, 12)[:, None]
    with pm.Model() as model:
        scale = pm.HalfNormal("scale", shape=2)
        process = pm.gp.Marginal(cov_func=pm.gp.cov.Matern52(1, scale[0]))
        process.marginal_likelihood("y", X=x, y=np.sin(x[:, 0]), sigma=scale[1])
        pm.OrderedLogistic("z", x[:, 0], pt.cumsum(scale), observed=np.arange(12) % 3)
    monkeypatch.setattr(density, "BATCH_VALUES", 1000)
    reader, points = Reader(model), {scale: np.random.default_rng(0).uniform(0.1, 2, (400, 2))}
    for term in reader.terms:
        found = []
        for threads in (1, 4):
            monkeypatch.setattr(density, "THREADS", threads)
            found.append(density.Density(reader, [scale], [term])(points))
        assert np.array_equal(*found)
