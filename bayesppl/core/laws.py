"""The closed-form laws, on `scipy.special` alone: `scipy.stats` would triple the import time."""

from contextlib import suppress
from dataclasses import dataclass
from typing import Any

import numpy as np
from scipy import special

from bayesppl.core import stirling, tails
from bayesppl.core.closed import ClosedForm
from bayesppl.core.errors import BayesPPLError
from bayesppl.core.inputs import Array, as_positive, as_share
from bayesppl.core.intervals import level_interval
from bayesppl.core.law import plain
from bayesppl.display.numbers import level

MODEST = 1e3  # shapes below which a log density's textbook formula, the quicker, is good to 1e-11


def _ratio(top: Any, bottom: Any, otherwise: float = np.inf) -> Any:
    """A moment that exists only where its denominator is positive."""
    with np.errstate(over="ignore"):
        return plain(np.where(bottom > 0, top / np.where(bottom > 0, bottom, 1), otherwise))


def _squared(values: Any) -> Any:
    with np.errstate(over="ignore"):
        return plain(np.square(values))


@dataclass(frozen=True, eq=False, repr=False)
class Beta(ClosedForm):
    a: Any
    b: Any

    parameters = ("a", "b")
    support = (0.0, 1.0)

    @classmethod
    def from_mean(cls, mean: float, strength: float) -> "Beta":
        """A prior that is worth `strength` trials."""
        mean, strength = as_share(mean, "mean"), as_positive(strength, "strength")
        return cls(mean * strength, (1 - mean) * strength)

    @classmethod
    def from_interval(cls, low: float, high: float, prob: float = 0.9) -> "Beta":
        """The prior that is `prob` sure of the interval, with equal doubt on either side."""
        from scipy.optimize import brentq

        tail = (1 - as_share(prob, "prob")) / 2
        if not as_share(low, "low") < as_share(high, "high"):
            raise BayesPPLError(f"low is {low}, but must be below high, which is {high}.")

        def with_low_end(log_strength: float) -> "Beta":
            def at(odds: float) -> "Beta":
                return cls.unchecked(*np.exp(log_strength + special.log_expit([odds, -odds])))

            reach = abs(special.logit(low)) + 50
            return at(
                brentq(lambda x: at(x).cdf(low) - tail, -reach, reach, xtol=1e-15, disp=False)
            )

        most = min(80 - np.log(low), 680)
        with suppress(ValueError):  # no root in the range
            found = with_low_end(
                brentq(lambda x: with_low_end(x).sf(high) - tail, -45, most, disp=False)
            )
            if np.allclose([found.cdf(low), found.sf(high)], tail, rtol=1e-5, atol=0):
                return found
        raise BayesPPLError(
            f"No Beta that floats can hold is {level(prob)} sure of {low} to {high}: widen it."
        )

    def mixture_moments(self, weights: Array) -> Array:
        """The mean, variance and excess kurtosis of mixtures along the last axis."""
        mean, var, total = self.mean(), self.var(), self.a + self.b
        # Means near 1 differ from one another by less than their rounding, unlike the rest's.
        near = np.where(mean[..., :1] > 0.5, -self.b / total, mean)
        gap = near - (near @ weights)[..., None]
        third = 2 * (self.b - self.a) / total * var / (total + 2)
        fourth = (self.kurtosis() + 3) * var**2 + gap * (4 * third + gap * (6 * var + gap**2))
        spread = (var + gap**2) @ weights
        return np.array([mean @ weights, spread, fourth @ weights / spread**2 - 3])

    def mean(self) -> Any:
        return plain(self.a / (self.a + self.b))

    def var(self) -> Any:
        total = self.a + self.b
        return plain(self.a / total * (self.b / total) / (total + 1))

    def std(self) -> Any:
        total = self.a + self.b  # factor by factor, as the variance may underflow
        return plain(
            np.sqrt(self.a) / np.sqrt(total) * np.sqrt(self.b / total) / np.sqrt(total + 1)
        )

    def kurtosis(self) -> Any:
        total = self.a + self.b
        p, q = self.a / total, self.b / total
        return _ratio(6 * ((p - q) ** 2 * (total + 1) / (total + 2) - p * q), p * (total + 3) * q)

    def mode(self) -> Any:
        """NaN where there is no single mode: a flat law, or a U-shaped one."""
        a, b = self.a, self.b
        edge = np.where((a == b) | (np.maximum(a, b) < 1), np.nan, a > b)
        return plain(np.where((a > 1) & (b > 1), _ratio(a - 1, (a - 1) + (b - 1)), edge))

    def _log_density(self, x: Array) -> Array:
        a, b, inside = self.a, self.b, np.clip(x, 0, 1)
        logs = special.xlogy(a - 1, inside) + special.xlog1py(b - 1, -inside)
        if np.all(a + b < MODEST):
            logs -= special.betaln(a, b)
        else:
            fall = stirling.beta_deviance(a, b, inside, 1 - inside)[0]
            within = -fall - stirling.beta_remainder(a, b) - np.log(inside) - np.log1p(-inside)
            # At an end the density is 0 or infinite, or else one shape is 1 and it is the other.
            logs = np.where((x > 0) & (x < 1), within, logs + np.log(np.maximum(a, b)))
        return np.where((x < 0) | (x > 1), -np.inf, logs)

    def _tail(self, x: Array, upper: bool) -> Array:
        return tails.beta_tail(self.a, self.b, np.clip(x, 0, 1), upper)

    def _quantile(self, q: Array) -> Array:
        guess = special.betaincinv(self.a, self.b, q)
        return tails.quantile(tails.beta_tail, (self.a, self.b), q, guess, top=1)

    def _draw(self, size: int, rng: np.random.Generator) -> Array:
        if not np.all(self.b):  # the certain share of a lone category
            return np.ones((size, *self.shape))
        return rng.beta(self.a, self.b, (size, *self.shape))

    def _shortest(self, prob: float) -> Any:
        # Solve with the mass on the left, where floats are dense, and mirror afterwards.
        a, b = np.ravel(np.minimum(self.a, self.b)), np.ravel(np.maximum(self.a, self.b))
        ends = np.zeros((2, self.size))
        peaked, flat = a > 1, (a == 1) & (b == 1)
        mirrored = Beta.unchecked(a, b)
        ends[:, peaked] = level_interval(mirrored, np.flatnonzero(peaked), prob)
        falling = ~peaked & (a > 0)  # a = 0 is the certain share of a lone category
        if falling.any():
            ends[1, falling] = mirrored.take(falling).ppf(prob)
        ends[:, flat] = [[(1 - prob) / 2], [(1 + prob) / 2]]
        return np.where(np.ravel(self.a > self.b), 1 - ends[::-1], ends).reshape(2, *self.shape)

    def _curvature(self) -> Array:
        return (self.a - 1) * ((self.b - 1) / (self.a + self.b - 2))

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
        if max(self.a, self.b) >= 1 or not self.b:
            return [self.hdi(prob)]
        a, b, prob = self.a, self.b, as_share(prob, "prob")

        def inner_ends(below: float) -> Array:
            """In log odds, as they may be nearer to 0 or 1 than floats can be."""
            masses = np.array([below, 1 - prob + below]), np.array([1 - below, prob - below])
            return tails.log_odds_quantile(a, b, *masses).clip(-1e305, 1e305)

        def imbalance(below: float) -> float:
            t = inner_ends(below)
            logs = (a - 1) * special.log_expit(t) + (b - 1) * special.log_expit(-t)
            return np.arctan(logs[0] - logs[1])

        below = brentq(imbalance, 0, prob, xtol=1e-15, maxiter=500)
        low, high = special.expit(inner_ends(below)).tolist()
        return [(0.0, low), (high, 1.0)]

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
class Gamma(ClosedForm):
    a: Any
    rate: Any

    parameters = ("a", "rate")
    support = (0.0, np.inf)

    def mean(self) -> Any:
        return _ratio(self.a, self.rate)

    def var(self) -> Any:
        return _ratio(self.mean(), self.rate)

    def std(self) -> Any:
        return _ratio(np.sqrt(self.a), self.rate)

    def kurtosis(self) -> Any:
        return plain(6 / self.a)

    def mode(self) -> Any:
        return _ratio(np.maximum(self.a - 1, 0), self.rate)

    def _log_density(self, x: Array) -> Array:
        a, logs = self.a, np.log(x)
        within = _log_gamma_density(a, x * self.rate, logs + np.log(self.rate)) - logs
        at_zero = special.xlogy(a - 1, 0) + np.log(self.rate)
        return np.where(x < 0, -np.inf, np.where(x == 0, at_zero, within))

    def _tail(self, x: Array, upper: bool) -> Array:
        return tails.gamma_tail(self.a, np.maximum(x, 0) * self.rate, upper)

    def _quantile(self, q: Array) -> Array:
        guess = special.gammaincinv(self.a, q)
        return tails.quantile(tails.gamma_tail, (self.a,), q, guess) / self.rate

    def _draw(self, size: int, rng: np.random.Generator) -> Array:
        return rng.gamma(self.a, 1 / self.rate, (size, *self.shape))

    def _shortest(self, prob: float) -> Any:
        ends = np.zeros((2, self.size))
        peaked = np.ravel(self.a > 1)
        ends[:, peaked] = level_interval(self, np.flatnonzero(peaked), prob)
        if not peaked.all():
            ends[1, ~peaked] = self.take(~peaked).ppf(prob)
        return ends.reshape(2, *self.shape)

    def _curvature(self) -> Array:
        return self.a - 1

    def _fall(self, s: Array) -> tuple[Array, Array]:
        return _exponential_fall(self.a - 1, s)

    def _locate(self, s: Array) -> tuple[Array, Array]:
        x = self.mode() * np.exp(s)
        return x, x


