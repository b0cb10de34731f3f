"""Delimited text: where its header is, and what its rows are. The quote is always `"`."""

import csv
import gzip
import re
import zlib
from collections import Counter
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, replace
from itertools import islice, zip_longest
from pathlib import Path
from typing import NamedTuple, TextIO

import numpy as np

from bayesppl.core.errors import BayesPPLError, unknown
from bayesppl.tables.outcomes import FLAGS

MOST_TITLE_LINES = 30
LONGEST_ROW = 2_000_000  # characters
SEPARATORS = ",;\t|"
_ENCODING_HINT = (
    "Name its encoding with --encoding, such as cp1252 or utf-16, or save it as UTF-8 CSV."
)
_QUOTE_HINT = 'A cell that holds " must be in quotes itself, with each " inside it doubled.'


class Malformed(BayesPPLError):
    """A record cannot be split into cells."""


class Record(NamedTuple):
    """The cells of one line, or of several that a quotation joins."""

    line: int  # where it starts, from 1
    cells: list[str]

    @property
    def filled(self) -> list[str]:
        return [cell for cell in self.cells if cell.strip()]

    @property
    def names(self) -> list[str]:
        """The cells as a header, in which a column with no name is called by its position."""
        digits = len(str(len(self.cells) - 1))
        return [cell.strip() or f"column{i:0{digits}}" for i, cell in enumerate(self.cells)]

    @property
    def keys(self) -> set[str]:
        return set(map(column_key, self.names))


def column_key(name: str) -> str:
    """Column names match whatever their letter case and spacing."""
    return " ".join(name.replace("_", " ").split()).casefold()


@dataclass(frozen=True)
class TextFile:
    """A file, and how its text is written."""

    path: Path
    encoding: str = "utf-8"
    gzipped: bool = False
    separator: str = ","

    def __post_init__(self) -> None:
        try:
            "".encode(self.encoding)  # unlike `codecs.lookup`, this refuses "hex" and "zip" too
        except (LookupError, ValueError):
            raise BayesPPLError(f"{self.encoding!r} is not the name of a text encoding.") from None

    @contextmanager
    def open(self) -> Iterator[TextIO]:
        opener = gzip.open if self.gzipped else open
        limit = csv.field_size_limit(LONGEST_ROW)
        try:
            with opener(self.path, "rt", encoding=self.encoding, newline="") as text:
                yield text
        except UnicodeError:
            raise BayesPPLError(f"it is not {self.encoding} text. {_ENCODING_HINT}") from None
        except (EOFError, zlib.error, gzip.BadGzipFile) as error:
            raise BayesPPLError(f"its compressed data is damaged: {error}.") from None
        finally:
            csv.field_size_limit(limit)


def records(text: TextIO, separator: str) -> Iterator[tuple[int, list[str]]]:
    """Each record's first line, counted from 1, and its cells."""
    latest = previous = ""

    def lines() -> Iterator[str]:
        nonlocal latest
        while latest := text.readline(LONGEST_ROW):
            if len(latest) == LONGEST_ROW:
                raise Malformed(f"a line is longer than the limit of {LONGEST_ROW:,} characters.")
            yield latest.lstrip("\ufeff")

    reader = csv.reader(lines(), delimiter=separator, skipinitialspace=True, strict=True)
    start = 1
    while True:
        try:
            for cells in reader:
                if reader.line_num > start and _hides_rows(cells, separator, previous):
                    raise Malformed(
                        f"a quotation joins lines {start:,} to {reader.line_num:,}, though each "
                        f"looks like a row. {_QUOTE_HINT} If they are one cell, remove its line "
                        "breaks, or save the table as Parquet."
                    )
                yield start, cells
                if reader.line_num == start and len(cells) > 1:
                    previous = latest
                start = reader.line_num + 1
            return
        except csv.Error:
            yield start, _lenient_cells(latest, separator, start, reader.line_num > start)
            start += 1


