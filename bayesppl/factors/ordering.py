"""The order of variable elimination, by greedy search.

Only the structure is seen here, never a probability, so the sampler may share it.
"""

import heapq
from collections.abc import Iterable, Sequence
from itertools import chain
from typing import NamedTuple

import numpy as np

from bayesppl.core.inputs import Array
from bayesppl.core.jit import for_fixed_types, kernel

HOPELESS = 1e15  # table entries
HUB = 128  # a variable with more neighbours is scored by their number alone
ENTRIES_PER_SCORE = 3000  # table entries that cost as much as planning for one variable
MOST_TRIES = 400
WEIGHTED_FILL, FILL, TABLE_SIZE = 0, 1, 2  # what an attempt keeps small


class Hypergraph(NamedTuple):
    """Variables and the scopes that join them: scope `s` is members[starts[s]:starts[s + 1]]."""

    cards: Array  # each variable's number of states
    starts: Array
    members: Array

    @classmethod
    def of(cls, cards: Sequence[int] | Array, scopes: Iterable[Sequence[int]]) -> "Hypergraph":
        scopes = list(scopes)
        starts = np.cumsum([0, *map(len, scopes)], dtype=np.int64)
        members = np.fromiter(chain.from_iterable(scopes), np.int64, starts[-1])
        return cls(np.array(cards, dtype=np.int64), starts, members)


def best_order(
    graph: Hypergraph, scopes: Array, free: Array, runs: float = 1, stages: Array | None = None
) -> Array:
    """The cheapest of several greedy orders of the `free` variables, tried while that may pay.

    `runs` is how often the order will be used. A variable goes after all those of lower `stages`.
    """
    stages = np.zeros(len(free), np.int64) if stages is None else stages
    scopes, stages = np.ascontiguousarray(scopes, np.int64), np.ascontiguousarray(stages, np.int64)
    question = graph, scopes, np.ascontiguousarray(free, bool), stages
    order, cost = _greedy_order(*question, 0, HOPELESS)
    effort = ENTRIES_PER_SCORE * len(order)
    for attempt in range(1, MOST_TRIES):
        if attempt * effort >= cost * runs or (cost >= HOPELESS and attempt > 2):
            break
        other, other_cost = _greedy_order(*question, attempt, min(cost, HOPELESS))
        if other_cost < cost:
            order, cost = other, other_cost
    return order[np.argsort(stages[order], kind="stable")] if cost >= HOPELESS else order


@kernel
def greedy_order(
    graph: Hypergraph, scopes: Array, free: Array, stages: Array, attempt: int, cap: float
) -> tuple[Array, float]:
    """Eliminates whichever variable adds the least fill. Returns the order and its table entries.

    Attempts differ in how they weigh the fill, and in their noise. Past `cap` entries the cost is
    infinite, and the rest of the order is arbitrary.
    """
    cards, n = graph.cards, len(free)
    near, alive, stale = _neighbours(graph, scopes, free), free.copy(), free.copy()
    marks, degree, scores = np.zeros(n + 1, np.int64), np.zeros(n, np.int64), np.zeros(n)
    for v in range(n):
        degree[v] = _tidy(near[v], alive, marks)

    heap = [(np.int64(0), 0.0, np.int64(0)) for _ in range(0)]
    unscored = [np.int64(v) for v in range(n) if free[v]]
    order, done, cost, noise = np.empty(len(unscored), np.int64), 0, 0.0, attempt
    while done < len(order):
        for v in unscored:
            stale[v], scores[v] = False, 1e200 * degree[v]
            if degree[v] <= HUB:
                _tidy(near[v], alive, marks)
                noise = (noise * 1103515245 + 12345) % 2**31
                jitter = (attempt > 2) * (0.25 + attempt % 4) * noise / 2**31
                scores[v] = _score(v, near, cards, degree, marks, attempt % 3) * (1 + jitter)
            heapq.heappush(heap, (stages[v], scores[v], v))
        unscored.clear()
        _, score, v = heapq.heappop(heap)
        if not alive[v] or score != scores[v]:
            continue
        alive[v], order[done], done = False, v, done + 1
        _tidy(near[v], alive, marks)
        entries = float(cards[v])
        for a in near[v]:
            entries *= cards[a]
        cost += entries
        if cost >= cap:
            for v in range(n):
                if alive[v]:
                    order[done], done = v, done + 1
            return order, np.inf
        _join(near[v], near, alive, marks, degree, stale, unscored)
    return order, cost


_greedy_order = for_fixed_types(greedy_order)


@kernel
def _neighbours(graph: Hypergraph, scopes: Array, free: Array) -> list[list[int]]:
    """For each free variable, those that share a scope with it, with repeats."""
    _, starts, members = graph
    near = [[np.int64(0) for _ in range(0)] for _ in range(len(free))]
    for s in scopes:
        for i in range(starts[s], starts[s + 1]):
            for j in range(starts[s], starts[s + 1]):
                if i != j and free[members[i]] and free[members[j]]:
                    near[members[i]].append(members[j])
    return near


@kernel
def _tidy(near: list[int], alive: Array, marks: Array) -> int:
    """Drops the eliminated and the repeated, marks the rest, and counts them.

    A variable is marked while its entry of `marks` equals the last, so one step unmarks them all.
    """
    marks[-1] += 1
    kept, clock = 0, marks[-1]
    for k in range(len(near)):
        if alive[near[k]] and marks[near[k]] != clock:
            marks[near[k]] = clock
            near[kept] = near[k]
            kept += 1
    while len(near) > kept:
        near.pop()
    return kept


@kernel
def _join(
    clique: list[int],
    near: list[list[int]],
    alive: Array,
    marks: Array,
    degree: Array,
    stale: Array,
    unscored: list[int],
) -> None:
    """Links an eliminated variable's neighbours in pairs, and lists those whose score changes."""
    for a in clique:
        degree[a] -= 1
        before = degree[a]
        if len(clique) > 1:
            _tidy(near[a], alive, marks)
            for b in clique:
                if b != a and marks[b] != marks[-1]:
                    near[a].append(b)
            degree[a] = len(near[a])
        # New edges change the fill of the neighbours' neighbours too.
        for k in range(-1, len(near[a]) if before < degree[a] <= HUB else 0):
            b = a if k < 0 else near[a][k]
            if not stale[b]:
                stale[b] = True
                unscored.append(b)


@kernel
def _score(
    v: int, near: list[list[int]], cards: Array, degree: Array, marks: Array, rule: int
) -> float:
    """The fill is Σ w(a) w(b) over unlinked pairs of `v`'s neighbours, which must be marked."""
    total = squares = linked = 0.0
    entries, clock, weighted = float(cards[v]), marks[-1], rule == WEIGHTED_FILL
    for a in near[v]:
        weight = cards[a] if weighted else 1
        total, squares, entries = total + weight, squares + weight * weight, entries * cards[a]
        if degree[a] <= HUB:
            for b in near[a]:
                if marks[b] == clock:  # a hub's own list goes unread, so its edge counts twice here
                    linked += weight * (cards[b] if weighted else 1) * (1 + (degree[b] > HUB))
    fill = max(total * total - squares - linked, 0.0)
    return (entries * (fill > 0) if rule == TABLE_SIZE else fill) + 1e-3 * np.log(entries)
