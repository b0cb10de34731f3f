"""A/B/n tests on rates."""

from collections.abc import Callable, Hashable, Mapping
from dataclasses import asdict, replace
from functools import cached_property, partial
from typing import TYPE_CHECKING, cast

import numpy as np
import pandas as pd
from numpy.typing import ArrayLike

from bayesppl.core.errors import BayesPPLError
from bayesppl.core.inputs import Array, as_share, as_size
from bayesppl.distributions.beta import Beta
from bayesppl.distributions.discrete import Discrete
from bayesppl.distributions.parts import Derived, Draws
from bayesppl.distributions.posterior import Posterior
from bayesppl.families.conjugate.beta_binomial import BetaBinomial, under_priors
from bayesppl.families.experiments import content
from bayesppl.families.experiments.arms import Arms, Rope, as_rope
from bayesppl.families.experiments.contrasts import BestRate, Lift
from bayesppl.families.groups import PriorLike, labels_of, numbers_of, prior_parts, restore
from bayesppl.families.model import Immutable, Model
from bayesppl.presentation.content import Content
from bayesppl.presentation.numbers import level
from bayesppl.presentation.tables import MOST_ROWS, Tabular, TextTable
from bayesppl.storage.state import State
from bayesppl.tables.counting import tally
from bayesppl.tables.group_labels import labels_as_given
from bayesppl.tables.outcomes import OutcomeCounts, Outcomes

if TYPE_CHECKING:
    import pymc as pm
    from matplotlib.figure import Figure

METHOD = "closed form, and deterministic integration for the comparisons"


def compare_rates(
    data: object,
    arm: str,
    outcome: str | None = None,
    *,
    successes: str | None = None,
    trials: str | None = None,
    success: Hashable = None,
    control: Hashable = None,
    by: str | None = None,
    prior: PriorLike = (1, 1),
    rope: ArrayLike | None = None,
) -> "RateComparison":
    """Compare the rates of any number of arms. Higher is better.

    Rows with a missing value are left out and counted. A row of totals, or labels that differ
    only in letter case, are refused: see `labels_as_given`.

    Parameters
    ----------
    data : pandas, Polars, DuckDB or Dask table, or dict of columns
        The rows, which are counted in their own engine.
    arm : str
        The column that names each row's arm.
    outcome : str, optional
        The column with one outcome a row: 0/1, true/false or yes/no.
    successes, trials : str, optional
        Columns of counts, in place of `outcome`.
    success : optional
        The value of `outcome` that is a success. All others are then failures.
    control : optional
        The arm that lifts are over. By default the one called "control", or else the first in
        sorted order.
    by : str, optional
        A column of segments, within each of which the arms are compared.
    prior : (a, b) or Beta
        The prior of each arm's rate.
    rope : float or (low, high), optional
        The absolute lifts that count as none. A number `r` stands for (−r, r).

    Returns
    -------
    RateComparison

    Examples
    --------
    >>> import bayesppl as bp
    >>> rows = {"page": ["old", "new"], "orders": [112, 141], "visits": [2400, 2380]}
    >>> test = bp.compare_rates(rows, "page", successes="orders", trials="visits", control="old")
    >>> test.summary()[["mean", "p_best", "lift"]].round(4)
            mean  p_best    lift
    page
    new   0.0596  0.9738  0.0126
    old   0.0470  0.0262     NaN
    """
    keys = (arm,) if by is None else (by, arm)
    outcomes = Outcomes(outcome, successes, trials, success)
    return RateComparison(tally(data, keys, outcomes), keys, outcomes, control, prior, rope)


