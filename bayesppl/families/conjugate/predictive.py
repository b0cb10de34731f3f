"""Predictive distributions of counts, as `scipy.stats` objects.

SciPy's own subtract log gamma functions, which leaves no digit after many trials.
"""

from typing import Any

import numpy as np
from numpy.typing import ArrayLike
from scipy import special, stats

from bayesppl.analytic.conjugacy import evidence
from bayesppl.core.errors import BayesPPLError, TooLarge
from bayesppl.core.inputs import Array, as_counts
from bayesppl.distributions import tails
from bayesppl.distributions.beta import Beta
from bayesppl.distributions.log_gamma import others

MOST_TERMS = 2**27  # summed for one tail probability
BATCH_TERMS = 2**14

_ScipyBetaBinomial: Any = type(stats.betabinom)
_ScipyDirichletMultinomial: Any = type(stats.dirichlet_multinomial([1, 1], 1))


class _BetaBinomial(_ScipyBetaBinomial):
    """The successes in `n` trials whose rate is Beta(a, b)."""

    def _logpmf(self, k: Array, n: Array, a: Array, b: Array) -> Array:
        return evidence.log_dirichlet_multinomial(evidence.pair(a, b), evidence.pair(k, n - k))

    def _cdf(self, k: Array, n: Array, a: Array, b: Array) -> Array:
        return np.vectorize(self._tail, otypes=[float])(np.floor(k), n, a, b)

    def _sf(self, k: Array, n: Array, a: Array, b: Array) -> Array:
        return np.vectorize(self._tail, otypes=[float])(n - np.floor(k) - 1, n, b, a)

    def _tail(self, k: float, n: float, a: float, b: float) -> float:
        """The mass up to `k`, from the shorter side unless that leaves too few digits."""
        if k > n / 2 and (mass := 1 - self._sum(n - k - 1, n, b, a)) > 1e-4:
            return mass
        return min(self._sum(k, n, a, b), 1)

    def _sum(self, k: float, n: float, a: float, b: float) -> float:
        total = 0.0
        for done in range(0, MOST_TERMS, BATCH_TERMS):
            counts = np.arange(k - done, max(k - done - BATCH_TERMS, -1), -1)
            terms = self._pmf(counts, n, a, b)
            total += terms.sum()
            # With a ≥ 1 there is one peak, so terms that have passed it only fall.
            past_peak = a >= 1 and len(counts) and counts[-1] < n * (a - 1) / (a + b)
            if len(counts) < BATCH_TERMS or (past_peak and terms[-1] * k <= 1e-12 * total):
                return total
        raise TooLarge(f"A tail of {n:,.0f} trials needs over {MOST_TERMS:,} terms. Use rvs().")

    def _stats(self, n: Array, a: Array, b: Array, moments: str = "mv") -> tuple[Array | None, ...]:
        rate = Beta.unchecked(a, b)
        # With no higher moment asked for, SciPy's are not computed.
        higher = super()._stats(n, a, b, moments)[2:] if set(moments) & set("sk") else (None, None)
        return n * rate.mean(), n * (rate.var() * (a + b + n)), *higher


class _NegativeBinomial(stats.rv_discrete):
    """By the odds of an event, since SciPy's chance of none rounds to 1 after much exposure."""

    def _logpmf(self, k: Array, a: Array, odds: Array) -> Array:
        return evidence.log_gamma_poisson(a, 1.0, k, odds)

    def _pmf(self, k: Array, a: Array, odds: Array) -> Array:
        return np.exp(self._logpmf(k, a, odds))

    @staticmethod
    def _tail(a: Array, odds: Array, k: Array, upper: tails.Side) -> Array:
        rare, count = odds < 1, np.floor(k) + 1
        shapes = np.where(rare, count, a), np.where(rare, a, count)
        return tails.beta_tail(*shapes, special.expit(-np.abs(np.log(odds))), rare != upper)

    def _cdf(self, k: Array, a: Array, odds: Array) -> Array:
        return self._tail(a, odds, k, False)

    def _sf(self, k: Array, a: Array, odds: Array) -> Array:
        return self._tail(a, odds, k, True)

    def _ppf(self, q: Array, a: Array, odds: Array) -> Array:
        return np.floor(tails.quantile(self._tail, (a, odds), q, np.nan, top=1e300))

    def _isf(self, q: Array, a: Array, odds: Array) -> Array:
        return np.floor(tails.quantile(self._tail, (a, odds), q, np.nan, top=1e300, upper=True))

    def _stats(self, a: Array, odds: Array) -> tuple[Array, ...]:
        var = a * odds * (1 + odds)
        return a * odds, var, (1 + 2 * odds) / np.sqrt(var), 6 / a + 1 / var

    def _rvs(
        self, a: Array, odds: Array, size: ArrayLike, random_state: np.random.Generator
    ) -> Array:
        means = random_state.gamma(a, odds, size)
        if np.any(means > 2.0**62):
            raise TooLarge("A drawn count of events is too large for an integer.")
        return random_state.poisson(means)


class DirichletCounts(_ScipyDirichletMultinomial):
    """The counts of categories in `n` trials whose shares are Dirichlet(alpha)."""

    def logpmf(self, x: ArrayLike) -> Array:
        counts, categories = as_counts(x, "x"), self.alpha.shape[-1]
        if counts.shape[-1:] != (categories,):
            raise BayesPPLError(f"x must have a count for each of {categories} categories.")
        logs = evidence.log_dirichlet_multinomial(self.alpha, counts)
        return np.where(counts.sum(axis=-1) == self.n, logs, -np.inf)[()]

    def pmf(self, x: ArrayLike) -> Array:
        return np.exp(self.logpmf(x))

    def var(self) -> Array:
        n, total = np.expand_dims(self.n, -1), self.alpha.sum(axis=-1, keepdims=True)
        return n * (Beta.unchecked(self.alpha, others(self.alpha)).var() * (total + n))

    def cov(self) -> Array:
        matrix = super().cov()
        np.einsum("...ii->...i", matrix)[...] = self.var()
        return matrix


beta_binomial = _BetaBinomial(name="betabinom")
negative_binomial = _NegativeBinomial(name="negative_binomial")
