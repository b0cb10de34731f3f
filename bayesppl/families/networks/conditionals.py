"""A node's distribution given its parents: what every kind provides, and the list of kinds."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import ClassVar, Protocol, Self, cast, runtime_checkable

from bayesppl.core.errors import unknown
from bayesppl.core.inputs import Array
from bayesppl.families.networks.nodes import Domain, Node
from bayesppl.families.networks.noisy import NoisyMax
from bayesppl.families.networks.tables import checked_table, restored_rows
from bayesppl.storage.state import State


class Conditional(Protocol):
    """P(node | parents), checked against their domains."""

    kind: ClassVar[str]  # its name in a saved state

    @property
    def table(self) -> Array:
        """In full and read-only, with an axis for each parent and the node's own last."""

    def saved(self) -> State:
        """Its parameters, as plain data."""

    @classmethod
    def restored(cls, state: State, node: Domain, parents: Sequence[Domain]) -> Self:
        """From what `saved` gave: checked, and otherwise unchanged."""


@dataclass(frozen=True, eq=False)
class ConditionalTable:
    """A row of probabilities for each combination of the parents' states."""

    kind: ClassVar[str] = "table"
    table: Array

    def saved(self) -> State:
        return {"table": self.table}

    @classmethod
    def restored(cls, state: State, node: Domain, parents: Sequence[Domain]) -> Self:
        return cls(restored_rows(node, parents, state["table"]))


KINDS: dict[str, type[Conditional]] = {cls.kind: cls for cls in (ConditionalTable, NoisyMax)}


@runtime_checkable
class Unchecked(Protocol):
    """What a kind other than a plain table puts in `Node.table`, until the parents are known."""

    def checked(self, node: Domain, parents: Sequence[Domain]) -> Conditional: ...


def conditional_of(node: Node, parents: Sequence[Domain]) -> Conditional:
    """From what a user gave as the node's table."""
    if issubclass(type(node.table), Unchecked):
        return cast(Unchecked, node.table).checked(node, parents)
    return ConditionalTable(checked_table(node, parents))


def restored_conditional(state: State, node: Domain, parents: Sequence[Domain]) -> Conditional:
    if state["kind"] not in KINDS:
        raise unknown("kind", state["kind"], KINDS, f"of node {node.name!r}")
    return KINDS[state["kind"]].restored(state, node, parents)
