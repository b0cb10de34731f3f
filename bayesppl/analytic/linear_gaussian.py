"""Jointly Normal variables, from linear equations with Normal noise.

Each equation c·u + d is standard Normal noise. QR turns them into R u + z, with R triangular, and
keeps twice the digits of the normal equations. The equations may differ from point to point.
"""

import math
from collections.abc import Iterator, Mapping
from functools import cached_property
from typing import NamedTuple

import numpy as np
from scipy import linalg, sparse, special

from bayesppl.analytic.sparse_qr import SparsePlan, SparseRoots
from bayesppl.core.errors import NoExactPath
from bayesppl.core.inputs import Array
from bayesppl.core.memory import check_memory
from bayesppl.core.names import Coords
from bayesppl.distributions.normal import Normal
from bayesppl.distributions.parts import ConditionalPairs, Draws, Part

MOST_DENSE = 2000  # unknowns
MOST_SPARSE_ENTRIES = 2**21  # of R
# Equations × unknowns², up to which dense algebra is quick: at each of many points, and at one.
QUICK_WORK, QUICK_ONCE = 2e4, 1e10


def compressed(rows: Array) -> Array:
    """No more rows than columns, with the same sums of squares."""
    return np.linalg.qr(rows, mode="r")


class DenseRoots(NamedTuple):
    """R and z, at each point."""

    triangles: Array  # (point, unknown, unknown)
    constants: Array

    @property
    def diagonal(self) -> Array:
        return np.diagonal(self.triangles, axis1=1, axis2=2)

    def solve(self, right: Array) -> Array:
        """R⁻¹ right, for `right` shaped (point, case, unknown)."""
        solved = np.array(right)
        for i in reversed(range(right.shape[2])):
            solved[..., i] -= (solved[..., i + 1 :] @ self.triangles[:, i, i + 1 :, None])[..., 0]
            solved[..., i] /= self.triangles[:, i, i, None]
        return solved

    def variances(self, basis: sparse.csr_array) -> Array:
        """Of basis @ u, shaped (point, row of the basis)."""
        spreads = np.linalg.inv(self.triangles)
        return ((basis.toarray() @ spreads) ** 2).sum(axis=2)


