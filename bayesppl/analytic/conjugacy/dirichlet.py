"""The Dirichlet prior, for shares of categories."""

from collections.abc import Iterator, Sequence
from functools import cached_property
from typing import ClassVar

import numpy as np
from scipy import special

from bayesppl.analytic.conjugacy.evidence import log_evidences
from bayesppl.analytic.conjugacy.rule import Likelihood, Rule
from bayesppl.core.inputs import Array, frozen
from bayesppl.core.names import Coords
from bayesppl.distributions.beta import Beta
from bayesppl.distributions.log_gamma import Numbers, others
from bayesppl.distributions.parts import ConditionalPairs, Draws, Part, total_per_draw


def draw_dirichlet(alpha: Array, rng: np.random.Generator) -> Array:
    """One draw for each row of `alpha`. In logs, since a Gamma of tiny shape underflows."""
    logs = np.log(rng.gamma(alpha + 1)) - rng.exponential(size=alpha.shape) / alpha
    return special.softmax(logs, axis=-1)


class DirichletUpdate(Rule):
    """Dirichlet(α) becomes Dirichlet(α + counts), along the last axis and row by row."""

    method, title, support = "closed form", "Dirichlet", (0, 1)
    priors: ClassVar = {"Dirichlet": lambda alpha: (alpha,)}
    likelihoods: ClassVar = {
        "Categorical": Likelihood(lambda *_: (1,), picks=True),
        "Multinomial": Likelihood(lambda counts, *_: (counts,)),
    }

    def __init__(
        self, name: str, prior: Numbers, counts: Array, coords: Coords, *, counted: bool = False
    ) -> None:
        self.name, self.alpha = name, prior + counts
        self.rest = others(self.alpha)
        self.distributions = {name: Beta.unchecked(self.alpha, self.rest, coords=coords)}
        self._inputs = frozen(prior), frozen(counts), counted

    @classmethod
    def of(cls, name: str, prior: Sequence[Numbers], data: Array, coords: Coords) -> Part:
        return cls(name, prior[0], data[0], coords)

    @cached_property
    def log_evidence(self) -> float:  # type: ignore[override]
        return np.sum(log_evidences(*self._inputs))

    def draw(self, size: int, rng: np.random.Generator) -> Draws:
        alpha = np.broadcast_to(self.alpha, (size, *self.alpha.shape))
        return {self.name: draw_dirichlet(alpha, rng)}

    def log_density(self, draws: Draws) -> Array:
        shares = special.xlogy(self.alpha - 1, draws[self.name]) - special.gammaln(self.alpha)
        return total_per_draw(shares.sum(axis=-1) + special.gammaln(self.alpha.sum(axis=-1)))

    def dependence(self) -> Iterator[ConditionalPairs]:
        flat = np.arange(self.alpha.size).reshape(-1, self.alpha.shape[-1])
        yield ConditionalPairs(self.name, flat[:-1, 0], self.name, flat[1:, 0])
        if flat.shape[1] > 2:
            # Given one share, its neighbour's portion of the remainder is a Beta.
            at = flat[:, :-1].ravel()
            a = self.alpha.ravel()[at + 1]
            b = self.rest.ravel()[at] - a

            def conditional_cdf(first: Array, second: Array, pairs: Array) -> Array:
                portion = second / np.maximum(1 - first, 1e-300)
                return Beta.unchecked(a[pairs], b[pairs]).cdf(portion)

            yield ConditionalPairs(self.name, at, self.name, at + 1, conditional_cdf)
