"""The closed-form distributions, on `scipy.special` alone: `scipy.stats` would triple the import time."""

from contextlib import suppress
from dataclasses import dataclass
from typing import Any

import numpy as np
from scipy import special

from bayesppl.core.errors import BayesPPLError
from bayesppl.core.inputs import Array, as_positive, as_share
from bayesppl.distributions import stirling, tails
from bayesppl.distributions.base import plain
from bayesppl.distributions.closed_form import MODEST, ClosedForm, ratio_or
from bayesppl.distributions.hdi import level_interval
from bayesppl.presentation.numbers import level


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
        return ratio_or(6 * ((p - q) ** 2 * (total + 1) / (total + 2) - p * q), p * (total + 3) * q)

    def mode(self) -> Any:
        """NaN where there is no single mode: a flat distribution, or a U-shaped one."""
        a, b = self.a, self.b
        edge = np.where((a == b) | (np.maximum(a, b) < 1), np.nan, a > b)
        return plain(np.where((a > 1) & (b > 1), ratio_or(a - 1, (a - 1) + (b - 1)), edge))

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
        """The region of highest density: two intervals for a U-shaped distribution, else the HDI."""
        from scipy.optimize import brentq

        if self.shape:
            raise BayesPPLError("Pick one element first, as in distribution[0].densest_region().")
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
            dist = self.take(u_shaped[0])
            region = " and ".join(f"[{lo:.6g}, {hi:.6g}]" for lo, hi in dist.densest_region(prob))
            return (
                f"{dist} is U-shaped. The HDI is its shortest single interval, as in ArviZ; "
                f"its densest {level(prob)} region is {region}."
            )
        if np.any((self.a == 1) & (self.b == 1)):
            return "Beta(1, 1) is flat, so all intervals are equally short; the HDI is the central."
        return ""
