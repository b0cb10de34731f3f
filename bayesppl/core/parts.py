"""A posterior is a product of independent parts. Each knows its marginals and their dependence."""

from collections.abc import Callable, Iterator, Mapping
from dataclasses import dataclass, field
from typing import Any

import numpy as np

from bayesppl.core.inputs import Array
from bayesppl.core.law import Discrete, Law, Marginal

Draws = Mapping[str, Array]
Element = tuple[str, int]  # a variable, and a flat position in it


@dataclass(frozen=True)
class Pairs:
    """Pairs of continuous elements, with the law of each second one given the first."""

    first: str
    first_at: Array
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

    laws: Mapping[str, Any]
    method: str
    log_evidence: float

    @property
    def size(self) -> int:
        """The number of values in one joint draw."""
        return sum(law.size for law in self.laws.values())

    def draw(self, size: int, rng: np.random.Generator) -> Draws:
        """Independent joint draws, each variable shaped (size, ...)."""
        raise NotImplementedError

    def log_density(self, draws: Draws) -> Array:
        """The joint log density at draws shaped (size, ...), where it is known."""
        raise NotImplementedError

    def marginals(self) -> dict[str, Array]:
        return {name: law.probs for name, law in self.laws.items() if isinstance(law, Discrete)}

    def dependence(self) -> Iterator[Pairs | Joint]:
        """What is known in closed form of how the elements move together."""
        return iter(())


@dataclass(frozen=True)
class Independent(Part):
    """One variable whose elements are independent."""

    name: str
    law: Law
    log_evidence: float = 0.0
    method: str = "closed form"
    laws: Mapping[str, Any] = field(init=False)

    def __post_init__(self) -> None:
        object.__setattr__(self, "laws", {self.name: self.law})

    def draw(self, size: int, rng: np.random.Generator) -> Draws:
        return {self.name: self.law.rvs(size, rng)}

    def log_density(self, draws: Draws) -> Array:
        return total_per_draw(self.law.logpdf(draws[self.name]))

    def dependence(self) -> Iterator[Pairs]:
        at = np.arange(self.law.size - 1)
        yield Pairs(self.name, at, self.name, at + 1)


def total_per_draw(logs: Array) -> Array:
    return logs.reshape(len(logs), -1).sum(axis=1)


class Product(Part):
    """Parts that one path solved, with their evidence found as a whole."""

    def __init__(self, parts: tuple[Part, ...], log_evidence: float) -> None:
        self.parts, self.log_evidence, self.method = parts, log_evidence, parts[0].method
        self.laws = {name: law for part in parts for name, law in part.laws.items()}

    def draw(self, size: int, rng: np.random.Generator) -> Draws:
        return {name: x for part in self.parts for name, x in part.draw(size, rng).items()}

    def dependence(self) -> Iterator[Pairs | Joint]:
        for part in self.parts:
            yield from part.dependence()


@dataclass(frozen=True)
class Derived:
    """A function of the variables, with its exact law, to be checked against the same of MCMC."""

    law: Marginal
    # From draws with any leading axes. None says that the sampler records it itself.
    compute: Callable[[Draws], Array] | None = None
