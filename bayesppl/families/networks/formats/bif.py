"""The Interchange Format for Bayesian Networks, as bnlearn, JavaBayes and aGrUM write it."""

import re
from collections.abc import Iterable, Iterator
from itertools import product
from typing import NamedTuple

import numpy as np

from bayesppl.core.errors import BayesPPLError, unknown
from bayesppl.core.inputs import Array
from bayesppl.families.networks.formats import labels
from bayesppl.families.networks.formats.draft import Draft, at_line, shaped
from bayesppl.families.networks.formats.scanner import C_COMMENTS, QUOTED, Scanner
from bayesppl.families.networks.network import Network

_PLAIN_ROW = re.compile(r'\s*+\(([^()\[\]"/;{}]*+)\)([^;/(){}]*+);')
_VALUES = re.compile(rf"(?:[^;/{{}}]++|{C_COMMENTS})*+", re.DOTALL)
# Some writers leave out a property's semicolon; it then ends before the next statement.
_UNTIL = rf"(?:{QUOTED}|\{{[^{{}}]*+\}}|(?!\n\s*+(?:%s))[^;{{}}])*+;?"
_PROPERTY = re.compile(_UNTIL % r"(?:property|type)\b", re.DOTALL)
_PROPERTY_OF_TABLE = re.compile(_UNTIL % r"(?:property|table|default)\b|\(", re.DOTALL)
# A bin's label, such as (0, 5] or [5,10). With two round brackets it would be a row's labels.
_BOUND = r"[-+]?(?:[0-9.]++(?:[eE][-+]?[0-9]++)?|[iI]nf)"
_INTERVAL = rf"\({_BOUND}, ?{_BOUND}\]|\[{_BOUND}, ?{_BOUND}[\])]"
_TYPE = re.compile(r"(\w*+) ?(?:\[ ?([0-9]{1,18}) ?\] ?=?)?")
_KEYWORDS = "network|variable|probability|property|type|discrete|default|table"
_IDENTIFIER = re.compile(rf"(?!.*(?:{_KEYWORDS}))[A-Za-z][A-Za-z0-9_]*|0|[1-9][0-9]{{0,8}}")


class _Entry(NamedTuple):
    """A statement in a probability block."""

    keyword: str  # "table" or "default"; empty for a row
    labels: str | list[list[str]]  # a row's: the plain text between its brackets, or its names
    values: str
    position: int


def read(text: str) -> Network:
    scanner, draft = Scanner(text, C_COMMENTS, "{}();,|", _INTERVAL), Draft()
    saved: labels.Saved = {}
    blocks = []  # kept to the end, as a table may come before its variables
    while keyword := scanner.take():
        line = scanner.line()
        if keyword.lower() == "network":
            while not scanner.accept("{"):
                scanner.name("'{'")
            while not scanner.accept("}"):
                scanner.expect("property")
                scanner.match(_PROPERTY)
        elif keyword.lower() == "variable":
            _variable(scanner, draft, saved, line)
        elif keyword.lower() == "probability":
            scanner.expect("(")
            family = [name for group in _names(scanner, ")") for name in group]
            if not family:
                raise scanner.fault("a probability block names no variable.")
            blocks.append((family[0], family[1:], list(_entries(scanner)), line))
        elif keyword != ";":
            raise scanner.unexpected(keyword, "'network', 'variable' or 'probability'")
    for name, parents, entries, line in blocks:
        draft.define(name, parents, _table(scanner, draft, name, parents, entries, line), line)
    return labels.restored(draft.network(), saved)


def _names(scanner: Scanner, closing: str) -> list[list[str]]:
    """Names up to a closing mark, in the groups that commas make of them."""
    groups: list[list[str]] = [[]]
    while not scanner.accept(closing):
        if scanner.accept(",") or scanner.accept("|"):
            groups.append([])
        else:
            groups[-1].append(scanner.name(f"a name or {closing!r}"))
    return [group for group in groups if group]


def _labels(groups: list[list[str]], count: int) -> list[str]:
    """Spaces separate labels, unless only commas give the count, as in `very low, high`."""
    if len(groups) == count:
        return [" ".join(group) for group in groups]
    return [word for group in groups for word in group]


def _variable(scanner: Scanner, draft: Draft, saved: labels.Saved, line: int) -> None:
    name, states = scanner.name(), None
    scanner.expect("{")
    while (keyword := scanner.take().lower()) != "}":
        if keyword == "property":
            found = scanner.match(_PROPERTY)
            with at_line(line):
                if found and (true_labels := labels.saved_labels(found[0])):
                    saved[name] = true_labels
        elif keyword == "type" and states is None:
            states = _states(scanner, name)
        elif keyword != ";":
            raise scanner.unexpected(keyword, "one 'type', 'property' or '}'")
    draft.declare(name, states or [], line)


