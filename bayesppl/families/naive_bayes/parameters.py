"""The estimator's parameters, checked and in the form that the likelihoods take."""

from collections.abc import Hashable, Mapping
from typing import NamedTuple, TypeAlias

import numpy as np
import pandas as pd
from numpy.typing import ArrayLike

from bayesppl.core.errors import BayesPPLError
from bayesppl.core.inputs import Array, as_counts, as_finite, as_weights
from bayesppl.families.groups import normal_prior
from bayesppl.families.naive_bayes.words import Tokenizer

ClassPrior: TypeAlias = ArrayLike | Mapping[Hashable, float] | None


class Hyperparameters(NamedTuple):
    """The priors, and the rules by which values are counted. `NaiveBayes` documents them."""

    alpha: Array
    var_smoothing: float
    gaussian_prior: tuple[Array, ...] | None
    binarize: float | None
    min_categories: Array | None
    tokenizer: Tokenizer | None
    ordinal: bool  # whether numbers in categorical columns are codes from 0, as in scikit-learn

    def checked(self, columns: int, alpha_by_column: bool) -> "Hyperparameters":
        """The same as floats and read-only arrays, if they suit so many columns."""
        alpha, smoothing, prior, binarize, fewest, tokenizer, ordinal = self
        if not (callable(tokenizer) or tokenizer in (None, "sklearn")):
            raise BayesPPLError(
                f"tokenizer is {tokenizer!r}, but must be a function like str.split, or 'sklearn'."
            )
        alpha = as_weights(alpha, "alpha")
        if alpha.ndim and not (alpha_by_column and alpha.shape == (columns,)):
            raise BayesPPLError(
                f"alpha has shape {alpha.shape}. Give one number or, if the columns are all of "
                f"one counting kind, one for each of the {columns}."
            )
        if fewest is not None and np.shape(fewest) not in ((), (columns,)):
            raise BayesPPLError(f"min_categories must be one number, or {columns} of them.")
        smoothing = float(as_weights(smoothing, "var_smoothing"))
        prior = None if prior is None else normal_prior(prior)
        binarize = None if binarize is None else float(as_finite(binarize, "binarize"))
        fewest = None if fewest is None else as_counts(fewest, "min_categories")
        return Hyperparameters(alpha, smoothing, prior, binarize, fewest, tokenizer, ordinal)


def fixed_shares(class_prior: ClassPrior, fit_prior: bool, classes: Array) -> Array | None:
    """The probability of each class before any feature is seen, or None if it is to be learned."""
    if class_prior is None:
        return None if fit_prior else np.full(len(classes), 1 / len(classes))
    if isinstance(class_prior, Mapping | pd.Series):
        if left_out := [label for label in classes.tolist() if label not in class_prior]:
            raise BayesPPLError(f"The class prior gives nothing for the class {left_out[0]!r}.")
        class_prior = [class_prior[label] for label in classes.tolist()]
    shares = as_weights(class_prior, "the class prior")
    if shares.shape != classes.shape or abs(shares.sum() - 1) > 1e-3:
        raise BayesPPLError(
            f"The class prior is {shares.tolist()}, but must sum to 1 over the "
            f"{len(classes)} classes."
        )
    return shares / shares.sum()
