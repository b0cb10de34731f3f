"""Running the checks on continuous variables."""

from collections.abc import Mapping
from typing import NamedTuple

import numpy as np
from scipy import special

from bayesppl.core.inputs import Array
from bayesppl.distributions.base import Continuous, Distribution
from bayesppl.distributions.empirical import Empirical
from bayesppl.distributions.hdi import narrowest_interval
from bayesppl.distributions.parts import ConditionalPairs, Draws
from bayesppl.presentation.numbers import number
from bayesppl.verdict import checks
from bayesppl.verdict.check_table import (
    LEAST_OUTSIDE,
    MOST_TENTATIVE_RHAT,
    CheckTable,
    chunks,
    flat,
    has_mixed,
)
from bayesppl.verdict.checks import WITHIN, Check
from bayesppl.verdict.diagnostics import hdi, rank_rhat
from bayesppl.verdict.statistic import Statistic


class _Batch(NamedTuple):
    """Some elements of one variable."""

    labels: Array
    dist: Continuous
    draws: Array  # (element, chain, draw)
    ranks: Array  # the exact CDF at the draws, or NaN for an element with mass on single floats

    def take(self, index: Array) -> "_Batch":
        dist = self.dist.take(index)
        return _Batch(self.labels[index], dist, self.draws[index], self.ranks[index])


def check_variable(table: CheckTable, name: str, dist: Continuous, draws: Array) -> Array:
    """Adds the rows of each element. Returns the exact CDF at the draws, NaN where unusable."""
    series, labels = flat(draws), np.array(dist.names(name), dtype=object)
    resolution = np.finfo(draws.dtype if draws.dtype.kind == "f" else float)
    all_ranks = np.full(series.shape, np.nan, dtype=np.float32)
    for at in chunks(dist.size, series[0].size):
        x = np.ascontiguousarray(series[at], dtype=float)
        usable = _check_support(table, labels[at], dist.take(at), x)
        table.tested.update((name, int(i)) for i in at[~usable])
        if not len(at := at[usable]):
            continue
        batch = _Batch(labels[at], dist.take(at), x := x[usable], np.full(x.shape, np.nan))
        if (smooth := _resolved(batch.dist, resolution)).any():
            batch.ranks[smooth] = dist.take(at[smooth, None, None]).cdf(x[smooth])
        _check_tails(table, batch)
        mixed = _check_summaries(table, batch)
        table.tested.update((name, int(i)) for i in at[smooth | np.isfinite(batch.dist.var())])
        table.mixed.update((name, int(i)) for i in at[mixed])
        all_ranks[at] = batch.ranks
    return all_ranks


def _check_support(table: CheckTable, labels: Array, dist: Continuous, x: Array) -> Array:
    """Adds rows for impossible draws and for constants. Returns which elements need more."""
    low, high = dist.support
    stray = (~np.isfinite(x) | (x < low) | (x > high)).sum(axis=WITHIN)
    for i in np.flatnonzero(stray):
        detail = f"{stray[i]:,} draws are NaN, infinite or outside [{low:g}, {high:g}]"
        table.add_impossible(labels[i], detail)
    fixed = (dist.var() == 0) & (stray == 0)
    # Reference draws that never varied do not prove that nothing else can occur.
    table.skip(labels[fixed & bool(dist.error)], "mean", "it never varied in the exact draws")
    for i in np.flatnonzero(fixed & (not dist.error)):
        value = dist.take(i).mean()
        check, moved = Check(value, x[i].mean()), not np.allclose(x[i], value, rtol=1e-6, atol=0)
        detail = f"it can only be {value:g}, yet the draws range over {np.ptp(x[i]):g}"
        table.add(labels[[i]], Statistic.MEAN, check, impossible=moved, detail=detail)
    return (stray == 0) & ~fixed


def _resolved(dist: Continuous, resolution: np.finfo) -> Array:
    """Where floats can tell the draws apart. Beta(0.01, 0.01) has a third of its mass at 1.0."""
    low, high = dist.support
    piled = np.zeros(dist.shape)
    for end, beyond, inwards in ((low, dist.cdf, 1), (high, dist.sf, -1)):
        if np.isfinite(end):
            piled += beyond(end + inwards * float(max(abs(end) * resolution.eps, resolution.tiny)))
    return (piled < 1e-3) & ~dist.has_ties()


