"""What a report says about an experiment."""

from collections.abc import Hashable

import numpy as np
import pandas as pd

from bayesppl.presentation.content import with_hdi
from bayesppl.presentation.numbers import chance, percent

SURE = 0.95  # the chance of being best at which an arm is said to lead


def findings(summary: pd.DataFrame, control: Hashable, prob: float) -> list[str]:
    """A sentence for each segment of a comparison's summary."""
    if summary.index.nlevels == 1:
        return [_arms_finding(summary, control, prob)]
    return [
        f"In {segment}: {_arms_finding(table.droplevel(0), control, prob)}"
        for segment, table in summary.groupby(level=0, sort=False)
    ]


def _arms_finding(table: pd.DataFrame, control: Hashable, prob: float) -> str:
    ranked = table.sort_values("p_best", ascending=False)
    name, best = next(ranked.iterrows())
    rate = with_hdi(best["mean"], (best["hdi_low"], best["hdi_high"]), prob, percent)
    if len(table) == 1:
        return f"{name} is the only arm, with a rate of {rate}."
    lead = (
        f"{name} has the highest rate"
        if best["p_best"] >= SURE
        else f"No arm is clearly best. {name} leads"
    )
    text = f"{lead}, with a {chance(best['p_best'])} chance of being best and a rate of {rate}."
    for arm, row in ranked[ranked.get("lift", np.nan * ranked["mean"]).notna()].head(1).iterrows():
        lift = with_hdi(100 * row["lift"], list(100 * row[["lift_low", "lift_high"]]), prob)
        text += f" In percentage points, {arm} differs from {control} by {lift}."
        if "p_equivalent" in row:
            text += (
                f" The chance that this is too small to matter is {chance(row['p_equivalent'])}."
            )
    return text
