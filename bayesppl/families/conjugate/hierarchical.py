"""Rates that borrow strength from one another: the hierarchical Beta-Binomial."""

from functools import cached_property
from typing import TYPE_CHECKING, Self

import numpy as np

from bayesppl.core.errors import BayesPPLError, unknown
from bayesppl.distributions.findings import finding
from bayesppl.distributions.posterior import Posterior
from bayesppl.families.conjugate.beta_binomial import BinomialModel
from bayesppl.families.conjugate.grouped_counts import Totals
from bayesppl.families.conjugate.pooling import SPREAD_LOG_SD, SPREAD_MEDIAN, Pooled
from bayesppl.families.groups import ByGroup, Groups, align
from bayesppl.presentation.content import Content
from bayesppl.presentation.numbers import percent
from bayesppl.storage.state import State
from bayesppl.tables.group_labels import labels_as_given

if TYPE_CHECKING:
    import pymc as pm
    from matplotlib.figure import Figure

HYPERPRIORS = {
    "default": "a uniform population mean, and a log-normal sd between groups in log odds "
    f"(median {SPREAD_MEDIAN}, log sd {SPREAD_LOG_SD})",
    "textbook": "p(α, β) ∝ (α + β)^(−5/2)",
}


class HierarchicalBetaBinomial(BinomialModel):
    """Each group's theta ~ Beta(α, β), with α and β learned from all the groups.

    Parameters
    ----------
    successes, trials : array, dict or Series
        A count for each group. Labelled inputs are matched by label.
    hyperprior : {"default", "textbook"}
        The default is proper: a uniform population mean, and a log-normal sd between groups in
        log odds. "textbook" is the improper (α + β)^(−5/2) of Bayesian Data Analysis.
    groups : list, optional
        Labels for plain arrays.

    Examples
    --------
    A group with no success in 9 trials is drawn towards the others.

    >>> import bayesppl as bp
    >>> pooled = bp.HierarchicalBetaBinomial([0, 61, 4, 22], [9, 540, 15, 310])
    >>> pooled.exact()["theta"].mean().round(2)
    array([0.09, 0.11, 0.14, 0.08])
    """

    hyperprior: str

    def __init__(
        self,
        successes: ByGroup,
        trials: ByGroup,
        hyperprior: str = "default",
        *,
        groups: Groups = None,
    ) -> None:
        totals, coords = align({"successes": successes, "trials": trials}, groups)
        self._set_totals(Totals(*totals), coords)
        self._set_hyperprior(hyperprior)

    def _set_hyperprior(self, hyperprior: str) -> None:
        successes, trials = self._totals
        if successes.ndim != 1:
            raise BayesPPLError(f"Pooling needs a list of groups, not the shape {successes.shape}.")
        if hyperprior not in HYPERPRIORS:
            raise unknown("hyperprior", hyperprior, HYPERPRIORS)
        if hyperprior == "textbook" and not np.any((successes > 0) & (successes < trials)):
            raise BayesPPLError(
                "The textbook hyperprior leaves the posterior improper unless a group has both a "
                "success and a failure. Use the default."
            )
        self._set(hyperprior=hyperprior)

    def _updated(self, counts: ByGroup, out_of: ByGroup) -> Self:
        more = super()._updated(counts, out_of)  # a copy, which may hold the old posterior
        groups = more.coords.get("group")
        with labels_as_given():
            return type(self)(more.successes, more.trials, self.hyperprior, groups=groups)

    @cached_property
    def _posterior(self) -> Posterior:
        part = Pooled(self.successes, self.trials, self.coords, self.hyperprior == "textbook")
        return Posterior((part,), HYPERPRIORS[self.hyperprior])

    def exact(self) -> Posterior:
        """By quadrature: `theta`, `population_mean` α / (α + β), and `concentration` α + β."""
        return self._posterior

    def to_pymc(self) -> "pm.Model":
        from bayesppl.families.conjugate.builder import pooled_model

        spread = None if self.hyperprior == "textbook" else (SPREAD_MEDIAN, SPREAD_LOG_SD)
        return pooled_model(self.successes, self.trials, self.coords, spread)

    def plot(self, prob: float = 0.95) -> "Figure":
        """How far pooling moves each group's rate."""
        from bayesppl.families.conjugate.plots import plot_shrinkage

        names = self.coords.get("group", range(len(self.trials)))
        return plot_shrinkage(names, self.successes, self.trials, self.exact(), prob)

    def report_content(self, prob: float) -> Content:
        content, posterior = super().report_content(prob), self.exact()
        content.title, content.facts["Data"] = "Pooled rates", self._data_text()
        content.findings = [
            finding("The mean rate of all groups", posterior["population_mean"], prob, percent),
            finding("The rate", posterior["theta"], prob, percent),
        ]
        content.figures = [("The posterior.", self.plot(prob))]
        return content

    def __getstate__(self) -> State:
        """`successes` and `trials` of each group, `groups` (labels, or None) and `hyperprior`."""
        return super().__getstate__() | {"hyperprior": self.hyperprior}

    def __setstate__(self, state: State) -> None:
        super().__setstate__(state)
        self._set_hyperprior(state["hyperprior"])

    def __repr__(self) -> str:
        return f"HierarchicalBetaBinomial({self._data_text()}, {self.hyperprior} hyperprior)"
