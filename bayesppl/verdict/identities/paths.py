"""The paths along which a continuous coordinate is moved: alone, or with the others following.

A path fitted to the very draws that it moves would bias the test. So each third of the run takes
its path from the third before it, and the first from the last.
"""

from collections.abc import Callable
from enum import IntEnum
from typing import NamedTuple

import numpy as np

from bayesppl.core.inputs import Array
from bayesppl.verdict.identities.rows import IdentityRows

FOLDS = 3
MOST_SCALES = 4
LEAST_LINK = 0.12  # the correlation with a coordinate from which a size follows it: 4 errors

# From a signed length and rows of the draws: each row's standardised step, and its log Jacobian.
Path = Callable[[float, Array], tuple[Array, Array | float]]


class Others(IntEnum):
    """What the other coordinates do."""

    HELD, ON_A_LINE, SCALED = range(3)


class Move(NamedTuple):
    coordinate: int
    others: Others


class Paths:
    def __init__(self, rows: IdentityRows) -> None:
        self.z, self.bounded = rows.z, rows.partners[: len(rows.z)]
        length = self.z.shape[1] // rows.chains
        self.fold = np.tile(np.arange(length) * FOLDS // length, rows.chains)

    def _fitted_on(self, fold: int) -> Array:
        return self.fold == (fold - 1) % FOLDS

    def _lines(self, fold: int, at: Array | slice) -> tuple[Array, Array]:
        """Two factors, shaped (coordinate, draw). Line i is the first @ row i of the second: the
        regression of all the coordinates on coordinate i."""
        used = self._fitted_on(fold)
        z, bounded = _centred(self.z[:, used]), self.bounded[at][:, used]
        scale = (z[at] * bounded).sum(axis=1, keepdims=True)
        return z, bounded / np.where(scale > 0, scale, np.inf)

    def slopes(self, gradient: Array) -> Array:
        """Along each coordinate's line, from the slopes along the coordinates."""
        slopes = np.empty_like(gradient)
        for fold in range(FOLDS):
            z, regressors = (x.astype(gradient.dtype) for x in self._lines(fold, slice(None)))
            own = self.fold == fold
            slopes[:, own] = np.linalg.multi_dot([regressors, z.T, gradient[:, own]])
        return slopes

    def scales(self, variables: Array) -> list[Move]:
        """The coordinates that the size of a whole variable follows most, as effects follow their
        sd. Held effects leave that sd so little room that a missing neck would not show."""
        sizes = [_log_size(self.z[variables == name]).mean(axis=0) for name in np.unique(variables)]
        links = np.abs(_unit(self.bounded) @ _unit(np.array(sizes)).T)
        links[variables[:, None] == np.unique(variables)] = 0
        best = np.argsort(-links.max(axis=1))[:MOST_SCALES]
        return [Move(int(i), Others.SCALED) for i in best if links[i].max() > 2 * LEAST_LINK]

    def path(self, move: Move) -> Path:
        """Its own coordinate moves by the length. A step back undoes a step forward."""
        i, slopes = move.coordinate, np.zeros((FOLDS, len(self.z)))
        for fold in range(FOLDS):
            if move.others is Others.ON_A_LINE:
                z, regressor = self._lines(fold, np.array([i]))
                slopes[fold] = z @ regressor[0]
            elif move.others is Others.SCALED:
                used = self._fitted_on(fold)
                sizes, own = _centred(_log_size(self.z[:, used])), self.z[[i]][:, used].clip(-4, 4)
                linked = np.abs(_unit(sizes) @ _unit(own)[0]) > LEAST_LINK
                slopes[fold] = (
                    linked * (sizes @ _unit(own)[0]) / (np.linalg.norm(_centred(own)) or 1)
                )
        slopes[:, i] = 0

        def steps(length: float, rows: Array) -> tuple[Array, Array | float]:
            change, jacobian = length * slopes[self.fold[rows]], 0.0
            if move.others is Others.SCALED:
                change, jacobian = self.z[:, rows].T * np.expm1(change), change.sum(axis=1)
            change[:, i] = length
            return change, jacobian

        return steps


def _centred(series: Array) -> Array:
    return series - series.mean(axis=1, keepdims=True)


def _unit(series: Array) -> Array:
    """So that their products are correlations."""
    centred = _centred(series)
    return centred / (np.linalg.norm(centred, axis=1, keepdims=True) + 1e-150)


def _log_size(z: Array) -> Array:
    return np.log(np.abs(z) + 1e-3)
