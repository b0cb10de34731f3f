"""A few continuous parameters by quadrature, with all else summed out at each point."""

import math
from collections.abc import Mapping
from contextlib import suppress
from dataclasses import replace

import numpy as np
from pytensor.graph import Variable

from bayesppl.analytic.quadrature.functions import Scatter
from bayesppl.analytic.quadrature.integral import Nodes, integrate_around
from bayesppl.analytic.quadrature.mixtures import MOST_ERROR, RoughMixture
from bayesppl.analytic.quadrature.modes import NO_DENSITY, Peak, find_peaks
from bayesppl.analytic.quadrature.search import check_dies_away, search
from bayesppl.core.errors import NoExactPath
from bayesppl.core.inputs import Array
from bayesppl.distributions.discrete import Marginal
from bayesppl.distributions.parts import Draws
from bayesppl.distributions.tabulated import Bounds, Tabulated
from bayesppl.families.user_model.collapsed import Collapsed
from bayesppl.families.user_model.component import Component, SearchedPart
from bayesppl.families.user_model.coordinates import Coordinates
from bayesppl.families.user_model.summing.base import SummedOut
from bayesppl.pymc_graph.density import default_bounds
from bayesppl.pymc_graph.reader import Unreadable

MOST_MIXTURE_NODES = 100_000
SCAN_VALUES = 2**21  # points × observations, in a first scan along one parameter
SCAN_BUDGET = 400  # further points for each candidate, where the density ripples
MOST_STARTS = 256  # taken from a sampler's draws
EXPECTED_POINTS = {1: 1500, 2: 6000, 3: 30_000, 4: 250_000}  # by the number of parameters


class SummedPart(SearchedPart):
    """A component's posterior where every variable is summed out."""

    def __init__(self, component: Component, summed: SummedOut, method: str) -> None:
        self.summed, (log_evidence,) = summed, summed.log_marginal({})
        if log_evidence == -np.inf:
            raise NoExactPath(NO_DENSITY)
        self.log_evidence = math.nan if component.has_flat_prior else float(log_evidence)
        nodes = Nodes.alone(summed.confirm({}, np.ones(1)))
        self.distributions = summed.distributions({}, nodes)
        error = max(dist.error for dist in self.distributions.values())
        self.method = f"{method} (error about {error:.0e} sd)" if error else method

    def overlooks(self, draws: Draws) -> bool:
        return self.summed.overlooks(draws)

    def draw(self, size: int, rng: np.random.Generator) -> Draws:
        return self.summed.draw({}, size, rng)


