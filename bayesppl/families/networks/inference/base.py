"""A network under evidence, as a part of a posterior. Answers are computed when asked for."""

from collections.abc import Iterator, Mapping

import numpy as np

from bayesppl.core.inputs import Array
from bayesppl.core.memory import check_memory
from bayesppl.distributions.discrete import Discrete
from bayesppl.distributions.parts import Draws, Joint, Part
from bayesppl.families.networks.dag import Dag
from bayesppl.families.networks.evidence import NetEvidence


class Inference(Part):
    """An engine supplies `log_evidence`, `joint` and `draw_states`."""

    dag: Dag
    evidence: NetEvidence

    def joint(self, nodes: tuple[int, ...]) -> Array:
        """P(nodes | evidence), with an axis for each node."""
        raise NotImplementedError

    def draw_states(self, size: int, rng: np.random.Generator) -> dict[int, Array]:
        """Independent joint draws, by node number."""
        raise NotImplementedError

    @property
    def distributions(self) -> Mapping[str, Discrete]:  # type: ignore[override]
        return _Marginals(self)

    @property
    def size(self) -> int:
        return len(self.dag.domains)

    def marginals(self) -> dict[str, Array]:
        return {name: self.joint((node,)) for name, node in self.dag.index.items()}

    def families(self) -> Iterator[Array]:
        """The joint of each node with its parents, shaped like its table."""
        return (self.joint((*parents, node)) for node, parents in enumerate(self.dag.parents))

    def dependence(self) -> Iterator[Joint]:
        findings, nodes = self.evidence.findings, self.dag.domains
        for node, probs in enumerate(self.families()):
            family = (*self.dag.parents[node], node)
            if len(free := [n for n in family if n not in findings]) > 1:
                cells = tuple(findings.get(n, slice(None)) for n in family)
                yield Joint(tuple((nodes[n].name, 0) for n in free), probs[cells])

    def draw(self, size: int, rng: np.random.Generator) -> Draws:
        drawn = self.draw_compact(size, rng, kept_bytes=8)
        return {name: drawn[node].astype(int) for name, node in self.dag.index.items()}

    def draw_compact(
        self, size: int, rng: np.random.Generator, kept_bytes: int
    ) -> dict[int, Array]:
        """By node number, in narrow integers. The caller will keep `kept_bytes` for each."""
        nodes = len(self.dag.domains)
        check_memory(size * (nodes * (4 + kept_bytes) + 32), f"{size:,} cases of {nodes:,} nodes")
        return self.draw_states(size, rng)


class _Marginals(Mapping[str, Discrete]):
    """Each node's distribution, computed when it is looked up."""

    def __init__(self, inference: Inference) -> None:
        self.inference, self.dag = inference, inference.dag

    def __getitem__(self, name: str) -> Discrete:
        node = self.dag.index[name]
        return Discrete(tuple(self.dag.domains[node].states), self.inference.joint((node,)))

    def __contains__(self, name: object) -> bool:
        return name in self.dag.index

    def __iter__(self) -> Iterator[str]:
        return iter(self.dag.index)

    def __len__(self) -> int:
        return len(self.dag.index)

    def items(self) -> list[tuple[str, Discrete]]:  # type: ignore[override]
        """All at once, which is far cheaper than one at a time."""
        pairs = zip(self.dag.domains, self.inference.marginals().values(), strict=True)
        return [(node.name, Discrete(tuple(node.states), probs)) for node, probs in pairs]
