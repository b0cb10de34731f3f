"""From rows to successes and trials by group. The rows are counted where they live."""

from collections.abc import Callable, Hashable, Sequence
from dataclasses import dataclass
from typing import NamedTuple

import narwhals as nw
import numpy as np
import pandas as pd

from bayesppl.core.errors import BayesPPLError, unknown
from bayesppl.core.inputs import Array
from bayesppl.tables.frames import as_frame, factorize, ordered, recode, to_pandas
from bayesppl.tables.group_labels import check_labels, holds_sums, refuse_total
from bayesppl.tables.outcomes import OutcomeCounts, Outcomes, read_count
from bayesppl.tables.subtotals import RowSums, check_subtotals

ROWS_SEARCHED = 100_000  # for totals in other columns, besides any row with half its group's counts
_TEXT = (nw.String, nw.Categorical, nw.Enum, nw.Object)


@dataclass(frozen=True)
class _Table:
    """A table left in its own engine, which gets plain aliases: some misread a name like `n.ok`."""

    frame: nw.LazyFrame
    aliases: dict[str, str]  # by the user's name for the column
    first_row: int  # the number by which errors call it

    @classmethod
    def of(cls, data: object, first_row: int) -> "_Table":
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

    def require(self, columns: list[str]) -> None:
        for column in columns:
            if not isinstance(column, Hashable) or column not in self.aliases:
                raise unknown("column", column, self.aliases)
            if columns.count(column) > 1:
                raise BayesPPLError(f"The column {column!r} is given two roles.")

    def select(self, columns: list[str]) -> nw.LazyFrame:
        return self.frame.select([self.aliases[column] for column in columns])

    def distinct(self, columns: list[str]) -> pd.DataFrame:
        """The distinct rows of these columns, then how often each occurs."""
        frame, aliases = self.select(columns), [self.aliases[column] for column in columns]
        try:
            return to_pandas(frame.group_by(aliases).agg(nw.len()))[[*aliases, "len"]]
        except (TypeError, NotImplementedError) as error:
            raise BayesPPLError(f"The columns {columns} must hold plain values: {error}.") from None

    def refusal(self, faulty: pd.DataFrame, cause: object) -> BayesPPLError:
        """The error for the first row here that has the values of the first `faulty` one."""
        values = {name: column.iloc[:1].tolist()[0] for name, column in faulty.items()}
        cells = to_pandas(self.select(list(values)))
        matches = [cells[self.aliases[name]].isin([value]) for name, value in values.items()]
        row = self.first_row + np.argmax(np.all(matches, axis=0))
        shown = " and ".join(f"{name} is {value!r}" for name, value in values.items())
        return BayesPPLError(f"Row {row}: {shown}, but {cause}.")

    def parse(self, column: pd.Series, read: Callable[[Hashable], float]) -> Array:
        """Some cells of a column as numbers, NaN where missing. Each label is read once."""
        codes, labels = factorize(column)
        numbers = np.full(len(labels) + 1, np.nan)
        for code in np.unique(codes[codes >= 0]):
            try:
                numbers[code] = read(labels[code])
            except ValueError as error:
                raise self.refusal(column[codes == code].to_frame(), error) from None
        return numbers[codes]

    def counts(self, cells: pd.DataFrame, outcomes: Outcomes) -> Array:
        """The successes and trials of some rows, in two columns, NaN where missing."""
        if outcomes.outcome is not None:
            return np.c_[self.parse(cells[outcomes.outcome], outcomes.flag), np.ones(len(cells))]
        hits, tries = (self.parse(cells[column], read_count) for column in outcomes.columns)
        if (above := hits > tries).any():
            raise self.refusal(cells[outcomes.columns][above], "successes cannot exceed trials")
        return np.c_[hits, tries]


