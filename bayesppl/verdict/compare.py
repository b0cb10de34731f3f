"""From an exact posterior and a sampler's draws to a verdict."""

from collections.abc import Iterable, Mapping, Sequence
from typing import Any, NamedTuple

import numpy as np
import pandas as pd
from scipy import special

from bayesppl.core.errors import unknown
from bayesppl.core.inputs import Array, as_share, storable
from bayesppl.core.text import listing
from bayesppl.distributions.base import Discrete, Distribution
from bayesppl.distributions.parts import Draws, Joint
from bayesppl.distributions.posterior import Posterior
from bayesppl.verdict import continuous, discrete
from bayesppl.verdict.checks import DRAWS_PER_DF
from bayesppl.verdict.draws import Run
from bayesppl.verdict.explain import explain
from bayesppl.verdict.ledger import Ledger
from bayesppl.verdict.order import in_order
from bayesppl.verdict.reference import Reference
from bayesppl.verdict.result import OUTCOMES, Validation
from bayesppl.verdict.together import check_together

COLUMNS = ["quantity", "statistic", "exact", "sampled", "mc_error", "ess", "r_hat", "p_value"]


class Settings(NamedTuple):
    alpha: float
    hdi_prob: float
    var_names: Sequence[str] | None

    @classmethod
    def of(cls, alpha: float, hdi_prob: float, var_names: Iterable[str] | None) -> "Settings":
        if var_names is not None:
            var_names = [var_names] if isinstance(var_names, str) else list(var_names)
        return cls(as_share(alpha, "alpha"), as_share(hdi_prob, "hdi_prob"), var_names)

    def wants(self, name: str) -> bool:
        return self.var_names is None or name in self.var_names


def compare(reference: Reference, run: Run, settings: Settings) -> Validation:
    seen = run.flattened({n: x for n, x in reference.watched.items() if settings.wants(n)})
    check = _compare(reference, run, settings, seen)
    # Before the sampler is blamed, its draws may show that the reference is at fault.
    if check.verdict != "agree" and (revised := reference.revised(seen)) is not reference:
        return _compare(revised, run, settings, seen)
    return check


def inconclusive(run: Run, settings: Settings, finding: str) -> Validation:
    """The verdict on draws that cannot be compared with the model at all."""
    ledger = Ledger(settings.hdi_prob, settings.alpha)
    return _verdict(Posterior((), ""), run, ledger, {}, [finding])


def _compare(reference: Reference, run: Run, settings: Settings, seen: Draws) -> Validation:
    posterior, ledger = reference.posterior, Ledger(settings.hdi_prob, settings.alpha)
    dists, draws = _select(reference, run, settings, ledger)
    free = {name: dist for name, dist in dists.items() if name not in posterior.derived}
    draws, ledger.note, ledger.doubt = in_order(draws, free)
    _check_distributions(ledger, posterior, dists, draws)
    check_together(ledger, reference, free, draws)
    for name, reason in reference.impossible(seen).items():
        ledger.add_impossible(name, reason)

    untested = [name for name in posterior.unsolved if settings.wants(name)] + [
        name
        for name, dist in free.items()
        if not ledger.tested.issuperset((name, i) for i in range(dist.size))
    ]
    accounted_for = {*dists, *untested}
    untested += [name for name in settings.var_names or () if name not in accounted_for]
    doubts = [ledger.doubt] if ledger.doubt else []
    if untested:
        doubts.append(
            f"{listing(untested)} could not be checked. For a verdict on the rest alone, list "
            "those in var_names."
        )
    if run.divergences:
        doubts.append(
            f"The sampler diverged {run.divergences:,} times, so it may have missed part of the "
            "posterior: try a higher target_accept, or another parameterisation."
        )
    return _verdict(posterior, run, ledger, draws, doubts)


def _check_distributions(
    ledger: Ledger, posterior: Posterior, dists: Mapping[str, Any], draws: Draws
) -> None:
    """Each marginal, and each dependence that has a closed form."""
    # Positions of states, or the exact CDF at each draw: what the dependence checks work on.
    reduced: dict[str, Array] = {}
    for name, dist in dists.items():
        kind: Any = discrete if isinstance(dist, Discrete) else continuous
        reduced[name] = kind.check_variable(ledger, name, dist, draws[name])
    for link in posterior.dependence():
        if isinstance(link, Joint):
            if all(name in dists for name, _ in link.elements):
                discrete.check_joint(ledger, link, dists, reduced)
        elif link.first in dists and link.second in dists:
            continuous.check_pairs(ledger, link, dists, draws, reduced)


