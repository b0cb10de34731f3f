"""Bucket-tree propagation over flat arrays.

Of a network's scopes, the first `n` are the nodes' families and the next `n` the nodes alone.
A *schedule* lists scopes to multiply (a family's table, or a node's likelihood) and then scopes to
answer. The work array holds the likelihoods, the answers, and the messages up and down.
"""

from typing import Any

import numpy as np

from bayesppl.analytic.elimination.contraction import CHUNK, LOG_MAX, SUM, contract
from bayesppl.core.inputs import Array
from bayesppl.core.jit import kernel
from bayesppl.factors.planning import WIDEST, bucket_tree

SAFE_LOG = -650.0  # a product whose log could fall below this is redone in logs

Schedule = tuple[Array, Array, Array, Array, Array, Array, int]


@kernel
def relevant(
    cards: Array, starts: Array, members: Array, states: Array, hinted: Array, asked: Array
) -> tuple[Array, Array]:
    """The scopes that a question needs, and which variables are then free.

    Only ancestors of the evidence and of what is asked matter: all else sums to one.
    """
    n = len(cards)
    needed, stack, top = np.zeros(n, np.bool_), np.empty(n, np.int64), 0
    for v in range(n):
        needed[v] = states[v] >= 0
    for v in hinted:
        needed[v] = True
    for s in asked:
        for j in range(starts[s], starts[s + 1]):
            needed[members[j]] = True
    for v in range(n):
        if needed[v]:
            stack[top] = v
            top += 1
    count = top
    while top:
        top -= 1
        v = stack[top]
        for j in range(starts[v], starts[v + 1]):
            if not needed[members[j]]:
                needed[members[j]], stack[top] = True, members[j]
                top, count = top + 1, count + 1
    scopes, count = np.empty(count + len(hinted) + len(asked), np.int64), 0
    for v in range(n):
        if needed[v]:
            scopes[count] = v
            count += 1
        needed[v] = needed[v] and states[v] < 0 and cards[v] > 1
    for k in range(len(hinted)):
        scopes[count + k] = n + hinted[k]
    for k in range(len(asked)):
        scopes[count + len(hinted) + k] = asked[k]
    return scopes, needed


@kernel
def make_schedule(
    cards: Array,
    starts: Array,
    members: Array,
    scopes: Array,
    asked: int,
    free: Array,
    order: Array,
) -> tuple[Schedule, float, float, int, int]:
    """The schedule; its table entries; its work array's length; and where the answers lie in it."""
    own, steps = np.empty(len(order), np.int64), 0
    for v in order:
        if free[v]:
            own[steps] = v
            steps += 1
    edges, cliques, parent, home, sizes = bucket_tree(cards, starts, members, scopes, own[:steps])
    # Where each scope's numbers lie in the work array, and then each step's message.
    places, length, answers, cost = np.zeros(len(scopes) + steps + 1, np.int64), 0.0, 0.0, 0.0
    for k in range(len(scopes) + steps):
        places[k], entries = int(min(length, 1e18)), 1.0
        if k >= len(scopes):
            cost += sizes[k - len(scopes)]
            entries = sizes[k - len(scopes)] / cards[own[k - len(scopes)]]
        elif scopes[k] >= len(cards) or k >= len(scopes) - asked:
            for j in range(starts[scopes[k]], starts[scopes[k] + 1]):
                entries *= cards[members[j]]
        else:
            entries = 0.0
        length += entries
        answers = length if k < len(scopes) else answers
    places[-1] = int(min(length, 1e18))
    wanted = _wanted(parent, home[len(scopes) - asked :])
    for step in range(steps):
        cost += sizes[step] if wanted[step] else 0
    length += (length - answers) * (asked > 0)  # the messages down
    schedule = (edges, cliques, parent, home, scopes, places, len(scopes) - asked)
    return schedule, cost, length, places[len(scopes) - asked], places[len(scopes)]


@kernel
def _wanted(parent: Array, homes: Array) -> Array:
    """The steps on the way from a root to an answer."""
    wanted = np.zeros(len(parent) + 1, np.bool_)
    for step in homes:
        while step >= 0 and not wanted[step]:
            wanted[step], step = True, parent[step]
    return wanted


@kernel
def _arrivals(schedule: Schedule) -> tuple[Array, Array, int]:
    """Linked lists of each step's scopes and children, in that order; and the longest's length."""
    _, _, parent, home, scopes, _, _ = schedule
    first, following = np.full(len(parent) + 1, -1), np.empty(len(scopes) + len(parent), np.int64)
    counts, most = np.zeros(len(parent) + 1, np.int64), 0
    for k in range(len(following) - 1, -1, -1):
        step = home[k] if k < len(scopes) else parent[k - len(scopes)]
        following[k], first[step] = first[step], k
        counts[step] += 1
        most = max(most, counts[step] * (step >= 0))
    return first, following, most


