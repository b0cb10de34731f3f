"""Table files, through DuckDB. Every column is read as text, and converted by its use."""

import codecs
import csv
import glob
import io
from collections import deque
from collections.abc import Iterator, Sequence
from contextlib import contextmanager, suppress
from pathlib import Path
from tempfile import TemporaryDirectory

import duckdb
import pandas as pd
from duckdb import DuckDBPyConnection as Connection
from duckdb import DuckDBPyRelation as Relation

from bayesppl.core.errors import BayesPPLError, unknown
from bayesppl.core.files import FilePath, real_path, write_text
from bayesppl.tables.delimited import (
    Record,
    TextFile,
    column_key,
    find_header,
    lines_if_quoted,
    records,
    write_rows,
)

_SETTINGS = {"autoinstall_known_extensions": "false", "memory_limit": "700MB", "temp_directory": ""}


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
) -> Iterator[Relation]:
    """A table of text, in which the `needed` columns have exactly those names.

    Errors inside the block get the file's name.
    """
    with _opened(path, needed, encoding, "*") as (_, everything):
        yield everything


@contextmanager
def open_counted(
    path: FilePath, needed: Sequence[str], encoding: str = "utf-8"
) -> Iterator[tuple[Relation, pd.DataFrame]]:
    """The table, left on disk; and the distinct rows of the needed columns, each with its count."""
    query = ", ".join([*map(_quoted, needed), "count(*)"])
    with _opened(path, needed, encoding, query) as (table, distinct):
        yield table, distinct.df()


def trimmed(table: Relation) -> pd.DataFrame:
    """A whole table in memory, without outer spaces or empty rows. The index counts all rows."""
    cells = table.df().astype("string").apply(lambda column: column.str.strip())
    return cells.mask(cells.fillna("") == "").dropna(how="all")


@contextmanager
def _opened(
    path: FilePath, needed: Sequence[str], encoding: str, query: str
) -> Iterator[tuple[Relation, Relation]]:
    """The lazy table, and the result of `query`, whose one pass also proves every row sound."""
    file = real_path(path)
    try:
        if not file.is_file():
            raise BayesPPLError("there is no such file.")
        with duckdb.connect(config=dict(_SETTINGS)) as connection, TemporaryDirectory() as folder:
            connection.execute("SET enable_progress_bar = false")
            if is_parquet(file):
                table = _parquet(connection, file, needed)
                yield table, _fetched(connection, table, query)
            else:
                text = TextFile(file, encoding, gzipped=_start(file)[:2] == b"\x1f\x8b")
                yield _delimited(connection, text, needed, query, Path(folder) / "rows.csv")
    except duckdb.Error as error:
        cause = " ".join(str(error).split("Possible ")[0].split())
        raise BayesPPLError(f"{path}: {cause[:400]}") from None
    except OSError as error:
        raise BayesPPLError(f"{path}: cannot be read: {error.strerror or error}.") from None
    except BayesPPLError as error:
        raise type(error)(f"{path}: {error}") from None


def _quoted(name: str) -> str:
    return '"' + name.replace('"', '""') + '"'


def _literal(text: str) -> str:
    return "'" + text.replace("'", "''") + "'"


def _fetched(connection: Connection, table: Relation, query: str) -> Relation:
    found = table if query == "*" else table.aggregate(query)
    return connection.from_arrow(found.to_arrow_table())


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


def _parquet(connection: Connection, file: Path, needed: Sequence[str]) -> Relation:
    from pyarrow import parquet

    table = connection.read_parquet(glob.escape(str(file)), hive_partitioning=False)
    header = parquet.read_schema(file).names  # DuckDB renames a repeated column
    cells = []
    for column, kind, name in zip(table.columns, table.types, _names(header, needed), strict=True):
        cell = f"CAST({_quoted(column)} AS VARCHAR)"
        if kind.id == "decimal":  # 5.000 would look like five thousand
            cell = rf"regexp_replace({cell}, '\.0+$', '')"
        elif kind.id in ("float", "double"):
            cell = f"nullif(nullif({cell}, 'nan'), '-nan')"
        cells.append(f"{cell} AS {_quoted(name)}")
    return table.project(", ".join(cells))


