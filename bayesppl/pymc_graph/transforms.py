"""Coordinates in which NUTS moves easily. They change the geometry, never the distribution."""

import numpy as np
import pytensor.tensor as pt
from pymc.distributions.transforms import ZeroSumTransform
from pymc.logprob.transforms import Transform
from pytensor.tensor import TensorVariable as Tensor


class StableLogOdds(Transform):
    """PyMC's log odds, in a form whose gradient survives a rate that rounds to 1."""

    name = "logodds"
    ndim_supp = 0

    def forward(self, value: Tensor, *inputs: Tensor) -> Tensor:
        return pt.log(value) - pt.log1p(-value)

    def backward(self, value: Tensor, *inputs: Tensor) -> Tensor:
        return pt.exp(-pt.softplus(-value))

    def log_jac_det(self, value: Tensor, *inputs: Tensor) -> Tensor:
        return -pt.softplus(value) - pt.softplus(-value)


class StandardisedLogOdds(StableLogOdds):
    """A Beta variable's log odds, measured from where some counts would put it, in units of its sd.

    That removes the funnel between a group's rate and the concentration of all the groups.
    """

    name = "standardised"

    def __init__(self, successes: Tensor, failures: Tensor) -> None:
        self.counts = successes, failures

    def _frame(self, inputs: tuple[Tensor, ...]) -> tuple[Tensor, Tensor, Tensor]:
        """The centre, and the unit on either side: a small shape makes that side's tail long."""
        a, b = (shape + count for shape, count in zip(inputs[-2:], self.counts, strict=True))
        core = 1 / (a + 1) + 1 / (b + 1)
        return pt.log((a + 1) / (b + 1)), pt.sqrt(core + a**-2), pt.sqrt(core + b**-2)

    # The log odds are centre + above × p − below / 4p, with p = exp(arcsinh(value)) / 2: a
    # hyperbola whose slope turns from one unit to the other.

    def forward(self, value: Tensor, *inputs: Tensor) -> Tensor:
        centre, below, above = self._frame(inputs)
        balanced = (super().forward(value) - centre) / pt.sqrt(below * above)
        return pt.sinh(pt.arcsinh(balanced) + pt.log(below / above) / 2)

    def _log_odds(self, value: Tensor, inputs: tuple[Tensor, ...]) -> tuple[Tensor, Tensor]:
        """And their derivative."""
        centre, below, above = self._frame(inputs)
        hypotenuse = pt.sqrt(value**2 + 1)
        up, down = above * (hypotenuse + value) / 2, below * (hypotenuse - value) / 2
        return centre + up - down, (up + down) / hypotenuse

    def backward(self, value: Tensor, *inputs: Tensor) -> Tensor:
        return super().backward(self._log_odds(value, inputs)[0])

    def log_jac_det(self, value: Tensor, *inputs: Tensor) -> Tensor:
        log_odds, slope = self._log_odds(value, inputs)
        return super().log_jac_det(log_odds) + pt.log(slope)


class IsometricSimplex(Transform):
    """Log ratios in an orthonormal basis.

    PyMC's own simplex transform gets stiffer with every category: the step size falls with the
    square root of their number, which rules out a vocabulary of thousands.
    """

    name = "isometric"
    ndim_supp = 1
    _basis = ZeroSumTransform([-1])

    def forward(self, value: Tensor, *inputs: Tensor) -> Tensor:
        logs = pt.log(value)
        return self._basis.forward(logs - logs.mean(axis=-1, keepdims=True))

    def backward(self, value: Tensor, *inputs: Tensor) -> Tensor:
        return pt.exp(self._logs(value))

    def log_jac_det(self, value: Tensor, *inputs: Tensor) -> Tensor:
        return self._logs(value).sum(axis=-1) + pt.log(value.shape[-1] + 1.0) / 2

    def _logs(self, value: Tensor) -> Tensor:
        return pt.special.log_softmax(self._basis.backward(value), axis=-1)


class Standardised(Transform):
    """A Normal variable as its distance from `centre`, in units of `share` of its own sigma.

    That removes the funnel between a mean and its variance, and the effect of the data's unit.
    """

    name = "standardised"
    ndim_supp = 0

    def __init__(self, centre: Tensor, share: Tensor) -> None:
        self.centre, self.share = centre, share

    def forward(self, value: Tensor, *inputs: Tensor) -> Tensor:
        return (value - self.centre) / (self.share * inputs[-1])

    def backward(self, value: Tensor, *inputs: Tensor) -> Tensor:
        return self.centre + value * self.share * inputs[-1]

    def log_jac_det(self, value: Tensor, *inputs: Tensor) -> Tensor:
        return pt.log(self.share * inputs[-1]) + pt.zeros_like(value)


class ScalesAndAngles(Transform):
    """A packed Cholesky factor as the log of each row's length, and the row's slopes.

    For two rows those are the log sds and Fisher's z. In PyMC's own coordinates, a row's entries
    all shrink with its sd, which makes a funnel.
    """

    name = "scales_and_angles"
    ndim_supp = 1

    def __init__(self, entries: int) -> None:
        self.rows, columns = np.tril_indices(int((2 * entries) ** 0.5))
        self.is_diagonal = self.rows == columns
        self.diagonal = np.flatnonzero(self.is_diagonal)[self.rows]  # of each entry's row
        self.same_row = (self.rows[:, None] == self.rows).astype(float)

    def forward(self, value: Tensor, *inputs: Tensor) -> Tensor:
        slopes = pt.arcsinh(value / value[..., self.diagonal])
        return pt.where(self.is_diagonal, pt.log(value**2 @ self.same_row) / 2, slopes)

    def backward(self, value: Tensor, *inputs: Tensor) -> Tensor:
        slopes = pt.where(self.is_diagonal, 1.0, pt.sinh(value))
        return slopes * pt.exp(value[..., self.diagonal]) / pt.sqrt(slopes**2 @ self.same_row)

    def log_jac_det(self, value: Tensor, *inputs: Tensor) -> Tensor:
        diagonals = pt.log(self.backward(value)[..., self.diagonal])
        return (diagonals + pt.where(self.is_diagonal, 0.0, pt.log(pt.cosh(value)))).sum(axis=-1)
