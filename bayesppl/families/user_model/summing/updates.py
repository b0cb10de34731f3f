"""The posterior of a variable that follows a conjugacy rule, at each value of the others."""

from typing import NamedTuple

import numpy as np
from pytensor.graph import Variable

from bayesppl.analytic.conjugacy.rule import Likelihood
from bayesppl.core.inputs import Array
from bayesppl.distributions.parts import Part
from bayesppl.families.user_model.conjugacy import Conjugacy, family_name, rule_parameters
from bayesppl.pymc_graph.expressions import Expression, padded
from bayesppl.pymc_graph.reader import Values, count_points


class _Term(NamedTuple):
    likelihood: Likelihood
    value: Expression
    parameters: list[Expression]  # the last holds the variable


class Update:
    """Adds up what every term says of one variable."""

    def __init__(self, conjugacy: Conjugacy, rv: Variable) -> None:
        self.reader = reader = conjugacy.reader
        self.rv, self.rule, self.shape = rv, conjugacy.rules[rv], reader.shape(rv)
        self.prior = [Expression(reader, x) for x in rule_parameters(rv)]
        self.terms = []
        for term in (term for term in conjugacy.terms_of([rv]) if term is not rv):
            likelihood = self.rule.likelihoods[family_name(term)]
            held = [Expression(reader, x) for x in rule_parameters(term, likelihood.power)]
            self.terms.append(_Term(likelihood, Expression(reader, term), held))
        used = {rv}.union(*(term.parameters[-1].uses for term in self.terms))
        self._ones = {x: np.ones(reader.shape(x)) for x in used if x in conjugacy.rules}

    def given(self, outer: Values) -> Part:
        """With the points on a first axis of its distribution."""
        return self.rule.of(self.rv.name, *self._prior_and_totals(outer), {})

    def alone(self) -> Part:
        """Where there is no other variable."""
        prior, totals = self._prior_and_totals({})
        coords = self.reader.coords(self.rv)
        return self.rule.of(self.rv.name, [x[0] for x in prior], totals[:, 0], coords)

    def _prior_and_totals(self, outer: Values) -> tuple[list[Array], Array]:
        shape = count_points(outer), *self.shape
        values = (padded(x.at(outer), len(self.shape)).astype(float) for x in self.prior)
        prior = self.rule.priors[family_name(self.rv)](*values)
        totals = np.zeros((len(prior), *shape))
        for term in self.terms:
            totals += self._statistics(term, outer).reshape(len(prior), -1, *self.shape)
        # Only impossible data are negative, and the model's own density tells of those.
        return [np.broadcast_to(x, shape) for x in prior], np.maximum(totals, 0)

    def _statistics(self, term: _Term, outer: Values) -> Array:
        """One term's totals, shaped (statistic, point, element), or with one point for all."""
        (likelihood, value, (*others, holder)), size = term, self.reader.size(self.rv)
        # The parameter is linear in the variable, so moving that shows where it is, and its factor.
        one, two, moved = (
            holder.at(outer, self._ones | {self.rv: self._ones[self.rv] + step})
            for step in (0, 1, np.arange(size).reshape(self.shape))
        )
        scale = two - one
        at = np.nan_to_num(np.rint((moved - one) / np.where(scale, scale, 1))).clip(0, size - 1)
        observed, holds = value.at(outer).astype(float), scale != 0
        if likelihood.picks:  # a position out of range is impossible, likewise
            at, holds, scale = (padded(x[..., 0], observed.ndim - 1) for x in (at, holds, scale))
            at = at + observed.clip(0, self.shape[-1] - 1)
        ndim = observed.ndim - 1
        known = (padded(x.at(outer), ndim) for x in others)
        at, holds, scale = (padded(x, ndim) for x in (at, holds, np.where(holds, scale, 1)))
        amounts = likelihood.statistics(observed, *known, scale)
        at, _, *amounts = np.broadcast_arrays(
            at, observed, *(np.where(holds, x, 0) for x in amounts)
        )
        bins = at.astype(int).reshape(len(at), -1) + size * np.arange(len(at))[:, None]
        return np.array([np.bincount(bins.ravel(), x.ravel(), len(at) * size) for x in amounts])
