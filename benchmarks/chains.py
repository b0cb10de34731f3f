"""Simulated chains of known distribution, and planted bugs. The tests run a few of them too."""

from dataclasses import replace

import numpy as np
from scipy import signal, special, stats

import bayesppl as bp

SHAPE = (4, 1000)


def uniforms(rng, rho, *shape, draws=1000):
    """Stationary chains with uniform margins: a Gaussian AR(1) through its own CDF."""
    noise = rng.standard_normal((4, draws, *shape))
    noise[:, 1:] *= np.sqrt(1 - rho**2)
    return special.ndtr(signal.lfilter([1], [1, -rho], noise, axis=1))


def sticky(rng, independent, hold):
    """Independent draws, each repeated with probability `hold`, as a Metropolis chain would."""
    shape = next(iter(independent.values())).shape[:2]
    moves = np.where(rng.random(shape) < hold, 0, np.arange(shape[1]))
    last = np.maximum.accumulate(moves, axis=1)
    return {name: x[np.arange(shape[0])[:, None], last] for name, x in independent.items()}


def walkers(rng, count, steps):
    """Metropolis walkers on the coin's posterior, shaped (step, walker) as emcee's are."""
    x, chain = rng.beta(28, 22, count), np.empty((steps, count))
    for row in chain:
        tried = np.clip(x + rng.normal(0, 0.04, count), 1e-9, 1 - 1e-9)
        ratio = (tried / x) ** 27 * ((1 - tried) / (1 - x)) ** 21
        x = row[:] = np.where(rng.random(count) < ratio, tried, x)
    return chain


def exact_chains(model, rng, draws=1000):
    drawn = model.exact().draw(4 * draws, random_seed=rng)
    return {name: x.reshape(4, draws, *x.shape[1:]) for name, x in drawn.items()}


def _beta(model, a, b):
    return lambda rng: (model, {"theta": stats.beta.ppf(uniforms(rng, 0.5), a, b)})


def _narrow(rng):
    x = stats.beta.ppf(uniforms(rng, 0.5), 28, 22)
    return COIN, {"theta": 0.56 + 0.9 * (x - 0.56)}


def _transposed(rng):
    net = bp.examples.asia().given(smoke="yes")
    dysp = net["dysp"]
    nodes = [replace(n, table=dysp.table.swapaxes(0, 1)) if n is dysp else n for n in net.nodes]
    return net, sticky(rng, exact_chains(bp.BayesNet(nodes).given(smoke="yes"), rng), 0.5)


def _shuffled_nodes(rng):
    net = bp.examples.storm()
    return net, {name: rng.permuted(x, axis=1) for name, x in exact_chains(net, rng).items()}


def _linked_groups(rng):
    one, noise = special.ndtri(uniforms(rng, 0.5, 2)).transpose(2, 0, 1)
    linked = special.ndtr(np.stack([one, 0.3 * one + np.sqrt(0.91) * noise], axis=-1))
    return bp.BetaBinomial([2, 2], 10), {"theta": stats.beta.ppf(linked, 3, 9)}


def _distant_pair(rng):
    normals = special.ndtri(uniforms(rng, 0.5, 30))
    normals[..., 20] = 0.3 * normals[..., 3] + np.sqrt(0.91) * normals[..., 20]
    return bp.BetaBinomial([2] * 30, 10), {"theta": stats.beta.ppf(special.ndtr(normals), 3, 9)}


def _stuck(rng):
    x = stats.beta.ppf(uniforms(rng, 0.5), 28, 22)
    x[0] = x[0, 0]
    return COIN, {"theta": x}


COIN, SKEWED = bp.BetaBinomial(8, 10, prior=(20, 20)), bp.BetaBinomial(2, 10)

# Each gives a model and wrong draws, at an ESS of about 1,350.
BUGS = {
    "β + N for β + N − z": _beta(COIN, 28, 30),
    "successes off by one": _beta(COIN, 29, 21),
    "trials off by one": _beta(COIN, 28, 23),
    "prior ignored": _beta(COIN, 9, 3),
    "Jacobian missing, Beta(3, 9)": _beta(SKEWED, 2, 8),
    "Jacobian missing, Beta(28, 22)": _beta(COIN, 27, 21),
    "sd 10% too small": _narrow,
    "a table transposed": _transposed,
    "right marginals, nodes independent": _shuffled_nodes,
    "right marginals, groups correlated at 0.3": _linked_groups,
    "right marginals, 2 distant groups of 30 correlated at 0.3": _distant_pair,
    "one chain stuck": _stuck,
}
