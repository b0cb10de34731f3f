"""Checks that all the variables move together as they do in exact joint draws.

Everything is reduced to events, such as "a and b lie on the same side of their medians", whose
frequency in the sampler's draws is tested against that in the exact ones. So it needs no formula
for the dependence, and holds for any tails and any mix of discrete and continuous variables.
"""

import math
from collections.abc import Iterator, Mapping, Sequence
from itertools import combinations
from typing import NamedTuple

import numpy as np
from scipy import special

from bayesppl.core.errors import TooLarge
from bayesppl.core.inputs import Array
from bayesppl.distributions.base import Continuous, Distribution
from bayesppl.distributions.parts import Draws
from bayesppl.verdict import checks
from bayesppl.verdict.check_table import CheckTable, chunks, flat
from bayesppl.verdict.reference import EXACT_DRAWS, Reference
from bayesppl.verdict.statistic import Statistic

MOST_ELEMENTS = 4096  # whose pairs are all compared
MOST_WITH_SPREADS = 512  # elements, up to which their being central or extreme is compared too
MOST_REGRESSED = 128
MOST_LARGER_SETS = 2000  # of three events or more, counted without their last
MOST_DRAWS = 8000  # more add little, since the exact draws are noisy too
MOST_EXACT_VALUES = 2**23  # so thousands of elements get fewer exact draws
MOST_SUSPECTS = 24
LEAST_EVENT_ESS = 100
BLUR = 0.01  # in sds, so that rounding never shows where one element is a function of others

Places = dict[str, list[int]]  # for each variable, the flat positions of some elements


class _MatchedSeries(NamedTuple):
    """The same series from the sampler and from the exact posterior."""

    labels: Array
    sampled: Array  # (series, chain, draw)
    exact: Array  # (series, draw)

    def take(self, index: Array) -> "_MatchedSeries":
        return _MatchedSeries(*(column[index] for column in self))

    @classmethod
    def join(cls, pieces: Sequence["_MatchedSeries"]) -> "_MatchedSeries":
        return cls(*map(np.concatenate, zip(*pieces, strict=True)))


def check_joint_draws(
    table: CheckTable, reference: Reference, dists: Mapping[str, Distribution], draws: Draws
) -> None:
    """Adds rows for the worst of the events. Elements that have not mixed take no part."""
    elements = [(n, i) for n in dists for i in range(dists[n].size) if (n, i) in table.mixed]
    if len(elements) < 2:
        return
    places: Places = {}
    for position in _spread_over(len(elements), MOST_ELEMENTS):
        places.setdefault(elements[position][0], []).append(elements[position][1])
    if len(elements) > MOST_ELEMENTS:
        table.unchecked["dependence of some distant quantities"] = (
            f"all pairs are compared among {MOST_ELEMENTS:,} of them, and neighbours elsewhere"
        )
    try:
        values = _gather(reference, dists, draws, places)
    except TooLarge as error:
        table.unchecked["dependence of distant quantities"] = str(error)
        return

    low = _between(values, 0, 0.5)
    events = [low, _between(values, 0.25, 0.75)] if len(low.labels) <= MOST_WITH_SPREADS else [low]
    if (count := len(low.labels)) < 2:
        return
    _check_parities(table, _MatchedSeries.join(events), elements=count, weight=count)
    _check_quantiles(table, _how_many(low))
    continuous = [isinstance(dists[name], Continuous) for name, at in places.items() for _ in at]
    if residuals := _residuals(values.take(np.flatnonzero(continuous))):
        _check_quantiles(table, residuals)
        # A ridge's width may follow another variable, as a fitted line's follows the noise.
        some = low.take(_spread_over(count, MOST_REGRESSED))
        some = some._replace(exact=some.exact[:, -residuals.exact.shape[1] :])
        _check_parities(
            table, _MatchedSeries.join([some, _between(residuals, 0.25, 0.75)]), 0, count
        )


def _check_quantiles(table: CheckTable, summaries: _MatchedSeries) -> None:
    """That each summary of the draws has the median and the tails that it has in exact ones."""
    events = _MatchedSeries.join([_between(summaries, 0, 0.5), _between(summaries, 0.1, 0.9)])
    if len(events.labels):
        _add_worst(table, events, len(events.labels), len(summaries.labels))


