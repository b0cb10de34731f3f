"""Table files, through DuckDB. Every column is read as text, and converted by its use."""

import csv
import glob
import io
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any

import duckdb
import pandas as pd

from bayesppl.core.errors import BayesPPLError, unknown
from bayesppl.io.files import FilePath, read_bytes, write_text

MOST_TITLE_LINES = 30
_SETTINGS: Any = {
    "autoinstall_known_extensions": False,
    "memory_limit": "700MB",
    "temp_directory": "",
}


class Ragged(BayesPPLError):
    """No line is a header that fits all the rows below it."""


def _key(name: str) -> str:
    """Column names match whatever their letter case and spacing."""
    return " ".join(name.replace("_", " ").split()).casefold()


def _quoted(name: str) -> str:
    return '"' + name.replace('"', '""') + '"'


@contextmanager
def open_table(path: FilePath, needed: Sequence[str], encoding: str = "utf-8") -> Iterator[Any]:
    """A lazy table of text, in which the `needed` columns have exactly those names.

    Errors inside the block get the file's name.
    """
    file = Path(path).expanduser().resolve()
    try:
        if not file.is_file():
            raise BayesPPLError("there is no such file.")
        with duckdb.connect(config=_SETTINGS) as connection, TemporaryDirectory() as folder:
            connection.execute("SET enable_progress_bar = false")
            try:
                table = _with_header(connection, file, needed)
            except Ragged:
                table = _with_header(connection, _without_empty_lines(file, Path(folder)), needed)
            names = {_key(name): name for name in needed}
            cells = (
                f"CAST({_quoted(c)} AS VARCHAR) AS {_quoted(names.get(_key(c), c.strip()))}"
                for c in table.columns
            )
            yield table.project(", ".join(cells))
    except duckdb.Error as error:
        cause = " ".join(str(error).split("Possible ")[0].split("The search space")[0].split())
        raise BayesPPLError(f"{path}: {cause[:400]}") from None
    except BayesPPLError as error:
        raise type(error)(f"{path}: {error}") from None


def trimmed(table: Any) -> pd.DataFrame:
    """A whole table in memory, without outer spaces or empty rows. The index counts all rows."""
    cells = table.df().astype("string").apply(lambda column: column.str.strip())
    return cells.mask(cells.fillna("") == "").dropna(how="all")


def _without_empty_lines(file: Path, folder: Path) -> Path:
    """To DuckDB, a line of spaces is a short row, and so is a line end of another style."""
    lines = read_bytes(file).splitlines()
    (folder / "table.csv").write_bytes(b"\n".join(line for line in lines if line.strip()))
    return folder / "table.csv"


def _with_header(connection: Any, file: Path, needed: Sequence[str]) -> Any:
    """The header is the first line that has the needed columns. Only lines above it are skipped."""
    wanted, pattern = {_key(name): name for name in needed}, glob.escape(str(file))
    is_parquet = ".parquet" in file.name.lower()
    best: Any = None
    failure = None
    for skip in range(1 if is_parquet else MOST_TITLE_LINES + 1):
        try:
            table = (
                connection.read_parquet(pattern, hive_partitioning=False)
                if is_parquet
                else connection.read_csv(
                    pattern,
                    header=True,
                    all_varchar=True,
                    skiprows=skip,
                    comment="",
                    hive_partitioning=False,
                )
            )
        except duckdb.Error as error:
            failure = failure or error
            continue
        keys = [_key(column) for column in table.columns]
        if wanted.keys() <= set(keys):
            for key in (key for key in wanted if keys.count(key) > 1):
                raise BayesPPLError(f"more than one column could be {wanted[key]!r}.")
            # After an empty line DuckDB finds the header, yet also reads it as the first row.
            if keys not in ([_key(str(cell)) for cell in row] for row in table.limit(1).fetchall()):
                return table
        score = len(wanted.keys() & set(keys)), len(keys)
        best = best if best and best[0] >= score else (score, table.columns)
    if failure and is_parquet:
        raise failure
    if best is None or (len(best[1]) == 1 and any(mark in best[1][0] for mark in ",;\t")):
        raise Ragged(
            "it is not one table of UTF-8 text: it is empty, its rows differ in their number of "
            "fields, or a quotation is never closed."
        )
    missing = next((name for key, name in wanted.items() if key not in map(_key, best[1])), None)
    if missing is None:
        raise Ragged("its header is repeated as a row.")
    absent = unknown("column", missing, best[1])
    raise absent if is_parquet else Ragged(str(absent))


def write_csv(table: pd.DataFrame, path: FilePath) -> Path:
    """Text that a spreadsheet would run as a formula gets a leading apostrophe."""

    def cell(value: Any) -> Any:
        if isinstance(value, str) and value.lstrip()[:1] in ("=", "+", "-", "@"):
            return f"'{value}"
        return "" if pd.isna(value) else value

    text = io.StringIO()
    rows = (table.columns, *table.itertuples(index=False))
    csv.writer(text, lineterminator="\n").writerows(map(cell, row) for row in rows)
    return write_text(path, [text.getvalue()])
