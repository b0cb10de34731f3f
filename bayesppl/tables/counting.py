"""From rows to successes and trials by group. The rows are counted where they live."""

from collections.abc import Callable, Hashable, Sequence
from dataclasses import dataclass, replace

import narwhals as nw
import numpy as np
import pandas as pd

from bayesppl.core.errors import BayesPPLError, unknown
from bayesppl.core.inputs import Array
from bayesppl.tables.frames import as_frame, factorize, ordered, recode, to_pandas
from bayesppl.tables.group_labels import check_labels, holds_sums, refuse_total
from bayesppl.tables.outcomes import OutcomeCounts, Outcomes, read_count
from bayesppl.tables.subtotals import check_subtotals, row_sums, sums_by

ROWS_SEARCHED = 100_000  # for totals in other columns, besides any row with half its group's counts
_TEXT = (nw.String, nw.Categorical, nw.Enum, nw.Object)


@dataclass(frozen=True)
class _Rows:
    """A table left in its own engine, which gets plain aliases: some misread a name like `n.ok`."""

    frame: nw.LazyFrame
    aliases: dict[str, str]
    first_row: int

    @classmethod
    def of(cls, data: object, first_row: int) -> "_Rows":
        native = as_frame(data) if isinstance(data, pd.DataFrame) else data
        frame = nw.from_native(native, pass_through=True)
        if not isinstance(frame, nw.DataFrame | nw.LazyFrame):
            frame = nw.from_native(as_frame(data))
        names = frame.collect_schema().names()
        aliases = {name: f"c{i}" for i, name in enumerate(names)}
        if frame.implementation.is_duckdb():
            cells = ", ".join(f"#{i + 1} AS c{i}" for i in range(len(names)))
            return cls(nw.from_native(frame.to_native().project(cells)), aliases, first_row)
        return cls(frame.rename(aliases).lazy(), aliases, first_row)

    def distinct(self, columns: list[str]) -> pd.DataFrame:
        """The distinct rows of these columns, then how often each occurs."""
        aliases = [self.aliases[column] for column in columns]
        frame = self.frame.select(aliases)
        try:
            return to_pandas(frame.group_by(aliases).agg(nw.len()))[[*aliases, "len"]]
        except (TypeError, NotImplementedError) as error:
            raise BayesPPLError(f"The columns {columns} must hold plain values: {error}.") from None

    def refusal(self, values: dict[str, object], cause: str) -> BayesPPLError:
        """The error for the first row that has these values."""
        cells = to_pandas(self.frame.select([self.aliases[name] for name in values]))
        matches = [cells[self.aliases[name]].isin([value]) for name, value in values.items()]
        row = self.first_row + np.argmax(np.all(matches, axis=0))
        found = " and ".join(f"{name} is {value!r}" for name, value in values.items())
        return BayesPPLError(f"Row {row}: {found}, but {cause}.")


def tally(
    data: object,
    keys: Sequence[str],
    outcomes: Outcomes,
    first_row: int = 0,
    distinct: pd.DataFrame | None = None,
    earlier: OutcomeCounts | None = None,
) -> OutcomeCounts:
    """The counts of `data`, which is anything that Narwhals takes, added to any `earlier` ones.

    Errors count rows from `first_row`. A caller that has the `distinct` rows of the keys and
    outcomes, with their frequencies in a last column, saves a pass over the data.
    """
    rows, columns = _Rows.of(data, first_row), [*keys, *outcomes.columns]
    for column in columns:
        if not isinstance(column, Hashable) or column not in rows.aliases:
            raise unknown("column", column, rows.aliases)
        if columns.count(column) > 1:
            raise BayesPPLError(f"The column {column!r} is given two roles.")
    # Only the distinct rows leave the user's engine, and only they are parsed.
    distinct = rows.distinct(columns) if distinct is None else distinct
    repeats = distinct.iloc[:, -1].to_numpy(dtype=float)
    distinct = distinct.iloc[:, :-1].set_axis(columns, axis=1)
    counts, failures = _read_outcomes(rows, distinct, outcomes)
    groups, group_of = _groups(distinct, keys)
    used = (group_of >= 0) & ~np.isnan(counts).any(axis=1)
    if not used.any():
        raise BayesPPLError(
            f"Each of the {repeats.sum():,.0f} rows has a missing value in {columns}."
            if len(repeats)
            else "The table has no rows."
        )
    parts = row_sums(counts)
    wholes = sums_by(group_of, parts * repeats[:, None], len(groups))
    for i, key in enumerate(keys):
        known = dict.fromkeys(group[i] for group in earlier.counts) if earlier else {}
        # One arm of a test with one outcome a row can well match the sums of the others.
        summable = wholes[:, :-1] if outcomes.outcome is None else None
        check_labels([group[i] for group in groups], key, summable, known)
    if outcomes.outcome is None:
        halves = []
        if repeats.sum() > ROWS_SEARCHED:
            whole = wholes[group_of]
            is_half = used & (whole[:, -1] > 2) & holds_sums(parts[:, :-1], whole[:, :-1])
            halves = distinct[columns[-1]][is_half].unique().tolist()
        _check_other_columns(rows, keys, outcomes, groups, wholes, halves)
    by_group = dict(zip(groups, map(tuple, wholes[:, :2]), strict=True))
    found = OutcomeCounts(by_group, int(repeats[used].sum()), int(repeats[~used].sum()), failures)
    return earlier.merge(found) if earlier else found


