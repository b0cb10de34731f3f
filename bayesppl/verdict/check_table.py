"""The rows of a validation's table: gathered from the checks, then judged together."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field
from typing import NamedTuple

import numpy as np
import pandas as pd
from numpy.typing import ArrayLike
from scipy import special

from bayesppl.core.inputs import Array
from bayesppl.distributions.parts import Element
from bayesppl.verdict.checks import DRAWS_PER_DF, Check
from bayesppl.verdict.result import OUTCOMES
from bayesppl.verdict.statistic import OF_STATES, Statistic

LEAST_ESS = 400
LEAST_OUTSIDE = 25  # effective draws beyond the HDI
MOST_RHAT = 1.02  # 1.01 trips 30% of correct runs at an ESS of 460
MOST_TENTATIVE_RHAT = 1.1
CHUNK_VALUES = 2**19  # draws in hand at a time, whatever the number of quantities


class Row(NamedTuple):
    """One row of the table, or many as arrays. From `exact` on, six fields are a `Check`'s."""

    quantity: ArrayLike  # an element, such as "theta[a]", or several
    kind: ArrayLike  # a `Statistic`
    statistic: ArrayLike  # as the table names it
    exact: ArrayLike
    sampled: ArrayLike
    mc_error: ArrayLike
    ess: ArrayLike
    p_value: ArrayLike
    plain_p_value: ArrayLike
    r_hat: ArrayLike = np.nan
    trusted: ArrayLike = True  # whether the chains mixed well enough for the p-value to count
    tentative: ArrayLike = False  # whether, if not, they mixed enough to show twice the gap
    bound: ArrayLike = 1.0  # a p-value that holds however the chains mixed
    impossible: ArrayLike = False  # whether a draw was one that the exact distribution cannot give
    tests: ArrayLike = 1  # how many tests the row stands for
    dilution: ArrayLike = 1.0  # how many tests share each of those
    detail: ArrayLike = ""  # words for its finding
    by_identity: ArrayLike = False  # whether it has no reference, so that it cannot agree
    detectable: ArrayLike = np.nan  # the smallest error that would be flagged, once it is judged
    outcome: ArrayLike = ""  # likewise

    def take(self, index: Array) -> "Row":
        return Row(*(column[index] for column in self))


@dataclass
class CheckTable:
    """What the checks have found so far."""

    hdi_prob: float
    alpha: float
    blocks: list[list[Array]] = field(default_factory=list)  # each with the fields of `Row`
    unchecked: dict[str, str] = field(default_factory=dict)  # what, and why
    mixed: set[Element] = field(default_factory=set)
    tested: set[Element] = field(default_factory=set)
    tests_without_rows: int = 0  # those that get a row only if they fail
    joint_error: float = 0.0  # of the reference's joint draws, in standard deviations
    note: str = ""  # how the draws were rearranged, if they were
    doubt: str = ""  # why no ESS can be trusted, if none can

    def add(self, names: Sequence[str], kind: Statistic, check: Check, **fields: ArrayLike) -> None:
        """A row for each of the quantities named. `fields` are any of those of `Row`."""
        rows = Row(names, kind, kind.label(), *check)._replace(**fields)
        self.blocks.append([np.broadcast_to(column, len(names)) for column in rows])

    def add_impossible(self, name: str, detail: str) -> None:
        self.add([name], Statistic.SUPPORT, Check(), impossible=True, tests=0, detail=detail)

    def skip(self, names: Array, checks: str, reason: str) -> None:
        self.unchecked.update({f"{checks} of {name}": reason for name in names})

    def judge(self) -> tuple[Row, int]:
        """The rows with their outcomes, the worst quantity first; and the number of tests."""
        self.add(np.array([], dtype=object), Statistic.MEAN, Check())  # there may be no other
        rows = Row(*map(np.concatenate, zip(*self.blocks, strict=True)))
        tests = int(rows.tests.sum()) + self.tests_without_rows
        threshold = self.alpha / max(tests, 1) / rows.dilution  # Bonferroni
        df = rows.ess / DRAWS_PER_DF
        # A low ESS is itself unsure, so it takes a gap twice as large to show an error.
        critical = -special.stdtrit(df, threshold / 2) * np.where(rows.trusted, 1, 2)
        gross = rows.tentative & (rows.p_value < 2 * special.stdtr(df, -critical))
        beyond_chance = np.where(rows.trusted, rows.p_value < threshold, gross)
        certain = rows.impossible | (rows.bound < threshold)
        rejected = certain | beyond_chance & (not self.doubt)
        tested = ~np.isnan(rows.ess) & ~(rows.by_identity & np.isnan(rows.exact))
        doubtful = ~rows.trusted | ~(rows.plain_p_value >= threshold) & tested
        passed = np.where(rows.by_identity, 2, 3)
        severity = np.select([rejected, doubtful | beyond_chance], [0, 1], passed)  # in OUTCOMES
        # A rare state's count is skewed, and needs this much more of an excess to stand out.
        skew = np.isin(rows.kind, OF_STATES) * critical**2 / 4
        detectable = critical * rows.mc_error + skew / rows.ess
        rows = rows._replace(detectable=detectable, outcome=np.array(OUTCOMES)[severity])
        urgency = np.where(severity < 2, np.where(certain, -1, rows.plain_p_value), 1)
        at = np.flatnonzero((rows.kind != Statistic.TAILS) | rejected)
        return rows.take(at[_worst_first(rows.quantity[at], severity[at], urgency[at])]), tests


def _worst_first(quantities: Array, severity: Array, urgency: Array) -> Array:
    """An order by severity, then urgency, then the model's, with each quantity's rows together."""
    group, worst = pd.factorize(quantities)[0], np.full((len(quantities), 2), np.nan)
    np.fmin.at(worst, group, np.c_[urgency, severity])
    return np.lexsort((urgency, severity, group, *worst[group].T))


def has_mixed(ess: Array, r_hat: Array) -> Array:
    return (ess >= LEAST_ESS) & (r_hat <= MOST_RHAT)


def chunks(count: int, draws: int) -> Iterator[Array]:
    """The positions of `count` series of so many draws, a few at a time."""
    step = max(CHUNK_VALUES // draws, 1)
    return (np.arange(start, min(start + step, count)) for start in range(0, count, step))


def flat(x: Array) -> Array:
    """Draws shaped (chain, draw, ...) as series shaped (element, chain, draw)."""
    return np.moveaxis(x.reshape(*x.shape[:2], -1), -1, 0)
