"""The scikit-learn estimator."""

import inspect
import operator
from collections.abc import Callable
from dataclasses import replace
from functools import partial
from typing import TYPE_CHECKING, Any, Self

import numpy as np
import pandas as pd
from sklearn.base import BaseEstimator, ClassifierMixin

from bayesppl.core.errors import BayesPPLError, unknown
from bayesppl.core.inputs import Array, Seed, as_seed, as_share, as_size, as_weights
from bayesppl.core.memory import check_memory
from bayesppl.core.text import listing
from bayesppl.distributions.posterior import Posterior
from bayesppl.families.model import Model
from bayesppl.families.naive_bayes import kernels, saving
from bayesppl.families.naive_bayes.attributes import FittedAttributes
from bayesppl.families.naive_bayes.categorical import Categorical
from bayesppl.families.naive_bayes.features import Columns, Features
from bayesppl.families.naive_bayes.fitted import Fitted, Layout, named_kinds, rows_of
from bayesppl.families.naive_bayes.labels import Labels, class_array
from bayesppl.families.naive_bayes.likelihood import Settings
from bayesppl.families.naive_bayes.uncertainty import (
    Weights,
    class_intervals,
    weigh,
    with_class_odds,
)
from bayesppl.families.naive_bayes.words import Tokenizer
from bayesppl.presentation.content import Content
from bayesppl.presentation.numbers import level
from bayesppl.presentation.tables import plain_text
from bayesppl.storage.state import State
from bayesppl.tables.dask_partitions import fold, is_dask, stand_in
from bayesppl.tables.frames import ordered
from bayesppl.verdict.reference import Reference

if TYPE_CHECKING:
    from bayesppl.verdict.result import Validation

KIND_ROWS = 1000  # of a Dask frame, from which its columns' kinds are decided


