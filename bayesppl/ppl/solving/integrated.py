"""Up to three continuous parameters by quadrature, with all else summed out at each point."""

import math
from collections.abc import Sequence
from typing import Any

import numpy as np
import pymc as pm

from bayesppl.core.errors import NoExactPath
from bayesppl.core.inputs import Array
from bayesppl.core.parts import Draws, Part
from bayesppl.core.tabulated import Tabulated
from bayesppl.engines.quadrature import integrate
from bayesppl.ppl.graph import Reader
from bayesppl.ppl.solving.density import bounds_of
from bayesppl.ppl.solving.summed import Nothing

MOST_DIMENSIONS = 3


class Coordinates:
    """The elements of some variables as one vector, each opened onto the whole line."""

    def __init__(self, reader: Reader, variables: Sequence[Any]) -> None:
        self.reader, self.variables = reader, variables
        self.bounds = {rv: bounds_of(reader, rv) for rv in variables}
        sizes = [math.prod(reader.shape(rv)) for rv in variables]
        self.size = sum(sizes)
        self.places = dict(
            zip(variables, np.split(np.arange(self.size), np.cumsum(sizes)[:-1]), strict=True)
        )

    def values(self, points: Array) -> tuple[dict[Any, Array], Array]:
        """Each variable's values, and the log of the Jacobian."""
        values, jacobian = {}, np.zeros(len(points))
        for rv, at in self.places.items():
            x, slopes = self.bounds[rv].closed(points[:, at])
            values[rv], jacobian = (
                x.reshape(-1, *self.reader.shape(rv)),
                jacobian + slopes.sum(axis=1),
            )
        return values, jacobian

    def candidates(self, count: int) -> Array:
        """Draws from the prior; and points over many scales, for a prior that is flat or wrong."""
        rng = np.random.default_rng(0)
        points = np.sinh(rng.normal(0, 2.5, (count + count // 4, self.size)))
        for seed, (rv, at) in enumerate(self.places.items()):
            try:
                drawn = pm.draw(rv, count, random_seed=seed, mode="FAST_COMPILE")
            except (NotImplementedError, ValueError, TypeError):
                continue
            opened = self.bounds[rv].opened(drawn).reshape(count, -1)
            points[:count, at] = np.where(np.isfinite(opened), opened, points[:count, at])
        return points


class IntegratedPart(Part):
    marginals_only = True

    def __init__(self, coordinates: Coordinates, summed: Nothing, flat_prior: bool) -> None:
        self.coordinates, self.summed = coordinates, summed
        candidates = coordinates.candidates(summed.points_per_dimension * coordinates.size)
        self.quadrature = found = integrate(self._logp, candidates)
        self.log_evidence = math.nan if flat_prior else found.log_evidence
        laws = {
            rv.name: Tabulated.stack(
                [found.marginal(i, coordinates.bounds[rv]) for i in at],
                coordinates.reader.shape(rv),
                coordinates.reader.coords(rv),
            )
            for rv, at in coordinates.places.items()
        }
        points, weights, coarser = found.nodes()
        for rv, at in coordinates.places.items():
            # Overflow ends a density like a cliff, which would pass for a proper tail.
            low, high = coordinates.bounds[rv].resolved
            if weights @ ((points[:, at] < low) | (points[:, at] > high)).any(axis=1) > 1e-5:
                raise NoExactPath(
                    f"{rv.name} has mass beyond what floats resolve, so may be improper"
                )
        self.laws = laws | summed.laws(coordinates.values(points)[0], weights, coarser, found.error)
        error = max(law.error for law in self.laws.values())
        rest = ", the rest summed out" if summed.variables else ""
        self.method = f"quadrature over {', '.join(laws)}{rest} (error about {error:.0e} sd)"

    def _logp(self, points: Array) -> Array:
        values, jacobian = self.coordinates.values(points)
        return self.summed.log_marginal(values) + jacobian

    def draw(self, size: int, rng: np.random.Generator) -> Draws:
        values = self.coordinates.values(self.quadrature.draw(self._logp, size, rng))[0]
        return {rv.name: x for rv, x in values.items()} | dict(self.summed.draw(values, rng))
