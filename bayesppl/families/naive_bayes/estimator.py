"""The scikit-learn estimator: its parameters, and the methods that users call."""

from collections.abc import Hashable, Mapping
from dataclasses import replace
from typing import TYPE_CHECKING, Any

import numpy as np
import pandas as pd
from numpy.typing import ArrayLike
from sklearn.base import BaseEstimator, ClassifierMixin
from sklearn.utils import Tags

from bayesppl.core.inputs import Array, Seed, as_seed, as_share, as_size
from bayesppl.core.text import listing
from bayesppl.distributions.posterior import Posterior
from bayesppl.families.model import Model
from bayesppl.families.naive_bayes.explanation import WeightsOfEvidence, explain_row
from bayesppl.families.naive_bayes.features import Data
from bayesppl.families.naive_bayes.fitting import Fitting
from bayesppl.families.naive_bayes.intervals import class_intervals, with_class_odds
from bayesppl.families.naive_bayes.likelihoods.gaussian import GaussianLikelihood
from bayesppl.families.naive_bayes.parameters import ClassPrior
from bayesppl.families.naive_bayes.prediction import best_classes, log_softmax, score_table, softmax
from bayesppl.families.naive_bayes.schema import KINDS
from bayesppl.families.naive_bayes.words import Tokenizer
from bayesppl.presentation.content import Content
from bayesppl.presentation.tables import plain_text
from bayesppl.verdict.reference import Reference

if TYPE_CHECKING:
    import pymc as pm

    from bayesppl.verdict.result import Validation


