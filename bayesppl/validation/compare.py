"""From an exact posterior and a sampler's draws to a verdict."""

from collections.abc import Sequence
from typing import Any

import numpy as np
import pandas as pd
from scipy import special

from bayesppl.core.errors import unknown
from bayesppl.core.inputs import Array, storable
from bayesppl.core.law import Discrete
from bayesppl.core.parts import Joint
from bayesppl.core.posterior import Posterior
from bayesppl.display.numbers import listing
from bayesppl.validation import continuous, discrete
from bayesppl.validation.checks import DRAWS_PER_DF
from bayesppl.validation.draws import Run
from bayesppl.validation.explain import explain
from bayesppl.validation.ledger import Ledger
from bayesppl.validation.result import OUTCOMES, Validation

COLUMNS = ["quantity", "statistic", "exact", "sampled", "mc_error", "ess", "r_hat", "p_value"]


def compare(
    posterior: Posterior,
    idata: Any,
    *,
    alpha: float,
    hdi_prob: float,
    var_names: Sequence[str] | None,
) -> Validation:
    ledger = Ledger(hdi_prob, alpha)
    run = Run.of(idata)
    laws, draws = _select(posterior, run, var_names, ledger)
    # Positions of states, or the exact CDF at each draw: what the dependence checks work on.
    reduced: dict[str, Array] = {}
    for name, law in laws.items():
        kind: Any = discrete if isinstance(law, Discrete) else continuous
        reduced[name] = kind.check_variable(ledger, name, law, draws[name])
    for link in posterior.dependence():
        if isinstance(link, Joint):
            if all(name in laws for name, _ in link.elements):
                discrete.check_joint(ledger, link, laws, reduced)
        elif link.first in laws and link.second in laws:
            continuous.check_pairs(ledger, link, laws, draws, reduced)

    if unlinked := [name for name in laws if name in posterior.without_dependence]:
        ledger.unchecked[f"dependence of {listing(unlinked)}"] = (
            "only their marginal laws are known"
        )

    rows, tests = _judge(ledger)
    outcomes = set(rows["outcome"])
    findings = explain(rows, hdi_prob)
    if "disagree" in outcomes and (numbered := [name for name in laws if _is_numbered(laws[name])]):
        findings.append(
            f"Integer draws of {listing(numbered)} were read as positions, not as labels."
        )
    if run.divergences:
        outcomes.add("inconclusive")
        findings.append(
            f"The sampler diverged {run.divergences:,} times, so it may have missed part of the "
            "posterior: try a higher target_accept, or another parameterisation."
        )
    if not outcomes:
        outcomes.add("inconclusive")
        findings.append("Nothing could be checked.")
    return Validation(
        verdict=min(outcomes, key=OUTCOMES.index),
        table=rows[[*COLUMNS, "detectable", "outcome"]],
        findings=tuple(findings),
        unchecked=ledger.unchecked,
        tests=tests,
        alpha=alpha,
        hdi_prob=hdi_prob,
        divergences=run.divergences,
        posterior=posterior,
        draws=draws,
        idata=idata,
        run=dict(run.attrs),
    )


def _is_numbered(law: Any) -> bool:
    """Whether a state's label could be mistaken for another's position."""
    if not isinstance(law, Discrete) or law.codes:
        return False
    return any(type(state) is int and state != i for i, state in enumerate(law.states))


def _select(
    posterior: Posterior, run: Run, var_names: Sequence[str] | None, ledger: Ledger
) -> tuple[dict[str, Any], dict[str, Array]]:
    """The laws to check and their draws. What is left out goes on the ledger."""
    everything = {name: law for name, law in posterior.items() if name not in posterior.fixed}
    wanted = [var_names] if isinstance(var_names, str) else var_names
    for name in wanted or ():
        if name not in everything:
            raise unknown("variable", name, everything, "in var_names")
    laws = {name: everything[name] for name in (everything if wanted is None else wanted)}
    ledger.unchecked.update({name: "not in var_names" for name in everything if name not in laws})
    ledger.unchecked.update(posterior.unsolved)
    known = {form for name in posterior for form in (name, storable(name))}
    for name in run.names:
        if name not in known:
            ledger.unchecked.setdefault(name, "it has no exact law")

    computed = {}
    for name, derived in posterior.derived.items():
        if name in laws and not run.holds(name):
            if derived.compute:
                computed[name] = derived.compute
            else:
                del laws[name]
                ledger.unchecked[name] = "the sampler did not record it"
    needed = {name: law for name, law in laws.items() if name not in computed}
    if computed:
        needed |= {name: law for part in posterior.parts for name, law in part.laws.items()}
    draws = run.match(needed)
    with np.errstate(all="ignore"):  # what comes of impossible draws is reported, not warned of
        draws |= {name: compute(draws) for name, compute in computed.items()}
    return laws, {name: draws[name] for name in laws}


def _judge(ledger: Ledger) -> tuple[pd.DataFrame, int]:
    """The rows with their outcomes, the worst quantity first; and the number of tests."""
    rows = ledger.columns()
    tests = int(rows["tests"].sum())
    threshold = ledger.alpha / max(tests, 1)  # Bonferroni
    rejected = rows["trusted"] & (rows["p_value"] < threshold)
    doubtful = ~rows["trusted"] | ~(rows["plain_p_value"] >= threshold) & ~np.isnan(rows["ess"])
    severity = np.select([rows["impossible"] | rejected, doubtful], [0, 1], 2)
    critical = -special.stdtrit(rows["ess"] / DRAWS_PER_DF, threshold / 2)
    # A rare state's count is skewed, and needs this much more of an excess to stand out.
    skew = [statistic.endswith(")") for statistic in rows["statistic"]] * critical**2 / 4
    frame = pd.DataFrame(rows).assign(
        detectable=critical * rows["mc_error"] + skew / rows["ess"],
        outcome=np.array(OUTCOMES)[severity],
        severity=severity,
        # Rows that agree keep the model's order.
        urgency=np.where(severity < 2, np.where(rows["impossible"], -1, rows["plain_p_value"]), 0),
    )
    by_quantity = frame.groupby("quantity", sort=False)
    worst = by_quantity[["severity", "urgency"]].transform("min")
    keys = [frame["urgency"], severity, by_quantity.ngroup(), worst["urgency"], worst["severity"]]
    return frame.iloc[np.lexsort(keys)].reset_index(drop=True), tests