def _log_gamma_density(a: Array, z: Array, log_z: Array) -> Array:
    """The log density of the log of a Gamma(a, 1) variable, at `z`, which may have underflowed."""
    logs = a * log_z - z - special.gammaln(a)
    if not np.all(a < MODEST):
        logs = np.where(z > 0, -stirling.deviance(a, z, a - z) - stirling.gamma_remainder(a), logs)
    return np.where(z == np.inf, -np.inf, logs)


def _exponential_fall(power: Array, s: Array) -> tuple[Array, Array]:
    growth = np.expm1(s)
    return power * (growth - s), power * growth


@dataclass(frozen=True, eq=False, repr=False)
class InverseGamma(ClosedForm):
    a: Any
    scale: Any

    parameters = ("a", "scale")
    support = (0.0, np.inf)

    def mean(self) -> Any:
        return _ratio(self.scale, self.a - 1)

    def var(self) -> Any:
        return _squared(self.std())

    def std(self) -> Any:
        return _ratio(self.mean(), np.sqrt(np.maximum(self.a - 2, 0)))

    def kurtosis(self) -> Any:
        return _ratio(30 + 24 / np.maximum(self.a - 3, 1), self.a - 4)

    def mode(self) -> Any:
        return plain(self.scale / (self.a + 1))

    def _log_density(self, x: Array) -> Array:
        logs = np.log(x)
        within = _log_gamma_density(self.a, self.scale / x, np.log(self.scale) - logs) - logs
        return np.where(x <= 0, -np.inf, within)

    def _tail(self, x: Array, upper: bool) -> Array:
        return tails.gamma_tail(self.a, self.scale / np.where(x <= 0, 0, x), not upper)

    def _quantile(self, q: Array) -> Array:
        guess = special.gammainccinv(self.a, q)
        return self.scale / tails.quantile(tails.gamma_tail, (self.a,), q, guess, upper=True)

    def _draw(self, size: int, rng: np.random.Generator) -> Array:
        with np.errstate(over="ignore", divide="ignore"):
            return self.scale / rng.gamma(self.a, 1, (size, *self.shape))

    def _shortest(self, prob: float) -> Any:
        ends = np.repeat([[0], [np.inf]], self.size, axis=1)
        # Under a tiny shape, the upper end lies past the largest float.
        finite = np.flatnonzero(self.cdf(np.minimum(self.scale, 1e8) * 1e300) > prob)
        ends[:, finite] = level_interval(self, finite, prob)
        return ends.reshape(2, *self.shape)

    def _curvature(self) -> Array:
        return self.a + 1

    def _fall(self, s: Array) -> tuple[Array, Array]:
        return _exponential_fall(self.a + 1, s)

    def _locate(self, s: Array) -> tuple[Array, Array]:
        x = self.mode() * np.exp(-s)
        return x, x