def tally_each_row(cells: pd.DataFrame, outcomes: Outcomes) -> OutcomeCounts:
    """Each row of a table of text is a group, named by its number from 1. Empty rows are none."""
    cells, key = cells.fillna("").reset_index(drop=True), "#".join(["row", *cells.columns])
    filled = cells.apply(lambda column: column.str.strip() != "").any(axis=1)
    numbered = cells[outcomes.columns].assign(**{key: (cells.index + 1).where(filled)})
    found = tally(numbered, [key], outcomes, first_row=1)
    groups = ordered(found.counts)
    rows = _Rows.of(numbered, 1)
    parts = row_sums(_read_outcomes(rows, numbered, outcomes)[0])
    whole = parts.sum(axis=0)
    others = cells.drop(columns=outcomes.columns)
    check_subtotals(others, parts, np.zeros(len(parts), dtype=int), whole[None])
    last = np.flatnonzero(parts[:, -1])[-1]
    if whole[-1] > 3 and parts[last, 0] and holds_sums(parts[last, :-1], whole[:-1]):
        refuse_total(f"Row {last + 1} holds the sums of the rows above it")
    return replace(found, counts={group: found.counts[group] for group in groups})


def _labels(column: pd.Series) -> tuple[Array, list[Hashable]]:
    """As `factorize`, without the spaces around text."""
    codes, labels = factorize(column)
    positions: dict[Hashable, int] = {}
    stripped = (label.strip() if isinstance(label, str) else label for label in labels)
    codes = recode(codes, [positions.setdefault(label, len(positions)) for label in stripped])
    return codes, list(positions)


def _groups(
    distinct: pd.DataFrame, keys: Sequence[str]
) -> tuple[list[tuple[Hashable, ...]], Array]:
    """The groups, and each row's position among them: -1 if a key is missing."""
    if not keys:
        return [()], np.zeros(len(distinct), dtype=int)
    coded = [_labels(distinct[key]) for key in keys]
    codes = np.column_stack([codes for codes, _ in coded])
    named, group_of = (codes >= 0).all(axis=1), np.full(len(distinct), -1)
    found, inverse = np.unique(codes[named], axis=0, return_inverse=True)
    group_of[named] = inverse.ravel()
    columns = (
        [labels[code] for code in own] for (_, labels), own in zip(coded, found.T, strict=True)
    )
    return list(zip(*columns, strict=True)), group_of


def _read_outcomes(
    rows: _Rows, distinct: pd.DataFrame, outcomes: Outcomes
) -> tuple[Array, tuple[Hashable, ...]]:
    """Successes and trials in two columns, NaN where missing; and the values taken as failures."""

    def refusal(row: int, columns: list[str], cause: str) -> BayesPPLError:
        return rows.refusal(
            {x: distinct[x].iloc[row : row + 1].tolist()[0] for x in columns}, cause
        )

    def parsed(column: str, read: Callable[[Hashable], float]) -> Array:
        codes, labels = factorize(distinct[column])
        numbers = np.full(len(labels) + 1, np.nan)
        for code in np.unique(codes[codes >= 0]):
            try:
                numbers[code] = read(labels[code])
            except ValueError as error:
                raise refusal(int(np.argmax(codes == code)), [column], str(error)) from None
        return numbers[codes]

    if outcomes.outcome is None:
        hits, tries = (parsed(column, read_count) for column in outcomes.columns)
        if (above := hits > tries).any():
            raise refusal(int(above.argmax()), outcomes.columns, "successes cannot exceed trials")
        return np.c_[hits, tries], ()
    hits = parsed(outcomes.outcome, outcomes.flag)
    failures: tuple[Hashable, ...] = ()
    if outcomes.success is not None:
        codes, labels = _labels(distinct[outcomes.outcome])
        failures = ordered(labels[code] for code in codes[hits == 0])
        if len(failures) > 1 and not np.any(hits == 1):
            raise unknown("success", outcomes.success, failures, f"in {outcomes.outcome!r}")
    return np.c_[hits, np.ones(len(hits))], failures


def _check_other_columns(
    rows: _Rows,
    keys: Sequence[str],
    outcomes: Outcomes,
    groups: list[tuple[Hashable, ...]],
    wholes: Array,
    halves: list,
) -> None:
    """Looks for subtotals among the first rows, and those whose trials are among the `halves`."""
    columns, schema = [*keys, *outcomes.columns], rows.frame.collect_schema()
    others = [
        name
        for name, alias in rows.aliases.items()
        if name not in columns and (schema[alias] in _TEXT or schema[alias].is_numeric())
    ]
    if not others:
        return
    frame = rows.frame.select([rows.aliases[name] for name in (*columns, *others)])
    pieces = [frame.head(ROWS_SEARCHED)]
    if halves:
        trials = rows.aliases[columns[-1]]
        # A missing value has turned the integers into floats, which Polars will not match.
        values = list(map(int, halves)) if schema[trials].is_integer() else halves
        is_half = nw.col(trials).is_in(values)
        pieces = [frame.filter(~is_half).head(ROWS_SEARCHED), frame.filter(is_half)]
    cells = pd.concat(map(to_pandas, pieces)).set_axis([*columns, *others], axis=1)
    found, found_of = _groups(cells, keys)
    position = {group: i for i, group in enumerate(groups)}
    group_of = recode(found_of, [position.get(group, -1) for group in found]).astype(int)
    parts = row_sums(_read_outcomes(rows, cells, outcomes)[0])
    check_subtotals(cells[others], parts, group_of, wholes)
