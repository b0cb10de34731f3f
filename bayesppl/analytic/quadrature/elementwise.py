"""Many integrals of one variable each, side by side: one for each element at each point.

Each has a single peak, and is found as on a `Grid`: by the trapezoid rule on a stretched scale.
"""

from collections.abc import Callable, Iterator, Sequence
from functools import cache
from typing import NamedTuple

import numpy as np
from scipy import special

from bayesppl.analytic.quadrature.grid import EDGE_DROP, STEP, stretch
from bayesppl.core.inputs import Array
from bayesppl.distributions.tabulated import Bounds, Tabulated

# From the numbers of some points, and values shaped (point, value, element), to logs shaped alike.
LogDensities = Callable[[Array, Array], Array]

TOLERANCE = 1e-5  # in the log of an integral
MOST_STEPS = 40  # of a climb
MOST_VALUES = 1100  # for one integral


class Curves(NamedTuple):
    """The integrands at some of the points, at the values centre + scale × stretch(v)."""

    at: Array  # the points' numbers
    centre: Array  # (point, element)
    scale: Array
    v: Array  # evenly spaced
    logs: Array  # (point, v, element): the density of v

    def take(self, some: Array) -> "Curves":
        return Curves(self.at[some], self.centre[some], self.scale[some], self.v, self.logs[some])

    def values(self, v: Array) -> Array:
        """At each v, which broadcasts against (point, v, element)."""
        return self.centre[:, None] + self.scale[:, None] * stretch(v)[0]

    def evaluated(self, logp: LogDensities, v: Array) -> Array:
        return logp(self.at, self.values(v)) + np.log(self.scale[:, None] * stretch(v)[1])

    def extended(self, logp: LogDensities, more: Array) -> "Curves":
        order = np.argsort(v := np.append(self.v, more))
        logs = np.hstack([self.logs, self.evaluated(logp, more[:, None])])
        return self._replace(v=v[order], logs=logs[:, order])

    def _weights(self) -> tuple[Array, Array]:
        """Each integrand's highest log, and its values as shares of that."""
        top = self.logs.max(axis=1)
        return top, np.exp(self.logs - top[:, None])

    @property
    def log_integrals(self) -> Array:
        top, weights = self._weights()
        return top + np.log(weights.sum(axis=1) * (self.v[1] - self.v[0]))

    def faults(self) -> tuple[Array, Array, Array]:
        """Whether there is weight at the low and the high end, for each point. Then how much each
        log integral changes when only every second value is kept, and every fourth."""
        weights = self._weights()[1]
        sums = [weights[:, ::k].sum(axis=1) * k for k in (1, 2, 4)]
        open_ends = (weights[:, [0, -1]] > np.exp(-EDGE_DROP)).any(axis=2)
        return open_ends, np.abs(sums[1] / sums[0] - 1), np.abs(sums[2] / sums[0] - 1)

    @property
    def errors(self) -> Array:
        """Of each log integral, if the changes go on shrinking at their present rate.

        It is 1 where an integral has no end, or floats cannot resolve it.
        """
        open_ends, change, before = self.faults()
        failed = open_ends.any(axis=1, keepdims=True) | np.isnan(change)
        failed |= self.scale < 1e-12 * np.abs(self.centre) + 1e-36
        return np.where(failed, 1, change * np.fmin(change / before, 1))

    def share_beyond(self, low: Array, high: Array) -> Array:
        """Of each integral, outside a range for each element."""
        weights, t = self._weights()[1], self.values(self.v[:, None])
        return (weights * ((t < low) | (t > high))).sum(axis=1) / weights.sum(axis=1)

    def draw(self, logp: LogDensities, each: int, rng: np.random.Generator) -> Array:
        """Shaped (point, each, element), by rejection from the cells between the values."""
        tops = np.maximum(self.logs[:, 1:], self.logs[:, :-1]) + 0.1
        below = np.cumsum(special.softmax(tops, axis=1), axis=1)[:, None, :-1]
        drawn = np.full((len(self.at), each, self.centre.shape[1]), np.nan)
        while len(left := np.flatnonzero(np.isnan(drawn).any(axis=(1, 2)))):
            some, (pick, offset, coin) = self.take(left), rng.random((3, *drawn[left].shape))
            cells = (below[left] < pick[:, :, None]).sum(axis=2)
            v = self.v[cells] + offset * (self.v[1] - self.v[0])
            kept = np.log(coin) < some.evaluated(logp, v) - np.take_along_axis(tops[left], cells, 1)
            drawn[left] = np.where(kept & np.isnan(drawn[left]), some.values(v), drawn[left])
        return drawn


