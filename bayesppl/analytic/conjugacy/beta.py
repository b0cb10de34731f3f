"""The Beta prior, for a rate of success."""

from bayesppl.analytic.conjugacy import evidence
from bayesppl.analytic.conjugacy.evidence import log_evidences
from bayesppl.analytic.conjugacy.rule import ScalarUpdate
from bayesppl.core.inputs import Array
from bayesppl.distributions.beta import Beta


class BetaUpdate(ScalarUpdate):
    family = Beta

    def _log_evidences(self, *inputs: Array) -> Array:
        return log_evidences(evidence.pair(*inputs[:2]), evidence.pair(*inputs[2:]), self._counted)
