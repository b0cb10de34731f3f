"""Unbounded counts, cut off where their posterior has next to no mass left."""

from collections.abc import Iterator, Mapping
from contextlib import suppress
from dataclasses import replace
from typing import cast

import numpy as np
import pymc as pm
from pytensor.graph import Variable
from pytensor.graph.traversal import ancestors

from bayesppl.analytic.quadrature.integral import Nodes
from bayesppl.core.errors import BayesPPLError, ImpossibleEvidence, NoExactPath
from bayesppl.core.inputs import Array
from bayesppl.core.text import listing
from bayesppl.distributions.discrete import Discrete
from bayesppl.distributions.parts import ConditionalPairs, Draws, Joint, Part
from bayesppl.families.user_model.component import Component, SearchedPart
from bayesppl.families.user_model.solvers import solve_component
from bayesppl.families.user_model.summing.discretes import MOST_JOINT_STATES, SummedDiscretes
from bayesppl.pymc_graph.forward import simulate
from bayesppl.pymc_graph.reader import Unreadable, family
from bayesppl.pymc_graph.supports import MOST_STATES, finite_support, is_unbounded_count

LEAST_CUTOFF = 32
MOST_SURVEYED = 100  # elements and observations
PRIOR_DRAWS, MOST_DRAWN_ELEMENTS = 4000, 5000
MOST_IMPOSSIBLE = 4  # doublings that are tried while no count makes the data possible
# In the highest quarter of the values that are kept. It bounds the mass beyond them, if the
# posterior falls off at least geometrically, as a log-concave one does.
MOST_TOP_MASS = 1e-10


class CutOffPart(SearchedPart):
    """Another part, whose counts end at the `cutoffs`."""

    def __init__(self, part: Part, cutoffs: Mapping[str, int]) -> None:
        self.part, self.cutoffs = part, cutoffs
        self.distributions, self.log_evidence = part.distributions, part.log_evidence
        ends = listing(f"{name} at {cutoff:,}" for name, cutoff in cutoffs.items())
        self.method = f"{part.method}, cutting off {ends}"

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
    try:
        cutoffs, short, impossible = _first_cutoffs(component, counts), counts, 0
    except Unreadable as error:
        return NoExactPath(f"no cutoff can be set for {listing(x.name for x in counts)}: {error}")
    cutoffs = {
        rv: max(cutoff, _last_with_mass(component, counts)) for rv, cutoff in cutoffs.items()
    }
    while max(cutoffs.values()) < MOST_STATES:
        try:
            part = solve_component(replace(component, cutoffs=cutoffs))
        except ImpossibleEvidence:  # perhaps only below these cutoffs
            if (impossible := impossible + 1) > MOST_IMPOSSIBLE:
                return NoExactPath(
                    f"the observations are impossible at counts up to {max(cutoffs.values()):,}"
                )
            short = counts
        else:
            if not isinstance(part, Part):
                return part
            if not (short := [rv for rv in counts if not _top_mass(part, rv) < MOST_TOP_MASS]):
                return CutOffPart(part, {rv.name: cutoff for rv, cutoff in cutoffs.items()})
        cutoffs = cutoffs | {rv: 2 * cutoffs[rv] for rv in short}
    names = listing(rv.name for rv in short)
    return NoExactPath(f"the mass of {names} does not end within {MOST_STATES:,} values")


def _first_cutoffs(component: Component, counts: list[Variable]) -> dict[Variable, int]:
    """Well past the prior, any of a sampler's draws, and any observation in reach.

    Half of the prior's draws take the states of a switch alike, however rare some are.
    """
    reader, rng, observed = component.reader, np.random.default_rng(0), component.observed
    seen = observed[observed < MOST_STATES / 8].max(initial=0)
    above, drawn, half = {*ancestors(counts)}, dict[Variable, Array](), PRIOR_DRAWS // 2
    variables = [rv for rv in component.variables if rv in above]
    if sum(map(reader.size, variables)) > MOST_DRAWN_ELEMENTS:
        raise Unreadable(f"with its parents it has over {MOST_DRAWN_ELEMENTS:,} elements")
    for rv in variables:
        parents = {x: drawn[x] for x in drawn if x in reader.used_by(rv)}
        drawn[rv] = np.array(simulate(reader, rv, parents, PRIOR_DRAWS, rng))
        if family(rv) in (pm.Bernoulli, pm.Categorical):
            drawn[rv][:half] = rng.integers(
                finite_support(reader, rv).card, size=drawn[rv][:half].shape
            )
    hints = {rv: np.nan_to_num(component.draws.get(rv.name, 0), posinf=0) for rv in counts}
    return {
        rv: int(max(LEAST_CUTOFF, 1.5 * drawn[rv].max(initial=0), 2 * seen, 2 * np.max(hints[rv])))
        for rv in counts
    }


def _last_with_mass(component: Component, counts: list[Variable]) -> int:
    """A look at all the values that there is room for, where that is cheap; or else 0."""
    elements = sum(map(component.reader.size, component.variables)) + component.observations
    if component.continuous or len(counts) > 1 or elements > MOST_SURVEYED:
        return 0
    with suppress(Unreadable), np.errstate(all="ignore"):
        summed = SummedDiscretes(replace(component, cutoffs={counts[0]: MOST_JOINT_STATES - 1}), {})
        dist = summed.distributions({}, Nodes.alone())[counts[0].name]
        has_mass = cast(Discrete, dist).probs > MOST_TOP_MASS / 100
        return int(1.4 * np.nonzero(has_mass)[-1].max(initial=0))
    return 0


def _top_mass(part: Part, rv: Variable) -> float:
    probs = cast(Discrete, part.distributions[rv.name]).probs
    return probs[..., -probs.shape[-1] // 4 :].sum()
