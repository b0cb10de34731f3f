"""Latent Gaussians that are summed out, against dense covariance algebra on a plain grid."""

from itertools import product

import numpy as np
import pymc as pm
import pytensor.tensor as pt
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy import sparse, special, stats

import bayesppl as bp
from bayesppl.analytic import linear_gaussian
from bayesppl.analytic.sparse_qr import SparsePlan, SparseRoots

N = 30
T = np.arange(N)
Y = np.sin(T / 4) + np.random.default_rng(0).normal(0, 0.5, N)
GAPS, EARLIER = np.abs(T[:, None] - T), np.minimum.outer(T, T)
SMOOTH = np.exp(-GAPS / 5)
BLOCK = np.array([[1, 0.6], [0.6, 2]])


def ar_covariance(s, rho=(0.5, 0.3)):
    noise = np.eye(N)
    for t in range(2, N):
        noise[t] = s * noise[t] + rho[0] * noise[t - 1] + rho[1] * noise[t - 2]
    return noise @ noise.T


def centring(n):
    return np.eye(n) - 1 / n


# Each gives 30 values of mean 0 from a scale, and their covariance.
STRUCTURES = {
    "random walk": (
        lambda s: pm.GaussianRandomWalk("x", sigma=s, init_dist=pm.Normal.dist(0, 2), shape=N),
        lambda s: 4 + s**2 * EARLIER,
    ),
    "walks side by side": (
        lambda s: pm.GaussianRandomWalk("x", sigma=s, init_dist=pm.Normal.dist(), shape=(3, 10)),
        lambda s: np.kron(np.eye(3), 1 + s**2 * EARLIER[:10, :10]),
    ),
    "vector walk": (
        lambda s: pm.MvGaussianRandomWalk(
            "x",
            mu=np.zeros(2),
            cov=s**2 * BLOCK,
            steps=14,
            init_dist=pm.MvNormal.dist(np.zeros(2), np.eye(2)),
        ),
        lambda s: np.kron(np.ones((15, 15)), np.eye(2)) + s**2 * np.kron(EARLIER[:15, :15], BLOCK),
    ),
    "AR(2)": (
        lambda s: pm.AR("x", [0.5, 0.3], sigma=s, init_dist=pm.Normal.dist(), shape=N),
        ar_covariance,
    ),
    "process": (
        lambda s: pm.MvNormal("x", np.zeros(N), s**2 * SMOOTH),
        lambda s: s**2 * SMOOTH,
    ),
    "pairs": (
        lambda s: pm.MvNormal("x", np.zeros(2), chol=s * np.linalg.cholesky(BLOCK), shape=(15, 2)),
        lambda s: s**2 * np.kron(np.eye(15), BLOCK),
    ),
    "zero sum": (lambda s: pm.ZeroSumNormal("x", s, shape=N), lambda s: s**2 * centring(N)),
    "zero sum twice": (
        lambda s: pm.ZeroSumNormal("x", s, shape=(5, 6), n_zerosum_axes=2),
        lambda s: s**2 * np.kron(centring(5), centring(6)),
    ),
}


def given_covariance(prior, noise, y=Y, design=None):
    """The log evidence, and the latent values' means and variances."""
    design = np.eye(len(y)) if design is None else design
    total = design @ prior @ design.T + noise**2 * np.eye(len(y))
    gain = np.linalg.solve(total, design @ prior).T
    evidence = stats.multivariate_normal(cov=total).logpdf(y)
    return evidence, gain @ y, np.diag(prior - gain @ design @ prior)


def assert_mixes(dist, weights, means, variances, tolerance=5e-4):
    mean = weights @ means
    sd = np.sqrt(weights @ (variances + (means - mean) ** 2))
    assert np.abs(np.ravel(dist.mean()) - mean).max() < tolerance * sd.min()
    assert np.ravel(dist.std()) == pytest.approx(sd, rel=tolerance)
    for x in (mean - 2 * sd, mean + sd / 2):
        below = weights @ special.ndtr((x - means) / np.sqrt(variances))
        assert np.ravel(dist.cdf(x.reshape(dist.shape))) == pytest.approx(below, abs=tolerance)


