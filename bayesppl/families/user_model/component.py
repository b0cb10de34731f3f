"""A piece of a user's model that shares no free variable with the rest: what a solver is given."""

from collections.abc import Mapping
from dataclasses import dataclass, field
from functools import cached_property

import numpy as np
import pymc as pm
from pytensor.graph import Variable
from pytensor.graph.traversal import ancestors

from bayesppl.core.inputs import Array
from bayesppl.distributions.parts import Draws, Part
from bayesppl.families.user_model.conjugacy import Conjugacy
from bayesppl.families.user_model.leaves import is_proper
from bayesppl.pymc_graph.density import Density
from bayesppl.pymc_graph.reader import Reader, is_of
from bayesppl.pymc_graph.supports import Support, enclosing_supports


class SearchedPart(Part):
    """A part that rests on a search, or on a cutoff, which a sampler's draws may prove wrong."""

    def overlooks(self, draws: Draws) -> bool:
        """Whether these draws show mass that it lacks."""
        raise NotImplementedError


@dataclass(frozen=True)
class Component:
    """Some terms, in the model's order, and the free variables among them."""

    reader: Reader
    terms: list[Variable]
    draws: Draws  # from any sampler, to show a search where else to look. There may be none
    hurried: bool = False  # importance sampling will follow, so a slow path is not worth it
    has_leaves: bool = False  # it will be tried without them, so only a quick path is worth it
    cutoffs: Mapping[Variable, int] = field(default_factory=dict)  # of unbounded counts

    @cached_property
    def variables(self) -> list[Variable]:
        return [term for term in self.terms if term in self.reader.free]

    @cached_property
    def continuous(self) -> list[Variable]:
        return [rv for rv in self.variables if is_of(rv, np.floating)]

    @cached_property
    def discrete(self) -> list[Variable]:
        return [rv for rv in self.variables if not is_of(rv, np.floating)]

    @cached_property
    def supports(self) -> dict[Variable, Support]:
        return enclosing_supports(self.reader, self.discrete, self.cutoffs)

    @cached_property
    def conjugacy(self) -> Conjugacy:
        """Which continuous variables are conjugate, given all the others."""
        return Conjugacy(self.reader, self.continuous, self.terms)

    @cached_property
    def _data(self) -> list[Array]:
        reader = self.reader
        seen = (x for x in self.terms if x in reader.random and x not in reader.free)
        return [reader.constant(x).ravel() for x in seen]

    @property
    def observations(self) -> int:
        return sum(map(len, self._data))

    @property
    def observed(self) -> Array:
        """The distinct finite values among the observations, in order."""
        values = np.concatenate([np.empty(0), *self._data])
        return np.unique(values[np.isfinite(values)])

    @property
    def has_flat_prior(self) -> bool:
        """Also as the start of a time series."""
        inner = ancestors(self.variables, blockers=self.reader.random - {*self.variables})
        flat = pm.Flat.rv_type | pm.HalfFlat.rv_type
        return any(x.owner and isinstance(x.owner.op, flat) for x in inner)

    @property
    def may_be_improper(self) -> bool:
        """A flat prior, a potential or a custom density could make the mass infinite."""
        return not all(is_proper(self.reader, x) for x in self.terms)

    def density(self) -> Density:
        """The model's own log probability of the terms."""
        return Density(self.reader, self.variables, self.terms)