def _verdict(
    posterior: Posterior, run: Run, ledger: Ledger, draws: Draws, doubts: list[str]
) -> Validation:
    """`doubts` are reasons, in words, why the verdict cannot be "agree"."""
    rows, tests = _judge(ledger)
    outcomes = set(rows["outcome"])
    findings = explain(
        rows[rows["outcome"] == "disagree"] if ledger.doubt else rows, ledger.hdi_prob
    )
    if "disagree" in outcomes and (numbered := [n for n in draws if _is_numbered(posterior[n])]):
        findings.append(
            f"Integer draws of {listing(numbered)} were read as positions, not as labels."
        )
    if not outcomes and not doubts:
        doubts = ["Nothing could be checked."]
    if doubts:
        outcomes.add("inconclusive")
    return Validation(
        verdict=min(outcomes, key=OUTCOMES.index),
        table=rows[[*COLUMNS, "detectable", "outcome"]],
        findings=(*findings, *doubts),
        unchecked=ledger.unchecked,
        tests=tests,
        alpha=ledger.alpha,
        hdi_prob=ledger.hdi_prob,
        divergences=run.divergences,
        posterior=posterior,
        draws=draws,
        idata=run.source,
        run=dict(run.attrs),
        note=ledger.note,
    )


def _is_numbered(dist: Any) -> bool:
    """Whether a state's label could be mistaken for another's position."""
    if not isinstance(dist, Discrete) or dist.codes:
        return False
    return any(type(state) is int and state != i for i, state in enumerate(dist.states))


def _select(
    reference: Reference, run: Run, settings: Settings, ledger: Ledger
) -> tuple[dict[str, Distribution], dict[str, Array]]:
    """The distributions to check and their draws. What is left out goes on the ledger."""
    posterior = reference.posterior
    everything = {name: dist for name, dist in posterior.items() if name not in posterior.fixed}
    names = [*everything, *posterior.unsolved, *reference.skipped]
    if strays := [name for name in settings.var_names or () if name not in names]:
        raise unknown("variable", strays[0], names, "in var_names")
    dists = {name: dist for name, dist in everything.items() if settings.wants(name)}
    ledger.unchecked.update({name: "not in var_names" for name in everything if name not in dists})
    ledger.unchecked.update({**posterior.unsolved, **reference.skipped})
    known = {form for name in posterior for form in (name, storable(name))}
    for name in run.names:
        if name not in known:
            ledger.unchecked.setdefault(name, "it has no exact distribution")

    computed = {}
    for name, derived in posterior.derived.items():
        if name in dists and not run.holds(name):
            if derived.compute:
                computed[name] = derived.compute
            else:
                del dists[name]
                ledger.unchecked[name] = "the sampler did not record it"
    needed = {name: dist for name, dist in dists.items() if name not in computed}
    if computed:
        needed |= {
            name: dist for part in posterior.parts for name, dist in part.distributions.items()
        }
    draws = run.match(needed)
    with np.errstate(all="ignore"):  # what comes of impossible draws is reported, not warned of
        draws |= {name: compute(draws) for name, compute in computed.items()}
    return dists, {name: draws[name] for name in dists}


def _judge(ledger: Ledger) -> tuple[pd.DataFrame, int]:
    """The rows with their outcomes, the worst quantity first; and the number of tests."""
    rows = ledger.columns()
    tests = int(rows["tests"].sum()) + ledger.tests_without_rows
    threshold = ledger.alpha / max(tests, 1) / rows["dilution"]  # Bonferroni
    df = rows["ess"] / DRAWS_PER_DF
    # A low ESS is itself unsure, so it takes a gap twice as large to show an error.
    critical = -special.stdtrit(df, threshold / 2) * np.where(rows["trusted"], 1, 2)
    beyond_chance = np.where(
        rows["trusted"],
        rows["p_value"] < threshold,
        rows["tentative"] & (rows["p_value"] < 2 * special.stdtr(df, -critical)),
    )
    certain = rows["impossible"] | (rows["bound"] < threshold)
    rejected = certain | beyond_chance & (not ledger.doubt)
    doubtful = ~rows["trusted"] | ~(rows["plain_p_value"] >= threshold) & ~np.isnan(rows["ess"])
    severity = np.select([rejected, doubtful | beyond_chance], [0, 1], 2)
    # A rare state's count is skewed, and needs this much more of an excess to stand out.
    skew = [statistic.endswith(")") for statistic in rows["statistic"]] * critical**2 / 4
    frame = pd.DataFrame(rows).assign(
        detectable=critical * rows["mc_error"] + skew / rows["ess"],
        outcome=np.array(OUTCOMES)[severity],
        severity=severity,
        # Rows that agree keep the model's order.
        urgency=np.where(severity < 2, np.where(certain, -1, rows["plain_p_value"]), 0),
    )
    shown = (rows["statistic"] != "tails") | rejected
    frame, severity = frame[shown], severity[shown]
    by_quantity = frame.groupby("quantity", sort=False)
    worst = by_quantity[["severity", "urgency"]].transform("min")
    keys = [frame["urgency"], severity, by_quantity.ngroup(), worst["urgency"], worst["severity"]]
    return frame.iloc[np.lexsort(keys)].reset_index(drop=True), tests
