"""scikit-learn's fitted attributes, as views of the counts."""

from collections.abc import Hashable
from typing import Any

import numpy as np
from sklearn.exceptions import NotFittedError

from bayesppl.core.errors import unknown
from bayesppl.core.inputs import Array
from bayesppl.families.naive_bayes.fitted import Fitted

ESTIMATES = ("plugin", "predictive")


class FittedAttributes:
    estimate: str
    _state: Fitted

    @property
    def _fitted(self) -> Fitted:
        if "_state" not in self.__dict__:
            raise NotFittedError(f"This {type(self).__name__} is not fitted yet: call fit first.")
        return self._state

    def _predictive(self) -> bool:
        if self.estimate not in ESTIMATES:
            raise unknown("estimate", self.estimate, ESTIMATES)
        return self.estimate == "predictive"

    @property
    def kinds_(self) -> dict[Hashable, str]:
        """The likelihood of each column."""
        layout = self._fitted.layout
        kinds = {column: kind for kind, columns in layout.groups for column in columns}
        return {column: kinds[column] for column in layout.columns}

    @property
    def feature_names_in_(self) -> Array:
        layout = self._fitted.layout
        if not layout.named or not all(isinstance(name, str) for name in layout.columns):
            raise AttributeError("The columns had no names.")
        return np.array(layout.columns, dtype=object)

    @property
    def class_count_(self) -> Array:
        return self._fitted.class_counts

    @property
    def class_prior_(self) -> Array:
        return self._fitted.shares(self._predictive())

    @property
    def class_log_prior_(self) -> Array:
        return self._fitted.log_shares[self._predictive()]

    @property
    def theta_(self) -> Array:
        """The means of the Gaussian columns, shaped (class, column)."""
        return self._block("gaussian").mean

    @property
    def var_(self) -> Array:
        return self._block("gaussian").variance

    @property
    def feature_count_(self) -> Array:
        return self._block("multinomial", "text", "bernoulli", "poisson").sums

    @property
    def feature_log_prob_(self) -> Any:
        return self._block("multinomial", "text", "bernoulli", "categorical").log_prob

    @property
    def category_count_(self) -> list[Array]:
        return list(self._block("categorical").counts)

    @property
    def categories_(self) -> list[list[Hashable]]:
        return [list(labels) for labels in self._block("categorical").levels]

    @property
    def n_categories_(self) -> Array:
        return np.array([len(labels) for labels in self._block("categorical").levels])

    def _block(self, *kinds: str) -> Any:
        found = [block for block in self._fitted.blocks if block.kind in kinds]
        if len(found) != 1:
            raise AttributeError(f"This needs exactly one group of {' or '.join(kinds)} columns.")
        return found[0]
