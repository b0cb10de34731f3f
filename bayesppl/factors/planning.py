"""Planning variable elimination: an order, and the tree of buckets that it gives.

Only the structure is seen here, never a probability, so the sampler may share it. Lists of lists
are stored flat: row `i` of (starts, members) is members[starts[i]:starts[i + 1]].
"""

import heapq
from collections.abc import Iterable, Sequence
from itertools import chain
from typing import NamedTuple

import numpy as np

from bayesppl.core.inputs import Array
from bayesppl.core.jit import kernel

WIDEST = 48  # neighbours of a variable; a table over more could never be filled
HOPELESS = 1e15  # table entries
HUB = 128  # a variable with more neighbours is scored by their number alone
ENTRIES_PER_SCORE = 3000  # table entries that cost as much as planning for one variable
MOST_TRIES = 400


class Graph(NamedTuple):
    """Variables by their numbers of states, and the variables that each scope joins."""

    cards: Array
    starts: Array
    members: Array

    @classmethod
    def of(cls, cards: Sequence[int] | Array, scopes: Iterable[Sequence[int]]) -> "Graph":
        scopes = list(scopes)
        starts = np.cumsum([0, *map(len, scopes)], dtype=np.int64)
        members = np.fromiter(chain.from_iterable(scopes), np.int64, starts[-1])
        return cls(np.array(cards, dtype=np.int64), starts, members)


def best_order(graph: Graph, scopes: Array, free: Array, runs: float = 1, last: int = -1) -> Array:
    """The cheapest of several greedy orders of the `free` variables, tried while that may pay."""
    effort = ENTRIES_PER_SCORE * int(free.sum())
    order, cost = greedy_order(*graph, scopes, free, last, 0, HOPELESS)
    for attempt in range(1, MOST_TRIES):
        if attempt * effort >= cost * runs or (cost >= HOPELESS and attempt > 2):
            break
        cap = min(cost, HOPELESS)
        other, other_cost = greedy_order(*graph, scopes, free, last, attempt, cap)
        if other_cost < cost:
            order, cost = other, other_cost
    return order


@kernel
def greedy_order(
    cards: Array,
    starts: Array,
    members: Array,
    scopes: Array,
    free: Array,
    last: int,
    attempt: int,
    cap: float,
) -> tuple[Array, float]:
    """Eliminates whichever variable adds the least fill. Returns the order and its table entries.

    Attempts differ in how they weigh the fill, and in their noise. Past `cap` the search stops.
    """
    n = len(cards)
    near = [[np.int64(0) for _ in range(0)] for _ in range(n)]
    for s in scopes:
        for i in range(starts[s], starts[s + 1]):
            for j in range(starts[s], starts[s + 1]):
                if i != j and free[members[i]] and free[members[j]]:
                    near[members[i]].append(members[j])
    alive, marks, degree = free.copy(), np.zeros(n, np.int64), np.zeros(n, np.int64)
    scores, stale, clock = np.zeros(n), free.copy(), 0
    for v in range(n):
        clock += 1
        degree[v] = _tidy(near[v], alive, marks, clock)

    heap = [(0.0, np.int64(0)) for _ in range(0)]
    waiting = [np.int64(v) for v in range(n) if free[v]]
    order, done, cost, noise = np.empty(len(waiting), np.int64), 0, 0.0, attempt
    while done < len(order):
        for v in waiting:
            stale[v] = False
            scores[v] = np.inf if v == last else 1e200 * degree[v]
            if degree[v] <= HUB and v != last:
                clock += 1
                _tidy(near[v], alive, marks, clock)
                scores[v] = _score(v, near, cards, degree, marks, clock, attempt % 3)
                noise = (noise * 1103515245 + 12345) % 2**31
                scores[v] *= 1 + (attempt > 2) * (0.25 + attempt % 4) * noise / 2**31
            heapq.heappush(heap, (scores[v], v))
        waiting.clear()
        score, v = heapq.heappop(heap)
        if not alive[v] or score != scores[v]:
            continue
        clock += 1
        _tidy(near[v], alive, marks, clock)
        entries = float(cards[v])
        for a in near[v]:
            entries *= cards[a]
        cost += entries
        if cost >= cap:
            for v in range(n):
                if alive[v]:
                    order[done] = v
                    done += 1
            return order, np.inf
        alive[v], order[done] = False, v
        done += 1
        for a in near[v]:
            degree[a] -= 1
            before = degree[a]
            if len(near[v]) > 1:
                clock += 1
                _tidy(near[a], alive, marks, clock)
                for b in near[v]:
                    if b != a and marks[b] != clock:
                        near[a].append(b)
                degree[a] = len(near[a])
            # New edges change the fill of the neighbours' neighbours too.
            for k in range(-1, len(near[a]) if before < degree[a] <= HUB else 0):
                b = a if k < 0 else near[a][k]
                if not stale[b]:
                    stale[b] = True
                    waiting.append(b)
    return order, cost


