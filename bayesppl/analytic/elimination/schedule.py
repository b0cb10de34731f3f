"""What one question needs of a factor graph, and where its numbers will lie.

The hypergraph lists the factors' scopes, then each variable alone, then any other scopes asked for.
A schedule's *items* are the factors that it multiplies, the likelihoods, the answers, and last each
step's message. All but the factors lie in one work array, which ends with the messages down.
"""

from typing import NamedTuple

import numpy as np

from bayesppl.core.inputs import Array
from bayesppl.core.jit import kernel
from bayesppl.factors.buckets import bucket_tree
from bayesppl.factors.graph import FlatFactors
from bayesppl.factors.ordering import Hypergraph

FURTHEST = 1e18  # a place in the work array. A plan that reaches it is never run


class Schedule(NamedTuple):
    scopes: Array  # of the items that are not messages, by number in the hypergraph
    tables: int  # the items before this one are factors
    inputs: int  # and those from there to this one, likelihoods
    places: Array  # where each item starts in the work array, and where the last ends
    starts: Array  # step i's clique is cliques[starts[i]:starts[i + 1]]
    cliques: Array  # each starts with the variable that its step sums out
    edges: Array  # step i takes in arrivals[edges[i + 1]:edges[i + 2]]. No step takes the first run
    arrivals: Array  # items, in rising order within each run
    wanted: Array  # whether a step lies on the way from a root to an answer
    entries: float  # in all the tables that are multiplied out; infinite if hopeless
    length: float  # of the work array


@kernel
def relevant(
    graph: Hypergraph, factors: FlatFactors, states: Array, reported: Array, asked: Array
) -> tuple[Array, Array]:
    """The scopes that a question needs, and which variables are then free.

    A conditional distribution sums to one, so it drops out unless its variable is an ancestor of a
    finding, a likelihood (on the `reported` variables), an `asked` scope, or a factor of no child.
    """
    (cards, starts, members), count = graph, len(factors.children)
    needed = np.zeros(len(cards), np.bool_)
    waiting, top = np.empty(len(starts) + len(reported) + len(asked), np.int64), 0  # scopes
    conditionals = np.full(len(cards), -1)
    for f in range(count):
        if factors.children[f] < 0:
            waiting[top], top = f, top + 1
        else:
            conditionals[factors.children[f]] = f
    for v in range(len(cards)):
        if states[v] >= 0 or conditionals[v] < 0:
            waiting[top], top = count + v, top + 1
    for v in reported:
        waiting[top], top = count + v, top + 1
    for s in asked:
        waiting[top], top = s, top + 1
    while top:
        s, top = waiting[top - 1], top - 1
        for j in range(starts[s], starts[s + 1]):
            if not needed[members[j]] and conditionals[members[j]] >= 0:
                waiting[top], top = conditionals[members[j]], top + 1
            needed[members[j]] = True

    scopes, end = np.empty(count + len(reported) + len(asked), np.int64), 0
    for f in range(count):
        if factors.children[f] < 0 or needed[factors.children[f]]:
            scopes[end], end = f, end + 1
    for v in reported:
        scopes[end], end = count + v, end + 1
    for s in asked:
        scopes[end], end = s, end + 1
    for v in range(len(cards)):
        needed[v] = needed[v] and states[v] < 0 and cards[v] > 1
    return scopes[:end], needed


@kernel
def make_schedule(
    graph: Hypergraph, scopes: Array, reported: int, asked: int, free: Array, order: Array
) -> Schedule:
    """For `scopes` that end with so many likelihoods and answers. It skips what is not `free`."""
    cards, starts, members = graph
    own, steps = np.empty(len(order), np.int64), 0
    for v in order:
        if free[v]:
            own[steps], steps = v, steps + 1
    tree, count = bucket_tree(graph, scopes, own[:steps]), len(scopes)
    inputs, wanted = count - asked, np.zeros(steps, np.bool_)
    for k in range(inputs, count):
        step = tree.home[k]
        while step >= 0 and not wanted[step]:
            wanted[step], step = True, tree.parent[step]

    places, length, messages, entries = np.zeros(count + steps + 1, np.int64), 0.0, 0.0, 0.0
    for k in range(inputs - reported, count):
        size = 1.0
        for j in range(starts[scopes[k]], starts[scopes[k] + 1]):
            size *= cards[members[j]]
        length += size
        places[k + 1] = min(length, FURTHEST)
    for step in range(steps):
        entries += tree.sizes[step] * (1 + wanted[step])
        messages += tree.sizes[step] / cards[own[step]]
        places[count + step + 1] = min(length + messages, FURTHEST)
    length += messages * (2 if asked else 1)
    edges, arrivals = _by_step(tree.home, tree.parent)
    return Schedule(
        *(scopes, inputs - reported, inputs, places, tree.starts, tree.cliques),
        *(edges, arrivals, wanted, entries, length),
    )


@kernel
def _by_step(home: Array, parent: Array) -> tuple[Array, Array]:
    """The items, in a counting sort by the step that takes each. Those that none takes go first."""
    count = len(home)
    edges, arrivals = np.zeros(len(parent) + 3, np.int64), np.empty(count + len(parent), np.int64)
    for k in range(len(arrivals)):
        edges[3 + (home[k] if k < count else parent[k - count])] += 1
    for i in range(1, len(edges)):
        edges[i] += edges[i - 1]
    for k in range(len(arrivals)):
        run = 2 + (home[k] if k < count else parent[k - count])
        arrivals[edges[run]] = k
        edges[run] += 1
    return edges, arrivals
