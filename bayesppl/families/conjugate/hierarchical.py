"""Rates that borrow strength from one another."""

from functools import cached_property
from typing import TYPE_CHECKING, Any

import numpy as np

from bayesppl.core.errors import BayesPPLError, unknown
from bayesppl.distributions.findings import finding
from bayesppl.distributions.posterior import Posterior
from bayesppl.families.conjugate.beta_binomial import Trials
from bayesppl.families.conjugate.pooling import SPREAD_LOG_SD, SPREAD_MEDIAN, Pooled
from bayesppl.families.groups import align
from bayesppl.presentation.content import Content
from bayesppl.presentation.numbers import percent
from bayesppl.storage.state import State
from bayesppl.tables.group_labels import labels_as_given

if TYPE_CHECKING:
    from matplotlib.figure import Figure

HYPERPRIORS = {
    "default": "a uniform population mean, and a log-normal sd between groups in log odds "
    f"(median {SPREAD_MEDIAN}, log sd {SPREAD_LOG_SD})",
    "textbook": "p(α, β) ∝ (α + β)^(−5/2)",
}


class HierarchicalBetaBinomial(Trials):
    """Each group's theta ~ Beta(α, β), with α and β learned from all the groups.

    The posterior has `theta`, `population_mean` α / (α + β), and `concentration` α + β.
    `hyperprior="textbook"` is the improper (α + β)^(−5/2) of Bayesian Data Analysis.
    """

    hyperprior: str

    def __init__(
        self, successes: Any, trials: Any, hyperprior: str = "default", *, groups: Any = None
    ) -> None:
        (successes, trials), coords = align({"successes": successes, "trials": trials}, groups)
        self._check(successes, trials, coords)
        if successes.ndim != 1:
            raise BayesPPLError(f"Pooling needs a list of groups, not the shape {successes.shape}.")
        if hyperprior not in HYPERPRIORS:
            raise unknown("hyperprior", hyperprior, HYPERPRIORS)
        if hyperprior == "textbook" and not np.any((successes > 0) & (successes < trials)):
            raise BayesPPLError(
                "The textbook hyperprior leaves the posterior improper unless a group has both a "
                "success and a failure. Use the default."
            )
        self._set(_totals=(successes, trials), coords=coords, hyperprior=hyperprior)

    def update(self, successes: Any, trials: Any) -> "HierarchicalBetaBinomial":
        """The model after more trials. Labelled groups may be any of the old ones, or new."""
        more = self._added(successes, trials)
        with labels_as_given():
            return type(self)(*more._totals, self.hyperprior, groups=more.coords.get("group"))

    @cached_property
    def _posterior(self) -> Posterior:
        part = Pooled(*self._totals, self.coords, self.hyperprior == "textbook")
        return Posterior((part,), HYPERPRIORS[self.hyperprior])

    def exact(self) -> Posterior:
        return self._posterior

    def to_pymc(self) -> Any:
        from bayesppl.families.conjugate.builder import pooled_model

        spread = None if self.hyperprior == "textbook" else (SPREAD_MEDIAN, SPREAD_LOG_SD)
        return pooled_model(*self._totals, self.coords, spread)

    def plot(self, prob: float = 0.95) -> "Figure":
        """How far pooling moves each group's rate."""
        from bayesppl.families.conjugate.plots import plot_shrinkage

        posterior = self.exact()
        names = self.coords.get("group", range(len(self.trials)))
        centre = posterior["population_mean"].mean()
        return plot_shrinkage(list(names), *self._totals, posterior["theta"], centre, prob)

    def report_content(self, prob: float) -> Content:
        """What `report` says about it."""
        content, posterior = super().report_content(prob), self.exact()
        content.title, content.facts["Data"] = "Pooled rates", self._counts_text()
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
        with labels_as_given():
            HierarchicalBetaBinomial.__init__(
                self, *self._totals, state["hyperprior"], groups=state["groups"]
            )

    def __repr__(self) -> str:
        return f"HierarchicalBetaBinomial({self._counts_text()}, {self.hyperprior} hyperprior)"
