"""Comparing independent Beta laws by deterministic integration.

All integrals are over log odds, where a Beta density is smooth and log-concave, by Gauss–Legendre
on panels that follow each law's own quantiles. So they hold from 0 of 1 to billions of trials.
"""

from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np
from scipy import optimize, special

from bayesppl.core.empirical import by_row
from bayesppl.core.errors import TooLarge
from bayesppl.core.inputs import Array
from bayesppl.core.intervals import narrowest_interval
from bayesppl.core.law import Law, plain
from bayesppl.core.laws import Beta
from bayesppl.core.tabulated import Bounds, Tabulated
from bayesppl.core.tails import log_odds_cdf, log_odds_density, log_odds_quantile

_NODES, _WEIGHTS = np.polynomial.legendre.leggauss(8)
REACH = 7.0  # in normal scores: 1e-12 of a law lies beyond
# Past these shapes, floats cannot follow a Beta's log odds closely enough.
LEAST_SHAPE, MOST_SHAPE = 1e-100, 1e18
_BENDS = np.arange(-60, 61, 1.5)


def _marks(a: Any, b: Any, count: int) -> Array:
    """Quantiles in log odds, at about evenly spaced normal scores."""
    z = np.linspace(-REACH, REACH, count)
    # Cornish–Fisher. SciPy's inverse is slow for large shapes, and wrong for some.
    marks = np.log(a / b) + z * np.sqrt(1 / a + 1 / b) + (z**2 + 2) / 6 * (1 / b - 1 / a)
    if np.any(skewed := np.minimum(a, b) < 100):
        shapes = (np.where(skewed, x, 1) for x in (a, b))
        marks = np.where(
            skewed, log_odds_quantile(*shapes, special.ndtr(z), special.ndtr(-z)), marks
        )
    return marks


def _panels(edges: Array) -> tuple[Array, Array]:
    half = np.diff(edges)[..., None] / 2
    shape = (*edges.shape[:-1], -1)
    return (edges[..., :-1, None] + half * (1 + _NODES)).reshape(shape), (half * _WEIGHTS).reshape(
        shape
    )


def _with_bends(edges: Array) -> Array:
    """Adds edges wherever a wide panel would span the bend of the logistic function."""
    return np.union1d(edges, _BENDS[(edges.min() < _BENDS) & (edges.max() > _BENDS)])


class Contest:
    """Which of several rates is the highest."""

    def __init__(self, a: Array, b: Array) -> None:
        if np.any(beyond := (np.minimum(a, b) < LEAST_SHAPE) | (np.maximum(a, b) > MOST_SHAPE)):
            raise TooLarge(
                f"An arm's posterior is {Beta(a, b).take(beyond.argmax())}, but comparing needs "
                f"shapes from {LEAST_SHAPE:g} to {MOST_SHAPE:g}. Give a less extreme prior."
            )
        a, b = a[:, None], b[:, None]
        marks = _marks(a, b, 57)
        # No panel spans more than three marks of any law, yet many like laws share their panels.
        edges = [marks.min()]
        while edges[-1] < marks.max():
            ahead = (marks <= edges[-1]).sum(axis=1)
            left = np.flatnonzero(ahead < marks.shape[1])
            third = np.where(ahead[left] == 0, 0, np.minimum(ahead[left] + 2, marks.shape[1] - 1))
            edges.append(marks[left, third].min())
        self.t, weights = _panels(_with_bends(np.array(edges)))
        density = np.exp(log_odds_density(a, b, self.t))
        density /= density @ weights[:, None]
        below = np.maximum(log_odds_cdf(a, b, self.t), 1e-300)
        others_below = np.exp(np.log(below).sum(axis=0) - np.log(below))
        self._wins = density * others_below
        self.p_best = np.minimum(self._wins @ weights, 1)
        slope = special.expit(self.t) * special.expit(-self.t)
        self.expected_loss = np.maximum(below * (1 - others_below), 0) @ (weights * slope)

    def highest(self) -> Tabulated:
        """The law of the highest rate, whose mean less an arm's is that arm's expected loss."""
        return Tabulated.of(0, self.t[None], self._wins.sum(axis=0)[None], Bounds(0, 1), error=1e-3)


