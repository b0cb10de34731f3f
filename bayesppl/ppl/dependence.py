"""Which discrete elements each element of an expression can depend on.

A *footprint* is an integer array shaped (*expression's shape, k): the numbers of those elements,
padded with -1. An operation that is not listed makes all depend on all, which is safe but slow.
"""

from collections.abc import Mapping
from typing import Any

import numpy as np
from pytensor.compile.ops import ViewOp
from pytensor.raise_op import CheckAndRaise
from pytensor.tensor import basic, special, subtensor
from pytensor.tensor.elemwise import CAReduce, DimShuffle, Elemwise
from pytensor.tensor.shape import Reshape, Shape, Shape_i, SpecifyShape

from bayesppl.core.inputs import Array
from bayesppl.ppl.graph import Unreadable, perform

MOST_IN_FOOTPRINT = 24


def _named(module: Any, *names: str) -> Any:
    """Those of the operations that this version of PyTensor has."""
    return tuple(getattr(module, name) for name in names if hasattr(module, name))


TAKES = _named(subtensor, "Subtensor", "AdvancedSubtensor", "AdvancedSubtensor1")
PUTS = _named(subtensor, "IncSubtensor", "AdvancedIncSubtensor", "AdvancedIncSubtensor1")
_PASSES = (ViewOp, CheckAndRaise, SpecifyShape, basic.ScalarFromTensor, basic.TensorFromScalar)
_ALONG_AXES = (CAReduce, *_named(special, "Softmax", "LogSoftmax"))


def plain_indices(node: Any) -> bool:
    """Whether a `table[i, j]` has only integer indices, on its leading axes."""
    listed = getattr(node.op, "idx_list", ())
    return not any(isinstance(index, slice) for index in listed) and all(
        "int" in getattr(index.type, "dtype", "") for index in node.inputs[1:]
    )


def footprint(variable: Any, values: Mapping[Any, Any], found: dict[Any, Any]) -> Array | None:
    """`values` has a value for every step of the expression; `found` starts with the variables'."""
    if variable not in found:
        node, result = variable.owner, None
        if node and not isinstance(node.op, Shape | Shape_i):
            inputs = [footprint(x, values, found) for x in node.inputs]
            if any(x is not None for x in inputs):
                result = _through(node, inputs, values, np.shape(values[variable]))
        found[variable] = result
    return found[variable]


def _through(node: Any, inputs: list[Any], values: Mapping[Any, Any], out: Any) -> Array | None:
    op: Any = node.op
    first = inputs[0]
    rest = [x for x in inputs[1:] if x is not None]
    if isinstance(op, _PASSES):
        return first
    if isinstance(op, Elemwise) or (isinstance(op, basic.Alloc) and not rest):
        return _union([x for x in inputs if x is not None], out)
    if isinstance(op, _ALONG_AXES):
        merged = _merge(first, range(first.ndim - 1) if op.axis is None else np.ravel(op.axis))
        return _union([merged.reshape(*out, -1) if isinstance(op, CAReduce) else merged], out)
    if isinstance(op, (DimShuffle, Reshape, *TAKES)) and not rest:
        return _moved(node, values, first)
    if isinstance(op, TAKES) and plain_indices(node):
        # Any row might be picked along an axis whose index is itself unknown.
        axes = [axis for axis, x in enumerate(inputs[1:]) if x is not None]
        trailing = (1,) * (node.inputs[0].ndim - len(inputs) + 1)
        parts = [x.reshape(*x.shape[:-1], *trailing, -1) for x in rest]
        if first is not None:
            merged = _merge(first, axes)
            parts.append(_moved(node, values, _union([merged], first.shape[:-1])))
        return _union(parts, out)
    if isinstance(op, basic.MakeVector | basic.Join):
        return _joined(node, inputs, values)
    everything = [_merge(x, range(x.ndim - 1)).ravel() for x in inputs if x is not None]
    return _union(everything, out)


def _joined(node: Any, inputs: list[Any], values: Mapping[Any, Any]) -> Array:
    pieces, axis = list(zip(node.inputs, inputs, strict=True)), getattr(node.op, "axis", 0)
    if isinstance(node.op, basic.Join) and not hasattr(node.op, "axis"):  # it is the first input
        axis = int(values[pieces.pop(0)[0]])
    width = max(x.shape[-1] for _, x in pieces if x is not None)
    padded = [np.full((*(np.shape(values[source]) or (1,)), width), -1) for source, _ in pieces]
    for target, (_, x) in zip(padded, pieces, strict=True):
        if x is not None:
            target[..., : x.shape[-1]] = x
    return np.concatenate(padded, axis=axis % node.outputs[0].ndim)


def _moved(node: Any, values: Mapping[Any, Any], source: Array) -> Array:
    others = [values[x] for x in node.inputs[1:]]
    columns = [perform(node, [source[..., k], *others])[0] for k in range(source.shape[-1])]
    return np.stack(columns, axis=-1)


def _merge(source: Array, axes: Any) -> Array:
    """The union along some axes, which are kept with length 1."""
    axes = [int(axis) % (source.ndim - 1) for axis in axes]
    kept = [1 if axis in axes else n for axis, n in enumerate(source.shape[:-1])]
    return _distinct(np.moveaxis(source, axes, range(-len(axes), 0)).reshape(*kept, -1))


def _union(parts: list[Array], out: Any) -> Array:
    return _distinct(np.concatenate([np.broadcast_to(x, (*out, x.shape[-1])) for x in parts], -1))


def _distinct(numbers: Array) -> Array:
    numbers = np.sort(numbers, axis=-1)
    numbers[..., :-1][numbers[..., :-1] == numbers[..., 1:]] = -1
    width = max((numbers >= 0).sum(axis=-1).max(initial=1), 1)
    if width > MOST_IN_FOOTPRINT:
        raise Unreadable(f"one of its terms joins {width:,} discrete variables")
    return np.sort(numbers, axis=-1)[..., -width:]
