"""Noisy-or and noisy-max nodes: each cause acts alone, and the strongest effect shows."""

from collections.abc import Hashable, Mapping, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np

from bayesppl.core.inputs import Array, as_numbers
from bayesppl.core.law import state_position
from bayesppl.core.network import Node, as_row

PRESENT = frozenset({"yes", "true", "present", "on", "positive", "1"})
ABSENT = frozenset({"no", "false", "absent", "off", "negative", "0", "none"})


@dataclass(frozen=True)
class NoisyTable:
    """It becomes a full table once the parents' states are known."""

    causes: Mapping[str, Any]
    leak: Any
    binary: bool
    absent_first: bool  # or else the absent state is the last

    def expand(self, node: Node, parents: Sequence[Node]) -> Array:
        # The effect is at most as strong as a state only if every cause's own effect is.
        at_most = self._at_most(node, self.leak, "the leak")
        for parent in parents:
            rows = np.ones((len(parent.states), len(node.states)))
            for state, row in self._by_state(node, parent).items():
                position = state_position(tuple(parent.states), state, f"of {parent.name!r}")
                rows[position] = self._at_most(node, row, f"{parent.name} = {state}")
            at_most = at_most[..., None, :] * rows
        table = np.maximum(-np.diff(at_most, append=0), 0)
        return table[..., ::-1] if self.absent_first else table

    def _by_state(self, node: Node, parent: Node) -> Mapping[Hashable, Any]:
        cause = self.causes[parent.name]
        if isinstance(cause, Mapping):
            return cause
        present = [state for state in parent.states if str(state).casefold() in PRESENT]
        if len(parent.states) != 2 or len(present) != 1:
            example = {parent.name: {parent.states[0]: cause}}
            raise node.fault(f"say which state of {parent.name!r} is the cause, as in {example}")
        return {present[0]: cause}

    def _at_most(self, node: Node, given: Any, what: str) -> Array:
        """P(this state or a weaker one), from the strongest state to the absent one."""
        if given is None:
            return np.ones(len(node.states))
        if self.binary:
            row = np.append(given := as_numbers(given, what), 1 - given)
        else:
            row = as_row(node, given)[:: -1 if self.absent_first else 1]
        if row.shape != (len(node.states),) or not (row.min() >= 0 and abs(row.sum() - 1) < 1e-3):
            wanted = "a probability" if self.binary else f"{len(node.states)} that sum to 1"
            raise node.fault(f"{what} has {np.asarray(given).tolist()}, but needs {wanted}")
        return np.cumsum(row[::-1])[::-1] / row.sum()


def noisy_or(
    name: str,
    causes: Mapping[str, Any],
    leak: float = 0.0,
    states: Sequence[Hashable] = ("yes", "no"),
) -> Node:
    """A node that any of its causes can turn on.

    `causes` gives each parent's chance of doing so alone: a number, for a parent with states
    such as yes and no, or else `{state: chance}`. `leak` is the chance with no cause present.
    """
    node = _noisy(Node(name, states), causes, leak, binary=True)
    if len(node.states) != 2:
        raise node.fault("a noisy-or has two states; use noisy_max for more")
    return node


def noisy_max(
    name: str, states: Sequence[Hashable], causes: Mapping[str, Any], leak: Any = None
) -> Node:
    """A graded node that takes the strongest of its causes' effects.

    `states` run from the strongest to the absent one, or the other way if the first is called
    "none", "no" or "absent". `causes` is `{parent: {state: row}}`: the node's probabilities under
    that cause alone. States that are left out have no effect. `leak` is the row with no cause.
    """
    return _noisy(Node(name, states), causes, leak, binary=False)


def _noisy(node: Node, causes: Mapping[str, Any], leak: Any, binary: bool) -> Node:
    absent_first = str(node.states[0]).casefold() in ABSENT
    table = NoisyTable(dict(causes), leak, binary, absent_first)
    return Node(node.name, node.states, list(causes), table)
