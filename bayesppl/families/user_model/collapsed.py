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
from bayesppl.families.user_model.summing.base import SummedOut

LARGEST_GAMMA_ARGUMENT = 1e12  # beyond it a difference of log Gammas is off by over 0.003
POINTS_AT_ONCE = 2**13
TOO_COSTLY = "its density is too costly"


class Collapsed:
    """What quadrature and importance sampling both weigh, at points shaped (n, coordinate)."""

    def __init__(self, coordinates: Coordinates, summed: SummedOut) -> None:
        self.coordinates, self.summed = coordinates, summed
        self._gamma_arguments = summed.density.gamma_arguments(coordinates.variables)
        self._bar: tqdm | None = None
        self._most_work = np.inf

    def __call__(self, points: Array) -> Array:
        pieces = np.split(points, range(POINTS_AT_ONCE, len(points), POINTS_AT_ONCE))
        return np.concatenate([self._logs(x) for x in pieces])

    def _logs(self, points: Array) -> Array:
        if self.summed.work_done > self._most_work:
            raise NoExactPath(TOO_COSTLY)
        values, jacobian = self.coordinates.values_and_jacobian(points)
        with np.errstate(invalid="ignore"):
            logs = self.summed.log_marginal(values) + jacobian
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
            raise NoExactPath("it has mass beyond what floats resolve, so may be improper")
        return self.summed.confirm(values, weights)

    def draws_at(self, points: Array, rng: np.random.Generator) -> Draws:
        """Of all the variables: the outer ones at these points, and the others given them."""
        values = self.coordinates.values(points)
        return {rv.name: x for rv, x in values.items()} | dict(self.summed.draw(values, 1, rng))
