"""A network laid out for the kernels, with its plans. It is safe to share between threads."""

import math
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property, lru_cache
from itertools import pairwise
from typing import Any

import numpy as np

from bayesppl.analytic.elimination import propagation
from bayesppl.analytic.elimination.contraction import LOG_SUM, SUM
from bayesppl.core.errors import TooLarge
from bayesppl.core.inputs import Array
from bayesppl.core.text import size
from bayesppl.factors.planning import ENTRIES_PER_SCORE, Graph, best_order
from bayesppl.families.networks.network import Evidence, Network, impossible

KEPT_PLANS = 64
SMALL_ENTRIES = 10_000
SECONDS_PER_ENTRY = 2e-9  # a rough figure, for `Plan.seconds` alone

Scopes = tuple[tuple[int, ...], ...]


@dataclass(frozen=True, eq=False)
class Plan:
    """How a question will be answered, and at what cost."""

    entries: float  # in all the tables that are multiplied out; infinite if hopeless
    memory: float  # bytes
    _network: Network = field(repr=False)
    _graph: Graph = field(repr=False)
    _schedule: Any = field(repr=False)
    _answers: slice = field(repr=False)

    @property
    def seconds(self) -> float:
        return self.entries * SECONDS_PER_ENTRY

    @property
    def cliques(self) -> list[tuple[str, ...]]:
        """The nodes that each step joins. It sums out the first of them."""
        edges, members = self._schedule[:2]
        names = [self._network.nodes[node].name for node in members]
        return [tuple(names[a:b]) for a, b in pairwise(edges) if names]

    @property
    def order(self) -> list[str]:
        return [clique[0] for clique in self.cliques]

    def __repr__(self) -> str:
        if math.isinf(self.entries):
            return "Plan(beyond any memory)"
        widest = max(map(len, self.cliques), default=0)
        return (
            f"Plan({len(self.order):,} steps, at most {widest} nodes joined, "
            f"{self.entries:,.0f} entries, {size(self.memory)}, about {self.seconds:.1g} s)"
        )


def least_logs(tables: Array, offsets: Array) -> Array:
    """The log of each table's least positive entry."""
    return np.log(np.minimum.reduceat(np.where(tables > 0, tables, 1), offsets[:-1], axis=-1))


