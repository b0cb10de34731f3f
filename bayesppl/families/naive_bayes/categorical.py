"""Columns of labels."""

from collections.abc import Container, Hashable, Iterator
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any, Self

import numpy as np

from bayesppl.analytic.conjugacy.dirichlet import DirichletUpdate
from bayesppl.core.errors import BayesPPLError
from bayesppl.core.inputs import Array, Coords, storable
from bayesppl.core.text import listing
from bayesppl.distributions.base import spellings_of, state_position
from bayesppl.distributions.parts import Draws, Part
from bayesppl.families.naive_bayes import kernels
from bayesppl.families.naive_bayes.features import Columns, Features
from bayesppl.families.naive_bayes.likelihood import (
    Labelled,
    Likelihood,
    Settings,
    check_size,
    pack_labels,
    saved_counts,
    unpack_labels,
)
from bayesppl.families.naive_bayes.notices import warn, warn_idle
from bayesppl.storage.state import State
from bayesppl.tables.columns import is_missing_mark
from bayesppl.tables.frames import ordered, recode

MOST_CODES = 2**20  # larger numbers are labels, not codes from 0


def merge_labelled(*tables: tuple[Any, Array]) -> tuple[Columns, Array]:
    """The sum of counts shaped (class, label), each under its own labels."""
    labels = ordered(label for own, _ in tables for label in own)
    position = {label: j for j, label in enumerate(labels)}
    total = np.zeros(check_size(len(tables[0][1]), len(labels)))
    for own, counts in tables:
        total[:, [position[label] for label in own]] += counts
    return labels, total


class _Levels:
    """One column's categories, found by label as the states of a net are."""

    def __init__(self, column: Hashable, labels: Columns) -> None:
        self.column, self.labels = column, labels
        self.positions = {label: i for i, label in enumerate(labels)}

    @cached_property
    def _by_spelling(self) -> dict[object, list[Hashable]]:
        # So that a column of many categories is not searched through for each label.
        found: dict[object, list[Hashable]] = {}
        for label in self.labels:
            for spelling in spellings_of(label):
                found.setdefault(spelling, []).append(label)
        return found

    def position(self, label: Hashable) -> int:
        """-1 for a label that was never seen. One that fits two categories is refused."""
        if label in self.positions:
            return self.positions[label]
        if isinstance(label, float) and abs(label) < 2**24:
            # A float32 0.1 widens to 0.10000000149, and prints as 0.1.
            twins = {float(np.float32(label)), float(str(np.float32(label)))}
            if label in twins and (known := twins & self.positions.keys()):
                return self.positions[known.pop()]
        near = ordered(x for key in spellings_of(label) for x in self._by_spelling.get(key, ()))
        if not near:
            return -1
        return self.positions[near[state_position(near, label, f"in column {self.column!r}")]]

    def find(self, x: Features) -> Array:
        """Each row's position, or -1. Warns if most of the values asked were never seen."""
        found, labels = x.distinct(self.column)
        codes = recode(found, map(self.position, labels))
        asked, known = np.count_nonzero(found >= 0), np.count_nonzero(codes >= 0)
        if known < asked / 2:
            unknown = (repr(labels[i]) for i in np.unique(found[(found >= 0) & (codes < 0)]))
            warn(
                f"Column {self.column!r} counts for nothing in {asked - known:,} of the {asked:,} "
                f"rows that hold a value: these ({listing(unknown, 3)}) are not among those of "
                f"training ({listing(map(repr, self.labels), 5)})."
            )
        return codes


def _offsets(levels: Any) -> Array:
    return np.cumsum([0, *map(len, levels)])


def _united_size(one: Columns, other: Columns) -> int:
    if isinstance(one, range) and isinstance(other, range):
        return max(len(one), len(other))
    return len({*one, *other})


def _codes(x: Features, columns: Columns) -> Array | None:
    """The columns as they stand, if they hold whole numbers alone."""
    if x.is_frame and any(dtype.kind not in "iuf" for dtype in x.data.dtypes[list(columns)]):
        return None
    codes = x.dense(columns, least=0)
    blocks = kernels.row_blocks(codes) if codes.dtype.kind == "f" else ()
    return None if any(np.any(block > np.floor(block)) for _, block in blocks) else codes


