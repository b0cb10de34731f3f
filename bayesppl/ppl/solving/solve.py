"""Splitting a model into independent parts, and solving each by the best path that applies."""

import math
from collections.abc import Sequence
from dataclasses import replace
from typing import Any

import networkx as nx
import numpy as np
import pymc as pm
from pymc.distributions.transforms import _default_transform

from bayesppl.core.empirical import Empirical
from bayesppl.core.errors import NoExactPath, TooLarge
from bayesppl.core.parts import Derived, Part, Product
from bayesppl.core.posterior import Posterior
from bayesppl.display.numbers import listing
from bayesppl.ppl.graph import Reader, Unreadable
from bayesppl.ppl.solving.conjugacy import Conjugacy, normal_summary_part
from bayesppl.ppl.solving.density import Batched, Density, bounds_of, detached, stand_ins
from bayesppl.ppl.solving.finite import FinitePart
from bayesppl.ppl.solving.integrated import MOST_DIMENSIONS, Coordinates, IntegratedPart
from bayesppl.ppl.solving.summed import Conjugates, Discretes, Nothing, confirm

REFERENCE_DRAWS = 6000
MOST_DERIVED_ELEMENTS = 5000
NOTE = (
    "The exact answer is read from the same graph as the sampler's, so it checks the sampler alone."
)
_REFUSALS = (Unreadable, NoExactPath, TooLarge)

Uses = dict[Any, set[Any]]  # the free variables in each term, which is a variable or a potential


def solve(model: Any) -> Posterior:
    try:
        reader = Reader(model)
    except Unreadable as error:
        raise NoExactPath(
            f"The observed data are not fixed, as with a minibatch: {error}."
        ) from None
    terms = [*model.free_RVs, *model.observed_RVs, *model.potentials]
    uses = {
        term: reader.uses(term.owner.inputs if term.owner else []) | {term} & reader.free
        for term in terms
    }
    parts: list[Part] = []
    unsolved: dict[str, str] = {}
    for members in _independent(uses):
        parts += _solve_or_prune(reader, members, uses, unsolved)
    if not parts:
        names: dict[str, list[str]] = {}
        for name, reason in unsolved.items():
            names.setdefault(reason, []).append(name)
        text = " ".join(f"{listing(own)}: {reason}." for reason, own in names.items())
        raise NoExactPath(f"No exact path. {text or 'The model has no free variable.'}")
    constant = math.nan if unsolved else _constant_terms(reader, [t for t in terms if not uses[t]])
    parts[0] = Product((parts[0],), parts[0].log_evidence + constant)
    return Posterior(tuple(parts), "the model's own", unsolved=unsolved, notes=(NOTE,))


def _independent(uses: Uses) -> list[list[Any]]:
    """The terms in groups that share no free variable, all in the model's order."""
    graph = nx.Graph((term, rv) for term, used in uses.items() for rv in used)
    group = {
        term: i for i, members in enumerate(nx.connected_components(graph)) for term in members
    }
    groups: dict[int, list[Any]] = {}
    for term in (term for term in uses if term in group):
        groups.setdefault(group[term], []).append(term)
    return list(groups.values())


def _constant_terms(reader: Reader, terms: list[Any]) -> float:
    return Density(reader, [], terms).at({}) if terms else 0.0


def _solve_or_prune(
    reader: Reader, terms: list[Any], uses: Uses, unsolved: dict[str, str]
) -> list[Part]:
    try:
        return [_solve_part(reader, terms)]
    except _REFUSALS as error:
        reason = str(error).rstrip(".")
    kept, parts = _without_leaves(reader, terms, uses), []
    if 0 < len(kept) < len(terms):
        for members in _independent({term: uses[term] for term in kept}):
            parts += _solve_or_prune(reader, members, uses, unsolved)
        reason = "nothing observed depends on it, and it has no exact law"
        terms = [term for term in terms if term not in kept]
    unsolved.update({rv.name: reason for rv in terms if rv in reader.free})
    return parts


