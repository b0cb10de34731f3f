"""Whatever is recognised in a user's graph is confirmed against the model's own density."""

import numpy as np
from pytensor.graph import Variable

from bayesppl.core.errors import ImpossibleEvidence
from bayesppl.core.inputs import Array
from bayesppl.distributions.discrete import Marginal
from bayesppl.distributions.parts import Part
from bayesppl.pymc_graph.density import Density
from bayesppl.pymc_graph.reader import Unreadable, Values, some_points

POINTS = 5
MISMATCH = "what was recognised does not match the model's own log probability"


def confirm(density: Density, variables: list[Variable], part: Part) -> float:
    """The log evidence, if the part's density is the model's own up to that constant."""
    points = part.draw(POINTS, np.random.default_rng(0))
    return constant_gap(
        density, {rv: points[rv.name] for rv in variables}, part.log_density(points)
    )


def constant_gap(density: Density, values: Values, logs: Array) -> float:
    """The same, from log densities at some values, which have the points on their first axis."""
    logps = np.array([density.at(some_points(values, i)) for i in range(len(logs))])
    if np.all(logps == -np.inf):
        name = next(iter(values)).name
        raise ImpossibleEvidence(f"The observations that bear on {name} are impossible.")
    with np.errstate(invalid="ignore"):
        if not np.ptp(gaps := logps - logs) < 1e-3 + 1e-6 * np.abs(logps).max():
            raise Unreadable(MISMATCH)
    return float(np.median(gaps))


def typical(dist: Marginal) -> Array:
    """The mean, or the mode where there is no mean."""
    mean = np.asarray(dist.mean())
    return mean if np.isfinite(mean).all() else np.where(np.isfinite(mean), mean, dist.mode())
