"""The log density of a component's outer parameters, with all else summed out."""

from collections.abc import Iterator
from contextlib import contextmanager

import numpy as np
from tqdm import tqdm

from bayesppl.core.errors import NoExactPath
from bayesppl.core.inputs import Array
from bayesppl.core.progress import progress
from bayesppl.distributions.parts import Draws
from bayesppl.families.user_model.coordinates import Coordinates
from bayesppl.families.user_model.summing.base import BeyondFloats, SummedOut

LARGEST_GAMMA_ARGUMENT = 1e12  # beyond it a difference of log Gammas is off by over 0.003
POINTS_AT_ONCE = 2**13
CLIFF_DROP = 14.0  # a cliff so far below the top can hide no mass that matters
MOST_CLIFFS = 16  # that are looked at
TOO_COSTLY = "its density is too costly"


class Collapsed:
    """What quadrature and importance sampling both weigh, at points shaped (n, coordinate)."""

    def __init__(self, coordinates: Coordinates, summed: SummedOut) -> None:
        self.coordinates, self.summed = coordinates, summed
        self._gamma_arguments = summed.density.gamma_arguments(coordinates.variables)
        self._bar: tqdm | None = None
        self._most_work = np.inf
        self._zeros: list[Array] = []  # points that the summing gave no mass

    def __call__(self, points: Array) -> Array:
        pieces = np.split(points, range(POINTS_AT_ONCE, len(points), POINTS_AT_ONCE))
        return np.concatenate([self._logs(x) for x in pieces])

    def _logs(self, points: Array) -> Array:
        if self.summed.work_done + self.summed.overhead > self._most_work:
            raise NoExactPath(TOO_COSTLY)
        values, jacobian = self.coordinates.values_and_jacobian(points)
        with np.errstate(invalid="ignore"):
            logs = self.summed.log_marginal(values) + jacobian
        if self._bar is not None and self.summed.variables:
            self._zeros.append(points[~(logs > -np.inf)])
        # Rounding could pass for a peak there, and even look smooth.
        for largest in self._gamma_arguments(values):
            logs[largest > LARGEST_GAMMA_ARGUMENT] = -np.inf
        if self._bar is not None:
            self._bar.update(len(points))
        return np.where(logs < np.inf, logs, -np.inf)

    @contextmanager
    def working(self, title: str, points: int, most_work: float) -> Iterator[None]:
        """Shows progress. It refuses at once if so many points would take more than `most_work`,
        and later if the work goes far past that."""
        before = self.summed.work_done
        self.summed.log_marginal(self.coordinates.start)
        if (self.summed.work_done - before) * points > most_work:
            raise NoExactPath(TOO_COSTLY)
        with progress(title, "points") as self._bar:
            self._most_work = before + 4 * most_work
            try:
                yield
            finally:
                self._bar, self._most_work = None, np.inf

    def confirm(self, points: Array, weights: Array, most_unresolved: float) -> float:
        """Refuses if the density cannot be trusted where the mass is. Returns its error there.

        Where floats give way the density ends like a cliff, which would pass for a tail.
        """
        self.coordinates.confirm_transforms(points[np.argsort(-weights)[:500:100]])
        values, lost = self.coordinates.values(points), self.coordinates.unresolved(points)
        for largest in self._gamma_arguments(values):
            lost |= largest > LARGEST_GAMMA_ARGUMENT / 20
        if weights @ lost > most_unresolved:
            raise BeyondFloats
        self.check_cliffs(points, weights, np.sqrt(weights @ (points - weights @ points) ** 2))
        self.forget_zeros()
        return self.summed.confirm(values, weights)

    def forget_zeros(self) -> None:
        """Once they are checked, or the coordinates have changed."""
        self._zeros = []

    def check_cliffs(self, points: Array, weights: Array, sds: Array) -> None:
        """Finds the edge between the weightiest points and the nearest of those with no mass."""
        from scipy.spatial import KDTree

        zeros = np.vstack([points[:0], *self._zeros])
        if not len(zeros := zeros[np.abs(zeros).max(axis=1, initial=0) < 1e100]):
            return
        distances, nearest = KDTree(points / sds).query(zeros / sds)
        chosen = np.argsort(distances**2 - np.log(weights[nearest]))[:MOST_CLIFFS]
        inside, outside = points[nearest[chosen]], zeros[chosen]
        top = points[[weights.argmax()]]
        floor = self(top)[0] - CLIFF_DROP
        for shares in (np.geomspace(0.02, 0.9, 8), *[np.linspace(0.125, 0.875, 7)] * 3):
            path = inside + np.r_[0, shares, 1][:, None, None] * (outside - inside)
            heights = self(np.concatenate(path[1:-1])).reshape(len(shares), -1)
            last = np.isfinite(heights).cumprod(axis=0).sum(axis=0)  # of `path`, that has mass
            high = np.flatnonzero((last == 0) | (heights[last - 1, range(len(last))] > floor))
            if not len(high):
                return
            inside, outside = path[last[high], high], path[last[high] + 1, high]
        self.check_edges(inside, outside, top)

    def check_edges(self, inside: Array, outside: Array, top: Array) -> None:
        """Refuses a high cliff between such pairs of points, if it is where the summing fails."""
        if self.summed.variables and (high := self(inside) > self(top) - CLIFF_DROP).any():
            near = np.vstack([inside[high], top.repeat(high.sum(), axis=0)])
            values = self.coordinates.values
            self.summed.check_impossible(values(np.vstack([outside[high]] * 2)), values(near))

    def draws_at(self, points: Array, rng: np.random.Generator) -> Draws:
        """Of all the variables: the outer ones at these points, and the others given them."""
        values = self.coordinates.values(points)
        return {rv.name: x for rv, x in values.items()} | dict(self.summed.draw(values, 1, rng))
