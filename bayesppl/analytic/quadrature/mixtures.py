"""Tables of mixtures: a variable with a closed form at each node of a quadrature over others."""

import math
from collections.abc import Callable
from dataclasses import replace
from typing import NamedTuple

import numpy as np
from scipy import special

from bayesppl.analytic.quadrature.grid import CORE, stretch
from bayesppl.analytic.quadrature.integral import Nodes
from bayesppl.core.errors import NoExactPath
from bayesppl.core.inputs import Array
from bayesppl.distributions.base import Continuous
from bayesppl.distributions.beta import Beta
from bayesppl.distributions.closed_form import ClosedForm
from bayesppl.distributions.log_gamma import beta_remainder
from bayesppl.distributions.mixture import beta_mixture_moments, mixture_offsets, mixture_variance
from bayesppl.distributions.normal import Normal
from bayesppl.distributions.tabulated import Bounds, Tabulated
from bayesppl.distributions.tails import log_odds_density

KNOTS, BETA_KNOTS = (161, 641, 2561), 385  # the former are tried in turn
MEAN_BIN, SD_BIN = 0.125, 0.04  # in sds, and in logs: merging within them moves a CDF by under 1e-4
MOST_ERROR = 5e-3  # in standard deviations
MANY = 1e8  # trials or shapes from which sums of logs cancel to more than 1e-6


class MixtureTable(NamedTuple):
    """Mixtures at knots on the unconstrained line. The first axis is the mixture's, if many."""

    knots: Array
    density: Array
    moments: Array  # along the last axis: the mean, the variance and, if known, the excess kurtosis
    error: Array  # in standard deviations
    cumulative: Array = None  # the CDF, where it was computed rather than left to integrate


class _Spacing(NamedTuple):
    """Places knots closely near a mixture's centre, and ever further apart in its tails."""

    centre: Array
    scale: Array  # a harmonic mean, so that the narrow components are resolved

    def knots(self, even: Array) -> Array:
        return self.centre + self.scale * stretch(even)[0]

    def even(self, offset: Array) -> Array:
        """The point of the even scale whose knot lies this far from the centre."""
        return CORE * np.arcsinh(offset / self.scale / CORE)


class RoughMixture(NoExactPath):
    """The variable is so narrow, given the others, that its mixture over the nodes ripples."""

    def __init__(self, name: str) -> None:
        super().__init__(f"the distribution of {name} did not converge")


def mixed_distribution(
    name: str, components: Callable[[int], Continuous], shape: tuple[int, ...], nodes: Nodes
) -> Tabulated:
    """Mixtures over the nodes. `components(i)` has the flat element i's distribution at each."""
    rows, bounds = np.arange(math.prod(shape)).reshape(shape), Bounds(*components(0).support)
    rules = np.vstack([nodes.weights, nodes.coarser])
    counts, tables, error = list(KNOTS), list[MixtureTable](), max(nodes.error, 1e-4)
    while len(tables) < rows.size:
        table = _tabulate(_merged(components(len(tables)), rules), counts[0])
        if (missed := _missed_between_knots(table)) > max(table.error, 2e-4) and len(counts) > 1:
            counts, tables = counts[1:], []
        elif (error := np.max([error, table.error, missed])) < MOST_ERROR:
            tables.append(table)
        else:
            raise RoughMixture(name)
    table = MixtureTable(*map(np.array, zip(*tables, strict=True)))
    rough = Tabulated.of(rows, table.knots, table.density, bounds, error=float(error))
    # The table's own tails say whether each moment exists; the components give it more exactly.
    moments = np.where(np.isnan(rough.moments), np.nan, [*table.moments.T, rough.moments[2]])
    return replace(rough, cumulative=table.cumulative, density=table.density, moments=moments)


class _Merged(NamedTuple):
    """A mixture's components, after those that are alike have become one."""

    components: Continuous
    by_rule: Continuous  # as they are under each rule's weights. It broadcasts against `rules`
    rules: Array  # (rule, component): the weights, and then those of the coarser rules