@kernel
def _tidy(near: list[int], alive: Array, marks: Array, clock: int) -> int:
    """Drops the eliminated and the repeated, marks the rest, and counts them."""
    kept = 0
    for k in range(len(near)):
        if alive[near[k]] and marks[near[k]] != clock:
            marks[near[k]] = clock
            near[kept] = near[k]
            kept += 1
    while len(near) > kept:
        near.pop()
    return kept


@kernel
def _score(
    v: int, near: list[list[int]], cards: Array, degree: Array, marks: Array, clock: int, rule: int
) -> float:
    """Fill weighted by states (rule 0), plain fill (1) or table size (2). `near[v]` is marked."""
    total = squares = joined = 0.0
    entries = float(cards[v])
    for a in near[v]:
        weight = cards[a] if rule == 0 else 1
        total, squares, entries = total + weight, squares + weight * weight, entries * cards[a]
        if degree[a] <= HUB:
            for b in near[a]:
                if marks[b] == clock:  # a hub's own list goes unread, so its edge counts twice here
                    joined += weight * (cards[b] if rule == 0 else 1) * (1 + (degree[b] > HUB))
    fill = max(total * total - squares - joined, 0.0)
    return (
        entries * (fill > 0) + 1e-3 * np.log(entries)
        if rule == 2
        else fill + 1e-3 * np.log(entries)
    )


class Buckets(NamedTuple):
    """Step `i` sums the first variable of its clique out, and passes the rest to `parent[i]`."""

    starts: Array
    cliques: Array  # each in the order of elimination
    parent: Array  # a later step whose clique holds the rest, or -1
    home: Array  # for each scope, the step that takes it; -1 if it has no free variable
    sizes: Array  # of each clique's table; infinite if the plan is hopeless


@kernel
def bucket_tree(
    cards: Array, starts: Array, members: Array, scopes: Array, order: Array
) -> tuple[Array, Array, Array, Array, Array]:
    """The fields of `Buckets`. Variables that are not in `order` are fixed."""
    steps = len(order)
    rank = np.full(len(cards), steps)
    for i in range(steps):
        rank[order[i]] = i
    # Linked lists of what arrives at each step: scopes, then messages, numbered after them.
    first, following = np.full(steps + 1, -1), np.full(len(scopes) + steps, -1)
    home = np.full(len(scopes), -1)
    for k in range(len(scopes)):
        step = steps
        for j in range(starts[scopes[k]], starts[scopes[k] + 1]):
            step = min(step, rank[members[j]])
        home[k] = step if step < steps else -1
        following[k], first[step] = first[step], k

    edges, ranks = np.zeros(steps + 1, np.int64), np.empty(steps * (WIDEST + 1) + 1, np.int64)
    parent, sizes, marks = np.full(steps, -1), np.full(steps, np.inf), np.full(steps + 1, -1)
    for i in range(steps):
        end = edges[i] + 1
        ranks[edges[i]], marks[i], marks[steps] = i, i, i
        k = first[i]
        while k >= 0:
            child = k - len(scopes)
            low = starts[scopes[k]] if child < 0 else edges[child] + 1
            for j in range(low, starts[scopes[k] + 1] if child < 0 else edges[child + 1]):
                r = rank[members[j]] if child < 0 else ranks[j]
                if marks[r] != i:
                    if end - edges[i] > WIDEST:
                        return edges, ranks[:0], parent, home, sizes
                    marks[r], place = i, end
                    while ranks[place - 1] > r:
                        ranks[place] = ranks[place - 1]
                        place -= 1
                    ranks[place] = r
                    end += 1
            k = following[k]
        edges[i + 1], sizes[i] = end, 1.0
        for j in range(edges[i], end):
            sizes[i] *= cards[order[ranks[j]]]
        if end - edges[i] > 1:
            parent[i] = step = ranks[edges[i] + 1]
            following[len(scopes) + i], first[step] = first[step], len(scopes) + i

    # A message is cheaper to take in at a small sibling that holds all its variables.
    for i in range(steps):
        k = first[parent[i]] if parent[i] >= 0 and sizes[parent[i]] > 256 else -1
        for _ in range(64):
            sibling = k - len(scopes)
            if sibling <= i:
                break
            j = edges[i] + 1
            for place in range(edges[sibling] + 1, edges[sibling + 1]):
                j += j < edges[i + 1] and ranks[place] == ranks[j]
            if j == edges[i + 1] and sizes[sibling] < sizes[parent[i]]:
                parent[i] = sibling
            k = following[k]
    cliques = np.empty(edges[steps], np.int64)
    for j in range(len(cliques)):
        cliques[j] = order[ranks[j]]
    return edges, cliques, parent, home, sizes
