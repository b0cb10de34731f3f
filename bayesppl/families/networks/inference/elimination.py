"""Variable elimination on a net, through its factor graph."""

from collections.abc import Callable, Iterator

from bayesppl.analytic.elimination.engine import Engine
from bayesppl.analytic.elimination.questions import Elimination
from bayesppl.core.errors import ImpossibleEvidence
from bayesppl.core.inputs import Array
from bayesppl.factors.graph import FactorGraph
from bayesppl.families.networks.inference.base import Inference
from bayesppl.families.networks.network import NetEvidence, Network, impossible


def engine_for(network: Network) -> Engine:
    graph = FactorGraph.of_conditionals(network.parents, [node.table for node in network.nodes])
    return Engine(graph, list(network.index))


class NetElimination(Elimination, Inference):  # type: ignore[override]
    evidence: NetEvidence

    def __init__(
        self, network: Network, evidence: NetEvidence, limit: float, engine: Engine | None = None
    ) -> None:
        """An `engine` for the network brings its plans with it."""
        self.network = network
        super().__init__(engine or engine_for(network), evidence, limit)

    def __reduce__(self) -> tuple[Callable[..., object], tuple[object, ...]]:
        return NetElimination, (self.network, self.evidence, self.limit)

    def impossible(self) -> ImpossibleEvidence:
        return impossible(self.network, self.evidence)

    def families(self) -> Iterator[Array]:
        return self.joints([(*parents, node) for node, parents in enumerate(self.network.parents)])
