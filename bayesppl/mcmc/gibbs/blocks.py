"""Choosing which variables to draw together."""

import math
from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
from scipy import sparse
from scipy.sparse.csgraph import connected_components

from bayesppl.core.inputs import Array
from bayesppl.factors.buckets import Buckets, bucket_tree
from bayesppl.factors.graph import Factor, FactorGraph
from bayesppl.factors.ordering import Hypergraph, best_order, greedy_order

# Default budgets, in table entries.
ONCE_BUDGET = 2**28  # for parts whose tables are computed once: 2 GiB
PART_BUDGET = 2**12  # for a whole part whose tables are recomputed at every sweep
TIED_BUDGET = 2**17  # for a block that holds nodes which can hardly move apart
TINY = 64  # too few to be worth planning
# Across a weaker coupling, in log probability, single moves give more effective draws a second.
LOOSE_COUPLING = 3.0
PARTITIONS = 3


@dataclass(frozen=True)
class Blocking:
    """Each block lists its variables in the order of their elimination."""

    whole: list[list[int]]  # parts that no factor joins to any other
    partitions: list[list[list[int]]]  # ways to cover the rest with blocks, used in turn
    downstream: list[Factor]  # of variables with nothing observed below them, parents first
    touching: list[list[Factor]]  # each variable's factors, without the downstream ones
    irreducible: bool  # whether every possible state is known to be reachable


def choose_blocks(model: FactorGraph, logs: Array, budget: int | None, fixed: bool) -> Blocking:
    """`fixed` says that the tables never change, so a whole part needs computing only once."""
    downstream, touching = _peel(model)
    peeled = {factor.child for factor in downstream}
    core = [v for v in range(len(model.cards)) if v not in peeled]
    whole, rest = [], []
    room: float = budget or (ONCE_BUDGET if fixed else PART_BUDGET)
    for cost, part in sorted(_planned(model, x, touching) for x in _components(core, touching)):
        if cost <= room or len(part) == 1:
            whole.append(part)
            room -= cost if fixed and not budget else 0
        else:
            rest += part
    if not rest:
        return Blocking(whole, [], downstream, touching, irreducible=True)

    joins = [f for f in dict.fromkeys(f for v in rest for f in touching[v]) if len(f.scope) > 1]
    coupling = {join: _coupling(join.view(model.cards, logs)) for join in joins}
    partitions, irreducible = [], False
    for attempt in range(PARTITIONS):
        rng = np.random.default_rng(attempt)
        jitter = dict(zip(joins, rng.lognormal(0, 0.5, len(joins)), strict=True))
        ranked = sorted(joins, key=lambda join: -min(coupling[join], 1e6) * jitter[join])
        block_of = _merge(model, rest, touching, ranked, coupling, budget)
        # A factor with zeros must move as one somewhere, even if that takes an overlapping block.
        scopes = ([v for v, _ in join.scope] for join in joins if math.isinf(coupling[join]))
        split = [scope for scope in scopes if len({id(block_of[v]) for v in scope}) > 1]
        partitions.append([*{id(block): block for block in block_of.values()}.values(), *split])
        irreducible = irreducible or not split
        if len(partitions[0]) == len(rest):  # nothing merged, so nothing would vary
            break
    return Blocking(whole, partitions, downstream, touching, irreducible)


def _peel(model: FactorGraph) -> tuple[list[Factor], list[list[Factor]]]:
    """A variable left with only its own conditional sums to one, and is best drawn afterwards."""
    touching: list[list[Factor]] = [[] for _ in model.cards]
    for factor in model.factors:
        for v, _ in factor.scope:
            touching[v].append(factor)
    left = [len(factors) for factors in touching]
    own = {factor.child: factor for factor in model.factors}
    waiting, peeled = [v for v, count in enumerate(left) if count == 1 and v in own], []
    while waiting:
        peeled.append(own[waiting.pop()])
        for v, _ in peeled[-1].scope:
            left[v] -= 1
            if left[v] == 1 and v in own:
                waiting.append(v)
    gone = {factor.child for factor in peeled}
    return peeled[::-1], [[f for f in factors if f.child not in gone] for factors in touching]


