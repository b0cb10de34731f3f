"""The Normal-Inverse-Gamma prior, for Normal data of unknown mean and variance."""

from collections.abc import Iterator
from typing import NamedTuple

import numpy as np
from scipy import special

from bayesppl.analytic.conjugacy import evidence
from bayesppl.core.inputs import Array
from bayesppl.core.names import Coords
from bayesppl.distributions.base import Continuous
from bayesppl.distributions.gamma import InverseGamma
from bayesppl.distributions.log_gamma import log_ratio
from bayesppl.distributions.normal import Normal, StudentT
from bayesppl.distributions.parts import ConditionalPairs, Draws, Part, total_per_draw


class Moments(NamedTuple):
    """Sufficient statistics of Normal data. Centred, so that a large offset costs no digits."""

    rows: Array
    mean: Array
    squares: Array  # the sum of squared distances from the mean

    def merge(self, other: "Moments") -> "Moments":
        """The statistics of both sets of rows together."""
        rows = self.rows + other.rows
        kept, share = (x.rows / np.where(rows > 0, rows, 1) for x in (self, other))
        gap = other.mean - self.mean
        squares = self.squares + other.squares + gap**2 * kept * other.rows
        # From the weightier mean, so that a distant one of little weight costs no digits.
        mean = np.where(share > 0.5, other.mean - kept * gap, self.mean + share * gap)
        return Moments(rows, mean, squares)


class NormalPrior(NamedTuple):
    """variance ~ InverseGamma(shape, scale), and mean ~ Normal(mean, variance / strength)."""

    mean: Array
    strength: Array
    shape: Array
    scale: Array

    def update(self, data: Moments) -> "NormalPrior":
        """The posterior. The prior counts as `strength` rows, with squares of twice `scale`."""
        merged = Moments(self.strength, self.mean, 2 * self.scale).merge(data)
        return NormalPrior(merged.mean, merged.rows, self.shape + data.rows / 2, merged.squares / 2)

    def predictive(self, coords: Coords | None = None) -> StudentT:
        """The distribution of one new value."""
        spread = np.sqrt(self.scale) / np.sqrt(self.shape) * np.sqrt(1 + 1 / self.strength)
        return StudentT.unchecked(2 * self.shape, self.mean, spread, coords=coords or {})


class NormalUpdate(Part):
    """The mean and the variance of Normal data, under the two `names`."""

    method = "closed form"
    distributions: dict[str, Continuous]

    def __init__(
        self, names: tuple[str, str], prior: NormalPrior, data: Moments, coords: Coords
    ) -> None:
        self.names = names
        self.after = after = NormalPrior(*np.broadcast_arrays(*prior.update(data)))
        spread = np.sqrt(after.scale) / np.sqrt(after.shape) / np.sqrt(after.strength)
        self.distributions = {
            names[0]: StudentT.unchecked(2 * after.shape, after.mean, spread, coords=coords),
            names[1]: InverseGamma.unchecked(after.shape, after.scale, coords=coords),
        }
        added = Moments(prior.strength, prior.mean, 0).merge(data).squares
        self.log_evidence = np.sum(
            evidence.log_gamma_mean(prior.shape, prior.scale, data.rows / 2, added / 2)
            + log_ratio(prior.strength, after.strength, -data.rows) / 2
            - data.rows / 2 * np.log(2 * np.pi)
        )

    def draw(self, size: int, rng: np.random.Generator) -> Draws:
        variance = self.distributions[self.names[1]].rvs(size, rng)
        mean = rng.normal(self.after.mean, np.sqrt(variance / self.after.strength))
        return {self.names[0]: mean, self.names[1]: variance}

    def log_density(self, draws: Draws) -> Array:
        mean, variance = (draws[name] for name in self.names)
        given = Normal.unchecked(self.after.mean, np.sqrt(variance / self.after.strength))
        marginal = self.distributions[self.names[1]]
        return total_per_draw(marginal.logpdf(variance) + given.logpdf(mean))

    def dependence(self) -> Iterator[ConditionalPairs]:
        centre, strength = self.after.mean.ravel(), self.after.strength.ravel()

        def conditional_cdf(variance: Array, mean: Array, pairs: Array) -> Array:
            return special.ndtr((mean - centre[pairs]) * np.sqrt(strength[pairs] / variance))

        at = np.arange(len(centre))
        yield ConditionalPairs(self.names[1], at, self.names[0], at, conditional_cdf)
        yield ConditionalPairs(self.names[0], at[:-1], self.names[0], at[1:])