def _delimited(
    connection: Connection, file: TextFile, needed: Sequence[str], query: str, copy: Path
) -> tuple[Relation, Relation]:
    """DuckDB reads a regular file in place. Any other is refused, or copied to a regular one."""
    separator, header = find_header(file, needed)
    names, found = _names(header.names, needed), None
    # This pass also refuses a gzip file that was cut short, which DuckDB takes for a whole one.
    lines = lines_if_quoted(file)
    with suppress(duckdb.InvalidInputException, duckdb.NotImplementedException):
        if (table := _in_place(connection, file, separator, header, names)) is not None:
            found = _fetched(connection, table, query)
            rows = _first(
                found.aggregate("count(*)" if query == "*" else f"sum(#{len(needed) + 1})")
            )
            if lines and (lines - header.line,) != rows:
                _check_line_breaks(table, file, separator)
    # DuckDB does not see a quote that follows two spaces.
    texts = [_quoted(name) for name in (names if query == "*" else needed)]
    if found is None or _first(found, " OR ".join(f"{x} LIKE '  %\"%'" for x in texts)):
        write_rows(file, separator, header, copy)
        # Threads can lose their place among cells that span lines.
        table = _read_csv(connection, TextFile(copy, "utf-8", False), ",", 1, names, parallel=False)
        found = _fetched(connection, table, query)
    assert table is not None
    _check_one_header(table, found, header, needed)
    return table, found


def _check_line_breaks(table: Relation, file: TextFile, separator: str) -> None:
    """DuckDB lets two stray quotes join the rows between them, which `records` refuses."""
    if _first(table, " OR ".join(f"contains({_quoted(x)}, chr(10))" for x in table.columns)):
        with file.open() as text:
            deque(records(text, separator), maxlen=0)


def _first(table: Relation, condition: str = "true") -> tuple[str, ...]:
    return next(iter(table.filter(condition).limit(1).fetchall()), ())


def _in_place(
    connection: Connection, file: TextFile, separator: str, header: Record, names: list[str]
) -> Relation | None:
    """None unless DuckDB can decode the file, and counts the lines down to its header as we do."""
    if codecs.lookup(file.encoding).name not in ("utf-8", "utf-8-sig"):
        return None
    with file.open() as text:
        top = [text.readline() for _ in range(header.line)]
    ends = {line[len(line.rstrip("\r\n")) :] for line in top}
    if ends not in ({"\n"}, {"\r\n"}) or any(line.count('"') % 2 for line in top):
        return None
    first = _first(_read_csv(connection, file, separator, header.line - 1, names))
    if [cell.strip() for cell in first] != [cell.strip() for cell in header.cells]:
        return None
    return _read_csv(connection, file, separator, header.line, names)


def _read_csv(
    connection: Connection,
    file: TextFile,
    separator: str,
    skip: int,
    names: list[str],
    parallel: bool = True,
) -> Relation:
    """Nothing is guessed. The line end is the first line's: `new_line` can merge rows."""
    columns = ", ".join(f"{_literal(name)}: 'VARCHAR'" for name in names)
    # DuckDB forgives a spare field that is null, though it can mean that cells have shifted.
    # In a single column, only null keeps an empty line.
    null = "chr(10)" if len(names) > 1 else "''"
    return connection.sql(
        f"""FROM read_csv(
            {_literal(glob.escape(str(file.path)))}, columns = {{{columns}}},
            auto_detect = false, header = false, skip = {skip}, parallel = {parallel},
            delim = '{separator}', quote = '"', escape = '"', comment = '',
            nullstr = {null}, allow_quoted_nulls = false, hive_partitioning = false,
            compression = '{"gzip" if file.gzipped else "none"}'
        )"""
    )


def _check_one_header(
    table: Relation, found: Relation, header: Record, needed: Sequence[str]
) -> None:
    """Joined exports leave a header among the rows, where it could pass for a group or a class."""

    def plain(text: str) -> str:
        return f"lower(trim({text}, ' \"\ufeff'))"

    def all_names(columns: Sequence[str]) -> str:
        names = ", ".join(plain(_literal(cell)) for cell in header.filled)
        return " AND ".join(f"{plain(_quoted(column))} IN ({names})" for column in columns[:3])

    # One cell proves nothing: a column "bought" may well hold "bought".
    named = [name for name, cell in zip(table.columns, header.cells, strict=True) if cell.strip()]
    telling = list(needed) if len(needed) > 1 else list(dict.fromkeys([*needed, *named]))
    if len(telling) < 2 or not _first(found, all_names(needed or telling)):
        return
    if row := _first(table, all_names(telling)):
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
