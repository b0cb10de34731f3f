"""A few continuous parameters by quadrature, with all else summed out at each point."""

import math
from collections.abc import Mapping
from itertools import accumulate

import numpy as np
import pymc as pm
from pytensor.graph import Variable

from bayesppl.analytic.quadrature.grid import integrate_around
from bayesppl.analytic.quadrature.modes import Peak, find_peaks
from bayesppl.analytic.quadrature.search import check_dies_away, search
from bayesppl.core.errors import NoExactPath
from bayesppl.core.inputs import Array
from bayesppl.distributions.discrete import Marginal
from bayesppl.distributions.parts import Draws, Part
from bayesppl.distributions.tabulated import Bounds, Tabulated
from bayesppl.families.user_model.component import Component
from bayesppl.families.user_model.summed import SummedOut
from bayesppl.pymc_graph.density import bounds_of
from bayesppl.pymc_graph.reader import Reader, Values, prior_draws

MIXTURE_TOLERANCE = 5e-3  # in standard deviations; it bounds the error of a coarser rule
MOST_MIXTURE_NODES = 30_000
SCAN_VALUES = 2**21  # points × observations, in a first scan along one parameter
SCAN_BUDGET = 400  # further points for each candidate, where the density ripples
MOST_STARTS = 256  # taken from a sampler's draws
LARGEST_GAMMA_ARGUMENT = 1e12  # beyond it a difference of log Gammas is off by over 0.003
BEYOND_FLOATS = "it has mass beyond what floats resolve, so may be improper"


