"""Reading the discrete part of a PyMC model as a factor graph of log probabilities.

Each scalar element of a discrete variable is one of the graph's variables. A term that looks a
table up is read as it stands (`lookups`); any other is evaluated at every state (`tabulation`).
"""

from collections.abc import Mapping, Sequence

import numpy as np
import pymc as pm
from pytensor.graph.basic import Variable
from pytensor.graph.traversal import ancestors

from bayesppl.pymc_graph.factors.lookups import Lookups
from bayesppl.pymc_graph.factors.model_factors import (
    DirichletTable,
    FactorCollector,
    Latent,
    ModelFactors,
    number_elements,
)
from bayesppl.pymc_graph.factors.tabulation import tabulate_term
from bayesppl.pymc_graph.reader import Reader, Unreadable, parameters
from bayesppl.pymc_graph.supports import Support
from bayesppl.pymc_graph.transforms import IsometricSimplex

__all__ = ["Latent", "ModelFactors", "number_elements", "read_factors"]

# Any other transform, such as an ordered one, may leave part of the simplex out.
WHOLE_SIMPLEX = (type(None), type(pm.distributions.transforms.simplex), IsometricSimplex)


def read_factors(
    reader: Reader,
    discrete: Sequence[Variable],
    terms: Sequence[Variable],
    tables: Sequence[Variable] = (),
    supports: Mapping[Variable, Support] | None = None,
) -> ModelFactors:
    """The factors of `terms` (variables and potentials) over the `discrete` variables.

    `tables` are Dirichlet variables to be drawn along with them. A term that uses any other free
    variable is `dependent`. A variable that is not in `supports` needs a fixed one.
    """
    model, collector = reader.model, FactorCollector(*number_elements(reader, discrete, supports))
    for rv in tables:
        prior = np.broadcast_to(reader.constant(parameters(rv)[0]), reader.shape(rv)).astype(float)
        if type(model.rvs_to_transforms[rv]) not in WHOLE_SIMPLEX:
            raise Unreadable(f"{rv.name} has a transform of its own")
        if not np.all((prior > 0) & (prior < np.inf)):
            raise Unreadable(f"the concentration of {rv.name} is not positive and finite")
        offset = collector.add_table(np.log(prior / prior.sum(axis=-1, keepdims=True)))
        collector.dirichlets[rv] = DirichletTable(offset, prior)
    lookups = Lookups(reader, collector)
    general = [term for term in terms if term not in collector.dirichlets and not lookups.add(term)]
    if general:
        # With the Jacobians, since a discrete variable may move the bounds of a transform.
        logps = model.logp(general, jacobian=True, sum=False)
        inputs = {model.values_to_rvs.get(x) for x in ancestors(logps)}
        if used := [rv.name for rv in tables if rv in inputs]:
            raise Unreadable(f"{used[0]} is used other than as a table")
        others = [model.rvs_to_values[rv] for rv in inputs & (reader.free - {*discrete})]
        point = model.initial_point(0) if others else {}
        latents = {model.rvs_to_values[latent.rv]: latent for latent in collector.latents}
        for term, logp in zip(general, logps, strict=True):
            tabulate_term(collector, term, logp, latents, {x: point[x.name] for x in others})
    return collector.graph()
