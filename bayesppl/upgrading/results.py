"""Release 0.1.0's results and nodes: where their classes are, or how they are made again."""

from collections.abc import Callable
from functools import partial
from types import SimpleNamespace
from typing import Any

import numpy as np

import bayesppl
from bayesppl.analytic.elimination.engine import Plan
from bayesppl.distributions.parts import Part
from bayesppl.families.naive_bayes.saving import from_state
from bayesppl.storage.state import State, restore
from bayesppl.upgrading.models import fitted_state, net_state

# What keeps its attributes, by its name in 0.1.0. An exported name needs no entry.
MOVED = {
    "Discrete": "distributions.discrete:Discrete",
    "Gamma": "distributions.gamma:Gamma",
    "InverseGamma": "distributions.gamma:InverseGamma",
    "Normal": "distributions.normal:Normal",
    "StudentT": "distributions.normal:StudentT",
    "Empirical": "distributions.empirical:Empirical",
    "BetaMixture": "distributions.mixture:BetaMixture",
    "Tabulated": "distributions.tabulated:Tabulated",
    "Bounds": "distributions.tabulated:Bounds",
    "Independent": "distributions.parts:Independent",
    "Product": "distributions.parts:Product",
    "Derived": "distributions.parts:Derived",
    "DirichletUpdate": "analytic.conjugacy.dirichlet:DirichletUpdate",
    "NormalUpdate": "analytic.conjugacy.normal:NormalUpdate",
    "NormalPrior": "analytic.conjugacy.normal:NormalPrior",
    "Moments": "analytic.conjugacy.normal:Moments",
    "LinearGaussian": "analytic.linear_gaussian:LinearGaussian",
    "GridPosterior": "families.conjugate.grid:GridPosterior",
    "Lift": "families.experiments.contrasts:Lift",
    "_lifts": "families.experiments.comparison:_lifts",
    "_across": "families.experiments.comparison:_across",
    "Weights": "families.naive_bayes.explanation:WeightsOfEvidence",
    "_sampled_odds": "families.naive_bayes.intervals:_sampled_odds",
    "DirichletMixture": "families.networks.learning.missing_values:DirichletMixture",
    "Explanation": "families.networks.explanations:Explanation",
    "NodeError": "families.networks.nodes:NodeError",
    "_rebuilt": "upgrading.results:net_part",
    "Unreadable": "pymc_graph.reader:Unreadable",
    "StableLogOdds": "pymc_graph.transforms:StableLogOdds",
    "StandardisedLogOdds": "pymc_graph.transforms:StandardisedLogOdds",
    "IsometricSimplex": "pymc_graph.transforms:IsometricSimplex",
    "Standardised": "pymc_graph.transforms:Standardised",
    "Table": "presentation.tables:TextTable",
    "Plot": "presentation.figures:Plot",
}
RENAMED = {"law": "distribution", "laws": "distributions"}


def attributes(class_name: str, old: State) -> State:
    """A result's attributes as its class has them today."""
    new = {RENAMED.get(name, name): value for name, value in old.items()}
    if class_name == "GridPosterior":
        with np.errstate(divide="ignore"):
            new.setdefault("log_probs", np.log(old["probs"]))
    if class_name == "Validation":
        new |= {"basis": dict.fromkeys(old["draws"], "exact"), "layouts": {}} | new
    if class_name == "Derived" and isinstance(compute := old["compute"], partial):
        new["compute"] = partial(compute.func, *map(_argument, compute.args))
    return new


def _argument(old: Any) -> object:
    """In a verdict on a classifier's rows, the first is the classifier's counts."""
    if type(old).__name__ != "Fitted":
        return old
    return from_state(fitted_state(old), old.layout.settings.ordinal)


def net_part(network: object, evidence: object, limit: float, method: str = "elimination") -> Part:
    """The posterior of a net."""
    old = {"_network": network, "_evidence": evidence, "_memory_limit": limit}
    net: Any = restore("BayesNet", 1, net_state(old))
    return net.exact(method).parts[0]


def _pooled(old: Any) -> Part:
    counts = old.successes, old.successes + old.failures
    hyperprior, groups = "textbook" if old.textbook else "default", old.coords.get("group")
    return bayesppl.HierarchicalBetaBinomial(*counts, hyperprior, groups=groups).exact().parts[0]


def _node(old: Any) -> object:
    table = old.table
    if type(table).__name__ != "NoisyTable":
        return bayesppl.Node(old.name, old.states, old.parents, table)
    rising = old.states[:: 1 if table.absent_first else -1]
    if table.binary:
        return bayesppl.noisy_or(old.name, table.causes, table.leak, old.states, on=rising[-1])
    return bayesppl.noisy_max(old.name, old.states, table.causes, table.leak, absent=rising[0])


def _plan(old: Any) -> Plan:
    """A user's plan is only read, and only for its costs and its cliques."""
    names = [node.name for node in vars(old)["_network"].nodes]
    starts, cliques = vars(old)["_schedule"][:2]
    steps: Any = SimpleNamespace(starts=starts, cliques=cliques)
    return Plan(old.entries, old.memory, names, steps, steps)


# What has changed inside, and so is made again from a stand-in's attributes.
REBUILT: dict[str, Callable[[Any], object]] = {
    "Enumeration": lambda old: net_part(old.network, old.evidence, 2.0**31, "enumeration"),
    "Pooled": _pooled,
    "Node": _node,
    "Plan": _plan,
}
