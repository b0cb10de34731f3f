"""Rows of data, reduced to all that learning needs of them."""

import math
from collections.abc import Sequence
from dataclasses import dataclass
from functools import partial
from typing import NamedTuple, Self

import numpy as np
import pandas as pd
from numpy.typing import ArrayLike

from bayesppl.core.errors import BayesPPLError, unknown
from bayesppl.core.inputs import Array, as_counts
from bayesppl.core.names import Coords
from bayesppl.families.networks.dag import Dag
from bayesppl.families.networks.frames import encode, position_dtype
from bayesppl.tables.dask_partitions import fold, is_dask
from bayesppl.tables.frames import as_frame


class CountedTable(NamedTuple):
    """What is known of one node's table. The arrays have its shape."""

    prior: Array  # pseudo-counts
    counts: Array  # of the complete rows
    coords: Coords


@dataclass(frozen=True, eq=False)
class RowCounts:
    """The counts of the complete rows, and the other rows themselves."""

    counts: tuple[Array, ...]  # how often each cell of each table occurs
    incomplete: Array  # (rows, nodes): the positions of states, and -1 for a missing value

    def __post_init__(self) -> None:
        for array in (*self.counts, self.incomplete):
            array.flags.writeable = False

    @classmethod
    def of(cls, dag: Dag, data: pd.DataFrame) -> "RowCounts":
        """From a frame of any library, Dask included."""
        if is_dask(data):
            return fold(partial(cls.of, dag), cls.merge, data)
        frame = as_frame(data)
        names = dict.fromkeys(map(str, frame))
        if absent := [name for name in dag.index if name not in names]:
            place = "(a node never observed needs one of missing values)"
            raise unknown("column", absent[0], names, place)
        cases = encode(dag, frame, [column for column in frame if str(column) in dag.index])
        is_complete = (cases >= 0).all(axis=1)
        complete, counts = cases[is_complete], []
        for node, shape in enumerate(dag.shapes):
            family = [complete[:, member] for member in (*dag.parents[node], node)]
            cells = np.ravel_multi_index(family, shape)
            counts.append(np.bincount(cells, minlength=math.prod(shape)).reshape(shape))
        return cls(tuple(counts), cases[~is_complete])

    @classmethod
    def restored(cls, dag: Dag, saved: Sequence[ArrayLike], incomplete: ArrayLike) -> Self:
        counts = tuple(as_counts(table, "counts").astype(np.int64) for table in saved)
        if [table.shape for table in counts] != dag.shapes or not _margins_agree(dag, counts):
            raise BayesPPLError("The counts do not fit the nodes' states, or one another.")
        rows, cards = np.asarray(incomplete), [shape[-1] for shape in dag.shapes]
        fits = rows.dtype.kind == "i" and rows.shape[1:] == (len(cards),)
        if not (fits and (rows < cards).all() and (rows.min(axis=1) == -1).all()):
            raise BayesPPLError("Each incomplete row needs a state or -1 for each node, and a -1.")
        return cls(counts, rows.astype(position_dtype(dag), order="C"))

    @property
    def complete(self) -> int:
        """The number of complete rows."""
        return int(self.counts[0].sum())

    def merge(self, other: "RowCounts") -> "RowCounts":
        counts = tuple(map(np.add, self.counts, other.counts))
        return RowCounts(counts, np.concatenate([self.incomplete, other.incomplete]))


def _margins_agree(dag: Dag, counts: Sequence[Array]) -> bool:
    """Whether all tables count as many rows, and each state of a node as often."""
    margins = [[np.einsum(x, range(x.ndim), [axis]) for axis in range(x.ndim)] for x in counts]
    return len({table.sum() for table in counts}) == 1 and all(
        np.array_equal(margins[node][axis], margins[parent][-1])
        for node, parents in enumerate(dag.parents)
        for axis, parent in enumerate(parents)
    )