def _without_leaves(reader: Reader, terms: list[Any], uses: Uses) -> list[Any]:
    """A variable with nothing observed below it, such as a prediction, changes nothing above it."""
    transforms, needed = reader.model.rvs_to_transforms, set()
    for term in reversed(terms):  # children come after their parents
        # An improper law, or one that a transform cuts, does not sum to one.
        if (
            term in needed
            or term not in reader.free
            or _is_flat(term)
            or type(transforms[term]) is not type(_default_transform(term.owner.op, term))
        ):
            needed |= {term, *uses[term]}
    return [term for term in terms if term in needed]


def _is_flat(rv: Any) -> bool:
    return isinstance(rv.owner.op, pm.Flat.rv_type | pm.HalfFlat.rv_type)


def _solve_part(reader: Reader, terms: Sequence[Any]) -> Part:
    variables = [term for term in terms if term in reader.free]
    discrete = [rv for rv in variables if not rv.dtype.startswith("float")]
    flat = any(map(_is_flat, variables))
    parts: list[Part] = []
    outer, reasons = [rv for rv in variables if rv not in discrete], {}
    if not outer:
        parts = [FinitePart(reader, variables, terms)]
    elif summary := normal_summary_part(reader, variables, terms):
        parts = [summary]
    elif not discrete:
        conjugacy = Conjugacy(reader, variables, terms)
        outer, reasons = [rv for rv in variables if rv not in conjugacy.kinds], conjugacy.reasons
        parts = [] if outer else conjugacy.parts({})
    if parts:
        evidence = confirm(Density(reader, variables, terms), variables, parts, {})
        return Product(tuple(parts), math.nan if flat else evidence)

    coordinates = Coordinates(reader, outer)
    if coordinates.size > MOST_DIMENSIONS or any(
        rv.owner.op.ndim_supp and bounds_of(reader, rv) == (0, 1) for rv in outer
    ):
        why = listing(
            (f"{rv.name}: {reasons.get(rv, 'it is joined to discrete variables')}" for rv in outer),
            3,
        )
        raise NoExactPath(
            f"quadrature takes up to {MOST_DIMENSIONS} continuous parameters and no simplex, and "
            f"{coordinates.size:,} are left ({why})"
        )
    density = Density(reader, variables, terms)
    summed = Nothing(density)
    if discrete:
        summed = Discretes(
            density, reader, discrete, coordinates.values(np.zeros((1, coordinates.size)))[0]
        )
    elif conjugacy.kinds:
        summed = Conjugates(density, conjugacy)
    return IntegratedPart(coordinates, summed, flat)


def with_deterministics(model: Any, posterior: Posterior) -> Posterior:
    """The posterior, with the law of each Deterministic of solved variables, from exact draws."""
    reader, derived, unsolved, draws = Reader(model), {}, dict(posterior.unsolved), None
    for variable in model.deterministics:
        used = [rv for rv in model.free_RVs if rv in reader.uses([variable])]
        if not used or any(rv.name in posterior.unsolved for rv in used):
            continue
        try:
            if np.size(reader.value(variable, {})) > MOST_DERIVED_ELEMENTS:
                raise Unreadable(f"it has over {MOST_DERIVED_ELEMENTS:,} elements")
            draws = draws or posterior.draw(REFERENCE_DRAWS, random_seed=0)
            inputs = stand_ins(used)
            function = Batched(detached(reader, [variable], inputs), inputs)
            (values,) = function({rv: draws[rv.name] for rv in used})
            if not np.isfinite(values).all():
                raise Unreadable("it is not finite at some exact draws")
        except _REFUSALS as error:
            unsolved[variable.name] = str(error)
        else:
            derived[variable.name] = Derived(
                Empirical.of(values.astype(float), reader.coords(variable))
            )
    note = f"Deterministics are compared with {REFERENCE_DRAWS:,} exact draws, noise counted."
    notes = (*posterior.notes, note) if derived else posterior.notes
    return replace(posterior, derived=derived, unsolved=unsolved, notes=notes)