def _merged(components: Continuous, rules: Array) -> _Merged:
    """Equal ones become one. So do Normals that are nearly equal, keeping their two moments."""
    if not isinstance(components, ClosedForm):
        return _Merged(components, components, rules)
    keys = [getattr(components, name) for name in components.parameters]
    if isinstance(components, Normal):
        levels = np.rint(np.log(components.scale) / SD_BIN)
        keys = [levels, np.rint(components.loc / np.exp(levels * SD_BIN) / MEAN_BIN)]
    order = np.lexsort(keys)
    starts = np.append(0, 1 + np.flatnonzero(np.diff(np.take(keys, order, axis=1)).any(axis=0)))
    rules, kept = rules[:, order] + 1e-100, components.take(order[starts])
    totals = np.add.reduceat(rules, starts, axis=1)
    if not (isinstance(components, Normal) and isinstance(kept, Normal)):
        return _Merged(kept, kept, totals)
    offsets = components.loc[order] - kept.loc.repeat(np.diff(starts, append=len(order)))
    powers = offsets, offsets**2 + components.scale[order] ** 2
    shifts, squares = (np.add.reduceat(rules * x, starts, axis=1) / totals for x in powers)
    means, sds = kept.loc + shifts, np.sqrt(squares - shifts**2)
    return _Merged(Normal.unchecked(means[0], sds[0]), Normal.unchecked(means, sds), totals)


