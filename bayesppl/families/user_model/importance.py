"""More continuous parameters than quadrature takes, by importance sampling."""

import math
from collections.abc import Callable, Iterator

import numpy as np
from pytensor.graph import Variable

from bayesppl.analytic.importance.census import CLIMBS_AT_ONCE, census
from bayesppl.analytic.importance.sampling import (
    Errors,
    errors,
    importance_sample,
    resampled,
    thinned,
)
from bayesppl.analytic.quadrature.integral import Nodes
from bayesppl.analytic.quadrature.search import Rugged, check_dies_away
from bayesppl.core.errors import BayesPPLError, Improper, NoExactPath
from bayesppl.core.inputs import Array
from bayesppl.distributions.discrete import Marginal
from bayesppl.distributions.parts import Basis, Draws
from bayesppl.distributions.resampled import MOST_VARIANCE_ERROR, Resampled, tail_shapes
from bayesppl.families.user_model.collapsed import Collapsed
from bayesppl.families.user_model.component import Component, SearchedPart
from bayesppl.families.user_model.coordinates import Coordinates
from bayesppl.families.user_model.summing.base import SummedOut
from bayesppl.families.user_model.summing.conjugates import SummedConjugates
from bayesppl.families.user_model.summing.discretes import SummedDiscretes
from bayesppl.families.user_model.summing.elements import SummedElements, separable
from bayesppl.pymc_graph.reader import Values

MOST_DIMENSIONS = 40
MOST_SUMMED_ELEMENTS = 2000  # that are continuous, since each keeps its draws
MOST_WORK = 6e10  # a minute or two
CANDIDATES = 256  # from the prior, and as many again over many scales
KEPT_DRAWS = 16_000
CONFIRMED_POINTS = 2000
MOST_HINTS = 8
ELEMENTS_AT_ONCE = 64

Summation = Callable[[Values], SummedOut]  # from one point of the other variables


def by_importance(component: Component) -> "ImportancePart":
    """With the first way of summing variables out that passes; or else the first refusal."""
    reader, refusals = component.reader, []
    for inner, summation in _summations(component):
        outer = [rv for rv in component.continuous if rv not in inner]
        if not outer or sum(map(reader.size, inner)) > MOST_SUMMED_ELEMENTS:
            continue
        try:
            if (elements := sum(map(reader.size, outer))) > 2 * MOST_DIMENSIONS:
                raise NoExactPath(_too_many(elements))
            if not 0 < (space := Coordinates(reader, outer)).size <= MOST_DIMENSIONS:
                raise NoExactPath(_too_many(space.size))
            return ImportancePart(component, Collapsed(space, summation(space.start)))
        except (Improper, Rugged):
            raise
        except BayesPPLError as error:
            refusals.append(error)
    raise refusals[0]


def _summations(component: Component) -> Iterator[tuple[list[Variable], Summation]]:
    """Each with the continuous variables that it sums out. They come in the order of their cost."""
    if component.discrete:
        yield [], lambda start: SummedDiscretes(component, start)
        return
    conjugate, size = component.conjugacy.variables, component.reader.size
    if 2 * sum(map(size, conjugate)) >= sum(map(size, component.variables)):
        yield conjugate, lambda start: SummedConjugates(component, start)
    yield [], lambda _: SummedOut(component)
    if inner := separable(component):
        yield inner, lambda start: SummedElements(component, inner, start)


