"""A node's table, from any form that users give it in, as a checked array."""

from collections.abc import Hashable, Mapping, Sequence

import numpy as np
from numpy.typing import ArrayLike

from bayesppl.core.errors import BayesPPLError
from bayesppl.core.inputs import Array, as_numbers, frozen
from bayesppl.core.text import listing
from bayesppl.families.networks.labelled_tables import (
    arranged,
    has_labelled_axes,
    holds_labels,
    readings,
)
from bayesppl.families.networks.nodes import ByLabel, Domain, Node, is_by_label

ROUNDING = 1e-6  # how far below 0 single precision can leave "1 minus the others"


def checked_table(node: Node, parents: Sequence[Domain]) -> Array:
    """A read-only array with an axis for each parent and the node's own last. Rows sum to 1."""
    if node.table is None:
        raise node.fault("it has no table")
    first, *others = arrangements(node, parents, node.table)
    if others:  # the labels fit either way up, but the rows may sum to 1 in only one
        first = next((table for table in (first, *others) if _sums_to_one(table).all()), first)
    return _normalised(node, parents, first)


def restored_rows(node: Domain, parents: Sequence[Domain], saved: ArrayLike) -> Array:
    """A saved table as it was. Its rows summed to 1 then, so none is rounded or rescaled."""
    table = as_numbers(saved, f"the table of {node.name!r}")
    _check_shape(node, parents, table)
    if not (table.min() >= 0 and np.abs(table.sum(axis=-1) - 1).max() < 1e-9):
        raise node.fault("a row of its table is not of probabilities that sum to 1")
    return table


def arrangements(node: Domain, parents: Sequence[Domain], table: ArrayLike) -> list[Array]:
    """Each array that the labels of `table` allow. The one with parents down the rows is first."""
    if parents and holds_labels(table):  # the list runs over the first parent's states
        parts = [arrangements(node, parents[1:], part)[0] for part in table]
        return [as_numbers(parts, f"the table of {node.name!r}")]
    if isinstance(table, Mapping) and parents:
        return [_table_from_rows(node, parents, table)]
    if not (has_labelled_axes(table) and parents):
        return [as_row(node, table)]
    family, arrays, faults = (*parents, node), [], []
    try:
        options = readings(table, [member.name for member in family])
    except BayesPPLError as error:
        raise _within(node, error) from None
    for cells in options:
        try:
            arrays.append(arranged(cells, family))
        except BayesPPLError as error:
            faults.append(error)
    if not arrays:
        raise _within(node, faults[0])
    return arrays


def as_row(node: Domain, row: ArrayLike) -> Array:
    """Numbers in the order of the node's states, from a list or from a mapping by state."""
    if holds_labels(row):
        row = [as_row(node, item) for item in row]
    try:
        if has_labelled_axes(row):
            return arranged(readings(row, [node.name])[0], [node])
        if not is_by_label(row):
            return as_numbers(row, "the table")
        values = by_position(node, row)
        if missing := [s for i, s in enumerate(node.states) if i not in values]:
            raise BayesPPLError(f"a row gives nothing for the state {missing[0]!r}")
        return as_numbers([values[i] for i in range(len(values))], "the table")
    except BayesPPLError as error:
        raise _within(node, error) from None


def by_position(node: Domain, by_state: ByLabel) -> dict[int, ArrayLike]:
    """The same values, under the positions of their states."""
    values: dict[int, ArrayLike] = {}
    for state, value in by_state.items():
        if (position := node.position(state)) in values:
            label = node.states[position]
            raise BayesPPLError(f"the state {label!r} of {node.name!r} is given twice")
        values[position] = value
    return values


def without_rounding(values: Array) -> Array:
    """With zero for each value that rounding left just below it."""
    return np.where((values < 0) & (values >= -ROUNDING), 0.0, values)


def row_name(parents: Sequence[Domain], index: Sequence[int]) -> str:
    labels = [f"{p.name} = {p.states[i]}" for p, i in zip(parents, index, strict=True)]
    return f" for {', '.join(labels)}" if labels else ""


def _within(node: Domain, error: BayesPPLError) -> BayesPPLError:
    return node.fault(str(error).rstrip("."))


def _check_shape(node: Domain, parents: Sequence[Domain], table: Array) -> None:
    shape = tuple(len(member.states) for member in (*parents, node))
    if table.shape != shape:
        axes = ", ".join(member.name for member in (*parents, node))
        raise node.fault(f"its table has shape {table.shape}, but needs {shape} for ({axes})")


def _normalised(node: Domain, parents: Sequence[Domain], table: Array) -> Array:
    _check_shape(node, parents, table)
    shape, rows = table.shape, table.reshape(-1, len(node.states))
    totals = rows.sum(axis=1)
    if not (rows.min() >= 0 and np.abs(totals - 1).max() <= 1.001e-3):
        rows = without_rounding(rows)
        totals = rows.sum(axis=1)
        if not (fine := _sums_to_one(rows)).all():
            bad = rows[np.argmin(fine)]
            where = row_name(parents, np.argwhere(~fine.reshape(shape[:-1]))[0])
            fault = f"sums to {bad.sum():g}, not 1"
            if not bad.any():
                fault = "is all zeros, so the table is incomplete"
            if not np.all(bad >= 0):
                fault = "holds a value that is not a probability"
            raise node.fault(f"the row{where} ({listing(f'{x:g}' for x in bad)}) {fault}")
    # Rows that are right to the last bit or two stay as they are, so that saving loses nothing.
    totals[np.abs(totals - 1) < 1e-14] = 1
    return frozen((rows / totals[:, None]).reshape(shape))


def _sums_to_one(rows: Array) -> Array:
    """Whether each row is within 0.001 of 1, or within what rounding to its digits explains."""
    slack = np.full(rows.shape[:-1], 1.001e-3)
    with np.errstate(invalid="ignore", over="ignore"):
        for digits in (3, 2):
            rounded = np.all(np.abs(rows - np.round(rows, digits)) < 1e-12, axis=-1)
            explained = np.minimum((rows > 0).sum(axis=-1) * 0.4999 * 10.0**-digits, 0.03)
            slack = np.where(rounded, np.maximum(slack, explained), slack)
        return np.all(rows >= -ROUNDING, axis=-1) & (np.abs(rows.sum(axis=-1) - 1) <= slack)


def _table_from_rows(node: Domain, parents: Sequence[Domain], rows: ByLabel) -> Array:
    shape = tuple(len(member.states) for member in (*parents, node))
    table, given = np.zeros(shape), np.zeros(shape[:-1], dtype=bool)
    for key, row in rows.items():
        labels = as_labels(key, parents)
        if len(labels) != len(parents):
            names = listing(parent.name for parent in parents)
            raise node.fault(f"the row {key!r} needs a label for each of {names}")
        index = tuple(
            p.position(label, f"of {p.name!r}, in the table of {node.name!r}")
            for p, label in zip(parents, labels, strict=True)
        )
        values = as_row(node, row)
        if values.shape != shape[-1:]:
            raise node.fault(f"the row {key!r} has {values.size} values for {shape[-1]} states")
        if given[index]:
            raise node.fault(f"the row{row_name(parents, index)} is given twice")
        table[index], given[index] = values, True
    if not given.all():
        raise node.fault(f"its table has no row{row_name(parents, np.argwhere(~given)[0])}")
    return table


def as_labels(key: Hashable, nodes: Sequence[Domain]) -> tuple[Hashable, ...]:
    """A label for each node. A lone node's label needs no tuple, and may itself be one."""
    alone = len(nodes) == 1 and key in nodes[0].states
    return key if isinstance(key, tuple) and not alone else (key,)
