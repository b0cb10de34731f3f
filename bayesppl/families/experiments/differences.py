"""The gap between two independent Beta rates, by integration over the log odds of one."""

from functools import cache
from typing import NamedTuple

import numpy as np
from scipy import optimize, special

from bayesppl.core.inputs import Array
from bayesppl.distributions.beta import Beta
from bayesppl.distributions.tails import log_odds_cdf, log_odds_density, log_odds_quantile

_NODES, _WEIGHTS = np.polynomial.legendre.leggauss(8)
REACH = 7.0  # in normal scores: 1e-12 of a distribution lies beyond
_BENDS = np.arange(-60, 61, 1.5)


def quantile_marks(a: Array, b: Array, count: int) -> Array:
    """Quantiles in log odds, at about evenly spaced normal scores."""
    z = np.linspace(-REACH, REACH, count)
    # Cornish–Fisher. SciPy's inverse is slow for large shapes, and wrong for some.
    marks = np.log(a / b) + z * np.sqrt(1 / a + 1 / b) + (z**2 + 2) / 6 * (1 / b - 1 / a)
    if np.any(skewed := np.minimum(a, b) < 100):
        a, b = np.where(skewed, a, 1), np.where(skewed, b, 1)
        marks = np.where(skewed, log_odds_quantile(a, b, special.ndtr(z), special.ndtr(-z)), marks)
    return marks


def gauss_legendre(edges: Array) -> tuple[Array, Array]:
    """The nodes and the weights, eight to a panel, between the `edges` along the last axis."""
    half, shape = np.diff(edges)[..., None] / 2, (*edges.shape[:-1], -1)
    nodes = edges[..., :-1, None] + half * (1 + _NODES)
    return nodes.reshape(shape), (half * _WEIGHTS).reshape(shape)


def with_bends(edges: Array) -> Array:
    """Adds edges wherever a wide panel would span the bend of the logistic function."""
    return np.union1d(edges, _BENDS[(edges.min() < _BENDS) & (edges.max() > _BENDS)])


class _LogOdds:
    """The distribution of one Beta rate's log odds, and the edges of panels that cover it."""

    def __init__(self, rate: Beta) -> None:
        self.shapes = rate.a, rate.b
        self.edges = with_bends(quantile_marks(*self.shapes, 13))
        t, weights = gauss_legendre(self.edges)
        self._log_scale = np.log(np.exp(log_odds_density(*self.shapes, t)) @ weights)

    def logpdf(self, t: Array) -> Array:
        return log_odds_density(*self.shapes, t) - self._log_scale

    def cdf(self, t: Array) -> Array:
        return log_odds_cdf(*self.shapes, t)


class GapValues(NamedTuple):
    """The distribution of a gap, at some points."""

    cdf: Array
    pdf: Array


