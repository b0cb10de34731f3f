"""What is known of one case of a net: findings, uncertain reports and interventions."""

from collections.abc import Hashable, Iterable, Mapping
from dataclasses import dataclass, replace
from itertools import chain
from typing import TypeVar

import numpy as np
from numpy.typing import ArrayLike

from bayesppl.core.errors import BayesPPLError, ImpossibleEvidence
from bayesppl.core.inputs import as_weights, frozen
from bayesppl.core.text import listing
from bayesppl.factors.graph import Evidence
from bayesppl.families.networks.dag import Dag
from bayesppl.families.networks.nodes import is_by_label

Assignment = Mapping[str, Hashable]  # a state for each of some nodes
Value = TypeVar("Value")


@dataclass(frozen=True)
class NetEvidence(Evidence):
    """By node number, and by the positions of states."""

    interventions: frozenset[int] = frozenset()  # the findings that were set, rather than seen

    def with_findings(self, dag: Dag, findings: Iterable[tuple[str, Hashable]]) -> "NetEvidence":
        known = dict(self.findings)
        for name, label in findings:
            node = dag.find(name)
            state = dag.domains[node].position(label)
            if known.setdefault(node, state) != state:
                already = "already set to" if node in self.interventions else "already"
                raise ImpossibleEvidence(
                    f"{name} is {already} {dag.domains[node].states[known[node]]!r}, so it cannot "
                    f"be {label!r}. Start from the net without that finding."
                )
        return NetEvidence(known, self.likelihoods, self.interventions)

    def with_reports(self, dag: Dag, name: str, reports: ArrayLike) -> "NetEvidence":
        """`reports` has a row of likelihoods for each new report on the node."""
        node, rows = dag.find(name), as_weights(reports, f"the likelihood of {name}")
        domain = dag.domains[node]
        if rows.shape[1:] != (len(domain.states),) or not len(rows):
            raise domain.fault(f"a likelihood needs one number for each of {domain.states}")
        if node in self.likelihoods:
            rows = frozen(np.vstack([self.likelihoods[node], rows]))
        return replace(self, likelihoods={**self.likelihoods, node: rows})

    def labels(self, dag: Dag, nodes: Iterable[int]) -> dict[str, Hashable]:
        """The findings on these nodes, by name and label."""
        return {dag.domains[n].name: dag.domains[n].states[self.findings[n]] for n in nodes}

    def describe(self, dag: Dag) -> str:
        """Such as "given xray = yes, with bronc set to no". Empty if nothing is known."""
        findings = self.labels(dag, (n for n in self.findings if n not in self.interventions))
        seen = [f"{name} = {state}" for name, state in findings.items()]
        for node, rows in self.likelihoods.items():
            n = len(rows)
            what = f"likelihood {rows[0].tolist()}" if n == 1 else f"{n:,} likelihoods"
            seen.append(f"{what} on {dag.domains[node].name}")
        clauses = f"given {listing(seen, most=12)}" * bool(seen), self.describe_interventions(dag)
        return ", ".join(filter(None, clauses))

    def describe_interventions(self, dag: Dag) -> str:
        chosen = self.labels(dag, sorted(self.interventions))
        clauses = [f"{name} set to {state}" for name, state in chosen.items()]
        return f"with {listing(clauses, most=12)}" if chosen else ""

    def impossible(self, dag: Dag) -> ImpossibleEvidence:
        findings = self.describe(dag).removeprefix("given ")
        return ImpossibleEvidence(f"The evidence has probability 0: {findings}.")


def pairs(mapping: object, more: Mapping[str, Value]) -> Iterable[tuple[str, Value]]:
    """The items of an optional mapping and of keywords, so that neither can override the other."""
    if mapping is None:
        return more.items()
    if not (type(mapping) is dict or is_by_label(mapping)):
        raise BayesPPLError(f"Expected a mapping such as {{'smoke': 'yes'}}, not {mapping!r}.")
    return chain(mapping.items(), more.items())
