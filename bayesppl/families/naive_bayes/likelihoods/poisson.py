"""Columns of counts, each on its own: x ~ Poisson(rate), with rate ~ Gamma of shape alpha."""

from collections.abc import Container
from functools import cached_property
from typing import ClassVar

import numpy as np

from bayesppl.analytic.conjugacy.gamma import GammaUpdate
from bayesppl.core.inputs import Array
from bayesppl.distributions.log_gamma import log_rising
from bayesppl.distributions.parts import Draws, Part
from bayesppl.families.naive_bayes.features import Matrix
from bayesppl.families.naive_bayes.likelihoods.base import (
    log_of_draws,
)
from bayesppl.families.naive_bayes.likelihoods.linear import (
    Coefficients,
    ColumnwiseLikelihood,
    RisingTable,
)
from bayesppl.families.naive_bayes.notices import warn_uninformative


class PoissonLikelihood(ColumnwiseLikelihood):
    """With a posterior of Gamma(a, b), the plug-in score is x log(a / b) − a / b.

    The predictive is negative binomial: log Γ(a + x) / Γ(a) + a log b − (a + x) log(b + 1).
    """

    kind = "poisson"
    input_tags: ClassVar = {"positive_only": True}

    def warn_if_uninformative(self) -> None:
        with np.errstate(divide="ignore", invalid="ignore"):
            means = self.counts / self.rows
        columns, differ = self.scope.columns, np.fmax.reduce(means) > np.fmin.reduce(means)
        if len(columns) < self.FEWEST_WORDS or not differ.any():
            warn_uninformative(columns, ~differ, "no class has another mean than the rest")

    @cached_property
    def _prior_rate(self) -> Array:
        """For each unit of alpha, such that the prior's mean is the column's over all classes."""
        return (self.rows.sum(axis=0) + 1) / (self.counts.sum(axis=0) + 1)

    def _coefficients(self, predictive: bool) -> Coefficients:
        a, b = self._smoothed, self.rows + self._alpha * self._prior_rate
        if predictive:
            return -np.log1p(b), a * (np.log(b) - np.log1p(b))
        return np.log(a) - np.log(b), -a / b

    def _coefficients_by_draw(self, draws: Draws) -> Coefficients:
        return log_of_draws(draws["rate"]), -draws["rate"]

    def _gamma_terms(self, values: Array) -> Array:
        return log_rising(self._smoothed, values)

    @cached_property
    def _rising(self) -> RisingTable:
        return RisingTable.of(self._smoothed.T)

    def add_scores(self, x: Matrix, predictive: bool, scores: Array) -> None:
        super().add_scores(x, predictive, scores)
        if predictive:
            self._rising.add_to(scores, x)

    @property
    def _prior(self) -> tuple[Array, Array]:
        return self._proper_alpha + np.zeros(self.rows.shape), self._proper_alpha * self._prior_rate

    def posterior_parts(self) -> list[Part]:
        counts = self.counts, self.rows
        return [GammaUpdate("rate", self._prior, counts, self._coords(), counted=True)]

    def add_to_pymc(self, taken: Container[str]) -> None:
        from bayesppl.families.conjugate.builder import add_poisson

        add_poisson("rate", self._prior, self.counts, self.rows, self._coords())

    def describe_prior(self) -> str:
        return f"Gamma of shape {self._alpha_text} about the column's mean on Poisson columns"
