"""Bucket-tree propagation over flat arrays.

Going up, step i sums its variable v out of all that arrives:  up_i = Σ_v Π arrivals.  Going down,
its belief is  b_i = down_i Π arrivals.  Each answer is a margin of b_i, and each child c gets
down_c = (b_i's margin on c's message) / up_c.
"""

from typing import NamedTuple

import numpy as np

from bayesppl.analytic.elimination.contraction import CHUNK, LOG_MAX, SUM, Clique, Counts, contract
from bayesppl.analytic.elimination.schedule import Schedule, make_schedule, relevant
from bayesppl.core.inputs import Array
from bayesppl.core.jit import kernel
from bayesppl.factors.graph import FlatFactors
from bayesppl.factors.ordering import Hypergraph

SAFE_DEPTH = 650.0  # a product whose log could stray further from 0 is redone in logs


class Problem(NamedTuple):
    """One question on one set of tables, under one set of findings."""

    graph: Hypergraph
    factors: FlatFactors
    schedule: Schedule
    tables: Array  # end to end; in logs unless the mode is SUM
    states: Array  # each variable's finding, or -1
    work: Array  # it comes holding the likelihoods
    mode: int


@kernel
def propagate(problem: Problem, depths: Array) -> float:
    """Fills in the answers, and returns the log evidence: -inf if impossible, NaN on underflow.

    `depths` bounds, for each scope that is multiplied, how far it can move a product's log.
    """
    schedule, work, mode = problem.schedule, problem.work, problem.mode
    places, count, steps = schedule.places, len(schedule.scopes), len(schedule.wanted)
    clique, axis_of = _room(problem.graph.cards, schedule), np.zeros(len(problem.states), np.int64)
    message_depths = np.zeros(steps)
    _fill(work, places[schedule.inputs], places[-1], 0.0 if mode == SUM else -np.inf)
    log_evidence = _settled(problem, depths, axis_of)
    for turn in range(2 * steps):
        upward, step = turn < steps, min(turn, 2 * steps - 1 - turn)
        if not log_evidence > -np.inf:
            return log_evidence
        if upward and mode == SUM and _depth(schedule, step, depths, message_depths) > SAFE_DEPTH:
            return np.nan
        if upward or schedule.wanted[step]:
            counts = _lay_operands(problem, step, upward, clique, axis_of)
            contract(clique, counts, problem.tables, work, mode)
            if upward:
                start, stop = places[count + step], places[count + step + 1]
                log_scale, message_depths[step] = _rescale(work[start:stop], mode)
                log_evidence += log_scale
            else:
                _finish_outputs(schedule, step, work, mode)
    return log_evidence


@kernel
def _room(cards: Array, schedule: Schedule) -> Clique:
    """Arrays that are large enough for every step."""
    operands = axes = longest = chunk = 1
    for step in range(len(schedule.wanted)):
        card, message = cards[schedule.cliques[schedule.starts[step]]], len(schedule.scopes) + step
        entries = card * (schedule.places[message + 1] - schedule.places[message])
        operands = max(operands, 2 * (schedule.edges[step + 2] - schedule.edges[step + 1]) + 2)
        axes = max(axes, schedule.starts[step + 1] - schedule.starts[step])
        longest, chunk = max(longest, card), max(chunk, card, min(CHUNK, entries))
    return Clique(
        np.empty(axes, np.int64),
        np.empty(operands, np.int64),
        np.empty((operands + 3, axes), np.int64),
        np.empty(operands, np.int64),
        np.empty(operands, np.int64),
        np.empty(chunk),
        np.empty(3 * max(operands * longest, min(operands, 32) * chunk), np.uint32),
    )


@kernel(allocates=False)
def _settled(problem: Problem, depths: Array, axis_of: Array) -> float:
    """Answers the items that have no free variable, and returns the log of such inputs' product."""
    schedule, plain, log = problem.schedule, problem.mode == SUM, 0.0
    for k in schedule.arrivals[: schedule.edges[1]]:
        if k < len(schedule.scopes):
            cell = _lay(problem, k, problem.states, axis_of, axis_of)
            if k >= schedule.inputs:
                _fill(problem.work, schedule.places[k], schedule.places[k + 1], 0.0)
                problem.work[cell] = 1.0
            elif plain and depths[schedule.scopes[k]] > SAFE_DEPTH:
                return np.nan
            else:
                value = problem.tables[cell] if k < schedule.tables else problem.work[cell]
                log += np.log(value) if plain else value
    return log


