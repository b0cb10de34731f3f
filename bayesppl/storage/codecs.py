"""Values as JSON and arrays, and back, each with its own type."""

import datetime as dt
import math
from collections.abc import Callable, Iterable
from decimal import Decimal
from fractions import Fraction
from functools import cache
from typing import Any, NamedTuple
from uuid import UUID
from zoneinfo import ZoneInfo

import numpy as np

from bayesppl.core.errors import BayesPPLError

Json = bool | int | float | str | list["Json"] | dict[str, "Json"] | None
ARRAY_KINDS = "biufcmMSU"  # the dtypes that .npy holds without pickle
MOST_DEPTH = 64  # of values within values


class Codec(NamedTuple):
    """One type, written as `{its name in the table: [its parts]}`."""

    cls: type
    split: Callable[[Any], Iterable[object]]  # into simpler values
    join: Callable[..., object]  # from those, as arguments


def _by_fields(cls: type, names: str) -> Codec:
    """For a type that takes its own attributes as keywords."""
    fields = names.split()
    return Codec(
        cls,
        lambda value: [getattr(value, field) for field in fields],
        lambda *parts: cls(**dict(zip(fields, parts, strict=True))),
    )


def _objects(dtype: str, shape: list[int], items: list[object]) -> np.ndarray:
    return np.fromiter(items, object).astype({"O": "O", "T": "T"}[dtype]).reshape(shape)


def _scalar(dtype: str, content: bytes) -> np.generic:
    return np.frombuffer(content, dtype).reshape(())[()]


_TIME = "hour minute second microsecond tzinfo fold"
CODECS = {
    "tuple": Codec(tuple, list, lambda *items: items),
    "frozenset": Codec(frozenset, list, lambda *items: frozenset(items)),
    "dict": Codec(dict, lambda x: map(list, x.items()), lambda *pairs: dict(pairs)),
    "int": Codec(int, lambda x: [hex(x)], lambda digits: int(digits, 16)),
    "float": Codec(float, lambda x: [repr(x)], float),
    "complex": _by_fields(complex, "real imag"),
    "bytes": Codec(bytes, lambda x: [x.hex()], bytes.fromhex),
    "decimal": Codec(Decimal, lambda x: [str(x)], Decimal),
    "fraction": _by_fields(Fraction, "numerator denominator"),
    "uuid": _by_fields(UUID, "hex"),
    "date": _by_fields(dt.date, "year month day"),
    "time": _by_fields(dt.time, _TIME),
    "datetime": _by_fields(dt.datetime, f"year month day {_TIME}"),
    "timedelta": _by_fields(dt.timedelta, "days seconds microseconds"),
    "timezone": Codec(dt.timezone, lambda x: x.__getinitargs__(), dt.timezone),
    "zoneinfo": Codec(ZoneInfo, lambda x: [x.key], ZoneInfo),
    "numpy.str": Codec(np.str_, lambda x: [x.item()], np.str_),
    "numpy.bytes": Codec(np.bytes_, lambda x: [x.item()], np.bytes_),
    "numpy.scalar": Codec(np.generic, lambda x: [x.dtype.str, x.tobytes()], _scalar),
    "numpy.objects": Codec(
        np.ndarray, lambda x: [x.dtype.kind, list(x.shape), list(x.flat)], _objects
    ),
}
_NUMPY_SCALARS = {x for x in np.sctypeDict.values() if np.dtype(x).kind in "biufcmM"}
_NAMES = {codec.cls: name for name, codec in CODECS.items()}


@cache
def _pandas_codecs() -> dict[str, Codec]:
    """The rest of the table, apart so that only a value of pandas loads pandas."""
    import pandas as pd

    def split_instant(x: pd.Timestamp) -> list[object]:
        from_pytz = type(x.tz).__module__.startswith("pytz") and x.tz.zone  # pandas 2's default
        return [x.asm8, ZoneInfo(x.tz.zone) if from_pytz else x.tz]

    def join_instant(utc: np.datetime64, zone: dt.tzinfo | None) -> pd.Timestamp:
        return pd.Timestamp(utc).tz_localize("UTC").tz_convert(zone)

    return {
        "pandas.timestamp": Codec(pd.Timestamp, split_instant, join_instant),
        "pandas.timedelta": Codec(pd.Timedelta, lambda x: [x.asm8], pd.Timedelta),
        "pandas.period": Codec(
            pd.Period,
            lambda x: [x.ordinal, x.freqstr],
            lambda ordinal, freq: pd.Period(ordinal=ordinal, freq=freq),
        ),
        "pandas.interval": _by_fields(pd.Interval, "left right closed"),
        "pandas.na": Codec(type(pd.NA), lambda _: [], lambda: pd.NA),
        "pandas.nat": Codec(type(pd.NaT), lambda _: [], lambda: pd.NaT),
        "pandas.series": Codec(
            pd.Series,
            lambda x: [x.to_numpy(), x.index.tolist(), list(x.index.names), x.name],
            lambda values, labels, names, name: pd.Series(
                values, pd.Index(labels).set_names(names), name=name
            ),
        ),
    }


def _codec(name: str) -> Codec:
    table = _pandas_codecs() if name.startswith("pandas.") else CODECS
    if name not in table:
        raise BayesPPLError(f"it holds a value of the unknown type {name!r}")
    return table[name]


def _codec_name(value: object) -> str:
    """By the exact type: a subclass, such as an Enum or a named tuple, would come back changed."""
    cls = np.generic if type(value) in _NUMPY_SCALARS else type(value)
    names = _NAMES if cls in _NAMES else {x.cls: name for name, x in _pandas_codecs().items()}
    if cls not in names:
        raise BayesPPLError(f"the format cannot hold {value!r:.80}, of type {cls.__name__}")
    return names[cls]


def _check_depth(depth: int) -> None:
    if depth > MOST_DEPTH:
        raise BayesPPLError(f"its values are nested more than {MOST_DEPTH} deep")


def encode(value: object, arrays: list[np.ndarray], depth: int = 0) -> Json:
    """`value` as JSON. Each array in it is appended to `arrays`, and stands as its position."""
    _check_depth(depth)
    if value is None or type(value) is str or type(value) is bool:
        return value
    # Other numbers are not the same to every reader of JSON.
    if type(value) is int and abs(value) <= 2**53:
        return value
    if type(value) is float and math.isfinite(value):
        return value
    if type(value) is list:
        return [encode(item, arrays, depth + 1) for item in value]
    if type(value) is np.ndarray and np.asarray(value).dtype.kind in ARRAY_KINDS:
        arrays.append(value)
        return {"array": [len(arrays) - 1]}
    name = _codec_name(value)
    return {name: [encode(part, arrays, depth + 1) for part in _codec(name).split(value)]}


def decode(value: Json, arrays: dict[int, np.ndarray], depth: int = 0) -> Any:
    """The inverse of `encode`. Each array serves once, so a small file cannot multiply one."""
    _check_depth(depth)
    if isinstance(value, list):
        return [decode(item, arrays, depth + 1) for item in value]
    if not isinstance(value, dict):
        return value
    ((name, parts),) = value.items()
    if not isinstance(parts, list):
        raise BayesPPLError(f"the parts of a {name} are not a list")
    join = arrays.pop if name == "array" else _codec(name).join
    return join(*(decode(part, arrays, depth + 1) for part in parts))
