"""The X of `fit` and `predict`: an array, a sparse matrix or a frame, read by column."""

import math
from collections.abc import Hashable, Mapping, Sequence
from dataclasses import dataclass
from numbers import Real
from typing import Any, NoReturn

import narwhals as nw
import numpy as np
import pandas as pd
from scipy import sparse
from sklearn.utils import check_array

from bayesppl.core.errors import BayesPPLError
from bayesppl.core.inputs import Array
from bayesppl.display.numbers import listing
from bayesppl.io.frames import as_frame

Columns = tuple[Hashable, ...]
_KINDS = {
    "b": "bernoulli",
    **dict.fromkeys("iuf", "gaussian"),
    **dict.fromkeys("OUS", "categorical"),
}


@dataclass(frozen=True)
class Features:
    data: Any  # a matrix of numbers, dense or CSR, or a pandas frame
    columns: Sequence[Hashable]
    named: bool

    @classmethod
    def of(cls, x: Any) -> "Features":
        if type(x) is np.ndarray and x.ndim == 2 and x.size and x.dtype.char in "dfli":
            return cls(x, range(x.shape[1]), named=False)  # the common case, spared all else
        records = isinstance(x, list) and x and isinstance(x[0], Mapping)
        if not sparse.issparse(x) and (
            records
            or isinstance(x, pd.DataFrame | Mapping)
            or isinstance(nw.from_native(x, pass_through=True), nw.DataFrame | nw.LazyFrame)
        ):
            frame = as_frame(x)
            if frame.empty:
                raise BayesPPLError(f"X is empty: it has shape {frame.shape}.")
            return cls(frame, tuple(frame.columns.tolist()), named=True)
        if not (sparse.issparse(x) and x.format == "csr" and x.ndim == 2 and min(x.shape)):
            if isinstance(x, list) and np.asarray(x[:1]).dtype.kind == "U":
                x = np.array(x, dtype=object)  # or numbers beside the text would become text
            x = x.astype(float).filled(np.nan) if np.ma.isMA(x) else x
            try:
                x = check_array(x, accept_sparse="csr", dtype=None, ensure_all_finite=False)
            except ValueError as error:
                raise BayesPPLError(str(error)) from None
        if x.dtype.kind in "OUS":
            return cls(pd.DataFrame(x).infer_objects(), range(x.shape[1]), named=False)
        if x.dtype.char in "eg":  # Numba has no half or extended floats
            x = x.astype(float)
        return cls(x, range(x.shape[1]), named=False)

    def __len__(self) -> int:
        return self.data.shape[0]

    @property
    def is_frame(self) -> bool:
        return isinstance(self.data, pd.DataFrame)

    def rows(self, index: Any) -> "Features":
        data = self.data.iloc[index] if self.is_frame else self.data[index]
        return Features(data, self.columns, self.named)

    def like(self, columns: Sequence[Hashable], named: bool, model: str) -> "Features":
        """Matched to the columns of a fitted model: by name where both have names."""
        if self.named and named:
            if self.columns != columns and (missing := set(columns) - set(self.columns)):
                raise BayesPPLError(
                    f"X lacks the columns {listing(map(repr, missing))}; it has "
                    f"{listing(map(repr, self.columns))}. Leave a column blank to do without it."
                )
            return self
        if len(self.columns) != len(columns):
            raise BayesPPLError(
                f"X has {len(self.columns)} features, but {model} is expecting {len(columns)} "
                "features as input."
            )
        data = self.data.set_axis(list(columns), axis=1) if self.is_frame else self.data
        return Features(data, columns, named)

    def default_kinds(self) -> list[str]:
        if sparse.issparse(self.data):
            return ["multinomial"] * len(self.columns)
        if not self.is_frame:
            return [_KINDS[self.data.dtype.kind]] * len(self.columns)
        return [_default_kind(column) for _, column in self.data.items()]

    def column(self, name: Hashable) -> Any:
        return self.data[name] if self.is_frame else self.dense((name,))[:, 0]

    def dense(self, columns: Columns, least: float = -np.inf) -> Array:
        if sparse.issparse(self.data):
            raise BayesPPLError(
                "Sparse input suits the multinomial, Bernoulli and Poisson kinds. Others need "
                "dense data: use X.toarray() if it fits."
            )
        return self.numbers(columns, least)

    def numbers(self, columns: Columns, least: float = -np.inf) -> Any:
        """These columns as a matrix, with NaN for blanks. Infinities are refused."""
        whole = len(columns) == len(self.columns) and (not self.is_frame or columns == self.columns)
        if self.is_frame:
            x = self._frame_numbers(self.data if whole else self.data[list(columns)])
        elif whole:
            x = self.data
        else:
            position = {name: j for j, name in enumerate(self.columns)}
            x = self.data[:, [position[name] for name in columns]]
        if sparse.issparse(x) and not x.has_canonical_format:
            x = _without_duplicates(x)
        values = x.data if sparse.issparse(x) else x
        if not _plainly_fine(values, least):
            self.refuse(x, np.isinf(values), columns, "a finite number or a blank")
            self.refuse(x, values < least, columns, "a count. Negative values in data are refused")
        return x

    def _frame_numbers(self, frame: pd.DataFrame) -> Array:
        x = frame.to_numpy()
        if x.dtype.char in "dfli":
            return x
        x = np.empty(frame.shape, order="F")
        for j, (name, column) in enumerate(frame.items()):
            if column.dtype.kind not in "biuf":
                filled = column.notna() & (column.astype(str).str.strip() != "")
                numbers = pd.to_numeric(column.astype(object), errors="coerce")
                for row in np.flatnonzero(filled & numbers.isna())[:1]:
                    if not isinstance(column.iloc[row], str):
                        float(column.iloc[row])  # a TypeError, as scikit-learn expects
                    _refuse(name, row, repr(column.iloc[row]), "a number, for its kind")
                column = numbers
            x[:, j] = column.to_numpy(dtype=float, na_value=np.nan)
        return x

    @staticmethod
    def refuse(x: Any, bad: Array, columns: Columns, rule: str) -> None:
        """Refuses the first bad value, if there is one. `bad` covers the stored values."""
        if bad.any():
            at = int(np.argmax(bad))
            row, j = divmod(at, x.shape[1])
            if sparse.issparse(x):
                row, j = int(np.searchsorted(x.indptr, at, side="right")) - 1, x.indices[at]
            _refuse(columns[j], row, f"{x[row, j]:g}", rule)


