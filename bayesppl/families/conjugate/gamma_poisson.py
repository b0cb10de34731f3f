"""The other conjugate pairs: rates of events, shares of categories, and Normal measurements."""

from typing import Any, Self

from bayesppl.analytic.conjugacy.gamma import GammaUpdate
from bayesppl.core.inputs import (
    Array,
    Coords,
    as_counts,
    as_numbers,
    as_positive,
    as_weights,
    require,
)
from bayesppl.distributions.gamma import Gamma
from bayesppl.distributions.posterior import Posterior
from bayesppl.families.conjugate.grouped_counts import Conjugate
from bayesppl.families.groups import align, labels_of
from bayesppl.tables.group_labels import labels_as_given


class GammaPoisson(Conjugate):
    """rate ~ Gamma(a, rate), and events ~ Poisson(rate × exposure), for each group on its own.

    The default prior is nearly flat. Inputs are scalars, arrays or labelled, as for `BetaBinomial`.
    """

    _names, _distribution, _variable = ("events", "exposure"), Gamma, "rate"

    def __init__(
        self, events: Any, exposure: Any = 1.0, prior: Any = (1, 1e-9), *, groups: Any = None
    ) -> None:
        super().__init__(events, exposure, prior, groups)

    @staticmethod
    def _check(events: Array, exposure: Array, coords: Coords) -> None:
        as_counts(events, "events", coords)
        as_weights(exposure, "exposure", coords)
        require(
            (exposure > 0) | (events == 0), exposure, "exposure", "positive to have events", coords
        )

    @property
    def events(self) -> Array:
        return self._totals[0]

    @property
    def exposure(self) -> Array:
        return self._totals[1]

    def update(self, events: Any, exposure: Any = 1.0) -> Self:
        return self._added(events, exposure)

    def exact(self) -> Posterior:
        events, exposure = self._totals
        a, rate = self._prior_values
        part = GammaUpdate("rate", (a, rate), (events, exposure), self.coords, counted=True)
        return Posterior((part,), self._prior_text)

    def to_pymc(self) -> Any:
        from bayesppl.families.conjugate.builder import add_poisson
        from bayesppl.pymc_graph.building import new_model

        with new_model() as model:
            add_poisson("rate", self._prior_values, self.events, self.exposure, self.coords)
        return model

    def _likelihood(self) -> Gamma:
        return Gamma(self.events + 1, self.exposure)

    def predictive(self, exposure: float = 1.0) -> Any:
        """The distribution of the events in further exposure, as a frozen `scipy.stats` distribution."""
        from bayesppl.families.conjugate.predictive import negative_binomial

        dist = self.exact()["rate"]
        further = exposure
        if (
            labels_of(exposure, "exposure") is not None
            or as_numbers(exposure, "exposure").ndim == 1
        ):
            inputs = {"exposure": exposure, "the model": dist.a}
            with labels_as_given():
                (further, _), _ = align(inputs, self.coords.get("group"))
        return negative_binomial(dist.a, as_positive(further, "exposure") / dist.rate)
