"""Data frames of cases, as the positions of states."""

import math
from collections.abc import Hashable, Sequence

import numpy as np
import pandas as pd

from bayesppl.core.errors import BayesPPLError
from bayesppl.core.inputs import Array
from bayesppl.core.memory import check_memory
from bayesppl.families.networks.dag import Dag
from bayesppl.families.networks.nodes import Domain
from bayesppl.tables.frames import factorize, recode


def position_dtype(dag: Dag) -> np.dtype:
    """The narrowest integers that hold -1 and the position of any state."""
    return np.min_scalar_type(-max(len(node.states) for node in dag.domains))


def encode(dag: Dag, frame: pd.DataFrame, columns: Sequence[Hashable]) -> Array:
    """A row for each case and a column for each node: -1 where a value, or a column, is missing."""
    dtype, shape = position_dtype(dag), (len(frame), len(dag.domains))
    check_memory(4 * dtype.itemsize * math.prod(shape), "{:,} rows of {:,} nodes".format(*shape))
    cases, taken = np.full(shape, -1, dtype=dtype), dict[int, Hashable]()
    for column in columns:
        node = dag.find(str(column))
        if (first := taken.setdefault(node, column)) != column:
            raise BayesPPLError(f"The columns {first!r} and {column!r} name one node: drop one.")
        codes, labels = factorize(frame[column])
        positions = []
        for code, label in enumerate(labels):
            try:
                positions.append(dag.domains[node].position(label))
            except BayesPPLError as error:
                if (rows := np.flatnonzero(codes == code)).size:
                    raise BayesPPLError(f"Row {rows[0]}: {error}") from None
                positions.append(-1)  # a category that is declared but never used
        cases[:, node] = recode(codes, positions)
        _check_missing(dag.domains[node], cases[:, node])
    return cases


def _check_missing(node: Domain, positions: Array) -> None:
    lookalikes = [s for s in node.states if s is None or (isinstance(s, str) and not s.strip())]
    if lookalikes and (positions < 0).any():
        raise node.fault(
            f"row {np.argmax(positions < 0)} could be a missing value or the state "
            f"{lookalikes[0]!r}. Give that state another label, such as 'none'"
        )


def state_index(node: Domain) -> pd.Index:
    """The states as they are: pandas would split tuples into levels, and turn None into NaN."""
    dtype = object if len({type(state) for state in node.states}) > 1 else None
    return pd.Index(node.states, dtype=dtype, name=node.name, tupleize_cols=False)


def decode(node: Domain, positions: Array) -> pd.Categorical:
    if None in node.states:
        raise node.fault(
            "in a data frame its state None would read as a missing value. "
            "Give that state another label, such as 'none'"
        )
    return pd.Categorical.from_codes(positions, state_index(node).rename(None))
