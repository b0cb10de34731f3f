"""The distributions of functions of several variables of a quadrature, such as a simplex's shares.

No grid runs along such a function. So the grids' splines are weighed at quasi-random points.
"""

from collections.abc import Callable
from dataclasses import replace

import numpy as np
from scipy import special

from bayesppl.analytic.quadrature.grid import Grid
from bayesppl.analytic.quadrature.integral import Quadrature
from bayesppl.core.inputs import Array
from bayesppl.distributions.tabulated import Bounds, Tabulated, settled_moments

POINTS_LOG2 = 16  # in each of two independent sets, whose difference shows the error
LEVELS = np.linspace(-6, 6, 161)  # of the knots, as Normal quantiles


class Scatter:
    """Weighted points that stand for the posterior far more finely than its nodes do."""

    def __init__(self, quadrature: Quadrature) -> None:
        self.nodes = quadrature.nodes(least_weight=1e-30)
        grids, total = quadrature.grids[0], quadrature.log_evidence
        sets = [_scattered(grid, total, seed) for seed in (0, 1) for grid in grids]
        self.points, weights = map(np.concatenate, zip(*sets, strict=True))
        self.weights = weights / weights.sum()
        # The weights of the first set less those of the second, halved.
        self.contrast = np.concatenate([x / x.sum() for x in np.split(weights, 2)]) / 2
        self.contrast[len(weights) // 2 :] *= -1

    def distribution(self, function: Callable[[Array], Array], support: Bounds) -> Tabulated:
        """Of each element of `function`, which maps points to values shaped (point, ...)."""
        values, at_nodes = function(self.points), function(self.nodes.points)
        columns = zip(*(x.reshape(len(x), -1).T for x in (values, at_nodes)), strict=True)
        dists = [self._tabulated(one, other, support) for one, other in columns]
        return Tabulated.stack(dists, values.shape[1:], {})

    def _tabulated(self, values: Array, at_nodes: Array, support: Bounds) -> Tabulated:
        order, node_order = np.argsort(values), np.argsort(at_nodes)
        values, weights = values[order], self.weights[order]
        below = np.cumsum(weights) - weights / 2
        t = support.forward(values).clip(*support.resolved)
        knots = np.interp(levels := special.ndtr(LEVELS), below, t)
        knots += 4 * np.arange(len(knots)) * np.spacing(np.abs(knots) + 1e-300)  # to part any ties
        density = np.exp(-(LEVELS**2) / 2) / np.sqrt(2 * np.pi) / np.gradient(knots, LEVELS)
        moments = settled_moments(at_nodes[None, node_order], self.nodes.weights[None, node_order])
        dist = Tabulated(0, knots[None], levels[None], density[None], moments, support)
        missed = np.abs(dist.cdf(values[::16]) - below[::16]).max()
        noise = np.abs(np.cumsum(self.contrast[order])).max()
        error = np.nan_to_num(np.max([self.nodes.error, 2.5 * missed, 2.5 * noise]), nan=1)
        return replace(dist, error=float(error))


def _scattered(grid: Grid, log_evidence: float, seed: int) -> tuple[Array, Array]:
    """Sobol points, spread over the grid's box as a Cauchy is; and their weights."""
    from scipy.stats import qmc

    means, sds = np.split(grid.summary()[1:], 2)
    low, high = np.arctan((np.array([v[[0, -1]] for v in grid.axes]).T - means) / sds)
    angles = low + (high - low) * qmc.Sobol(len(means), rng=seed).random_base2(POINTS_LOG2)
    v = means + sds * np.tan(angles)
    volumes = np.prod((high - low) * sds / np.cos(angles) ** 2 / grid.steps, axis=1)
    return grid.located(v)[0], grid.weights_at(v) * volumes * np.exp(grid.logs.max() - log_evidence)
