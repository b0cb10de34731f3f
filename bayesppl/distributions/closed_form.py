"""What the named distributions share: checks on their parameters and arguments."""

from dataclasses import dataclass
from typing import Self

import numpy as np
from numpy.typing import ArrayLike

from bayesppl.core.errors import BayesPPLError
from bayesppl.core.inputs import Array, as_finite, as_positive, require
from bayesppl.core.names import Coords
from bayesppl.core.text import listing
from bayesppl.distributions.base import Continuous, Numbers, plain

LARGEST_SHAPE = 1e300  # so that sums of them are finite
MODEST = 1e3  # shapes below which a log density's textbook formula, the quicker, is good to 1e-11


def _as_shape(values: ArrayLike, name: str, coords: Coords) -> Array:
    shapes = as_positive(values, name, coords)
    require(shapes <= LARGEST_SHAPE, shapes, name, "at most 1e300")
    return shapes


_CHECKS = {"a": _as_shape, "b": _as_shape, "df": _as_shape, "loc": as_finite}  # others: positive


@dataclass(frozen=True, eq=False, repr=False)
class ClosedForm(Continuous):
    """A named distribution. Its constructor refuses parameters outside their range.

    A subclass supplies `std` or `var`, its other moments, and the three private methods below.
    """

    def __post_init__(self) -> None:
        family, values = type(self).__name__, {}
        for name in self.parameters:
            check = _CHECKS.get(name, as_positive)
            values[name] = check(getattr(self, name), f"{family}'s {name}", self.coords)
        try:
            super().__post_init__()
        except ValueError:
            shapes = listing(f"{name} {x.shape}" for name, x in values.items())
            raise BayesPPLError(f"The shapes of {family}'s parameters differ: {shapes}.") from None

    @classmethod
    def unchecked(cls, *values: Numbers, coords: Coords | None = None) -> Self:
        """From computed parameters, which may be limits, as in a lone category's Beta(a, 0)."""
        new = object.__new__(cls)
        vars(new).update(zip(cls.parameters, values, strict=True), coords=coords or {}, error=0.0)
        Continuous.__post_init__(new)
        return new

    def var(self) -> Numbers:
        with np.errstate(over="ignore"):
            return plain(np.square(self.std()))

    def cdf(self, x: ArrayLike) -> Numbers:
        with np.errstate(over="ignore", divide="ignore"):
            return plain(self._tail(self._points(x), upper=False))

    def sf(self, x: ArrayLike) -> Numbers:
        with np.errstate(over="ignore", divide="ignore"):
            return plain(self._tail(self._points(x), upper=True))

    def logpdf(self, x: ArrayLike) -> Numbers:
        with np.errstate(all="ignore"):
            return plain(self._log_density(self._points(x)))

    def ppf(self, q: ArrayLike) -> Numbers:
        with np.errstate(over="ignore", divide="ignore"):
            return plain(self._quantile(self._probabilities(q)))

    def _tail(self, x: Array, upper: bool) -> Array:
        """The mass above `x` if `upper`, and else below it."""
        raise NotImplementedError

    def _log_density(self, x: Array) -> Array:
        raise NotImplementedError

    def _quantile(self, q: Array) -> Array:
        raise NotImplementedError


def ratio_or_inf(top: Numbers, bottom: Numbers) -> Numbers:
    """A moment that is infinite unless its denominator is positive."""
    with np.errstate(over="ignore"):
        return plain(np.where(bottom > 0, top / np.where(bottom > 0, bottom, 1), np.inf))
