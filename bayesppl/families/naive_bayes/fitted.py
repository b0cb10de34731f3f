"""A fitted classifier as immutable counts: one value to merge, to score with, and to verify."""

from collections.abc import Hashable, Mapping, Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any

import numpy as np

from bayesppl.core.errors import BayesPPLError, unknown
from bayesppl.core.inputs import Array, as_weights
from bayesppl.core.parts import Draws
from bayesppl.core.posterior import Posterior
from bayesppl.engines.conjugate import DirichletUpdate
from bayesppl.families.naive_bayes.categorical import Categorical
from bayesppl.families.naive_bayes.counts import Bernoulli, Multinomial, Poisson, Text
from bayesppl.families.naive_bayes.features import Columns, Features
from bayesppl.families.naive_bayes.gaussian import Gaussian
from bayesppl.families.naive_bayes.labels import Labels
from bayesppl.families.naive_bayes.likelihood import NEAR_ZERO, Labelled, Likelihood, Settings

KINDS = {kind.kind: kind for kind in (Gaussian, Bernoulli, Categorical, Multinomial, Poisson, Text)}
CLASS_ALPHA = 1.0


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
    def group(x: Features, features: Any) -> tuple[tuple[str, Columns], ...]:
        """The columns by kind: as `features` gives it, or else by dtype."""
        if isinstance(features, str):
            by_kind = {features: list(x.columns)}
        else:
            if not isinstance(features, Mapping | None):
                raise BayesPPLError(f"features is {features!r}; give a kind, or kinds by column.")
            kinds = dict(zip(x.columns, x.default_kinds(), strict=True))
            for column in (features or {}).keys() - kinds.keys():
                raise unknown("column", column, kinds, "in features")
            by_kind = {}
            for column, kind in {**kinds, **(features or {})}.items():
                by_kind.setdefault(kind, []).append(column)
        for kind in by_kind.keys() - KINDS.keys():
            if kind not in (features.values() if isinstance(features, Mapping) else [features]):
                raise BayesPPLError(
                    f"Column {by_kind[kind][0]!r} has the dtype {kind}, which no kind suits: "
                    "drop it, convert it, or name its kind in features."
                )
            raise unknown("kind", kind, KINDS, f"for column {by_kind[kind][0]!r}")
        texts = [("text", (column,)) for column in by_kind.pop("text", ())]
        return (*((kind, tuple(columns)) for kind, columns in by_kind.items()), *texts)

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
        return replace(self, blocks=tuple(replace(b, settings=settings) for b in self.blocks))

    def scores(self, x: Features, predictive: bool) -> Array:
        """log P(class, row), up to a constant of the row."""
        scores = self._scores(x, predictive)
        if other := self._less_near_zero:
            # The limit as alpha falls to 0: of the classes, those with the fewest unseen events
            # share all the probability. Two stand-ins for 0 differ by a step for each such event.
            possible = np.isfinite(self.log_shares[predictive])
            steps = other._scores(x, predictive)[:, possible] - scores[:, possible]
            excluded = steps > steps.min(axis=1, keepdims=True) + 1e-3
            scores[:, possible] = np.where(excluded, -np.inf, scores[:, possible])
        return scores

    def _scores(self, x: Features, predictive: bool) -> Array:
        scores = np.empty((len(x), len(self.class_counts)))
        scores[:] = self.log_shares[predictive]
        for block in self.blocks:
            block.add_scores(block.read(x), predictive, scores)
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
    def class_coords(self) -> dict[str, Columns]:
        return {"class": tuple(self.layout.classes.tolist())}

    def posterior(self) -> Posterior:
        parts = [part for block in self.blocks for part in block.parts()]
        priors = list(dict.fromkeys(block.prior() for block in self.blocks))
        if self._learns_shares:
            counts, coords = self.class_counts, self.class_coords
            parts.insert(0, DirichletUpdate("class_share", CLASS_ALPHA, counts, coords))
            priors.insert(0, f"Dirichlet({CLASS_ALPHA:g}) on the class shares")
        return Posterior(tuple(parts), "; ".join(priors))

    def to_pymc(self) -> Any:
        from bayesppl.ppl import builders

        with builders.new_model() as model:
            if self._learns_shares:
                counts, coords = self.class_counts, self.class_coords
                builders.add_multinomial("class_share", CLASS_ALPHA, counts, coords)
            for block in self.blocks:
                block.add_to_pymc()
        return model
