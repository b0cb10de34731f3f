"""A learned net as a PyMC model."""

import numpy as np

from bayesppl.core.names import helper_name, storable
from bayesppl.families.networks.learning.posterior import TablePosterior
from bayesppl.pymc_graph import pm, pt
from bayesppl.pymc_graph.building import add_multinomial, new_model


def learning_model(posterior: TablePosterior) -> pm.Model:
    """Complete rows enter as counts. The others enter one by one, each missing value a variable."""
    dag, tables, incomplete = posterior.dag, posterior.by_node(), posterior.sorted_incomplete()
    columns: dict[int, pt.TensorVariable] = {}
    taken = set(map(storable, dag.index))
    with new_model() as model:
        for number in dag.order:
            node, states = dag.domains[number], incomplete[:, number].astype(np.int64)
            table = add_multinomial(storable(node.name), *tables[node.name], taken=taken)
            columns[number] = pt.constant(np.maximum(states, 0))
            for is_seen, suffix in ((True, "seen"), (False, "blank")):
                if len(rows := np.flatnonzero((states >= 0) == is_seen)) and len(node.states) > 1:
                    parents = tuple(columns[parent][rows] for parent in dag.parents[number])
                    shares = table[parents] if parents else table
                    name = helper_name(f"{storable(node.name)}_{suffix}", taken)
                    observed = states[rows] if is_seen else None
                    cells = pm.Categorical(name, shares, shape=len(rows), observed=observed)
                    if not is_seen:
                        columns[number] = pt.set_subtensor(columns[number][rows], cells)
    return model
