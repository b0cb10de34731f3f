"""Finding a log density's peaks, and the scale and tilt of each."""

from collections.abc import Callable, Generator, Sequence
from typing import NamedTuple

import numpy as np

from bayesppl.core.errors import NoExactPath
from bayesppl.core.inputs import Array

LogDensity = Callable[[Array], Array]  # from points shaped (n, d)
PROBE = 0.1  # for finite differences, in the present standard deviations
NEGLIGIBLE = 25.0  # a peak with this much less log mass than the best is left out
MOST_PEAKS = 8
MOST_CLIMBS, MOST_STEPS = 40, 300
NO_DENSITY = "the posterior density is 0 at every point that was tried"
NO_PEAK = "the posterior has no smooth peak: it is improper, or its density jumps"


class Peak(NamedTuple):
    """A local top, with the Normal that fits it."""

    centre: Array
    basis: Array  # its columns are one standard deviation long
    height: float  # the log density at the centre

    @property
    def log_mass(self) -> float:
        return self.height + np.linalg.slogdet(self.basis)[1]

    def distances(self, points: Array) -> Array:
        """Squared, in standard deviations."""
        return (np.linalg.solve(self.basis, (points - self.centre).T) ** 2).sum(axis=0)


Climb = tuple[Peak, bool]  # where it ended, and whether that is a top


def _climb(start: Array, known: Sequence[Peak], steps: int) -> Generator[Array, Array, Climb]:
    """Newton's method, in a basis fitted to the curvature. It yields points, and is sent heights.

    Unlike SciPy's optimisers it asks for points in batches, and its differences follow each
    direction's own scale, so that sds of 1e3 and 1e-5 can stand side by side.
    """
    d = len(start)
    x, basis, unit, (i, j) = start, np.eye(d), np.eye(d), np.triu_indices(d, 1)
    arms = PROBE * np.vstack([unit, unit[i] + unit[j]])
    lengths = np.append(0, 2.0 ** np.arange(-8, 4))
    for _ in range(steps):
        if reached := next((peak for peak in known if peak.distances(x[None])[0] < 1), None):
            return reached, True
        values = yield x + np.vstack([np.zeros(d), arms, -arms]) @ basis.T
        if not np.isfinite(values).all():
            basis = basis / 4
            continue
        ahead, behind = np.split(values[1:] - values[0], 2)
        slope, bends = (ahead - behind)[:d] / (2 * PROBE), -(ahead + behind) / PROBE**2
        hessian = np.diag(bends[:d])
        hessian[i, j] = hessian[j, i] = (bends[d:] - bends[i] - bends[j]) / 2
        curvatures, axes = np.linalg.eigh(hessian)
        scales = np.maximum(np.abs(curvatures), 0.1) ** -0.5
        basis, step = basis @ axes * scales, slope @ axes * scales
        heights = yield (tried := x + np.outer(lengths, basis @ step))
        x = tried[heights.argmax()]
        if not 1e-13 * np.abs(x).max() < np.abs(basis).max() < 1e30:
            break
        if heights.max() - values[0] > 1e-3:
            continue
        # At a top the basis fits the curvature; or, if the top is flat, spans the density's fall.
        if curvatures.max() < 3 and (
            curvatures.min() > 0.3
            or (yield x + 3 * np.vstack([basis.T, -basis.T])).max() < heights.max() - 2
        ):
            return Peak(x, basis, heights.max()), True
        if curvatures.min() < 0:  # a saddle: step off it
            x = x + basis[:, 0]
    return Peak(x, basis, (yield x[None])[0]), False


def climb_together(logp: LogDensity, starts: Array, known: list[Peak], steps: int) -> list[Climb]:
    """Climbs side by side, so that `logp` is called seldom. Each new top is added to `known`."""
    climbs = {_climb(start, known, steps): None for start in starts}
    ends = []
    while climbs:
        asked = {}
        for climb, heights in climbs.items():
            try:
                asked[climb] = climb.send(heights)
            except StopIteration as stop:
                peak, is_top = stop.value
                same = [other for other in known if other.distances(peak.centre[None])[0] <= 0.25]
                known += [peak] * (is_top and not same)
                ends.append((same[0], True) if same else (peak, is_top))
        if not asked:
            break
        lengths = np.cumsum([len(points) for points in asked.values()])
        climbs = dict(
            zip(asked, np.split(logp(np.vstack([*asked.values()])), lengths), strict=False)
        )
    return ends


def is_noise(logp: LogDensity, points: Array, near: Peak | None = None) -> Array:
    """Where rounding swamps the density, as when log Gammas of 1e20 are subtracted.

    A longer nudge is surer to show that, but must stay well within a true peak, which for a
    timestamp is very narrow. So it is longer only `near` a peak of known width.
    """
    longest = 0.005 * np.linalg.norm(near.basis, axis=1) if near else 0
    nudge = np.clip(longest, 1e-13 * np.abs(points), 1e-8 * np.abs(points))
    nudged = points + nudge * np.arange(-2, 3)[:, None, None]
    values = logp(nudged.reshape(-1, points.shape[1])).reshape(5, -1)
    with np.errstate(invalid="ignore"):
        return np.abs(np.diff(values, 4, axis=0)[0]) > 0.05


def find_peaks(
    logp: LogDensity, candidates: Array, known: Sequence[Peak] = (), every: bool = False
) -> list[Peak]:
    """The peaks that hold mass, from those known and from climbs, the highest starts first.

    It starts from each candidate that is higher than its neighbours, or else from `every` one.
    """
    heights = logp(candidates) if len(candidates) else np.empty(0)
    if not (chosen := np.flatnonzero(np.isfinite(heights))).size:
        if known:
            return list(known)
        raise NoExactPath(NO_DENSITY)
    if len(candidates) > 1 and not every:
        from scipy.spatial import KDTree

        ranks = candidates.argsort(axis=0).argsort(axis=0)
        near = KDTree(ranks).query(ranks, min(4 * candidates.shape[1] + 1, len(ranks)))[1]
        chosen = np.flatnonzero(np.isfinite(heights) & (heights >= heights[near].max(axis=1)))
    chosen = chosen[np.argsort(-heights[chosen])]
    # The highest may all be noise. A start that is merely very low is noisy too, but harmless.
    noisy = is_noise(logp, candidates[chosen]) & (heights[chosen] > -1e9)
    peaks = list(known)
    open_ended = -np.inf  # the highest that a climb got without finding a top
    for start in candidates[chosen[~noisy][:MOST_CLIMBS]]:
        ((peak, is_top),) = climb_together(logp, start[None], list(peaks), MOST_STEPS)
        is_new = all(other.distances(peak.centre[None])[0] > 0.25 for other in peaks)
        if is_new and not is_noise(logp, peak.centre[None], peak)[0]:
            peaks += [peak] * is_top
            open_ended = open_ended if is_top else max(open_ended, peak.height)
    if not peaks or open_ended > max(peak.height for peak in peaks) - NEGLIGIBLE:
        raise NoExactPath(NO_PEAK)
    return holding_mass(peaks)


def holding_mass(peaks: Sequence[Peak]) -> list[Peak]:
    best = max(peak.log_mass for peak in peaks)
    return [peak for peak in peaks if peak.log_mass > best - NEGLIGIBLE]
