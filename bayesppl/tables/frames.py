"""Data frames in memory, whichever library made them."""

from collections.abc import Hashable, Iterable, Mapping
from itertools import compress
from typing import TypeVar

import narwhals as nw
import numpy as np
import pandas as pd

from bayesppl.core.errors import BayesPPLError
from bayesppl.core.inputs import Array

Label = TypeVar("Label")


def as_frame(data: object) -> pd.DataFrame:
    """From pandas, Polars, Arrow or DuckDB; a mapping of columns; or one or more records."""
    if isinstance(data, pd.DataFrame):
        frame = data
    elif isinstance(data, Mapping | list | pd.Series):
        is_record = not isinstance(data, list) and all(
            not isinstance(cell, list | tuple) and np.ndim(cell) == 0 for _, cell in data.items()
        )
        try:
            frame = _from_python([dict(data)] if is_record else data)
        except (ValueError, TypeError, OverflowError) as error:
            raise BayesPPLError(f"Cannot make a table of the data: {error}.") from None
    elif isinstance(other := nw.from_native(data, pass_through=True), nw.DataFrame | nw.LazyFrame):
        frame = to_pandas(other)
    else:
        raise BayesPPLError(f"Expected a data frame, not a {type(data).__name__}.")
    if not frame.columns.is_unique:
        twice = frame.columns[frame.columns.duplicated()][0]
        raise BayesPPLError(f"The table has more than one column named {twice!r}.")
    return frame


def _may_be_rounded(column: pd.Series) -> bool:
    """One missing value makes pandas hold integers as floats, which merge those above 2⁵³."""
    return column.dtype == np.float64 and bool((np.abs(column.to_numpy()) >= 2**53).any())


def _from_python(data: Mapping | list | pd.Series) -> pd.DataFrame:
    frame = pd.DataFrame(data)
    if rounded := [name for name, column in frame.items() if _may_be_rounded(column)]:
        given = pd.DataFrame(data, dtype=object)
        for name in rounded:
            if pd.api.types.infer_dtype(given[name].dropna()) == "integer":
                frame[name] = _integers(given[name].tolist())
    return frame


def _integers(values: list) -> pd.api.extensions.ExtensionArray:
    values = [None if pd.isna(x) else int(x) for x in values]
    fits = all(x is None or -(2**63) <= x < 2**63 for x in values)
    return pd.array(values, dtype="Int64" if fits else object)


def to_pandas(frame: nw.DataFrame | nw.LazyFrame) -> pd.DataFrame:
    """With every integer as it was."""
    eager = frame.collect() if isinstance(frame, nw.LazyFrame) else frame
    if eager.implementation.is_pandas():
        return eager.to_pandas()
    integers = {name: kind for name, kind in eager.schema.items() if kind.is_integer()}
    wide = [name for name, kind in integers.items() if kind in (nw.Int128, nw.UInt128)]
    # Arrow, through which the data passes, has no integers of 128 bits.
    narrow = eager.with_columns(nw.col(wide).cast(nw.Float64)) if wide else eager
    converted = narrow.to_pandas()
    for name in integers:
        if _may_be_rounded(converted[name]):
            converted[name] = _integers(eager.get_column(name).to_list())
    return converted


def factorize(column: pd.Series | Array) -> tuple[Array, list[Hashable]]:
    """Each row's position among the distinct labels, or -1 for a missing value; and the labels.

    Categories that the column declares count, used or not. Text of spaces alone is missing.
    """
    if isinstance(column.dtype, pd.CategoricalDtype):
        codes, distinct = column.array.codes, column.dtype.categories
    else:
        try:
            codes, distinct = pd.factorize(column)
        except (TypeError, NotImplementedError):
            name = column.name if isinstance(column, pd.Series) else None
            place = "A column" if name is None else f"The column {name!r}"
            raise BayesPPLError(f"{place} holds lists or the like, which are no labels.") from None
    labels = [x.item() if isinstance(x, np.generic) else x for x in distinct.tolist()]
    filled = np.array([not isinstance(x, str) or bool(x.strip()) for x in labels], dtype=bool)
    if not filled.all():
        codes = np.append(np.where(filled, np.cumsum(filled) - 1, -1), -1)[codes]
        labels = list(compress(labels, filled))
    # Missing values turn a column of integers into floats, and should not rename its labels.
    return codes, [int(x) if isinstance(x, float) and x.is_integer() else x for x in labels]


def recode(codes: Array, positions: Iterable[int]) -> Array:
    """Each code's entry in `positions`. Missing values stay -1."""
    return np.array([*positions, -1], dtype=np.int32)[codes]


def ordered(labels: Iterable[Label]) -> tuple[Label, ...]:
    """Distinct labels in an order that does not depend on how the rows were split or shuffled."""
    distinct: set = set(labels)
    try:
        return tuple(sorted(distinct))
    except TypeError:
        return tuple(sorted(distinct, key=str))
