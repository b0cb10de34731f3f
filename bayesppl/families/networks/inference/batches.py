"""One question, asked of many cases or of many sets of tables."""

from collections.abc import Iterator
from dataclasses import replace

import numpy as np

from bayesppl.analytic.elimination import propagation
from bayesppl.core.errors import ImpossibleEvidence
from bayesppl.core.inputs import Array
from bayesppl.families.networks.inference.elimination import Elimination
from bayesppl.families.networks.inference.engine import Engine, Scopes, least_logs
from bayesppl.families.networks.network import Evidence

MOST_BATCH_ENTRIES = 1.5e5  # a dearer case is worth a plan of its own
CASES_PER_CALL = 4096  # between calls, an interrupt gets through
BATCH_VALUES = 2**22  # table entries drawn or answered at a time


def _many(
    engine: Engine, tables: Array, cases: Array, asked: Scopes | str, width: int, limit: float
) -> tuple[Array, Array]:
    """Each row's log evidence and `width` answers. A row of NaN still needs the careful path."""
    graph, numbers = engine.numbered(asked)
    floors, cases = least_logs(tables, engine.offsets), cases.astype(np.int64)
    answers = np.empty((max(len(tables), len(cases)), width))
    most = min(MOST_BATCH_ENTRIES * len(tables), limit / 16)
    log_evidence = propagation.propagate_many(
        *graph, engine.offsets, tables, floors, engine.order, cases, numbers, most, answers
    )
    failed = ~np.isfinite(log_evidence)
    log_evidence[failed] = answers[failed] = np.nan
    return log_evidence, answers


def _findings(case: Array) -> dict[int, int]:
    return {node: state for node, state in enumerate(case.tolist()) if state >= 0}


def _batches(count: int, width: int) -> Iterator[slice]:
    step = max(min(CASES_PER_CALL, BATCH_VALUES // width), 1)
    return (slice(start, start + step) for start in range(0, count, step))


def distinct_rows(cases: Array) -> tuple[Array, Array]:
    """The first row of each kind, and each row's kind."""
    keys = cases.view(np.dtype((np.void, cases.strides[0]))).ravel()
    return np.unique(keys, return_index=True, return_inverse=True)[1:]


def answer_cases(
    engine: Engine, cases: Array, shared: Evidence, target: int, limit: float
) -> Array:
    """P(target | case) for rows of states, -1 where missing. They hold the shared findings."""
    firsts, inverse = distinct_rows(cases)
    width = int(engine.graph.cards[target])
    answers = np.full((len(firsts), width), np.nan)
    for some in _batches(0 if shared.likelihoods else len(firsts), width):
        distinct = cases[firsts[some]]
        answers[some] = _many(engine, engine.tables[None], distinct, ((target,),), width, limit)[1]
    for row in sorted(firsts[np.isnan(answers[:, 0])]):
        try:
            inference = Elimination(engine, replace(shared, findings=_findings(cases[row])), limit)
            answers[inverse[row]] = inference.joint((target,))
        except ImpossibleEvidence as error:
            raise ImpossibleEvidence(f"Row {row}: {error}") from None
    return answers[inverse]


def conditional_probabilities(
    engine: Engine, tables: Array, event: Evidence, given: Evidence, limit: float
) -> Array:
    """P(event | given) under each row of `tables` in place of the network's own."""
    before = _log_evidences(engine, tables, given, limit)
    if before.min() == -np.inf:
        raise ImpossibleEvidence(
            f"In some draws of the tables, the question {given.describe(engine.network)} has a "
            "condition too improbable to compute with. Use a larger prior."
        )
    both = {**event.findings, **given.findings}
    if any(both[node] != state for node, state in event.findings.items()):
        return np.zeros(len(tables))
    return np.exp(np.minimum(_log_evidences(engine, tables, Evidence(both), limit) - before, 0))


def _log_evidences(engine: Engine, tables: Array, evidence: Evidence, limit: float) -> Array:
    logs, _ = _many(engine, tables, engine.states(evidence.findings)[None], (), 0, limit)
    for row in np.flatnonzero(np.isnan(logs)):
        try:
            logs[row] = Elimination(engine.with_tables(tables[row]), evidence, limit).log_evidence
        except ImpossibleEvidence:
            logs[row] = -np.inf
    return logs


def expected_counts(
    engine: Engine, tables: Array, cases: Array, weights: Array, limit: float
) -> tuple[float, Array]:
    """The log likelihood of weighted cases under flat `tables`, and each cell's expected count."""
    total, counts, careful = 0.0, np.zeros(len(tables)), None
    for some in _batches(len(cases), len(tables)):
        logs, answers = _many(engine, tables[None], cases[some], "families", len(tables), limit)
        for row in np.flatnonzero(np.isnan(logs)):
            careful = careful or engine.with_tables(tables)
            inference = Elimination(careful, Evidence(_findings(cases[some][row])), limit)
            answers[row] = np.concatenate([joint.ravel() for joint in inference.families()])
            logs[row] = inference.log_evidence
        total += weights[some] @ logs
        counts += weights[some] @ answers
    return total, counts