class RateComparison(Tabular, Immutable, Model):
    """An A/B/n test on rates, as `compare_rates` returns it. It prints as a table.

    Attributes
    ----------
    rates : BetaBinomial
        The counts and the prior, with a group for each arm or (segment, arm).
    control
        The arm that lifts are over.
    rope : (low, high) or None
        The absolute lifts that count as none.

    Examples
    --------
    >>> import bayesppl as bp
    >>> test = bp.compare_rates({"arm": ["a", "b"], "won": [0, 1]}, "arm", "won")
    >>> test.exact()["best"].prob("b")
    0.8333...
    >>> test.update({"arm": ["a", "a"], "won": [1, None]}).rows_left_out
    1
    """

    rates: BetaBinomial
    control: Hashable
    rope: Rope | None
    _arms: Arms
    _counted: OutcomeCounts
    _outcomes: Outcomes
    _prior: PriorLike
    _summaries: dict[float, pd.DataFrame]  # by the probability in their HDIs

    def __init__(
        self,
        counted: OutcomeCounts,
        keys: tuple[str, ...],
        outcomes: Outcomes,
        control: Hashable,
        prior: PriorLike,
        rope: ArrayLike | None,
    ) -> None:
        arms = Arms(counted.counts, keys, control)
        self._set(_arms=arms, control=arms.control, rope=as_rope(rope), _summaries={})
        successes, trials = np.transpose([counted.counts[group] for group in arms.groups])
        with labels_as_given():  # they were checked when the rows were counted
            rates = BetaBinomial(successes, trials, prior, groups=arms.labels)
        self._set(rates=rates, _counted=counted, _outcomes=outcomes, _prior=_plain_prior(prior))

    def _like(self, counted: OutcomeCounts, prior: PriorLike) -> "RateComparison":
        keys = self._arms.keys
        return RateComparison(counted, keys, self._outcomes, self.control, prior, self.rope)

    def update(self, data: object) -> "RateComparison":
        """The comparison after more rows, in the same columns. They may bring new arms."""
        counted = tally(data, self._arms.keys, self._outcomes, earlier=self._counted)
        return self._like(counted, self._prior)

    def with_prior(self, prior: PriorLike) -> "RateComparison":
        """The same counts under another prior."""
        return self._like(self._counted, prior)

    @property
    def rows_used(self) -> int:
        """How many rows were counted, over all updates."""
        return self._counted.rows_used

    @property
    def rows_left_out(self) -> int:
        """How many rows had a missing arm, segment or outcome."""
        return self._counted.rows_left_out

    def _find_best(self, rates: BetaBinomial) -> dict[Hashable, BestRate]:
        theta, segments = _theta(rates), self._arms.segments
        return {name: BestRate(theta.a[rows], theta.b[rows]) for name, rows in segments.items()}

    @cached_property
    def _best(self) -> dict[Hashable, BestRate]:
        return self._find_best(self.rates)

    @cached_property
    def _posterior(self) -> Posterior:
        posterior, (arms, controls) = self.rates.exact(), self._arms.pairs
        theta, derived = _theta(self.rates), {}
        if len(arms):
            coords = {"group": tuple(theta.coords["group"][row] for row in arms)}
            dists = np.arange(len(arms)), theta.take(arms), theta.take(controls)
            for name, relative in (("lift", False), ("relative_lift", True)):
                lift = Lift(*dists, relative, coords=coords, error=1e-6)
                derived[name] = Derived(lift, partial(_lifts, arms, controls, relative))
        for segment, rows in self._arms.segments.items():
            where, best = "" if segment is None else f" in {segment}", self._best[segment]
            which = Discrete(tuple(self._arms.names[rows]), best.p_best.clip(1e-300))
            derived[f"best{where}"] = Derived(which, partial(_across, np.argmax, rows))
            derived[f"highest_rate{where}"] = Derived(best.rate(), partial(_across, np.max, rows))
        return replace(posterior, derived=derived)

    def exact(self) -> Posterior:
        """The posterior of `theta`, `lift`, `relative_lift`, `best` and `highest_rate`.

        With segments, the last two are named as in "best in Europe".
        """
        return self._posterior

    def to_pymc(self) -> "pm.Model":
        return self.rates.to_pymc()

    def _chances(self, rates: BetaBinomial) -> pd.DataFrame:
        """The columns about who is ahead, under our own `rates` or those of another prior."""
        theta = _theta(rates)
        p_best, p_beats, loss = np.full((3, theta.size), np.nan)
        for segment, best in (
            self._best if rates is self.rates else self._find_best(rates)
        ).items():
            rows = self._arms.segments[segment]
            p_best[rows], loss[rows] = best.p_best, best.expected_loss
        for pair in np.transpose(self._arms.pairs):
            p_beats[pair[0]] = BestRate(theta.a[pair], theta.b[pair]).p_best[0]
        columns = {"p_best": p_best, "p_beats_control": p_beats, "expected_loss": loss}
        return pd.DataFrame(columns, self._arms.index)

    def summary(self, prob: float = 0.95) -> pd.DataFrame:
        """A row for each arm, with HDIs that hold `prob`.

        Returns
        -------
        DataFrame
            `successes` and `trials`; the rate's `mean`, `hdi_low` and `hdi_high`; `p_best`,
            `p_beats_control` and `expected_loss`; `lift`, a mean, and `relative_lift`, a median,
            each with its `_low` and `_high`; and with a `rope`, `p_equivalent`.
        """
        if as_share(prob, "prob") not in self._summaries:
            self._summaries[prob] = self._summary(prob)
        return self._summaries[prob].copy()

    def _summary(self, prob: float) -> pd.DataFrame:
        posterior, rates = self.exact(), self.rates
        low, high = posterior["theta"].hdi(prob)
        columns = {"successes": rates.successes.astype(int), "trials": rates.trials.astype(int)}
        columns |= {"mean": posterior["theta"].mean(), "hdi_low": low, "hdi_high": high}
        table = pd.DataFrame(columns, self._arms.index).join(self._chances(rates))
        table = table.join(self._arms.lifts(posterior, self.rope, prob))
        table.attrs = {"interval": f"{level(prob)} HDI", "prior": posterior.prior, "method": METHOD}
        table.attrs["control"] = self.control
        table.attrs.update(rows_used=self.rows_used, rows_left_out=self.rows_left_out)
        return table

    def sensitivity(self, priors: Mapping[str, PriorLike] | None = None) -> pd.DataFrame:
        """The chances and the expected loss under this prior and under others.

        Parameters
        ----------
        priors : dict, optional
            Priors by name. By default Beta(1, 1), Beta(½, ½) and Beta(2, 2).
        """
        return under_priors(self.rates, priors, self._chances)

    def as_table(self, most_rows: int = MOST_ROWS, prob: float = 0.95) -> TextTable:
        """The summary as it is printed, cut short after `most_rows`."""
        return content.table(self.summary(prob), self.rope, self._counted.describe(), most_rows)

    def report_content(self, prob: float) -> Content:
        summary, data = self.summary(prob), self._counted.describe()
        return content.report(summary, self.rope, data, self.sensitivity, self.plot(prob), prob)

    def plot(self, prob: float = 0.95) -> "Figure":
        """Each arm's rate, and each lift over the control."""
        from bayesppl.families.experiments.plots import plot_arms

        lift = cast(Lift, self.exact()["lift"]) if "lift" in self.exact().derived else None
        return plot_arms(_theta(self.rates), lift, self.control, self.rope, prob)

    def __getstate__(self) -> State:
        """`columns`: the names given as `arm`, `by` (a list), `outcome`, `successes` and `trials`.
        `groups`: a tuple (segment, arm) or (arm,) for each entry of the arrays `successes` and
        `trials`. `success`, `control` and `rope`: as in `compare_rates`. `prior`: (a, b), each a
        float, a list or a dict by label. `rows_used` and `rows_left_out`. `failures`: the outcomes
        that were taken as failures beside a named success.
        """
        outcomes, (*by, arm) = asdict(self._outcomes), self._arms.keys
        return {
            "success": outcomes.pop("success"),
            "columns": {"arm": arm, "by": by, **outcomes},
            "groups": self._arms.groups,
            "successes": self.rates.successes,
            "trials": self.rates.trials,
            "control": self.control,
            "rope": self.rope,
            "prior": _plain_prior(self._prior),
            "rows_used": self.rows_used,
            "rows_left_out": self.rows_left_out,
            "failures": self._counted.failures,
        }

    def __setstate__(self, state: State) -> None:
        columns = dict(state["columns"])
        keys = (*columns.pop("by"), columns.pop("arm"))
        outcomes = Outcomes(**columns, success=state["success"])
        totals, coords = restore(
            {x: state[x] for x in ("successes", "trials")}, group=state["groups"]
        )
        groups, names = coords["group"], [*keys, *outcomes.columns]
        if len(set(names)) < len(names) or len(keys) > 2:
            raise BayesPPLError(f"The columns {names} do not fit their roles.")
        if any(not isinstance(group, tuple) or len(group) != len(keys) for group in groups):
            raise BayesPPLError(f"Each group needs a label for each of {keys}.")
        used, left_out = (as_size(state[x], x, least=0) for x in ("rows_used", "rows_left_out"))
        counts = dict(zip(state["groups"], zip(*totals, strict=True), strict=True))
        counted = OutcomeCounts(counts, used, left_out, tuple(state["failures"]))
        control, prior, rope = state["control"], state["prior"], state["rope"]
        RateComparison.__init__(self, counted, keys, outcomes, control, prior, rope)


def _theta(rates: BetaBinomial) -> Beta:
    return cast(Beta, rates.exact()["theta"])


def _plain_prior(prior: PriorLike) -> PriorLike:
    """A private copy of (a, b): each a float, which serves any new arm too, a list or a dict."""
    parts = []
    for name, part in prior_parts(prior, ("a", "b")).items():
        labels, values = labels_of(part, name), numbers_of(part, name).tolist()
        parts.append(dict(zip(labels, values, strict=True)) if labels else values)
    return tuple(parts)


def _lifts(arms: Array, controls: Array, relative: bool, draws: Draws) -> Array:
    arm, control = draws["theta"][..., arms], draws["theta"][..., controls]
    return arm / control - 1 if relative else arm - control


def _across(reduce: Callable[..., Array], rows: list[int], draws: Draws) -> Array:
    return reduce(draws["theta"][..., rows], axis=-1)
