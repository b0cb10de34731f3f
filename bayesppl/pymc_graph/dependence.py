"""Which discrete elements each element of an expression can depend on.

A *footprint* is an integer array shaped (*expression's shape, k): the numbers of those elements,
padded with -1. An operation that is not listed makes all depend on all, which is safe but slow.
A variable that may change, yet is not among those elements, has a footprint of padding alone.
"""

from collections.abc import Iterable

import numpy as np
from pytensor.compile.ops import ViewOp
from pytensor.graph.basic import Apply, Variable
from pytensor.graph.type import HasShape
from pytensor.raise_op import CheckAndRaise
from pytensor.tensor import basic, blockwise, extra_ops, math, special
from pytensor.tensor.elemwise import CAReduce, DimShuffle, Elemwise
from pytensor.tensor.shape import Reshape, Shape, Shape_i, SpecifyShape
from pytensor.tensor.sort import SortOp

from bayesppl.core.inputs import Array
from bayesppl.pymc_graph.reader import (
    PUTS,
    TAKES,
    Unreadable,
    Values,
    is_of,
    joined_axis,
    perform,
    slices,
)

MOST_IN_FOOTPRINT = 24
_PASSES = (ViewOp, CheckAndRaise, SpecifyShape, basic.ScalarFromTensor, basic.TensorFromScalar)
_ALONG_AXES = (CAReduce, special.Softmax, special.LogSoftmax)
_KEEP_SHAPE = (*PUTS, blockwise.Blockwise, extra_ops.CumOp, math.Argmax, math.Dot, SortOp)


class Ragged(Unreadable):
    def __init__(self, message: str = "a shape depends on a state, as that of x[:k] does") -> None:
        super().__init__(message)


def plain_indices(node: Apply) -> bool:
    """Whether a `table[i, j]` has only integer indices, on its leading axes."""
    return not slices(node.op) and all(is_of(index, np.integer) for index in node.inputs[1:])


def footprint(variable: Variable, values: Values, known: dict[Variable, Array]) -> Array | None:
    """None if the expression is fixed.

    `values` has a value for every step of it, and `known` starts with the variables' footprints.
    """
    if variable not in known:
        node = variable.owner
        inputs = [footprint(x, values, known) for x in node.inputs] if node else []
        varies = any(x is not None for x in inputs) and not isinstance(node.op, Shape | Shape_i)
        known[variable] = (
            _through(node, inputs, values, np.shape(values[variable])) if varies else None
        )
    return known[variable]


def _through(node: Apply, inputs: list[Array], values: Values, out: tuple[int, ...]) -> Array:
    """The footprint of an output shaped `out`, from those of the inputs."""
    op = node.op
    if 0 in out:
        if not (isinstance(op, Elemwise | DimShuffle) or _keeps_shape(node, inputs)):
            raise Ragged
        return np.full((*out, 1), -1)
    first, rest = inputs[0], [x for x in inputs[1:] if x is not None]
    if isinstance(op, _PASSES):
        return first
    if isinstance(op, Elemwise) or (isinstance(op, basic.Alloc) and not rest):
        return _union([x for x in inputs if x is not None], out)
    if isinstance(op, _ALONG_AXES):
        union = _merge(first, range(first.ndim - 1) if op.axis is None else np.ravel(op.axis))
        return _union([union.reshape(*out, -1) if isinstance(op, CAReduce) else union], out)
    if isinstance(op, (DimShuffle, Reshape, *TAKES)) and not rest:
        return _moved(node, values, first)
    if isinstance(op, TAKES) and plain_indices(node):
        # Any row might be picked along an axis whose index is itself unknown.
        axes = [axis for axis, x in enumerate(inputs[1:]) if x is not None]
        trailing = (1,) * (node.inputs[0].ndim - len(inputs) + 1)
        parts = [x.reshape(*x.shape[:-1], *trailing, -1) for x in rest]
        if first is not None:
            union = _merge(first, axes)
            parts.append(_moved(node, values, _union([union], first.shape[:-1])))
        return _union(parts, out)
    if isinstance(op, basic.MakeVector | basic.Join):
        return _joined(node, inputs, values)
    if not _keeps_shape(node, inputs):
        raise Ragged
    return _union([merged([x for x in inputs if x is not None])], out)