class Coordinates:
    """The elements of some variables as one vector, each unconstrained: on the whole line."""

    def __init__(self, reader: Reader, variables: list[Variable]) -> None:
        self.reader, self.variables = reader, variables
        self.bounds = {rv: bounds_of(reader, rv) for rv in variables}
        *starts, self.size = accumulate(map(reader.size, variables))
        self.places = dict(zip(variables, np.split(np.arange(self.size), starts), strict=True))

    def values(self, points: Array) -> Values:
        """Each variable's values, at points shaped (n, size)."""
        return self.values_and_jacobian(points)[0]

    def values_and_jacobian(self, points: Array) -> tuple[Values, Array]:
        """With the log of the Jacobian."""
        values, jacobian = {}, np.zeros(len(points))
        for rv, at in self.places.items():
            x, slopes = self.bounds[rv].backward(points[:, at])
            values[rv] = x.reshape(-1, *self.reader.shape(rv))
            jacobian += slopes.sum(axis=1)
        return values, jacobian

    def starts(self, draws: Draws) -> Array:
        """Points at some of a sampler's draws, leaving out any on or beyond a bound."""
        if not all(rv.name in draws for rv in self.variables):
            return np.empty((0, self.size))
        columns = (self.bounds[rv].forward(draws[rv.name].astype(float)) for rv in self.variables)
        points = np.hstack([t.reshape(len(t), -1) for t in columns])
        points = points[np.isfinite(points).all(axis=1)]
        return points[:: len(points) // MOST_STARTS + 1]

    def candidates(self, count: int, observed: Array) -> Array:
        """Draws from the prior; points over many scales, for a prior that is flat or wrong; and
        `observed` values, since a location's peak may be narrow and lie at one of them."""
        rng = np.random.default_rng(0)
        points = np.sinh(rng.normal(0, 2.5, (count + count // 4, self.size)))
        for seed, (rv, at) in enumerate(self.places.items()):
            if (drawn := prior_draws(rv, count, seed)) is not None:
                check_no_atoms(rv, drawn)
                t = self.bounds[rv].forward(drawn).reshape(count, -1)
                points[:count, at] = np.where(np.isfinite(t), t, points[:count, at])
        if not len(observed):
            return points
        near_data = points[rng.permutation(len(points))[: count // 4]]
        for rv, at in self.places.items():
            t = self.bounds[rv].forward(rng.choice(observed, (len(near_data), len(at))))
            chosen = np.isfinite(t) & (rng.random(t.shape) < 0.7)
            near_data[:, at] = np.where(chosen, t, near_data[:, at])
        return np.vstack([points, np.unique(near_data, axis=0)])


def check_no_atoms(rv: Variable, drawn: Array | None) -> None:
    """Weighing densities would miss the mass on single values. `drawn` is from the prior."""
    has_atoms = isinstance(rv.owner.op, pm.Censored.rv_type)
    if isinstance(rv.owner.op, pm.SymbolicRandomVariable) and drawn is not None:
        tied = (np.diff(np.sort(drawn, axis=0), axis=0) == 0).mean(axis=0)
        # An element such as a Cholesky factor's zero is constant, and has no coordinate.
        has_atoms |= np.all(tied == 1) or np.any((tied > 0.01) & (tied < 1))
    if has_atoms:
        raise NoExactPath(f"{rv.name} is continuous, yet has mass on single values")


class IntegratedPart(Part):
    """A component's posterior, by quadrature over `coordinates` and with the rest `summed`."""

    def __init__(self, component: Component, coordinates: Coordinates, summed: SummedOut) -> None:
        self.coordinates, self.summed, reader = coordinates, summed, component.reader
        self._gamma_arguments = summed.density.gamma_arguments(coordinates.variables)
        self.peaks, effort = self._search(component)
        if component.may_be_improper:
            check_dies_away(self._logp, max(self.peaks, key=lambda peak: peak.height))
        # Where points are cheap, enough of them to show a bump on the slope of a peak.
        self.quadrature = integrate_around(self._logp, self.peaks, effort // 16)
        self.log_evidence = math.nan if component.has_flat_prior else self.quadrature.log_evidence
        outer = {}
        for rv, at in coordinates.places.items():
            marginals = [self.quadrature.marginal(i, coordinates.bounds[rv]) for i in at]
            outer[rv.name] = Tabulated.stack(marginals, reader.shape(rv), reader.coords(rv))
        self._check_resolved()
        self.distributions = {**outer, **self._summed_distributions()}
        error = max(dist.error for dist in self.distributions.values())
        rest = ", the rest summed out" if len(outer) < len(component.variables) else ""
        self.method = f"quadrature over {', '.join(outer)}{rest} (error about {error:.0e} sd)"

    def _search(self, component: Component) -> tuple[list[Peak], int]:
        """The peaks that hold mass; and about how many points one scan could afford."""
        reader, coordinates = component.reader, self.coordinates
        terms = (x for x in component.terms if x in reader.random and x not in reader.free)
        observed = np.concatenate([np.empty(0), *(reader.constant(x).ravel() for x in terms)])
        count = self.summed.points_per_dimension * coordinates.size
        candidates = coordinates.candidates(count, np.unique(observed[np.isfinite(observed)]))
        candidates = np.vstack([candidates, coordinates.starts(component.draws)])
        if coordinates.size == 1:
            candidates = self._narrow_to_support(candidates)
        affordable = SCAN_VALUES // (len(candidates) * (observed.size + 1))
        density = max(min(affordable, self.summed.most_scan_density), 1)
        return search(self._logp, candidates, count, density, SCAN_BUDGET * count), count * density

    def _check_resolved(self) -> None:
        """Where floats give way the density ends like a cliff, which would pass for a tail."""
        points, weights, *_ = self.quadrature.nodes()
        near_the_end = np.zeros(len(points), dtype=bool)
        for largest in self._gamma_arguments(self.coordinates.values(points)):
            near_the_end |= largest > LARGEST_GAMMA_ARGUMENT / 20
        for rv, at in self.coordinates.places.items():
            low, high = self.coordinates.bounds[rv].resolved
            near_the_end |= ((points[:, at] < low) | (points[:, at] > high)).any(axis=1)
        if weights @ near_the_end > 1e-5:
            raise NoExactPath(BEYOND_FLOATS)

    def overlooks(self, draws: Draws) -> bool:
        """Whether these draws lead to a peak that holds mass, and that the search did not find."""
        try:
            peaks = find_peaks(self._logp, self.coordinates.starts(draws), self.peaks)
        except NoExactPath:  # they climb above the known peaks, and find no top
            return True
        return any(all(peak is not known for known in self.peaks) for peak in peaks)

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
                if self._logp(np.array([[edge]]))[0] > heights.max() - 30:
                    ends[side] = float(bounds.backward(edge)[0])
        narrowed = self.coordinates.bounds[rv] = Bounds(*ends)
        if narrowed == bounds:
            return candidates
        moved = narrowed.forward(bounds.backward(candidates)[0])
        return np.append(moved[np.isfinite(moved)], 0)[:, None]

    def _summed_distributions(self) -> Mapping[str, Marginal]:
        """One that is narrow given the parameters needs closer nodes than the integral does."""
        quadrature = self.quadrature
        while True:
            nodes = quadrature.nodes()
            dists = self.summed.distributions(self.coordinates.values(nodes.points), nodes)
            worst = max(dists, key=lambda name: dists[name].error, default="")
            if not dists or dists[worst].error < MIXTURE_TOLERANCE:
                return dists
            if len(nodes.points) * 2**self.coordinates.size > MOST_MIXTURE_NODES:
                raise NoExactPath(f"the distribution of {worst} did not converge")
            quadrature = quadrature.refined(self._logp, range(self.coordinates.size))

    def _logp(self, points: Array) -> Array:
        values, jacobian = self.coordinates.values_and_jacobian(points)
        logs = self.summed.log_marginal(values) + jacobian
        # Rounding could pass for a peak there, and even look smooth.
        for largest in self._gamma_arguments(values):
            logs[largest > LARGEST_GAMMA_ARGUMENT] = -np.inf
        return logs

    def draw(self, size: int, rng: np.random.Generator) -> Draws:
        values = self.coordinates.values(self.quadrature.draw(self._logp, size, rng))
        return {rv.name: x for rv, x in values.items()} | dict(self.summed.draw(values, rng))
