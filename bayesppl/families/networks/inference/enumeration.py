"""Exact answers by writing out the whole joint table: the plain reference for faster engines."""

import math

import numpy as np
from scipy import special

from bayesppl.core.errors import TooLarge
from bayesppl.core.inputs import Array
from bayesppl.families.networks.evidence import NetEvidence
from bayesppl.families.networks.inference.base import Inference
from bayesppl.families.networks.network import Network

MOST_CELLS = 2**24


def log_joint(network: Network, evidence: NetEvidence) -> Array:
    """log P(assignment, evidence), with an axis for each node that has no finding."""
    dag = network.dag
    free = [n for n in dag.index.values() if n not in evidence.findings]
    shape = [len(dag.domains[n].states) for n in free]
    if math.prod(shape) > MOST_CELLS or len(free) > 32:
        raise TooLarge(
            f"Enumerating {len(free)} nodes takes 2^{math.log2(math.prod(shape)):.0f} cells; "
            f"the limit is {MOST_CELLS:,}."
        )
    state = {**dict(zip(free, np.indices(shape, sparse=True), strict=True)), **evidence.findings}
    total = np.zeros(shape)
    with np.errstate(divide="ignore"):
        for node, conditional in enumerate(network.conditionals):
            total += np.log(conditional.table[tuple(state[n] for n in (*dag.parents[node], node))])
    for number in evidence.likelihoods:
        total += evidence.log_likelihood(number)[state[number]]
    return total


class Enumeration(Inference):
    """Holds the joint posterior of the nodes that have no finding."""

    method = "enumeration"

    def __init__(self, network: Network, evidence: NetEvidence) -> None:
        self.dag, self.evidence = network.dag, evidence
        self.free = [n for n in self.dag.index.values() if n not in evidence.findings]
        logs = log_joint(network, evidence)
        if logs.max() == -np.inf:
            raise evidence.impossible(self.dag)
        self.log_evidence = float(special.logsumexp(logs))
        self.table = np.exp(logs - self.log_evidence)

    def joint(self, nodes: tuple[int, ...]) -> Array:
        findings = self.evidence.findings
        axes = [self.free.index(node) for node in nodes if node not in findings]
        table = np.zeros([len(self.dag.domains[node].states) for node in nodes])
        cells = tuple(findings.get(node, slice(None)) for node in nodes)
        table[cells] = np.einsum(self.table, range(self.table.ndim), axes)
        return table

    def draw_states(self, size: int, rng: np.random.Generator) -> dict[int, Array]:
        cells = rng.choice(self.table.size, size, p=self.table.ravel())
        states = np.unravel_index(cells, self.table.shape) if self.free else ()
        seen = {node: np.full(size, state) for node, state in self.evidence.findings.items()}
        return dict(zip(self.free, states, strict=True)) | seen
