"""A posterior is a product of independent parts. Each knows its marginals and their dependence."""

from collections.abc import Callable, Iterator, Mapping
from dataclasses import dataclass, field
from enum import StrEnum

import numpy as np

from bayesppl.core.inputs import Array
from bayesppl.distributions.base import Continuous
from bayesppl.distributions.discrete import Discrete, Marginal

Draws = Mapping[str, Array]
Element = tuple[str, int]  # a variable, and a flat position in it


class Basis(StrEnum):
    """What a variable's draws are checked against, the strongest first."""

    EXACT = "exact"
    IMPORTANCE = "importance sampling"
    IDENTITIES = "identities"


@dataclass(frozen=True)
class ConditionalPairs:
    """Pairs of continuous elements, with the distribution of each second one given the first."""

    first: str  # a variable
    first_at: Array  # for each pair, a flat position in it
    second: str
    second_at: Array
    # F(x₂ | x₁), from x₁ and x₂ shaped (chain, draw, pair) and the pairs' numbers.
    # None says that they are independent.
    conditional_cdf: Callable[[Array, Array, Array], Array] | None = None


@dataclass(frozen=True)
class Joint:
    """The joint probabilities of some discrete elements, with an axis for each."""

    elements: tuple[Element, ...]
    probs: Array


class Part:
    """Variables that are independent of all others in the posterior."""

    distributions: Mapping[str, Marginal]  # by the variable's name
    method: str  # how they were found, in words
    log_evidence: float  # its term in the log probability of the observations
    basis = Basis.EXACT
    error = 0.0  # of its joint draws, in standard deviations

    @property
    def size(self) -> int:
        """The number of values in one joint draw."""
        return sum(dist.size for dist in self.distributions.values())

    def draw(self, size: int, rng: np.random.Generator) -> Draws:
        """Independent joint draws, each variable shaped (size, ...)."""
        raise NotImplementedError

    def log_density(self, draws: Draws) -> Array:
        """The joint log density at draws shaped (size, ...), where it is known."""
        raise NotImplementedError

    def marginals(self) -> dict[str, Array]:
        """The probabilities of each discrete variable, in state order."""
        dists = self.distributions.items()
        return {name: dist.probs for name, dist in dists if isinstance(dist, Discrete)}

    def dependence(self) -> Iterator[ConditionalPairs | Joint]:
        """What is known in closed form of how the elements move together."""
        return iter(())


@dataclass(frozen=True)
class Independent(Part):
    """One variable whose elements are independent."""

    name: str
    distribution: Continuous
    log_evidence: float = 0.0
    method: str = "closed form"
    distributions: Mapping[str, Marginal] = field(init=False)

    def __post_init__(self) -> None:
        object.__setattr__(self, "distributions", {self.name: self.distribution})

    def draw(self, size: int, rng: np.random.Generator) -> Draws:
        return {self.name: self.distribution.rvs(size, rng)}

    def log_density(self, draws: Draws) -> Array:
        return total_per_draw(self.distribution.logpdf(draws[self.name]))

    def dependence(self) -> Iterator[ConditionalPairs]:
        at = np.arange(self.distribution.size - 1)
        yield ConditionalPairs(self.name, at, self.name, at + 1)


def total_per_draw(logs: Array) -> Array:
    """The sum over all axes but the first."""
    return logs.reshape(len(logs), -1).sum(axis=1)


class Product(Part):
    """Parts that one path solved, with their evidence found as a whole."""

    def __init__(self, parts: tuple[Part, ...], log_evidence: float) -> None:
        self.parts, self.log_evidence, self.method = parts, log_evidence, parts[0].method
        self.distributions = {name: x for part in parts for name, x in part.distributions.items()}

    def draw(self, size: int, rng: np.random.Generator) -> Draws:
        return {name: x for part in self.parts for name, x in part.draw(size, rng).items()}

    def dependence(self) -> Iterator[ConditionalPairs | Joint]:
        for part in self.parts:
            yield from part.dependence()


@dataclass(frozen=True)
class Derived:
    """A function of the variables, such as a Deterministic, with its exact distribution."""

    distribution: Marginal
    # Its values, from draws with any leading axes. None says that the sampler records it itself.
    compute: Callable[[Draws], Array] | None = None
    basis: Basis = Basis.EXACT  # of the draws that gave its distribution
    # Its part of joint draws, from the rest of them. None leaves it out of those.
    draw: Callable[[Draws, np.random.Generator], Array] | None = None
    is_free: bool = False  # a prediction: it has noise of its own, and a sampler must draw it
