"""Log probabilities of counts with a conjugate prior integrated out.

Each is the likelihood at the posterior mean, times the prior's density there over the posterior's.
Neither factor is large unless the answer is, so any count and any prior keep their digits.
"""

from typing import NamedTuple

import numpy as np

from bayesppl.core.inputs import Array
from bayesppl.distributions.log_gamma import (
    Numbers,
    deviance,
    factorial_remainder,
    gamma_remainder,
    log_ratio,
    others,
)


def pair(first: Numbers, second: Numbers) -> Array:
    """Two outcomes as the categories of a last axis."""
    return np.stack(np.broadcast_arrays(first, second), axis=-1, dtype=float)


def _weighted(counts: Array, logs: Array) -> Array:
    return (counts * np.where(counts > 0, logs, 0)).sum(axis=-1)


def _log_shares(values: Array) -> Array:
    return log_ratio(values, values.sum(axis=-1, keepdims=True), -others(values))


def _arrangements(counts: Array) -> Array:
    """The log of the chance of `counts` under their own shares."""
    return factorial_remainder(counts.sum(axis=-1)) - factorial_remainder(counts).sum(axis=-1)


def log_multinomial(counts: Array) -> Array:
    """The log of the number of orders that the counts along the last axis can come in."""
    return _arrangements(counts) - _weighted(counts, _log_shares(counts))


class _AtMean(NamedTuple):
    """What holds at the posterior mean."""

    log_ratio: Array  # of the prior's density to the posterior's
    expected: Array  # counts
    gaps: Array  # the counts less those expected, with all their digits


def _at_mean(prior: Array, counts: Array) -> _AtMean:
    strength, total = prior.sum(axis=-1, keepdims=True), counts.sum(axis=-1, keepdims=True)
    after = strength + total
    shares = (prior + counts) / after
    gaps = counts * (others(prior) / after) - others(counts) * (prior / after)
    each = gamma_remainder(prior + counts) - gamma_remainder(prior)
    each -= deviance(prior, strength * shares, -gaps)
    whole = gamma_remainder(after) - gamma_remainder(strength)
    return _AtMean(each.sum(axis=-1) - whole[..., 0], total * shares, gaps)


def log_dirichlet_categorical(prior: Array, counts: Array) -> Array:
    """Of observations in one given order. The categories are on the last axis of both."""
    return _at_mean(prior, counts).log_ratio + _weighted(counts, _log_shares(prior + counts))


def log_dirichlet_multinomial(prior: Array, counts: Array) -> Array:
    """Of the counts, in any order."""
    ratio, expected, gaps = _at_mean(prior, counts)
    return ratio + _arrangements(counts) - deviance(counts, expected, gaps).sum(axis=-1)


def log_bayes_factor(prior: Array, counts: Array, value: float) -> Array:
    """Of a Beta prior against one rate, with successes and failures on the last axis."""
    after, null = prior + counts, np.array([value, 1 - value])
    total = after.sum(axis=-1, keepdims=True)
    excess = sum(x[..., :1] * null[1] - x[..., 1:] * null[0] for x in (prior, counts))
    logs = log_ratio(after / total, null, excess / total * [1, -1])
    return _at_mean(prior, counts).log_ratio + _weighted(counts, logs)


def _at_mean_rate(a: Numbers, rate: Numbers, events: Numbers, exposure: Numbers) -> _AtMean:
    """As `_at_mean`, for a Gamma prior."""
    before, added = rate / (rate + exposure), exposure / (rate + exposure)
    gap = events * before - a * added
    ratio = gamma_remainder(a + events) - gamma_remainder(a)
    return _AtMean(ratio - deviance(a, (a + events) * before, -gap), (a + events) * added, gap)


def log_gamma_mean(a: Numbers, rate: Numbers, events: Numbers, exposure: Numbers) -> Array:
    """The log of the mean of λ^events × exp(−λ × exposure), where λ ~ Gamma(a, rate)."""
    ratio, expected, _ = _at_mean_rate(a, rate, events, exposure)
    return ratio + events * (np.log(a + events) - np.log(rate + exposure)) - expected


def log_gamma_poisson(a: Numbers, rate: Numbers, events: Numbers, exposure: Numbers) -> Array:
    """Of a count of events in an exposure."""
    ratio, expected, gap = _at_mean_rate(a, rate, events, exposure)
    return ratio - deviance(events, expected, gap) - factorial_remainder(events)


def log_choose(total: Numbers, chosen: Numbers) -> Array:
    """The log of the binomial coefficient."""
    return log_multinomial(pair(chosen, total - chosen))


def log_evidences(prior: Array, counts: Array, counted: bool) -> Array:
    """Under a Dirichlet prior: of the counts if `counted`, or else of the rows in order."""
    log_probability = log_dirichlet_multinomial if counted else log_dirichlet_categorical
    return log_probability(*np.broadcast_arrays(prior, counts))
