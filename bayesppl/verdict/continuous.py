"""Running the checks on continuous variables."""

from collections.abc import Mapping

import numpy as np
from scipy import special

from bayesppl.core.inputs import Array
from bayesppl.distributions.base import Continuous
from bayesppl.distributions.empirical import Empirical
from bayesppl.distributions.hdi import narrowest_interval
from bayesppl.distributions.parts import Draws, Pairs
from bayesppl.presentation.numbers import number
from bayesppl.verdict import checks
from bayesppl.verdict.checks import WITHIN
from bayesppl.verdict.diagnostics import hdi, rank_rhat
from bayesppl.verdict.ledger import MOST_TENTATIVE_RHAT, Ledger, chunks, flat, mixes

LEAST_OUTSIDE = 25  # effective draws beyond the HDI


def check_variable(ledger: Ledger, name: str, dist: Continuous, draws: Array) -> Array:
    """Adds the rows of each element. Returns the exact CDF at the draws, NaN where unusable."""
    series, labels = flat(draws), np.array(dist.names(name), dtype=object)
    resolution = np.finfo(draws.dtype if draws.dtype.kind == "f" else float)
    uniforms = np.full(series.shape, np.nan, dtype=np.float32)
    for at in chunks(dist.size, series[0].size):
        x = np.ascontiguousarray(series[at], dtype=float)
        usable = _check_support(ledger, labels[at], dist.take(at), x)
        ledger.tested.update((name, int(i)) for i in at[~usable])
        at, x = at[usable], x[usable]
        if not len(at):
            continue
        dists = dist.take(at)
        smooth = _resolved(dists, resolution)
        u = np.full(x.shape, np.nan)
        if smooth.any():
            u[smooth] = dist.take(at[smooth, None, None]).cdf(x[smooth])
        _check_tails(ledger, labels[at], dists, x, u)
        mixed = _check_elements(ledger, labels[at], dists, x, u)
        ledger.tested.update((name, int(i)) for i in at[smooth | np.isfinite(dists.var())])
        ledger.mixed.update((name, int(i)) for i in at[mixed])
        uniforms[at] = u
    return uniforms


def _check_support(ledger: Ledger, labels: Array, dist: Continuous, x: Array) -> Array:
    """Adds rows for impossible draws and for constants. Returns which elements need more."""
    low, high = dist.support
    stray = (~np.isfinite(x) | (x < low) | (x > high)).sum(axis=WITHIN)
    for i in np.flatnonzero(stray):
        detail = f"{stray[i]:,} draws are NaN, infinite or outside [{low:g}, {high:g}]"
        ledger.add_impossible(labels[i], detail)
    fixed = (dist.var() == 0) & (stray == 0)
    # Reference draws that never varied do not prove that nothing else can occur.
    ledger.skip(labels[fixed & bool(dist.error)], "mean", "it never varied in the exact draws")
    for i in np.flatnonzero(fixed & (not dist.error)):
        value = dist.mean()[i]
        ledger.add(
            labels[[i]],
            statistic="mean",
            exact=value,
            sampled=x[i].mean(),
            impossible=not np.allclose(x[i], value, rtol=1e-6, atol=0),
            detail=f"it can only be {value:g}, yet the draws range over {np.ptp(x[i]):g}",
        )
    return (stray == 0) & ~fixed


def _resolved(dist: Continuous, resolution: np.finfo) -> Array:
    """Where floats can tell the draws apart. Beta(0.01, 0.01) has a third of its mass at 1.0."""
    low, high = dist.support
    piled = np.zeros(dist.shape)
    for end, beyond, inwards in ((low, dist.cdf, 1), (high, dist.sf, -1)):
        if np.isfinite(end):
            piled += beyond(end + inwards * float(max(abs(end) * resolution.eps, resolution.tiny)))
    return (piled < 1e-3) & ~dist.has_ties()


