"""What quadrature and importance sampling need of the variables that they leave."""

from collections.abc import Mapping

import numpy as np
from pytensor.graph import Variable

from bayesppl.analytic.quadrature.integral import Nodes
from bayesppl.core.errors import NoExactPath
from bayesppl.core.inputs import Array
from bayesppl.distributions.discrete import Marginal
from bayesppl.distributions.parts import Draws
from bayesppl.families.user_model.component import Component
from bayesppl.pymc_graph.reader import Values

MOST_KEPT_VALUES = 2**25  # of the conditional distributions at all the nodes


class BeyondFloats(NoExactPath):
    """No other way of summing would do better."""

    def __init__(self) -> None:
        super().__init__("it has mass beyond what floats resolve, so may be improper")


class SummedOut:
    """This one sums out nothing.

    `outer` has the values of the other variables, with the points on the first axis. It is empty
    if there are no others, and then stands for one point.
    """

    points_per_dimension = 1024  # that the search for peaks can afford
    most_scan_density = 32  # points for each of those, along one parameter
    overhead = 0.0  # work so far that does not grow with the number of points

    def __init__(self, component: Component) -> None:
        self.reader, self.density = component.reader, component.density()
        self.variables: list[Variable] = []

    @property
    def work_done(self) -> float:
        """So far, in operations on single numbers."""
        return self.density.work_done

    def log_marginal(self, outer: Values) -> Array:
        """The log density at each point, with these variables summed out."""
        return self.density(outer)

    def confirm(self, outer: Values, weights: Array) -> float:
        """The error of `log_marginal` at points with these weights. It refuses if that is wrong."""
        return 0.0

    def check_impossible(self, outer: Values, near: Values) -> None:
        """Refuses points that `log_marginal` gave no mass, unless the model gives them none.

        It is asked at a draw of these variables from `near`, as many points that do have mass.
        """
        drawn = self.draw(near, 1, np.random.default_rng(0))
        if np.isfinite(
            self.density({**{rv: drawn[rv.name] for rv in self.variables}, **outer})
        ).any():
            raise BeyondFloats

    def distributions(self, outer: Values, nodes: Nodes) -> Mapping[str, Marginal]:
        """Their marginal posteriors, where `outer` has the values at the nodes."""
        return {}

    def draw(self, outer: Values, each: int, rng: np.random.Generator) -> Draws:
        """So many draws of them for each point, point by point along the first axis."""
        return {}

    def overlooks(self, draws: Draws) -> bool:
        """Whether a sampler's draws show mass that was not summed."""
        return False


def check_kept(nodes: int, values: int) -> None:
    if nodes * values > MOST_KEPT_VALUES:
        raise NoExactPath(f"too many elements are summed out to mix them over {nodes:,} nodes")


def joined(batches: list[Draws]) -> dict[str, Array]:
    return {name: np.concatenate([x[name] for x in batches]) for name in batches[0]}
