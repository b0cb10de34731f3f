"""Bayes nets as PyMC models."""

from collections.abc import Mapping
from typing import Any

import numpy as np

from bayesppl.core.inputs import Array, Coords, helper_name, storable
from bayesppl.families.networks.network import NetEvidence, Network
from bayesppl.pymc_graph import pm, pt
from bayesppl.pymc_graph.building import add_multinomial, new_model


def network_model(network: Network, evidence: NetEvidence) -> Any:
    """A Categorical for each node, whose value is the position of its state."""
    with new_model() as model:
        variables: dict[int, Any] = {}
        for number in network.order:
            node = network.nodes[number]
            name = storable(node.name)
            parents = tuple(variables[parent] for parent in network.parents[number])
            row = pt.constant(node.table)[parents] if parents else node.table
            variables[number] = pm.Categorical(name, row, observed=evidence.findings.get(number))
        taken = set(model.named_vars)
        for number, reports in evidence.likelihoods.items():
            with np.errstate(divide="ignore"):
                logs = pt.constant(np.log(np.atleast_2d(reports)).sum(axis=0))
            name = helper_name(storable(f"likelihood of {network.nodes[number].name}"), taken)
            taken.add(name)
            pm.Potential(name, logs[variables[number]])
    return model


def learning_model(
    network: Network, tables: Mapping[str, tuple[Array, Array, Coords]], incomplete: Array
) -> Any:
    """Complete rows enter as counts. Rows with blanks enter one by one, each blank a variable."""
    with new_model() as model:
        columns: dict[int, Any] = {}
        taken = set(map(storable, network.index))
        for number in network.order:
            name, seen = (
                storable(network.nodes[number].name),
                incomplete[:, number].astype(np.int64),
            )
            table = add_multinomial(name, *tables[network.nodes[number].name], taken=taken)
            columns[number] = pt.constant(np.maximum(seen, 0))
            for rows, suffix in (
                (np.flatnonzero(seen >= 0), "seen"),
                (np.flatnonzero(seen < 0), "blank"),
            ):
                if len(rows) and len(network.nodes[number].states) > 1:
                    parents = tuple(columns[parent][rows] for parent in network.parents[number])
                    shares, values = table[parents] if parents else table, seen[rows]
                    observed = values if suffix == "seen" else None
                    own = helper_name(f"{name}_{suffix}", taken)
                    cells = pm.Categorical(own, shares, shape=len(rows), observed=observed)
                    if observed is None:
                        columns[number] = pt.set_subtensor(columns[number][rows], cells)
    return model
