"""A/B/n tests on rates."""

from collections.abc import Hashable, Mapping
from dataclasses import asdict, replace
from functools import cached_property, partial
from typing import TYPE_CHECKING, Any

import numpy as np
import pandas as pd

from bayesppl.core.errors import BayesPPLError, TooLarge
from bayesppl.core.inputs import Array, as_finite, as_numbers, as_share, as_size
from bayesppl.distributions.base import Discrete, state_position
from bayesppl.distributions.parts import Derived, Draws
from bayesppl.distributions.posterior import Posterior
from bayesppl.families.conjugate.beta_binomial import BetaBinomial, under_priors
from bayesppl.families.experiments.content import findings
from bayesppl.families.experiments.contrasts import Contest, Lift
from bayesppl.families.groups import labels_of, prior_parts, restore
from bayesppl.families.model import Immutable, Model
from bayesppl.presentation.content import MOST_FINDINGS, REPORT_ROWS, Content, frame_table
from bayesppl.presentation.numbers import chance, level, number
from bayesppl.presentation.tables import MOST_ROWS, Tabular, TextTable
from bayesppl.storage.state import State
from bayesppl.tables.counting import tally
from bayesppl.tables.frames import ordered
from bayesppl.tables.group_labels import labels_as_given
from bayesppl.tables.outcomes import OutcomeCounts, Outcomes

if TYPE_CHECKING:
    from matplotlib.figure import Figure

MOST_ARMS = 20_000  # over all segments
METHOD = "closed form, and deterministic integration for the comparisons"


def compare_rates(
    data: Any,
    arm: str,
    outcome: str | None = None,
    *,
    successes: str | None = None,
    trials: str | None = None,
    success: Any = None,
    control: Hashable = None,
    by: str | None = None,
    prior: Any = (1, 1),
    rope: Any = None,
) -> "RateComparison":
    """Compare the rates of any number of arms, within each segment of `by` if that is given.

    `data` is a pandas, Polars, DuckDB or Dask table, with an `outcome` a row or with `successes`
    and `trials`. Higher is better. The control is by default the arm called "control", or else the
    first in sorted order. `rope` is the absolute lift, `r` or `(low, high)`, that counts as none.
    A row of totals, or labels that differ only in letter case, are refused: see `labels_as_given`.
    """
    keys = (arm,) if by is None else (by, arm)
    outcomes = Outcomes(outcome, successes, trials, success)
    return RateComparison(tally(data, keys, outcomes), keys, outcomes, control, prior, rope)


