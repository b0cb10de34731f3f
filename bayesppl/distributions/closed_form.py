"""What the named distributions share: checks on their parameters and arguments."""

from dataclasses import dataclass
from typing import Any, Self

import numpy as np

from bayesppl.core.errors import BayesPPLError
from bayesppl.core.inputs import Array, Coords, as_finite, as_positive, require
from bayesppl.core.text import listing
from bayesppl.distributions.base import Continuous, plain

LARGEST_SHAPE = 1e300  # so that sums of them are finite


@dataclass(frozen=True, eq=False, repr=False)
class ClosedForm(Continuous):
    """A named distribution. Its constructor refuses parameters outside their range."""

    def __post_init__(self) -> None:
        family, values = type(self).__name__, {}
        for name in self.parameters:
            check = as_finite if name == "loc" else as_positive
            values[name] = check(getattr(self, name), place := f"{family}'s {name}", self.coords)
            if name in ("a", "b", "df"):
                require(values[name] <= LARGEST_SHAPE, values[name], place, "at most 1e300")
        try:
            super().__post_init__()
        except ValueError:
            shapes = listing(f"{name} {x.shape}" for name, x in values.items())
            raise BayesPPLError(f"The shapes of {family}'s parameters differ: {shapes}.") from None

    @classmethod
    def unchecked(cls, *values: Array | float, coords: Coords | None = None) -> Self:
        """From computed parameters, which may be limits, as in a lone category's Beta(a, 0)."""
        new = object.__new__(cls)
        vars(new).update(zip(cls.parameters, values, strict=True), coords=coords or {}, error=0.0)
        Continuous.__post_init__(new)
        return new

    def cdf(self, x: Any) -> Any:
        with np.errstate(over="ignore", divide="ignore"):
            return plain(self._tail(self._points(x), upper=False))

    def sf(self, x: Any) -> Any:
        with np.errstate(over="ignore", divide="ignore"):
            return plain(self._tail(self._points(x), upper=True))

    def logpdf(self, x: Any) -> Any:
        with np.errstate(all="ignore"):
            return plain(self._log_density(self._points(x)))

    def ppf(self, q: Any) -> Any:
        with np.errstate(over="ignore", divide="ignore"):
            return plain(self._quantile(self._probabilities(q)))

    def _tail(self, x: Array, upper: bool) -> Array:
        raise NotImplementedError

    def _log_density(self, x: Array) -> Array:
        raise NotImplementedError

    def _quantile(self, q: Array) -> Array:
        raise NotImplementedError


MODEST = 1e3  # shapes below which a log density's textbook formula, the quicker, is good to 1e-11


def ratio_or(top: Any, bottom: Any, otherwise: float = np.inf) -> Any:
    """A moment that exists only where its denominator is positive."""
    with np.errstate(over="ignore"):
        return plain(np.where(bottom > 0, top / np.where(bottom > 0, bottom, 1), otherwise))


def squared(values: Any) -> Any:
    with np.errstate(over="ignore"):
        return plain(np.square(values))
