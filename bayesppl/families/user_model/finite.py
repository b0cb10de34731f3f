"""Finite discrete variables, as a Bayes net."""

import math
from collections.abc import Iterator, Sequence
from typing import Any

import numpy as np

from bayesppl.core.errors import ImpossibleEvidence
from bayesppl.core.inputs import Array
from bayesppl.distributions.base import Discrete
from bayesppl.distributions.parts import Draws, Joint, Part
from bayesppl.families.networks.inference.elimination import Elimination
from bayesppl.families.networks.inference.engine import Engine
from bayesppl.families.networks.network import MEMORY_LIMIT, Evidence, Network, Node
from bayesppl.pymc_graph.factors import Factors, Latent, read_factors
from bayesppl.pymc_graph.reader import Reader, Unreadable

DEEPEST = 600  # in logs: the range of one table, which floats then hold with all their digits
MOST_COPIES = 8


def discrete_distribution(reader: Reader, latent: Latent, probs: Array) -> Discrete:
    values = tuple(range(latent.lowest, latent.lowest + latent.card))
    probs = np.reshape(probs, (*latent.shape, latent.card))
    return Discrete(values, probs, values, coords=reader.coords(latent.rv))


class FinitePart(Part):
    method = "variable elimination"

    def __init__(self, reader: Reader, variables: Sequence[Any], terms: Sequence[Any]) -> None:
        self.factors = factors = read_factors(reader, variables, terms)
        self.latents = {latent.rv.name: latent for latent in factors.latents}
        try:
            nodes, constant, raised = _as_nodes(factors)
            seen = Evidence(dict.fromkeys(range(len(factors.cards), len(nodes)), 0))
            self.inference = Elimination(Engine(Network.of(nodes)), seen, MEMORY_LIMIT)
            marginals = list(self.inference.marginals().values())
        except ImpossibleEvidence:
            name = variables[0].name
            raise ImpossibleEvidence(
                f"The observations that bear on {name} have probability 0."
            ) from None
        if raised:
            families = list(self.inference.families())
            if any(families[node][cells].sum() > 1e-12 for node, cells in raised.items()):
                raise Unreadable("its observations conflict by more than floats can weigh")
        self.log_evidence = self.inference.log_evidence + constant
        self.distributions = {
            name: discrete_distribution(
                reader, latent, np.array([marginals[e] for e in latent.elements])
            )
            for name, latent in self.latents.items()
        }

    def draw(self, size: int, rng: np.random.Generator) -> Draws:
        drawn = self.inference.draw(size, rng)
        return {
            name: np.stack([drawn[str(e)] for e in x.elements], -1).reshape(size, *x.shape)
            + x.lowest
            for name, x in self.latents.items()
        }

    def log_density(self, draws: Draws) -> Array:
        columns = [draws[n].reshape(len(draws[n]), -1) - x.lowest for n, x in self.latents.items()]
        states, logs = np.hstack(columns).T, self.factors.logs()
        terms = (
            logs[f.offset + sum(stride * states[v] for v, stride in f.scope)]
            for f in self.factors.factors
        )
        return sum(terms) - self.log_evidence

    def dependence(self) -> Iterator[Joint]:
        places = [(name, i) for name, x in self.latents.items() for i in range(len(x.elements))]
        for joint in self.inference.dependence():
            yield Joint(tuple(places[int(name)] for name, _ in joint.elements), joint.probs)


def _as_nodes(factors: Factors) -> tuple[list[Node], float, dict[int, Array]]:
    """A node for each element, then observed children for each other scope.

    Also the log of the factor by which their product falls short; and for some children, the cells
    that were raised to keep them from underflowing, which must prove to hold no mass.
    """
    logs, cards = factors.logs(), factors.cards
    own: dict[int, Node] = {}
    merged: dict[tuple[int, ...], Array] = {}
    for factor in factors.factors:
        scope = [v for v, _ in factor.scope]
        order = sorted(
            range(len(scope)), key=lambda axis: (scope[axis] == factor.child, scope[axis])
        )
        table, key = (
            factors.table(factor, logs).transpose(order),
            tuple(scope[axis] for axis in order),
        )
        normalised = factor.child >= 0 and np.abs(np.exp(table).sum(axis=-1) - 1).max() < 1e-6
        if normalised and _depth(table) < DEEPEST:
            *parents, name = map(str, key)
            own[factor.child] = Node(name, range(cards[factor.child]), parents, np.exp(table))
        else:
            merged[key] = merged.get(key, 0) + table
    nodes = [
        own.get(v) or Node(str(v), range(n), table=np.full(n, 1 / n)) for v, n in enumerate(cards)
    ]
    constant = sum(np.log(n) for v, n in enumerate(cards) if v not in own)
    raised = {}
    for key, table in merged.items():
        if table.max() == -np.inf:
            raise ImpossibleEvidence
        # A table of too wide a range is the product of several copies of a root of it.
        copies = min(math.floor(_depth(table) / DEEPEST) + 1, MOST_COPIES)
        root = (table - table.max()) / copies
        if (too_deep := np.isfinite(root) & (root < -DEEPEST)).any():
            raised[len(nodes)] = too_deep
        weights = np.exp(np.where(too_deep, -DEEPEST, root))
        rows = np.stack([weights, 1 - weights], -1)
        nodes += [Node(str(len(nodes) + k), (0, 1), [*map(str, key)], rows) for k in range(copies)]
        constant += table.max()
    return nodes, float(constant), raised


def _depth(table: Array) -> float:
    """The range of the log probabilities that are not those of impossible states."""
    return table.max() - table.min(where=np.isfinite(table), initial=table.max())