class NaiveBayes(ClassifierMixin, Fitting, Model, BaseEstimator):
    """Naive Bayes with a likelihood for each column. Missing values are marginalised out.

    X may be an array, a sparse matrix, a pandas or Polars frame, a mapping of columns or a list of
    records. Named columns are matched by name. An unseen category or word is skipped.

    Parameters
    ----------
    features : str or mapping, optional
        One kind for all columns, or a kind for some of them by name: "gaussian", "bernoulli",
        "categorical", "multinomial", "poisson" or "text". The rest go by what they hold.
    estimate : {"plugin", "predictive"}
        Whether to score with point estimates, or to integrate the parameters out.
    alpha : float or array
        The pseudo-count of every kind but the Gaussian. It may be one for each column if they are
        all Bernoulli, all multinomial or all Poisson.
    class_prior : array or mapping, optional
        Fixed probabilities of the classes, in the order of `classes_` or by label.
    fit_prior : bool
        Without `class_prior`, whether to learn those probabilities or to take them as equal.
    var_smoothing : float
        Added to each variance, as a share of the column's least within-class variance.
    gaussian_prior : (mean, strength, shape, scale), optional
        The Normal-Inverse-Gamma prior. By default it is weak, and scaled to the data.
    binarize : float or None
        A Bernoulli value above it counts as present. With None, values must be 0 or 1.
    tokenizer : callable or "sklearn", optional
        Splits a text, already in lower case, into a list of words. "sklearn" is the rule of
        `CountVectorizer`, which breaks words at combining marks.

    Attributes
    ----------
    classes_ : array
        The labels of the classes, in order.
    n_features_in_ : int
        The number of columns. The other fitted attributes are properties.

    Examples
    --------
    >>> import bayesppl as bp
    >>> X = {"size": [1.0, 2.0, 9.0, 12.0], "colour": ["red", "red", "green", "red"]}
    >>> clf = bp.NaiveBayes().fit(X, ["berry", "berry", "melon", "melon"])
    >>> clf.kinds_
    {'size': 'gaussian', 'colour': 'categorical'}
    >>> clf.predict_proba({"size": None, "colour": "red"}).round(2)
    array([[0.6, 0.4]])
    """

    def __init__(
        self,
        features: str | Mapping[Any, str] | None = None,
        *,
        estimate: str = "plugin",
        alpha: ArrayLike = 1.0,
        class_prior: ClassPrior = None,
        fit_prior: bool = True,
        var_smoothing: float = 1e-9,
        gaussian_prior: tuple[ArrayLike, ...] | None = None,
        binarize: float | None = 0.0,
        tokenizer: Tokenizer | None = None,
    ) -> None:
        self.features, self.estimate, self.alpha = features, estimate, alpha
        self.class_prior, self.fit_prior = class_prior, fit_prior
        self.var_smoothing, self.gaussian_prior = var_smoothing, gaussian_prior
        self.binarize, self.tokenizer = binarize, tokenizer

    def __sklearn_tags__(self) -> Tags:
        tags = super().__sklearn_tags__()
        inputs = replace(tags.input_tags, allow_nan=True, sparse=True, positive_only=self._ordinal)
        if kind := isinstance(self.features, str) and KINDS.get(self.features):
            inputs = replace(inputs, **kind.input_tags)
            tags.classifier_tags.poor_score = kind is not GaussianLikelihood  # on measurements
        return replace(tags, input_tags=inputs)

    def predict(self, X: Data) -> Array:
        """The most probable class of each row."""
        best = best_classes(self._fitted, self._features(X), self._predictive())
        return self.classes_[best]

    def predict_proba(self, X: Data) -> Array:
        """P(class | row), shaped (row, class)."""
        return score_table(self._fitted, self._features(X), self._predictive(), softmax)

    def predict_log_proba(self, X: Data) -> Array:
        """log P(class | row), shaped (row, class)."""
        return score_table(self._fitted, self._features(X), self._predictive(), log_softmax)

    def predict_joint_log_proba(self, X: Data) -> Array:
        """log P(class, row), less terms that are the same for every class; shaped (row, class)."""
        return score_table(self._fitted, self._features(X), self._predictive(), None)

    def predict_interval(
        self, X: Data, prob: float = 0.95, *, draws: int = 2000, random_seed: Seed = 0
    ) -> pd.DataFrame:
        """Each class probability's posterior mean and HDI, from exact draws of the parameters.

        Parameters
        ----------
        X : table
            The rows.
        prob : float
            The probability in each HDI.
        draws : int
            The number of draws, at least 100. All rows share them.
        random_seed : int or Generator, optional
            The seed of the draws.

        Returns
        -------
        pandas.DataFrame
            A row for each row of X. The columns are (class, statistic), where the statistics are
            mean, hdi_low and hdi_high.
        """
        x, prob, draws = self._features(X), as_share(prob, "prob"), as_size(draws, "draws", 100)
        return class_intervals(self._fitted, x, prob, draws, as_seed(random_seed))

    def explain(
        self, row: Data, label: Hashable = None, against: Hashable = None
    ) -> WeightsOfEvidence:
        """Each feature's weight of evidence for one class against another.

        Parameters
        ----------
        row : mapping, Series, sequence, or table of one row
            The row to explain.
        label, against : class labels, optional
            By default, the most probable class and the next.

        Returns
        -------
        WeightsOfEvidence
        """
        if isinstance(row, pd.Series):
            row = row.to_dict()
        elif isinstance(row, np.ndarray | list | tuple) and len(row):
            row = [list(row)] if pd.api.types.is_scalar(row[0]) else row
        self._predictive()  # which refuses an unknown estimate
        return explain_row(self._fitted, self._features(row), self.estimate, label, against)

    def exact(self) -> Posterior:
        """The closed-form posterior of the class shares and of every feature's parameters."""
        return self._fitted.posterior()

    def to_pymc(self) -> "pm.Model":
        """The same model on the sufficient statistics, so its size does not grow with the rows."""
        return self._fitted.to_pymc()

    def validate(self, idata: object = None, *, rows: Data = None, **options: Any) -> "Validation":
        """ArviZ's summaries of some draws beside the exact values, with a verdict.

        Parameters
        ----------
        idata, **options
            As for any model. Without draws, the model is sampled.
        rows : table, optional
            Up to 1,000 rows, whose class probabilities are checked too, as `class_log_odds`.
        """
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
        if self.__sklearn_is_fitted__() and not isinstance(self.features, str):
            for likelihood, columns in self._fitted.schema.groups:
                text += f"\n  {likelihood.kind}: {plain_text(listing(columns))}"
        return text