@kernel(allocates=False, forceinline=True)
def _depth(schedule: Schedule, step: int, depths: Array, message_depths: Array) -> float:
    """A bound on |log| of any positive entry of a step's product."""
    total, count = 0.0, len(schedule.scopes)
    for k in schedule.arrivals[schedule.edges[step + 1] : schedule.edges[step + 2]]:
        if k < schedule.inputs:
            total += depths[schedule.scopes[k]]
        elif k >= count:
            total += message_depths[k - count]
    return total


@kernel(allocates=False, forceinline=True)
def _lay_operands(
    problem: Problem, step: int, upward: bool, clique: Clique, axis_of: Array
) -> Counts:
    """Describes a step's inputs and outputs in `clique`."""
    schedule = problem.schedule
    places, count = schedule.places, len(schedule.scopes)
    axes, down = schedule.starts[step + 1] - schedule.starts[step], places[-1] - places[count]
    for axis in range(axes):
        v = schedule.cliques[schedule.starts[step] + axis]
        clique.shape[axis], axis_of[v] = problem.graph.cards[v], axis
    first, last = schedule.edges[step + 1], schedule.edges[step + 2]
    zero = 0.0 if problem.mode == SUM else -np.inf
    tables = inputs = operands = 0
    for are_outputs in (False, True):
        inputs = operands
        for j in range(first, last + 1):
            k = schedule.arrivals[j] if j < last else count + step  # last, its own message
            if j == last:  # going up it is the output; going down an input, except at a root
                used, downward = are_outputs if upward else not are_outputs and axes > 1, not upward
            elif are_outputs:
                is_wanted = schedule.wanted[k - count] if k >= count else k >= schedule.inputs
                used, downward = is_wanted and not upward, k >= count
            else:
                used, downward = k < schedule.inputs or k >= count, False
            if used:
                strides = clique.strides[operands]
                for axis in range(axes):
                    strides[axis] = 0
                place = _lay(problem, k, problem.states, axis_of, strides) + down * downward
                if are_outputs and downward:
                    _fill(problem.work, place, place + places[k + 1] - places[k], zero)
                clique.places[operands] = place
                operands, tables = operands + 1, tables + (k < schedule.tables)
    return Counts(axes, tables, inputs, operands)


@kernel(allocates=False, forceinline=True)
def _lay(problem: Problem, item: int, states: Array, axis_of: Array, strides: Array) -> int:
    """Writes an item's strides along a clique's axes. Returns the place that `states` fix."""
    (cards, starts, variables), schedule = problem.graph, problem.schedule
    place, stride = schedule.places[item], 1
    if item < len(schedule.scopes):
        start, stop = starts[schedule.scopes[item]], starts[schedule.scopes[item] + 1]
    else:
        step, variables = item - len(schedule.scopes), schedule.cliques
        start, stop = schedule.starts[step] + 1, schedule.starts[step + 1]
    if item < schedule.tables:
        place = problem.factors.offsets[schedule.scopes[item]]
    for j in range(stop - 1, start - 1, -1):
        v, stride = variables[j], problem.factors.strides[j] if item < schedule.tables else stride
        if states[v] >= 0:
            place += stride * states[v]
        elif cards[v] > 1:
            strides[axis_of[v]] = stride
        stride *= cards[v]
    return place


@kernel(allocates=False)
def _fill(work: Array, start: int, stop: int, value: float) -> None:
    for j in range(start, stop):
        work[j] = value


@kernel(allocates=False)
def _rescale(message: Array, mode: int) -> tuple[float, float]:
    """Scales a message to a top of 1. Returns the log of that scale, and the message's depth."""
    if mode != SUM:
        top = -np.inf
        for j in range(len(message)):
            top = max(top, message[j])
        for j in range(len(message)):
            message[j] -= top
        return top, 0.0
    # Floats that are not negative order as their bits do, and integer comparisons vectorise.
    bits = message.view(np.uint64)
    highest, lowest, one = np.uint64(0), ~np.uint64(0), np.uint64(1)
    for j in range(len(bits)):
        highest, lowest = max(highest, bits[j]), min(lowest, bits[j] - one)
    top, least = np.uint64(highest).view(np.float64), np.uint64(lowest + one).view(np.float64)
    for j in range(len(message)):
        message[j] *= 1 / top
    return np.log(top), np.log(top / least)


