"""One set of tables that predicts as the whole posterior does.

Posterior means serve while the tables are nearly independent. Missing values tie them together:
if nothing tells a node's states apart, each relabelling is as probable as any other, and the mean
over them shows no dependence at all. Then EM fits the tables to cases simulated from the posterior.
"""

from collections.abc import Callable

import numpy as np

from bayesppl.analytic.elimination.engine import Engine
from bayesppl.core.inputs import Array
from bayesppl.core.memory import MEMORY_LIMIT
from bayesppl.families.networks.inference.batches import distinct_rows, expected_counts
from bayesppl.families.networks.inference.elimination import engine_for
from bayesppl.families.networks.learning.posterior import TablePosterior
from bayesppl.families.networks.network import Network

PROBES = 32  # draws that show how far the missing values can move each table
LOOSE = 0.01  # the share of a probability's greatest variance at which they move it too far
MOST_CASES, MOST_DISTINCT = 200_000, 8192  # simulated
STARTS, FIRST_STEPS, MOST_STEPS = 8, 8, 200
SETTLED = 1e-6  # nats a case that a step must gain
WORTHWHILE = 5e-4  # nats a case that the fit must gain: an error of about 0.015 in a probability


def projected_tables(
    network: Network,
    posterior: TablePosterior,
    probes: Array,
    draw: Callable[[], Array],
    rng: np.random.Generator,
) -> Array | None:
    """Flat tables that predict better than the network's own, the posterior means; or None.

    `probes` has a row of flat tables for each of a few draws from the posterior. `draw` gives many
    such rows, and is called only if the probes show a need.
    """
    engine = engine_for(network)
    means = engine.tables
    # Nudged off zero, which a draw under a tiny prior can reach and EM could never leave.
    starts = 0.999 * probes + 0.001 * means
    free = _loose_cells(engine, posterior, starts)
    if not free.any():
        return None
    cases, weights = _simulated(engine, posterior, draw(), rng)

    def climb(tables: Array, steps: int) -> tuple[float, Array]:
        """EM on the loose cells. One case's worth of the means fills rows that no case reaches."""
        score = -np.inf
        for _ in range(steps):
            log, counts = expected_counts(engine, tables, cases, weights, MEMORY_LIMIT)
            before, score = score, log / weights.sum()
            if score - before < SETTLED:
                break
            tables = np.where(free, _normalised(engine, counts + means), means)
        return score, tables

    tries = [climb(np.where(free, start, means), FIRST_STEPS) for start in starts[:STARTS]]
    score, tables = climb(max(tries, key=lambda attempt: attempt[0])[1], MOST_STEPS)
    by_chance = free.sum() / (2 * weights.sum())  # what fitting noise alone would gain
    return tables if score - climb(means, 1)[0] > WORTHWHILE + by_chance else None


def _normalised(engine: Engine, counts: Array) -> Array:
    sizes, cards = np.diff(engine.source.table_starts), engine.graph.cards
    lengths = np.repeat(cards, sizes // cards)
    return counts / np.repeat(np.add.reduceat(counts, np.cumsum(lengths) - lengths), lengths)


def _loose_cells(engine: Engine, posterior: TablePosterior, draws: Array) -> Array:
    """The tables around each node whose missing values are filled in differently by each draw."""
    incomplete, complete = posterior.sorted_incomplete(), posterior.rows.counts
    alpha = np.concatenate(list(map(np.add, posterior.priors, complete)), axis=None)
    firsts, kinds = distinct_rows(incomplete)
    cases, weights = incomplete[firsts], np.bincount(kinds)
    counts = (expected_counts(engine, x, cases, weights, MEMORY_LIMIT)[1] for x in draws)
    filled = np.array([_normalised(engine, alpha + more) for more in counts])
    centre = filled.mean(axis=0)
    moved = filled.var(axis=0) > LOOSE * centre * (1 - centre)
    missing = (cases < 0).any(axis=0)
    loose = np.logical_or.reduceat(moved, engine.source.table_starts[:-1])
    families = [factor.variables for factor in engine.source.factors]
    nodes = {n for table in np.flatnonzero(loose) for n in families[table] if missing[n]}
    free = [not nodes.isdisjoint(family) for family in families]
    return np.repeat(free, np.diff(engine.source.table_starts))


def _simulated(
    engine: Engine, posterior: TablePosterior, draws: Array, rng: np.random.Generator
) -> tuple[Array, Array]:
    """Distinct new cases, each from its own draw of the tables, and how often each came up."""
    incomplete, widest = posterior.sorted_incomplete(), int(engine.graph.cards.max())
    size = min(MOST_CASES, max(2**24 // max(engine.size, widest), MOST_DISTINCT))
    cases = np.zeros((size, engine.size), dtype=incomplete.dtype)
    chosen = rng.integers(len(draws), size=(size, 1))
    for node in engine.conditionals:
        offset, scope, _ = engine.source.factors[node]
        first = offset + cases[:, [v for v, _ in scope]] @ np.array([stride for _, stride in scope])
        columns = first[:, None] + np.arange(engine.source.cards[node] - 1)
        through = np.cumsum(draws[chosen, columns], axis=1)
        cases[:, node] = (through <= rng.random((size, 1))).sum(axis=1)
    # A value is shown if two rows of the data both show it. So the fit serves the nodes that are
    # usually seen, and one that is seen in a few rows does no more than choose its labels.
    patterns = np.vstack([incomplete < 0, np.zeros(engine.size, dtype=bool)])
    rows = rng.integers(len(incomplete) + posterior.rows.complete, size=(2, size))
    cases[patterns[np.minimum(rows, len(incomplete))].any(axis=0)] = -1
    firsts, kinds = distinct_rows(cases)
    if len(firsts) > MOST_DISTINCT:
        kinds = kinds[: np.sort(firsts)[MOST_DISTINCT]]
    weights = np.bincount(kinds, minlength=len(firsts))
    return cases[firsts[weights > 0]], weights[weights > 0]
