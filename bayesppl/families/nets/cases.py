"""Data frames of cases, as the positions of states."""

from collections.abc import Hashable, Sequence
from typing import TYPE_CHECKING

import numpy as np

from bayesppl.core.errors import BayesPPLError
from bayesppl.core.inputs import Array
from bayesppl.core.network import Network
from bayesppl.io.frames import factorize, recode

if TYPE_CHECKING:
    import pandas as pd


def encode(network: Network, frame: "pd.DataFrame", columns: Sequence[Hashable]) -> Array:
    """A row for each case and a column for each node. A blank, or a node with no column, is -1."""
    widest = max(len(node.states) for node in network.nodes)
    cases = np.full((len(frame), len(network.nodes)), -1, dtype=np.min_scalar_type(-widest))
    for column in columns:
        node = network.find(str(column))
        codes, labels = factorize(frame[column])
        positions = []
        for code, label in enumerate(labels):
            try:
                positions.append(network.position(node, label))
            except BayesPPLError as error:
                if (rows := np.flatnonzero(codes == code)).size:
                    raise BayesPPLError(f"Row {rows[0]}: {error}") from None
                positions.append(-1)  # a category that is declared but never used
        cases[:, node] = recode(codes, positions)
    return cases