def _spread_over(count: int, most: int) -> Array:
    """At most `most` positions, evenly spread over `count`."""
    return np.linspace(0, count - 1, min(count, most)).round().astype(int)


def _gather(
    reference: Reference, dists: Mapping[str, Distribution], draws: Draws, places: Places
) -> _MatchedSeries:
    """The elements at `places`: in the sampler's draws, thinned if need be, and in exact ones."""
    labels = [np.array(dists[n].names(n), dtype=object)[at] for n, at in places.items()]
    count, (chains, length) = sum(map(len, labels)), next(iter(draws.values())).shape[:2]
    thin = max(min(chains * length // MOST_DRAWS, length // 100), 1)
    sampled = np.empty((count, chains, len(range(0, length, thin))))
    exact, filled = np.empty((count, min(MOST_EXACT_VALUES // count, EXACT_DRAWS))), 0
    for batch in reference.exact_draws():
        drawn = np.hstack([batch[n].reshape(len(batch[n]), -1)[:, at] for n, at in places.items()])
        room = exact[:, filled : filled + len(drawn)]
        room[:] = drawn[: room.shape[1]].T
        if (filled := filled + len(drawn)) >= exact.shape[1]:
            break

    start = 0
    for name, at in places.items():
        dist, x, rows = dists[name], draws[name], slice(start, start + len(at))
        start = rows.stop
        sampled[rows] = flat(x[:, ::thin])[at]
        if isinstance(dist, Continuous):
            # Within a few floats of a bound, each sampler rounds in its own way.
            margin = 64 * float(np.finfo(x.dtype if x.dtype.kind == "f" else float).eps)
            low, high = (
                end + inwards * max(margin * abs(end), 1e-30) if np.isfinite(end) else end
                for end, inwards in zip(dist.support, (1, -1), strict=True)
            )
            for values in (sampled[rows], exact[rows]):
                values.clip(low, high, out=values)
    return _MatchedSeries(np.concatenate(labels), sampled, exact)


def _between(values: _MatchedSeries, lower: float, upper: float) -> _MatchedSeries:
    """The events of lying between two quantiles, for the series that such cuts divide."""
    total, pieces = values.exact.shape[1], []
    for some in chunks(len(values.labels), total):
        labels, sampled, exact = values.take(some)
        ordered = np.sort(exact, axis=1)
        # Cuts fall between distinct values, as near to the quantile as ties allow.
        tied = total * (ordered[:, 1:] == ordered[:, :-1])
        cuts = ((tied + np.abs(np.arange(1, total) - q * total)).argmin(1) for q in (lower, upper))
        low, high = (ordered[np.arange(len(some)), cut] for cut in cuts)
        low = low if lower else np.full(len(some), -np.inf)
        inside = [((low < x.T) & (high >= x.T)).T for x in (sampled, exact)]
        varies = inside[1].any(axis=1) & ~inside[1].all(axis=1)
        pieces.append(_MatchedSeries(labels, *inside).take(varies))
    return _MatchedSeries.join(pieces)


def _how_many(low: _MatchedSeries) -> _MatchedSeries:
    """The number of elements that are low at once, in which slight links between many add up."""
    label = np.array(["all quantities together"], dtype=object)
    return _MatchedSeries(label, low.sampled.sum(axis=0)[None], low.exact.sum(axis=0)[None])


def _residuals(values: _MatchedSeries) -> _MatchedSeries | None:
    """Each element less its regression on the others, which shows the width of a thin ridge; and
    last the Mahalanobis distance."""
    labels, sampled, exact = values.take(_spread_over(len(values.labels), MOST_REGRESSED))
    # Fitted on draws that are then left out, since their own residuals come out too small.
    fitted = exact.shape[1] // 3
    x = np.hstack([exact, sampled.reshape(len(labels), math.prod(sampled.shape[1:]))]).astype(float)
    with np.errstate(all="ignore"):
        x = x.clip(*np.quantile(x[:, :fitted], [0.001, 0.999], axis=1, keepdims=True))
        x = (x - x[:, :fitted].mean(axis=1, keepdims=True)) / x[:, :fitted].std(1, keepdims=True)
    if (usable := np.isfinite(x).all(axis=1)).sum() < 2:
        return None
    x = x[usable] + np.random.default_rng(0).normal(0, BLUR, x[usable].shape)
    residuals = np.linalg.solve(np.cov(x[:, :fitted]), x)
    series = np.vstack([residuals, (x * residuals).sum(axis=0)])
    _, exact, rest = np.split(series, [fitted, exact.shape[1]], axis=1)
    labels = np.append(labels[usable] + " given the rest", "the distance from the centre")
    return _MatchedSeries(labels, rest.reshape(-1, *sampled.shape[1:]), exact)


def _check_parities(table: CheckTable, events: _MatchedSeries, elements: int, weight: int) -> None:
    """Whether an odd number of some events hold: for all pairs, and for larger sets of the first
    `elements` if those are few. All the tests share as much of alpha as `weight` single ones."""
    count = len(events.labels)
    totals = [x[0].size for x in events[1:]]
    packed = [_bits(x.reshape(count, -1)) for x in events[1:]]
    gaps, tests = [], 0
    for others, stop in _sets(count, elements):
        last = slice(others[-1] + 1, stop)
        sampled, exact = (
            np.bitwise_count(np.bitwise_xor.reduce(x[list(others)]) ^ x[last]).sum(axis=1) / total
            for x, total in zip(packed, totals, strict=True)
        )
        pooled = (sampled + exact) / 2
        squares = (sampled - exact) ** 2 / (pooled * (1 - pooled) + 1 / totals[0])
        gaps.append((squares.max(), [*others, last.start + squares.argmax()]))
        tests += len(squares)

    # A set that would pass with independent draws passes at any ESS, so needs none computed.
    least = special.ndtri(table.alpha / 2) ** 2 * sum(1 / total for total in totals)
    gaps.sort(key=lambda entry: -entry[0])
    suspects = [gaps[0][1], *(x for square, x in gaps[1:MOST_SUSPECTS] if square > least)]
    cells = [_cells(events.take(np.array(members))) for members in suspects]
    _add_worst(table, _MatchedSeries.join(cells), tests * len(cells[0].labels), weight)


def _sets(count: int, elements: int) -> Iterator[tuple[tuple[int, ...], int]]:
    """Each set's members but the last, and the end of the range that the last runs over."""
    yield from (((first,), count) for first in range(count - 1))
    room = MOST_LARGER_SETS
    for size in range(2, elements):
        if (room := room - math.comb(elements - 1, size)) < 0:
            return
        yield from ((others, elements) for others in combinations(range(elements - 1), size))


def _bits(events: Array) -> Array:
    """Each row packed into 64-bit words."""
    padded = np.pad(events, ((0, 0), (0, -events.shape[1] % 64)))
    return np.ascontiguousarray(np.packbits(padded, axis=1)).view(np.uint64)


def _cells(members: _MatchedSeries) -> _MatchedSeries:
    """The parity, and its joint states with the first member.

    A parity that never occurs might only be slow to come. The states that are then too common, and
    are often entered and left, prove the fault.
    """
    series = []
    for x in members[1:]:
        odd, first = np.logical_xor.reduce(x), x[0]
        series.append(np.array([odd, *(a & b for a in (odd, ~odd) for b in (first, ~first))]))
    label = " with ".join(dict.fromkeys(members.labels))
    return _MatchedSeries(np.full(len(series[0]), label, dtype=object), *series)


def _add_worst(table: CheckTable, events: _MatchedSeries, tests: int, weight: int) -> None:
    """The events stand for `tests` tests, which share as much of alpha as `weight` single ones."""
    exact = events.exact.mean(axis=1)
    effective = checks.net_ess(events.exact.shape[1], table.joint_error)
    check = checks.state(events.sampled, exact, exact_draws=effective)
    weight, mixed = min(weight, tests), check.ess >= LEAST_EVENT_ESS
    doubtful = np.flatnonzero(~mixed | (check.plain_p_value < table.alpha / tests))
    worst = [np.where(mixed, check.p_value, 2).argmin()]
    worst += [i for i in doubtful[np.argsort(check.plain_p_value[doubtful])][:1] if i != worst[0]]
    table.add(
        events.labels[worst],
        Statistic.PATTERN,
        check.take(worst),
        trusted=mixed[worst],
        tests=[weight, 0][: len(worst)],
        dilution=tests / weight,
    )
