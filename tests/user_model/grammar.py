"""Small random PyMC models, each beside its log density in SciPy, for a brute-force answer."""

from typing import NamedTuple

import numpy as np
import pymc as pm
import pytensor.tensor as pt
from scipy import special, stats

transforms = pm.distributions.transforms


class Prior(NamedTuple):
    make: object  # from a name to a PyMC variable
    peer: object  # a SciPy distribution with the same density, up to a constant
    low: float = -np.inf  # the part of the peer's support that is kept
    high: float = np.inf


PRIORS = {
    "normal": Prior(lambda n: pm.Normal(n, 0.5, 1.5), stats.norm(0.5, 1.5)),
    "student": Prior(lambda n: pm.StudentT(n, 9, mu=-0.5, sigma=1), stats.t(9, -0.5)),
    "half normal": Prior(lambda n: pm.HalfNormal(n, 2), stats.halfnorm(0, 2)),
    "gamma": Prior(lambda n: pm.Gamma(n, 3, 2), stats.gamma(3, scale=0.5)),
    "exponential": Prior(lambda n: pm.Exponential(n, 0.7), stats.expon(scale=1 / 0.7)),
    "log normal": Prior(lambda n: pm.LogNormal(n, 0, 0.5), stats.lognorm(0.5)),
    "beta": Prior(lambda n: pm.Beta(n, 2, 3), stats.beta(2, 3)),
    "unit": Prior(lambda n: pm.Uniform(n, 0, 1), stats.uniform()),
    "uniform": Prior(lambda n: pm.Uniform(n, -1, 2), stats.uniform(-1, 3)),
    "truncated": Prior(
        lambda n: pm.Truncated(n, pm.Gamma.dist(2, 1), 0.5, 3), stats.gamma(2), 0.5, 3
    ),
    "cut beta": Prior(
        lambda n: pm.Beta(n, 2, 2, default_transform=transforms.Interval(0.3, 0.9)),
        *(stats.beta(2, 2), 0.3, 0.9),
    ),
    "cut normal": Prior(
        lambda n: pm.Normal(n, 1, 1, default_transform=transforms.log), stats.norm(1), 0
    ),
    "bernoulli": Prior(lambda n: pm.Bernoulli(n, 0.3), stats.bernoulli(0.3)),
    "binomial": Prior(lambda n: pm.Binomial(n, 3, 0.6), stats.binom(3, 0.6)),
    "dice": Prior(lambda n: pm.DiscreteUniform(n, -1, 2), stats.randint(-1, 3)),
}

ROWS = 4
X, GROUP = np.array([-1.0, 0.2, 0.7, 1.5]), np.array([0, 1, 1, -1])

# Each is written once for both libraries: `m` is NumPy or PyTensor, and rows are the last axis.
PREDICTORS = {
    "first": lambda m, a, b: a + 0 * X,
    "plain": lambda m, a, b: a,
    "line": lambda m, a, b: a + b * X,
    "scaled": lambda m, a, b: a * np.abs(X),
    "product": lambda m, a, b: a * b,
    "index": lambda m, a, b: pt.stack([a, b])[GROUP] if m is pt else np.where(GROUP == 0, a, b),
    "switch": lambda m, a, b: m.where(X > 0.5, a, 1 - b),
    "wave": lambda m, a, b: m.sin(3 * a * X) + b,
}
LINKS = {
    "identity": lambda m, x: x,
    "exp": lambda m, x: m.exp(x / 2),
    "logistic": lambda m, x: pt.sigmoid(x) if m is pt else special.expit(x),
    "square": lambda m, x: x**2 + 0.1,
}
REALS, POSITIVES = np.array([0.4, 1.3, -0.2, 2.0]), np.array([0.4, 1.3, 0.2, 2.0])
COUNTS, FLAGS = np.array([0, 2, 1, 3]), np.array([1, 0, 1, 1])


def _censored(x):
    return np.where(REALS == 2, stats.norm.logsf(2, x), stats.norm.logpdf(REALS, x))


def _zero_inflated(x):
    return np.log(0.3 * (COUNTS == 0) + 0.7 * stats.poisson.pmf(COUNTS, x))