def _lenient_cells(line: str, separator: str, number: int, spans_lines: bool) -> list[str]:
    """Text after a closing quote, as in `"Best" offer`, hides no row while on one line."""
    line = line.lstrip("\ufeff").rstrip("\r\n") + "\n"
    cells = next(csv.reader([line], delimiter=separator, skipinitialspace=True))
    if spans_lines or not cells or cells[-1].endswith("\n"):
        fault = "opens a quotation that is not closed"
    elif re.search(rf'\\"[^{separator}\n]', line):
        fault = 'has a backslash before a "'
    else:
        return cells
    raise Malformed(f"line {number:,} {fault}. {_QUOTE_HINT}") from None


def lines_if_quoted(file: TextFile) -> int | None:
    """The number of lines of a UTF-8 file, or None if it has no quote."""
    ends, quoted, last = 0, False, b""
    with file.open() as text:
        while block := text.buffer.read(2**18):
            ends += int(np.count_nonzero(np.frombuffer(block, np.uint8) == ord("\n")))
            quoted, last = quoted or b'"' in block, block[-1:]
    return ends + (last != b"\n") if quoted else None


def _hides_rows(cells: list[str], separator: str, earlier_row: str) -> bool:
    """Whether each line of a record has a field for each column, as between two stray quotes."""
    spanning = [cell if "\n" in cell or "\r" in cell else "" for cell in cells]
    first, *between, last = re.split("[\r\n]", separator.join(spanning))
    widths = {line.count(separator) + 1 for line in (first, *filter(str.strip, between), last)}
    # Prose has a space after each comma, which tells it from the rows of most files.
    unspaced = re.compile(f"[{separator}](?! )").search
    is_prose = unspaced(earlier_row) and not any(map(unspaced, spanning))
    return len(cells) > 1 and widths == {len(cells)} and not is_prose


def find_header(file: TextFile, needed: Sequence[str]) -> tuple[TextFile, Record]:
    """The file with its separator, and the first record that has the needed columns."""
    wanted = set(map(column_key, needed))
    tops, failures = {}, []
    for separator in SEPARATORS:
        top: list[Record] = []
        with file.open() as text:
            try:
                for record in islice(records(text, separator), 2 * MOST_TITLE_LINES):
                    top.append(Record(*record))
            except Malformed as error:
                failures.append(error)
        tops[separator] = [record for record in top if record.filled]
    headers = {mark: header for mark, top in tops.items() if (header := _header(top, wanted))}
    if not headers:
        raise failures[0] if failures and not tops[","] else _no_header(tops, needed)
    # A title can be the name of a column, and then looks like a header to the wrong separators.
    separator = min(headers, key=lambda mark: (len(headers[mark].cells) == 1, headers[mark].line))
    _check_title(tops[separator], headers[separator], wanted)
    return replace(file, separator=separator), headers[separator]


def _header(top: list[Record], wanted: set[str]) -> Record | None:
    for record, following in zip_longest(top, top[1:]):
        if record.line <= MOST_TITLE_LINES + 1 and wanted <= record.keys:
            if not (following and wanted <= following.keys):
                return record
            # Of two lines that name the columns, the first may be a comment or a title.
            is_comment = record.cells[0].startswith("#") and len(wanted) > 1
            if not (is_comment or len(record.cells) == 1 < len(following.cells)):
                return record
    return None


def _no_header(tops: dict[str, list[Record]], needed: Sequence[str]) -> BayesPPLError:
    """Says what the likeliest header lacks."""
    wanted, scored = set(map(column_key, needed)), []
    for top in tops.values():
        widths = Counter(len(record.cells) for record in top)
        for record in top:
            alike = widths[len(record.cells)] if len(record.filled) > 1 else 0
            scored.append(((len(wanted & record.keys), alike), record))
    if not scored:
        return BayesPPLError("it is empty.")
    best = max(scored, key=lambda pair: pair[0])[1]
    if any("\0" in cell for cell in best.cells):
        return BayesPPLError(f"its text is full of NUL characters. {_ENCODING_HINT}")
    absent = [name for name in needed if column_key(name) not in best.keys]
    if not absent:
        return BayesPPLError(
            f"its header is on line {best.line}, below the {MOST_TITLE_LINES} lines that a title "
            "may take. Remove what is above it."
        )
    return unknown("column", absent[0], best.names, f"on line {best.line}")


