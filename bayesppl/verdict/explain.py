"""What went wrong, in plain words."""

import math
from typing import Any

import pandas as pd

from bayesppl.presentation.numbers import level, number
from bayesppl.verdict.continuous import LEAST_OUTSIDE
from bayesppl.verdict.ledger import LEAST_ESS, MOST_RHAT

_STATISTICS = {
    "rank_mean": "mean rank under the exact distribution",
    "rank_spread": "spread of ranks under the exact distribution",
    "dependence": "leftover dependence",
}


def explain(rows: pd.DataFrame, hdi_prob: float) -> list[str]:
    """A sentence for each quantity that does not agree, in the order of the rows."""
    failing = rows[(rows["outcome"] != "agree") & ~rows["statistic"].isin(["hdi_low", "hdi_high"])]
    # A wrong marginal also shifts the patterns that it takes part in, which then say nothing new.
    patterns = (failing["statistic"] == "dependence") & (failing["detail"] != "")
    if (failing["outcome"][~patterns] == "disagree").any():
        failing = failing[~patterns]
    sentences = []
    for _, own in failing.groupby("quantity", sort=False):
        worst = own[own["outcome"] == own["outcome"].iloc[0]]
        # A mean or an sd says more to a reader than a rank does.
        telling = worst[worst["statistic"] == "tails"]
        telling = telling if len(telling) else worst[worst["statistic"].isin(["mean", "sd"])]
        row = next((telling if len(telling) else worst).itertuples())
        unmixed = _mixing(own["ess"].min(), own["r_hat"].max())
        sentences.append(_sentence(row, unmixed, hdi_prob))
    return sentences


def _mixing(ess: float, r_hat: float) -> str:
    faults = [f"ESS {ess:.0f} is below {LEAST_ESS}"] * bool(ess < LEAST_ESS)
    return " and ".join(
        faults + [f"R-hat {r_hat:.3g} is above {MOST_RHAT}"] * bool(r_hat > MOST_RHAT)
    )


def _sentence(row: Any, unmixed: str, hdi_prob: float) -> str:
    name, statistic = row.quantity, _STATISTICS.get(row.statistic, row.statistic)
    exact, sampled = (
        number(x, 10 * abs(row.sampled - row.exact)) for x in (row.exact, row.sampled)
    )
    if row.impossible:
        if row.statistic.endswith(")"):
            return f"{name}: {statistic} is exactly 0, yet the sampler gave it {sampled}."
        return f"{name}: {row.detail}."
    if row.statistic == "tails":
        return f"{name}: {row.detail}."
    if row.statistic == "dependence" and row.detail:
        found = f"{name}: {row.detail} has a frequency of {sampled}, against {exact} in exact draws"
        if row.outcome == "disagree":
            return f"{found}, so the draws do not move together as they should."
        return f"{found}, but comes and goes too seldom to judge: try more draws."
    if row.outcome == "disagree":
        if row.statistic.startswith("P(") and row.bound < row.p_value:
            return f"{name}: sampled {statistic} is {sampled}, but the exact one is only {exact}."
        if row.statistic == "hdi_mass":
            fault = "too little" if row.sampled < row.exact else "it is too wide"
            return f"{name}: the sampled {level(hdi_prob)} HDI holds {sampled} exactly: {fault}."
        errors = abs(row.sampled - row.exact) / row.mc_error if row.mc_error else math.inf
        side = "below" if row.sampled < row.exact else "above"
        return (
            f"{name}: sampled {statistic} {sampled} is {errors:.0f} Monte Carlo errors "
            f"{side} the exact {exact}."
        )
    if row.detail and not unmixed:
        return (
            f"{name} {row.detail}, though the exact {statistic} is {exact}: try a sampler that "
            "moves several nodes at once, as the default of sample() does."
        )
    if row.trusted:
        return (
            f"{name}: sampled {statistic} is {sampled} against the exact {exact}, from too few "
            "separate visits to judge: try more draws."
        )
    if unmixed:
        gap = ""
        if row.plain_p_value < 1e-3 and row.statistic in ("mean", "sd"):
            gap = f" So far its {statistic} is {sampled} against the exact {exact}."
        if "R-hat" not in unmixed:
            return f"{name} has too few effective draws: {unmixed}.{gap} Try more draws."
        return f"{name} has not mixed: {unmixed}.{gap} Try more draws, or another sampler."
    if row.statistic == "hdi_mass":
        needed = LEAST_OUTSIDE / (1 - hdi_prob)
        return f"{name}: a {level(hdi_prob)} HDI needs an ESS of {needed:.0f}, not {row.ess:.0f}."
    if row.statistic.startswith(("joint", "dependence")):
        return f"{name}: their dependence cannot be judged until each has mixed."
    return f"{name} never moved: check that the sampler accepts any of its proposals."