@kernel(inline="always")
def _lay(
    variables: Array, start: int, stop: int, cards: Array, states: Array, axis_of: Array, row: Any
) -> int:
    """Writes a table's strides along a clique's axes. Returns the offset that its findings fix."""
    stride, offset = 1, 0
    for j in range(stop - 1, start - 1, -1):
        v = variables[j]
        if states[v] >= 0:
            offset += stride * states[v]
        elif cards[v] > 1:
            row[axis_of[v]] = stride
        stride *= cards[v]
    return offset


@kernel
def propagate(
    cards: Array,
    starts: Array,
    members: Array,
    offsets: Array,
    tables: Array,
    floors: Array,
    schedule: Schedule,
    states: Array,
    work: Array,
    mode: int,
) -> float:
    """Fills in the answers, and returns the log evidence: -inf if impossible, NaN on underflow.

    `floors` has the log of the least positive entry of each scope that is multiplied.
    """
    edges, cliques, parent, home, scopes, places, factors = schedule
    n, steps, count = len(cards), len(parent), len(scopes)
    first, following, most = _arrivals(schedule)
    most, down, zero = 2 * most + 2, places[-1] - places[count], 0.0 if mode == SUM else -np.inf
    shape, axis_of = np.empty(WIDEST + 1, np.int64), np.zeros(n, np.int64)
    strides, at = np.empty((most + 3, WIDEST + 1), np.int64), np.empty(most, np.int64)
    longest = chunk = 1
    for i in range(steps):
        card = cards[cliques[edges[i]]]
        longest = max(longest, card)
        chunk = max(chunk, card, min(CHUNK, card * (places[count + i + 1] - places[count + i])))
    maps = np.empty(3 * max(most * longest, min(most, 32) * chunk), np.uint32)
    scratch = (np.empty(chunk), maps, np.empty(2 * most, np.int64))
    floor_of, wanted = np.zeros(steps), _wanted(parent, home[factors:])

    log_evidence = 0.0
    for j in range(places[factors], places[-1]):
        work[j] = zero
    for k in range(count):
        s = scopes[k]
        if home[k] < 0:
            cell = _lay(members, starts[s], starts[s + 1], cards, states, axis_of, shape)
            if k >= factors:
                work[places[k] + cell] = 1.0 if mode == SUM else 0.0
            else:
                value = tables[offsets[s] + cell] if s < n else work[places[k] + cell]
                log_evidence += np.log(value) if mode == SUM else value

    # Towards the roots; then back again, along the paths that lead to an answer.
    for turn in range(2 * steps):
        upward, i = turn < steps, min(turn, 2 * steps - 1 - turn)
        if log_evidence == -np.inf:
            return log_evidence
        if not (upward or wanted[i]):
            continue
        axes = edges[i + 1] - edges[i]
        for axis in range(axes):
            v = cliques[edges[i] + axis]
            shape[axis], axis_of[v] = cards[v], axis
        operands, fixed, inputs, floor = 0, 0, 0, 0.0
        for outputs in range(2):
            k = first[i]
            while True:
                own = k < 0  # each list ends with the step's own message
                step = i if own else k - count
                if own:
                    use, place = upward == outputs, places[count + i] + down * (not upward)
                    use = use and (upward or parent[i] >= 0)
                elif step >= 0:
                    use = not outputs or (not upward and wanted[step])
                    place = places[k] + down * outputs
                    floor += floor_of[step] * (not outputs)
                else:
                    use = (k >= factors and not upward) if outputs else k < factors
                    place = places[k]
                    if use and not outputs:
                        floor += floors[scopes[k]]
                        if scopes[k] < n:
                            place, fixed = offsets[scopes[k]], fixed + 1
                if use:
                    row = strides[operands]
                    for axis in range(axes):
                        row[axis] = 0
                    if step >= 0:
                        _lay(cliques, edges[step] + 1, edges[step + 1], cards, states, axis_of, row)
                        if outputs and not upward:
                            for j in range(place, place + places[k + 1] - places[k]):
                                work[j] = zero
                    else:
                        s = scopes[k]
                        place += _lay(
                            members, starts[s], starts[s + 1], cards, states, axis_of, row
                        )
                    at[operands] = place
                    operands += 1
                if own:
                    break
                k = following[k]
            inputs = inputs if outputs else operands
        if mode == SUM and floor < SAFE_LOG:
            return np.nan
        contract(shape, axes, strides, at, fixed, inputs, operands, tables, work, mode, scratch)

        if upward:
            scale, floor_of[i] = _rescale(work, places[count + i], places[count + i + 1], mode)
            log_evidence += scale
            continue
        k = first[i]
        while k >= 0:
            if k >= count and wanted[k - count]:
                _divide(work, places[k], places[k + 1], down, mode)
            k = following[k]
    if log_evidence > -np.inf:
        for k in range(factors, count):
            _normalise(work, places[k], places[k + 1], mode)
    return log_evidence


