"""What learning starts from: a structure with its states, and a prior for each table."""

import math
from collections.abc import Hashable, Mapping, Sequence
from functools import partial
from numbers import Real
from typing import TYPE_CHECKING, Any

import numpy as np

from bayesppl.core.errors import BayesPPLError, unknown
from bayesppl.core.inputs import Array, as_positive, frozen
from bayesppl.families.networks.network import Network, Node, check_size
from bayesppl.families.networks.tables import arrangements
from bayesppl.tables.dask_partitions import fold, is_dask
from bayesppl.tables.frames import factorize, ordered
from bayesppl.tables.group_labels import check_spelling

if TYPE_CHECKING:
    import pandas as pd

States = Mapping[str, Sequence[Hashable]]


def uniform_network(structure: Any, data: Any, declared: States) -> Network:
    """With the declared states, or else those in the data."""
    parents = _parents(structure)
    if not isinstance(declared, Mapping):
        raise BayesPPLError(f"states must map nodes to their labels, not be {declared!r}.")
    if strays := [name for name in declared if name not in parents]:
        raise unknown("node", strays[0], parents, "in states")
    find = partial(_states, [name for name in parents if name not in declared])
    found = fold(find, _merge_states, data) if is_dask(data) else find(data)
    if unseen := [name for name, labels in found.items() if not labels]:
        example = {unseen[0]: [0, 1]}
        raise BayesPPLError(f"No row shows {unseen[0]!r}: list its states, as in states={example}.")
    for name, labels in found.items():
        if data[name].dtype != "category":
            _check_spellings(name, labels)
    states = {name: Node(name, labels).states for name, labels in {**found, **declared}.items()}
    nodes, entries = [], 0
    for name, own in parents.items():
        shape = [len(states[member]) for member in (*own, name)]
        check_size(entries := entries + math.prod(shape), name, len(own))
        nodes.append(Node(name, states[name], own, np.full(shape, 1 / shape[-1])))
    return Network.of(nodes)


def as_prior(node: Node, parents: Sequence[Node], given: Any) -> Array:
    """One pseudo-count, or one for each state, or a whole table of them. Labels are matched."""
    is_row = (
        getattr(given, "ndim", 0) == 1 and getattr(getattr(given, "index", 0), "nlevels", 1) == 1
    )
    if isinstance(given, Mapping):
        is_row = all(isinstance(value, Real) for value in given.values())
    values = arrangements(node, () if is_row else parents, given)[0]
    alpha = as_positive(values, f"the prior of {node.name}")
    if alpha.shape not in ((), node.table.shape[-1:], node.table.shape):
        raise node.fault(f"its prior has shape {alpha.shape}, not {node.table.shape}")
    return frozen(np.broadcast_to(alpha, node.table.shape))


def _parents(structure: Any) -> dict[str, Sequence[str]]:
    if not isinstance(structure, Mapping):
        import networkx as nx

        if isinstance(structure, nx.Graph) and not structure.is_directed():
            raise BayesPPLError("The structure's edges have no direction: pass a DiGraph.")
        try:
            graph = nx.DiGraph(structure)
        except nx.NetworkXError:
            raise BayesPPLError(
                "The structure must be {node: parents}, a list of (parent, child) or a DiGraph."
            ) from None
        structure = {name: list(graph.predecessors(name)) for name in graph}
    parents = {name: Node(name, [0], own).parents for name, own in structure.items()}
    return parents | {p: () for own in parents.values() for p in own if p not in parents}


def _states(names: list[str], frame: "pd.DataFrame") -> States:
    if absent := [name for name in names if name not in frame]:
        raise unknown("column", absent[0], frame)
    found = {name: factorize(frame[name])[1] for name in names}
    return {n: tuple(x) if frame[n].dtype == "category" else ordered(x) for n, x in found.items()}


def _check_spellings(name: str, labels: Sequence[Hashable]) -> None:
    try:
        check_spelling(labels, f"The column {name!r}")
    except BayesPPLError as error:
        raise BayesPPLError(
            f"{error} States that you declare with states= or a categorical dtype are taken as "
            "meant too, as the genotypes AA, Aa and aa would be."
        ) from None


def _merge_states(one: States, other: States) -> States:
    return {name: x if x == other[name] else ordered([*x, *other[name]]) for name, x in one.items()}
