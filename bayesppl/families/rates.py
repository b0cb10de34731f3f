"""Rates of success: the Beta-Binomial."""

from typing import Any, Self

import numpy as np

from bayesppl.core.inputs import Array, Coords, as_counts, as_positive, frozen, require
from bayesppl.core.laws import Beta
from bayesppl.core.posterior import Posterior
from bayesppl.engines.conjugate import beta_update, log_choose
from bayesppl.families.groups import align, describe, prior_parts, unite, widened
from bayesppl.families.model import Immutable, Model


def check_trials(successes: Array, trials: Array, coords: Coords) -> None:
    as_counts(successes, "successes", coords)
    as_counts(trials, "trials", coords)
    if np.any(above := successes > trials):
        most = f"at most the {trials.flat[np.argmax(above)]:.0f} trials"
        require(~above, successes, "successes", most, coords)


class BetaBinomial(Immutable, Model):
    """theta ~ Beta(a, b), and successes ~ Binomial(trials, theta), for each group on its own.

    Counts and the prior's `(a, b)` are scalars, arrays, or labelled by a dict or a Series.
    `groups` labels plain arrays.
    """

    successes: Array
    trials: Array
    prior: Beta
    coords: Coords

    def __init__(
        self, successes: Any = 0, trials: Any = 0, prior: Any = (1, 1), *, groups: Any = None
    ) -> None:
        inputs = {"successes": successes, "trials": trials, **prior_parts(prior, ("a", "b"))}
        (successes, trials, a, b), coords = align(inputs, groups)
        check_trials(successes, trials, coords)
        a, b = as_positive(a, "the prior's a", coords), as_positive(b, "the prior's b", coords)
        self._set(successes=successes, trials=trials, coords=coords)
        self._set(prior=Beta(a, b, coords=coords))

    def update(self, successes: Any, trials: Any) -> Self:
        """The model after more trials. Labelled groups may be any of the old ones, or new."""
        (hits, tries), new = align({"successes": successes, "trials": trials})
        check_trials(hits, tries, new)
        coords, at = unite(self.coords, self.trials.shape, new, tries.shape)
        successes, trials = widened(self.successes, coords), widened(self.trials, coords)
        successes[at] += hits
        trials[at] += tries
        a, b = (widened(x, coords, None) for x in (self.prior.a, self.prior.b))
        return self._with(
            successes=frozen(successes),
            trials=frozen(trials),
            prior=Beta(a, b, coords=coords),
            coords=coords,
        )

    def exact(self) -> Posterior:
        a, b, hits, tries = self.prior.a, self.prior.b, self.successes, self.trials
        orderings = log_choose(tries, hits).sum()
        part = beta_update("theta", a, b, hits, tries - hits, self.coords, orderings)
        return Posterior((part,), describe("Beta", a, b))

    def predictive(self, trials: Any = 1) -> Any:
        """The law of the successes in `trials` further trials, as a frozen `scipy.stats` law."""
        from scipy import stats

        law = self.exact()["theta"]
        inputs = {"trials": trials, "the model": law.a}
        (trials, _), _ = align(inputs, self.coords.get("group"))
        return stats.betabinom(as_counts(trials, "trials").astype(np.int64), law.a, law.b)

    def to_pymc(self) -> Any:
        from bayesppl.ppl import builders

        with builders.new_model() as model:
            prior = (self.prior.a, self.prior.b)
            builders.add_binomial("theta", prior, self.successes, self.trials, self.coords)
        return model

    def __repr__(self) -> str:
        groups = f" in {self.trials.size:,} groups" if self.trials.ndim else ""
        counts = f"{self.successes.sum():,.0f} of {self.trials.sum():,.0f}{groups}"
        return f"BetaBinomial({counts}, prior {describe('Beta', self.prior.a, self.prior.b)})"
