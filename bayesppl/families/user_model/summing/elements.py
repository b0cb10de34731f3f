"""Continuous elements that are independent given the other variables, integrated one by one."""

from collections.abc import Iterator, Mapping
from dataclasses import replace
from functools import partial

import numpy as np
from pytensor.graph import Variable
from scipy import sparse

from bayesppl.analytic.quadrature.elementwise import (
    Curves,
    has_other_peaks,
    integrate_each,
    tabulator,
)
from bayesppl.analytic.quadrature.integral import Nodes
from bayesppl.analytic.quadrature.mixtures import mixed_distribution
from bayesppl.core.errors import NoExactPath
from bayesppl.core.inputs import Array
from bayesppl.distributions.discrete import Marginal
from bayesppl.distributions.parts import Draws
from bayesppl.distributions.tabulated import Tabulated
from bayesppl.families.user_model.component import Component
from bayesppl.families.user_model.coordinates import Coordinates, check_no_atoms, fixed_bounds
from bayesppl.families.user_model.leaves import is_proper
from bayesppl.families.user_model.summing.base import BeyondFloats, SummedOut, check_kept
from bayesppl.pymc_graph.density import Density
from bayesppl.pymc_graph.links import link_elements
from bayesppl.pymc_graph.reader import Unreadable, Values, count_points, prior_draws, some_points

MOST_ELEMENTS = 20_000
INTEGRALS_AT_ONCE = 2**13
MOST_ERROR = 2e-4  # of the worst element's integral, on average over the points
MOST_NOISE = 5e-5  # the errors of all the integrals at a point
MOST_UNRESOLVED = 1e-4  # of the mass, near where floats give way
CALL_WORK = 1.5e6  # of a call of the density, which a climb makes for ever fewer points
SCANNED_POINTS = 8
STOPS = 128  # of a scan: so many each from the prior, the data, any draws, and many scales


def _links(component: Component, density: Density, variables: list[Variable]) -> sparse.csr_array:
    point = {rv: np.zeros(component.reader.shape(rv)) for rv in component.variables}
    return link_elements(density, variables, point)


def separable(component: Component) -> list[Variable]:
    """Arrays, the largest first, such that no element of any term uses two of their elements."""
    reader, density, taken = component.reader, component.density(), list[Variable]()
    improper = (term for term in component.terms if not is_proper(reader, term))
    barred = set().union(*map(reader.used_by, improper))
    for rv in sorted(component.continuous, key=reader.size)[::-1]:
        if rv in barred or reader.size(rv) < 2 or not fixed_bounds(reader, rv):
            continue
        try:
            if _links(component, density, [*taken, rv]).sum(axis=1).max() == 1:
                taken.append(rv)
        except Unreadable:
            continue
    return [rv for rv in component.continuous if rv in taken]