def _check_tails(ledger: Ledger, labels: Array, dist: Continuous, x: Array, u: Array) -> None:
    """Adds a row for each element with draws far beyond where its posterior has mass."""
    ledger.tests_without_rows += len(x)
    for i in np.flatnonzero(checks.tails(x, u, dist)[0] < ledger.alpha):
        own = dist.take([i])
        (median,), scale = own.median(), own.std()[0]
        # A draw that was rounded onto a bound is no evidence, so each is given some benefit.
        pulled = x[[i]] + 0.01 * (median - x[[i]])
        ranks = np.where(np.isnan(u[[i]]), np.nan, own.cdf(pulled))
        (bound,), (far,) = checks.tails(pulled, ranks, own)
        worst = np.sort(x[i], axis=None)
        worst = worst[np.argsort(-np.abs(worst - median))[max(far, 1) // 2]]
        gap = f", {abs(worst - median) / scale:,.0f} sd" if np.isfinite(scale) else ", far"
        ledger.add(
            labels[[i]],
            statistic="tails",
            exact=median,
            sampled=worst,
            bound=bound,
            tests=0,
            detail=f"{far:,} of {x[i].size:,} draws lie where the exact posterior has next to no "
            f"mass, around {number(worst)}{gap} {'above' if worst > median else 'below'} its "
            f"median of {number(median)}",
        )


def _check_elements(ledger: Ledger, labels: Array, dist: Continuous, x: Array, u: Array) -> Array:
    smooth, r_hat = ~np.isnan(u[:, 0, 0]), rank_rhat(x)
    with np.errstate(invalid="ignore", over="ignore"):
        mean = checks.mean(x, dist)
    location = checks.uniformity(u[smooth], dist.error)
    # Where the variance is infinite, the ESS of the draws themselves means nothing.
    has_variance, has_kurtosis = np.isfinite(dist.var()), np.isfinite(dist.kurtosis())
    n = np.where(has_variance | ~smooth, mean.ess, np.inf)
    n[smooth] = np.minimum(n[smooth], location.ess)
    mixed = mixes(n, r_hat)

    def add(statistic: str, where: Array, check: checks.Check, **more: object) -> None:
        shared = {"statistic": statistic, "r_hat": r_hat[where], "trusted": mixed[where]}
        tentative = r_hat[where] <= MOST_TENTATIVE_RHAT
        ledger.add(labels[where], check, **{**shared, "tentative": tentative, **more})

    add("mean", has_variance, checks.Check(*(column[has_variance] for column in mean)))
    add("sd", has_kurtosis, checks.spread(x[has_kurtosis], dist.take(has_kurtosis)))
    add("rank_mean", smooth, location)
    add("rank_spread", smooth, checks.uniformity(np.abs(2 * u[smooth] - 1), dist.error))
    if smooth.any():
        prob, dists = ledger.hdi_prob, dist.take(smooth)
        sampled, exact = hdi(x[smooth], prob), _exact_hdi(dists, prob)
        check = checks.interval(x[smooth], dists, prob, sampled, exact)
        trusted = mixed[smooth] & (check.ess * (1 - prob) >= LEAST_OUTSIDE)
        for statistic, end, sampled_end in zip(
            ("hdi_low", "hdi_high"), exact, sampled, strict=True
        ):
            ends = check._replace(
                exact=end, sampled=sampled_end, mc_error=np.full_like(end, np.nan)
            )
            add(statistic, smooth, ends, trusted=trusted, tentative=False, tests=0)
        add("hdi_mass", smooth, check, trusted=trusted, tentative=False)

    ledger.skip(labels[~has_variance], "mean", "the exact variance is infinite or unknown")
    ledger.skip(labels[~has_kurtosis], "sd", "the exact fourth moment is infinite or unknown")
    ledger.skip(labels[~smooth], "shape and HDI", "its mass is piled on single values")
    return mixed


def _exact_hdi(dist: Continuous, prob: float) -> Array:
    """The HDI under the CDF that the check measures mass with, which interpolates exact draws."""
    if isinstance(dist, Empirical):
        return narrowest_interval(dist.ppf, dist.shape, prob)
    return np.array(dist.hdi(prob))


def check_pairs(
    ledger: Ledger, pairs: Pairs, dists: Mapping[str, Continuous], draws: Draws, uniforms: Draws
) -> None:
    """Adds one row, for the worst of the pairs."""
    names = (pairs.first, pairs.second)
    error = max(dists[name].error for name in names)
    total = uniforms[pairs.first][0].size
    worst, tests = [], 0
    flats = [flat(draws[name]) for name in names]  # once, since it may copy
    for some in chunks(len(pairs.first_at), total):
        at = (pairs.first_at[some], pairs.second_at[some])
        u1, u2 = (uniforms[name][i] for name, i in zip(names, at, strict=True))
        usable = ~np.isnan(u1[:, 0, 0] + u2[:, 0, 0])
        if not usable.any():
            continue
        some, u1, u2 = some[usable], u1[usable], u2[usable]
        if pairs.conditional_cdf:
            x1, x2 = (
                np.moveaxis(x[i[usable]], 0, -1).astype(float)
                for x, i in zip(flats, at, strict=True)
            )
            u2 = flat(pairs.conditional_cdf(x1, x2, some))
        series = checks.dependence_series(u1, u2)
        # A pair that would pass with independent draws passes at any ESS, so needs none computed.
        z = np.abs(series.mean(axis=WITHIN, dtype=float)) * np.sqrt(total)
        suspects = np.flatnonzero((z > -special.ndtri(ledger.alpha / 2)) | (z == z.max()))
        check = checks.dependence(series[suspects].astype(float), error)
        for i, pair in enumerate(some[suspects % len(some)]):
            elements = (names[0], pairs.first_at[pair]), (names[1], pairs.second_at[pair])
            row = checks.Check(0.0, *(column[i] for column in check[1:]))
            worst.append((not ledger.mixed.issuperset(elements), row.p_value, elements, row))
        tests += len(series)
    if worst:
        unmixed, _, elements, row = min(worst, key=lambda entry: entry[:2])
        label = " with ".join(dists[name].names(name)[i] for name, i in elements)
        ledger.add([label], row, statistic="dependence", trusted=not unmixed, tests=tests)
