"""What the kinds that count share: a score that is linear in each value."""

from abc import abstractmethod
from collections.abc import Hashable
from dataclasses import dataclass
from functools import cached_property
from typing import NamedTuple, Self

import numpy as np
from scipy import sparse

from bayesppl.core.inputs import Array
from bayesppl.distributions.parts import Draws
from bayesppl.families.naive_bayes import kernels
from bayesppl.families.naive_bayes.features import Features, Matrix
from bayesppl.families.naive_bayes.labels import Targets
from bayesppl.families.naive_bayes.likelihoods.base import (
    FeatureLikelihood,
    Scope,
    checked_shape,
    saved_array,
)
from bayesppl.storage.state import State

# coef and intercept, each shaped (..., class, feature). A missing value has no intercept either.
Coefficients = tuple[Array, Array | None]


@dataclass(frozen=True, eq=False)
class LinearLikelihood(FeatureLikelihood):
    """A kind whose score is Σ intercept + coef × value, and log Γ terms in some predictive ones."""

    alpha_by_column = True
    counts: Array  # (class, feature): the weighted sum of the values

    @staticmethod
    def _values(scope: Scope, x: Features) -> Matrix:
        return x.numbers(scope.columns, least=0)

    @staticmethod
    def _threshold(scope: Scope) -> float | None:
        """Above which a value counts as 1, if the values are flags."""
        return None

    @classmethod
    def _sum_by_class(cls, scope: Scope, values: Matrix, targets: Targets) -> tuple[Array, Array]:
        """The weighted sum of each feature's values, and the weight of its missing ones."""
        shape, threshold = checked_shape(scope.classes, values.shape[1]), cls._threshold(scope)
        counts, missing = np.zeros(shape), np.zeros(shape)
        for rows, entries in kernels.entries(values):
            y, weights = targets.y[rows], targets.weights[rows]
            kernels.sum_counts(*entries, threshold, y, weights, counts, missing)
        return counts, missing

    def encode(self, x: Features) -> Matrix:
        return self._values(self.scope, x)

    def _feature_name(self, j: int) -> Hashable:
        return self.scope.columns[j]

    @property
    def _smoothed(self) -> Array:
        return self.counts + self._alpha

    @abstractmethod
    def _coefficients(self, predictive: bool) -> Coefficients:
        """Under the plug-in or the predictive estimate."""

    @abstractmethod
    def _coefficients_by_draw(self, draws: Draws) -> Coefficients:
        """Under each draw of the parameters."""

    def _gamma_terms(self, values: Array) -> Array | float:
        """The part of one row's predictive scores that is not linear, shaped (class, feature)."""
        return 0

    @cached_property
    def _transposed(self) -> dict[bool, tuple[Array, Array | None, Array | None]]:
        """By estimate: coef and −intercept, shaped (feature, class), and the intercepts' sum."""
        return {}

    def add_scores(self, x: Matrix, predictive: bool, scores: Array) -> None:
        if predictive not in self._transposed:
            coef, intercept = self._coefficients(predictive)
            if_missing = None if intercept is None else np.ascontiguousarray(-intercept.T)
            base = None if intercept is None else intercept.sum(axis=1)
            self._transposed[predictive] = np.ascontiguousarray(coef.T), if_missing, base
        coef, if_missing, base = self._transposed[predictive]
        if base is not None:
            scores += base
        if isinstance(x, np.ndarray):
            for rows, block in kernels.row_blocks(x):
                values, missing = self._as_counted(block)
                scores[rows] += values @ coef
                if missing is not None and if_missing is not None:
                    scores[rows] += missing @ if_missing
            return
        kernels.add_product(x.data, x.indices, x.indptr, self._threshold(self.scope), coef, scores)
        if if_missing is not None and np.isnan(x.data.sum()):
            kernels.add_product(np.isnan(x.data), x.indices, x.indptr, None, if_missing, scores)

    def _as_counted(self, x: Array) -> tuple[Array, Array | None]:
        """Dense values as they count, with 0 for a missing one; and where those are, if any."""
        missing = np.isnan(x) if x.dtype.kind == "f" and np.isnan(x.min()) else None
        if (threshold := self._threshold(self.scope)) is not None:
            return (x > threshold).astype(float), missing
        return x.astype(float, copy=False) if missing is None else np.where(missing, 0, x), missing

    def scores_by_feature(self, x: Matrix, predictive: bool) -> tuple[list[Hashable], Array]:
        values, missing = self._as_counted((x.toarray() if sparse.issparse(x) else x)[0])
        coef, intercept = self._coefficients(predictive)
        scores = values * coef + (0 if intercept is None else intercept)
        if predictive:
            scores = scores + self._gamma_terms(values)
        counted = (values > 0) | (intercept is not None)
        at = np.flatnonzero(counted if missing is None else counted & ~missing)
        return [self._feature_name(j) for j in at], scores[:, at]

    def scores_by_draw(self, x: Matrix, draws: Draws) -> Array:
        if sparse.issparse(x):
            values, missing = self._as_counted(x.data) if x.nnz else (x.data, None)
            values = sparse.csr_array((values, x.indices, x.indptr), x.shape)
            if missing is not None:
                missing = sparse.csr_array((missing * 1.0, x.indices, x.indptr), x.shape)
        else:
            values, missing = self._as_counted(x)
        coef, intercept = self._coefficients_by_draw(draws)
        scores = values @ coef.reshape(-1, x.shape[1]).T
        if intercept is not None:
            scores += intercept.sum(axis=-1).ravel()
            if missing is not None:
                scores -= missing @ intercept.reshape(-1, x.shape[1]).T
        return scores.reshape(-1, *coef.shape[:2]).swapaxes(0, 1)


