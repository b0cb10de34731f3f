"""The hierarchical Beta-Binomial: quadrature over its two hyperparameters.

The variables are the log of the concentration α + β, and the log odds of the mean α / (α + β) in
units of its rough sd at that concentration. Without those units, one large group makes a funnel.
"""

from functools import cached_property
from typing import NamedTuple

import numpy as np
from scipy import special

from bayesppl.analytic.conjugacy.evidence import log_choose, log_dirichlet_multinomial, pair
from bayesppl.analytic.quadrature.grid import Curve, Grid, integrate, stretch, tabulate
from bayesppl.core.errors import NoExactPath
from bayesppl.core.inputs import Array, Coords
from bayesppl.distributions.beta import Beta
from bayesppl.distributions.parts import Draws, Part
from bayesppl.distributions.stirling import beta_remainder
from bayesppl.distributions.tabulated import Bounds, Tabulated
from bayesppl.distributions.tails import log_odds_density

SPREAD_MEDIAN, SPREAD_LOG_SD = 0.3, 1.2  # the default prior on the groups' sd in log odds
RATE_TOLERANCE = 1e-3  # of a group's distribution, in its standard deviations
BATCH_VALUES = 2**18
MANY = 1e8  # trials or shapes from which sums of logs cancel to more than 1e-6


def _log_rising(base: Array, values: Array, repeats: Array) -> Array:
    """Σ log Γ(base + count) − log Γ(base) over the counts, with its digits kept for a huge base."""
    total = np.empty(len(base))
    step = BATCH_VALUES // max(len(values), 1) + 1
    for some in (np.arange(i, min(i + step, len(base))) for i in range(0, len(base), step)):
        small, large = some[base[some] < 1e3], some[~(base[some] < 1e3)]
        a = base[small]
        total[small] = (
            special.gammaln(a[:, None] + values) @ repeats - special.gammaln(a) * repeats.sum()
        )
        a = base[large, None]  # Stirling's series
        series = (a - 0.5) * np.log1p(values / a) + values * (np.log(a + values) - 1)
        total[large] = (series - values / (12 * a * (a + values))) @ repeats
    return total


def _shapes(log_total: Array, log_odds: Array) -> tuple[Array, Array]:
    a, b = (np.exp(log_total + special.log_expit(side * log_odds)) for side in (1, -1))
    return a, b


