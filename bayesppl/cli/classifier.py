"""The work of `classify`: from a file's text to features, and from predictions to tables."""

import warnings
from typing import NamedTuple

import numpy as np
import pandas as pd

import bayesppl as bp
from bayesppl.cli.output import MOST_PRINTED
from bayesppl.core.text import listing
from bayesppl.presentation.content import Content
from bayesppl.presentation.numbers import chance
from bayesppl.presentation.tables import TextTable
from bayesppl.tables.columns import (
    ROW_NUMBERS,
    UnclearKind,
    kind_of,
    numbers_the_rows,
    parse_flags,
    parse_numbers,
    without_missing_marks,
)
from bayesppl.tables.group_labels import check_labels

NUMERIC_KINDS = ("gaussian", "poisson", "multinomial")


class FileColumns(NamedTuple):
    """How the columns of a file are read as features."""

    kinds: dict[str, str]  # of each column that is used
    guessed_labels: list[str]  # the categorical columns in which NA is a missing value
    decimal: str  # the decimal mark

    @classmethod
    def of(
        cls, rows: pd.DataFrame, chosen: dict[str, str], decimal: str, parquet: bool
    ) -> "FileColumns":
        """From the training rows, and the kinds that were `chosen` for some columns."""
        kinds = {}
        for name in (name for name in rows if chosen.get(name) != "ignore"):
            if rows[name].isna().all():
                warnings.warn(f"Column {name!r} is empty, and is left out.", stacklevel=1)
            else:
                kinds[name] = chosen.get(name) or _guessed_kind(rows[name])
        if not kinds:
            raise bp.BayesPPLError("No column is left to learn from.")
        # Parquet has a missing value of its own, so there NA is a label.
        guessed = [] if parquet else [name for name in kinds if name not in chosen]
        labels = [name for name in guessed if kinds[name] == "categorical"]
        for name in labels:
            _warn_of_missing_marks(rows[name])
        return cls(kinds, labels, decimal)

    def convert(self, rows: pd.DataFrame) -> pd.DataFrame:
        return pd.DataFrame({name: self._converted(rows[name]) for name in self.kinds})

    def _converted(self, column: pd.Series) -> pd.Series:
        """A column as its kind needs it. Labels lose their case, and errors count rows from 1."""
        if (kind := self.kinds[column.name]) == "text":
            return column
        values = without_missing_marks(column)
        if kind == "bernoulli":
            converted, rule = parse_flags(values), "0/1, true/false or yes/no"
        elif kind in NUMERIC_KINDS:
            converted, mark = parse_numbers(values, self.decimal), self.decimal
            rule = f"a plain number with {mark!r} as its decimal mark (see --decimal and --kind)"
        else:
            return (values if column.name in self.guessed_labels else column).str.casefold()
        if len(bad := column[values.notna() & ~np.isfinite(converted)]):
            raise bp.BayesPPLError(
                f"Row {bad.index[0] + 1}: {column.name} is {bad.iloc[0]!r}, not {rule}. "
                "Write a missing value as NA, or leave its cell empty."
            )
        return converted


def _guessed_kind(column: pd.Series) -> str:
    try:
        kind = kind_of(column, from_file=True)
    except UnclearKind as error:
        option = f"--kind {column.name}"
        raise UnclearKind(f"{error}, as in {option}=categorical or {option}=ignore.") from None
    if kind == "gaussian" and numbers_the_rows(parse_numbers(column)):
        warnings.warn(f"{ROW_NUMBERS.format(column.name)} with --kind.", stacklevel=1)
    return kind


def _warn_of_missing_marks(column: pd.Series) -> None:
    """R writes a missing label as NA, which is also North America."""
    if len(marks := column[without_missing_marks(column).isna()].dropna()):
        warnings.warn(
            f"Column {column.name!r} holds {marks.iloc[0]!r} or the like in {len(marks):,} of "
            f"{len(column):,} rows, taken as missing. If it is a category, pass "
            f"--kind {column.name}=categorical.",
            stacklevel=1,
        )


def check_classes(labels: pd.Series) -> None:
    """Refuses a missing class, a row of totals, and one class that is spelled two ways."""
    if labels.isna().any():
        row = labels.isna().idxmax() + 1
        raise bp.BayesPPLError(f"Row {row}: {labels.name} is missing, but every row needs a class.")
    check_labels(list(labels.unique()), labels.name, sums=None, known=())


def predictions(model: "bp.NaiveBayes", rows: pd.DataFrame) -> pd.DataFrame:
    """Each row's number, its likeliest class, and the probability of every class."""
    probs = model.predict_proba(rows)
    frame = pd.DataFrame(probs, columns=[f"P({label})" for label in model.classes_])
    frame.insert(0, "row", rows.index + 1)
    frame.insert(1, "predicted", model.classes_[probs.argmax(axis=1)])
    return frame


def predictions_table(frame: pd.DataFrame, target: str) -> TextTable:
    """The first `predictions`, with the estimate, kinds and rows that their `attrs` give."""
    first = frame[:MOST_PRINTED].values
    rows = [[str(row), str(label), *map(chance, probs)] for row, label, *probs in first]
    kinds = listing((f"{name} ({kind})" for name, kind in frame.attrs["kinds"].items()), 40)
    title = f"{target}, by the {frame.attrs['estimate']} estimate"
    note = f"Learned from {frame.attrs['rows_used']:,} rows: {kinds}."
    return TextTable(title, list(frame), rows, [note], len(frame) - len(rows))


def report_content(model: "bp.NaiveBayes", frame: pd.DataFrame, table: TextTable) -> Content:
    """The model's report, led by its predictions."""
    content = model.report_content(0.95)
    counts = listing(f"{n:,} as {label}" for label, n in frame["predicted"].value_counts().items())
    content.findings = [f"Of {len(frame):,} rows: {counts}.", *frame.attrs["warnings"]]
    content.tables = [table, *content.tables]
    return content
