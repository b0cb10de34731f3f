"""A distribution known only through draws. Its Monte Carlo error travels with it."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Self

import numpy as np
from numpy.typing import ArrayLike

from bayesppl.core.inputs import Array
from bayesppl.core.names import Coords
from bayesppl.distributions.base import Continuous, Numbers, plain
from bayesppl.distributions.hdi import sample_hdi


def by_row(rows: Array, x: ArrayLike, function: Callable[[int, Array], Array]) -> Numbers:
    """`function(row, its share of x)` for each row number, with `rows` broadcast against `x`."""
    x = np.asarray(x, dtype=float)
    shape = np.broadcast_shapes(np.shape(rows), x.shape)
    rows = np.reshape(rows, (1,) * (len(shape) - np.ndim(rows)) + np.shape(rows))
    x, result = np.broadcast_to(x, shape), np.empty(shape)
    for index in np.ndindex(rows.shape):
        share = tuple(i if n > 1 else slice(None) for i, n in zip(index, rows.shape, strict=True))
        result[share] = function(int(rows[index]), x[share])
    return plain(result)


@dataclass(frozen=True, eq=False, repr=False)
class Empirical(Continuous):
    """A distribution known through draws, with the methods of any other continuous one.

    `cdf` and `ppf` interpolate between the draws. `hdi` is the shortest run of them that holds
    enough.

    Attributes
    ----------
    error : float
        The Monte Carlo error of the mean, in standard deviations: 1 / √ESS.
    ordered : array, shaped (row, draw)
        The draws, each row sorted.
    rows : array
        For each element, its row of `ordered`.

    Examples
    --------
    >>> import bayesppl as bp
    >>> rows = {"rain": ["yes"] * 30 + ["no"] * 70}
    >>> chance = bp.learn_network({"rain": []}, rows).query({"rain": "yes"}, random_seed=1)
    >>> chance
    Empirical(Monte Carlo, 4,000 draws)
    >>> round(chance.mean(), 2), round(chance.error, 3)
    (0.3, 0.016)
    """

    rows: Array
    ordered: Array

    parameters = ("rows",)

    @classmethod
    def of(cls, draws: Array, coords: Coords | None = None, ess: float | None = None) -> Self:
        """From draws shaped (draw, ...), independent unless `ess` says how many they are worth."""
        ordered = np.sort(np.reshape(draws, (len(draws), -1)).T, axis=1)
        rows = np.arange(len(ordered)).reshape(draws.shape[1:])
        return cls(rows, ordered, coords=coords or {}, error=(ess or len(draws)) ** -0.5)

    @property
    def _draws(self) -> Array:
        return self.ordered[np.asarray(self.rows, dtype=int)]

    @property
    def _levels(self) -> Array:
        """The CDF at each sorted draw."""
        return (np.arange(self.ordered.shape[1]) + 0.5) / self.ordered.shape[1]

    def mean(self) -> Numbers:
        """The mean of the draws."""
        return plain(self._draws.mean(axis=-1))

    def var(self) -> Numbers:
        """The variance of the draws, with n − 1 as the divisor."""
        draws = self._draws
        return plain((draws - draws[..., :1]).var(axis=-1, ddof=1))  # so that a constant's is 0

    def kurtosis(self) -> Numbers:
        """The excess kurtosis of the draws."""
        squares = (self._draws - self._draws.mean(axis=-1, keepdims=True)) ** 2
        with np.errstate(invalid="ignore"):
            return plain((squares**2).mean(axis=-1) / squares.mean(axis=-1) ** 2 - 3)

    def mode(self) -> Numbers:
        """The middle of the densest fifth of the draws."""
        return plain(np.mean(self.hdi(0.2), axis=0))

    def has_ties(self) -> Array:
        draws, count = self._draws, self.ordered.shape[1]
        # Resampled draws repeat, the more so the fewer they are worth.
        run = int(count * min(max(1e-3, 40 * (self.error**2 - 1 / count)), 0.02)) + 1
        return (draws[..., run:] == draws[..., :-run]).any(axis=-1)

    def logpdf(self, x: ArrayLike) -> Numbers:
        """The log of a smoothed estimate of the density at `x`, for plots."""
        x = self._points(x)
        reach = np.subtract(*self.eti(0.5)[::-1]) * 2 * self.ordered.shape[1] ** -0.25
        with np.errstate(divide="ignore", invalid="ignore"):
            return plain(np.log((self.cdf(x + reach) - self.cdf(x - reach)) / (2 * reach)))

    def cdf(self, x: ArrayLike) -> Numbers:
        x, levels = self._points(x), self._levels
        return by_row(self.rows, x, lambda row, x: np.interp(x, self.ordered[row], levels, 0, 1))

    def ppf(self, q: ArrayLike) -> Numbers:
        q, levels = self._probabilities(q), self._levels
        return by_row(self.rows, q, lambda row, q: np.interp(q, levels, self.ordered[row]))

    def _shortest(self, prob: float) -> ArrayLike:
        return sample_hdi(self._draws, prob)

    def __repr__(self) -> str:
        shape = f", shape={self.shape}" if self.shape else ""
        return f"Empirical(Monte Carlo, {self.ordered.shape[1]:,} draws{shape})"
