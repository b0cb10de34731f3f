"""Variables with a closed form at each value of the others."""

from collections.abc import Iterator, Mapping
from dataclasses import replace
from functools import partial
from typing import cast

import numpy as np

from bayesppl.analytic.importance.sampling import thinned
from bayesppl.analytic.linear_gaussian import DenseRoots, Gaussians, LinearGaussian, SparseGaussian
from bayesppl.analytic.quadrature.integral import Nodes
from bayesppl.analytic.quadrature.mixtures import mixed_distribution
from bayesppl.core.errors import Improper, NoExactPath
from bayesppl.core.inputs import Array
from bayesppl.distributions.base import Continuous
from bayesppl.distributions.discrete import Marginal
from bayesppl.distributions.normal import Normal
from bayesppl.distributions.parts import Draws, Part
from bayesppl.families.user_model.component import Component
from bayesppl.families.user_model.confirm import MISMATCH, POINTS, constant_gap, typical
from bayesppl.families.user_model.summing.base import SummedOut, check_kept, joined
from bayesppl.families.user_model.summing.normals import LinearNormals
from bayesppl.families.user_model.summing.updates import Update
from bayesppl.pymc_graph.reader import Unreadable, Values, count_points, some_points

VALUES_AT_ONCE = 2**20
CONFIRMED_POINTS = 256
INWARDS = 0.75  # of the way to a draw, so that a point to confirm at does not round onto a bound


class _Conditional:
    """The posterior of the conjugate variables at some points, which lie along the first axis."""

    def __init__(self, summed: "SummedConjugates", outer: Values) -> None:
        self.parts = {update.rv: update.given(outer) for update in summed.updates}
        self.normals = summed.normals
        self.gaussians = cast(Gaussians, self.normals and self.normals.given(outer))

    def towards_draws(
        self, share: float, each: int, rng: np.random.Generator
    ) -> tuple[Values, Array]:
        """Values that lie a `share` of the way from the middle to a draw, so many for each point;
        and the log density at them. Both are shaped (point, each, ...)."""
        values, logs = {}, 0
        for rv, part in self.parts.items():
            x = part.draw(each, rng)[rv.name] if share else np.zeros(1)
            if share < 1:
                x = share * x + (1 - share) * typical(part.distributions[rv.name])[None]
            values[rv] = x.swapaxes(0, 1)
            if share < 1:
                logs += np.transpose([part.log_density({rv.name: one}) for one in x])
        if self.normals:
            count, unknowns = len(self.gaussians.proper), self.normals.unknowns
            shape = count, each, unknowns.size
            u, heights = self.gaussians.at(
                share * rng.standard_normal(shape) if share else np.zeros(shape)
            )
            flat = unknowns.values(u.reshape(count * each, -1))
            values |= {rv: x.reshape(count, each, *x.shape[1:]) for rv, x in flat.items()}
            logs += heights - unknowns.log_volume
        return values, logs

    def distributions(self) -> dict[str, Continuous]:
        dists = {
            rv.name: cast(Continuous, x.distributions[rv.name]) for rv, x in self.parts.items()
        }
        if self.normals:
            unknowns = self.normals.unknowns
            sds = unknowns.split(np.sqrt(self.gaussians.roots.variances(unknowns.basis)))
            means = unknowns.values(self.gaussians.mean)
            dists |= {rv.name: Normal.unchecked(means[rv], sds[rv]) for rv in means}
        return dists


