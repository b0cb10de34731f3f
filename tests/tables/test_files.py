"""Table files as people save them: every row is counted or reported, or the cause is named."""

import csv
import gzip
import io
from collections import Counter
from decimal import Decimal

import pandas as pd
import polars as pl
import pyarrow as pa
import pytest
from hypothesis import assume, given, settings
from hypothesis import strategies as st
from pyarrow import parquet

import bayesppl as bp
from bayesppl.tables.delimited import TextFile
from bayesppl.tables.files import open_table, tally_file, write_csv
from bayesppl.tables.group_labels import labels_as_given
from bayesppl.tables.outcomes import Outcomes

COUNTS = Outcomes(successes="s", trials="n")
CLEAN = "g,s,n,note\na,1,10,x\nb,2,20,y\na,3,30,z\nb,4,40,w\n"
SUMS = {("a",): (4, 40), ("b",): (6, 60)}


@pytest.fixture
def read(tmp_path):
    def counted(content, keys=("g",), outcomes=COUNTS, encoding="utf-8", name="t.csv"):
        (tmp_path / name).write_bytes(content.encode() if isinstance(content, str) else content)
        return tally_file(tmp_path / name, list(keys), outcomes, encoding)

    return counted


SAME = {
    "apostrophes": CLEAN.replace("x", "'80s night").replace("z", "for the kids'"),
    "inches": CLEAN.replace("x", '5" nail').replace("z", '7" nail'),
    "text after a quotation": CLEAN.replace("x", '"Best" offer'),
    "backslashes": CLEAN.replace("x", '"C:\\"').replace("z", '"D:\\"'),
    "a hash": CLEAN.replace("x", "#1"),
    "line breaks in cells": CLEAN.replace("x", '"one\n  \nb,9,9,two\r\n"'),
    "prose of two lines": CLEAN.replace("x", '"Dear all\nred, green, blue, and so on"'),
    "a title with a year": "Report,2024,,\n" + CLEAN,
    "carriage returns": CLEAN.replace("\n", "\r"),
    "mixed ends": CLEAN.replace("\n", "\r\n", 2).replace("z\n", "z\r"),
    "no last end": CLEAN[:-1],
    "empty lines": "\n\n" + CLEAN.replace("y\n", "y\n\n \t \n") + "\n\n",
    "pipes": CLEAN.replace(",", "|"),
    "semicolons": "sep=;\n" + CLEAN.replace(",", ";").replace("x", "1,2,3,4,5"),
    "aligned": CLEAN.replace("\na,3", '\n   "a",  "3"'),
    "a title": ("Wards, in May\n\n" + CLEAN).replace("\n", "\r\n"),
    "a padded title": "Wards,,,\n,,,\n" + CLEAN,
    "a title of two lines": '"Wards\nin May"\n' + CLEAN,
    "export details": "Exported,2026-05-01\nRows,4\n\n" + CLEAN,
    "a byte-order mark": '\ufeff"G"' + CLEAN[1:],
    "spare separators": CLEAN.replace("\n", ",\n").replace("note,", "note"),
    "a spare separator in the header": CLEAN.replace("note", "note,"),
    "a repeated column that is not used": CLEAN.replace("\n", ",note\n"),
    "two gzip members": gzip.compress(CLEAN[:20].encode()) + gzip.compress(CLEAN[20:].encode()),
}


@pytest.mark.parametrize("form", SAME)
def test_forms_of_one_table(read, form):
    found = read(SAME[form])
    assert (found.counts, found.rows_used, found.rows_left_out) == (SUMS, 4, 0)


@pytest.mark.parametrize("late", ['"a",1,2\n', '  \n"a","1","2"\n', "a,1,2\r\n", "\ra,1,2"])
def test_what_first_appears_late(read, late):
    found = read("g,s,n\n" + "a,0,1\nb,1,1\n" * 15_000 + late)
    assert found.counts == {("a",): (1, 15_002), ("b",): (15_000, 15_000)}