def integrate_each(logp: LogDensities, centre: Array, scale: Array) -> Iterator[Curves]:
    """From guesses shaped (point, element). Points that need the same values come together."""
    centre, scale, found = _climb(logp, centre.copy(), scale.copy())
    curves = Curves(np.arange(len(centre)), centre, scale, STEP * np.arange(-7, 8), None)
    # A peak too narrow or too far for floats is given no mass. `errors` shows those near that.
    logs = np.where(found[:, None, None], curves.evaluated(logp, curves.v[:, None]), -np.inf)
    curves = curves._replace(logs=logs)
    while True:
        (open_ends, changes, _), v = curves.faults(), curves.v
        done = ~(open_ends.any(axis=1) | (changes > TOLERANCE).any(axis=1))
        done |= 2 * len(v) > MOST_VALUES
        if done.any():
            yield curves.take(done)
        if done.all():
            return
        low, high = open_ends[~done].any(axis=0)
        beyond = (v[1] - v[0]) * np.arange(1, len(v) // 4 + 1)
        more = np.append((v[0] - beyond)[: low * len(v)], (v[-1] + beyond)[: high * len(v)])
        curves = curves.take(~done).extended(logp, more if len(more) else (v[1:] + v[:-1]) / 2)


def _climb(logp: LogDensities, centre: Array, scale: Array) -> tuple[Array, Array, Array]:
    """Near each peak, with a scale at which it falls by about a half; and which points got there.

    Off a peak it walks uphill in steps that triple. Astride one, it goes to the top of a parabola.
    """
    at, found = np.arange(len(centre)), np.zeros(len(centre), dtype=bool)
    for _ in range(MOST_STEPS):
        x, s = centre[at], scale[at]
        sides = x[:, None] + s[:, None] * np.arange(-1, 2)[:, None]
        low, middle, high = logp(at, sides).swapaxes(0, 1)
        bend, tilt = 2 * middle - low - high, (high - low) / 2
        astride = (middle >= low) & (middle >= high)
        there = astride & (bend > 0.25) & (bend < 4)
        # Newton's step, which is taken only if it gains.
        step = np.where(bend > 0, np.nan_to_num(tilt / bend), 0).clip(-1e3, 1e3)
        gain = logp(at, (x + s * step)[:, None])[:, 0] - middle
        better = gain > np.maximum(np.maximum(low, high) - middle, 0)
        foreseen = np.abs(gain - step * tilt / 2) < 0.2 * np.abs(gain)
        centre[at] = x + s * np.where(better, step, np.where(astride, 0, np.sign(high - low)))
        fitted = np.nan_to_num(bend**-0.5, nan=4).clip(
            np.where(foreseen | (bend > 1e6), 1e-3, 0.3), 3
        )
        scale[at] = s * np.where(astride | foreseen, fitted, 3)
        lost = (scale[at] < 1e-14 * np.abs(x)) | ~(np.abs(np.log10(scale[at])) < 40)
        found[at] = there.all(axis=1) & ~lost.any(axis=1)
        if not len(at := at[~found[at] & ~lost.any(axis=1)]):
            break
    return centre, scale, found


def tabulator(groups: Sequence[Curves]) -> Callable[[Array, Bounds, int], Tabulated]:
    """A function that gives a distribution at each point: from a variable's places among the
    elements, its support, and the position in it."""
    from scipy.interpolate import make_interp_spline

    count = max(161, *(2 * len(x.v) for x in groups))
    order = np.argsort(np.concatenate([x.at for x in groups]))

    @cache
    def interpolation(group: int) -> tuple[Array, Array]:
        v = groups[group].v
        fine = np.linspace(v[0], v[-1], count)
        return fine, make_interp_spline(v, np.eye(len(v)), k=5)(fine).T

    def tabulated(places: Array, support: Bounds, position: int) -> Tabulated:
        element, knots, densities = places[position], [], []
        for group, curves in enumerate(groups):
            (fine, matrix), logs = interpolation(group), curves.logs[..., element]
            roots = np.exp((logs - logs.max(axis=1, keepdims=True)) / 4) @ matrix
            u, slopes = stretch(fine)
            knots.append(curves.centre[:, [element]] + curves.scale[:, [element]] * u)
            densities.append(roots**4 / slopes)
        return Tabulated.of(order, np.vstack(knots), np.vstack(densities), support)

    return tabulated


def has_other_peaks(logp: LogDensities, curves: Curves, stops: Array) -> bool:
    """Whether any integrand rises again away from its top, at its own values or at `stops`."""
    own = curves.values(np.linspace(curves.v[0], curves.v[-1], 200)[:, None])
    t = np.sort(np.hstack([own, np.broadcast_to(stops, (len(own), *stops.shape))]), axis=1)
    logs = logp(curves.at, t)
    # A valley has higher ground on both sides.
    left = np.maximum.accumulate(logs, axis=1)
    right = np.maximum.accumulate(logs[:, ::-1], axis=1)[:, ::-1]
    rim = np.minimum(left, right)
    return bool(np.any((rim - logs > 0.05) & (rim > left[:, -1:] - 700)))