class Pooled(Part):
    _large: Array = np.empty((0, 2))  # the successes and failures of groups of many trials

    def __init__(self, successes: Array, trials: Array, coords: Coords, textbook: bool) -> None:
        self.successes, self.failures = successes, trials - successes
        self.coords, self.textbook = coords, textbook
        few = trials < MANY
        counts = (self.successes[few], self.failures[few], trials[few])
        self._large = pair(self.successes[~few], self.failures[~few])
        self._counts = [np.unique(x[x > 0], return_counts=True) for x in counts]
        self._sizes, size_of = np.unique(trials, return_inverse=True)
        self._by_size = np.c_[np.bincount(size_of, successes), np.bincount(size_of, self.failures)]
        starts = np.c_[np.arange(-2.0, 22, 2), np.zeros(12)]
        self.quadrature = found = integrate(self._logp, starts)
        self.log_evidence = (
            np.nan if textbook else found.log_evidence + log_choose(trials, successes)[few].sum()
        )
        self.distributions = {
            "population_mean": self._population_mean(),
            "concentration": found.marginal(0, Bounds(0, np.inf)),
            "theta": self._rates(),
        }
        self.method = f"quadrature (error under {self.distributions['theta'].error:.0e} sd)"

    def _frame(self, log_total: Array) -> tuple[Array, Array]:
        """Roughly the mean's log odds and their sd, from what each group's trials are worth."""
        distinct, inverse = np.unique(log_total, return_inverse=True)
        pieces = np.array_split(distinct, len(distinct) * len(self._sizes) // BATCH_VALUES + 1)
        worth = (1 / (1 + np.outer(special.expit(-x), self._sizes)) for x in pieces)
        hits, misses = np.vstack([x @ self._by_size for x in worth])[inverse].T + 1
        return np.log(hits / misses), np.sqrt(1 / hits + 1 / misses)

    def _hyper(self, points: Array) -> tuple[Array, Array, Array]:
        """The log concentration, the mean's log odds, and the unit of the second variable."""
        centre, unit = self._frame(points[:, 0])
        return points[:, 0], centre + unit * points[:, 1], unit

    def _population_mean(self) -> Tabulated:
        curves, found = [], self.quadrature
        for grid in found.grids[0]:  # each row of one has a single concentration
            log_total = grid.points[:, 0, 0]
            middles = grid.centre[1] + grid.basis[1, 0] * stretch(grid.axes[0])[0]
            _, centres, units = self._hyper(np.c_[log_total, middles])
            for centre, unit, masses in zip(
                centres, units, np.exp(grid.logs - found.log_evidence), strict=True
            ):
                if masses.sum() > 1e-12:
                    curves.append(Curve(centre, unit * grid.basis[1, 1], grid.axes[1], masses))
        return tabulate(curves, 70, Bounds(0, 1), RATE_TOLERANCE)

    def _logp(self, points: Array) -> Array:
        with np.errstate(all="ignore"):
            log_total, log_odds, unit = self._hyper(points)
            log_variance = special.log_expit(log_odds) + special.log_expit(-log_odds)
            if self.textbook:
                prior = -log_total / 2
            else:
                z = (-(log_total + log_variance) / 2 - np.log(SPREAD_MEDIAN)) / SPREAD_LOG_SD
                prior = -(z**2) / 2 - np.log(2 * SPREAD_LOG_SD * np.sqrt(2 * np.pi))
            a, b = _shapes(log_total, log_odds)
            logs = (
                prior
                + np.log(unit)
                + log_variance
                + _log_rising(a, *self._counts[0])
                + _log_rising(b, *self._counts[1])
            )
            logs -= _log_rising(a + b, *self._counts[2])
            step = BATCH_VALUES // 8 // max(len(points), 1) + 1
            for start in range(0, len(self._large), step):
                counts = self._large[start : start + step]
                logs += log_dirichlet_multinomial(pair(a, b)[:, None], counts).sum(axis=1)
        return np.where(np.isfinite(logs), logs, -np.inf)

    @cached_property
    def _distinct(self) -> tuple[Array, Array]:
        pairs = np.c_[self.successes, self.failures]
        distinct, inverse = np.unique(pairs, axis=0, return_inverse=True)
        return distinct, inverse.ravel()

    def _rates(self) -> Tabulated:
        """Each rate's distribution: a mixture, over the nodes, of its Beta distribution given the hyperparameters."""
        quadrature, (distinct, inverse) = self.quadrature, self._distinct
        by_size = distinct[np.argsort(distinct.sum(axis=1))]
        probes = by_size[np.linspace(0, len(by_size) - 1, 8).astype(int)]
        for _ in range(6):
            nodes = self._nodes(quadrature.grids[0])
            if nodes.given(probes).widening.max() < RATE_TOLERANCE / 2:
                break
            quadrature = quadrature.refined(self._logp, [1])
        step = max(BATCH_VALUES // len(nodes.weights) // 8, 1)
        found = [
            _tables(nodes.given(x)) for x in np.split(distinct, range(step, len(distinct), step))
        ]
        knots, density, moments, errors = (np.concatenate(x) for x in zip(*found, strict=True))
        if (error := max(errors.max(), self.quadrature.error)) > 20 * RATE_TOLERANCE:
            raise NoExactPath(
                f"The groups' distributions did not converge: their error is {error:.1g} sd."
            )
        return Tabulated.of(
            inverse,
            knots,
            density,
            Bounds(0, 1),
            moments.T,
            coords=self.coords,
            error=max(error, RATE_TOLERANCE),
        )

    def _nodes(self, grids: list[Grid]) -> "_Nodes":
        gaps = [
            np.tile(g.basis[1, 1] * np.gradient(stretch(g.axes[1])[0]), len(g.logs)) for g in grids
        ]
        weights = special.softmax(np.concatenate([grid.logs.ravel() for grid in grids]))
        kept = weights > 1e-8
        *hyper, unit = self._hyper(np.vstack([grid.points.reshape(-1, 2) for grid in grids])[kept])
        a, b = _shapes(*hyper)
        return _Nodes(weights[kept] / weights[kept].sum(), a, b, unit * np.concatenate(gaps)[kept])

    def draw(self, size: int, rng: np.random.Generator) -> Draws:
        a, b = _shapes(*self._hyper(self.quadrature.draw(self._logp, size, rng))[:2])
        rates = rng.beta(a[:, None] + self.successes, b[:, None] + self.failures)
        return {"population_mean": a / (a + b), "concentration": a + b, "theta": rates}


class _Mixtures(NamedTuple):
    """Each group's Beta distribution at each node, shaped (group, node).

    Under a high concentration one is narrower than its step to the next node's, and the mixture
    would ripple. It is then widened to that step, which shrinks until the effect is slight.
    """

    weights: Array
    a: Array
    b: Array
    shrink: Array  # the factor on a and b that widens each enough

    @property
    def widening(self) -> Array:
        """The share of each group's variance, in log odds, that the widening adds."""
        centres, variances = np.log(self.a / self.b), 1 / self.a + 1 / self.b
        spread = (variances + (centres - (centres @ self.weights)[:, None]) ** 2) @ self.weights
        return (variances * (1 / self.shrink - 1)) @ self.weights / spread


class _Nodes(NamedTuple):
    weights: Array
    a: Array
    b: Array
    gaps: Array  # to the next node, in the log odds of the population mean

    def given(self, counts: Array) -> _Mixtures:
        a, b = self.a + counts[:, :1], self.b + counts[:, 1:]
        variances = 1 / a + 1 / b
        # A group with much data of its own hardly follows the population mean.
        steps = self.gaps * self.a * self.b / (self.a + self.b) * variances
        return _Mixtures(self.weights, a, b, np.minimum(variances / (0.7 * steps) ** 2, 1))


def _log_densities(weights: Array, a: Array, b: Array, t: Array) -> Array:
    """Each node's weighted density at each group's log odds, shaped (group, node, knot)."""
    terms = np.stack([a, b, np.log(weights) - special.betaln(a, b)], axis=-1)
    logs = terms @ np.stack([special.log_expit(t), special.log_expit(-t), np.ones_like(t)], axis=1)
    # A high concentration at a node of little weight is no reason for the slower form.
    for group in np.flatnonzero((a + b) @ weights > MANY):
        own = a[group, :, None], b[group, :, None]
        peaks = np.log(weights)[:, None] - beta_remainder(*own)
        logs[group] = log_odds_density(*own, t[group]) + peaks
    return logs


def _tables(mixtures: _Mixtures) -> tuple[Array, ...]:
    """Each group's knots, density in log odds, moments and error."""
    from scipy.interpolate import make_interp_spline

    weights, a, b, shrink = mixtures
    moments = Beta(a, b).mixture_moments(weights)
    side = np.where(moments[0] > 0.5, -1, 1)[:, None]  # towards the end where floats are dense
    near = (np.where(side > 0, a, b) / (a + b) @ weights)[:, None]
    a, b = a * shrink, b * shrink
    centres, variances = np.log(a / b), 1 / a + 1 / b
    centre = (centres @ weights)[:, None]
    scale = np.sqrt(1 / (1 / (variances + (centres - centre) ** 2) @ weights))[:, None]
    # Far enough for the exponential tail of every node, given how little it weighs.
    depth = np.maximum(np.log(weights) + 19, 0)
    reaches = [
        way * (centres - centre) + np.sqrt(2 * depth * variances) + depth / shape
        for way, shape in ((-1, a), (1, b))
    ]
    low, high = (min(2.5 * np.arcsinh((x / scale).max() / 2.5), 30) for x in reaches)
    for step in (0.4, 0.2, 0.1):
        v = np.linspace(-low, high, 2 * int((low + high) / step / 2) + 3)
        t = centre + scale * stretch(v)[0]
        logs = _log_densities(weights, a, b, t)
        density = np.exp(np.maximum(logs, -200, out=logs), out=logs).sum(axis=1)
        masses = density * scale * stretch(v)[1] * (v[1] - v[0])
        # The mass and the mean are known exactly, so the table's own show its error.
        drift = (masses * (special.expit(side * t) - near)).sum(axis=1) / np.sqrt(moments[1])
        errors = np.maximum(
            np.abs(masses.sum(axis=1) - 1), np.abs(2 * masses[:, ::2].sum(axis=1) - 1) / 30
        )
        errors = np.maximum(errors, np.abs(drift))
        if errors.max() < RATE_TOLERANCE / 4:
            break
    fine = np.linspace(-low, high, 385)
    roots = make_interp_spline(v, density**0.25, k=5, axis=1)(fine)
    return (
        centre + scale * stretch(fine)[0],
        roots**4,
        np.transpose(moments),
        np.maximum(errors, mixtures.widening),
    )
