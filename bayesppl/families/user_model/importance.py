"""More continuous parameters than quadrature takes, by importance sampling."""

import math

import numpy as np
from pytensor.graph import Variable

from bayesppl.analytic.importance.census import CLIMBS_AT_ONCE, census
from bayesppl.analytic.importance.sampling import errors, importance_sample, resampled
from bayesppl.analytic.quadrature.grid import Nodes
from bayesppl.analytic.quadrature.search import check_dies_away
from bayesppl.core.errors import NoExactPath
from bayesppl.core.inputs import Array
from bayesppl.core.progress import progress
from bayesppl.distributions.discrete import Marginal
from bayesppl.distributions.parts import Basis, Draws, Part
from bayesppl.distributions.resampled import MOST_VARIANCE_ERROR, Resampled, tail_shapes
from bayesppl.families.user_model.component import Component
from bayesppl.families.user_model.integrated import (
    BEYOND_FLOATS,
    LARGEST_GAMMA_ARGUMENT,
    check_no_atoms,
)
from bayesppl.families.user_model.summed import NothingSummed, SummedDiscretes, SummedOut
from bayesppl.pymc_graph.reader import Values, prior_draws
from bayesppl.pymc_graph.unconstrained import Unconstrained

MOST_DIMENSIONS = 40
MOST_WORK = 6e10  # a minute or two
CANDIDATES = 256  # from the prior, and as many again over many scales
KEPT_DRAWS = 16_000
MOST_HINTS = 8


