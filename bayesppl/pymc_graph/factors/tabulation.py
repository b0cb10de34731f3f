"""The general way to factors: a term's own log probability, at every joint state of what it uses.

Elements that never meet in one factor share a *colour* and change together, so a vector of
independent terms costs no more evaluations than one of them.
"""

import math
from collections.abc import Mapping
from itertools import product

import numpy as np
from pytensor.graph.basic import Variable
from pytensor.graph.traversal import ancestors

from bayesppl.core.inputs import Array
from bayesppl.factors.graph import Factor
from bayesppl.pymc_graph.dependence import Ragged, colour, footprint, merged
from bayesppl.pymc_graph.factors.model_factors import (
    SUM_TOLERANCE,
    DependentTerm,
    FactorCollector,
    Latent,
    TermLogp,
)
from bayesppl.pymc_graph.parameter_checks import checked_by_element
from bayesppl.pymc_graph.reader import Unreadable, evaluate
from bayesppl.pymc_graph.stability import stabilised

MOST_EVALUATIONS = 2**15  # of one term's expression, to fill its tables
MOST_VALUES = 2**26


def tabulate_term(
    collector: FactorCollector,
    term: Variable,
    logp: Variable,
    latents: Mapping[Variable, Latent],
    others: Mapping[Variable, Array],
) -> None:
    """Adds its factors. `others` are the other free variables; both are keyed by value variable."""
    inputs = set(ancestors([logp]))
    used = {x: latent for x, latent in latents.items() if x in inputs}
    others = {x: value for x, value in others.items() if x in inputs}
    logp, footprints = _footprints(logp, used, others)
    if not len(footprints):
        return
    tables = _TermTables(term, footprints, used, collector.cards)
    stable = stabilised(logp)
    logs = tables.tabulate(lambda given: evaluate(stable, {**others, **given}))
    if not np.all(logs < np.inf):
        raise Unreadable(f"the log probability of {term.name} is NaN or +inf at some states")
    offset = collector.add_table(logs)
    if others:
        collector.dependent.append(DependentTerm(offset, logp, tables.tabulate))
    # A count that was cut off is no conditional distribution, since it does not sum to 1.
    own = (x.elements for x in latents.values() if x.rv is term and not x.is_cut_off)
    children = next(own, range(0))
    for factor in tables.factors:
        variables, child = factor.variables, -1
        if axes := tuple(axis for axis, element in enumerate(variables) if element in children):
            sums = np.exp(factor.view(collector.cards, logs)).sum(axis=axes)
            is_one = abs(sums - 1) < 2 * SUM_TOLERANCE
            if not np.all(is_one | (sums == 0)):  # 0 is for parameters that are invalid
                raise Unreadable(f"the probabilities of the states of {term.name} do not sum to 1")
            child = variables[axes[0]] if len(axes) == 1 and is_one.all() and not others else -1
        collector.factors.append(Factor(offset + factor.offset, factor.scope, child))


class _TermTables:
    """A table for each distinct footprint among a term's elements, with an axis for each colour."""

    def __init__(
        self, term: Variable, footprints: Array, used: Mapping[Variable, Latent], cards: list[int]
    ) -> None:
        distinct, table_of = np.unique(footprints, axis=0, return_inverse=True)
        scopes = [[element for element in row if element >= 0] for row in distinct.tolist()]
        colours = colour(scopes)
        self.shape = shape = [0] * (max(colours.values(), default=-1) + 1)
        for element, axis in colours.items():
            shape[axis] = max(shape[axis], cards[element])
        size = math.prod(shape)
        if size > MOST_EVALUATIONS or size * len(scopes) > MOST_VALUES:
            raise Unreadable(f"{term.name} joins too many states of discrete variables")
        strides = [math.prod(shape[axis + 1 :]) for axis in range(len(shape))]
        self.factors = [
            Factor(number * size, tuple((element, strides[colours[element]]) for element in scope))
            for number, scope in enumerate(scopes)
        ]
        self.used, self.table_of, self.states = used, table_of.ravel(), np.zeros(len(cards), int)
        self.elements, self.axes = list(colours), np.array(list(colours.values()), int)
        self.last_states = np.array(cards, int)[self.elements] - 1

    def tabulate(self, logp: TermLogp) -> Array:
        """The tables, end to end."""
        logs = np.empty((len(self.factors), math.prod(self.shape)))
        for column, cell in enumerate(product(*map(range, self.shape))):
            states = np.array(cell, int)[self.axes]
            self.states[self.elements] = np.minimum(states, self.last_states)
            values = logp({x: latent.value(self.states) for x, latent in self.used.items()})
            logs[:, column] = np.bincount(self.table_of, np.ravel(values), len(logs))
        return logs.ravel()


def _footprints(
    logp: Variable, used: Mapping[Variable, Latent], others: Mapping[Variable, Array]
) -> tuple[Variable, Array]:
    """An expression with the same total, and the padded footprint of each of its elements."""
    steps = {x: np.full(v.shape, v.lowest, v.rv.dtype) for x, v in used.items()} | {**others}
    evaluate(logp, steps)
    split = checked_by_element(logp, steps)
    size = np.size(evaluate(split, steps))
    marks = {x: np.array(v.elements, dtype=int).reshape(*v.shape, 1) for x, v in used.items()}
    marks |= {x: np.full((*np.shape(value), 1), -1) for x, value in others.items()}
    try:
        joined = footprint(split, steps, marks)
    except Ragged:
        return logp.sum(), merged([marks[x] for x in used])[None]
    if joined is None:
        return split, np.full((size, 1), -1)
    return split, joined.reshape(size, joined.shape[-1])
