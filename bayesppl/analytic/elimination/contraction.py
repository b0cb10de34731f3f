"""The one arithmetic step of propagation: multiply tables over a clique, and sum into others."""

import numpy as np

from bayesppl.core.inputs import Array
from bayesppl.core.jit import kernel

SUM, LOG_SUM, LOG_MAX = 0, 1, 2  # plain probabilities, their logs, or the best log
CHUNK = 1024  # entries of the product held at a time: they stay in the first-level cache
CONSTANT, CONTIGUOUS, SCATTERED = 0, 1, 2  # how an operand runs through a chunk

u = np.uint64  # an unsigned index spares Numba's test for a negative one


@kernel
def _offsets(shape: Array, strides: Array, first: int, axes: int, out: Array, start: int) -> int:
    """Writes the offset of every cell over the axes from `first`, and returns their number.

    An axis with a negative stride is left out.
    """
    out[start], count = 0, 1
    for axis in range(axes - 1, first - 1, -1):
        if strides[axis] >= 0:
            for j in range(count, count * shape[axis]):
                out[u(start + j)] = out[u(start + j - count)] + strides[axis]
            count *= shape[axis]
    return count


@kernel(fastmath={"reassoc", "contract"})
def contract(
    shape: Array,
    axes: int,
    strides: Array,
    places: Array,
    fixed: int,
    inputs: int,
    operands: int,
    tables: Array,
    work: Array,
    mode: int,
    scratch: tuple[Array, Array, Array],
) -> None:
    """Adds the product of the inputs into each output. The clique's own table is never stored.

    Operand `k` starts at `places[k]` and moves by `strides[k, axis]`. The first `fixed` are in
    `tables`, and the rest in `work`; those from `inputs` on are the outputs.
    """
    product, maps, notes = scratch
    inner, chunk = axes - 1, shape[axes - 1]
    while inner > 0 and chunk * shape[inner - 1] <= min(CHUNK, len(maps) // (3 * operands)):
        inner -= 1
        chunk *= shape[inner]

    kept, dropped, digits = strides[operands], strides[operands + 1], strides[operands + 2]
    for k in range(operands):
        step, flat, moves = 1, True, False
        for axis in range(axes - 1, inner - 1, -1):
            used = strides[k, axis] > 0
            flat, moves = flat and strides[k, axis] == step, moves or used
            kept[axis], dropped[axis] = (step, -1) if used else (-1, step)
            step *= shape[axis]
        notes[k] = CONTIGUOUS if flat else SCATTERED if moves else CONSTANT
        if k < inputs:
            if notes[k] == SCATTERED or mode != SUM:
                _offsets(shape, strides[k], inner, axes, maps, 3 * k * chunk)
        elif notes[k] == SCATTERED or mode != SUM:
            # Each output cell gathers its own sum, which is far quicker than scattering into it.
            notes[operands + k] = _offsets(shape, kept, inner, axes, maps, 3 * k * chunk)
            _offsets(shape, dropped, inner, axes, maps, (3 * k + 1) * chunk)
            for axis in range(inner, axes):
                kept[axis] = strides[k, axis] if strides[k, axis] else -1
            _offsets(shape, kept, inner, axes, maps, (3 * k + 2) * chunk)

    for axis in range(inner):
        digits[axis] = 0
    while True:
        if mode == SUM:
            scale = 1.0
            for k in range(inputs):
                if notes[k] == CONSTANT:
                    scale *= tables[places[k]] if k < fixed else work[places[k]]
            if scale > 0:
                for j in range(chunk):
                    product[j] = scale
                for k in range(inputs):
                    source, at, start = (
                        tables if k < fixed else work,
                        u(places[k]),
                        u(3 * k * chunk),
                    )
                    if notes[k] == CONTIGUOUS:
                        for j in range(u(chunk)):
                            product[j] *= source[at + j]
                    elif notes[k] == SCATTERED:
                        for j in range(u(chunk)):
                            product[j] *= source[at + maps[start + j]]
                for k in range(inputs, operands):
                    at, start, total = u(places[k]), u(3 * k * chunk), 0.0
                    if notes[k] == CONTIGUOUS:
                        for j in range(u(chunk)):
                            work[at + j] += product[j]
                    elif notes[k] == CONSTANT:
                        for j in range(chunk):
                            total += product[j]
                        work[at] += total
                    else:
                        _gather_sums(product, chunk, maps, start, notes[operands + k], work, at)
        else:
            _in_logs(chunk, places, fixed, inputs, operands, tables, work, mode, scratch)

        axis = inner - 1
        while axis >= 0 and digits[axis] == shape[axis] - 1:
            digits[axis] = 0
            for k in range(operands):
                places[k] -= strides[k, axis] * (shape[axis] - 1)
            axis -= 1
        if axis < 0:
            return
        digits[axis] += 1
        for k in range(operands):
            places[k] += strides[k, axis]


@kernel(inline="always")
def _gather_sums(
    product: Array, chunk: int, maps: Array, start: int, cells: int, work: Array, at: int
) -> None:
    terms, targets, count = start + u(chunk), start + u(2 * chunk), u(chunk // cells)
    if count <= 4:
        for r in range(count):
            offset = u(maps[terms + r])
            for cell in range(u(cells)):
                work[at + maps[targets + cell]] += product[offset + maps[start + cell]]
    else:
        for cell in range(u(cells)):
            offset, total = u(maps[start + cell]), 0.0
            for r in range(count):
                total += product[offset + maps[terms + r]]
            work[at + maps[targets + cell]] += total


@kernel
def _in_logs(
    chunk: int,
    places: Array,
    fixed: int,
    inputs: int,
    operands: int,
    tables: Array,
    work: Array,
    mode: int,
    scratch: tuple[Array, Array, Array],
) -> None:
    logs, maps, notes = scratch
    for j in range(chunk):
        logs[j] = 0
    for k in range(inputs):
        source = tables if k < fixed else work
        for j in range(chunk):
            logs[j] += source[places[k] + maps[3 * k * chunk + j]]
    for k in range(inputs, operands):
        start, cells = 3 * k * chunk, notes[operands + k]
        for cell in range(cells):
            offset, target = maps[start + cell], places[k] + maps[start + 2 * chunk + cell]
            best = work[target]
            for r in range(chunk // cells):
                best = max(best, logs[offset + maps[start + chunk + r]])
            if mode == LOG_SUM and best > -np.inf:
                total = np.exp(work[target] - best)
                for r in range(chunk // cells):
                    total += np.exp(logs[offset + maps[start + chunk + r]] - best)
                best += np.log(total)
            work[target] = best