class SummedConjugates(SummedOut):
    """p(outer) = p(outer, x) / p(x | outer) at any x, so the model's own density serves."""

    points_per_dimension, most_scan_density = 192, 1

    def __init__(self, component: Component, start: Values) -> None:
        """`start` is one ordinary point of the other variables."""
        super().__init__(component)
        self.variables = (conjugacy := component.conjugacy).variables
        self._has_flat_prior = component.has_flat_prior
        self.updates, self.normals = [Update(conjugacy, rv) for rv in conjugacy.rules], None
        if conjugacy.normals:
            with np.errstate(all="ignore"):
                noises = conjugacy.normal_noises()
                self.normals = LinearNormals(self.reader, conjugacy.normals, noises, start)
        values = (term.value.at(start).size for x in self.updates for term in x.terms)
        self._footprint = 1 + sum(values) + sum(map(self.reader.size, conjugacy.rules))

    @property
    def work_done(self) -> float:
        return 2 * self.density.work_done + (self.normals.work_done if self.normals else 0)

    def _given(self, outer: Values, each: int = 1) -> Iterator[tuple[Values, _Conditional]]:
        """For as many of the points at a time as stay in the cache."""
        start, total = 0, count_points(outer)
        while start < total:
            footprint = self._footprint + (self.normals.footprint if self.normals else 0)
            some = some_points(
                outer, slice(start, start + VALUES_AT_ONCE // (each * footprint) + 1)
            )
            start += count_points(some)
            yield some, _Conditional(self, some)

    def _gaps(self, outer: Values, shares: tuple[float, ...]) -> Array:
        """The model's log density less the conditional one, shaped (share, point)."""
        rng, gaps = np.random.default_rng(0) if any(shares) else None, []
        with np.errstate(all="ignore"):
            for some, conditional in self._given(outer):
                for share in shares:
                    values, logs = conditional.towards_draws(share, 1, rng)
                    inner = {rv: x[:, 0] for rv, x in values.items()}
                    gaps.append(self.density({**inner, **some}) - logs[:, 0])
        return np.array([np.concatenate(gaps[i :: len(shares)]) for i in range(len(shares))])

    def log_marginal(self, outer: Values) -> Array:
        (logs,) = self._gaps(outer, (0,))
        return np.where(np.isfinite(logs), logs, -np.inf)

    def confirm(self, outer: Values, weights: Array) -> float:
        some, weights = thinned(weights, CONFIRMED_POINTS)
        middle, moved = self._gaps(some_points(outer, some), (0, INWARDS))
        with np.errstate(invalid="ignore"):
            error = weights @ np.fmin(np.abs(moved - middle), 1)
        if not error < 1e-4 + 1e-7 * (weights @ np.abs(middle)):
            raise Unreadable(MISMATCH)
        return 0.0

    def closed_form(self) -> tuple[list[Part], float]:
        """Where there is no other variable: the parts, and the log evidence that confirms them."""
        with np.errstate(all="ignore"):
            conditional = _Conditional(self, {})
            parts = [update.alone() for update in self.updates]
            values, logs = conditional.towards_draws(INWARDS, POINTS, np.random.default_rng(0))
        if self.normals and not conditional.gaussians.proper.all():
            # Gaussians can take any value, so the density at 0 tells if the data are impossible.
            zeros = {rv: np.zeros(values[rv].shape) for rv in self.normals.unknowns.shapes}
            constant_gap(
                self.density, {rv: x[0, :1] for rv, x in {**values, **zeros}.items()}, np.zeros(1)
            )
            if self._has_flat_prior:
                raise Improper("the data leave some of its flat directions open, so it is improper")
            raise NoExactPath("its Gaussian elements are tied more closely than floats resolve")
        log_evidence = constant_gap(self.density, {rv: x[0] for rv, x in values.items()}, logs[0])
        if self.normals:
            unknowns, gaussians = self.normals.unknowns, conditional.gaussians
            shapes = {rv.name: (x, self.reader.coords(rv)) for rv, x in unknowns.shapes.items()}
            if isinstance(gaussians.roots, DenseRoots):
                parts.append(LinearGaussian(shapes, gaussians.roots, unknowns.basis))
            else:
                parts.append(SparseGaussian(shapes, gaussians, unknowns.basis))
        return parts, log_evidence

    def distributions(self, outer: Values, nodes: Nodes) -> Mapping[str, Marginal]:
        check_kept(len(nodes.weights), 2 * sum(map(self.reader.size, self.variables)))
        with np.errstate(all="ignore"):
            batches = [conditional.distributions() for _, conditional in self._given(outer)]
        dists = dict[str, Marginal]()
        for rv in self.variables:
            first, shape = batches[0][rv.name], self.reader.shape(rv)
            columns = ([getattr(x[rv.name], name) for x in batches] for name in first.parameters)
            values = [np.concatenate(x).reshape(len(nodes.weights), -1) for x in columns]
            dist = mixed_distribution(rv.name, partial(_element, type(first), values), shape, nodes)
            dists[rv.name] = replace(dist, coords=self.reader.coords(rv))
        return dists

    def draw(self, outer: Values, each: int, rng: np.random.Generator) -> Draws:
        with np.errstate(all="ignore"):
            drawn = [x.towards_draws(1, each, rng)[0] for _, x in self._given(outer, each)]
        return joined([{rv.name: np.concatenate(x) for rv, x in one.items()} for one in drawn])


def _element(family: type, parameters: list[Array], element: int) -> Continuous:
    return family.unchecked(*(x[:, element] for x in parameters))  # type: ignore[attr-defined]
