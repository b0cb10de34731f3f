"""`fit` and `partial_fit`: from the estimator's parameters and some rows to its counts."""

from collections.abc import Mapping
from typing import Any, Self

import numpy as np
from numpy.typing import ArrayLike

from bayesppl.core.errors import BayesPPLError
from bayesppl.core.inputs import Array
from bayesppl.core.text import listing
from bayesppl.families.naive_bayes.features import Columns, Data, Features
from bayesppl.families.naive_bayes.fitted import FittedModel
from bayesppl.families.naive_bayes.labels import Labels, class_array
from bayesppl.families.naive_bayes.likelihoods.categorical import CategoricalLikelihood
from bayesppl.families.naive_bayes.parameters import ClassPrior, Hyperparameters, fixed_shares
from bayesppl.families.naive_bayes.partitions import count_partitions, distinct_labels, first_rows
from bayesppl.families.naive_bayes.saving import SavedState
from bayesppl.families.naive_bayes.schema import ColumnGroup, Schema, group_columns, named_kinds
from bayesppl.families.naive_bayes.words import Tokenizer
from bayesppl.tables.dask_partitions import is_dask
from bayesppl.tables.frames import ordered


class Fitting(SavedState):
    """The part of an estimator that learns. A parameter that it does not take keeps its default."""

    features: str | Mapping[Any, str] | None = None
    alpha: ArrayLike = 1.0
    class_prior: ClassPrior = None
    fit_prior = True
    var_smoothing = 1e-9
    gaussian_prior: tuple[ArrayLike, ...] | None = None
    binarize: float | None = 0.0
    min_categories: ArrayLike = None
    tokenizer: Tokenizer | None = None

    def fit(self, X: Data, y: ArrayLike, sample_weight: ArrayLike | None = None) -> Self:
        """Count the rows. On any error the estimator stays as it was.

        Parameters
        ----------
        X : table
            The rows. With a Dask frame or array, the other arguments are partitioned alike.
        y : array
            The class of each row.
        sample_weight : array, optional
            How many times each row counts.
        """
        return self._keep(self._count(X, y, sample_weight))

    def partial_fit(
        self, X: Data, y: ArrayLike, classes: ArrayLike = None, sample_weight: ArrayLike = None
    ) -> Self:
        """Count more rows. Priors that `set_params` has changed apply to all the rows counted.

        Parameters
        ----------
        X, y, sample_weight
            As for `fit`.
        classes : array, optional
            All the classes. It is needed only if the first batch lacks some.
        """
        if not self.__sklearn_is_fitted__():
            return self._keep(self._count(X, y, sample_weight, classes))
        old = self._fitted.schema
        before = self._fitted.under(self._schema(old.columns, old.classes, old.groups))
        self._check_same_counting(before)
        if classes is not None and ordered(classes) != tuple(self.classes_.tolist()):
            raise BayesPPLError(f"classes is {classes}, not the same as before: {self.classes_}.")
        self._check_empty_columns(X)
        return self._keep(before.merge(self._count(X, y, sample_weight, schema=before.schema)))

    def _count(
        self,
        X: Data,
        y: ArrayLike,
        weights: ArrayLike,
        classes: ArrayLike = None,
        schema: Schema | None = None,
    ) -> FittedModel:
        """The counts of these rows alone. Without a schema, they decide it."""
        name = type(self).__name__
        if not is_dask(X):
            x, labels = Features.of(X), Labels.of(y)
            classes = labels.distinct if classes is None else classes
            schema = schema or self._new_schema(x, class_array(classes, labels.dtype))
            return FittedModel.count(schema, x.like(schema.columns, name), labels, weights)
        collections = [X, y] if weights is None else [X, y, weights]
        if not all(map(is_dask, collections)):
            raise BayesPPLError("With a Dask X, y and sample_weight must be Dask collections too.")
        if schema is None:
            classes = class_array(distinct_labels(y) if classes is None else classes, y.dtype)
            schema = self._new_schema(Features.of(first_rows(X, self.features)), classes)
        return count_partitions(schema, name, collections)

    def _keep(self, model: FittedModel) -> Self:
        if not model.class_counts.any():
            raise BayesPPLError("Every sample weight is zero; at least one must be non-zero.")
        if np.count_nonzero(model.class_counts) > 1:
            for likelihood in model.likelihoods:
                likelihood.warn_if_uninformative()
        self._set_fitted(model)
        return self

    def _features(self, X: Data) -> Features:
        columns = self._fitted.schema.columns
        return Features.of(X).like(columns, type(self).__name__)

    def _new_schema(self, x: Features, classes: Array) -> Schema:
        return self._schema(x.columns, classes, group_columns(x, self.features, classes))

    def _schema(self, columns: Columns, classes: Array, groups: list[ColumnGroup]) -> Schema:
        """Under the parameters as they stand."""
        self._predictive()  # which refuses an unknown estimate
        numbers = self.alpha, self.var_smoothing, self.gaussian_prior, self.binarize
        settings = Hyperparameters(*numbers, self.min_categories, self.tokenizer, self._ordinal)
        shares = fixed_shares(self.class_prior, self.fit_prior, classes)
        return Schema(columns, groups, classes, settings, shares)

    def _check_same_counting(self, renewed: FittedModel) -> None:
        """Refuses the parameters that have changed since the last fit, if counts depend on them."""
        named = named_kinds(self.features, renewed.schema.columns)
        if isinstance(self.features, str):
            same = {"features": all(x.kind == self.features for x in renewed.likelihoods)}
        else:
            same = {"features": not named or named.items() <= self.kinds_.items()}
        for old, new in zip(self._fitted.likelihoods, renewed.likelihoods, strict=True):
            same |= {k: v == new.counting_rules()[k] for k, v in old.counting_rules().items()}
        if changed := [name for name in same if not same[name]]:
            raise BayesPPLError(
                f"The rows so far were counted under another value of {listing(changed)}: "
                "call fit to start again, or set it back."
            )

    def _check_empty_columns(self, X: Data) -> None:
        """A column that was taken for labels while it was empty must turn out to hold labels."""
        if isinstance(self.features, str):
            return
        of_labels = [x for x in self._fitted.likelihoods if isinstance(x, CategoricalLikelihood)]
        named = self.features or {}
        empty = [name for x in of_labels for name in x.empty_columns if name not in named]
        if not empty:
            return
        x = self._features(first_rows(X) if is_dask(X) else X)
        for name in empty:
            if x.column(name).notna().any() and (kind := x.kind(name)) != of_labels[0].kind:
                raise BayesPPLError(
                    f"Column {name!r} was empty in the first batch and was taken as categorical, "
                    f"but now looks {kind}: start again with features={{{name!r}: {kind!r}}}."
                )