def merged(footprints: list[Array]) -> Array:
    """All the elements in any of these, as the footprint of a scalar."""
    return _distinct(np.concatenate([[-1], *(x.ravel() for x in footprints)]))


def _keeps_shape(node: Apply, inputs: list[Array | None]) -> bool:
    """Whether the output has one shape, whatever the states."""
    if isinstance(node.op, _KEEP_SHAPE):
        return True
    if all(isinstance(x.type, HasShape) and None not in x.type.shape for x in node.outputs):
        return True
    changing = [x for x, used in zip(node.inputs, inputs, strict=True) if used is not None]
    if isinstance(node.op, TAKES):  # so long as no mask, and no end of a slice, changes
        whole_axes = all(x == slice(None) for x in slices(node.op))
        return whole_axes and all(is_of(x, np.integer) for x in changing[inputs[0] is not None :])
    counts_values = isinstance(node.op, basic.ARange | basic.Nonzero | extra_ops.Unique)
    return not counts_values and all(is_of(x, np.floating) for x in changing)


def colour(groups: list[list[int]]) -> dict[int, int]:
    """A number for each element, which differs from that of every other in any of its groups.

    NetworkX's greedy colouring gives the same, in up to twice the time and after a slow import.
    """
    neighbours: dict[int, set[int]] = {}
    for group in groups:
        for element in group:
            neighbours.setdefault(element, set()).update(group)
    colours: dict[int, int] = {}
    for element, near in sorted(neighbours.items()):
        taken = {colours.get(other) for other in near}
        colours[element] = next(c for c in range(len(near) + 1) if c not in taken)
    return colours


def _joined(node: Apply, inputs: list[Array], values: Values) -> Array:
    axis, sources = joined_axis(node, values)
    pieces = list(zip(sources, inputs[-len(sources) :], strict=True))
    width = max(x.shape[-1] for _, x in pieces if x is not None)
    padded = [np.full((*(np.shape(values[source]) or (1,)), width), -1) for source, _ in pieces]
    for target, (_, x) in zip(padded, pieces, strict=True):
        if x is not None:
            target[..., : x.shape[-1]] = x
    return np.concatenate(padded, axis=axis % node.outputs[0].ndim)


def _moved(node: Apply, values: Values, source: Array) -> Array:
    """The footprint, rearranged as the operation rearranges its first input."""
    others = [values[x] for x in node.inputs[1:]]
    columns = [perform(node, [source[..., k], *others])[0] for k in range(source.shape[-1])]
    return np.stack(columns, axis=-1)


def _merge(source: Array, axes: Iterable[int]) -> Array:
    """The union along some axes, which are kept with length 1."""
    axes = [int(axis) % (source.ndim - 1) for axis in axes]
    kept = [1 if axis in axes else n for axis, n in enumerate(source.shape[:-1])]
    if not source.size:
        return np.full((*kept, 1), -1)
    return _distinct(np.moveaxis(source, axes, range(-len(axes), 0)).reshape(*kept, -1))


def _union(parts: list[Array], out: tuple[int, ...]) -> Array:
    return _distinct(np.concatenate([np.broadcast_to(x, (*out, x.shape[-1])) for x in parts], -1))


def _distinct(numbers: Array) -> Array:
    numbers = np.sort(numbers, axis=-1)
    numbers[..., :-1][numbers[..., :-1] == numbers[..., 1:]] = -1
    width = max((numbers >= 0).sum(axis=-1).max(initial=1), 1)
    if width > MOST_IN_FOOTPRINT:
        raise Unreadable(f"one of its terms joins {width:,} discrete variables")
    return np.sort(numbers, axis=-1)[..., -width:]
