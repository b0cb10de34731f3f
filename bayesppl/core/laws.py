"""The closed-form laws, on `scipy.special` alone: `scipy.stats` would triple the import time."""

from dataclasses import dataclass
from typing import Any

import numpy as np
from scipy import special

from bayesppl.core.errors import BayesPPLError
from bayesppl.core.inputs import Array, as_positive, as_share
from bayesppl.core.intervals import level_interval
from bayesppl.core.law import Law, plain
from bayesppl.display.numbers import level


def _ratio(top: Any, bottom: Any, otherwise: float = np.inf) -> Any:
    """A moment that exists only where its denominator is positive."""
    return plain(np.where(bottom > 0, top / np.where(bottom > 0, bottom, 1), otherwise))


@dataclass(frozen=True, eq=False, repr=False)
class Beta(Law):
    a: Any
    b: Any

    parameters = ("a", "b")
    support = (0.0, 1.0)

    @classmethod
    def from_mean(cls, mean: float, strength: float) -> "Beta":
        """A prior that is worth `strength` trials."""
        mean, strength = as_share(mean, "mean"), float(as_positive(strength, "strength"))
        return cls(mean * strength, (1 - mean) * strength)

    @classmethod
    def from_interval(cls, low: float, high: float, prob: float = 0.9) -> "Beta":
        """The prior that is `prob` sure of the interval, with equal doubt on either side."""
        from scipy.optimize import brentq

        tail = (1 - as_share(prob, "prob")) / 2
        if not as_share(low, "low") < as_share(high, "high"):
            raise BayesPPLError(f"low is {low}, but must be below high, which is {high}.")

        def with_low_end(log_b: float) -> "Beta":
            return cls(special.btdtria(tail, np.exp(log_b), low), np.exp(log_b))

        return with_low_end(brentq(lambda x: with_low_end(x).sf(high) - tail, -12, 30, xtol=1e-13))

    def mixture_moments(self, weights: Array) -> Array:
        """The mean, variance and excess kurtosis of mixtures along the last axis."""
        mean, var, total = self.mean(), self.var(), self.a + self.b
        gap = mean - (mean @ weights)[..., None]
        third = 2 * (self.b - self.a) * var / (total * (total + 2))
        fourth = (self.kurtosis() + 3) * var**2 + gap * (4 * third + gap * (6 * var + gap**2))
        spread = (var + gap**2) @ weights
        return np.array([mean @ weights, spread, fourth @ weights / spread**2 - 3])

    def mean(self) -> Any:
        return plain(self.a / (self.a + self.b))

    def var(self) -> Any:
        total = self.a + self.b
        return plain(self.a * self.b / (total**2 * (total + 1)))

    def kurtosis(self) -> Any:
        a, b, total = self.a, self.b, self.a + self.b
        top = (a - b) ** 2 * (total + 1) - a * b * (total + 2)
        return _ratio(6 * top, a * b * (total + 2) * (total + 3))

    def mode(self) -> Any:
        """NaN where there is no single mode: a flat law, or a U-shaped one."""
        a, b = self.a, self.b
        edge = np.where((a == b) | (np.maximum(a, b) < 1), np.nan, a > b)
        return plain(np.where((a > 1) & (b > 1), _ratio(a - 1, a + b - 2), edge))

    def logpdf(self, x: Any) -> Any:
        inside = np.clip(x, 0, 1)
        kernel = special.xlogy(self.a - 1, inside) + special.xlog1py(self.b - 1, -inside)
        return plain(np.where(inside == x, kernel - special.betaln(self.a, self.b), -np.inf))

    def cdf(self, x: Any) -> Any:
        return plain(special.betainc(self.a, self.b, np.clip(x, 0, 1)))

    def ppf(self, q: Any) -> Any:
        return plain(special.betaincinv(self.a, self.b, q))

    def rvs(self, size: int, rng: np.random.Generator) -> Array:
        return rng.beta(self.a, self.b, (size, *self.shape))

    def _shortest(self, prob: float) -> Any:
        # Solve with the mass on the left, where floats are dense, and mirror afterwards.
        a, b = np.ravel(np.minimum(self.a, self.b)), np.ravel(np.maximum(self.a, self.b))
        ends = np.zeros((2, self.size))
        peaked, flat = a > 1, (a == 1) & (b == 1)
        ends[:, peaked] = level_interval(Beta(a, b), np.flatnonzero(peaked), prob)
        falling = ~peaked & (a > 0)  # a = 0 is the certain share of a lone category
        ends[1, falling] = special.betaincinv(a[falling], b[falling], prob)
        ends[:, flat] = [[(1 - prob) / 2], [(1 + prob) / 2]]
        return np.where(np.ravel(self.a > self.b), 1 - ends[::-1], ends).reshape(2, *self.shape)

    def _curvature(self) -> Array:
        return (self.a - 1) * (self.b - 1) / (self.a + self.b - 2)

    def _fall(self, s: Array) -> tuple[Array, Array]:
        # s is the log odds less the mode's. This form keeps its digits at a billion trials.
        total = self.a + self.b - 2
        growth = (self.a - 1) / total * np.expm1(s)
        return total * np.log1p(growth) - (self.a - 1) * s, (self.b - 1) * growth / (1 + growth)

    def _locate(self, s: Array) -> tuple[Array, Array]:
        odds = (self.a - 1) / (self.b - 1) * np.exp(s)
        return odds / (1 + odds), odds / (1 + odds) / (1 + odds)

    def densest_region(self, prob: float = 0.95) -> list[tuple[float, float]]:
        """The region of highest density: two intervals for a U-shaped law, else the HDI."""
        from scipy.optimize import brentq

        if self.shape:
            raise BayesPPLError("Pick one element first, as in law[0].densest_region().")
        if max(self.a, self.b) >= 1:
            return [self.hdi(prob)]
        gap = 1 - as_share(prob, "prob")

        def imbalance(below: float) -> float:
            return np.arctan(self.logpdf(self.ppf(below)) - self.logpdf(self.ppf(below + gap)))

        below = brentq(imbalance, 0, 1 - gap, xtol=1e-14)
        return [(0.0, self.ppf(below)), (self.ppf(below + gap), 1.0)]

    def caveat(self, prob: float) -> str:
        u_shaped = np.flatnonzero((self.a < 1) & (self.b < 1) & (self.b > 0))
        if len(u_shaped):
            law = self.take(u_shaped[0])
            region = " and ".join(f"[{lo:.6g}, {hi:.6g}]" for lo, hi in law.densest_region(prob))
            return (
                f"{law} is U-shaped. The HDI is its shortest single interval, as in ArviZ; "
                f"its densest {level(prob)} region is {region}."
            )
        if np.any((self.a == 1) & (self.b == 1)):
            return "Beta(1, 1) is flat, so all intervals are equally short; the HDI is the central."
        return ""


