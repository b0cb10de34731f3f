"""A node as users write it, and its domain: the name and the states that it can take."""

from collections.abc import Hashable, Iterable, Mapping, Sequence
from dataclasses import dataclass
from typing import Any, Protocol, TypeGuard, runtime_checkable

import numpy as np

from bayesppl.core.errors import BayesPPLError, unknown
from bayesppl.distributions.discrete import state_position

# Known to have no labelled axes. They are ruled out first, since testing for a protocol is slow.
PLAIN_TYPES = (list, tuple, dict, np.ndarray, float, int, np.generic)


@runtime_checkable
class ByLabel(Protocol):
    """A mapping, or something that reads like one, such as a Series."""

    def items(self) -> Iterable[tuple[Any, Any]]: ...


def is_by_label(value: object) -> TypeGuard[ByLabel]:
    return isinstance(value, dict if isinstance(value, PLAIN_TYPES) else ByLabel)


class NodeError(BayesPPLError):
    """A fault in one node, whose name lets a file reader add the line."""

    def __init__(self, message: str, node: str = "") -> None:
        super().__init__(message)
        self.node = node


@dataclass(frozen=True, eq=False)
class Domain:
    """A node's name and its states, checked."""

    name: str
    states: Sequence[Hashable]

    def __post_init__(self) -> None:
        if not isinstance(self.name, str) or not self.name:
            raise NodeError(f"A node's name must be a string that is not empty, not {self.name!r}.")
        if isinstance(self.states, str) or not isinstance(self.states, Iterable):
            raise self.fault(f"states must be a list of labels, not {self.states!r}")
        states = tuple(s.item() if isinstance(s, np.generic) else s for s in self.states)
        if not states:
            raise self.fault("it needs at least one state")
        if unfit := [s for s in states if type(s) is not str and not _is_label(s)]:
            raise self.fault(
                f"{unfit[0]!r} cannot be a state, which must be hashable and equal to itself. "
                "Use a string, a number or a tuple"
            )
        self._check_distinct("state", states)
        object.__setattr__(self, "states", states)

    def position(self, label: Hashable, place: str = "") -> int:
        """Where a label stands among the states. `place` tells an error where the label was."""
        if (type(label) is str or _is_label(label)) and label in self.states:
            return self.states.index(label)
        place = place or f"of node {self.name!r}"
        # A missing value is never the state "none".
        if label is None or isinstance(label, tuple) or not _is_label(label):
            raise unknown("state", label, self.states, place)
        return state_position(tuple(self.states), label, place)

    def fault(self, cause: str) -> NodeError:
        """An error that names this node and the cause."""
        return NodeError(f"Node {self.name!r}: {cause}.", self.name)

    def _check_distinct(self, what: str, labels: Sequence[Hashable]) -> None:
        firsts: dict[Hashable, int] = {}
        for position, label in enumerate(labels):
            if (first := firsts.setdefault(label, position)) != position:
                alike = repr(labels[first]) == repr(label)
                cause = "is listed twice" if alike else f"equals the {what} {labels[first]!r}"
                raise self.fault(f"the {what} {label!r} {cause}")


@dataclass(frozen=True, eq=False)
class Node(Domain):
    """A variable, its states, and its probabilities given its parents.

    Parameters
    ----------
    name : str
        Its name, which no other node of the net may have.
    states : list
        Distinct labels: any hashable values that equal themselves.
    parents : list of str
        The names of its parents.
    table : array_like, mapping or data frame
        An array with an axis for each parent and the node's own axis last, or a mapping from
        parent labels (a tuple for several) to rows. A row is a list, or a mapping by state.
        A data frame is matched by its labels: parents' states down the rows, the node's own across.
        `BayesNet` checks it, and gives back nodes whose tables are read-only arrays.

    Examples
    --------
    >>> import bayesppl as bp
    >>> flu = bp.Node("flu", ["yes", "no"], table=[0.1, 0.9])
    >>> cough = bp.Node("cough", ["yes", "no"], ["flu"], {"no": [0.2, 0.8], "yes": [0.7, 0.3]})
    >>> bp.BayesNet([flu, cough])["cough"].table
    array([[0.7, 0.3],
           [0.2, 0.8]])
    """

    parents: Sequence[str] = ()
    table: Any = None

    def __post_init__(self) -> None:
        if self.table is not None:
            self._check_ordered()
        super().__post_init__()
        if not isinstance(self.parents, Iterable):
            raise self.fault(f"parents must be a list of names, not {self.parents!r}")
        parents = (self.parents,) if isinstance(self.parents, str) else tuple(self.parents)
        if not all(isinstance(parent, str) for parent in parents):
            raise self.fault("its parents must be given by name, as strings")
        self._check_distinct("parent", parents)
        object.__setattr__(self, "parents", parents)

    def _check_ordered(self) -> None:
        """A set's order changes from run to run, so nothing given by position can follow it."""
        if _is_unordered(self.parents):
            raise self.fault("its parents are a set, which has no order: pass a list")
        if _is_unordered(self.states):
            by_parents = isinstance(self.table, Mapping) and self.parents
            if not all(map(is_by_label, self.table.values() if by_parents else [self.table])):
                raise self.fault("its states are a set, which has no order: pass a list")


def _is_label(label: object) -> bool:
    """False for a list or an array, and for NaN and pandas' missing values."""
    try:
        hash(label)
        return bool(label == label)
    except TypeError:
        return False


def _is_unordered(labels: object) -> bool:
    return isinstance(labels, set | frozenset) and len(labels) > 1
