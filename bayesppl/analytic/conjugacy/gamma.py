"""The Gamma prior, for a rate of events."""

from bayesppl.analytic.conjugacy import evidence
from bayesppl.analytic.conjugacy.rule import ScalarUpdate
from bayesppl.core.inputs import Array
from bayesppl.distributions.gamma import Gamma


class GammaUpdate(ScalarUpdate):
    family = Gamma

    def _log_evidences(self, *inputs: Array) -> Array:
        return (evidence.log_gamma_poisson if self._counted else evidence.log_gamma_mean)(*inputs)
