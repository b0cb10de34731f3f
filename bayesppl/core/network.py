"""A Bayes net as frozen data."""

import math
from collections.abc import Hashable, Iterable, Mapping, Sequence
from dataclasses import dataclass, field
from graphlib import CycleError, TopologicalSorter
from typing import Any

import numpy as np

from bayesppl.core.errors import BayesPPLError, ImpossibleEvidence, TooLarge, unknown
from bayesppl.core.inputs import Array, as_numbers, frozen
from bayesppl.core.law import state_position
from bayesppl.display.numbers import listing

MOST_ENTRIES = 2**27  # in all the tables of one network: 1 GiB
MOST_PARENTS = 30
MEMORY_LIMIT = 2**31  # bytes for one exact question, by default


class NodeError(BayesPPLError):
    """A fault in one node, whose name lets a file reader add the line."""

    def __init__(self, message: str, node: str = "") -> None:
        super().__init__(message)
        self.node = node


@dataclass(frozen=True, eq=False)
class Node:
    """A variable, its states, and its probabilities given its parents.

    `table` is an array with an axis for each parent and the node's own axis last, or a mapping
    from parent labels (a tuple for several) to rows. A row is a list, or a mapping by state.
    """

    name: str
    states: Sequence[Hashable]
    parents: Sequence[str] = ()
    table: Any = None

    def __post_init__(self) -> None:
        if not isinstance(self.name, str) or not self.name:
            raise NodeError(f"A node's name must be a string that is not empty, not {self.name!r}.")
        if isinstance(self.states, str) or not isinstance(self.states, Iterable):
            raise self.fault(f"states must be a list of labels, not {self.states!r}")
        states = tuple(s.item() if isinstance(s, np.generic) else s for s in self.states)
        parents = (self.parents,) if isinstance(self.parents, str) else tuple(self.parents)
        object.__setattr__(self, "states", states)
        object.__setattr__(self, "parents", parents)
        if not states:
            raise self.fault("it needs at least one state")
        for what, labels in (("state", states), ("parent", parents)):
            if len(set(labels)) < len(labels):
                seen: set[Hashable] = set()
                twice = next(x for x in labels if x in seen or seen.add(x))  # type: ignore[func-returns-value]
                raise self.fault(f"the {what} {twice!r} is listed twice")

    def fault(self, cause: str) -> NodeError:
        return NodeError(f"Node {self.name!r}: {cause}.", self.name)


@dataclass(frozen=True, eq=False)
class Network:
    """Checked nodes, in the order given. Each has a read-only array as its table."""

    nodes: tuple[Node, ...]
    index: Mapping[str, int]
    parents: tuple[tuple[int, ...], ...]
    order: tuple[int, ...]  # parents before children

    @classmethod
    def of(cls, nodes: Iterable[Node]) -> "Network":
        given = list(nodes)
        index, parents, order = link(given)
        families = [[given[p] for p in family] for family in parents]
        entries = 0
        for node, family in zip(given, families, strict=True):
            entries += math.prod(len(member.states) for member in (*family, node))
            check_size(entries, node.name, len(family))
        checked = tuple(
            Node(node.name, node.states, node.parents, _checked_table(node, family))
            for node, family in zip(given, families, strict=True)
        )
        return cls(checked, index, parents, order)

    def find(self, name: str) -> int:
        if not isinstance(name, str) or name not in self.index:
            raise unknown("node", name, self.index)
        return self.index[name]

    def position(self, node: int, state: Hashable) -> int:
        found: Any = self.nodes[node]
        if type(state) is str and state in found.states:
            return found.states.index(state)
        return state_position(found.states, state, f"of node {found.name!r}")

    def ancestors(self, nodes: Iterable[int]) -> set[int]:
        """The nodes and all that they descend from."""
        found, waiting = set(), list(nodes)
        while waiting:
            if (node := waiting.pop()) not in found:
                found.add(node)
                waiting.extend(self.parents[node])
        return found


@dataclass(frozen=True)
class Evidence:
    """What is known of a case, by node number."""

    findings: Mapping[int, int] = field(default_factory=dict)  # the position of the state seen
    likelihoods: Mapping[int, Array] = field(default_factory=dict)

    def describe(self, network: Network) -> str:
        nodes = network.nodes
        return listing(
            [f"{nodes[n].name} = {nodes[n].states[s]}" for n, s in self.findings.items()]
            + [f"likelihood {w.tolist()} on {nodes[n].name}" for n, w in self.likelihoods.items()],
            most=12,
        )


def link(
    nodes: Sequence[Node],
) -> tuple[dict[str, int], tuple[tuple[int, ...], ...], tuple[int, ...]]:
    """The nodes' numbers by name, their parents by number, and an order with parents first."""
    index: dict[str, int] = {}
    for number, node in enumerate(nodes):
        if not isinstance(node, Node):
            raise BayesPPLError(f"Item {number} is {node!r}, but a network is made of Nodes.")
        if index.setdefault(node.name, number) != number:
            raise node.fault("it is defined twice")
    if not nodes:
        raise BayesPPLError("A network needs at least one node.")
    for node in nodes:
        for parent in node.parents:
            if parent not in index:
                error = unknown("parent", parent, index, f"of node {node.name!r}")
                raise NodeError(str(error), node.name)
    parents = tuple(tuple(index[parent] for parent in node.parents) for node in nodes)
    try:
        order = tuple(TopologicalSorter(dict(enumerate(parents))).static_order())
    except CycleError as error:
        names = [nodes[number].name for number in error.args[1]]
        raise NodeError(f"The network has a cycle: {' → '.join(names)}.", names[0]) from None
    return index, parents, order