def _check_tails(table: CheckTable, batch: _Batch) -> None:
    """Adds a row for each element with draws far beyond where its posterior has mass."""
    table.tests_without_rows += len(batch.labels)
    p_values, _ = checks.outliers(batch.draws, batch.ranks, batch.dist)
    for i in np.flatnonzero(p_values < table.alpha):
        name, dist, x, ranks = batch.take([i])
        median, sd = np.ravel([dist.median(), dist.std()])
        # A draw that was rounded onto a bound is no evidence, so each is given some benefit.
        pulled = x + 0.01 * (median - x)
        ranks = np.where(np.isnan(ranks), np.nan, dist.cdf(pulled))
        (bound,), (far,) = checks.outliers(pulled, ranks, dist)
        ordered = np.sort(x, axis=None)
        worst = ordered[np.argsort(-np.abs(ordered - median))[max(far, 1) // 2]]
        gap = f"{abs(worst - median) / sd:,.0f} sd" if np.isfinite(sd) else "far"
        detail = (
            f"{far:,} of {x.size:,} draws lie where the exact posterior has next to no mass, "
            f"around {number(worst)}, {gap} {'above' if worst > median else 'below'} its median "
            f"of {number(median)}"
        )
        table.add(name, Statistic.TAILS, Check(median, worst), bound=bound, tests=0, detail=detail)


def _check_summaries(table: CheckTable, batch: _Batch) -> Array:
    """Adds rows for the mean, sd, ranks and HDI. Returns which elements have mixed."""
    labels, dist, x, ranks = batch
    smooth, r_hat = ~np.isnan(ranks[:, 0, 0]), rank_rhat(x)
    with np.errstate(invalid="ignore", over="ignore"):
        mean = checks.mean(x, dist)
    rank_mean = checks.uniformity(ranks[smooth], dist.error)
    # Where the variance is infinite, the ESS of the draws themselves means nothing.
    has_variance, has_kurtosis = np.isfinite(dist.var()), np.isfinite(dist.kurtosis())
    ess = np.where(has_variance | ~smooth, mean.ess, np.inf)
    ess[smooth] = np.minimum(ess[smooth], rank_mean.ess)
    mixed, tentative = has_mixed(ess, r_hat), r_hat <= MOST_TENTATIVE_RHAT
    rank_spread = checks.uniformity(np.abs(2 * ranks[smooth] - 1), dist.error)
    for kind, at, check in (
        (Statistic.MEAN, has_variance, mean.take(has_variance)),
        (Statistic.SD, has_kurtosis, checks.spread(x[has_kurtosis], dist.take(has_kurtosis))),
        (Statistic.RANK_MEAN, smooth, rank_mean),
        (Statistic.RANK_SPREAD, smooth, rank_spread),
    ):
        mixing = {"r_hat": r_hat[at], "trusted": mixed[at], "tentative": tentative[at]}
        table.add(labels[at], kind, check, **mixing)
    if smooth.any():
        _check_hdi(table, batch.take(smooth), r_hat[smooth], mixed[smooth])
    table.skip(labels[~has_variance], "mean", "the exact variance is infinite or unknown")
    table.skip(labels[~has_kurtosis], "sd", "the exact fourth moment is infinite or unknown")
    table.skip(labels[~smooth], "shape and HDI", "its mass is piled on single values")
    return mixed


def _check_hdi(table: CheckTable, batch: _Batch, r_hat: Array, mixed: Array) -> None:
    """Adds a row for the mass in ArviZ's HDI, and one for each end, which shares its outcome."""
    (labels, dist, x, _), prob = batch, table.hdi_prob
    if isinstance(dist, Empirical):  # the interval of the interpolated CDF that measures the mass
        exact = narrowest_interval(dist.ppf, dist.shape, prob)
    else:
        exact = np.array(dist.hdi(prob))
    check = checks.interval(x, dist, prob, sampled := hdi(x, prob), exact)
    mixing = {"r_hat": r_hat, "trusted": mixed & (check.ess * (1 - prob) >= LEAST_OUTSIDE)}
    for end, kind in enumerate((Statistic.HDI_LOW, Statistic.HDI_HIGH)):
        shown = check._replace(exact=exact[end], sampled=sampled[end], mc_error=np.nan)
        table.add(labels, kind, shown, tests=0, **mixing)
    table.add(labels, Statistic.HDI_MASS, check, **mixing)


def check_pairs(
    table: CheckTable,
    pairs: ConditionalPairs,
    dists: Mapping[str, Distribution],
    draws: Draws,
    ranks: Draws,
) -> None:
    """Adds one row, for the worst of the pairs. `ranks` holds what `check_variable` returned."""
    first, second = pairs.first, pairs.second
    error, total = max(dists[first].error, dists[second].error), ranks[first][0].size
    both = flat(draws[first]), flat(draws[second])  # once, since it may copy
    usable = ~np.isnan(ranks[first][pairs.first_at, 0, 0] + ranks[second][pairs.second_at, 0, 0])
    candidates, tests = [], 0
    for some in chunks(len(usable), total):
        if not len(some := some[usable[some]]):
            continue
        at = pairs.first_at[some], pairs.second_at[some]
        u1, u2 = ranks[first][at[0]], ranks[second][at[1]]
        if pairs.conditional_cdf:
            x1, x2 = (np.moveaxis(x[i], 0, -1).astype(float) for x, i in zip(both, at, strict=True))
            u2 = flat(pairs.conditional_cdf(x1, x2, some))
        series = checks.dependence_series(u1, u2)
        # A pair that would pass with independent draws passes at any ESS, so needs none computed.
        z = np.abs(series.mean(axis=WITHIN, dtype=float)) * np.sqrt(total)
        suspects = np.flatnonzero((z > -special.ndtri(table.alpha / 2)) | (z == z.max()))
        check = checks.dependence(series[suspects].astype(float), error)
        for i, pair in enumerate(some[suspects % len(some)]):
            elements = (first, pairs.first_at[pair]), (second, pairs.second_at[pair])
            candidates.append((table.mixed.issuperset(elements), check.take(i), elements))
        tests += len(series)
    if candidates:
        mixed, worst, elements = min(candidates, key=lambda x: (not x[0], x[1].p_value))
        label = " with ".join(dists[name].names(name)[i] for name, i in elements)
        table.add([label], Statistic.DEPENDENCE, worst, trusted=mixed, tests=tests)
