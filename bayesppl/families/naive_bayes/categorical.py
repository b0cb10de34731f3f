"""Columns of labels."""

from collections.abc import Hashable, Iterator
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any, Self

import numpy as np

from bayesppl.core.inputs import Array, Coords, storable
from bayesppl.core.parts import Draws, Part
from bayesppl.engines import tallies
from bayesppl.engines.conjugate import DirichletUpdate
from bayesppl.families.naive_bayes.features import Columns, Features
from bayesppl.families.naive_bayes.likelihood import Labelled, Likelihood, Settings
from bayesppl.io.frames import factorize, ordered, recode

MOST_CODES = 2**20  # larger numbers are labels, not codes from 0


def merge_labelled(*tables: tuple[Any, Array]) -> tuple[Columns, Array]:
    """The sum of counts shaped (class, label), each under its own labels."""
    labels = ordered(label for own, _ in tables for label in own)
    position = {label: j for j, label in enumerate(labels)}
    total = np.zeros((len(tables[0][1]), len(labels)))
    for own, counts in tables:
        total[:, [position[label] for label in own]] += counts
    return labels, total


def _offsets(levels: Any) -> Array:
    return np.cumsum([0, *map(len, levels)])


def _codes(x: Features, columns: Columns) -> Array | None:
    """The columns as they stand, if they hold whole numbers alone."""
    if x.is_frame and any(dtype.kind not in "iuf" for dtype in x.data.dtypes[list(columns)]):
        return None
    codes = x.dense(columns, least=0)
    blocks = tallies.row_blocks(codes) if codes.dtype.kind == "f" else ()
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
            levels = [range(int(size)) for size in np.maximum(tops + 1, least)]
        else:
            codes = np.empty((len(x), len(columns)), dtype=np.int32, order="F")
            for j, column in enumerate(columns):
                found, labels = factorize(x.column(column))
                levels.append(ordered(labels))
                position = {label: i for i, label in enumerate(levels[-1])}
                codes[:, j] = recode(found, map(position.get, labels))
        offsets = _offsets(levels)
        counts = np.zeros(rows.check_size(offsets[-1]))
        for some, block in tallies.row_blocks(codes):
            tallies.sum_categories(block, offsets, rows.y[some], rows.weights[some], counts)
        return cls(
            columns,
            rows.classes,
            settings,
            tuple(levels),
            tuple(np.split(counts, offsets[1:-1], axis=1)),
        )

    def merge(self, other: Self) -> Self:
        tables = (zip(x.levels, x.counts, strict=True) for x in (self, other))
        levels, counts = zip(*map(merge_labelled, *tables), strict=True)
        if self._numbered and other._numbered:
            levels = tuple(range(len(labels)) for labels in levels)
        return replace(self, levels=levels, counts=counts)

    @cached_property
    def _numbered(self) -> bool:
        return isinstance(self.levels[0], range)

    @cached_property
    def _positions(self) -> list[dict[Hashable, int]]:
        # By text too: a column can be read as numbers from one file and as text from the next.
        return [
            {form: i for write in (str, lambda x: x) for i, form in enumerate(map(write, labels))}
            for labels in self.levels
        ]

    def read(self, x: Features) -> Array:
        if self._numbered and (codes := _codes(x, self.columns)) is not None:
            return codes
        codes = np.empty((len(x), len(self.columns)), dtype=np.int32, order="F")
        for j, (column, position) in enumerate(zip(self.columns, self._positions, strict=True)):
            found, labels = factorize(x.column(column))
            codes[:, j] = recode(found, (position.get(v, position.get(str(v), -1)) for v in labels))
        return codes

    @cached_property
    def log_prob(self) -> list[Array]:
        smoothed = [counts + self._alpha for counts in self.counts]
        return [np.log(x) - np.log(x.sum(axis=1, keepdims=True) + 1e-320) for x in smoothed]

    @cached_property
    def _table(self) -> tuple[Array, Array]:
        return _offsets(self.levels), np.ascontiguousarray(np.hstack(self.log_prob).T)

    def add_scores(self, x: Array, predictive: bool, scores: Array) -> None:
        for some, block in tallies.row_blocks(x):
            tallies.add_categories(block, *self._table, scores[some])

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
        alpha = self._proper_alpha
        return [DirichletUpdate(name, alpha, *rest) for _, name, *rest in self._variables()]  # type: ignore[arg-type]

    def add_to_pymc(self) -> None:
        from bayesppl.ppl import builders

        for _, name, counts, coords in self._variables():
            builders.add_multinomial(name, self._proper_alpha, counts, coords)

    def prior(self) -> str:
        return f"Dirichlet({self._alpha_text}) on categorical columns"
