"""Drawing a variable from its own distribution, given values of its parents."""

from functools import partial

import numpy as np
import pytensor.tensor as pt
from pymc.pytensorf import compile as compile_pymc
from pytensor.graph import Variable, clone_replace
from pytensor.tensor.random.op import RandomVariable

from bayesppl.core.inputs import Array
from bayesppl.pymc_graph.density import detached, stand_ins
from bayesppl.pymc_graph.expressions import Expression, padded
from bayesppl.pymc_graph.reader import Reader, Unreadable, Values, parameters


def simulate(
    reader: Reader, rv: Variable, parents: Values, count: int, rng: np.random.Generator
) -> Array:
    """One draw for each of `count` points, which lie along the first axis of the parents."""
    is_plain = isinstance(rv.owner.op, RandomVariable)
    draw = partial(_all_at_once if is_plain else _one_by_one, reader, rv, parents)
    try:
        return np.asarray(draw(count, rng), dtype=rv.dtype).reshape(count, *reader.shape(rv))
    except Exception as error:  # NumPy, SciPy and PyTensor each refuse in their own way
        raise Unreadable(f"{rv.name} cannot be drawn ({error})") from None


def _all_at_once(
    reader: Reader, rv: Variable, parents: Values, count: int, rng: np.random.Generator
) -> Array:
    op = rv.owner.op
    batch = reader.shape(rv)[: rv.ndim - op.ndim_supp]
    pairs = zip(parameters(rv), op.ndims_params, strict=True)
    values = [padded(Expression(reader, x).at(parents), len(batch) + ndim) for x, ndim in pairs]
    return op.rng_fn(rng, *values, (count, *batch))


def _one_by_one(
    reader: Reader, rv: Variable, parents: Values, count: int, rng: np.random.Generator
) -> Array:
    """For a distribution that is built of others, and so has no function that takes a batch."""
    inputs = stand_ins(parents)
    data = {x: pt.constant(value, dtype=x.dtype) for x, value in reader.data.items()}
    (own,) = clone_replace(detached(reader, [rv], inputs), data, rebuild_strict=False)
    seed = int(rng.integers(2**62))
    draw = compile_pymc(list(inputs.values()), own, random_seed=seed, on_unused_input="ignore")
    return np.array([draw(*(x[i] for x in parents.values())) for i in range(count)])
