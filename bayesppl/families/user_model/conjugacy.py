"""Which variables are conjugate once the others are fixed, and their posterior at such values."""

import math
from collections.abc import Mapping, Sequence
from functools import cached_property
from typing import Any

import numpy as np
import pymc as pm
from pymc.distributions.custom import CustomDistRV
from pytensor import scalar

from bayesppl.analytic.conjugacy.beta import BetaUpdate
from bayesppl.analytic.conjugacy.dirichlet import DirichletUpdate
from bayesppl.analytic.conjugacy.gamma import GammaUpdate
from bayesppl.analytic.conjugacy.normal import Moments, NormalPrior, NormalUpdate
from bayesppl.analytic.linear_gaussian import LinearGaussian, compressed
from bayesppl.core.inputs import Array
from bayesppl.core.memory import check_memory
from bayesppl.distributions.parts import Part
from bayesppl.distributions.tabulated import Bounds
from bayesppl.pymc_graph.density import Batched, bounds_of, detached, stand_ins
from bayesppl.pymc_graph.forms import Form, form
from bayesppl.pymc_graph.reader import Reader, Unreadable, family, parameters, scalar_op, unwrap

MOST_COEFFICIENTS = 2000
# Each conjugate prior's kind, and the support that its transform must leave it.
_PRIORS = {
    **dict.fromkeys((pm.Beta, pm.Uniform), ("beta", Bounds(0, 1))),
    **dict.fromkeys((pm.Gamma, pm.Exponential), ("gamma", Bounds(0, np.inf))),
    **dict.fromkeys((pm.Normal, pm.Flat), ("normal", Bounds())),
    pm.Dirichlet: ("dirichlet", Bounds(0, 1)),
}
# Each likelihood's conjugate kind, and the form that its last parameter may have.
_LIKELIHOODS = {
    **dict.fromkeys((pm.Binomial, pm.Bernoulli), ("beta", Form.PICKED)),
    **dict.fromkeys((pm.Poisson, pm.Exponential), ("gamma", Form.SCALED)),
    **dict.fromkeys((pm.Categorical, pm.Multinomial), ("dirichlet", Form.PICKED)),
}


def _rate(scale: Any) -> Any:
    """PyMC stores one over the rate, which may be a float32: the rate itself is exact."""
    scale = unwrap(scale, padding=True)
    return scale.owner.inputs[0] if isinstance(scalar_op(scale), scalar.Reciprocal) else 1.0 / scale


def _parameters(rv: Any) -> list[Any]:
    found = parameters(rv)
    return [*found[:-1], _rate(found[-1])] if family(rv) in (pm.Gamma, pm.Exponential) else found


