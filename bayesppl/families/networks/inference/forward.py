"""Simulating a network from its roots down."""

import numpy as np

from bayesppl.core.inputs import Array
from bayesppl.families.networks.network import Network


def simulate(
    network: Network, size: int, rng: np.random.Generator, known: dict[int, Array]
) -> None:
    """Adds draws of every node that `known` lacks. It must hold the ancestors of those it has."""
    for number in network.order:
        if number not in known:
            table = network.nodes[number].table
            through = np.cumsum(table, axis=-1)
            rows = tuple(known[parent] for parent in network.parents[number])
            # Scaled by the row's own total, so that rounding never reaches a state of mass 0.
            target = rng.random(size) * through[..., -1][rows]
            state = np.zeros(size, dtype=np.min_scalar_type(-table.shape[-1]))
            for bound in np.moveaxis(through, -1, 0)[:-1]:
                state += bound[rows] <= target
            known[number] = state
