"""Splitting a model into independent parts, and solving each by the best path that applies."""

import math
from collections.abc import Sequence
from typing import Any

import networkx as nx
import numpy as np
import pymc as pm

from bayesppl.core.errors import BayesPPLError, ImpossibleEvidence, NoExactPath
from bayesppl.core.text import listing
from bayesppl.distributions.parts import Draws, Part, Product
from bayesppl.distributions.posterior import Posterior
from bayesppl.families.user_model.conjugacy import Conjugacy, normal_summary_part
from bayesppl.families.user_model.finite import FinitePart
from bayesppl.families.user_model.integrated import (
    MOST_DIMENSIONS,
    Coordinates,
    IntegratedPart,
    Prior,
)
from bayesppl.families.user_model.leaves import confirm_leaves, is_normalised, without_leaves
from bayesppl.families.user_model.summed import Conjugates, Discretes, Nothing, confirm
from bayesppl.pymc_graph.density import Density, bounds_of
from bayesppl.pymc_graph.reader import Reader, Unreadable

NOTE = (
    "The exact answer is read from the same graph as the sampler's, so it checks the sampler alone."
)

Uses = dict[Any, set[Any]]  # the free variables in each term, which is a variable or a potential


def read(model: Any) -> Reader:
    try:
        return Reader(model)
    except Unreadable as error:
        raise NoExactPath(f"No exact path: {error}.") from None


def solve(reader: Reader, hints: Draws) -> Posterior:
    """`hints` are any draws that show quadrature where to look."""
    model = reader.model
    terms = [*model.free_RVs, *model.observed_RVs, *model.potentials]
    uses = {term: reader.used_by(term) for term in terms}
    parts: list[Part] = []
    unsolved: dict[str, str] = {}
    for members in _independent(uses):
        parts += _solve_or_prune(reader, members, uses, hints, unsolved)
    if not parts:
        names: dict[str, list[str]] = {}
        for name, reason in unsolved.items():
            names.setdefault(reason, []).append(name)
        text = " ".join(f"{listing(own)}: {reason}." for reason, own in names.items())
        raise NoExactPath(f"No exact path. {text or 'The model has no free variable.'}")
    constant = _constant_terms(reader, [term for term in terms if not uses[term]])
    parts[0].log_evidence += math.nan if unsolved else constant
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
    """The log probability of the observations that no free variable bears on."""
    try:
        logp = Density(reader, [], terms).at({}) if terms else 0.0
    except Unreadable:
        return math.nan
    if not logp > -math.inf:
        raise ImpossibleEvidence(f"Some of {listing(x.name for x in terms)} have probability 0.")
    return logp


def _solve_or_prune(
    reader: Reader, terms: list[Any], uses: Uses, hints: Draws, unsolved: dict[str, str]
) -> list[Part]:
    try:
        return [_solve_part(reader, terms, hints)]
    except ImpossibleEvidence:
        raise
    except BayesPPLError as error:
        reason = str(error).rstrip(".")
    kept, parts = without_leaves(reader, terms, uses), []
    if 0 < len(kept) < len(terms):
        for members in _independent({term: uses[term] for term in kept}):
            parts += _solve_or_prune(reader, members, uses, hints, unsolved)
        leaves = [term for term in terms if term not in kept]
        try:
            if parts:
                confirm_leaves(reader, leaves, parts)
        except Unreadable as error:
            parts, reason = [], f"{reason}; and {error}"
        else:
            terms, reason = (
                leaves,
                "nothing observed depends on it, and it has no exact distribution",
            )
    unsolved.update({rv.name: reason for rv in terms if rv in reader.free})
    return parts


def _is_flat(rv: Any) -> bool:
    return isinstance(rv.owner.op, pm.Flat.rv_type | pm.HalfFlat.rv_type)


def _solve_part(reader: Reader, terms: Sequence[Any], hints: Draws) -> Part:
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
    observed = [term for term in terms if term in reader.random and term not in reader.free]
    proper = all(is_normalised(reader, term) for term in terms)
    prior = Prior.FLAT if flat else Prior.PROPER if proper else Prior.UNKNOWN
    seen = np.concatenate([np.empty(0), *(reader.constant(rv).ravel() for rv in observed)])
    return IntegratedPart(coordinates, summed, prior, seen, hints)