# Each has the PyMC term, and its log probability for each row: NaN where the parameter is invalid.
LIKELIHOODS = {
    "normal": (
        lambda n, x: pm.Normal(n, x, 0.8, observed=REALS),
        lambda x: stats.norm.logpdf(REALS, x, 0.8),
    ),
    "scale": (
        lambda n, x: pm.Normal(n, 0.3, x, observed=REALS),
        lambda x: stats.norm.logpdf(REALS, 0.3, x),
    ),
    "student": (
        lambda n, x: pm.StudentT(n, 3, mu=x, sigma=0.3, observed=REALS),
        lambda x: stats.t.logpdf(REALS, 3, x, 0.3),
    ),
    "poisson": (
        lambda n, x: pm.Poisson(n, x, observed=COUNTS),
        lambda x: stats.poisson.logpmf(COUNTS, x),
    ),
    "waits": (
        lambda n, x: pm.Exponential(n, x, observed=POSITIVES),
        lambda x: np.log(x) - x * POSITIVES,
    ),
    "bernoulli": (
        lambda n, x: pm.Bernoulli(n, x, observed=FLAGS),
        lambda x: stats.bernoulli.logpmf(FLAGS, x),
    ),
    "binomial": (
        lambda n, x: pm.Binomial(n, 4, x, observed=COUNTS),
        lambda x: stats.binom.logpmf(COUNTS, 4, x),
    ),
    "censored": (
        lambda n, x: pm.Censored(n, pm.Normal.dist(x, 1), None, 2, observed=REALS),
        _censored,
    ),
    "truncated": (
        lambda n, x: pm.Truncated(n, pm.Normal.dist(x, 1), -1, None, observed=REALS),
        lambda x: stats.norm.logpdf(REALS, x) - stats.norm.logsf(-1, x),
    ),
    "mixture": (
        lambda n, x: pm.Mixture(
            n, [0.6, 0.4], [pm.Normal.dist(x, 0.5), pm.Normal.dist(0, 2)], observed=REALS
        ),
        lambda x: np.log(0.6 * stats.norm.pdf(REALS, x, 0.5) + 0.4 * stats.norm.pdf(REALS, 0, 2)),
    ),
    "zero inflated": (
        lambda n, x: pm.ZeroInflatedPoisson(n, 0.7, x, observed=COUNTS),
        _zero_inflated,
    ),
    "potential": (
        lambda n, x: pm.Potential(n, -((x - REALS) ** 2) / 3),
        lambda x: -((x - REALS) ** 2) / 3,
    ),
    # Nothing is observed below the next three, yet each can bear on its parents.
    "prediction": (
        lambda n, x: pm.Poisson(n, x, shape=ROWS),
        lambda x: np.where(x >= 0, 0, np.nan) * np.ones(ROWS),
    ),
    "unnormalised": (
        lambda n, x: pm.CustomDist(n, x, logp=lambda v, x: -((v * x) ** 2) / 2, shape=ROWS),
        lambda x: -np.log(np.abs(x)) * np.ones(ROWS),
    ),
    "cut leaf": (
        lambda n, x: pm.Normal(n, x, 1, shape=ROWS, default_transform=transforms.log),
        lambda x: stats.norm.logsf(0, x) * np.ones(ROWS),
    ),
}


class Recipe(NamedTuple):
    priors: tuple  # of the variables "a" and "b"
    terms: tuple  # each a likelihood, a link and a predictor

    def model(self):
        with pm.Model() as model:
            a, b = (PRIORS[kind].make(name) for name, kind in zip("ab", self.priors, strict=True))
            for i, (likelihood, link, predictor) in enumerate(self.terms):
                LIKELIHOODS[likelihood][0](
                    f"y{i}", LINKS[link](pt, PREDICTORS[predictor](pt, a, b))
                )
        return model

    def brute_force(self, points):
        """The mean and sd of each variable, by the midpoint rule; None if nothing is possible."""
        (a, first), (b, second) = (_nodes(PRIORS[kind], points) for kind in self.priors)
        logs, grid = first[:, None] + second, (a[:, None, None], b[None, :, None])
        with np.errstate(all="ignore"):
            for likelihood, link, predictor in self.terms:
                x = LINKS[link](np, PREDICTORS[predictor](np, *grid))
                logs = logs + LIKELIHOODS[likelihood][1](x).sum(axis=-1)
        logs[np.isnan(logs)] = -np.inf
        if not np.isfinite(logs.max()):
            return None
        weights, found = special.softmax(logs), {}
        for name, x, own in (("a", a, weights.sum(axis=1)), ("b", b, weights.sum(axis=0))):
            found[name] = np.array([own @ x, np.sqrt(own @ (x - own @ x) ** 2)])
        return found


def _nodes(prior, points):
    """Values of a variable, and the logs of their weights under its prior."""
    if hasattr(prior.peer, "pmf"):
        x = np.arange(prior.peer.support()[0], prior.peer.support()[1] + 1.0)
        return x, prior.peer.logpmf(x)
    low, high = np.clip(prior.peer.support(), max(prior.low, -15), min(prior.high, 25))
    x = low + (high - low) * (np.arange(points) + 0.5) / points
    return x, prior.peer.logpdf(x)


def random_recipe(rng):
    def pick(choices):
        return str(rng.choice(list(choices)))

    terms = [(pick(LIKELIHOODS), pick(LINKS), pick(PREDICTORS)) for _ in range(rng.integers(1, 3))]
    return Recipe((pick(PRIORS), pick(PRIORS)), tuple(terms))
