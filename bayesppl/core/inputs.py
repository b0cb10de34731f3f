"""Checks on the numbers that users pass in."""

from collections.abc import Hashable, Iterable
from datetime import date, time, timedelta
from numbers import Integral, Real
from os import PathLike
from pathlib import Path
from typing import Any, Protocol, TypeAlias, TypeGuard, runtime_checkable

import numpy as np
from numpy.typing import ArrayLike, DTypeLike, NDArray

from bayesppl.core.errors import BayesPPLError
from bayesppl.core.names import Coords, element_name

Array: TypeAlias = NDArray[Any]
Seed: TypeAlias = int | np.random.Generator | None

LARGEST_COUNT = 2**53  # beyond it a float cannot tell neighbouring integers apart

# NumPy casts these to floats without complaint: a count of hidden units, or the real part alone.
_NOT_NUMBERS = {
    (np.timedelta64, timedelta): "durations. Divide them by a unit, as in x / pd.Timedelta(days=1)",
    (np.datetime64, date, time): (
        "dates or times. Count from a start in a unit, as in (x - start) / pd.Timedelta(days=1)"
    ),
    (np.complexfloating, complex): "complex numbers. Pass np.real(x) or np.abs(x)",
}


@runtime_checkable
class Keyed(Protocol):
    """A dict, a Series or a frame, of any library."""

    def keys(self) -> Iterable[Hashable]: ...


def is_keyed(values: object) -> TypeGuard[Keyed]:
    return issubclass(type(values), Keyed)  # cached, whereas isinstance is slow on Python 3.11


def require(ok: Array, values: Array, name: str, rule: str, coords: Coords | None = None) -> None:
    """Refuse the first of `values` that is not `ok`."""
    if not np.all(ok):
        index = tuple(int(i) for i in np.unravel_index(np.argmin(ok), values.shape))
        place = element_name(name, index, coords)
        raise BayesPPLError(f"{place} is {values[index]:.15g}, but must be {rule}.")


def frozen(values: ArrayLike, dtype: DTypeLike = float) -> Array:
    """A private, read-only copy."""
    array = np.array(values, dtype=dtype, order="C")
    array.flags.writeable = False
    return array


def as_numbers(values: ArrayLike, name: str) -> Array:
    """A read-only copy as floats, with NaN for masked values. Errors call it `name`."""
    try:
        array = np.asarray(values)
        is_plain = array.dtype.kind in "biuf"
        if is_plain or not (fault := _not_numbers(array)):
            if np.ma.isMA(values):
                return frozen(np.ma.filled(values.astype(float), np.nan))
            return frozen(array if is_plain else values)
    except (TypeError, ValueError, OverflowError) as error:
        raise BayesPPLError(f"{name} must hold numbers, in a regular shape: {error}.") from None
    raise BayesPPLError(f"{name} must hold real numbers, but holds {fault}.")


def _not_numbers(array: Array) -> str:
    """What the array holds in place of real numbers, and how to convert it. Empty if nothing."""
    types = set(map(type, array.flat)) if array.dtype == object else {array.dtype.type}
    held = (kinds for kinds in _NOT_NUMBERS if any(issubclass(each, kinds) for each in types))
    return next((_NOT_NUMBERS[kinds] for kinds in held), "")


def as_finite(values: ArrayLike, name: str, coords: Coords | None = None) -> Array:
    array = as_numbers(values, name)
    require(np.isfinite(array), array, name, "a finite number", coords)
    return array


def as_positive(values: ArrayLike, name: str, coords: Coords | None = None) -> Array:
    array = as_numbers(values, name)
    require(np.isfinite(array) & (array > 0), array, name, "positive and finite", coords)
    return array


def as_weights(values: ArrayLike, name: str, coords: Coords | None = None) -> Array:
    array = as_numbers(values, name)
    require(np.isfinite(array) & (array >= 0), array, name, "finite and not negative", coords)
    return array


def as_counts(values: ArrayLike, name: str, coords: Coords | None = None) -> Array:
    array = as_numbers(values, name)
    whole = (array >= 0) & (array <= LARGEST_COUNT) & (array == np.floor(array))
    require(whole, array, name, "a whole number from 0 to 2^53", coords)
    return array


def as_path(path: object) -> Path:
    if not isinstance(path, str | PathLike):
        raise BayesPPLError(f"Expected the path of a file, not a {type(path).__name__}.")
    return Path(path)


def as_share(value: object, name: str) -> float:
    if not isinstance(value, Real) or not 0 < float(value) < 1:
        raise BayesPPLError(f"{name} is {value!r}, but must lie between 0 and 1, as 0.95 does.")
    return float(value)


def as_size(value: object, name: str, least: int = 1) -> int:
    if isinstance(value, bool) or not isinstance(value, Integral) or int(value) < least:
        raise BayesPPLError(f"{name} is {value!r}, but must be an integer of at least {least}.")
    return int(value)


def as_seed(random_seed: Seed) -> int:
    """An integer that repeats the run, made up if none is given so that it can be reported."""
    if random_seed is None or isinstance(random_seed, np.random.Generator):
        return int(np.random.default_rng(random_seed).integers(2**31))
    return as_size(random_seed, "random_seed", least=0)


def as_generator(random_seed: Seed) -> np.random.Generator:
    return np.random.default_rng(as_seed(random_seed))
