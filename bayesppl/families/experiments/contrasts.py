"""Comparing independent Beta distributions by deterministic integration.

All integrals are over log odds, where a Beta density is smooth and log-concave, by Gauss–Legendre
on panels that follow each distribution's own quantiles. So they hold from 0 of 1 to 2^53 trials.
"""

from dataclasses import dataclass
from functools import cached_property
from typing import Literal

import numpy as np
from numpy.typing import ArrayLike
from scipy import special

from bayesppl.core.errors import TooLarge
from bayesppl.core.inputs import Array
from bayesppl.distributions.base import Continuous, plain
from bayesppl.distributions.beta import Beta
from bayesppl.distributions.empirical import by_row
from bayesppl.distributions.tabulated import Bounds, Tabulated
from bayesppl.distributions.tails import log_odds_cdf, log_odds_density
from bayesppl.families.experiments.differences import (
    Gap,
    gauss_legendre,
    mean_gap,
    quantile_marks,
    with_bends,
)

# Past these shapes, floats cannot follow a Beta's log odds closely enough.
LEAST_SHAPE, MOST_SHAPE = 1e-100, 1e18


def _shared_edges(marks: Array) -> Array:
    """Panels that span at most three of any row's `marks`, and that like rows have in common."""
    edges = [marks.min()]
    while edges[-1] < marks.max():
        passed = (marks <= edges[-1]).sum(axis=1)
        left = np.flatnonzero(passed < marks.shape[1])
        third = np.where(passed[left] == 0, 0, np.minimum(passed[left] + 2, marks.shape[1] - 1))
        edges.append(marks[left, third].min())
    spaced = with_bends(np.array(edges))
    return spaced[np.diff(spaced, prepend=-np.inf) > 1e-12 * np.abs(spaced)]  # so that nodes differ


class BestRate:
    """Which of the rates θᵢ ~ Beta(aᵢ, bᵢ) is the highest, and by how much.

    With densities fᵢ, CDFs Fᵢ, and Gᵢ the product of the others' CDFs, `p_best` is ∫ fᵢ Gᵢ dθ, and
    `expected_loss`, the mean of max θ − θᵢ, is ∫ Fᵢ (1 − Gᵢ) dθ.
    """

    def __init__(self, a: Array, b: Array) -> None:
        if np.any(beyond := (np.minimum(a, b) < LEAST_SHAPE) | (np.maximum(a, b) > MOST_SHAPE)):
            raise TooLarge(
                f"An arm's posterior is {Beta(a, b).take(beyond.argmax())}, but comparing needs "
                f"shapes from {LEAST_SHAPE:g} to {MOST_SHAPE:g}. Give a less extreme prior."
            )
        a, b = a[:, None], b[:, None]
        self.t, weights = gauss_legendre(_shared_edges(quantile_marks(a, b, 57)))
        density = np.exp(log_odds_density(a, b, self.t))
        density /= density @ weights[:, None]
        below = np.maximum(log_odds_cdf(a, b, self.t), 1e-300)
        others_below = np.exp(np.log(below).sum(axis=0) - np.log(below))
        self._wins = density * others_below
        self.p_best = np.minimum(self._wins @ weights, 1)
        slope = special.expit(self.t) * special.expit(-self.t)
        self.expected_loss = np.maximum(below * (1 - others_below), 0) @ (weights * slope)

    def rate(self) -> Tabulated:
        """The distribution of the highest rate."""
        return Tabulated.of(0, self.t[None], self._wins.sum(axis=0)[None], Bounds(0, 1), error=1e-3)


@dataclass(frozen=True, eq=False, repr=False)
class Lift(Continuous):
    """Each arm's rate less its control's; or, if `relative`, over its control's, less 1."""

    rows: Array  # of `arms` and `controls`, for each element
    arms: Beta
    controls: Beta
    relative: bool

    parameters = ("rows",)

    @property
    def support(self) -> tuple[float, float]:  # type: ignore[override]
        return -1.0, np.inf if self.relative else 1.0

    @cached_property
    def _pair(self) -> tuple[Beta, Beta]:
        rows = np.asarray(self.rows, dtype=int)
        return self.arms.take(rows), self.controls.take(rows)

    def _gap(self, row: int) -> Gap:
        return Gap(self.arms.take(row), self.controls.take(row), self.relative)

    def mean(self) -> float | Array:
        arm, control = self._pair
        if not self.relative:
            return plain(mean_gap(arm, control))
        with np.errstate(divide="ignore"):
            odds = control.b / np.maximum(control.a - 1, 0)
        return plain(arm.mean() * odds - arm.b / (arm.a + arm.b))

    def var(self) -> float | Array:
        arm, control = self._pair
        if not self.relative:
            return arm.var() + control.var()
        a, b = control.a, control.b
        with np.errstate(divide="ignore", invalid="ignore"):  # the moments of 1 / control
            mean = 1 + b / np.maximum(a - 1, 0)
            var = np.where(a > 2, mean * b / ((a - 1) * (a - 2)), np.inf)
        return plain(arm.var() * (var + mean**2) + arm.mean() ** 2 * var)

    def kurtosis(self) -> float | Array:
        if self.relative:
            return plain(np.full(self.shape, np.nan))
        return sum(dist.kurtosis() * (dist.var() / self.var()) ** 2 for dist in self._pair)

    def _evaluated(self, x: ArrayLike, which: Literal["cdf", "pdf"]) -> tuple[Array, Array]:
        """The gaps that give these lifts, and their CDF or density."""

        def each(row: int, x: Array) -> Array:
            gap, values = self._gap(row), np.where(np.isnan(x), np.nan, 0).ravel()
            values[x.ravel() >= gap.range[1]] = which == "cdf"
            inside = np.flatnonzero((gap.range[0] < x) & (x < gap.range[1]))
            for start in range(0, len(inside), 64):
                piece = inside[start : start + 64]
                values[piece] = getattr(gap.at(x.ravel()[piece]), which)
            return values.reshape(x.shape)

        x = self._points(x)
        with np.errstate(divide="ignore"):
            gaps = np.log1p(np.maximum(x, -1)) if self.relative else x
        return gaps, by_row(self.rows, gaps, each)

    def cdf(self, x: ArrayLike) -> float | Array:
        return plain(np.clip(self._evaluated(x, "cdf")[1], 0, 1))

    def logpdf(self, x: ArrayLike) -> float | Array:
        gaps, density = self._evaluated(x, "pdf")
        with np.errstate(divide="ignore"):
            return plain(np.log(density) - np.where(self.relative & (density > 0), gaps, 0))

    def ppf(self, q: ArrayLike) -> float | Array:
        return by_row(self.rows, self._probabilities(q), lambda row, q: self._gap(row).ppf(q))

    def _shortest(self, prob: float) -> Array:
        ends = [self._gap(int(row)).hdi(prob) for row in np.ravel(self.rows)]
        return np.transpose(ends).reshape(2, *self.shape)

    def __repr__(self) -> str:
        return f"Lift({'relative' if self.relative else 'absolute'}, shape={self.shape})"
