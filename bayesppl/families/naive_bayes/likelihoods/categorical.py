"""Columns of labels: x ~ Categorical(p), with p ~ Dirichlet(alpha) for each column."""

from collections.abc import Hashable, Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import ClassVar, Self

import numpy as np

from bayesppl.core.errors import BayesPPLError
from bayesppl.core.inputs import Array
from bayesppl.core.names import storable
from bayesppl.core.text import listing
from bayesppl.distributions.discrete import spellings_of, state_position
from bayesppl.distributions.parts import Draws
from bayesppl.families.naive_bayes import kernels
from bayesppl.families.naive_bayes.features import Columns, Features
from bayesppl.families.naive_bayes.labels import Targets
from bayesppl.families.naive_bayes.likelihoods.base import (
    DirichletLikelihood,
    Scope,
    ShareVariable,
    checked_shape,
    log_of_draws,
    pack_labels,
    saved_array,
    unpack_labels,
)
from bayesppl.families.naive_bayes.notices import warn, warn_uninformative
from bayesppl.storage.state import State
from bayesppl.tables.columns import is_missing_mark
from bayesppl.tables.frames import ordered, recode

MOST_CODES = 2**20  # larger numbers are labels, not codes from 0


def sum_by_label(*tables: tuple[Array, Columns]) -> tuple[Array, Columns]:
    """The sum of counts shaped (class, label), each under its own labels; and all the labels."""
    united = ordered(label for _, labels in tables for label in labels)
    position = {label: j for j, label in enumerate(united)}
    total = np.zeros(checked_shape(tables[0][0], len(united)))
    for counts, labels in tables:
        total[:, [position[label] for label in labels]] += counts
    return total, united


class _CategoryEncoder:
    """One column's categories, found by label as the states of a net are."""

    def __init__(self, column: Hashable, labels: Columns) -> None:
        self.column, self.labels = column, labels
        self.positions = {label: i for i, label in enumerate(labels)}

    @cached_property
    def _by_spelling(self) -> dict[object, list[Hashable]]:
        # So that a column of many categories is not searched through for each label.
        labels: dict[object, list[Hashable]] = {}
        for label in self.labels:
            for spelling in spellings_of(label):
                labels.setdefault(spelling, []).append(label)
        return labels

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

    def encode(self, x: Features) -> Array:
        """Each row's position, or -1. Warns if most of the values asked were never seen."""
        given, labels = x.distinct(self.column)
        codes = recode(given, map(self.position, labels))
        asked, known = np.count_nonzero(given >= 0), np.count_nonzero(codes >= 0)
        if known < asked / 2:
            unknown = (repr(labels[i]) for i in np.unique(given[(given >= 0) & (codes < 0)]))
            warn(
                f"Column {self.column!r} counts for nothing in {asked - known:,} of the {asked:,} "
                f"rows that hold a value: these ({listing(unknown, 3)}) are not among those of "
                f"training ({listing(map(repr, self.labels), 5)})."
            )
        return codes


def _offsets(categories: Sequence[Columns]) -> Array:
    """Where each column's categories start when all lie side by side, and where the last end."""
    return np.cumsum([0, *map(len, categories)])


def _united_size(one: Columns, other: Columns) -> int:
    if isinstance(one, range) and isinstance(other, range):
        return max(len(one), len(other))
    return len({*one, *other})


def _whole_numbers(x: Features, columns: Columns) -> Array | None:
    """The columns as they stand, if they hold whole numbers alone."""
    if x.is_frame and any(dtype.kind not in "iuf" for dtype in x.data.dtypes[list(columns)]):
        return None
    codes = x.dense(columns, least=0)
    blocks = kernels.row_blocks(codes) if codes.dtype.kind == "f" else ()
    return None if any(np.any(block > np.floor(block)) for _, block in blocks) else codes


def _factorize(scope: Scope, x: Features) -> tuple[Array, list[Columns]]:
    """Training rows as codes, shaped (row, column); and each column's categories."""
    if scope.settings.ordinal and (codes := _whole_numbers(x, scope.columns)) is not None:
        tops = np.nan_to_num(np.fmax.reduce(codes) * 1.0, nan=-1)
        if tops.max() < MOST_CODES:
            fewest = scope.settings.min_categories
            sizes = np.maximum(tops + 1, 0 if fewest is None else fewest)
            checked_shape(scope.classes, int(sizes.sum()))
            return codes, [range(int(size)) for size in sizes]
    codes, categories = np.empty((len(x), len(scope.columns)), np.int32, order="F"), list[Columns]()
    for j, column in enumerate(scope.columns):
        given, labels = x.distinct(column)
        categories.append(ordered(labels))
        position = {label: i for i, label in enumerate(categories[-1])}
        codes[:, j] = recode(given, (position[label] for label in labels))
    return codes, categories