def test_long_cells_that_look_like_rows(read):
    found = read("g,s,n,note\n" + ('a,1,2,"' + "b,0,9,x\n" * 5000 + 'b,0,9,x"\n') * 500)
    assert found.counts == {("a",): (500, 1000)}


REFUSED = [
    (CLEAN + "g,s,n,note,more\nc,1,2,x,y\n", "line 6 has 5 fields, but the header on line 1 has 4"),
    (CLEAN + "\ufeffG,n,s,note\nc,2,1,x\n", "a second header"),
    ("s,n\n1,2\n3,4\n" + CLEAN, "line 1 above it looks like part of a table"),
    ("arm,s,n,note\nc,1,2,x\n" + CLEAN, "above it looks like part of a table"),
    ("c,1,2,x\n" + CLEAN, "line 1 above it looks like part of a table"),
    (CLEAN.replace("note", "s"), "more than one column could be 's'"),
    (CLEAN.replace("note", "S "), "more than one column could be 's'"),
    (CLEAN + "c,1\n", r"line 6 has 2 fields.*\['c', '1'\]"),
    (CLEAN + "c,1,12,000,\n", "line 6 has 5 fields"),
    ("g,s,n,note\nc,1,12,000,\na,1,2,x\n", "line 3 has 4 fields"),
    (CLEAN.replace("y", '"y'), "line 3 opens a quotation"),
    (CLEAN.replace("y", '"y').replace("w", '"w'), "line 3 opens a quotation"),
    (CLEAN.replace("w\n", '"w'), "line 5 opens a quotation"),
    (CLEAN.replace("x", '"a \\"x\\""'), 'line 2 has a backslash before a "'),
    (CLEAN.replace("b,2", '"5\\" disk",2'), 'line 3 has a backslash before a "'),
    ('"' + CLEAN, "line 1 opens a quotation"),
    (CLEAN.replace("b", "é").encode("cp1252"), "not utf-8 text.*--encoding"),
    ((CLEAN + "a,1,2,x\n" * 3000 + "é,1,2,x\n").encode("cp1252"), "not utf-8 text"),
    (CLEAN.encode("utf-16"), "--encoding"),
    (CLEAN.encode("utf-16-le"), "--encoding"),
    (gzip.compress((CLEAN + "a,1,2,x\n" * 9000).encode())[:-12], "compressed data is damaged"),
    ("Wards\n" + CLEAN.replace("g,", "grp,"), "Unknown column 'g' on line 2.*'grp', 's', 'n'"),
    ("title\n" * 40 + CLEAN, "header is on line 41"),
    ("g,s,n\n", "no rows"),
    ("g,s,n\na,1,9007199254740993\n", "whole number"),
    (b"PAR1\x15\0\0", "t.csv: "),
]


@pytest.mark.parametrize(("content", "cause"), REFUSED, ids=[cause for _, cause in REFUSED])
def test_refusals_name_the_cause(read, content, cause):
    with pytest.raises(bp.BayesPPLError, match=cause):
        read(content)


@pytest.mark.parametrize("keys", [("g",), ()])
@pytest.mark.parametrize("notes", [('"80s night', 'size 5"'), ('"', '"')])
@pytest.mark.parametrize(
    "save",
    [
        str.encode,
        lambda text: text.replace(",", "\t").replace("\n", "\r\n").encode(),
        lambda text: text.replace(",", ", ").encode(),
        lambda text: text.replace("\n", "\r").encode(),
        lambda text: gzip.compress(text[:-1].encode()),
    ],
)
def test_stray_quotes_join_no_rows(read, save, notes, keys):
    with pytest.raises(bp.BayesPPLError, match="joins lines 2 to 4"):
        read(save(CLEAN.replace("x", notes[0]).replace("z", notes[1])), keys)


