"""The X of `fit` and `predict`: an array, a sparse matrix or a frame, read by column."""

import math
from collections.abc import Hashable, Mapping, Sequence
from dataclasses import dataclass, field
from functools import partial
from typing import NoReturn, TypeAlias

import narwhals as nw
import numpy as np
import pandas as pd
from numpy.typing import ArrayLike
from scipy import sparse
from sklearn.utils import check_array

from bayesppl.core.errors import BayesPPLError
from bayesppl.core.inputs import Array
from bayesppl.core.text import listing
from bayesppl.families.naive_bayes.notices import warn
from bayesppl.tables.columns import (
    ROW_NUMBERS,
    Distinct,
    UnclearKind,
    kind_of,
    numbers_the_rows,
    parse_flags,
    parse_numbers,
    require_single_values,
    stray_mark,
    without_missing_marks,
)
from bayesppl.tables.frames import as_frame

Columns = Sequence[Hashable]
Data: TypeAlias = ArrayLike | sparse.sparray | sparse.spmatrix | Mapping | Sequence[Mapping]
Matrix: TypeAlias = Array | sparse.csr_array  # shaped (row, column), with NaN for a missing value


@dataclass(frozen=True)
class Features:
    data: Matrix | pd.DataFrame
    columns: Columns  # a range if they have no names
    _distinct: dict[Hashable, Distinct] = field(default_factory=dict, repr=False)

    @classmethod
    def of(cls, x: ArrayLike) -> "Features":
        """Any `Data`, or a refusal."""
        if type(x) is np.ndarray and x.ndim == 2 and x.size and x.dtype.char in "dfli":
            return cls(x, range(x.shape[1]))  # the common case, spared all else
        if sparse.issparse(x) or not _has_names(x):
            matrix = _as_matrix(x)
            return cls(matrix, range(matrix.shape[1]))
        frame = as_frame(x)
        if frame.empty:
            raise BayesPPLError(f"X is empty: it has shape {frame.shape}.")
        return cls(frame, tuple(frame.columns.tolist()))

    def __len__(self) -> int:
        return self.data.shape[0]

    @property
    def is_frame(self) -> bool:
        return isinstance(self.data, pd.DataFrame)

    def rows(self, index: Array) -> "Features":
        return Features(self.data.iloc[index] if self.is_frame else self.data[index], self.columns)

    def like(self, columns: Columns, estimator: str) -> "Features":
        """Matched to the columns of a fitted model: by name where both have names."""
        if self.columns == columns:
            return self
        if not (isinstance(self.columns, range) or isinstance(columns, range)):
            if missing := set(columns) - set(self.columns):
                raise BayesPPLError(
                    f"X lacks the columns {listing(map(repr, missing))}; it has "
                    f"{listing(map(repr, self.columns))}. Leave a column empty to do without it."
                )
            return self
        if len(self.columns) != len(columns):
            raise BayesPPLError(
                f"X has {len(self.columns)} features, but {estimator} is expecting "
                f"{len(columns)} features as input."
            )
        data = self.data.set_axis(list(columns), axis=1) if self.is_frame else self.data
        return Features(data, columns)

    @property
    def matrix_kind(self) -> str:
        """The default kind of every column, where they are not a frame's."""
        if sparse.issparse(self.data):
            return "multinomial"
        return "bernoulli" if self.data.dtype.kind == "b" else "gaussian"

    def kind(self, name: Hashable) -> str:
        """The kind of a column that was given none, by what it holds."""
        column = self.column(name)
        try:
            kind = kind_of(column, partial(self.distinct, name))
        except UnclearKind as error:
            raise UnclearKind(f"{error}, as in features={{{name!r}: 'categorical'}}.") from None
        if numbers_the_rows(column):
            warn(f"{ROW_NUMBERS.format(name)} in features.")
        declared = isinstance(column.dtype, pd.CategoricalDtype)
        if kind == "categorical" and not declared and (mark := stray_mark(self.distinct(name))):
            warn(
                f"Column {name!r} holds numbers beside {mark!r}, and is taken as categories. For "
                "measurements, convert it with pandas.to_numeric(errors='coerce'); for categories, "
                "name its kind in features."
            )
        return kind

    def column(self, name: Hashable) -> pd.Series:
        return self.data[name] if self.is_frame else pd.Series(self.dense((name,))[:, 0], name=name)

    def distinct(self, name: Hashable) -> Distinct:
        if name not in self._distinct:
            codes, labels = Distinct.of(self.column(name))
            # Every column's codes are held at once, so in as few bytes as they need.
            narrow = codes.astype(np.min_scalar_type(-len(labels) - 2))
            self._distinct[name] = Distinct(narrow, labels)
        return self._distinct[name]

    def dense(self, columns: Columns, least: float = -np.inf) -> Array:
        if sparse.issparse(self.data):
            raise BayesPPLError(
                "Sparse input suits the multinomial, Bernoulli and Poisson kinds. Others need "
                "dense data: use X.toarray() if it fits."
            )
        return self.numbers(columns, least)

    def numbers(self, columns: Columns, least: float = -np.inf, *, flags: bool = False) -> Matrix:
        """These columns as a matrix, with NaN for missing values. Infinities are refused.

        With `flags`, yes and no are numbers too.
        """
        whole = len(columns) == len(self.columns) and (not self.is_frame or columns == self.columns)
        if self.is_frame:
            x = _frame_numbers(self.data if whole else self.data[list(columns)], flags)
        elif whole:
            x = self.data
        else:
            position = {name: j for j, name in enumerate(self.columns)}
            x = self.data[:, [position[name] for name in columns]]
        if sparse.issparse(x) and not x.has_canonical_format:
            x = x.copy()
            x.sum_duplicates()
        values = x.data if sparse.issparse(x) else x
        if not _plainly_fine(values, least):
            refuse_first(x, np.isinf(values), columns, "a finite number or a missing value")
            refuse_first(x, values < least, columns, "a count. Negative values in data are refused")
        return x