def check_size(entries: int, name: str, parents: int = 0) -> None:
    if parents > MOST_PARENTS:
        raise TooLarge(f"Node {name!r} has {parents} parents; the limit is {MOST_PARENTS}.")
    if entries > MOST_ENTRIES:
        raise TooLarge(
            f"With node {name!r} the tables would hold {entries:,} entries; "
            f"the limit is {MOST_ENTRIES:,}."
        )


def _checked_table(node: Node, parents: Sequence[Node]) -> Array:
    shape = tuple(len(member.states) for member in (*parents, node))
    if node.table is None:
        raise node.fault("it has no table")
    if hasattr(node.table, "expand"):
        table = node.table.expand(node, parents)
    elif isinstance(node.table, Mapping) and parents:
        table = _table_from_rows(node, parents, shape)
    else:
        table = as_row(node, node.table)
    if table.shape != shape:
        axes = ", ".join(member.name for member in (*parents, node))
        raise node.fault(f"its table has shape {table.shape}, but needs {shape} for ({axes})")

    rows = table.reshape(-1, shape[-1])
    totals = rows.sum(axis=1)
    if not (rows.min() >= 0 and np.abs(totals - 1).max() <= 1.001e-3):
        for bad in np.flatnonzero(~_sums_to_one(rows, totals))[:1]:
            where = _row_name(parents, np.unravel_index(bad, shape[:-1]))
            values = listing(f"{value:g}" for value in rows[bad])
            fault = f"sums to {totals[bad]:g}, not 1"
            if not rows[bad].any():
                fault = "is all zeros, so the table is incomplete"
            if not np.all(rows[bad] >= 0):
                fault = "holds a value that is not a probability"
            raise node.fault(f"the row{where} ({values}) {fault}")
    # Rows that are right to the last bit or two stay as they are, so that saving loses nothing.
    totals[np.abs(totals - 1) < 1e-14] = 1
    return frozen((rows / totals[:, None]).reshape(shape))


def _sums_to_one(rows: Array, totals: Array) -> Array:
    """Whether each row is within 0.001 of 1, or within what rounding to its digits explains."""
    slack = np.full(len(rows), 1.001e-3)
    with np.errstate(invalid="ignore", over="ignore"):
        for digits in (3, 2):
            rounded = np.all(np.abs(rows - np.round(rows, digits)) < 1e-12, axis=1)
            explained = np.minimum((rows > 0).sum(axis=1) * 0.4999 * 10.0**-digits, 0.03)
            slack = np.where(rounded, np.maximum(slack, explained), slack)
        return np.all(rows >= 0, axis=1) & (np.abs(totals - 1) <= slack)


def _row_name(parents: Sequence[Node], index: Sequence[Any]) -> str:
    labels = [f"{p.name} = {p.states[i]}" for p, i in zip(parents, index, strict=True)]
    return f" for {', '.join(labels)}" if labels else ""


def as_row(node: Node, row: Any) -> Array:
    """Numbers in the order of the node's states, from a list or from a mapping by state."""
    try:
        if not hasattr(row, "items"):
            return as_numbers(row, "the table")
        values = {state_position(tuple(node.states), state): x for state, x in row.items()}
        if missing := [s for i, s in enumerate(node.states) if i not in values]:
            raise BayesPPLError(f"a row gives nothing for the state {missing[0]!r}")
        return as_numbers([values[i] for i in range(len(values))], "the table")
    except BayesPPLError as error:
        raise node.fault(str(error).rstrip(".")) from None


def _table_from_rows(node: Node, parents: Sequence[Node], shape: tuple[int, ...]) -> Array:
    table, given = np.zeros(shape), np.zeros(shape[:-1], dtype=bool)
    for key, row in node.table.items():
        labels = key if isinstance(key, tuple) else (key,)
        if len(labels) != len(parents):
            raise node.fault(f"the row {key!r} needs a label for each of {listing(node.parents)}")
        index = tuple(
            state_position(tuple(p.states), label, f"of {p.name!r}, in the table of {node.name!r}")
            for p, label in zip(parents, labels, strict=True)
        )
        values = as_row(node, row)
        if values.shape != shape[-1:]:
            raise node.fault(f"the row {key!r} has {values.size} values for {shape[-1]} states")
        if given[index]:
            raise node.fault(f"the row{_row_name(parents, index)} is given twice")
        table[index], given[index] = values, True
    if not given.all():
        raise node.fault(f"its table has no row{_row_name(parents, np.argwhere(~given)[0])}")
    return table


def impossible(network: Network, evidence: Evidence) -> ImpossibleEvidence:
    return ImpossibleEvidence(f"The evidence has probability 0: {evidence.describe(network)}.")
