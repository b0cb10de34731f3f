"""Rates of success: the Beta-Binomial."""

from collections.abc import Callable, Mapping
from typing import TYPE_CHECKING, Self, cast

import numpy as np

from bayesppl.analytic.conjugacy.beta import BetaUpdate
from bayesppl.analytic.conjugacy.evidence import log_bayes_factor, pair
from bayesppl.core.inputs import Array, as_counts, as_share, require
from bayesppl.core.names import Coords
from bayesppl.distributions.base import plain
from bayesppl.distributions.beta import Beta
from bayesppl.distributions.findings import finding
from bayesppl.distributions.posterior import Posterior
from bayesppl.families.conjugate.grouped_counts import ConjugateCountModel, CountModel, Totals
from bayesppl.families.groups import ByGroup, Groups, PriorLike
from bayesppl.presentation.content import Content, frame_table
from bayesppl.presentation.numbers import level, percent
from bayesppl.tables.group_labels import labels_as_given

if TYPE_CHECKING:
    import pandas as pd
    import pymc as pm
    from scipy.stats.distributions import rv_frozen

OTHER_PRIORS = {"uniform": (1, 1), "Jeffreys": (0.5, 0.5), "wary of extremes": (2, 2)}


class BinomialModel(CountModel):
    """A model of successes out of trials."""

    _names = ("successes", "trials")

    @staticmethod
    def _check(totals: Totals, coords: Coords) -> None:
        successes = as_counts(totals.counts, "successes", coords)
        trials = as_counts(totals.out_of, "trials", coords)
        if np.any(above := successes > trials):
            most = f"at most the {trials.flat[np.argmax(above)]:.0f} trials"
            require(~above, successes, "successes", most, coords)

    @property
    def successes(self) -> Array:
        """Each group's successes, over all updates."""
        return self._totals.counts

    @property
    def trials(self) -> Array:
        """Each group's trials, over all updates."""
        return self._totals.out_of

    def update(self, successes: ByGroup, trials: ByGroup) -> Self:
        """The model after more trials. Labelled groups may be any of the old ones, or new."""
        return self._updated(successes, trials)


class BetaBinomial(BinomialModel, ConjugateCountModel):
    """theta ~ Beta(a, b), and successes ~ Binomial(trials, theta), for each group on its own.

    Parameters
    ----------
    successes, trials : int, array, dict or Series
        One count, or one for each group. Labelled inputs are matched by label.
    prior : (a, b) or Beta
        Each of `a` and `b` is one number, or one for each group.
    groups : list, optional
        Labels for plain arrays.

    Examples
    --------
    >>> import bayesppl as bp
    >>> bp.BetaBinomial(8, 10, prior=(20, 20)).update(9, 10).exact()["theta"]
    Beta(37, 23)
    >>> wards = bp.BetaBinomial({"north": 0, "south": 18}, {"north": 20, "south": 148})
    >>> wards.exact()["theta"]["north"].hdi(0.95)
    (0.0, 0.1329...)
    """

    _family, _variable = Beta, "theta"

    def __init__(
        self,
        successes: ByGroup = 0,
        trials: ByGroup = 0,
        prior: PriorLike = (1, 1),
        *,
        groups: Groups = None,
    ) -> None:
        super().__init__({"successes": successes, "trials": trials}, prior, groups)

    @property
    def _outcomes(self) -> tuple[Array, Array]:
        return self.successes, self.trials - self.successes

    def exact(self) -> Posterior:
        """The posterior of `theta`: Beta(a + successes, b + failures)."""
        part = BetaUpdate("theta", self._prior_values, self._outcomes, self.coords, counted=True)
        return Posterior((part,), self._prior_text)

    def to_pymc(self) -> "pm.Model":
        from bayesppl.families.conjugate.builder import binomial_model

        return binomial_model(self._prior_values, self.successes, self.trials, self.coords)

    def _likelihood(self) -> Beta:
        return Beta(self.successes + 1, self.trials - self.successes + 1)

    def predictive(self, trials: ByGroup = 1) -> "rv_frozen":
        """The successes in `trials` further trials, as a frozen `scipy.stats` distribution."""
        from bayesppl.families.conjugate.predictive import beta_binomial

        further = as_counts(self._by_group(trials, "trials"), "trials").astype(np.int64)
        theta = cast(Beta, self.exact()["theta"])
        return beta_binomial(further, theta.a, theta.b)

    def bayes_factor(self, value: float) -> float | Array:
        """How many times likelier the data are under the prior than under theta = `value`."""
        prior, counts = pair(*self._prior_values), pair(*self._outcomes)
        logs = log_bayes_factor(prior, counts, as_share(value, "value"))
        with np.errstate(over="ignore"):
            return plain(np.exp(logs))

    def frequentist(self, prob: float = 0.95) -> "pd.DataFrame":
        """For comparison: the maximum-likelihood estimate and the Clopper–Pearson interval."""
        import pandas as pd

        hits, misses = map(np.ravel, self._outcomes)
        tail = (1 - as_share(prob, "prob")) / 2
        columns = {
            "estimate": hits / np.where(hits + misses, hits + misses, np.nan),
            "ci_low": np.where(hits, Beta(hits.clip(1), misses + 1).ppf(tail), 0),
            "ci_high": np.where(misses, Beta(hits + 1, misses.clip(1)).ppf(1 - tail), 1),
        }
        table = pd.DataFrame(columns, self.prior.names("theta"))
        table.attrs = {"interval": f"{level(prob)} Clopper–Pearson confidence interval"}
        return table

    def with_prior(self, prior: PriorLike) -> "BetaBinomial":
        """The same totals under another prior."""
        with labels_as_given():
            return BetaBinomial(self.successes, self.trials, prior, groups=self.coords.get("group"))

    def sensitivity(
        self, priors: Mapping[str, PriorLike] | None = None, prob: float = 0.95
    ) -> "pd.DataFrame":
        """The posterior's summary under this model's prior and under others.

        Parameters
        ----------
        priors : dict, optional
            Priors by name. By default Beta(1, 1), Beta(½, ½) and Beta(2, 2).
        prob : float
            The probability in each HDI.
        """
        return under_priors(self, priors, lambda model: model.exact().summary(prob))

    def report_content(self, prob: float) -> Content:
        content = super().report_content(prob)
        content.title, content.facts["Data"] = "Rates", self._data_text()
        content.findings = [finding("The rate", self.exact()["theta"], prob, percent)]
        if self.trials.size <= 10:
            title = f"Under other priors, with {level(prob)} HDIs"
            content.tables.append(frame_table(title, self.sensitivity(prob=prob)))
        return content


def under_priors(
    model: BetaBinomial,
    priors: Mapping[str, PriorLike] | None,
    summarise: Callable[[BetaBinomial], "pd.DataFrame"],
) -> "pd.DataFrame":
    """One table of summaries: the model's own, then those under `priors` or the usual ones."""
    import pandas as pd

    given = model.exact().prior
    models = {f"as given: {given}": model}
    for name, prior in (OTHER_PRIORS if priors is None else priors).items():
        other = model.with_prior(prior)
        if (text := other.exact().prior) != given or priors is not None:
            models[f"{name}: {text}"] = other
    return pd.concat({name: summarise(other) for name, other in models.items()}, names=["prior"])
