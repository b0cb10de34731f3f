"""Moving the draws of a user's model, for the identities that need no reference."""

from collections.abc import Iterator
from contextlib import suppress
from dataclasses import dataclass

import numpy as np
import pymc as pm
from pytensor.graph import Variable
from scipy import sparse

from bayesppl.core.inputs import Array
from bayesppl.core.text import listing
from bayesppl.distributions.parts import Draws, Element
from bayesppl.families.user_model.coordinates import check_no_atoms
from bayesppl.pymc_graph.density import Density
from bayesppl.pymc_graph.dependence import colour
from bayesppl.pymc_graph.links import link_elements
from bayesppl.pymc_graph.reader import Reader, Unreadable, Values, is_of, prior_draws
from bayesppl.pymc_graph.supports import enclosing_supports
from bayesppl.pymc_graph.unconstrained import Unconstrained
from bayesppl.verdict.identities.moves import Block, ContinuousBlock, DiscreteBlock

MOST_LOST = 1e-3  # the share of the draws that may have been rounded onto a bound


@dataclass(frozen=True)
class ModelMoves:
    """Some `variables`, with every term that uses them."""

    reader: Reader
    variables: list[Variable]
    terms: list[Variable]

    @property
    def names(self) -> list[str]:
        return [rv.name for rv in self.variables]

    def blocks(self, draws: Draws) -> list[Block]:
        used = set().union(*map(self.reader.used_by, self.terms))
        everything = [rv for rv in self.reader.model.free_RVs if rv in used]
        if missing := [rv.name for rv in everything if rv.name not in draws]:
            raise Unreadable(f"the draws lack {listing(missing)}")
        if spoilt := [rv.name for rv in everything if not np.isfinite(draws[rv.name]).all()]:
            raise Unreadable(f"some draws of {listing(spoilt)} are not finite")
        values = {rv: draws[rv.name].astype(rv.dtype) for rv in everything}
        continuous = [rv for rv in self.variables if is_of(rv, np.floating) and values[rv].size]
        discrete = [rv for rv in self.variables if not is_of(rv, np.floating) and values[rv].size]
        kinds = (_Continuous, continuous), (_Discrete, discrete)
        return [kind(self._density(moved, values), moved, values) for kind, moved in kinds if moved]

    def _density(self, moved: list[Variable], values: Values) -> Density:
        terms = [term for term in self.terms if self.reader.used_by(term).intersection(moved)]
        return Density(self.reader, list(values), terms)


def _sound_rows(sound: Array) -> Array:
    """Each row, or in place of one that is not sound, the last that was."""
    if np.mean(~sound) > MOST_LOST:
        raise Unreadable(f"{np.sum(~sound):,} draws lie on a bound, or have probability 0")
    return np.maximum.accumulate(np.where(sound, np.arange(len(sound)), sound.argmax()))


class _Continuous(ContinuousBlock):
    """In PyMC's unconstrained space."""

    def __init__(self, density: Density, variables: list[Variable], values: Values) -> None:
        self.density, reader = density, density.reader
        for rv in (rv for rv in variables if isinstance(rv.owner.op, pm.SymbolicRandomVariable)):
            check_no_atoms(rv, prior_draws(rv, 256 if reader.size(rv) > 100 else 2000))
        self._held = {rv: x for rv, x in values.items() if rv not in variables}
        self.space = Unconstrained(reader, variables, list(self._held))
        points = self.space.points(values)
        heights = self._logp(points, slice(None))
        self.work = density.work_done / len(points) + 10 * self.space.size
        rows = _sound_rows(np.isfinite(heights) & np.isfinite(points).all(axis=1))
        self.coordinates, self._heights = points[rows], heights[rows]
        self._held = {rv: x[rows] for rv, x in self._held.items()}
        self.held = {rv.name: x for rv, x in self._held.items()}
        some = np.linspace(0, len(points) - 1, 5).astype(int)
        self.space.confirm_transforms(self.coordinates[some], self._rows(some))
        self.elements = [x for rv in variables for x in self._elements(rv)]

    def _elements(self, rv: Variable) -> list[Element]:
        """A simplex has a coordinate fewer than it has elements. Each stands for its namesake."""
        shape, own = self.density.reader.shape(rv), self.space.shapes[rv]
        at = np.arange(np.prod(shape, dtype=int)).reshape(shape)
        at = at[tuple(map(slice, own))] if len(own) == len(shape) else at
        return [(rv.name, int(i)) for i in np.resize(at, np.prod(own, dtype=int))]

    def _rows(self, rows: Array | slice) -> Values:
        return {rv: x[rows] for rv, x in self._held.items()}

    def _logp(self, points: Array, rows: Array | slice) -> Array:
        values, jacobian = self.space.values_and_jacobian(points, self._rows(rows))
        with np.errstate(invalid="ignore"):
            logs = self.density(values) + jacobian
        return np.where(logs < np.inf, logs, -np.inf)

    def log_ratios(self, steps: Array, rows: Array | slice) -> Array:
        return self._logp(self.coordinates[rows] + steps, rows) - self._heights[rows]

    def gradient(self) -> Array | None:
        with suppress(Unreadable):
            return self.space.gradient(self.density, self.coordinates, self._held)
        return None