@pytest.mark.parametrize("structure", STRUCTURES)
def test_under_a_scale(structure):
    build, covariance = STRUCTURES[structure]
    with pm.Model() as model:
        pm.Normal("y", build(pm.Gamma("s", 3, 6)).ravel(), 0.5, observed=Y)
    post, s = bp.exact(model), (np.arange(300) + 0.5) / 100
    evidences, means, variances = map(
        np.array, zip(*(given_covariance(covariance(x), 0.5) for x in s), strict=True)
    )
    logs = evidences + stats.gamma.logpdf(s, 3, scale=1 / 6) - np.log(100)
    assert post.log_evidence == pytest.approx(special.logsumexp(logs), abs=1e-4)
    weights = special.softmax(logs)
    assert post["s"].mean() == pytest.approx(weights @ s, rel=1e-4)
    assert_mixes(post["x"], weights, means, variances)


@pytest.mark.parametrize("quick_once", [0, np.inf], ids=["sparse", "dense"])
@pytest.mark.parametrize("structure", ["random walk", "pairs", "zero sum"])
def test_in_closed_form(structure, quick_once, monkeypatch):
    monkeypatch.setattr(linear_gaussian, "QUICK_ONCE", quick_once)
    build, covariance = STRUCTURES[structure]
    with pm.Model() as model:
        pm.Normal("y", build(0.3).ravel(), 0.5, observed=Y)
    post, (evidence, mean, variance) = bp.exact(model), given_covariance(covariance(0.3), 0.5)
    assert post.method == "closed form" and post.log_evidence == pytest.approx(evidence, abs=1e-5)
    assert_mixes(post["x"], np.ones(1), mean[None], variance[None], 1e-6)
    after = np.linalg.pinv(np.linalg.pinv(covariance(0.3)) + 4 * np.eye(N))
    if structure == "zero sum":
        after = centring(N) @ after @ centring(N)
    drawn = np.random.default_rng(1).multivariate_normal(mean, after, (4, 1000))
    x = drawn.reshape(4, 1000, *post["x"].shape)
    assert bp.validate(model, {"x": x}).verdict == "agree"
    shuffled = np.random.default_rng(2).permuted(x, axis=1)
    assert bp.validate(model, {"x": shuffled}).verdict == "disagree"


def test_a_walk_too_long_for_dense_algebra():
    y = np.random.default_rng(0).normal(size=5000)
    with pm.Model() as model:
        x = pm.GaussianRandomWalk("x", sigma=0.2, init_dist=pm.Normal.dist(0, 3), shape=len(y))
        pm.Normal("y", x, 1, observed=y)
    mean, variance = 0, 9 - 0.04  # a Kalman filter, which is exact for the last value
    for seen in y:
        gain = (variance + 0.04) / (variance + 1.04)
        mean, variance = mean + gain * (seen - mean), gain
    last = bp.exact(model)["x"][-1]
    assert (last.mean(), last.var()) == pytest.approx((mean, variance), rel=1e-6)


@pytest.mark.parametrize("centred", [True, False])
def test_varying_slopes(centred):
    group, x = T % 10, np.cos(T)
    with pm.Model() as model:
        s, mean = pm.Gamma("s", 3, 6, shape=2), pm.Normal("mean", 0, 2, shape=2)
        if centred:
            effects = pm.Normal("effects", mean, s, shape=(10, 2))
        else:
            effects = mean + s * pm.Normal("z", shape=(10, 2))
        pm.Normal("y", effects[group, 0] + effects[group, 1] * x, 0.5, observed=Y)
    member = np.eye(10)[group]
    design = np.c_[np.ones(N), x, member, member * x[:, None]]
    grid = np.array([*product((np.arange(50) + 0.5) / 20, repeat=2)])
    solved = (given_covariance(np.diag([4, 4, *(s**2).repeat(10)]), 0.5, Y, design) for s in grid)
    evidences, means, variances = map(np.array, zip(*solved, strict=True))
    weights = special.softmax(evidences + stats.gamma.logpdf(grid, 3, scale=1 / 6).sum(axis=1))
    post = bp.exact(model)
    assert post["s"].mean() == pytest.approx(weights @ grid, rel=1e-3)
    assert_mixes(post["mean"], weights, means[:, :2], variances[:, :2])


def test_coefficients_that_only_some_values_of_a_parameter_bring_in():
    with pm.Model() as model:
        reach, x = pm.Gamma("reach", 40, 4), pm.Normal("x", shape=N)
        pm.Normal("y", x + pt.maximum(reach - 5, 0) ** 4 / 500 * x[::-1], 0.5, observed=Y)
    grid = np.arange(3, 22, 0.02)
    designs = (np.eye(N) + max(r - 5, 0) ** 4 / 500 * np.eye(N)[::-1] for r in grid)
    solved = (given_covariance(np.eye(N), 0.5, Y, design) for design in designs)
    evidences, means, variances = map(np.array, zip(*solved, strict=True))
    weights = special.softmax(evidences + stats.gamma.logpdf(grid, 40, scale=1 / 4))
    assert_mixes(bp.exact(model)["x"], weights, means, variances)


