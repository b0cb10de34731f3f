"""A factor graph in logs, with what ties it to a PyMC model's variables."""

import math
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field
from typing import NamedTuple

from pytensor.graph.basic import Variable

from bayesppl.core.inputs import Array
from bayesppl.factors.graph import Factor, FactorGraph
from bayesppl.pymc_graph.reader import Reader
from bayesppl.pymc_graph.supports import Support, finite_support

SUM_TOLERANCE = 1e-5  # PyMC's own, for the probabilities of a Categorical

# A term's log probabilities, given values for the value variables of the discrete variables.
TermLogp = Callable[[dict[Variable, Array]], Array]


class Latent(NamedTuple):
    """A free discrete variable of the model."""

    rv: Variable
    shape: tuple[int, ...]
    elements: range  # their numbers in the graph
    lowest: int  # the value of state 0
    card: int  # the number of states
    is_cut_off: bool  # it can take higher values, which were left out

    def value(self, states: Array) -> Array:
        """Its value, given the state of every variable of the graph."""
        values = states[self.elements.start : self.elements.stop] + self.lowest
        return values.reshape(self.shape).astype(self.rv.dtype)


class DirichletTable(NamedTuple):
    """A Dirichlet variable that is only looked up or counted, and so can be drawn in turn."""

    offset: int  # in the graph's values
    prior: Array  # its concentration, with any counts that are observed outright

    @property
    def span(self) -> slice:
        return slice(self.offset, self.offset + self.prior.size)


class DependentTerm(NamedTuple):
    """A term whose tables change with free variables outside the graph."""

    offset: int  # in the graph's values
    logp: Variable
    tabulate: Callable[[TermLogp], Array]  # its tables, given a way to evaluate `logp`


@dataclass(frozen=True, eq=False)
class ModelFactors(FactorGraph):
    latents: list[Latent]
    dirichlets: dict[Variable, DirichletTable]
    dependent: list[DependentTerm]


@dataclass
class FactorCollector:
    """What has been read so far."""

    latents: list[Latent]
    cards: list[int]
    factors: list[Factor] = field(default_factory=list)
    tables: list[Array] = field(default_factory=list)
    dirichlets: dict[Variable, DirichletTable] = field(default_factory=dict)
    dependent: list[DependentTerm] = field(default_factory=list)
    size: int = 0  # of all the tables

    def add_table(self, logs: Array) -> int:
        """Returns its offset."""
        self.tables.append(logs)
        self.size += logs.size
        return self.size - logs.size

    def graph(self) -> ModelFactors:
        ties = {"latents": self.latents, "dirichlets": self.dirichlets, "dependent": self.dependent}
        return ModelFactors.of_factors(self.cards, self.factors, self.tables, **ties)


def number_elements(
    reader: Reader, discrete: Sequence[Variable], supports: Mapping[Variable, Support] | None = None
) -> tuple[list[Latent], list[int]]:
    """The variables with their elements' numbers, and each element's number of states."""
    latents, cards = [], list[int]()
    for rv in discrete:
        support = (supports or {}).get(rv) or finite_support(reader, rv)
        shape, first = reader.shape(rv), len(cards)
        cards += [support.card] * math.prod(shape)
        latents.append(Latent(rv, shape, range(first, len(cards)), *support))
    return latents, cards
