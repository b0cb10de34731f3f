"""The hierarchical Beta-Binomial: quadrature over its two hyperparameters.

The variables are the log of the concentration α + β, and the log odds of the mean α / (α + β) in
units of its rough sd at that concentration. Without those units, one large group makes a funnel.
"""

from dataclasses import replace
from typing import NamedTuple

import numpy as np
from scipy import special

from bayesppl.analytic.conjugacy.evidence import log_choose, log_dirichlet_multinomial, pair
from bayesppl.analytic.quadrature.grid import Grid, stretch
from bayesppl.analytic.quadrature.integral import Curve, integrate, tabulate
from bayesppl.analytic.quadrature.mixtures import MANY, WidenedBetas
from bayesppl.core.errors import NoExactPath
from bayesppl.core.inputs import Array
from bayesppl.core.names import Coords
from bayesppl.distributions.parts import Draws, Part
from bayesppl.distributions.tabulated import Bounds, Tabulated

SPREAD_MEDIAN, SPREAD_LOG_SD = 0.3, 1.2  # the default prior on the groups' sd in log odds
RATE_TOLERANCE = 1e-3  # of a group's distribution, in its standard deviations
BATCH_VALUES = 2**18


def _sum_log_rising(base: Array, counts: Array, repeats: Array) -> Array:
    """Σ repeats × (log Γ(base + count) − log Γ(base)), with its digits kept for a huge base."""
    total = np.empty(len(base))
    step = BATCH_VALUES // max(len(counts), 1) + 1
    for some in np.split(np.arange(len(base)), range(step, len(base), step)):
        small, large = some[base[some] < 1e3], some[~(base[some] < 1e3)]
        logs = special.gammaln(base[small, None] + counts)
        total[small] = logs @ repeats - special.gammaln(base[small]) * repeats.sum()
        a = base[large, None]  # Stirling's series
        series = (a - 0.5) * np.log1p(counts / a) + counts * (np.log(a + counts) - 1)
        total[large] = (series - counts / (12 * a * (a + counts))) @ repeats
    return total


class _Population(NamedTuple):
    """The Beta distribution of the rates, at some points of the quadrature."""

    log_total: Array  # log(α + β)
    log_odds: Array  # log(α / β)
    unit: Array  # of the quadrature's second variable, in log odds

    def shapes(self) -> tuple[Array, Array]:
        """α and β."""
        a, b = (np.exp(self.log_total + special.log_expit(way * self.log_odds)) for way in (1, -1))
        return a, b


class _Nodes(NamedTuple):
    """The points of the quadrature that carry weight, with the population's shapes at each."""

    weights: Array
    a: Array
    b: Array
    gaps: Array  # to the next node, in the log odds of the population mean

    def given(self, counts: Array) -> WidenedBetas:
        """The rates of groups with these successes and failures, shaped (group, 2)."""
        a, b = self.a + counts[:, :1], self.b + counts[:, 1:]
        variances = 1 / a + 1 / b
        # A group with much data of its own hardly follows the population mean.
        steps = self.gaps * self.a * self.b / (self.a + self.b) * variances
        return WidenedBetas(self.weights, a, b, np.minimum(variances / (0.7 * steps) ** 2, 1))


