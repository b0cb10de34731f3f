"""Blocks as flat arrays of steps, for the kernels.

A step draws one variable from a table with a row for each state of the variables that are drawn
before it. A row holds the cumulative probabilities of all states but the last and, in that last
place, the log of the row's total: the message to a later step.
"""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from bayesppl.core.inputs import Array
from bayesppl.factors.graph import Factor, FactorGraph, Scope
from bayesppl.mcmc.gibbs.blocks import Layout


class Program(NamedTuple):
    # A row for each step: variable, card, table's offset, then the start and stop of its row's
    # terms in `terms`, and of its inputs in `inputs`.
    steps: Array
    inputs: Array  # offset, the stride of the step's variable, start and stop of the other terms
    terms: Array  # variable, stride
    blocks: Array  # the first step of each block, and one past the end
    size: int  # of the array that holds the logs and then the steps' tables


class Builder:
    def __init__(self, model: FactorGraph) -> None:
        self.model, self.size = model, len(model.values)
        self.steps: list[tuple[int, ...]] = []
        self.inputs: list[tuple[int, ...]] = []
        self.terms: list[tuple[int, int]] = []
        self.blocks = [0]

    def _terms(self, scope: Sequence[tuple[int, int]]) -> tuple[int, int]:
        self.terms += scope
        return len(self.terms) - len(scope), len(self.terms)

    def _step(self, variable: int, given: Sequence[int], inputs: Sequence[Factor]) -> Factor:
        """Adds a step, and returns its message."""
        card = stride = self.model.cards[variable]
        row: Scope = ()
        for other in given:
            row, stride = (*row, (other, stride)), stride * self.model.cards[other]
        first = len(self.inputs)
        for offset, scope, _ in inputs:
            own = sum(step for v, step in scope if v == variable)
            self.inputs.append((offset, own, *self._terms([x for x in scope if x[0] != variable])))
        self.steps.append((variable, card, self.size, *self._terms(row), first, len(self.inputs)))
        self.size += stride
        return Factor(self.size - stride + card - 1, row, -1)

    def add_blocks(self, blocks: Sequence[list[int]], touching: list[list[Factor]]) -> None:
        if not blocks:
            return
        layout = Layout.of(self.model, blocks, touching)
        buckets = layout.buckets(np.arange(len(layout.variables)))
        inputs: list[list[Factor]] = [[] for _ in layout.variables]
        for factor, home in zip(layout.factors, buckets.home.tolist(), strict=True):
            inputs[home].append(factor)
        cliques = [layout.variables[copy] for copy in buckets.cliques.tolist()]
        starts, first = buckets.starts.tolist(), len(self.steps)
        for step, parent in enumerate(buckets.parent.tolist()):
            variable, *given = cliques[starts[step] : starts[step + 1]]
            message = self._step(variable, given, inputs[step])
            if parent >= 0:
                inputs[parent].append(message)
        self.blocks += (first + np.cumsum([len(block) for block in blocks])).tolist()

    def add_downstream(self, factors: Sequence[Factor], tabulate: bool) -> None:
        """With `tabulate`, every row is kept; otherwise the one in need is computed each time."""
        for factor in factors:
            parents = [v for v, _ in factor.scope if v != factor.child] if tabulate else []
            self._step(factor.child, parents, [factor])
            self.blocks.append(len(self.steps))

    def build(self) -> Program:
        arrays = ((self.steps, 7), (self.inputs, 4), (self.terms, 2))
        steps, inputs, terms = (np.array(x, dtype=np.uint64).reshape(-1, n) for x, n in arrays)
        return Program(steps, inputs, terms, np.array(self.blocks, dtype=np.int64), self.size)
