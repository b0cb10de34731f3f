"""The gap between two independent Beta rates, by integration over the log odds of one."""

from functools import cache

import numpy as np
from scipy import optimize, special

from bayesppl.core.inputs import Array
from bayesppl.distributions.beta import Beta
from bayesppl.distributions.tails import log_odds_cdf, log_odds_density, log_odds_quantile

_NODES, _WEIGHTS = np.polynomial.legendre.leggauss(8)
REACH = 7.0  # in normal scores: 1e-12 of a distribution lies beyond
_BENDS = np.arange(-60, 61, 1.5)


def marks_of(a: Array, b: Array, count: int) -> Array:
    """Quantiles in log odds, at about evenly spaced normal scores."""
    z = np.linspace(-REACH, REACH, count)
    # Cornish–Fisher. SciPy's inverse is slow for large shapes, and wrong for some.
    marks = np.log(a / b) + z * np.sqrt(1 / a + 1 / b) + (z**2 + 2) / 6 * (1 / b - 1 / a)
    if np.any(skewed := np.minimum(a, b) < 100):
        a, b = np.where(skewed, a, 1), np.where(skewed, b, 1)
        marks = np.where(skewed, log_odds_quantile(a, b, special.ndtr(z), special.ndtr(-z)), marks)
    return marks


def panels(edges: Array) -> tuple[Array, Array]:
    half = np.diff(edges)[..., None] / 2
    shape = (*edges.shape[:-1], -1)
    return (edges[..., :-1, None] + half * (1 + _NODES)).reshape(shape), (half * _WEIGHTS).reshape(
        shape
    )


def with_bends(edges: Array) -> Array:
    """Adds edges wherever a wide panel would span the bend of the logistic function."""
    return np.union1d(edges, _BENDS[(edges.min() < _BENDS) & (edges.max() > _BENDS)])


class Gap:
    """The distribution of a gap: one rate less another or, if `relative`, the log of their ratio.

    Under a tiny prior the ratio itself runs far beyond the range of floats.
    """

    def __init__(self, arm: Beta, control: Beta, relative: bool) -> None:
        self.relative = relative
        self.shapes = (arm.a, arm.b), (control.a, control.b)
        self.edges = [with_bends(marks_of(*shapes, 13)) for shapes in self.shapes]
        self.log_scales = []
        for shapes, edges in zip(self.shapes, self.edges, strict=True):
            t, weights = panels(edges)
            self.log_scales.append(np.log(np.exp(log_odds_density(*shapes, t)) @ weights))
        ends = [(special.log_expit if relative else special.expit)(x[[0, -1]]) for x in self.edges]
        self.range = ends[0] - ends[1][::-1]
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
            t, weights = panels(self._breaks(gaps))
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
            for better in (
                unit * np.sinh((np.arcsinh(low / unit) + np.arcsinh(high / unit)) / 2),
                stepped,
            ):
                moved = np.where((low < better) & (better < high), better, moved)
            x = np.where(done, x, moved)
        # The CDF jumps where mass is closer to a point than floats can tell.
        x = np.where(np.abs(x) < 1e-295, 0, x)
        return x, np.where(np.abs(below - q) > 1e-5, 1e305, density)

    def lifts(self, gaps: Array) -> Array:
        with np.errstate(over="ignore"):
            return np.expm1(gaps) if self.relative else gaps

    def ppf(self, q: Array) -> Array:
        """Of the lift."""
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
        return below[np.argmin(np.minimum(high, 1e300) - low.clip(None, 1e299))], middle * np.array(
            [0.1, 0.25]
        )

    def hdi(self, prob: float) -> Array:
        """Of the lift: where the density is equal at both ends, or else from its higher edge."""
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
        # Next to no mass lies beyond the denser end, so it can move on without the other.
        (ends, heights), dense = interval(other), int(side < 0)
        if abs(self._snapped(ends)[dense]) != 1:

            def excess(gap: float) -> float:
                gaps = np.array([gap])
                return self._log_heights(gaps, self.at(gaps)[1])[0] - heights[1 - dense]

            edge = self.range[dense]
            crosses = excess(edge) < 0 < excess(ends[dense])
            ends[dense] = (
                optimize.brentq(excess, edge, ends[dense], disp=False) if crosses else edge
            )
        return self._snapped(ends)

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
    return arm.mean() * (control.b / (control.a + control.b)) - control.mean() * (
        arm.b / (arm.a + arm.b)
    )