def _plainly_fine(values: Array, least: float) -> bool:
    """In one pass over the data: finite, not blank, and not below a `least` of 0."""
    if values.dtype.kind != "f":
        return least < 0 or values.min(initial=0) >= 0
    if least < 0:
        return math.isfinite(np.einsum(values, range(values.ndim), ()))
    # As unsigned integers, negatives, infinities and NaN all lie at or above infinity.
    bits = f"u{values.itemsize}"
    return values.view(bits).max(initial=0) < np.array(np.inf, values.dtype).view(bits)


def _default_kind(column: pd.Series) -> str:
    if column.dtype == object:  # as booleans with blanks are, and decimals
        inferred = pd.api.types.infer_dtype(column)
        if inferred.startswith("mixed") and column.map(lambda x: isinstance(x, Real)).mean() > 0.5:
            return "gaussian"  # so that a stray text among numbers is refused
        return {"boolean": "bernoulli", "decimal": "gaussian"}.get(inferred, "categorical")
    return _KINDS.get(column.dtype.kind, str(column.dtype))


def _without_duplicates(x: Any) -> Any:
    x = x.copy()
    x.sum_duplicates()
    return x


def _refuse(column: Hashable, row: int, value: str, rule: str) -> NoReturn:
    raise BayesPPLError(f"Column {column!r} holds {value} in row {row}, but must hold {rule}.")