class ImportancePart(SearchedPart):
    """A component's posterior, from weighted draws."""

    basis, log_evidence = Basis.IMPORTANCE, math.nan

    def __init__(self, component: Component, logp: Collapsed) -> None:
        self._logp, self.space, self.summed = logp, logp.coordinates, logp.summed
        candidates, d = self._candidates(), self.space.size
        expected = 20 * CLIMBS_AT_ONCE * d * (d + 1) + 40_000
        with logp.working("Importance sampling", expected, MOST_WORK):
            hints = self._hints(component.draws)
            peaks = census(logp, candidates, hints)
            if component.may_be_improper:
                highest = max(peaks, key=lambda peak: peak.height)
                check_dies_away(logp, highest, [*self.space.places.values()])
            # Seeded by name, or two parts that are alike would move in lockstep.
            rng = np.random.default_rng(list(self.space.variables[0].name.encode()))
            self.sample = sample = importance_sample(logp, peaks, hints, rng)
        self.kept = resampled(sample.weights, KEPT_DRAWS)
        self.distributions = self._distributions(component, rng)
        self.error = max(dist.error for dist in self.distributions.values())
        summed = ", discrete variables" if component.discrete else ", some variables"
        self.method = (
            f"importance sampling{f'{summed} summed out' * bool(self.summed.variables)} "
            f"(Pareto k {sample.pareto_k:.2f}, ESS {sample.ess:,.0f}, error {self.error:.3f} sd)"
        )

    def _candidates(self) -> Array:
        """Draws from the prior, and points over many scales for a prior that is flat or wrong."""
        rng = np.random.default_rng(0)
        scales = rng.choice([0.7, 2], (2 * CANDIDATES, 1))
        points = np.sinh(scales * rng.standard_normal((2 * CANDIDATES, self.space.size)))
        points[:CANDIDATES] = self.space.from_prior(points[:CANDIDATES])
        return points

    def _hints(self, draws: Draws) -> Array:
        """A few of a sampler's draws, each as far as can be from those before it."""
        points, chosen = self.space.points_at(draws), [0]
        if not len(points):
            return points
        scaled, gaps = points / (points.std(axis=0) + 1e-300), np.inf
        while len(chosen) < MOST_HINTS:
            gaps = np.minimum(gaps, ((scaled - scaled[chosen[-1]]) ** 2).sum(axis=1))
            chosen.append(gaps.argmax())
        return points[np.unique(chosen)]

    def _distributions(self, component: Component, rng: np.random.Generator) -> dict[str, Marginal]:
        at, counts = np.unique(self.kept, return_counts=True)
        points, weights = self.sample.points[at], counts / KEPT_DRAWS
        some, shares = thinned(weights, CONFIRMED_POINTS)
        self._logp.confirm(points[some], shares, most_unresolved=3e-4)
        values = self.space.values(points)
        # A draw of the others, given each point, makes it a weighted draw of them all.
        drawn = {} if component.discrete else self.summed.draw(values, 1, rng)
        dists: dict[str, Marginal] = {
            rv.name: self._resampled(rv, values[rv] if rv in values else drawn[rv.name], counts)
            for rv in component.continuous
        }
        if component.discrete:
            error = max(dist.error for dist in dists.values())
            dists |= self.summed.distributions(values, Nodes.of(points, weights, error))
        return dists

    def _resampled(self, rv: Variable, values: Array, counts: Array) -> Resampled:
        columns, sample = values.reshape(len(values), -1), self.sample
        pieces = np.split(columns, range(ELEMENTS_AT_ONCE, columns.shape[1], ELEMENTS_AT_ONCE), 1)
        found = Errors(*np.hstack([errors(x, counts / KEPT_DRAWS) for x in pieces]))
        means = found.mean[found.relative <= MOST_VARIANCE_ERROR["mean"]]
        variances = found.variance[found.relative <= MOST_VARIANCE_ERROR["var"]]
        return Resampled(
            np.arange(columns.shape[1]).reshape(values.shape[1:]),
            ordered := np.sort(columns.repeat(counts, axis=0).T),
            found.relative,
            tail_shapes(ordered),
            sample.pareto_k,
            float(sample.ess),
            coords=self.space.reader.coords(rv),
            error=float(max(sample.ess**-0.5, *found.ranks, *means, *variances)),
        )

    def overlooks(self, draws: Draws) -> bool:
        """Whether some of these draws would outweigh any of ours: the density decides that."""
        points = self.space.points_at(draws)
        if not len(points := points[:: len(points) // 2000 + 1]):
            return False
        ratios = self._logp(points) - self.sample.proposal.logpdf(points)
        outweighed = np.mean(ratios > self.sample.log_ratios.max()) > 1e-3
        return outweighed or self.summed.overlooks(draws)

    def draw(self, size: int, rng: np.random.Generator) -> Draws:
        """Evenly through the weighted points, so that any repeats stand side by side."""
        chosen = ((np.arange(size) + rng.random()) * KEPT_DRAWS / size).astype(int)
        points = self.sample.points[np.roll(self.kept[chosen], rng.integers(size))]
        return self._logp.draws_at(points, rng)


def _too_many(count: int) -> str:
    return f"it takes 1 to {MOST_DIMENSIONS} continuous parameters, and there are {count:,}"