def _shape(cell: str) -> str:
    """What the cells of one column tend to have in common."""
    text = cell.strip().casefold()
    return "<flag>" if text in FLAGS else "<number>" if re.fullmatch(r"-?[\d.,]+", text) else text


def _check_title(top: list[Record], header: Record, wanted: set[str]) -> None:
    """Only a title is skipped: never rows, nor an earlier table."""
    above = [row for row in top if row.line < header.line and not row.cells[0].startswith("# ")]
    width = len(header.cells)
    below = [row.cells for row in top if row.line > header.line and len(row.cells) == width]
    used = [i for i, name in enumerate(header.names) if column_key(name) in wanted]
    shapes = {(i, _shape(cells[i])) for cells in below for i in used if cells[i].strip()}
    for record, following in zip_longest(above, above[1:]):
        is_row = (
            len(record.cells) == width
            and len(record.filled) >= min(2, width)
            and all(record.cells[i].strip() for i in used)
            and any((i, _shape(record.cells[i])) in shapes for i in used)
        )
        if is_row or (following and _heads_a_table(record, following, header)):
            raise BayesPPLError(
                f"the header with these columns is on line {header.line}, but line {record.line} "
                f"above it looks like part of a table: {_shown(record.cells)}. Give all the rows "
                "one header at the top, or remove the lines above it."
            )


def _heads_a_table(record: Record, following: Record, header: Record) -> bool:
    """Whether a record has a row below it, and shares names with the header."""
    width, shared = len(record.cells), set(map(column_key, record.filled)) & header.keys
    least = min(2, width)
    return len(following.cells) == width and len(following.filled) >= least and len(shared) >= least


def _shown(cells: list[str]) -> str:
    text = repr(cells)
    return text if len(text) <= 100 else text[:100] + "…"


def write_rows(file: TextFile, header: Record, target: Path) -> None:
    """The table as regular UTF-8 CSV: a line of column numbers, and the rows."""
    width = len(header.cells)
    named = max(i for i, cell in enumerate(header.cells, 1) if cell.strip())
    with file.open() as text, target.open("w", encoding="utf-8", newline="") as out:
        write, usual = csv.writer(out, quoting=csv.QUOTE_ALL).writerow, None
        write(range(width))
        for line, cells in records(text, file.separator):
            if line <= header.line:
                continue
            # In a table of one column, an empty line is how a missing value is written.
            if len(cells) != width and width > 1 and not "".join(cells).strip():
                continue
            # Spare separators are harmless only if every row has them: else cells have shifted.
            usual = usual or len(cells)
            if len(cells) != width:
                spare = named <= len(cells) == usual and not "".join(cells[width:]).strip()
                if cells and not spare:
                    raise _ragged(line, cells, header)
                cells = (cells + [""] * width)[:width]
            elif usual > width and "".join(cells).strip():
                raise BayesPPLError(
                    f"line {line:,} has {width} fields, like the header, but the rows above it "
                    f"have {usual}. Put quotes around a cell that holds the separator."
                )
            write(cells)


def _ragged(line: int, cells: list[str], header: Record) -> BayesPPLError:
    return BayesPPLError(
        f"line {line:,} has {len(cells)} field{'s' * (len(cells) > 1)}, but the header on line "
        f"{header.line} has {len(header.cells)}: {_shown(cells)}. Every row needs a field for "
        "each column, and a cell that holds the separator needs quotes around it."
    )
