"""The methods of `BayesNet` that add findings, uncertain reports and interventions."""

from collections.abc import Hashable, Mapping
from dataclasses import replace
from typing import TYPE_CHECKING, Self

from numpy.typing import ArrayLike

from bayesppl.core.inputs import as_weights
from bayesppl.families.networks.evidence import Assignment, NetEvidence, pairs
from bayesppl.families.networks.network import Network
from bayesppl.families.networks.structure import Structure
from bayesppl.families.networks.tables import as_row
from bayesppl.storage.state import State

if TYPE_CHECKING:
    from bayesppl.families.networks.inference.elimination import NetEngine


class Case(Structure):
    """A network, and what is known of one case of it."""

    _network: Network
    _shared: dict[str, "NetEngine"]  # between all the cases of the network

    @property
    def evidence(self) -> dict[str, Hashable]:
        """The findings and interventions, by label."""
        return self._evidence.labels(self._dag, self._evidence.findings)

    @property
    def interventions(self) -> dict[str, Hashable]:
        """The part of `evidence` that `do` set."""
        known = self._evidence
        return known.labels(self._dag, (n for n in known.findings if n in known.interventions))

    def given(self, findings: Assignment | None = None, /, **more: Hashable) -> Self:
        """The net with these findings, `{node: state}` or keywords, as well as those it has."""
        return self._with(_evidence=self._evidence.with_findings(self._dag, pairs(findings, more)))

    def given_likelihood(
        self, likelihoods: Mapping[str, ArrayLike] | None = None, /, **more: ArrayLike
    ) -> Self:
        """The net after uncertain reports.

        Each call adds reports that are independent of the earlier ones, given the nodes' states.

        Parameters
        ----------
        likelihoods, **more
            For each node, P(report | state): a list in the order of its states, or a mapping.
        """
        evidence, named = self._evidence, set()
        for name, row in pairs(likelihoods, more):
            node = self._dag.domains[self._dag.find(name)]
            if name in named:
                raise node.fault("it is named twice. For two reports, call given_likelihood twice")
            named.add(name)
            weights = as_weights(as_row(node, row), f"the likelihood of {name}")
            evidence = evidence.with_reports(self._dag, name, weights[None])
        return self._with(_evidence=evidence)

    def do(self, interventions: Assignment | None = None, /, **more: Hashable) -> Self:
        """The net with these nodes set from outside, and so cut off from their parents.

        Findings on other nodes, whenever they are given, are taken as seen after that.

        Parameters
        ----------
        interventions, **more
            The state that each node is set to.
        """
        dag, known, settings = self._dag, self._evidence, list(pairs(interventions, more))
        if not (chosen := frozenset(dag.find(name) for name, _ in settings)):
            return self
        if seen := chosen & {*known.findings, *known.likelihoods} - known.interventions:
            raise dag.domains[min(seen)].fault(
                "it has evidence, which setting it would drop. Call do() on the net without that "
                "evidence"
            )
        known = replace(known, interventions=known.interventions | chosen)
        known = known.with_findings(dag, settings)
        network = self._network.intervened({node: known.findings[node] for node in chosen})
        return self._with(_network=network, _dag=network.dag, _evidence=known, _shared={})

    def _restore_evidence(self, state: State) -> None:
        dag, conditionals = self._dag, self._network.conditionals
        (chosen,) = dag.find_disjoint(state["interventions"])
        known = NetEvidence(interventions=frozenset(chosen))
        known = known.with_findings(dag, state["findings"].items())
        for name, reports in state["likelihoods"].items():
            known = known.with_reports(dag, name, reports)
        for node in chosen:
            is_root = node in known.findings and not dag.parents[node]
            if not (is_root and conditionals[node].table[known.findings[node]] == 1):
                raise dag.domains[node].fault("it was set, so it needs one state and no parents")
        self._set(_evidence=known)