class _Groups(NamedTuple):
    """The groups that some rows fall into."""

    keys: Sequence[str]  # the columns that name them
    labels: list[tuple[Hashable, ...]]  # of each group, one for each key
    of_row: Array  # each row's position among them: -1 if a key is missing

    @classmethod
    def of(cls, cells: pd.DataFrame, keys: Sequence[str]) -> "_Groups":
        if not keys:
            return cls(keys, [()], np.zeros(len(cells), dtype=int))
        by_key, labels = zip(*(_stripped_labels(cells[key]) for key in keys), strict=True)
        codes = np.column_stack(by_key)
        named, of_row = (codes >= 0).all(axis=1), np.full(len(cells), -1)
        distinct, inverse = np.unique(codes[named], axis=0, return_inverse=True)
        of_row[named] = inverse.ravel()
        columns = ([labels[i][code] for code in distinct[:, i]] for i in range(len(keys)))
        return cls(keys, list(zip(*columns, strict=True)), of_row)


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
    table, columns = _Table.of(data, first_row), [*keys, *outcomes.columns]
    table.require(columns)
    # Only the distinct rows leave the user's engine, and only they are parsed.
    distinct = table.distinct(columns) if distinct is None else distinct
    if distinct.empty:
        raise BayesPPLError("The table has no rows.")
    cells = distinct.iloc[:, :-1].set_axis(columns, axis=1)
    repeats, counts = distinct.iloc[:, -1].to_numpy(dtype=float), table.counts(cells, outcomes)
    failures, groups = _failures(cells, outcomes, counts[:, 0]), _Groups.of(cells, keys)
    used = (groups.of_row >= 0) & ~np.isnan(counts).any(axis=1)
    if not used.any():
        rows = f"{repeats.sum():,.0f} rows"
        raise BayesPPLError(f"Each of the {rows} has a missing value in {columns}.")
    sums = RowSums.of(counts)
    by_group = sums.by(groups.of_row, len(groups.labels), repeats)
    # One arm of a test with one outcome a row can well match the sums of the others.
    summands = by_group.summands if outcomes.outcome is None else None
    for i, key in enumerate(keys):
        known = dict.fromkeys(group[i] for group in earlier.counts) if earlier else {}
        check_labels([group[i] for group in groups.labels], key, summands, known)
    if outcomes.outcome is None:
        halves = []
        if repeats.sum() > ROWS_SEARCHED:
            whole = by_group.at(groups.of_row)
            is_half = used & (whole.rows > 2) & holds_sums(sums.summands, whole.summands)
            halves = cells[outcomes.trials][is_half].unique().tolist()
        _check_other_columns(table, outcomes, groups, by_group, halves)
    pairs = dict(zip(groups.labels, map(tuple, by_group.summands[:, :2]), strict=True))
    new = OutcomeCounts(pairs, int(repeats[used].sum()), int(repeats[~used].sum()), failures)
    return earlier.merge(new) if earlier else new


def tally_each_row(cells: pd.DataFrame, outcomes: Outcomes) -> OutcomeCounts:
    """Each row of a table of text is a group, named by its number from 1. Empty rows are none."""
    cells, key = cells.fillna("").reset_index(drop=True), "#".join(["row", *cells.columns])
    filled = cells.apply(lambda column: column.str.strip() != "").any(axis=1)
    numbered = cells[outcomes.columns].assign(**{key: (cells.index + 1).where(filled)})
    tallied = tally(numbered, [key], outcomes, first_row=1)
    sums = RowSums.of(_Table.of(numbered, 1).counts(numbered, outcomes))
    one_group = np.zeros(len(cells), dtype=int)
    whole, last = sums.by(one_group, 1), np.flatnonzero(sums.rows)[-1]
    check_subtotals(cells.drop(columns=outcomes.columns), sums, one_group, whole)
    part = sums.summands[last]
    if whole.rows[0] > 3 and part[0] and holds_sums(part, whole.summands[0]):
        refuse_total(f"Row {last + 1} holds the sums of the rows above it")
    return tallied


def _stripped_labels(column: pd.Series) -> tuple[Array, list[Hashable]]:
    """As `factorize`, without the spaces around text."""
    codes, labels = factorize(column)
    positions: dict[Hashable, int] = {}
    stripped = (label.strip() if isinstance(label, str) else label for label in labels)
    codes = recode(codes, [positions.setdefault(label, len(positions)) for label in stripped])
    return codes, list(positions)


def _failures(cells: pd.DataFrame, outcomes: Outcomes, hits: Array) -> tuple[Hashable, ...]:
    """The values that were taken as failures beside a named success."""
    if outcomes.outcome is None or outcomes.success is None:
        return ()
    codes, labels = _stripped_labels(cells[outcomes.outcome])
    failures = ordered(labels[code] for code in codes[hits == 0])
    if len(failures) > 1 and not np.any(hits == 1):
        raise unknown("success", outcomes.success, failures, f"in {outcomes.outcome!r}")
    return failures


def _check_other_columns(
    table: _Table, outcomes: Outcomes, groups: _Groups, by_group: RowSums, halves: list
) -> None:
    """Looks for subtotals among the first rows, and those whose trials are among the `halves`."""
    columns, schema = [*groups.keys, *outcomes.columns], table.frame.collect_schema()
    others = [
        name
        for name, alias in table.aliases.items()
        if name not in columns and (schema[alias] in _TEXT or schema[alias].is_numeric())
    ]
    if not others:
        return
    frame = table.select([*columns, *others])
    pieces = [frame.head(ROWS_SEARCHED)]
    if halves:
        trials = table.aliases[columns[-1]]
        # A missing value has turned the integers into floats, which Polars will not match.
        values = list(map(int, halves)) if schema[trials].is_integer() else halves
        is_half = nw.col(trials).is_in(values)
        pieces = [frame.filter(~is_half).head(ROWS_SEARCHED), frame.filter(is_half)]
    cells = pd.concat(map(to_pandas, pieces)).set_axis([*columns, *others], axis=1)
    searched = _Groups.of(cells, groups.keys)
    position = {group: i for i, group in enumerate(groups.labels)}
    group_of = recode(searched.of_row, [position.get(group, -1) for group in searched.labels])
    sums = RowSums.of(table.counts(cells, outcomes))
    check_subtotals(cells[others], sums, group_of.astype(int), by_group)
