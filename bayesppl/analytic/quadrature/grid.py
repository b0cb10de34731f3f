"""Integrating a density of up to three variables, each on the whole line.

The trapezoid rule converges exponentially on a smooth density that dies away. The grid is tilted
and scaled to each peak, and its spacing grows outwards, which reaches the far end of a heavy tail.
"""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np
from scipy import special

from bayesppl.analytic.quadrature.modes import LogDensity, Peak, find_peaks
from bayesppl.core.errors import NoExactPath
from bayesppl.core.inputs import Array
from bayesppl.distributions.tabulated import Bounds, Tabulated

TOLERANCE = 1e-4  # in standard deviations, and in log evidence
EDGE_DROP = 28.0  # the log weight at the grid's edge lies at least this far below the top
MOST_POINTS = 2**22
MOST_PEAKS = 8
CORE = 2.5  # standard deviations within which the spacing is nearly even
FARTHEST = 150.0  # on the even scale: some 1e26 standard deviations


def stretch(v: Array) -> tuple[Array, Array]:
    """From the even scale to standard deviations; and the derivative."""
    return CORE * np.sinh(v / CORE), np.cosh(v / CORE)


def _log_cell(axes: Sequence[Array]) -> float:
    return sum(np.log(axis[1] - axis[0]) for axis in axes)


@dataclass(frozen=True)
class Grid:
    """Around one peak. The first axis moves the variable `order[0]` alone among the axes."""

    centre: Array
    basis: Array
    axes: tuple[Array, ...]  # evenly spaced
    points: Array  # (*axes, d)
    logs: Array  # of the weights, which sum to this peak's part of the integral

    @classmethod
    def fill(
        cls,
        logp: LogDensity,
        centre: Array,
        basis: Array,
        axes: Sequence[Array],
        earlier: "Grid | None" = None,
    ) -> "Grid":
        """The points that it shares with an `earlier` grid of the same peak are not redone."""
        if np.prod([len(axis) for axis in axes]) > MOST_POINTS or len(axes[0]) > MOST_POINTS // 16:
            raise NoExactPath(
                "quadrature did not converge: the density jumps, or has a narrow funnel"
            )
        u, slopes = stretch(np.stack(np.meshgrid(*axes, indexing="ij"), axis=-1))
        points, logs = centre + u @ basis.T, np.full(u.shape[:-1], np.nan)
        if earlier:
            # The steps are 3/4 times a power of two, so shared points are equal to the last bit.
            shared = [
                np.intersect1d(*pair, return_indices=True)[1:]
                for pair in zip(axes, earlier.axes, strict=True)
            ]
            new, old = (np.ix_(*side) for side in zip(*shared, strict=True))
            logs[new] = earlier.logs[old] + _log_cell(axes) - _log_cell(earlier.axes)
        if (left := np.isnan(logs)).any():
            cell = np.linalg.slogdet(basis)[1] + _log_cell(axes)
            logs[left] = logp(points[left]) + cell + np.log(slopes[left]).sum(axis=-1)
        return cls(centre, basis, tuple(axes), points, logs)

    def refined(self, logp: LogDensity, which: Sequence[int]) -> "Grid":
        axes = [
            np.linspace(v[0], v[-1], 2 * len(v) - 1) if i in which else v
            for i, v in enumerate(self.axes)
        ]
        return Grid.fill(logp, self.centre, self.basis, axes, self)

    def profile(self, axis: int) -> Array:
        return self.logs.max(axis=tuple(i for i in range(self.logs.ndim) if i != axis))

    def steps_over(self, peak: Peak) -> Array:
        """Along which axes the points are too far apart to show a peak that lies among them."""
        at = CORE * np.arcsinh(np.linalg.solve(self.basis, peak.centre - self.centre) / CORE)
        steps = np.array([v[1] - v[0] for v in self.axes])
        around = [np.abs(v - x) < 2 * step for v, x, step in zip(self.axes, at, steps, strict=True)]
        nearby = self.logs[np.ix_(*around)].max(initial=-np.inf)
        strides = (self.basis * steps * stretch(at)[1]).T
        return (peak.distances(peak.centre + strides) > 4) & (nearby > self.logs.max() - 14)

    def summary(self, skip: int = -1) -> Array:
        """The log integral, then the means and sds in this grid's units; from every other point
        along the axis `skip`, if one is given."""
        some = tuple(slice(None, None, 1 + (i == skip)) for i in range(self.logs.ndim))
        weights = np.exp(self.logs[some] - self.logs.max())
        # On the even scale, whose moments exist however heavy the tails.
        mean, sd = [], []
        for i, (v, own) in enumerate(zip(self.axes, some, strict=True)):
            shares = np.moveaxis(weights, i, 0).reshape(len(v[own]), -1).sum(axis=1) / weights.sum()
            mean.append(shares @ v[own])
            sd.append(np.sqrt(shares @ (v[own] - mean[-1]) ** 2))
        return np.array([self.logs.max() + np.log(weights.sum() * (1 + (skip >= 0))), *mean, *sd])


