"""Questions to a factor graph under evidence, answered by planned variable elimination."""

import heapq
import math
from collections.abc import Hashable, Iterator, Sequence
from contextlib import suppress
from dataclasses import replace
from functools import cached_property

import numpy as np

from bayesppl.analytic.elimination.contraction import LOG_MAX, LOG_SUM, SUM
from bayesppl.analytic.elimination.engine import Engine, Every, Plan, Question
from bayesppl.analytic.elimination.propagation import Problem, descend
from bayesppl.core.errors import ImpossibleEvidence, TooLarge
from bayesppl.core.inputs import Array
from bayesppl.core.memory import MOST_BYTES, check_memory
from bayesppl.factors.graph import Evidence

CALL_ENTRIES = 4000  # table entries that cost as much as making one more call
BYTES_PER_STATE = 130  # what an explanation and its queued rivals take, for each state in the graph


class Elimination:
    """Each answer is computed when it is asked for, in at most `limit` bytes."""

    method = "variable elimination"

    def __init__(self, engine: Engine, evidence: Evidence, limit: float) -> None:
        self.engine, self.evidence, self.limit = engine, evidence, limit
        self._marginals: dict[Hashable, Array] | None = None
        self._spent = 0.0
        # Every answer weighs all the evidence, and so refuses it if it is impossible. Where that
        # costs next to nothing, it is refused sooner.
        if not engine.surely_possible(evidence) and engine.is_small:
            self._answers(self.plan(()))

    def impossible(self) -> ImpossibleEvidence:
        """The error to raise for evidence of probability 0."""
        return ImpossibleEvidence("The evidence has probability 0.")

    def plan(self, asked: Question) -> Plan:
        evidence = self.evidence
        return self.engine.plan(frozenset(evidence.findings), tuple(evidence.likelihoods), asked)

    def _run(self, plan: Plan, evidence: Evidence, mode: int) -> tuple[float, Problem]:
        log_evidence, problem = self.engine.run(plan, evidence, self.limit, mode)
        if log_evidence == -math.inf:
            raise self.impossible()
        return log_evidence, problem

    def _answers(self, plan: Plan) -> Array:
        """The joint of each scope that was asked for, flat and end to end."""
        self.log_evidence, problem = self._run(plan, self.evidence, SUM)
        self._spent += plan.entries + CALL_ENTRIES
        places, schedule = plan.schedule.places, plan.schedule
        return problem.work[places[schedule.inputs] : places[len(schedule.scopes)]].copy()

    def _all_answers(self, asked: Question, scopes: Iterator[tuple[int, ...]]) -> Array:
        """`scopes` spells the question out, and is read only if the whole of it does not fit."""
        if (plan := self.plan(asked)).memory <= self.limit:
            return self._answers(plan)
        # Each needs only its own ancestors. The last born are likeliest to be refused.
        listed, rank = list(scopes), {v: i for i, v in enumerate(self.engine.conditionals)}
        for scope in sorted(listed, key=lambda scope: -rank.get(scope[-1], 0)):
            self.plan((scope,)).check_fits(self.limit)
        return np.concatenate([self._answers(self.plan((scope,))) for scope in listed])

    @cached_property
    def log_evidence(self) -> float:
        """The log of the factors' product, summed over the states that fit the evidence."""
        return self._run(self.plan(()), self.evidence, SUM)[0]

    def joint(self, variables: tuple[int, ...]) -> Array:
        """P(variables | evidence), with an axis for each."""
        if len(variables) != 1:
            shape = self.engine.graph.cards[list(variables)]
            return self._answers(self.plan((variables,))).reshape(shape)
        # Once single questions have cost as much as all of them would, answer them all.
        if self._marginals is None and self._spent > 3 * CALL_ENTRIES:
            whole = self.plan(Every.VARIABLE)
            if self._spent > whole.entries + 2 * self.engine.size * CALL_ENTRIES / 100:
                with suppress(TooLarge):
                    self.marginals()
        if self._marginals is None:
            return self._answers(self.plan((variables,)))
        return self._marginals[self.engine.names[variables[0]]]

    def joints(self, scopes: Sequence[tuple[int, ...]]) -> Iterator[Array]:
        """`joint` of each scope, from one propagation if that fits."""
        flat, cards = self._all_answers(tuple(scopes), iter(scopes)), self.engine.source.cards
        for shape in ([cards[variable] for variable in scope] for scope in scopes):
            own, flat = flat[: math.prod(shape)], flat[math.prod(shape) :]
            yield own.reshape(shape)

    def marginals(self) -> dict:
        """Each variable's probabilities, by its name."""
        if self._marginals is None:
            flat = self._all_answers(Every.VARIABLE, zip(range(self.engine.size)))
            flat.flags.writeable = False
            self._marginals = {name: flat[span] for name, span in self.engine.spans.items()}
        return dict(self._marginals)

    def draw_states(self, size: int, rng: np.random.Generator) -> dict[int, Array]:
        """Independent joint draws by variable, in narrow integers."""
        engine, plan = self.engine, self.plan(())
        # What the evidence bears on is drawn back down the bucket tree; the rest follow from it.
        multiplied = {None, *plan.schedule.scopes[: plan.schedule.tables].tolist()}
        upstream = [v for v in range(engine.size) if engine.factor_of.get(v) in multiplied]
        drawn: dict[int, Array] = {}
        if upstream:
            _, problem = self._run(plan, self.evidence, LOG_SUM)
            rows = np.tile(problem.states.clip(min=0).astype(np.int32), (size, 1))
            descend(problem, len(plan.schedule.wanted), rows, rng)
            drawn = {variable: rows[:, variable] for variable in upstream}
        for variable, (parents, table) in engine.conditionals.items():
            if variable not in drawn:
                drawn[variable] = _forward(table, tuple(map(drawn.get, parents)), size, rng)
        return drawn

    def best(self, count: int) -> list[tuple[Array, float]]:
        """The likeliest full assignments, with their log posterior probabilities.

        Each next one leaves an earlier one at a single step and is the best from there on, so the
        regrets at the steps already taken give its probability before it is built.
        """
        # A flat likelihood on every variable keeps them all in the plan, since none maxes out to 1.
        flat = {variable: np.ones(card) for variable, card in enumerate(self.engine.source.cards)}
        evidence = Evidence(self.evidence.findings, flat | dict(self.evidence.likelihoods))
        plan = self.engine.plan(frozenset(evidence.findings), tuple(evidence.likelihoods), ())
        each = BYTES_PER_STATE * (sum(self.engine.source.cards) + 4)
        if count * each > MOST_BYTES:
            count = min(count, self._count_possible(plan, evidence))
            check_memory(count * each, f"{count:,} explanations")
        top, problem = self._run(plan, evidence, LOG_MAX)
        start, schedule = problem.states.clip(min=0).astype(np.int32), plan.schedule
        found: list[tuple[Array, float]] = []
        waiting, unused = [(0.0, -1, len(schedule.wanted), 0)], np.random.default_rng(0)
        while waiting and len(found) < count:
            regret, source, step, state = heapq.heappop(waiting)
            row = start if source < 0 else found[source][0].copy()
            if source >= 0:
                row[schedule.cliques[schedule.starts[step]]] = state
            regrets = descend(problem, step, row[None], unused)
            for cell in np.argsort(regrets, axis=None, kind="stable")[: count - len(found) - 1]:
                if math.isfinite(more := regrets.flat[cell]):
                    at, choice = divmod(int(cell), int(regrets.shape[1]))
                    heapq.heappush(waiting, (regret + more, len(found), at, choice))
            found.append((row, top - regret - self.log_evidence))
        return found

    def _count_possible(self, plan: Plan, evidence: Evidence) -> int:
        """The assignments of positive probability, rounded up: a sum over tables of 0 and 1."""
        marks = {variable: np.sign(weights) for variable, weights in evidence.likelihoods.items()}
        possible = self.engine.logs > -np.inf
        one, zero = (0.0, -np.inf) if self.engine.source.in_logs else (1.0, 0.0)
        engine = self.engine.with_values(np.where(possible, one, zero))
        log, _ = engine.run(plan, replace(evidence, likelihoods=marks), self.limit, LOG_SUM)
        if log == -math.inf:
            raise self.impossible()
        return math.ceil(math.exp(min(log, 100)))


def _forward(table: Array, rows: tuple, size: int, rng: np.random.Generator) -> Array:
    """A state from each of these rows of a conditional table."""
    through = np.cumsum(table, axis=-1)
    # Scaled by the row's own total, so that rounding never reaches a state of mass 0.
    target = rng.random(size) * through[..., -1][rows]
    states = np.zeros(size, dtype=np.min_scalar_type(-table.shape[-1]))
    for bound in np.moveaxis(through, -1, 0)[:-1]:
        states += bound[rows] <= target
    return states
