"""A density's integral, from grids around its peaks that are refined until they agree."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
from scipy import special

from bayesppl.analytic.quadrature.grid import (
    CORE,
    NOT_CONVERGED,
    Grid,
    covering,
    means_and_sds,
    stretch,
    unstretch,
)
from bayesppl.analytic.quadrature.modes import MOST_PEAKS, LogDensity, Peak, find_peaks
from bayesppl.core.errors import NoExactPath
from bayesppl.core.inputs import Array
from bayesppl.distributions.tabulated import Bounds, Tabulated

TOLERANCE = 1e-4  # in standard deviations, and in log evidence
TOLERANCE_IN_FOUR = 1e-3  # variables
# In three variables or more, halving an axis may change this much if the grids agree all the same.
LOOSE = 300  # times the tolerance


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
    # (rule, n): weights on half of the points, whose answers show the error. First every other
    # point as on a chessboard, and then every other slice along each axis.
    coarser: Array
    error: float  # of the integral

    @classmethod
    def of(cls, points: Array, weights: Array, error: float) -> "Nodes":
        """Those that stand in no grid."""
        return cls(points, weights, weights[None], error)

    @classmethod
    def alone(cls, error: float = 0.0) -> "Nodes":
        """The one node of an integral over no variable."""
        return cls.of(np.empty((1, 0)), np.ones(1), error)


def _nodes(grids: Sequence[Grid], least_weight: float, error: float) -> Nodes:
    total = special.logsumexp([grid.summary()[0] for grid in grids])
    columns = []
    for grid in grids:
        at = np.flatnonzero(grid.logs > total + np.log(least_weight))
        index = np.array(np.unravel_index(at, grid.logs.shape))
        odd = np.vstack([index.sum(axis=0), index]).T % 2
        columns.append((grid.located(grid.even(at))[0], grid.logs.flat[at], odd))
    points, logs, odd = map(np.concatenate, zip(*columns, strict=True))
    weights = special.softmax(logs)
    return Nodes(points, weights, weights * odd.T / (weights @ odd)[:, None], error)


class Quadrature(NamedTuple):
    """A density's integral, and the grids that gave it."""

    grids: list[list[Grid]]  # for each variable, a grid for each peak
    log_evidence: float
    error: float  # in standard deviations, and in log evidence

    def nodes(self, least_weight: float = 1e-10) -> Nodes:
        return _nodes(self.grids[0], least_weight, self.error)

    def refined(self, logp: LogDensity, which: Sequence[int]) -> "Quadrature":
        """With closer nodes along some axes, and only the grids that `nodes` needs."""
        peaks = [Peak(grid.centre, grid.basis, 0) for grid in self.grids[0]]
        shares = (_share(logp, peaks, k) for k in range(len(peaks)))
        grids = [x.refined(share, which) for x, share in zip(self.grids[0], shares, strict=True)]
        return self._replace(grids=[grids])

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

    def draw(self, size: int, rng: np.random.Generator) -> Array:
        """Independent draws, by rejection from the cells of the grids."""
        from scipy.ndimage import maximum_filter

        grids, accepted = self.grids[0], list[Array]()
        tops = [maximum_filter(grid.logs, size=3) + 0.1 for grid in grids]  # bounds on each cell
        shares = special.softmax(logs := np.concatenate([top.ravel() for top in tops]))
        starts = np.cumsum([0, *(top.size for top in tops)])
        tries = np.exp(special.logsumexp(logs) - self.log_evidence)
        while (short := size - sum(map(len, accepted))) > 0:
            chosen = rng.choice(len(shares), min(int(tries * short), 2**20) + 64, p=shares)
            for k, (grid, top) in enumerate(zip(grids, tops, strict=True)):
                cells = chosen[(starts[k] <= chosen) & (chosen < starts[k + 1])] - starts[k]
                v = grid.even(cells) + grid.steps * rng.uniform(-0.5, 0.5, (len(cells), top.ndim))
                bounds = np.exp(top.flat[cells] - grid.logs.max())
                kept = bounds * rng.random(len(cells)) < grid.weights_at(v)
                accepted.append(grid.located(v[kept])[0])
        return rng.permutation(np.vstack(accepted))[:size]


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
    """From known peaks, with at least `least_points` in each grid.

    The change on leaving out every other point bounds the coarser rule's error, and is far above
    the finer one's. So where points are dear, the error is how far the variables' grids differ.
    """
    if len(peaks) > MOST_PEAKS:
        raise NoExactPath(f"the posterior has more than {MOST_PEAKS} peaks")
    variables, shares = len(peaks[0].centre), [_share(logp, peaks, k) for k in range(len(peaks))]
    tolerance = TOLERANCE if variables < 4 else TOLERANCE_IN_FOUR
    allowed = np.full(variables, tolerance * (1 if variables < 3 else LOOSE))
    allowed[0] = min(allowed[0], 30 * tolerance)  # a marginal along it is off by a tenth of this

    def converged(grid: Grid, k: int) -> Grid:
        while True:
            coarse = (grid.changes >= allowed) | (grid.logs.size < least_points)
            # Both rules could step over the hole that a narrower peak's share leaves in this one's.
            for other in (*peaks[:k], *peaks[k + 1 :]):
                coarse |= grid.steps_over(other)
            if not coarse.any():
                return grid
            grid = grid.refined(shares[k], np.flatnonzero(coarse).tolist())

    pairs, axes = list(zip(shares, peaks, strict=True)), range(variables)
    grids = [[covering(share, peak, first) for share, peak in pairs] for first in axes]
    if variables < 3:
        grids = [[x.refined(shares[k], axes) for k, x in enumerate(row)] for row in grids]
    while True:
        grids = [[converged(grid, k) for k, grid in enumerate(row)] for row in grids]
        summaries = np.array([_summary(row, grids[0][0]) for row in grids])
        changes = np.max([grid.changes for row in grids for grid in row], axis=0)
        if (gap := np.ptp(summaries, axis=0).max()) < 2 * tolerance:
            error = max(1e-6, gap, changes.max() if variables < 3 else changes[0] / 10)
            return Quadrature(grids, float(summaries[:, 0].mean()), error)
        if changes.max() > tolerance:
            allowed = np.minimum(allowed, changes.max() / 4)
        else:
            grids = [[x.refined(shares[k], axes) for k, x in enumerate(row)] for row in grids]


def _summary(grids: Sequence[Grid], frame: Grid) -> Array:
    """The log integral; and the variables' means and sds, on the even scale of one `frame`."""
    points, weights, *_ = _nodes(grids, 1e-12, 0)
    even = unstretch((points - frame.centre) / np.linalg.norm(frame.basis, axis=1))
    total = special.logsumexp([grid.summary()[0] for grid in grids])
    return np.append(total, means_and_sds(even, weights))
