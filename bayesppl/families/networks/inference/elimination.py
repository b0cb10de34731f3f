"""The choice of a net's engine, and variable elimination on its factor graph."""

from collections.abc import Callable, Iterator

from bayesppl.analytic.elimination.engine import Engine
from bayesppl.analytic.elimination.questions import Elimination
from bayesppl.core.errors import ImpossibleEvidence
from bayesppl.core.inputs import Array
from bayesppl.factors.graph import FactorGraph
from bayesppl.families.networks.evidence import NetEvidence
from bayesppl.families.networks.inference.base import Inference
from bayesppl.families.networks.network import Network


def engine_for(network: Network) -> "NetEngine":
    """The engine that suits the network's conditionals. No other code chooses one.

    Every kind of conditional has a full table, so each becomes one discrete factor.
    """
    tables = [conditional.table for conditional in network.conditionals]
    return NetEngine(network, FactorGraph.of_conditionals(network.dag.parents, tables))


class NetEngine(Engine):
    """A network's factors and plans, which serve any evidence."""

    def __init__(self, network: Network, factors: FactorGraph) -> None:
        self.network = network
        super().__init__(factors, list(network.dag.index))

    def __reduce__(self) -> tuple[Callable[..., object], tuple[object, ...]]:
        return engine_for, (self.network,)

    def conditional(self, variable: int) -> tuple[tuple[int, ...], Array]:
        """The network has them at hand, which spares a small net a tenth of its first answer."""
        return self.network.dag.parents[variable], self.network.conditionals[variable].table

    def infer(self, evidence: NetEvidence, limit: float) -> "NetElimination":
        """The posterior under this evidence. Each answer may take `limit` bytes."""
        return NetElimination(self, evidence, limit)


class NetElimination(Elimination, Inference):  # type: ignore[override]
    """A network under evidence, answered by its engine."""

    engine: NetEngine
    evidence: NetEvidence

    def __init__(self, engine: NetEngine, evidence: NetEvidence, limit: float) -> None:
        self.dag = engine.network.dag
        super().__init__(engine, evidence, limit)

    def __reduce__(self) -> tuple[Callable[..., object], tuple[object, ...]]:
        return NetElimination, (self.engine, self.evidence, self.limit)

    def impossible(self) -> ImpossibleEvidence:
        return self.evidence.impossible(self.dag)

    def families(self) -> Iterator[Array]:
        return self.joints([(*parents, node) for node, parents in enumerate(self.dag.parents)])
