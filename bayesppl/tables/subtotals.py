"""Rows of totals that are named in a column other than the one that names the groups."""

import numpy as np
import pandas as pd

from bayesppl.core.inputs import Array
from bayesppl.tables.group_labels import (
    HINT_OF_TOTAL,
    holds_sums,
    refuse_total,
    says_total,
    summands,
)


def row_sums(counts: Array) -> Array:
    """The `summands` of each row, and in a last column 1 if it has a count."""
    return np.c_[summands(counts), ~np.isnan(counts).all(axis=1)]


def sums_by(group_of: Array, parts: Array, groups: int) -> Array:
    """The rows of `parts` added up by group, without those of group -1."""
    return np.transpose([np.bincount(group_of + 1, x, groups + 1)[1:] for x in parts.T])


def check_subtotals(cells: pd.DataFrame, parts: Array, group_of: Array, wholes: Array) -> None:
    """Refuses rows that total the others of their group, where one of their `cells` says so.

    `parts` has the `row_sums` of these rows, and `wholes` their sums over each entire group.
    """
    counted = (group_of >= 0) & (parts[:, -1] > 0)
    parts, group_of = parts[counted], group_of[counted]

    def are_totals(rows: Array, sets: Array, spare_rows: int = 1) -> Array:
        """For each of the rows, whether those in its set hold the sums of the rest of its group."""
        sets = pd.factorize(sets[rows] * len(wholes) + group_of[rows])[0]
        own, whole = sums_by(sets, parts[rows], len(sets))[sets], wholes[group_of[rows]]
        # Totals are fewer than the rows that they add up: two equal rows are no total.
        are_fewer = 2 * own[:, -1] + spare_rows <= whole[:, -1]
        return are_fewer & holds_sums(own[:, :-1], whole[:, :-1])

    together = np.zeros_like(group_of)
    for name, column in cells[counted].items():
        if pd.api.types.is_numeric_dtype(column):
            empty = column.isna().to_numpy()
        else:
            text = column.astype("string").fillna("").str.strip()
            empty = (text == "").to_numpy(bool)
            hinted = text.str.contains(HINT_OF_TOTAL.pattern, case=False).to_numpy(bool)
            if hinted.any():
                codes, labels = pd.factorize(text)
                plain = text.isin(list(filter(says_total, text[hinted].unique()))).to_numpy()
                # Beside one other label, as "total" is beside "partial", the sums must agree.
                if plain.any() and (
                    len(labels) > 2 or empty.any() or are_totals(plain, together, 0).any()
                ):
                    refuse_total(f"{name} holds {text[plain].iloc[0]!r}")
                if (found := are_totals(hinted, codes) | are_totals(hinted, together)).any():
                    label = text[hinted][found].iloc[0]
                    refuse_total(f"{name} holds {label!r}, with the sums of the other rows")
        # An empty cell says little, so chance must be ruled out: it has to hold in every group.
        telling = empty & (wholes[group_of, -1] > 2)
        if telling.any() and are_totals(telling, together).all():
            refuse_total(f"{name} is empty in a row that holds the sums of the other rows")
