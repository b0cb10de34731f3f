"""The y of `fit`."""

from typing import Any, NamedTuple

import numpy as np
import pandas as pd
from sklearn.utils import column_or_1d

from bayesppl.core.errors import BayesPPLError
from bayesppl.core.inputs import Array
from bayesppl.core.text import listing
from bayesppl.tables.frames import ordered


class Labels(NamedTuple):
    codes: Array  # each row's position in `found`
    found: list[Any]
    dtype: Any

    @classmethod
    def of(cls, y: Any) -> "Labels":
        if y is None:
            raise BayesPPLError("Naive Bayes requires y to be passed, but the target y is None.")
        try:
            if not isinstance(y, pd.Series):
                y = np.asarray(y, object if isinstance(y, list) and pd.isna(y).any() else None)
                y = y if y.ndim == 1 else column_or_1d(y, warn=True)
            codes, distinct = pd.factorize(y)
        except (TypeError, ValueError) as error:
            raise BayesPPLError(f"y must hold one label for each row: {error}") from None
        found = distinct.tolist()
        blank = [i for i, label in enumerate(found) if isinstance(label, str) and not label.strip()]
        if blank or codes.min(initial=0) < 0:
            row = np.argmax(np.isin(codes, [-1, *blank]))
            raise BayesPPLError(
                f"y is blank or NaN in row {row}. Every training row needs a label."
            )
        if odd := [
            x for x in found if isinstance(x, float | complex) and not x.imag == x.real % 1 == 0
        ]:
            raise BayesPPLError(
                f"Unknown label type: y holds continuous values ({listing(odd, 3)})."
            )
        return cls(codes, found, y.dtype)


def class_array(labels: Any, dtype: Any) -> Array:
    """The classes in order, in the dtype that y came in where NumPy has it."""
    classes = ordered(labels)
    plain = isinstance(dtype, np.dtype)
    if (
        len(set(map(type, classes))) > 1
        or tuple in map(type, classes)
        or (dtype.kind == "O" and (plain or str in map(type, classes)))
    ):
        return np.fromiter(classes, dtype=object)
    return np.array(classes, dtype=dtype if plain and dtype.kind in "biufmM" else None)
