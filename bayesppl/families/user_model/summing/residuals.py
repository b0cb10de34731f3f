"""The linear equations that one Gaussian term puts on the unknowns."""

import math
from functools import cached_property
from itertools import accumulate

import numpy as np
import pytensor.tensor as pt
from pytensor.graph import vectorize_graph
from scipy import sparse

from bayesppl.analytic.linear_gaussian import MOST_DENSE, compressed
from bayesppl.core.inputs import Array
from bayesppl.core.memory import check_memory
from bayesppl.families.user_model.summing.unknowns import Unknowns
from bayesppl.pymc_graph.density import Batched, detached, stand_ins
from bayesppl.pymc_graph.dependence import colour
from bayesppl.pymc_graph.expressions import Expression, padded
from bayesppl.pymc_graph.gaussians import Noise
from bayesppl.pymc_graph.reader import Reader, Unreadable, Values

FEW_UNKNOWNS = 6  # in a term, so that no pattern is worth looking for
STEP = 2.0**40  # long, so that a large constant costs no digits

_Pattern = list[list[int]]  # for each block of a gap, the columns that reach it


class Residuals:
    """The coefficients of one noise, found by moving the unknowns and seeing its gap move.

    Unknowns that share no element of the gap have one colour, and are moved together.
    """

    def __init__(self, reader: Reader, noise: Noise, unknowns: Unknowns, start: Values) -> None:
        self.unknowns, self.joint, used = unknowns, noise.joint, reader.uses([noise.gap])
        self.own = [rv for rv in unknowns.places if rv in used]
        self.outer = [rv for rv in start if rv in used]
        self.columns = np.r_[*(unknowns.places[rv] for rv in self.own)]
        self.reader, self._inputs = reader, stand_ins([*self.own, *self.outer])
        (self._gap,) = detached(reader, [noise.gap], self._inputs)
        self._start = {rv: start[rv] for rv in self.outer}
        self._by_probe = Batched(reader, [self._gap], self._inputs)
        self.weight, self._fixed = Expression(reader, noise.weight), None
        self.shape = self._at_start(np.zeros((1, len(self.columns)))).shape[1:]
        self._tries = np.random.default_rng(0).uniform(1, 2, len(self.columns))
        is_few = len(self.columns) <= FEW_UNKNOWNS or 0 in self.shape
        self._use(None if is_few else self._found_pattern())
        if not self.outer:
            self._fixed = self._moves(start)
            if self._is_dense and not self.joint and self.weight.at(start).size == 1:
                rows = compressed(self._fixed.reshape(len(self.columns) + 1, -1).T)
                self._fixed, self.shape = rows.T[None], (len(rows),)
                self._use(None)

    def _probes(self, steps: Array) -> Values:
        """The variables' values, from steps in this term's columns."""
        ends = [*accumulate(self.unknowns.bases[rv].shape[1] for rv in self.own)]
        pieces = zip(self.own, np.split(STEP * steps, ends[:-1], axis=1), strict=True)
        return {rv: self.unknowns.value(rv, x) for rv, x in pieces}

    def _at_start(self, steps: Array) -> Array:
        """The gap at each of these steps, shaped (step, *shape)."""
        start = {rv: x.repeat(len(steps), axis=0) for rv, x in self._start.items()}
        return self._by_probe({**self._probes(steps), **start})[0]

    @cached_property
    def _by_point(self) -> Batched:
        """The same at all of `_steps`, for a batch of points. What is free of the steps, such as
        a Cholesky factor, is then computed once for each point."""
        probes = {
            self._inputs[rv]: pt.constant(x, dtype=rv.dtype)
            for rv, x in self._probes(self._steps).items()
        }
        outer = {rv: self._inputs[rv] for rv in self.outer}
        return Batched(self.reader, [vectorize_graph(self._gap, probes)], outer)

    def _found_pattern(self) -> _Pattern | None:
        """Which columns reach which blocks of the gap at the start. None if most of them do.

        Of n columns, 2√n groups show each one's quotient and remainder, and so narrow it down.
        """
        size, width = len(self.columns), math.isqrt(len(self.columns)) + 1
        block = self.shape[-1] if self.joint else 1
        origin = self._at_start(np.zeros((1, size)))

        def reached(groups: Array) -> _Pattern:
            """For each block, the groups of columns that move it."""
            found: _Pattern = [[] for _ in range(origin.size // block)]
            for group in range(groups.max() + 1):
                moved = self._at_start((groups == group) * self._tries[None])
                for i in np.flatnonzero((moved != origin).reshape(-1, block).any(axis=1)):
                    found[i].append(group)
            return found

        pairs = [*zip(*map(reached, np.divmod(np.arange(size), width)), strict=True)]
        if (count := sum(len(high) * len(low) for high, low in pairs)) > len(pairs) * size / 2:
            return None
        check_memory(200 * count, f"the coefficients of {self.own[0].name}")
        suspects = [
            [j for q in high for r in low if (j := q * width + r) < size] for high, low in pairs
        ]
        colours = _colours(suspects, size)
        hits = zip(suspects, map(set, reached(colours)), strict=True)
        return [[j for j in row if colours[j] in hit] for row, hit in hits]

    def _use(self, found: _Pattern | None) -> None:
        """Lays out the entries, colours and probes: for every column, if none are `found`."""
        size, count = len(self.columns), math.prod(self.shape)
        self._is_dense = found is None
        if found is None:
            if size > MOST_DENSE:
                raise Unreadable(
                    f"one term joins {size:,} Normal elements; the limit is {MOST_DENSE:,}"
                )
            check_memory(64 * count * size, f"the {size:,} coefficients of {self.own[0].name}")
            colours = np.arange(size)
            self._rows, columns = np.divmod(np.arange(count * size), size)
        else:
            colours = _colours(found, size)
            rows = [row for row in found for _ in range(count // len(found))]
            self._rows = np.arange(count).repeat([len(row) for row in rows])
            columns = np.array([j for row in rows for j in row], dtype=int)
        self._places = colours[columns] * count + self._rows
        starts = np.searchsorted(self._rows, np.arange(count + 1))
        entries = np.ones(len(columns)), self.columns[columns], starts
        self.pattern = sparse.csr_array(entries, (count, self.unknowns.size))
        steps = [*(colours == np.arange(colours.max() + 1)[:, None]), np.zeros(size)]
        self._foreseen = None  # the weights of the moves in a move by `_tries`
        if self.outer and found is not None:
            self._foreseen = np.zeros((len(steps), count))
            self._foreseen.flat[self._places], self._foreseen[-1] = self._tries[columns], 1 / STEP
            steps.append(self._tries)
        self._steps, self.footprint = np.array(steps, dtype=float), len(steps) * count
        vars(self).pop("_by_point", None)

    def _moves(self, outer: Values) -> Array:
        """Shaped (point, colour, *shape): the gap's change per unit; and last, its constant."""
        gaps = self._by_point(outer)[0] if self.outer else self._at_start(self._steps)[None]
        gaps = gaps.astype(float, copy=False)
        moves = gaps if self._foreseen is None else gaps[:, :-1]
        moves[:, :-1] -= moves[:, -1:]
        moves[:, :-1] /= STEP
        if self._foreseen is None or _foresees(moves, self._foreseen, gaps[:, -1] / STEP):
            return moves
        self._use(None)  # a coefficient that was 0 at the start is not so here
        return self._moves(outer)

    def rows(self, outer: Values) -> tuple[Array, Array]:
        """The values of the pattern's entries, and the constants, of the standard noise."""
        moves, weight = (
            self._moves(outer) if self._fixed is None else self._fixed,
            self.weight.at(outer),
        )
        if self.joint:
            matrices = padded(weight, len(self.shape) + 1).swapaxes(-1, -2)
            moves = np.moveaxis(np.moveaxis(moves, 1, -2) @ matrices, -2, 1)
        flat = moves.reshape(*moves.shape[:2], -1)
        coefficients, constants = (
            flat.reshape(len(flat), -1).take(self._places, axis=1),
            flat[:, -1],
        )
        if self.joint:
            return coefficients, constants
        if weight[0].size == 1:
            return coefficients * weight.reshape(-1, 1), constants * weight.reshape(-1, 1)
        weight = np.broadcast_to(padded(weight, len(self.shape)), (len(weight), *self.shape))
        weight = weight.reshape(len(weight), -1)
        return coefficients * weight.take(self._rows, axis=1), constants * weight


def _foresees(moves: Array, weights: Array, gaps: Array) -> bool:
    """Whether the moves by colour add up to the gaps of a move of all the unknowns."""
    moves, gaps = moves.reshape(len(moves), *weights.shape), gaps.reshape(len(gaps), -1)
    surprise = np.abs(np.einsum("pcr,cr->pr", moves, weights) - gaps)
    points, rows = np.nonzero(surprise > 1e-9 * np.abs(gaps))  # or else the terms nearly cancel
    sizes = np.abs(moves[points, :, rows] * weights[:, rows].T).sum(axis=1)
    return not np.any(surprise[points, rows] > 1e-9 * sizes + 1e-200)


def _colours(pattern: _Pattern, size: int) -> Array:
    found = colour([*map(list, {*map(tuple, pattern)})])
    return np.array([found.get(j, 0) for j in range(size)])