class _Discrete(DiscreteBlock):
    """With the continuous variables held at their own values."""

    def __init__(self, density: Density, variables: list[Variable], values: Values) -> None:
        self.density, self.variables, total = density, variables, len(values[variables[0]])
        self.elements = [(rv.name, i) for rv in variables for i in range(values[rv][0].size)]
        self._links: sparse.csr_array | None = None  # which says that any term may use any element
        with suppress(Unreadable):
            self._links = link_elements(density, variables, {rv: x[0] for rv, x in values.items()})
        heights = density(values)
        self.work = density.work_done / total + 10 * len(self.elements)
        rows = _sound_rows(np.isfinite(heights))
        self._values = {rv: x[rows] for rv, x in values.items()}
        self.held = {rv.name: x for rv, x in self._values.items() if rv not in variables}
        columns = [self._values[rv].reshape(total, -1) for rv in variables]
        self.coordinates = np.hstack(columns, dtype=np.int64)
        self._heights = (
            heights[rows, None] if self._links is None else self._local(self._values, self._links)
        )
        # A value beyond its support may not even be a valid index.
        supports, ends = enclosing_supports(density.reader), []
        for rv, x in zip(variables, columns, strict=True):
            low, card, *_ = supports.get(rv, (-(2**62), 2**63 - 1))
            ends += [(low, low + card - 1)] * x.shape[1]
        self._ends = np.transpose(ends)

    def _local(self, values: Values, links: sparse.csr_array) -> Array:
        return self.density.elements(values, lambda logs: logs @ links)

    def groups(self) -> Iterator[Array]:
        count = len(self.elements)
        if self._links is None:
            return iter(np.arange(count)[:, None])
        scopes = {
            tuple(x.tolist()) for x in np.split(self._links.indices, self._links.indptr[1:-1])
        }
        found = colour([*map(list, scopes)])
        colours = np.array([found.get(i, 0) for i in range(count)])
        return (np.flatnonzero(colours == c) for c in range(colours.max() + 1))

    def log_ratios(self, group: Array, steps: Array, own_terms: bool = False) -> Array:
        x, (low, high) = self.coordinates.copy(), self._ends[:, group]
        inside = (low <= x[:, group] + steps) & (x[:, group] + steps <= high)
        x[:, group] += steps * inside
        values, start = dict(self._values), 0
        for rv in self.variables:
            start, before = start + values[rv][0].size, start
            values[rv] = x[:, before:start].reshape(values[rv].shape)
        if self._links is None:
            changes = 0 * inside if own_terms else self.density(values)[:, None] - self._heights
        elif own_terms:
            links = self._links.multiply(self._links.sum(axis=1)[:, None] == 1).tocsr()[:, group]
            links.eliminate_zeros()
            changes = self._local(values, links) - self._local(self._values, links)
        else:
            changes = self._local(values, self._links[:, group]) - self._heights[:, group]
        return np.where(inside, changes, -np.inf)
