"""What best explains a case, and which test would tell most about it."""

from collections.abc import Callable, Hashable, Mapping
from dataclasses import dataclass, replace
from typing import TYPE_CHECKING

import numpy as np
from scipy import special

from bayesppl.core.errors import BayesPPLError
from bayesppl.core.inputs import Array, as_positive
from bayesppl.families.networks.dag import Dag, Names
from bayesppl.families.networks.evidence import NetEvidence
from bayesppl.families.networks.inference.base import Inference
from bayesppl.families.networks.nodes import is_by_label

if TYPE_CHECKING:
    import pandas as pd


@dataclass(frozen=True)
class Explanation:
    """One joint state of a net's unknown nodes, from `BayesNet.most_probable`.

    Attributes
    ----------
    assignment : dict
        A state for every node with no finding.
    probability, log_probability : float
        Given the evidence. The log serves where the probability is too small for a float.

    Examples
    --------
    >>> import bayesppl as bp
    >>> (best,) = bp.examples.asia().given(smoke="yes", dysp="yes").most_probable()
    >>> best.assignment["bronc"], round(best.probability, 2)
    ('yes', 0.73)
    """

    assignment: dict[str, Hashable]
    probability: float
    log_probability: float


def rank_tests(
    dag: Dag,
    evidence: NetEvidence,
    infer: Callable[[NetEvidence], Inference],
    target: str,
    tests: Names | None,
    costs: Mapping[str, float] | None,
) -> "pd.DataFrame":
    """See `BayesNet.rank_tests`. `infer` gives the posterior under any evidence."""
    import pandas as pd

    if costs is not None and not is_by_label(costs):
        raise BayesPPLError(f"costs must map each test to its cost, not be {costs!r}.")
    costs, known = None if costs is None else dict(costs.items()), evidence.findings
    if (node := dag.find(target)) in known:
        raise BayesPPLError(f"{target} is already known, so no test can tell more about it.")
    if tests is None:
        tests = costs or [name for name, n in dag.index.items() if n != node and n not in known]
    numbers = list(map(dag.find, [tests] if isinstance(tests, str) else tests))
    names, probs = [dag.domains[n].name for n in numbers], infer(evidence).joint((node,))
    possible = np.flatnonzero(probs).tolist()
    given = [infer(replace(evidence, findings={**known, node: state})) for state in possible]
    bits = [_bits(probs[possible], np.array([g.joint((n,)) for g in given])) for n in numbers]
    table = pd.DataFrame({"information": bits}, index=pd.Index(names, name="test"))
    if costs is not None:
        if missing := [name for name in names if name not in costs]:
            raise BayesPPLError(f"costs has no entry for {missing[0]!r}.")
        table["cost"] = as_positive([costs[n] for n in names], "costs", {"test": tuple(names)})
        table["per_cost"] = table["information"] / table["cost"]
    table.attrs = {"target": target, "unit": "bits"}
    return table.sort_values(table.columns[-1], ascending=False, kind="stable")


def _bits(weights: Array, rows: Array) -> float:
    """The mutual information Σₓ P(x) KL(P(y | x) ‖ P(y)), from P(x) and the rows P(y | x)."""
    divergences = special.rel_entr(rows, np.maximum(weights @ rows, 1e-320)).sum(axis=1)
    return max(weights @ divergences / np.log(2), 0)
