"""A fitted classifier as immutable counts: one value to merge, to score with, and to verify."""

from collections.abc import Hashable, Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from typing import TYPE_CHECKING

import numpy as np
from numpy.typing import ArrayLike

from bayesppl.analytic.conjugacy.dirichlet import DirichletUpdate
from bayesppl.core.errors import BayesPPLError, unknown
from bayesppl.core.inputs import Array, as_weights
from bayesppl.distributions.parts import Draws
from bayesppl.distributions.posterior import Posterior
from bayesppl.families.naive_bayes.features import Features, Matrix
from bayesppl.families.naive_bayes.labels import Labels, Targets
from bayesppl.families.naive_bayes.likelihoods.base import (
    NEAR_ZERO,
    DirichletLikelihood,
    FeatureLikelihood,
    Scope,
)
from bayesppl.families.naive_bayes.schema import Schema

if TYPE_CHECKING:
    import pymc as pm

CLASS_ALPHA = 1.0
Encoded = Sequence[Matrix]  # some rows, as each likelihood in turn takes them


@dataclass(frozen=True, eq=False)
class FittedModel:
    """A score is log P(class, row), up to a term that is the same for every class."""

    schema: Schema
    class_counts: Array  # the weight of each class
    likelihoods: Sequence[FeatureLikelihood]  # one for each of the schema's groups

    @staticmethod
    def count(schema: Schema, x: Features, labels: Labels, weights: ArrayLike) -> "FittedModel":
        """The counts of some rows, which have the schema's columns. `weights` may be None."""
        classes = tuple(schema.classes.tolist())
        position = {label: i for i, label in enumerate(classes)}
        if strangers := [label for label in labels.distinct if label not in position]:
            raise unknown("label", strangers[0], classes, "in y")
        y = np.array([position[label] for label in labels.distinct], dtype=np.int32)[labels.codes]
        given = weights is not None
        weights = as_weights(weights, "sample_weight") if given else np.broadcast_to(1.0, len(x))
        if len(y) != len(x) or weights.shape != (len(x),):
            raise BayesPPLError(
                f"X has {len(x):,} rows, but y has {len(y):,} and sample_weight has shape "
                f"{weights.shape}: inconsistent numbers of samples."
            )
        if given and weights.any() and not weights.all():  # or they would add categories and words
            x, y, weights = x.rows(np.flatnonzero(weights)), y[weights > 0], weights[weights > 0]
        class_counts = np.bincount(y, weights if given else None, len(classes)).astype(float)
        targets = Targets(y, weights, class_counts)
        likelihoods = [
            likelihood.count(Scope(columns, classes, schema.settings), x, targets)
            for likelihood, columns in schema.groups
        ]
        return FittedModel(schema, class_counts, likelihoods)

    def merge(self, other: "FittedModel") -> "FittedModel":
        merged = [a.merge(b) for a, b in zip(self.likelihoods, other.likelihoods, strict=True)]
        return FittedModel(self.schema, self.class_counts + other.class_counts, merged)

    def under(self, schema: Schema) -> "FittedModel":
        """The same counts, under the priors of another schema."""
        settings = schema.settings
        renewed = [replace(x, scope=x.scope._replace(settings=settings)) for x in self.likelihoods]
        return FittedModel(schema, self.class_counts, renewed)

    def shares(self, predictive: bool) -> Array:
        """The probability of each class, before any feature is seen."""
        if self.schema.fixed_shares is not None:
            return self.schema.fixed_shares
        counts = self.class_counts + CLASS_ALPHA * predictive
        return counts / counts.sum()

    @cached_property
    def log_shares(self) -> tuple[Array, Array]:
        """For the plug-in estimate, then for the predictive."""
        with np.errstate(divide="ignore"):
            return np.log(self.shares(False)), np.log(self.shares(True))

    @property
    def class_coords(self) -> dict[str, tuple[Hashable, ...]]:
        return {"class": tuple(self.schema.classes.tolist())}

    def encode(self, x: Features) -> Encoded:
        return [likelihood.encode(x) for likelihood in self.likelihoods]

    @cached_property
    def _second_stand_in(self) -> "FittedModel | None":
        """If an alpha is 0, the model with a larger number than NEAR_ZERO in its place."""
        settings = self.schema.settings
        if settings.alpha.all():
            return None
        settings = settings._replace(alpha=settings.alpha + NEAR_ZERO**0.5)
        return self.under(replace(self.schema, settings=settings))

    def scores(self, encoded: Encoded, predictive: bool, out: Array | None = None) -> Array:
        """The scores, shaped (row, class)."""
        scores = np.empty((encoded[0].shape[0], len(self.class_counts))) if out is None else out
        scores[:] = self.log_shares[predictive]
        for likelihood, x in zip(self.likelihoods, encoded, strict=True):
            likelihood.add_scores(x, predictive, scores)
        if other := self._second_stand_in:
            # The limit as alpha falls to 0: of the classes, those with the fewest unseen events
            # share all the probability. Two stand-ins for 0 differ by a step for each such event.
            possible = np.isfinite(self.log_shares[predictive])
            steps = other.scores(encoded, predictive)[:, possible] - scores[:, possible]
            excluded = steps > steps.min(axis=1, keepdims=True) + 1e-3
            scores[:, possible] = np.where(excluded, -np.inf, scores[:, possible])
        return scores

    def scores_by_draw(self, encoded: Encoded, draws: Draws) -> Array:
        """The scores under draws of the parameters, shaped (draw, row, class)."""
        with np.errstate(divide="ignore"):
            learned = self.schema.fixed_shares is None
            total = np.log(draws["class_share"])[:, None] if learned else self.log_shares[0]
        for likelihood, x in zip(self.likelihoods, encoded, strict=True):
            total = total + likelihood.scores_by_draw(x, draws)
        return total

    def posterior(self) -> Posterior:
        parts = [part for likelihood in self.likelihoods for part in likelihood.posterior_parts()]
        priors = list(dict.fromkeys(likelihood.describe_prior() for likelihood in self.likelihoods))
        if self.schema.fixed_shares is None:
            counts, coords = self.class_counts, self.class_coords
            shares = DirichletUpdate("class_share", CLASS_ALPHA, counts, coords, counted=True)
            parts.insert(0, shares)
            priors.insert(0, f"Dirichlet({CLASS_ALPHA:g}) on the class shares")
        return Posterior(tuple(parts), "; ".join(priors))

    def to_pymc(self) -> "pm.Model":
        from bayesppl.pymc_graph.building import add_multinomial, new_model

        # These variables are named after columns, so one may have the name of another's data.
        of_shares = [x for x in self.likelihoods if isinstance(x, DirichletLikelihood)]
        taken = {variable.name for likelihood in of_shares for variable in likelihood.variables()}
        with new_model() as model:
            if self.schema.fixed_shares is None:
                add_multinomial("class_share", CLASS_ALPHA, self.class_counts, self.class_coords)
            for likelihood in self.likelihoods:
                likelihood.add_to_pymc(taken)
        return model
