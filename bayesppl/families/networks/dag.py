"""A directed acyclic graph of named nodes with their states, and no tables."""

import math
from collections import Counter
from collections.abc import Container, Iterable, Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property
from graphlib import CycleError, TopologicalSorter
from typing import Self

import numpy as np

from bayesppl.core.errors import BayesPPLError, TooLarge, unknown
from bayesppl.core.inputs import Array
from bayesppl.families.networks.nodes import Domain, Node, NodeError
from bayesppl.storage.state import State

MOST_ENTRIES = 2**27  # in all the tables of one network: 1 GiB
MOST_PARENTS = 30

Names = str | Iterable[str]


@dataclass(frozen=True, eq=False)
class Dag:
    """Nodes are numbered in the order in which they were given."""

    domains: tuple[Domain, ...]
    parents: tuple[tuple[int, ...], ...]
    index: Mapping[str, int]  # each name's number
    order: tuple[int, ...]  # parents before children

    @classmethod
    def of(cls, nodes: Sequence[Node]) -> Self:
        """The graph of these nodes. Their tables are not looked at."""
        index: dict[str, int] = {}
        for number, node in enumerate(nodes):
            if not isinstance(node, Node):
                raise BayesPPLError(f"Item {number} is {node!r}, but a network is made of Nodes.")
            if index.setdefault(node.name, number) != number:
                raise node.fault("it is defined twice")
        if not nodes:
            raise BayesPPLError("A network needs at least one node.")
        if strays := [(p, node.name) for node in nodes for p in node.parents if p not in index]:
            parent, child = strays[0]
            raise NodeError(str(unknown("parent", parent, index, f"of node {child!r}")), child)
        parents = tuple(tuple(index[parent] for parent in node.parents) for node in nodes)
        try:
            order = tuple(TopologicalSorter(dict(enumerate(parents))).static_order())
        except CycleError as error:
            names = [nodes[number].name for number in error.args[1]]
            raise NodeError(f"The network has a cycle: {' → '.join(names)}.", names[0]) from None
        return cls(tuple(Domain(node.name, node.states) for node in nodes), parents, index, order)

    @classmethod
    def restored(cls, nodes: Sequence[State]) -> Self:
        return cls.of([Node(node["name"], node["states"], node["parents"]) for node in nodes])

    def saved(self, number: int) -> State:
        node = self.domains[number]
        return {"name": node.name, "states": node.states, "parents": self.parent_names(number)}

    def node(self, number: int, table: Array | None = None) -> Node:
        return Node(**self.saved(number), table=table)

    def parent_names(self, number: int) -> tuple[str, ...]:
        return tuple(self.domains[parent].name for parent in self.parents[number])

    def family(self, number: int) -> tuple[Domain, list[Domain]]:
        """The domain of a node, and those of its parents."""
        return self.domains[number], [self.domains[parent] for parent in self.parents[number]]

    def find(self, name: object) -> int:
        if not isinstance(name, str) or name not in self.index:
            raise unknown("node", name, self.index)
        return self.index[name]

    def find_disjoint(self, *groups: Names) -> list[tuple[int, ...]]:
        """The numbers of each group's nodes. No node may be named twice."""
        lists = ([g] if isinstance(g, str) or not isinstance(g, Iterable) else g for g in groups)
        numbers = [tuple(map(self.find, names)) for names in lists]
        if twice := [node for node, times in Counter(sum(numbers, ())).items() if times > 1]:
            raise BayesPPLError(f"The node {self.domains[twice[0]].name!r} is named twice.")
        return numbers

    def ancestors(self, nodes: Iterable[int]) -> list[int]:
        """The nodes and all that they descend from, by rising number."""
        reached, waiting = set(), list(nodes)
        while waiting:
            if (node := waiting.pop()) not in reached:
                reached.add(node)
                waiting.extend(self.parents[node])
        return sorted(reached)

    def without_parents(self, cut: Container[int]) -> Self:
        """The graph without the arcs into these nodes."""
        nodes = enumerate(self.domains)
        return self.of([Node(d.name, d.states) if n in cut else self.node(n) for n, d in nodes])

    @cached_property
    def shapes(self) -> list[tuple[int, ...]]:
        """Of each node's full table: an axis for each parent, and the node's own last."""
        cards = [len(domain.states) for domain in self.domains]
        return [tuple(cards[m] for m in (*parents, n)) for n, parents in enumerate(self.parents)]

    def check_tables_fit(self) -> None:
        """Raise `TooLarge` if full tables for all the nodes would be too large to make."""
        entries = 0
        for name, shape in zip(self.index, self.shapes, strict=True):
            check_size(entries := entries + math.prod(shape), name, len(shape) - 1)

    def split_tables(self, flat: Array) -> list[Array]:
        """Each node's table, from all of them end to end."""
        tables = np.split(flat, np.cumsum([math.prod(shape) for shape in self.shapes])[:-1])
        return list(map(np.reshape, tables, self.shapes))


def check_size(entries: int, name: str, parents: int = 0) -> None:
    """`entries` counts those of all the tables so far, up to that of the node `name`."""
    if parents > MOST_PARENTS:
        raise TooLarge(f"Node {name!r} has {parents} parents; the limit is {MOST_PARENTS}.")
    if entries > MOST_ENTRIES:
        raise TooLarge(
            f"With node {name!r} the tables would hold {entries:,} entries; "
            f"the limit is {MOST_ENTRIES:,}."
        )
