"""Splitting a user's model into independent components, and solving all of them that can be."""

import math

import networkx as nx
import pymc as pm
from pytensor.graph import Variable

from bayesppl.core.errors import ImpossibleEvidence, NoExactPath
from bayesppl.core.text import listing
from bayesppl.distributions.parts import Draws, Part
from bayesppl.distributions.posterior import Posterior
from bayesppl.families.user_model.component import Component
from bayesppl.families.user_model.leaves import confirm_leaves, without_leaves
from bayesppl.families.user_model.normals import Uses
from bayesppl.families.user_model.solvers import solve_component
from bayesppl.pymc_graph.density import Density
from bayesppl.pymc_graph.reader import Reader, Unreadable

NOTE = (
    "The exact answer is read from the same graph as the sampler's, so it checks the sampler alone."
)
SET_ASIDE = "nothing observed depends on it, and it has no exact distribution"


def read(model: pm.Model) -> Reader:
    try:
        return Reader(model)
    except Unreadable as error:
        raise NoExactPath(f"No exact path: {error}.") from None


def solve(reader: Reader, draws: Draws) -> Posterior:
    """The posterior, as far as it is exact. Any `draws` show quadrature where else to look."""
    uses = {term: reader.used_by(term) for term in reader.terms}
    unsolved: dict[str, str] = {}
    if not (parts := _solve_each(reader, uses, draws, unsolved)):
        by_reason: dict[str, list[str]] = {}
        for name, reason in unsolved.items():
            by_reason.setdefault(reason, []).append(name)
        text = " ".join(f"{listing(names)}: {reason}." for reason, names in by_reason.items())
        raise NoExactPath(f"No exact path. {text or 'The model has no free variable.'}")
    constant = _constant_terms(reader, [term for term in uses if not uses[term]])
    log_evidence = math.nan if unsolved else parts[0].log_evidence + constant
    object.__setattr__(parts[0], "log_evidence", log_evidence)  # it is new, but may be frozen
    return Posterior(tuple(parts), "the model's own", unsolved=unsolved, notes=(NOTE,))


def _independent(uses: Uses) -> list[list[Variable]]:
    """The terms in groups that share no free variable, all in the model's order."""
    graph = nx.Graph((term, rv) for term, used in uses.items() for rv in used)
    group = {term: i for i, terms in enumerate(nx.connected_components(graph)) for term in terms}
    groups: dict[int, list[Variable]] = {}
    for term in (term for term in uses if term in group):
        groups.setdefault(group[term], []).append(term)
    return list(groups.values())


def _constant_terms(reader: Reader, terms: list[Variable]) -> float:
    """The log probability of the observations that no free variable bears on."""
    try:
        logp = Density(reader, [], terms).at({}) if terms else 0.0
    except Unreadable:
        return math.nan
    if not logp > -math.inf:
        raise ImpossibleEvidence(f"Some of {listing(x.name for x in terms)} have probability 0.")
    return logp


def _solve_each(reader: Reader, uses: Uses, draws: Draws, unsolved: dict[str, str]) -> list[Part]:
    """The parts that can be had from these terms. The other variables are added to `unsolved`."""
    components = (Component(reader, terms, draws) for terms in _independent(uses))
    return [part for x in components for part in _solve_or_prune(x, uses, unsolved)]


def _solve_or_prune(component: Component, uses: Uses, unsolved: dict[str, str]) -> list[Part]:
    """The whole component if possible, or else what is left of it without its leaves."""
    if isinstance(outcome := solve_component(component), Part):
        return [outcome]
    reader, terms, reason, parts = component.reader, component.terms, outcome, []
    kept = {term: uses[term] for term in without_leaves(reader, terms, uses)}
    if 0 < len(kept) < len(terms):
        parts = _solve_each(reader, kept, component.draws, unsolved)
        leaves = [term for term in terms if term not in kept]
        try:
            if parts:
                confirm_leaves(reader, leaves, parts)
            terms, reason = leaves, SET_ASIDE
        except Unreadable as error:
            parts, reason = [], f"{reason}; and {error}"
    unsolved.update({rv.name: reason for rv in terms if rv in reader.free})
    return parts
