"""Columns of flags: x ~ Bernoulli(presence), with presence ~ Beta(alpha, alpha)."""

from collections.abc import Container
from functools import cached_property

import numpy as np
from scipy import sparse

from bayesppl.analytic.conjugacy.beta import BetaUpdate
from bayesppl.core.errors import BayesPPLError
from bayesppl.core.inputs import Array
from bayesppl.distributions.parts import Draws, Part
from bayesppl.families.naive_bayes.features import Features, Matrix, refuse_first
from bayesppl.families.naive_bayes.likelihoods.base import (
    Scope,
    log_of_draws,
)
from bayesppl.families.naive_bayes.likelihoods.linear import Coefficients, ColumnwiseLikelihood
from bayesppl.families.naive_bayes.notices import warn_uninformative


class BernoulliLikelihood(ColumnwiseLikelihood):
    """The score is log(1 − p) + x log(p / (1 − p)). Both estimates take p's posterior mean."""

    kind = "bernoulli"

    @staticmethod
    def _values(scope: Scope, x: Features) -> Matrix:
        matrix = x.numbers(scope.columns, flags=True)
        if scope.settings.binarize is None:
            values = matrix.data if sparse.issparse(matrix) else matrix
            odd = (values != 0) & (values != 1) & (values == values)
            refuse_first(matrix, odd, scope.columns, "0 or 1, since binarize is None")
        elif scope.settings.binarize < 0 and sparse.issparse(matrix):
            raise BayesPPLError("binarize cannot be negative for a sparse matrix.")
        return matrix

    @staticmethod
    def _threshold(scope: Scope) -> float:
        return scope.settings.binarize or 0.0

    def counting_rules(self) -> dict[str, object]:
        return {"binarize": self._threshold(self.scope)}

    def warn_if_uninformative(self) -> None:
        columns, present, rows = self.scope.columns, self.counts.sum(axis=0), self.rows.sum(axis=0)
        above = f"value is above the threshold binarize={self._threshold(self.scope):g}"
        always = (present > 0) & (present >= rows * (1 - 1e-12))
        warn_uninformative(columns, always, f"every {above}, so counts as present")
        if len(columns) < self.FEWEST_WORDS or not present.any():
            warn_uninformative(columns, present == 0, f"no {above}")

    @cached_property
    def log_prob(self) -> Array:
        return np.log(self._smoothed) - np.log(self.rows + 2 * self._alpha)

    @property
    def _absences(self) -> Array:
        return np.maximum(self.rows - self.counts, 0)

    def _coefficients(self, predictive: bool) -> Coefficients:
        absent = np.log(self._absences + self._alpha) - np.log(self.rows + 2 * self._alpha)
        return self.log_prob - absent, absent

    def _coefficients_by_draw(self, draws: Draws) -> Coefficients:
        absent = log_of_draws(1 - draws["presence"])
        return log_of_draws(draws["presence"]) - absent, absent

    def posterior_parts(self) -> list[Part]:
        alpha, counts = self._proper_alpha, (self.counts, self._absences)
        return [BetaUpdate("presence", (alpha, alpha), counts, self._coords(), counted=True)]

    def add_to_pymc(self, taken: Container[str]) -> None:
        from bayesppl.families.conjugate.builder import add_binomial

        alpha = self._proper_alpha
        add_binomial("presence", (alpha, alpha), self.counts, self.rows, self._coords())

    def describe_prior(self) -> str:
        return f"Beta({self._alpha_text}, {self._alpha_text}) on Bernoulli columns"
