"""Quadrature through PyMC's own transforms, against laws that are known by other means."""

import numpy as np
import pymc as pm
import pytensor.tensor as pt
import pytest
from scipy import integrate, special, stats

import bayesppl as bp
from bayesppl.pymc_graph.transforms import ScalesAndAngles

LEVELS = np.array([0.005, 0.1, 0.5, 0.9, 0.995])


def assert_follows(dist, peer):
    assert dist.error < 5e-3
    assert dist.cdf(peer.ppf(LEVELS)) == pytest.approx(LEVELS, abs=dist.error)
    assert dist.mean() == pytest.approx(peer.mean(), abs=dist.error * peer.std())
    assert dist.std() == pytest.approx(peer.std(), rel=2 * dist.error)


def test_a_simplex():
    with pm.Model() as model:
        shares = pm.Dirichlet("shares", [1, 2, 0.7])
        pm.Potential("seen", pt.log(shares) @ np.array([3, 1, 0]))
    post = bp.exact(model)
    for i, a in enumerate([4, 3, 0.7]):
        assert_follows(post["shares"][i], stats.beta(a, 7.7 - a))
    evidence = special.gammaln([4, 3, 3.7]).sum() - special.gammaln([1, 2, 7.7]).sum()
    assert post.log_evidence == pytest.approx(evidence, abs=1e-4)
    exact = np.random.default_rng(0).dirichlet([4, 3, 0.7], (4, 1000))
    assert bp.validate(model, {"shares": exact}).verdict == "agree"
    biased = np.random.default_rng(0).dirichlet([4, 3, 1], (4, 1000))
    assert bp.validate(model, {"shares": biased}).verdict == "disagree"


def test_an_order():
    with pm.Model() as model:
        pm.Normal("x", shape=3, transform=pm.distributions.transforms.ordered)
    x, points = bp.exact(model)["x"], np.linspace(-3, 3, 13)
    for i in range(3):  # the i-th of three uniforms is a Beta
        below = stats.beta(i + 1, 3 - i).cdf(special.ndtr(points))
        assert x[i].cdf(points) == pytest.approx(below, abs=x.error)
    assert x.mean() == pytest.approx(np.array([-1.5, 0, 1.5]) / np.sqrt(np.pi), abs=1e-4)


def test_bounds_for_each_element_and_a_bound_that_moves():
    with pm.Model() as model:
        pm.Normal("y", pm.Uniform("x", [0, 1], [1, 4]), 1, observed=[0.5, 0.0])
        pm.Potential("kept", 0 * pm.Uniform("below", 0, pm.Gamma("top", 2, 1)))
    post = bp.exact(model)
    assert_follows(post["x"][0], stats.truncnorm(-0.5, 0.5, 0.5))
    assert_follows(post["x"][1], stats.truncnorm(1, 4))
    assert_follows(post["below"], stats.expon())


def test_an_angle_with_its_mass_across_the_cut():
    with pm.Model() as model:
        pm.VonMises("y", pm.VonMises("angle", 0, 0.5), 2, observed=[3.0, -3.1])
    pull = 0.5 + 2 * np.exp(1j * np.array([3.0, -3.1])).sum()
    peer, points = stats.vonmises(abs(pull), np.angle(pull)), np.linspace(-3, 3, 7)
    below = [integrate.quad(peer.pdf, -np.pi, x)[0] for x in points]
    assert bp.exact(model)["angle"].cdf(points) == pytest.approx(below, abs=1e-4)


def test_a_cholesky_factor():
    with pm.Model() as model:
        pm.LKJCholeskyCov("root", n=2, eta=3, sd_dist=pm.Gamma.dist(4, 2), compute_corr=False)
    post = bp.exact(model)
    assert_follows(post["root"][0], stats.gamma(4, scale=0.5))
    _, slope, rest = post.draw(4000, random_seed=0)["root"].T
    correlation = stats.beta(3, 3, -1, 2).cdf(slope / np.hypot(slope, rest))
    assert stats.kstest(correlation, "uniform").pvalue > 1e-3


def test_the_jacobian_of_scales_and_angles():
    transform, free = ScalesAndAngles(6), pt.vector()
    point = {free: np.random.default_rng(0).normal(size=6)}
    value = transform.backward(free)
    rows = pt.stack([pt.grad(value[i], free) for i in range(6)])
    jacobian, stated, back = (
        x.eval(point, mode="FAST_COMPILE")
        for x in (rows, transform.log_jac_det(free), transform.forward(value))
    )
    assert stated == pytest.approx(np.linalg.slogdet(jacobian)[1])
    assert back == pytest.approx(point[free])
