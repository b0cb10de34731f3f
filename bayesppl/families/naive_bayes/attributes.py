"""scikit-learn's fitted attributes, as views of the counts."""

from collections.abc import Hashable
from typing import TypeVar

import numpy as np
from sklearn.exceptions import NotFittedError

from bayesppl.core.errors import unknown
from bayesppl.core.inputs import Array
from bayesppl.families.naive_bayes.fitted import FittedModel
from bayesppl.families.naive_bayes.likelihoods.base import FeatureLikelihood
from bayesppl.families.naive_bayes.likelihoods.bernoulli import BernoulliLikelihood
from bayesppl.families.naive_bayes.likelihoods.categorical import CategoricalLikelihood
from bayesppl.families.naive_bayes.likelihoods.gaussian import GaussianLikelihood
from bayesppl.families.naive_bayes.likelihoods.multinomial import MultinomialLikelihood
from bayesppl.families.naive_bayes.likelihoods.poisson import PoissonLikelihood
from bayesppl.families.naive_bayes.schema import KINDS

ESTIMATES = ("plugin", "predictive")
Kind = TypeVar("Kind", bound=FeatureLikelihood)


class FittedAttributes:
    """The part of an estimator that holds its fit. An attribute that it lacks raises as usual."""

    estimate: str

    def __sklearn_is_fitted__(self) -> bool:
        return "_model" in self.__dict__

    @property
    def _fitted(self) -> FittedModel:
        if "_model" not in self.__dict__:
            raise NotFittedError(f"This {type(self).__name__} is not fitted yet: call fit first.")
        return self._model

    def _set_fitted(self, model: FittedModel) -> None:
        self._model, self.classes_ = model, model.schema.classes
        self.n_features_in_ = len(model.schema.columns)

    def _predictive(self) -> bool:
        if self.estimate not in ESTIMATES:
            raise unknown("estimate", self.estimate, ESTIMATES)
        return self.estimate == "predictive"

    @property
    def kinds_(self) -> dict[Hashable, str]:
        """The kind of each column."""
        kinds = {name: x.kind for x in self._fitted.likelihoods for name in x.scope.columns}
        return {name: kinds[name] for name in self._fitted.schema.columns}

    @property
    def feature_names_in_(self) -> Array:
        """The names of the columns, if they were all strings."""
        if not all(isinstance(name, str) for name in self._fitted.schema.columns):
            raise AttributeError("The columns had no names.")
        return np.array(self._fitted.schema.columns, dtype=object)

    @property
    def class_count_(self) -> Array:
        """The weighted number of training rows in each class."""
        return self._fitted.class_counts

    @property
    def class_prior_(self) -> Array:
        """The probability of each class, before any feature is seen."""
        return self._fitted.shares(self._predictive())

    @property
    def class_log_prior_(self) -> Array:
        """The log of `class_prior_`."""
        return self._fitted.log_shares[self._predictive()]

    @property
    def theta_(self) -> Array:
        """The means of the Gaussian columns, shaped (class, column)."""
        return self._only(GaussianLikelihood).mean

    @property
    def var_(self) -> Array:
        """The smoothed variances of the Gaussian columns, shaped (class, column)."""
        return self._only(GaussianLikelihood).variance

    @property
    def feature_count_(self) -> Array:
        """The weighted totals of the counts, flags or words, shaped (class, feature)."""
        return self._only(MultinomialLikelihood, BernoulliLikelihood, PoissonLikelihood).counts

    @property
    def feature_log_prob_(self) -> Array | list[Array]:
        """log P(feature | class), shaped (class, feature). For categories, one for each column."""
        kinds = MultinomialLikelihood, BernoulliLikelihood, CategoricalLikelihood
        return self._only(*kinds).log_prob  # type: ignore[attr-defined]  # each of them has it

    @property
    def category_count_(self) -> list[Array]:
        """The weighted counts of each categorical column, shaped (class, category)."""
        return list(self._only(CategoricalLikelihood).counts)

    @property
    def categories_(self) -> list[list[Hashable]]:
        """The labels of each categorical column, in the order of `category_count_`."""
        return list(map(list, self._only(CategoricalLikelihood).categories))

    @property
    def n_categories_(self) -> Array:
        """The number of labels in each categorical column."""
        return np.array(list(map(len, self._only(CategoricalLikelihood).categories)))

    def _only(self, *kinds: type[Kind]) -> Kind:
        matches = [x for x in self._fitted.likelihoods if isinstance(x, kinds)]
        if len(matches) != 1:
            names = " or ".join(name for name, kind in KINDS.items() if issubclass(kind, kinds))
            raise AttributeError(f"This needs exactly one group of {names} columns.")
        return matches[0]
