"""Variables that are summed out at each point of a quadrature: conjugate ones, or discrete ones."""

import math
from collections.abc import Iterator, Mapping
from dataclasses import replace
from typing import NamedTuple, Protocol, cast

import numpy as np
from scipy import sparse, special
from scipy.sparse.csgraph import connected_components

from bayesppl.analytic.quadrature.grid import Nodes
from bayesppl.analytic.quadrature.mixtures import mixed_distribution
from bayesppl.core.errors import BayesPPLError
from bayesppl.core.inputs import Array
from bayesppl.distributions.base import Continuous
from bayesppl.distributions.discrete import Marginal
from bayesppl.distributions.parts import Draws, Product
from bayesppl.families.user_model.component import Component
from bayesppl.families.user_model.confirm import confirm, each_point, typical
from bayesppl.families.user_model.finite import discrete_distribution
from bayesppl.pymc_graph.density import Density
from bayesppl.pymc_graph.factors import number_elements
from bayesppl.pymc_graph.links import link_elements
from bayesppl.pymc_graph.reader import Unreadable, Values

MOST_JOINT_STATES = 4096


class SummedOut(Protocol):
    """The variables that quadrature leaves. `outer` has the others, with the points on an axis."""

    density: Density  # of all the variables
    points_per_dimension: int  # that the search for peaks can afford
    most_scan_density: int  # points for each of those, along one parameter

    def log_marginal(self, outer: Values) -> Array:
        """The log density at each point, with these variables summed out."""

    def distributions(self, outer: Values, nodes: Nodes) -> Mapping[str, Marginal]:
        """Their marginal posteriors, where `outer` has the values at the nodes."""

    def draw(self, outer: Values, rng: np.random.Generator) -> Draws:
        """One draw of them, given each point."""


class NothingSummed:
    """Quadrature takes all the variables."""

    points_per_dimension, most_scan_density = 1024, 32

    def __init__(self, component: Component) -> None:
        self.density = component.density()

    def log_marginal(self, outer: Values) -> Array:
        return self.density(outer)

    def distributions(self, outer: Values, nodes: Nodes) -> Mapping[str, Marginal]:
        return {}

    def draw(self, outer: Values, rng: np.random.Generator) -> Draws:
        return {}


class SummedConjugates:
    """Variables with a closed form at each point."""

    points_per_dimension, most_scan_density = 96, 1

    def __init__(self, component: Component) -> None:
        self.density, self.conjugacy = component.density(), component.conjugacy

    def _given(self, point: Values) -> Product:
        return Product(tuple(self.conjugacy.parts(point)), math.nan)

    def log_marginal(self, outer: Values) -> Array:
        """p(outer) = p(outer, x) / p(x | outer) at any x, so the model's own density serves."""
        points, shape = each_point(outer), self.conjugacy.reader.shape
        inner = {rv: np.full((len(points), *shape(rv)), np.nan) for rv in self.conjugacy.variables}
        conditional = np.full(len(points), np.nan)
        with np.errstate(all="ignore"):
            for i, point in enumerate(points):
                try:
                    posterior = self._given(point)
                except (BayesPPLError, np.linalg.LinAlgError):  # an overflow, far out in a tail
                    continue
                x = {name: typical(dist)[None] for name, dist in posterior.distributions.items()}
                conditional[i] = sum(part.log_density(x)[0] for part in posterior.parts)
                for rv, values in inner.items():
                    values[i] = x[rv.name][0]
            logs = self.density({**outer, **inner}) - conditional
        return np.where(np.isfinite(logs), logs, -np.inf)

    def distributions(self, outer: Values, nodes: Nodes) -> Mapping[str, Marginal]:
        points, (_, weights, other_weights, error) = each_point(outer), nodes
        posteriors = [self._given(point) for point in points]
        for i in np.argsort(-weights)[[0, min(len(weights) - 1, 9)]]:
            confirm(self.density, self.conjugacy.variables, posteriors[i].parts, points[i])
        dists = [cast(Mapping[str, Continuous], x.distributions) for x in posteriors]
        return {
            name: mixed_distribution([x[name] for x in dists], weights, other_weights, error)
            for name in dists[0]
        }

    def draw(self, outer: Values, rng: np.random.Generator) -> Draws:
        drawn = [self._given(point).draw(1, rng) for point in each_point(outer)]
        return {name: np.concatenate([x[name] for x in drawn]) for name in drawn[0]}


