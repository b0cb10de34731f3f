"""A fitted classifier as immutable counts: one value to merge, to score with, and to verify."""

from collections.abc import Hashable, Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any

import numpy as np

from bayesppl.analytic.conjugacy.dirichlet import DirichletUpdate
from bayesppl.core.errors import BayesPPLError, unknown
from bayesppl.core.inputs import Array, as_weights
from bayesppl.distributions.parts import Draws
from bayesppl.distributions.posterior import Posterior
from bayesppl.families.naive_bayes.categorical import Categorical
from bayesppl.families.naive_bayes.counts import Bernoulli, Multinomial, Poisson, Text
from bayesppl.families.naive_bayes.features import Columns, Features
from bayesppl.families.naive_bayes.gaussian import Gaussian
from bayesppl.families.naive_bayes.labels import Labels
from bayesppl.families.naive_bayes.likelihood import (
    NEAR_ZERO,
    Labelled,
    Likelihood,
    Settings,
    check_size,
)

KINDS = {kind.kind: kind for kind in (Gaussian, Bernoulli, Categorical, Multinomial, Poisson, Text)}
CLASS_ALPHA = 1.0
MOST_SCORES = 2**24  # rows × classes worked on at once; more are split into batches
BATCH_SCORES = 2**19  # which stay in cache


def named_kinds(features: object, columns: Columns) -> Mapping[Hashable, str]:
    """The kinds that `features` gives by column, if it is not one kind for all."""
    if isinstance(features, str) and features not in KINDS:
        raise unknown("kind", features, KINDS)
    if isinstance(features, str | None):
        return {}
    if not isinstance(features, Mapping):
        raise BayesPPLError(f"features is {features!r}; give a kind, or kinds by column.")
    known = columns if isinstance(columns, range) else set(columns)
    for column, kind in features.items():
        if column not in known:
            raise unknown("column", column, columns, "in features")
        if not isinstance(kind, str) or kind not in KINDS:
            raise unknown("kind", kind, KINDS, f"for column {column!r}")
    return features


def rows_of(encoded: Sequence[Any], rows: slice) -> Sequence[Any]:
    """Some of the rows that `Fitted.read` gave."""
    whole = rows.start == 0 and rows.stop >= encoded[0].shape[0]  # a sparse slice is a copy
    return encoded if whole else [x[rows] for x in encoded]


@dataclass(frozen=True, eq=False)
class Layout:
    """All that is fixed before any row is counted."""

    columns: Sequence[Hashable]
    named: bool
    groups: tuple[tuple[str, Columns], ...]  # a kind, and the columns that share its likelihood
    classes: Array
    settings: Settings
    fixed_shares: Array | None

    @staticmethod
    def group(x: Features, features: object, classes: int) -> tuple[tuple[str, Columns], ...]:
        """The columns by kind: as `features` gives it, or else by what they hold."""
        named = named_kinds(features, x.columns)
        if not x.is_frame:  # first, since a sparse matrix can have more columns than a list holds
            check_size(classes, len(x.columns) - len(named))
        by_kind: dict[str, Any] = {}
        if isinstance(features, str):
            by_kind[features] = x.columns
        elif not x.is_frame and not named:
            by_kind[x.matrix_kind] = x.columns
        else:
            for column, kind in zip(x.columns, x.kinds(named), strict=True):
                by_kind.setdefault(kind, []).append(column)
            by_kind = {kind: tuple(columns) for kind, columns in by_kind.items()}
        texts = [("text", (column,)) for column in by_kind.pop("text", ())]
        return (*by_kind.items(), *texts)

    def count(self, x: Features, labels: Labels, weights: Any, model: str) -> "Fitted":
        x, (codes, found, _) = x.like(self.columns, self.named, model), labels
        classes = tuple(self.classes.tolist())
        position = {label: i for i, label in enumerate(classes)}
        for label in found:
            if label not in position:
                raise unknown("label", label, classes, "in y")
        y = np.array([position[label] for label in found], dtype=np.int32)[codes]
        given = weights is not None
        weights = as_weights(weights, "sample_weight") if given else np.broadcast_to(1.0, len(x))
        if len(y) != len(x) or weights.shape != (len(x),):
            raise BayesPPLError(
                f"X has {len(x):,} rows, but y has {len(y):,} and sample_weight has shape "
                f"{weights.shape}: inconsistent numbers of samples."
            )
        if given and weights.any() and not weights.all():  # or they would add categories and words
            x, y, weights = x.rows(np.flatnonzero(weights)), y[weights > 0], weights[weights > 0]
        totals = np.bincount(y, weights if given else None, len(classes)).astype(float)
        rows = Labelled(y, weights, classes, totals)
        blocks = tuple(
            KINDS[kind].count(x, rows, columns, self.settings) for kind, columns in self.groups
        )
        return Fitted(self, totals, blocks)


