"""Finding the coordinates along which a log density jumps, or departs from its stated gradient."""

import numpy as np

from bayesppl.core.inputs import Array
from bayesppl.verdict.identities.moves import ContinuousBlock

STEP = (
    0.03  # in conditional sds: a smooth density is straight over it, and 2% of draws cross an edge
)
LEAST_JUMP = 0.15  # in logs. A kink shows less, and a smaller jump moves too little mass to matter
MOST_TRACED = 256


def jumping(block: ContinuousBlock, gradient: Array, unit: Array) -> Array:
    """From small steps in all the coordinates at once. Where the change in log p is not what the
    gradient says, halving the set of coordinates leads to the one at fault."""
    with np.errstate(divide="ignore"):
        lengths = STEP * np.minimum(unit, 0.67 / np.median(np.abs(gradient), axis=0))
    steps = lengths * np.random.default_rng(0).choice([-1.0, 1.0], gradient.shape)

    def departures(steps: Array, rows: Array | slice) -> tuple[Array, Array]:
        """From the straight line, and the second difference."""
        up, down = (np.maximum(block.log_ratios(way * steps, rows), -1e100) for way in (1, -1))
        return np.abs(up - down - 2 * (gradient[rows] * steps).sum(axis=1)), np.abs(up + down)

    rows = np.flatnonzero(departures(steps, slice(None))[0] > LEAST_JUMP)
    if not len(rows := rows[:: len(rows) // MOST_TRACED + 1]):
        return rows
    steps, at = steps[rows], np.arange(len(unit))
    low, high = np.zeros((len(rows), 1), int), np.full((len(rows), 1), len(unit))
    while np.any(high - low > 1):
        middle = (low + high) // 2
        left, right = (
            departures(steps * ((start <= at) & (at < stop)), rows)[0][:, None]
            for start, stop in ((low, middle), (middle, high))
        )
        low, high = np.where(left > right, low, middle), np.where(left > right, middle, high)
    gap, bend = departures(steps * (at == low), rows)
    # The neck of a funnel departs from the line too, but bends far more than it departs.
    return np.unique(low[(gap > LEAST_JUMP) & (gap > bend / 2), 0])
