"""Counting data that is spread over a Dask cluster. Only the counts travel."""

from collections.abc import Callable
from typing import TYPE_CHECKING, Protocol, TypeAlias, TypeGuard, TypeVar, runtime_checkable

import numpy as np

from bayesppl.core.errors import BayesPPLError
from bayesppl.core.inputs import Array

if TYPE_CHECKING:
    import dask.array as da
    import dask.dataframe as dd
    import pandas as pd
    from dask.delayed import Delayed

    DaskData: TypeAlias = da.Array | dd.DataFrame | dd.Series

Counts = TypeVar("Counts")


@runtime_checkable
class _HasDaskGraph(Protocol):
    """A Dask array, frame or series, known without importing Dask."""

    def __dask_graph__(self) -> object: ...


def is_dask(data: object) -> TypeGuard["DaskData"]:
    return isinstance(data, _HasDaskGraph)


def fold(
    count: Callable[..., Counts],
    merge: Callable[[Counts, Counts], Counts],
    *collections: "DaskData",
) -> Counts:
    """`count` on each partition of the collections, merged pairwise. None counts as nothing."""
    import dask

    split = [_partitions(collection) for collection in collections]
    if len(set(map(len, split))) > 1:
        raise BayesPPLError(f"The Dask collections differ in partitions: {[*map(len, split)]}.")
    pieces = [dask.delayed(count)(*parts) for parts in zip(*split, strict=True)]
    while len(pieces) > 1:
        pairs = zip(pieces[::2], pieces[1::2], strict=False)
        merged = [dask.delayed(_merged)(merge, *pair) for pair in pairs]
        pieces = merged + pieces[len(pieces) // 2 * 2 :]
    if (total := pieces[0].compute()) is None:
        raise BayesPPLError("The Dask collection has no rows.")
    return total


def _merged(
    merge: Callable[[Counts, Counts], Counts], one: Counts | None, other: Counts | None
) -> Counts | None:
    return other if one is None else one if other is None else merge(one, other)


def stand_in(collection: "DaskData") -> "pd.DataFrame | Array":
    """A few made-up rows with a collection's columns and dtypes."""
    import dask.array as da

    if isinstance(collection, da.Array):
        return np.zeros((1, *collection.shape[1:]), collection.dtype)
    return collection._meta_nonempty  # noqa: SLF001


def _partitions(collection: "DaskData") -> list["Delayed"]:
    import dask.array as da

    if isinstance(collection, da.Array):  # whole rows in every chunk
        whole_rows = collection.rechunk(dict.fromkeys(range(1, collection.ndim), -1))
        return list(whole_rows.to_delayed().ravel())
    return collection.to_delayed()
