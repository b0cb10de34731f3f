"""The one arithmetic step of propagation: multiply tables over a clique, and sum into others.

For each output o,  o[x_o] += Σ Π inputs[x],  summed over the clique's variables that o lacks. The
product is made a chunk at a time, over the clique's inner axes, and is never stored whole.
"""

from typing import NamedTuple

import numpy as np

from bayesppl.core.inputs import Array
from bayesppl.core.jit import kernel

SUM, LOG_SUM, LOG_MAX = 0, 1, 2  # plain probabilities, their logs, or the best log
CHUNK = 1024  # entries of the product held at a time: they stay in the first-level cache
CONSTANT, CONTIGUOUS, SCATTERED = 0, 1, 2  # how an operand runs through a chunk

u = np.uint64  # an unsigned index spares Numba's test for a negative one


class Clique(NamedTuple):
    """The operands of one contraction, and room to work in. It is filled anew for each step."""

    shape: Array
    places: Array  # where each operand starts
    strides: Array  # how far it moves along each axis. The three rows after the last are scratch
    kinds: Array  # CONSTANT, CONTIGUOUS or SCATTERED
    cells: Array  # how many cells of an output one chunk adds to
    product: Array
    # Three runs of a chunk's length for each operand. An input's first has its offset at each entry
    # of the chunk. An output's have: where in the chunk each cell's terms start, the steps from
    # there to each term, and each cell's own offset.
    maps: Array


class Counts(NamedTuple):
    """A clique's operands are factors, then other inputs, then outputs."""

    axes: int
    tables: int  # so many operands lie in the tables, and the rest in the work array
    inputs: int
    operands: int