@kernel
def _rescale(work: Array, start: int, stop: int, mode: int) -> tuple[float, float]:
    """Scales a message to a top of 1. Returns the logs of that scale and of its least positive."""
    if mode != SUM:
        top = -np.inf
        for j in range(start, stop):
            top = max(top, work[j])
        for j in range(start, stop):
            work[j] -= top
        return top, 0.0
    # Floats that are not negative order as their bits do, and integer comparisons vectorise.
    bits = work[start:stop].view(np.uint64)
    highest, lowest, one = np.uint64(0), ~np.uint64(0), np.uint64(1)
    for j in range(len(bits)):
        highest, lowest = max(highest, bits[j]), min(lowest, bits[j] - one)
    top, least = np.uint64(highest).view(np.float64), np.uint64(lowest + one).view(np.float64)
    for j in range(np.uint64(start), np.uint64(stop)):
        work[j] *= 1 / top
    return np.log(top), np.log(least / top)


@kernel(fastmath={"reassoc"})
def _divide(work: Array, start: int, stop: int, down: int, mode: int) -> None:
    """Turns a belief into the message down, by taking out the message that came up."""
    up, belief = work[start:stop], work[start + down : stop + down]
    _normalise(work, start + down, stop + down, mode)
    for j in range(len(up)):
        if mode == SUM:
            belief[j] = belief[j] / up[j] if up[j] > 0 else 0.0
        else:
            belief[j] = np.log(belief[j]) - up[j] if up[j] > -np.inf else -np.inf


@kernel(fastmath={"reassoc"})
def _normalise(work: Array, start: int, stop: int, mode: int) -> None:
    """Into plain probabilities that sum to 1."""
    values, total = work[start:stop], 0.0
    if mode != SUM:
        _rescale(work, start, stop, mode)
        for j in range(len(values)):
            values[j] = np.exp(values[j])
    for j in range(len(values)):
        total += values[j]
    for j in range(len(values)):
        values[j] /= total


@kernel
def descend(
    cards: Array,
    starts: Array,
    members: Array,
    offsets: Array,
    logs: Array,
    schedule: Schedule,
    work: Array,
    mode: int,
    steps: int,
    rows: Array,
    rng: np.random.Generator,
) -> Array:
    """After a propagation in logs, sets the variables of the first `steps` steps in every row.

    Each is drawn given the later ones, or under LOG_MAX set to its best. Returns, for the last
    row, how far each state of each step falls short of the best.
    """
    edges, cliques, _, _, scopes, places, factors = schedule
    first, following, _ = _arrivals(schedule)
    regrets, scores = np.full((steps, cards.max()), np.inf), np.empty(cards.max())
    axis_of, nowhere = np.zeros(len(cards), np.int64), np.zeros(1, np.int64)
    for state in rows:
        for i in range(steps - 1, -1, -1):
            v, best, chosen = cliques[edges[i]], -np.inf, 0
            for choice in range(cards[v]):
                state[v], scores[choice], k = choice, 0.0, first[i]
                while k >= 0:
                    if k >= len(scopes):
                        low, high = edges[k - len(scopes)] + 1, edges[k - len(scopes) + 1]
                        cell = _lay(cliques, low, high, cards, state, axis_of, nowhere)
                        scores[choice] += work[places[k] + cell]
                    elif k < factors:
                        s = scopes[k]
                        cell = _lay(
                            members, starts[s], starts[s + 1], cards, state, axis_of, nowhere
                        )
                        is_table = s < len(cards)
                        scores[choice] += (
                            logs[offsets[s] + cell] if is_table else work[places[k] + cell]
                        )
                    k = following[k]
                # The best score under Gumbel noise is a draw.
                noisy = scores[choice] - (0.0 if mode == LOG_MAX else np.log(rng.exponential()))
                if noisy > best:
                    best, chosen = noisy, choice
            state[v] = chosen
            for choice in range(cards[v]):
                regrets[i, choice] = np.inf if choice == chosen else best - scores[choice]
    return regrets


@kernel
def propagate_many(
    cards: Array,
    starts: Array,
    members: Array,
    offsets: Array,
    tables: Array,
    floors: Array,
    order: Array,
    cases: Array,
    asked: Array,
    most_cost: float,
    answers: Array,
) -> Array:
    """The answers for rows of findings, or for rows of tables. Returns each row's log evidence.

    It is NaN for a row that needs more care: one that could underflow, or costs over `most_cost`.
    """
    log_evidence, work = np.full(len(answers), np.nan), np.empty(0)
    for row in range(len(answers)):
        states, t = cases[min(row, len(cases) - 1)], min(row, len(tables) - 1)
        if row < len(cases):
            scopes, free = relevant(cards, starts, members, states, asked[:0], asked)
            plan = make_schedule(cards, starts, members, scopes, len(asked), free, order)
        schedule, cost, length, low, high = plan
        if cost <= most_cost:
            work = work if len(work) >= length else np.empty(int(length))
            log_evidence[row] = propagate(
                cards, starts, members, offsets, tables[t], floors[t], schedule, states, work, SUM
            )
            for j in range(high - low):
                answers[row, j] = work[low + j]
    return log_evidence
