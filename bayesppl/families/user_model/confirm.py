"""Whatever is recognised in a user's graph is confirmed against the model's own density."""

from collections.abc import Sequence

import numpy as np
from pytensor.graph import Variable

from bayesppl.core.errors import ImpossibleEvidence
from bayesppl.core.inputs import Array
from bayesppl.distributions.discrete import Marginal
from bayesppl.distributions.parts import Part
from bayesppl.pymc_graph.density import Density
from bayesppl.pymc_graph.reader import Unreadable, Values

POINTS = 5


def confirm(
    density: Density, variables: list[Variable], parts: Sequence[Part], given: Values
) -> float:
    """The log evidence, if the parts' density is the model's own up to that constant."""
    rng, points = np.random.default_rng(0), {}
    for part in parts:
        for name, x in part.draw(POINTS, rng).items():
            # Pulled a little towards the middle, so that none rounds onto a boundary.
            is_float = x.dtype.kind == "f"
            points[name] = (3 * x + typical(part.distributions[name])) / 4 if is_float else x
    inner = each_point({rv: points[rv.name] for rv in variables})
    logps = np.array([density.at({**given, **point}) for point in inner])
    if np.all(logps == -np.inf):
        name = variables[0].name
        raise ImpossibleEvidence(f"The observations that bear on {name} are impossible.")
    gaps = logps - sum(part.log_density(points) for part in parts)
    if not np.ptp(gaps) < 1e-3 + 1e-6 * np.abs(logps).max():
        raise Unreadable("what was recognised does not match the model's own log probability")
    return float(np.median(gaps))


def typical(dist: Marginal) -> Array:
    """The mean, or the mode where there is no mean."""
    return np.asarray(mean if np.isfinite(mean := dist.mean()).all() else dist.mode())


def each_point(values: Values) -> list[Values]:
    """Values with the points on their first axis, a point at a time."""
    rows = zip(*values.values(), strict=True)
    return [dict(zip(values, map(np.asarray, row), strict=True)) for row in rows]
