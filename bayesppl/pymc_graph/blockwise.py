"""Common operations for a whole batch at once, where PyTensor would loop over its points."""

from collections.abc import Callable
from contextlib import suppress

import numpy as np
from pytensor.graph.basic import Apply
from pytensor.graph.op import Op
from pytensor.tensor.blockwise import Blockwise

from bayesppl.core.inputs import Array
from bayesppl.pymc_graph.reader import PUTS, TAKES, Unreadable, perform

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


def _cholesky(op: Op, batch_ndim: int, x: Array) -> Array | None:
    """A column at a time, so that a matrix that has no root spoils no other."""
    if (size := x.shape[-1]) > MOST_ROWS // 3 or not op.lower:
        return None
    root = np.zeros(x.shape)
    for j in range(size):
        column = x[..., j:, j] - (root[..., j:, :j] * root[..., j, None, :j]).sum(axis=-1)
        root[..., j:, j] = column / np.sqrt(column[..., :1])
    return np.where(np.isfinite(root).all(axis=(-2, -1), keepdims=True), root, np.nan)


def _unchanged(op: Op, batch_ndim: int, x: Array) -> Array:
    return x


def _join(op: Op, batch_ndim: int, *pieces: Array) -> Array:
    axis, pieces = (op.axis, pieces) if hasattr(op, "axis") else (pieces[0].flat[0], pieces[1:])
    batch = np.broadcast_shapes(*(x.shape[:batch_ndim] for x in pieces))
    whole = [np.broadcast_to(x, batch + x.shape[batch_ndim:]) for x in pieces]
    return np.concatenate(whole, axis if axis < 0 else batch_ndim + axis)


def _index(node: Apply, batch_ndim: int, inputs: list[Array]) -> Array | None:
    """Takes or puts at indices that all the points share, with the batch moved behind the axes."""
    count = 1 + isinstance(node.op.core_op, PUTS)
    arrays, indices = inputs[:count], inputs[count:]
    if any(x.shape[:batch_ndim] != (1,) * batch_ndim for x in indices):
        return None
    batch = np.broadcast_shapes(*(x.shape[:batch_ndim] for x in arrays))
    front, back = range(batch_ndim), range(-batch_ndim, 0)
    whole = (np.broadcast_to(x, batch + x.shape[batch_ndim:]) for x in arrays)
    moved = [
        *(np.moveaxis(x, front, back) for x in whole),
        *(x[(0,) * batch_ndim] for x in indices),
    ]
    with suppress(Unreadable):
        core = node.op._create_dummy_core_node(node.inputs)  # noqa: SLF001
        return np.moveaxis(perform(core, moved)[0], back, front)
    return None


# By name, since the classes differ between PyTensor's versions in where they are, and whether.
_AT_ONCE: dict[str, Callable[..., Array | None]] = {
    "Cholesky": _cholesky,
    "Join": _join,
    "LogSumExp": _log_sum_exp,
    "SolveTriangular": _solve_triangular,
    "SpecifyAssumptions": _unchanged,
}


def is_looped(node: Apply) -> bool:
    """Whether PyTensor would take a batch a point at a time."""
    if not isinstance(op := node.op, Blockwise):
        return False
    return not (op.gufunc_spec or getattr(op.core_op, "gufunc_spec", None))


def at_once(node: Apply, inputs: list[Array]) -> list[Array] | None:
    """The outputs of a batched operation, if it is one of these."""
    if not isinstance(node.op, Blockwise):
        return None
    kind = type(core := node.op.core_op)
    with np.errstate(all="ignore"):
        if kind in (*TAKES, *PUTS):
            result = _index(node, node.op.batch_ndim(node), inputs)
        elif kind.__module__.startswith("pytensor.") and kind.__name__ in _AT_ONCE:
            result = _AT_ONCE[kind.__name__](core, node.op.batch_ndim(node), *inputs)
        else:
            return None
    return None if result is None else [result.astype(node.outputs[0].dtype, copy=False)]
