"""Continuous variables as one vector on the whole line."""

from itertools import accumulate

import numpy as np
import pymc as pm
from pymc.logprob.transforms import CircularTransform
from pytensor.graph import Variable

from bayesppl.core.errors import NoExactPath
from bayesppl.core.inputs import Array
from bayesppl.distributions.parts import Draws
from bayesppl.distributions.tabulated import Bounds
from bayesppl.pymc_graph.density import bounds_of
from bayesppl.pymc_graph.reader import Reader, Unreadable, Values, default_transform, prior_draws
from bayesppl.pymc_graph.unconstrained import Unconstrained


def fixed_bounds(reader: Reader, rv: Variable) -> Bounds | None:
    """The one range in which each element moves by itself, if there is such a range."""
    if isinstance(reader.model.rvs_to_transforms[rv] or default_transform(rv), CircularTransform):
        return Bounds(-np.pi, np.pi)
    try:
        bounds = bounds_of(reader, rv)
    except Unreadable:
        return None
    return None if rv.owner.op.ndim_supp and bounds == (0, 1) else bounds


class Coordinates:
    """Variables with fixed `bounds` have a coordinate for each element. The others, such as a
    simplex or an ordered pair, go through PyMC's own transforms and come last."""

    def __init__(self, reader: Reader, variables: list[Variable]) -> None:
        self.reader, self.variables = reader, variables
        self.bounds = {rv: bounds for rv in variables if (bounds := fixed_bounds(reader, rv))}
        sizes = {rv: reader.size(rv) for rv in self.bounds}
        self._first_joint, self._joint = sum(sizes.values()), None
        if others := [rv for rv in variables if rv not in self.bounds]:
            self._joint = Unconstrained(reader, others, list(self.bounds), straightened=True)
            sizes |= {rv: at.stop - at.start for rv, at in self._joint.places.items()}
        self.size, ends = sum(sizes.values()), accumulate(sizes.values())
        self.places = {
            rv: np.arange(end - sizes[rv], end) for rv, end in zip(sizes, ends, strict=True)
        }

    @property
    def start(self) -> Values:
        """One point with nothing special about it."""
        return self.values(np.linspace(0.3, 0.6, self.size)[None])

    def values(self, points: Array) -> Values:
        """Each variable's values, at points shaped (n, size)."""
        return self.values_and_jacobian(points)[0]

    def values_and_jacobian(self, points: Array) -> tuple[Values, Array]:
        """With the log of the Jacobian."""
        values, jacobian = {}, np.zeros(len(points))
        for rv, bounds in self.bounds.items():
            x, slopes = bounds.backward(points[:, self.places[rv]])
            values[rv] = x.reshape(len(x), *self.reader.shape(rv))
            jacobian += slopes.sum(axis=1)
        if not self._joint:
            return values, jacobian
        everything, more = self._joint.values_and_jacobian(points[:, self._first_joint :], values)
        return everything, jacobian + more

    def points(self, values: Values) -> Array:
        """From every variable's values. One on or beyond a bound gives infinity or NaN."""
        with np.errstate(invalid="ignore"):
            columns = [x.forward(values[rv].astype(float)) for rv, x in self.bounds.items()]
        columns += [self._joint.points(values)] if self._joint else []
        return np.hstack([t.reshape(len(t), -1) for t in columns])

    def points_at(self, draws: Draws) -> Array:
        """A sampler's draws, but for any on or beyond a bound."""
        if not all(rv.name in draws for rv in self.variables):
            return np.empty((0, self.size))
        points = self.points({rv: draws[rv.name] for rv in self.variables})
        return points[np.isfinite(points).all(axis=1)]

    def from_prior(self, fallback: Array) -> Array:
        """As many draws from the prior as there are points in `fallback`, which fills the gaps."""
        values = dict(self.values(fallback))
        for seed, rv in enumerate(self.variables):
            if (drawn := prior_draws(rv, len(fallback), seed)) is not None:
                check_no_atoms(rv, drawn)
                values[rv] = drawn
        points = self.points(values)
        return np.where(np.isfinite(points), points, fallback)

    def unresolved(self, points: Array) -> Array:
        """Where floats are about to stop telling values apart."""
        lost = np.zeros(len(points), dtype=bool)
        for rv, bounds in self.bounds.items():
            t, (low, high) = points[:, self.places[rv]], bounds.resolved
            lost |= ((t < low) | (t > high)).any(axis=1)
        if self._joint:
            further = points + np.sign(points) * (np.abs(points) > 20) * 2
            kept = np.isclose(self.points(self.values(further)), further, rtol=1e-6, atol=0.01)
            lost |= ~kept[:, self._first_joint :].all(axis=1)
        return lost

    def confirm_transforms(self, points: Array) -> None:
        """Refuses a user's own transform that misstates its Jacobian at these points."""
        if self._joint:
            held = {rv: x for rv, x in self.values(points).items() if rv in self.bounds}
            self._joint.confirm_transforms(points[:, self._first_joint :], held)


def check_no_atoms(rv: Variable, drawn: Array | None) -> None:
    """Weighing densities would miss the mass on single values. `drawn` is from the prior."""
    has_atoms = isinstance(rv.owner.op, pm.Censored.rv_type)
    if isinstance(rv.owner.op, pm.SymbolicRandomVariable) and drawn is not None:
        tied = (np.diff(np.sort(drawn, axis=0), axis=0) == 0).mean(axis=0)
        # An element such as a Cholesky factor's zero is constant, and has no coordinate.
        has_atoms |= np.all(tied == 1) or np.any((tied > 0.01) & (tied < 1))
    if has_atoms:
        raise NoExactPath(f"{rv.name} is continuous, yet has mass on single values")
