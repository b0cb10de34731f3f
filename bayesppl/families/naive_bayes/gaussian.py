"""Columns of measurements."""

from collections.abc import Container, Hashable
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any, Self

import numpy as np

from bayesppl.analytic.conjugacy.normal import Moments, NormalPrior, NormalUpdate
from bayesppl.core.errors import BayesPPLError
from bayesppl.core.inputs import Array, as_finite, as_numbers
from bayesppl.distributions.parts import Draws, Part
from bayesppl.families.naive_bayes import kernels
from bayesppl.families.naive_bayes.features import Columns, Features
from bayesppl.families.naive_bayes.likelihood import Labelled, Likelihood, Settings, saved_counts
from bayesppl.families.naive_bayes.notices import warn_idle, warn_of
from bayesppl.families.naive_bayes.rounding import is_rounding, may_be_rounding, tolerance
from bayesppl.storage.state import State

NAMES = ("mean", "variance")


@dataclass(frozen=True, eq=False)
class Gaussian(Likelihood):
    kind = "gaussian"
    moments: Moments
    extremes: tuple[Array, Array] | None = None  # each column's least and greatest value

    @classmethod
    def count(cls, x: Features, rows: Labelled, columns: Columns, settings: Settings) -> Self:
        shape = rows.check_size(len(columns))
        shift, sums = np.full(shape, np.nan), np.zeros((3, *shape))
        low, high = np.full(len(columns), np.inf), np.full(len(columns), -np.inf)
        for some, block in kernels.row_blocks(x.dense(columns)):
            kernels.sum_moments(block, rows.y[some], rows.weights[some], shift, sums, low, high)
        if not np.isfinite(sums[2]).all():
            name = columns[np.isfinite(sums[2]).all(axis=0).argmin()]
            raise BayesPPLError(f"Column {name!r} is too wide for a variance: use a larger unit.")
        offset = sums[1] / np.where(sums[0] > 0, sums[0], 1)
        squares = np.maximum(sums[2] - offset * sums[1], 0)
        moments = Moments(sums[0], np.where(sums[0] > 0, shift + offset, 0), squares)
        return cls(columns, rows.classes, settings, moments, (low, high))

    def merge(self, other: Self) -> Self:
        extremes = None
        if self.extremes and other.extremes:
            lows, highs = zip(self.extremes, other.extremes, strict=True)
            extremes = np.minimum(*lows), np.maximum(*highs)
        return replace(self, moments=self.moments.merge(other.moments), extremes=extremes)

    def to_state(self) -> State:
        rows, mean, squares = self.moments
        extremes = self.extremes and np.array(self.extremes)
        return {"rows": rows, "mean": mean, "squares": squares, "extremes": extremes}

    @classmethod
    def from_state(cls, state: State, base: Likelihood) -> Self:
        shape, extremes = (len(base.classes), len(base.columns)), None
        rows, squares = (saved_counts(state, key, shape) for key in ("rows", "squares"))
        if state["extremes"] is not None:
            extremes = low, high = tuple(saved_counts(state, "extremes", (2, shape[1]), as_numbers))
            if not np.where(
                rows.any(axis=0), np.isfinite([low, high]) & (low <= high), low > high
            ).all():
                raise BayesPPLError("extremes must be each column's least and greatest value.")
        moments = Moments(rows, saved_counts(state, "mean", shape, as_finite), squares)
        return cls(base.columns, base.classes, base.settings, moments, extremes)

    def warn_of_idle_columns(self) -> None:
        warn_idle(self.columns, ~self._informative, "no two values differ by more than rounding")
        low, high = self._range
        variances = np.where(self.moments.rows > 1, self._own, np.nan)
        warn_of(
            self.columns,
            self._informative & may_be_rounding(low, high, variances),
            "may vary by rounding alone, which would then sway the answer: round the values if so, "
            "or else centre and scale them",
        )

    @cached_property
    def _range(self) -> Array:
        """The extremes, or 0 for an empty column. A stored model may have only its moments."""
        mean, sd = self._pooled[0], np.sqrt(self._pooled[1])
        return np.nan_to_num(self.extremes or (mean - sd, mean + sd), posinf=0, neginf=0)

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
    def _own(self) -> Array:
        """Each class's variance, which is 0 if its values differ by rounding alone."""
        rows, mean, squares = self.moments
        variance = squares / np.where(rows > 0, rows, 1)
        return np.where(np.sqrt(variance) > tolerance(np.abs(mean)), variance, 0)

    @cached_property
    def _unit(self) -> Array:
        """A variance in each column's own unit: the least of any class, so no outlier sets it."""
        least = np.where((self._own > 0) & self._informative, self._own, np.inf).min(axis=0)
        return np.where(np.isfinite(least), least, np.where(self._informative, self._pooled[1], 1))

    @cached_property
    def mean(self) -> Array:
        return np.where(self.moments.rows > 0, self.moments.mean, self._pooled[0])

    @cached_property
    def variance(self) -> Array:
        """The maximum-likelihood variance. A class with one row or none borrows its column's."""
        rows = self.moments.rows
        own = np.where((self._own == 0) & (rows <= 1), self._unit, self._own)
        own = np.where(rows > 0, own, np.maximum(self._pooled[1], self._unit))
        smoothed = own + self.settings.var_smoothing * self._unit
        smoothed = np.where(smoothed > 0, smoothed, 1e-9 * self._unit)
        return np.maximum(smoothed, tolerance(np.abs(self.mean)) ** 2)

    @cached_property
    def _prior(self) -> NormalPrior:
        if self.settings.gaussian_prior is not None:
            return NormalPrior(*self.settings.gaussian_prior)
        seen = self.moments.rows > 0
        strength, scale = np.where(seen, 0.01, 1), np.where(seen, self._unit, self.variance)
        return NormalPrior(self.mean, strength, 1.0, scale)

    @cached_property
    def _informative(self) -> Array:
        # A column that never varied says nothing of the class, whatever its new value.
        return ~is_rounding(*self._range) & (self._pooled[1] > 0)

    def _bell(self, centre: Array, sharpness: Array, height: Array) -> list[Array]:
        parameters = centre, sharpness * self._informative, height * self._informative
        return [np.array(x.T, order="C") for x in parameters]

    @cached_property
    def _normal(self) -> list[Any]:
        height = _log_normal(self.mean, self.mean, self.variance)
        return [*self._bell(self.mean, (2 * self.variance) ** -0.5, height), None]

    @cached_property
    def _student(self) -> list[Any]:
        dist = self._prior.update(self.moments).predictive()
        bell = self._bell(dist.loc, 1 / (dist.scale * np.sqrt(dist.df)), dist.logpdf(dist.loc))
        return [*bell, np.array((dist.df.T + 1) / 2, order="C")]

    def read(self, x: Features) -> Array:
        return x.dense(self.columns)

    def add_scores(self, x: Array, predictive: bool, scores: Array) -> None:
        kernels.add_bell(x, *(self._student if predictive else self._normal), scores)

    def terms(self, x: Array, predictive: bool) -> tuple[list[Hashable], Array]:
        if predictive:
            terms = self._prior.update(self.moments).predictive().logpdf(x[0])
        else:
            terms = _log_normal(x[0], self.mean, self.variance)
        seen = np.flatnonzero(~np.isnan(x[0]))
        return [self.columns[j] for j in seen], (terms * self._informative)[:, seen]

    def scores_given(self, draws: Draws, x: Array) -> Array:
        mean, variance = (draws[name][..., self._informative] for name in NAMES)
        rows = x[:, self._informative]
        return np.stack([np.nansum(_log_normal(row, mean, variance), -1) for row in rows], axis=1)

    def parts(self) -> list[Part]:
        return [NormalUpdate(NAMES, self._prior, self.moments, self._coords())]

    def add_to_pymc(self, taken: Container[str]) -> None:
        from bayesppl.families.conjugate.builder import add_normal

        add_normal(NAMES, self._prior, self.moments, self._coords())

    def prior(self) -> str:
        source = "as given" if self.settings.gaussian_prior else "weak and scaled to the data"
        return f"Normal-Inverse-Gamma, {source}, on Gaussian columns"


def _log_normal(x: Array, mean: Array, variance: Array) -> Array:
    return -((x - mean) ** 2 / variance + np.log(2 * np.pi * variance)) / 2
