"""ArviZ's diagnostics for a stack of series, shaped (series, chain, draw)."""

import numpy as np
from scipy import special

from bayesppl.core.arviz_versions import arviz
from bayesppl.core.inputs import Array

# Plain arrays go in one series at a time: only so do both ArviZ lines read the axes alike.


def ess(series: Array) -> Array:
    """The mean ESS, capped at the number of draws. A constant series gets that cap."""
    total = series.shape[1] * series.shape[2]
    result = np.full(len(series), float(total))
    spread = np.ptp(series.astype(float, copy=False), axis=(1, 2))
    for i in np.flatnonzero(spread > 0):
        # Standardised, because ArviZ takes any series of a tiny scale for a constant.
        result[i] = arviz.ess((series[i] - series[i].mean()) / spread[i], method="mean")
    return np.minimum(result, total)


def split_rhat(series: Array) -> Array:
    """NaN for a constant series. For a series of two values this is the rank R-hat too."""
    if series.shape[1] == 1:  # ArviZ wants two chains, so compare the halves
        series = _halves(series)
    with np.errstate(divide="ignore", invalid="ignore"):
        return np.array([arviz.rhat(x.astype(float), method="split") for x in series], dtype=float)


def rank_rhat(series: Array) -> Array:
    """`az.rhat(method="rank")`. Ranking the whole stack at once makes it four times faster."""
    half = series.shape[2] // 2
    series = np.concatenate([series[..., :half], series[..., -half:]], axis=2)
    folded = np.abs(series - np.median(series, axis=(1, 2), keepdims=True))
    return np.fmax(split_rhat(_normal_scores(series)), split_rhat(_normal_scores(folded)))


def hdi(series: Array, prob: float) -> Array:
    """The ends of ArviZ's HDI, shaped (2, series)."""
    return np.array([arviz.hdi(x.ravel(), prob) for x in series], dtype=float).reshape(-1, 2).T


def _halves(series: Array) -> Array:
    half = series.shape[2] // 2
    return np.concatenate([series[..., :half], series[..., -half:]], axis=1)


def _normal_scores(series: Array) -> Array:
    flat = series.reshape(len(series), series.shape[1] * series.shape[2])
    total = flat.shape[1]
    by_doubled_rank = special.ndtri((np.arange(2 * total) / 2 + 5 / 8) / (total + 1 / 4))
    scores = np.empty(flat.shape)
    for row, x in zip(scores, flat, strict=True):
        order = np.argsort(x)
        # Tied values share the mean of their first and last rank.
        edges = np.flatnonzero(np.concatenate([[True], np.diff(x[order]) != 0, [True]]))
        row[order] = np.repeat(by_doubled_rank[edges[:-1] + edges[1:] - 1], np.diff(edges))
    return scores.reshape(series.shape)
