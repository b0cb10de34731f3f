"""Adapting a proposal to a density, and judging the weights that it gives.

Each round draws from the proposal and refits it, with more components where it falls short. The
answer comes from fresh draws of the last proposal alone, so the adaptation cannot bias it.
"""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
from scipy import special

from bayesppl.analytic.importance.proposal import Proposal
from bayesppl.analytic.quadrature.modes import LogDensity, Peak
from bayesppl.core.arviz_versions import pareto_k
from bayesppl.core.errors import NoExactPath
from bayesppl.core.inputs import Array

TARGET_ESS, LEAST_ESS = 8000, 4000
MOST_ERROR = 0.02  # in standard deviations
MOST_PARETO_K = 0.6
MOST_POINTS = 100_000  # from the last proposal
MOST_ROUNDS = 14
GOOD_EFFICIENCY = 0.6  # the share of the points that count, past which adapting gains little
MOST_COMPONENTS = 16
ROUNDS_KEPT = 4  # whose points a fit uses
EM_STEPS = 4


class WeightedPoints(NamedTuple):
    """Independent draws from a proposal, with the density at each."""

    proposal: Proposal
    points: Array
    logp: Array
    log_ratios: Array  # of the density to the proposal's

    @classmethod
    def of(cls, logp: LogDensity, proposal: Proposal, points: Array) -> "WeightedPoints":
        heights = logp(points)
        return cls(proposal, points, heights, heights - proposal.logpdf(points))

    def joined(self, more: "WeightedPoints") -> "WeightedPoints":
        columns = map(np.concatenate, zip(self[1:], more[1:], strict=True))
        return WeightedPoints(self.proposal, *columns)

    @property
    def weights(self) -> Array:
        return special.softmax(self.log_ratios)

    @property
    def ess(self) -> float:
        return _ess(self.weights)

    @property
    def pareto_k(self) -> float:
        return pareto_k(self.log_ratios)

    def fault(self) -> str:
        """Why the weights cannot be trusted, if they cannot."""
        if not self.ess >= LEAST_ESS:
            return f"its ESS is only {self.ess:,.0f} in {len(self.points):,} draws"
        if not self.pareto_k <= MOST_PARETO_K:
            return f"its Pareto k is {self.pareto_k:.2f}, above {MOST_PARETO_K}"
        if not errors(self.points, self.weights).ranks.max() <= MOST_ERROR:
            return "a few of its draws carry a whole tail"
        return ""


def _ess(weights: Array) -> float:
    return 1 / (weights @ weights)


def importance_sample(
    logp: LogDensity, peaks: Sequence[Peak], hints: Array, rng: np.random.Generator
) -> WeightedPoints:
    """`hints` are points that the proposal must also cover, such as a sampler's draws."""
    proposal = Proposal.at(peaks)
    size, rounds, best = max(2000, 150 * hints.shape[1]), list[WeightedPoints](), 0.0

    def drawn(count: int) -> WeightedPoints:
        return WeightedPoints.of(logp, proposal, proposal.draw(count, rng))

    proposal = proposal.extended(hints) if len(hints) else proposal
    for number in range(MOST_ROUNDS):
        sample = drawn(size)
        if not np.isfinite(sample.logp).any():
            raise NoExactPath("the posterior density is 0 all around its peak")
        efficiency, fault = (
            sample.ess / size,
            f"its ESS is only {sample.ess:,.0f} in {size:,} draws",
        )
        settled = efficiency > GOOD_EFFICIENCY or (number >= 3 and efficiency < 1.1 * best)
        if settled and efficiency * MOST_POINTS > LEAST_ESS:
            while sample.ess < TARGET_ESS and (have := len(sample.points)) < MOST_POINTS:
                wanted = int(1.05 * have * TARGET_ESS / sample.ess)
                sample = sample.joined(drawn(min(wanted, 3 * have, MOST_POINTS) - have))
            if not (fault := sample.fault()):
                return sample
            if sum(len(x.points) for x in (*rounds, sample)) > 2 * MOST_POINTS:
                break
        rounds.append(sample)
        proposal, best = _adapted(rounds[-ROUNDS_KEPT:], number > 0, rng), max(best, efficiency)
    raise NoExactPath(fault)


def _adapted(rounds: Sequence[WeightedPoints], grow: bool, rng: np.random.Generator) -> Proposal:
    """The last proposal, refitted to the points of all these rounds."""
    points, proposal = np.vstack([x.points for x in rounds]), rounds[-1].proposal
    # As if all had come from the mixture of the proposals, which tames the largest weights.
    drawn_by = [x.proposal.logpdf(points) + np.log(len(x.points)) for x in rounds]
    logs = np.concatenate([x.logp for x in rounds]) - special.logsumexp(drawn_by, axis=0)
    d, power = points.shape[1], 1.0
    while _ess(weights := special.softmax(power * logs)) < 10 * d and power > 0.01:
        power *= 0.7  # so that a few points cannot collapse the fit
    affordable = min(MOST_COMPONENTS, int(_ess(weights) / (8 * d))) - len(proposal.shares)
    if grow and affordable > 0:
        # Where the proposal's shortfall adds most to the variance.
        excess = np.concatenate([x.logp for x in rounds]) - proposal.logpdf(points)
        blame = special.softmax(power * (logs + excess))
        chosen = np.unique(rng.choice(len(points), min(affordable, 3), p=blame))
        proposal = proposal.extended(points[chosen])
    kept = weights > 1e-3 / len(weights)
    for _ in range(EM_STEPS):
        proposal = proposal.refitted(points[kept], weights[kept])
    return proposal.with_best_tails(points[kept], weights[kept])


def resampled(weights: Array, size: int) -> Array:
    """The positions of `size` equally weighted points, in order. Systematic, to add least noise."""
    return np.searchsorted(np.cumsum(weights[:-1]), (np.arange(size) + 0.5) / size)


def thinned(weights: Array, size: int) -> tuple[Array, Array]:
    """At most `size` distinct positions, and weights with which they stand for them all."""
    at, counts = np.unique(resampled(weights, size), return_counts=True)
    return at, counts / size


class Errors(NamedTuple):
    """Of estimates from weighted values, for each column. All but the last are in sds."""

    ranks: Array  # the worst among the mass below the median and the mass in each tail
    mean: Array
    variance: Array
    relative: Array  # of the variance, as a share of it


def errors(values: Array, weights: Array) -> Errors:
    """By the delta method: a weighted mean of f has the variance Σ w² (f − its mean)²."""

    def spread(f: Array) -> tuple[Array, Array]:
        squares = (f - weights @ f) ** 2
        return np.sqrt(weights**2 @ squares), np.sqrt(weights @ squares)

    cuts = np.quantile(values[resampled(weights, 4000)], [0.025, 0.5, 0.975], axis=0)
    with np.errstate(all="ignore"):
        offsets = (values - weights @ values) / (cuts[2] - cuts[0])
        ranks = np.fmax.reduce([np.divide(*spread(1.0 * (values < cut))) for cut in cuts])
        (first, sd), (second, of_squares) = spread(offsets), spread(offsets**2)
        return Errors(*np.nan_to_num([ranks, first / sd, second / of_squares, second / sd**2]))
