"""What a report says about each kind of model or result."""

from dataclasses import dataclass, field
from functools import singledispatch
from typing import Any

import numpy as np
import pandas as pd

from bayesppl.core.errors import BayesPPLError
from bayesppl.core.law import Discrete
from bayesppl.core.posterior import Posterior
from bayesppl.display.numbers import chance, level, listing, number, percent
from bayesppl.display.tables import Table, Tabular
from bayesppl.families.comparison import METHOD, RateComparison
from bayesppl.families.hierarchical import HierarchicalBetaBinomial
from bayesppl.families.model import Model
from bayesppl.families.nets.learned import FITTED, LearnedNet
from bayesppl.families.nets.net import MOST_DRAWN_NODES, BayesNet
from bayesppl.families.rates import BetaBinomial

MOST_ROWS = 5000
MOST_FINDINGS = 6
SURE = 0.95  # the chance of being best at which an arm is said to lead


@dataclass
class Content:
    title: str
    findings: list[str] = field(default_factory=list)
    tables: list[Table] = field(default_factory=list)
    figures: list[tuple[str, Any]] = field(default_factory=list)  # a caption, and a Figure or SVG
    facts: dict[str, str] = field(default_factory=dict)


def frame_table(title: str, frame: pd.DataFrame) -> Table:
    rows = []
    for label, row in frame.head(MOST_ROWS).iterrows():
        width = row.get("hdi_high", np.nan) - row.get("hdi_low", np.nan)
        cells = [
            chance(x) if str(name).startswith("p_") else number(x, width) for name, x in row.items()
        ]
        rows.append(
            [", ".join(map(str, label)) if isinstance(label, tuple) else str(label), *cells]
        )
    header = [str(name).replace("_", " ").replace("hdi", "HDI") for name in frame]
    return Table(title, ["", *header], rows, left_out=len(frame) - len(rows))


def _between(value: float, ends: Any, prob: float, write: Any = number) -> str:
    centre, low, high = (write(x, ends[1] - ends[0]) for x in (value, *ends))
    return f"{centre} ({level(prob)} HDI {low} to {high})"


def _finding(name: str, law: Any, prob: float, write: Any = number) -> str:
    if isinstance(law, Discrete) and not law.shape:
        return f"{name} is most likely {law.mode()}, with probability {chance(law.probs.max())}."
    if isinstance(law, Discrete):
        return f"{name} has {law.size:,} elements, whose probabilities are in the table."
    centre = law.mean() if np.isfinite(law.mean()).all() else law.median()
    if not law.shape:
        return f"{name} is about {_between(centre, law.hdi(prob), prob, write)}."
    labels, ends = [x[len(name) + 1 : -1] for x in law.names(name)], []
    for i in (np.argmax(centre), np.argmin(centre)):
        ends.append(
            f"{labels[i]}, at {_between(centre.flat[i], law.take(i).hdi(prob), prob, write)}"
        )
    return f"{name} is highest for {ends[0]}, and lowest for {ends[1]}."


@singledispatch
def content(subject: Any, prob: float) -> Content:
    raise BayesPPLError(f"Cannot report on a {type(subject).__name__}: give a model or a result.")


@content.register
def _(subject: Tabular, prob: float) -> Content:
    table = subject.as_table(MOST_ROWS)
    figures = [("", subject.plot())] if hasattr(subject, "plot") else []
    findings = [_finding("The hypothesis", subject, prob)] if isinstance(subject, Discrete) else []
    return Content(table.title, findings, [table], figures)


@content.register
def _(subject: Posterior, prob: float) -> Content:
    if not subject.parts:  # the draws could not be compared with the model, so it was not solved
        return Content("Posterior")
    laws = [(name, law) for name, law in subject.items() if name not in subject.fixed]
    return Content(
        "Posterior",
        [_finding(name, law, prob) for name, law in laws[:MOST_FINDINGS]],
        [subject.as_table(MOST_ROWS, prob)],
        [("The posterior.", subject.plot(prob=prob))],
        {"Prior": subject.prior, "Method": subject.method},
    )


@content.register
def _(subject: Model, prob: float) -> Content:
    found = content(subject.exact(), prob)
    found.title = type(subject).__name__
    found.facts["Data"] = repr(subject).splitlines()[0]
    if hasattr(subject, "class_count_"):
        classes = zip(subject.classes_, subject.class_count_, strict=True)  # type: ignore[attr-defined]
        found.facts["Data"] = f"{subject.class_count_.sum():,.15g} rows: " + listing(
            f"{n:,.15g} {c}" for c, n in classes
        )
    if hasattr(subject, "plot"):
        found.figures = [("The posterior.", subject.plot(prob))]
    if getattr(subject, "_earlier", ()):
        found.figures.append(("How the updates changed it.", subject.plot_updates(prob)))  # type: ignore[attr-defined]
    return found


