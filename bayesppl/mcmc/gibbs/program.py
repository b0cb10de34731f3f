"""Blocks as flat arrays of steps, for the kernels.

A step draws one variable from a table with a row for each state of the variables that are drawn
before it. A row holds the cumulative probabilities of all states but the last and, in that last
place, the log of the row's total: the message to a later step.

The fields are unsigned, which spares every look-up a test for a negative index.
"""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from bayesppl.core.inputs import Array
from bayesppl.factors.graph import Factor, FactorGraph, Scope
from bayesppl.mcmc.gibbs.blocks import BlockGraph, Touching


def _record(fields: str) -> np.dtype:
    return np.dtype([(field, np.uint64) for field in fields.split()], align=True)


# A place in a table is its offset plus Σ stride × state[variable], over terms[start:stop].
TERM = _record("variable stride")
# A factor or a message that a step adds in. The stride is that of the step's own variable.
INPUT = _record("offset stride start stop")
# The offset and the terms lead to a row of its table, which sums inputs[first_input:last_input].
STEP = _record("variable card offset start stop first_input last_input")


class Program(NamedTuple):
    steps: Array  # of STEP records, each block's in the order of elimination
    inputs: Array  # of INPUT records
    terms: Array  # of TERM records
    blocks: Array  # the first step of each block, and one past the end
    size: int  # of the work array, which holds the graph's logs and then the steps' tables


class Sweep(NamedTuple):
    """What a sweep does: one partition in turn, the remaining varying blocks, then the fixed."""

    varying: Program  # the blocks whose tables are computed at every sweep
    turns: Array  # the first varying block of each partition, then of the remainder, then the end
    fixed: Program  # the blocks whose tables never change
    fixed_tables: Array  # their work array, filled once and shared by the chains
    cards: Array


class ProgramBuilder:
    def __init__(self, graph: FactorGraph) -> None:
        self.graph, self.size, self.blocks = graph, len(graph.values), [0]
        self.steps: list[tuple[int, ...]] = []
        self.inputs: list[tuple[int, ...]] = []
        self.terms: list[tuple[int, int]] = []

    def add_blocks(self, blocks: Sequence[list[int]], touching: Touching) -> None:
        if not blocks:
            return
        joint = BlockGraph.of(self.graph, blocks, touching)
        buckets = joint.buckets(np.arange(len(joint.variables)))
        inputs: list[list[Factor]] = [[] for _ in joint.variables]
        for factor, home in zip(joint.factors, buckets.home.tolist(), strict=True):
            inputs[home].append(factor)
        cliques = [joint.variables[copy] for copy in buckets.cliques.tolist()]
        starts, first = buckets.starts.tolist(), len(self.steps)
        for step, parent in enumerate(buckets.parent.tolist()):
            variable, *given = cliques[starts[step] : starts[step + 1]]
            message = self._add_step(variable, given, inputs[step])
            if parent >= 0:
                inputs[parent].append(message)
        self.blocks += (first + np.cumsum([len(block) for block in blocks])).tolist()

    def add_downstream(self, factors: Sequence[Factor], tabulate: bool) -> None:
        """With `tabulate`, every row is kept; otherwise the one in need is computed each time."""
        for factor in factors:
            parents = [v for v in factor.variables if v != factor.child] if tabulate else []
            self._add_step(factor.child, parents, [factor])
            self.blocks.append(len(self.steps))

    def build(self) -> Program:
        records = map(np.array, (self.steps, self.inputs, self.terms), (STEP, INPUT, TERM))
        return Program._make([*records, np.array(self.blocks, np.int64), self.size])

    def _add_terms(self, scope: Sequence[tuple[int, int]]) -> tuple[int, int]:
        """Returns their start and stop."""
        self.terms += scope
        return len(self.terms) - len(scope), len(self.terms)

    def _add_step(self, variable: int, given: Sequence[int], inputs: Sequence[Factor]) -> Factor:
        """Returns its message."""
        card = size = self.graph.cards[variable]
        row: Scope = ()
        for other in given:
            row, size = (*row, (other, size)), size * self.graph.cards[other]
        first_input = len(self.inputs)
        for offset, scope, _ in inputs:
            stride = sum(stride for v, stride in scope if v == variable)
            others = self._add_terms([term for term in scope if term[0] != variable])
            self.inputs.append((offset, stride, *others))
        terms = self._add_terms(row)
        self.steps.append((variable, card, self.size, *terms, first_input, len(self.inputs)))
        self.size += size
        return Factor(self.size - size + card - 1, row)