def _converged(
    logp: LogDensity, peak: Peak, first: int, peaks: Sequence[Peak], least_points: int
) -> tuple[Grid, float]:
    order = np.roll(np.arange(len(peak.centre)), -first)
    # A triangular root of the covariance, by QR so that very unequal scales keep their digits.
    root = np.linalg.qr(peak.basis[order].T, mode="r").T
    basis = (root * np.sign(np.diag(root)))[np.argsort(order)]
    axes, grid = [np.arange(-7, 8) * 0.75] * len(order), None
    while True:
        grid = Grid.fill(logp, peak.centre, basis, axes, grid)
        floor, wider = grid.logs.max() - EDGE_DROP, []
        for i, v in enumerate(axes):
            profile, more = grid.profile(i), 0.75 * np.arange(1, len(v) // 4 + 1)
            before, after = (more[: len(more) * (profile[end] > floor)] for end in (0, -1))
            wider.append(np.concatenate([v[0] - before[::-1], v, v[-1] + after]))
        if max(np.abs(v).max() for v in wider) > FARTHEST:
            raise NoExactPath("the posterior does not die away, so it is improper or nearly so")
        if sum(map(len, wider)) == sum(map(len, axes)):
            break
        axes = wider
    spans = (np.flatnonzero(grid.profile(i) > floor)[[0, -1]] for i in range(len(axes)))
    trimmed = tuple(v[low - 1 : high + 2] for v, (low, high) in zip(axes, spans, strict=True))
    grid = Grid.fill(logp, peak.centre, basis, trimmed, grid).refined(logp, range(len(axes)))
    while True:
        # The change from the coarser rule bounds that rule's error, and so this finer one's.
        full = grid.summary()
        with np.errstate(all="ignore"):
            changes = [np.abs(grid.summary(i) - full).max() for i in range(len(axes))]
        if not np.isfinite(changes).all():  # all the weight is on points that are skipped
            raise NoExactPath("quadrature did not converge: the density has spikes or is noisy")
        coarse = (np.array(changes) >= TOLERANCE) | (grid.logs.size < least_points)
        # Both rules could step over the hole that a narrower peak's share leaves in this one's.
        for other in (other for other in peaks if other is not peak):
            coarse |= grid.steps_over(other)
        if not coarse.any():
            return grid, max(changes)
        grid = grid.refined(logp, np.flatnonzero(coarse).tolist())


class Curve(NamedTuple):
    """Masses at the points centre + scale × stretch(v)."""

    centre: float
    scale: float
    v: Array
    masses: Array


def tabulate(curves: Sequence[Curve], count: int, support: Bounds, error: float) -> Tabulated:
    """The distribution whose density is the sum of the curves', with about `count` knots from each."""
    from scipy.interpolate import make_interp_spline

    # Not quite as many from each, or curves that are alike would all bring the same knots.
    spaced = (np.linspace(v[0], v[-1], count + i % 16) for i, (_, _, v, _) in enumerate(curves))
    knots = [x.centre + x.scale * stretch(v)[0] for x, v in zip(curves, spaced, strict=True)]
    t = np.unique(np.concatenate(knots))
    density = np.zeros(len(t))
    for centre, scale, v, masses in curves:
        # Its root is about as smooth as its log, and stays finite where the density is 0.
        root = make_interp_spline(v, (masses / (v[1] - v[0])) ** 0.25, k=5, check_finite=False)
        at = CORE * np.arcsinh((t - centre) / scale / CORE)
        inside = (v[0] <= at) & (at <= v[-1])
        density[inside] += root(at[inside]) ** 4 / (scale * np.cosh(at[inside] / CORE))
    # The table should hold all the mass that the curves do.
    error = max(error, abs(np.trapezoid(density, t) - 1))
    if error > 100 * TOLERANCE:
        raise NoExactPath("quadrature did not converge: a marginal is too rough to tabulate")
    return Tabulated.of(0, t[None], density[None], support, error=error)


class Quadrature(NamedTuple):
    grids: list[list[Grid]]  # for each variable, a grid for each peak
    log_evidence: float
    error: float

    def nodes(self) -> tuple[Array, Array, Array]:
        """Points and weights that stand for the posterior; and weights on half of the points."""
        grids = self.grids[0]
        points = np.vstack([grid.points.reshape(grid.logs.size, -1) for grid in grids])
        weights = special.softmax(np.concatenate([grid.logs.ravel() for grid in grids]))
        odd = np.concatenate(
            [np.indices(grid.logs.shape).sum(axis=0).ravel() % 2 for grid in grids]
        )
        kept = weights > 1e-10
        weights, coarser = weights[kept], (weights * odd)[kept]
        return points[kept], weights / weights.sum(), coarser / coarser.sum()

    def refined(self, logp: LogDensity, which: Sequence[int]) -> "Quadrature":
        """With closer nodes along some axes, and only the grids that `nodes` needs."""
        grids = [
            g.refined(_share(logp, self._peaks, k), which) for k, g in enumerate(self.grids[0])
        ]
        return self._replace(grids=[grids])

    @property
    def _peaks(self) -> list[Peak]:
        return [Peak(grid.centre, grid.basis, 0) for grid in self.grids[0]]

    def marginal(self, variable: int, support: Bounds) -> Tabulated:
        curves = []
        for grid in self.grids[variable]:
            masses = np.exp(grid.logs - self.log_evidence).reshape(len(grid.logs), -1).sum(axis=1)
            curves.append(
                Curve(grid.centre[variable], grid.basis[variable, 0], grid.axes[0], masses)
            )
        # As many knots for every variable, and several between any two points of the finest grid.
        count = max(800, *(4 * len(grid.axes[0]) for grids in self.grids for grid in grids))
        return tabulate(curves, count, support, self.error)

    def draw(self, logp: LogDensity, size: int, rng: np.random.Generator) -> Array:
        """Exact draws, by rejection from the cells of the grids."""
        from scipy.ndimage import maximum_filter

        tops = [maximum_filter(grid.logs, size=3) + 0.1 for grid in self.grids[0]]
        shares = special.softmax(np.concatenate([top.ravel() for top in tops]))
        bounds, found = np.cumsum([0, *(top.size for top in tops)]), list[Array]()
        while (short := size - sum(len(points) for points in found)) > 0:
            cells = rng.choice(len(shares), short + 64, p=shares)
            for k, (grid, top) in enumerate(zip(self.grids[0], tops, strict=True)):
                own = cells[(bounds[k] <= cells) & (cells < bounds[k + 1])] - bounds[k]
                if not len(own):
                    continue
                index = np.array(np.unravel_index(own, top.shape)).T
                steps = np.array([v[1] - v[0] for v in grid.axes])
                v = [axis[0] for axis in grid.axes] + steps * (
                    index + rng.random(index.shape) - 0.5
                )
                u, slopes = stretch(v)
                points = grid.centre + u @ grid.basis.T
                logs = _share(logp, self._peaks, k)(points) + np.log(slopes * steps).sum(axis=1)
                logs += np.linalg.slogdet(grid.basis)[1] - top.ravel()[own]
                found.append(points[np.log(rng.random(len(own))) < logs])
        return rng.permutation(np.vstack(found))[:size]


def _share(logp: LogDensity, peaks: Sequence[Peak], own: int) -> LogDensity:
    """One peak's part of the density. The parts are smooth, and sum to the whole."""
    if len(peaks) == 1:
        return logp

    def part(points: Array) -> Array:
        claims = [
            -8 * np.log1p(p.distances(points) / 16) - np.linalg.slogdet(p.basis)[1] for p in peaks
        ]
        return logp(points) + special.log_softmax(4 * np.array(claims), axis=0)[own]

    return part


def integrate(logp: LogDensity, candidates: Array) -> Quadrature:
    """`candidates` are points that cover wherever a peak might be."""
    return integrate_around(logp, find_peaks(logp, candidates))


def integrate_around(logp: LogDensity, peaks: Sequence[Peak], least_points: int = 0) -> Quadrature:
    if len(peaks) > MOST_PEAKS:
        raise NoExactPath(f"the posterior has more than {MOST_PEAKS} peaks")
    shares, variables = (
        [_share(logp, peaks, k) for k in range(len(peaks))],
        range(len(peaks[0].centre)),
    )
    found = [
        [_converged(*pair, first, peaks, least_points) for pair in zip(shares, peaks, strict=True)]
        for first in variables
    ]
    grids = [[grid for grid, _ in own] for own in found]
    while True:
        # Each variable has grids of its own, so their integrals check one another.
        totals = [special.logsumexp([grid.summary()[0] for grid in own]) for own in grids]
        if np.ptp(totals) < 2 * TOLERANCE:
            errors = (error for own in found for _, error in own)
            return Quadrature(grids, float(np.mean(totals)), max(*errors, np.ptp(totals), 1e-6))
        grids = [
            [g.refined(x, variables) for g, x in zip(own, shares, strict=True)] for own in grids
        ]
