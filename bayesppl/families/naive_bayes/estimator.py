"""The scikit-learn estimator."""

from collections.abc import Hashable
from typing import Any, Self

import numpy as np
from scipy import special
from sklearn.base import BaseEstimator, ClassifierMixin
from sklearn.exceptions import NotFittedError

from bayesppl.core.errors import BayesPPLError, unknown
from bayesppl.core.inputs import Array, as_finite, as_positive, as_weights
from bayesppl.core.posterior import Posterior
from bayesppl.engines import tallies
from bayesppl.families.groups import prior_parts
from bayesppl.families.model import Model
from bayesppl.families.naive_bayes.features import Features
from bayesppl.families.naive_bayes.fitted import Fitted, Layout, read_labels
from bayesppl.families.naive_bayes.likelihood import Settings
from bayesppl.io.frames import ordered

ESTIMATES = ("plugin", "predictive")


class NaiveBayes(ClassifierMixin, Model, BaseEstimator):
    """Naive Bayes with a likelihood for each column. Blanks are marginalised out.

    `features` is one kind for all columns, or a kind for some of them by name: "gaussian",
    "bernoulli", "categorical", "multinomial", "poisson" or "text". The rest go by dtype.
    `estimate="plugin"` scores with point estimates; "predictive" integrates the parameters out.
    `alpha` is the pseudo-count of every kind but the Gaussian, whose prior is `gaussian_prior`:
    (mean, strength, shape, scale), or by default a weak one scaled to the data.
    """

    _ordinal = False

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
    ) -> None:
        self.features = features
        self.estimate = estimate
        self.alpha = alpha
        self.class_prior = class_prior
        self.fit_prior = fit_prior
        self.var_smoothing = var_smoothing
        self.gaussian_prior = gaussian_prior
        self.binarize = binarize

    def __sklearn_tags__(self) -> Any:
        tags = super().__sklearn_tags__()
        kind = self.features if isinstance(self.features, str) else None
        tags.input_tags.allow_nan = True
        tags.input_tags.sparse = kind not in ("gaussian", "categorical")
        tags.input_tags.categorical = kind == "categorical"
        tags.input_tags.string = kind in (None, "categorical")
        tags.input_tags.positive_only = kind in ("multinomial", "poisson") or self._ordinal
        tags.classifier_tags.poor_score = kind not in (None, "gaussian")
        return tags

    def __sklearn_is_fitted__(self) -> bool:
        return "_state" in self.__dict__

    def fit(self, X: Any, y: Any, sample_weight: Any = None) -> Self:
        """Count the rows. On any error the estimator stays as it was."""
        return self._keep(self._count(X, y, sample_weight, None, None))

    def partial_fit(self, X: Any, y: Any, classes: Any = None, sample_weight: Any = None) -> Self:
        """Count more rows. `classes` is needed only if the first batch lacks some."""
        if not self.__sklearn_is_fitted__():
            return self._keep(self._count(X, y, sample_weight, classes, None))
        before = self._fitted
        if classes is not None and ordered(classes) != tuple(self.classes_.tolist()):
            raise BayesPPLError(f"classes is {classes}, not the same as before: {self.classes_}.")
        return self._keep(before.merge(self._count(X, y, sample_weight, None, before.layout)))

    def _count(self, X: Any, y: Any, weights: Any, classes: Any, layout: Layout | None) -> Fitted:
        x = Features.of(X)
        codes, labels, dtype = read_labels(y)
        if layout is None:
            layout = self._layout(x, labels if classes is None else classes, dtype)
        x = x.like(layout.columns, layout.named, type(self).__name__)
        return layout.count(x, (codes, labels), weights)

    def _keep(self, fitted: Fitted) -> Self:
        if not fitted.class_counts.any():
            raise BayesPPLError("Every sample weight is zero; at least one must be non-zero.")
        self._state = fitted
        self.classes_ = fitted.layout.classes
        self.n_features_in_ = len(fitted.layout.columns)
        return self

    def _layout(self, x: Features, labels: Any, dtype: Any) -> Layout:
        self._predictive()
        classes = np.array(ordered(labels), dtype=object)
        if dtype != np.dtype(object) and len(set(map(type, classes))) == 1:
            classes = np.array(
                classes.tolist(),
                dtype=dtype if dtype.kind in "biuf" and isinstance(dtype, np.dtype) else None,
            )
        groups = Layout.group(x, self.features)
        alpha = as_weights(self.alpha, "alpha")
        per_feature = len(groups) == 1 and groups[0][0] in ("multinomial", "bernoulli", "poisson")
        if alpha.ndim and not (per_feature and alpha.shape == (len(x.columns),)):
            raise BayesPPLError(
                f"alpha has shape {alpha.shape}. Give one number or, if the columns are all of "
                f"one counting kind, one for each of the {len(x.columns)}."
            )
        settings = Settings(
            alpha=alpha,
            var_smoothing=float(as_weights(self.var_smoothing, "var_smoothing")),
            gaussian_prior=self._gaussian_prior(),
            binarize=None if self.binarize is None else float(as_finite(self.binarize, "binarize")),
            min_categories=self._min_categories(len(x.columns)),
            ordinal=self._ordinal,
        )
        return Layout(x.columns, x.named, groups, classes, settings, self._fixed_shares(classes))

    def _gaussian_prior(self) -> tuple[Array, ...] | None:
        if self.gaussian_prior is None:
            return None
        mean, *rest = prior_parts(
            self.gaussian_prior, ("mean", "strength", "shape", "scale")
        ).items()
        return as_finite(mean[1], mean[0]), *(as_positive(x, name) for name, x in rest)

    def _min_categories(self, columns: int) -> Array | None:
        return None

    def _fixed_shares(self, classes: Array) -> Array | None:
        given = self.class_prior
        if given is None:
            return None if self.fit_prior else np.full(len(classes), 1 / len(classes))
        if hasattr(given, "keys"):
            given = [given.get(label, np.nan) for label in classes.tolist()]
        shares = as_weights(
            given,
            "the class prior",
            {"class": tuple(classes.tolist())} if np.size(given) == len(classes) else None,
        )
        if shares.shape != classes.shape or abs(shares.sum() - 1) > 1e-3:
            raise BayesPPLError(
                f"The class prior is {shares.tolist()}, but must sum to 1 over the "
                f"{len(classes)} classes."
            )
        return shares / shares.sum()

    @property
    def _fitted(self) -> Fitted:
        if "_state" not in self.__dict__:
            raise NotFittedError(f"This {type(self).__name__} is not fitted yet: call fit first.")
        return self._state

    def _predictive(self) -> bool:
        if self.estimate not in ESTIMATES:
            raise unknown("estimate", self.estimate, ESTIMATES)
        return self.estimate == "predictive"

    def _features(self, X: Any) -> Features:
        layout = self._fitted.layout
        return Features.of(X).like(layout.columns, layout.named, type(self).__name__)

    def predict_joint_log_proba(self, X: Any) -> Array:
        """log P(class, row), less terms that are the same for every class."""
        return self._fitted.scores(self._features(X), self._predictive())

    def _relative_scores(self, X: Any) -> Array:
        scores = self.predict_joint_log_proba(X)
        if (row := tallies.subtract_best(scores)) >= 0:
            raise BayesPPLError(f"Row {row} is too far from every class to be scored.")
        return scores

    def predict(self, X: Any) -> Array:
        best = self._relative_scores(X).argmax(axis=1)
        return self.classes_[best]

    def predict_log_proba(self, X: Any) -> Array:
        return special.log_softmax(self._relative_scores(X), axis=1)

    def predict_proba(self, X: Any) -> Array:
        scores = self._relative_scores(X)
        tallies.normalise_rows(np.exp(scores, out=scores))
        return scores

    def exact(self) -> Posterior:
        """The closed-form posterior of the class shares and of every feature's parameters."""
        return self._fitted.posterior()

    def to_pymc(self) -> Any:
        """The same model on the sufficient statistics, so its size does not grow with the rows."""
        return self._fitted.to_pymc()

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
