"""Columns of features: the one rule for their kind, and their cells as numbers, flags or labels."""

import datetime
import re
from collections.abc import Callable, Hashable
from decimal import Decimal
from numbers import Real
from typing import Literal, NamedTuple

import numpy as np
import pandas as pd

from bayesppl.core.errors import BayesPPLError
from bayesppl.core.inputs import Array
from bayesppl.tables.frames import factorize
from bayesppl.tables.outcomes import FLAGS, MISSING_MARKS

InferredKind = Literal["bernoulli", "categorical", "gaussian", "text"]

MOST_CODES = 20  # distinct numbers that can still be the names of categories
FEWEST_IDENTIFIERS = 10  # in fewer rows, labels need not repeat
ROW_NUMBERS = (
    "Column {!r} goes up by one in each row, as an identifier would, but is taken as a "
    "measurement: drop it, or name its kind"
)

_DATES = (datetime.date, datetime.time, datetime.timedelta, np.datetime64, pd.Period)
_NUMBER = re.compile(r"[-+−(]?[$€£]?[.,]?\d[\d.,'’ \u00a0\u202f]*(e[-+]?\d+)?[%)]?")
# A number with a bound or a unit, as in "<0.5", "12 kg" and "1.5m".
_QUANTITY = re.compile(rf"[<>~≤≥]? ?{_NUMBER.pattern}|[-+−]?\d+([.,]\d+ ?| )[^\d\s]{{1,4}}")
_DECIMAL = re.compile(r"[-+−]?\d*\.\d+(e[-+]?\d+)?")
_PADDED = re.compile(r"0\d+")  # as postcodes are


class NotOneValue(BayesPPLError, TypeError):
    """A cell holds a list or the like. It is also a TypeError, which scikit-learn expects."""


class UnclearKind(BayesPPLError):
    """No kind is safe for a column. Each interface adds how its users name one."""


def require_single_values(column: pd.Series) -> None:
    """Refuses cells such as lists and dicts. A tuple can serve as a label."""
    single = column.astype(object).map(pd.api.types.is_hashable).to_numpy(bool)
    if not single.all():
        row = int(single.argmin())
        raise NotOneValue(
            f"Column {column.name!r} holds a {type(column.iloc[row]).__name__} in row {row}, but "
            "each cell of the X argument must be a string or a number: give each item a column."
        )


class Distinct(NamedTuple):
    """A column's distinct labels, and each row's position among them: -1 for a missing value."""

    codes: Array
    labels: list[Hashable]

    @classmethod
    def of(cls, column: pd.Series) -> "Distinct":
        try:
            return cls(*factorize(column))
        except BayesPPLError:
            require_single_values(column)  # which names the row
            raise


def kind_of(
    column: pd.Series, distinct: Callable[[], Distinct] | None = None, *, from_file: bool = False
) -> InferredKind:
    """The kind of a column that was given none, or `UnclearKind`.

    A file has only text in which to write flags and whole numbers. In memory, text was a choice.
    `distinct` spares a second pass over a column whose labels the caller needs anyway.
    """
    if isinstance(column.dtype, pd.CategoricalDtype):
        return "categorical"
    held = pd.api.types.infer_dtype(column) if column.dtype.kind == "O" else column.dtype.kind
    if held in ("b", "boolean"):
        return "bernoulli"
    if held in ("i", "u", "f", "integer", "floating", "mixed-integer-float", "decimal"):
        return "gaussian"
    codes, labels = distinct() if distinct else Distinct.of(column)
    if any(isinstance(label, _DATES) for label in labels):
        raise _unclear(column, "dates or times", "turn them into numbers, or drop it")
    if held in ("c", "complex"):
        raise _unclear(column, "complex numbers", "split them into real ones")
    rows = np.bincount(codes + 1, minlength=len(labels) + 1)[1:]
    cells = pd.Series(rows, [str(label).strip().casefold() for label in labels])
    cells = cells[~cells.index.isin(MISSING_MARKS)]
    if cells.empty:
        return "categorical"
    if from_file and cells.index.isin(list(FLAGS)).all():
        return "bernoulli"
    as_text = not from_file and not any(isinstance(label, Real | Decimal) for label in labels)
    return _numeric_kind(column, cells, as_text) or _label_kind(column, cells)