class SummedElements(SummedOut):
    """All the elements move at once, and the terms' elements are added up by the one they use."""

    points_per_dimension, most_scan_density = 64, 1

    def __init__(self, component: Component, variables: list[Variable], start: Values) -> None:
        """`start` is one ordinary point of the other variables, if there are any."""
        super().__init__(component)
        self.variables, self.inner = variables, Coordinates(self.reader, variables)
        if (size := self.inner.size) > MOST_ELEMENTS:
            raise NoExactPath(f"it has {size:,} separate elements; the limit is {MOST_ELEMENTS:,}")
        links = _links(component, self.density, variables)
        self._gather = sparse.hstack([links, 1 - links.sum(axis=1)[:, None]], "csr")
        ends = [self.inner.bounds[rv].resolved for rv, at in self.inner.places.items() for _ in at]
        self._resolved = np.transpose(ends)
        self._observed, self._hints = component.observed, component.draws
        self._highest, self._guess = -np.inf, (np.zeros(size), np.ones(size))
        # A kink's error is small, but it would pass for detail of the other variables' density.
        with np.errstate(all="ignore"):
            errors = next(self._curves(start)).errors if start else np.zeros(1)
        if errors[errors < 1].sum() > MOST_NOISE:
            raise NoExactPath(f"the density of an element of {self._names} has a kink or a jump")

    def _logs(self, outer: Values, at: Array, t: Array) -> Array:
        """For t shaped (point, value, element), with a last column for the terms of no element."""
        flat, values, slopes = (
            t.reshape(-1, t.shape[2]),
            {},
            np.zeros((t[..., 0].size, t.shape[2] + 1)),
        )
        for rv, columns in self.inner.places.items():
            x, slopes[:, columns] = self.inner.bounds[rv].backward(flat[:, columns])
            values[rv] = x.reshape(len(x), *self.reader.shape(rv))
        self.overhead += CALL_WORK
        values |= some_points(outer, at.repeat(t.shape[1]))
        logs = self.density.elements(values, lambda x: x @ self._gather) + slopes
        return np.where(logs < np.inf, logs, -np.inf).reshape(*t.shape[:2], -1)

    def _logp(self, outer: Values, at: Array, t: Array) -> Array:
        return self._logs(outer, at, t)[..., :-1]

    def _curves(self, outer: Values, each: int = 1) -> Iterator[Curves]:
        total, step = count_points(outer), INTEGRALS_AT_ONCE // (each * self.inner.size) + 1
        for start in range(0, total, step):
            logp = partial(self._logp, some_points(outer, slice(start, start + step)))
            guesses = (np.tile(x, (min(step, total - start), 1)) for x in self._guess)
            yield from (x._replace(at=x.at + start) for x in integrate_each(logp, *guesses))

    @np.errstate(all="ignore")
    def log_marginal(self, outer: Values) -> Array:
        logs = np.empty(count_points(outer))
        for curves in self._curves(outer):
            rest = self._logs(outer, curves.at, curves.centre[:, None])[:, 0, -1]
            totals = curves.log_integrals.sum(axis=1) + rest
            logs[curves.at] = totals = np.where(np.isfinite(totals), totals, -np.inf)
            if totals[best := totals.argmax()] > self._highest + 1:  # later points will be near it
                self._highest, self._guess = totals[best], (curves.centre[best], curves.scale[best])
        return logs

    @np.errstate(all="ignore")
    def confirm(self, outer: Values, weights: Array) -> float:
        error, lost = 0.0, 0.0
        for curves in self._curves(outer):
            error += weights[curves.at] @ curves.errors.max(axis=1)
            lost += weights[curves.at] @ np.nan_to_num(curves.share_beyond(*self._resolved)).sum(
                axis=1
            )
        if lost > MOST_UNRESOLVED:
            raise BeyondFloats
        if not error < MOST_ERROR:
            raise NoExactPath(f"the integrals over the elements of {self._names} did not converge")
        # The heaviest point, and others far into the tails of each coordinate.
        columns = np.hstack([weights[:, None], *(x.reshape(len(x), -1) for x in outer.values())])
        columns = np.where(weights[:, None] > 1e-4 * weights.max(), columns, np.nan)
        chosen = np.c_[np.nanargmax(columns, axis=0), np.nanargmin(columns, axis=0)].ravel()
        self._scanned = some_points(outer, np.unique(chosen[:SCANNED_POINTS]))
        if self._has_other_peaks(np.vstack([self._stops(), self._at_draws(self._hints)])):
            raise NoExactPath(f"an element of {self._names} has more than one peak")
        return float(error)

    @property
    def _names(self) -> str:
        return " or ".join(rv.name for rv in self.variables)

    def _stops(self) -> Array:
        """Where to look for a second peak, shaped (stop, element)."""
        at = np.linspace(0, len(self._observed) - 1, min(len(self._observed), 4 * STOPS))
        observed, scales, columns = (
            self._observed[at.astype(int)],
            np.sinh(np.linspace(-9, 9, STOPS)),
            [],
        )
        for rv, places in self.inner.places.items():
            check_no_atoms(rv, drawn := prior_draws(rv, STOPS))
            bounds = self.inner.bounds[rv]
            shared = np.append(bounds.forward(observed), scales)[:, None].repeat(len(places), 1)
            own = shared[-STOPS:] if drawn is None else bounds.forward(drawn).reshape(STOPS, -1)
            # Far out on a log scale, rounding passes for peaks.
            reach = 25 if np.isfinite(bounds).any() else 1e100
            columns.append(np.nan_to_num(np.vstack([shared, own])).clip(-reach, reach))
        return np.hstack(columns)

    def _at_draws(self, draws: Draws) -> Array:
        """Each element's lowest and highest draws, and some between."""
        t = np.sort(self.inner.points_at(draws), axis=0)
        return t[np.linspace(0, len(t) - 1, min(len(t), STOPS)).astype(int)]

    @np.errstate(all="ignore")
    def _has_other_peaks(self, stops: Array) -> bool:
        logp = partial(self._logp, self._scanned)
        singly = (x.take([i]) for x in self._curves(self._scanned) for i in range(len(x.at)))
        return any(has_other_peaks(logp, curves, stops) for curves in singly)

    def overlooks(self, draws: Draws) -> bool:
        return self._has_other_peaks(self._at_draws(draws))

    @np.errstate(all="ignore")
    def distributions(self, outer: Values, nodes: Nodes) -> Mapping[str, Marginal]:
        groups, values = [], 0
        for curves in self._curves(outer):
            groups.append(curves)
            check_kept(
                len(nodes.weights), (values := values + curves.logs.size) // len(nodes.weights)
            )
        tabulated, dists = tabulator(groups), dict[str, Marginal]()
        for rv, places in self.inner.places.items():
            shape, bounds = self.reader.shape(rv), self.inner.bounds[rv]
            components = partial(tabulated, places, bounds)
            if outer:
                dist = mixed_distribution(rv.name, components, shape, nodes)
            else:
                dist = Tabulated.stack([*map(components, range(len(places)))], shape, {})
            error = max(dist.error, nodes.error, 1e-4)
            dists[rv.name] = replace(dist, coords=self.reader.coords(rv), error=error)
        return dists

    @np.errstate(all="ignore")
    def draw(self, outer: Values, each: int, rng: np.random.Generator) -> Draws:
        t, logp = np.empty((count_points(outer), each, self.inner.size)), partial(self._logp, outer)
        step = INTEGRALS_AT_ONCE // self.inner.size + 1
        for curves in self._curves(outer, each):
            for start in range(0, each, step):
                t[curves.at, start : start + step] = curves.draw(logp, min(step, each - start), rng)
        return {rv.name: x for rv, x in self.inner.values(np.concatenate(t)).items()}