@dataclass(frozen=True, eq=False, repr=False)
class Gamma(Law):
    a: Any
    rate: Any

    parameters = ("a", "rate")
    support = (0.0, np.inf)

    def mean(self) -> Any:
        return plain(self.a / self.rate)

    def var(self) -> Any:
        return plain(self.a / self.rate**2)

    def kurtosis(self) -> Any:
        return plain(6 / self.a)

    def mode(self) -> Any:
        return plain(np.maximum(self.a - 1, 0) / self.rate)

    def logpdf(self, x: Any) -> Any:
        z = np.maximum(x, 0) * self.rate
        inside = special.xlogy(self.a - 1, z) - z - special.gammaln(self.a) + np.log(self.rate)
        return plain(np.where(np.less(x, 0), -np.inf, inside))

    def cdf(self, x: Any) -> Any:
        return plain(special.gammainc(self.a, np.maximum(x, 0) * self.rate))

    def ppf(self, q: Any) -> Any:
        return plain(special.gammaincinv(self.a, q) / self.rate)

    def rvs(self, size: int, rng: np.random.Generator) -> Array:
        return rng.gamma(self.a, 1 / self.rate, (size, *self.shape))

    def _shortest(self, prob: float) -> Any:
        ends = np.zeros((2, self.size))
        peaked = np.ravel(self.a > 1)
        ends[:, peaked] = level_interval(self, np.flatnonzero(peaked), prob)
        ends[1, ~peaked] = self.take(~peaked).ppf(prob)
        return ends.reshape(2, *self.shape)

    def _curvature(self) -> Array:
        return self.a - 1

    def _fall(self, s: Array) -> tuple[Array, Array]:
        return _exponential_fall(self.a - 1, s)

    def _locate(self, s: Array) -> tuple[Array, Array]:
        x = self.mode() * np.exp(s)
        return x, x


