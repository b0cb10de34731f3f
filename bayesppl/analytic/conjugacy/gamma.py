"""The Gamma prior, for a rate of events."""

from typing import ClassVar

import numpy as np

from bayesppl.analytic.conjugacy.evidence import log_gamma_mean, log_gamma_poisson
from bayesppl.analytic.conjugacy.rule import Likelihood, ScalarUpdate
from bayesppl.core.inputs import Array
from bayesppl.distributions.gamma import Gamma


class GammaUpdate(ScalarUpdate):
    """Gamma(a, rate) becomes Gamma(a + events, rate + exposure)."""

    family, title, support = Gamma, "Gamma, Exponential", (0, np.inf)
    priors: ClassVar = {"Gamma": lambda a, rate: (a, rate), "Exponential": lambda rate: (1, rate)}
    likelihoods: ClassVar = {
        "Poisson": Likelihood(lambda events, exposure: (events, exposure), scaled=True),
        "Exponential": Likelihood(lambda wait, scale: (1, wait * scale), scaled=True),
    }

    def _log_evidences(self, *inputs: Array) -> Array:
        return (log_gamma_poisson if self._counted else log_gamma_mean)(*inputs)
