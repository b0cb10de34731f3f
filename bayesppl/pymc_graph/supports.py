"""The values that a discrete variable can take."""

import math
from collections.abc import Callable, Mapping, Sequence
from contextlib import suppress
from itertools import product
from typing import NamedTuple

import numpy as np
import pymc as pm
from pytensor.graph.basic import Variable

from bayesppl.core.inputs import Array
from bayesppl.pymc_graph.reader import Reader, Unreadable, family, parameters, unwrap
from bayesppl.pymc_graph.versions import TruncatedRV

MOST_STATES = 2**14
MOST_PARENT_STATES = 2**10  # that are tried, to find how far a bound can move


class Support(NamedTuple):
    lowest: int
    card: int  # the number of values, from the lowest up
    is_cut_off: bool


def finite_support(reader: Reader, rv: Variable) -> Support:
    """The support of a variable of the four finite families, if no other variable moves it."""
    if family(rv) not in (pm.Bernoulli, pm.Binomial, pm.Categorical, pm.DiscreteUniform):
        raise Unreadable(f"{rv.name} is not Bernoulli, Binomial, Categorical or DiscreteUniform")
    return _support(reader, rv, reader.constant)


def enclosing_supports(
    reader: Reader,
    variables: Sequence[Variable] | None = None,
    cutoffs: Mapping[Variable, int] | None = None,
) -> dict[Variable, Support]:
    """For each free variable that has one, a range that holds its support whatever its parents.

    Values in the range that the parents rule out have a log probability of -inf. `cutoffs` are the
    highest values to keep of any counts. By default all the model's variables are read.
    """
    supports: dict[Variable, Support] = {}
    for rv in reader.model.free_RVs if variables is None else variables:
        if np.dtype(rv.dtype).kind in "iu":
            with suppress(Unreadable):
                cutoff = (cutoffs or {}).get(rv, math.inf)
                supports[rv] = _support(reader, rv, lambda x: _reach(reader, x, supports), cutoff)
    return supports


def is_unbounded_count(reader: Reader, rv: Variable) -> bool:
    """Whether it is of a family with a lowest value and no highest."""
    with suppress(Unreadable):
        low, high = _ends(reader, rv, lambda bound: np.asarray(reader.value(bound, {})))
        return math.isfinite(low) and high > MOST_STATES**3
    return False


def _support(
    reader: Reader, rv: Variable, values: Callable[[Variable], Array], cutoff: float = math.inf
) -> Support:
    if reader.model.rvs_to_transforms.get(rv) is not None:
        raise Unreadable(f"{rv.name} is discrete, yet has a transform")
    low, high = _ends(reader, rv, values)
    if not min(high, cutoff) - low < MOST_STATES:
        raise Unreadable(f"{rv.name} has over {MOST_STATES:,} states")
    return Support(int(low), max(int(min(high, cutoff) - low + 1), 1), cutoff < high)


def _ends(reader: Reader, rv: Variable, values: Callable[[Variable], Array]) -> tuple[float, float]:
    def end(bound: Variable, pick: Callable[[Array], float]) -> float:
        reach = values(bound)
        return float(pick(reach)) if reach.size else 0.0

    op, kind = rv.owner.op, family(rv)
    if kind is pm.Bernoulli:
        return 0, 1
    if kind is pm.Categorical:
        (p,) = parameters(rv)
        return 0, (p.type.shape[-1] or np.shape(reader.value(p, {}))[-1]) - 1
    if kind is pm.Binomial or type(op) is pm.BetaBinomial.rv_type:
        return 0, end(parameters(rv)[0], np.max)
    if type(op) is pm.HyperGeometric.rv_type:
        return 0, end(parameters(rv)[2], np.max)
    if kind is pm.DiscreteUniform or type(op) is pm.DiracDelta.rv_type:
        return end(parameters(rv)[0], np.min), end(parameters(rv)[-1], np.max)
    if type(op) in (pm.Poisson.rv_type, pm.NegativeBinomial.rv_type, pm.Geometric.rv_type):
        return 0, math.inf
    if isinstance(op, TruncatedRV):
        *inputs, lower, upper = rv.owner.inputs
        low, high = _ends(reader, op.base_rv_op.make_node(*inputs).default_output(), values)
        return max(low, end(lower, np.min)), min(high, end(upper, np.max))
    return -math.inf, math.inf


def _reach(reader: Reader, bound: Variable, supports: Mapping[Variable, Support]) -> Array:
    """Every value that an expression of finite variables can take."""
    if support := supports.get(unwrap(bound, padding=True)):
        return support.lowest + np.arange(support.card)
    parents = list(reader.uses([bound]))
    if not parents or any(rv not in supports for rv in parents):
        return reader.constant(bound)
    shapes = [reader.shape(rv) for rv in parents]
    sizes = [math.prod(shape) for shape in shapes]
    bits = sum(n * math.log2(supports[rv].card) for rv, n in zip(parents, sizes, strict=True))
    if bits > math.log2(MOST_PARENT_STATES):
        raise Unreadable(f"a bound depends on over {MOST_PARENT_STATES:,} states")
    choices = [
        [
            np.reshape(supports[rv].lowest + np.array(states, rv.dtype), shape)
            for states in product(range(supports[rv].card), repeat=size)
        ]
        for rv, shape, size in zip(parents, shapes, sizes, strict=True)
    ]
    points = (dict(zip(parents, choice, strict=True)) for choice in product(*choices))
    return np.concatenate([np.ravel(reader.value(bound, point)) for point in points])