@kernel(allocates=False, forceinline=True, fastmath={"reassoc"})
def _finish_outputs(schedule: Schedule, step: int, work: Array, mode: int) -> None:
    """Makes plain probabilities of a belief's margins, and divides each child's by its message."""
    places, count = schedule.places, len(schedule.scopes)
    for k in schedule.arrivals[schedule.edges[step + 1] : schedule.edges[step + 2]]:
        if k < schedule.inputs or (k >= count and not schedule.wanted[k - count]):
            continue
        up, down = work[places[k] : places[k + 1]], (places[-1] - places[count]) * (k >= count)
        margin, total = work[places[k] + down : places[k + 1] + down], 0.0
        if mode != SUM:
            _rescale(margin, mode)
            for j in range(len(margin)):
                margin[j] = np.exp(margin[j])
        for j in range(len(margin)):
            total += margin[j]
        for j in range(len(margin)):
            margin[j] /= total
        for j in range(len(margin) if k >= count else 0):
            if mode == SUM:
                margin[j] = margin[j] / up[j] if up[j] > 0 else 0.0
            else:
                margin[j] = np.log(margin[j]) - up[j] if up[j] > -np.inf else -np.inf


@kernel
def descend(problem: Problem, steps: int, rows: Array, rng: np.random.Generator) -> Array:
    """After a propagation in logs, sets the variables of the first `steps` steps in every row.

    Each is drawn given the later ones, or under LOG_MAX set to its best. Returns, for the last
    row, how far each state of each step falls short of the best.
    """
    cards, schedule = problem.graph.cards, problem.schedule
    regrets, scores = np.full((steps, cards.max()), np.inf), np.empty(cards.max())
    for states in rows:
        for step in range(steps - 1, -1, -1):
            v, best, chosen = schedule.cliques[schedule.starts[step]], -np.inf, 0
            for choice in range(cards[v]):
                states[v] = choice
                noisy = scores[choice] = _log_product(problem, step, states)
                if problem.mode != LOG_MAX:  # the best score under Gumbel noise is a draw
                    noisy -= np.log(rng.exponential())
                if noisy > best:
                    best, chosen = noisy, choice
            states[v] = chosen
            for choice in range(cards[v]):
                regrets[step, choice] = np.inf if choice == chosen else best - scores[choice]
    return regrets


@kernel(allocates=False, forceinline=True)
def _log_product(problem: Problem, step: int, states: Array) -> float:
    """Of a step's inputs, where every variable of its clique has a state."""
    schedule, total = problem.schedule, 0.0
    for k in schedule.arrivals[schedule.edges[step + 1] : schedule.edges[step + 2]]:
        cell = _lay(problem, k, states, problem.states, problem.states)
        total += problem.tables[cell] if k < schedule.tables else problem.work[cell]
    return total


@kernel
def propagate_many(
    graph: Hypergraph,
    factors: FlatFactors,
    order: Array,
    tables: Array,
    depths: Array,
    cases: Array,
    asked: Array,
    most_entries: float,
    answers: Array,
) -> Array:
    """The answers for rows of findings, or for rows of tables. Returns each row's log evidence.

    It is NaN for a row that needs more care: one that could underflow, or is over `most_entries`.
    """
    log_evidence, work = np.full(len(answers), np.nan), np.empty(0)
    for row in range(len(answers)):
        states, t = cases[min(row, len(cases) - 1)], min(row, len(tables) - 1)
        if row < len(cases):
            reported = asked[:0]
            scopes, free = relevant(graph, factors, states, reported, asked)
            schedule = make_schedule(graph, scopes, len(reported), len(asked), free, order)
        if schedule.entries <= most_entries:
            work = work if len(work) >= schedule.length else np.empty(int(schedule.length))
            problem = Problem(graph, factors, schedule, tables[t], states, work, np.int64(SUM))
            log_evidence[row] = propagate(problem, depths[t])
            for j in range(answers.shape[1]):
                answers[row, j] = work[j]
    return log_evidence
