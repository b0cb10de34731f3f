"""Rates of success: the Beta-Binomial."""

from collections.abc import Mapping
from typing import TYPE_CHECKING, Any, Self

import numpy as np

from bayesppl.analytic.conjugacy.beta import BetaUpdate
from bayesppl.analytic.conjugacy.evidence import log_bayes_factor, pair
from bayesppl.core.inputs import Array, Coords, as_counts, as_share, require
from bayesppl.distributions.base import plain
from bayesppl.distributions.beta import Beta
from bayesppl.distributions.findings import finding
from bayesppl.distributions.posterior import Posterior
from bayesppl.families.conjugate.grouped_counts import Conjugate, Counting
from bayesppl.families.groups import align
from bayesppl.presentation.content import Content, frame_table
from bayesppl.presentation.numbers import level, percent
from bayesppl.tables.group_labels import labels_as_given

if TYPE_CHECKING:
    import pandas as pd

OTHER_PRIORS = {"uniform": (1, 1), "Jeffreys": (0.5, 0.5), "wary of extremes": (2, 2)}


class Trials(Counting):
    _names = ("successes", "trials")

    @staticmethod
    def _check(successes: Array, trials: Array, coords: Coords) -> None:
        as_counts(successes, "successes", coords)
        as_counts(trials, "trials", coords)
        if np.any(above := successes > trials):
            most = f"at most the {trials.flat[np.argmax(above)]:.0f} trials"
            require(~above, successes, "successes", most, coords)

    @property
    def successes(self) -> Array:
        return self._totals[0]

    @property
    def trials(self) -> Array:
        return self._totals[1]

    def update(self, successes: Any, trials: Any) -> Self:
        """The model after more trials. Labelled groups may be any of the old ones, or new."""
        return self._added(successes, trials)


class BetaBinomial(Trials, Conjugate):
    """theta ~ Beta(a, b), and successes ~ Binomial(trials, theta), for each group on its own.

    Counts and the prior's `(a, b)` are scalars, arrays, or labelled by a dict or a Series.
    `groups` labels plain arrays.
    """

    _distribution, _variable = Beta, "theta"

    def __init__(
        self, successes: Any = 0, trials: Any = 0, prior: Any = (1, 1), *, groups: Any = None
    ) -> None:
        super().__init__(successes, trials, prior, groups)

    def exact(self) -> Posterior:
        a, b, (hits, tries) = self.prior.a, self.prior.b, self._totals
        part = BetaUpdate("theta", (a, b), (hits, tries - hits), self.coords, counted=True)
        return Posterior((part,), self._prior_text)

    def to_pymc(self) -> Any:
        from bayesppl.families.conjugate.builder import add_binomial
        from bayesppl.pymc_graph.building import new_model

        with new_model() as model:
            add_binomial("theta", self._prior_values, self.successes, self.trials, self.coords)
        return model

    def _likelihood(self) -> Beta:
        return Beta(self.successes + 1, self.trials - self.successes + 1)

    def predictive(self, trials: Any = 1) -> Any:
        """The distribution of the successes in `trials` further trials, as a frozen `scipy.stats` distribution."""
        from bayesppl.families.conjugate.predictive import beta_binomial

        dist = self.exact()["theta"]
        with labels_as_given():
            (trials, _), _ = align(
                {"trials": trials, "the model": dist.a}, self.coords.get("group")
            )
        return beta_binomial(as_counts(trials, "trials").astype(np.int64), dist.a, dist.b)

    def bayes_factor(self, value: float) -> Any:
        """How many times likelier the data are under the prior than under theta = `value`."""
        counts = pair(self.successes, self.trials - self.successes)
        logs = log_bayes_factor(pair(*self._prior_values), counts, as_share(value, "value"))
        with np.errstate(over="ignore"):
            return plain(np.exp(logs))

    def frequentist(self, prob: float = 0.95) -> "pd.DataFrame":
        """For comparison: the maximum-likelihood estimate and the Clopper–Pearson interval."""
        import pandas as pd

        hits, misses = np.ravel(self.successes), np.ravel(self.trials - self.successes)
        tail = (1 - as_share(prob, "prob")) / 2
        columns = {
            "estimate": hits / np.where(hits + misses, hits + misses, np.nan),
            "ci_low": np.where(hits, Beta(hits.clip(1), misses + 1).ppf(tail), 0),
            "ci_high": np.where(misses, Beta(hits + 1, misses.clip(1)).ppf(1 - tail), 1),
        }
        table = pd.DataFrame(columns, self.prior.names("theta"))
        table.attrs = {"interval": f"{level(prob)} Clopper–Pearson confidence interval"}
        return table

    def report_content(self, prob: float) -> Content:
        """What `report` says about it."""
        content = super().report_content(prob)
        content.title, content.facts["Data"] = "Rates", self._counts_text()
        content.findings = [finding("The rate", self.exact()["theta"], prob, percent)]
        if self.trials.size <= 10:
            title = f"Under other priors, with {level(prob)} HDIs"
            content.tables.append(frame_table(title, self.sensitivity(prob=prob)))
        return content

    def with_prior(self, prior: Any) -> "BetaBinomial":
        with labels_as_given():
            return BetaBinomial(*self._totals, prior, groups=self.coords.get("group"))

    def sensitivity(
        self, priors: Mapping[str, Any] | None = None, prob: float = 0.95
    ) -> "pd.DataFrame":
        """The summary under this model's prior and under others, by name."""
        return under_priors(self, priors, lambda model: model.exact().summary(prob))


def under_priors(model: Any, priors: Mapping[str, Any] | None, summarise: Any) -> "pd.DataFrame":
    import pandas as pd

    models = {f"as given: {model._prior_text}": model}
    for name, prior in (OTHER_PRIORS if priors is None else priors).items():
        other = model.with_prior(prior)
        if priors is not None or other._prior_text != model._prior_text:
            models[f"{name}: {other._prior_text}"] = other
    return pd.concat({name: summarise(other) for name, other in models.items()}, names=["prior"])
