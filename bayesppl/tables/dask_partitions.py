"""Counting data that is spread over a Dask cluster. Only the counts travel."""

from collections.abc import Callable
from typing import Any, TypeVar

import numpy as np

from bayesppl.core.errors import BayesPPLError

Counts = TypeVar("Counts")


def is_dask(data: Any) -> bool:
    return hasattr(data, "__dask_graph__")


def fold(
    count: Callable[..., Counts], merge: Callable[[Counts, Counts], Counts], *collections: Any
) -> Counts:
    """`count` on each partition of the collections, merged pairwise. None counts as nothing."""
    import dask

    split = [_partitions(collection) for collection in collections]
    if len(set(map(len, split))) > 1:
        raise BayesPPLError(f"The Dask collections differ in partitions: {[*map(len, split)]}.")
    pieces = [dask.delayed(count)(*parts) for parts in zip(*split, strict=True)]
    while len(pieces) > 1:
        pairs = zip(pieces[::2], pieces[1::2], strict=False)
        merged = [dask.delayed(_merge_found)(merge, *pair) for pair in pairs]
        pieces = merged + pieces[len(pieces) // 2 * 2 :]
    if (total := pieces[0].compute()) is None:
        raise BayesPPLError("The Dask collection has no rows.")
    return total


def _merge_found(merge: Callable[[Any, Any], Any], one: Any, other: Any) -> Any:
    return other if one is None else one if other is None else merge(one, other)


def stand_in(collection: Any) -> Any:
    """A few made-up rows with a collection's columns and dtypes."""
    if hasattr(collection, "rechunk"):
        return np.zeros((1, *collection.shape[1:]), collection.dtype)
    return collection._meta_nonempty


def _partitions(collection: Any) -> list[Any]:
    if hasattr(collection, "rechunk"):  # an array: whole rows in every chunk
        whole_rows = collection.rechunk(dict.fromkeys(range(1, collection.ndim), -1))
        return list(whole_rows.to_delayed().ravel())
    return collection.to_delayed()
