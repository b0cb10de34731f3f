"""The Beta prior, for a rate of success."""

from typing import ClassVar

from bayesppl.analytic.conjugacy.evidence import log_evidences, pair
from bayesppl.analytic.conjugacy.rule import Likelihood, ScalarUpdate
from bayesppl.core.inputs import Array
from bayesppl.distributions.beta import Beta


class BetaUpdate(ScalarUpdate):
    """Beta(a, b) becomes Beta(a + successes, b + failures)."""

    family, title, support = Beta, "Beta", (0, 1)
    priors: ClassVar = {"Beta": lambda a, b: (a, b), "Uniform": lambda *_: (1, 1)}
    likelihoods: ClassVar = {
        "Bernoulli": Likelihood(lambda success, _: (success, 1 - success)),
        "Binomial": Likelihood(lambda successes, trials, _: (successes, trials - successes)),
        "NegativeBinomial": Likelihood(lambda failures, successes, _: (successes, failures)),
        "Geometric": Likelihood(lambda trials, _: (1, trials - 1)),
    }

    def _log_evidences(self, *inputs: Array) -> Array:
        return log_evidences(pair(*inputs[:2]), pair(*inputs[2:]), self._counted)
