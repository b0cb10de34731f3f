"""PyMC's checks of a distribution's parameters, an element at a time.

PyMC makes a whole vector's log probability -inf when one element's parameters are invalid. The
total is the same if that element alone is -inf, and only then can each element have its own table.
"""

from collections.abc import Iterator
from functools import reduce

import numpy as np
import pytensor.tensor as pt
from pymc.logprob.utils import CheckParameterValue
from pytensor.graph.basic import Variable
from pytensor.graph.traversal import toposort
from pytensor.tensor.basic import MakeVector
from pytensor.tensor.math import All

from bayesppl.pymc_graph.reader import Values, unwrap


def checked_by_element(logp: Variable, values: Values) -> Variable:
    """`values` has a value for every step of the expression, which gives its shape."""
    new: dict[Variable, Variable] = {}
    for node in toposort([logp]):
        inputs = [new.get(x, x) for x in node.inputs]
        if isinstance(node.op, CheckParameterValue) and node.inputs[0] in values:
            shape = np.shape(values[node.inputs[0]])
            conditions = [
                _aligned(new.get(x, x), np.shape(values[x]), shape)
                for x in _conditions(node.inputs[1:])
            ]
            valid = reduce(pt.and_, conditions, pt.as_tensor(np.array(True)))
            new[node.outputs[0]] = pt.switch(valid, inputs[0], -np.inf).astype(inputs[0].dtype)
        elif any(x in new for x in node.inputs):
            outputs = node.clone_with_new_inputs(inputs, strict=False).outputs
            new.update(zip(node.outputs, outputs, strict=True))
    return new.get(logp, logp)


def _conditions(joined: list[Variable]) -> Iterator[Variable]:
    """The arrays that must be true everywhere."""
    for condition in map(unwrap, joined):
        if condition.owner and isinstance(condition.owner.op, All | MakeVector):
            yield from _conditions(condition.owner.inputs)
        else:
            yield condition


def _aligned(condition: Variable, shape: tuple[int, ...], target: tuple[int, ...]) -> Variable:
    """A condition that broadcasts to `target`. Extra axes run along a vector parameter."""
    condition = pt.as_tensor(condition).astype(bool)
    if len(shape) > len(target):
        condition = condition.all(axis=tuple(range(len(target), len(shape))))
    lengths = shape[: condition.ndim][::-1]
    axes = zip(lengths, target[::-1], condition.broadcastable[::-1], strict=False)
    fits = all(length == wanted or broadcasts for length, wanted, broadcasts in axes)
    return condition if fits else condition.all()
