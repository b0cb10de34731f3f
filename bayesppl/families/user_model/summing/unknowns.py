"""The elements of some Gaussian variables, as a linear function of free unknowns."""

import math
from functools import reduce
from itertools import accumulate, pairwise

import numpy as np
from pytensor.graph import Variable
from scipy import sparse

from bayesppl.core.inputs import Array
from bayesppl.pymc_graph.gaussians import zero_sum_axes
from bayesppl.pymc_graph.reader import Reader, Values


class Unknowns:
    """The free directions of some variables, as one vector u. Their elements are basis @ u.

    Along an axis that sums to zero the elements are differences of unknowns, which keeps it sparse.
    """

    def __init__(self, reader: Reader, variables: list[Variable]) -> None:
        self.shapes = {rv: reader.shape(rv) for rv in variables}
        self.bases: dict[Variable, sparse.csr_array] = {}
        self.log_volume = 0.0  # by which the basis stretches the unknowns
        for rv, shape in self.shapes.items():
            tied = [axis % len(shape) for axis in zero_sum_axes(reader, rv)]
            axes = (
                sparse.eye_array(n, n - 1) - sparse.eye_array(n, n - 1, k=-1)
                if axis in tied
                else sparse.eye_array(n)
                for axis, n in enumerate(shape)
            )
            basis = reduce(lambda a, b: sparse.kron(a, b, "csr"), axes, sparse.eye_array(1))
            self.bases[rv] = sparse.csr_array(basis)
            self.log_volume += (
                sum(basis.shape[1] / (shape[i] - 1) * np.log(shape[i]) for i in tied) / 2
            )
        ends = [0, *accumulate(x.shape[1] for x in self.bases.values())]
        self.places = {rv: slice(*x) for rv, x in zip(variables, pairwise(ends), strict=True)}
        self.size, self.basis = ends[-1], sparse.block_diag(list(self.bases.values()), "csr")

    def values(self, u: Array) -> Values:
        """From unknowns shaped (n, size)."""
        return {rv: self.value(rv, u[:, at]) for rv, at in self.places.items()}

    def value(self, rv: Variable, own: Array) -> Array:
        return (own @ self.bases[rv].T).reshape(len(own), *self.shapes[rv])

    def split(self, elements: Array) -> Values:
        """By variable, from something of each element, shaped (n, element)."""
        ends = [*accumulate(map(math.prod, self.shapes.values()))]
        pieces = zip(self.shapes.items(), np.split(elements, ends[:-1], axis=1), strict=True)
        return {rv: x.reshape(len(x), *shape) for (rv, shape), x in pieces}
