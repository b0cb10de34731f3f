"""A factor graph laid out for the kernels, with its plans. It is safe to share between threads."""

import math
from collections.abc import Hashable, Iterable, Mapping, Sequence
from dataclasses import dataclass, field, replace
from enum import IntEnum
from functools import cached_property, lru_cache
from graphlib import TopologicalSorter
from itertools import accumulate, pairwise

import numpy as np

from bayesppl.analytic.elimination.contraction import LOG_SUM, SUM
from bayesppl.analytic.elimination.propagation import Problem, propagate, propagate_many
from bayesppl.analytic.elimination.schedule import Schedule, make_schedule, relevant
from bayesppl.core.errors import TooLarge
from bayesppl.core.inputs import Array
from bayesppl.core.jit import for_fixed_types
from bayesppl.core.text import size
from bayesppl.factors.graph import Evidence, FactorGraph
from bayesppl.factors.ordering import ENTRIES_PER_SCORE, Hypergraph, best_order

KEPT_PLANS = 64
SMALL_ENTRIES = 10_000
MOST_BATCH_ENTRIES = 1.5e5  # a dearer case is worth a plan of its own
SECONDS_PER_ENTRY = 2e-9  # a rough figure, for `Plan.seconds` alone

_relevant, _make_schedule, _propagate = map(for_fixed_types, (relevant, make_schedule, propagate))


class Every(IntEnum):
    """A question about each variable alone, or about the scope of each factor."""

    VARIABLE, FACTOR = range(2)


Question = tuple[tuple[int, ...], ...] | Every  # the scopes whose joint probabilities are asked for


@dataclass(frozen=True, eq=False)
class Plan:
    """How a question will be answered, and at what cost.

    Attributes
    ----------
    entries : float
        The entries of all the tables that are multiplied out; infinite if that is hopeless.
    memory : float
        The bytes that the answer needs.

    Examples
    --------
    >>> import bayesppl as bp
    >>> plan = bp.examples.storm().plan("thunder")
    >>> plan.cliques
    [('storm', 'lightning'), ('lightning', 'thunder'), ('thunder',)]
    """

    entries: float
    memory: float
    names: Sequence[Hashable] = field(repr=False)
    graph: Hypergraph = field(repr=False)
    schedule: Schedule = field(repr=False)

    @property
    def seconds(self) -> float:
        """A rough estimate of the time."""
        return self.entries * SECONDS_PER_ENTRY

    @property
    def cliques(self) -> list[tuple[Hashable, ...]]:
        """The nodes that each step joins. It sums out the first of them."""
        names = [self.names[variable] for variable in self.schedule.cliques]
        return [tuple(names[a:b]) for a, b in pairwise(self.schedule.starts) if names]

    @property
    def order(self) -> list[Hashable]:
        """The nodes, in the order in which they are summed out."""
        return [clique[0] for clique in self.cliques]

    def check_fits(self, limit: float) -> None:
        """Raise `TooLarge` if the plan needs over `limit` bytes."""
        if self.memory > limit:
            needed = "more memory than exists" if math.isinf(self.memory) else size(self.memory)
            raise TooLarge(
                f"The exact answer needs {needed}; the limit is {size(limit)}. Use sample() for an "
                "answer by MCMC, ask about fewer nodes, or raise the limit with "
                "with_memory_limit()."
            )

    def __repr__(self) -> str:
        if math.isinf(self.entries):
            return "Plan(beyond any memory)"
        widest = max(map(len, self.cliques), default=0)
        return (
            f"Plan({len(self.order):,} steps, at most {widest} nodes joined, "
            f"{self.entries:,.0f} entries, {size(self.memory)}, about {self.seconds:.1g} s)"
        )


