"""Searching a density that nothing is known of: for peaks among many, and for endless tails."""

from collections.abc import Sequence
from dataclasses import dataclass
from itertools import combinations, product

import numpy as np
from scipy import signal
from scipy.ndimage import maximum_filter1d, uniform_filter1d

from bayesppl.analytic.quadrature.modes import LogDensity, Peak, find_peaks, is_noise
from bayesppl.core.errors import Improper, NoExactPath
from bayesppl.core.inputs import Array

RUGGED = 8  # a line with more local peaks than this may hide a higher one nearby
CROWDED = 17  # points: two peaks within so few are not resolved
PROMINENT = 0.25  # in logs: a peak that rises less above its saddle is part of its neighbour
PARALLEL_LINES = 8
TOO_RUGGED = "the posterior has too many local peaks to be sure of finding the highest"


class Rugged(NoExactPath):
    """A search that found this has more to go on than importance sampling would."""


def search(
    logp: LogDensity, candidates: Array, from_prior: int, density: int, budget: int
) -> list[Peak]:
    """The peaks that hold mass.

    The first `from_prior` candidates span the prior. Each axis is scanned at `density` points for
    each candidate, and ever more closely where the density ripples, up to `budget` points in all.
    """
    dimensions = candidates.shape[1]
    low, high = np.quantile(candidates[:from_prior], [0, 1], axis=0)
    scanner = _Scanner(logp, density, budget, low - (high - low) / 4, high + (high - low) / 4)
    if dimensions == 1:
        return find_peaks(logp, scanner.tops(np.zeros(1), 0, candidates[:, 0]), every=True)

    peaks, best = find_peaks(logp, candidates), -np.inf
    stops, rugged = candidates[::dimensions].T, set[int]()
    while (top := max(peaks, key=lambda peak: peak.height)).height > best + 1:
        best = top.height
        for axis in range(dimensions):
            tops = scanner.tops(top.centre, axis, np.append(stops[axis], top.centre[axis]))
            peaks = find_peaks(logp, tops, peaks, every=True)
            if scanner.plausible(tops[:, axis], axis).sum() > RUGGED and axis not in rugged:
                rugged.add(axis)
                if len(rugged) > 1:
                    raise Rugged(TOO_RUGGED)
                # The highest peak may not show at this peak's values of the other parameters.
                for through in candidates[:PARALLEL_LINES]:
                    tops = scanner.tops(through, axis, stops[axis])
                    peaks = find_peaks(logp, tops[:RUGGED], peaks, every=True)
    return peaks


def tops_along_axes(logp: LogDensity, peak: Peak, candidates: Array) -> Array:
    """The other local peaks on the lines through one, the highest first."""
    low, high = np.quantile(candidates, [0.01, 0.99], axis=0)
    scanner = _Scanner(logp, 1, 100 * len(candidates), low, high)
    stops = np.vstack(
        [candidates[::2], peak.centre, 0 * peak.centre]
    ).T  # 0 is where spikes are put
    tops = np.vstack([scanner.tops(peak.centre, axis, t) for axis, t in enumerate(stops)])
    tops = tops[peak.distances(tops) > 1]
    return tops[np.argsort(-logp(tops))] if len(tops) else tops


