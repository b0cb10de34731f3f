"""One function for each check. docs/verdict.md gives the statistics and their calibration.

Series are shaped (quantity, chain, draw), and a distribution holds one element for each quantity.
"""

from typing import NamedTuple, TypeVar

import numpy as np
from numpy.typing import ArrayLike
from scipy import special

from bayesppl.core.inputs import Array
from bayesppl.distributions.base import Continuous
from bayesppl.distributions.empirical import Empirical
from bayesppl.verdict.diagnostics import ess

DRAWS_PER_DF = 10  # an estimated ESS is noisy; so few degrees of freedom fatten the tails enough
HDI_INFLATION = 1.25  # the HDI's mass varies more than that of an interval fixed beforehand
WITHIN = (1, 2)  # the axes of one series


class Check(NamedTuple):
    """A statistic's exact and sampled values and the test of their gap, for each quantity."""

    exact: ArrayLike = np.nan
    sampled: ArrayLike = np.nan
    mc_error: ArrayLike = np.nan  # the standard error of the gap
    ess: ArrayLike = np.nan  # of the series that was tested
    p_value: ArrayLike = np.nan
    plain_p_value: ArrayLike = np.nan  # before the allowance for a state's few separate visits

    def take(self, index: ArrayLike) -> "Check":
        return Check(*(column[index] if np.ndim(column) else column for column in self))


Count = TypeVar("Count", float, Array)


def net_ess(n: Count, error: float) -> Count:
    """The ESS that is left once the reference's own error is counted."""
    return 1 / (1 / n + error**2)


def t_test(exact: ArrayLike, sampled: Array, sd: ArrayLike, n: Array, error: float) -> Check:
    """Two-sided, for a mean of `n` effective draws and a reference that is `error` sds off."""
    mc_error = sd / np.sqrt(net_ess(n, error))
    p_value = 2 * special.stdtr(n / DRAWS_PER_DF, -np.abs(sampled - exact) / mc_error)
    return Check(exact, sampled, mc_error, n, p_value, p_value)


def mean(x: Array, dist: Continuous) -> Check:
    """Tests the mean, with the larger of the exact and the sampled sd."""
    sd = np.maximum(dist.std(), x.std(axis=WITHIN))
    return t_test(dist.mean(), x.mean(axis=WITHIN), sd, ess(x), dist.error)


def spread(x: Array, dist: Continuous) -> Check:
    """Tests the variance, and reports it as a standard deviation."""
    squares = (x - np.reshape(dist.mean(), (-1, 1, 1))) ** 2
    sd = np.maximum(squares.std(axis=WITHIN), dist.var() * np.sqrt(dist.kurtosis() + 2))
    check = t_test(dist.var(), x.var(axis=WITHIN, ddof=1), sd, ess(squares), dist.error)
    mc_error = check.mc_error / (2 * dist.std())
    return check._replace(exact=dist.std(), sampled=np.sqrt(check.sampled), mc_error=mc_error)


def uniformity(u: Array, error: float) -> Check:
    """That a series which should be uniform on [0, 1] has mean ½."""
    return t_test(0.5, u.mean(axis=WITHIN), 12**-0.5, ess(u), error)


def interval(x: Array, dist: Continuous, prob: float, sampled: Array, exact: Array) -> Check:
    """That ArviZ's HDI holds enough exact mass, and is no wider than it needs to be.

    The ends themselves converge too slowly and unevenly to be tested.
    """
    low, high = sampled
    n = ess((low[:, None, None] <= x) & (x <= high[:, None, None]))
    m = net_ess(n, dist.error) / HDI_INFLATION
    mass = dist.cdf(high) - dist.cdf(low)
    too_little = special.betainc(m * prob, m * (1 - prob) + 1, mass)
    # The shortest of many intervals was picked, which favours those that hold too little.
    too_little *= 2 + np.clip(special.ndtri(too_little), -40, 0) ** 2
    most = np.maximum(mass, _most_mass(dist, high - low, exact))
    too_wide = special.betaincc(m * prob + 1, m * (1 - prob), most)
    p_value = np.minimum(2 * np.minimum(too_little, too_wide), 1)
    return Check(prob, mass, np.sqrt(prob * (1 - prob) / m), n, p_value, p_value)


def _most_mass(dist: Continuous, width: Array, hdi: Array) -> Array:
    """The most that an interval of this width holds: between the HDI's ends, or at a boundary."""
    starts = [*np.linspace(hdi[0], hdi[1] - width, 17)]
    if np.all(np.isfinite(dist.support)):
        starts += [np.full_like(width, dist.support[0]), dist.support[1] - width]
    return np.max(dist.cdf(starts + width) - dist.cdf(np.array(starts)), axis=0)


