"""`NaiveBayes` under scikit-learn's four names, with their arguments."""

from numpy.typing import ArrayLike

from bayesppl.families.naive_bayes.estimator import NaiveBayes
from bayesppl.families.naive_bayes.parameters import ClassPrior


class GaussianNB(NaiveBayes):
    """Naive Bayes in which every column is Gaussian.

    Parameters
    ----------
    priors : array or mapping, optional
        Fixed probabilities of the classes. By default they are learned.
    var_smoothing : float
        Added to each variance, as a share of the column's own least within-class variance.
    gaussian_prior, estimate
        As for `NaiveBayes`.

    Examples
    --------
    >>> import bayesppl as bp
    >>> clf = bp.GaussianNB().fit([[1], [3], [5], [7]], ["low", "low", "high", "high"])
    >>> clf.predict_proba([[4.5]]).round(3)
    array([[0.881, 0.119]])
    """

    features = "gaussian"

    def __init__(
        self,
        *,
        priors: ClassPrior = None,
        var_smoothing: float = 1e-9,
        gaussian_prior: tuple[ArrayLike, ...] | None = None,
        estimate: str = "plugin",
    ) -> None:
        self.priors, self.var_smoothing = priors, var_smoothing
        self.gaussian_prior, self.estimate = gaussian_prior, estimate

    @property
    def class_prior(self) -> ClassPrior:  # type: ignore[override]
        """`priors`, under the name that the other estimators give it."""
        return self.priors


class MultinomialNB(NaiveBayes):
    """Naive Bayes in which the columns are counts, such as those of words.

    Parameters
    ----------
    alpha : float or array
        The pseudo-count, or one for each column.
    force_alpha : bool
        Accepted as in scikit-learn, and ignored: `alpha` is never raised to a minimum.
    fit_prior, class_prior, estimate
        As for `NaiveBayes`.

    Examples
    --------
    >>> import bayesppl as bp
    >>> bp.MultinomialNB().fit([[1, 3], [3, 1]], ["ham", "spam"]).predict_proba([[2, 0]]).round(3)
    array([[0.2, 0.8]])
    """

    features = "multinomial"

    def __init__(
        self,
        *,
        alpha: ArrayLike = 1.0,
        force_alpha: bool = True,
        fit_prior: bool = True,
        class_prior: ClassPrior = None,
        estimate: str = "plugin",
    ) -> None:
        self.alpha, self.force_alpha = alpha, force_alpha
        self.fit_prior, self.class_prior, self.estimate = fit_prior, class_prior, estimate


class BernoulliNB(NaiveBayes):
    """Naive Bayes in which every column is present or absent.

    Parameters
    ----------
    alpha, force_alpha
        As for `MultinomialNB`.
    binarize : float or None
        A value above it counts as present. With None, values must be 0 or 1.
    fit_prior, class_prior, estimate
        As for `NaiveBayes`.

    Examples
    --------
    >>> import bayesppl as bp
    >>> clf = bp.BernoulliNB(binarize=38).fit([[36.5], [37], [39], [40]], [0, 0, 1, 1])
    >>> clf.predict_proba([[38.5]]).round(3)
    array([[0.25, 0.75]])
    """

    features = "bernoulli"

    def __init__(
        self,
        *,
        alpha: ArrayLike = 1.0,
        force_alpha: bool = True,
        binarize: float | None = 0.0,
        fit_prior: bool = True,
        class_prior: ClassPrior = None,
        estimate: str = "plugin",
    ) -> None:
        self.alpha, self.force_alpha, self.binarize = alpha, force_alpha, binarize
        self.fit_prior, self.class_prior, self.estimate = fit_prior, class_prior, estimate


class CategoricalNB(NaiveBayes):
    """Naive Bayes in which every column holds labels, or whole numbers that are codes from 0.

    Parameters
    ----------
    alpha : float
        The pseudo-count of each category.
    force_alpha, fit_prior, class_prior, estimate
        As for `MultinomialNB`.
    min_categories : int or array, optional
        The fewest categories in a column of codes, or one such number for each column.

    Examples
    --------
    >>> import bayesppl as bp
    >>> clf = bp.CategoricalNB().fit({"sky": ["grey", "grey", "blue", "blue"]}, [1, 1, 0, 0])
    >>> clf.predict_proba({"sky": "grey"}).round(3)
    array([[0.25, 0.75]])
    """

    features = "categorical"
    _ordinal = True

    def __init__(
        self,
        *,
        alpha: float = 1.0,
        force_alpha: bool = True,
        fit_prior: bool = True,
        class_prior: ClassPrior = None,
        min_categories: ArrayLike | None = None,
        estimate: str = "plugin",
    ) -> None:
        self.alpha, self.force_alpha, self.min_categories = alpha, force_alpha, min_categories
        self.fit_prior, self.class_prior, self.estimate = fit_prior, class_prior, estimate