class _Gap:
    """The distribution of a gap: one rate less another or, if `relative`, the log of their ratio.

    Under a tiny prior the ratio itself runs far beyond the range of floats.
    """

    def __init__(self, arm: Beta, control: Beta, relative: bool) -> None:
        self.relative = relative
        self.shapes = (arm.a, arm.b), (control.a, control.b)
        self.edges = [_with_bends(_marks(*shapes, 13)) for shapes in self.shapes]
        self.log_scales = []
        for shapes, edges in zip(self.shapes, self.edges, strict=True):
            t, weights = _panels(edges)
            self.log_scales.append(np.log(np.exp(log_odds_density(*shapes, t)) @ weights))
        ends = [(special.log_expit if relative else special.expit)(x[[0, -1]]) for x in self.edges]
        self.range = ends[0] - ends[1][::-1]
        if not relative:  # rates near 1 are rounded
            self.range = np.clip(self.range + np.array([-1e-15, 1e-15]), -1, 1)
        self.centre = np.log(arm.mean() / control.mean()) if relative else _mean_gap(arm, control)
        self.spread = np.hypot(*(x.std() / (x.mean() if relative else 1) for x in (arm, control)))
        # Where both rates crowd one end, the gap has mass at every scale around 0.
        spiked = arm.b + control.b < 1 or (arm.a + control.a < 1 and not relative)
        self.unit = 1e-290 if spiked else self.spread
        self.tolerance = 1e-10 + 1e-14 * np.sqrt(np.min(self.shapes, axis=1).max())

    def _moved(self, t: Array, gaps: Array) -> Array:
        """The log odds of the rate that lies `gaps` above the one at log odds `t`."""
        if self.relative:
            logs = np.minimum(special.log_expit(t) + gaps, 0)
            moved = logs - np.log(-np.expm1(logs))
        else:
            rate, rest = special.expit(t) + gaps, special.expit(-t) - gaps
            moved = np.log(np.maximum(rate, 0) / np.maximum(rest, 0))
        return np.where(gaps == 0, t, moved)

    def _log_slope(self, t: Array) -> Array:
        """Of the rate, or of its log, against log odds."""
        return special.log_expit(-t) + (0 if self.relative else special.log_expit(t))

    def _log_density(self, which: int, t: Array) -> Array:
        return log_odds_density(*self.shapes[which], t) - self.log_scales[which]

    def _breaks(self, gaps: Array) -> Array:
        """For each gap, the edges of the panels in the control's log odds."""
        arm, own = self.edges
        edges = [np.tile(own, (len(gaps), 1)), self._moved(np.r_[arm, -np.inf, np.inf], -gaps)]
        size = np.log(np.abs(gaps))
        for side, deepest in ((1, min(arm[0], own[0])), (-1, -max(arm[-1], own[-1]))):
            # Adding a tiny gap bends the rates of about its size, beyond the usual bends.
            if deepest < _BENDS[0] and size.min() < _BENDS[0] / 2:
                near = side * (size + _BENDS[20:-20])
                edges += [near, self._moved(near, -gaps)]
        return np.sort(np.clip(np.hstack(edges), own[0], own[-1]))

    def at(self, gaps: Array) -> tuple[Array, Array]:
        """The CDF and the density, as integrals over the control's rate."""
        gaps, arm = np.clip(gaps, *self.range)[:, None], self.shapes[0]
        with np.errstate(all="ignore"):
            t, weights = _panels(self._breaks(gaps))
            odds = self._moved(t, gaps)
            inside = np.isfinite(odds) & (weights > 0)
            logs = np.where(inside, self._log_density(0, odds) - self._log_slope(odds), -np.inf)
            control = self._log_density(1, t)
            below = (log_odds_cdf(*arm, odds) * np.exp(control) * weights).sum(axis=1)
            density = (np.exp(np.minimum(logs + control, 690)) * weights).sum(axis=1)
            if min(arm) < 1:
                # The arm's density is infinite at an end. The mass that the nodes miss is there.
                reached = np.diff(log_odds_cdf(*arm, self._moved(self.edges[1][[0, -1]], gaps)))
                seen = (np.exp(logs + self._log_slope(t)) * weights).sum(axis=1, keepdims=True)
                end = self._moved(np.copysign(np.inf, gaps), -gaps)
                there = np.exp(self._log_density(1, end) - self._log_slope(end))
                density += np.where(np.isfinite(end), (reached - seen).clip(0) * there, 0)[:, 0]
        return below, density

    def quantiles(self, q: Array, guess: Array | None = None) -> tuple[Array, Array]:
        """And the density there. Newton's method, kept within a bracket."""
        if guess is None:
            guess = self.centre + self.spread * special.ndtri(q)
        # On a scale that is logarithmic far out, which suits long tails and spikes alike.
        unit = max(self.unit, 1e-300 * np.abs(self.range).max())
        low, high = (np.full(len(q), np.arcsinh(end / unit)) for end in self.range)
        z = np.arcsinh(np.clip(guess, *self.range) / unit)
        for _ in range(200):
            below, density = self.at(x := unit * np.sinh(z))
            low, high = np.where(below < q, z, low), np.where(below < q, high, z)
            with np.errstate(all="ignore"):
                stepped = z - (below - q) / (density * np.hypot(x, unit))
            done = np.abs(below - q) < self.tolerance
            done |= (high - low <= 1e-15 * np.abs(z)) | ((high - low) * unit < 1e-300)
            if done.all():
                break
            z = np.where(
                done, z, np.where((low < stepped) & (stepped < high), stepped, (low + high) / 2)
            )
        # The CDF jumps where mass is closer to a point than floats can tell.
        return np.clip(x, *self.range), np.where(np.abs(below - q) > 1e-5, 1e305, density)

    def lifts(self, gaps: Array) -> Array:
        with np.errstate(over="ignore"):
            return np.expm1(gaps) if self.relative else gaps

    def ppf(self, q: Array) -> Array:
        """Of the lift."""
        pieces = np.array_split(q.ravel(), q.size // 64 + 1)
        lifts = self.lifts(np.concatenate([self.quantiles(x)[0] for x in pieces if len(x)] or [[]]))
        top = np.inf if self.relative else 1
        return np.where(q == 0, -1, np.where(q == 1, top, lifts.reshape(q.shape)))

    def hdi(self, prob: float) -> Array:
        """Of the lift: where the density is equal at both ends, or else from its higher edge."""
        if np.max(self.shapes, axis=1).min() < 1:  # a U-shaped rate can give the lift two peaks
            return narrowest_interval(self.ppf, (), prob)
        ends = None

        def imbalance(below: float) -> float:
            nonlocal ends
            ends, density = self.quantiles(np.array([below, below + prob]), ends)
            logs = np.log(density + 1e-300) - ends * self.relative
            return np.tanh((logs[0] - logs[1]) / 2)

        middle = (1 - prob) / 2
        side = np.sign(round(imbalance(middle), 7))
        for share in (0.2, 0.9, 1 - 1e-3, 1 - 1e-7) if side else ():
            if np.sign(imbalance(other := middle * (1 - side * share))) != side:
                imbalance(optimize.brentq(imbalance, middle, other, xtol=1e-10, disp=False))
                return self.lifts(ends)
        low, high = self.lifts(ends)
        # The density rises all the way to an edge, which need not be that of the lift's range.
        near = 1e-6 * min(high - low, 1) if low < high else 0
        return np.array([-1 if low + 1 < near else low, 1 if abs(high - 1) < near else high])


def _mean_gap(arm: Beta, control: Beta) -> Array:
    """The difference of the means, in a form that keeps its digits where both are near 1."""
    return arm.mean() * (control.b / (control.a + control.b)) - control.mean() * (
        arm.b / (arm.a + arm.b)
    )


@dataclass(frozen=True, eq=False, repr=False)
class Lift(Law):
    """Each arm's rate less its control's; or, if `relative`, over its control's, less 1."""

    rows: Any
    arms: Beta
    controls: Beta
    relative: bool

    parameters = ("rows",)

    @property
    def support(self) -> tuple[float, float]:  # type: ignore[override]
        return -1.0, np.inf if self.relative else 1.0

    @cached_property
    def _pair(self) -> tuple[Beta, Beta]:
        rows = np.asarray(self.rows, dtype=int)
        return self.arms.take(rows), self.controls.take(rows)

    def _gap(self, row: int) -> _Gap:
        return _Gap(self.arms.take(row), self.controls.take(row), self.relative)

    def _inverse_moments(self) -> tuple[Any, Any]:
        """The mean and the variance of one over the control's rate."""
        a, b = self._pair[1].a, self._pair[1].b
        with np.errstate(divide="ignore", invalid="ignore"):
            mean = 1 + b / np.maximum(a - 1, 0)
            return np.where(a > 1, mean, np.inf), np.where(
                a > 2, mean * b / ((a - 1) * (a - 2)), np.inf
            )

    def mean(self) -> Any:
        arm, control = self._pair
        if not self.relative:
            return plain(_mean_gap(arm, control))
        with np.errstate(divide="ignore"):
            odds = control.b / np.maximum(control.a - 1, 0)
        return plain(arm.mean() * odds - arm.b / (arm.a + arm.b))

    def var(self) -> Any:
        arm, control = self._pair
        if not self.relative:
            return arm.var() + control.var()
        mean, var = self._inverse_moments()
        return plain(arm.var() * (var + mean**2) + arm.mean() ** 2 * var)

    def kurtosis(self) -> Any:
        if self.relative:
            return plain(np.full(self.shape, np.nan))
        return sum(law.kurtosis() * (law.var() / self.var()) ** 2 for law in self._pair)

    def _evaluated(self, x: Any, which: int) -> tuple[Array, Array]:
        """The gaps that give these lifts, and their CDF (0) or density (1)."""

        def each(row: int, x: Array) -> Array:
            gap, values = self._gap(row), np.where(np.isnan(x), np.nan, 0).ravel()
            values[x.ravel() >= gap.range[1]] = 1 - which
            inside = np.flatnonzero((gap.range[0] < x) & (x < gap.range[1]))
            for start in range(0, len(inside), 64):
                piece = inside[start : start + 64]
                values[piece] = gap.at(x.ravel()[piece])[which]
            return values.reshape(x.shape)

        x = self._points(x)
        with np.errstate(divide="ignore"):
            gaps = np.log1p(np.maximum(x, -1)) if self.relative else x
        return gaps, by_row(self.rows, gaps, each)

    def cdf(self, x: Any) -> Any:
        return plain(np.clip(self._evaluated(x, 0)[1], 0, 1))

    def logpdf(self, x: Any) -> Any:
        gaps, density = self._evaluated(x, 1)
        with np.errstate(divide="ignore"):
            return plain(np.log(density) - np.where(self.relative & (density > 0), gaps, 0))

    def ppf(self, q: Any) -> Any:
        return by_row(self.rows, self._probabilities(q), lambda row, q: self._gap(row).ppf(q))

    def _shortest(self, prob: float) -> Any:
        ends = [self._gap(int(row)).hdi(prob) for row in np.ravel(self.rows)]
        return np.transpose(ends).reshape(2, *self.shape)

    def __repr__(self) -> str:
        return f"Lift({'relative' if self.relative else 'absolute'}, shape={self.shape})"
