"""A Bayes net with known tables, and any evidence on it."""

from collections.abc import Hashable, Iterable, Mapping, Sequence
from dataclasses import replace
from typing import TYPE_CHECKING, Any, Self

import numpy as np

from bayesppl.core.errors import BayesPPLError, ImpossibleEvidence, unknown
from bayesppl.core.inputs import Seed, as_generator, as_size, as_weights, frozen
from bayesppl.core.network import Evidence, Network, Node, as_row
from bayesppl.core.posterior import Posterior
from bayesppl.engines.enumeration import Enumeration
from bayesppl.engines.inference import Inference
from bayesppl.families.model import Model
from bayesppl.families.nets.structure import Names, Structure
from bayesppl.io.files import FilePath

if TYPE_CHECKING:
    import pandas as pd

Assignment = Mapping[str, Hashable]


class BayesNet(Structure, Model):
    """A discrete Bayes net. `given` and `do` return new nets, and leave this one as it is."""

    _evidence = Evidence()
    _interventions: tuple[str, ...] = ()

    def __init__(self, nodes: Iterable[Node] | Network) -> None:
        self._set(_network=nodes if isinstance(nodes, Network) else Network.of(nodes))

    @classmethod
    def from_joint(
        cls, table: Any, states: Any, parents: Mapping[str, Sequence[str]] | None = None
    ) -> Self:
        """From an array with `states={node: labels}`, or from `{labels: p}` with a list of nodes.

        Each node depends on all before it, unless `parents` gives fewer that fit the table.
        """
        from bayesppl.engines.factoring import factor_joint

        return cls(factor_joint(table, states, parents))

    @property
    def nodes(self) -> tuple[Node, ...]:
        return self._network.nodes

    def __getitem__(self, name: str) -> Node:
        return self._node(name)

    def __contains__(self, name: object) -> bool:
        return name in self._network.index

    @property
    def evidence(self) -> dict[str, Hashable]:
        """The findings and interventions, by label."""
        found = self._evidence.findings.items()
        return {self.nodes[node].name: self.nodes[node].states[state] for node, state in found}

    def given(self, findings: Assignment | None = None, /, **more: Hashable) -> Self:
        """The net with these findings, as well as those it has."""
        network, known = self._network, dict(self._evidence.findings)
        for name, label in _merged(findings, more).items():
            node = network.find(name)
            state = network.position(node, label)
            if known.setdefault(node, state) != state:
                raise ImpossibleEvidence(
                    f"{name} is already {self.evidence[name]!r}, so it cannot be {label!r}. "
                    "Start from the net without that finding."
                )
        return self._with(_evidence=Evidence(known, self._evidence.likelihoods))

    def given_likelihood(
        self, likelihoods: Mapping[str, Any] | None = None, /, **more: Any
    ) -> Self:
        """The net after uncertain reports: for each node, P(report | state) for each state."""
        known = dict(self._evidence.likelihoods)
        for name, row in _merged(likelihoods, more).items():
            node, number = self._node(name), self._network.find(name)
            weights = as_weights(as_row(node, row), f"the likelihood of {name}")
            if weights.shape != (len(node.states),):
                raise node.fault(f"a likelihood needs one number for each of {node.states}")
            known[number] = frozen(weights * known.get(number, 1))
        return self._with(_evidence=Evidence(self._evidence.findings, known))

    def do(self, interventions: Assignment | None = None, /, **more: Hashable) -> Self:
        """The net with these nodes set from outside, and so cut off from their parents."""
        chosen, nodes = _merged(interventions, more), list(self.nodes)
        for name, label in chosen.items():
            number = self._network.find(name)
            certain = np.arange(len(nodes[number].states)) == self._network.position(number, label)
            nodes[number] = replace(nodes[number], parents=(), table=certain)
        cut = self._with(_network=Network.of(nodes), _interventions=(*self._interventions, *chosen))
        return cut.given(chosen)

    def _observed(self) -> tuple[Iterable[int], Iterable[int]]:
        return self._evidence.findings, self._evidence.likelihoods

    def _inference(self, method: str = "enumeration") -> Inference:
        if method != "enumeration":
            raise unknown("method", method, ["enumeration"])
        return Enumeration(self._network, self._evidence)

    def exact(self, method: str = "enumeration") -> Posterior:
        """The posterior of every node."""
        return Posterior((self._inference(method),), "the network's tables")

    def _reference(self) -> Posterior:
        return replace(self.exact(), fixed=frozenset(self.evidence))

    def to_pymc(self) -> Any:
        """A Categorical for each node, whose value is the position of its state."""
        from bayesppl.ppl.builders import network_model

        return network_model(self._network, self._evidence)

    def joint(self, *nodes: str) -> "pd.Series":
        """The joint posterior of these nodes, indexed by their states."""
        import pandas as pd

        (numbers,) = self._disjoint(nodes)
        if not nodes:
            raise BayesPPLError("joint needs the name of at least one node.")
        probs = self._inference().joint(numbers).ravel()
        index = pd.MultiIndex.from_product([self[name].states for name in nodes], names=nodes)
        return pd.Series(
            probs, index if nodes[1:] else index.get_level_values(0), name="probability"
        )

    def probability(self, assignment: Assignment | None = None, /, **more: Hashable) -> float:
        """The probability, given the evidence, that these nodes (all or some) take these states."""
        before = self._inference().log_evidence
        try:
            after = self.given(assignment, **more)._inference().log_evidence
        except ImpossibleEvidence:
            return 0.0
        return float(np.exp(after - before))

    def independent(
        self, first: Names, second: Names, given: Names = (), *, tolerance: float = 1e-9
    ) -> bool:
        """Whether the numbers make them independent, given these nodes and any evidence."""
        groups = self._disjoint(first, second, given)
        table = self._inference().joint(sum(groups, ()))
        one, other = (
            np.prod([len(self.nodes[n].states) for n in g], dtype=int) for g in groups[:2]
        )
        table = table.reshape(one, other, -1)
        table = table[..., table.any(axis=(0, 1))]
        table = table / table.sum(axis=(0, 1))
        return bool(
            np.abs(table - table.sum(axis=1)[:, None] * table.sum(axis=0)).max() <= tolerance
        )

    def simulate(self, size: int = 1000, random_seed: Seed = None) -> "pd.DataFrame":
        """Independent cases, by label. They follow any evidence and interventions."""
        import pandas as pd

        drawn = self._inference().draw(as_size(size, "size"), as_generator(random_seed))
        return pd.DataFrame(
            {n.name: pd.Categorical.from_codes(drawn[n.name], list(n.states)) for n in self.nodes}
        )

    def __repr__(self) -> str:
        arcs = sum(map(len, self._network.parents))
        known = self._evidence.describe(self._network)
        return f"BayesNet({len(self.nodes)} nodes, {arcs} arcs{f', given {known}' * bool(known)})"


def _merged(mapping: Any, more: dict[str, Any]) -> Mapping[str, Any]:
    if mapping is not None and not hasattr(mapping, "items"):
        raise BayesPPLError(f"Expected a mapping such as {{'smoke': 'yes'}}, not {mapping!r}.")
    return more if mapping is None else {**mapping, **more} if more else mapping


def read_network(path: FilePath) -> BayesNet:
    """Open a BIF, XMLBIF, Hugin NET, GeNIe XDSL, UAI or Netica DNE file, gzipped or not."""
    from bayesppl.io import networks

    return BayesNet(networks.read(path))
