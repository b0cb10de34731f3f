"""The y and the sample_weight of `fit`."""

from collections.abc import Hashable, Iterable
from typing import NamedTuple

import numpy as np
import pandas as pd
from numpy.typing import ArrayLike
from sklearn.utils import column_or_1d

from bayesppl.core.errors import BayesPPLError
from bayesppl.core.inputs import Array
from bayesppl.core.text import listing
from bayesppl.tables.frames import ordered


class Labels(NamedTuple):
    """y as it was given, before it is matched to a model's classes."""

    codes: Array  # each row's position in `distinct`
    distinct: list[Hashable]
    dtype: np.dtype | pd.api.extensions.ExtensionDtype

    @classmethod
    def of(cls, y: ArrayLike) -> "Labels":
        if y is None:
            raise BayesPPLError("Naive Bayes requires y to be passed, but the target y is None.")
        try:
            if not isinstance(y, pd.Series):
                y = np.asarray(y, object if isinstance(y, list) and pd.isna(y).any() else None)
                y = y if y.ndim == 1 else column_or_1d(y, warn=True)
            codes, distinct = pd.factorize(y)
        except (TypeError, ValueError) as error:
            raise BayesPPLError(f"y must hold one label for each row: {error}") from None
        distinct = distinct.tolist()
        empty = [i for i, x in enumerate(distinct) if isinstance(x, str) and not x.strip()]
        if empty or codes.min(initial=0) < 0:
            row = np.argmax(np.isin(codes, [-1, *empty]))
            raise BayesPPLError(
                f"y is empty or NaN in row {row}. Every training row needs a label."
            )
        floats = (x for x in distinct if isinstance(x, float | complex))
        if shown := listing([x for x in floats if not x.imag == x.real % 1 == 0], 3):
            raise BayesPPLError(f"Unknown label type: y holds continuous values ({shown}).")
        return cls(codes, distinct, y.dtype)


class Targets(NamedTuple):
    """The rows to be counted."""

    y: Array  # each row's class, by number
    weights: Array  # of each row
    class_counts: Array  # the weight of each class


def class_array(labels: Iterable[Hashable], dtype: np.dtype) -> Array:
    """The classes in order, in the dtype that y came in where NumPy has it."""
    classes = ordered(labels)
    types, plain = set(map(type, classes)), isinstance(dtype, np.dtype)
    if len(types) > 1 or tuple in types or (dtype.kind == "O" and (plain or str in types)):
        return np.fromiter(classes, dtype=object)
    return np.array(classes, dtype=dtype if plain and dtype.kind in "biufmM" else None)
