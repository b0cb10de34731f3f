"""The exact paths for a component of a user's model, in the order in which they are tried."""

import inspect
import math
from typing import Protocol

import numpy as np
import pymc as pm

from bayesppl.analytic.conjugacy.normal import Moments, NormalPrior, NormalUpdate
from bayesppl.core.errors import BayesPPLError, ImpossibleEvidence, Improper, NoExactPath
from bayesppl.core.text import listing
from bayesppl.distributions.parts import Part, Product
from bayesppl.families.conjugate import builder
from bayesppl.families.user_model.component import Component
from bayesppl.families.user_model.confirm import confirm
from bayesppl.families.user_model.finite import FinitePart
from bayesppl.families.user_model.integrated import Coordinates, IntegratedPart
from bayesppl.families.user_model.summed import NothingSummed, SummedConjugates, SummedDiscretes
from bayesppl.pymc_graph.density import bounds_of
from bayesppl.pymc_graph.reader import custom_random, family, parameters, unwrap

MOST_DIMENSIONS = 3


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
    return _confirmed(component, FinitePart(component.reader, component.variables, component.terms))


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
    return _confirmed(component, *component.conjugacy.parts({}))


def by_quadrature(component: Component) -> Part | None:
    """A few continuous parameters, with either the discrete or the conjugate ones summed out."""
    joined = dict.fromkeys(component.continuous, "it is joined to discrete variables")
    reasons = joined if component.discrete else component.conjugacy.reasons
    if not (outer := [rv for rv in component.continuous if rv in reasons]):
        return None
    reader, coordinates = component.reader, Coordinates(component.reader, outer)
    simplex = any(rv.owner.op.ndim_supp and bounds_of(reader, rv) == (0, 1) for rv in outer)
    if simplex or coordinates.size > MOST_DIMENSIONS:
        why = listing((f"{rv.name}: {reasons[rv]}" for rv in outer), 3)
        raise NoExactPath(
            f"quadrature takes up to {MOST_DIMENSIONS} continuous parameters and no simplex, and "
            f"{coordinates.size:,} are left ({why})"
        )
    if component.discrete:
        start = coordinates.values(np.zeros((1, coordinates.size)))
        return IntegratedPart(component, coordinates, SummedDiscretes(component, start))
    summed = SummedConjugates if component.conjugacy.variables else NothingSummed
    return IntegratedPart(component, coordinates, summed(component))


SOLVERS: list[Solver] = [by_elimination, by_normal_summary, by_conjugacy, by_quadrature]


def solve_component(component: Component) -> Part | BayesPPLError:
    """The answer of the first solver that has one, or else the first reason for declining."""
    reasons = []
    for solver in SOLVERS:
        try:
            if part := solver(component):
                return part
        except ImpossibleEvidence:
            raise
        except BayesPPLError as error:
            reasons.append(error)
    return next((error for error in reasons if isinstance(error, Improper)), reasons[0])


def _confirmed(component: Component, *parts: Part) -> Product:
    log_evidence = confirm(component.density(), component.variables, parts, {})
    return Product(parts, math.nan if component.has_flat_prior else log_evidence)