class ImportancePart(Part):
    """A component's posterior, from weighted draws, with its discrete variables summed out."""

    basis, log_evidence = Basis.IMPORTANCE, math.nan

    def __init__(self, component: Component) -> None:
        reader, self.variables = component.reader, component.continuous
        if (elements := sum(map(reader.size, self.variables))) > 2 * MOST_DIMENSIONS:
            raise NoExactPath(_too_many(elements))
        self.space = space = Unconstrained(reader, self.variables)
        if not 0 < space.size <= MOST_DIMENSIONS:
            raise NoExactPath(_too_many(space.size))
        candidates = self._candidates()
        self.summed: SummedOut = (
            SummedDiscretes(component, self._values(candidates[-1:]))
            if component.discrete
            else NothingSummed(component)
        )
        self._gamma_arguments = self.summed.density.gamma_arguments(self.variables)
        with progress("Importance sampling", "points") as self._bar:
            self._check_affordable(candidates[-4:])
            hints = self._hints(component.draws)
            peaks = census(self._logp, candidates, hints)
            if component.may_be_improper:
                highest = max(peaks, key=lambda peak: peak.height)
                check_dies_away(self._logp, highest, [*space.places.values()])
            # Seeded by name, or two parts that are alike would move in lockstep.
            rng = np.random.default_rng(list(self.variables[0].name.encode()))
            self.sample = sample = importance_sample(self._logp, peaks, hints, rng)
        self.kept = resampled(sample.weights, KEPT_DRAWS)
        self._check_resolved(sample.points[np.unique(self.kept)])
        self.distributions = self._distributions()
        self.error = max(dist.error for dist in self.distributions.values())
        self.method = (
            f"importance sampling{', discrete variables summed out' * bool(component.discrete)} "
            f"(Pareto k {sample.pareto_k:.2f}, ESS {sample.ess:,.0f}, error {self.error:.3f} sd)"
        )

    def _values(self, points: Array) -> Values:
        return self.space.values_and_jacobian(points, {})[0]

    def _logp(self, points: Array) -> Array:
        values, jacobian = self.space.values_and_jacobian(points, {})
        with np.errstate(invalid="ignore"):
            logs = self.summed.log_marginal(values) + jacobian
        for largest in self._gamma_arguments(values):  # rounding could pass for a peak there
            logs[largest > LARGEST_GAMMA_ARGUMENT] = -np.inf
        self._bar.update(len(points))
        return np.where(logs < np.inf, logs, -np.inf)

    def _candidates(self) -> Array:
        """Draws from the prior, and points over many scales for a prior that is flat or wrong."""
        rng = np.random.default_rng(0)
        scales = rng.choice([0.7, 2], (2 * CANDIDATES, 1))
        points = np.sinh(scales * rng.standard_normal((2 * CANDIDATES, self.space.size)))
        values = dict(self._values(points[:CANDIDATES]))
        for seed, rv in enumerate(self.variables):
            if (drawn := prior_draws(rv, CANDIDATES, seed)) is not None:
                check_no_atoms(rv, drawn)
                values[rv] = drawn
        from_prior = self.space.points(values)
        points[:CANDIDATES] = np.where(np.isfinite(from_prior), from_prior, points[:CANDIDATES])
        return points

    def _check_affordable(self, points: Array) -> None:
        before, d = self.summed.density.work_done, self.space.size
        self._logp(points)
        expected = 20 * CLIMBS_AT_ONCE * d * (d + 1) + 40_000
        if (self.summed.density.work_done - before) / len(points) * expected > MOST_WORK:
            raise NoExactPath("its density is too costly")

    def _points_at(self, draws: Draws) -> Array:
        """A sampler's draws, but for any on or beyond a bound."""
        if not all(rv.name in draws for rv in self.variables):
            return np.empty((0, self.space.size))
        points = self.space.points({rv: draws[rv.name] for rv in self.variables})
        return points[np.isfinite(points).all(axis=1)]

    def _hints(self, draws: Draws) -> Array:
        """A few of a sampler's draws, each as far as can be from those before it."""
        points, chosen = self._points_at(draws), [0]
        if not len(points):
            return points
        scaled, gaps = points / (points.std(axis=0) + 1e-300), np.inf
        while len(chosen) < MOST_HINTS:
            gaps = np.minimum(gaps, ((scaled - scaled[chosen[-1]]) ** 2).sum(axis=1))
            chosen.append(gaps.argmax())
        return points[np.unique(chosen)]

    def _check_resolved(self, points: Array) -> None:
        """Where floats give way the density ends like a cliff, which would pass for a tail."""
        self.space.confirm_transforms(points[:5], {})
        further = points + np.sign(points) * (np.abs(points) > 20) * 2
        values = self._values(further)
        lost = ~np.isclose(self.space.points(values), further, rtol=1e-6, atol=0.01).all(axis=1)
        for largest in self._gamma_arguments(values):
            lost |= largest > LARGEST_GAMMA_ARGUMENT / 20
        if lost.mean() > 3e-4:
            raise NoExactPath(BEYOND_FLOATS)

    def _distributions(self) -> dict[str, Marginal]:
        at, counts = np.unique(self.kept, return_counts=True)
        points, weights = self.sample.points[at], counts / KEPT_DRAWS
        values, dists = self._values(points), dict[str, Marginal]()
        for rv, x in values.items():
            dists[rv.name] = self._resampled(rv, x, counts)
        error = max(dist.error for dist in dists.values())
        return dists | dict(
            self.summed.distributions(values, Nodes(points, weights, weights, error))
        )

    def _resampled(self, rv: Variable, values: Array, counts: Array) -> Resampled:
        columns, sample = values.reshape(len(values), -1), self.sample
        found = errors(columns, counts / KEPT_DRAWS)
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
        points = self._points_at(draws)
        if not len(points := points[:: len(points) // 2000 + 1]):
            return False
        ratios = self._logp(points) - self.sample.proposal.logpdf(points)
        return np.mean(ratios > self.sample.log_ratios.max()) > 1e-3

    def draw(self, size: int, rng: np.random.Generator) -> Draws:
        """Evenly through the weighted points, so that any repeats stand side by side."""
        chosen = ((np.arange(size) + rng.random()) * KEPT_DRAWS / size).astype(int)
        values = self._values(self.sample.points[np.roll(self.kept[chosen], rng.integers(size))])
        return {rv.name: x for rv, x in values.items()} | dict(self.summed.draw(values, rng))


def _too_many(count: int) -> str:
    return f"it takes 1 to {MOST_DIMENSIONS} continuous parameters, and there are {count:,}"
