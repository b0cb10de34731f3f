"""Data frames in memory, whichever library made them."""

from collections.abc import Hashable, Mapping
from typing import Any

import narwhals as nw
import numpy as np
import pandas as pd

from bayesppl.core.errors import BayesPPLError
from bayesppl.core.inputs import Array


def as_frame(data: Any) -> pd.DataFrame:
    """From pandas, Polars, Arrow or DuckDB; a mapping of columns; or one or more records."""
    if isinstance(data, pd.DataFrame):
        frame = data
    elif isinstance(data, Mapping | list | pd.Series):
        record = not isinstance(data, list) and all(np.ndim(x) == 0 for _, x in data.items())
        try:
            frame = pd.DataFrame([dict(data)] if record else data)
        except ValueError as error:
            raise BayesPPLError(f"Cannot make a table of the data: {error}.") from None
    else:
        found = nw.from_native(data, pass_through=True)
        if not isinstance(found, nw.DataFrame | nw.LazyFrame):
            raise BayesPPLError(f"Expected a data frame, not a {type(data).__name__}.")
        frame = (found.collect() if isinstance(found, nw.LazyFrame) else found).to_pandas()
    if not frame.columns.is_unique:
        twice = frame.columns[frame.columns.duplicated()][0]
        raise BayesPPLError(f"The table has more than one column named {twice!r}.")
    return frame


def factorize(column: Any) -> tuple[Array, list[Hashable]]:
    """The distinct labels, and each row's position among them: -1 for a blank.

    Categories that the column declares count, used or not. Text of spaces alone is a blank.
    """
    if isinstance(column.dtype, pd.CategoricalDtype):
        codes, found = column.array.codes, column.dtype.categories
    else:
        codes, found = pd.factorize(column)
    labels = [x.item() if isinstance(x, np.generic) else x for x in found.tolist()]
    filled = np.array([not isinstance(x, str) or bool(x.strip()) for x in labels], dtype=bool)
    if not filled.all():
        codes = np.append(np.where(filled, np.cumsum(filled) - 1, -1), -1)[codes]
        labels = [label for label, keep in zip(labels, filled, strict=True) if keep]
    # Blanks turn a column of integers into floats, and should not rename its labels.
    return codes, [int(x) if isinstance(x, float) and x.is_integer() else x for x in labels]


def recode(codes: Array, positions: Any) -> Array:
    """Each code's entry in `positions`. Blanks stay -1."""
    return np.array([*positions, -1], dtype=np.int32)[codes]


def ordered(labels: Any) -> tuple[Any, ...]:
    """Distinct labels in an order that does not depend on how the rows were split or shuffled."""
    distinct = set(labels)
    try:
        return tuple(sorted(distinct))
    except TypeError:
        return tuple(sorted(distinct, key=str))
