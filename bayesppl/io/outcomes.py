"""From rows to successes and trials by group. The rows are counted where they live."""

import re
from collections.abc import Callable, Hashable, Sequence
from dataclasses import dataclass
from typing import Any

import narwhals as nw
import numpy as np
import pandas as pd

from bayesppl.core.errors import BayesPPLError, unknown
from bayesppl.core.inputs import LARGEST_COUNT
from bayesppl.display.numbers import listing
from bayesppl.io.frames import as_frame, factorize, ordered

BLANKS = frozenset({"", "na", "n/a", "nan", "null", "#n/a"})
FLAGS = {**dict.fromkeys(("1", "true", "yes"), 1), **dict.fromkeys(("0", "false", "no"), 0)}
_THOUSANDS = re.compile(r"[1-9]\d{0,2}([,'’\s])\d{3}(\1\d{3})*")
ROWS = "__rows__"


def _text(value: Any) -> str:
    """One spelling for 1, 1.0, " 1 " and "1.0", and for any letter case."""
    return re.sub(r"^(\d+)[.,]0{1,2}$", r"\1", str(value).strip().casefold())


def _stripped(value: Any) -> Any:
    return value.strip() if isinstance(value, str) else value


def read_count(value: Any) -> float:
    """NaN for a blank."""
    text = _text(value)
    if text in BLANKS:
        return np.nan
    if isinstance(value, str) and re.fullmatch(r"[1-9]\d{0,2}\.\d{3}", text):
        raise ValueError("the point could be a decimal point or could mark thousands")
    try:
        number = float(
            re.sub(r"\D", "", text) if _THOUSANDS.fullmatch(text) else text.replace("−", "-")
        )
    except ValueError:
        number = np.nan
    if not (0 <= number <= LARGEST_COUNT and number.is_integer()):
        raise ValueError("a count must be a whole number that is not negative")
    return number


@dataclass(frozen=True)
class Outcomes:
    """Which columns hold the outcomes: one `outcome` a row, or `successes` and `trials`."""

    outcome: str | None = None
    successes: str | None = None
    trials: str | None = None
    success: Any = None  # the value of `outcome` that is a success; all others are then failures

    @property
    def columns(self) -> list[str]:
        given = [x is not None for x in (self.outcome, self.successes, self.trials)]
        if given not in ([True, False, False], [False, True, True]):
            raise BayesPPLError(
                "Name either the outcome column, or the successes and trials columns."
            )
        return [x for x in (self.outcome, self.successes, self.trials) if x is not None]

    def _flag(self, value: Any) -> float:
        text = _text(value)
        if self.success is not None:
            wanted = _text(self.success)
            if FLAGS.get(text, text) == FLAGS.get(wanted, wanted):
                return 1
            return np.nan if text in BLANKS else 0
        if text not in FLAGS and text not in BLANKS:
            raise ValueError(
                "an outcome must be 0/1, true/false or yes/no, unless the success is named"
            )
        return FLAGS.get(text, np.nan)


@dataclass(frozen=True)
class Tally:
    counts: dict[tuple[Hashable, ...], tuple[float, float]]  # successes and trials, by the keys
    rows_used: int
    rows_blank: int  # left out, for a blank key or outcome
    failures: tuple[Hashable, ...] = ()  # the values taken as failures beside a named success

    def merge(self, other: "Tally") -> "Tally":
        counts = dict(self.counts)
        for key, (hits, tries) in other.counts.items():
            before = counts.get(key, (0, 0))
            counts[key] = before[0] + hits, before[1] + tries
        rows = self.rows_used + other.rows_used, self.rows_blank + other.rows_blank
        return Tally(counts, *rows, ordered(self.failures + other.failures))

    def describe(self) -> str:
        text = f"{self.rows_used:,} rows used, {self.rows_blank:,} left out for blanks"
        return text + (
            f"; counted as failures: {listing(map(repr, self.failures))}" if self.failures else ""
        )


def tally(data: Any, keys: Sequence[str], outcomes: Outcomes, first_row: int = 0) -> Tally:
    """`data` is anything that Narwhals takes. Errors count its rows from `first_row`."""
    frame = nw.from_native(data, pass_through=True)
    if not isinstance(frame, nw.DataFrame | nw.LazyFrame):
        frame = nw.from_native(as_frame(data))
    columns, names = [*keys, *outcomes.columns], frame.collect_schema().names()
    for column in columns:
        if column not in names:
            raise unknown("column", column, names)
        if columns.count(column) > 1:
            raise BayesPPLError(f"The column {column!r} is given two roles.")
    frame = frame.select(columns).lazy()
    # Only the distinct rows leave the user's engine, and only they are parsed.
    distinct = frame.group_by(columns).agg(nw.len().alias(ROWS)).collect().to_pandas()

    def refuse(row: int, shown: Sequence[str], cause: str) -> BayesPPLError:
        values = distinct[list(shown)].iloc[row : row + 1]
        matches = (frame.select(shown).collect().to_pandas() == values.iloc[0]).all(axis=1)
        found = " and ".join(f"{name} is {values[name].tolist()[0]!r}" for name in shown)
        return BayesPPLError(f"Row {first_row + np.argmax(matches)}: {found}, but {cause}.")

    def parsed(column: str, read: Callable[[Any], float]) -> Any:
        codes, labels = factorize(distinct[column])
        numbers = np.full(len(labels) + 1, np.nan)
        for code in np.unique(codes[codes >= 0]):
            try:
                numbers[code] = read(labels[code])
            except ValueError as error:
                raise refuse(int(np.argmax(codes == code)), [column], str(error)) from None
        return numbers[codes]

    failures: tuple[Hashable, ...] = ()
    if outcomes.outcome is None:
        hits, tries = (parsed(column, read_count) for column in outcomes.columns)
        for row in np.flatnonzero(hits > tries):
            raise refuse(row, outcomes.columns, "successes cannot exceed trials")
    else:
        hits, tries = parsed(outcomes.outcome, outcomes._flag), np.ones(len(distinct))
        if outcomes.success is not None:
            failures = ordered(distinct[outcomes.outcome][hits == 0].astype(object).map(_stripped))
            if len(failures) > 1 and not np.any(hits == 1):
                raise unknown("success", outcomes.success, failures, f"in {outcomes.outcome!r}")
    return _summed(distinct, keys, hits, tries, failures)


def _summed(
    distinct: pd.DataFrame, keys: Sequence[str], hits: Any, tries: Any, failures: Any
) -> Tally:
    coded = [factorize(distinct[key].astype(object).map(_stripped)) for key in keys]
    codes = np.array([codes for codes, _ in coded], dtype=int).reshape(len(keys), len(distinct)).T
    named, repeats = (codes >= 0).all(axis=1), distinct[ROWS].to_numpy(dtype=float)
    used = named & ~np.isnan(hits + tries)
    if not used.any():
        raise BayesPPLError(f"None of the {repeats.sum():,.0f} rows is free of blanks.")
    groups, inverse = np.unique(np.c_[codes, named][named], axis=0, return_inverse=True)
    sums = [
        np.bincount(inverse.ravel(), np.where(used, x * repeats, 0)[named]) for x in (hits, tries)
    ]
    counts = {
        tuple(labels[code] for (_, labels), code in zip(coded, group, strict=False)): (hit, total)
        for group, hit, total in zip(groups, *sums, strict=True)
    }
    return Tally(counts, int(repeats[used].sum()), int(repeats[~used].sum()), failures)
