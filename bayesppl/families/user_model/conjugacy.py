"""Which variables are conjugate once the others are fixed, and their posterior at such values."""

from typing import NamedTuple

import numpy as np
import pymc as pm
from pytensor import scalar
from pytensor.graph import Variable

from bayesppl.analytic.conjugacy.registry import RULES
from bayesppl.analytic.conjugacy.rule import Rule
from bayesppl.core.inputs import Array
from bayesppl.distributions.parts import Part
from bayesppl.families.user_model.normals import NORMAL_PRIORS, LinearNormals
from bayesppl.pymc_graph.density import bounds_of, default_bounds
from bayesppl.pymc_graph.forms import Form, form
from bayesppl.pymc_graph.reader import Reader, Values, family, parameters, scalar_op, unwrap


class _Fault(NamedTuple):
    """Variables that a term keeps from being conjugate, and why."""

    variables: set[Variable]
    reason: str = "uses it in a way that is not conjugate"


def _name(term: Variable) -> str:
    """The name of its PyMC class, by which the rules know it."""
    return distribution.__name__ if (distribution := family(term)) else ""


def _parameters(rv: Variable) -> list[Variable]:
    """As the rules take them. PyMC stores one over a rate, perhaps as an inexact float32."""
    *others, last = parameters(rv)
    if family(rv) in (pm.Gamma, pm.Exponential):
        scale = unwrap(last, padding=True)
        is_inverse = isinstance(scalar_op(scale), scalar.Reciprocal)
        last = scale.owner.inputs[0] if is_inverse else 1.0 / scale
    return [*others, last]


class Conjugacy:
    """Sorts continuous variables by their priors, and by every term that uses them.

    Attributes
    ----------
    variables
        The conjugate ones. Each follows one of `rules`, or else is one of `normals`.
    reasons
        Why each of the others is not conjugate.
    """

    def __init__(self, reader: Reader, variables: list[Variable], terms: list[Variable]) -> None:
        self.reader, self.uses = reader, {term: reader.used_by(term) for term in terms}
        named = {name for rule in RULES for name in (*rule.priors, *rule.likelihoods)}
        self.parameters = {term: _parameters(term) for term in terms if _name(term) in named}
        self.rules: dict[Variable, type[Rule]] = {}
        self.reasons: dict[Variable, str] = {}
        for rv in variables:
            self._read_prior(rv)
        while faulty := next(((x, fault) for x in terms if (fault := self._fault(x))), None):
            term, fault = faulty
            for rv in fault.variables:
                self.rules.pop(rv, None)
                self.reasons[rv] = f"{term.name} {fault.reason}"
        self.variables = [rv for rv in variables if rv not in self.reasons]
        normals = [rv for rv in self.variables if rv not in self.rules]
        self.normals = LinearNormals(reader, normals, self.uses) if normals else None

    def _read_prior(self, rv: Variable) -> None:
        rule = next((rule for rule in RULES if _name(rv) in rule.priors), None)
        support = rule.support if rule else (-np.inf, np.inf)
        if not rule and family(rv) not in NORMAL_PRIORS:
            self.reasons[rv] = f"its prior is not {', '.join(x.title for x in RULES)} or Normal"
        elif not bounds_of(self.reader, rv) == default_bounds(self.reader, rv) == support:
            self.reasons[rv] = "its bounds or its transform cut its support"
        elif rule:
            self.rules[rv] = rule

    def _fault(self, term: Variable) -> _Fault | None:
        used = {rv for rv in self.uses[term] if rv is not term and rv not in self.reasons}
        if not used:
            return None
        reader, normals = self.reader, {rv for rv in used if rv not in self.rules}
        if normals and family(term) is pm.Normal and term not in self.reasons:
            mean, sigma = parameters(term)
            if others := used - (normals - reader.uses([sigma])):
                return _Fault(others)
            return _Fault(used) if form(reader, mean, used) > Form.AFFINE else None
        if normals or term in reader.free or len(used) > 1:
            return _Fault(used)
        return self._likelihood_fault(next(iter(used)), term)

    def _likelihood_fault(self, rv: Variable, term: Variable) -> _Fault | None:
        """Whether an observed term is other than a likelihood that the variable's rule takes."""
        if not (likelihood := self.rules[rv].likelihoods.get(_name(term))):
            return _Fault({rv})
        *others, last = self.parameters[term]
        widest = Form.SCALED if likelihood.scaled else Form.PICKED
        if self.reader.uses(others) or form(self.reader, last, {rv}) > widest:
            return _Fault({rv})
        if rv.owner.op.ndim_supp:
            at, length = self._elements(rv, term, {}, 1), self.reader.shape(rv)[-1]
            starts = at[..., :1] // length * length
            if at.shape[-1] != length or np.any(at - starts != np.arange(length)):
                return _Fault({rv}, "does not use whole rows of it")
        return None

    def _elements(self, rv: Variable, term: Variable, given: Values, scale: Array) -> Array:
        """For each element of the term's last parameter, the element of `rv` that it holds."""
        numbers = np.arange(1.0, self.reader.size(rv) + 1).reshape(self.reader.shape(rv))
        scaled = self.reader.value(self.parameters[term][-1], {**given, rv: numbers})
        return np.maximum(np.rint(scaled / np.where(scale, scale, 1)).astype(int) - 1, 0)

    def parts(self, given: Values) -> list[Part]:
        """The posterior of the conjugate variables, with the others at these values."""
        parts = [self._updated(rv, given) for rv in self.rules]
        return [*parts, self.normals.part(given)] if self.normals else parts

    def _updated(self, rv: Variable, given: Values) -> Part:
        reader, rule, shape = self.reader, self.rules[rv], self.reader.shape(rv)
        values = (np.broadcast_to(reader.value(x, given), shape) for x in self.parameters[rv])
        prior = rule.priors[_name(rv)](*(x.astype(float) for x in values))
        totals = np.zeros((len(prior), reader.size(rv)))
        for term in (term for term, used in self.uses.items() if rv in used and term is not rv):
            totals += self._statistics(rv, term, given)
        # Only impossible data are negative, and the model's own density tells of those.
        totals = np.maximum(totals, 0).reshape(len(prior), *shape)
        return rule.of(rv.name, prior, totals, reader.coords(rv))

    def _statistics(self, rv: Variable, term: Variable, given: Values) -> list[Array]:
        """The totals of one term's sufficient statistics, for each element of the variable."""
        reader, shape = self.reader, self.reader.shape(rv)
        likelihood = self.rules[rv].likelihoods[_name(term)]
        observed, (*others, last) = reader.constant(term).astype(float), self.parameters[term]
        scale = reader.value(last, {**given, rv: np.ones(shape)}) if likelihood.scaled else 1
        amounts = likelihood.statistics(observed, *map(reader.constant, others), scale)
        at = self._elements(rv, term, given, scale)
        if likelihood.picks:  # a position out of range is impossible, likewise
            at = at[..., 0] + observed.astype(int).clip(0, shape[-1] - 1)
        at, _, *amounts = np.broadcast_arrays(at, observed, *amounts)
        return [np.bincount(at.ravel(), x.ravel(), reader.size(rv)) for x in amounts]
