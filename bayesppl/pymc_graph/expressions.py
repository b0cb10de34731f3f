"""Pieces of a model's graph, such as a distribution's parameters, at many points at once."""

import numpy as np
from pytensor.graph import Variable

from bayesppl.core.inputs import Array
from bayesppl.pymc_graph.density import Batched
from bayesppl.pymc_graph.reader import Reader, Values, count_points


def padded(values: Array, ndim: int) -> Array:
    """With new axes after the first, so that `ndim` follow it."""
    return np.expand_dims(values, tuple(range(1, ndim + 2 - values.ndim)))


class Expression:
    """One expression of some free variables."""

    def __init__(self, reader: Reader, variable: Variable) -> None:
        self.reader, self.variable, self.uses = reader, variable, reader.uses([variable])
        self._batched: Batched | None = None

    @property
    def work_done(self) -> float:
        return self._batched.work_done if self._batched else 0.0

    def at(self, points: Values, fixed: Values | None = None) -> Array:
        """With the points on the first axis, or one entry there if they make no difference.

        `fixed` has the values that all the points share.
        """
        fixed = fixed or {}
        if self.uses.isdisjoint(points):
            return np.asarray(self.reader.value(self.variable, fixed))[None]
        self._batched = self._batched or Batched.of(self.reader, self.variable, self.uses)
        count = count_points(points)
        shared = {rv: np.broadcast_to(x, (count, *np.shape(x))) for rv, x in fixed.items()}
        return self._batched({**points, **shared})[0]
