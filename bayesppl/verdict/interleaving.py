"""Finding chains that were interleaved or shuffled, and taking them apart if possible.

An ESS is read from neighbouring draws. If those come from different chains it is far too high, and
a correct sampler looks wrong.
"""

from collections.abc import Collection, Mapping
from typing import NamedTuple

import numpy as np
from scipy import fft

from bayesppl.core.inputs import Array
from bayesppl.verdict.draws import FEWEST_DRAWS

MOST_SERIES = 16
SPIKE = 8  # standard errors by which one lag's autocorrelation must stand above its neighbours'
MOST_REPEATS = 0.05


class Chains(NamedTuple):
    """The draws as they are to be checked."""

    draws: Mapping[str, Array]  # shaped (chain, draw, ...)
    note: str = ""  # how they were rearranged, if they were
    doubt: str = ""  # why their ESS cannot be trusted, if it cannot


def separate_chains(draws: Mapping[str, Array], free: Collection[str]) -> Chains:
    """The draws with any interleaved chains taken apart. Those that are not `free` derive from
    the others, and may repeat because a discrete one does."""
    if not len(series := _telling_series({name: draws[name] for name in free or draws})):
        return Chains(draws)
    period, total = _period(series), series.shape[1]
    length = next(iter(draws.values())).shape[1]
    if 1 < period < length and total % period == 0 and total // period >= FEWEST_DRAWS:
        apart = {n: x.reshape(-1, period, *x.shape[2:]).swapaxes(0, 1) for n, x in draws.items()}
        note = f"The draws were {period:,} interleaved chains or walkers, and were taken apart."
        return Chains(apart, note)
    if period > 1:
        cause = (
            f"Each draw resembles the one {period:,} places before it, as when walkers are "
            "interleaved, the axes are swapped or chains share a seed"
        )
    elif free and any(_repeats(x) > MOST_REPEATS for x in series):
        cause = "The same draws recur far apart, as when chains are shuffled or resampled"
    else:
        return Chains(draws)
    doubt = (
        f"{cause}. The chains cannot be told apart, so the Monte Carlo error is unknown: "
        "pass independent chains in their own order, shaped (chain, draw, ...)."
    )
    return Chains(draws, doubt=doubt)


def _telling_series(draws: Mapping[str, Array]) -> Array:
    """Some elements, each with its chains end to end. One that seldom moves tells nothing."""
    chosen: list[Array] = []
    for x in draws.values():
        columns = list(np.ndindex(x.shape[2:]))
        for index in columns[:: len(columns) // MOST_SERIES + 1]:
            series = x[:, :, *index].ravel().astype(float)
            if np.isfinite(series).all() and np.mean(series == np.median(series)) < 0.9:
                chosen.append(series)
        if len(chosen) >= MOST_SERIES:
            break
    return np.array(chosen)


def _period(series: Array) -> int:
    """The lag at which the autocorrelation is highest, if it is a spike; otherwise 1."""
    total = series.shape[1]
    signs = np.sign(series - np.median(series, axis=1, keepdims=True))
    signs = (signs - signs.mean(axis=1, keepdims=True)) / signs.std(axis=1, keepdims=True)
    length = fft.next_fast_len(2 * total)
    power = (np.abs(fft.rfft(signs, length)) ** 2).mean(axis=0)
    autocorrelation = fft.irfft(power, length)[:total] / total
    lag = 1 + int(autocorrelation[1:-1].argmax())
    spike = autocorrelation[lag] - max(autocorrelation[lag - 1], autocorrelation[lag + 1])
    # The ESS already allows for a period of 2, which antithetic samplers such as NUTS have.
    return lag if lag > 2 and spike > SPIKE / np.sqrt(total) else 1


def _repeats(series: Array) -> float:
    """The share of moves that land on an earlier value, where rounding cannot explain that."""
    moves = series[np.append(True, np.diff(series) != 0)]
    values, counts = np.unique(moves, return_counts=True)
    gaps = np.diff(values)
    if np.count_nonzero(gaps < 1.5 * gaps.min()) >= 10:  # they lie on a grid
        return 0.0
    repeated, counts = values[counts > 1], counts[counts > 1]
    rounded = [x == float(f"{x:.10g}") or x == float(np.float32(x)) for x in repeated.tolist()]
    # A value that recurs very often is one that the posterior itself piles mass on.
    return float((counts - 1)[~np.array(rounded, bool) & (counts < 100)].sum() / len(moves))
