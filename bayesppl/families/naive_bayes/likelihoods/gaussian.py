"""Columns of measurements: x ~ Normal(mean, variance), under a Normal-Inverse-Gamma prior."""

from collections.abc import Container, Hashable
from dataclasses import dataclass
from functools import cached_property
from typing import ClassVar, Self

import numpy as np

from bayesppl.analytic.conjugacy.normal import Moments, NormalPrior, NormalUpdate
from bayesppl.core.errors import BayesPPLError
from bayesppl.core.inputs import Array, as_finite, as_numbers
from bayesppl.distributions.parts import Draws, Part
from bayesppl.families.naive_bayes import kernels
from bayesppl.families.naive_bayes.features import Features
from bayesppl.families.naive_bayes.labels import Targets
from bayesppl.families.naive_bayes.likelihoods.base import (
    FeatureLikelihood,
    Scope,
    checked_shape,
    saved_array,
)
from bayesppl.families.naive_bayes.likelihoods.rounding import (
    is_rounding,
    may_be_rounding,
    tolerance,
)
from bayesppl.families.naive_bayes.notices import warn_of, warn_uninformative
from bayesppl.storage.state import State

NAMES = ("mean", "variance")


@dataclass(frozen=True, eq=False)
class GaussianLikelihood(FeatureLikelihood):
    """The plug-in score is a Normal log density, and the predictive one a Student's t."""

    kind = "gaussian"
    input_tags: ClassVar = {"sparse": False}
    moments: Moments  # each shaped (class, column)
    extremes: Array | None  # (2, column): the least and greatest values, unless they are unknown

    @classmethod
    def count(cls, scope: Scope, x: Features, targets: Targets) -> Self:
        shape = checked_shape(scope.classes, len(scope.columns))
        origins, sums = np.full(shape, np.nan), np.zeros((3, *shape))
        extremes = np.array([np.inf, -np.inf]).repeat(shape[1]).reshape(2, -1)
        for at, block in kernels.row_blocks(x.dense(scope.columns)):
            kernels.sum_moments(block, targets.y[at], targets.weights[at], origins, sums, extremes)
        rows, first, second = sums
        if not np.isfinite(second).all():
            name = scope.columns[np.isfinite(second).all(axis=0).argmin()]
            raise BayesPPLError(f"Column {name!r} is too wide for a variance: use a larger unit.")
        offset = first / np.where(rows > 0, rows, 1)
        squares = np.maximum(second - offset * first, 0)
        return cls(scope, Moments(rows, np.where(rows > 0, origins + offset, 0), squares), extremes)

    def merge(self, other: Self) -> Self:
        extremes = None
        if self.extremes is not None and other.extremes is not None:
            extremes = np.minimum(self.extremes, other.extremes)
            extremes[1] = np.maximum(self.extremes[1], other.extremes[1])
        return type(self)(self.scope, self.moments.merge(other.moments), extremes)

    def to_state(self) -> State:
        rows, mean, squares = self.moments
        return {"rows": rows, "mean": mean, "squares": squares, "extremes": self.extremes}

    @classmethod
    def from_state(cls, scope: Scope, state: State) -> Self:
        shape, extremes = (len(scope.classes), len(scope.columns)), state["extremes"]
        rows, squares = (saved_array(state, key, *shape) for key in ("rows", "squares"))
        mean = saved_array(state, "mean", *shape, read=as_finite)
        if extremes is not None:
            low, high = extremes = saved_array(state, "extremes", 2, shape[1], read=as_numbers)
            if not np.where(rows.any(0), np.isfinite(extremes) & (low <= high), low > high).all():
                raise BayesPPLError("extremes must be each column's least and greatest value.")
        return cls(scope, Moments(rows, mean, squares), extremes)

    def warn_if_uninformative(self) -> None:
        columns, varies = self.scope.columns, self._informative
        warn_uninformative(columns, ~varies, "no two values differ by more than rounding")
        variances = np.where(self.moments.rows > 1, self._class_variance, np.nan)
        doubt = "may vary by rounding alone, which would then sway the answer"
        advice = "round the values if so, or else centre and scale them"
        warn_of(columns, varies & may_be_rounding(*self._range, variances), f"{doubt}: {advice}")

    @cached_property
    def _range(self) -> tuple[Array, Array]:
        """The extremes, or 0 for an empty column. If they are unknown, mean ± sd stands in."""
        if self.extremes is None:
            mean, sd = self._pooled[0], np.sqrt(self._pooled[1])
            return mean - sd, mean + sd
        return tuple(np.where(np.isfinite(self.extremes), self.extremes, 0))

    @cached_property
    def _pooled(self) -> tuple[Array, Array]:
        """Each column's mean and variance over all classes."""
        rows, mean, squares = self.moments
        total = rows.sum(axis=0)
        total[total == 0] = 1
        # Measured from one class's mean, so that a constant has a variance of exactly zero.
        origin = mean[rows.argmax(axis=0), np.arange(len(total))]
        gaps = np.where(rows > 0, mean - origin, 0)
        offset = (rows * gaps).sum(axis=0) / total
        return origin + offset, (squares + rows * (gaps - offset) ** 2).sum(axis=0) / total

    @cached_property
    def _informative(self) -> Array:
        """A column that never varied says nothing of the class, whatever its new value."""
        return ~is_rounding(*self._range) & (self._pooled[1] > 0)

    @cached_property
    def _class_variance(self) -> Array:
        """Each class's variance, which is 0 if its values differ by rounding alone."""
        rows, mean, squares = self.moments
        variance = squares / np.where(rows > 0, rows, 1)
        return np.where(np.sqrt(variance) > tolerance(np.abs(mean)), variance, 0)

    @cached_property
    def _unit(self) -> Array:
        """A variance in each column's own unit: the least of any class, so no outlier sets it."""
        variance = self._class_variance
        least = np.where((variance > 0) & self._informative, variance, np.inf).min(axis=0)
        return np.where(np.isfinite(least), least, np.where(self._informative, self._pooled[1], 1))

    @cached_property
    def mean(self) -> Array:
        return np.where(self.moments.rows > 0, self.moments.mean, self._pooled[0])

    @cached_property
    def variance(self) -> Array:
        """The maximum-likelihood variance. A class with one row or none borrows its column's."""
        rows, variance = self.moments.rows, self._class_variance
        variance = np.where((variance == 0) & (rows <= 1), self._unit, variance)
        variance = np.where(rows > 0, variance, np.maximum(self._pooled[1], self._unit))
        smoothed = variance + self.scope.settings.var_smoothing * self._unit
        smoothed = np.where(smoothed > 0, smoothed, 1e-9 * self._unit)
        return np.maximum(smoothed, tolerance(np.abs(self.mean)) ** 2)

    @cached_property
    def _prior(self) -> NormalPrior:
        if self.scope.settings.gaussian_prior is not None:
            return NormalPrior(*self.scope.settings.gaussian_prior)
        seen = self.moments.rows > 0
        strength, scale = np.where(seen, 0.01, 1), np.where(seen, self._unit, self.variance)
        return NormalPrior(self.mean, strength, 1.0, scale)

    def _for_kernel(self, centre: Array, sharpness: Array, peak: Array) -> list[Array]:
        """As `kernels.add_gaussian` takes them, and flat where a column is not informative."""
        parameters = centre, sharpness * self._informative, peak * self._informative
        return [np.array(x.T, order="C") for x in parameters]

    @cached_property
    def _normal(self) -> list[Array | None]:
        peak = _normal_logpdf(self.mean, self.mean, self.variance)
        return [*self._for_kernel(self.mean, (2 * self.variance) ** -0.5, peak), None]

    @cached_property
    def _student(self) -> list[Array | None]:
        t = self._prior.update(self.moments).predictive()
        parameters = self._for_kernel(t.loc, 1 / (t.scale * np.sqrt(t.df)), t.logpdf(t.loc))
        return [*parameters, np.array((t.df.T + 1) / 2, order="C")]

    def encode(self, x: Features) -> Array:
        return x.dense(self.scope.columns)

    def add_scores(self, x: Array, predictive: bool, scores: Array) -> None:
        kernels.add_gaussian(x, *(self._student if predictive else self._normal), scores)

    def scores_by_feature(self, x: Array, predictive: bool) -> tuple[list[Hashable], Array]:
        if predictive:
            scores = self._prior.update(self.moments).predictive().logpdf(x[0])
        else:
            scores = _normal_logpdf(x[0], self.mean, self.variance)
        seen = np.flatnonzero(~np.isnan(x[0]))
        return [self.scope.columns[j] for j in seen], (scores * self._informative)[:, seen]

    def scores_by_draw(self, x: Array, draws: Draws) -> Array:
        mean, variance = (draws[name][..., self._informative] for name in NAMES)
        rows = x[:, self._informative]
        return np.stack([np.nansum(_normal_logpdf(row, mean, variance), -1) for row in rows], 1)

    def posterior_parts(self) -> list[Part]:
        return [NormalUpdate(NAMES, self._prior, self.moments, self._coords())]

    def add_to_pymc(self, taken: Container[str]) -> None:
        from bayesppl.families.conjugate.builder import add_normal

        add_normal(NAMES, self._prior, self.moments, self._coords())

    def describe_prior(self) -> str:
        source = "as given" if self.scope.settings.gaussian_prior else "weak and scaled to the data"
        return f"Normal-Inverse-Gamma, {source}, on Gaussian columns"


def _normal_logpdf(x: Array, mean: Array, variance: Array) -> Array:
    return -((x - mean) ** 2 / variance + np.log(2 * np.pi * variance)) / 2
