"""Continuous variables as one vector on the whole line, through PyMC's own transforms."""

from collections.abc import Sequence
from functools import cached_property
from itertools import accumulate, pairwise

import numpy as np
import pymc as pm
import pytensor.tensor as pt
from pymc.logprob.transforms import ChainedTransform, CircularTransform, Transform
from pytensor.graph import Variable, clone_replace
from pytensor.graph.traversal import ancestors
from pytensor.scan.op import Scan

from bayesppl.core.inputs import Array
from bayesppl.pymc_graph.density import Batched, Density, detached, stand_ins
from bayesppl.pymc_graph.reader import Reader, Unreadable, Values, default_transform
from bayesppl.pymc_graph.transforms import ScalesAndAngles

NUDGE = 1e-5  # for finite differences
MOST_CONFIRMED = 256  # coordinates of a transform whose Jacobian is confirmed


class Unconstrained:
    """The coordinates of some `variables`. Their bounds may depend on one another, and on `held`.

    Points are shaped (n, size). The values of held variables come with the same first axis.
    """

    def __init__(
        self,
        reader: Reader,
        variables: Sequence[Variable],
        held: Sequence[Variable] = (),
        straightened: bool = False,
    ) -> None:
        """`straightened` asks for our own coordinates where PyMC's have a funnel."""
        self.reader, self.variables = reader, variables
        self.inputs, self.shapes = stand_ins(held), dict[Variable, tuple[int, ...]]()
        self._values, self._jacobian = dict(self.inputs), pt.zeros(())
        self._forward: list[Variable] = []
        for rv in variables:
            try:
                self._add(rv, _transform(reader, rv, straightened))
            except Exception as error:  # a transform may be the user's own, and raise anything
                raise Unreadable(f"the transform of {rv.name} cannot be used ({error})") from None
        ends = [0, *accumulate(int(np.prod(shape)) for shape in self.shapes.values())]
        self.places = {rv: slice(*pair) for rv, pair in zip(variables, pairwise(ends), strict=True)}
        self.size = ends[-1]
        outputs = [*(self._values[rv] for rv in variables), self._jacobian]
        self._backward = Batched(reader, outputs, self.inputs)
        self._everything = [*held, *variables]

    def _add(self, rv: Variable, transform: Transform | None) -> None:
        reader, parameters = self.reader, rv.owner.inputs
        forward = transform.forward(rv, *parameters) if transform else rv
        self.shapes[rv] = np.shape(reader.value(forward, {})) if transform else reader.shape(rv)
        self._forward.append(forward)
        free = self._values[rv] = self.inputs[rv] = forward.type(rv.name)
        if transform:
            made = [transform.backward(free, *parameters), transform.log_jac_det(free, *parameters)]
            parents = {parent: self._values[parent] for parent in reader.uses(made)}
            self._values[rv], jacobian = detached(reader, [*map(pt.as_tensor, made)], parents)
            self._jacobian += jacobian.sum()

    def _split(self, points: Array, held: Values) -> Values:
        free = {rv: points[:, at].reshape(-1, *self.shapes[rv]) for rv, at in self.places.items()}
        return {**held, **free}

    def values_and_jacobian(self, points: Array, held: Values) -> tuple[Values, Array]:
        """Every variable's values, and the log of the Jacobian."""
        *values, jacobian = self._backward(self._split(points, held))
        return {**held, **dict(zip(self.variables, values, strict=True))}, jacobian

    def points(self, values: Values) -> Array:
        """From every variable's values. One on or beyond a bound gives infinity or NaN."""
        return np.hstack([x.reshape(len(x), -1) for x in self._forwards(values)], dtype=float)

    @cached_property
    def _forwards(self) -> Batched:
        inputs = stand_ins(self._everything)
        return Batched(self.reader, detached(self.reader, self._forward, inputs), inputs)

    def gradient(self, density: Density, points: Array, held: Values) -> Array:
        """Of the log density with its Jacobian."""
        if any(x.owner and isinstance(x.owner.op, Scan) for x in ancestors(density.terms)):
            raise Unreadable("a scan's gradient takes far longer than many moves do")
        values = {x: self._values[rv].astype(x.dtype) for rv, x in density.values.items()}
        try:
            terms = clone_replace(density.lenient_terms, values, rebuild_strict=False)
            total = pt.add(self._jacobian, *(term.sum() for term in terms))
            free = [self.inputs[rv] for rv in self.variables]
            slopes = pt.grad(total, free, disconnected_inputs="ignore")
        except Exception as error:  # an operation may be the user's own, and raise anything
            raise Unreadable(f"it has no gradient ({error})") from None
        results = Batched(self.reader, slopes, self.inputs)(self._split(points, held))
        return np.hstack([x.reshape(len(x), -1) for x in results], dtype=float)

    def confirm_transforms(self, points: Array, held: Values) -> None:
        """Refuses a user's own transform that is not one to one, or misstates its Jacobian.

        The sampler has trusted it, so to trust it here too would confirm the sampler's error.
        """
        own = [rv for rv in self.variables if _is_users(self.reader.model.rvs_to_transforms[rv])]
        if not own:
            return
        fault = f"the transform of {own[0].name} is your own, and"
        values, stated = self.values_and_jacobian(points, held)
        if not np.allclose(self.points(values), points, rtol=1e-4, atol=1e-4):
            raise Unreadable(f"{fault} its forward does not undo its backward")
        if self.size > MOST_CONFIRMED:
            raise Unreadable(f"{fault} it has too many coordinates to confirm")
        arms, found = NUDGE * np.vstack([np.eye(self.size), -np.eye(self.size)]), []
        for i, point in enumerate(points):
            same = {rv: x[[i] * len(arms)] for rv, x in held.items()}
            moved, _ = self.values_and_jacobian(point + arms, same)
            # Bounds depend on earlier variables alone, so the volumes of the variables multiply.
            blocks = (
                np.subtract(*np.split(moved[rv].reshape(len(arms), -1), 2))[at]
                for rv, at in self.places.items()
            )
            found.append(sum(np.log(np.linalg.svd(x, compute_uv=False)).sum() for x in blocks))
        if not np.ptp(found - stated) < 1e-3:
            raise Unreadable(f"{fault} its log_jac_det is not the Jacobian of its backward")


def _transform(reader: Reader, rv: Variable, straightened: bool) -> Transform | None:
    transform = reader.model.rvs_to_transforms[rv] or default_transform(rv)
    if isinstance(transform, CircularTransform):  # which would repeat the density for ever
        return pm.distributions.transforms.Interval(-np.pi, np.pi)
    if straightened and type(transform) is pm.distributions.transforms.CholeskyCovPacked:
        return ScalesAndAngles(reader.shape(rv)[-1])
    return transform


def _is_users(transform: Transform | None) -> bool:
    if isinstance(transform, ChainedTransform):
        return any(map(_is_users, transform.transform_list))
    package = type(transform).__module__.partition(".")[0]
    return transform is not None and package not in ("pymc", "bayesppl")