@dataclass(frozen=True, eq=False)
class Categorical(Likelihood):
    kind = "categorical"
    levels: tuple[Any, ...]  # each column's categories; a range where they are codes from 0
    counts: tuple[Array, ...]

    @classmethod
    def count(cls, x: Features, rows: Labelled, columns: Columns, settings: Settings) -> Self:
        levels: list[Any] = []
        codes = _codes(x, columns) if settings.ordinal else None
        tops = np.inf if codes is None else np.nan_to_num(np.fmax.reduce(codes) * 1.0, nan=-1)
        if codes is not None and np.max(tops) < MOST_CODES:
            least = 0 if settings.min_categories is None else settings.min_categories
            sizes = np.maximum(tops + 1, least)
            rows.check_size(int(sizes.sum()))
            levels = [range(int(size)) for size in sizes]
        else:
            codes = np.empty((len(x), len(columns)), dtype=np.int32, order="F")
            for j, column in enumerate(columns):
                found, labels = x.distinct(column)
                levels.append(ordered(labels))
                position = {label: i for i, label in enumerate(levels[-1])}
                codes[:, j] = recode(found, map(position.get, labels))
        offsets = _offsets(levels)
        counts = np.zeros(rows.check_size(offsets[-1]))
        for some, block in kernels.row_blocks(codes):
            kernels.sum_categories(block, offsets, rows.y[some], rows.weights[some], counts)
        return cls(
            columns,
            rows.classes,
            settings,
            tuple(levels),
            tuple(np.split(counts, offsets[1:-1], axis=1)),
        )

    def merge(self, other: Self) -> Self:
        sizes = map(_united_size, self.levels, other.levels)
        check_size(len(self.classes), sum(sizes))
        tables = (zip(x.levels, x.counts, strict=True) for x in (self, other))
        levels, counts = zip(*map(merge_labelled, *tables), strict=True)
        if self._numbered and other._numbered:
            levels = tuple(range(len(labels)) for labels in levels)
        return replace(self, levels=levels, counts=counts)

    def to_state(self) -> State:
        return {"categories": list(map(pack_labels, self.levels)), "counts": np.hstack(self.counts)}

    @classmethod
    def from_state(cls, state: State, base: Likelihood) -> Self:
        levels = tuple(map(unpack_labels, state["categories"]))
        if len(levels) != len(base.columns) or len(set(map(type, levels))) != 1:
            raise BayesPPLError(
                "categories must hold a list for each column, or a number for each."
            )
        offsets = _offsets(levels)
        counts = saved_counts(state, "counts", (len(base.classes), offsets[-1]))
        tables = tuple(np.split(counts, offsets[1:-1], axis=1))
        return cls(base.columns, base.classes, base.settings, levels, tables)

    @cached_property
    def _numbered(self) -> bool:
        return isinstance(self.levels[0], range)

    def warn_of_idle_columns(self) -> None:
        totals = [counts.sum(axis=0) for counts in self.counts]
        seen, lone, rows = np.transpose([((x > 0).sum(), (x == 1).sum(), x.sum()) for x in totals])
        warn_idle(self.columns, seen < 2, "there are no two different values")
        reason = "most values occur once, as identifiers and measurements do, so are no categories"
        # In a few rows, true categories often occur once too.
        warn_idle(self.columns, (lone > np.where(lone > 10, 0.5, 0.9) * rows) & (lone > 3), reason)

    @property
    def empty_columns(self) -> list[Hashable]:
        """Those that have held nothing but missing values, or marks for them such as NA."""
        pairs = zip(self.columns, self.levels, strict=True)
        return [name for name, labels in pairs if all(map(is_missing_mark, labels))]

    @cached_property
    def _finders(self) -> list[_Levels]:
        return list(map(_Levels, self.columns, self.levels))

    def read(self, x: Features) -> Array:
        if self._numbered and (codes := _codes(x, self.columns)) is not None:
            sizes, excess = np.diff(self._table[0]), np.zeros(len(self.columns), dtype=np.int64)
            for some, block in kernels.row_blocks(codes):
                kernels.sum_unknown(block, sizes, excess)
                if excess.max() <= some.stop - len(codes):  # the rows left cannot tip it
                    break
            for j in np.flatnonzero(excess > 0):
                self._finders[j].find(x)  # which warns
            return codes
        codes = np.empty((len(x), len(self.columns)), dtype=np.int32, order="F")
        for j, levels in enumerate(self._finders):
            codes[:, j] = levels.find(x)
        return codes

    @cached_property
    def log_prob(self) -> list[Array]:
        smoothed = [counts + self._alpha for counts in self.counts]
        return [np.log(x) - np.log(x.sum(axis=1, keepdims=True) + 1e-320) for x in smoothed]

    @cached_property
    def _table(self) -> tuple[Array, Array]:
        return _offsets(self.levels), np.ascontiguousarray(np.hstack(self.log_prob).T)

    def add_scores(self, x: Array, predictive: bool, scores: Array) -> None:
        for some, block in kernels.row_blocks(x):
            kernels.add_categories(block, *self._table, scores[some])

    def terms(self, x: Array, predictive: bool) -> tuple[list[Hashable], Array]:
        offsets, table = self._table
        known = np.flatnonzero((x[0] >= 0) & (x[0] < np.diff(offsets)))
        return [self.columns[j] for j in known], table[offsets[known] + x[0, known].astype(int)].T

    def scores_given(self, draws: Draws, x: Array) -> Array:
        scores: Any = 0
        for j, name, counts, _ in self._variables():
            known = (x[:, j] >= 0) & (x[:, j] < counts.shape[1])
            shares = draws[name][..., np.where(known, x[:, j], 0).astype(int)]
            scores = scores + np.log(np.maximum(shares, 1e-320)).swapaxes(1, 2) * known[:, None]
        return scores

    def _variables(self) -> Iterator[tuple[int, str, Array, Coords]]:
        for j, column in enumerate(self.columns):
            if len(self.levels[j]):
                coords = self._coords(storable(f"{column}_level"), self.levels[j])
                yield j, storable(f"p_{column}"), self.counts[j], coords

    def parts(self) -> list[Part]:
        return [
            DirichletUpdate(name, self._proper_alpha, counts, coords, counted=True)
            for _, name, counts, coords in self._variables()
        ]

    def add_to_pymc(self, taken: Container[str]) -> None:
        from bayesppl.pymc_graph.building import add_multinomial

        for _, name, counts, coords in self._variables():
            add_multinomial(name, self._proper_alpha, counts, coords, taken)

    @property
    def names_from_columns(self) -> list[str]:
        return [name for _, name, _, _ in self._variables()]

    def prior(self) -> str:
        return f"Dirichlet({self._alpha_text}) on categorical columns"
