"""Conjugate updates: from a prior and sufficient statistics to a part of a posterior."""

from collections.abc import Iterator
from typing import Any, NamedTuple

import numpy as np
from scipy import special

from bayesppl.core.inputs import Array, Coords
from bayesppl.core.laws import Beta, Gamma, InverseGamma, Normal, StudentT
from bayesppl.core.parts import Draws, Independent, Pairs, Part, total_per_draw


def log_choose(total: Any, chosen: Any) -> Any:
    return -np.log1p(total) - special.betaln(chosen + 1, total - chosen + 1)


def log_orderings(counts: Array) -> float:
    """The log of the multinomial coefficients of rows of counts, summed."""
    return float(special.gammaln(counts.sum(axis=-1) + 1).sum() - special.gammaln(counts + 1).sum())


def beta_update(
    name: str, a: Any, b: Any, successes: Any, failures: Any, coords: Coords, constant: float = 0
) -> Part:
    """`constant` is the part of the log likelihood that the parameter does not enter."""
    law = Beta(a + successes, b + failures, coords=coords)
    gain = special.betaln(law.a, law.b) - special.betaln(a, b)
    return Independent(name, law, np.sum(gain) + constant)


def gamma_update(
    name: str, a: Any, rate: Any, events: Any, exposure: Any, coords: Coords, constant: float = 0
) -> Part:
    law = Gamma(a + events, rate + exposure, coords=coords)
    gain = _log_gamma_integral(law.a, law.rate) - _log_gamma_integral(a, rate)
    return Independent(name, law, np.sum(gain) + constant)


def _log_gamma_integral(a: Any, rate: Any) -> Any:
    return special.gammaln(a) - a * np.log(rate)


def log_dirichlet_integral(alpha: Array) -> Array:
    return special.gammaln(alpha).sum(axis=-1) - special.gammaln(alpha.sum(axis=-1))


def draw_dirichlet(alpha: Array, rng: np.random.Generator) -> Array:
    """One draw for each row of `alpha`. In logs, since a Gamma of tiny shape underflows."""
    logs = np.log(rng.gamma(alpha + 1)) - rng.exponential(size=alpha.shape) / alpha
    return special.softmax(logs, axis=-1)


class DirichletUpdate(Part):
    """Shares along the last axis, independent from row to row."""

    method = "closed form"

    def __init__(
        self, name: str, prior: Any, counts: Array, coords: Coords, constant: float = 0
    ) -> None:
        self.name, self.alpha = name, prior + counts
        self.rest = self.alpha.sum(axis=-1, keepdims=True) - self.alpha
        self.laws = {name: Beta(self.alpha, self.rest, coords=coords)}
        before = log_dirichlet_integral(np.broadcast_to(prior, self.alpha.shape))
        self.log_evidence = np.sum(log_dirichlet_integral(self.alpha) - before) + constant

    def draw(self, size: int, rng: np.random.Generator) -> Draws:
        alpha = np.broadcast_to(self.alpha, (size, *self.alpha.shape))
        return {self.name: draw_dirichlet(alpha, rng)}

    def log_density(self, draws: Draws) -> Array:
        kernel = total_per_draw(special.xlogy(self.alpha - 1, draws[self.name]))
        return kernel - log_dirichlet_integral(self.alpha).sum()

    def dependence(self) -> Iterator[Pairs]:
        flat = np.arange(self.alpha.size).reshape(-1, self.alpha.shape[-1])
        yield Pairs(self.name, flat[:-1, 0], self.name, flat[1:, 0])
        if flat.shape[1] > 2:
            # Given one share, its neighbour's portion of the remainder is a Beta.
            at = flat[:, :-1].ravel()
            a = self.alpha.ravel()[at + 1]
            b = self.rest.ravel()[at] - a

            def conditional_cdf(first: Array, second: Array, pairs: Array) -> Array:
                return Beta(a[pairs], b[pairs]).cdf(second / np.maximum(1 - first, 1e-300))

            yield Pairs(self.name, at, self.name, at + 1, conditional_cdf)


class Moments(NamedTuple):
    """Sufficient statistics of Normal data. Centred, so that a large offset costs no digits."""

    rows: Any
    mean: Any
    squares: Any  # the sum of squared distances from the mean

    def merge(self, other: "Moments") -> "Moments":
        rows = self.rows + other.rows
        share = other.rows / np.where(rows > 0, rows, 1)
        gap = other.mean - self.mean
        squares = self.squares + other.squares + gap**2 * self.rows * share
        return Moments(rows, np.where(share == 1, other.mean, self.mean + share * gap), squares)


class NormalPrior(NamedTuple):
    """variance ~ InverseGamma(shape, scale), and mean ~ Normal(mean, variance / strength)."""

    mean: Any
    strength: Any
    shape: Any
    scale: Any

    def update(self, data: Moments) -> "NormalPrior":
        merged = Moments(self.strength, self.mean, 2 * self.scale).merge(data)
        return NormalPrior(merged.mean, merged.rows, self.shape + data.rows / 2, merged.squares / 2)

    def predictive(self, coords: Coords | None = None) -> StudentT:
        """The law of one new value."""
        spread = np.sqrt(self.scale / self.shape * (1 + 1 / self.strength))
        return StudentT(2 * self.shape, self.mean, spread, coords=coords or {})


class NormalUpdate(Part):
    """The mean and the variance of Normal data."""

    method = "closed form"

    def __init__(
        self, names: tuple[str, str], prior: NormalPrior, data: Moments, coords: Coords
    ) -> None:
        self.names = names
        self.after = after = NormalPrior(*np.broadcast_arrays(*prior.update(data)))
        spread = np.sqrt(after.scale / after.shape / after.strength)
        self.laws = {
            names[0]: StudentT(2 * after.shape, after.mean, spread, coords=coords),
            names[1]: InverseGamma(after.shape, after.scale, coords=coords),
        }
        self.log_evidence = np.sum(
            _log_gamma_integral(after.shape, after.scale)
            - _log_gamma_integral(prior.shape, prior.scale)
            + np.log(prior.strength / after.strength) / 2
            - data.rows / 2 * np.log(2 * np.pi)
        )

    def draw(self, size: int, rng: np.random.Generator) -> Draws:
        variance = self.laws[self.names[1]].rvs(size, rng)
        mean = rng.normal(self.after.mean, np.sqrt(variance / self.after.strength))
        return {self.names[0]: mean, self.names[1]: variance}

    def log_density(self, draws: Draws) -> Array:
        mean, variance = (draws[name] for name in self.names)
        given = Normal(self.after.mean, np.sqrt(variance / self.after.strength))
        return total_per_draw(self.laws[self.names[1]].logpdf(variance) + given.logpdf(mean))

    def dependence(self) -> Iterator[Pairs]:
        centre, strength = self.after.mean.ravel(), self.after.strength.ravel()

        def conditional_cdf(variance: Array, mean: Array, pairs: Array) -> Array:
            return special.ndtr((mean - centre[pairs]) * np.sqrt(strength[pairs] / variance))

        at = np.arange(len(centre))
        yield Pairs(self.names[1], at, self.names[0], at, conditional_cdf)
        yield Pairs(self.names[0], at[:-1], self.names[0], at[1:])
