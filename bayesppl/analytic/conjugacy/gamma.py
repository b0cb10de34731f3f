"""The Gamma prior, for a rate of events or a precision; and its inverse, for a variance."""

from typing import ClassVar

import numpy as np

from bayesppl.analytic.conjugacy.evidence import log_gamma_mean, log_gamma_poisson
from bayesppl.analytic.conjugacy.rule import Likelihood, ScalarUpdate
from bayesppl.core.inputs import Array
from bayesppl.distributions.gamma import Gamma, InverseGamma


class GammaUpdate(ScalarUpdate):
    """Gamma(a, rate) becomes Gamma(a + events, rate + exposure)."""

    family, title, support = Gamma, "Gamma, Exponential", (0, np.inf)
    priors: ClassVar = {"Gamma": lambda a, rate: (a, rate), "Exponential": lambda rate: (1, rate)}
    likelihoods: ClassVar = {
        "Poisson": Likelihood(lambda events, exposure: (events, exposure), scaled=True),
        "Exponential": Likelihood(lambda wait, scale: (1, wait * scale), scaled=True),
        "Gamma": Likelihood(lambda wait, events, scale: (events, wait * scale), scaled=True),
        "Normal": Likelihood(
            lambda x, mean, precision: (0.5, (x - mean) ** 2 * precision / 2), scaled=True, power=-2
        ),
    }

    def _log_evidences(self, *inputs: Array) -> Array:
        return (log_gamma_poisson if self._counted else log_gamma_mean)(*inputs)


class InverseGammaUpdate(GammaUpdate):
    """InverseGamma(a, scale) becomes InverseGamma(a + rows / 2, scale + squares / 2)."""

    family, title = InverseGamma, "InverseGamma"  # type: ignore[assignment]
    priors: ClassVar = {"InverseGamma": lambda a, scale: (a, scale)}
    likelihoods: ClassVar = {
        "Normal": Likelihood(
            lambda x, mean, variance: (0.5, (x - mean) ** 2 / variance / 2), scaled=True, power=2
        ),
    }
