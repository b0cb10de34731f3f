"""Comparing independent Beta laws by deterministic integration.

All integrals are over log odds, where a Beta density is smooth and log-concave, by Gauss–Legendre
on panels that follow each law's own quantiles. So they hold from 0 of 1 to billions of trials.
"""

from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np
from scipy import optimize, special

from bayesppl.core.empirical import by_row
from bayesppl.core.inputs import Array
from bayesppl.core.law import Law, plain
from bayesppl.core.laws import Beta
from bayesppl.core.tabulated import Bounds, Tabulated

_NODES, _WEIGHTS = np.polynomial.legendre.leggauss(8)
REACH = 7.0  # in normal scores: 1e-12 of a law lies beyond
DEEP = -200.0  # log odds below which a Beta's tail is exactly exponential


def _lower_quantiles(a: Any, b: Any, scores: Array) -> Array:
    tail = (special.log_ndtr(scores) + np.log(a) + special.betaln(a, b)) / a
    with np.errstate(divide="ignore"):
        return np.where(
            tail < DEEP, tail, special.logit(special.betaincinv(a, b, special.ndtr(scores)))
        )


def _quantiles(a: Any, b: Any, count: int) -> Array:
    """In log odds, at evenly spaced normal scores. Each is from the side with dense floats."""
    scores = np.linspace(-REACH, REACH, count)
    direct, mirrored = _lower_quantiles(a, b, scores), -_lower_quantiles(b, a, -scores)
    return np.where(direct < 0, direct, mirrored)


def _cdf(a: Any, b: Any, t: Array) -> Array:
    near, far, depth = np.where(t < 0, a, b), np.where(t < 0, b, a), -np.abs(t)
    tail = special.betainc(near, far, special.expit(depth))
    if depth.min() < DEEP:
        deep = np.exp(near * np.minimum(depth, DEEP) - special.betaln(a, b)) / near
        tail = np.where(depth < DEEP, deep, tail)
    return np.where(t < 0, tail, 1 - tail)


def _log_density(a: Any, b: Any, t: Array) -> Array:
    """In log odds, less its value at the peak; in a form that keeps its digits at any size."""
    near, s = np.minimum(a, b), (t - np.log(a / b)) * np.where(a <= b, 1, -1)
    share = near / (a + b)
    close = np.log1p(share * np.expm1(np.minimum(s, 30)))
    return near * s - (a + b) * np.where(
        s < 30, close, np.logaddexp(np.log1p(-share), np.log(share) + s)
    )


def _panels(edges: Array) -> tuple[Array, Array]:
    half = np.diff(edges)[..., None] / 2
    shape = (*edges.shape[:-1], -1)
    return (edges[..., :-1, None] + half * (1 + _NODES)).reshape(shape), (half * _WEIGHTS).reshape(
        shape
    )


def _with_bends(edges: Array) -> Array:
    """Adds edges wherever a wide panel would span the bend of the logistic function."""
    fixed = np.arange(-60, 61, 1.5)
    return np.union1d(edges, fixed[(edges.min() < fixed) & (fixed < edges.max())])


class Contest:
    """Which of several rates is the highest."""

    def __init__(self, a: Array, b: Array) -> None:
        a, b = a[:, None], b[:, None]
        marks = _quantiles(a, b, 57)
        # No panel spans more than three marks of any law, yet many like laws share their panels.
        edges = [marks.min()]
        while edges[-1] < marks.max():
            ahead = (marks <= edges[-1]).sum(axis=1)
            left = np.flatnonzero(ahead < marks.shape[1])
            third = np.where(ahead[left] == 0, 0, np.minimum(ahead[left] + 2, marks.shape[1] - 1))
            edges.append(marks[left, third].min())
        self.t, weights = _panels(_with_bends(np.array(edges)))
        density = np.exp(_log_density(a, b, self.t))
        density /= density @ weights[:, None]
        below = np.maximum(_cdf(a, b, self.t), 1e-300)
        others_below = np.exp(np.log(below).sum(axis=0) - np.log(below))
        self._wins = density * others_below
        self.p_best = np.minimum(self._wins @ weights, 1)
        slope = special.expit(self.t) * special.expit(-self.t)
        self.expected_loss = np.maximum(below * (1 - others_below), 0) @ (weights * slope)

    def highest(self) -> Tabulated:
        """The law of the highest rate, whose mean less an arm's is that arm's expected loss."""
        return Tabulated.of(0, self.t[None], self._wins.sum(axis=0)[None], Bounds(0, 1), error=1e-3)


