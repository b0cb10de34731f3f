"""Questions about a network's graph alone."""

from collections import Counter
from collections.abc import Hashable, Iterable
from typing import TYPE_CHECKING

from bayesppl.core.errors import BayesPPLError
from bayesppl.families.model import Immutable
from bayesppl.families.networks.network import Network, Node

if TYPE_CHECKING:
    import networkx as nx

Names = str | Iterable[str]


class Structure(Immutable):
    _network: Network

    @property
    def states(self) -> dict[str, tuple[Hashable, ...]]:
        return {node.name: tuple(node.states) for node in self._network.nodes}

    @property
    def parents(self) -> dict[str, tuple[str, ...]]:
        return {node.name: tuple(node.parents) for node in self._network.nodes}

    @property
    def graph(self) -> "nx.DiGraph":
        """A new NetworkX DAG, whose nodes carry their `states`."""
        import networkx as nx

        graph = nx.DiGraph()
        graph.add_nodes_from((name, {"states": states}) for name, states in self.states.items())
        graph.add_edges_from((p, name) for name, parents in self.parents.items() for p in parents)
        return graph

    @property
    def free_parameters(self) -> int:
        return sum(node.table.size - node.table[..., 0].size for node in self._network.nodes)

    def markov_blanket(self, node: str) -> set[str]:
        """The node's parents, its children and their other parents."""
        self._network.find(node)
        families = ({*parents, name} for name, parents in self.parents.items())
        return set().union(*(family for family in families if node in family)) - {node}

    def d_separated(self, first: Names, second: Names, given: Names = ()) -> bool:
        """Whether the graph alone makes them independent, given these nodes and any evidence."""
        import networkx as nx

        graph, nodes = self.graph, self._network.nodes
        one, other, known = self._disjoint(first, second, given)
        seen, hinted = self._observed()
        sets = [{nodes[n].name for n in group} for group in (one, other, {*known, *seen})]
        # Likelihood evidence acts as an observed child.
        graph.add_edges_from((nodes[n].name, n) for n in hinted)
        return nx.is_d_separator(graph, sets[0] - sets[2], sets[1] - sets[2], sets[2] | {*hinted})

    def _observed(self) -> tuple[Iterable[int], Iterable[int]]:
        """The nodes with findings, and those with likelihoods."""
        return (), ()

    def _numbers(self, names: Names) -> tuple[int, ...]:
        if isinstance(names, str) or not isinstance(names, Iterable):
            return (self._network.find(names),)
        return tuple(map(self._network.find, names))

    def _disjoint(self, *groups: Names) -> list[tuple[int, ...]]:
        numbers = [self._numbers(group) for group in groups]
        times = Counter(node for group in numbers for node in group)
        if twice := [self._network.nodes[node].name for node, n in times.items() if n > 1]:
            raise BayesPPLError(f"The node {twice[0]!r} is named twice.")
        return numbers

    def _node(self, name: str) -> Node:
        return self._network.nodes[self._network.find(name)]
