"""One question, asked of many cases or of many sets of tables."""

from collections.abc import Iterator
from dataclasses import replace

import numpy as np

from bayesppl.analytic.elimination.engine import Engine, Every
from bayesppl.analytic.elimination.questions import Elimination
from bayesppl.core.errors import ImpossibleEvidence
from bayesppl.core.inputs import Array
from bayesppl.factors.graph import Evidence
from bayesppl.families.networks.evidence import NetEvidence
from bayesppl.families.networks.inference.elimination import NetEngine

CASES_PER_CALL = 4096  # between calls, an interrupt gets through
BATCH_VALUES = 2**22  # table entries drawn or answered at a time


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
    engine: NetEngine, cases: Array, shared: NetEvidence, target: int, limit: float
) -> Array:
    """P(target | case) for rows of states, -1 where missing. The shared findings are written in."""
    for node, state in shared.findings.items():
        if (clashes := (cases[:, node] >= 0) & (cases[:, node] != state)).any():
            ((name, label),) = shared.labels(engine.network.dag, [node]).items()
            raise ImpossibleEvidence(f"Row {np.argmax(clashes)}: {name} is already {label!r}.")
        cases[:, node] = state
    firsts, inverse = distinct_rows(cases)
    width, asked = int(engine.graph.cards[target]), ((target,),)
    answers = np.full((len(firsts), width), np.nan)
    for some in _batches(0 if shared.likelihoods else len(firsts), width):
        distinct = cases[firsts[some]]
        _, answers[some] = engine.run_many(engine.tables[None], distinct, asked, width, limit)
    for row in sorted(firsts[np.isnan(answers[:, 0])]):
        try:
            evidence = replace(shared, findings=_findings(cases[row]))
            answers[inverse[row]] = engine.infer(evidence, limit).joint((target,))
        except ImpossibleEvidence as error:
            raise ImpossibleEvidence(f"Row {row}: {error}") from None
    return answers[inverse]


def conditional_probabilities(
    engine: NetEngine, tables: Array, event: NetEvidence, given: NetEvidence, limit: float
) -> Array:
    """P(event | given) under each row of `tables` in place of the network's own."""
    before = _log_evidences(engine, tables, given, limit)
    if before.min() == -np.inf:
        raise ImpossibleEvidence(
            f"In some draws of the tables, the question {given.describe(engine.network.dag)} has a "
            "condition too improbable to compute with. Use a larger prior."
        )
    both = {**event.findings, **given.findings}
    if any(both[node] != state for node, state in event.findings.items()):
        return np.zeros(len(tables))
    return np.exp(np.minimum(_log_evidences(engine, tables, Evidence(both), limit) - before, 0))


def _log_evidences(engine: Engine, tables: Array, evidence: Evidence, limit: float) -> Array:
    logs, _ = engine.run_many(tables, engine.states(evidence.findings)[None], (), 0, limit)
    for row in np.flatnonzero(np.isnan(logs)):
        try:
            logs[row] = Elimination(engine.with_values(tables[row]), evidence, limit).log_evidence
        except ImpossibleEvidence:
            logs[row] = -np.inf
    return logs


def expected_counts(
    engine: Engine, tables: Array, cases: Array, weights: Array, limit: float
) -> tuple[float, Array]:
    """The log likelihood of weighted cases under flat `tables`, and each cell's expected count."""
    total, counts, careful = 0.0, np.zeros(len(tables)), None
    for some in _batches(len(cases), len(tables)):
        logs, answers = engine.run_many(tables[None], cases[some], Every.FACTOR, len(tables), limit)
        for row in np.flatnonzero(np.isnan(logs)):
            careful = careful or engine.with_values(tables)
            inference = Elimination(careful, Evidence(_findings(cases[some][row])), limit)
            families = inference.joints([factor.variables for factor in engine.source.factors])
            answers[row] = np.concatenate([joint.ravel() for joint in families])
            logs[row] = inference.log_evidence
        total += weights[some] @ logs
        counts += weights[some] @ answers
    return total, counts
