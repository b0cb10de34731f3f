"""The sampler's arithmetic: sum a block's variables out in logs, then draw them in reverse."""

import numpy as np

from bayesppl.core.inputs import Array
from bayesppl.core.jit import kernel

ZERO, ONE = np.uint64(0), np.uint64(1)  # unsigned, as the programs are


@kernel(inline="always")
def _place(terms: Array, start: int, stop: int, state: Array) -> int:
    place = ZERO
    for t in range(start, stop):
        place += terms[t, 1] * state[terms[t, 0]]
    return place


@kernel(inline="always")
def _tabulate(
    steps: Array, inputs: Array, terms: Array, s: int, cards: Array, work: Array, state: Array
) -> None:
    """Fills a step's table. It counts through the rows in `state` itself."""
    card, row = steps[s, 1], steps[s, 2]
    for t in range(steps[s, 3], steps[s, 4]):
        state[terms[t, 0]] = 0
    while True:
        for k in range(card):
            work[row + k] = 0.0
        for i in range(steps[s, 5], steps[s, 6]):
            place = inputs[i, 0] + _place(terms, inputs[i, 2], inputs[i, 3], state)
            for k in range(card):
                work[row + k] += work[place + k * inputs[i, 1]]
        if card == 2:
            a, b = work[row], work[row + ONE]
            ratio = np.exp(-abs(a - b)) if a != b else 1.0
            work[row] = (1.0 if a >= b else ratio) / (1 + ratio)
            top, total = max(a, b), 1 + ratio
        else:
            top, total = -np.inf, 0.0
            for k in range(card):
                top = max(top, work[row + k])
            for k in range(card):
                total += np.exp(work[row + k] - top) if work[row + k] > -np.inf else 0.0
                work[row + k] = total
            for k in range(card):
                work[row + k] /= total
        # A table with one row sends no message, and only needs to say whether it is possible.
        work[row + card - ONE] = top + np.log(total) if steps[s, 3] < steps[s, 4] else top
        row += card
        t = steps[s, 3]
        while t < steps[s, 4] and state[terms[t, 0]] + ONE == cards[terms[t, 0]]:
            state[terms[t, 0]] = 0
            t += ONE
        if t == steps[s, 4]:
            return
        state[terms[t, 0]] += ONE


@kernel
def tabulate(
    steps: Array, inputs: Array, terms: Array, cards: Array, work: Array, state: Array
) -> None:
    for s in range(len(steps)):
        _tabulate(steps, inputs, terms, s, cards, work, state)


@kernel
def sweep(
    steps: Array,
    inputs: Array,
    terms: Array,
    blocks: Array,
    ready: bool,
    cards: Array,
    work: Array,
    state: Array,
    rng: np.random.Generator,
) -> None:
    """Redraws each block in turn. If the tables are `ready`, `work` is only read."""
    for b in range(len(blocks) - 1):
        if not ready:
            for s in range(blocks[b], blocks[b + 1]):
                _tabulate(steps, inputs, terms, np.uint64(s), cards, work, state)
        for step in range(blocks[b + 1] - 1, blocks[b] - 1, -1):
            s, chosen, uniform = np.uint64(step), ZERO, rng.random()
            row = steps[s, 2] + _place(terms, steps[s, 3], steps[s, 4], state)
            for k in range(steps[s, 1] - ONE):
                chosen += np.uint64(work[row + k] <= uniform)
            state[steps[s, 0]] = chosen


@kernel
def run(
    moving: tuple[Array, Array, Array, Array],
    turns: Array,
    fixed: tuple[Array, Array, Array, Array],
    cards: Array,
    work: Array,
    shared: Array,
    state: Array,
    rng: np.random.Generator,
    first: int,
    last: int,
    draws: Array,
) -> None:
    """Sweeps `first` to `last`, of which the negative ones are not kept.

    `turns` cuts the moving blocks into partitions, and then those that every sweep ends with.
    """
    steps, inputs, terms, blocks = moving
    for t in range(first, last):
        if len(turns) > 2:
            turn = t % (len(turns) - 2)
            some = blocks[turns[turn] : turns[turn + 1] + 1]
            sweep(steps, inputs, terms, some, len(some) < 0, cards, work, state, rng)
        if turns[-2] < turns[-1]:
            sweep(
                steps, inputs, terms, blocks[turns[-2] :], len(blocks) < 0, cards, work, state, rng
            )
        sweep(*fixed, len(blocks) > 0, cards, shared, state, rng)
        if t >= 0:
            for v in range(len(state)):
                draws[v, t] = state[v]


@kernel
def cells(offsets: Array, starts: Array, terms: Array, state: Array) -> Array:
    """Where each factor's present value lies."""
    found = np.empty(len(offsets), np.int64)
    for f in range(len(offsets)):
        found[f] = offsets[f] + _place(terms, starts[f], starts[f + 1], state)
    return found