def refuse_first(x: Matrix, bad: Array, columns: Columns, rule: str) -> None:
    """Refuses the first bad value, if there is one. `bad` covers the stored values."""
    if bad.any():
        at = int(np.argmax(bad))
        row, j = divmod(at, x.shape[1])
        if sparse.issparse(x):
            row, j = int(np.searchsorted(x.indptr, at, side="right")) - 1, x.indices[at]
        _refuse(columns[j], row, f"{x[row, j]:g}", rule)


def _has_names(x: object) -> bool:
    """Whether it is a frame of any library, a mapping of columns, or a list of records."""
    records = isinstance(x, list) and x and isinstance(x[0], Mapping)
    if records or isinstance(x, pd.DataFrame | Mapping):
        return True
    return isinstance(nw.from_native(x, pass_through=True), nw.DataFrame | nw.LazyFrame)


def _as_matrix(x: ArrayLike) -> Matrix | pd.DataFrame:
    """A table without names as numbers that the kernels take or, if it holds more, as a frame."""
    if not (sparse.issparse(x) and x.format == "csr" and x.ndim == 2 and min(x.shape)):
        try:
            if isinstance(x, list | tuple) and np.asarray(x[:1]).dtype.kind == "U":
                x = np.array(x, dtype=object)  # or numbers beside the text would become text
            x = x.astype(float).filled(np.nan) if np.ma.isMA(x) else x
            x = check_array(x, accept_sparse="csr", dtype=None, ensure_all_finite=False)
        except (ValueError, TypeError) as error:
            raise BayesPPLError(f"X is not a table of single values. {error}") from None
    if x.dtype.kind == "V":
        raise BayesPPLError("X is a structured array: pass pandas.DataFrame(X.ravel()).")
    if x.dtype.kind == "c":
        raise BayesPPLError("Complex data not supported: split it into real columns.")
    if x.dtype.kind not in "biuf":
        return pd.DataFrame(x).infer_objects()
    return x.astype(float) if x.dtype.char in "eg" else x  # Numba has no half or extended floats


def _plainly_fine(values: Array, least: float) -> bool:
    """In one pass over the data: finite, not missing, and not below a `least` of 0."""
    if values.dtype.kind != "f":
        return least < 0 or values.min(initial=0) >= 0
    if least < 0:
        return math.isfinite(np.einsum(values, range(values.ndim), ()))
    # As unsigned integers, negatives, infinities and NaN all lie at or above infinity.
    bits = f"u{values.itemsize}"
    return values.view(bits).max(initial=0) < np.array(np.inf, values.dtype).view(bits)


def _frame_numbers(frame: pd.DataFrame, flags: bool) -> Array:
    x = frame.to_numpy()
    if x.dtype.char in "dfli":
        return x
    x = np.empty(frame.shape, order="F")
    for j, (name, column) in enumerate(frame.items()):
        try:
            x[:, j] = _column_numbers(column, flags).to_numpy(dtype=float, na_value=np.nan)
        except OverflowError:
            raise BayesPPLError(f"Column {name!r} holds a number too large for a float.") from None
    return x


def _column_numbers(column: pd.Series, flags: bool) -> pd.Series:
    if column.dtype.kind in "biuf":
        return column
    cells = column.astype(object).reset_index(drop=True)
    if pd.api.types.infer_dtype(cells) in ("floating", "integer", "mixed-integer-float", "boolean"):
        return cells.mask(cells.isna(), np.nan)
    require_single_values(cells)
    text = without_missing_marks(cells.astype("string").str.strip())
    numbers = parse_numbers(text)
    numbers = numbers.fillna(parse_flags(text if flags else text[text.isin(["True", "False"])]))
    if len(bad := cells[text.notna() & numbers.isna()]):
        rule = "a number or a missing value (None or NaN), unless features names another kind"
        _refuse(column.name, bad.index[0], repr(bad.iloc[0]), rule)
    return numbers


def _refuse(column: Hashable, row: int, value: str, rule: str) -> NoReturn:
    raise BayesPPLError(f"Column {column!r} holds {value} in row {row}, but must hold {rule}.")
