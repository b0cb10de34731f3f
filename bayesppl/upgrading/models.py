"""The attributes of release 0.1.0's models, as states in format 1.

Both sides are fixed for good, so these need not change when the classes do. Each function
removes from `old` the attributes that it reads.
"""

import inspect
from collections.abc import Callable, Hashable, Sequence
from functools import partial
from typing import Any

import numpy as np

import bayesppl
from bayesppl.core.errors import BayesPPLError
from bayesppl.storage.state import State, Storable, fill

CACHES = ("_shared", "_cache", "_posterior", "_summaries", "_segments", "_pairs", "_contests")


def upgrade(bare: Storable, old: State) -> None:
    """Fill a bare model. What is left of `old` is the attributes of a user's subclass."""
    ours = next(cls for cls in type(bare).__mro__ if cls.__module__.startswith("bayesppl."))
    if type(bare).__setstate__ is not ours.__setstate__:  # type: ignore[attr-defined]
        raise BayesPPLError(f"{type(bare).__name__} has its own __setstate__, for the old state")
    convert = STATES.get(ours.__name__, partial(_estimator, type(bare)))
    fill(bare, 1, convert(old))
    vars(bare).update({name: value for name, value in old.items() if name not in CACHES})


def _totals(names: tuple[str, str], old: State) -> State:
    totals = dict(zip(names, old.pop("_totals"), strict=True))
    return totals | {"groups": old.pop("coords").get("group")}


def _conjugate(names: tuple[str, str], second: str, old: State) -> State:
    prior, history = vars(old.pop("prior")), np.reshape(old.pop("_earlier", ()), (-1, 2))
    return _totals(names, old) | {"prior": (prior["a"], prior[second]), "history": history}


def _hierarchical(old: State) -> State:
    return _totals(("successes", "trials"), old) | {"hyperprior": old.pop("hyperprior")}


def _dirichlet(old: State) -> State:
    coords = old.pop("coords")
    labels = {"groups": coords.get("group"), "categories": coords.get("category")}
    return {"counts": old.pop("counts"), "prior": old.pop("prior"), **labels}


def _normal(old: State) -> State:
    prior = old.pop("_given_prior")
    state = dict(zip(("rows", "mean", "squares"), old.pop("moments"), strict=True))
    groups = old.pop("coords").get("group")
    return state | {"groups": groups, "prior": prior and tuple(map(float, prior))}


def _comparison(old: State) -> State:
    del old["rates"], old["_index"]
    tally, outcomes, prior = old.pop("_tally"), dict(vars(old.pop("_outcomes"))), old.pop("_prior")
    *by, arm = old.pop("_keys")
    if isinstance(prior, bayesppl.Beta):
        labels = prior.coords.get("group")
        prior = [dict(zip(labels, x, strict=True)) if labels else x for x in (prior.a, prior.b)]
    successes, trials = np.transpose(list(tally.counts.values()))
    return {
        "success": outcomes.pop("success"),
        "columns": {"arm": arm, "by": by, **outcomes},
        "groups": tuple(tally.counts),
        "successes": successes,
        "trials": trials,
        "control": old.pop("control"),
        "rope": old.pop("rope"),
        "prior": tuple(prior),
        "rows_used": tally.rows_used,
        "rows_left_out": tally.rows_blank,
        "failures": tally.failures,
    }


def _node(node: Any, **more: object) -> State:
    return {"name": node.name, "states": node.states, "parents": node.parents, **more}


def net_state(old: State) -> State:
    """Also for the posterior of a net, which holds the same."""
    nodes, evidence = old.pop("_network").nodes, old.pop("_evidence", None)
    findings, likelihoods = (evidence.findings, evidence.likelihoods) if evidence else ({}, {})
    return {
        "nodes": [_node(node, kind="table", table=node.table) for node in nodes],
        "findings": {nodes[n].name: nodes[n].states[state] for n, state in findings.items()},
        "interventions": list(dict.fromkeys(old.pop("_interventions", ()))),
        "likelihoods": {nodes[n].name: weights[None] for n, weights in likelihoods.items()},
        "memory_limit": old.pop("_memory_limit", 2.0**31),
        "origin": old.pop("_origin", ""),
    }


def _learned(old: State) -> State:
    tally = old.pop("_tally")
    tables = zip(old.pop("_network").nodes, old.pop("_priors"), tally.counts, strict=True)
    nodes = [_node(node, prior=prior, counts=counts) for node, prior, counts in tables]
    return {"nodes": nodes, "incomplete_rows": tally.incomplete}


def _estimator(cls: type, old: State) -> State:
    fitted = fitted_state(old.pop("_state")) if "_state" in old else None
    old.pop("n_features_in_", None)
    if fitted and np.asarray(old["classes_"]).tolist() == fitted["classes"]:
        del old["classes_"]
    if "features" in old:  # NaiveBayes.__init__ ran, and that sets one more parameter
        old.setdefault("tokenizer", fitted and fitted["settings"]["tokenizer"])
    optional = [
        x.name for x in inspect.signature(cls).parameters.values() if x.default is not x.empty
    ]
    return {"parameters": {x: old.pop(x) for x in optional if x in old}, "fitted": fitted}


def fitted_state(fitted: Any) -> State:
    """Also for a verdict on rows, which holds the counts without their estimator."""
    layout = fitted.layout
    columns = list(layout.columns) if layout.named else len(layout.columns)
    settings = {name: x for name, x in vars(layout.settings).items() if name != "ordinal"}
    # New text must be split as the vocabulary was.
    tokenizer = "sklearn" if any(kind == "text" for kind, _ in layout.groups) else None
    return {
        "columns": columns,
        "classes": layout.classes.tolist(),
        "class_dtype": layout.classes.dtype.str,
        "class_counts": fitted.class_counts,
        "class_prior": layout.fixed_shares,
        "settings": settings | {"tokenizer": tokenizer},
        "likelihoods": [
            {"kind": kind, "columns": list(names) if fitted.blocks[1:] else columns}
            | _counts(kind, block)
            for (kind, names), block in zip(layout.groups, fitted.blocks, strict=True)
        ],
    }


def _counts(kind: str, block: Any) -> State:
    match kind:
        case "gaussian":
            return dict(
                zip(("rows", "mean", "squares", "extremes"), (*block.moments, None), strict=True)
            )
        case "categorical":
            return {
                "categories": list(map(_levels, block.levels)),
                "counts": np.hstack(block.counts),
            }
        case "text":
            return {"vocabulary": list(block.vocabulary), "counts": block.sums}
        case "multinomial":
            return {"counts": block.sums}
    return {"counts": block.sums, "rows": block.rows}


def _levels(labels: Sequence[Hashable]) -> int | list[Hashable]:
    return len(labels) if isinstance(labels, range) else list(labels)


STATES: dict[str, Callable[[State], State]] = {
    "BetaBinomial": partial(_conjugate, ("successes", "trials"), "b"),
    "GammaPoisson": partial(_conjugate, ("events", "exposure"), "rate"),
    "HierarchicalBetaBinomial": _hierarchical,
    "DirichletMultinomial": _dirichlet,
    "NormalInverseGamma": _normal,
    "RateComparison": _comparison,
    "BayesNet": net_state,
    "LearnedNet": _learned,
}