def test_an_error_of_the_caller_is_not_blamed_on_the_encoding(tmp_path):
    (tmp_path / "t.csv").write_text(CLEAN)
    with pytest.raises(KeyError), TextFile(tmp_path / "t.csv", "utf-8", False).open():
        raise KeyError


def test_a_joined_header_is_no_failure_and_a_value_may_be_its_columns_name(read):
    rows, bought = "page,bought\na,bought\nb,left\n", Outcomes("bought", success="bought")
    assert read("Bought\n" + rows, (), bought).counts == {(): (1, 2)}
    for keys in ((), ("page",)):
        with pytest.raises(bp.BayesPPLError, match="a second header"):
            read(rows + rows, keys, bought)


@pytest.mark.parametrize("success", [None, "1"])
def test_outcomes_as_numpy_writes_them(read, success):
    rows = "won\n1.000000e+00\n0.000000e+00\n1.000000\n1\n"
    assert read(rows, (), Outcomes("won", success=success)).counts == {(): (3, 4)}


@pytest.mark.parametrize("end", ["\n", "\r"])
def test_an_empty_line_in_one_column_is_a_missing_value(read, end):
    found = read(end.join(["won", "1", "", "0", "1", ""]), (), Outcomes("won"))
    assert (found.counts, found.rows_left_out) == ({(): (2, 3)}, 1)


@pytest.mark.parametrize("encoding", ["cp1252", "utf-16"])
def test_a_named_encoding(read, encoding):
    assert ("é€",) in read(CLEAN.replace("b", "é€").encode(encoding), encoding=encoding).counts
    with pytest.raises(bp.BayesPPLError, match="not the name of a text encoding"):
        read(CLEAN, encoding="windows")


@pytest.mark.parametrize("name", ["x.parquet.csv", "x.gz", "it's [1]*.CSV"])
def test_names_of_files_and_columns_are_only_names(read, name):
    outcomes = Outcomes(successes="n.ok", trials='it\'s "n"')
    content = CLEAN.replace("g,s,n", '*,n.ok,"it\'s ""n"""')
    assert read(content, ["*"], outcomes, name=name).counts == SUMS


def as_parquet(table):
    parquet.write_table(table, sink := io.BytesIO())
    return sink.getvalue()


def test_parquet(read):
    counts = pa.array([Decimal(5), Decimal(120), Decimal(7)], pa.decimal128(9, 3))
    table = pa.table({"g": [0.5, 1.5, float("nan")], "s": [1, 2, 3], "n": counts})
    found = read(as_parquet(table), name="t.pq")
    assert (found.counts, found.rows_left_out) == ({("0.5",): (1, 5), ("1.5",): (2, 120)}, 1)
    with pytest.raises(bp.BayesPPLError, match="more than one column could be 's'"):
        read(as_parquet(table.append_column("s", counts)))


@pytest.mark.parametrize(
    ("rows", "cause"),
    [
        ("a,1,10\nb,2,20\nTOTAL:,3,30\n", "g holds 'TOTAL:'"),
        ("Total,9,90\na,1,10\nb,2,20\n", "g holds 'Total'"),
        ("a,1,10\nb,2,20\nAll wards,3,30\n", "g holds 'All wards'"),
        ("a,1,10\nb,2,20\nEast total,3,30\nc,1,5\nWest total,1,5\n", "g holds 'East total'"),
        ("a,1,10\nb,2,20\nc,4,5\n,7,35\n", "g is empty in a row that holds the sums"),
        ("a,1,10\nb,2,20\nc,4,5\nUK,7,35\n", "Row 4 holds the sums"),
        ("a,1,10\nb,2,20\nc,4,5\nUK,7,35\nSource: x,,\n", "Row 4 holds the sums"),
        ("a,1,10\nb,2,20\n,3,30\nSource: x,,\n", "g is empty"),
        ("a,1,10\nb,2,10\nc,,10\nAll,3,30\n", "g holds 'All'"),
    ],
)
def test_totals_when_each_row_is_a_group(read, rows, cause):
    with pytest.raises(bp.BayesPPLError, match=cause):
        read("g,s,n\n" + rows, keys=())
    with labels_as_given():
        assert len(read("g,s,n\n" + rows, keys=()).counts) == rows.count("\n")