class Gap:
    """The distribution of a gap: one rate less another or, if `relative`, the log of their ratio.

    Under a tiny prior the ratio itself runs far beyond the range of floats.
    """

    def __init__(self, arm: Beta, control: Beta, relative: bool) -> None:
        self.relative = relative
        self.arm, self.control = _LogOdds(arm), _LogOdds(control)
        self.shapes = self.arm.shapes, self.control.shapes
        scale = special.log_expit if relative else special.expit
        self.range = scale(self.arm.edges[[0, -1]]) - scale(self.control.edges[[-1, 0]])
        if not relative:  # rates near 1 are rounded
            self.range = np.clip(self.range + np.array([-1e-15, 1e-15]), -1, 1)
        self.centre = np.log(arm.mean() / control.mean()) if relative else mean_gap(arm, control)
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
        """The log of the derivative of the rate, or of its log, in the log odds `t`."""
        return special.log_expit(-t) + (0 if self.relative else special.log_expit(t))

    def _breaks(self, gaps: Array) -> Array:
        """For each gap, the edges of the panels in the control's log odds."""
        arm, control = self.arm.edges, self.control.edges
        edges = [np.tile(control, (len(gaps), 1)), self._moved(np.r_[arm, -np.inf, np.inf], -gaps)]
        size = np.log(np.abs(gaps))
        for side, deepest in ((1, min(arm[0], control[0])), (-1, -max(arm[-1], control[-1]))):
            # Adding a tiny gap bends the rates of about its size, beyond the usual bends.
            if deepest < _BENDS[0] and size.min() < _BENDS[0] / 2:
                near = side * (size + _BENDS[20:-20])
                edges += [near, self._moved(near, -gaps)]
        return np.sort(np.clip(np.hstack(edges), control[0], control[-1]))

    def at(self, gaps: Array) -> GapValues:
        """P(gap ≤ g) = ∫ P(arm ≤ control moved by g) d P(control), and its derivative in g."""
        gaps, arm, control = np.clip(gaps, *self.range)[:, None], self.arm, self.control
        with np.errstate(all="ignore"):
            t, weights = gauss_legendre(self._breaks(gaps))
            odds = self._moved(t, gaps)
            inside = np.isfinite(odds) & (weights > 0)
            arm_logs = np.where(inside, arm.logpdf(odds) - self._log_slope(odds), -np.inf)
            control_logs = control.logpdf(t)
            below = (arm.cdf(odds) * np.exp(control_logs) * weights).sum(axis=1)
            density = (np.exp(np.minimum(arm_logs + control_logs, 690)) * weights).sum(axis=1)
            if min(arm.shapes) < 1:
                # The arm's density is infinite at an end. The mass that the nodes miss is there.
                reached = np.diff(arm.cdf(self._moved(control.edges[[0, -1]], gaps)))
                seen = (np.exp(arm_logs + self._log_slope(t)) * weights).sum(axis=1, keepdims=True)
                end = self._moved(np.copysign(np.inf, gaps), -gaps)
                there = np.exp(control.logpdf(end) - self._log_slope(end))
                density += np.where(np.isfinite(end), (reached - seen).clip(0) * there, 0)[:, 0]
        return GapValues(below, density)

    def quantiles(self, q: Array, guess: Array | None = None) -> tuple[Array, Array]:
        """The gap's quantiles, by Newton's method within a bracket, and the density there."""
        if guess is None:
            guess = self.centre + self.spread * special.ndtri(q)
        unit = max(self.unit, 1e-300 * np.abs(self.range).max())
        low, high = (np.full(len(q), end) for end in self.range)
        x = np.clip(guess, low, high)
        for _ in range(200):
            below, density = self.at(x)
            low, high = np.where(below < q, x, low), np.where(below < q, high, x)
            done = np.abs(below - q) < self.tolerance
            done |= high - low <= 3e-16 * np.abs(x) + 1e-300
            if done.all():
                break
            # Steps and halvings are in arcsinh(x / unit), which suits long tails and spikes alike.
            with np.errstate(all="ignore"):
                step = (q - below) / (density * np.hypot(x, unit))
                stepped = x * np.cosh(step) + np.hypot(x, unit) * np.sinh(step)
            moved = (low + high) / 2
            halved = unit * np.sinh((np.arcsinh(low / unit) + np.arcsinh(high / unit)) / 2)
            for better in (halved, stepped):
                moved = np.where((low < better) & (better < high), better, moved)
            x = np.where(done, x, moved)
        # The CDF jumps where mass is closer to a point than floats can tell.
        x = np.where(np.abs(x) < 1e-295, 0, x)
        return x, np.where(np.abs(below - q) > 1e-5, 1e305, density)

    def lifts(self, gaps: Array) -> Array:
        with np.errstate(over="ignore"):
            return np.expm1(gaps) if self.relative else gaps

    def ppf(self, q: Array) -> Array:
        """The quantiles of the lift."""
        pieces = np.array_split(q.ravel(), q.size // 64 + 1)
        lifts = self.lifts(np.concatenate([self.quantiles(x)[0] for x in pieces if len(x)] or [[]]))
        top = np.inf if self.relative else 1
        return np.where(q == 0, -1, np.where(q == 1, top, lifts.reshape(q.shape)))

    def _log_heights(self, gaps: Array, density: Array) -> Array:
        """The lift's log density, from the gap's."""
        return np.log(density + 1e-300) - gaps * self.relative

    def _search(self, prob: float) -> tuple[float, Array]:
        """The mass below an HDI to start from, and the steps from there to try."""
        middle = (1 - prob) / 2
        if np.max(self.shapes, axis=1).min() >= 1:
            return middle, middle * np.array([0.2, 0.9, 1 - 1e-3, 1])
        # A U-shaped rate can give the lift two peaks, and so several intervals with level ends.
        below = middle * np.linspace(1e-7, 2 - 1e-7, 9)
        low, high = self.ppf(np.array([below, below + prob]))
        widths = np.minimum(high, 1e300) - low.clip(None, 1e299)
        return below[np.argmin(widths)], middle * np.array([0.1, 0.25])

    def hdi(self, prob: float) -> Array:
        """The lift's HDI: where the density is equal at both ends, or else from its higher edge."""
        guess = None

        @cache  # also so that a sign never changes with the guess
        def interval(below: float) -> tuple[Array, Array]:
            nonlocal guess
            guess, density = self.quantiles(np.array([below, below + prob]), guess)
            return guess, self._log_heights(guess, density)

        def imbalance(below: float) -> float:
            return np.tanh(np.subtract(*interval(below)[1]) / 2)

        start, steps = self._search(prob)
        side, least = np.sign(round(imbalance(start), 7)), 5e-8 * (1 - prob)
        if not side:
            return self._snapped(interval(start)[0])
        for other in np.clip(start - side * steps, least, 1 - prob - least):
            if np.sign(imbalance(other)) != side:
                level = optimize.brentq(imbalance, start, other, xtol=1e-10, disp=False)
                return self._snapped(interval(level)[0])
        return self._snapped(self._stretched(*interval(other), dense=int(side < 0)))

    def _stretched(self, ends: Array, heights: Array, dense: int) -> Array:
        """The `ends`, with the `dense` one moved out to where its height is the other's.

        Next to no mass lies beyond that end, so it can move without the other.
        """

        def excess(gap: float) -> float:
            gaps = np.array([gap])
            return self._log_heights(gaps, self.at(gaps).pdf)[0] - heights[1 - dense]

        if abs(self._snapped(ends)[dense]) != 1:
            end, edge = ends[dense], self.range[dense]
            crosses = excess(edge) < 0 < excess(end)
            ends[dense] = optimize.brentq(excess, edge, end, disp=False) if crosses else edge
        return ends

    def _snapped(self, ends: Array) -> Array:
        """The lifts, with an end that all but touches the edge of their range put on it."""
        low, high = self.lifts(ends)
        if high == np.inf:  # the density there is 0, as it is nowhere else but at −1
            return np.array([-1, high])
        near = 1e-6 * min(high - low, 1) + 1e-15
        top = 1 if 1 - high < near and not self.relative else high
        return np.array([-1 if low + 1 < near else low, top])


def mean_gap(arm: Beta, control: Beta) -> Array:
    """The difference of the means, in a form that keeps its digits where both are near 1."""
    arm_rest, control_rest = (rate.b / (rate.a + rate.b) for rate in (arm, control))
    return arm.mean() * control_rest - control.mean() * arm_rest
