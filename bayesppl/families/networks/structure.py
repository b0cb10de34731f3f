"""Questions that a net's graph answers alone."""

import math
from collections.abc import Hashable
from typing import TYPE_CHECKING

from bayesppl.families.model import Immutable
from bayesppl.families.networks.dag import Dag, Names
from bayesppl.families.networks.evidence import NetEvidence

if TYPE_CHECKING:
    import networkx as nx


class Structure(Immutable):
    """The methods of any model that has a graph."""

    _dag: Dag
    _evidence = NetEvidence()

    @property
    def states(self) -> dict[str, tuple[Hashable, ...]]:
        """Each node's states."""
        return {domain.name: tuple(domain.states) for domain in self._dag.domains}

    @property
    def parents(self) -> dict[str, tuple[str, ...]]:
        """Each node's parents, in the order of its table's axes."""
        return {name: self._dag.parent_names(node) for name, node in self._dag.index.items()}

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
        """The entries of all the full tables, less one in each row."""
        return sum(math.prod(shape[:-1]) * (shape[-1] - 1) for shape in self._dag.shapes)

    def markov_blanket(self, node: str) -> set[str]:
        """The node's parents, its children and their other parents."""
        self._dag.find(node)
        families = ({*parents, name} for name, parents in self.parents.items())
        return set().union(*(family for family in families if node in family)) - {node}

    def d_separated(self, first: Names, second: Names, given: Names = ()) -> bool:
        """Whether the graph alone makes two sets of nodes independent.

        Parameters
        ----------
        first, second : str or list of str
            The nodes in question.
        given : str or list of str
            Nodes taken as known, besides any evidence.
        """
        import networkx as nx

        graph, names, evidence = self.graph, list(self._dag.index), self._evidence
        *groups, more = self._dag.find_disjoint(first, second, given)
        known = {names[node] for node in (*more, *evidence.findings)}
        one, other = ({names[node] for node in group} - known for group in groups)
        # A likelihood acts as an observed child, which goes by the number of its parent.
        graph.add_edges_from((names[node], node) for node in evidence.likelihoods)
        return nx.is_d_separator(graph, one, other, {*known, *evidence.likelihoods})
