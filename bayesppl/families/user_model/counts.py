"""Unbounded counts, cut off where their posterior has next to no mass left."""

from collections.abc import Iterator, Mapping
from dataclasses import replace
from typing import cast

import numpy as np
from pytensor.graph import Variable

from bayesppl.core.errors import BayesPPLError, ImpossibleEvidence, NoExactPath
from bayesppl.core.text import listing
from bayesppl.distributions.discrete import Discrete
from bayesppl.distributions.parts import ConditionalPairs, Draws, Joint, Part
from bayesppl.families.user_model.component import Component, SearchedPart
from bayesppl.families.user_model.solvers import solve_component
from bayesppl.pymc_graph.reader import prior_draws
from bayesppl.pymc_graph.supports import MOST_STATES, is_unbounded_count

LEAST_CUTOFF = 32
# In the highest quarter of the values that are kept. It bounds the mass beyond them, if the
# posterior falls off at least geometrically, as a log-concave one does.
MOST_TOP_MASS = 1e-10


class CutOffPart(SearchedPart):
    """Another part, whose counts end at the `cutoffs`."""

    def __init__(self, part: Part, cutoffs: Mapping[str, int]) -> None:
        self.part, self.cutoffs = part, cutoffs
        self.distributions, self.log_evidence = part.distributions, part.log_evidence
        ends = listing(f"{name} at {cutoff:,}" for name, cutoff in cutoffs.items())
        self.method = f"{part.method}, cutting off {ends} (under {MOST_TOP_MASS:.0e} is lost)"

    def overlooks(self, draws: Draws) -> bool:
        if any(np.any(draws[n] > x) for n, x in self.cutoffs.items() if n in draws):
            return True
        return isinstance(self.part, SearchedPart) and self.part.overlooks(draws)

    def draw(self, size: int, rng: np.random.Generator) -> Draws:
        return self.part.draw(size, rng)

    def dependence(self) -> Iterator[ConditionalPairs | Joint]:
        return self.part.dependence()


def solve_with_counts(component: Component) -> Part | BayesPPLError:
    """As `solve_component`, doubling the cutoff of any count that has mass near it."""
    counts = [rv for rv in component.discrete if is_unbounded_count(component.reader, rv)]
    if not counts or component.has_leaves:
        return solve_component(component)
    cutoffs, short = {rv: _first_cutoff(component, rv) for rv in counts}, counts
    while max(cutoffs.values()) < MOST_STATES:
        try:
            part = solve_component(replace(component, cutoffs=cutoffs))
        except ImpossibleEvidence:  # perhaps only below these cutoffs
            short = counts
        else:
            if not isinstance(part, Part):
                return part
            if not (short := [rv for rv in counts if not _top_mass(part, rv) < MOST_TOP_MASS]):
                return CutOffPart(part, {rv.name: cutoff for rv, cutoff in cutoffs.items()})
        cutoffs = cutoffs | {rv: 2 * cutoffs[rv] for rv in short}
    names = listing(rv.name for rv in short)
    return NoExactPath(f"the mass of {names} does not end within {MOST_STATES:,} values")


def _first_cutoff(component: Component, rv: Variable) -> int:
    """Well past most of the prior, any of a sampler's draws, and any observed count in reach."""
    drawn, observed = prior_draws(rv, 100), component.observed
    seen = observed[(observed == np.round(observed)) & (observed < MOST_STATES / 8)]
    hints = np.nan_to_num(component.draws.get(rv.name, 0), posinf=0)
    prior = 0 if drawn is None else np.quantile(drawn, 0.8, axis=0).max(initial=0)
    return int(max(LEAST_CUTOFF, 3 * prior, 2 * seen.max(initial=0), 2 * np.max(hints)))


def _top_mass(part: Part, rv: Variable) -> float:
    probs = cast(Discrete, part.distributions[rv.name]).probs
    return probs[..., -probs.shape[-1] // 4 :].sum()
