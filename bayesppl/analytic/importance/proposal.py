"""The proposal: a mixture of multivariate t distributions, fitted to weighted points."""

from collections.abc import Sequence
from typing import NamedTuple, Self

import numpy as np
from scipy import linalg, special

from bayesppl.analytic.quadrature.modes import Peak
from bayesppl.core.inputs import Array

# Each component has a core, and two wider halos whose heavy tails keep the weights bounded.
SHARES, WIDTHS, HALO_DEGREES = np.array([0.9, 0.09, 0.01]), np.array([1, 1.5, 1.5]), (3, 1)
LEAST_SHARE = 0.05  # of all the draws, spread evenly over the components


class Proposal(NamedTuple):
    shares: Array  # (component,)
    centres: Array  # (component, d)
    roots: Array  # (component, d, d): a point is centre + root @ noise
    degrees: float  # of the cores

    @classmethod
    def at(cls, peaks: Sequence[Peak]) -> Self:
        shares = special.softmax([peak.log_mass for peak in peaks])
        centres, roots, _ = map(np.array, zip(*peaks, strict=True))
        return cls(_floored(shares), centres, roots, _most_degrees(centres.shape[1]))

    def draw(self, size: int, rng: np.random.Generator) -> Array:
        """Independent points, shaped (size, d)."""
        component = rng.choice(len(self.shares), size, p=self.shares)
        layer = rng.choice(len(SHARES), size, p=SHARES)
        degrees = np.array([self.degrees, *HALO_DEGREES])[layer]
        radii = WIDTHS[layer] * np.sqrt(degrees / rng.chisquare(degrees))
        points = radii[:, None] * rng.standard_normal((size, self.centres.shape[1]))
        for k, (centre, root) in enumerate(zip(self.centres, self.roots, strict=True)):
            points[component == k] = centre + points[component == k] @ root.T
        return points

    def logpdf(self, points: Array) -> Array:
        claims = [self._claim(k, points)[0] for k in range(len(self.shares))]
        return _log_sum(claims)

    def _claim(self, k: int, points: Array) -> tuple[Array, Array]:
        """The log of a component's part of the density; and the points in its own frame."""
        own = (points - self.centres[k]) @ linalg.inv(self.roots[k], check_finite=False).T
        squares, d = np.einsum("ij,ij->i", own, own), own.shape[1]
        layers = zip(SHARES, WIDTHS, (self.degrees, *HALO_DEGREES), strict=True)
        logs = [np.log(p / width**d) + _log_t(squares / width**2, df, d) for p, width, df in layers]
        scale = np.log(self.shares[k]) - np.linalg.slogdet(self.roots[k])[1]
        return _log_sum(logs) + scale, own

    def refitted(self, points: Array, weights: Array) -> "Proposal":
        """One step of EM. A component with few effective points stays near where it was."""
        logs, frames = zip(*(self._claim(k, points) for k in range(len(self.shares))), strict=True)
        owned, d = weights * special.softmax(logs, axis=0) + 1e-150, points.shape[1]
        centres, roots = self.centres.copy(), self.roots.copy()
        for k, (share, own) in enumerate(zip(owned, frames, strict=True)):
            share = share / share.sum()
            trust = 1 / (1 + (d + 2) * share @ share)
            # Moments are taken in the component's own frame, so very unequal scales keep digits.
            pull = share * (self.degrees + d) / (self.degrees + np.einsum("ij,ij->i", own, own))
            shift = trust * (pull @ own) / pull.sum()
            spread = trust * (pull * (own - shift).T) @ (own - shift) + (1 - trust) * np.eye(d)
            centres[k] += roots[k] @ shift
            roots[k] = roots[k] @ np.linalg.cholesky(spread)
        return Proposal(_floored(owned.sum(axis=1) / owned.sum()), centres, roots, self.degrees)

    def with_best_tails(self, points: Array, weights: Array) -> "Proposal":
        """With the degrees of freedom that fit the points best."""
        degrees = np.geomspace(4, _most_degrees(points.shape[1]), 4)
        choices = (self._replace(degrees=x).refitted(points, weights) for x in degrees)
        return max(choices, key=lambda choice: weights @ choice.logpdf(points))

    def extended(self, centres: Array) -> "Proposal":
        """With more components, each shaped like the one that claims its centre."""
        nearest = np.argmax([self._claim(k, centres)[0] for k in range(len(self.shares))], axis=0)
        shares = np.append(self.shares, np.full(len(centres), 0.5 / len(self.shares)))
        roots = np.concatenate([self.roots, self.roots[nearest]])
        return Proposal(
            shares / shares.sum(), np.vstack([self.centres, centres]), roots, self.degrees
        )


def _log_sum(logs: Sequence[Array]) -> Array:
    """Of finite logs. SciPy's takes several times as long."""
    top = np.max(logs, axis=0)
    return top + np.log(np.exp(logs - top).sum(axis=0))


def _most_degrees(d: int) -> float:
    """They grow with d, or a t would waste its draws on the wrong radii."""
    return 8.0 + 2 * d


def _floored(shares: Array) -> Array:
    return (1 - LEAST_SHARE) * shares + LEAST_SHARE / len(shares)


def _log_t(squares: Array, degrees: float, d: int) -> Array:
    """The standard t's log density, at points with these squared lengths."""
    constant = special.gammaln((degrees + d) / 2) - special.gammaln(degrees / 2)
    return (
        constant - d / 2 * np.log(degrees * np.pi) - (degrees + d) / 2 * np.log1p(squares / degrees)
    )
