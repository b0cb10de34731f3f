"""Columns of counts and flags: Bernoulli, Poisson, multinomial, and the words of a text."""

from collections.abc import Container, Hashable
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any, Self

import numpy as np
from scipy import sparse

from bayesppl.analytic.conjugacy.beta import BetaUpdate
from bayesppl.analytic.conjugacy.dirichlet import DirichletUpdate
from bayesppl.analytic.conjugacy.gamma import GammaUpdate
from bayesppl.core.errors import BayesPPLError
from bayesppl.core.inputs import Array, Coords, storable
from bayesppl.distributions.parts import Draws, Part
from bayesppl.distributions.stirling import log_rising
from bayesppl.families.naive_bayes import kernels
from bayesppl.families.naive_bayes.categorical import merge_labelled
from bayesppl.families.naive_bayes.features import Columns, Features
from bayesppl.families.naive_bayes.likelihood import (
    Labelled,
    Likelihood,
    Settings,
    saved_counts,
    unpack_labels,
)
from bayesppl.families.naive_bayes.notices import warn, warn_idle
from bayesppl.families.naive_bayes.words import are_phrases, word_counts
from bayesppl.storage.state import State

TABLE_ENTRIES = 2**16  # of log Gamma values kept for small counts
FEWEST_WORDS = 1000  # so many flags are a vocabulary, in which unused words are usual


@dataclass(frozen=True, eq=False)
class Linear(Likelihood):
    """A kind whose log likelihood is a line in each value, plus a Gamma term if predictive."""

    sums: Array
    rows: Array  # in which the feature was not blank

    @classmethod
    def _values(cls, x: Features, columns: Columns, settings: Settings) -> Any:
        return x.numbers(columns, least=0)

    @classmethod
    def _threshold(cls, settings: Settings) -> float | None:
        """Above which a value counts as 1, if the values are flags."""
        return None

    @classmethod
    def _tally(cls, values: Any, rows: Labelled, settings: Settings) -> tuple[Array, Array]:
        sums, blanks = (np.zeros(rows.check_size(values.shape[1])) for _ in range(2))
        threshold = cls._threshold(settings)
        for some, entries in kernels.entries(values):
            kernels.sum_counts(*entries, threshold, rows.y[some], rows.weights[some], sums, blanks)
        if not blanks.any():
            return sums, np.broadcast_to(rows.totals[:, None], sums.shape)
        return sums, np.maximum(rows.totals[:, None] - blanks, 0)

    @classmethod
    def count(cls, x: Features, rows: Labelled, columns: Columns, settings: Settings) -> Self:
        return cls(
            columns,
            rows.classes,
            settings,
            *cls._tally(cls._values(x, columns, settings), rows, settings),
        )

    def merge(self, other: Self) -> Self:
        return replace(self, sums=self.sums + other.sums, rows=self.rows + other.rows)

    def to_state(self) -> State:
        return {"counts": self.sums, "rows": self.rows if self.rows.strides[1] else self.rows[:, 0]}

    @classmethod
    def from_state(cls, state: State, base: Likelihood) -> Self:
        sums = saved_counts(state, "counts", (len(base.classes), len(base.columns)))
        rows = saved_counts(state, "rows", sums.shape[: max(np.ndim(state["rows"]), 1)])
        rows = rows if rows.ndim == 2 else np.broadcast_to(rows[:, None], sums.shape)
        return cls(base.columns, base.classes, base.settings, sums, rows)

    def read(self, x: Features) -> Any:
        return self._values(x, self.columns, self.settings)

    @property
    def features(self) -> Columns:
        return self.columns

    def _line(self, predictive: bool) -> tuple[Array, Array | None]:
        """The slope, and the intercept if there is one, each shaped (class, feature)."""
        raise NotImplementedError

    def _line_given(self, draws: Draws) -> tuple[Array, Array | None]:
        raise NotImplementedError

    @cached_property
    def _lines(self) -> dict[bool, tuple[Any, ...]]:
        return {}

    def add_scores(self, x: Any, predictive: bool, scores: Array) -> None:
        if predictive not in self._lines:
            slope, intercept = self._line(predictive)
            self._lines[predictive] = (
                np.ascontiguousarray(slope.T),
                None if intercept is None else np.ascontiguousarray(-intercept.T),
                None if intercept is None else intercept.sum(axis=1),
            )
        slopes, if_blank, base = self._lines[predictive]
        threshold = self._threshold(self.settings)
        if base is not None:
            scores += base
        if not isinstance(x, np.ndarray):
            kernels.add_linear(x.data, x.indices, x.indptr, threshold, slopes, scores)
            if if_blank is not None and np.isnan(x.data.sum()):
                kernels.add_linear(np.isnan(x.data), x.indices, x.indptr, None, if_blank, scores)
            return
        for some, block in kernels.row_blocks(x):
            amounts, blank = self._amounts(block)
            scores[some] += amounts @ slopes
            if blank is not None and if_blank is not None:
                scores[some] += blank @ if_blank

    def _amounts(self, x: Array) -> tuple[Array, Array | None]:
        """Dense values as they count, with 0 for a blank; and where the blanks are, if any."""
        blank = np.isnan(x) if x.dtype.kind == "f" and np.isnan(x.min()) else None
        if (threshold := self._threshold(self.settings)) is not None:
            return (x > threshold).astype(float), blank
        return x.astype(float, copy=False) if blank is None else np.where(blank, 0, x), blank

    def terms(self, x: Any, predictive: bool) -> tuple[list[Hashable], Array]:
        amounts, blank = self._amounts(x.toarray() if sparse.issparse(x) else x)
        slope, intercept = self._line(predictive)
        terms = amounts * slope + (0 if intercept is None else intercept)
        if predictive:
            terms = terms + self._gamma_terms(amounts[0])
        counted = amounts[0] > 0 if intercept is None else np.ones(amounts.shape[1], dtype=bool)
        at = np.flatnonzero(counted if blank is None else counted & ~blank[0])
        return [self.features[j] for j in at], terms[:, at]

    def _gamma_terms(self, amounts: Array) -> Any:
        return 0

    def scores_given(self, draws: Draws, x: Any) -> Array:
        if sparse.issparse(x):
            values, missing = self._amounts(x.data) if x.nnz else (x.data, None)
            amounts = sparse.csr_array((values, x.indices, x.indptr), x.shape)
            if missing is not None:
                missing = sparse.csr_array((missing * 1.0, x.indices, x.indptr), x.shape)
        else:
            amounts, missing = self._amounts(x)
        slope, intercept = self._line_given(draws)
        scores = amounts @ slope.reshape(-1, x.shape[1]).T
        if intercept is not None:
            scores += intercept.sum(axis=-1).ravel()
            if missing is not None:
                scores -= missing @ intercept.reshape(-1, x.shape[1]).T
        return scores.reshape(-1, *slope.shape[:2]).swapaxes(0, 1)


