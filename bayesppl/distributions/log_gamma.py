"""Logs of gamma functions, arranged so that nothing large is subtracted.

log Γ(x) is x log x − x and a small remainder. In a density or an evidence the large parts gather
into deviances, which are never negative, and which are summed as series where they are small.
"""

import numpy as np
from scipy import special

from bayesppl.core.inputs import Array
from bayesppl.distributions.base import Numbers

SMALLEST = 5e-324  # the least positive float


def gamma_remainder(x: Numbers) -> Array:
    """log Γ(x) − (x log x − x)."""
    small, large = np.minimum(x, 30), np.maximum(x, 30)
    r = (1 / large) ** 2
    series = (1 / 12 - r * (1 / 360 - r * (1 / 1260 - r / 1680))) / large
    direct = special.gammaln(small + 1) - (small + 1) * np.log(small) + small
    return np.where(x < 30, direct, series + np.log(2 * np.pi / large) / 2)


def factorial_remainder(count: Numbers) -> Array:
    """log count! − (count log count − count)."""
    positive = np.maximum(count, SMALLEST)
    return np.where(count > 0, gamma_remainder(positive) + np.log(positive), 0)


def log_ratio(top: Numbers, bottom: Numbers, gap: Numbers) -> Array:
    """log(top / bottom), given top − bottom with more digits than subtracting would leave."""
    with np.errstate(all="ignore"):
        close = np.abs(gap) < bottom / 2
        return np.where(close, np.log1p(gap / bottom), np.log(top) - np.log(bottom))


def deviance(seen: Numbers, expected: Numbers, gap: Numbers) -> Array:
    """seen × log(seen / expected) − gap, where gap is seen − expected."""
    with np.errstate(all="ignore"):
        v = np.divide(gap, seen + expected)
        r = v * v
        series = gap * v + 2 * seen * v * r * (1 / 3 + r * (1 / 5 + r * (1 / 7 + r / 9)))
        logs = log_ratio(np.maximum(seen, SMALLEST), np.maximum(expected, SMALLEST), gap)
        return np.where(r < 1e-3, series, seen * logs - gap)


def log_rising(base: Numbers, count: Numbers) -> Array:
    """log Γ(base + count) − log Γ(base)."""
    total = base + count
    main = base * log_ratio(total, base, count) + count * (np.log(total) - 1)
    return main + (gamma_remainder(total) - gamma_remainder(base))


def beta_remainder(a: Numbers, b: Numbers) -> Array:
    """log B(a, b) − a log(a / (a + b)) − b log(b / (a + b))."""
    return gamma_remainder(a) + gamma_remainder(b) - gamma_remainder(a + b)


def log_beta(a: Numbers, b: Numbers) -> Array:
    """log B(a, b). SciPy's loses digits when one shape is large and the other is not."""
    return a * log_ratio(a, a + b, -b) + b * log_ratio(b, a + b, -a) + beta_remainder(a, b)


def beta_deviance(a: Numbers, b: Numbers, x: Numbers, rest: Numbers) -> tuple[Array, Array]:
    """How far a log x + b log(rest) is below its peak, where rest is 1 − x; and a − (a + b) x."""
    gap = a * rest - b * x
    return deviance(a, (a + b) * x, gap) + deviance(b, (a + b) * rest, -gap), gap


def others(values: Array) -> Array:
    """For each entry, the sum of the others along the last axis."""
    total = values.sum(axis=-1, keepdims=True)
    dominant = values > total / 2
    minor = np.where(dominant, 0, values).sum(axis=-1, keepdims=True)
    return np.where(dominant, minor, total - values)
