"""One question, asked of many cases or of many sets of tables."""

from collections.abc import Mapping
from dataclasses import replace

import numpy as np

from bayesppl.core.errors import ImpossibleEvidence
from bayesppl.core.inputs import Array
from bayesppl.core.network import Evidence, Network
from bayesppl.engines import propagation
from bayesppl.engines.elimination import Elimination
from bayesppl.engines.engine import Engine, least_logs

MOST_BATCH_ENTRIES = 1.5e5  # a dearer case is worth a plan of its own
CASES_PER_CALL = 4096  # between calls, an interrupt gets through


def _many(
    engine: Engine, tables: Array, cases: Array, scope: tuple[int, ...], limit: float
) -> Array:
    """The joint of `scope` for each row. A row of NaN still needs the careful path."""
    graph, asked = engine.numbered((scope,))
    floors = least_logs(tables, engine.offsets)
    answers = np.empty((max(len(tables), len(cases)), graph.cards[list(scope)].prod()))
    most = min(MOST_BATCH_ENTRIES * len(tables), limit / 16)
    log_evidence = propagation.propagate_many(
        *graph, engine.offsets, tables, floors, engine.order, cases, asked, most, answers
    )
    answers[~np.isfinite(log_evidence)] = np.nan
    return answers


def answer_cases(
    engine: Engine, cases: Array, likelihoods: Mapping[int, Array], target: int, limit: float
) -> Array:
    """P(target | case) for rows of states, in which -1 is a blank."""
    keys = cases.view(np.dtype((np.void, cases.strides[0]))).ravel()
    _, firsts, inverse = np.unique(keys, return_index=True, return_inverse=True)
    answers = np.full((len(firsts), engine.graph.cards[target]), np.nan)
    for start in range(0, 0 if likelihoods else len(firsts), CASES_PER_CALL):
        some = slice(start, start + CASES_PER_CALL)
        distinct = cases[firsts[some]].astype(np.int64)
        answers[some] = _many(engine, engine.tables[None], distinct, (target,), limit)
    for row in sorted(firsts[np.isnan(answers[:, 0])]):
        findings = {node: int(state) for node, state in enumerate(cases[row]) if state >= 0}
        try:
            inference = Elimination(engine, Evidence(findings, likelihoods), limit)
        except ImpossibleEvidence as error:
            raise ImpossibleEvidence(f"Row {row}: {error}") from None
        answers[inverse[row]] = inference.joint((target,))
    return answers[inverse]


def answer_tables(
    engine: Engine, tables: Array, evidence: Evidence, scope: tuple[int, ...], limit: float
) -> Array:
    """P(scope | evidence), flat, under each row of `tables` in place of the network's own."""
    answers = _many(engine, tables, engine.states(evidence.findings)[None], scope, limit)
    for row in np.flatnonzero(np.isnan(answers[:, 0])):
        pieces = zip(engine.network.nodes, np.split(tables[row], engine.offsets[1:-1]), strict=True)
        network = Network.of(replace(n, table=x.reshape(n.table.shape)) for n, x in pieces)
        answers[row] = Elimination(Engine(network), evidence, limit).joint(scope).ravel()
    return answers