@pytest.mark.slow
def test_four_hyperparameters():
    """Each of four series has a scale of its own, and a mean that they share ties them."""
    y = Y[:24].reshape(4, 6)
    with pm.Model() as model:
        s = pm.LogNormal("s", -0.5, 0.3, shape=(4, 1))
        pm.Normal("y", pm.Normal("x", pm.Normal("mean"), s, shape=(4, 6)), 0.5, observed=y)
    mean, scale = np.linspace(-2, 2, 401), np.linspace(0.05, 3, 600)
    rows = stats.norm.logpdf(y[..., None, None], mean[:, None], np.hypot(scale, 0.5)).sum(axis=1)
    rows += stats.lognorm.logpdf(scale, 0.3, scale=np.exp(-0.5))
    weights = special.softmax(special.logsumexp(rows, axis=2).sum(axis=0) + stats.norm.logpdf(mean))
    scales = weights @ special.softmax(rows, axis=2)
    post = bp.exact(model)
    found, room = post["s"], post["s"].error
    assert post.method.startswith("quadrature over s, the rest") and room < 5e-3
    assert np.abs(found.mean().ravel() - scales @ scale).max() < room * found.std().min()
    below = found.cdf((scale[110] + scale[111]) / 2).ravel()
    assert below == pytest.approx(scales[:, :111].sum(axis=1), abs=room)
    assert post["mean"].mean() == pytest.approx(weights @ mean, abs=room * post["mean"].std())


@given(st.integers(0, 2**32), st.integers(1, 12), st.floats(0.05, 0.6))
def test_sparse_qr_against_the_dense_inverse(seed, size, density):
    rng = np.random.default_rng(seed)
    matrix = rng.normal(size=(2 * size, size)) * (rng.random((2 * size, size)) < density)
    matrix = rng.permutation(np.vstack([matrix, np.diag(rng.uniform(0.5, 2, size))]))
    constants, rows = rng.normal(size=len(matrix)), sparse.csr_array(matrix)
    plan = SparsePlan.of(sparse.csr_array(1.0 * (matrix != 0)), 1000)
    roots = SparseRoots.of(plan, rows.data[None], constants[None])
    covariance = np.linalg.inv(matrix.T @ matrix)
    assert roots.solve(roots.constants[:, None])[0, 0] == pytest.approx(
        covariance @ matrix.T @ constants
    )
    assert roots.variances(rows)[0] == pytest.approx(np.diag(matrix @ covariance @ matrix.T))
    assert np.prod(roots.diagonal) ** -2 == pytest.approx(np.linalg.det(covariance))


def test_coefficients_that_only_one_state_brings_in():
    group, y = T % 8, Y + 3 * (T % 8 - 3.5)
    with pm.Model() as model:
        k, b = pm.Categorical("k", np.ones(3) / 3), pm.Normal("b", 0, 3, shape=8)
        pm.Normal("y", pm.Normal("a") + pt.eq(k, 1) * b[group], 4, observed=y)
    designs = (np.c_[np.ones(N), (k == 1) * np.eye(8)[group]] for k in range(3))
    logs = [given_covariance(np.diag([1] + [9] * 8), 4, y, design)[0] for design in designs]
    assert bp.exact(model)["k"].probs == pytest.approx(special.softmax(logs), rel=1e-5)


def test_a_walk_that_starts_at_a_log_normal_is_not_gaussian():
    with pm.Model() as model:
        x = pm.GaussianRandomWalk("x", init_dist=pm.LogNormal.dist(3, 0.1), shape=2)
        pm.Normal("y", x[1], 1, observed=21.0)
    first = np.linspace(10, 35, 2001)
    weights = stats.lognorm.pdf(first, 0.1, scale=np.exp(3)) * stats.norm.pdf(21, first, 2**0.5)
    assert bp.exact(model)["x"][0].mean() == pytest.approx(np.average(first, weights=weights))


def test_proper_priors_are_not_called_improper():
    with pm.Model() as explosive:
        x = pm.AR("x", [1.2], init_dist=pm.Normal.dist(), shape=200)
        pm.Normal("y", x[:20], 1, observed=Y[:20])
    with pytest.raises(bp.NoExactPath, match="more closely than floats resolve"):
        bp.exact(explosive)
    with pm.Model() as zero:
        pm.LogNormal("y", pm.Normal("mean"), 1, observed=[1.0, 0.0])
    with pytest.raises(bp.ImpossibleEvidence):
        bp.exact(zero)
