"""A Bayes net as a PyMC model."""

import numpy as np

from bayesppl.core.names import helper_name, storable
from bayesppl.families.networks.evidence import NetEvidence
from bayesppl.families.networks.network import Network
from bayesppl.pymc_graph import pm, pt
from bayesppl.pymc_graph.building import new_model


def network_model(network: Network, evidence: NetEvidence) -> pm.Model:
    """A Categorical for each node, whose value is the position of its state."""
    dag, variables = network.dag, dict[int, pt.TensorVariable]()
    with new_model() as model:
        for node in dag.order:
            name, table = storable(dag.domains[node].name), network.conditionals[node].table
            parents = tuple(variables[parent] for parent in dag.parents[node])
            row = pt.constant(table)[parents] if parents else table
            variables[node] = pm.Categorical(name, row, observed=evidence.findings.get(node))
        for node, reports in evidence.likelihoods.items():
            with np.errstate(divide="ignore"):
                logs = pt.constant(np.log(reports).sum(axis=0))
            name = storable(f"likelihood of {dag.domains[node].name}")
            pm.Potential(helper_name(name, model.named_vars), logs[variables[node]])
    return model
