"""Gaussian variables that enter the means of Gaussians linearly, and so are jointly Normal."""

from functools import cached_property

import numpy as np
from pytensor.graph import Variable
from scipy import sparse

from bayesppl.analytic.linear_gaussian import Equations, Gaussians
from bayesppl.families.user_model.summing.residuals import Residuals
from bayesppl.families.user_model.summing.unknowns import Unknowns
from bayesppl.pymc_graph.gaussians import Noise
from bayesppl.pymc_graph.reader import Reader, Unreadable, Values, count_points

MOST_UNKNOWNS = 200_000


class LinearNormals:
    """Every Gaussian term says that an affine function of the variables is standard noise."""

    def __init__(
        self, reader: Reader, variables: list[Variable], noises: list[Noise], start: Values
    ) -> None:
        """`start` is one ordinary point of the other variables, if there are any."""
        if (size := sum(map(reader.size, variables))) > MOST_UNKNOWNS:
            raise Unreadable(f"it has {size:,} Normal elements; the limit is {MOST_UNKNOWNS:,}")
        self.unknowns, self._once = Unknowns(reader, variables), not start
        self.terms = [Residuals(reader, noise, self.unknowns, start) for noise in noises]
        self.work_done = 0.0

    @cached_property
    def equations(self) -> Equations:
        patterns = [sparse.csr_array((0, self.unknowns.size)), *(x.pattern for x in self.terms)]
        return Equations(sparse.vstack(patterns, "csr"), self._once)

    @property
    def footprint(self) -> int:
        """The values that one point needs."""
        return self.equations.footprint + sum(term.footprint for term in self.terms)

    def given(self, outer: Values) -> Gaussians:
        """Their distribution at each of these values of the other variables."""
        count, patterns = count_points(outer), [term.pattern for term in self.terms]
        rows = [(np.empty((1, 0)),) * 2, *(term.rows(outer) for term in self.terms)]
        if any(term.pattern is not x for term, x in zip(self.terms, patterns, strict=True)):
            vars(self).pop("equations", None)
        coefficients, constants = (
            np.hstack([np.broadcast_to(x, (count, x.shape[1])) for x in pieces])
            for pieces in zip(*rows, strict=True)
        )
        self.work_done += count * (self.equations.work + 8 * self.footprint)
        return self.equations.solved(coefficients, constants)
