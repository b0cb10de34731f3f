"""`NaiveBayes` under scikit-learn's four names, with their arguments."""

from typing import Any

from bayesppl.families.naive_bayes.estimator import NaiveBayes


class _Preset(NaiveBayes):
    # What a preset does not take as an argument keeps NaiveBayes's default.
    alpha = 1.0
    fit_prior = True
    var_smoothing = 1e-9
    gaussian_prior = None
    binarize: float | None = 0.0


class GaussianNB(_Preset):
    """Every column is Gaussian. `var_smoothing` is relative to each column's own variance."""

    features = "gaussian"

    def __init__(
        self,
        *,
        priors: Any = None,
        var_smoothing: float = 1e-9,
        gaussian_prior: Any = None,
        estimate: str = "plugin",
    ) -> None:
        self.priors = priors
        self.var_smoothing = var_smoothing
        self.gaussian_prior = gaussian_prior
        self.estimate = estimate

    @property
    def class_prior(self) -> Any:  # type: ignore[override]
        return self.priors


class MultinomialNB(_Preset):
    """The columns are counts, such as those of words. `alpha` is never raised to a minimum."""

    features = "multinomial"

    def __init__(
        self,
        *,
        alpha: Any = 1.0,
        force_alpha: bool = True,
        fit_prior: bool = True,
        class_prior: Any = None,
        estimate: str = "plugin",
    ) -> None:
        self.alpha = alpha
        self.force_alpha = force_alpha
        self.fit_prior = fit_prior
        self.class_prior = class_prior
        self.estimate = estimate


class BernoulliNB(_Preset):
    """Every column is present or absent: present if it is above `binarize`."""

    features = "bernoulli"

    def __init__(
        self,
        *,
        alpha: Any = 1.0,
        force_alpha: bool = True,
        binarize: float | None = 0.0,
        fit_prior: bool = True,
        class_prior: Any = None,
        estimate: str = "plugin",
    ) -> None:
        self.alpha, self.force_alpha, self.binarize = alpha, force_alpha, binarize
        self.fit_prior, self.class_prior, self.estimate = fit_prior, class_prior, estimate


class CategoricalNB(_Preset):
    """Every column holds labels, or numbers that are the codes of categories, from 0."""

    features = "categorical"
    _ordinal = True

    def __init__(
        self,
        *,
        alpha: float = 1.0,
        force_alpha: bool = True,
        fit_prior: bool = True,
        class_prior: Any = None,
        min_categories: Any = None,
        estimate: str = "plugin",
    ) -> None:
        self.alpha, self.force_alpha, self.min_categories = alpha, force_alpha, min_categories
        self.fit_prior, self.class_prior, self.estimate = fit_prior, class_prior, estimate
