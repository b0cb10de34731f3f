"""Common operations for a whole batch at once, where PyTensor would loop over its points."""

from collections.abc import Callable

import numpy as np
from pytensor.graph.basic import Apply
from pytensor.graph.op import Op
from pytensor.tensor.blockwise import Blockwise

from bayesppl.core.inputs import Array

MOST_ROWS = 24  # of a triangular system that is quicker solved here than by LAPACK in a loop


def _log_sum_exp(op: Op, batch_ndim: int, x: Array) -> Array:
    core = range(x.ndim - batch_ndim) if op.axis is None else op.axis
    axes = tuple(batch_ndim + axis if axis >= 0 else axis for axis in core)
    top = np.nan_to_num(x.max(axis=axes, keepdims=True, initial=-np.inf), posinf=0, neginf=0)
    return np.log(np.exp(x - top).sum(axis=axes)) + top.squeeze(axes)


def _solve_triangular(op: Op, batch_ndim: int, a: Array, b: Array) -> Array | None:
    """By substitution, a row at a time."""
    if (size := a.shape[-1]) > MOST_ROWS:
        return None
    b = b[..., None] if op.b_ndim == 1 else b
    x = np.zeros((*np.broadcast_shapes(a.shape[:-2], b.shape[:-2]), *b.shape[-2:]))
    for i in range(size) if op.lower else reversed(range(size)):
        x[..., i, :] = b[..., i, :]
        for j in range(i) if op.lower else range(i + 1, size):
            x[..., i, :] -= a[..., i, j, None] * x[..., j, :]
        x[..., i, :] /= 1 if op.unit_diagonal else a[..., i, i, None]
    return x[..., 0] if op.b_ndim == 1 else x


# By name, since the classes differ between PyTensor's versions in where they are, and whether.
_AT_ONCE: dict[str, Callable[..., Array | None]] = {
    "LogSumExp": _log_sum_exp,
    "SolveTriangular": _solve_triangular,
}


def at_once(node: Apply, inputs: list[Array]) -> list[Array] | None:
    """The outputs of a batched operation, if it is one of these."""
    if not isinstance(node.op, Blockwise):
        return None
    kind = type(core := node.op.core_op)
    if not kind.__module__.startswith("pytensor.") or kind.__name__ not in _AT_ONCE:
        return None
    with np.errstate(all="ignore"):
        result = _AT_ONCE[kind.__name__](core, node.op.batch_ndim(node), *inputs)
    return None if result is None else [result.astype(node.outputs[0].dtype, copy=False)]