def test_rows_that_only_resemble_totals(read):
    found = read("g,s,n\ntotal,1,10\npartial,2,20\n,,\ntotal,4,9\npartial,1,3\n", keys=())
    assert found.counts == {(1,): (1, 10), (2,): (2, 20), (4,): (4, 9), (5,): (1, 3)}
    assert len(read("g,s,n\na,1,10\n,2,20\nAll Saints,1,3\n", keys=()).counts) == 3


def test_exported_cells_stay_whole(tmp_path):
    path = write_csv(pd.DataFrame({"g": ["a\r=1", "=b"], "n": [1, 2]}), tmp_path / "out.csv")
    with path.open(newline="") as file:
        assert list(csv.reader(file)) == [["g", "n"], ["a\r=1", "1"], ["'=b", "2"]]
    with pytest.raises(bp.BayesPPLError, match="Cannot write"):
        write_csv(pd.DataFrame({"g": [1]}), path / "below a file.csv")


PIECES = ['"', "'", ",", ";", "\t", "|", "\n", "\r\n", " ", "  ", "#", "\\", "NA", "é", "字", "007"]
CELLS = st.lists(st.sampled_from([*PIECES, "7", str(2**64 + 1)]), max_size=4).map("".join)
ROWS = st.lists(st.tuples(CELLS, CELLS, st.sampled_from(["1", "0", "yes", "", "NA"])), max_size=8)
HEADER = ["note", "arm", "won"]


def written(rows, writer, separator, ends):
    if writer == "pandas":
        return pd.DataFrame(rows, columns=HEADER).to_csv(index=False, sep=separator)
    if writer == "polars":
        return pl.DataFrame(rows, HEADER, orient="row").write_csv(separator=separator)
    lines = []
    for i, row in enumerate([HEADER, *rows]):
        quoting = csv.QUOTE_ALL if writer == "quote all" else csv.QUOTE_MINIMAL
        csv.writer(line := io.StringIO(), delimiter=separator, quoting=quoting).writerow(row)
        lines.append(line.getvalue()[:-2] + ends[i % len(ends)])
    return "".join(lines)


@settings(max_examples=50)
@given(
    ROWS,
    st.sampled_from(["pandas", "polars", "csv", "quote all"]),
    st.sampled_from(",;\t|"),
    st.lists(st.sampled_from(["\n", "\r\n", "\r", "\n\n", "\n  \n"]), min_size=1, max_size=3),
    st.sampled_from(["", "\ufeff", "Visits in May\n\n", "# it's a note\r\n"]),
)
def test_every_row_is_counted_or_reported(tmp_path_factory, rows, writer, separator, ends, title):
    # Line breaks and separators together can look like rows between stray quotes.
    for note, arm, _ in rows:
        assume("\n" not in note + arm or separator not in note + arm)
    rows = [*rows, ("", "last", "1")]
    path = tmp_path_factory.getbasetemp() / "awkward.csv"
    path.write_bytes((title + written(rows, writer, separator, ends)).encode())
    stripped = [[cell.strip() for cell in row] for row in rows]
    with open_table(path, HEADER) as table:
        assert table.fillna("").values.tolist() == list(filter(any, stripped))
    with labels_as_given():
        found = tally_file(path, ["arm"], Outcomes("won"), "utf-8")
    usable = [(arm, won) for _, arm, won in stripped if arm and won not in ("", "NA")]
    wins = Counter(arm for arm, won in usable if won != "0")
    expected = {(arm,): (wins[arm], n) for arm, n in Counter(arm for arm, _ in usable).items()}
    assert {key: pair for key, pair in found.counts.items() if pair[1]} == expected
    assert (found.rows_used, found.rows_left_out) == (len(usable), len(rows) - len(usable))