@dataclass
class _Scanner:
    """Looks for local peaks along lines."""

    logp: LogDensity
    density: int  # points between two stops, at first
    budget: int  # further points that are left to spend
    low: Array  # of the range where the prior has any mass to speak of
    high: Array

    def plausible(self, t: Array, axis: int) -> Array:
        return (self.low[axis] <= t) & (t <= self.high[axis])

    def tops(self, through: Array, axis: int, stops: Array) -> Array:
        """The local peaks along one axis, the highest first."""

        def points(t: Array) -> Array:
            return np.where(np.arange(len(through)) == axis, t[:, None], through)

        t = np.unique(stops)
        t = np.interp(np.arange(self.density * (len(t) - 1) + 1) / self.density, range(len(t)), t)
        heights = self.logp(points(t))
        noise = np.full(len(t), np.nan)  # whether a point's height is rounding noise, once asked
        given_up_at = self.budget * 15 / 16
        while True:
            tops, steep = _local_peaks(heights)
            if len(new := np.flatnonzero(tops & np.isnan(noise))):
                noise[new] = is_noise(self.logp, points(t[new]))
            tops &= noise == 0
            crowded = uniform_filter1d(tops * float(CROWDED), CROWDED, mode="constant") > 1.5
            rough, steep = maximum_filter1d(tops & crowded, CROWDED), steep & tops
            split = np.flatnonzero(rough[:-1] | steep[:-1] | steep[1:])
            split = split[t[split + 1] - t[split] > 1e-12 * np.abs(t[split]) + 1e-30]
            # A period has endless ripples near 0. Far outside the prior they are given up on.
            if self.budget < given_up_at:
                split = split[self.plausible(t[split], axis)]
            if not len(split):
                tops[heights.argmax()] = True  # noise or not, for the climb to judge
                tops = np.flatnonzero(tops)
                return points(t[tops[np.argsort(-heights[tops])]])
            self.budget -= len(split)
            if self.budget < 0:
                raise Rugged(TOO_RUGGED)
            middles = (t[split] + t[split + 1]) / 2
            heights = np.insert(heights, split + 1, self.logp(points(middles)))
            t, noise = np.insert(t, split + 1, middles), np.insert(noise, split + 1, np.nan)


def _local_peaks(heights: Array) -> tuple[Array, Array]:
    """Which points are peaks; and which fall off so steeply that a top there may be far higher."""
    padded, tops = np.pad(heights, 1, constant_values=-np.inf), np.zeros(len(heights), dtype=bool)
    tops[signal.find_peaks(padded, prominence=PROMINENT)[0] - 1] = True
    with np.errstate(invalid="ignore"):
        drop = heights - np.minimum(padded[:-2], padded[2:])
    return tops, np.isfinite(drop) & (drop > 1)


def _directions(peak: Peak, together: Sequence[Array]) -> Array:
    """Along the peak's own axes, and the diagonals of up to three coordinates; or of two, if there
    are more than three; and along each set of coordinates that belong `together`."""
    unit, tilted = np.eye(len(peak.centre)), peak.basis.T
    rays = [*tilted / np.abs(tilted).max(axis=1, keepdims=True), *unit]
    for size in (2, 3) if len(unit) <= 3 else (2,):
        signs = np.array([(1, *rest) for rest in product((-1, 1), repeat=size - 1)])
        rays += [ray for some in combinations(unit, size) for ray in signs @ some]
    rays += [unit[at].sum(axis=0) for at in together if len(unit[at]) > 2]
    return np.vstack([rays, -np.array(rays)])


def check_dies_away(logp: LogDensity, peak: Peak, together: Sequence[Array] = ()) -> None:
    """Refuses a density that levels off, however far below its peak: its mass is infinite."""
    directions, step = _directions(peak, together), np.sqrt(2)
    # In many dimensions some ray is sure to rise steeply for a while, far below the peak.
    steepest = np.inf if len(peak.centre) <= 3 else 50
    sds = np.maximum(peak.distances(peak.centre + directions) ** -0.5, 0.1)
    rays = peak.centre + np.outer(sds, step ** np.arange(2, 32))[..., None] * directions[:, None]
    for ray, heights in zip(rays, logp(np.concatenate(rays)).reshape(len(rays), -1), strict=True):
        with np.errstate(invalid="ignore"):
            falls = -np.diff(heights)
        # Mass is finite only if the density falls faster than one over the distance.
        level = np.isfinite(falls) & (falls < 1.02 * np.log(step))
        level &= (falls > -steepest) | (heights[1:] > peak.height)
        if not level.any():
            continue
        # Far enough out floats give way, and the density ends in noise or a cliff.
        broken = ~np.isfinite(heights) | is_noise(logp, ray, peak)
        broken[2:] |= level[:-1] & (falls[1:] > 100)
        sound = max(np.argmax(np.append(broken, True)) - 1, 0)
        last = falls[:sound][-2:][level[:sound][-2:]]  # two, as the last may have lost its digits
        if np.any(last > -1):
            raise Improper("the posterior does not die away, so it is improper")
        if len(last):
            raise NoExactPath("the density rises far out, so it is improper or has a funnel")
