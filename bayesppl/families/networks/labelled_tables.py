"""Tables whose axes carry labels: data frames, series and xarray's arrays."""

from collections.abc import Hashable, Mapping, Sequence
from typing import TYPE_CHECKING, NamedTuple, Protocol, runtime_checkable

import numpy as np
from numpy.typing import ArrayLike

from bayesppl.core.errors import BayesPPLError
from bayesppl.core.inputs import Array, as_numbers
from bayesppl.core.text import listing
from bayesppl.families.networks.nodes import PLAIN_TYPES, Domain

if TYPE_CHECKING:
    import pandas as pd


@runtime_checkable
class PandasTable(Protocol):
    """A Series or a data frame of pandas."""

    axes: list["pd.Index"]


@runtime_checkable
class HasColumns(Protocol):
    """A data frame of any library."""

    columns: Sequence[Hashable]


@runtime_checkable
class NamedArray(Protocol):
    """An array of xarray."""

    dims: tuple[Hashable, ...]
    ndim: int

    def get_index(self, key: Hashable) -> "pd.Index": ...


class Axis(NamedTuple):
    """One level of a table's labels."""

    name: Hashable
    labels: list[Hashable]
    codes: Array  # each cell's place among the labels
    numbered: bool  # whether the labels are only pandas' default: 0, 1, …


class Cells(NamedTuple):
    """A table's values, flat, with an axis for each node."""

    axes: list[Axis]
    values: Array


def has_labelled_axes(table: object) -> bool:
    labelled = PandasTable, HasColumns, NamedArray
    return not isinstance(table, PLAIN_TYPES) and isinstance(table, labelled)


def holds_labels(table: object) -> bool:
    """Whether it is a list with a mapping, a Series or a frame in it, at any depth."""
    if isinstance(table, np.ndarray) and table.dtype == object:
        table = table.tolist()
    if not isinstance(table, Sequence) or isinstance(table, str):
        return False
    return not {float, int}.issuperset(map(type, table)) and any(
        isinstance(item, Mapping)
        or (has_labelled_axes(item) and np.ndim(item) > 0)
        or holds_labels(item)
        for item in table
    )


def readings(table: ArrayLike, names: Sequence[str]) -> list[Cells]:
    """The ways to give the axes to these nodes: by name, and else rows first or columns first."""
    indexes, values = _indexes(table, names)
    groups = list(map(_axes, indexes, np.indices(values.shape)))
    if (count := sum(map(len, groups))) != len(names):
        raise BayesPPLError(
            f"the table has {count} levels of labels, but needs one for each of {listing(names)}"
        )
    wanted: dict[Hashable, str] = {f"{name}_state": name for name in names}
    wanted.update(zip(names, names, strict=True))
    options: dict[tuple[int, ...], Cells] = {}
    for order in (groups, groups[::-1]) if isinstance(table, HasColumns) else (groups,):
        axes = [axis for group in order for axis in group]
        named = {wanted[axis.name]: axis for axis in axes if axis.name in wanted}
        others = (axis for axis in axes if all(axis is not taken for taken in named.values()))
        chosen = [named[name] if name in named else next(others) for name in names]
        options.setdefault(tuple(map(id, chosen)), Cells(chosen, values.ravel()))
    return list(options.values())


def arranged(cells: Cells, nodes: Sequence[Domain], fill: float | None = None) -> Array:
    """An array in the order of the nodes' states. Without `fill`, every cell must be given."""
    shape = [len(node.states) for node in nodes]
    places = tuple(_positions(a, node)[a.codes] for a, node in zip(cells.axes, nodes, strict=True))
    table, times = np.full(shape, fill or 0.0), np.zeros(shape, dtype=int)
    table[places] = cells.values
    np.add.at(times, places, 1)
    if (wrong := times != 1 if fill is None else times > 1).any():
        cell = tuple(np.argwhere(wrong)[0])
        labels = listing(f"{n.name} = {n.states[i]}" for n, i in zip(nodes, cell, strict=True))
        raise BayesPPLError(f"the table has {times[cell] or 'no'} values for {labels}")
    return table


def _indexes(table: ArrayLike, names: Sequence[str]) -> tuple[list["pd.Index"], Array]:
    """The labels along each side of the table, and its values."""
    if isinstance(table, NamedArray):
        return [table.get_index(dim) for dim in table.dims], as_numbers(table, "the table")
    if not isinstance(table, PandasTable):
        import narwhals as nw

        table = nw.from_native(table).lazy().collect().to_pandas()
    if table.ndim == 2 and table.index.names == [None]:
        # The nodes' labels may stand in columns of their own, as in a table read from a file.
        keys = [name for name in names if name in table.columns.tolist()]
        if keys and keys in (list(names[:-1]), list(names)):
            table = table.set_index(keys)
            table = table.squeeze(axis="columns") if len(keys) == len(names) else table
    return table.axes, as_numbers(table, "the table")


def _axes(index: "pd.Index", places: Array) -> list[Axis]:
    import pandas as pd

    numbered = isinstance(index, pd.RangeIndex) and index.equals(pd.RangeIndex(len(index)))
    axes = []
    for level, name in enumerate(index.names):
        codes, labels = index.get_level_values(level).factorize(use_na_sentinel=False)
        axes.append(Axis(name, labels.tolist(), codes[places.ravel()], numbered and name is None))
    return axes


def _positions(axis: Axis, node: Domain) -> Array:
    """Where each label stands among the node's states. Unlabelled rows follow their order."""
    in_order = list(range(len(node.states)))
    try:
        positions = [node.position(label) for label in axis.labels]
    except BayesPPLError:
        if not axis.numbered or axis.labels != in_order:
            raise
        positions = in_order
    if axis.numbered and axis.labels == in_order != positions:
        raise BayesPPLError(
            f"the default index 0, 1, … could mean the states of {node.name!r} or their positions: "
            f"name the index {node.name!r}, or pass a plain array"
        )
    return np.array(positions, dtype=int)
