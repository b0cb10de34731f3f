"""Table files, through DuckDB. Every column is read as text, and converted by its use."""

import codecs
import csv
import glob
import io
from collections import deque
from collections.abc import Iterator, Sequence
from contextlib import contextmanager, suppress
from dataclasses import dataclass
from itertools import compress
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import NamedTuple

import duckdb
import pandas as pd
from duckdb import DuckDBPyConnection as Connection
from duckdb import DuckDBPyRelation as Relation

from bayesppl.core.errors import BayesPPLError, unknown
from bayesppl.core.files import FilePath, real_path, write_text
from bayesppl.tables import delimited
from bayesppl.tables.counting import tally, tally_each_row
from bayesppl.tables.delimited import Record, TextFile, column_key
from bayesppl.tables.outcomes import OutcomeCounts, Outcomes

_SETTINGS = {"autoinstall_known_extensions": "false", "memory_limit": "700MB", "temp_directory": ""}


class _Scan(NamedTuple):
    """A file after the one pass that proves every row sound."""

    table: Relation  # left on disk
    fetched: Relation  # in memory: all the rows, or else the distinct ones with their frequencies


def is_parquet(path: FilePath) -> bool:
    """By its content, since a name proves nothing."""
    start = _start(path)
    return start[:4] == b"PAR1" and b"\0" in start


def _start(path: FilePath) -> bytes:
    with real_path(path).open("rb") as stream:
        return stream.read(1024)


@contextmanager
def open_table(
    path: FilePath, needed: Sequence[str], encoding: str = "utf-8"
) -> Iterator[pd.DataFrame]:
    """A table of text, in which the `needed` columns have exactly those names.

    Cells lose their outer spaces, and empty rows are dropped, though the index counts them. Errors
    inside the block get the file's name.
    """
    with _scanned(path, needed, encoding, counted=False) as scan:
        cells = scan.fetched.df().astype("string").apply(lambda column: column.str.strip())
        cells = cells.mask(cells.fillna("") == "").dropna(how="all")
        yield cells


def tally_file(path: FilePath, keys: list[str], outcomes: Outcomes, encoding: str) -> OutcomeCounts:
    """The counts of a file, which stays on disk. Without keys, each row of counts is a group."""
    counted = bool(keys) or outcomes.outcome is not None
    with _scanned(path, [*keys, *outcomes.columns], encoding, counted) as (table, fetched):
        if counted:
            return tally(table, keys, outcomes, first_row=1, distinct=fetched.df())
        return tally_each_row(fetched.df(), outcomes)


@contextmanager
def _scanned(
    path: FilePath, needed: Sequence[str], encoding: str, counted: bool
) -> Iterator[_Scan]:
    """One pass over a file of any format. Any error, in it or in the block, names the file."""
    file = real_path(path)
    try:
        if not file.is_file():
            raise BayesPPLError("there is no such file.")
        with duckdb.connect(config=dict(_SETTINGS)) as connection, TemporaryDirectory() as folder:
            connection.execute("SET enable_progress_bar = false")
            scanner = _FileScanner(connection, needed, counted)
            if is_parquet(file):
                yield scanner.parquet(file)
            else:
                text = TextFile(file, encoding, gzipped=_start(file)[:2] == b"\x1f\x8b")
                yield scanner.text(text, TextFile(Path(folder) / "rows.csv"))
    except duckdb.Error as error:
        cause = " ".join(str(error).split("Possible ")[0].split())
        raise BayesPPLError(f"{path}: {cause[:400]}") from None
    except OSError as error:
        raise BayesPPLError(f"{path}: cannot be read: {error.strerror or error}.") from None
    except BayesPPLError as error:
        raise type(error)(f"{path}: {error}") from None


