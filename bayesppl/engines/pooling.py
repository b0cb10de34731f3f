"""The hierarchical Beta-Binomial: quadrature over its two hyperparameters.

The variables are the log of the concentration α + β, and the log odds of the mean α / (α + β).
"""

from functools import cached_property

import numpy as np
from scipy import special

from bayesppl.core.errors import NoExactPath
from bayesppl.core.inputs import Array, Coords
from bayesppl.core.laws import Beta
from bayesppl.core.parts import Draws, Part
from bayesppl.core.tabulated import Bounds, Tabulated
from bayesppl.engines.conjugate import log_choose
from bayesppl.engines.quadrature import Grid, integrate, stretch

SPREAD_MEDIAN, SPREAD_LOG_SD = 0.3, 1.2  # the default prior on the groups' sd in log odds
RATE_TOLERANCE = 1e-3  # of a group's law, in its standard deviations
BATCH_VALUES = 2**18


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


def _shapes(points: Array) -> tuple[Array, Array]:
    log_total, log_odds = points.T
    return np.exp(log_total + special.log_expit(log_odds)), np.exp(
        log_total + special.log_expit(-log_odds)
    )


class Pooled(Part):
    marginals_only = True

    def __init__(self, successes: Array, trials: Array, coords: Coords, textbook: bool) -> None:
        self.successes, self.failures = successes, trials - successes
        self.coords, self.textbook = coords, textbook
        counts = (self.successes, self.failures, trials)
        self._counts = [np.unique(x[x > 0], return_counts=True) for x in counts]
        overall = (successes.sum() + 0.5) / (trials.sum() + 1)
        starts = np.c_[np.arange(-2.0, 22, 2), np.full(12, special.logit(overall))]
        self.quadrature = found = integrate(self._logp, starts)
        self.log_evidence = (
            np.nan if textbook else found.log_evidence + log_choose(trials, successes).sum()
        )
        self.laws = {
            "population_mean": found.marginal(1, Bounds(0, 1)),
            "concentration": found.marginal(0, Bounds(0, np.inf)),
            "theta": self._rates(),
        }
        self.method = f"quadrature (error under {self.laws['theta'].error:.0e} sd)"

    def _logp(self, points: Array) -> Array:
        with np.errstate(all="ignore"):
            log_total, log_odds = points.T
            log_variance = special.log_expit(log_odds) + special.log_expit(-log_odds)
            if self.textbook:
                prior = -log_total / 2
            else:
                z = (-(log_total + log_variance) / 2 - np.log(SPREAD_MEDIAN)) / SPREAD_LOG_SD
                prior = -(z**2) / 2 - np.log(2 * SPREAD_LOG_SD * np.sqrt(2 * np.pi))
            a, b = _shapes(points)
            logs = (
                prior
                + log_variance
                + _log_rising(a, *self._counts[0])
                + _log_rising(b, *self._counts[1])
            )
            logs -= _log_rising(a + b, *self._counts[2])
        return np.where(np.isfinite(logs), logs, -np.inf)

    @cached_property
    def _distinct(self) -> tuple[Array, Array]:
        pairs = np.c_[self.successes, self.failures]
        distinct, inverse = np.unique(pairs, axis=0, return_inverse=True)
        return distinct, inverse.ravel()

    def _rates(self) -> Tabulated:
        """Each rate's law: a mixture, over the nodes, of its Beta law given the hyperparameters."""
        grids, (distinct, inverse) = self.quadrature.grids[0], self._distinct
        hits, misses = distinct[distinct.sum(axis=1).argmin()]
        for _ in range(6):
            # Under a high concentration a Beta is narrower than the gap between nodes, and the
            # mixture would ripple. It is widened to the gap, which shrinks until that is slight.
            weights, a, b, gaps = _components(grids)
            variances = 1 / (a + hits) + 1 / (b + misses)
            widening = (
                weights
                @ np.maximum(gaps**2 - variances, 0)
                / (weights @ np.maximum(gaps**2, variances))
            )
            if widening < RATE_TOLERANCE / 2 or len(grids) > 1:
                break
            grids = [grid.refined(self._logp, [1]) for grid in grids]
        step = max(BATCH_VALUES // len(weights) // 8, 1)
        found = [
            _mixtures(weights, a + some[:, :1], b + some[:, 1:], gaps)
            for some in np.split(distinct, range(step, len(distinct), step))
        ]
        knots, density, moments, errors = (np.concatenate(x) for x in zip(*found, strict=True))
        if (error := max(errors.max(), widening, self.quadrature.error)) > 20 * RATE_TOLERANCE:
            raise NoExactPath(f"The groups' laws did not converge: their error is {error:.1g} sd.")
        return Tabulated.of(
            inverse,
            knots,
            density,
            Bounds(0, 1),
            moments.T,
            coords=self.coords,
            error=max(error, RATE_TOLERANCE),
        )

    def draw(self, size: int, rng: np.random.Generator) -> Draws:
        a, b = _shapes(self.quadrature.draw(self._logp, size, rng))
        rates = rng.beta(a[:, None] + self.successes, b[:, None] + self.failures)
        return {"population_mean": a / (a + b), "concentration": a + b, "theta": rates}


def _components(grids: list[Grid]) -> tuple[Array, ...]:
    """The weight, α, β and least width in log odds of each node that counts."""
    gaps = [
        np.broadcast_to(
            g.basis[1, 1] * (g.axes[1][1] - g.axes[1][0]) * stretch(g.axes[1])[1], g.logs.shape
        )
        for g in grids
    ]
    weights = special.softmax(np.concatenate([grid.logs.ravel() for grid in grids]))
    kept = weights > 1e-8
    a, b = _shapes(np.vstack([grid.points.reshape(-1, 2) for grid in grids])[kept])
    return weights[kept] / weights[kept].sum(), a, b, 0.7 * np.concatenate(gaps, axis=None)[kept]


def _mixtures(weights: Array, a: Array, b: Array, gaps: Array) -> tuple[Array, ...]:
    """Knots, densities in log odds, moments and an error, for mixtures shaped (group, node)."""
    from scipy.interpolate import make_interp_spline

    moments = Beta(a, b).mixture_moments(weights)
    centres, variances = np.log(a / b), 1 / a + 1 / b
    shrink = np.minimum(variances / gaps**2, 1)
    a, b = a * shrink, b * shrink
    centre = (centres @ weights)[:, None]
    scale = np.sqrt(1 / (1 / (variances + (centres - centre) ** 2) @ weights))[:, None]
    # Far enough for the exponential tail of every node, given how little it weighs.
    depth = np.maximum(np.log(weights) + 19, 0)
    reaches = [
        side * (centres - centre) + np.sqrt(2 * depth * variances) + depth / shape
        for side, shape in ((-1, a), (1, b))
    ]
    low, high = (min(2.5 * np.arcsinh((x / scale).max() / 2.5), 30) for x in reaches)
    terms = np.stack([a, b, np.log(weights) - special.betaln(a, b)], axis=-1)
    for step in (0.4, 0.2, 0.1):
        v = np.linspace(-low, high, 2 * int((low + high) / step / 2) + 3)
        t = centre + scale * stretch(v)[0]
        logs = terms @ np.stack(
            [special.log_expit(t), special.log_expit(-t), np.ones_like(t)], axis=1
        )
        density = np.exp(np.maximum(logs, -200, out=logs), out=logs).sum(axis=1)
        masses = density * scale * stretch(v)[1] * (v[1] - v[0])
        # The mass and the mean are known exactly, so the table's own show its error.
        drift = ((masses * special.expit(t)).sum(axis=1) - moments[0]) / np.sqrt(moments[1])
        errors = np.maximum(
            np.abs(masses.sum(axis=1) - 1), np.abs(2 * masses[:, ::2].sum(axis=1) - 1) / 30
        )
        errors = np.maximum(
            errors, np.abs(drift - (masses.sum(axis=1) - 1) * moments[0] / np.sqrt(moments[1]))
        )
        if errors.max() < RATE_TOLERANCE / 4:
            break
    fine = np.linspace(-low, high, 385)
    roots = make_interp_spline(v, density**0.25, k=5, axis=1)(fine)
    return centre + scale * stretch(fine)[0], roots**4, np.transpose(moments), errors