@dataclass(frozen=True, eq=False, repr=False)
class StudentT(ClosedForm):
    df: Any
    loc: Any
    scale: Any

    parameters = ("df", "loc", "scale")

    def mean(self) -> Any:
        return plain(np.where(self.df > 1, self.loc, np.nan))

    def var(self) -> Any:
        return _squared(self.std())

    def std(self) -> Any:
        return plain(self.scale * np.sqrt(_ratio(self.df, self.df - 2)))

    def kurtosis(self) -> Any:
        return _ratio(6, self.df - 4)

    def mode(self) -> Any:
        return plain(self.loc)

    def _log_density(self, x: Array) -> Array:
        df, z = self.df, np.abs(x - self.loc) / self.scale / np.sqrt(self.df)
        constant = stirling.log_rising(df / 2, 0.5) - np.log(np.pi * df) / 2 - np.log(self.scale)
        logs = np.log1p(z**2)
        if np.any(logs == np.inf):
            logs = np.where(z > 1e100, 2 * np.log(z), logs)
        return constant - (df + 1) / 2 * logs

    def _tail(self, x: Array, upper: bool) -> Array:
        return tails.student_tail(self.df, (x - self.loc) / self.scale, upper)

    def _quantile(self, q: Array) -> Array:
        mass = np.minimum(q, 1 - q)
        guess = np.abs(special.stdtrit(self.df, mass))
        distance = tails.quantile(tails.student_tail, (self.df,), mass, guess, upper=True)
        return self.loc + self.scale * np.copysign(distance, q - 0.5)

    def _shortest(self, prob: float) -> Any:
        return self.eti(prob)


@dataclass(frozen=True, eq=False, repr=False)
class Normal(ClosedForm):
    loc: Any
    scale: Any

    parameters = ("loc", "scale")

    def mean(self) -> Any:
        return plain(self.loc)

    def var(self) -> Any:
        return _squared(self.scale)

    def std(self) -> Any:
        return plain(self.scale)

    def kurtosis(self) -> Any:
        return plain(np.zeros(self.shape))

    def mode(self) -> Any:
        return plain(self.loc)

    def _log_density(self, x: Array) -> Array:
        z = (x - self.loc) / self.scale
        return -(z**2) / 2 - np.log(self.scale * np.sqrt(2 * np.pi))

    def _tail(self, x: Array, upper: bool) -> Array:
        return special.ndtr((self.loc - x if upper else x - self.loc) / self.scale)

    def _quantile(self, q: Array) -> Array:
        return self.loc + self.scale * special.ndtri(q)

    def _shortest(self, prob: float) -> Any:
        return self.eti(prob)
