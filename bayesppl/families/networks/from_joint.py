"""From a full joint table to conditional tables."""

import math
from collections.abc import Hashable, Iterable, Mapping, Sequence

import numpy as np
from numpy.typing import ArrayLike

from bayesppl.core.errors import BayesPPLError, unknown
from bayesppl.core.inputs import Array, as_numbers, as_weights
from bayesppl.families.networks.dag import check_size
from bayesppl.families.networks.evidence import NetEvidence
from bayesppl.families.networks.inference.enumeration import log_joint
from bayesppl.families.networks.labelled_tables import (
    Axis,
    Cells,
    arranged,
    has_labelled_axes,
    holds_labels,
    readings,
)
from bayesppl.families.networks.network import Network
from bayesppl.families.networks.nodes import Domain, Node
from bayesppl.families.networks.tables import arrangements, as_labels, without_rounding

JointStates = Mapping[str, Sequence[Hashable]] | Sequence[str]  # the nodes, with or without labels


def factor_joint(
    table: ArrayLike, states: JointStates, parents: Mapping[str, Sequence[str]] | None
) -> Network:
    """Each table is the joint of a node and its parents, divided by that of the parents."""
    if not isinstance(states, Iterable) or not isinstance(parents, Mapping | None):
        raise BayesPPLError("states must name the nodes, and parents map nodes to their parents.")
    joint, states = _as_array(table, states)
    names = list(states)
    if strays := [name for name in parents or () if name not in states]:
        raise unknown("node", strays[0], names, "in parents")
    nodes = []
    for i, name in enumerate(names):
        node = Node(name, states[name], names[:i] if parents is None else parents.get(name, ()))
        if strays := [parent for parent in node.parents if parent not in states]:
            raise unknown("parent", strays[0], names, f"of node {name!r}")
        if name in node.parents:
            raise node.fault("it is its own parent")
        family = np.einsum(joint, range(joint.ndim), [*map(names.index, node.parents), i])
        # Any row serves for parents' states that never occur.
        family = np.where(family.any(axis=-1, keepdims=True), family, 1)
        nodes.append(Node(name, node.states, node.parents, family / family.sum(-1, keepdims=True)))
    network = Network.of(nodes)
    if parents is not None:
        gap = np.abs(np.exp(log_joint(network, NetEvidence())) - joint).max()
        if gap > 1e-9:
            raise BayesPPLError(
                f"The joint table lacks the independences that these parents assert: a cell "
                f"would change by {gap:.3g}. Add arcs, or leave parents out."
            )
    return network


def _as_array(table: ArrayLike, states: JointStates) -> tuple[Array, dict[str, Sequence[Hashable]]]:
    if has_labelled_axes(table) or isinstance(table, Mapping):
        cells = _cells(table, states)
        if not isinstance(states, Mapping):
            states = {name: axis.labels for name, axis in zip(states, cells.axes, strict=True)}
        nodes = [Domain(name, labels) for name, labels in states.items()]
        check_size(math.prod(len(node.states) for node in nodes), "the joint table")
        table = arranged(cells, nodes, fill=0)
    elif isinstance(states, Mapping):
        nodes = [Node(name, labels, table=table) for name, labels in states.items()]
        if nodes and holds_labels(table):
            table = arrangements(nodes[-1], nodes[:-1], table)[0]
    else:
        raise BayesPPLError("With an array, states must map each node's name to its labels.")
    joint = as_weights(without_rounding(as_numbers(table, "the joint table")), "the joint table")
    if joint.shape != (shape := tuple(len(node.states) for node in nodes)):
        raise BayesPPLError(f"The joint table has shape {joint.shape}, but needs {shape}.")
    if abs(joint.sum() - 1) > 1.001e-3:
        raise BayesPPLError(f"The joint table sums to {joint.sum():g}, not 1.")
    return joint / joint.sum(), {node.name: node.states for node in nodes}


def _cells(table: ArrayLike, states: JointStates) -> Cells:
    """Axes with no names are taken in the order of the nodes."""
    names = list(states)
    if not isinstance(table, Mapping):
        return readings(table, names)[0]
    declared = [Domain(n, x) for n, x in states.items()] if isinstance(states, Mapping) else []
    keys = [as_labels(key, declared) for key in table]
    if any(len(key) != len(names) for key in keys):
        raise BayesPPLError(f"Each key of the table needs a label for each of {names}.")
    axes = []
    for i, name in enumerate(names):
        places: dict[Hashable, int] = {}
        codes = [places.setdefault(key[i], len(places)) for key in keys]
        axes.append(Axis(name, list(places), np.array(codes, dtype=int), numbered=False))
    values = as_numbers(list(table.values()), "the joint table")
    if values.ndim != 1:
        raise BayesPPLError("Each key of the joint table needs one probability.")
    return Cells(axes, values)
