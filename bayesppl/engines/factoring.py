"""From a full joint table to conditional tables."""

from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np

from bayesppl.core.errors import BayesPPLError, unknown
from bayesppl.core.inputs import Array, as_weights
from bayesppl.core.law import state_position
from bayesppl.core.network import Evidence, Network, Node, check_size
from bayesppl.engines.enumeration import log_joint


def factor_joint(table: Any, states: Any, parents: Mapping[str, Sequence[str]] | None) -> Network:
    joint, states = _as_array(table, states)
    names = list(states)
    for name in (parents or {}).keys() - states.keys():
        raise unknown("node", name, names, "in parents")
    nodes = []
    for i, name in enumerate(names):
        own = Node(name, states[name], names[:i] if parents is None else parents.get(name, ()))
        for parent in set(own.parents) - states.keys():
            raise unknown("parent", parent, names, f"of node {name!r}")
        if name in own.parents:
            raise own.fault("it is its own parent")
        family = np.einsum(joint, range(joint.ndim), [*map(names.index, own.parents), i])
        # Any row serves for parents' states that never occur.
        family = np.where(family.any(axis=-1, keepdims=True), family, 1)
        nodes.append(Node(name, own.states, own.parents, family / family.sum(-1, keepdims=True)))
    network = Network.of(nodes)
    if parents is not None:
        gap = np.abs(np.exp(log_joint(network, Evidence())) - joint).max()
        if gap > 1e-9:
            raise BayesPPLError(
                f"The joint table lacks the independences that these parents assert: a cell "
                f"would change by {gap:.3g}. Add arcs, or leave parents out."
            )
    return network


def _as_array(table: Any, states: Any) -> tuple[Array, dict[str, tuple[Any, ...]]]:
    if hasattr(table, "items"):
        cells = {key if isinstance(key, tuple) else (key,): p for key, p in table.items()}
        if any(len(key) != len(states) for key in cells):
            raise BayesPPLError(f"Each key of the table needs a label for each of {list(states)}.")
        if not isinstance(states, Mapping):
            states = {name: dict.fromkeys(k[i] for k in cells) for i, name in enumerate(states)}
        states = {name: tuple(labels) for name, labels in states.items()}
        shape = [len(labels) for labels in states.values()]
        check_size(int(np.prod(shape, dtype=float)), "the joint table")
        table = np.zeros(shape, dtype=object)
        for key, p in cells.items():
            places = zip(states.items(), key, strict=True)
            table[tuple(state_position(s, label, f"of {n!r}") for (n, s), label in places)] = p
    elif not isinstance(states, Mapping):
        raise BayesPPLError("With an array, states must map each node's name to its labels.")
    states = {name: tuple(labels) for name, labels in states.items()}
    joint = as_weights(table, "the joint table")
    if joint.shape != (shape := tuple(map(len, states.values()))):  # type: ignore[assignment]
        raise BayesPPLError(f"The joint table has shape {joint.shape}, but needs {shape}.")
    if abs(joint.sum() - 1) > 1.001e-3:
        raise BayesPPLError(f"The joint table sums to {joint.sum():g}, not 1.")
    return joint / joint.sum(), states
