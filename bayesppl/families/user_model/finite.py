"""Finite discrete variables, by variable elimination on their factor graph."""

from collections.abc import Iterator

import numpy as np

from bayesppl.analytic.elimination.engine import Engine
from bayesppl.analytic.elimination.questions import Elimination
from bayesppl.core.errors import ImpossibleEvidence
from bayesppl.core.inputs import Array
from bayesppl.core.memory import MEMORY_LIMIT
from bayesppl.distributions.discrete import Discrete
from bayesppl.distributions.parts import Draws, Joint, Part
from bayesppl.factors.graph import Evidence
from bayesppl.families.user_model.component import Component
from bayesppl.pymc_graph.factors import Latent, read_factors
from bayesppl.pymc_graph.reader import Reader, Unreadable


def discrete_distribution(reader: Reader, latent: Latent, probs: Array) -> Discrete:
    """A variable's distribution, from probabilities shaped (element, state)."""
    values = tuple(range(latent.lowest, latent.lowest + latent.card))
    probs = np.reshape(probs, (*latent.shape, latent.card))
    return Discrete(values, probs, values, coords=reader.coords(latent.rv))


class FinitePart(Part):
    """The posterior of discrete variables, under terms that use no other free variable."""

    method = Elimination.method

    def __init__(self, component: Component) -> None:
        reader, variables = component.reader, component.variables
        graph = read_factors(reader, variables, component.terms, supports=component.supports)
        self.graph = graph
        self.latents = {latent.rv.name: latent for latent in graph.latents}
        if not graph.cards:
            raise Unreadable("it is empty")
        try:
            self.elimination = Elimination(Engine(graph), Evidence(), MEMORY_LIMIT)
            marginals = self.elimination.marginals()
        except ImpossibleEvidence:
            message = f"The observations that bear on {variables[0].name} have probability 0."
            raise ImpossibleEvidence(message) from None
        self.log_evidence = self.elimination.log_evidence
        self.distributions = {
            name: discrete_distribution(reader, x, np.array([marginals[e] for e in x.elements]))
            for name, x in self.latents.items()
        }

    def draw(self, size: int, rng: np.random.Generator) -> Draws:
        drawn = self.elimination.draw_states(size, rng)
        return {
            name: np.stack([drawn[e] for e in x.elements], -1, dtype=int).reshape(size, *x.shape)
            + x.lowest
            for name, x in self.latents.items()
        }

    def log_density(self, draws: Draws) -> Array:
        columns = [draws[n].reshape(len(draws[n]), -1) - x.lowest for n, x in self.latents.items()]
        states, logs = np.hstack(columns).T, self.graph.values
        terms = (
            logs[f.offset + sum(stride * states[v] for v, stride in f.scope)]
            for f in self.graph.factors
        )
        return sum(terms) - self.log_evidence

    def dependence(self) -> Iterator[Joint]:
        places = [(name, i) for name, x in self.latents.items() for i in range(len(x.elements))]
        joined = (tuple(sorted(f.variables)) for f in self.graph.factors if len(f.scope) > 1)
        scopes = list(dict.fromkeys(joined))
        for scope, probs in zip(scopes, self.elimination.joints(scopes), strict=True):
            yield Joint(tuple(places[element] for element in scope), probs)
