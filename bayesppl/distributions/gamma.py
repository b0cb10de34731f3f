"""The Gamma and inverse Gamma distributions."""

from dataclasses import dataclass
from typing import NamedTuple

import numpy as np
from numpy.typing import ArrayLike
from scipy import special

from bayesppl.core.inputs import Array
from bayesppl.distributions import log_gamma, tails
from bayesppl.distributions.base import Numbers, plain
from bayesppl.distributions.closed_form import MODEST, ClosedForm, ratio_or_inf
from bayesppl.distributions.hdi import equal_density_interval


@dataclass(frozen=True, eq=False, repr=False)
class Gamma(ClosedForm):
    """The density is proportional to x^(a − 1) exp(−rate × x)."""

    a: Array
    rate: Array

    parameters = ("a", "rate")
    support = (0.0, np.inf)

    def mean(self) -> Numbers:
        return ratio_or_inf(self.a, self.rate)

    def var(self) -> Numbers:
        return ratio_or_inf(self.mean(), self.rate)

    def std(self) -> Numbers:
        return ratio_or_inf(np.sqrt(self.a), self.rate)

    def kurtosis(self) -> Numbers:
        return plain(6 / self.a)

    def mode(self) -> Numbers:
        return ratio_or_inf(np.maximum(self.a - 1, 0), self.rate)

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

    def _shortest(self, prob: float) -> ArrayLike:
        ends = np.zeros((2, self.size))
        peaked = np.ravel(self.a > 1)
        ends[:, peaked] = equal_density_interval(self, _GammaPeak.of, np.flatnonzero(peaked), prob)
        if not peaked.all():
            ends[1, ~peaked] = self.take(~peaked).ppf(prob)
        return ends.reshape(2, *self.shape)


def _log_gamma_density(a: Array, z: Array, log_z: Array) -> Array:
    """The log density of the log of a Gamma(a, 1) variable, at `z`, which may have underflowed."""
    logs = a * log_z - z - special.gammaln(a)
    if not np.all(a < MODEST):
        stable = -log_gamma.deviance(a, z, a - z) - log_gamma.gamma_remainder(a)
        logs = np.where(z > 0, stable, logs)
    return np.where(z == np.inf, -np.inf, logs)


@dataclass(frozen=True, eq=False, repr=False)
class InverseGamma(ClosedForm):
    """The density is proportional to x^(−a − 1) exp(−scale / x)."""

    a: Array
    scale: Array

    parameters = ("a", "scale")
    support = (0.0, np.inf)

    def mean(self) -> Numbers:
        return ratio_or_inf(self.scale, self.a - 1)

    def std(self) -> Numbers:
        return ratio_or_inf(self.mean(), np.sqrt(np.maximum(self.a - 2, 0)))

    def kurtosis(self) -> Numbers:
        return ratio_or_inf(30 + 24 / np.maximum(self.a - 3, 1), self.a - 4)

    def mode(self) -> Numbers:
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

    def _shortest(self, prob: float) -> ArrayLike:
        ends = np.repeat([[0], [np.inf]], self.size, axis=1)
        # Under a tiny shape, the upper end lies past the largest float.
        finite = np.flatnonzero(self.cdf(np.minimum(self.scale, 1e8) * 1e300) > prob)
        ends[:, finite] = equal_density_interval(self, _GammaPeak.of, finite, prob)
        return ends.reshape(2, *self.shape)


class _GammaPeak(NamedTuple):
    """A `Peak` in s = direction × log(x / mode), where the fall is curvature × (eˢ − 1 − s)."""

    curvature: Array
    mode: Array
    direction: int

    @classmethod
    def of(cls, dist: Gamma | InverseGamma) -> "_GammaPeak":
        direction = 1 if isinstance(dist, Gamma) else -1
        return cls(dist.a - direction, dist.mode(), direction)

    def fall(self, s: Array) -> tuple[Array, Array]:
        growth = np.expm1(s)
        return self.curvature * (growth - s), self.curvature * growth

    def locate(self, s: Array) -> tuple[Array, Array]:
        x = self.mode * np.exp(self.direction * s)
        return x, x
