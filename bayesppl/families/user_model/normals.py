"""Normal variables that enter the means of Normals linearly, and so are jointly Normal."""

import math
from functools import cached_property

import numpy as np
import pymc as pm
from pytensor.graph import Variable

from bayesppl.analytic.linear_gaussian import LinearGaussian, compressed
from bayesppl.core.inputs import Array
from bayesppl.core.memory import check_memory
from bayesppl.pymc_graph.density import Batched
from bayesppl.pymc_graph.reader import Reader, Unreadable, Values, family, parameters

Uses = dict[Variable, set[Variable]]  # the free variables in each term

NORMAL_PRIORS = (pm.Normal, pm.Flat)
MOST_COEFFICIENTS = 2000
STEP = 2.0**40  # long, so that a large constant costs no digits


class LinearNormals:
    """Every Normal term says that an affine function of the variables is noise of known sd."""

    def __init__(self, reader: Reader, variables: list[Variable], uses: Uses) -> None:
        if (size := sum(map(reader.size, variables))) > MOST_COEFFICIENTS:
            raise Unreadable(f"it has {size:,} Normal elements; the limit is {MOST_COEFFICIENTS:,}")
        self.reader, self.variables = reader, variables
        self.shapes = {rv.name: (reader.shape(rv), reader.coords(rv)) for rv in variables}
        self.terms = [x for x in uses if family(x) is pm.Normal and uses[x].intersection(variables)]

    @cached_property
    def _residuals(self) -> list["_Residuals"]:
        return [_Residuals(self.reader, term, self.variables) for term in self.terms]

    def part(self, given: Values) -> LinearGaussian:
        """Their posterior, with the other variables at these values."""
        return LinearGaussian(self.shapes, [x.rows(given) for x in self._residuals])


class _Residuals:
    """A Normal term's mean less its value, as an affine function of some variables."""

    def __init__(self, reader: Reader, term: Variable, variables: list[Variable]) -> None:
        self.reader, (mean, self.sigma) = reader, parameters(term)
        self.outer = list(reader.uses([mean]) - {*variables})
        self.shape = reader.shape(term) if term in reader.free else reader.constant(term).shape
        ends = np.cumsum([reader.size(rv) for rv in variables])
        count = int(ends[-1])
        needed = 32 * math.prod(self.shape) * count  # the solver holds a few copies
        check_memory(needed, f"the {count:,} coefficients of {term.name}")
        # One point for each element, with that element alone moved; and last the origin.
        steps = zip(variables, np.split(STEP * np.eye(count + 1, count), ends, 1), strict=False)
        self.points = {rv: x.reshape(len(x), *reader.shape(rv)) for rv, x in steps}
        self.function = Batched.of(reader, mean - term, [*variables, *self.outer])

    def rows(self, given: Values) -> Array:
        """A row for each element: its coefficients and then its constant, over its sd."""
        sigma = np.asarray(self.reader.value(self.sigma, given), dtype=float)
        if sigma.size == 1 and not self.outer:
            return self._compressed / sigma.item()
        rows = self._unscaled(given) if self.outer else self._fixed
        return rows / np.broadcast_to(sigma, self.shape).reshape(-1, 1)

    @cached_property
    def _fixed(self) -> Array:
        return self._unscaled({})

    @cached_property
    def _compressed(self) -> Array:
        return compressed(self._unscaled({}))

    def _unscaled(self, given: Values) -> Array:
        count = len(next(iter(self.points.values())))
        outer = {rv: np.broadcast_to(given[rv], (count, *np.shape(given[rv]))) for rv in self.outer}
        residuals = self.function(self.points | outer)[0].reshape(count, -1)
        return np.vstack([(residuals[:-1] - residuals[-1]) / STEP, residuals[-1]]).T
