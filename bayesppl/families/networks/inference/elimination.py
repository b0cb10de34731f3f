"""Questions to a network under evidence, answered by planned variable elimination."""

import heapq
import math
from collections.abc import Iterator
from contextlib import suppress
from dataclasses import replace
from functools import cached_property
from typing import Any

import numpy as np

from bayesppl.analytic.elimination import propagation
from bayesppl.analytic.elimination.contraction import LOG_MAX, LOG_SUM
from bayesppl.core.errors import TooLarge
from bayesppl.core.inputs import Array
from bayesppl.core.memory import MOST_BYTES, check_memory
from bayesppl.families.networks.inference import forward
from bayesppl.families.networks.inference.base import Inference
from bayesppl.families.networks.inference.engine import Engine, Plan, Scopes, check_fits
from bayesppl.families.networks.network import Evidence, Network

CALL_ENTRIES = 4000  # table entries that cost as much as making one more call
BYTES_PER_STATE = 130  # what an explanation and its queued rivals take, for each state in the net


class Elimination(Inference):
    method = "variable elimination"

    def __init__(self, engine: Engine, evidence: Evidence, limit: float) -> None:
        self.network, self.evidence = engine.network, evidence
        self.engine, self.limit = engine, limit
        self._marginals: dict[str, Array] | None = None
        self._spent = 0.0
        # Every answer weighs all the evidence, and so refuses it if it is impossible. Where that
        # costs next to nothing, it is refused sooner.
        if not engine.surely_possible(evidence) and engine.is_small:
            self._answers(())

    def __reduce__(self) -> tuple[Any, ...]:
        return _rebuilt, (self.network, self.evidence, self.limit)

    def plan(self, asked: Scopes | str) -> Plan:
        evidence = self.evidence
        return self.engine.plan(frozenset(evidence.findings), tuple(evidence.likelihoods), asked)

    def _answers(self, asked: Scopes | str) -> Array:
        """The joint of each scope, flat and end to end."""
        plan = self.plan(asked)
        self.__dict__["log_evidence"], work = self.engine.run(plan, self.evidence, self.limit)
        self._spent += plan.entries + CALL_ENTRIES
        return work[plan._answers].copy()

    def _all_answers(self, name: str, scopes: Scopes) -> Array:
        if self.plan(name).memory <= self.limit:
            return self._answers(name)
        # Each needs only its own ancestors, which may fit where the whole net does not.
        for node in reversed(self.network.order):
            check_fits(self.plan((scopes[node],)), self.limit)
        return np.concatenate([self._answers((scope,)) for scope in scopes])

    @cached_property
    def log_evidence(self) -> float:  # type: ignore[override]
        self._answers(())
        return self.__dict__["log_evidence"]

    def joint(self, nodes: tuple[int, ...]) -> Array:
        if len(nodes) == 1:
            # Once single questions have cost as much as all of them would, answer them all.
            if self._marginals is None and self._spent > 3 * CALL_ENTRIES:
                whole = self.plan("nodes")
                if self._spent > whole.entries + 2 * self.engine.size * CALL_ENTRIES / 100:
                    with suppress(TooLarge):
                        self.marginals()
            if self._marginals is not None:
                return self._marginals[self.network.nodes[nodes[0]].name]
            return self._answers((nodes,))
        return self._answers((nodes,)).reshape(self.engine.graph.cards[list(nodes)])

    def marginals(self) -> dict[str, Array]:
        if self._marginals is None:
            flat = self._all_answers("nodes", self.engine.singles)
            flat.flags.writeable = False
            self._marginals = {name: flat[span] for name, span in self.engine.spans.items()}
        return dict(self._marginals)

    def families(self) -> Iterator[Array]:
        flat = self._all_answers("families", self.engine.families)
        for node, start in zip(self.network.nodes, self.engine.offsets, strict=False):
            yield flat[start : start + node.table.size].reshape(node.table.shape)

    def _descend(self, plan: Plan, work: Array, mode: int, *rest: Any) -> Array:
        engine = self.engine
        layout = (*engine.graph, engine.offsets, engine.logs)
        return propagation.descend(*layout, plan._schedule, work, mode, *rest)

    def _draw(self, size: int, rng: np.random.Generator) -> dict[int, Array]:
        # The evidence bears on its ancestors alone; the rest follow from them.
        drawn: dict[int, Array] = {}
        if seen := [*self.evidence.findings, *self.evidence.likelihoods]:
            plan, start = self.plan(()), np.maximum(self.engine.states(self.evidence.findings), 0)
            _, work = self.engine.run(plan, self.evidence, self.limit, LOG_SUM)
            rows = np.tile(start.astype(np.int32), (size, 1))
            self._descend(plan, work, LOG_SUM, len(plan._schedule[2]), rows, rng)
            drawn = {node: rows[:, node] for node in self.network.ancestors(seen)}
        forward.simulate(self.network, size, rng, drawn)
        return drawn

    def best(self, count: int) -> list[tuple[Array, float]]:
        """The likeliest full assignments, with their log posterior probabilities.

        Each next one leaves an earlier one at a single step and is the best from there on, so the
        regrets at the steps already taken give its probability before it is built.
        """
        # A flat likelihood on every node keeps them all in the plan, since none maxes out to 1.
        flat = {n: np.ones(card) for n, card in enumerate(self.engine.graph.cards)}
        evidence = replace(self.evidence, likelihoods=flat | dict(self.evidence.likelihoods))
        plan = self.engine.plan(frozenset(evidence.findings), tuple(evidence.likelihoods), ())
        each = BYTES_PER_STATE * (int(self.engine.graph.cards.sum()) + 4)
        if count * each > MOST_BYTES:
            count = min(count, self._count_possible(plan, evidence))
            check_memory(count * each, f"{count:,} explanations")
        top, work = self.engine.run(plan, evidence, self.limit, LOG_MAX)
        edges, cliques = plan._schedule[:2]
        start = np.maximum(self.engine.states(evidence.findings), 0).astype(np.int32)
        found: list[tuple[Array, float]] = []
        waiting, unused = [(0.0, -1, len(edges) - 1, 0)], np.random.default_rng(0)
        while waiting and len(found) < count:
            regret, source, step, state = heapq.heappop(waiting)
            row = start if source < 0 else found[source][0].copy()
            if source >= 0:
                row[cliques[edges[step]]] = state
            regrets = self._descend(plan, work, LOG_MAX, step, row[None], unused)
            for cell in np.argsort(regrets, axis=None, kind="stable")[: count - len(found) - 1]:
                if math.isfinite(more := regrets.flat[cell]):
                    at, choice = divmod(int(cell), int(regrets.shape[1]))
                    heapq.heappush(waiting, (regret + more, len(found), at, choice))
            found.append((row, top - regret - self.log_evidence))
        return found

    def _count_possible(self, plan: Plan, evidence: Evidence) -> int:
        """The assignments of positive probability, rounded up: a sum over tables of 0 and 1."""
        marks = {node: np.sign(weights) for node, weights in evidence.likelihoods.items()}
        engine = self.engine.with_tables(np.sign(self.engine.tables))
        log, _ = engine.run(plan, replace(evidence, likelihoods=marks), self.limit, LOG_SUM)
        return math.ceil(math.exp(min(log, 100)))


def _rebuilt(network: Network, evidence: Evidence, limit: float) -> Elimination:
    return Elimination(Engine(network), evidence, limit)
