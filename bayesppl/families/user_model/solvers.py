"""The exact paths for a component of a user's model, in the order in which they are tried."""

import inspect
import math
from collections.abc import Iterable
from typing import Protocol

import numpy as np
import pymc as pm
from pytensor.graph import Variable

from bayesppl.analytic.conjugacy.normal import Moments, NormalPrior, NormalUpdate
from bayesppl.analytic.quadrature.mixtures import RoughMixture
from bayesppl.analytic.quadrature.search import Rugged
from bayesppl.core.errors import BayesPPLError, ImpossibleEvidence, Improper, NoExactPath
from bayesppl.core.text import listing
from bayesppl.distributions.parts import Part, Product
from bayesppl.families.conjugate import builder
from bayesppl.families.user_model.component import Component
from bayesppl.families.user_model.confirm import confirm
from bayesppl.families.user_model.coordinates import Coordinates
from bayesppl.families.user_model.finite import FinitePart
from bayesppl.families.user_model.integrated import IntegratedPart, SummedPart
from bayesppl.families.user_model.summing.base import BeyondFloats, SummedOut
from bayesppl.families.user_model.summing.conjugates import SummedConjugates
from bayesppl.families.user_model.summing.discretes import SummedDiscretes, SummedTogether
from bayesppl.families.user_model.summing.elements import SummedElements, separable
from bayesppl.pymc_graph.reader import Unreadable, custom_random, family, parameters, unwrap

MOST_DIMENSIONS = 3  # and one more over Gaussian variables
# In operations on single numbers: some minutes, and some seconds.
MOST_WORK, HURRIED_WORK = 1e11, 3e9


class Solver(Protocol):
    def __call__(self, component: Component) -> Part | None:
        """The component's posterior.

        A solver declines with None if the component is not of its kind, and otherwise with a
        `BayesPPLError` that gives the reason.
        """


def by_elimination(component: Component) -> Part | None:
    """Finite discrete variables, joined in any way."""
    if component.continuous:
        return None
    return _confirmed(component, FinitePart(component))


def by_normal_summary(component: Component) -> Part | None:
    """The Normal-Inverse-Gamma model on summaries, exactly as our own builder writes it."""
    reader, terms = component.reader, component.terms
    if [*map(family, component.variables)] != [pm.InverseGamma, pm.Normal] or len(terms) != 3:
        return None
    variance, mean, summary = terms
    if inspect.getmodule(custom_random(summary)) is not builder:
        return None
    *unknowns, rows, _ = parameters(summary)
    if [unwrap(x, padding=True) for x in unknowns] != [mean, variance]:
        return None
    centre, sigma = parameters(mean)
    strength = reader.value(sigma, {variance: np.ones(reader.shape(variance))}) ** -2.0
    shape, scale = map(reader.constant, parameters(variance))
    prior = NormalPrior(reader.constant(centre), strength, shape, scale)
    data = Moments(reader.constant(rows), *np.moveaxis(reader.constant(summary), -1, 0))
    names = mean.name, variance.name
    return _confirmed(component, NormalUpdate(names, prior, data, reader.coords(mean)))


def by_conjugacy(component: Component) -> Part | None:
    """Variables that are all conjugate."""
    if component.discrete or component.conjugacy.reasons:
        return None
    parts, log_evidence = SummedConjugates(component, {}).closed_form()
    return Product(tuple(parts), math.nan if component.has_flat_prior else log_evidence)


def by_conjugate_states(component: Component) -> Part | None:
    """Variables that are all conjugate at each joint state of the discrete ones."""
    if not _can_sum_together(component) or component.conjugacy.reasons:
        return None
    try:
        return SummedPart(component, SummedTogether(component, {}), "a mixture of closed forms")
    except (Unreadable, NoExactPath):  # quadrature may still serve, and has the plainer reason
        return None


