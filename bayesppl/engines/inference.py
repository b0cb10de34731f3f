"""A network under evidence, as a part of a posterior. Answers are computed when asked for."""

from collections.abc import Iterator, Mapping
from functools import cached_property

import numpy as np

from bayesppl.core.inputs import Array
from bayesppl.core.law import Discrete
from bayesppl.core.network import Evidence, Network, check_size
from bayesppl.core.parts import Draws, Joint, Part


class Inference(Part):
    """An engine supplies `log_evidence`, `_joint` and `_draw`, over the nodes with no finding."""

    def __init__(self, network: Network, evidence: Evidence) -> None:
        self.network, self.evidence = network, evidence

    def _joint(self, nodes: tuple[int, ...]) -> Array:
        raise NotImplementedError

    def _draw(self, size: int, rng: np.random.Generator) -> dict[int, Array]:
        raise NotImplementedError

    @cached_property
    def free(self) -> list[int]:
        return [n for n in range(len(self.network.nodes)) if n not in self.evidence.findings]

    @property
    def laws(self) -> Mapping[str, Discrete]:  # type: ignore[override]
        return _Laws(self)

    def joint(self, nodes: tuple[int, ...]) -> Array:
        """P(nodes | evidence), with an axis for each node."""
        findings = self.evidence.findings
        free = tuple(node for node in nodes if node not in findings)
        if len(free) == len(nodes):
            return self._joint(nodes)
        shape = [len(self.network.nodes[node].states) for node in nodes]
        check_size(int(np.prod(shape, dtype=float)), self.network.nodes[nodes[-1]].name)
        table = np.zeros(shape)
        table[tuple(findings.get(node, slice(None)) for node in nodes)] = self._joint(free)
        return table

    def marginals(self) -> dict[str, Array]:
        return {name: self.joint((node,)) for name, node in self.network.index.items()}

    def families(self) -> Iterator[tuple[tuple[int, ...], Array]]:
        """The joint of each node with its parents, where two or more of them have no finding."""
        for node, parents in enumerate(self.network.parents):
            family = tuple(n for n in (*parents, node) if n not in self.evidence.findings)
            if len(family) > 1:
                yield family, self._joint(family)

    def dependence(self) -> Iterator[Joint]:
        for family, probs in self.families():
            yield Joint(tuple((self.network.nodes[node].name, 0) for node in family), probs)

    def draw(self, size: int, rng: np.random.Generator) -> Draws:
        drawn = self._draw(size, rng)
        drawn |= {node: np.full(size, state) for node, state in self.evidence.findings.items()}
        return {name: drawn[node] for name, node in self.network.index.items()}


class _Laws(Mapping[str, Discrete]):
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