class Equations:
    """Equations whose coefficients always stand in the same places: those of `pattern`."""

    def __init__(self, pattern: sparse.csr_array, once: bool) -> None:
        """`once` says that they will be solved at a single point."""
        self.pattern, (count, size) = pattern, pattern.shape
        self.plan, self.work, self.footprint = None, count * size**2 / 2, (count + size) * size
        if size > MOST_DENSE or 2 * self.work > (QUICK_ONCE if once else QUICK_WORK):
            self.plan = SparsePlan.of(pattern, min(size**2 // 5, MOST_SPARSE_ENTRIES))
        if self.plan:
            self.work, self.footprint = self.plan.work, pattern.nnz + len(self.plan.columns)
        elif size > MOST_DENSE:
            raise NoExactPath(
                f"its {size:,} Normal elements are densely joined; the limit is {MOST_DENSE:,}"
            )
        check_memory(32 * self.footprint, f"the equations of {size:,} Normal elements")
        entries = np.ones(pattern.nnz), (np.arange(pattern.nnz), pattern.indices)
        self._by_column = sparse.csr_array(entries, (pattern.nnz, size))

    def solved(self, coefficients: Array, constants: Array) -> "Gaussians":
        """From the values of the pattern's entries and of d, with the points on the first axis."""
        roots: DenseRoots | SparseRoots
        if self.plan:
            roots = SparseRoots.of(self.plan, coefficients, constants)
        else:
            count, size = self.pattern.shape
            rows = np.zeros((len(constants), max(count, size), size + 1))
            at = np.arange(count).repeat(np.diff(self.pattern.indptr)), self.pattern.indices
            rows[:, *at], rows[:, :count, -1] = coefficients, constants
            triangles = compressed(rows)[:, :size]
            roots = DenseRoots(triangles[..., :-1], triangles[..., -1])
        norms = np.sqrt(coefficients**2 @ self._by_column)
        return Gaussians(roots, (np.abs(roots.diagonal) > 1e-12 * norms).all(axis=1))


class Gaussians:
    """The Normal distribution of the unknowns, at each point."""

    def __init__(self, roots: DenseRoots | SparseRoots, proper: Array) -> None:
        """`proper` says where the equations pin every direction down, as far as floats can tell."""
        self.roots, self.proper = roots, proper

    @cached_property
    def mean(self) -> Array:
        return -self.roots.solve(self.roots.constants[:, None])[:, 0]

    def at(self, noise: Array) -> tuple[Array, Array]:
        """The unknowns for noise shaped (point, case, unknown), and their log densities."""
        height = np.log(np.abs(self.roots.diagonal) / np.sqrt(2 * np.pi)).sum(axis=1)
        logs = np.where(self.proper, height, np.nan)[:, None] - (noise**2).sum(axis=2) / 2
        return self.roots.solve(noise - self.roots.constants[:, None]), logs


Shapes = Mapping[
    str, tuple[tuple[int, ...], Coords]
]  # of variables, in the order of a basis's rows


def _marginals(
    shapes: Shapes, mean: Array, sd: Array
) -> tuple[dict[str, Array], dict[str, Normal]]:
    """Each variable's places among the elements, and its distribution."""
    ends = np.cumsum([math.prod(shape) for shape, _ in shapes.values()])
    places = dict(zip(shapes, np.split(np.arange(len(mean)), ends[:-1]), strict=True))
    return places, {
        name: Normal(mean[at].reshape(shape), sd[at].reshape(shape), coords=coords)
        for (name, (shape, coords)), at in zip(shapes.items(), places.values(), strict=True)
    }


class SparseGaussian(Part):
    """Variables whose elements are basis @ u, for sparse equations at a single point."""

    method = "closed form"
    log_evidence = math.nan

    def __init__(self, shapes: Shapes, gaussians: Gaussians, basis: sparse.csr_array) -> None:
        self.gaussians, self._basis = gaussians, basis
        mean, sd = basis @ gaussians.mean[0], np.sqrt(gaussians.roots.variances(basis)[0])
        self.places, self.distributions = _marginals(shapes, mean, sd)

    def draw(self, size: int, rng: np.random.Generator) -> Draws:
        (u,), _ = self.gaussians.at(rng.standard_normal((1, size, self._basis.shape[1])))
        return {
            name: (u @ self._basis[at].T).reshape(size, *self.distributions[name].shape)
            for name, at in self.places.items()
        }


class LinearGaussian(Part):
    """The same for dense equations, whose covariance is at hand."""

    method = "closed form"
    log_evidence = math.nan

    def __init__(self, shapes: Shapes, roots: DenseRoots, basis: sparse.csr_array) -> None:
        inverse, _ = linalg.lapack.dtrtri(roots.triangles[0])
        self.spread = basis @ inverse  # a root of the covariance
        self.mean, self.sd = -self.spread @ roots.constants[0], np.linalg.norm(self.spread, axis=1)
        self.places, self.distributions = _marginals(shapes, self.mean, self.sd)

    def draw(self, size: int, rng: np.random.Generator) -> Draws:
        x = self.mean + rng.standard_normal((size, self.spread.shape[1])) @ self.spread.T
        return {
            name: x[:, at].reshape(size, *self.distributions[name].shape)
            for name, at in self.places.items()
        }

    def dependence(self) -> Iterator[ConditionalPairs]:
        names = list(self.places)
        for name, following in zip(names, [*names[1:], None], strict=True):
            at = np.arange(len(self.places[name]))
            yield self._pairs(name, at[:-1], name, at[1:])
            if following:
                yield self._pairs(name, at[-1:], following, at[:1])

    def _pairs(
        self, first: str, first_at: Array, second: str, second_at: Array
    ) -> ConditionalPairs:
        i, j = self.places[first][first_at], self.places[second][second_at]
        rho = (self.spread[i] * self.spread[j]).sum(axis=1) / (self.sd[i] * self.sd[j])
        loose = np.abs(rho) < 1 - 1e-12  # or else one fixes the other, as two that sum to zero do
        first_at, second_at, i, j, rho = (x[loose] for x in (first_at, second_at, i, j, rho))

        def conditional_cdf(x: Array, y: Array, pairs: Array) -> Array:
            z1, z2 = ((v - self.mean[k[pairs]]) / self.sd[k[pairs]] for v, k in ((x, i), (y, j)))
            return special.ndtr((z2 - rho[pairs] * z1) / np.sqrt(1 - rho[pairs] ** 2))

        return ConditionalPairs(first, first_at, second, second_at, conditional_cdf)
