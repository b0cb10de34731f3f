"""A Bayes net as frozen data."""

import math
from collections.abc import Hashable, Iterable, Mapping, Sequence
from dataclasses import dataclass, replace
from graphlib import CycleError, TopologicalSorter
from typing import Any

import numpy as np

from bayesppl.core.errors import BayesPPLError, ImpossibleEvidence, TooLarge, unknown
from bayesppl.core.inputs import Array
from bayesppl.core.text import listing
from bayesppl.distributions.base import state_position
from bayesppl.factors.graph import Evidence
from bayesppl.families.networks.tables import checked_table

MOST_ENTRIES = 2**27  # in all the tables of one network: 1 GiB
MOST_PARENTS = 30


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
    A data frame is matched by its labels: parents' states down the rows, the node's own across.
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
        if not isinstance(self.parents, Iterable):
            raise self.fault(f"parents must be a list of names, not {self.parents!r}")
        if self.table is not None:
            _check_ordered(self)
        states = tuple(s.item() if isinstance(s, np.generic) else s for s in self.states)
        parents = (self.parents,) if isinstance(self.parents, str) else tuple(self.parents)
        object.__setattr__(self, "states", states)
        object.__setattr__(self, "parents", parents)
        if not states:
            raise self.fault("it needs at least one state")
        if not all(isinstance(parent, str) for parent in parents):
            raise self.fault("its parents must be given by name, as strings")
        _check_states(self)
        _check_distinct(self, "state", states)
        _check_distinct(self, "parent", parents)

    def position(self, label: Hashable, place: str = "") -> int:
        """Where a label stands among the states. A missing value is never the state "none"."""
        place = place or f"of node {self.name!r}"
        if _is_label(label) and label in self.states:
            return self.states.index(label)
        if label is None or isinstance(label, tuple) or not _is_label(label):
            raise unknown("state", label, self.states, place)
        return state_position(tuple(self.states), label, place)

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
        if not isinstance(nodes, Iterable):
            raise BayesPPLError(
                f"A network is made of a list of Nodes, not a {type(nodes).__name__}."
            )
        given = list(nodes)
        index, parents, order = link(given)
        families = [[given[p] for p in family] for family in parents]
        entries = 0
        for node, family in zip(given, families, strict=True):
            entries += math.prod(len(member.states) for member in (*family, node))
            check_size(entries, node.name, len(family))
        checked = tuple(
            Node(node.name, node.states, node.parents, checked_table(node, family))
            for node, family in zip(given, families, strict=True)
        )
        return cls(checked, index, parents, order)

    def with_tables(self, values: Array) -> "Network":
        """The same structure with other tables, given flat and end to end, and unchecked."""
        tables = np.split(values, np.cumsum([node.table.size for node in self.nodes])[:-1])
        pairs = zip(self.nodes, tables, strict=True)
        return replace(
            self, nodes=tuple(replace(n, table=x.reshape(n.table.shape)) for n, x in pairs)
        )

    def find(self, name: str) -> int:
        if not isinstance(name, str) or name not in self.index:
            raise unknown("node", name, self.index)
        return self.index[name]

    def position(self, node: int, state: Hashable) -> int:
        found = self.nodes[node]
        if type(state) is str and state in found.states:
            return found.states.index(state)
        return found.position(state)

    def ancestors(self, nodes: Iterable[int]) -> set[int]:
        """The nodes and all that they descend from."""
        found, waiting = set(), list(nodes)
        while waiting:
            if (node := waiting.pop()) not in found:
                found.add(node)
                waiting.extend(self.parents[node])
        return found


@dataclass(frozen=True)
class NetEvidence(Evidence):
    """What is known of a case, by node number."""

    interventions: frozenset[int] = frozenset()  # the findings that were set, rather than seen

    def describe(self, network: Network) -> str:
        """Such as "given xray = yes, with bronc set to no". Empty if nothing is known."""
        nodes, findings = network.nodes, self.findings.items()
        seen = [
            f"{nodes[n].name} = {nodes[n].states[s]}"
            for n, s in findings
            if n not in self.interventions
        ]
        for n, weights in self.likelihoods.items():
            first, *more = np.atleast_2d(weights).tolist()
            what = f"{1 + len(more):,} likelihoods" if more else f"likelihood {first}"
            seen.append(f"{what} on {nodes[n].name}")
        clauses = (
            f"given {listing(seen, most=12)}" * bool(seen),
            self.describe_interventions(network),
        )
        return ", ".join(filter(None, clauses))

    def describe_interventions(self, network: Network) -> str:
        nodes = network.nodes
        chosen = [
            f"{nodes[n].name} set to {nodes[n].states[self.findings[n]]}"
            for n in sorted(self.interventions)
        ]
        return f"with {listing(chosen, most=12)}" if chosen else ""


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


def _check_states(node: Node) -> None:
    if unfit := [s for s in node.states if type(s) is not str and not _is_label(s)]:
        raise node.fault(
            f"{unfit[0]!r} cannot be a state, which must be hashable and equal to itself. "
            "Use a string, a number or a tuple"
        )


def _is_label(label: object) -> bool:
    """False for a list or an array, and for NaN and pandas' missing values."""
    try:
        hash(label)
        return bool(label == label)
    except TypeError:
        return False


def _check_distinct(node: Node, what: str, labels: Sequence[Hashable]) -> None:
    firsts: dict[Hashable, int] = {}
    for position, label in enumerate(labels):
        if (first := firsts.setdefault(label, position)) != position:
            alike = repr(labels[first]) == repr(label)
            cause = "is listed twice" if alike else f"equals the {what} {labels[first]!r}"
            raise node.fault(f"the {what} {label!r} {cause}")


def _check_ordered(node: Node) -> None:
    """A set's order changes from run to run, so nothing given by position can follow it."""
    if _is_unordered(node.parents):
        raise node.fault("its parents are a set, which has no order: pass a list")
    if _is_unordered(node.states):
        by_parents = isinstance(node.table, Mapping) and node.parents
        rows = node.table.values() if by_parents else [node.table]
        if not all(hasattr(row, "items") for row in rows):
            raise node.fault("its states are a set, which has no order: pass a list")


def _is_unordered(labels: object) -> bool:
    return isinstance(labels, set | frozenset) and len(labels) > 1


def impossible(network: Network, evidence: NetEvidence) -> ImpossibleEvidence:
    findings = evidence.describe(network).removeprefix("given ")
    return ImpossibleEvidence(f"The evidence has probability 0: {findings}.")