class Conjugacy:
    def __init__(self, reader: Reader, variables: Sequence[Any], terms: Sequence[Any]) -> None:
        self.reader, self.terms = reader, terms
        self.inputs = {term: _parameters(term) if family(term) else [term] for term in terms}
        self.uses = {term: reader.used_by(term) for term in terms}
        self.kinds: dict[Any, str] = {}
        self.reasons: dict[Any, str] = {}  # why each of the others is not conjugate
        for rv in variables:
            kind, support = _PRIORS.get(family(rv), ("", None))
            if not kind:
                self.reasons[rv] = "its prior is not Beta, Gamma, Exponential, Dirichlet or Normal"
            elif bounds_of(reader, rv) != support or not self._is_standard(rv):
                self.reasons[rv] = "its bounds or its transform cut its support"
            else:
                self.kinds[rv] = kind
        while fault := next(filter(None, map(self._fault, terms)), None):
            for rv in fault[0]:
                del self.kinds[rv]
                self.reasons[rv] = fault[1]
        self._residuals: dict[Any, _Residuals] = {}
        gaussians = sum(math.prod(reader.shape(rv)) for rv in self._of_kind("normal"))
        if gaussians > MOST_COEFFICIENTS:
            raise Unreadable(
                f"it has {gaussians:,} Normal elements; the limit is {MOST_COEFFICIENTS:,}"
            )

    def _is_standard(self, rv: Any) -> bool:
        if family(rv) is not pm.Uniform:
            return True
        return all(
            np.all(self.reader.constant(x) == end)
            for x, end in zip(parameters(rv), (0, 1), strict=True)
        )

    def _of_kind(self, kind: str) -> list[Any]:
        return [rv for rv, own in self.kinds.items() if own == kind]

    def _fault(self, term: Any) -> tuple[set[Any], str] | None:
        """The candidates that this term rules out, and why."""
        reader, kind = self.reader, family(term)
        if not (used := (self.uses[term] - {term}) & self.kinds.keys()):
            return None
        reason, inputs = f"{term.name} uses it in a way that is not conjugate", self.inputs[term]
        if kind is pm.Normal and (term in self.kinds or term not in reader.free):
            others = {rv for rv in used if self.kinds[rv] != "normal"} | reader.uses(
                inputs[1:]
            ) & used
            if others or form(reader, inputs[0], used) > Form.AFFINE:
                return others or used, reason
            return None
        if kind not in _LIKELIHOODS or term in reader.free or len(used) > 1:
            return used, reason
        (rv,), (wanted, most) = used, _LIKELIHOODS[kind]
        if (
            self.kinds[rv] != wanted
            or reader.uses(inputs[:-1])
            or form(reader, inputs[-1], used) > most
        ):
            return used, reason
        if wanted == "dirichlet":
            picked, length = self._picked(rv, term, {}), reader.shape(rv)[-1]
            if picked.shape[-1] != length or np.any(
                picked - picked[..., :1] // length * length != np.arange(length)
            ):
                return used, f"{term.name} does not use whole rows of it"
        return None

    def _picked(self, rv: Any, term: Any, given: Mapping[Any, Any], scale: Any = 1) -> Array:
        """For each element of the term's last parameter, the element of `rv` that it holds."""
        shape = self.reader.shape(rv)
        numbered = np.arange(1.0, math.prod(shape) + 1).reshape(shape)
        found = self.reader.value(self.inputs[term][-1], {**given, rv: numbered})
        return np.maximum(np.rint(found / np.where(scale, scale, 1)).astype(int) - 1, 0)

    def parts(self, given: Mapping[Any, Any]) -> list[Part]:
        """The posterior of the conjugate variables, with the others at these values."""
        parts = [self._counted(rv, given) for rv, kind in self.kinds.items() if kind != "normal"]
        return [*parts, self._linear(given)] if self._of_kind("normal") else parts

    def _counted(self, rv: Any, given: Mapping[Any, Any]) -> Part:
        reader, shape, kind = self.reader, self.reader.shape(rv), self.kinds[rv]
        totals = np.zeros((2, math.prod(shape)))
        for term in (term for term in self.terms if term is not rv and rv in self.uses[term]):
            seen, inputs, scale = reader.constant(term).astype(float), self.inputs[term], 1
            if kind == "gamma":
                scale = reader.value(inputs[-1], {**given, rv: np.ones(shape)})
                amounts = (seen, scale) if family(term) is pm.Poisson else (1, seen * scale)
            else:
                tries = reader.constant(inputs[0]) if family(term) is pm.Binomial else 1
                amounts = (seen, tries - seen)
            at = self._picked(rv, term, given, scale)
            if family(term) is pm.Categorical:
                at, amounts = at[..., 0] + seen.astype(int), (1, 0)
            at, *amounts = np.broadcast_arrays(at, *amounts, seen if kind != "dirichlet" else 0)[:3]
            totals += [np.bincount(at.ravel(), x.ravel(), totals.shape[1]) for x in amounts]
        prior = [
            np.broadcast_to(reader.value(x, given), shape).astype(float) for x in self.inputs[rv]
        ]
        first, second = totals.reshape(2, *shape)
        if kind == "dirichlet":
            return DirichletUpdate(rv.name, prior[0], first, reader.coords(rv))
        a, b = {pm.Uniform: (1, 1), pm.Exponential: (1, prior[0])}.get(family(rv), prior)
        update = BetaUpdate if kind == "beta" else GammaUpdate
        return update(rv.name, (a, b), (first, second), reader.coords(rv))

    def _linear(self, given: Mapping[Any, Any]) -> Part:
        """Every Normal term says that an affine function of the variables is noise of known sd."""
        reader, variables, blocks = self.reader, self._of_kind("normal"), []
        for term in self.terms:
            if family(term) is pm.Normal and not self.uses[term].isdisjoint(variables):
                if term not in self._residuals:
                    self._residuals[term] = _Residuals(reader, term, variables)
                blocks.append(self._residuals[term].rows(given))
        shapes = {rv.name: (reader.shape(rv), reader.coords(rv)) for rv in variables}
        return LinearGaussian(shapes, blocks)