class NaiveBayes(ClassifierMixin, FittedAttributes, Model, BaseEstimator):
    """Naive Bayes with a likelihood for each column. Blanks are marginalised out.

    `features` is one kind for all columns, or a kind for some of them by name: "gaussian",
    "bernoulli", "categorical", "multinomial", "poisson" or "text". The rest go by what they hold.
    `estimate="plugin"` scores with point estimates; "predictive" integrates the parameters out.
    `alpha` is the pseudo-count of every kind but the Gaussian, whose prior is `gaussian_prior`:
    (mean, strength, shape, scale), or by default a weak one scaled to the data.
    `tokenizer` splits a text, already in lower case, into a list of words.
    """

    _ordinal = False
    min_categories: Any = None
    tokenizer: Tokenizer | None = None

    def __init__(
        self,
        features: Any = None,
        *,
        estimate: str = "plugin",
        alpha: Any = 1.0,
        class_prior: Any = None,
        fit_prior: bool = True,
        var_smoothing: float = 1e-9,
        gaussian_prior: Any = None,
        binarize: float | None = 0.0,
        tokenizer: Tokenizer | None = None,
    ) -> None:
        self.features = features
        self.estimate = estimate
        self.alpha = alpha
        self.class_prior = class_prior
        self.fit_prior = fit_prior
        self.var_smoothing = var_smoothing
        self.gaussian_prior = gaussian_prior
        self.binarize = binarize
        self.tokenizer = tokenizer

    def __sklearn_tags__(self) -> Any:
        tags = super().__sklearn_tags__()
        kind = self.features if isinstance(self.features, str) else None
        tags.input_tags.allow_nan = True
        tags.input_tags.sparse = kind not in ("gaussian", "categorical")
        tags.input_tags.categorical = kind == "categorical"
        tags.input_tags.string = kind == "categorical"
        tags.input_tags.positive_only = kind in ("multinomial", "poisson") or self._ordinal
        tags.classifier_tags.poor_score = kind not in (None, "gaussian")
        return tags

    def __sklearn_is_fitted__(self) -> bool:
        return "_state" in self.__dict__

    def __getstate__(self) -> State:
        """The estimator as plain data.

        - parameters: the constructor's, by name, as they stand. One left out takes its default.
        - attributes: whatever else was set on the instance. Absent if there is nothing.
        - fitted: None before a fit, or else a dict of what follows.

          - columns: their names, or their number if they had none.
          - classes, class_dtype: the labels, and the NumPy dtype of `classes_` as a string.
          - class_counts, class_prior: each shaped (class,). The latter is None unless it is fixed.
          - settings: alpha, var_smoothing, gaussian_prior, binarize, min_categories and tokenizer,
            as at the last fit. The last four may be None.
          - likelihoods: a list of dicts, each with a kind, its columns (as above), and its counts.

        The counts are weighted, and shaped (class, column) unless said otherwise.

        - gaussian: rows (that held a value), mean, squares (of distances from it, summed); and
          extremes, shaped (2, column): least and greatest, inf and -inf for an empty column. None
          says that they are unknown, as from release 0.1.0; mean ± sd then stands in for them.
        - bernoulli, poisson: counts; and rows, shaped (class,) if no value was missing.
        - multinomial: counts.
        - text, for one column: vocabulary; and counts, shaped (class, word).
        - categorical: categories, for each column a list or, for codes from 0, their number; and
          counts, shaped (class, category), the columns side by side.
        """
        attributes, fitted = dict(vars(self)), None
        parameters = {name: attributes.pop(name) for name in self._defaults() if name in attributes}
        for name, value in parameters.items():
            if isinstance(value, pd.Series):
                by_label = name in ("class_prior", "priors")
                parameters[name] = value.to_dict() if by_label else value.to_numpy()
        if self.__sklearn_is_fitted__():
            fitted = saving.to_state(attributes.pop("_state"))
            attributes.pop("n_features_in_", None)
            if attributes.get("classes_") is self._fitted.layout.classes:
                del attributes["classes_"]
        state = {"parameters": parameters, "fitted": fitted}
        return state | {"attributes": attributes} if attributes else state

    def __setstate__(self, state: State) -> None:
        defaults = self._defaults()
        if strangers := [name for name in state["parameters"] if name not in defaults]:
            raise unknown("parameter", strangers[0], defaults)
        vars(self).update(defaults | state["parameters"])
        if state["fitted"] is not None:
            self._state = fitted = saving.from_state(state["fitted"], self._ordinal)
            self.classes_ = fitted.layout.classes
            self.n_features_in_ = len(fitted.layout.columns)
        vars(self).update(state.get("attributes", {}))

    @classmethod
    def _defaults(cls) -> dict[str, object]:
        parameters = inspect.signature(cls).parameters.values()
        return {x.name: x.default for x in parameters if x.default is not x.empty}

    def fit(self, X: Any, y: Any, sample_weight: Any = None) -> Self:
        """Count the rows. On any error the estimator stays as it was."""
        return self._keep(self._count(X, y, sample_weight, None, None))

    def partial_fit(self, X: Any, y: Any, classes: Any = None, sample_weight: Any = None) -> Self:
        """Count more rows. `classes` is needed only if the first batch lacks some.

        Priors that `set_params` has changed since then apply to all the rows counted.
        """
        if not self.__sklearn_is_fitted__():
            return self._keep(self._count(X, y, sample_weight, classes, None))
        before = self._fitted.under(self._current_layout())
        if classes is not None and ordered(classes) != tuple(self.classes_.tolist()):
            raise BayesPPLError(f"classes is {classes}, not the same as before: {self.classes_}.")
        self._check_empty_columns(X)
        return self._keep(before.merge(self._count(X, y, sample_weight, None, before.layout)))

    def _check_empty_columns(self, X: Any) -> None:
        """A column that was taken for labels while it was empty must turn out to hold labels."""
        if isinstance(self.features, str):
            return
        blocks = [block for block in self._fitted.blocks if isinstance(block, Categorical)]
        named = self.features or {}
        empty = [name for block in blocks for name in block.empty_columns if name not in named]
        if not empty:
            return
        x = self._features(_first_rows(X, None) if is_dask(X) else X)
        for name in empty:
            if x.column(name).notna().any() and (kind := x.kind(name)) != "categorical":
                raise BayesPPLError(
                    f"Column {name!r} was empty in the first batch and was taken as categorical, "
                    f"but now looks {kind}: start again with features={{{name!r}: {kind!r}}}."
                )

    def _count(self, X: Any, y: Any, weights: Any, classes: Any, layout: Layout | None) -> Fitted:
        name = type(self).__name__
        if not is_dask(X):
            x, labels = Features.of(X), Labels.of(y)
            layout = layout or self._layout(
                x, labels.found if classes is None else classes, labels.dtype
            )
            return layout.count(x, labels, weights, name)

        given = [X, y] if weights is None else [X, y, weights]
        if not all(map(is_dask, given)):
            raise BayesPPLError("With a Dask X, y and sample_weight must be Dask collections too.")
        if layout is None:
            found = fold(_distinct_labels, operator.or_, y) if classes is None else classes
            layout = self._layout(Features.of(_first_rows(X, self.features)), found, y.dtype)
        return fold(partial(_count_partition, layout, name), Fitted.merge, *given).under(layout)

    def _keep(self, fitted: Fitted) -> Self:
        if not fitted.class_counts.any():
            raise BayesPPLError("Every sample weight is zero; at least one must be non-zero.")
        fitted.warn_of_idle_columns()
        self._state = fitted
        self.classes_ = fitted.layout.classes
        self.n_features_in_ = len(fitted.layout.columns)
        return self

    def _layout(self, x: Features, labels: Any, dtype: Any) -> Layout:
        classes = class_array(labels, dtype)
        groups = Layout.group(x, self.features, len(classes))
        settings = self._settings(len(x.columns), groups)
        return Layout(x.columns, x.named, groups, classes, settings, self._fixed_shares(classes))

    def _current_layout(self) -> Layout:
        """The fitted layout under today's parameters. What changes the counting is refused."""
        layout = self._fitted.layout
        settings, old = self._settings(len(layout.columns), layout.groups), layout.settings
        kinds = {kind for kind, _ in layout.groups}
        named = named_kinds(self.features, layout.columns)
        changes = {
            "features": kinds != {self.features}
            if isinstance(self.features, str)
            else bool(named) and not named.items() <= self.kinds_.items(),
            "binarize": "bernoulli" in kinds and (settings.binarize or 0) != (old.binarize or 0),
            "tokenizer": "text" in kinds and settings.tokenizer != old.tokenizer,
        }
        if changed := [name for name, differs in changes.items() if differs]:
            raise BayesPPLError(
                f"The rows so far were counted under another value of {listing(changed)}: "
                "call fit to start again, or set it back."
            )
        return replace(layout, settings=settings, fixed_shares=self._fixed_shares(layout.classes))

    def _settings(self, columns: int, groups: tuple[tuple[str, Columns], ...]) -> Settings:
        self._predictive()
        return Settings.of(
            columns,
            groups,
            alpha=self.alpha,
            var_smoothing=self.var_smoothing,
            gaussian_prior=self.gaussian_prior,
            binarize=self.binarize,
            min_categories=self.min_categories,
            ordinal=self._ordinal,
            tokenizer=self.tokenizer,
        )

    def _fixed_shares(self, classes: Array) -> Array | None:
        given = self.class_prior
        if given is None:
            return None if self.fit_prior else np.full(len(classes), 1 / len(classes))
        if hasattr(given, "keys"):
            if left_out := [label for label in classes.tolist() if label not in given]:
                raise BayesPPLError(f"The class prior gives nothing for the class {left_out[0]!r}.")
            given = [given[label] for label in classes.tolist()]
        shares = as_weights(given, "the class prior")
        if shares.shape != classes.shape or abs(shares.sum() - 1) > 1e-3:
            raise BayesPPLError(
                f"The class prior is {shares.tolist()}, but must sum to 1 over the "
                f"{len(classes)} classes."
            )
        return shares / shares.sum()

    def _features(self, X: Any) -> Features:
        layout = self._fitted.layout
        return Features.of(X).like(layout.columns, layout.named, type(self).__name__)

    def _score_table(self, X: Any, finish: Callable[[Array, int], None] | None = None) -> Array:
        """The scores of all rows. `finish` changes each batch in place, given its first row."""
        fitted, x, predictive = self._fitted, self._features(X), self._predictive()
        shape = len(x), len(fitted.class_counts)
        check_memory(8 * shape[0] * shape[1], f"{shape[0]:,} rows of {shape[1]:,} classes")
        encoded, table = fitted.read(x), np.empty(shape)
        for rows in fitted.batches(shape[0]):
            scores = fitted.scores(rows_of(encoded, rows), predictive, out=table[rows])
            if finish:
                finish(scores, rows.start)
        return table

    def predict_joint_log_proba(self, X: Any) -> Array:
        """log P(class, row), less terms that are the same for every class."""
        return self._score_table(X)

    def predict(self, X: Any) -> Array:
        """The most probable class of each row."""
        fitted, x, predictive = self._fitted, self._features(X), self._predictive()
        encoded, best = fitted.read(x), np.empty(len(x), dtype=np.intp)
        for rows in fitted.batches(len(x)):
            scores = fitted.scores(rows_of(encoded, rows), predictive)
            _subtract_best(scores, rows.start)
            scores.argmax(axis=1, out=best[rows])
        return self.classes_[best]

    def predict_log_proba(self, X: Any) -> Array:
        """log P(class | row), shaped (row, class)."""
        return self._score_table(X, _to_log_probabilities)

    def predict_proba(self, X: Any) -> Array:
        """P(class | row), shaped (row, class)."""
        return self._score_table(X, _to_probabilities)

    def predict_interval(
        self, X: Any, prob: float = 0.95, *, draws: int = 2000, random_seed: Seed = 0
    ) -> pd.DataFrame:
        """Each class probability's posterior mean and HDI, from exact draws of the parameters.

        The columns are (class, statistic), and there is a row for each row of X.
        """
        x, prob, draws = self._features(X), as_share(prob, "prob"), as_size(draws, "draws", 100)
        found = class_intervals(self._fitted, x, prob, draws, as_seed(random_seed))
        levels = [self.classes_, ["mean", "hdi_low", "hdi_high"]]
        columns = pd.MultiIndex.from_product(levels, names=["class", None])
        table = pd.DataFrame(
            found.reshape(len(x), -1), x.data.index if x.is_frame else None, columns
        )
        table.attrs = {
            "interval": f"{level(prob)} HDI",
            "prior": self.exact().prior,
            "method": f"Monte Carlo, from {draws:,} exact draws",
        }
        return table

    def explain(self, row: Any, label: Any = None, against: Any = None) -> Weights:
        """Each feature's weight of evidence in a row: by default, best class against next best."""
        if isinstance(row, pd.Series):
            row = row.to_dict()
        elif isinstance(row, np.ndarray | list | tuple) and len(row):
            row = [list(row)] if pd.api.types.is_scalar(row[0]) else row
        self._predictive()
        return weigh(self._fitted, self._features(row), self.estimate, label, against)

    def validate(self, idata: Any = None, *, rows: Any = None, **options: Any) -> "Validation":
        """As for any model. With `rows`, their class probabilities are checked too, as log odds."""
        if rows is None:
            return super().validate(idata, **options)
        reference = Reference(with_class_odds(self._fitted, self._features(rows)))
        return self._validate(reference, idata, **options)

    def report_content(self, prob: float) -> Content:
        """What `report` says about it."""
        content, counts = super().report_content(prob), self.class_count_
        classes = listing(f"{n:,.15g} {c}" for c, n in zip(self.classes_, counts, strict=True))
        content.facts["Data"] = f"{counts.sum():,.15g} rows: {classes}"
        return content

    def __repr__(self, N_CHAR_MAX: int = 700) -> str:
        text = super().__repr__(N_CHAR_MAX)
        if not self.__sklearn_is_fitted__() or isinstance(self.features, str):
            return text
        groups = self._fitted.layout.groups
        return "\n".join([text, *(f"  {kind}: {plain_text(listing(x))}" for kind, x in groups)])

    def exact(self) -> Posterior:
        """The closed-form posterior of the class shares and of every feature's parameters."""
        return self._fitted.posterior()

    def to_pymc(self) -> Any:
        """The same model on the sufficient statistics, so its size does not grow with the rows."""
        return self._fitted.to_pymc()


