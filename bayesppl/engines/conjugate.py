"""Conjugate updates: from a prior and sufficient statistics to a part of a posterior."""

from collections.abc import Iterator
from functools import cached_property
from typing import Any, ClassVar, NamedTuple

import numpy as np
from scipy import special

from bayesppl.core.inputs import Array, Coords, frozen
from bayesppl.core.laws import Beta, Gamma, InverseGamma, Normal, StudentT
from bayesppl.core.parts import Draws, Independent, Pairs, Part, total_per_draw
from bayesppl.core.stirling import log_ratio, others
from bayesppl.engines import evidence


def log_choose(total: Any, chosen: Any) -> Any:
    return evidence.log_multinomial(evidence.pair(chosen, total - chosen))


class _Update(Independent):
    """A prior of two numbers, each with something added. The evidence is found when asked for."""

    family: ClassVar[type[Beta | Gamma]]
    _inputs: tuple[Array, ...]
    _counted: bool

    def __init__(self, name: str, inputs: tuple[Array, ...], coords: Coords, counted: bool) -> None:
        inputs = tuple(map(frozen, inputs))
        law = self.family.unchecked(inputs[0] + inputs[2], inputs[1] + inputs[3], coords=coords)
        vars(self).update(name=name, law=law, laws={name: law})
        vars(self).update(_inputs=inputs, _counted=counted)

    @cached_property
    def log_evidence(self) -> float:  # type: ignore[override]
        return np.sum(self._log_evidences(*self._inputs))

    def _log_evidences(self, *inputs: Array) -> Array:
        raise NotImplementedError


class BetaUpdate(_Update):
    family = Beta

    def _log_evidences(self, *inputs: Array) -> Array:
        return _log_evidences(evidence.pair(*inputs[:2]), evidence.pair(*inputs[2:]), self._counted)


class GammaUpdate(_Update):
    family = Gamma

    def _log_evidences(self, *inputs: Array) -> Array:
        return (evidence.log_gamma_poisson if self._counted else evidence.log_gamma_mean)(*inputs)


def _log_evidences(prior: Array, counts: Array, counted: bool) -> Array:
    found = evidence.log_dirichlet_multinomial if counted else evidence.log_dirichlet_categorical
    return found(*np.broadcast_arrays(prior, counts))


def beta_update(
    name: str,
    a: Any,
    b: Any,
    successes: Any,
    failures: Any,
    coords: Coords,
    *,
    counted: bool = False,
) -> Part:
    """`counted` says that the totals are themselves the observations, and not the rows in order."""
    return BetaUpdate(name, (a, b, successes, failures), coords, counted)


def gamma_update(
    name: str,
    a: Any,
    rate: Any,
    events: Any,
    exposure: Any,
    coords: Coords,
    *,
    counted: bool = False,
) -> Part:
    return GammaUpdate(name, (a, rate, events, exposure), coords, counted)


def draw_dirichlet(alpha: Array, rng: np.random.Generator) -> Array:
    """One draw for each row of `alpha`. In logs, since a Gamma of tiny shape underflows."""
    logs = np.log(rng.gamma(alpha + 1)) - rng.exponential(size=alpha.shape) / alpha
    return special.softmax(logs, axis=-1)


class DirichletUpdate(Part):
    """Shares along the last axis, independent from row to row."""

    method = "closed form"

    def __init__(
        self, name: str, prior: Any, counts: Array, coords: Coords, *, counted: bool = False
    ) -> None:
        self.name, self.alpha = name, prior + counts
        self.rest = others(self.alpha)
        self.laws = {name: Beta.unchecked(self.alpha, self.rest, coords=coords)}
        self._inputs = frozen(prior), frozen(counts), counted

    @cached_property
    def log_evidence(self) -> float:  # type: ignore[override]
        return np.sum(_log_evidences(*self._inputs))

    def draw(self, size: int, rng: np.random.Generator) -> Draws:
        alpha = np.broadcast_to(self.alpha, (size, *self.alpha.shape))
        return {self.name: draw_dirichlet(alpha, rng)}

    def log_density(self, draws: Draws) -> Array:
        kernel = total_per_draw(special.xlogy(self.alpha - 1, draws[self.name]))
        integral = special.gammaln(self.alpha).sum() - special.gammaln(self.alpha.sum(-1)).sum()
        return kernel - integral

    def dependence(self) -> Iterator[Pairs]:
        flat = np.arange(self.alpha.size).reshape(-1, self.alpha.shape[-1])
        yield Pairs(self.name, flat[:-1, 0], self.name, flat[1:, 0])
        if flat.shape[1] > 2:
            # Given one share, its neighbour's portion of the remainder is a Beta.
            at = flat[:, :-1].ravel()
            a = self.alpha.ravel()[at + 1]
            b = self.rest.ravel()[at] - a

            def conditional_cdf(first: Array, second: Array, pairs: Array) -> Array:
                portion = second / np.maximum(1 - first, 1e-300)
                return Beta.unchecked(a[pairs], b[pairs]).cdf(portion)

            yield Pairs(self.name, at, self.name, at + 1, conditional_cdf)


class Moments(NamedTuple):
    """Sufficient statistics of Normal data. Centred, so that a large offset costs no digits."""

    rows: Any
    mean: Any
    squares: Any  # the sum of squared distances from the mean

    def merge(self, other: "Moments") -> "Moments":
        rows = self.rows + other.rows
        own, share = (x.rows / np.where(rows > 0, rows, 1) for x in (self, other))
        gap = other.mean - self.mean
        squares = self.squares + other.squares + gap**2 * own * other.rows
        # From the weightier mean, so that a distant one of little weight costs no digits.
        mean = np.where(share > 0.5, other.mean - own * gap, self.mean + share * gap)
        return Moments(rows, mean, squares)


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
        spread = np.sqrt(self.scale) / np.sqrt(self.shape) * np.sqrt(1 + 1 / self.strength)
        return StudentT.unchecked(2 * self.shape, self.mean, spread, coords=coords or {})


class NormalUpdate(Part):
    """The mean and the variance of Normal data."""

    method = "closed form"

    def __init__(
        self, names: tuple[str, str], prior: NormalPrior, data: Moments, coords: Coords
    ) -> None:
        self.names = names
        self.after = after = NormalPrior(*np.broadcast_arrays(*prior.update(data)))
        spread = np.sqrt(after.scale) / np.sqrt(after.shape) / np.sqrt(after.strength)
        self.laws = {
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
        variance = self.laws[self.names[1]].rvs(size, rng)
        mean = rng.normal(self.after.mean, np.sqrt(variance / self.after.strength))
        return {self.names[0]: mean, self.names[1]: variance}

    def log_density(self, draws: Draws) -> Array:
        mean, variance = (draws[name] for name in self.names)
        given = Normal.unchecked(self.after.mean, np.sqrt(variance / self.after.strength))
        return total_per_draw(self.laws[self.names[1]].logpdf(variance) + given.logpdf(mean))

    def dependence(self) -> Iterator[Pairs]:
        centre, strength = self.after.mean.ravel(), self.after.strength.ravel()

        def conditional_cdf(variance: Array, mean: Array, pairs: Array) -> Array:
            return special.ndtr((mean - centre[pairs]) * np.sqrt(strength[pairs] / variance))

        at = np.arange(len(centre))
        yield Pairs(self.names[1], at, self.names[0], at, conditional_cdf)
        yield Pairs(self.names[0], at[:-1], self.names[0], at[1:])