class Engine:
    def __init__(self, source: FactorGraph, names: Sequence[Hashable] | None = None) -> None:
        """`names` are those of the variables; by default, their numbers."""
        self.source, self.size, flat = source, len(source.cards), source.flat
        self.names, self.count = names or range(self.size), len(flat.offsets)
        alone = np.arange(self.size, dtype=np.int64)  # scopes that follow those of the factors
        self.graph = Hypergraph(
            np.array(source.cards, np.int64),
            np.concatenate([flat.starts, alone + (flat.starts[-1] + 1)]),
            np.concatenate([flat.variables, alone]),
        )
        self.depths = np.concatenate([self._depths(source.values), np.zeros(self.size)])
        self.no_findings = np.full(self.size, -1, dtype=np.int64)
        bounds = [0, *accumulate(source.cards)]
        self.spans = dict(zip(self.names, map(slice, bounds, bounds[1:]), strict=True))
        self.plan = lru_cache(KEPT_PLANS)(self._plan)
        self._never_zero: dict[int, list[bool]] = {}

    def with_values(self, values: Array) -> "Engine":
        """For the same structure with other tables, given end to end."""
        return Engine(replace(self.source, values=np.array(values, float)), self.names)

    def _depths(self, values: Array) -> Array:
        """How far each factor can move a product's log, judged by its whole table."""
        starts = self.source.table_starts[:-1]
        if self.source.in_logs:
            logs = np.append(np.where(values > -np.inf, values, 0), 0)
            low, high = np.minimum.reduceat(logs, starts), np.maximum.reduceat(logs, starts)
            # A value above 1 counts twice: going down it meets the reciprocal of a small message.
            depths = 2 * high.clip(min=0) - low.clip(max=0)
        else:
            depths = -np.log(np.minimum.reduceat(np.where(values > 0, values, 1), starts, axis=-1))
        return depths.take(starts.searchsorted(self.source.flat.offsets, "right") - 1, axis=-1)

    @cached_property
    def tables(self) -> Array:
        """Where they overflow or underflow, their depths send the question to `logs`."""
        if not self.source.in_logs:
            return self.source.values
        with np.errstate(over="ignore"):
            return np.exp(self.source.values)

    @cached_property
    def logs(self) -> Array:
        with np.errstate(divide="ignore"):
            return self.source.values if self.source.in_logs else np.log(self.source.values)

    @cached_property
    def order(self) -> Array:
        """One order for the whole graph. Any question can follow it, skipping what it lacks."""
        return best_order(self.graph, np.arange(self.count), self.graph.cards > 1)

    @cached_property
    def factor_of(self) -> dict[int, int]:
        """The number of each variable's conditional distribution, for those that have one."""
        return {
            child: f for f, child in enumerate(self.source.flat.children.tolist()) if child >= 0
        }

    @cached_property
    def conditionals(self) -> dict[int, tuple[tuple[int, ...], Array]]:
        """Those variables, each after its parents, with `conditional` of each."""
        found = {variable: self.conditional(variable) for variable in self.factor_of}
        order = TopologicalSorter({v: parents for v, (parents, _) in found.items()}).static_order()
        return {variable: found[variable] for variable in order if variable in found}

    def conditional(self, variable: int) -> tuple[tuple[int, ...], Array]:
        """A variable's parents, and its table with an axis for each and its own axis last."""
        factor = self.source.factor(self.factor_of[variable])
        *parents, last = variables = factor.variables
        table = factor.view(self.source.cards, self.tables)
        if last != variable:
            axis = variables.index(variable)
            parents[axis], table = last, table.swapaxes(axis, -1)
        return tuple(parents), table

    @cached_property
    def is_small(self) -> bool:
        return self._plan((), (), Every.VARIABLE).entries < SMALL_ENTRIES

    @cached_property
    def _has_zero(self) -> bool:
        return not self.tables.all()

    def surely_possible(self, evidence: Evidence) -> bool:
        """True if each finding is possible whatever its parents' states: no sums are needed."""
        if len(self.factor_of) < max(self.count, self.size):  # it is not a Bayes net
            return False
        for variable, state in evidence.findings.items() if self._has_zero else ():
            if variable not in self._never_zero:
                table = self.conditional(variable)[1]
                self._never_zero[variable] = table.reshape(-1, table.shape[-1]).all(axis=0).tolist()
            if not self._never_zero[variable][state]:
                return False
        return all(weights.all() for weights in evidence.likelihoods.values())

    def states(self, findings: Mapping[int, int]) -> Array:
        states = self.no_findings.copy()
        for variable, state in findings.items():
            states[variable] = state
        return states

    def _numbered(self, asked: Question) -> tuple[Hypergraph, Array]:
        """The scopes' numbers, in a hypergraph that has them."""
        count = self.count
        if isinstance(asked, Every):
            ends = (0, count) if asked is Every.FACTOR else (count, count + self.size)
            return self.graph, np.arange(*ends)
        if all(len(scope) == 1 for scope in asked):
            return self.graph, np.array([count + variable for (variable,) in asked], dtype=np.int64)
        (cards, starts, members), (_, ends, more) = self.graph, Hypergraph.of((), asked)
        graph = Hypergraph(
            cards, np.append(starts, starts[-1] + ends[1:]), np.append(members, more)
        )
        return graph, count + self.size + np.arange(len(asked))

    def _plan(self, observed: Iterable[int], reported: Sequence[int], asked: Question) -> Plan:
        """It depends on which variables have findings and likelihoods, never on their states."""
        graph, numbers = self._numbered(asked)
        states = self.states(dict.fromkeys(observed, 0))
        scopes, free = _relevant(
            graph, self.source.flat, states, np.array(reported, np.int64), numbers
        )
        question = graph, scopes, len(reported), len(numbers), free
        schedule = _make_schedule(*question, self.order)
        if schedule.entries > ENTRIES_PER_SCORE * len(schedule.wanted):  # worth an order of its own
            # A lone target goes last, so that no message has to come back down to it.
            target = numbers[0] - self.count if len(numbers) == 1 else -1
            stages = (np.arange(self.size) == target).astype(np.int64)
            other = _make_schedule(*question, best_order(graph, scopes, free, 0.3, stages))
            schedule = other if other.entries < schedule.entries else schedule
        memory = math.inf if math.isinf(schedule.entries) else 8 * schedule.length
        return Plan(schedule.entries, memory, self.names, graph, schedule)

    def run(
        self, plan: Plan, evidence: Evidence, limit: float, mode: int = SUM
    ) -> tuple[float, Problem]:
        """The log evidence, or -inf if it is impossible; and all that the kernel filled in."""
        plan.check_fits(limit)
        work, states = np.empty(int(plan.memory) // 8), self.states(evidence.findings)
        tables = self.tables if mode == SUM else self.logs
        problem = Problem(plan.graph, self.source.flat, plan.schedule, tables, states, work, mode)
        depths, shift, place = self.depths.copy() if evidence.likelihoods else self.depths, 0.0, 0
        for variable in evidence.likelihoods:
            logs = evidence.log_likelihood(variable)
            if (top := float(logs.max())) == -math.inf:
                return top, problem
            logs -= top
            depths[self.count + variable] = -logs[logs > -math.inf].min()
            work[place : place + len(logs)] = np.exp(logs) if mode == SUM else logs
            shift, place = shift + top, place + len(logs)
        log_evidence = _propagate(problem, depths)
        if math.isnan(log_evidence) and mode == SUM:
            return self.run(plan, evidence, limit, LOG_SUM)
        return log_evidence + shift, problem

    def run_many(
        self, tables: Array, cases: Array, asked: Question, width: int, limit: float
    ) -> tuple[Array, Array]:
        """For rows of probability tables or of states, each one's log evidence and `width` answers.

        A row of NaN is impossible, dear, or in danger of underflow, and is left to `run`.
        """
        (graph, numbers), depths = self._numbered(asked), self._depths(tables)
        answers = np.empty((max(len(tables), len(cases)), width))
        most, cases = min(MOST_BATCH_ENTRIES * len(tables), limit / 16), cases.astype(np.int64)
        log_evidence = propagate_many(
            graph, self.source.flat, self.order, tables, depths, cases, numbers, most, answers
        )
        failed = ~np.isfinite(log_evidence)
        log_evidence[failed] = answers[failed] = np.nan
        return log_evidence, answers