class _Weights(NamedTuple):
    """The log density at some of the points, split among the groups of discrete elements."""

    points: slice
    groups: Array  # (point, joint state, group)
    rest: Array  # (point,): the terms with no discrete element


class SummedDiscretes:
    """Elements that no term joins fall into separate groups, all enumerated side by side.

    Attributes
    ----------
    group
        Each element's group.
    sizes
        Each group's number of joint states.
    states
        Shaped (joint state, element): the element's state in that joint state of its group.
    gather
        Sums the elements of all the terms by group, and those of no group in a last column.
    """

    points_per_dimension, most_scan_density = 256, 1

    def __init__(self, component: Component, start: Values) -> None:
        """`start` is any one point, which gives the terms their shapes."""
        self.density, self.reader = component.density(), component.reader
        self.latents, listed = number_elements(self.reader, component.discrete)
        cards = np.array(listed)
        point = {rv: x[0] for rv, x in start.items()}
        point |= {x.rv: x.value(np.zeros(len(cards))) for x in self.latents}
        links = link_elements(self.density, [x.rv for x in self.latents], point)
        groups, self.group = connected_components(links.T @ links, directed=False)
        count, (rows, elements) = links.shape[0], links.nonzero()
        owner = np.full(count, groups)
        owner[rows] = self.group[elements]
        entries = np.ones(count), (np.arange(count), owner)
        self.gather = sparse.csr_array(entries, (count, groups + 1))

        members = [np.flatnonzero(self.group == group) for group in range(groups)]
        self.sizes = np.array([math.prod(cards[at].tolist()) for at in members], dtype=float)
        if self.sizes.max() > MOST_JOINT_STATES:
            raise Unreadable(f"its discrete variables have over {MOST_JOINT_STATES:,} joint states")
        self.states = np.zeros((int(self.sizes.max()), len(cards)), dtype=int)
        for at, size in zip(members, self.sizes.astype(int), strict=True):
            self.states[:size, at] = np.transpose(np.unravel_index(np.arange(size), cards[at]))

    def _weights(self, outer: Values) -> Iterator[_Weights]:
        """For as many of the points at a time as fit in memory."""
        total, step = len(next(iter(outer.values()))), max(2**20 // self.states.size, 1)
        choices = len(self.states)
        exists = np.arange(choices)[:, None] < self.sizes
        for start in range(0, total, step):
            some, count = slice(start, start + step), min(step, total - start)
            values = {rv: x[some].repeat(choices, axis=0) for rv, x in outer.items()}
            for x in self.latents:
                tiled = np.tile(self.states[:, x.elements] + x.lowest, (count, 1))
                values[x.rv] = tiled.reshape(-1, *x.shape)
            logs = self.density.elements(values, lambda x: x @ self.gather)
            logs = logs.reshape(count, choices, -1)
            yield _Weights(some, np.where(exists, logs[..., :-1], -np.inf), logs[:, 0, -1])

    def log_marginal(self, outer: Values) -> Array:
        totals = [special.logsumexp(x.groups, 1).sum(1) + x.rest for x in self._weights(outer)]
        return np.concatenate(totals)

    def distributions(self, outer: Values, nodes: Nodes) -> Mapping[str, Marginal]:
        shares: Array = sum(
            np.tensordot(nodes.weights[x.points], special.softmax(x.groups, 1), 1)
            for x in self._weights(outer)
        )
        dists, states, shares = {}, self.states.T, shares.T[self.group]
        for x in self.latents:
            probs = np.array([np.bincount(states[e], shares[e], x.card) for e in x.elements])
            dist = discrete_distribution(self.reader, x, probs)
            dists[x.rv.name] = replace(dist, error=nodes.error)
        return dists

    def draw(self, outer: Values, rng: np.random.Generator) -> Draws:
        noisy = (x.groups + rng.gumbel(size=x.groups.shape) for x in self._weights(outer))
        chosen = np.concatenate([logs.argmax(axis=1) for logs in noisy])
        states = self.states[chosen[:, self.group], np.arange(len(self.group))]
        return {
            x.rv.name: states[:, x.elements].reshape(-1, *x.shape) + x.lowest for x in self.latents
        }
