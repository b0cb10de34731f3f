"""What went wrong, in plain words."""

import math
from itertools import groupby

import numpy as np

from bayesppl.presentation.numbers import level, number
from bayesppl.verdict.check_table import LEAST_ESS, LEAST_OUTSIDE, MOST_RHAT, Row
from bayesppl.verdict.statistic import OF_BALANCE, OF_DEPENDENCE, OF_STATES, Statistic

_MOMENTS = (Statistic.MEAN, Statistic.SD)
_IN_WORDS = {
    Statistic.RANK_MEAN: "mean rank under the {} distribution",
    Statistic.RANK_SPREAD: "spread of ranks under the {} distribution",
    Statistic.DEPENDENCE: "leftover dependence",
}
# For a net flow down, and for one up: the density pulls the draws towards where they are too few.
_IMBALANCES = {
    Statistic.LOCATION: ("its draws lie too high", "its draws lie too low"),
    Statistic.SPREAD: ("its draws are spread too widely", "its draws are spread too narrowly"),
    Statistic.SHAPE: ("its draws have the wrong shape",) * 2,
    Statistic.PAIRING: (
        "their draws rise together too much",
        "their draws rise together too little",
    ),
}


def explain(rows: Row, hdi_prob: float, reference_name: str) -> list[str]:
    """A sentence for each quantity that does not agree, from rows as `judge` orders them."""
    ends = np.isin(rows.kind, [Statistic.HDI_LOW, Statistic.HDI_HIGH])
    columns = rows.take(np.isin(rows.outcome, ["disagree", "inconclusive"]) & ~ends)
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
            sentences.append(f"{row.quantity}: {_disagreement(row, hdi_prob, reference_name)}.")
        else:
            ess, r_hat = np.transpose([(x.ess, x.r_hat) for x in records])
            worst_ess, worst_r_hat = np.fmin.reduce(ess), np.fmax.reduce(r_hat)
            sentences.append(_doubt(row, worst_ess, worst_r_hat, hdi_prob, reference_name))
    return sentences


def _words(row: Row, ours: str) -> tuple[str, str, str]:
    """The statistic, and its exact and sampled values with digits enough to tell them apart."""
    width = 10 * abs(row.sampled - row.exact)
    statistic = _IN_WORDS[row.kind].format(ours) if row.kind in _IN_WORDS else row.statistic
    return statistic, number(row.exact, width), number(row.sampled, width)


def _pattern(row: Row, ours: str) -> str:
    _, exact, sampled = _words(row, ours)
    return (
        f"a pattern of their values has a frequency of {sampled}, against {exact} in {ours} draws"
    )


def _imbalance(row: Row) -> str:
    fault = _IMBALANCES[row.kind][row.sampled > 0]
    errors = abs(row.sampled) / row.mc_error
    return f"{fault}{row.detail}, by the model's own density ({errors:.0f} Monte Carlo errors)"


def _disagreement(row: Row, hdi_prob: float, ours: str) -> str:
    statistic, exact, sampled = _words(row, ours)
    if row.impossible and row.kind in OF_STATES:
        return f"{statistic} is exactly 0, yet the sampler gave it {sampled}"
    if row.impossible or row.kind == Statistic.TAILS:
        return row.detail
    if row.kind in OF_BALANCE:
        return _imbalance(row)
    if row.kind == Statistic.PATTERN:
        return f"{_pattern(row, ours)}, so the draws do not move together as they should"
    if row.kind == Statistic.STATE and row.bound < row.p_value:
        return f"sampled {statistic} is {sampled}, but the {ours} one is only {exact}"
    if row.kind == Statistic.HDI_MASS:
        fault = "too little" if row.sampled < row.exact else "it is too wide"
        held = "exactly" if ours == "exact" else "of the reference"
        return f"the sampled {level(hdi_prob)} HDI holds {sampled} {held}: {fault}"
    errors = abs(row.sampled - row.exact) / row.mc_error if row.mc_error else math.inf
    gap = f"{errors:.0f} Monte Carlo errors {'below' if row.sampled < row.exact else 'above'}"
    return f"sampled {statistic} {sampled} is {gap} the {ours} {exact}"


def _doubt(row: Row, ess: float, r_hat: float, hdi_prob: float, ours: str) -> str:
    """Why a row is inconclusive. `ess` and `r_hat` are the worst of its quantity's."""
    name, (statistic, exact, sampled) = row.quantity, _words(row, ours)
    faults = [f"ESS {ess:.0f} is below {LEAST_ESS}"] * bool(ess < LEAST_ESS)
    faults += [f"R-hat {r_hat:.3g} is above {MOST_RHAT}"] * bool(r_hat > MOST_RHAT)
    if row.kind == Statistic.PATTERN:
        pattern = _pattern(row, ours)
        return f"{name}: {pattern}, but comes and goes too seldom to judge: try more draws."
    if row.kind == Statistic.SCORE and not faults:
        return f"{name}: the gradient at its draws is off, but confirming that would take too long."
    if row.kind in OF_BALANCE and not faults:
        return f"{name}: {_imbalance(row)}, but from too few moves to judge: try more draws."
    if row.detail and not faults:
        return (
            f"{name} {row.detail}, though the {ours} {statistic} is {exact}: try a sampler that "
            "moves several nodes at once, as the default of sample() does."
        )
    if row.trusted:
        return (
            f"{name}: sampled {statistic} is {sampled} against the {ours} {exact}, from too few "
            "separate visits to judge: try more draws."
        )
    if faults:
        cause = f"{' and '.join(faults)}."
        if row.plain_p_value < 1e-3 and row.kind in _MOMENTS:
            cause += f" So far its {statistic} is {sampled} against the {ours} {exact}."
        if r_hat > MOST_RHAT:
            return f"{name} has not mixed: {cause} Try more draws, or another sampler."
        return f"{name} has too few effective draws: {cause} Try more draws."
    if row.kind == Statistic.HDI_MASS:
        needed = LEAST_OUTSIDE / (1 - hdi_prob)
        return f"{name}: a {level(hdi_prob)} HDI needs an ESS of {needed:.0f}, not {row.ess:.0f}."
    if row.kind in OF_DEPENDENCE:
        return f"{name}: their dependence cannot be judged until each has mixed."
    return f"{name} never moved: check that the sampler accepts any of its proposals."
