"""A network under evidence, as a part of a posterior. Answers are computed when asked for."""

from collections.abc import Iterator, Mapping

import numpy as np

from bayesppl.core.inputs import Array
from bayesppl.core.memory import check_memory
from bayesppl.distributions.base import Discrete
from bayesppl.distributions.parts import Draws, Joint, Part
from bayesppl.families.networks.network import NetEvidence, Network


class Inference(Part):
    """An engine supplies `log_evidence`, `joint` and `draw_states`."""

    network: Network
    evidence: NetEvidence

    def joint(self, nodes: tuple[int, ...]) -> Array:
        """P(nodes | evidence), with an axis for each node."""
        raise NotImplementedError

    def draw_states(self, size: int, rng: np.random.Generator) -> dict[int, Array]:
        raise NotImplementedError

    @property
    def distributions(self) -> Mapping[str, Discrete]:  # type: ignore[override]
        return _Marginals(self)

    @property
    def size(self) -> int:
        return len(self.network.nodes)

    def marginals(self) -> dict[str, Array]:
        return {name: self.joint((node,)) for name, node in self.network.index.items()}

    def families(self) -> Iterator[Array]:
        """The joint of each node with its parents, shaped like its table."""
        return (self.joint((*parents, node)) for node, parents in enumerate(self.network.parents))

    def dependence(self) -> Iterator[Joint]:
        findings, nodes = self.evidence.findings, self.network.nodes
        for node, probs in enumerate(self.families()):
            family = (*self.network.parents[node], node)
            if len(free := [n for n in family if n not in findings]) > 1:
                cells = tuple(findings.get(n, slice(None)) for n in family)
                yield Joint(tuple((nodes[n].name, 0) for n in free), probs[cells])

    def draw(self, size: int, rng: np.random.Generator) -> Draws:
        drawn = self.draw_compact(size, rng, kept_bytes=8)
        return {name: drawn[node].astype(int) for name, node in self.network.index.items()}

    def draw_compact(
        self, size: int, rng: np.random.Generator, kept_bytes: int
    ) -> dict[int, Array]:
        """By node number, in narrow integers. The caller will keep `kept_bytes` for each."""
        nodes = len(self.network.nodes)
        check_memory(size * (nodes * (4 + kept_bytes) + 32), f"{size:,} cases of {nodes:,} nodes")
        return self.draw_states(size, rng)


class _Marginals(Mapping[str, Discrete]):
    def __init__(self, inference: Inference) -> None:
        self.inference, self.network = inference, inference.network

    def __getitem__(self, name: str) -> Discrete:
        node = self.network.index[name]
        return Discrete(tuple(self.network.nodes[node].states), self.inference.joint((node,)))

    def __contains__(self, name: object) -> bool:
        return name in self.network.index

    def __iter__(self) -> Iterator[str]:
        return iter(self.network.index)

    def __len__(self) -> int:
        return len(self.network.index)

    def items(self) -> list[tuple[str, Discrete]]:  # type: ignore[override]
        """All at once, which is far cheaper than one at a time."""
        pairs = zip(self.network.nodes, self.inference.marginals().values(), strict=True)
        return [(node.name, Discrete(tuple(node.states), probs)) for node, probs in pairs]