def _subtract_best(scores: Array, first_row: int) -> None:
    if (row := kernels.subtract_best(scores)) >= 0:
        raise BayesPPLError(f"Row {first_row + row} is too far from every class to be scored.")


def _to_probabilities(scores: Array, first_row: int) -> None:
    _subtract_best(scores, first_row)
    kernels.normalise_rows(np.exp(scores, out=scores))


def _to_log_probabilities(scores: Array, first_row: int) -> None:
    _subtract_best(scores, first_row)
    scores -= np.log(np.exp(scores).sum(axis=1, keepdims=True))


def _first_rows(X: Any, features: object) -> Any:
    """Rows of a Dask collection that show its columns' kinds: real ones, if dtypes do not."""
    made_up = stand_in(X)
    if isinstance(features, str) or not isinstance(made_up, pd.DataFrame):
        return made_up
    found: list[pd.DataFrame] = []
    if any(dtype.kind == "O" for dtype in made_up.dtypes):
        for partition in X.partitions:
            found.append(partition.map_partitions(pd.DataFrame.head, KIND_ROWS).compute())
            if sum(map(len, found)) >= KIND_ROWS:
                break
    filled = [rows for rows in found if len(rows)]
    return pd.concat(filled) if filled else made_up


def _distinct_labels(y: Any) -> set[Any]:
    return set(Labels.of(y).found)


def _count_partition(layout: Layout, model: str, X: Any, y: Any, weights: Any = None) -> Any:
    if not X.shape[0]:
        return None
    return layout.count(Features.of(X), Labels.of(y), weights, model)
