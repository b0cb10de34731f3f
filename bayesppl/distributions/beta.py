"""The Beta distribution, on `scipy.special` alone: `scipy.stats` would triple the import time."""

from contextlib import suppress
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np
from numpy.typing import ArrayLike
from scipy import special

from bayesppl.core.errors import BayesPPLError
from bayesppl.core.inputs import Array, as_positive, as_share
from bayesppl.distributions import log_gamma, tails
from bayesppl.distributions.base import Numbers, plain
from bayesppl.distributions.closed_form import MODEST, ClosedForm, ratio_or_inf
from bayesppl.distributions.hdi import equal_density_interval
from bayesppl.presentation.numbers import level


@dataclass(frozen=True, eq=False, repr=False)
class Beta(ClosedForm):
    """The Beta distribution: the prior or the posterior of a rate.

    Its density is proportional to x^(a − 1) (1 − x)^(b − 1). The methods follow SciPy's, with `hdi`
    besides. Arrays of shapes give an array of distributions, which answers with arrays.

    Parameters
    ----------
    a, b : float or array_like
        The shapes, positive and at most 1e300. They broadcast against each other.
    coords : dict, optional
        A tuple of labels for each named axis, so that `dist[label]` picks an element.
    error : float, default 0
        How far off it may be, in standard deviations. A verdict allows for that.

    Examples
    --------
    >>> import bayesppl as bp
    >>> low, high = bp.Beta(28, 22).hdi(0.95)
    >>> round(low, 4), round(high, 4)
    (0.4238, 0.6949)
    >>> bp.Beta.from_mean(0.25, strength=40)
    Beta(10, 30)
    """

    a: Array
    b: Array

    parameters = ("a", "b")
    support = (0.0, 1.0)

    @classmethod
    def from_mean(cls, mean: float, strength: float) -> "Beta":
        """The prior with this mean that is worth `strength` trials, which is a + b."""
        mean, strength = as_share(mean, "mean"), as_positive(strength, "strength")
        return cls(mean * strength, (1 - mean) * strength)

    @classmethod
    def from_interval(cls, low: float, high: float, prob: float = 0.9) -> "Beta":
        """The prior that is `prob` sure of `low` to `high`, with equal doubt on either side."""
        from scipy.optimize import brentq

        tail = (1 - as_share(prob, "prob")) / 2
        if not as_share(low, "low") < as_share(high, "high"):
            raise BayesPPLError(f"low is {low}, but must be below high, which is {high}.")

        def with_low_end(log_strength: float) -> "Beta":
            def at(odds: float) -> "Beta":
                return cls.unchecked(*np.exp(log_strength + special.log_expit([odds, -odds])))

            reach = abs(special.logit(low)) + 50
            odds = brentq(lambda x: at(x).cdf(low) - tail, -reach, reach, xtol=1e-15, disp=False)
            return at(odds)

        most = min(80 - np.log(low), 680)
        with suppress(ValueError):  # no root in the range
            root = brentq(lambda x: with_low_end(x).sf(high) - tail, -45, most, disp=False)
            prior = with_low_end(root)
            if np.allclose([prior.cdf(low), prior.sf(high)], tail, rtol=1e-5, atol=0):
                return prior
        raise BayesPPLError(
            f"No Beta that floats can hold is {level(prob)} sure of {low} to {high}: widen it."
        )

    def mean(self) -> Numbers:
        return plain(self.a / (self.a + self.b))

    def var(self) -> Numbers:
        total = self.a + self.b
        return plain(self.a / total * (self.b / total) / (total + 1))

    def std(self) -> Numbers:
        a, b, total = self.a, self.b, self.a + self.b
        # Factor by factor, as the variance may underflow.
        return plain(np.sqrt(a) / np.sqrt(total) * np.sqrt(b / total) / np.sqrt(total + 1))

    def kurtosis(self) -> Numbers:
        total = self.a + self.b
        p, q = self.a / total, self.b / total
        top = 6 * ((p - q) ** 2 * (total + 1) / (total + 2) - p * q)
        return ratio_or_inf(top, p * (total + 3) * q)

    def mode(self) -> Numbers:
        """The value of highest density: NaN for a flat distribution, or a U-shaped one."""
        a, b = self.a, self.b
        edge = np.where((a == b) | (np.maximum(a, b) < 1), np.nan, a > b)
        return plain(np.where((a > 1) & (b > 1), ratio_or_inf(a - 1, (a - 1) + (b - 1)), edge))

    def _log_density(self, x: Array) -> Array:
        a, b, inside = self.a, self.b, np.clip(x, 0, 1)
        logs = special.xlogy(a - 1, inside) + special.xlog1py(b - 1, -inside)
        if np.all(a + b < MODEST):
            logs -= special.betaln(a, b)
        else:
            fall = log_gamma.beta_deviance(a, b, inside, 1 - inside)[0]
            within = -fall - log_gamma.beta_remainder(a, b) - np.log(inside) - np.log1p(-inside)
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

    def _shortest(self, prob: float) -> ArrayLike:
        # Solve with the mass on the left, where floats are dense, and mirror afterwards.
        a, b = np.ravel(np.minimum(self.a, self.b)), np.ravel(np.maximum(self.a, self.b))
        ends = np.zeros((2, self.size))
        peaked, flat = a > 1, (a == 1) & (b == 1)
        dist = Beta.unchecked(a, b)
        ends[:, peaked] = equal_density_interval(dist, _BetaPeak.of, np.flatnonzero(peaked), prob)
        falling = ~peaked & (a > 0)  # a = 0 is the certain share of a lone category
        if falling.any():
            ends[1, falling] = dist.take(falling).ppf(prob)
        ends[:, flat] = [[(1 - prob) / 2], [(1 + prob) / 2]]
        return np.where(np.ravel(self.a > self.b), 1 - ends[::-1], ends).reshape(2, *self.shape)

    def densest_region(self, prob: float = 0.95) -> list[tuple[float, float]]:
        """The densest region that holds `prob`: two intervals if it is U-shaped, else the HDI."""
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


class _BetaPeak(NamedTuple):
    """A `Peak` in s, the log odds less the mode's."""

    successes: Array  # a − 1
    failures: Array  # b − 1
    trials: Array
    curvature: Array

    @classmethod
    def of(cls, dist: Beta) -> "_BetaPeak":
        successes, failures, trials = dist.a - 1, dist.b - 1, dist.a + dist.b - 2
        return cls(successes, failures, trials, successes * (failures / trials))

    def fall(self, s: Array) -> tuple[Array, Array]:
        growth = self.successes / self.trials * np.expm1(s)  # keeps its digits at a billion trials
        fall = self.trials * np.log1p(growth) - self.successes * s
        return fall, self.failures * growth / (1 + growth)

    def locate(self, s: Array) -> tuple[Array, Array]:
        odds = self.successes / self.failures * np.exp(s)
        return odds / (1 + odds), odds / (1 + odds) / (1 + odds)