@dataclass(frozen=True, eq=False)
class CategoricalLikelihood(DirichletLikelihood):
    """The score is log p[x]. Both estimates take p's posterior mean."""

    kind = "categorical"
    input_tags: ClassVar = {"sparse": False, "categorical": True, "string": True}
    categories: Sequence[Columns]  # of each column; ranges where they are codes from 0
    counts: Sequence[Array]  # of each column, shaped (class, category)

    @classmethod
    def count(cls, scope: Scope, x: Features, targets: Targets) -> Self:
        codes, categories = _factorize(scope, x)
        offsets = _offsets(categories)
        counts = np.zeros(checked_shape(scope.classes, offsets[-1]))
        for rows, block in kernels.row_blocks(codes):
            kernels.sum_categories(block, offsets, targets.y[rows], targets.weights[rows], counts)
        return cls(scope, categories, np.split(counts, offsets[1:-1], axis=1))

    def merge(self, other: Self) -> Self:
        checked_shape(self.scope.classes, sum(map(_united_size, self.categories, other.categories)))
        tables = (zip(x.counts, x.categories, strict=True) for x in (self, other))
        counts, categories = zip(*map(sum_by_label, *tables), strict=True)
        if self._numbered and other._numbered:
            categories = tuple(range(len(labels)) for labels in categories)
        return type(self)(self.scope, categories, counts)

    def to_state(self) -> State:
        categories = list(map(pack_labels, self.categories))
        return {"categories": categories, "counts": np.hstack(self.counts)}

    @classmethod
    def from_state(cls, scope: Scope, state: State) -> Self:
        categories = list(map(unpack_labels, state["categories"]))
        if len(categories) != len(scope.columns) or len(set(map(type, categories))) != 1:
            raise BayesPPLError("categories must hold a list for each column, or else a number.")
        offsets = _offsets(categories)
        counts = saved_array(state, "counts", len(scope.classes), offsets[-1])
        return cls(scope, categories, np.split(counts, offsets[1:-1], axis=1))

    @cached_property
    def _numbered(self) -> bool:
        return isinstance(self.categories[0], range)

    def warn_if_uninformative(self) -> None:
        columns, totals = self.scope.columns, [counts.sum(axis=0) for counts in self.counts]
        seen, lone, rows = np.transpose([((x > 0).sum(), (x == 1).sum(), x.sum()) for x in totals])
        warn_uninformative(columns, seen < 2, "there are no two different values")
        reason = "most values occur once, as identifiers and measurements do, so are no categories"
        share = np.where(lone > 10, 0.5, 0.9)  # in a few rows, true categories often occur once too
        warn_uninformative(columns, (lone > share * rows) & (lone > 3), reason)

    @property
    def empty_columns(self) -> list[Hashable]:
        """Those that have held nothing but missing values, or marks for them such as NA."""
        pairs = zip(self.scope.columns, self.categories, strict=True)
        return [name for name, labels in pairs if all(map(is_missing_mark, labels))]

    @cached_property
    def _encoders(self) -> list[_CategoryEncoder]:
        return list(map(_CategoryEncoder, self.scope.columns, self.categories))

    def encode(self, x: Features) -> Array:
        if self._numbered and (codes := _whole_numbers(x, self.scope.columns)) is not None:
            sizes, excess = np.diff(self._table[0]), np.zeros(codes.shape[1], dtype=np.int64)
            for rows, block in kernels.row_blocks(codes):
                kernels.sum_unknown(block, sizes, excess)
                if excess.max() <= rows.stop - len(codes):  # the rows left cannot tip it
                    break
            for j in np.flatnonzero(excess > 0):
                self._encoders[j].encode(x)  # which warns
            return codes
        codes = np.empty((len(x), len(self.categories)), dtype=np.int32, order="F")
        for j, encoder in enumerate(self._encoders):
            codes[:, j] = encoder.encode(x)
        return codes

    @cached_property
    def log_prob(self) -> list[Array]:
        smoothed = [counts + self._alpha for counts in self.counts]
        return [np.log(x) - np.log(x.sum(axis=1, keepdims=True) + 1e-320) for x in smoothed]

    @cached_property
    def _table(self) -> tuple[Array, Array]:
        """The columns' offsets, and log p for all their categories, shaped (category, class)."""
        return _offsets(self.categories), np.ascontiguousarray(np.hstack(self.log_prob).T)

    def add_scores(self, x: Array, predictive: bool, scores: Array) -> None:
        for rows, block in kernels.row_blocks(x):
            kernels.add_categorical(block, *self._table, scores[rows])

    def scores_by_feature(self, x: Array, predictive: bool) -> tuple[list[Hashable], Array]:
        offsets, table = self._table
        at = np.flatnonzero((x[0] >= 0) & (x[0] < np.diff(offsets)))
        return [self.scope.columns[j] for j in at], table[offsets[at] + x[0, at].astype(int)].T

    def scores_by_draw(self, x: Array, draws: Draws) -> Array:
        scores = 0
        for column, labels, codes in zip(self.scope.columns, self.categories, x.T, strict=True):
            if labels:
                known = (codes >= 0) & (codes < len(labels))
                shares = draws[storable(f"p_{column}")][..., np.where(known, codes, 0).astype(int)]
                scores = scores + log_of_draws(shares).swapaxes(1, 2) * known[:, None]
        return scores

    def variables(self) -> list[ShareVariable]:
        variables, (columns, classes, _) = [], self.scope
        for column, labels, counts in zip(columns, self.categories, self.counts, strict=True):
            if labels:
                coords = {"class": classes, storable(f"{column}_level"): tuple(labels)}
                variables.append(ShareVariable(storable(f"p_{column}"), counts, coords))
        return variables
