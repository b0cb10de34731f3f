"""Tail probabilities and quantiles that keep their digits at any shape.

SciPy's serve where they hold. Its tails drift for large shapes, and its inverses can be far off
without a sign (the Beta's at a shape of 1000), so each quantile is checked against its tail.
"""

from collections.abc import Callable

import numpy as np
from scipy import special

from bayesppl.core.inputs import Array
from bayesppl.distributions.base import Numbers
from bayesppl.distributions.log_gamma import beta_deviance, deviance, log_beta

# The shapes from which the saddlepoint form is the more accurate, and good to 1e-8.
LARGE_BETA, LARGE_GAMMA = 1e9, 1e5
DEEP = -200.0  # log odds below which a Beta's tail is exactly exponential
Side = Array | bool  # true for the upper tail


def _saddlepoint(fall: Array, score: Array, skewness: Array, upper: Side) -> Array:
    """The Lugannani–Rice tail, from the deviance at a point and its standard score."""
    root = np.sign(score) * np.sqrt(2 * fall)
    correction = np.where(np.abs(score) < 1e-4, skewness / 6, 1 / root - 1 / score)
    side = np.where(upper, -1, 1)
    return special.ndtr(side * root) + side * correction * np.exp(-fall) / np.sqrt(2 * np.pi)


def beta_tail(a: Numbers, b: Numbers, x: Numbers, upper: Side = False) -> Array:
    """The mass of Beta(a, b) below `x`, or above it."""
    if np.max(b, initial=0) > 1e100:  # SciPy fails here, where only b × x matters
        excess = np.where((b > 1e100) & (a < LARGE_BETA), b / 1e100, 1)
        b, x = b / excess, np.minimum(x * excess, 1)
    large = np.minimum(a, b) >= LARGE_BETA
    tail = special.betainc(np.where(large, 1, a), b, x)
    if np.any(upper):
        tail = np.where(upper, 1 - tail, tail)
        # Only a small upper tail needs the complement itself, which is ten times as slow.
        if (small := upper & (tail < 1e-3) & ~large).any():
            at_small = (np.broadcast_to(v, tail.shape)[small] for v in (a, b, x))
            tail[small] = special.betaincc(*at_small)
    if large.any():
        with np.errstate(all="ignore"):
            fall, gap = beta_deviance(a, b, x, 1 - x)
            sd = np.sqrt(a / (a + b) * b)
            skewness = 2 * (b - a) / (a + b) / sd
            tail = np.where(large, _saddlepoint(fall, -gap / sd, skewness, upper), tail)
    return tail


def gamma_tail(a: Numbers, x: Numbers, upper: Side = False) -> Array:
    """The mass of Gamma(a, 1) below `x`, or above it."""
    if np.ndim(upper):
        tail = np.where(upper, special.gammaincc(a, x), special.gammainc(a, x))
    else:
        tail = (special.gammaincc if upper else special.gammainc)(a, x)
    if np.any(large := a >= LARGE_GAMMA):
        with np.errstate(all="ignore"):
            x, sd = np.minimum(x, 1e305), np.sqrt(a)
            fall = deviance(a, x, a - x)
            tail = np.where(large, _saddlepoint(fall, (x - a) / sd, 2 / sd, upper), tail)
    return tail


def student_tail(df: Numbers, x: Numbers, upper: Side = False) -> Array:
    """The mass of a standard Student-t below `x`, or above it."""
    x = np.where(upper, -x, x)
    tail = special.stdtr(df, x)
    if (far := np.abs(x) > 1e100).any():  # its square may overflow, and the tail is a power
        with np.errstate(all="ignore"):
            logs = df * (np.log(df) / 2 - np.log(np.abs(x))) - np.log(df) - log_beta(df / 2, 0.5)
            power = np.exp(logs)
        tail = np.where(far & (df < 10), np.where(x < 0, power, 1 - power), tail)
    return tail


def quantile(
    tail: Callable[..., Array],
    shapes: tuple[Numbers, ...],
    mass: Numbers,
    guess: Numbers,
    top: float = np.inf,
    upper: bool = False,
) -> Array:
    """The value from 0 to `top` with `mass` below it, or above it if `upper`.

    `tail(*shapes, x, upper)` checks the guess, and a wrong one is replaced by bisection.
    """
    *arrays, mass, guess = np.broadcast_arrays(*shapes, mass, guess)
    # The smaller tail has the digits.
    above, mass = (mass > 0.5) != upper, np.minimum(mass, 1 - mass)
    value = np.where(mass == 0, np.where(above, top, 0), guess)
    wrong = ~(np.abs(tail(*arrays, value, above) - mass) <= 1e-9 * mass) & (mass > 0)
    if wrong.any():
        arrays, mass, above = [x[wrong] for x in arrays], mass[wrong], above[wrong]
        # Positive floats are in the order of their bits, so bisecting those ends on neighbours.
        low, high = (np.full(len(mass), end, dtype=float).view(np.int64) for end in (0, top))
        for _ in range(63):
            middle = low + (high - low) // 2
            there = tail(*arrays, middle.view(float), above)
            reached = np.where(above, there <= mass, there >= mass)
            low, high = np.where(reached, low, middle), np.where(reached, middle, high)
        value[wrong] = np.where(np.isnan(there), np.nan, np.where(low > 0, high.view(float), 0))
    return value


def log_odds_density(a: Numbers, b: Numbers, t: Array) -> Array:
    """The log density of a Beta's log odds, less its value at the peak."""
    near, s = np.minimum(a, b), (t - np.log(a / b)) * np.where(a <= b, 1, -1)
    share = near / (a + b)
    close = near * s - (a + b) * np.log1p(share * np.expm1(np.minimum(s, 30)))
    if np.max(s) < 30:
        return close
    odds = t * np.where(a <= b, 1, -1)
    far = near * (special.log_expit(odds) - np.log(share))
    far += np.maximum(a, b) * (special.log_expit(-odds) - np.log1p(-share))
    return np.where(s < 30, close, far)


def log_odds_cdf(a: Numbers, b: Numbers, t: Array) -> Array:
    """A Beta's CDF at log odds, which tell rates apart however near they are to 0 or 1."""
    near, far, depth = np.where(t < 0, a, b), np.where(t < 0, b, a), -np.abs(t)
    tail = beta_tail(near, far, special.expit(depth))
    if (deep := (depth < DEEP) & (near < 1)).any():
        logs = near * np.minimum(depth, DEEP) - np.log(near) - log_beta(a, b)
        tail = np.where(deep, np.exp(np.minimum(logs, 0)), tail)
    return np.where(t < 0, tail, 1 - tail)


def log_odds_quantile(a: Numbers, b: Numbers, below: Numbers, above: Numbers) -> Array:
    """The log odds with these masses of a Beta on either side, by SciPy's inverse unchecked."""

    def from_left(a: Numbers, b: Numbers, mass: Numbers) -> Array:
        deep = (np.log(mass) + np.log(a) + constant) / a
        return np.where(deep < DEEP, deep, special.logit(special.betaincinv(a, b, mass)))

    with np.errstate(divide="ignore", over="ignore"):
        constant = log_beta(a, b)
        direct, mirrored = from_left(a, b, below), -from_left(b, a, above)
    return np.where(direct < 0, direct, mirrored)