@kernel(allocates=False)
def contract(clique: Clique, counts: Counts, tables: Array, work: Array, mode: int) -> None:
    """Adds the product of the inputs into each output."""
    shape, places, strides = clique.shape, clique.places, clique.strides
    outer, chunk = counts.axes - 1, shape[counts.axes - 1]
    most = min(CHUNK, len(clique.maps) // (3 * counts.operands))
    while outer > 0 and chunk * shape[outer - 1] <= most:
        outer -= 1
        chunk *= shape[outer]
    _map_chunk(clique, counts, outer, chunk, mode)

    digits = strides[counts.operands + 2]  # an odometer over the outer axes
    for axis in range(outer):
        digits[axis] = 0
    while True:
        if mode != SUM:
            _add_in_logs(clique, counts, chunk, tables, work, mode)
        elif _multiply(clique, counts, chunk, tables, work):
            _add(clique, counts, chunk, work)
        axis = outer - 1
        while axis >= 0 and digits[axis] == shape[axis] - 1:
            digits[axis] = 0
            for k in range(counts.operands):
                places[k] -= strides[k, axis] * (shape[axis] - 1)
            axis -= 1
        if axis < 0:
            return
        digits[axis] += 1
        for k in range(counts.operands):
            places[k] += strides[k, axis]


@kernel(allocates=False, forceinline=True)
def _map_chunk(clique: Clique, counts: Counts, outer: int, chunk: int, mode: int) -> None:
    """Fills in `kinds`, `cells` and `maps`, which are the same for every chunk."""
    shape, strides, maps, axes = clique.shape, clique.strides, clique.maps, counts.axes
    kept, dropped = strides[counts.operands], strides[counts.operands + 1]
    for k in range(counts.operands):
        step, flat, moves = 1, True, False
        for axis in range(axes - 1, outer - 1, -1):
            used = strides[k, axis] > 0
            flat, moves = flat and strides[k, axis] == step, moves or used
            kept[axis], dropped[axis] = (step, -1) if used else (-1, step)
            step *= shape[axis]
        clique.kinds[k] = CONTIGUOUS if flat else SCATTERED if moves else CONSTANT
        if mode == SUM and clique.kinds[k] != SCATTERED:
            continue
        if k < counts.inputs:
            _offsets(shape, strides[k], outer, axes, maps, 3 * k * chunk)
        else:  # each output cell gathers its own sum, which is far quicker than scattering into it
            clique.cells[k] = _offsets(shape, kept, outer, axes, maps, 3 * k * chunk)
            _offsets(shape, dropped, outer, axes, maps, (3 * k + 1) * chunk)
            for axis in range(outer, axes):
                kept[axis] = strides[k, axis] if strides[k, axis] else -1
            _offsets(shape, kept, outer, axes, maps, (3 * k + 2) * chunk)


@kernel(allocates=False)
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


@kernel(allocates=False, forceinline=True, fastmath={"reassoc", "contract"})
def _multiply(clique: Clique, counts: Counts, chunk: int, tables: Array, work: Array) -> bool:
    """Makes one chunk of the product, unless it is sure to be zero."""
    product, maps, scale = clique.product, clique.maps, 1.0
    for k in range(counts.inputs):
        if clique.kinds[k] == CONSTANT:
            scale *= tables[clique.places[k]] if k < counts.tables else work[clique.places[k]]
    if not scale > 0:
        return False
    for j in range(chunk):
        product[j] = scale
    for k in range(counts.inputs):
        source = tables if k < counts.tables else work
        at, start = u(clique.places[k]), u(3 * k * chunk)
        if clique.kinds[k] == CONTIGUOUS:
            for j in range(u(chunk)):
                product[j] *= source[at + j]
        elif clique.kinds[k] == SCATTERED:
            for j in range(u(chunk)):
                product[j] *= source[at + maps[start + j]]
    return True


@kernel(allocates=False, forceinline=True, fastmath={"reassoc", "contract"})
def _add(clique: Clique, counts: Counts, chunk: int, work: Array) -> None:
    """Sums one chunk of the product into each output."""
    product, maps = clique.product, clique.maps
    for k in range(counts.inputs, counts.operands):
        at, start, total = u(clique.places[k]), u(3 * k * chunk), 0.0
        steps, targets = start + u(chunk), start + u(2 * chunk)
        if clique.kinds[k] == CONTIGUOUS:
            for j in range(u(chunk)):
                work[at + j] += product[j]
        elif clique.kinds[k] == CONSTANT:
            for j in range(chunk):
                total += product[j]
            work[at] += total
        elif chunk <= 4 * clique.cells[k]:  # the longer loop goes inside
            for r in range(u(chunk // clique.cells[k])):
                step = u(maps[steps + r])
                for cell in range(u(clique.cells[k])):
                    work[at + maps[targets + cell]] += product[step + maps[start + cell]]
        else:
            terms = u(chunk // clique.cells[k])
            for cell in range(u(clique.cells[k])):
                first, total = u(maps[start + cell]), 0.0
                for r in range(terms):
                    total += product[first + maps[steps + r]]
                work[at + maps[targets + cell]] += total


@kernel(allocates=False)
def _add_in_logs(
    clique: Clique, counts: Counts, chunk: int, tables: Array, work: Array, mode: int
) -> None:
    """`_multiply` and `_add` with sums for products, and log-sum-exp or the maximum for sums."""
    logs, maps, places = clique.product, clique.maps, clique.places
    for j in range(chunk):
        logs[j] = 0
    for k in range(counts.inputs):
        source = tables if k < counts.tables else work
        for j in range(chunk):
            logs[j] += source[places[k] + maps[3 * k * chunk + j]]
    for k in range(counts.inputs, counts.operands):
        start, terms = 3 * k * chunk, chunk // clique.cells[k]
        for cell in range(clique.cells[k]):
            first, target = maps[start + cell], places[k] + maps[start + 2 * chunk + cell]
            best = work[target]
            for r in range(terms):
                best = max(best, logs[first + maps[start + chunk + r]])
            if mode == LOG_SUM and best > -np.inf:
                total = np.exp(work[target] - best)
                for r in range(terms):
                    total += np.exp(logs[first + maps[start + chunk + r]] - best)
                best += np.log(total)
            work[target] = best
