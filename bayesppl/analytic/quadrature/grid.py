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
NOT_CONVERGED = "quadrature did not converge"


def stretch(v: Array) -> tuple[Array, Array]:
    """From the even scale to standard deviations; and the derivative."""
    return CORE * np.sinh(v / CORE), np.cosh(v / CORE)


def unstretch(u: Array) -> Array:
    """From standard deviations to the even scale."""
    return CORE * np.arcsinh(u / CORE)


def _log_cell(axes: Sequence[Array]) -> float:
    return sum(np.log(axis[1] - axis[0]) for axis in axes)


@dataclass(frozen=True)
class Grid:
    """Around one peak. One of the variables moves along the first axis, and along no other."""

    centre: Array
    basis: Array  # a point is centre + basis @ stretch(v)
    axes: tuple[Array, ...]  # the evenly spaced values of each v
    points: Array  # (*axes, d)
    logs: Array  # of the weights, which sum to this peak's part of the integral

    @classmethod
    def fill(cls, logp: LogDensity, frame: "Grid | Peak", axes: Sequence[Array]) -> "Grid":
        """With the centre and basis of `frame`. If that is a grid, its points are not redone."""
        centre, basis = frame.centre, frame.basis
        if np.prod([len(axis) for axis in axes]) > MOST_POINTS or len(axes[0]) > MOST_POINTS // 16:
            raise NoExactPath(f"{NOT_CONVERGED}: the density jumps, or has a narrow funnel")
        u, slopes = stretch(np.stack(np.meshgrid(*axes, indexing="ij"), axis=-1))
        points, logs = centre + u @ basis.T, np.full(u.shape[:-1], np.nan)
        if isinstance(frame, Grid):
            # The steps are 3/4 times a power of two, so shared points are equal to the last bit.
            pairs = zip(axes, frame.axes, strict=True)
            shared = [np.intersect1d(*pair, return_indices=True)[1:] for pair in pairs]
            new, old = (np.ix_(*side) for side in zip(*shared, strict=True))
            logs[new] = frame.logs[old] + _log_cell(axes) - _log_cell(frame.axes)
        if (left := np.isnan(logs)).any():
            cell = np.linalg.slogdet(basis)[1] + _log_cell(axes)
            logs[left] = logp(points[left]) + cell + np.log(slopes[left]).sum(axis=-1)
        return cls(centre, basis, tuple(axes), points, logs)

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

    def summary(self, skip: int = -1) -> Array:
        """The log integral, then the means and sds in this grid's units; from every other point
        along the axis `skip`, if one is given."""
        some = tuple(slice(None, None, 1 + (i == skip)) for i in range(self.logs.ndim))
        weights = np.exp(self.logs[some] - self.logs.max())
        # On the even scale, whose moments exist however heavy the tails.
        mean, sd = [], []
        for i, v in enumerate(axis[kept] for axis, kept in zip(self.axes, some, strict=True)):
            shares = np.moveaxis(weights, i, 0).reshape(len(v), -1).sum(axis=1) / weights.sum()
            mean.append(shares @ v)
            sd.append(np.sqrt(shares @ (v - mean[-1]) ** 2))
        return np.array([self.logs.max() + np.log(weights.sum() * (1 + (skip >= 0))), *mean, *sd])


