"""A Bayes net as frozen data: a graph, and a conditional distribution for each node."""

from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Self

import numpy as np

from bayesppl.core.errors import BayesPPLError
from bayesppl.core.inputs import Array, frozen
from bayesppl.families.networks.conditionals import (
    Conditional,
    ConditionalTable,
    conditional_of,
    restored_conditional,
)
from bayesppl.families.networks.dag import Dag
from bayesppl.families.networks.nodes import Node
from bayesppl.storage.state import State


@dataclass(frozen=True, eq=False)
class Network:
    """What `BayesNet` holds, and what a file is read into."""

    dag: Dag
    conditionals: tuple[Conditional, ...]  # by node number
    origin: str = ""  # how the tables were estimated, if they were

    @classmethod
    def of(cls, nodes: Iterable[Node], origin: str = "") -> Self:
        if not isinstance(nodes, Iterable):
            kind = type(nodes).__name__
            raise BayesPPLError(f"A network is made of a list of Nodes, not a {kind}.")
        dag = Dag.of(nodes := list(nodes))
        dag.check_tables_fit()
        conditionals = (conditional_of(node, dag.family(n)[1]) for n, node in enumerate(nodes))
        return cls(dag, tuple(conditionals), origin)

    @classmethod
    def of_tables(cls, dag: Dag, tables: Iterable[Array], origin: str) -> Self:
        return cls.of((dag.node(number, table) for number, table in enumerate(tables)), origin)

    @classmethod
    def restored(cls, nodes: Sequence[State], origin: str) -> Self:
        if not isinstance(origin, str):
            raise BayesPPLError(f"The origin of the tables must be text, not {origin!r}.")
        dag = Dag.restored(nodes)
        dag.check_tables_fit()
        conditionals = (restored_conditional(node, *dag.family(n)) for n, node in enumerate(nodes))
        return cls(dag, tuple(conditionals), origin)

    def saved_nodes(self) -> list[State]:
        conditionals = enumerate(self.conditionals)
        return [self.dag.saved(n) | {"kind": c.kind} | c.saved() for n, c in conditionals]

    @cached_property
    def nodes(self) -> tuple[Node, ...]:
        """As users see them: each with its full table."""
        return tuple(self.dag.node(n, c.table) for n, c in enumerate(self.conditionals))

    def intervened(self, states: Mapping[int, int]) -> Self:
        """With these nodes cut off from their parents, and certain to take these states."""
        conditionals = list(self.conditionals)
        for node, state in states.items():
            certain = np.arange(len(self.dag.domains[node].states)) == state
            conditionals[node] = ConditionalTable(frozen(certain))
        return replace(self, dag=self.dag.without_parents(states), conditionals=tuple(conditionals))
