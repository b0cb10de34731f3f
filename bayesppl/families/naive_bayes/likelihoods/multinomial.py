"""Columns of counts that share a total: x ~ Multinomial(shares), with shares ~ Dirichlet(alpha)."""

from dataclasses import replace
from functools import cached_property
from typing import ClassVar, Self

import numpy as np

from bayesppl.core.inputs import Array
from bayesppl.distributions.log_gamma import log_rising
from bayesppl.distributions.parts import Draws
from bayesppl.families.naive_bayes import kernels
from bayesppl.families.naive_bayes.features import Features, Matrix
from bayesppl.families.naive_bayes.labels import Targets
from bayesppl.families.naive_bayes.likelihoods.base import (
    DirichletLikelihood,
    Scope,
    ShareVariable,
    log_of_draws,
    saved_array,
)
from bayesppl.families.naive_bayes.likelihoods.linear import (
    Coefficients,
    LinearLikelihood,
    RisingTable,
)
from bayesppl.families.naive_bayes.notices import warn_uninformative
from bayesppl.storage.state import State


class MultinomialLikelihood(LinearLikelihood, DirichletLikelihood):
    """With a posterior of Dirichlet(a), the plug-in score is Σ x log(a / Σa).

    The predictive is Dirichlet-multinomial: Σ log Γ(a + x) / Γ(a) − log Γ(Σa + Σx) / Γ(Σa).
    """

    kind = "multinomial"
    input_tags: ClassVar = {"positive_only": True}

    @classmethod
    def count(cls, scope: Scope, x: Features, targets: Targets) -> Self:
        return cls(scope, cls._sum_by_class(scope, cls._values(scope, x), targets)[0])

    def merge(self, other: Self) -> Self:
        return replace(self, counts=self.counts + other.counts)

    def to_state(self) -> State:
        return {"counts": self.counts}

    @classmethod
    def from_state(cls, scope: Scope, state: State) -> Self:
        return cls(scope, saved_array(state, "counts", len(scope.classes), len(scope.columns)))

    def warn_if_uninformative(self) -> None:
        if np.count_nonzero(self.counts.any(axis=0)) < 2:
            reason = "shares need counts in two multinomial columns. A lone count is 'poisson'"
            warn_uninformative(self.scope.columns, np.ones(len(self.scope.columns), bool), reason)

    @property
    def _name(self) -> str:
        return "feature_share"

    def variables(self) -> list[ShareVariable]:
        return [ShareVariable(self._name, self.counts, self._coords())]

    @cached_property
    def _total(self) -> Array:
        return self._smoothed.sum(axis=1)

    @property
    def log_prob(self) -> Array:
        logs = np.log(self._smoothed)
        logs -= np.log(self._total)[:, None]
        return logs

    def _coefficients(self, predictive: bool) -> Coefficients:
        return np.zeros(self.counts.shape) if predictive else self.log_prob, None

    def _coefficients_by_draw(self, draws: Draws) -> Coefficients:
        return log_of_draws(draws[self._name]), None

    def _gamma_terms(self, values: Array) -> Array:
        # The row's length enters once, and is shared out by count.
        length = values.sum()
        fall = log_rising(self._total, length)
        return log_rising(self._smoothed, values) - fall[:, None] * values / (length or 1)

    @cached_property
    def _rising(self) -> tuple[RisingTable, RisingTable]:
        """For each feature's count, and for a row's total."""
        return RisingTable.of(self._smoothed.T), RisingTable.of(self._total[None], 2**14)

    def add_scores(self, x: Matrix, predictive: bool, scores: Array) -> None:
        if not predictive:
            return super().add_scores(x, predictive, scores)
        of_features, of_total = self._rising
        lengths, fall = of_features.add_to(scores, x), np.zeros(scores.shape)
        kernels.add_log_rising(lengths, None, np.arange(len(lengths) + 1), *of_total, fall)
        scores -= fall