@content.register(BetaBinomial)
@content.register(HierarchicalBetaBinomial)
def _(subject: Any, prob: float) -> Content:
    found, posterior = content.dispatch(Model)(subject, prob), subject.exact()
    found.title, found.facts["Data"] = "Rates", subject._counts_text()
    found.findings = [_finding("The rate", posterior["theta"], prob, percent)]
    if isinstance(subject, HierarchicalBetaBinomial):
        found.title = "Pooled rates"
        found.findings.insert(
            0, _finding("The mean rate of all groups", posterior["population_mean"], prob, percent)
        )
    elif subject.trials.size <= 10:
        found.tables.append(
            frame_table(
                f"Under other priors, with {level(prob)} HDIs", subject.sensitivity(prob=prob)
            )
        )
    return found


@content.register
def _(subject: RateComparison, prob: float) -> Content:
    summary, findings = subject.summary(prob), []
    segmented = summary.index.nlevels > 1
    for segment, table in summary.groupby(level=0, sort=False) if segmented else [("", summary)]:
        text = _arms_finding(table.droplevel(0) if segmented else table, subject, prob)
        findings.append(f"In {segment}: {text}" if segmented else text)
    tables = [subject.as_table(MOST_ROWS, prob)]
    if len(summary) <= 10:
        tables.append(frame_table("Under other priors", subject.sensitivity()))
    return Content(
        f"Comparison of rates by {' and '.join(map(str, summary.index.names))}",
        findings[: 3 * MOST_FINDINGS],
        tables,
        [("Each arm's rate, and the lift over the control.", subject.plot(prob))],
        {"Prior": subject._prior_text, "Method": METHOD, "Data": subject._tally.describe()},
    )


def _arms_finding(table: pd.DataFrame, subject: RateComparison, prob: float) -> str:
    ranked = table.sort_values("p_best", ascending=False)
    name, best = next(ranked.iterrows())
    rate = _between(best["mean"], (best["hdi_low"], best["hdi_high"]), prob, percent)
    if len(table) == 1:
        return f"{name} is the only arm, with a rate of {rate}."
    lead = (
        f"{name} has the highest rate"
        if best["p_best"] >= SURE
        else f"No arm is clearly best. {name} leads"
    )
    text = f"{lead}, with a {chance(best['p_best'])} chance of being best and a rate of {rate}."
    for arm, row in ranked[ranked.get("lift", np.nan * ranked["mean"]).notna()].head(1).iterrows():
        lift = _between(100 * row["lift"], list(100 * row[["lift_low", "lift_high"]]), prob)
        text += f" In percentage points, {arm} differs from {subject.control} by {lift}."
        if subject.rope:
            text += (
                f" The chance that this is too small to matter is {chance(row['p_equivalent'])}."
            )
    return text


@content.register
def network_content(subject: BayesNet, prob: float, targets: tuple[str, ...] = ()) -> Content:
    posterior = subject.exact()
    known = subject.evidence
    shown = targets or [name for name in subject.states if name not in known]
    laws = {name: posterior[name] for name in shown}
    given = subject._evidence.describe(subject._network)
    data = given.removeprefix("given ") or "no evidence"
    return Content(
        f"Bayes net {given}".rstrip(),
        [_finding(name, law, prob) for name, law in laws.items()][:MOST_FINDINGS],
        [states_table(laws, posterior)],
        [("The network.", subject.to_svg())] if len(subject.nodes) <= MOST_DRAWN_NODES else [],
        {"Prior": posterior.prior, "Method": posterior.method, "Data": data},
    )


def states_table(laws: dict[str, Discrete], posterior: Posterior) -> Table:
    rows = [
        [f"{name} = {s}", number(p)] for name, law in laws.items() for s, p in law.to_dict().items()
    ]
    log = posterior.log_evidence
    note = f"The evidence has log probability {number(log)}."
    if abs(log) < 700:  # beyond it, the probability itself would be written as 0
        note = (
            f"The evidence has probability {number(posterior.evidence)}, or {number(log)} in logs."
        )
    return Table(f"Posterior by {posterior.method}", ["", "probability"], rows, [note])


@content.register
def _(subject: LearnedNet, prob: float) -> Content:
    net, posterior = subject.mean_net(), subject._exact_if_any()
    if posterior is None or net._origin == FITTED:  # then the tables' own means would mislead
        found = content(net, prob)
    else:
        found = content(posterior, prob)
        if len(subject.states) <= MOST_DRAWN_NODES:
            found.figures = [("The network under its posterior mean tables.", net.to_svg())]
    found.title, found.facts["Data"] = "Learned network", repr(subject)
    return found