class _Gap:
    """The law of one rate less another, or of one over another, less 1."""

    def __init__(self, arm: Beta, control: Beta, relative: bool) -> None:
        self.relative = relative
        self.shapes = (arm.a, arm.b), (control.a, control.b)
        self.edges = [_with_bends(_quantiles(*shapes, 13)) for shapes in self.shapes]
        self.scales = []
        for shapes, edges in zip(self.shapes, self.edges, strict=True):
            t, weights = _panels(edges)
            self.scales.append(np.exp(_log_density(*shapes, t)) @ weights)
        ends = [special.expit(edges[[0, -1]]).clip(1e-150) for edges in self.edges]
        self.range = ends[0] / ends[1][::-1] - 1 if relative else ends[0] - ends[1][::-1]
        self.centre = arm.mean() / control.mean() - 1 if relative else arm.mean() - control.mean()
        spreads = (arm.std(), control.std() * (self.centre + 1 if relative else 1))
        self.spread = np.hypot(*spreads) / (control.mean() if relative else 1)

    def at(self, gaps: Array) -> tuple[Array, Array]:
        """The CDF and the density, as integrals over the control's rate."""
        gaps = np.clip(gaps, *self.range)[:, None]
        factor, shift = (np.maximum(1 + gaps, 1e-300), 0 * gaps) if self.relative else (1, gaps)
        with np.errstate(all="ignore"):
            reached = (special.expit(np.append(self.edges[0], [-np.inf, np.inf])) - shift) / factor
            own = self.edges[1]
            moved = np.clip(special.logit(np.clip(reached, 0, 1)), own[0], own[-1])
            t, weights = _panels(np.sort(np.hstack([np.tile(own, (len(gaps), 1)), moved])))
            weights *= np.exp(_log_density(*self.shapes[1], t)) / self.scales[1]
            # The arm's rate and its complement, each from its own side.
            x = special.expit(t) * factor + shift
            rest = np.where(factor > 2, 1 - x, special.expit(-t) * factor + (1 - factor - shift))
            inside = (x > 0) & (rest > 0)
            odds = np.where(inside, np.log(x / rest), 0)
            below = np.where(inside, _cdf(*self.shapes[0], odds), x > 0)
            density = np.exp(_log_density(*self.shapes[0], odds)) / self.scales[0] / (x * rest)
            density = np.where(inside, density * (special.expit(t) if self.relative else 1), 0)
        return (below * weights).sum(axis=1), (density * weights).sum(axis=1)

    def quantiles(self, q: Array, guess: Array | None = None) -> tuple[Array, Array]:
        """And the density there. Newton's method, kept within a bracket."""
        low, high = (np.full(len(q), end) for end in self.range)
        x = np.clip(
            self.centre + self.spread * special.ndtri(q) if guess is None else guess, low, high
        )
        for _ in range(200):
            below, density = self.at(x)
            low, high = np.where(below < q, x, low), np.where(below < q, high, x)
            with np.errstate(all="ignore"):
                stepped = x - (below - q) / density
            done = (np.abs(below - q) < 1e-10) | (high - low <= 1e-14 * np.abs(x))
            if done.all():
                break
            # Halving on a scale that is logarithmic far out suits a ratio's long tail.
            halved = self.spread * np.sinh(
                (np.arcsinh(low / self.spread) + np.arcsinh(high / self.spread)) / 2
            )
            x = np.where(done, x, np.where((low < stepped) & (stepped < high), stepped, halved))
        return x, density

    def hdi(self, prob: float) -> Array:
        """Where the density is equal at both ends; or, if it only falls or rises, from the edge."""
        ends = None

        def imbalance(below: float) -> float:
            nonlocal ends
            ends, density = self.quantiles(np.array([below, below + prob]), ends)
            return (density[0] - density[1]) / (density.sum() + 1e-300)

        middle = (1 - prob) / 2
        side = np.sign(round(imbalance(middle), 7))
        for share in (0.2, 0.9, 1 - 1e-3, 1 - 1e-7):
            if np.sign(imbalance(other := middle * (1 - side * share))) != side or not side:
                if side:
                    imbalance(optimize.brentq(imbalance, middle, other, xtol=1e-10))
                return ends
        if side > 0:
            return np.array([-1.0, *self.quantiles(np.array([prob]))[0]])
        return np.array([*self.quantiles(np.array([1 - prob]))[0], 1.0])


@dataclass(frozen=True, eq=False, repr=False)
class Lift(Law):
    """Each arm's rate less its control's; or, if `relative`, over its control's, less 1."""

    rows: Any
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

    def _gap(self, row: int) -> _Gap:
        return _Gap(self.arms.take(row), self.controls.take(row), self.relative)

    def _inverse_moments(self) -> tuple[Any, Any]:
        """The mean and the variance of one over the control's rate."""
        a, b = self._pair[1].a, self._pair[1].b
        with np.errstate(divide="ignore"):
            mean = (a + b - 1) / np.maximum(a - 1, 0)
            return np.where(a > 1, mean, np.inf), np.where(
                a > 2, mean * b / ((a - 1) * (a - 2)), np.inf
            )

    def mean(self) -> Any:
        arm, control = self._pair
        return plain(
            arm.mean() * self._inverse_moments()[0] - 1
            if self.relative
            else arm.mean() - control.mean()
        )

    def var(self) -> Any:
        arm, control = self._pair
        if not self.relative:
            return arm.var() + control.var()
        mean, var = self._inverse_moments()
        return plain(arm.var() * (var + mean**2) + arm.mean() ** 2 * var)

    def kurtosis(self) -> Any:
        if self.relative:
            return plain(np.full(self.shape, np.nan))
        return sum(law.kurtosis() * law.var() ** 2 for law in self._pair) / self.var() ** 2

    def _evaluated(self, x: Any, which: int) -> Any:
        def each(row: int, x: Array) -> Array:
            gap, pieces = self._gap(row), np.array_split(x.ravel(), x.size // 64 + 1)
            values = np.concatenate([gap.at(piece)[which] for piece in pieces]).reshape(x.shape)
            return values * ((gap.range[0] <= x) & (x <= gap.range[1]) if which else 1)

        return by_row(self.rows, x, each)

    def cdf(self, x: Any) -> Any:
        return plain(np.clip(self._evaluated(x, 0), 0, 1))

    def logpdf(self, x: Any) -> Any:
        with np.errstate(divide="ignore"):
            return plain(np.log(self._evaluated(x, 1)))

    def ppf(self, q: Any) -> Any:
        return by_row(
            self.rows, q, lambda row, q: self._gap(row).quantiles(q.ravel())[0].reshape(q.shape)
        )

    def _shortest(self, prob: float) -> Any:
        ends = [self._gap(int(row)).hdi(prob) for row in np.ravel(self.rows)]
        return np.transpose(ends).reshape(2, *self.shape)

    def __repr__(self) -> str:
        return f"Lift({'relative' if self.relative else 'absolute'}, shape={self.shape})"
