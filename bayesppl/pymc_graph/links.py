"""Which discrete elements each element of a density's terms depends on."""

import numpy as np
from pytensor.graph import Variable
from scipy import sparse

from bayesppl.pymc_graph.density import Density
from bayesppl.pymc_graph.dependence import footprint
from bayesppl.pymc_graph.parameter_checks import checked_by_element
from bayesppl.pymc_graph.reader import Values, evaluate


def link_elements(density: Density, discrete: list[Variable], point: Values) -> sparse.csr_array:
    """Shaped (element of a term, discrete element). Any one `point` gives the terms their shapes.

    Call it before the density is evaluated. Unlinked elements are meant to change side by side, so
    it rewrites the terms in a way that one's invalid state does not rule out another's.
    """
    terms, inputs = density.terms, density.values
    steps = density.reader.data | {inputs[rv]: np.asarray(x, rv.dtype) for rv, x in point.items()}
    marks, size = {inputs[rv]: np.full((*np.shape(x), 1), -1) for rv, x in point.items()}, 0
    for rv in discrete:
        marks[inputs[rv]] = size + np.arange(np.size(point[rv])).reshape(*np.shape(point[rv]), 1)
        size += np.size(point[rv])
    edges, count = [], 0
    for i, term in enumerate(terms):
        evaluate(term, steps)
        term = terms[i] = checked_by_element(term, steps)
        length = np.size(evaluate(term, steps))
        if length and (joined := footprint(term, steps, marks)) is not None:
            rows, columns = np.nonzero((joined := joined.reshape(length, -1)) >= 0)
            edges.append([count + rows, joined[rows, columns]])
        count += length
    rows, elements = np.hstack(edges)
    return sparse.csr_array((np.ones(len(rows)), (rows, elements)), (count, size))
