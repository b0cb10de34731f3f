"""Which variables are conjugate once the others are fixed."""

from collections.abc import Collection, Iterable

import numpy as np
import pymc as pm
from pytensor import scalar
from pytensor.graph import Variable

from bayesppl.analytic.conjugacy.registry import RULES
from bayesppl.analytic.conjugacy.rule import Likelihood, Rule
from bayesppl.pymc_graph.density import bounds_of, default_bounds
from bayesppl.pymc_graph.forms import Form, form
from bayesppl.pymc_graph.gaussians import Noise, noises, zero_sum_axes
from bayesppl.pymc_graph.reader import (
    Reader,
    Unreadable,
    family,
    is_of,
    parameters,
    scalar_op,
    unwrap,
)

NOT_CONJUGATE = "uses it in a way that is not conjugate"


def family_name(term: Variable) -> str:
    """The name of its PyMC class, by which the rules know it."""
    return distribution.__name__ if (distribution := family(term)) else ""


def rule_parameters(rv: Variable, power: float = 1) -> list[Variable]:
    """As the rules take them. PyMC stores one over a rate, perhaps as an inexact float32."""
    *others, last = parameters(rv)
    if family(rv) in (pm.Gamma, pm.Exponential):
        scale = unwrap(last, padding=True)
        is_inverse = isinstance(scalar_op(scale), scalar.Reciprocal)
        last = scale.owner.inputs[0] if is_inverse else 1.0 / scale
    return [*others, last if power == 1 else last**power]


class Conjugacy:
    """Sorts continuous variables by their priors, and by every term that uses them.

    Where two cannot both be summed out, as in a product of Normals or a mean and its precision,
    the choice is the one that sums out more elements.

    Attributes
    ----------
    variables
        The conjugate ones. Each follows one of `rules`, or else is one of `normals`.
    reasons
        Why each of the others is not conjugate.
    """

    def __init__(self, reader: Reader, variables: list[Variable], terms: list[Variable]) -> None:
        self.reader, self.uses = reader, {term: reader.used_by(term) for term in terms}
        self._noises: dict[Variable, list[Noise] | None] = {}
        self._rules = {
            rv: rule for rv in variables for rule in RULES[::-1] if family_name(rv) in rule.priors
        }
        self.reasons = {rv: reason for rv in variables if (reason := self._prior_fault(rv))}
        # Children first, so that a tie leaves the parent, as in a hierarchy.
        candidates = [rv for rv in reversed(variables) if rv not in self.reasons]
        if any(map(self._fault, terms, [{*candidates}] * len(terms))):
            by_size = sorted(candidates, key=lambda rv: (-reader.size(rv), rv in self._rules))
            choices = map(self._left_out, (sorted(by_size, key=self._rules.__contains__), by_size))
            self.reasons |= min(choices, key=lambda left: sum(map(reader.size, left)))
        self.variables = [rv for rv in variables if rv not in self.reasons]
        self.rules: dict[Variable, type[Rule]] = {
            rv: self._rules[rv] for rv in self.variables if rv in self._rules
        }
        self.normals = [rv for rv in self.variables if rv not in self.rules]

    def terms_of(self, variables: Collection[Variable]) -> list[Variable]:
        return [term for term, used in self.uses.items() if not used.isdisjoint(variables)]

    def normal_noises(self) -> list[Noise]:
        """All that bear on the `normals`."""
        found = (x for term in self.terms_of(self.normals) for x in self._noises_of(term) or ())
        return [x for x in found if self.reader.uses([x.gap]).intersection(self.normals)]

    def _noises_of(self, term: Variable) -> list[Noise] | None:
        if term not in self._noises:
            self._noises[term] = noises(term, term) if term in self.reader.random else None
        return self._noises[term]

    def _is_linear(self, term: Variable, used: set[Variable]) -> bool:
        """Whether the term is Gaussian, with gaps that are affine in these variables."""
        reader, found = self.reader, self._noises_of(term)
        return found is not None and all(
            used.isdisjoint(reader.uses([x.weight])) and form(reader, x.gap, used) <= Form.AFFINE
            for x in found
        )

    def _prior_fault(self, rv: Variable) -> str:
        reader, rule = self.reader, self._rules.get(rv)
        if not rule and not self._is_linear(rv, {rv}):
            return f"its prior is not {', '.join(x.title for x in RULES)} or Normal"
        if tied := not rule and zero_sum_axes(reader, rv):
            return "" if all(reader.shape(rv)[axis] > 1 for axis in tied) else "it is constant"
        support = rule.support if rule else (-np.inf, np.inf)
        try:
            is_whole = bounds_of(reader, rv) == default_bounds(reader, rv) == support
        except Unreadable:
            is_whole = False
        return "" if is_whole else "its bounds or its transform cut its support"

    def _left_out(self, candidates: Iterable[Variable]) -> dict[Variable, str]:
        """Takes each that can join those before it. Returns the others, with the reasons."""
        taken, left = set[Variable](), {}
        for rv in candidates:
            faults = ((x, self._fault(x, taken | {rv})) for x in self.terms_of([rv]))
            if reason := next((f"{term.name} {fault}" for term, fault in faults if fault), ""):
                left[rv] = reason
            else:
                taken.add(rv)
        return left

    def _fault(self, term: Variable, summed: set[Variable]) -> str:
        """Why this term keeps these variables from being summed out together, if it does."""
        if (used := self.uses[term] & summed) <= {term}:
            return ""
        if used.isdisjoint(self._rules):
            return "" if self._is_linear(term, used) else NOT_CONJUGATE
        if term in used or not used <= self._rules.keys():
            return NOT_CONJUGATE
        return next(filter(None, (self._likelihood_fault(rv, term, used) for rv in used)), "")

    def _likelihood_fault(self, rv: Variable, term: Variable, used: set[Variable]) -> str:
        """Whether the term is other than a likelihood that the variable's rule takes."""
        if not (likelihood := self._rules[rv].likelihoods.get(family_name(term))):
            return NOT_CONJUGATE
        reader, (*others, last) = self.reader, rule_parameters(term, likelihood.power)
        widest = Form.SCALED if likelihood.scaled else Form.PICKED
        if reader.uses(others) & used or form(reader, last, used, likelihood.power != 1) > widest:
            return NOT_CONJUGATE
        if likelihood.power != 1 or rv.owner.op.ndim_supp:
            return self._measured_fault(rv, last, likelihood)
        return ""

    def _measured_fault(self, rv: Variable, holder: Variable, likelihood: Likelihood) -> str:
        """What only the values of the parameter can show: its power, and the order of a row."""
        reader, shape = self.reader, self.reader.shape(rv)
        ones = {x: np.ones(reader.shape(x)) for x in reader.uses([holder]) if is_of(x, np.floating)}
        numbers = np.arange(reader.size(rv)).reshape(shape)
        one, two, moved = (reader.value(holder, ones | {rv: ones[rv] + x}) for x in (0, 1, numbers))
        if likelihood.power != 1:
            is_linear = np.isclose(two, 2 * one, rtol=1e-6, atol=0) | (two == one)
            return "" if is_linear.all() else NOT_CONJUGATE
        at = moved - one
        starts = at[..., :1] // shape[-1] * shape[-1]
        is_whole = at.shape[-1] == shape[-1] and np.all(at - starts == np.arange(shape[-1]))
        return "" if is_whole else "does not use whole rows of it"