@dataclass(frozen=True)
class _FileScanner:
    """The pass over a file, in each format."""

    connection: Connection
    needed: Sequence[str]
    counted: bool  # whether to fetch just the distinct rows of the needed columns

    def parquet(self, file: Path) -> _Scan:
        from pyarrow import parquet

        table = self.connection.read_parquet(glob.escape(str(file)), hive_partitioning=False)
        names = _names(parquet.read_schema(file).names, self.needed)  # DuckDB renames a repeat
        cells = []
        for column, kind, name in zip(table.columns, table.types, names, strict=True):
            cell = f"CAST({_quoted(column)} AS VARCHAR)"
            if kind.id == "decimal":  # 5.000 would look like five thousand
                cell = rf"regexp_replace({cell}, '\.0+$', '')"
            elif kind.id in ("float", "double"):
                cell = f"nullif(nullif({cell}, 'nan'), '-nan')"
            cells.append(f"{cell} AS {_quoted(name)}")
        return self._fetch(table.project(", ".join(cells)))

    def text(self, file: TextFile, copy: TextFile) -> _Scan:
        """DuckDB reads a regular file in place. Any other is refused, or has a regular `copy`."""
        file, header = delimited.find_header(file, self.needed)
        names, scan = _names(header.names, self.needed), None
        # This pass also refuses a gzip file that was cut short, which DuckDB takes for a whole one.
        lines = delimited.lines_if_quoted(file)
        with suppress(duckdb.InvalidInputException, duckdb.NotImplementedException):
            if self._is_regular(file, header, names):
                scan = self._fetch(self._read_csv(file, header.line, names))
                rows = f"sum(#{len(self.needed) + 1})" if self.counted else "count(*)"
                if lines and (lines - header.line,) != _first(scan.fetched.aggregate(rows)):
                    _check_line_breaks(scan.table, file)
        # DuckDB does not see a quote that follows two spaces.
        columns = map(_quoted, self.needed if self.counted else names)
        unseen_quote = " OR ".join(f"{column} LIKE '  %\"%'" for column in columns)
        if scan is None or _first(scan.fetched, unseen_quote):
            delimited.write_rows(file, header, copy.path)
            # Threads can lose their place among cells that span lines.
            scan = self._fetch(self._read_csv(copy, 1, names, parallel=False))
        _check_one_header(scan, header, self.needed)
        return scan

    def _fetch(self, table: Relation) -> _Scan:
        query = ", ".join([*map(_quoted, self.needed), "count(*)"])
        rows = table.aggregate(query) if self.counted else table
        return _Scan(table, self.connection.from_arrow(rows.to_arrow_table()))

    def _is_regular(self, file: TextFile, header: Record, names: list[str]) -> bool:
        """Whether DuckDB can decode the file, and counts the lines down to its header as we do."""
        if codecs.lookup(file.encoding).name not in ("utf-8", "utf-8-sig"):
            return False
        with file.open() as text:
            top = [text.readline() for _ in range(header.line)]
        ends = {line[len(line.rstrip("\r\n")) :] for line in top}
        if ends not in ({"\n"}, {"\r\n"}) or any(line.count('"') % 2 for line in top):
            return False
        first = _first(self._read_csv(file, header.line - 1, names))
        return [cell.strip() for cell in first] == [cell.strip() for cell in header.cells]

    def _read_csv(
        self, file: TextFile, skip: int, names: list[str], parallel: bool = True
    ) -> Relation:
        """Nothing is guessed. The line end is the first line's: `new_line` can merge rows."""
        columns = ", ".join(f"{_literal(name)}: 'VARCHAR'" for name in names)
        # DuckDB forgives a spare field that is null, though it can mean that cells have shifted.
        # In a single column, only null keeps an empty line.
        null = "chr(10)" if len(names) > 1 else "''"
        return self.connection.sql(
            f"""FROM read_csv(
                {_literal(glob.escape(str(file.path)))}, columns = {{{columns}}},
                auto_detect = false, header = false, skip = {skip}, parallel = {parallel},
                delim = '{file.separator}', quote = '"', escape = '"', comment = '',
                nullstr = {null}, allow_quoted_nulls = false, hive_partitioning = false,
                compression = '{"gzip" if file.gzipped else "none"}'
            )"""
        )


def _quoted(name: str) -> str:
    return '"' + name.replace('"', '""') + '"'


def _literal(text: str) -> str:
    return "'" + text.replace("'", "''") + "'"


def _first(table: Relation, condition: str = "true") -> tuple[str, ...]:
    """The first row that meets the condition, or an empty tuple."""
    return next(iter(table.filter(condition).limit(1).fetchall()), ())


def _names(header: Sequence[str], needed: Sequence[str]) -> list[str]:
    """A distinct name for each column: the needed ones as they were asked for."""
    keys = list(map(column_key, header))
    wanted: dict[str, str] = {}
    for name in needed:
        key = column_key(name)
        if key not in keys:
            raise unknown("column", name, header)
        if keys.count(key) > 1:
            raise BayesPPLError(f"more than one column could be {name!r}. Rename the others.")
        if wanted.setdefault(key, name) != name:
            raise BayesPPLError(f"the column {name!r} is given two roles.")
    names, taken = [], set(keys)
    for i, (name, key) in enumerate(zip(header, keys, strict=True)):
        if keys.index(key) < i:
            while column_key(name) in taken:
                name += "_1"
            taken.add(column_key(name))
        names.append(wanted.get(key, name))
    return names


def _check_line_breaks(table: Relation, file: TextFile) -> None:
    """DuckDB lets two stray quotes join the rows between them, which `records` refuses."""
    if _first(table, " OR ".join(f"contains({_quoted(name)}, chr(10))" for name in table.columns)):
        with file.open() as text:
            deque(delimited.records(text, file.separator), maxlen=0)


def _check_one_header(scan: _Scan, header: Record, needed: Sequence[str]) -> None:
    """Joined exports leave a header among the rows, where it could pass for a group or a class."""

    def plain(text: str) -> str:
        return f"lower(trim({text}, ' \"\ufeff'))"

    def all_names(columns: Sequence[str]) -> str:
        names = ", ".join(plain(_literal(cell)) for cell in header.filled)
        return " AND ".join(f"{plain(_quoted(column))} IN ({names})" for column in columns[:3])

    # One cell proves nothing: a column "bought" may well hold "bought".
    named = compress(scan.table.columns, map(str.strip, header.cells))
    telling = list(needed) if len(needed) > 1 else list(dict.fromkeys([*needed, *named]))
    if len(telling) < 2 or not _first(scan.fetched, all_names(needed or telling)):
        return
    if row := _first(scan.table, all_names(telling)):
        raise BayesPPLError(
            f"a second header lies among the rows: {list(row)}. If exports were joined, put their "
            "columns in one order and keep the first header alone."
        )


def write_csv(table: pd.DataFrame, path: FilePath) -> Path:
    """Text that a spreadsheet would run as a formula gets a leading apostrophe."""

    def cell(value: object) -> object:
        if isinstance(value, str) and value.lstrip()[:1] in ("=", "+", "-", "@"):
            return f"'{value}"
        return "" if pd.isna(value) else value

    def line(row: Sequence[object]) -> str:
        # Under any other line end, Python 3.11 leaves a cell with a carriage return unquoted.
        csv.writer(text := io.StringIO(), lineterminator="\r\n").writerow(map(cell, row))
        return text.getvalue()[:-2] + "\n"

    return write_text(path, map(line, (table.columns, *table.itertuples(index=False))))