class IntegratedPart(SearchedPart):
    """A component's posterior, by quadrature over `coordinates` and with the rest `summed`."""

    def __init__(
        self, component: Component, coordinates: Coordinates, summed: SummedOut, most_work: float
    ) -> None:
        self.coordinates, self.summed = coordinates, summed
        self._logp = Collapsed(coordinates, summed)
        with self._logp.working("Quadrature", EXPECTED_POINTS[coordinates.size], most_work):
            self.peaks, effort = self._search(component)
            highest = max(self.peaks, key=lambda peak: peak.height)
            if component.may_be_improper:
                check_dies_away(self._logp, highest)
            # To fail early, since a grid is refined at length on a density that is wrong.
            top, sds = highest.centre[None], np.linalg.norm(highest.basis, axis=1)
            self._logp.check_cliffs(top, np.ones(1), sds)
            summed.confirm(coordinates.values(top), np.ones(1))
            # Where points are cheap, enough of them to show a bump on the slope of a peak.
            quadrature = integrate_around(self._logp, self.peaks, effort // 16)
            error = self._logp.confirm(*quadrature.nodes()[:2], most_unresolved=1e-5)
            self.quadrature = quadrature._replace(error=max(error, quadrature.error))
            self.distributions = {**self._outer_distributions(), **self._summed_distributions()}
        self.log_evidence = math.nan if component.has_flat_prior else quadrature.log_evidence
        error = max(dist.error for dist in self.distributions.values())
        names = ", ".join(rv.name for rv in coordinates.variables)
        rest = ", the rest summed out" * bool(summed.variables)
        self.method = f"quadrature over {names}{rest} (error about {error:.0e} sd)"

    def _search(self, component: Component) -> tuple[list[Peak], int]:
        """The peaks that hold mass; and about how many points one scan could afford."""
        count = self.summed.points_per_dimension * self.coordinates.size
        candidates = self._candidates(count, component.observed)
        candidates = np.vstack([candidates, self._starts(component.draws)])
        if self.coordinates.size == 1 and self.coordinates.bounds:
            candidates = self._narrow_to_support(candidates)
        affordable = SCAN_VALUES // (len(candidates) * (component.observations + 1))
        density = max(min(affordable, self.summed.most_scan_density), 1)
        return search(self._logp, candidates, count, density, SCAN_BUDGET * count), count * density

    def _candidates(self, count: int, observed: Array) -> Array:
        """Draws from the prior; points over many scales, for a prior that is flat or wrong; and
        `observed` values, since a location's peak may be narrow and lie at one of them."""
        rng, coordinates = np.random.default_rng(0), self.coordinates
        points = np.sinh(rng.normal(0, 2.5, (count + count // 4, coordinates.size)))
        points[:count] = coordinates.from_prior(points[:count])
        if not len(observed):
            return points
        near_data = points[rng.permutation(len(points))[: count // 4]]
        shapes = {rv: (len(near_data), *coordinates.reader.shape(rv)) for rv in coordinates.places}
        values = {rv: rng.choice(observed, shape) for rv, shape in shapes.items()}
        t = coordinates.points(values)
        near_data = np.where(np.isfinite(t) & (rng.random(t.shape) < 0.7), t, near_data)
        return np.vstack([points, np.unique(near_data, axis=0)])

    def _starts(self, draws: Draws) -> Array:
        points = self.coordinates.points_at(draws)
        return points[:: len(points) // MOST_STARTS + 1]

    def overlooks(self, draws: Draws) -> bool:
        """Whether these draws lead to a peak that holds mass, and that the search did not find."""
        try:
            peaks = find_peaks(self._logp, self._starts(draws), self.peaks)
        except NoExactPath:  # they climb above the known peaks, and find no top
            return True
        is_new = any(all(peak is not known for known in self.peaks) for peak in peaks)
        return is_new or self.summed.overlooks(draws)

    def _narrow_to_support(self, candidates: Array) -> Array:
        """Where a lone parameter's density ends in a cliff, makes that its bound."""
        ((rv, bounds),) = self.coordinates.bounds.items()
        t = np.sort(candidates[np.abs(bounds.backward(candidates)[1]) < 30])
        heights = self._logp(t[:, None])
        if not len(inside := np.flatnonzero(np.isfinite(heights))):
            return candidates
        ends = list(bounds)
        for side, near, far in (0, inside[0], inside[0] - 1), (1, inside[-1], inside[-1] + 1):
            if 0 <= far < len(t):
                edge, beyond = t[near], t[far]
                for _ in range(12):
                    steps = np.linspace(edge, beyond, 33)
                    last = np.argmin(np.isfinite(self._logp(steps[:, None]))) - 1
                    edge, beyond = steps[last], steps[last + 1]
                self._logp.check_edges(
                    np.array([[edge]]), np.array([[beyond]]), t[[heights.argmax()], None]
                )
                if self._logp(np.array([[edge]]))[0] > heights.max() - 30:
                    ends[side] = float(bounds.backward(edge)[0])
        if (narrowed := Bounds(*ends)) == bounds:
            return candidates
        self.coordinates.bounds[rv] = narrowed
        self._logp.forget_zeros()
        moved = narrowed.forward(bounds.backward(candidates)[0])
        return np.append(moved[np.isfinite(moved)], 0)[:, None]

    def _outer_distributions(self) -> Mapping[str, Marginal]:
        coordinates, reader, dists = self.coordinates, self.coordinates.reader, {}
        for rv, bounds in coordinates.bounds.items():
            marginals = [self.quadrature.marginal(i, bounds) for i in coordinates.places[rv]]
            dists[rv.name] = Tabulated.stack(marginals, reader.shape(rv), reader.coords(rv))
        if others := [rv for rv in coordinates.variables if rv not in coordinates.bounds]:
            scatter = Scatter(self.quadrature)
            dists |= {rv.name: self._scattered(scatter, rv) for rv in others}
        if rough := [name for name, dist in dists.items() if not dist.error < MOST_ERROR]:
            raise RoughMixture(rough[0])
        return {rv.name: dists[rv.name] for rv in coordinates.variables}

    def _scattered(self, scatter: Scatter, rv: Variable) -> Tabulated:
        reader, support = self.coordinates.reader, Bounds()
        with suppress(Unreadable):
            support = default_bounds(reader, rv)
        dist = scatter.distribution(lambda points: self.coordinates.values(points)[rv], support)
        return replace(dist, coords=reader.coords(rv))

    def _summed_distributions(self) -> Mapping[str, Marginal]:
        """One that is narrow given the parameters needs closer nodes than the integral does."""
        quadrature, size = self.quadrature, self.coordinates.size
        while True:
            nodes = quadrature.nodes()
            try:
                return self.summed.distributions(self.coordinates.values(nodes.points), nodes)
            except RoughMixture:
                if len(nodes.points) * 2**size > MOST_MIXTURE_NODES:
                    raise
            quadrature = quadrature.refined(self._logp, range(size))

    def draw(self, size: int, rng: np.random.Generator) -> Draws:
        return self._logp.draws_at(self.quadrature.draw(size, rng), rng)
