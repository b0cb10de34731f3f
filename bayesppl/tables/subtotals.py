"""Rows of totals that are named in a column other than the one that names the groups."""

from typing import NamedTuple

import numpy as np
import pandas as pd

from bayesppl.core.inputs import Array
from bayesppl.tables.group_labels import LIKE_TOTAL, holds_sums, refuse_total, says_total, summands


class RowSums(NamedTuple):
    """Sums over each of several sets of rows."""

    summands: Array  # (set, 6), as `summands` lays them out: successes and trials come first
    rows: Array  # (set,), how many of the rows have a count

    @classmethod
    def of(cls, counts: Array) -> "RowSums":
        """Each row of successes and trials as a set of its own."""
        return cls(summands(counts), ~np.isnan(counts).all(axis=1))

    def at(self, index: Array) -> "RowSums":
        return RowSums(self.summands[index], self.rows[index])

    def by(self, group_of: Array, groups: int, repeats: Array = 1) -> "RowSums":
        """The sets added up by group, without those of group -1."""
        columns = (*self.summands.T, self.rows)
        *sums, rows = (np.bincount(group_of + 1, x * repeats, groups + 1)[1:] for x in columns)
        return RowSums(np.transpose(sums), rows)


def check_subtotals(cells: pd.DataFrame, sums: RowSums, group_of: Array, groups: RowSums) -> None:
    """Refuses rows that total the others of their group, where one of their `cells` says so.

    `sums` has a set for each of these rows, and `groups` one for each entire group.
    """
    counted = (group_of >= 0) & sums.rows
    sums, group_of = sums.at(counted), group_of[counted]
    together = np.zeros_like(group_of)

    def are_totals(rows: Array, sets: Array = together, spare_rows: int = 1) -> Array:
        """For each of the rows, whether those in its set hold the sums of the rest of its group."""
        sets = pd.factorize(sets[rows] * len(groups.rows) + group_of[rows])[0]
        part, whole = sums.at(rows).by(sets, len(sets)).at(sets), groups.at(group_of[rows])
        # Totals are fewer than the rows that they add up: two equal rows are no total.
        are_fewer = 2 * part.rows + spare_rows <= whole.rows
        return are_fewer & holds_sums(part.summands, whole.summands)

    for name, column in cells[counted].items():
        if pd.api.types.is_numeric_dtype(column):
            empty = column.isna().to_numpy()
        else:
            text = column.astype("string").fillna("").str.strip()
            empty = (text == "").to_numpy(bool)
            if (suspect := text.str.contains(LIKE_TOTAL.pattern, case=False).to_numpy(bool)).any():
                codes, labels = pd.factorize(text)
                plain = text.isin(list(filter(says_total, text[suspect].unique()))).to_numpy()
                # Beside one other label, as "total" is beside "partial", the sums must agree.
                is_clear = len(labels) > 2 or empty.any()
                if plain.any() and (is_clear or are_totals(plain, spare_rows=0).any()):
                    refuse_total(f"{name} holds {text[plain].iloc[0]!r}")
                if (totals := are_totals(suspect, codes) | are_totals(suspect)).any():
                    label = text[suspect][totals].iloc[0]
                    refuse_total(f"{name} holds {label!r}, with the sums of the other rows")
        # An empty cell says little, so chance must be ruled out: it has to hold in every group.
        telling = empty & (groups.rows[group_of] > 2)
        if telling.any() and are_totals(telling).all():
            refuse_total(f"{name} is empty in a row that holds the sums of the other rows")
