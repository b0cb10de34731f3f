"""Finite mixtures. The components lie along the last axis, and the weights sum to 1."""

from collections.abc import Callable
from dataclasses import dataclass

import numpy as np
from numpy.typing import ArrayLike

from bayesppl.core.inputs import Array
from bayesppl.distributions.base import Continuous, Numbers, plain
from bayesppl.distributions.beta import Beta
from bayesppl.distributions.empirical import by_row


def mixture_offsets(weights: Array, means: Array) -> Array:
    """How far each component's mean lies from the mixture's."""
    return means - np.expand_dims(means @ weights, -1)


def mixture_variance(weights: Array, means: Array, variances: Array) -> Array:
    """Σ weight × (variance + offset²), for components of any family."""
    return (variances + mixture_offsets(weights, means) ** 2) @ weights


def beta_mixture_moments(weights: Array, betas: Beta) -> Array:
    """The mean, variance and excess kurtosis, along the first axis."""
    means, var, total = np.asarray(betas.mean()), betas.var(), betas.a + betas.b
    # Means near 1 differ by less than their rounding. Less 1, they keep their digits.
    shifted = np.where(means[..., :1] > 0.5, -betas.b / total, means)
    gap, variance = mixture_offsets(weights, shifted), mixture_variance(weights, shifted, var)
    third = 2 * (betas.b - betas.a) / total * var / (total + 2)
    fourth = (betas.kurtosis() + 3) * var**2 + gap * (4 * third + gap * (6 * var + gap**2))
    return np.array([means @ weights, variance, fourth @ weights / variance**2 - 3])


@dataclass(frozen=True, eq=False, repr=False)
class BetaMixture(Continuous):
    """Mixtures of Betas in closed form. Each element has components of its own."""

    rows: Array  # for each element, its entry of `components`
    components: tuple[tuple[Array, Beta], ...]  # weights, and a Beta for each

    parameters = ("rows",)
    support = (0.0, 1.0)

    def _average(self, function: Callable[[Beta, Array], Array], row: int, x: Array) -> Array:
        weights, betas = self.components[row]
        return function(betas, np.expand_dims(x, -1)) @ weights

    def _mixed(self, function: Callable[[Beta, Array], Array], x: ArrayLike) -> Numbers:
        return by_row(self.rows, self._points(x), lambda row, x: self._average(function, row, x))

    def _moment(self, order: int) -> Numbers:
        mixtures = self.components
        return by_row(self.rows, 0, lambda row, _: beta_mixture_moments(*mixtures[row])[order])

    def logpdf(self, x: ArrayLike) -> Numbers:
        with np.errstate(divide="ignore"):
            return plain(np.log(self._mixed(Beta.pdf, x)))

    def cdf(self, x: ArrayLike) -> Numbers:
        return self._mixed(Beta.cdf, x)

    def sf(self, x: ArrayLike) -> Numbers:
        return self._mixed(Beta.sf, x)

    def ppf(self, q: ArrayLike) -> Numbers:
        from scipy.optimize.elementwise import find_root

        def solve(row: int, q: Array) -> Array:
            def excess(x: Array, q: Array) -> Array:
                return self._average(Beta.cdf, row, x) - q

            root = find_root(excess, (0, 1), args=(q,), tolerances={"xrtol": 1e-12})
            return np.where((q > 0) & (q < 1 - 1e-14), root.x, np.round(q))

        return by_row(self.rows, self._probabilities(q), solve)

    def __repr__(self) -> str:
        return f"BetaMixture(shape={self.shape})"