def _tabulate(mixture: _Merged, count: int) -> MixtureTable:
    """One mixture of any family, from the quantiles, CDFs and densities of its components."""
    components, by_rule, rules = mixture
    weights, bounds = rules[0], Bounds(*components.support)
    tails = np.minimum(1e-9 / weights, 0.1)
    levels = np.array(np.broadcast_arrays(tails, 0.25, 0.75, 1 - tails))
    lowest, lower, upper, highest = bounds.forward(components.ppf(levels)).clip(*bounds.resolved)
    centre = weights @ (lower + upper) / 2
    widths = upper - lower + np.abs(lower + upper - 2 * centre) + 1e-300
    spacing = _Spacing(centre, 1 / (weights @ (1 / widths)))
    ends = spacing.even(np.array([lowest.min(), highest.max()]) - centre)
    knots = spacing.knots(np.linspace(*ends, count))
    x, log_slope = bounds.backward(knots[:, None])
    below, means = components.cdf(x) @ weights, components.mean()
    density = np.exp(components.logpdf(x) + log_slope) @ weights
    moments = [means @ weights, mixture_variance(weights, means, components.var())]
    # A chessboard cannot see a ripple along one axis. Halving that axis can, but on a smooth
    # integrand it about takes the square root of the error.
    some = np.flatnonzero((below > 1e-3) & (below < 1 - 1e-3))
    coarser = (by_rule.cdf(x[some[:: len(some) // 16 + 1], None]) * rules).sum(axis=2)
    chessboard, *halved = 2.5 * np.abs(coarser[:, 1:] - coarser[:, :1]).max(axis=0, initial=0)
    error = np.max([chessboard, *np.square(halved)])
    return MixtureTable(knots, density, moments, error, below)


def _missed_between_knots(table: MixtureTable) -> float:
    """The error of the cubics, in sds, from how well those on every other knot meet the rest."""
    knots, density, _, _, below = table
    width = np.diff(knots[::2])
    s = (knots[1::2] - knots[:-1:2]) / width
    bend = s * (1 - s) * width * ((1 - s) * density[:-1:2] - s * density[2::2])
    guess = below[:-1:2] + np.diff(below[::2]) * s**2 * (3 - 2 * s) + bend
    return 2.5 * np.abs(guess - below[1::2]).max() / 8


class WidenedBetas(NamedTuple):
    """Many mixtures of Betas with the same weights, tabulated at once and with no CDF evaluated.

    A component that is narrower than its step to the next node's would make the mixture ripple. It
    is widened to that step, and the caller shrinks the step until the effect is slight.
    """

    weights: Array
    a: Array  # (mixture, node)
    b: Array
    shrink: Array  # the factor on a and b that widens each enough

    @property
    def widening(self) -> Array:
        """The share of each mixture's variance, in log odds, that the widening adds."""
        centres, variances = _rough_log_odds(self.a, self.b)
        added = (variances * (1 / self.shrink - 1)) @ self.weights
        return added / mixture_variance(self.weights, centres, variances)

    def tabulate(self, tolerance: float) -> MixtureTable:
        """Densities on ever closer knots, until the error is within `tolerance`; then a spline."""
        from scipy.interpolate import make_interp_spline

        weights, a, b, shrink = self
        moments = beta_mixture_moments(weights, Beta(a, b))
        side = np.where(moments[0] > 0.5, -1, 1)[:, None]  # towards the end where floats are dense
        mean = (np.where(side > 0, a, b) / (a + b) @ weights)[:, None]
        a, b = a * shrink, b * shrink
        spacing, low, high = _beta_spacing(weights, a, b)
        for step in (0.4, 0.2, 0.1):
            even = np.linspace(low, high, 2 * int((high - low) / step / 2) + 3)
            knots = spacing.knots(even)
            density = _beta_density(weights, a, b, knots)
            masses = density * spacing.scale * stretch(even)[1] * (even[1] - even[0])
            # The mass and the mean are known exactly, so the table's own show its error.
            drift = (masses * (special.expit(side * knots) - mean)).sum(1) / np.sqrt(moments[1])
            lost, coarsely_lost = masses.sum(axis=1) - 1, 2 * masses[:, ::2].sum(axis=1) - 1
            errors = np.abs([lost, coarsely_lost / 30, drift]).max(axis=0)
            if errors.max() < tolerance:
                break
        fine = np.linspace(low, high, BETA_KNOTS)
        density = make_interp_spline(even, density**0.25, k=5, axis=1)(fine) ** 4
        errors = np.maximum(errors, self.widening)
        return MixtureTable(spacing.knots(fine), density, moments.T, errors)


def _rough_log_odds(a: Array, b: Array) -> tuple[Array, Array]:
    """The mean and variance of a Beta's log odds, by the Laplace approximation."""
    return np.log(a / b), 1 / a + 1 / b


def _beta_spacing(weights: Array, a: Array, b: Array) -> tuple[_Spacing, float, float]:
    """Each mixture's spacing in log odds, and the ends of an even scale that covers them all."""
    centres, variances = _rough_log_odds(a, b)
    offsets = mixture_offsets(weights, centres)
    scale = np.sqrt(1 / (1 / (variances + offsets**2) @ weights))
    spacing = _Spacing((centres @ weights)[:, None], scale[:, None])
    # Far enough for the exponential tail of every node, given how little it weighs.
    depth = np.maximum(np.log(weights) + 19, 0)
    below, above = (
        (way * offsets + np.sqrt(2 * depth * variances) + depth / shape).max(1, keepdims=True)
        for way, shape in ((-1, a), (1, b))
    )
    return spacing, -min(spacing.even(below).max(), 30), min(spacing.even(above).max(), 30)


def _beta_density(weights: Array, a: Array, b: Array, t: Array) -> Array:
    """Each mixture's density at its log odds `t`, shaped (mixture, knot)."""
    terms = np.stack([a, b, np.log(weights) - special.betaln(a, b)], axis=-1)
    logs = terms @ np.stack([special.log_expit(t), special.log_expit(-t), np.ones_like(t)], axis=1)
    # A high concentration at a node of little weight is no reason for the slower form.
    for i in np.flatnonzero((a + b) @ weights > MANY):
        shapes = a[i, :, None], b[i, :, None]
        peaks = np.log(weights)[:, None] - beta_remainder(*shapes)
        logs[i] = log_odds_density(*shapes, t[i]) + peaks
    return np.exp(np.maximum(logs, -200, out=logs), out=logs).sum(axis=1)
