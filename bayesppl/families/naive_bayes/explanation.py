"""What a prediction rests on: each feature's weight of evidence."""

from collections.abc import Hashable
from dataclasses import dataclass
from typing import TYPE_CHECKING

import numpy as np
import pandas as pd

from bayesppl.core.errors import BayesPPLError, unknown
from bayesppl.families.naive_bayes.features import Features
from bayesppl.families.naive_bayes.fitted import FittedModel
from bayesppl.presentation.content import REPORT_ROWS, Content
from bayesppl.presentation.numbers import number
from bayesppl.presentation.tables import MOST_ROWS, Tabular, TextTable

if TYPE_CHECKING:
    from matplotlib.figure import Figure


@dataclass(frozen=True, eq=False, repr=False)
class WeightsOfEvidence(Tabular):
    """The log odds of one class against another, as the prior's and each feature's share.

    `NaiveBayes.explain` returns it. All logs are natural.

    Attributes
    ----------
    label, against : hashable
        The classes. A positive weight favours `label`.
    prior : float
        The log odds before any feature is seen.
    weights : pandas.Series
        The log likelihood ratio of each feature that counts, the largest in size first.
    estimate : {"plugin", "predictive"}
        The estimate that scored the row.

    Examples
    --------
    >>> import bayesppl as bp
    >>> clf = bp.MultinomialNB().fit({"lunch": [3, 1], "prize": [1, 3]}, ["ham", "spam"])
    >>> why = clf.explain({"lunch": 1, "prize": 3})
    >>> why.label, why.weights.round(2).to_dict()
    ('spam', {'prize': 2.08, 'lunch': -0.69})
    """

    label: Hashable
    against: Hashable
    prior: float
    weights: pd.Series
    estimate: str

    @property
    def log_odds(self) -> float:
        """The prior's share and all the weights, summed."""
        return self.prior + float(self.weights.sum())

    def as_table(self, most_rows: int = MOST_ROWS) -> TextTable:
        """The table that is printed, with at most `most_rows` features."""
        shown = [("(prior)", self.prior), *self.weights.head(most_rows).items()]
        title = f"Weight of evidence for {self.label} against {self.against}"
        rows = [[str(name), f"{weight:+.3f}"] for name, weight in shown]
        note = f"In all: {number(self.log_odds)}, by the {self.estimate} estimate."
        return TextTable(title, ["", "log odds"], rows, [note], len(self.weights) + 1 - len(shown))

    def report_content(self, prob: float) -> Content:
        """What `report` says about it."""
        table = self.as_table(REPORT_ROWS)
        return Content(table.title, [], [table], [("", self.plot())])

    def plot(self, most: int = 15) -> "Figure":
        """A bar for the prior, one for each of the `most` largest weights, and one for the rest."""
        from bayesppl.families.naive_bayes.plots import plot_weights

        shown = [("(prior)", self.prior), *self.weights.head(most).items()]
        if len(self.weights) > most:
            shown.append((f"({len(self.weights) - most:,} more)", self.weights.iloc[most:].sum()))
        return plot_weights(shown, self.label, self.against)


def explain_row(
    model: FittedModel, x: Features, estimate: str, label: Hashable, against: Hashable
) -> WeightsOfEvidence:
    """A class that is None is the most probable one that is not the other."""
    classes, predictive = model.class_coords["class"], estimate == "predictive"
    if len(x) != 1 or len(classes) < 2:
        sizes = f"{len(x)} and {len(classes)}"
        raise BayesPPLError(f"explain needs one row and two classes, not {sizes}.")
    encoded = model.encode(x)
    ranked = [classes[i] for i in np.argsort(-model.scores(encoded, predictive)[0], kind="stable")]
    label = next(c for c in ranked if c != against) if label is None else label
    against = next(c for c in ranked if c != label) if against is None else against
    if strangers := [given for given in (label, against) if given not in classes]:
        raise unknown("class", strangers[0], classes)
    one, other, names, ratios = classes.index(label), classes.index(against), [], []
    for likelihood, row in zip(model.likelihoods, encoded, strict=True):
        features, scores = likelihood.scores_by_feature(row, predictive)
        names += features
        ratios.append(scores[one] - scores[other])
    index, prior = pd.Index(names, name="feature", dtype=object), model.log_shares[predictive]
    weights = pd.Series(np.concatenate(ratios), index, name="weight")
    weights = weights.sort_values(key=np.abs, ascending=False, kind="stable")
    return WeightsOfEvidence(label, against, float(prior[one] - prior[other]), weights, estimate)
