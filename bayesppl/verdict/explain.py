"""What went wrong, in plain words."""

import math
from itertools import groupby

import numpy as np

from bayesppl.presentation.numbers import level, number
from bayesppl.verdict.check_table import LEAST_ESS, LEAST_OUTSIDE, MOST_RHAT, Row
from bayesppl.verdict.statistic import OF_DEPENDENCE, OF_STATES, Statistic

_MOMENTS = (Statistic.MEAN, Statistic.SD)
_IN_WORDS = {
    Statistic.RANK_MEAN: "mean rank under the exact distribution",
    Statistic.RANK_SPREAD: "spread of ranks under the exact distribution",
    Statistic.DEPENDENCE: "leftover dependence",
}


def explain(rows: Row, hdi_prob: float) -> list[str]:
    """A sentence for each quantity that does not agree, from rows as `judge` orders them."""
    ends = np.isin(rows.kind, [Statistic.HDI_LOW, Statistic.HDI_HIGH])
    columns = rows.take((rows.outcome != "agree") & ~ends)
    failing = [Row(*values) for values in zip(*(x.tolist() for x in columns), strict=True)]
    # A wrong marginal also shifts the patterns that it takes part in, which then say nothing new.
    others = [row for row in failing if row.kind != Statistic.PATTERN]
    failing = others if any(row.outcome == "disagree" for row in others) else failing
    sentences = []
    for _, group in groupby(failing, key=lambda row: row.quantity):
        records = list(group)
        worst = [row for row in records if row.outcome == records[0].outcome]
        # A mean or an sd says more to a reader than a rank does.
        row = min(worst, key=lambda x: (x.kind != Statistic.TAILS, x.kind not in _MOMENTS))
        if row.outcome == "disagree":
            sentences.append(f"{row.quantity}: {_disagreement(row, hdi_prob)}.")
        else:
            ess, r_hat = np.transpose([(x.ess, x.r_hat) for x in records])
            sentences.append(_doubt(row, np.fmin.reduce(ess), np.fmax.reduce(r_hat), hdi_prob))
    return sentences


def _words(row: Row) -> tuple[str, str, str]:
    """The statistic, and its exact and sampled values with digits enough to tell them apart."""
    width, statistic = 10 * abs(row.sampled - row.exact), _IN_WORDS.get(row.kind, row.statistic)
    return statistic, number(row.exact, width), number(row.sampled, width)


def _pattern(row: Row) -> str:
    _, exact, sampled = _words(row)
    return f"a pattern of their values has a frequency of {sampled}, against {exact} in exact draws"


def _disagreement(row: Row, hdi_prob: float) -> str:
    statistic, exact, sampled = _words(row)
    if row.impossible and row.kind in OF_STATES:
        return f"{statistic} is exactly 0, yet the sampler gave it {sampled}"
    if row.impossible or row.kind == Statistic.TAILS:
        return row.detail
    if row.kind == Statistic.PATTERN:
        return f"{_pattern(row)}, so the draws do not move together as they should"
    if row.kind == Statistic.STATE and row.bound < row.p_value:
        return f"sampled {statistic} is {sampled}, but the exact one is only {exact}"
    if row.kind == Statistic.HDI_MASS:
        fault = "too little" if row.sampled < row.exact else "it is too wide"
        return f"the sampled {level(hdi_prob)} HDI holds {sampled} exactly: {fault}"
    errors = abs(row.sampled - row.exact) / row.mc_error if row.mc_error else math.inf
    gap = f"{errors:.0f} Monte Carlo errors {'below' if row.sampled < row.exact else 'above'}"
    return f"sampled {statistic} {sampled} is {gap} the exact {exact}"


def _doubt(row: Row, ess: float, r_hat: float, hdi_prob: float) -> str:
    """Why a row is inconclusive. `ess` and `r_hat` are the worst of its quantity's."""
    name, (statistic, exact, sampled) = row.quantity, _words(row)
    faults = [f"ESS {ess:.0f} is below {LEAST_ESS}"] * bool(ess < LEAST_ESS)
    faults += [f"R-hat {r_hat:.3g} is above {MOST_RHAT}"] * bool(r_hat > MOST_RHAT)
    if row.kind == Statistic.PATTERN:
        return f"{name}: {_pattern(row)}, but comes and goes too seldom to judge: try more draws."
    if row.detail and not faults:
        return (
            f"{name} {row.detail}, though the exact {statistic} is {exact}: try a sampler that "
            "moves several nodes at once, as the default of sample() does."
        )
    if row.trusted:
        return (
            f"{name}: sampled {statistic} is {sampled} against the exact {exact}, from too few "
            "separate visits to judge: try more draws."
        )
    if faults:
        cause = f"{' and '.join(faults)}."
        if row.plain_p_value < 1e-3 and row.kind in _MOMENTS:
            cause += f" So far its {statistic} is {sampled} against the exact {exact}."
        if r_hat > MOST_RHAT:
            return f"{name} has not mixed: {cause} Try more draws, or another sampler."
        return f"{name} has too few effective draws: {cause} Try more draws."
    if row.kind == Statistic.HDI_MASS:
        needed = LEAST_OUTSIDE / (1 - hdi_prob)
        return f"{name}: a {level(hdi_prob)} HDI needs an ESS of {needed:.0f}, not {row.ess:.0f}."
    if row.kind in OF_DEPENDENCE:
        return f"{name}: their dependence cannot be judged until each has mixed."
    return f"{name} never moved: check that the sampler accepts any of its proposals."
