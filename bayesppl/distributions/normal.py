"""The Normal and Student's t distributions."""

from dataclasses import dataclass

import numpy as np
from numpy.typing import ArrayLike
from scipy import special

from bayesppl.core.inputs import Array
from bayesppl.distributions import log_gamma, tails
from bayesppl.distributions.base import Numbers, plain
from bayesppl.distributions.closed_form import ClosedForm, ratio_or_inf


@dataclass(frozen=True, eq=False, repr=False)
class StudentT(ClosedForm):
    """Student's t with `df` degrees of freedom, scaled by `scale` and centred on `loc`."""

    df: Array
    loc: Array
    scale: Array

    parameters = ("df", "loc", "scale")

    def mean(self) -> Numbers:
        return plain(np.where(self.df > 1, self.loc, np.nan))

    def std(self) -> Numbers:
        return plain(self.scale * np.sqrt(ratio_or_inf(self.df, self.df - 2)))

    def kurtosis(self) -> Numbers:
        return ratio_or_inf(6, self.df - 4)

    def mode(self) -> Numbers:
        return plain(self.loc)

    def _log_density(self, x: Array) -> Array:
        df, z = self.df, np.abs(x - self.loc) / self.scale / np.sqrt(self.df)
        constant = log_gamma.log_rising(df / 2, 0.5) - np.log(np.pi * df) / 2 - np.log(self.scale)
        logs = np.log1p(z**2)
        if np.any(logs == np.inf):
            logs = np.where(z > 1e100, 2 * np.log(z), logs)
        return constant - (df + 1) / 2 * logs

    def _tail(self, x: Array, upper: bool) -> Array:
        return tails.student_tail(self.df, (x - self.loc) / self.scale, upper)

    def _quantile(self, q: Array) -> Array:
        mass = np.minimum(q, 1 - q)
        guess = np.abs(special.stdtrit(self.df, mass))
        distance = tails.quantile(tails.student_tail, (self.df,), mass, guess, upper=True)
        return self.loc + self.scale * np.copysign(distance, q - 0.5)

    def _shortest(self, prob: float) -> ArrayLike:
        return self.eti(prob)


@dataclass(frozen=True, eq=False, repr=False)
class Normal(ClosedForm):
    """The Normal with mean `loc` and standard deviation `scale`."""

    loc: Array
    scale: Array

    parameters = ("loc", "scale")

    def mean(self) -> Numbers:
        return plain(self.loc)

    def std(self) -> Numbers:
        return plain(self.scale)

    def kurtosis(self) -> Numbers:
        return plain(np.zeros(self.shape))

    def mode(self) -> Numbers:
        return plain(self.loc)

    def _log_density(self, x: Array) -> Array:
        z = (x - self.loc) / self.scale
        return -(z**2) / 2 - np.log(self.scale * np.sqrt(2 * np.pi))

    def _tail(self, x: Array, upper: bool) -> Array:
        return special.ndtr((self.loc - x if upper else x - self.loc) / self.scale)

    def _quantile(self, q: Array) -> Array:
        return self.loc + self.scale * special.ndtri(q)

    def _shortest(self, prob: float) -> ArrayLike:
        return self.eti(prob)
