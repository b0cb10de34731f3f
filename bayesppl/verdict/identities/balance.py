"""Identities that every posterior obeys, whatever its constant. Series are (series, draw).

Balance. For a fixed step s, let up(x) = p(x + s) / (p(x) + p(x + s)), and down(x) the same for −s.
As p(x) up(x) = p(x + s) down(x + s), for any bounded w:

    E[w(x + s/2) up(x) − w(x − s/2) down(x)] = 0.

It holds for jumps, constraints and whole numbers alike, and its series is bounded.

Score. As s shrinks that becomes E[w(x) ∂ log p + ∂w] = 0. One gradient gives it for every
direction, but it is unbounded and fails at a jump. So it only says where balance is worth testing.
"""

from typing import NamedTuple, Self

import numpy as np
from numpy.typing import ArrayLike
from scipy import special

from bayesppl.core.inputs import Array
from bayesppl.verdict.checks import DRAWS_PER_DF, Check, t_test
from bayesppl.verdict.diagnostics import ess
from bayesppl.verdict.statistic import Statistic

KINDS = (Statistic.LOCATION, Statistic.SPREAD, Statistic.SHAPE)  # what each of the weights tests
MEAN_SQUARE = 0.17  # of a squashed standard Normal

Finding = tuple[Statistic, Check]  # of the worst of a move's tests


def squashed(z: Array) -> Array:
    """Nearly z / 2 within two sds, and bounded beyond."""
    return np.tanh(z / 2)


def weights(z: Array) -> Array:
    """The three functions w, on a new first axis, at standardised values."""
    t = squashed(z)
    return np.stack([np.ones_like(t), t, t**2 - MEAN_SQUARE])


def score_series(z: Array, slope: Array) -> Array:
    """One for each weight. `slope` is the derivative of log p along a line, for a unit of z."""
    t = squashed(z)
    dt = (1 - t**2) / 2
    return weights(z) * slope + np.stack([0 * t, dt, 2 * t * dt])


class Flows(NamedTuple):
    """The chance of taking a step up from each draw, and of taking it down."""

    up: Array
    down: Array

    @classmethod
    def of(cls, log_up: Array, log_down: Array) -> Self:
        return cls(special.expit(log_up), special.expit(log_down))

    def series(self, above: Array, below: Array) -> tuple[Array, Array]:
        """The series under these weights, and each one's sd.

        Where a state is rare the sample sd can be far too small. But a² + (1 − a) a = a, so under
        balance the flow in either direction alone gives the variance too. The largest is taken.
        """
        rising, falling = above * self.up, below * self.down
        either = np.maximum((above * rising).mean(axis=-1), (below * falling).mean(axis=-1))
        series = rising - falling
        variance = np.maximum(either - 2 * (rising * falling).mean(axis=-1), series.var(axis=-1))
        return series, np.sqrt(variance) + 1e-150


def worst(
    series: Array, sd: Array, chains: int, moves: ArrayLike = np.inf, least_z: float = 0
) -> tuple[int, Check]:
    """The position and the test of the series whose mean is furthest from 0.

    With few `moves` of a discrete element its ESS cannot show how sticky it is, so they limit the
    degrees of freedom. A series within `least_z` errors of 0 is taken as independent.
    """
    means = series.mean(axis=-1)
    z = np.abs(means) / sd * np.sqrt(series.shape[-1])
    # A series that would pass with independent draws passes at any ESS, so needs none computed.
    at = np.flatnonzero((z > 3) | (np.arange(len(z)) == z.argmax()))
    n = np.full(len(at), float(series.shape[-1]))
    if z.max() > least_z:
        n = ess(series[at].reshape(len(at), chains, -1))
    check = t_test(np.zeros(len(at)), means[at], sd[at], n, 0)
    df = np.minimum(n / DRAWS_PER_DF, np.broadcast_to(moves, len(z))[at] / 4)
    limited = 2 * special.stdtr(np.maximum(df, 0.5), -np.abs(check.sampled) / check.mc_error)
    check = check._replace(p_value=np.where(df > 0, limited, 1))
    best = np.argmax(np.abs(check.sampled) / check.mc_error)
    return int(at[best]), check.take(best)


def likeliest_pairs(
    flows: Array, variances: Array, partners: Array, own: Array
) -> list[tuple[int, int]]:
    """For E[flow × partner] = 0: the rows whose best partner looks worst, each with that partner.

    `own` is the position among the partners of each row's own coordinate, which is left out.
    """
    partners = partners.astype(np.float32)
    sums, squares = (
        flows.astype(np.float32) @ partners.T,
        variances.astype(np.float32) @ partners.T**2,
    )
    with np.errstate(all="ignore"):
        z = np.nan_to_num(sums**2 / squares, posinf=0)
    z[np.arange(len(z)), own] = -1
    best = z.argmax(axis=1)
    order = np.argsort(-z[np.arange(len(z)), best])
    return [(int(row), int(best[row])) for row in order[:12]]
