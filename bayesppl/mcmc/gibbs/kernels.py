"""The sampler's arithmetic: sum a block's variables out in logs, then draw them in reverse.

For a step on the variable v, let f(v, u) be the sum of its inputs, where u stands for the variables
that are summed out after it. Its message is log Σᵥ exp f(v, u), and once u has been drawn,
P(v | u) ∝ exp f(v, u). So a block is drawn jointly from its distribution given all the others.
"""

import numpy as np
from numpy.random import Generator

from bayesppl.core.inputs import Array
from bayesppl.core.jit import kernel
from bayesppl.factors.graph import FlatFactors
from bayesppl.mcmc.gibbs.program import Program, Sweep

ZERO, ONE = np.uint64(0), np.uint64(1)  # unsigned, as the programs are


@kernel(inline="always")
def _place(record: np.void, terms: Array, state: Array) -> int:
    """Where the present state leads, in the table of a step or an input."""
    place = record.offset
    for t in range(record.start, record.stop):
        place += terms[t].stride * state[terms[t].variable]
    return place


@kernel(inline="always")
def _accumulate(work: Array, row: int, card: int) -> tuple[float, float]:
    """Makes a row of logs into cumulative probabilities. Its sum was exp(top) × total."""
    if card == 2:
        a, b = work[row], work[row + ONE]
        ratio = np.exp(-abs(a - b)) if a != b else 1.0
        work[row] = (1.0 if a >= b else ratio) / (1 + ratio)
        return max(a, b), 1 + ratio
    top, total = -np.inf, 0.0
    for k in range(card):
        top = max(top, work[row + k])
    for k in range(card):
        total += np.exp(work[row + k] - top) if work[row + k] > -np.inf else 0.0
        work[row + k] = total
    for k in range(card):
        work[row + k] /= total
    return top, total


@kernel(inline="always")
def _tabulate(step: np.void, program: Program, cards: Array, work: Array, state: Array) -> None:
    """Fills a step's table. It counts through the rows in `state` itself."""
    card, row, terms = step.card, step.offset, program.terms
    for t in range(step.start, step.stop):
        state[terms[t].variable] = 0
    while True:
        for k in range(card):
            work[row + k] = 0.0
        for i in range(step.first_input, step.last_input):
            place, stride = _place(program.inputs[i], terms, state), program.inputs[i].stride
            for k in range(card):
                work[row + k] += work[place + k * stride]
        top, total = _accumulate(work, row, card)
        # A table with one row sends no message, and only needs to say whether it is possible.
        work[row + card - ONE] = top + np.log(total) if step.start < step.stop else top
        row += card
        t = step.start
        while t < step.stop and state[terms[t].variable] + ONE == cards[terms[t].variable]:
            state[terms[t].variable] = 0
            t += ONE
        if t == step.stop:
            return
        state[terms[t].variable] += ONE


@kernel(allocates=False)
def tabulate(program: Program, cards: Array, work: Array, state: Array) -> None:
    """Fills the table of every step."""
    for s in range(len(program.steps)):
        _tabulate(program.steps[s], program, cards, work, state)


@kernel(allocates=False)
def sweep(
    program: Program,
    blocks: Array,
    tabulated: bool,
    cards: Array,
    work: Array,
    state: Array,
    rng: Generator,
) -> None:
    """Redraws each of the `blocks` in turn. If they are `tabulated`, `work` is only read."""
    for b in range(len(blocks) - 1):
        if not tabulated:
            for s in range(blocks[b], blocks[b + 1]):
                _tabulate(program.steps[np.uint64(s)], program, cards, work, state)
        for s in range(blocks[b + 1] - 1, blocks[b] - 1, -1):
            step, chosen, uniform = program.steps[np.uint64(s)], ZERO, rng.random()
            row = _place(step, program.terms, state)
            for k in range(step.card - ONE):
                chosen += np.uint64(work[row + k] <= uniform)
            state[step.variable] = chosen


@kernel
def run(
    plan: Sweep, work: Array, state: Array, rng: Generator, first: int, last: int, draws: Array
) -> None:
    """Sweeps `first` to `last`, of which the negative ones are not kept in `draws`."""
    varying, turns, fixed, fixed_tables, cards = plan
    no, yes = np.bool_(False), np.bool_(True)  # Numba would compile `sweep` for each literal
    for t in range(first, last):
        if len(turns) > 2:
            turn = t % (len(turns) - 2)
            blocks = varying.blocks[turns[turn] : turns[turn + 1] + 1]
            sweep(varying, blocks, no, cards, work, state, rng)
        if turns[-2] < turns[-1]:
            sweep(varying, varying.blocks[turns[-2] :], no, cards, work, state, rng)
        sweep(fixed, fixed.blocks, yes, cards, fixed_tables, state, rng)
        if t >= 0:
            for v in range(len(state)):
                draws[v, t] = state[v]


@kernel
def cells(flat: FlatFactors, factors: Array, state: Array) -> Array:
    """Where the present value of each of these factors lies."""
    places = np.empty(len(factors), np.int64)
    for i, f in enumerate(factors):
        places[i] = flat.offsets[f]
        for t in range(flat.starts[f], flat.starts[f + 1]):
            places[i] += flat.strides[t] * np.int64(state[flat.variables[t]])
    return places
