"""What learning starts from: a graph with its states, and a prior for each table."""

from collections.abc import Hashable, Mapping, Sequence
from functools import partial
from numbers import Real

import numpy as np
import pandas as pd
from numpy.typing import ArrayLike

from bayesppl.core.errors import BayesPPLError, unknown
from bayesppl.core.inputs import Array, as_positive, frozen
from bayesppl.families.networks.dag import Dag
from bayesppl.families.networks.labelled_tables import NamedArray
from bayesppl.families.networks.nodes import Node
from bayesppl.families.networks.tables import arrangements
from bayesppl.tables.dask_partitions import fold, is_dask
from bayesppl.tables.frames import factorize, ordered
from bayesppl.tables.group_labels import check_spelling

States = Mapping[str, Sequence[Hashable]]


def as_dag(structure: object, data: pd.DataFrame, declared: States) -> Dag:
    """With the declared states, or else those in the data."""
    parents = _parents(structure)
    if not isinstance(declared, Mapping):
        raise BayesPPLError(f"states must map nodes to their labels, not be {declared!r}.")
    if strays := [name for name in declared if name not in parents]:
        raise unknown("node", strays[0], parents, "in states")
    find = partial(_states, [name for name in parents if name not in declared])
    seen = fold(find, _merge_states, data) if is_dask(data) else find(data)
    if unseen := [name for name, labels in seen.items() if not labels]:
        example = {unseen[0]: [0, 1]}
        raise BayesPPLError(f"No row shows {unseen[0]!r}: list its states, as in states={example}.")
    for name, labels in seen.items():
        if data[name].dtype != "category":
            _check_spellings(name, labels)
    states = {**seen, **declared}
    return Dag.of([Node(name, states[name], parents[name]) for name in parents])


def as_priors(dag: Dag, prior: ArrayLike) -> tuple[Array, ...]:
    """Pseudo-counts shaped like each node's table, from one prior for all or a mapping by node."""
    by_name = prior if isinstance(prior, Mapping) else dict.fromkeys(dag.index, prior)
    by_number = {dag.find(name): given for name, given in by_name.items()}
    return tuple(_as_prior(dag, node, by_number.get(node, 1.0)) for node in dag.index.values())


def _as_prior(dag: Dag, number: int, given: ArrayLike) -> Array:
    """One pseudo-count, or one for each state, or a whole table of them. Labels are matched."""
    (node, parents), shape = dag.family(number), dag.shapes[number]
    values = arrangements(node, () if _is_labelled_row(given) else parents, given)[0]
    alpha = as_positive(values, f"the prior of {node.name}")
    if alpha.shape not in ((), shape[-1:], shape):
        raise node.fault(f"its prior has shape {alpha.shape}, not {shape}")
    return frozen(np.broadcast_to(alpha, shape))


def _is_labelled_row(given: object) -> bool:
    if isinstance(given, Mapping):
        return all(isinstance(value, Real) for value in given.values())
    if isinstance(given, pd.Series):
        return given.index.nlevels == 1
    return isinstance(given, NamedArray) and given.ndim == 1


def _parents(structure: object) -> dict[str, Sequence[str]]:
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
    parents = {name: Node(name, [0], names).parents for name, names in structure.items()}
    return parents | {p: () for names in parents.values() for p in names if p not in parents}


def _states(names: list[str], frame: pd.DataFrame) -> States:
    if absent := [name for name in names if name not in frame]:
        raise unknown("column", absent[0], frame)
    seen = {name: factorize(frame[name])[1] for name in names}
    return {n: tuple(x) if frame[n].dtype == "category" else ordered(x) for n, x in seen.items()}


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
