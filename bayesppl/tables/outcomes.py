"""What a cell says of successes and trials, and their sums by group."""

import re
from collections.abc import Hashable
from dataclasses import dataclass
from decimal import Decimal, InvalidOperation

import numpy as np

from bayesppl.core.errors import BayesPPLError
from bayesppl.core.inputs import LARGEST_COUNT
from bayesppl.core.text import listing
from bayesppl.tables.frames import ordered

MISSING_MARKS = frozenset({"", "na", "n/a", "nan", "null", "#n/a"})
FLAGS = {**dict.fromkeys(("1", "true", "yes"), 1), **dict.fromkeys(("0", "false", "no"), 0)}
# Three zeros after a point or a comma could be thousands.
_WHOLE = re.compile(r"^(\d+)(?:[.,]0{1,2}|\.0{4,}|(?:\.0*)?e[+-]?0+)$")
_THOUSANDS = re.compile(r"[1-9]\d{0,2}([,'’\s])\d{3}(\1\d{3})*")


def _text(value: object) -> str:
    """One spelling for 1, 1.0, " 1 " and "1.0", and for any letter case."""
    if isinstance(value, Decimal) and value.is_finite() and value == int(value):
        value = int(value)
    return _WHOLE.sub(r"\1", str(value).strip().casefold())


def read_count(value: object) -> float:
    """NaN for a missing value, and a ValueError that gives the rule for what is no count."""
    text = _text(value)
    if text in MISSING_MARKS:
        return np.nan
    if isinstance(value, str) and re.fullmatch(r"[1-9]\d{0,2}\.\d{3}", text):
        raise ValueError("the point could be a decimal point or could mark thousands")
    digits = re.sub(r"\D", "", text) if _THOUSANDS.fullmatch(text) else text.replace("−", "-")
    try:
        number = Decimal(digits)  # a float would round some wrong counts to right ones
        if 0 <= number <= LARGEST_COUNT and number == int(number):
            return float(number)
    except InvalidOperation:
        pass
    raise ValueError("a count must be a whole number from 0 to 2⁵³")


@dataclass(frozen=True)
class Outcomes:
    """Which columns hold the outcomes: one `outcome` a row, or `successes` and `trials`."""

    outcome: str | None = None
    successes: str | None = None
    trials: str | None = None
    success: object = None  # the value of `outcome` that is a success; all others are then failures

    @property
    def columns(self) -> list[str]:
        names = self.outcome, self.successes, self.trials
        if [name is not None for name in names] not in ([True, False, False], [False, True, True]):
            raise BayesPPLError(
                "Name either the outcome column, or the successes and trials columns."
            )
        return [name for name in names if name is not None]

    def flag(self, value: object) -> float:
        """1 for a success, 0 for a failure, and NaN for a missing value."""
        text = _text(value)
        if self.success is not None:
            wanted = _text(self.success)
            if FLAGS.get(text, text) == FLAGS.get(wanted, wanted):
                return 1
            return np.nan if text in MISSING_MARKS else 0
        if text not in FLAGS and text not in MISSING_MARKS:
            raise ValueError(
                "an outcome must be 0/1, true/false or yes/no, unless the success is named"
            )
        return FLAGS.get(text, np.nan)


@dataclass(frozen=True)
class OutcomeCounts:
    """The successes and trials of each group, and an account of the rows."""

    counts: dict[tuple[Hashable, ...], tuple[float, float]]  # successes and trials, by the keys
    rows_used: int
    rows_left_out: int  # for a missing key or outcome
    failures: tuple[Hashable, ...] = ()  # the values taken as failures beside a named success

    def merge(self, other: "OutcomeCounts") -> "OutcomeCounts":
        counts = dict(self.counts)
        for key, (hits, tries) in other.counts.items():
            before = counts.get(key, (0, 0))
            counts[key] = before[0] + hits, before[1] + tries
        rows = self.rows_used + other.rows_used, self.rows_left_out + other.rows_left_out
        return OutcomeCounts(counts, *rows, ordered(self.failures + other.failures))

    def describe(self) -> str:
        text = f"{self.rows_used:,} rows used, {self.rows_left_out:,} left out for missing values"
        failures = listing(map(repr, self.failures))
        return f"{text}; counted as failures: {failures}" if failures else text
