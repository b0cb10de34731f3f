"""A grid around one peak of a density, in up to four variables that are each on the whole line.

The trapezoid rule converges exponentially on a smooth density that dies away. The grid is tilted
and scaled to the peak, and its spacing grows outwards, which reaches the far end of a heavy tail.
"""

import math
from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property

import numpy as np

from bayesppl.analytic.quadrature.modes import LogDensity, Peak
from bayesppl.core.errors import NoExactPath
from bayesppl.core.inputs import Array

EDGE_DROP = 28.0  # the log weight at the grid's edge lies at least this far below the top
MOST_POINTS = 2**22
STEP = 0.75  # on the even scale, before any refinement
CORE = 2.5  # standard deviations within which the spacing is nearly even
FARTHEST = 150.0  # on the even scale: some 1e26 standard deviations
SHIFT = 341 / 1024  # of a step: near a third, which halving the steps never turns into 0
NOT_CONVERGED = "quadrature did not converge"


def stretch(v: Array) -> tuple[Array, Array]:
    """From the even scale to standard deviations; and the derivative."""
    return CORE * np.sinh(v / CORE), np.cosh(v / CORE)


def unstretch(u: Array) -> Array:
    """From standard deviations to the even scale."""
    return CORE * np.arcsinh(u / CORE)


def _log_cell(axes: Sequence[Array]) -> float:
    return sum(np.log(axis[1] - axis[0]) for axis in axes)


def _neighbours(at: Array, shape: tuple[int, ...]) -> Array:
    """The flat positions that lie one step along any axis from these."""
    found = []
    for axis, index in enumerate(np.unravel_index(at, shape)):
        stride = math.prod(shape[axis + 1 :])
        found += [at[index > 0] - stride, at[index < shape[axis] - 1] + stride]
    return np.concatenate(found)


@dataclass(frozen=True)
class Grid:
    """One of the variables moves along the first axis, and along no other."""

    centre: Array
    basis: Array  # a point is centre + basis @ stretch(v)
    axes: tuple[Array, ...]  # the evenly spaced values of each v
    logs: Array  # of the weights, which sum to this peak's part of the integral
    skipped: Array  # the points that were not evaluated, and are given no weight

    @classmethod
    def fill(cls, logp: LogDensity, frame: "Grid | Peak", axes: Sequence[Array]) -> "Grid":
        """With the centre and basis of `frame`. If that is a grid, its points are not redone.

        In three variables or more, most of the box is empty. So it is filled outwards from the
        peak, as far as there is weight.
        """
        shape = tuple(map(len, axes))
        if math.prod(shape) > MOST_POINTS * max(len(axes) - 2, 1) or shape[0] > MOST_POINTS // 16:
            raise NoExactPath(f"{NOT_CONVERGED}: the density jumps, or has a narrow funnel")
        logs, skipped = np.full(shape, -np.inf), np.ones(shape, dtype=bool)
        grid = cls(frame.centre, frame.basis, tuple(axes), logs, skipped)
        if isinstance(frame, Grid):
            # Steps and shifts are short binary fractions, so shared points are exactly equal.
            pairs = zip(axes, frame.axes, strict=True)
            shared = [np.intersect1d(*pair, return_indices=True)[1:] for pair in pairs]
            new, old = (np.ix_(*side) for side in zip(*shared, strict=True))
            logs[new] = frame.logs[old] + _log_cell(axes) - _log_cell(frame.axes)
            skipped[new] = frame.skipped[old]
        if len(axes) < 3:
            grid._evaluate(logp, np.flatnonzero(skipped))
            return grid
        near = np.ix_(*(np.flatnonzero(np.abs(v) < 2) for v in axes))
        grid._evaluate(logp, np.ravel_multi_index(near, shape).ravel())
        newest, top = np.flatnonzero(~skipped), logs.max()
        while len(newest := newest[logs.flat[newest] > top - EDGE_DROP]):
            newest = grid._evaluate(logp, _neighbours(newest, shape))
            top = logs.flat[newest].max(initial=top)
        return grid

    def _evaluate(self, logp: LogDensity, at: Array) -> Array:
        """Fills in those of these flat positions that were skipped, and returns them."""
        if len(at := np.unique(at[self.skipped.flat[at]])):
            points, log_slopes = self.located(self.even(at))
            self.logs.flat[at] = logp(points) + log_slopes + _log_cell(self.axes)
            self.skipped.flat[at] = False
        return at

    def even(self, at: Array) -> Array:
        """The values of v at these flat positions, shaped (n, d)."""
        index = np.unravel_index(at, self.logs.shape)
        return np.column_stack([v[i] for v, i in zip(self.axes, index, strict=True)])

    def located(self, v: Array) -> tuple[Array, Array]:
        """The points at these values of v, and the log of the Jacobian."""
        u, slopes = stretch(v)
        log_slopes = np.log(slopes).sum(axis=-1) + np.linalg.slogdet(self.basis)[1]
        return self.centre + u @ self.basis.T, log_slopes

    @cached_property
    def points(self) -> Array:
        """All of them, shaped (*axes, d)."""
        return self.located(np.stack(np.meshgrid(*self.axes, indexing="ij"), axis=-1))[0]

    def weights_at(self, v: Array) -> Array:
        """The weights between the points, by a cubic spline, as shares of the highest."""
        from scipy.ndimage import map_coordinates

        index = (v - [axis[0] for axis in self.axes]) / self.steps
        roots = map_coordinates(self._spline, index.T, mode="mirror", prefilter=False)
        return np.maximum(roots, 0) ** 4

    @cached_property
    def _spline(self) -> Array:
        """A root is about as smooth as a log, and stays finite where the density is 0."""
        from scipy.ndimage import spline_filter

        return spline_filter(np.exp((self.logs - self.logs.max()) / 4))

    def refined(self, logp: LogDensity, which: Sequence[int]) -> "Grid":
        """With half the spacing along some axes."""
        axes = list(self.axes)
        for i in which:
            axes[i] = np.linspace(axes[i][0], axes[i][-1], 2 * len(axes[i]) - 1)
        return Grid.fill(logp, self, axes)

    @property
    def steps(self) -> Array:
        return np.array([v[1] - v[0] for v in self.axes])

    def profile(self, axis: int) -> Array:
        """The highest log weight at each position along an axis."""
        return self.logs.max(axis=tuple(i for i in range(self.logs.ndim) if i != axis))

    def steps_over(self, peak: Peak) -> Array:
        """Along which axes the points are too far apart to show a peak that lies among them."""
        at, steps = unstretch(np.linalg.solve(self.basis, peak.centre - self.centre)), self.steps
        around = [np.abs(v - x) < 2 * step for v, x, step in zip(self.axes, at, steps, strict=True)]
        nearby = self.logs[np.ix_(*around)].max(initial=-np.inf)
        strides = (self.basis * steps * stretch(at)[1]).T
        return (peak.distances(peak.centre + strides) > 4) & (nearby > self.logs.max() - 14)

    @cached_property
    def _weighty(self) -> tuple[Array, Array]:
        """The flat positions that have any weight, and their logs."""
        at = np.flatnonzero(self.logs > -np.inf)
        return at, self.logs.flat[at]

    def summary(self, skip: int = -1) -> Array:
        """The log integral, then the means and sds in this grid's units; from every other point
        along the axis `skip`, if one is given."""
        at, logs = self._weighty
        weights = np.exp(logs - logs.max())
        if skip >= 0:
            weights *= 2 * (np.unravel_index(at, self.logs.shape)[skip] % 2 == 0)
        # On the even scale, whose moments exist however heavy the tails.
        return np.append(logs.max() + np.log(weights.sum()), means_and_sds(self.even(at), weights))

    @cached_property
    def changes(self) -> Array:
        """For each axis, how far the summary moves when every other point is left out."""
        full = self.summary()
        with np.errstate(all="ignore"):
            changes = np.array(
                [np.abs(self.summary(i) - full).max() for i in range(len(self.axes))]
            )
        if not np.isfinite(changes).all():  # all the weight is on points that are left out
            raise NoExactPath(f"{NOT_CONVERGED}: the density has spikes or is noisy")
        return changes