def outliers(x: Array, u: Array, dist: Continuous) -> tuple[Array, Array]:
    """A p-value for too many draws lying too far out, and how many do. It needs no ESS.

    However the draws depend on one another, a share s of them falls where the posterior has mass m
    with probability at most m / s. Hommel's factor allows for taking the best s. `u` is the exact
    CDF at the draws, or NaN.
    """
    beyond = np.minimum(u, 1 - u) + (max(20 * dist.error**2, 1e-9) if dist.error else 1e-15)
    if not isinstance(dist, Empirical):  # whose moments may not exist
        with np.errstate(divide="ignore", invalid="ignore", over="ignore"):
            inverse = dist.var() / (x.T - dist.mean()) ** 2
            chebyshev = np.fmin(inverse, inverse**2 * (dist.kurtosis() + 3))
        beyond = np.fmin(beyond, chebyshev.T)
    ranks = np.arange(1, x[0].size + 1)
    ratios = np.sort(np.fmin(2 * beyond, 1).reshape(len(x), -1)) * (len(ranks) / ranks)
    p_value = ratios.min(axis=1) * (1 / ranks).sum()
    return np.minimum(p_value, 1), (2 * beyond < 1e-4).sum(axis=WITHIN)


def binomial(exact: Array, sampled: Array, n: ArrayLike) -> Array:
    """The two-sided p-value of a frequency in `n` trials, taken on the state's rarer side."""
    p, hits = (np.where(exact > 0.5, 1 - share, share) for share in (exact, sampled))
    p, hits = np.clip(p, 1e-300, 1), hits * n
    at_least = np.where(hits > 0, special.betainc(np.maximum(hits, 1e-300), n - hits + 1, p), 1)
    at_most = np.where(hits < n, special.betaincc(hits + 1, np.maximum(n - hits, 1e-300), p), 1)
    return np.minimum(2 * np.minimum(at_least, at_most), 1)


def two_binomials(exact: Array, sampled: Array, n: Array, exact_draws: float) -> Array:
    """The same where `exact` is itself a frequency: how evenly all the hits are shared out."""
    pooled = (sampled * n + exact * exact_draws) / (n + exact_draws)
    ours, theirs, pooled = (np.where(pooled > 0.5, 1 - x, x) for x in (sampled, exact, pooled))
    hits = np.maximum(ours * n + theirs * exact_draws, 1e-300)
    return binomial(n / (n + exact_draws), ours * n / hits, hits / (1 - pooled))


def state(inside: Array, exact: Array, error: float = 0, exact_draws: float = 0) -> Check:
    """That a state is visited as often as it should be. `inside` is its indicator."""
    sampled, n = inside.mean(axis=WITHIN), ess(inside)
    if exact_draws:
        error, plain = exact_draws**-0.5, two_binomials(exact, sampled, n, exact_draws)
    else:
        plain = binomial(exact, sampled, net_ess(n, error))
    rare = inside ^ (exact > 0.5)[:, None, None]
    visits = (rare[..., 1:] & ~rare[..., :-1]).sum(axis=WITHIN) + rare[..., 0].sum(axis=1)
    # With few visits the ESS cannot tell how sticky the state is, so a deficit proves little.
    deficit = np.where(exact > 0.5, sampled > exact, sampled < exact)
    df = np.where(deficit, np.minimum(n / DRAWS_PER_DF, visits / 2), n / DRAWS_PER_DF)
    z = np.maximum(special.ndtri(plain / 2), -40)
    p_value = np.where(df > 0, 2 * special.stdtr(np.maximum(df, 0.5), z), 1)
    mc_error = np.sqrt(np.clip(exact * (1 - exact), 0, 1) / net_ess(n, error))
    return Check(exact, sampled, mc_error, n, p_value, plain)


def dependence_series(first: Array, second: Array) -> Array:
    """Series of mean 0 and variance 1 if the uniforms are independent: location, then scale."""
    seconds = second, np.abs(2 * second - 1)
    return np.concatenate([12 * (first - 0.5) * (u - 0.5) for u in seconds])


def dependence(series: Array, error: float) -> Check:
    """That each of `dependence_series` has mean 0."""
    return t_test(0.0, series.mean(axis=WITHIN), 1.0, ess(series), error)
