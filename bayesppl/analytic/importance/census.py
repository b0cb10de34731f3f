"""Finding all the peaks that hold mass, in more dimensions than a scan could cover."""

import numpy as np

from bayesppl.analytic.quadrature.modes import (
    MOST_PEAKS,
    NEGLIGIBLE,
    NO_DENSITY,
    NO_PEAK,
    LogDensity,
    Peak,
    climb_together,
    holding_mass,
    is_noise,
)
from bayesppl.analytic.quadrature.search import TOO_RUGGED, Rugged, tops_along_axes
from bayesppl.core.errors import NoExactPath
from bayesppl.core.inputs import Array

CLIMBS_AT_ONCE = 16
MOST_CLIMBS = 192
MOST_STEPS = 80
# With so many arrivals for each known peak, one more that is as easy to reach is missed 1 in 1,000.
ARRIVALS = 12
RIVALS = 3  # a climb starts at the highest of so many candidates


def census(logp: LogDensity, candidates: Array, hints: Array) -> list[Peak]:
    """Climbs from random candidates until the peaks that hold mass have each been met often.

    `hints` are further points to climb from, such as a sampler's draws.
    """
    heights, rng = logp(candidates), np.random.default_rng(0)
    possible = np.flatnonzero(np.isfinite(heights))
    if not len(possible):
        raise NoExactPath(NO_DENSITY)
    climbs, scanned = _Climbs(logp), list[Peak]()
    climbs.run(np.vstack([hints, np.zeros(hints.shape[1])]), 5 * MOST_STEPS)
    arrivals: list[Peak] = []
    for _ in range(MOST_CLIMBS // CLIMBS_AT_ONCE):
        rivals = rng.choice(possible, (CLIMBS_AT_ONCE, RIVALS))
        arrivals += climbs.run(candidates[rivals[range(len(rivals)), heights[rivals].argmax(1)]])
        # A period or a sign can hide a narrow peak on a line through the highest so far.
        while not _among(best := max(climbs.heavy(), key=lambda peak: peak.height), scanned):
            scanned.append(best)
            climbs.run(tops_along_axes(logp, best, candidates)[:CLIMBS_AT_ONCE])
        if len(peaks := climbs.heavy()) > MOST_PEAKS:
            break
        arrivals = [climbs.continued(end, peaks) for end in arrivals]
        if sum(_among(peak, peaks) for peak in arrivals) >= ARRIVALS * len(peaks):
            return peaks
    raise Rugged(TOO_RUGGED)


def _among(peak: Peak, peaks: list[Peak]) -> bool:
    return any(peak is other for other in peaks)


class _Climbs:
    def __init__(self, logp: LogDensity) -> None:
        self.logp, self.peaks = logp, list[Peak]()
        self.dead_ends: list[Peak] = []
        self.unfinished: list[Peak] = []  # where climbs ended without finding a top

    def run(self, starts: Array, steps: int = MOST_STEPS) -> list[Peak]:
        """Where each climb ended."""
        ends = climb_together(self.logp, starts, self.peaks, steps)
        self.unfinished += [end for end, is_top in ends if not is_top]
        return [end for end, _ in ends]

    def continued(self, end: Peak, peaks: list[Peak]) -> Peak:
        """The one peak that the density rises to all the way from here, or else `end` itself.

        Far out a logistic likelihood is all kinks, on which Newton's method stalls.
        """
        if _among(end, peaks) or _among(end, self.dead_ends):
            return end
        shares = np.geomspace(1, 1e-4, 24)[:, None]
        paths = (self.logp(peak.centre + shares * (end.centre - peak.centre)) for peak in peaks)
        with np.errstate(invalid="ignore"):
            uphill = [np.all(np.diff(heights) > -0.1) for heights in paths]
        self.dead_ends += [] if sum(uphill) == 1 else [end]
        return peaks[uphill.index(True)] if sum(uphill) == 1 else end

    def _is_nearly(self, end: Peak, peak: Peak) -> bool:
        """Whether a climb stalled just short of this peak, as it may at a kink."""
        if not peak.height - 2 < end.height < peak.height + 1:
            return False
        between = self.logp(np.linspace(end.centre, peak.centre, 16))
        return between.min() > min(end.height, peak.height) - 0.1

    def _is_noise(self, peak: Peak) -> bool:
        return is_noise(self.logp, peak.centre[None], peak)[0]

    def heavy(self) -> list[Peak]:
        """The peaks that hold mass."""
        peaks = [peak for peak in self.peaks if not self._is_noise(peak)]
        floor = max((peak.height for peak in peaks), default=-np.inf) - NEGLIGIBLE
        high = [end for end in self.unfinished if end.height > floor and not self._is_noise(end)]
        if not peaks or not all(any(self._is_nearly(end, x) for x in peaks) for end in high):
            raise NoExactPath(NO_PEAK)
        self.unfinished = []  # the floor can only rise
        return holding_mass(peaks)
