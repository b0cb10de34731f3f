"""The tree of buckets that an order of elimination gives."""

from typing import NamedTuple

import numpy as np

from bayesppl.core.inputs import Array
from bayesppl.core.jit import kernel
from bayesppl.factors.ordering import Hypergraph

WIDEST = 48  # neighbours of a variable; a table over more could never be filled
WORTH_MOVING = 256  # entries of a parent's table, past which a message looks for a cheaper one
MOST_SIBLINGS = 64  # that it looks at


class Buckets(NamedTuple):
    """Step `i` sums the first variable of its clique out, and passes the rest to `parent[i]`."""

    starts: Array  # step i's clique is cliques[starts[i]:starts[i + 1]]
    cliques: Array  # each in the order of elimination
    parent: Array  # a later step whose clique holds the rest, or -1
    home: Array  # for each scope, the step that takes it; -1 if it has no free variable
    sizes: Array  # of each clique's table; infinite if the plan is hopeless


@kernel
def bucket_tree(graph: Hypergraph, scopes: Array, order: Array) -> Buckets:
    """A step's clique is the union of the scopes and the messages that arrive at it.

    Variables that are not in `order` are fixed. Cliques are built of ranks in the order.
    """
    cards, starts, members = graph
    steps, count = len(order), len(scopes)
    rank = np.full(len(cards), steps)
    for i in range(steps):
        rank[order[i]] = i
    # Linked lists of what arrives at each step: scopes, then messages, numbered after them.
    first, following, home = np.full(steps + 1, -1), np.full(count + steps, -1), np.full(count, -1)
    for k in range(count):
        step = steps
        for j in range(starts[scopes[k]], starts[scopes[k] + 1]):
            step = min(step, rank[members[j]])
        home[k] = step if step < steps else -1
        following[k], first[step] = first[step], k

    edges, ranks = np.zeros(steps + 1, np.int64), np.empty(steps * (WIDEST + 1) + 1, np.int64)
    parent, sizes, marks = np.full(steps, -1), np.full(steps, np.inf), np.full(steps + 1, -1)
    for i in range(steps):
        ranks[edges[i]], marks[i], marks[steps] = i, i, i
        end, k = edges[i] + 1, first[i]
        while k >= 0:
            low = starts[scopes[k]] if k < count else edges[k - count] + 1
            for j in range(low, starts[scopes[k] + 1] if k < count else edges[k - count + 1]):
                r = rank[members[j]] if k < count else ranks[j]
                if marks[r] != i:
                    if end - edges[i] > WIDEST:
                        return Buckets(edges, ranks[:0], parent, home, sizes)
                    marks[r], end = i, _insert(ranks, end, r)
            k = following[k]
        edges[i + 1], sizes[i] = end, 1.0
        for j in range(edges[i], end):
            sizes[i] *= cards[order[ranks[j]]]
        if end - edges[i] > 1:
            parent[i] = step = ranks[edges[i] + 1]
            following[count + i], first[step] = first[step], count + i

    _move_to_siblings(Buckets(edges, ranks, parent, home, sizes), first, following)
    cliques = np.empty(edges[steps], np.int64)
    for j in range(len(cliques)):
        cliques[j] = order[ranks[j]]
    return Buckets(edges, cliques, parent, home, sizes)


@kernel(allocates=False)
def _insert(ranks: Array, end: int, rank: int) -> int:
    """Into the sorted run that stops at `end` and starts with a lower rank. Returns its new end."""
    place = end
    while ranks[place - 1] > rank:
        ranks[place] = ranks[place - 1]
        place -= 1
    ranks[place] = rank
    return end + 1


@kernel(allocates=False)
def _move_to_siblings(tree: Buckets, first: Array, following: Array) -> None:
    """A message is cheaper to take in at a small, later sibling that holds all its variables."""
    edges, ranks, parent, home, sizes = tree
    for i in range(len(parent)):
        k = first[parent[i]] if parent[i] >= 0 and sizes[parent[i]] > WORTH_MOVING else -1
        for _ in range(MOST_SIBLINGS):
            sibling = k - len(home)
            if sibling <= i:
                break
            j = edges[i] + 1
            for place in range(edges[sibling] + 1, edges[sibling + 1]):
                j += j < edges[i + 1] and ranks[place] == ranks[j]
            if j == edges[i + 1] and sizes[sibling] < sizes[parent[i]]:
                parent[i] = sibling
            k = following[k]