class RateComparison(Tabular, Immutable, Model):
    """The posterior has `theta`, `lift`, `relative_lift`, `best` and `highest_rate`."""

    rates: BetaBinomial
    control: Hashable
    rope: tuple[float, float] | None
    _index: pd.Index
    _tally: OutcomeCounts
    _keys: tuple[str, ...]
    _outcomes: Outcomes
    _prior: Any
    _summaries: dict[float, pd.DataFrame]

    def __init__(
        self,
        found: OutcomeCounts,
        keys: tuple[str, ...],
        outcomes: Outcomes,
        control: Any,
        prior: Any,
        rope: Any,
    ) -> None:
        if len(found.counts) > MOST_ARMS:
            raise TooLarge(
                f"{keys[-1]!r} gives {len(found.counts):,} arms; the limit is {MOST_ARMS:,}."
            )
        arms = ordered(key[-1] for key in found.counts)
        if len(arms) < 2:
            raise BayesPPLError(
                f"Comparing needs two arms, but {keys[-1]!r} holds only {arms[0]!r}."
            )
        if control is None:
            control = next((arm for arm in arms if str(arm).casefold() == "control"), arms[0])
        try:
            control = arms[state_position(arms, control, f"in {keys[-1]!r}")]
        except BayesPPLError as error:
            raise BayesPPLError(str(error).replace("Unknown state", "Unknown control")) from None
        if rope is not None:
            rope = as_finite(rope, "rope")
            rope = tuple((rope if rope.ndim else rope * [-1, 1]).tolist())
            if len(rope) != 2 or not rope[0] < rope[1]:
                raise BayesPPLError(
                    f"rope is {rope}, but must be a positive number or (low, high)."
                )
        rows = ordered(found.counts)
        labels = [row if len(keys) > 1 else row[0] for row in rows]
        hits, tries = np.transpose([found.counts[row] for row in rows])
        with labels_as_given():  # they were checked when the rows were counted
            rates = BetaBinomial(hits, tries, prior, groups=labels)
        self._set(
            rates=rates,
            _index=pd.Index(labels, tupleize_cols=len(keys) > 1).set_names(list(keys)),
        )
        self._set(control=control, rope=rope, _tally=found, _keys=keys, _outcomes=outcomes)
        self._set(_prior=_plain_prior(prior), _summaries={})

    def __getstate__(self) -> State:
        """`columns`: the names given as `arm`, `by` (a list), `outcome`, `successes` and `trials`.
        `groups`: a tuple (segment, arm) or (arm,) for each entry of the arrays `successes` and
        `trials`. `success`, `control` and `rope`: as in `compare_rates`. `prior`: (a, b), each a
        float, a list or a dict by label. `rows_used` and `rows_left_out`. `failures`: the outcomes
        that were taken as failures beside a named success.
        """
        counted, outcomes = self._tally, asdict(self._outcomes)
        successes, trials = np.transpose(list(counted.counts.values()))
        return {
            "success": outcomes.pop("success"),
            "columns": {"arm": self._keys[-1], "by": list(self._keys[:-1]), **outcomes},
            "groups": tuple(counted.counts),
            "successes": successes,
            "trials": trials,
            "control": self.control,
            "rope": self.rope,
            "prior": _plain_prior(self._prior),
            "rows_used": counted.rows_used,
            "rows_left_out": counted.rows_left_out,
            "failures": counted.failures,
        }

    def __setstate__(self, state: State) -> None:
        columns = dict(state["columns"])
        keys = (*columns.pop("by"), columns.pop("arm"))
        outcomes = Outcomes(**columns, success=state["success"])
        arrays, coords = restore(
            {x: state[x] for x in ("successes", "trials")}, group=state["groups"]
        )
        groups, names = coords["group"], [*keys, *outcomes.columns]
        if len(set(names)) < len(names) or len(keys) > 2:
            raise BayesPPLError(f"The columns {names} do not fit their roles.")
        if any(not isinstance(group, tuple) or len(group) != len(keys) for group in groups):
            raise BayesPPLError(f"Each group needs a label for each of {keys}.")
        rows = (as_size(state[name], name, least=0) for name in ("rows_used", "rows_left_out"))
        counts = dict(zip(groups, zip(*arrays, strict=True), strict=True))
        counted = OutcomeCounts(counts, next(rows), next(rows), tuple(state["failures"]))
        options = (state[name] for name in ("control", "prior", "rope"))
        RateComparison.__init__(self, counted, keys, outcomes, *options)

    def _like(self, found: OutcomeCounts, prior: Any) -> "RateComparison":
        return RateComparison(found, self._keys, self._outcomes, self.control, prior, self.rope)

    def update(self, data: Any) -> "RateComparison":
        """The comparison after more rows, in the same columns."""
        return self._like(tally(data, self._keys, self._outcomes, earlier=self._tally), self._prior)

    def with_prior(self, prior: Any) -> "RateComparison":
        return self._like(self._tally, prior)

    @property
    def rows_used(self) -> int:
        return self._tally.rows_used

    @property
    def rows_left_out(self) -> int:
        """For a blank arm, segment or outcome."""
        return self._tally.rows_left_out

    @property
    def _prior_text(self) -> str:
        return self.rates._prior_text

    @cached_property
    def _segments(self) -> dict[Hashable, list[int]]:
        segments: dict[Hashable, list[int]] = {}
        for row, label in enumerate(self._index):
            segments.setdefault(label[0] if len(self._keys) > 1 else None, []).append(row)
        return segments

    @cached_property
    def _pairs(self) -> Array:
        """The rows of the arms that have a control in their segment, and of that control."""
        arms = self._index.get_level_values(-1)
        pairs = [
            (row, base)
            for rows in self._segments.values()
            for base in rows
            if arms[base] == self.control
            for row in rows
            if row != base
        ]
        return np.array(pairs, dtype=int).reshape(-1, 2).T

    @cached_property
    def _contests(self) -> dict[Hashable, Contest]:
        theta = self.rates.exact()["theta"]
        return {
            name: Contest(theta.a[rows], theta.b[rows]) for name, rows in self._segments.items()
        }

    @cached_property
    def _posterior(self) -> Posterior:
        posterior, (arms, controls) = self.rates.exact(), self._pairs
        theta, derived = posterior["theta"], {}
        if len(arms):
            coords = {"group": tuple(theta.coords["group"][row] for row in arms)}
            dists = np.arange(len(arms)), theta.take(arms), theta.take(controls)
            for name, relative in (("lift", False), ("relative_lift", True)):
                lift = Lift(*dists, relative, coords=coords, error=1e-6)
                derived[name] = Derived(lift, partial(_lifts, arms, controls, relative))
        for segment, rows in self._segments.items():
            suffix, contest = "" if segment is None else f" in {segment}", self._contests[segment]
            best = Discrete(
                tuple(self._index.get_level_values(-1)[rows]), contest.p_best.clip(1e-300)
            )
            derived[f"best{suffix}"] = Derived(best, partial(_across, np.argmax, rows))
            derived[f"highest_rate{suffix}"] = Derived(
                contest.highest(), partial(_across, np.max, rows)
            )
        return replace(posterior, derived=derived)

    def exact(self) -> Posterior:
        return self._posterior

    def to_pymc(self) -> Any:
        return self.rates.to_pymc()

    def summary(self, prob: float = 0.95) -> pd.DataFrame:
        """A row for each arm. `lift` is a mean; `relative_lift`, which may have none, a median."""
        if as_share(prob, "prob") not in self._summaries:
            self._summaries[prob] = self._summary(prob)
        return self._summaries[prob].copy()

    def _chances(self) -> pd.DataFrame:
        theta, (arms, controls) = self.rates.exact()["theta"], self._pairs
        columns = {
            name: np.full(theta.size, np.nan)
            for name in ("p_best", "p_beats_control", "expected_loss")
        }
        for segment, rows in self._segments.items():
            columns["p_best"][rows] = self._contests[segment].p_best
            columns["expected_loss"][rows] = self._contests[segment].expected_loss
        for pair in zip(arms, controls, strict=True):
            columns["p_beats_control"][pair[0]] = Contest(
                theta.a[list(pair)], theta.b[list(pair)]
            ).p_best[0]
        return pd.DataFrame(columns, self._index)

    def _summary(self, prob: float) -> pd.DataFrame:
        posterior, arms = self.exact(), self._pairs[0]
        low, high = posterior["theta"].hdi(prob)
        counts = {
            "successes": self.rates.successes.astype(int),
            "trials": self.rates.trials.astype(int),
        }
        own = counts | {"mean": posterior["theta"].mean(), "hdi_low": low, "hdi_high": high}
        table = pd.DataFrame(own, self._index).join(self._chances())
        against = {}
        if len(arms):
            for name in ("lift", "relative_lift"):
                dist = posterior[name]
                against[name] = dist.median() if dist.relative else dist.mean()
                against[f"{name}_low"], against[f"{name}_high"] = dist.hdi(prob)
            if self.rope:
                against["p_equivalent"] = np.diff(
                    posterior["lift"].cdf(np.c_[list(self.rope)]), axis=0
                )[0]
        table = table.join(pd.DataFrame(against, self._index[arms]))
        table.attrs = {
            "interval": f"{level(prob)} HDI",
            "prior": self._prior_text,
            "method": METHOD,
            "control": self.control,
            "rows_used": self.rows_used,
            "rows_left_out": self.rows_left_out,
        }
        return table

    def sensitivity(self, priors: Mapping[str, Any] | None = None) -> pd.DataFrame:
        """The chances and the expected loss under this prior and under others, by name."""
        return under_priors(self, priors, RateComparison._chances)

    def as_table(self, most_rows: int = MOST_ROWS, prob: float = 0.95) -> TextTable:
        table, interval, rows = self.summary(prob), f"{level(prob)} HDI", []
        for label, r in table.head(most_rows).iterrows():
            lifts = [
                _with_interval(
                    r.get(name, np.nan), r.get(f"{name}_low"), r.get(f"{name}_high"), scale
                )
                for name, scale in (("lift", 1), ("relative_lift", 100))
            ]
            rows.append(
                [
                    ", ".join(map(str, label)) if isinstance(label, tuple) else str(label),
                    f"{r['successes']:,.0f} of {r['trials']:,.0f}",
                    _with_interval(r["mean"], r["hdi_low"], r["hdi_high"]),
                    *map(chance, (r["p_best"], r["p_beats_control"])),
                    number(r["expected_loss"], 10 * r["expected_loss"])
                    if r["expected_loss"] > 1e-12
                    else "<1e-12",
                    *lifts,
                    *([chance(r.get("p_equivalent", np.nan))] if self.rope else []),
                ]
            )
        header = [
            "",
            "successes",
            f"rate [{interval}]",
            "P(best)",
            "P(beats control)",
            "expected loss",
        ]
        header += [
            "lift",
            "relative lift, %",
            *([f"P(lift in {list(self.rope)})"] if self.rope else []),
        ]
        notes = [
            f"Control: {self.control}. Rate and lift are means; relative lift is a median.",
            f"Prior: {self._prior_text}. Method: {METHOD}. {self._tally.describe()}.",
        ]
        return TextTable(
            f"Rates by {' and '.join(map(str, self._keys))}",
            header,
            rows,
            notes,
            len(table) - len(rows),
        )

    def report_content(self, prob: float) -> Content:
        """What `report` says about it."""
        summary, tables = self.summary(prob), [self.as_table(REPORT_ROWS, prob)]
        if len(summary) <= 10:
            tables.append(frame_table("Under other priors", self.sensitivity()))
        return Content(
            f"Comparison of rates by {' and '.join(map(str, summary.index.names))}",
            findings(summary, self.control, prob)[: 3 * MOST_FINDINGS],
            tables,
            [("Each arm's rate, and the lift over the control.", self.plot(prob))],
            {"Prior": self._prior_text, "Method": METHOD, "Data": self._tally.describe()},
        )

    def plot(self, prob: float = 0.95) -> "Figure":
        """Each arm's rate, and each lift over the control."""
        from bayesppl.families.experiments.plots import plot_arms

        posterior = self.exact()
        lift = posterior["lift"] if "lift" in posterior.derived else None
        return plot_arms(posterior["theta"], lift, self.control, self.rope, prob)


def _plain_prior(prior: Any) -> tuple[Any, ...]:
    """A private copy of (a, b): each a float, which serves any new arm too, a list or a dict."""
    plain = []
    for name, part in prior_parts(prior, ("a", "b")).items():
        values = as_numbers(list(part.values()) if isinstance(part, Mapping) else part, name)
        labels = labels_of(part, name)
        plain.append(dict(zip(labels, values.tolist(), strict=True)) if labels else values.tolist())
    return tuple(plain)


def _with_interval(value: float, low: Any, high: Any, scale: float = 1) -> str:
    if np.isnan(value):
        return ""
    centre, low, high = (number(scale * x, scale * (high - low)) for x in (value, low, high))
    return f"{centre} [{low}, {high}]"


def _lifts(arms: Array, controls: Array, relative: bool, draws: Draws) -> Array:
    arm, control = draws["theta"][..., arms], draws["theta"][..., controls]
    return arm / control - 1 if relative else arm - control


def _across(reduce: Any, rows: list[int], draws: Draws) -> Array:
    return reduce(draws["theta"][..., rows], axis=-1)
