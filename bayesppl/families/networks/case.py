"""Adding findings, uncertain reports and interventions to a net."""

from collections.abc import Hashable, Iterable, Mapping
from dataclasses import replace
from itertools import chain
from typing import Any, Self

import numpy as np

from bayesppl.core.errors import BayesPPLError, ImpossibleEvidence
from bayesppl.core.inputs import as_weights, frozen
from bayesppl.families.networks.network import NetEvidence, Network, Node
from bayesppl.families.networks.structure import Structure
from bayesppl.families.networks.tables import as_row

Assignment = Mapping[str, Hashable]


class Case(Structure):
    """A network, and what is known of one case of it."""

    _evidence = NetEvidence()

    @property
    def nodes(self) -> tuple[Node, ...]:
        return self._network.nodes

    @property
    def evidence(self) -> dict[str, Hashable]:
        """The findings and interventions, by label."""
        found = self._evidence.findings.items()
        return {self.nodes[node].name: self.nodes[node].states[state] for node, state in found}

    @property
    def interventions(self) -> dict[str, Hashable]:
        """The part of `evidence` that `do` set."""
        chosen = {self.nodes[node].name for node in self._evidence.interventions}
        return {name: state for name, state in self.evidence.items() if name in chosen}

    def given(self, findings: Assignment | None = None, /, **more: Hashable) -> Self:
        """The net with these findings, as well as those it has."""
        network, evidence = self._network, self._evidence
        known = dict(evidence.findings)
        for name, label in _pairs(findings, more):
            node = network.find(name)
            state = network.position(node, label)
            if known.setdefault(node, state) != state:
                already = "already set to" if node in evidence.interventions else "already"
                raise ImpossibleEvidence(
                    f"{name} is {already} {self.nodes[node].states[known[node]]!r}, so it cannot "
                    f"be {label!r}. Start from the net without that finding."
                )
        return self._with(
            _evidence=NetEvidence(known, evidence.likelihoods, evidence.interventions)
        )

    def given_likelihood(
        self, likelihoods: Mapping[str, Any] | None = None, /, **more: Any
    ) -> Self:
        """The net after uncertain reports: for each node, P(report | state) for each state.

        Each call adds reports that are independent of the earlier ones, given the nodes' states.
        """
        known, named = dict(self._evidence.likelihoods), set()
        for name, row in _pairs(likelihoods, more):
            node, number = self._node(name), self._network.find(name)
            if name in named:
                raise node.fault("it is named twice. For two reports, call given_likelihood twice")
            named.add(name)
            weights = as_weights(as_row(node, row), f"the likelihood of {name}")
            if weights.shape != (len(node.states),):
                raise node.fault(f"a likelihood needs one number for each of {node.states}")
            known[number] = (
                frozen(np.vstack([known[number], weights])) if number in known else weights
            )
        return self._with(_evidence=replace(self._evidence, likelihoods=known))

    def do(self, interventions: Assignment | None = None, /, **more: Hashable) -> Self:
        """The net with these nodes set from outside, and so cut off from their parents.

        Findings on other nodes, whenever they are given, are taken as seen after that.
        """
        network, evidence, nodes = self._network, self._evidence, list(self.nodes)
        pairs = list(_pairs(interventions, more))
        chosen = frozenset(network.find(name) for name, _ in pairs)
        if not chosen:
            return self
        if seen := chosen & {*evidence.findings, *evidence.likelihoods} - evidence.interventions:
            raise nodes[min(seen)].fault(
                "it has evidence, which setting it would drop. Call do() on the net without that "
                "evidence"
            )
        case = self._with(
            _evidence=replace(evidence, interventions=evidence.interventions | chosen)
        )
        for name, label in pairs:
            case = case.given({name: label})
        for number in chosen:
            certain = np.arange(len(nodes[number].states)) == case._evidence.findings[number]
            nodes[number] = replace(nodes[number], parents=(), table=certain)
        return case._with(_network=Network.of(nodes), _shared={})

    def _observed(self) -> tuple[Iterable[int], Iterable[int]]:
        return self._evidence.findings, self._evidence.likelihoods


def _pairs(mapping: Mapping[str, Any] | None, more: dict[str, Any]) -> Iterable[tuple[str, Any]]:
    """All that both hold, so that neither can override the other."""
    if mapping is None:
        return more.items()
    if not hasattr(mapping, "items"):
        raise BayesPPLError(f"Expected a mapping such as {{'smoke': 'yes'}}, not {mapping!r}.")
    return chain(mapping.items(), more.items())
