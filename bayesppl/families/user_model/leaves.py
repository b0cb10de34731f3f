"""Setting aside leaves: variables with nothing observed below them, such as predictions.

A leaf changes nothing above it, if its density sums to one at every value of its parents.
"""

import numpy as np
import pymc as pm
import pytensor.tensor as pt
from pymc.logprob.transforms import IntervalTransform
from pymc.logprob.utils import CheckParameterValue
from pytensor.graph import Variable
from pytensor.graph.traversal import ancestors, toposort

from bayesppl.core.inputs import Array
from bayesppl.distributions.base import Continuous
from bayesppl.distributions.parts import Part
from bayesppl.distributions.tabulated import Bounds
from bayesppl.pymc_graph.density import Batched, Density, bounds_of, default_bounds
from bayesppl.pymc_graph.reader import (
    FAMILIES,
    Reader,
    Unreadable,
    default_transform,
    downstream,
    is_of,
    is_random,
    prior_draws,
)
from bayesppl.pymc_graph.versions import LKJCholeskyCovRV

Uses = dict[Variable, set[Variable]]  # the free variables in each term

POINTS = 1000
_UNNORMALISED = (pm.Flat, pm.HalfFlat, pm.CAR, pm.ICAR, pm.LKJCorr, pm.Wishart, pm.Simulator)
_NORMALISED = {op for op, distribution in FAMILIES.items() if distribution not in _UNNORMALISED}


def is_proper(reader: Reader, term: Variable) -> bool:
    """Whether it is one of PyMC's own proper distributions, and made only of such."""
    if term not in reader.model.rvs_to_values:
        return False
    inner = {*ancestors(term.owner.inputs, blockers=reader.random)} - reader.random
    ops = [term.owner.op, *(x.owner.op for x in inner if x.owner and is_random(x.owner.op))]
    ops += [op.base_rv_op for op in ops if isinstance(op, pm.Truncated.rv_type)]
    return all(type(op) in _NORMALISED or type(op) is LKJCholeskyCovRV for op in ops)


def is_normalised(reader: Reader, term: Variable) -> bool:
    """Whether it is proper, and left uncut by its transform."""
    # An LKJ prior's mass is finite, but its constant is not relied on.
    if not is_proper(reader, term) or type(term.owner.op) is LKJCholeskyCovRV:
        return False
    transform, default = reader.model.rvs_to_transforms.get(term), default_transform(term)
    if transform is None or transform is default:
        return True
    try:
        return bounds_of(reader, term) == default_bounds(reader, term)
    except Unreadable:  # bounds that move, or a transform such as the simplex
        if isinstance(transform, IntervalTransform) and isinstance(default, IntervalTransform):
            return transform.args_fn.__code__ is default.args_fn.__code__
        return type(transform) is type(default)


def without_leaves(reader: Reader, terms: list[Variable], uses: Uses) -> list[Variable]:
    """The terms that are left once every normalised leaf is taken away."""
    needed: set[Variable] = set()
    for term in reversed(terms):  # children come after their parents
        if term in needed or term not in reader.free or not is_normalised(reader, term):
            needed |= {term, *uses[term]}
    return [term for term in terms if term in needed]


def confirm_leaves(reader: Reader, leaves: list[Variable], parts: list[Part]) -> None:
    """Refuses leaves with parameters that can be invalid, for then they rule out those values."""
    variables = list(reader.uses([x for rv in leaves for x in rv.owner.inputs]) | {*leaves})
    density = Density(reader, variables, leaves)
    solved = _far_draws(parts)
    for leaf, logp in zip(leaves, density.terms, strict=True):
        conditions = _conditions(logp, density.values[leaf])
        inputs = {*ancestors(conditions)}
        if not (used := {rv: x for rv, x in density.values.items() if x in inputs}):
            continue
        values = {rv: solved.get(rv.name) for rv in used}
        values |= {rv: prior_draws(rv, POINTS) for rv, x in values.items() if x is None}
        if any(x is None for x in values.values()):
            raise Unreadable(f"the parameters of {leaf.name} may be invalid")
        if not all(held.all() for held in Batched(reader, conditions, used)(values)):
            raise Unreadable(f"the parameters of {leaf.name} are invalid at some of its values")


def _conditions(logp: Variable, value: Variable) -> list[Variable]:
    """What PyMC demands of a distribution's parameters; and that none of them is NaN."""
    nodes, varying = downstream([logp], [value])
    fixed = [x for node in nodes for x in node.inputs if x.owner and x not in varying]
    checks = [node for node in toposort([logp]) if isinstance(node.op, CheckParameterValue)]
    demands = [x for node in checks for x in node.inputs[1:]]
    return demands + [~pt.isnan(x) for x in fixed if is_of(x, np.floating)]


def _far_draws(parts: list[Part]) -> dict[str, Array]:
    """Exact draws, of which some are moved far into the tails."""
    rng, draws = np.random.default_rng(0), {}
    for part in parts:
        for name, x in part.draw(POINTS, rng).items():
            dist = part.distributions[name]
            is_simplex = x.ndim > 1 and np.allclose(x.sum(axis=-1), 1)
            if isinstance(dist, Continuous) and not is_simplex:
                bounds = Bounds(*dist.support)
                ends = [bounds.forward(dist.ppf(q)).clip(-1e100, 1e100) for q in (1e-7, 1 - 1e-7)]
                # Short of where floats would round a value onto its bound.
                ends = [bounds.backward(t.clip(*bounds.resolved))[0] for t in ends]
                x = np.choose(rng.choice(3, x.shape, p=[0.8, 0.1, 0.1]), [x.clip(*ends), *ends])
            draws[name] = x
    return draws
