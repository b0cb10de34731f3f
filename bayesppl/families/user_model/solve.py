"""Splitting a user's model into independent components, and solving all of them that can be."""

import math
from collections.abc import Collection
from dataclasses import dataclass, field, replace
from typing import NamedTuple

import networkx as nx
import pymc as pm
from pytensor.graph import Variable

from bayesppl.analytic.quadrature.search import Rugged
from bayesppl.core.errors import BayesPPLError, ImpossibleEvidence, Improper, NoExactPath
from bayesppl.core.text import listing
from bayesppl.distributions.parts import Draws, Part
from bayesppl.distributions.posterior import Posterior
from bayesppl.families.user_model.component import Component
from bayesppl.families.user_model.counts import solve_with_counts
from bayesppl.families.user_model.importance import by_importance
from bayesppl.families.user_model.leaves import Uses, confirm_leaves, without_leaves
from bayesppl.pymc_graph.density import Density
from bayesppl.pymc_graph.lowering import plain_model
from bayesppl.pymc_graph.reader import Reader, Unreadable
from bayesppl.verdict.result import reference_name

NOTE = "The {} answer is read from the same graph as the sampler's, so it checks the sampler alone."
SET_ASIDE = "nothing observed depends on it"


def read(model: pm.Model) -> Reader:
    try:
        return Reader(plain_model(model))
    except Unreadable as error:
        raise NoExactPath(f"No exact path: {error}.") from None


class Solution(NamedTuple):
    posterior: Posterior  # it may have no part
    improper: set[str]  # the unsolved variables that have no posterior at all
    leaves: list[Variable]  # the unsolved ones that were set aside, in the model's order


def required(posterior: Posterior) -> Posterior:
    """The posterior, or `NoExactPath` if no variable is solved."""
    if not posterior.parts:
        by_reason: dict[str, list[str]] = {}
        for name, reason in posterior.unsolved.items():
            by_reason.setdefault(reason, []).append(name)
        text = " ".join(f"{listing(names)}: {reason}." for reason, names in by_reason.items())
        raise NoExactPath(f"No exact path. {text}")
    return posterior


def solve(reader: Reader, draws: Draws, approximate: Collection[Variable] = ()) -> Solution:
    """The posterior, as far as it is exact; or, for what is joined to the variables in
    `approximate`, as far as importance sampling goes. Any `draws` show where else to look."""
    if not reader.free:
        raise NoExactPath("No exact path. The model has no free variable.")
    uses = {term: reader.used_by(term) for term in reader.terms}
    attempt = _Attempt(reader, draws, {*approximate})
    parts, unsolved = attempt.each(uses), attempt.unsolved
    constant = _constant_terms(reader, [term for term in uses if not uses[term]])
    if parts:
        is_whole = all(reason == SET_ASIDE for reason in unsolved.values())
        log_evidence = parts[0].log_evidence + constant if is_whole else math.nan
        object.__setattr__(parts[0], "log_evidence", log_evidence)  # it is new, but may be frozen
    posterior = Posterior(tuple(parts), "the model's own", unsolved=unsolved)
    posterior = replace(posterior, notes=(NOTE.format(reference_name(posterior)),))
    leaves = [rv for rv in reader.model.free_RVs if unsolved.get(rv.name) == SET_ASIDE]
    return Solution(posterior, attempt.improper, leaves)


def independent(uses: Uses) -> list[list[Variable]]:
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


@dataclass
class _Attempt:
    """Solving one model, and what has failed so far."""

    reader: Reader
    draws: Draws
    approximate: set[Variable]
    unsolved: dict[str, str] = field(default_factory=dict)  # with the reasons
    improper: set[str] = field(default_factory=set)

    def each(self, uses: Uses) -> list[Part]:
        """The parts that can be had from these terms."""
        components = (Component(self.reader, terms, self.draws) for terms in independent(uses))
        return [part for component in components for part in self._whole_or_pruned(component, uses)]

    def _whole_or_pruned(self, component: Component, uses: Uses) -> list[Part]:
        """The whole component if that is exact, or else what is left of it without its leaves."""
        reader, terms = self.reader, component.terms
        kept = {term: uses[term] for term in without_leaves(reader, terms, uses)}
        wanted = not self.approximate.isdisjoint(component.variables)
        component = replace(component, hurried=wanted, has_leaves=0 < len(kept) < len(terms))
        if isinstance(outcome := solve_with_counts(component), Part):
            return [outcome]
        reason = str(outcome).rstrip(".")
        if component.has_leaves:
            parts, leaves = self.each(kept), [term for term in terms if term not in kept]
            try:
                if parts:
                    confirm_leaves(reader, leaves, parts)
                self.unsolved |= {rv.name: SET_ASIDE for rv in leaves}
                return parts
            except Unreadable as error:
                reason = f"{reason}; and {error}"
        names = [rv.name for rv in component.variables]
        if wanted and component.continuous and not isinstance(outcome, Improper | Rugged):
            try:
                part = by_importance(component)
                self.unsolved = {n: why for n, why in self.unsolved.items() if n not in names}
                return [part]
            except BayesPPLError as error:
                outcome, reason = error, f"{reason}; importance sampling: {str(error).rstrip('.')}"
        self.unsolved |= dict.fromkeys(names, reason)
        self.improper.update(names if isinstance(outcome, Improper) else ())
        return []
