"""A variable's distribution when its closed form holds only given others that quadrature integrates over."""

from collections.abc import Sequence
from typing import Any

import numpy as np

from bayesppl.analytic.quadrature.grid import CORE, stretch
from bayesppl.core.inputs import Array
from bayesppl.distributions.base import Continuous
from bayesppl.distributions.tabulated import Bounds, Tabulated

KNOTS = 161


def mixed_distribution(
    dists: Sequence[Continuous], weights: Array, other_weights: Array, error: float
) -> Tabulated:
    """The mixture of like distributions. `other_weights` is a coarser rule, whose answer shows the error."""
    first, bounds = dists[0], Bounds(*dists[0].support)
    values = {
        name: np.array([np.ravel(getattr(x, name)) for x in dists]).T for name in first.parameters
    }
    tables = []
    for element in range(first.size):
        dist: Any = type(first)(**{name: x[element] for name, x in values.items()})
        tails = np.minimum(1e-9 / weights, 0.1)
        levels = np.array([tails, 0 * tails + 0.25, 0 * tails + 0.75, 1 - tails])
        lowest, lower, upper, highest = bounds.opened(dist.ppf(levels)).clip(*bounds.resolved)
        centre = weights @ (lower + upper) / 2
        scale = 1 / (weights @ (1 / (upper - lower + np.abs(lower + upper - 2 * centre) + 1e-300)))
        ends = CORE * np.arcsinh((np.array([lowest.min(), highest.max()]) - centre) / scale / CORE)
        knots = centre + scale * stretch(np.linspace(*ends, KNOTS))[0]
        x, log_slope = bounds.closed(knots[:, None])
        below = dist.cdf(x)
        mean = weights @ dist.mean()
        moments = [mean, weights @ (dist.var() + (dist.mean() - mean) ** 2)]
        density = np.exp(dist.logpdf(x) + log_slope) @ weights
        tables.append(
            (
                knots,
                below @ weights,
                density,
                moments,
                np.abs(below @ (weights - other_weights)).max(),
            )
        )
    knots, cumulative, density, moments, gaps = map(np.array, zip(*tables, strict=True))
    rows = np.arange(first.size).reshape(first.shape)
    rough = Tabulated.of(rows, knots, density, bounds)
    # The table's own tails say whether each moment exists; the components give it more exactly.
    moments = np.where(np.isnan(rough.moments), np.nan, [*moments.T, rough.moments[2]])
    error = max(error, 2.5 * gaps.max(), 1e-4)
    return Tabulated(
        rows, knots, cumulative, density, moments, bounds, coords=first.coords, error=error
    )
