"""Jointly Normal variables, from linear equations with Normal noise."""

import math
from collections.abc import Iterator, Mapping, Sequence

import numpy as np
from scipy import linalg, special

from bayesppl.core.errors import Improper
from bayesppl.core.inputs import Array
from bayesppl.core.names import Coords
from bayesppl.distributions.normal import Normal
from bayesppl.distributions.parts import ConditionalPairs, Draws, Part


def compressed(rows: Array) -> Array:
    """No more rows than columns, with the same sums of squares."""
    return np.linalg.qr(rows, mode="r")


class LinearGaussian(Part):
    """Each row (c, d) says that c·x + d is standard Normal noise.

    It is solved by QR, which keeps twice the digits of the normal equations.
    """

    method = "closed form"
    log_evidence = math.nan

    def __init__(
        self, shapes: Mapping[str, tuple[tuple[int, ...], Coords]], rows: Sequence[Array]
    ) -> None:
        """`shapes` has each variable's shape and labels, in the order of the columns of c."""
        sizes = [math.prod(shape) for shape, _ in shapes.values()]
        count = sum(sizes)
        triangle = compressed(np.vstack([np.zeros((count, count + 1)), *rows]))
        self.root = triangle[:count, :count]  # of the precision
        if not np.all(np.abs(np.diag(self.root)) > 1e-12 * np.abs(self.root).max(axis=0)):
            raise Improper("the data leave some of its flat directions open, so it is improper")
        self.spread, _ = linalg.lapack.dtrtri(self.root)  # a root of the covariance
        self.mean = -self.spread @ triangle[:count, -1]
        self.sd = np.linalg.norm(self.spread, axis=1)
        places = np.split(np.arange(count), np.cumsum(sizes)[:-1])
        self.places = dict(zip(shapes, places, strict=True))
        self.distributions = {
            name: Normal(self.mean[at].reshape(shape), self.sd[at].reshape(shape), coords=coords)
            for (name, (shape, coords)), at in zip(shapes.items(), places, strict=True)
        }

    def draw(self, size: int, rng: np.random.Generator) -> Draws:
        x = self.mean + rng.standard_normal((size, len(self.mean))) @ self.spread.T
        return {
            name: x[:, at].reshape(size, *self.distributions[name].shape)
            for name, at in self.places.items()
        }

    def log_density(self, draws: Draws) -> Array:
        x = np.hstack([draws[name].reshape(len(draws[name]), -1) for name in self.places])
        height = np.log(np.abs(np.diag(self.root)) / np.sqrt(2 * np.pi)).sum()
        return height - (((x - self.mean) @ self.root.T) ** 2).sum(axis=1) / 2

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

        def conditional_cdf(x: Array, y: Array, pairs: Array) -> Array:
            z1, z2 = ((v - self.mean[k[pairs]]) / self.sd[k[pairs]] for v, k in ((x, i), (y, j)))
            return special.ndtr((z2 - rho[pairs] * z1) / np.sqrt(1 - rho[pairs] ** 2))

        return ConditionalPairs(first, first_at, second, second_at, conditional_cdf)
