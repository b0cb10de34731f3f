"""An experiment's summary in words: its printed table, and what a report says."""

from collections.abc import Callable, Hashable
from typing import TYPE_CHECKING

import numpy as np
import pandas as pd

from bayesppl.families.experiments.arms import Rope
from bayesppl.presentation.content import MOST_FINDINGS, REPORT_ROWS, Content, frame_table, with_hdi
from bayesppl.presentation.numbers import chance, number, percent
from bayesppl.presentation.tables import TextTable

if TYPE_CHECKING:
    from matplotlib.figure import Figure

SURE = 0.95  # the chance of being best at which an arm is said to lead


def arm_name(label: Hashable) -> str:
    """An arm, or its segment and the arm."""
    return ", ".join(map(str, label)) if isinstance(label, tuple) else str(label)


def table(summary: pd.DataFrame, rope: Rope | None, data: str, most_rows: int) -> TextTable:
    """The printed table. `data` says which rows were counted."""
    attrs, shown = summary.attrs, summary.head(most_rows)
    header = ["", "successes", f"rate [{attrs['interval']}]", "P(best)", "P(beats control)"]
    header += ["expected loss", "lift", "relative lift, %"]
    header += [f"P(lift in {list(rope)})"] if rope else []
    rows = [[arm_name(label), *_cells(row)][: len(header)] for label, row in shown.iterrows()]
    notes = [
        f"Control: {attrs['control']}. Rate and lift are means; relative lift is a median.",
        f"Prior: {attrs['prior']}. Method: {attrs['method']}. {data}.",
    ]
    return TextTable(f"Rates by {_keys(summary)}", header, rows, notes, len(summary) - len(rows))


def _keys(summary: pd.DataFrame) -> str:
    return " and ".join(map(str, summary.index.names))


def _cells(row: pd.Series) -> list[str]:
    loss = row["expected_loss"]
    return [
        f"{row['successes']:,.0f} of {row['trials']:,.0f}",
        _with_interval(row, "mean", "hdi"),
        chance(row["p_best"]),
        chance(row["p_beats_control"]),
        number(loss, 10 * loss) if loss > 1e-12 else "<1e-12",
        _with_interval(row, "lift", "lift"),
        _with_interval(row, "relative_lift", "relative_lift", scale=100),
        chance(row.get("p_equivalent", np.nan)),
    ]


def _with_interval(row: pd.Series, column: str, interval: str, scale: float = 1) -> str:
    if np.isnan(value := row.get(column, np.nan)):
        return ""
    ends = row[f"{interval}_low"], row[f"{interval}_high"]
    centre, low, high = (number(scale * x, scale * (ends[1] - ends[0])) for x in (value, *ends))
    return f"{centre} [{low}, {high}]"


def report(
    summary: pd.DataFrame,
    rope: Rope | None,
    data: str,
    sensitivity: Callable[[], pd.DataFrame],
    figure: "Figure",
    prob: float,
) -> Content:
    """A sentence for each segment, the tables and the figure."""
    control, tables = summary.attrs["control"], [table(summary, rope, data, REPORT_ROWS)]
    if summary.index.nlevels == 1:
        findings = [_finding(summary, control, prob)]
    else:
        findings = [
            f"In {segment}: {_finding(arms.droplevel(0), control, prob)}"
            for segment, arms in summary.groupby(level=0, sort=False)
        ]
    if len(summary) <= 10:
        tables.append(frame_table("Under other priors", sensitivity()))
    caption = "Each arm's rate, and the lift over the control."
    facts = {"Prior": summary.attrs["prior"], "Method": summary.attrs["method"], "Data": data}
    title = f"Comparison of rates by {_keys(summary)}"
    return Content(title, findings[: 3 * MOST_FINDINGS], tables, [(caption, figure)], facts)


def _finding(arms: pd.DataFrame, control: Hashable, prob: float) -> str:
    """Who leads in one segment, and how the likeliest arm but the control differs from it."""
    ranked = arms.sort_values("p_best", ascending=False)
    name, best = next(ranked.iterrows())
    rate = with_hdi(best["mean"], (best["hdi_low"], best["hdi_high"]), prob, percent)
    if len(arms) == 1:
        return f"{name} is the only arm, with a rate of {rate}."
    sure = best["p_best"] >= SURE
    lead = f"{name} has the highest rate" if sure else f"No arm is clearly best. {name} leads"
    text = f"{lead}, with a {chance(best['p_best'])} chance of being best and a rate of {rate}."
    if "lift" not in ranked or ranked["lift"].isna().all():
        return text
    name, row = next(ranked.dropna(subset="lift").iterrows())
    lift = with_hdi(100 * row["lift"], (100 * row["lift_low"], 100 * row["lift_high"]), prob)
    text += f" In percentage points, {name} differs from {control} by {lift}."
    if "p_equivalent" in row:
        text += f" The chance that this is too small to matter is {chance(row['p_equivalent'])}."
    return text