@dataclass(frozen=True, eq=False)
class ColumnwiseLikelihood(LinearLikelihood):
    """A kind in which each column has a parameter of its own, and so a number of rows."""

    FEWEST_WORDS = 1000  # so many columns are a vocabulary, in which unused words are usual
    rows: Array  # (class, column): the weight of the rows that held a value

    @classmethod
    def count(cls, scope: Scope, x: Features, targets: Targets) -> Self:
        counts, missing = cls._sum_by_class(scope, cls._values(scope, x), targets)
        rows = np.broadcast_to(targets.class_counts[:, None], counts.shape)
        return cls(scope, counts, np.maximum(rows - missing, 0) if missing.any() else rows)

    def merge(self, other: Self) -> Self:
        return type(self)(self.scope, self.counts + other.counts, self.rows + other.rows)

    def to_state(self) -> State:
        is_broadcast = not self.rows.strides[1]
        return {"counts": self.counts, "rows": self.rows[:, 0] if is_broadcast else self.rows}

    @classmethod
    def from_state(cls, scope: Scope, state: State) -> Self:
        counts = saved_array(state, "counts", len(scope.classes), len(scope.columns))
        if np.ndim(state["rows"]) == 2:
            return cls(scope, counts, saved_array(state, "rows", *counts.shape))
        rows = saved_array(state, "rows", len(counts))
        return cls(scope, counts, np.broadcast_to(rows[:, None], counts.shape))


class RisingTable(NamedTuple):
    """log Γ(base + k) − log Γ(base), the log of the rising factorial, tabulated for small k."""

    base: Array  # (column, class)
    table: Array  # (column × k, class)

    @classmethod
    def of(cls, base: Array, entries: int = 2**16) -> "RisingTable":
        depth = int(np.clip(entries // max(base.size, 1), 4, 4096))
        table = np.zeros((len(base), depth, base.shape[1]))
        np.cumsum(np.log(base[:, None] + np.arange(depth - 1)[:, None]), axis=1, out=table[:, 1:])
        return cls(np.ascontiguousarray(base), table.reshape(-1, base.shape[1]))

    def add_to(self, scores: Array, x: Matrix) -> Array:
        """Adds its sum over the columns, with x for k. Returns each row's total of x."""
        blocks = kernels.entries(x)
        totals = [kernels.add_log_rising(*block, *self, scores[rows]) for rows, block in blocks]
        return np.concatenate(totals)