def _numeric_kind(column: pd.Series, cells: pd.Series, as_text: bool) -> InferredKind | None:
    """Gaussian also for numbers with stray text among them, which reading then refuses by row.

    `cells` counts the rows of each distinct text.
    """
    texts = cells.index.tolist()
    others = [text for text in texts if not _QUANTITY.fullmatch(text)]
    if len(others) > len(texts) / 2:
        return None
    decimals = [text for text in texts if _DECIMAL.fullmatch(text)]
    if not decimals and any(map(_PADDED.fullmatch, texts)):
        return None
    repeating = _lone_share(cells) <= 0.5
    could_be_codes = repeating and len(texts) <= MOST_CODES
    if as_text and could_be_codes:
        return "categorical"
    if as_text and (repeating or not decimals or _name_one_number(texts)):
        raise _unclear(column, f"numbers as text, such as {texts[0]!r}", "convert them")
    if could_be_codes and (twins := _name_one_number(decimals)):
        raise _unclear(column, f"both {twins[0]!r} and {twins[1]!r}", "write one number one way")
    # "1, 2, 3+" and "9, 10, J, Q, K" are labels; in "1, 2, ?" a mark stands for a missing value.
    words = [text for text in texts if not _NUMBER.fullmatch(text)]
    only_marks = len(words) <= 2 and not re.search(r"\d", "".join(words))
    strays = only_marks or (decimals and cells[words].sum() < cells.sum() / 5)
    return "categorical" if could_be_codes and not strays else "gaussian"


def _name_one_number(texts: list[str]) -> list[str]:
    """Different texts of equal value, as the versions 3.1 and 3.10 are."""
    distinct = pd.Series(texts, dtype="string").drop_duplicates()
    numbers = parse_numbers(distinct).dropna().sort_values(kind="stable")
    return distinct[numbers.index[numbers.duplicated(keep=False)]].tolist()


def stray_mark(distinct: Distinct) -> str | None:
    """What may stand for a missing value among a few numbers: one word, or signs such as "?"."""
    if len(distinct.labels) > MOST_CODES:
        return None
    texts = [str(label).strip() for label in distinct.labels if not is_missing_mark(label)]
    words = [text for text in texts if not _NUMBER.fullmatch(text)]
    if not words or len(texts) - len(words) < 2:
        return None
    return None if re.search(r"\d" if len(words) == 1 else r"\w", "".join(words)) else words[0]


def _label_kind(column: pd.Series, cells: pd.Series) -> InferredKind:
    """Categories repeat, and messages are long. What does neither may be an identifier."""
    rows = cells.sum()
    if len(cells) <= rows / 2:
        return "categorical"
    words = np.average([len(text.split()) for text in cells.index], weights=cells)
    if words >= 4:
        return "text"
    phrases = words >= 2 and len(cells) > MOST_CODES
    if phrases or (rows >= FEWEST_IDENTIFIERS and _lone_share(cells) > 0.9):
        what = f"{len(cells):,} different values in {rows:,} rows, as identifiers or messages would"
        raise _unclear(column, what, "drop it")
    return "categorical"


def _lone_share(cells: pd.Series) -> float:
    """Of the rows, those whose label occurs once: the chance that a new row's is unknown."""
    return (cells == 1).sum() / cells.sum()


def _unclear(column: pd.Series, what: str, remedy: str) -> UnclearKind:
    return UnclearKind(f"Column {column.name!r} holds {what}: {remedy}, or name its kind")


def numbers_the_rows(column: pd.Series) -> bool:
    """Such a column may be an identifier or a time, so it earns a warning and no refusal."""
    if len(column) < FEWEST_IDENTIFIERS or column.dtype.kind not in "iuf":
        return False
    first, last = column.array[0], column.array[-1]
    if first is pd.NA or last is pd.NA or float(last) - float(first) != len(column) - 1:
        return False
    return bool((column.diff().iloc[1:] == 1).all())


def is_missing_mark(label: Hashable) -> bool:
    return str(label).strip().casefold() in MISSING_MARKS


def without_missing_marks(column: pd.Series) -> pd.Series:
    """Text, with NA, null and the like as missing values."""
    return column.mask(column.str.casefold().isin(MISSING_MARKS))


def parse_numbers(text: pd.Series, decimal: str = ".") -> pd.Series:
    """NaN for whatever is not a plain number."""
    text = text.str.replace("−", "-")
    if decimal != ".":
        text = text.mask(text.str.contains(".", regex=False, na=False)).str.replace(decimal, ".")
    return pd.to_numeric(text, errors="coerce").astype(float)


def parse_flags(text: pd.Series) -> pd.Series:
    """NaN for whatever is not a flag."""
    return text.str.casefold().map(FLAGS).astype(float)
