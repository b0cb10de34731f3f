"""Columns of text from a file, as the numbers, flags or labels that they hold."""

import numpy as np
import pandas as pd

from bayesppl.core.errors import BayesPPLError
from bayesppl.io.outcomes import BLANKS, FLAGS

NUMERIC_KINDS = ("gaussian", "poisson", "multinomial")


def _filled(column: pd.Series) -> pd.Series:
    return column.mask(column.str.casefold().isin(BLANKS))


def _numbers(column: pd.Series, decimal: str) -> pd.Series:
    text = column.str.replace("−", "-")
    if decimal != ".":
        text = text.mask(text.str.contains(".", regex=False, na=False)).str.replace(decimal, ".")
    return pd.to_numeric(text, errors="coerce").astype(float)


def guess_kind(column: pd.Series) -> str:
    """A column that mostly looks like numbers is numeric, so that a stray value is refused."""
    values = _filled(column).dropna()
    if len(values) and values.str.casefold().isin(list(FLAGS)).all():
        return "bernoulli"
    if (
        values.str.fullmatch(
            r"[-+−(]?[$€£]?[\d.,][\d.,'’ \u00a0\u202f]*([eE][-+]?\d+)?[%)]?"
        ).mean()
        > 0.8
    ):
        return "gaussian"
    return (
        "text"
        if values.str.count(" ").mean() >= 3 and values.nunique() > len(values) / 2
        else "categorical"
    )


def convert(column: pd.Series, kind: str, decimal: str = ".") -> pd.Series:
    """Errors count rows from 1. Labels are compared without their letter case."""
    if kind == "text":
        return column
    values = _filled(column)
    if kind == "bernoulli":
        converted, rule = (
            values.str.casefold().map(FLAGS).astype(float),
            "0/1, true/false or yes/no",
        )
    elif kind in NUMERIC_KINDS:
        converted = _numbers(values, decimal)
        rule = f"a plain number with {decimal!r} as its decimal mark (see --decimal and --kind)"
    else:
        return values.str.casefold()
    for row in np.flatnonzero(values.notna() & ~np.isfinite(converted)):
        raise BayesPPLError(f"Row {row + 1}: {column.name} is {column.iloc[row]!r}, not {rule}.")
    return converted
