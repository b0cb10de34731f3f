"""A piece of a user's model that shares no free variable with the rest: what a solver is given."""

from functools import cached_property

import numpy as np
import pymc as pm
from pytensor.graph import Variable

from bayesppl.distributions.parts import Draws
from bayesppl.families.user_model.conjugacy import Conjugacy
from bayesppl.families.user_model.leaves import is_proper
from bayesppl.pymc_graph.density import Density
from bayesppl.pymc_graph.reader import Reader, is_of


class Component:
    """Some terms, in the model's order, and the free variables among them.

    `draws` may be empty. They come from any sampler, and show a search where else to look.
    """

    def __init__(self, reader: Reader, terms: list[Variable], draws: Draws) -> None:
        self.reader, self.terms, self.draws = reader, terms, draws
        self.variables = [term for term in terms if term in reader.free]
        self.continuous = [rv for rv in self.variables if is_of(rv, np.floating)]
        self.discrete = [rv for rv in self.variables if not is_of(rv, np.floating)]
        flat = pm.Flat.rv_type | pm.HalfFlat.rv_type
        self.has_flat_prior = any(isinstance(rv.owner.op, flat) for rv in self.variables)

    @cached_property
    def conjugacy(self) -> Conjugacy:
        """Which variables are conjugate, if all are continuous."""
        return Conjugacy(self.reader, self.variables, self.terms)

    @property
    def may_be_improper(self) -> bool:
        """A flat prior, a potential or a custom density could make the mass infinite."""
        return not all(is_proper(self.reader, x) for x in self.terms)

    def density(self) -> Density:
        """The model's own log probability of the terms."""
        return Density(self.reader, self.variables, self.terms)