def _components(variables: list[int], touching: list[list[Factor]]) -> list[list[int]]:
    edges = np.array([(v, f.scope[0][0]) for v in variables for f in touching[v]], int).reshape(
        -1, 2
    )
    graph = sparse.coo_array((np.ones(len(edges)), edges.T), shape=(len(touching),) * 2)
    labels, parts = connected_components(graph, directed=False)[1].tolist(), dict[int, list[int]]()
    for v in variables:
        parts.setdefault(labels[v], []).append(v)
    return list(parts.values())


@dataclass(frozen=True)
class Layout:
    """Blocks as one graph, in which each block has its own copies of its variables."""

    variables: list[int]  # of each copy
    factors: list[Factor]  # of each scope
    graph: Hypergraph

    @classmethod
    def of(
        cls, model: FactorGraph, blocks: Sequence[list[int]], touching: list[list[Factor]]
    ) -> "Layout":
        variables: list[int] = []
        factors, scopes = [], []
        for block in blocks:
            copies = {v: len(variables) + i for i, v in enumerate(block)}
            variables += block
            for v in block:
                for factor in touching[v]:
                    inside = [copies[other] for other, _ in factor.scope if other in copies]
                    if inside[0] == copies[v]:
                        factors.append(factor)
                        scopes.append(inside)
        return cls(variables, factors, Hypergraph.of([model.cards[v] for v in variables], scopes))

    @property
    def everything(self) -> tuple[Array, Array]:
        """All the scopes, and all the copies as free: what the planner asks for."""
        return np.arange(len(self.factors)), np.ones(len(self.variables), bool)

    def buckets(self, order: Array) -> Buckets:
        return bucket_tree(self.graph, self.everything[0], order)


def _planned(
    model: FactorGraph, part: list[int], touching: list[list[Factor]]
) -> tuple[float, list[int]]:
    """A part's table entries, or a bound on them if it is tiny; and its order."""
    if len(part) < 8 and (bound := 2 * math.prod(model.cards[v] for v in part)) <= TINY:
        return bound, part
    layout = Layout.of(model, [part], touching)
    order = best_order(layout.graph, *layout.everything, runs=4)
    return layout.buckets(order).sizes.sum(), [part[copy] for copy in order]


def _coupling(table: Array) -> float:
    """How far a log table is from a sum of terms in one variable each; infinite with a zero."""
    if np.isinf(table).any():
        return math.inf
    for axis in range(table.ndim):
        table = table - table.mean(
            axis=tuple(a for a in range(table.ndim) if a != axis), keepdims=True
        )
    return float(np.ptp(table))


def _merge(
    model: FactorGraph,
    variables: list[int],
    touching: list[list[Factor]],
    joins: list[Factor],
    coupling: dict[Factor, float],
    budget: int | None,
) -> dict[int, list[int]]:
    """Each variable's block, after merging along the joins in turn for as long as it fits."""
    block_of = {v: [v] for v in variables}
    refused = set()
    for join in joins:
        scope = [v for v, _ in join.scope]
        # The time to cross a coupling grows exponentially with it, so the budget may too.
        worth = math.exp(min(coupling[join] - LOOSE_COUPLING, 20))
        room = budget or min(1.5 * max(model.cards[v] for v in scope) ** 2 * worth, TIED_BUDGET)
        if coupling[join] < 1e-9 or room < 6:
            continue
        for group in [scope, *([scope[-1], v] for v in scope[:-1])]:
            blocks = {id(block_of[v]): block_of[v] for v in group}.values()
            union = sorted(v for block in blocks for v in block)
            if len(blocks) == 1 or (key := (tuple(union), room)) in refused:
                continue
            if 2 * len(union) <= room:
                layout = Layout.of(model, [union], touching)
                one_stage = np.zeros(len(union), np.int64)
                order, cost = greedy_order(
                    layout.graph, *layout.everything, one_stage, 0, room + 0.5
                )
                if math.isfinite(cost):
                    block = [union[copy] for copy in order]
                    block_of.update(dict.fromkeys(block, block))
                    continue
            refused.add(key)
    return block_of