class Pooled(Part):
    """The groups' rates, their population's mean and its concentration."""

    def __init__(self, successes: Array, trials: Array, coords: Coords, textbook: bool) -> None:
        self.successes, self.failures = successes, trials - successes
        self.coords, self.textbook = coords, textbook
        few = trials < MANY
        self._large = pair(self.successes[~few], self.failures[~few])  # the groups of many trials
        # Of the others' successes, failures and trials: the distinct counts, and their repeats.
        counts = (self.successes[few], self.failures[few], trials[few])
        self._counts = [np.unique(x[x > 0], return_counts=True) for x in counts]
        self._sizes, size_of = np.unique(trials, return_inverse=True)
        self._by_size = np.c_[np.bincount(size_of, successes), np.bincount(size_of, self.failures)]
        self.quadrature = integrate(self._logp, np.c_[np.arange(-2.0, 22, 2), np.zeros(12)])
        orders = np.nan if textbook else log_choose(trials, successes)[few].sum()
        self.log_evidence = self.quadrature.log_evidence + orders  # an improper prior has none
        self.distributions = {
            "population_mean": self._population_mean(),
            "concentration": self.quadrature.marginal(0, Bounds(0, np.inf)),
            "theta": self._rates(),
        }
        self.method = f"quadrature (error under {self.distributions['theta'].error:.0e} sd)"

    def _population(self, points: Array) -> _Population:
        """The mean's log odds are centred and scaled by what each group's trials are worth."""
        distinct, inverse = np.unique(points[:, 0], return_inverse=True)
        pieces = np.array_split(distinct, len(distinct) * len(self._sizes) // BATCH_VALUES + 1)
        worth = (1 / (1 + np.outer(special.expit(-x), self._sizes)) for x in pieces)
        hits, misses = np.vstack([x @ self._by_size for x in worth])[inverse].T + 1
        unit = np.sqrt(1 / hits + 1 / misses)
        return _Population(points[:, 0], np.log(hits / misses) + unit * points[:, 1], unit)

    def _logp(self, points: Array) -> Array:
        """The log of: hyperprior × Jacobian × each group's B(α + k, β + n − k) / B(α, β)."""
        with np.errstate(all="ignore"):
            log_total, log_odds, unit = population = self._population(points)
            log_variance = special.log_expit(log_odds) + special.log_expit(-log_odds)
            if self.textbook:
                prior = -log_total / 2
            else:
                z = (-(log_total + log_variance) / 2 - np.log(SPREAD_MEDIAN)) / SPREAD_LOG_SD
                prior = -(z**2) / 2 - np.log(2 * SPREAD_LOG_SD * np.sqrt(2 * np.pi))
            (a, b), (successes, failures, trials) = population.shapes(), self._counts
            logs = prior + np.log(unit) + log_variance + _sum_log_rising(a, *successes)
            logs = logs + _sum_log_rising(b, *failures) - _sum_log_rising(a + b, *trials)
            step = BATCH_VALUES // 8 // max(len(points), 1) + 1
            for start in range(0, len(self._large), step):
                counts = self._large[start : start + step]
                logs += log_dirichlet_multinomial(pair(a, b)[:, None], counts).sum(axis=1)
        return np.where(np.isfinite(logs), logs, -np.inf)

    def _population_mean(self) -> Tabulated:
        curves = []
        for grid in self.quadrature.grids[0]:  # each row of one has a single concentration
            middles = grid.centre[1] + grid.basis[1, 0] * stretch(grid.axes[0])[0]
            rows = self._population(np.c_[grid.points[:, 0, 0], middles])
            masses = np.exp(grid.logs - self.quadrature.log_evidence)
            for i in np.flatnonzero(masses.sum(axis=1) > 1e-12):
                unit = rows.unit[i] * grid.basis[1, 1]
                curves.append(Curve(rows.log_odds[i], unit, grid.axes[1], masses[i]))
        return tabulate(curves, 70, Bounds(0, 1), RATE_TOLERANCE)

    def _rates(self) -> Tabulated:
        """Each rate's distribution: a mixture, over the nodes, of its Beta posterior at each."""
        quadrature, counts = self.quadrature, np.c_[self.successes, self.failures]
        distinct, rows = np.unique(counts, axis=0, return_inverse=True)
        by_size = distinct[np.argsort(distinct.sum(axis=1))]
        probes = by_size[np.linspace(0, len(by_size) - 1, 8).astype(int)]
        for _ in range(6):
            nodes = self._nodes(quadrature.grids[0])
            if nodes.given(probes).widening.max() < RATE_TOLERANCE / 2:
                break
            quadrature = quadrature.refined(self._logp, [1])
        step = max(BATCH_VALUES // len(nodes.weights) // 8, 1)
        batches = np.split(distinct, range(step, len(distinct), step))
        tables = [nodes.given(batch).tabulate(RATE_TOLERANCE / 4) for batch in batches]
        errors = np.concatenate([table.error for table in tables])
        if (error := max(errors.max(), self.quadrature.error)) > 20 * RATE_TOLERANCE:
            raise NoExactPath(
                f"The groups' distributions did not converge: their error is {error:.1g} sd."
            )
        columns = zip(*((x.knots, x.density, x.moments) for x in tables), strict=True)
        knots, density, moments = map(np.concatenate, columns)
        rates = Tabulated.of(rows.ravel(), knots, density, Bounds(0, 1), moments.T)
        return replace(rates, coords=self.coords, error=max(error, RATE_TOLERANCE))

    def _nodes(self, grids: list[Grid]) -> _Nodes:
        gaps = [
            np.tile(g.basis[1, 1] * np.gradient(stretch(g.axes[1])[0]), len(g.logs)) for g in grids
        ]
        weights = special.softmax(np.concatenate([grid.logs.ravel() for grid in grids]))
        kept = weights > 1e-8
        population = self._population(np.vstack([g.points.reshape(-1, 2) for g in grids])[kept])
        steps = population.unit * np.concatenate(gaps)[kept]
        return _Nodes(weights[kept] / weights[kept].sum(), *population.shapes(), steps)

    def draw(self, size: int, rng: np.random.Generator) -> Draws:
        a, b = self._population(self.quadrature.draw(size, rng)).shapes()
        rates = rng.beta(a[:, None] + self.successes, b[:, None] + self.failures)
        return {"population_mean": a / (a + b), "concentration": a + b, "theta": rates}