def _states(scanner: Scanner, name: str) -> list[str]:
    words = []
    while not scanner.accept("{"):
        words.append(scanner.name("a type such as discrete [ 2 ] { yes, no }"))
    found = _TYPE.fullmatch(declared := " ".join(words))
    if not found or found[1].lower() != "discrete" or not found[2]:
        cause = f"has the type {declared[:40]!r}; only discrete [ number of states ] is supported"
        raise scanner.fault(f"{name!r} {cause}.")
    states = _labels(_names(scanner, "}"), count := int(found[2]))
    if len(states) != count:
        raise scanner.fault(f"{name!r} declares {count} states, but lists {len(states)}.")
    return states


def _entries(scanner: Scanner) -> Iterator[_Entry]:
    scanner.expect("{")
    while True:
        while row := scanner.match(_PLAIN_ROW):
            yield _Entry("", row[1], row[2], row.start(2))
        key = scanner.take().lower()
        if key == "}":
            return
        if key == "property":
            scanner.match(_PROPERTY_OF_TABLE)
        elif key in ("(", "table", "default"):
            names = _names(scanner, ")") if key == "(" else []
            values = scanner.match(_VALUES)
            assert values
            scanner.expect(";")
            yield _Entry(key.strip("("), names, values[0], values.start())
        elif key != ";":
            raise scanner.unexpected(key, "a row, 'table', 'default' or '}'")


def _table(
    scanner: Scanner, draft: Draft, name: str, parents: list[str], entries: list[_Entry], line: int
) -> Array:
    shape = draft.shape(name, parents, line)
    positions = [{state: i for i, state in enumerate(draft.states[p])} for p in parents]
    rows: dict[int | str, Array] = {}  # by number; and the table and the default, by keyword
    for entry in entries:
        values = scanner.numbers(entry.values, entry.position)
        if entry.keyword == "table":  # here the node's own states vary slowest
            values = shaped(name, values, (shape[-1], *shape[:-1]), scanner.line(entry.position))
            values = np.moveaxis(values, 0, -1)
        elif len(values) != shape[-1]:
            cause = f"a row of {name!r} has {len(values)} values for {shape[-1]} states."
            raise scanner.fault(cause, entry.position)
        key = entry.keyword or _row_number(scanner, entry, parents, positions)
        if key in rows and not np.array_equal(rows[key], values):
            raise scanner.fault(f"{name!r} has two different entries for one row.", entry.position)
        rows[key] = values

    whole = {keyword: rows.pop(keyword) for keyword in ("table", "default") if keyword in rows}
    count = int(np.prod(shape[:-1]))
    if not whole and len(rows) < count:
        index = np.unravel_index(next(i for i in range(count) if i not in rows), shape[:-1])
        gap = ", ".join(draft.states[p][i] for p, i in zip(parents, index, strict=True))
        cause = f"has {len(rows):,} of {count:,} rows, and none for ({gap})"
        with at_line(line):
            raise BayesPPLError(f"the table of {name!r} is incomplete: it {cause}.")
    table = np.empty(shape)
    table[...] = whole.get("table", whole.get("default", 0))
    if rows:
        flat, values = table.reshape(count, -1), np.array(list(rows.values()))
        if "table" in whole and not np.array_equal(flat[list(rows)], values):
            raise scanner.fault(f"the rows of {name!r} contradict its table.", entries[0].position)
        flat[list(rows)] = values
    return table


def _row_number(
    scanner: Scanner, entry: _Entry, parents: list[str], positions: list[dict[str, int]]
) -> int:
    if isinstance(entry.labels, str):
        given = entry.labels.replace(",", " ").split()
        if len(given) != len(parents):
            given = [" ".join(label.split()) for label in entry.labels.split(",")]
    else:
        given = _labels(entry.labels, len(parents))
    if len(given) != len(parents):
        cause = f"a row has {len(given)} labels for {len(parents)} parents."
        raise scanner.fault(cause, entry.position)
    number = 0
    for label, parent, position in zip(given, parents, positions, strict=True):
        if label not in position:
            error = unknown("state", label, position, f"of {parent!r}")
            raise scanner.fault(str(error), entry.position)
        number = number * len(position) + position[label]
    return number


def write(network: Network) -> Iterator[str]:
    renamed = labels.stand_ins(network, _IDENTIFIER.fullmatch, numerals=False)
    states = {node.name: node.states for node, _ in renamed}
    yield "network unknown {\n}\n"
    for node, saved in renamed:
        yield f"variable {node.name} {{\n"
        yield f"  type discrete [ {len(node.states)} ] {{ {_listed(node.states)} }};\n"
        yield f"  property {labels.PROPERTY} {saved};\n}}\n" if saved else "}\n"
    for node, _ in renamed:
        given = f" | {_listed(node.parents)}" if node.parents else ""
        yield f"probability ( {node.name}{given} ) {{\n"
        keys = product(*(states[parent] for parent in node.parents))
        for key, row in zip(keys, node.table.reshape(-1, len(node.states)), strict=True):
            yield f"  {f'({_listed(key)})' if key else 'table'} {_listed(row.tolist())};\n"
        yield "}\n"


def _listed(items: Iterable[object]) -> str:
    return ", ".join(map(str, items))
