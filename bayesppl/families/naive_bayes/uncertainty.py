"""How sure a prediction is, and what it rests on."""

from collections.abc import Hashable, Sequence
from dataclasses import dataclass, replace
from functools import partial
from typing import TYPE_CHECKING, Any

import numpy as np
import pandas as pd
from scipy import special

from bayesppl.core.errors import BayesPPLError, TooLarge, unknown
from bayesppl.core.inputs import Array
from bayesppl.core.memory import check_memory
from bayesppl.distributions.empirical import Empirical
from bayesppl.distributions.parts import Derived, Draws
from bayesppl.distributions.posterior import Posterior
from bayesppl.families.naive_bayes.features import Features
from bayesppl.families.naive_bayes.fitted import Fitted, rows_of
from bayesppl.presentation.content import REPORT_ROWS, Content
from bayesppl.presentation.numbers import number
from bayesppl.presentation.tables import MOST_ROWS, Tabular, TextTable

if TYPE_CHECKING:
    from matplotlib.figure import Figure

BATCH_VALUES = 2**22  # parameters drawn at a time
KEPT_VALUES = 2**23  # draws of class scores held at a time
REFERENCE_DRAWS = 8000
MOST_CHECKED_ROWS = 1000


def _scores(fitted: Fitted, encoded: Sequence[Any], draws: Draws, lead: int = 1) -> Array:
    """The class scores under each draw, which has `lead` leading axes."""
    shape = next(iter(draws.values())).shape[:lead]
    flat = {name: x.reshape(-1, *x.shape[lead:]) for name, x in draws.items()}
    count = int(np.prod(shape))
    step = max(BATCH_VALUES // sum(x[0].size for x in flat.values()), 1)
    batches = ({name: x[i : i + step] for name, x in flat.items()} for i in range(0, count, step))
    scores = np.concatenate([fitted.scores_given(batch, encoded) for batch in batches])
    return scores.reshape(*shape, *scores.shape[1:])


def _drawn_scores(fitted: Fitted, encoded: Sequence[Any], size: int, seed: int) -> Array:
    posterior, rng = fitted.posterior(), np.random.default_rng(seed)
    step = max(BATCH_VALUES // sum(dist.size for _, dist in posterior.items()), 1)
    batches = (posterior.draw(min(step, size - start), rng) for start in range(0, size, step))
    return np.concatenate([_scores(fitted, encoded, batch) for batch in batches])


def class_intervals(fitted: Fitted, x: Features, prob: float, draws: int, seed: int) -> Array:
    """The mean and the HDI's ends of each class probability, shaped (row, class, 3)."""
    classes = len(fitted.class_counts)
    check_memory(8 * 3 * len(x) * classes, f"Intervals for {len(x):,} rows and {classes:,} classes")
    check_memory(8 * 4 * draws * classes, f"{draws:,} draws for {classes:,} classes")
    step, found = max(KEPT_VALUES // (draws * classes), 1), np.empty((len(x), classes, 3))
    inside, all_rows = int(np.ceil(prob * draws)), fitted.read(x)
    for start in range(0, len(x), step):  # under the same seed, so all rows share the draws
        encoded = rows_of(all_rows, slice(start, start + step))
        shares = special.softmax(_drawn_scores(fitted, encoded, draws, seed), axis=-1)
        shares = np.sort(np.moveaxis(shares, 0, -1))
        first = np.argmin(shares[..., inside - 1 :] - shares[..., : draws - inside + 1], -1)[
            ..., None
        ]
        ends = [np.take_along_axis(shares, at, -1)[..., 0] for at in (first, first + inside - 1)]
        found[start : start + step] = np.stack([shares.mean(axis=-1), *ends], axis=-1)
    return found


def _log_odds(scores: Array) -> Array:
    """Of each class against the rest. Unlike a probability, it never rounds to 0 or 1."""
    before, after = np.full((2, *scores.shape), -np.inf)
    before[..., 1:] = np.logaddexp.accumulate(scores[..., :-1], axis=-1)
    after[..., :-1] = np.logaddexp.accumulate(scores[..., :0:-1], axis=-1)[..., ::-1]
    return scores - np.logaddexp(before, after)


def with_class_odds(fitted: Fitted, x: Features) -> Posterior:
    """The posterior, with each row's class probabilities as further quantities to check.

    MCMC gives a probability for each draw, so it is compared with the same from exact draws. The
    predictive estimate is a ratio of expectations, which is another quantity.
    """
    if len(x) > MOST_CHECKED_ROWS:
        raise TooLarge(f"Got {len(x):,} rows to check; the limit is {MOST_CHECKED_ROWS:,}.")
    if (
        np.count_nonzero(fitted.shares(True)) < len(fitted.class_counts)
        or len(fitted.class_counts) < 2
    ):
        raise BayesPPLError("Checking rows needs two classes or more, none with a prior of 0.")
    odds_bytes = 8 * REFERENCE_DRAWS * len(x) * len(fitted.class_counts)
    check_memory(4 * odds_bytes, f"Checking the class probabilities of {len(x):,} rows")
    encoded = fitted.read(x)
    odds = np.concatenate(
        [
            _log_odds(part)
            for part in np.array_split(_drawn_scores(fitted, encoded, REFERENCE_DRAWS, 0), 80)
        ]
    )
    dist = Empirical.of(odds, {"row": tuple(range(len(x))), **fitted.class_coords})
    derived = Derived(dist, partial(_sampled_odds, fitted, encoded))
    note = f"class_log_odds is compared with {REFERENCE_DRAWS:,} exact draws, noise counted."
    return replace(fitted.posterior(), derived={"class_log_odds": derived}, notes=(note,))


def _sampled_odds(fitted: Fitted, encoded: Sequence[Any], draws: Draws) -> Array:
    return np.stack([_log_odds(chain) for chain in _scores(fitted, encoded, draws, lead=2)])


@dataclass(frozen=True, eq=False, repr=False)
class Weights(Tabular):
    """The log odds of `label` against `against`, as the prior's and each feature's share."""

    label: Hashable
    against: Hashable
    prior: float
    weights: pd.Series  # in natural logs, the largest in size first
    estimate: str

    @property
    def log_odds(self) -> float:
        return self.prior + float(self.weights.sum())

    def as_table(self, most_rows: int = MOST_ROWS) -> TextTable:
        shown = [("(prior)", self.prior), *self.weights.head(most_rows).items()]
        return TextTable(
            f"Weight of evidence for {self.label} against {self.against}",
            ["", "log odds"],
            [[str(name), f"{weight:+.3f}"] for name, weight in shown],
            [f"In all: {number(self.log_odds)}, by the {self.estimate} estimate."],
            len(self.weights) + 1 - len(shown),
        )

    def report_content(self, prob: float) -> Content:
        """What `report` says about it."""
        table = self.as_table(REPORT_ROWS)
        return Content(table.title, [], [table], [("", self.plot())])

    def plot(self, most: int = 15) -> "Figure":
        from bayesppl.families.naive_bayes.plots import plot_weights

        shown = [("(prior)", self.prior), *self.weights.head(most).items()]
        if len(self.weights) > most:
            shown.append((f"({len(self.weights) - most:,} more)", self.weights.iloc[most:].sum()))
        return plot_weights(shown, self.label, self.against)


def weigh(fitted: Fitted, x: Features, estimate: str, label: Any, against: Any) -> Weights:
    classes, predictive = fitted.class_coords["class"], estimate == "predictive"
    if len(x) != 1 or len(classes) < 2:
        raise BayesPPLError(
            f"explain needs one row and two classes, not {len(x)} and {len(classes)}."
        )
    encoded = fitted.read(x)
    ranked = [classes[i] for i in np.argsort(-fitted.scores(encoded, predictive)[0], kind="stable")]
    label = next(c for c in ranked if c != against) if label is None else label
    against = next(c for c in ranked if c != label) if against is None else against
    if strangers := [given for given in (label, against) if given not in classes]:
        raise unknown("class", strangers[0], classes)
    one, other = classes.index(label), classes.index(against)
    terms = [block.terms(x, predictive) for block, x in zip(fitted.blocks, encoded, strict=True)]
    names = pd.Index([name for found, _ in terms for name in found], name="feature", dtype=object)
    weights = pd.Series(np.concatenate([t[one] - t[other] for _, t in terms]), names, name="weight")
    prior = fitted.log_shares[predictive]
    weights = weights.sort_values(key=np.abs, ascending=False, kind="stable")
    return Weights(label, against, float(prior[one] - prior[other]), weights, estimate)
