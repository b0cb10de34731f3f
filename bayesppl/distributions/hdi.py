"""Highest-density intervals, for whole arrays of distributions at once."""

import math
from collections.abc import Callable
from typing import Protocol, Self, TypeVar

import numpy as np
from scipy import special

from bayesppl.core.inputs import Array

CHUNK = 2**14  # distributions solved together: small enough for the work arrays to stay in cache
NORMAL = 1e13  # the curvature from which the interval is a Normal's, to a millionth of an sd


class LogConcavePeak(Protocol):
    """A log density about its mode, in a coordinate `s` in which it is concave and peaks at 0."""

    @property
    def curvature(self) -> Array:
        """The second derivative of the fall, at the mode."""

    def fall(self, s: Array) -> tuple[Array, Array]:
        """How far the log density at `s` lies below the mode's, and the derivative of that."""

    def locate(self, s: Array) -> tuple[Array, Array]:
        """The variable's value at `s`, and the size of its derivative."""


class Unimodal(Protocol):
    """An array of distributions with one mode each. The methods are those of `Continuous`."""

    def take(self, index: Array) -> Self: ...
    def mode(self) -> Array: ...
    def pdf(self, x: Array) -> Array: ...
    def cdf(self, x: Array) -> Array: ...
    def sf(self, x: Array) -> Array: ...


D = TypeVar("D", bound=Unimodal)


def equal_density_interval(
    dist: D, peak_of: Callable[[D], LogConcavePeak], at: Array, prob: float
) -> Array:
    """The intervals of mass `prob` whose two ends have the same density, shaped (2, len(at)).

    `at` holds the flat positions of the elements to solve. `peak_of` describes any of them.
    """
    ends = np.empty((2, len(at)))
    with np.errstate(all="ignore"):
        for start in range(0, len(at), CHUNK):
            some = slice(start, start + CHUNK)
            ends[:, some] = _solve(dist.take(at[some]), peak_of, prob)
    return ends


def _solve(dist: D, peak_of: Callable[[D], LogConcavePeak], prob: float) -> Array:
    """Newton's method on the fall in log density at the ends, starting from a Normal's.

    The log of the mass outside is nearly linear in the fall, so two or three evaluations of the CDF
    do. A bracket, from `least` to `most`, guards the rest.
    """
    score, peak = np.sqrt(2) * special.erfinv(prob), peak_of(dist)
    ends = np.sort(peak.locate(np.array([[-score], [score]]) / np.sqrt(peak.curvature))[0], axis=0)
    active = np.flatnonzero(peak.curvature < NORMAL)
    if (count := len(active)) < len(peak.curvature):
        peak = peak_of(dist := dist.take(active))
    fall = np.full(count, score**2 / 2)
    least, most = np.zeros(count), np.full(count, np.inf)
    height = dist.pdf(dist.mode())
    for _ in range(200):
        s, slope = _crossings(peak, fall)
        x, stretch = peak.locate(s)
        outside = dist.cdf(x.min(axis=0)) + dist.sf(x.max(axis=0))
        excess = np.log(outside / (1 - prob))
        step = excess * outside / (height * np.exp(-fall) * (stretch / np.abs(slope)).sum(axis=0))
        # This close, one last step is good to 1e-11 without another look at the CDF.
        close = (np.abs(excess) < 1e-5) & (np.abs(step) < 1e-5 * fall)
        ends[:, active] = np.sort(peak.locate(s + np.where(close, step, 0) / slope)[0], axis=0)
        least, most = np.where(excess > 0, fall, least), np.where(excess > 0, most, fall)
        left = np.flatnonzero(~close & (most - least > 1e-14 * fall))
        if not len(left):
            break
        halved = np.where(least > 0, np.sqrt(least * np.minimum(most, 16 * least)), most / 16)
        fall = np.where((least < fall + step) & (fall + step < most), fall + step, halved)
        peak = peak_of(dist := dist.take(left))
        active, fall, least, most, height = (a[left] for a in (active, fall, least, most, height))
    return ends


def _crossings(peak: LogConcavePeak, fall: Array) -> tuple[Array, Array]:
    """Where, on either side of the peak, the log density has fallen by `fall`; and its slope."""
    reach = np.sqrt(2 * fall / peak.curvature)
    reach += reach**2 / 3
    s = np.stack([-reach, np.log1p(reach)])
    for _ in range(100):
        fallen, slope = peak.fall(s)
        s, before = np.minimum(s - (fallen - fall) / slope, 700), s  # exp(700) is still finite
        if np.all(np.abs(s - before) <= 1e-7 * np.abs(s)):
            break
    return s, slope


def narrowest_interval(ppf: Callable[[Array], Array], shape: tuple[int, ...], prob: float) -> Array:
    """The shortest interval of any distribution, by an ever finer search of the mass below it."""
    steps = np.linspace(0, 1, 33).reshape(-1, *[1] * len(shape))
    start, stop = np.zeros(shape), np.full(shape, 1 - prob)
    for _ in range(4):
        below = start + steps * (stop - start)
        ends = ppf(np.stack([below, np.minimum(below + prob, 1)]))
        with np.errstate(invalid="ignore"):
            best = np.argmin(np.nan_to_num(ends[1] - ends[0], nan=np.inf), axis=0)[None]
        start, stop = (
            np.take_along_axis(below, np.clip(best + side, 0, len(steps) - 1), axis=0)[0]
            for side in (-1, 1)
        )
    return np.take_along_axis(ends, best[None], axis=1)[:, 0]


def sample_hdi(ordered: Array, prob: float) -> tuple[Array, Array]:
    """The low and high ends of the shortest run that holds at least `prob` of the draws.

    The draws lie along the last axis of `ordered`, sorted. The ends have its other axes.
    """
    draws = ordered.shape[-1]
    inside = math.ceil(prob * draws)
    lows, highs = ordered[..., : draws - inside + 1], ordered[..., inside - 1 :]
    with np.errstate(invalid="ignore"):  # a run of one infinite value has no width
        first = np.argmin(np.where(highs == lows, 0, highs - lows), axis=-1, keepdims=True)
    low, high = (np.take_along_axis(ends, first, axis=-1)[..., 0] for ends in (lows, highs))
    return low, high
