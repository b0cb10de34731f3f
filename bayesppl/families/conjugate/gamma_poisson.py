"""Rates of events: the Gamma-Poisson."""

from typing import TYPE_CHECKING, Self, cast

from bayesppl.analytic.conjugacy.gamma import GammaUpdate
from bayesppl.core.inputs import Array, as_counts, as_positive, as_weights, is_keyed, require
from bayesppl.core.names import Coords
from bayesppl.distributions.gamma import Gamma
from bayesppl.distributions.posterior import Posterior
from bayesppl.families.conjugate.grouped_counts import ConjugateCountModel, Totals
from bayesppl.families.groups import ByGroup, Groups, PriorLike, numbers_of

if TYPE_CHECKING:
    import pymc as pm
    from scipy.stats.distributions import rv_frozen


class GammaPoisson(ConjugateCountModel):
    """rate ~ Gamma(a, rate), and events ~ Poisson(rate × exposure), for each group on its own.

    Parameters
    ----------
    events : int, array, dict or Series
        One count, or one for each group. Labelled inputs are matched by label.
    exposure : float, array, dict or Series
        The time, area or other amount in which the events were counted.
    prior : (a, rate) or Gamma
        Worth `a` events in an exposure of `rate`. The default is nearly flat.
    groups : list, optional
        Labels for plain arrays.

    Examples
    --------
    >>> import bayesppl as bp
    >>> faults = bp.GammaPoisson(3, exposure=2.0, prior=(2, 0.5)).update(4, 1.5)
    >>> faults.exact()["rate"]
    Gamma(9, 4)
    >>> float(faults.predictive(exposure=2).mean())
    4.5
    """

    _names, _family, _variable = ("events", "exposure"), Gamma, "rate"

    def __init__(
        self,
        events: ByGroup,
        exposure: ByGroup = 1.0,
        prior: PriorLike = (1, 1e-9),
        *,
        groups: Groups = None,
    ) -> None:
        super().__init__({"events": events, "exposure": exposure}, prior, groups)

    @staticmethod
    def _check(totals: Totals, coords: Coords) -> None:
        events = as_counts(totals.counts, "events", coords)
        exposure = as_weights(totals.out_of, "exposure", coords)
        possible = (exposure > 0) | (events == 0)
        require(possible, exposure, "exposure", "positive to have events", coords)

    @property
    def events(self) -> Array:
        """Each group's events, over all updates."""
        return self._totals.counts

    @property
    def exposure(self) -> Array:
        """Each group's exposure, over all updates."""
        return self._totals.out_of

    def update(self, events: ByGroup, exposure: ByGroup = 1.0) -> Self:
        """The model after more exposure. Labelled groups may be any of the old ones, or new."""
        return self._updated(events, exposure)

    def exact(self) -> Posterior:
        """The posterior of `rate`: Gamma(a + events, rate + exposure)."""
        part = GammaUpdate("rate", self._prior_values, self._totals, self.coords, counted=True)
        return Posterior((part,), self._prior_text)

    def to_pymc(self) -> "pm.Model":
        from bayesppl.families.conjugate.builder import poisson_model

        return poisson_model(self._prior_values, self.events, self.exposure, self.coords)

    def _likelihood(self) -> Gamma:
        return Gamma(self.events + 1, self.exposure)

    def predictive(self, exposure: ByGroup = 1.0) -> "rv_frozen":
        """The events in further `exposure`, as a frozen `scipy.stats` distribution."""
        from bayesppl.families.conjugate.predictive import negative_binomial

        rate = cast(Gamma, self.exact()["rate"])
        if is_keyed(exposure) or numbers_of(exposure, "exposure").ndim == 1:
            exposure = self._by_group(exposure, "exposure")
        return negative_binomial(rate.a, as_positive(exposure, "exposure") / rate.rate)