def _exponential_fall(power: Array, s: Array) -> tuple[Array, Array]:
    growth = np.expm1(s)
    return power * (growth - s), power * growth


@dataclass(frozen=True, eq=False, repr=False)
class InverseGamma(Law):
    a: Any
    scale: Any

    parameters = ("a", "scale")
    support = (0.0, np.inf)

    def mean(self) -> Any:
        return _ratio(self.scale, self.a - 1)

    def var(self) -> Any:
        return _ratio(self.scale**2, (self.a - 1) ** 2 * (self.a - 2))

    def kurtosis(self) -> Any:
        return _ratio(30 * self.a - 66, np.maximum(self.a - 4, 0) * (self.a - 3))

    def mode(self) -> Any:
        return plain(self.scale / (self.a + 1))

    def _inverse(self, x: Any) -> Any:
        return self.scale / np.maximum(x, 1e-300 * self.scale)

    def logpdf(self, x: Any) -> Any:
        z = self._inverse(x)
        return plain(
            special.xlogy(self.a + 1, z) - z - special.gammaln(self.a) - np.log(self.scale)
        )

    def cdf(self, x: Any) -> Any:
        return plain(special.gammaincc(self.a, self._inverse(x)))

    def ppf(self, q: Any) -> Any:
        return _ratio(self.scale, special.gammainccinv(self.a, q))

    def rvs(self, size: int, rng: np.random.Generator) -> Array:
        return self.scale / rng.gamma(self.a, 1, (size, *self.shape))

    def _shortest(self, prob: float) -> Any:
        return level_interval(self, np.arange(self.size), prob).reshape(2, *self.shape)

    def _curvature(self) -> Array:
        return self.a + 1

    def _fall(self, s: Array) -> tuple[Array, Array]:
        return _exponential_fall(self.a + 1, s)

    def _locate(self, s: Array) -> tuple[Array, Array]:
        x = self.mode() * np.exp(-s)
        return x, x


@dataclass(frozen=True, eq=False, repr=False)
class StudentT(Law):
    df: Any
    loc: Any
    scale: Any

    parameters = ("df", "loc", "scale")

    def mean(self) -> Any:
        return plain(np.where(self.df > 1, self.loc, np.nan))

    def var(self) -> Any:
        return _ratio(self.scale**2 * self.df, self.df - 2)

    def kurtosis(self) -> Any:
        return _ratio(6, self.df - 4)

    def mode(self) -> Any:
        return plain(self.loc)

    def logpdf(self, x: Any) -> Any:
        df, z = self.df, (x - self.loc) / self.scale
        constant = special.betaln(df / 2, 0.5) + np.log(np.sqrt(df) * self.scale)
        return plain(-(df + 1) / 2 * np.log1p(z**2 / df) - constant)

    def cdf(self, x: Any) -> Any:
        return plain(special.stdtr(self.df, (x - self.loc) / self.scale))

    def ppf(self, q: Any) -> Any:
        return plain(self.loc + self.scale * special.stdtrit(self.df, q))

    def _shortest(self, prob: float) -> Any:
        return self.eti(prob)


@dataclass(frozen=True, eq=False, repr=False)
class Normal(Law):
    loc: Any
    scale: Any

    parameters = ("loc", "scale")

    def mean(self) -> Any:
        return plain(self.loc)

    def var(self) -> Any:
        return plain(self.scale**2)

    def kurtosis(self) -> Any:
        return plain(np.zeros(self.shape))

    def mode(self) -> Any:
        return plain(self.loc)

    def logpdf(self, x: Any) -> Any:
        z = (x - self.loc) / self.scale
        return plain(-(z**2) / 2 - np.log(self.scale * np.sqrt(2 * np.pi)))

    def cdf(self, x: Any) -> Any:
        return plain(special.ndtr((x - self.loc) / self.scale))

    def ppf(self, q: Any) -> Any:
        return plain(self.loc + self.scale * special.ndtri(q))

    def _shortest(self, prob: float) -> Any:
        return self.eti(prob)