def by_quadrature(component: Component) -> Part | None:
    """A few continuous parameters, with the discrete or the conjugate ones summed out, or both."""
    if not component.continuous:
        return None
    everything = _few(component, component.continuous)
    if component.discrete and everything:
        summed = SummedDiscretes(component, everything.start)
        return _integrated(component, everything, summed, is_dear=bool(component.cutoffs))
    joined = dict.fromkeys(component.continuous, "it is joined to discrete variables")
    together = _can_sum_together(component)
    reasons = component.conjugacy.reasons if together or not component.discrete else joined
    reasons = {rv: reasons[rv] for rv in component.continuous if rv in reasons}
    if not reasons and not together:
        return None
    if not (outer := _few(component, reasons)):
        left = reasons or joined
        raise NoExactPath(
            f"quadrature takes up to {MOST_DIMENSIONS} continuous parameters, or "
            f"{MOST_DIMENSIONS + 1} over Gaussian variables, and more are left "
            f"({listing((f'{rv.name}: {why}' for rv, why in left.items()), 3)})"
        )
    if together:
        return _integrated(component, outer, SummedTogether(component, outer.start), is_dear=True)
    try:
        if component.conjugacy.variables:
            return _integrated(component, outer, SummedConjugates(component, outer.start))
    except (Unreadable, RoughMixture):
        if not everything:
            raise
    return _integrated(component, everything or outer, SummedOut(component))


def by_elements(component: Component) -> Part | None:
    """Elements that are independent given a few parameters, or none."""
    if component.discrete or component.has_leaves or not (inner := separable(component)):
        return None
    if not (others := [rv for rv in component.variables if rv not in inner]):
        summed = SummedElements(component, inner, {})
        return SummedPart(component, summed, "quadrature over each element")
    if not (outer := _few(component, others)):
        return None
    return _integrated(
        component, outer, SummedElements(component, inner, outer.start), is_dear=True
    )


def by_wider_quadrature(component: Component) -> Part | None:
    """Gaussian variables under one parameter more than `by_quadrature` takes."""
    if component.discrete or component.has_leaves or not component.conjugacy.normals:
        return None
    others = [rv for rv in component.variables if rv in component.conjugacy.reasons]
    outer = _few(component, others, MOST_DIMENSIONS + 1)
    if not outer or outer.size <= MOST_DIMENSIONS:
        return None
    return _integrated(component, outer, SummedConjugates(component, outer.start), is_dear=True)


SOLVERS: list[Solver] = [
    by_elimination,
    by_normal_summary,
    by_conjugacy,
    by_conjugate_states,
    by_quadrature,
    by_elements,
    by_wider_quadrature,
]


def solve_component(component: Component) -> Part | BayesPPLError:
    """The answer of the first solver that has one, or else the reasons for declining."""
    reasons = []
    for solver in SOLVERS:
        try:
            if part := solver(component):
                return part
        except ImpossibleEvidence:
            raise
        except (Improper, Rugged, BeyondFloats) as error:  # what no other path could overrule
            return error
        except BayesPPLError as error:
            reasons.append(error)
    if len(reasons) == 1:
        return reasons[0]
    return NoExactPath("; and ".join(dict.fromkeys(str(x).rstrip(".") for x in reasons)))


def _can_sum_together(component: Component) -> bool:
    """A flat prior that one state leaves unused would be improper, and pass for impossible."""
    has_both = component.discrete and component.continuous and not component.has_flat_prior
    return bool(has_both and component.conjugacy.variables)


def _few(
    component: Component, variables: Iterable[Variable], most: int = MOST_DIMENSIONS
) -> Coordinates | None:
    """Their coordinates, if there are any and they are few enough."""
    variables = list(variables)
    if not 0 < sum(map(component.reader.size, variables)) <= 2 * most:
        return None
    coordinates = Coordinates(component.reader, variables)
    return coordinates if 0 < coordinates.size <= most else None


def _integrated(
    component: Component, outer: Coordinates, summed: SummedOut, is_dear: bool = False
) -> IntegratedPart:
    """`is_dear` says that a weaker basis could be far quicker."""
    most_work = HURRIED_WORK if is_dear and component.hurried else MOST_WORK
    return IntegratedPart(component, outer, summed, most_work)


def _confirmed(component: Component, part: Part) -> Product:
    log_evidence = confirm(component.density(), component.variables, part)
    return Product((part,), math.nan if component.has_flat_prior else log_evidence)
