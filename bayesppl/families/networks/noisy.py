"""Noisy-or and noisy-max nodes: each cause acts alone, and the strongest effect shows."""

from collections.abc import Hashable, Mapping, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np

from bayesppl.core.inputs import Array, as_numbers
from bayesppl.families.networks.network import Node
from bayesppl.families.networks.tables import as_row, by_position, without_rounding

# Words that settle the matter alone.
PRESENT = frozenset({"yes", "true", "present", "on", "positive"})
ABSENT = frozenset({"no", "false", "absent", "off", "negative", "none", "0", "0.0"})
# Words that settle it only together, the absent one first: "f" beside "m" does not mean false.
PAIRS = frozenset({("f", "t"), ("n", "y"), ("neg", "pos"), ("-", "+"), ("-1", "1")})
# Words that confirm that a scale ends with its absent state. "low" or "weak" may be the worst.
NO_EFFECT = frozenset({"normal", "never", "nil", "zero"})


@dataclass(frozen=True)
class NoisyTable:
    """It becomes a full table once the parents' states are known."""

    causes: Mapping[str, Any]
    leak: Any
    binary: bool
    absent_first: bool  # or else the absent state is the last

    def expand(self, node: Node, parents: Sequence[Node]) -> Array:
        table = self._effect(node, self.leak, "the leak")
        for parent in parents:
            rows = np.tile(self._effect(node, None, ""), (len(parent.states), 1))
            for position, row in by_position(parent, self._by_state(node, parent)).items():
                rows[position] = self._effect(
                    node, row, f"{parent.name} = {parent.states[position]}"
                )
            table = _strongest(table[..., None, :], rows)
        return table if self.absent_first else table[..., ::-1]

    def _by_state(self, node: Node, parent: Node) -> Mapping[Hashable, Any]:
        cause = self.causes[parent.name]
        if isinstance(cause, Mapping):
            return cause
        absent = _absent_end(parent.states) if len(parent.states) == 2 else None
        if absent is None:
            example = {parent.name: {parent.states[0]: cause}}
            raise node.fault(f"say which state of {parent.name!r} is the cause, as in {example}")
        return {parent.states[1 - absent]: cause}

    def _effect(self, node: Node, given: Any, what: str) -> Array:
        """The probability of each state under one cause alone, from the absent one up."""
        if given is None:
            return (np.arange(len(node.states)) == 0).astype(float)
        if self.binary:
            given = as_numbers(given, what)
            row = without_rounding(np.append(1 - given, given))
        else:
            row = without_rounding(np.ravel(as_row(node, given)))[:: 1 if self.absent_first else -1]
        if row.shape != (len(node.states),) or not (row.min() >= 0 and abs(row.sum() - 1) < 1e-3):
            wanted = "a probability" if self.binary else f"{len(node.states)} that sum to 1"
            raise node.fault(f"{what} has {np.asarray(given).tolist()}, but needs {wanted}")
        return row / row.sum()


def _strongest(one: Array, other: Array) -> Array:
    """The distribution of the greater of two effects. With no subtraction, a tiny one survives."""
    below = np.zeros_like(one)
    below[..., 1:] = np.cumsum(one[..., :-1], axis=-1)
    return one * np.cumsum(other, axis=-1) + below * other


def _word(state: Hashable) -> str:
    return str(state).strip().casefold()


def _absent_end(states: Sequence[Hashable]) -> int | None:
    """The position of the absent state, if the labels show that it is the first or the last."""
    words, last = [_word(state) for state in states], len(states) - 1
    ends = {
        end
        for end in (0, last)
        if words[end] in ABSENT
        or (last == 1 and words[last - end] in PRESENT)
        or (words[end], words[last - end]) in PAIRS
    }
    return ends.pop() if len(ends) == 1 else None


def noisy_or(
    name: str,
    causes: Mapping[str, Any],
    leak: float = 0.0,
    states: Sequence[Hashable] = ("yes", "no"),
    *,
    on: Hashable = None,
) -> Node:
    """A node that any of its causes can turn on.

    `causes` gives each parent's chance of doing so alone: a number, for a parent with states
    such as yes and no, or else `{state: chance}`. `leak` is the chance with no cause present.
    `on` is the state that the causes bring about. It is needed unless the labels show it.
    """
    node = Node(name, states)
    if len(node.states) != 2:
        raise node.fault("a noisy-or has two states; use noisy_max for more")
    absent = _absent_end(node.states) if on is None else 1 - node.position(on)
    if absent is None:
        first, second = node.states
        raise node.fault(f"say which state its causes turn on, with on={first!r} or on={second!r}")
    return _noisy(node, causes, leak, binary=True, absent_first=absent == 0)


def noisy_max(
    name: str,
    states: Sequence[Hashable],
    causes: Mapping[str, Any],
    leak: Any = None,
    *,
    absent: Hashable = None,
) -> Node:
    """A graded node that takes the strongest of its causes' effects.

    `states` run from the strongest to the absent one, or the other way. `absent` is the state at
    the weak end. It is needed unless the labels show it, as "none" or "no" does.
    `causes` is `{parent: {state: row}}`: the node's probabilities under that cause alone. States
    that are left out have no effect. `leak` is the row with no cause.
    """
    node = Node(name, states, table=())  # with any table, states in no order are refused
    last = len(node.states) - 1
    end = _absent_end(node.states) if absent is None else node.position(absent)
    no_effect = [_word(node.states[i]) in NO_EFFECT for i in (0, last)]
    if end is None and (no_effect == [False, True] or not last):
        end = last
    if end not in (0, last):
        ends = f"absent={node.states[0]!r} or absent={node.states[last]!r}"
        raise node.fault(f"say which end of its states means no effect, with {ends}")
    return _noisy(node, causes, leak, binary=False, absent_first=end == 0)


def _noisy(
    node: Node, causes: Mapping[str, Any], leak: Any, binary: bool, absent_first: bool
) -> Node:
    if not hasattr(causes, "items"):
        raise node.fault(f"causes must map each parent's name to its effect, not be {causes!r}")
    table = NoisyTable(dict(causes.items()), leak, binary, absent_first)
    return Node(node.name, node.states, list(table.causes), table)
