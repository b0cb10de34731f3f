"""What best explains a case, and which test would tell most about it."""

from collections.abc import Hashable, Iterable, Mapping
from dataclasses import dataclass
from typing import TYPE_CHECKING

import numpy as np
from scipy import special

from bayesppl.core.errors import BayesPPLError
from bayesppl.core.inputs import as_positive

if TYPE_CHECKING:
    import pandas as pd

    from bayesppl.families.networks.net import BayesNet


@dataclass(frozen=True)
class Explanation:
    assignment: dict[str, Hashable]  # a state for every node with no finding
    probability: float  # given the evidence
    log_probability: float


def rank_tests(
    case: "BayesNet", target: str, tests: Iterable[str] | None, costs: Mapping[str, float] | None
) -> "pd.DataFrame":
    import pandas as pd

    if costs is not None and not hasattr(costs, "items"):
        raise BayesPPLError(f"costs must map each test to its cost, not be {costs!r}.")
    costs = None if costs is None else dict(costs.items())
    if case[target].name in case.evidence:
        raise BayesPPLError(f"{target} is already known, so no test can tell more about it.")
    if tests is None:
        known = {target, *case.evidence}
        tests = costs or [name for name in case.states if name not in known]
    names = [case[name].name for name in ([tests] if isinstance(tests, str) else tests)]
    dist = case.exact()[target]
    possible = [(p, state) for p, state in zip(dist.probs, dist.states, strict=True) if p > 0]
    weights = np.array([p for p, _ in possible])
    given = [case.given({target: state}).exact() for _, state in possible]
    bits = []
    for name in names:
        rows = np.array([posterior[name].probs for posterior in given])
        divergences = special.rel_entr(rows, np.maximum(weights @ rows, 1e-320)).sum(axis=1)
        bits.append(max(weights @ divergences / np.log(2), 0))
    table = pd.DataFrame({"information": bits}, index=pd.Index(names, name="test"))
    if costs is not None:
        if missing := [name for name in names if name not in costs]:
            raise BayesPPLError(f"costs has no entry for {missing[0]!r}.")
        table["cost"] = as_positive([costs[n] for n in names], "costs", {"test": tuple(names)})
        table["per_cost"] = table["information"] / table["cost"]
    table.attrs = {"target": target, "unit": "bits"}
    return table.sort_values(table.columns[-1], ascending=False, kind="stable")