def _covering(logp: LogDensity, peak: Peak, first: int) -> Grid:
    """A coarse grid that just holds a peak's mass, with the variable `first` on its first axis."""
    order = np.roll(np.arange(len(peak.centre)), -first)
    # A triangular root of the covariance, by QR so that very unequal scales keep their digits.
    root = np.linalg.qr(peak.basis[order].T, mode="r").T
    frame = peak._replace(basis=(root * np.sign(np.diag(root)))[np.argsort(order)])
    grid = Grid.fill(logp, frame, [np.arange(-7, 8) * 0.75] * len(order))
    while True:
        floor, wider = grid.logs.max() - EDGE_DROP, []
        for i, v in enumerate(grid.axes):
            profile, more = grid.profile(i), 0.75 * np.arange(1, len(v) // 4 + 1)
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


def _converged(
    logp: LogDensity, peaks: Sequence[Peak], k: int, first: int, least_points: int
) -> tuple[Grid, float]:
    """A grid for the share of peak `k`, refined until halving it changes little; and its error."""
    share, axes = _share(logp, peaks, k), range(len(peaks[k].centre))
    grid = _covering(share, peaks[k], first).refined(share, axes)
    while True:
        # The change from the coarser rule bounds that rule's error, and so this finer one's.
        full = grid.summary()
        with np.errstate(all="ignore"):
            changes = [np.abs(grid.summary(i) - full).max() for i in axes]
        if not np.isfinite(changes).all():  # all the weight is on points that are skipped
            raise NoExactPath(f"{NOT_CONVERGED}: the density has spikes or is noisy")
        coarse = (np.array(changes) >= TOLERANCE) | (grid.logs.size < least_points)
        # Both rules could step over the hole that a narrower peak's share leaves in this one's.
        for other in (*peaks[:k], *peaks[k + 1 :]):
            coarse |= grid.steps_over(other)
        if not coarse.any():
            return grid, max(changes)
        grid = grid.refined(share, np.flatnonzero(coarse).tolist())


class Curve(NamedTuple):
    """Masses at the points centre + scale × stretch(v)."""

    centre: float
    scale: float
    v: Array
    masses: Array


def tabulate(curves: Sequence[Curve], count: int, support: Bounds, error: float) -> Tabulated:
    """The sum of the curves, as a distribution with about `count` knots from each."""
    from scipy.interpolate import make_interp_spline

    # Not quite as many from each, or curves that are alike would all bring the same knots.
    spaced = (np.linspace(v[0], v[-1], count + i % 16) for i, (_, _, v, _) in enumerate(curves))
    knots = [x.centre + x.scale * stretch(v)[0] for x, v in zip(curves, spaced, strict=True)]
    t = np.unique(np.concatenate(knots))
    density = np.zeros(len(t))
    for centre, scale, v, masses in curves:
        # Its root is about as smooth as its log, and stays finite where the density is 0.
        root = make_interp_spline(v, (masses / (v[1] - v[0])) ** 0.25, k=5, check_finite=False)
        at = unstretch((t - centre) / scale)
        inside = (v[0] <= at) & (at <= v[-1])
        density[inside] += root(at[inside]) ** 4 / (scale * np.cosh(at[inside] / CORE))
    # The table should hold all the mass that the curves do.
    error = max(error, abs(np.trapezoid(density, t) - 1))
    if error > 100 * TOLERANCE:
        raise NoExactPath(f"{NOT_CONVERGED}: a marginal is too rough to tabulate")
    return Tabulated.of(0, t[None], density[None], support, error=error)


class Nodes(NamedTuple):
    """Points and weights that stand for the posterior."""

    points: Array  # (n, d)
    weights: Array
    coarser: Array  # weights on half of the points, whose answer shows the error
    error: float  # of the integral


class Quadrature(NamedTuple):
    """A density's integral, and the grids that gave it."""

    grids: list[list[Grid]]  # for each variable, a grid for each peak
    log_evidence: float
    error: float  # in standard deviations, and in log evidence

    def nodes(self) -> Nodes:
        grids = self.grids[0]
        points = np.vstack([grid.points.reshape(grid.logs.size, -1) for grid in grids])
        weights = special.softmax(np.concatenate([grid.logs.ravel() for grid in grids]))
        odd = np.hstack([np.indices(grid.logs.shape).sum(axis=0).ravel() % 2 for grid in grids])
        kept = weights > 1e-10
        weights, coarser = weights[kept], (weights * odd)[kept]
        return Nodes(points[kept], weights / weights.sum(), coarser / coarser.sum(), self.error)

    def refined(self, logp: LogDensity, which: Sequence[int]) -> "Quadrature":
        """With closer nodes along some axes, and only the grids that `nodes` needs."""
        return self._replace(grids=[_refined(logp, _peaks(self.grids[0]), self.grids[0], which)])

    def marginal(self, variable: int, support: Bounds) -> Tabulated:
        """The distribution of one variable, mapped from the whole line onto `support`."""
        curves = []
        for grid in self.grids[variable]:
            masses = np.exp(grid.logs - self.log_evidence).reshape(len(grid.logs), -1).sum(axis=1)
            centre, scale = grid.centre[variable], grid.basis[variable, 0]
            curves.append(Curve(centre, scale, grid.axes[0], masses))
        # As many knots for every variable, and several between any two points of the finest grid.
        count = max(800, *(4 * len(grid.axes[0]) for grids in self.grids for grid in grids))
        return tabulate(curves, count, support, self.error)

    def draw(self, logp: LogDensity, size: int, rng: np.random.Generator) -> Array:
        """Exact draws, by rejection from the cells of the grids."""
        from scipy.ndimage import maximum_filter

        grids, peaks = self.grids[0], _peaks(self.grids[0])
        tops = [maximum_filter(grid.logs, size=3) + 0.1 for grid in grids]  # bounds on each cell
        shares = special.softmax(np.concatenate([top.ravel() for top in tops]))
        starts, accepted = np.cumsum([0, *(top.size for top in tops)]), list[Array]()
        while (short := size - sum(map(len, accepted))) > 0:
            chosen = rng.choice(len(shares), short + 64, p=shares)
            for k, (grid, top) in enumerate(zip(grids, tops, strict=True)):
                cells = chosen[(starts[k] <= chosen) & (chosen < starts[k + 1])] - starts[k]
                if not len(cells):
                    continue
                index = np.array(np.unravel_index(cells, top.shape)).T
                offsets = grid.steps * (index + rng.random(index.shape) - 0.5)
                u, slopes = stretch([v[0] for v in grid.axes] + offsets)
                points = grid.centre + u @ grid.basis.T
                logs = _share(logp, peaks, k)(points) + np.log(slopes * grid.steps).sum(axis=1)
                logs += np.linalg.slogdet(grid.basis)[1] - top.ravel()[cells]
                accepted.append(points[np.log(rng.random(len(cells))) < logs])
        return rng.permutation(np.vstack(accepted))[:size]


def _peaks(grids: Sequence[Grid]) -> list[Peak]:
    return [Peak(grid.centre, grid.basis, 0) for grid in grids]


def _refined(
    logp: LogDensity, peaks: Sequence[Peak], grids: Sequence[Grid], which: Sequence[int]
) -> list[Grid]:
    return [grid.refined(_share(logp, peaks, k), which) for k, grid in enumerate(grids)]


def _share(logp: LogDensity, peaks: Sequence[Peak], k: int) -> LogDensity:
    """The part of the density that is peak `k`'s. The parts are smooth, and sum to the whole."""
    if len(peaks) == 1:
        return logp

    def part(points: Array) -> Array:
        claims = [
            -8 * np.log1p(p.distances(points) / 16) - np.linalg.slogdet(p.basis)[1] for p in peaks
        ]
        return logp(points) + special.log_softmax(4 * np.array(claims), axis=0)[k]

    return part


def integrate(logp: LogDensity, candidates: Array) -> Quadrature:
    """`candidates` are points that cover wherever a peak might be."""
    return integrate_around(logp, find_peaks(logp, candidates))


def integrate_around(logp: LogDensity, peaks: Sequence[Peak], least_points: int = 0) -> Quadrature:
    """From known peaks, with at least `least_points` in each grid."""
    if len(peaks) > MOST_PEAKS:
        raise NoExactPath(f"the posterior has more than {MOST_PEAKS} peaks")
    variables = range(len(peaks[0].centre))
    solved = [
        [_converged(logp, peaks, k, first, least_points) for k in range(len(peaks))]
        for first in variables
    ]
    grids = [[grid for grid, _ in row] for row in solved]
    error = max(1e-6, *(error for row in solved for _, error in row))
    while True:
        # Each variable has grids of its own, so their integrals check one another.
        totals = [special.logsumexp([grid.summary()[0] for grid in row]) for row in grids]
        if np.ptp(totals) < 2 * TOLERANCE:
            return Quadrature(grids, float(np.mean(totals)), max(error, np.ptp(totals)))
        grids = [_refined(logp, peaks, row, variables) for row in grids]
