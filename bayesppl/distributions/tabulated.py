"""Distributions known as tables, from quadrature."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import NamedTuple, Self

import numpy as np
from numpy.typing import ArrayLike
from scipy import special

from bayesppl.core.inputs import Array
from bayesppl.core.names import Coords
from bayesppl.distributions.base import Continuous, Numbers, plain


class Bounds(NamedTuple):
    """A range, and its transform to the unconstrained line: log odds, a log, or none."""

    low: float = -np.inf
    high: float = np.inf

    def forward(self, x: ArrayLike) -> Array:
        """The unconstrained value of `x`."""
        x = np.clip(x, self.low, self.high)
        with np.errstate(divide="ignore"):
            above = np.log(x - self.low) if np.isfinite(self.low) else 0
            below = np.log(self.high - x) if np.isfinite(self.high) else 0
        return above - below if np.isfinite(self).any() else x

    @property
    def resolved(self) -> tuple[float, float]:
        """The unconstrained range within which floats still tell values apart."""
        if not np.isfinite(self).any():
            return -1e100, 1e100
        scale = self.high - self.low if np.isfinite(self).all() else 1
        near = [
            np.log(max(1e-14 * abs(end) / scale, 1e-130)) if np.isfinite(end) else -300
            for end in self
        ]
        return near[0], -near[1]

    def backward(self, t: ArrayLike) -> tuple[Array, Array]:
        """The value whose unconstrained value is `t`, and the log of its derivative."""
        if np.isfinite(self).all():
            width = self.high - self.low
            slope = np.log(width) + special.log_expit(t) + special.log_expit(-t)
            return self.low + width * special.expit(t), slope
        with np.errstate(over="ignore"):
            if np.isfinite(self.low):
                return self.low + np.exp(t), t
            return (self.high - np.exp(-t), -t) if np.isfinite(self.high) else (t, 0 * t)


class _Cubic(NamedTuple):
    """A piece of a CDF: c0 + c1 s + c2 s² + c3 s³ at the point start + s × width."""

    start: Array
    width: Array
    c0: Array
    c1: Array
    c2: Array
    c3: Array

    def rise(self, s: Array) -> Array:
        return s * (self.c1 + s * (self.c2 + s * self.c3))

    def slope(self, s: Array) -> Array:
        return self.c1 + s * (2 * self.c2 + 3 * s * self.c3)


@dataclass(frozen=True, eq=False, repr=False)
class Tabulated(Continuous):
    """A CDF that is cubic between knots on the unconstrained line, where the density is smooth."""

    rows: Array  # for each element, its row of the tables
    knots: Array  # (row, knot), unconstrained
    cumulative: Array  # the CDF at the knots
    density: Array  # of the unconstrained value, at the knots
    moments: Array  # (3, rows): mean, variance and excess kurtosis; NaN if the tails hide them
    bounds: Bounds

    parameters = ("rows",)

    @property
    def support(self) -> Bounds:  # type: ignore[override]
        return self.bounds

    @classmethod
    def of(
        cls,
        rows: ArrayLike,
        knots: Array,
        density: Array,
        support: Bounds,
        moments: Array | None = None,
        error: float = 0.0,
    ) -> Self:
        """From densities at close knots, shaped (rows, knots), that need not be normalised."""
        steps, slopes = np.diff(knots), _slopes(knots, density)
        # The trapezoid rule with its end correction, which is exact for a cubic.
        masses = steps * (density[:, 1:] + density[:, :-1]) / 2 - steps**2 * np.diff(slopes) / 12
        cumulative = np.cumsum(np.pad(np.maximum(masses, 0), ((0, 0), (1, 0))), axis=1)
        total = cumulative[:, -1:]
        if moments is None:
            moments = settled_moments(
                support.backward(knots)[0], density * np.gradient(knots, axis=1)
            )
        return cls(rows, knots, cumulative / total, density / total, moments, support, error=error)

    @classmethod
    def stack(cls, dists: Sequence["Tabulated"], shape: tuple[int, ...], coords: Coords) -> Self:
        """One array of distributions, from single ones with as many knots and the same bounds."""
        tables = zip(*((x.knots, x.cumulative, x.density, x.moments.T) for x in dists), strict=True)
        knots, cumulative, density, moments = map(np.vstack, tables)
        rows, error = np.arange(len(dists)).reshape(shape), max(x.error for x in dists)
        bounds = dists[0].bounds
        return cls(rows, knots, cumulative, density, moments.T, bounds, coords=coords, error=error)

    def _moment(self, order: int) -> Numbers:
        return plain(self.moments[order, np.asarray(self.rows, dtype=int)])

    def _piece(self, table: Array, values: Array) -> _Cubic:
        """The piece that holds each value, by a binary search of the knots or the CDF."""
        length = table.shape[1]
        first = np.asarray(self.rows, dtype=int) * length
        at, last = first + np.zeros(np.shape(values), dtype=int), first + length - 2
        for power in reversed(range(length.bit_length())):
            further = np.minimum(at + 2**power, last)
            at = np.where(table.take(further) <= values, further, at)
        start, base = self.knots.take(at), self.cumulative.take(at)
        width, rise = self.knots.take(at + 1) - start, self.cumulative.take(at + 1) - base
        # Slopes of at most three times the rise keep the cubic from falling anywhere.
        left, right = (np.minimum(self.density.take(i) * width, 3 * rise) for i in (at, at + 1))
        square, cube = 3 * rise - 2 * left - right, left + right - 2 * rise
        return _Cubic(start, width, base, left, square, cube)

    def cdf(self, x: ArrayLike) -> Numbers:
        t = self.support.forward(self._points(x))
        piece = self._piece(self.knots, t)
        return plain(piece.c0 + piece.rise(np.clip((t - piece.start) / piece.width, 0, 1)))

    def logpdf(self, x: ArrayLike) -> Numbers:
        t = np.clip(self.support.forward(self._points(x)), -1e300, 1e300)
        piece = self._piece(self.knots, t)
        s = np.clip((t - piece.start) / piece.width, -1, 2)
        slope = np.where((s >= 0) & (s <= 1), piece.slope(s), 0) / piece.width
        with np.errstate(divide="ignore"):
            return plain(np.log(np.maximum(slope, 0)) - self.support.backward(t)[1])

    def ppf(self, q: ArrayLike) -> Numbers:
        q = self._probabilities(q)
        piece = self._piece(self.cumulative, q)
        s = np.clip((q - piece.c0) / np.maximum(piece.c1 + piece.c2 + piece.c3, 1e-300), 0, 1)
        for _ in range(3):  # Newton's method
            step = (piece.c0 - q + piece.rise(s)) / np.maximum(piece.slope(s), 1e-300)
            s = np.clip(s - step, 0, 1)
        x = self.support.backward(piece.start + s * piece.width)[0]
        return plain(np.where(np.less_equal(q, 0), self.support.low, x))

    def __repr__(self) -> str:
        return f"Tabulated(quadrature{f', shape={self.shape}' if self.shape else ''})"


def _slopes(knots: Array, values: Array) -> Array:
    """The derivative at each knot, of the parabola through it and its neighbours."""
    steps = np.diff(knots)
    secants = np.diff(values) / steps
    weighted = secants[:, 1:] * steps[:, :-1] + secants[:, :-1] * steps[:, 1:]
    return np.pad(weighted / (steps[:, 1:] + steps[:, :-1]), ((0, 0), (1, 1)), mode="edge")


def settled_moments(x: Array, weights: Array) -> Array:
    """The mean, variance and excess kurtosis; NaN for one that the outermost knots add much to."""
    weights = weights / weights.sum(axis=1, keepdims=True)
    outer = np.cumsum(weights, axis=1) < 1e-11
    outer |= np.cumsum(weights[:, ::-1], axis=1)[:, ::-1] < 1e-11
    with np.errstate(all="ignore"):
        x = np.where(weights > 0, x, 0)
        mean = (weights * x).sum(axis=1)
        terms = np.array([weights * np.abs(x - mean[:, None]) ** power for power in (1, 2, 4)])
        settled = (terms * outer).sum(axis=2) < 1e-3 * terms.sum(axis=2)
        _, second, fourth = terms.sum(axis=2)
        return np.where(settled, [mean, second, fourth / second**2 - 3], np.nan)