def means_and_sds(values: Array, weights: Array) -> Array:
    """Of the columns, end to end."""
    means = weights @ values / weights.sum()
    return np.append(means, np.sqrt(weights @ (values - means) ** 2 / weights.sum()))


def covering(logp: LogDensity, peak: Peak, first: int) -> Grid:
    """A coarse grid that just holds a peak's mass, with the variable `first` on its first axis."""
    order = np.roll(np.arange(len(peak.centre)), -first)
    # A triangular root of the covariance, by QR so that very unequal scales keep their digits.
    root = np.linalg.qr(peak.basis[order].T, mode="r").T
    frame = peak._replace(basis=(root * np.sign(np.diag(root)))[np.argsort(order)])
    # Each variable's grid is shifted, so that no two make the same error.
    grid = Grid.fill(logp, frame, [(np.arange(-7, 8) + first * SHIFT % 1) * STEP] * len(order))
    while True:
        floor, wider = grid.logs.max() - EDGE_DROP, []
        for i, v in enumerate(grid.axes):
            profile, more = grid.profile(i), STEP * np.arange(1, len(v) // 4 + 1)
            before, after = (more[: len(more) * (profile[end] > floor)] for end in (0, -1))
            wider.append(np.concatenate([v[0] - before[::-1], v, v[-1] + after]))
        if max(np.abs(v).max() for v in wider) > FARTHEST:
            raise NoExactPath("the posterior does not die away, so it is improper or nearly so")
        if tuple(map(len, wider)) == grid.logs.shape:
            break
        grid = Grid.fill(logp, grid, wider)
    spans = (np.flatnonzero(grid.profile(i) > floor)[[0, -1]] for i in range(len(order)))
    trimmed = [v[low - 1 : high + 2] for v, (low, high) in zip(grid.axes, spans, strict=True)]
    return Grid.fill(logp, grid, trimmed)