def _rising_table(base: Array, entries: int) -> tuple[Array, Array]:
    """`base`, shaped (column, class); and log Γ(base + k) − log Γ(base) for the first few k."""
    depth = int(np.clip(entries // max(base.size, 1), 4, 4096))
    table = np.zeros((len(base), depth, base.shape[1]))
    np.cumsum(np.log(base[:, None] + np.arange(depth - 1)[:, None]), axis=1, out=table[:, 1:])
    return np.ascontiguousarray(base), table.reshape(-1, base.shape[1])


def _log(x: Array) -> Array:
    return np.log(np.maximum(x, 1e-320))  # a draw can underflow to 0


@dataclass(frozen=True, eq=False)
class Bernoulli(Linear):
    kind = "bernoulli"

    @classmethod
    def _values(cls, x: Features, columns: Columns, settings: Settings) -> Any:
        matrix = x.numbers(columns, flags=True)
        if settings.binarize is None:
            values = matrix.data if sparse.issparse(matrix) else matrix
            odd = (values != 0) & (values != 1) & (values == values)
            x.refuse(matrix, odd, columns, "0 or 1, since binarize is None")
        elif settings.binarize < 0 and sparse.issparse(matrix):
            raise BayesPPLError("binarize cannot be negative for a sparse matrix.")
        return matrix

    @classmethod
    def _threshold(cls, settings: Settings) -> float:
        return float(settings.binarize or 0)

    def warn_of_idle_columns(self) -> None:
        present, rows = self.sums.sum(axis=0), self.rows.sum(axis=0)
        threshold = f"the threshold binarize={self._threshold(self.settings):g}"
        always = (present > 0) & (present >= rows * (1 - 1e-12))
        warn_idle(self.columns, always, f"every value is above {threshold}, so counts as present")
        if len(self.columns) < FEWEST_WORDS or not present.any():
            warn_idle(self.columns, present == 0, f"no value is above {threshold}")

    @cached_property
    def log_prob(self) -> Array:
        return np.log(self.sums + self._alpha) - np.log(self.rows + 2 * self._alpha)

    @property
    def _absences(self) -> Array:
        return np.maximum(self.rows - self.sums, 0)

    def _line(self, predictive: bool) -> tuple[Array, Array]:
        absent = np.log(self._absences + self._alpha) - np.log(self.rows + 2 * self._alpha)
        return self.log_prob - absent, absent

    def _line_given(self, draws: Draws) -> tuple[Array, Array]:
        absent = _log(1 - draws["presence"])
        return _log(draws["presence"]) - absent, absent

    def parts(self) -> list[Part]:
        alpha, counts = self._proper_alpha, (self.sums, self._absences)
        return [BetaUpdate("presence", (alpha, alpha), counts, self._coords(), counted=True)]

    def add_to_pymc(self, taken: Container[str]) -> None:
        from bayesppl.families.conjugate.builder import add_binomial

        prior = (self._proper_alpha, self._proper_alpha)
        add_binomial("presence", prior, self.sums, self.rows, self._coords())

    def prior(self) -> str:
        return f"Beta({self._alpha_text}, {self._alpha_text}) on Bernoulli columns"


@dataclass(frozen=True, eq=False)
class Counted(Linear):
    """A kind whose predictive distribution holds Γ(shape + count) / Γ(shape) for each feature."""

    @property
    def shape(self) -> Array:
        return self.sums + self._alpha

    @cached_property
    def _rising(self) -> tuple[Array, Array]:
        return _rising_table(self.shape.T, TABLE_ENTRIES)

    def _add_rising(self, x: Any, scores: Array) -> Array:
        """Returns each row's total count."""
        parts = kernels.entries(x)
        return np.concatenate([kernels.add_rising(*e, *self._rising, scores[r]) for r, e in parts])

    def _gamma_terms(self, amounts: Array) -> Any:
        return log_rising(self.shape, amounts)


@dataclass(frozen=True, eq=False)
class Poisson(Counted):
    kind = "poisson"

    def warn_of_idle_columns(self) -> None:
        with np.errstate(divide="ignore", invalid="ignore"):
            means = self.sums / self.rows
        differ = np.fmax.reduce(means) > np.fmin.reduce(means)
        if len(self.columns) < FEWEST_WORDS or not differ.any():
            warn_idle(self.columns, ~differ, "no class has another mean than the rest")

    @cached_property
    def _prior_rate(self) -> Array:
        """Such that the prior's mean is the column's mean over all classes."""
        return (self.rows.sum(axis=0) + 1) / (self.sums.sum(axis=0) + 1)

    def _line(self, predictive: bool) -> tuple[Array, Array]:
        exposure = self.rows + self._alpha * self._prior_rate
        if predictive:  # negative binomial
            return -np.log1p(exposure), self.shape * (np.log(exposure) - np.log1p(exposure))
        return np.log(self.shape) - np.log(exposure), -self.shape / exposure

    def add_scores(self, x: Any, predictive: bool, scores: Array) -> None:
        super().add_scores(x, predictive, scores)
        if predictive:
            self._add_rising(x, scores)

    def _line_given(self, draws: Draws) -> tuple[Array, Array]:
        return _log(draws["rate"]), -draws["rate"]

    @property
    def _prior(self) -> tuple[Array, Array]:
        return self._proper_alpha + np.zeros(self.sums.shape), self._proper_alpha * self._prior_rate

    def parts(self) -> list[Part]:
        counts = self.sums, self.rows
        return [GammaUpdate("rate", self._prior, counts, self._coords(), counted=True)]

    def add_to_pymc(self, taken: Container[str]) -> None:
        from bayesppl.families.conjugate.builder import add_poisson

        add_poisson("rate", self._prior, self.sums, self.rows, self._coords())

    def prior(self) -> str:
        return f"Gamma of shape {self._alpha_text} about the column's mean on Poisson columns"


@dataclass(frozen=True, eq=False)
class Multinomial(Counted):
    kind = "multinomial"

    def to_state(self) -> State:
        return {"counts": self.sums}

    @classmethod
    def from_state(cls, state: State, base: Likelihood) -> Self:
        return super().from_state({**state, "rows": np.zeros(len(base.classes))}, base)

    def warn_of_idle_columns(self) -> None:
        if np.count_nonzero(self.sums.any(axis=0)) < 2:
            reason = "shares need counts in two multinomial columns. A lone count is 'poisson'"
            warn_idle(self.columns, np.ones(len(self.columns), dtype=bool), reason)

    @property
    def _name(self) -> str:
        return "feature_share"

    @property
    def _axes(self) -> Coords:
        return self._coords()

    @cached_property
    def _total(self) -> Array:
        return self.shape.sum(axis=1)

    @property
    def log_prob(self) -> Array:
        logs = np.log(self.shape)
        logs -= np.log(self._total)[:, None]
        return logs

    def _line(self, predictive: bool) -> tuple[Array, None]:
        return np.zeros(self.sums.shape) if predictive else self.log_prob, None

    def add_scores(self, x: Any, predictive: bool, scores: Array) -> None:
        if not predictive:
            super().add_scores(x, predictive, scores)
            return
        lengths = self._add_rising(x, scores)
        starts = np.arange(len(lengths) + 1)
        fall = np.zeros(scores.shape)
        kernels.add_rising(lengths, None, starts, *self._rising_total, fall)
        scores -= fall

    @cached_property
    def _rising_total(self) -> tuple[Array, Array]:
        return _rising_table(self._total[None], TABLE_ENTRIES // 4)

    def _gamma_terms(self, amounts: Array) -> Any:
        # The row's length enters once, and is shared out by count.
        length = amounts.sum()
        fall = log_rising(self._total, length)
        return super()._gamma_terms(amounts) - fall[:, None] * amounts / (length or 1)

    def _line_given(self, draws: Draws) -> tuple[Array, None]:
        return _log(draws[self._name]), None

    def parts(self) -> list[Part]:
        alpha = self._proper_alpha
        return [DirichletUpdate(self._name, alpha, self.sums, self._axes, counted=True)]

    def add_to_pymc(self, taken: Container[str]) -> None:
        from bayesppl.pymc_graph.building import add_multinomial

        add_multinomial(self._name, self._proper_alpha, self.sums, self._axes, taken)

    def prior(self) -> str:
        return f"Dirichlet({self._alpha_text}) on {self.kind} columns"


@dataclass(frozen=True, eq=False)
class Text(Multinomial):
    """One column of raw text: a multinomial over its words. Unseen words are skipped."""

    kind = "text"
    vocabulary: Columns

    @classmethod
    def count(cls, x: Features, rows: Labelled, columns: Columns, settings: Settings) -> Self:
        seen: dict[str, int] = {}
        entries = word_counts(
            x.column(columns[0]), settings.tokenizer, lambda word: seen.setdefault(word, len(seen))
        )
        sums, _ = cls._tally(sparse.csr_array(entries, shape=(len(x), len(seen))), rows, settings)
        vocabulary, sums = merge_labelled((tuple(seen), sums))
        return cls(columns, rows.classes, settings, sums, rows.totals, vocabulary)

    def merge(self, other: Self) -> Self:
        vocabulary, sums = merge_labelled(*((x.vocabulary, x.sums) for x in (self, other)))
        return replace(self, sums=sums, rows=self.rows + other.rows, vocabulary=vocabulary)

    def to_state(self) -> State:
        return {"vocabulary": list(self.vocabulary), "counts": self.sums}

    @classmethod
    def from_state(cls, state: State, base: Likelihood) -> Self:
        words = unpack_labels(state["vocabulary"])
        sums = saved_counts(state, "counts", (len(base.classes), len(words)))
        return cls(base.columns, base.classes, base.settings, sums, np.zeros(len(sums)), words)

    def warn_of_idle_columns(self) -> None:
        if len(self.vocabulary) < 2:
            warn_idle(self.columns, np.ones(1, dtype=bool), "it holds fewer than two words")
        elif self.settings.tokenizer is None and are_phrases(self.vocabulary):
            warn(
                f"Column {self.columns[0]!r} is written without spaces, so whole phrases count as "
                "words: pass a tokenizer, or put spaces between the words."
            )

    @cached_property
    def _positions(self) -> dict[Hashable, int]:
        if not self.vocabulary:
            raise BayesPPLError(f"Column {self.columns[0]!r} held no words in training.")
        return {word: j for j, word in enumerate(self.vocabulary)}

    def read(self, x: Features) -> Any:
        column = x.column(self.columns[0])
        entries = word_counts(column, self.settings.tokenizer, self._positions.get)
        counts = sparse.csr_array(entries, shape=(len(x), len(self.vocabulary)))
        counts.sum_duplicates()
        if not counts.nnz and x.distinct(self.columns[0]).labels:
            warn(f"Column {self.columns[0]!r} counts for nothing: no word asked was in training.")
        return counts

    @property
    def features(self) -> Columns:
        return tuple(f"{self.columns[0]}: {word}" for word in self.vocabulary)

    @property
    def _name(self) -> str:
        return storable(f"p_{self.columns[0]}")

    @property
    def names_from_columns(self) -> list[str]:
        return [self._name]

    @property
    def _axes(self) -> Coords:
        return self._coords(storable(f"{self.columns[0]}_word"), self._positions)