class Engine:
    def __init__(self, network: Network) -> None:
        self.network, self.size = network, len(network.nodes)
        self.families: Scopes = tuple((*p, node) for node, p in enumerate(network.parents))
        self.singles: Scopes = tuple((node,) for node in range(self.size))
        cards = [len(node.states) for node in network.nodes]
        self.graph = Graph.of(cards, self.families + self.singles)
        self.offsets = np.cumsum([0, *(node.table.size for node in network.nodes)], dtype=np.int64)
        self.tables = np.concatenate([node.table.ravel() for node in network.nodes])
        self.floors = np.append(least_logs(self.tables, self.offsets), np.zeros(self.size))
        self.blank = np.full(self.size, -1, dtype=np.int64)
        bounds = np.cumsum([0, *cards]).tolist()
        self.spans = dict(zip(network.index, map(slice, bounds, bounds[1:]), strict=True))
        self.plan = lru_cache(KEPT_PLANS)(self._plan)
        self._never_zero: dict[int, list[bool]] = {}

    @cached_property
    def order(self) -> Array:
        """One order for the whole net. Any question can follow it, skipping what it lacks."""
        return best_order(self.graph, np.arange(self.size), self.graph.cards > 1)

    @cached_property
    def logs(self) -> Array:
        with np.errstate(divide="ignore"):
            return np.log(self.tables)

    @cached_property
    def is_small(self) -> bool:
        return self._plan((), (), "nodes").entries < SMALL_ENTRIES

    def with_tables(self, tables: Array) -> "Engine":
        """For the same structure with other tables, given flat and end to end, and unchecked."""
        pieces = zip(self.network.nodes, np.split(tables, self.offsets[1:-1]), strict=True)
        nodes = tuple(replace(node, table=x.reshape(node.table.shape)) for node, x in pieces)
        return Engine(replace(self.network, nodes=nodes))

    def surely_possible(self, evidence: Evidence) -> bool:
        """True if each finding is possible whatever its parents' states: no sums are needed."""
        for node, state in evidence.findings.items():
            if node not in self._never_zero:
                table = self.network.nodes[node].table
                self._never_zero[node] = table.reshape(-1, table.shape[-1]).all(axis=0).tolist()
            if not self._never_zero[node][state]:
                return False
        return all(weights.all() for weights in evidence.likelihoods.values())

    def states(self, findings: Mapping[int, int]) -> Array:
        states = self.blank.copy()
        for node, state in findings.items():
            states[node] = state
        return states

    def numbered(self, asked: Scopes | str) -> tuple[Graph, Array]:
        """The scopes' numbers, in a graph that has them. "nodes" and "families" name them all."""
        if isinstance(asked, str):
            return self.graph, np.arange(self.size) + self.size * (asked == "nodes")
        if all(len(scope) == 1 for scope in asked):
            return self.graph, np.array([self.size + node for (node,) in asked], dtype=np.int64)
        cards, starts, members = self.graph
        _, ends, more = Graph.of((), asked)
        graph = Graph(cards, np.append(starts, starts[-1] + ends[1:]), np.append(members, more))
        return graph, 2 * self.size + np.arange(len(asked))

    def _plan(self, observed: Iterable[int], hinted: Sequence[int], asked: Scopes | str) -> Plan:
        """It depends on which nodes have evidence, never on their states."""
        graph, numbers = self.numbered(asked)
        states = self.states(dict.fromkeys(observed, 0))
        scopes, free = propagation.relevant(*graph, states, np.array(hinted, np.int64), numbers)
        found = propagation.make_schedule(*graph, scopes, len(numbers), free, self.order)
        if found[1] > ENTRIES_PER_SCORE * len(found[0][2]):  # dear enough for an order of its own
            # A lone target goes last, so that no message has to come back down to it.
            last = int(numbers[0]) - self.size if len(numbers) == 1 else -1
            order = best_order(graph, scopes, free, runs=0.3, last=last)
            other = propagation.make_schedule(*graph, scopes, len(numbers), free, order)
            found = min(found, other, key=lambda option: option[1])
        schedule, entries, length, low, high = found
        memory = math.inf if math.isinf(entries) else 8 * length
        return Plan(entries, memory, self.network, graph, schedule, slice(low, high))

    def run(
        self, plan: Plan, evidence: Evidence, limit: float, mode: int = SUM
    ) -> tuple[float, Array]:
        """The log evidence, and the work array."""
        check_fits(plan, limit)
        work, floors, shift, place = np.empty(int(plan.memory) // 8), self.floors, 0.0, 0
        for node in evidence.likelihoods:
            logs = evidence.log_likelihood(node)
            if (top := float(logs.max())) == -math.inf:
                raise impossible(self.network, evidence)
            logs -= top
            floors = floors.copy() if floors is self.floors else floors
            floors[self.size + node] = logs[logs > -math.inf].min()
            if mode == SUM and floors[self.size + node] < propagation.SAFE_LOG:
                return self.run(plan, evidence, limit, LOG_SUM)
            work[place : place + len(logs)] = np.exp(logs) if mode == SUM else logs
            shift, place = shift + top, place + len(logs)
        tables, states = self.tables if mode == SUM else self.logs, self.states(evidence.findings)
        log_evidence = propagation.propagate(
            *plan._graph, self.offsets, tables, floors, plan._schedule, states, work, mode
        )
        if log_evidence == -math.inf:
            raise impossible(self.network, evidence)
        if math.isnan(log_evidence):
            return self.run(plan, evidence, limit, LOG_SUM)
        return log_evidence + shift, work


def check_fits(plan: Plan, limit: float) -> None:
    if plan.memory > limit:
        needed = "more memory than exists" if math.isinf(plan.memory) else size(plan.memory)
        raise TooLarge(
            f"The exact answer needs {needed}; the limit is {size(limit)}. Use sample() for an "
            "answer by MCMC, ask about fewer nodes, or raise the limit with with_memory_limit()."
        )
