"""Noisy-or and noisy-max nodes: each cause acts alone, and the strongest effect shows."""

from collections.abc import Hashable, Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import ClassVar, Self

import numpy as np
from numpy.typing import ArrayLike

from bayesppl.core.inputs import Array, as_numbers, frozen
from bayesppl.families.networks.nodes import Domain, Node, is_by_label
from bayesppl.families.networks.tables import as_row, by_position, restored_rows, without_rounding
from bayesppl.storage.state import State

# Words that settle the matter alone.
PRESENT = frozenset({"yes", "true", "present", "on", "positive"})
ABSENT = frozenset({"no", "false", "absent", "off", "negative", "none", "0", "0.0"})
# Words that settle it only together, the absent one first: "f" beside "m" does not mean false.
PAIRS = frozenset({("f", "t"), ("n", "y"), ("neg", "pos"), ("-", "+"), ("-1", "1")})
# Words that confirm that a scale ends with its absent state. "low" or "weak" may be the worst.
NO_EFFECT = frozenset({"normal", "never", "nil", "zero"})


@dataclass(frozen=True, eq=False)
class NoisyMax:
    """The node is the strongest of independent effects: the leak's, and one for each parent.

    So P(node ≤ y | x) = P(leak ≤ y) ∏ᵢ P(effectᵢ ≤ y | xᵢ). A noisy-or is the case of two states.
    """

    kind: ClassVar[str] = "noisy_max"
    leak: Array  # the node's probabilities with no cause, in the order of its states
    effects: tuple[Array, ...]  # for each parent, such a row for each of its states acting alone
    absent_first: bool  # or else the absent state is the last

    @cached_property
    def table(self) -> Array:
        rising = slice(None, None, 1 if self.absent_first else -1)
        table = self.leak[rising]
        for rows in self.effects:
            table = _strongest(table[..., None, :], rows[:, rising])
        return frozen(table[..., rising])

    def saved(self) -> State:
        return {"leak": self.leak, "effects": list(self.effects), "absent_first": self.absent_first}

    @classmethod
    def restored(cls, state: State, node: Domain, parents: Sequence[Domain]) -> Self:
        if len(state["effects"]) != len(parents) or not isinstance(state["absent_first"], bool):
            raise node.fault("it needs effects for each parent, and True or False as absent_first")
        by_parent = zip(parents, state["effects"], strict=True)
        effects = tuple(restored_rows(node, [parent], rows) for parent, rows in by_parent)
        return cls(restored_rows(node, (), state["leak"]), effects, state["absent_first"])


@dataclass(frozen=True)
class NoisyTable:
    """A noisy node's table as a user gave it. It can be checked once the parents are known."""

    causes: Mapping[str, ArrayLike]
    leak: ArrayLike
    binary: bool  # whether an effect is one probability, rather than a row
    absent_first: bool

    def checked(self, node: Domain, parents: Sequence[Domain]) -> NoisyMax:
        leak, effects = self._effect(node, self.leak, "the leak"), []
        for parent in parents:
            rows = np.tile(self._effect(node, None, ""), (len(parent.states), 1))
            for i, row in by_position(parent, self._by_state(node, parent)).items():
                rows[i] = self._effect(node, row, f"{parent.name} = {parent.states[i]}")
            effects.append(frozen(rows))
        return NoisyMax(frozen(leak), tuple(effects), self.absent_first)

    def _by_state(self, node: Domain, parent: Domain) -> Mapping[Hashable, ArrayLike]:
        cause = self.causes[parent.name]
        if isinstance(cause, Mapping):
            return cause
        absent = _absent_end(parent.states) if len(parent.states) == 2 else None
        if absent is None:
            example = {parent.name: {parent.states[0]: cause}}
            raise node.fault(f"say which state of {parent.name!r} is the cause, as in {example}")
        return {parent.states[1 - absent]: cause}

    def _effect(self, node: Domain, given: ArrayLike, what: str) -> Array:
        """The probability of each state under one cause alone."""
        step = 1 if self.absent_first else -1  # the way from the absent state up
        if given is None:
            return np.eye(1, len(node.states))[0, ::step]
        if self.binary:
            given = as_numbers(given, what)
            row = without_rounding(np.append(1 - given, given))
        else:
            row = without_rounding(np.ravel(as_row(node, given)))[::step]
        if row.shape != (len(node.states),) or not (row.min() >= 0 and abs(row.sum() - 1) < 1e-3):
            wanted = "a probability" if self.binary else f"{len(node.states)} that sum to 1"
            raise node.fault(f"{what} has {np.asarray(given).tolist()}, but needs {wanted}")
        return (row / row.sum())[::step]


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
    causes: Mapping[str, ArrayLike],
    leak: float = 0.0,
    states: Sequence[Hashable] = ("yes", "no"),
    *,
    on: Hashable = None,
) -> Node:
    """A node that any of its causes can turn on.

    Parameters
    ----------
    name : str
        The node's name.
    causes : mapping
        Each parent's chance of turning it on alone: a number, for a parent with states such as
        yes and no, or else `{state: chance}`.
    leak : float
        The chance that it is on with no cause present.
    states : list
        Its two states.
    on : label, optional
        The state that the causes bring about. It is needed unless the labels show it.

    Returns
    -------
    Node

    Examples
    --------
    >>> import bayesppl as bp
    >>> causes = [bp.Node(name, ["yes", "no"], table=[0.1, 0.9]) for name in ("flu", "cold")]
    >>> net = bp.BayesNet([*causes, bp.noisy_or("fever", {"flu": 0.8, "cold": 0.5})])
    >>> net.given(flu="yes", cold="yes").exact()["fever"]
    Discrete('yes': 0.9, 'no': 0.1)
    """
    node = Domain(name, states)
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
    causes: Mapping[str, ArrayLike],
    leak: ArrayLike = None,
    *,
    absent: Hashable = None,
) -> Node:
    """A graded node that takes the strongest of its causes' effects.

    Parameters
    ----------
    name : str
        The node's name.
    states : list
        From the strongest to the absent one, or the other way.
    causes : mapping
        `{parent: {state: row}}`: the node's probabilities under that cause alone. States that are
        left out have no effect.
    leak : row, optional
        Its probabilities with no cause. By default it is then absent.
    absent : label, optional
        The state at the weak end. It is needed unless the labels show it, as "none" or "no" does.

    Returns
    -------
    Node

    Examples
    --------
    >>> import bayesppl as bp
    >>> flu = bp.Node("flu", ["yes", "no"], table=[0.1, 0.9])
    >>> fever = bp.noisy_max("fever", ["high", "mild", "none"], {"flu": {"yes": [0.5, 0.3, 0.2]}})
    >>> bp.BayesNet([flu, fever]).exact()["fever"]
    Discrete('high': 0.05, 'mild': 0.03, 'none': 0.92)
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


def _noisy(node: Domain, causes: object, leak: ArrayLike, binary: bool, absent_first: bool) -> Node:
    if not is_by_label(causes):
        raise node.fault(f"causes must map each parent's name to its effect, not be {causes!r}")
    table = NoisyTable(dict(causes.items()), leak, binary, absent_first)
    return Node(node.name, node.states, list(table.causes), table)