@dataclass(frozen=True, eq=False)
class Fitted:
    layout: Layout
    class_counts: Array
    blocks: tuple[Likelihood, ...]

    def merge(self, other: "Fitted") -> "Fitted":
        blocks = tuple(a.merge(b) for a, b in zip(self.blocks, other.blocks, strict=True))
        return Fitted(self.layout, self.class_counts + other.class_counts, blocks)

    def under(self, layout: Layout) -> "Fitted":
        """The same counts, under the priors of another layout."""
        blocks = tuple(replace(block, settings=layout.settings) for block in self.blocks)
        return Fitted(layout, self.class_counts, blocks)

    def warn_of_idle_columns(self) -> None:
        if np.count_nonzero(self.class_counts) > 1:
            for block in self.blocks:
                block.warn_of_idle_columns()

    def shares(self, predictive: bool) -> Array:
        if self.layout.fixed_shares is not None:
            return self.layout.fixed_shares
        counts = self.class_counts + CLASS_ALPHA * predictive
        return counts / counts.sum()

    @cached_property
    def log_shares(self) -> tuple[Array, Array]:
        """For the plug-in estimate, then for the predictive."""
        with np.errstate(divide="ignore"):
            return np.log(self.shares(False)), np.log(self.shares(True))

    @cached_property
    def _less_near_zero(self) -> "Fitted | None":
        settings = self.layout.settings
        if settings.alpha.all():
            return None
        settings = replace(settings, alpha=settings.alpha + NEAR_ZERO**0.5)
        return self.under(replace(self.layout, settings=settings))

    def batches(self, rows: int) -> Iterator[slice]:
        """Runs of rows whose scores take little memory, however many classes there are."""
        classes = len(self.class_counts)
        step = rows if rows * classes <= MOST_SCORES else max(BATCH_SCORES // classes, 16)
        return (slice(start, start + step) for start in range(0, rows, step))

    def scores(self, encoded: Sequence[Any], predictive: bool, out: Array | None = None) -> Array:
        """log P(class, row), up to a constant of the row."""
        scores = self._scores(encoded, predictive, out)
        if other := self._less_near_zero:
            # The limit as alpha falls to 0: of the classes, those with the fewest unseen events
            # share all the probability. Two stand-ins for 0 differ by a step for each such event.
            possible = np.isfinite(self.log_shares[predictive])
            steps = other._scores(encoded, predictive)[:, possible] - scores[:, possible]
            excluded = steps > steps.min(axis=1, keepdims=True) + 1e-3
            scores[:, possible] = np.where(excluded, -np.inf, scores[:, possible])
        return scores

    def _scores(self, encoded: Sequence[Any], predictive: bool, out: Array | None = None) -> Array:
        scores = np.empty((encoded[0].shape[0], len(self.class_counts))) if out is None else out
        scores[:] = self.log_shares[predictive]
        for block, x in zip(self.blocks, encoded, strict=True):
            block.add_scores(x, predictive, scores)
        return scores

    def read(self, x: Features) -> list[Any]:
        return [block.read(x) for block in self.blocks]

    def scores_given(self, draws: Draws, encoded: Sequence[Any]) -> Array:
        """The scores, shaped (draw, row, class), under draws of the parameters."""
        with np.errstate(divide="ignore"):
            learned = self._learns_shares
            total = np.log(draws["class_share"])[:, None] if learned else self.log_shares[0]
        for block, x in zip(self.blocks, encoded, strict=True):
            total = total + block.scores_given(draws, x)
        return total

    @property
    def _learns_shares(self) -> bool:
        return self.layout.fixed_shares is None

    @property
    def class_coords(self) -> dict[str, tuple[Hashable, ...]]:
        return {"class": tuple(self.layout.classes.tolist())}

    def posterior(self) -> Posterior:
        parts = [part for block in self.blocks for part in block.parts()]
        priors = list(dict.fromkeys(block.prior() for block in self.blocks))
        if self._learns_shares:
            counts, coords = self.class_counts, self.class_coords
            shares = DirichletUpdate("class_share", CLASS_ALPHA, counts, coords, counted=True)
            parts.insert(0, shares)
            priors.insert(0, f"Dirichlet({CLASS_ALPHA:g}) on the class shares")
        return Posterior(tuple(parts), "; ".join(priors))

    def to_pymc(self) -> Any:
        from bayesppl.pymc_graph.building import add_multinomial, new_model

        with new_model() as model:
            if self._learns_shares:
                counts, coords = self.class_counts, self.class_coords
                add_multinomial("class_share", CLASS_ALPHA, counts, coords)
            taken = {name for block in self.blocks for name in block.names_from_columns}
            for block in self.blocks:
                block.add_to_pymc(taken)
        return model
