"""Choosing which variables to draw together."""

import math
from collections.abc import Mapping, Sequence
from typing import NamedTuple, Self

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

Touching = list[list[Factor]]  # each variable's factors, without the downstream ones


class Blocking(NamedTuple):
    """Each block lists its variables in the order of their elimination."""

    whole: list[list[int]]  # parts that no factor joins to any other
    partitions: list[list[list[int]]]  # ways to cover the rest with blocks, used in turn
    downstream: list[Factor]  # of variables with nothing observed below them, parents first
    touching: Touching
    irreducible: bool  # whether every possible state is known to be reachable


class BlockGraph(NamedTuple):
    """Blocks as one graph for the planner, in which each has its own copies of its variables."""

    variables: list[int]  # of each copy
    factors: list[Factor]  # of each scope
    hypergraph: Hypergraph

    @classmethod
    def of(cls, graph: FactorGraph, blocks: Sequence[list[int]], touching: Touching) -> Self:
        variables, factors, scopes = list[int](), [], []
        for block in blocks:
            copies = {v: len(variables) + i for i, v in enumerate(block)}
            variables += block
            for v in block:
                for factor in touching[v]:
                    inside = [copies[other] for other, _ in factor.scope if other in copies]
                    if inside[0] == copies[v]:
                        factors.append(factor)
                        scopes.append(inside)
        return cls(variables, factors, Hypergraph.of([graph.cards[v] for v in variables], scopes))

    @property
    def problem(self) -> tuple[Hypergraph, Array, Array]:
        """What the planner asks for: the graph, all its scopes, and all the copies as free."""
        return self.hypergraph, np.arange(len(self.factors)), np.ones(len(self.variables), bool)

    def buckets(self, order: Array) -> Buckets:
        return bucket_tree(self.hypergraph, np.arange(len(self.factors)), order)


def choose_blocks(graph: FactorGraph, budget: int | None, fixed: bool) -> Blocking:
    """`fixed` says that the tables never change, so a whole part needs computing only once."""
    downstream, touching = _split_downstream(graph)
    later = {factor.child for factor in downstream}
    parts = _components([v for v in range(len(graph.cards)) if v not in later], touching)
    whole, rest = [], []
    room: float = budget or (ONCE_BUDGET if fixed else PART_BUDGET)
    for cost, part in sorted(_plan(graph, part, touching) for part in parts):
        if cost <= room or len(part) == 1:
            whole.append(part)
            room -= cost if fixed and not budget else 0
        else:
            rest += part
    if not rest:
        return Blocking(whole, [], downstream, touching, irreducible=True)

    joins = [f for f in dict.fromkeys(f for v in rest for f in touching[v]) if len(f.scope) > 1]
    coupling = {join: _coupling(join.view(graph.cards, graph.values)) for join in joins}
    partitions, irreducible = [], False
    for attempt in range(PARTITIONS):
        rng = np.random.default_rng(attempt)
        jitter = dict(zip(joins, rng.lognormal(0, 0.5, len(joins)), strict=True))
        ranked = sorted(joins, key=lambda join: -min(coupling[join], 1e6) * jitter[join])
        block_of = _merge(graph, rest, touching, {join: coupling[join] for join in ranked}, budget)
        # A factor with zeros must move as one somewhere, even if that takes an overlapping block.
        scopes = ([*join.variables] for join in joins if math.isinf(coupling[join]))
        split = [scope for scope in scopes if len({id(block_of[v]) for v in scope}) > 1]
        partitions.append([*{id(block): block for block in block_of.values()}.values(), *split])
        irreducible = irreducible or not split
        if len(partitions[0]) == len(rest):  # nothing merged, so nothing would vary
            break
    return Blocking(whole, partitions, downstream, touching, irreducible)


def _split_downstream(graph: FactorGraph) -> tuple[list[Factor], Touching]:
    """A variable left with only its own conditional sums to one, and is best drawn afterwards."""
    touching: Touching = [[] for _ in graph.cards]
    for factor in graph.factors:
        for v, _ in factor.scope:
            touching[v].append(factor)
    left = [len(factors) for factors in touching]
    conditionals, removed = {factor.child: factor for factor in graph.factors}, []
    waiting = [v for v, count in enumerate(left) if count == 1 and v in conditionals]
    while waiting:
        removed.append(conditionals[waiting.pop()])
        for v, _ in removed[-1].scope:
            left[v] -= 1
            if left[v] == 1 and v in conditionals:
                waiting.append(v)
    later = {factor.child for factor in removed}
    return removed[::-1], [[f for f in factors if f.child not in later] for factors in touching]


def _components(variables: list[int], touching: Touching) -> list[list[int]]:
    pairs = [(v, factor.scope[0][0]) for v in variables for factor in touching[v]]
    edges = np.array(pairs, int).reshape(-1, 2)
    links = sparse.coo_array((np.ones(len(edges)), edges.T), shape=(len(touching),) * 2)
    labels, parts = connected_components(links, directed=False)[1].tolist(), dict[int, list[int]]()
    for v in variables:
        parts.setdefault(labels[v], []).append(v)
    return list(parts.values())


def _plan(graph: FactorGraph, part: list[int], touching: Touching) -> tuple[float, list[int]]:
    """A part's table entries, or a bound on them if it is tiny; and its order."""
    if len(part) < 8 and (bound := 2 * math.prod(graph.cards[v] for v in part)) <= TINY:
        return bound, part
    block = BlockGraph.of(graph, [part], touching)
    order = best_order(*block.problem, runs=4)
    return block.buckets(order).sizes.sum(), [part[copy] for copy in order]


def _coupling(table: Array) -> float:
    """How far a log table is from a sum of terms in one variable each; infinite with a zero."""
    if np.isinf(table).any():
        return math.inf
    for axis in range(table.ndim):
        others = tuple(other for other in range(table.ndim) if other != axis)
        table = table - table.mean(axis=others, keepdims=True)
    return float(np.ptp(table))


def _merge(
    graph: FactorGraph,
    variables: list[int],
    touching: Touching,
    couplings: Mapping[Factor, float],
    budget: int | None,
) -> dict[int, list[int]]:
    """Each variable's block, after merging along the factors in turn for as long as it fits."""
    block_of, refused = {v: [v] for v in variables}, set()
    for join, coupling in couplings.items():
        scope = join.variables
        # The time to cross a coupling grows exponentially with it, so the budget may too.
        worth = math.exp(min(coupling - LOOSE_COUPLING, 20))
        room = budget or min(1.5 * max(graph.cards[v] for v in scope) ** 2 * worth, TIED_BUDGET)
        if coupling < 1e-9 or room < 6:
            continue
        for group in [scope, *((scope[-1], v) for v in scope[:-1])]:
            blocks = {id(block_of[v]): block_of[v] for v in group}.values()
            union = sorted(v for block in blocks for v in block)
            if len(blocks) == 1 or (key := (tuple(union), room)) in refused:
                continue
            if 2 * len(union) <= room:
                problem = BlockGraph.of(graph, [union], touching).problem
                order, cost = greedy_order(*problem, np.zeros(len(union), np.int64), 0, room + 0.5)
                if math.isfinite(cost):
                    block = [union[copy] for copy in order]
                    block_of.update(dict.fromkeys(block, block))
                    continue
            refused.add(key)
    return block_of
