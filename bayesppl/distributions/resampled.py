"""Distributions known through importance sampling, or through draws with heavy tails."""

from dataclasses import dataclass

import numpy as np

from bayesppl.core.inputs import Array
from bayesppl.distributions.base import Numbers, plain
from bayesppl.distributions.empirical import Empirical

# A moment is given only if the tails fall fast enough for it to exist, with room to spare; and if
# the sample settles the variance to within a share of it.
MOST_TAIL_SHAPE = {"mean": 0.6, "var": 0.28, "kurtosis": 0.2}
MOST_VARIANCE_ERROR = {"mean": 0.5, "var": 0.12, "kurtosis": 0.05}


def tail_shapes(ordered: Array) -> Array:
    """Hill's estimate for each sorted row, from its farthest hundredth: 1 for a Cauchy."""
    count = ordered.shape[1]
    far = np.sort(np.abs(ordered - ordered[:, [count // 2]]))[:, -count // 100 :]
    with np.errstate(divide="ignore", invalid="ignore"):
        return np.nan_to_num(np.log(far / far[:, :1]).mean(axis=1), posinf=0)


@dataclass(frozen=True, eq=False, repr=False)
class Guarded(Empirical):
    """Draws whose moments are NaN where the tails are too heavy for the sample to settle them."""

    variance_errors: Array  # relative, for each row
    tail_shapes: Array  # likewise

    @classmethod
    def around(cls, dist: Empirical) -> "Guarded":
        """For equally weighted draws."""
        errors = np.nan_to_num(dist.error * np.sqrt(np.ravel(dist.kurtosis()) + 2))
        shapes = tail_shapes(dist.ordered)
        return cls(dist.rows, dist.ordered, errors, shapes, coords=dist.coords, error=dist.error)

    def _if_settled(self, values: Numbers, moment: str) -> Numbers:
        settled = self.tail_shapes <= MOST_TAIL_SHAPE[moment]
        settled &= self.variance_errors <= MOST_VARIANCE_ERROR[moment]
        return plain(np.where(settled[np.asarray(self.rows, dtype=int)], values, np.nan))

    def mean(self) -> Numbers:
        """The mean, or NaN."""
        return self._if_settled(super().mean(), "mean")

    def var(self) -> Numbers:
        """The variance, or NaN."""
        return self._if_settled(super().var(), "var")

    def kurtosis(self) -> Numbers:
        """The excess kurtosis, or NaN."""
        return self._if_settled(super().kurtosis(), "kurtosis")


@dataclass(frozen=True, eq=False, repr=False)
class Resampled(Guarded):
    """A distribution known through importance sampling, with the methods of any continuous one.

    The mean and the variance are NaN where the tails are too heavy for the sample to settle them.

    Attributes
    ----------
    error : float
        The Monte Carlo error, in standard deviations: the worst among its elements, over their
        means, variances, medians and tails.
    pareto_k : float
        The shape of the weights' tail. It is at most 0.6, or there would be no answer.
    ess : float
        The effective number of draws.

    Examples
    --------
    >>> import bayesppl as bp
    >>> import pymc as pm
    >>> with pm.Model() as model:
    ...     _ = pm.Bernoulli("y", logit_p=pm.Normal("b", shape=4).sum(), observed=1)
    >>> b = bp.reference(model)["b"]
    >>> b.error < 0.02, b.pareto_k < 0.6, b.ess > 4000
    (True, True, True)
    """

    pareto_k: float
    ess: float

    def has_ties(self) -> Array:
        """Never for a heavy draw, which resampling repeats. Only for a constant element."""
        return np.ptp(self._draws, axis=-1) == 0

    def __repr__(self) -> str:
        shape = f", shape={self.shape}" if self.shape else ""
        return f"Resampled(importance sampling, ESS {self.ess:,.0f}{shape})"