class _Residuals:
    """A Normal term's mean less its value, as an affine function of some variables."""

    STEP = 2.0**40  # long, so that a large constant costs no digits

    def __init__(self, reader: Reader, term: Any, variables: Sequence[Any]) -> None:
        self.reader, (mean, self.sigma) = reader, parameters(term)
        self.outer = list(reader.uses([mean]) - {*variables})
        sizes = [math.prod(reader.shape(rv)) for rv in variables]
        self.shape = reader.shape(term) if term in reader.free else reader.constant(term).shape
        # The solver holds a few copies.
        entries = math.prod(self.shape) * sum(sizes)
        check_memory(32 * entries, f"the {sum(sizes):,} coefficients of {term.name}")
        # One point for each element, with that element alone moved; and last the origin.
        steps = np.split(self.STEP * np.eye(sum(sizes) + 1, sum(sizes)), np.cumsum(sizes), axis=1)
        self.points = {
            rv: x.reshape(len(x), *reader.shape(rv))
            for rv, x in zip(variables, steps, strict=False)
        }
        inputs = stand_ins([*variables, *self.outer])
        self.function = Batched(reader, detached(reader, [mean - term], inputs), inputs)

    def rows(self, given: Mapping[Any, Any]) -> Array:
        """A row for each element: its coefficients and then its constant, over its sd."""
        sigma = np.asarray(self.reader.value(self.sigma, given), dtype=float)
        if sigma.size == 1 and not self.outer:
            return self._compressed / sigma.item()
        rows = self._unscaled(given) if self.outer else self._fixed
        return rows / np.broadcast_to(sigma, self.shape).reshape(-1, 1)

    @cached_property
    def _fixed(self) -> Array:
        return self._unscaled({})

    @cached_property
    def _compressed(self) -> Array:
        return compressed(self._unscaled({}))

    def _unscaled(self, given: Mapping[Any, Any]) -> Array:
        count = len(next(iter(self.points.values())))
        outer = {rv: np.broadcast_to(given[rv], (count, *np.shape(given[rv]))) for rv in self.outer}
        (found,) = self.function(self.points | outer)
        found = found.reshape(count, -1)
        return np.vstack([(found[:-1] - found[-1]) / self.STEP, found[-1]]).T


def normal_summary_part(
    reader: Reader, variables: Sequence[Any], terms: Sequence[Any]
) -> Part | None:
    """The Normal-Inverse-Gamma model on summaries, exactly as our own builder writes it."""
    if [family(rv) for rv in variables] != [pm.InverseGamma, pm.Normal] or len(terms) != 3:
        return None
    (variance, mean), observed = variables, terms[2]
    op = observed.owner.op
    if not (isinstance(op, CustomDistRV) and op.name.startswith("NormalSummary")):
        return None
    if [unwrap(x, padding=True) for x in parameters(observed)[:2]] != [mean, variance]:
        return None
    centre, sigma = parameters(mean)
    strength = reader.value(sigma, {variance: np.ones(reader.shape(variance))}) ** -2.0
    prior = NormalPrior(
        reader.constant(centre), strength, *map(reader.constant, parameters(variance))
    )
    data = Moments(
        reader.constant(parameters(observed)[2]), *np.moveaxis(reader.constant(observed), -1, 0)
    )
    return NormalUpdate((mean.name, variance.name), prior, data, reader.coords(mean))
