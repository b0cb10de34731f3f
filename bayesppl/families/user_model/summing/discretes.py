"""Discrete variables, summed out by going through their joint states."""

import math
from collections.abc import Iterator, Mapping
from dataclasses import replace
from typing import NamedTuple

import numpy as np
from scipy import sparse, special
from scipy.sparse.csgraph import connected_components

from bayesppl.analytic.quadrature.integral import Nodes
from bayesppl.core.inputs import Array
from bayesppl.distributions.discrete import Marginal
from bayesppl.distributions.parts import Draws
from bayesppl.families.user_model.component import Component
from bayesppl.families.user_model.finite import discrete_distribution
from bayesppl.families.user_model.summing.base import SummedOut
from bayesppl.families.user_model.summing.conjugates import SummedConjugates
from bayesppl.pymc_graph.factors import number_elements
from bayesppl.pymc_graph.links import link_elements
from bayesppl.pymc_graph.reader import Unreadable, Values, count_points, some_points

MOST_JOINT_STATES = 4096
STATES_AT_ONCE = 2**20
LEAST_WEIGHT = 1e-11  # of a joint state at a node


class _Weights(NamedTuple):
    """The log density at some of the points, split among the groups of discrete elements."""

    points: slice
    groups: Array  # (point, joint state, group)
    rest: Array  # (point,): the terms with no discrete element


class _Enumerated(SummedOut):
    """Discrete elements in groups, which are all enumerated side by side.

    Attributes
    ----------
    group
        Each element's group.
    sizes
        Each group's number of joint states.
    states
        Shaped (joint state, element): the element's state in that joint state of its group.
    """

    points_per_dimension, most_scan_density = 256, 1

    def __init__(self, component: Component) -> None:
        super().__init__(component)
        self.variables = component.discrete
        self.latents, cards = number_elements(self.reader, component.discrete, component.supports)
        self.cards = np.array(cards, dtype=int)

    def _enumerate(self, group: Array) -> None:
        cards, self.group = self.cards, group
        members = [np.flatnonzero(group == number) for number in range(group.max(initial=0) + 1)]
        if max(sizes := [math.prod(cards[at].tolist()) for at in members]) > MOST_JOINT_STATES:
            raise Unreadable(f"its discrete variables have over {MOST_JOINT_STATES:,} joint states")
        self.sizes, self.states = np.array(sizes), np.zeros((max(sizes), len(cards)), dtype=int)
        for at, size in zip(members, sizes, strict=True):
            self.states[:size, at] = np.transpose(np.unravel_index(np.arange(size), cards[at]))

    def _values(self, states: Array) -> Values:
        """From each element's state, shaped (n, element)."""
        return {x.rv: states[:, x.elements].reshape(-1, *x.shape) + x.lowest for x in self.latents}

    def _pairs(self, outer: Values, points: Array, joint_states: Array) -> Values:
        return {**some_points(outer, points), **self._values(self.states[joint_states])}

    def _logs(self, values: Values) -> Array:
        """Shaped (n, group), with a last column for the terms of no group."""
        raise NotImplementedError

    def _weights(self, outer: Values) -> Iterator[_Weights]:
        """For as many of the points at a time as fit in memory."""
        total, step = count_points(outer), max(STATES_AT_ONCE // self.states.size, 1)
        choices = len(self.states)
        exists = np.arange(choices)[:, None] < self.sizes
        for start in range(0, total, step):
            stop = min(start + step, total)
            pairs = np.divmod(np.arange(start * choices, stop * choices), choices)
            logs = self._logs(self._pairs(outer, *pairs)).reshape(stop - start, choices, -1)
            groups = np.where(exists, logs[..., :-1], -np.inf)
            yield _Weights(slice(start, stop), groups, logs[:, 0, -1])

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

    def draw(self, outer: Values, each: int, rng: np.random.Generator) -> Draws:
        batches = []
        for x in self._weights(outer):
            noisy = (x.groups + rng.gumbel(size=x.groups.shape) for _ in range(each))
            batches.append(np.stack([logs.argmax(axis=1) for logs in noisy], axis=1))
        chosen = np.concatenate(batches).reshape(-1, len(self.sizes))
        states = self.states[chosen[:, self.group], np.arange(len(self.group))]
        return {rv.name: x for rv, x in self._values(states).items()}


class SummedDiscretes(_Enumerated):
    """Elements that no term joins fall into separate groups."""

    def __init__(self, component: Component, start: Values) -> None:
        """`start` is any one point, which gives the terms their shapes."""
        super().__init__(component)
        values = {**start, **self._values(0 * self.cards[None])}
        links = link_elements(self.density, self.variables, {rv: x[0] for rv, x in values.items()})
        groups, group = connected_components(links.T @ links, directed=False)
        self._enumerate(group)
        count, (rows, elements) = links.shape[0], links.nonzero()
        owner = np.full(count, groups)
        owner[rows] = group[elements]
        entries = np.ones(count), (np.arange(count), owner)
        self._gather = sparse.csr_array(entries, (count, groups + 1))

    def _logs(self, values: Values) -> Array:
        return self.density.elements(values, lambda x: x @ self._gather)


class SummedTogether(_Enumerated):
    """The conjugate variables too, at each joint state. They join all the elements in one group."""

    points_per_dimension = 64

    def __init__(self, component: Component, start: Values) -> None:
        super().__init__(component)
        self._enumerate(0 * self.cards)
        self.conjugates = SummedConjugates(component, {**start, **self._values(self.states[-1:])})
        self.variables = [*self.variables, *self.conjugates.variables]

    @property
    def work_done(self) -> float:
        return self.conjugates.work_done

    def _logs(self, values: Values) -> Array:
        return np.pad(self.conjugates.log_marginal(values)[:, None], ((0, 0), (0, 1)))

    def _with_states(self, outer: Values, weights: Array) -> tuple[Values, Array]:
        """The pairs of a point and a joint state that have weight; and that under each rule."""
        found = []
        for x in self._weights(outer):
            shares = special.softmax(x.groups[..., 0], axis=1)
            at, states = np.nonzero(weights[0, x.points, None] * shares > LEAST_WEIGHT)
            found.append((at + x.points.start, states, shares[at, states]))
        at, states, shares = map(np.concatenate, zip(*found, strict=True))
        weights = weights[:, at] * shares
        return self._pairs(outer, at, states), weights / weights.sum(axis=1, keepdims=True)

    def confirm(self, outer: Values, weights: Array) -> float:
        point, count = np.full(len(self.states), weights.argmax()), np.arange(len(self.states))
        logs = self.conjugates.log_marginal(every := self._pairs(outer, point, count))
        if len(failed := np.flatnonzero(logs == -np.inf)):
            best = np.full(len(failed), logs.argmax())
            self.conjugates.check_impossible(some_points(every, failed), some_points(every, best))
        values, (weights,) = self._with_states(outer, weights[None])
        return self.conjugates.confirm(values, weights)

    def distributions(self, outer: Values, nodes: Nodes) -> Mapping[str, Marginal]:
        values, rules = self._with_states(outer, np.vstack([nodes.weights, nodes.coarser]))
        mixed = self.conjugates.distributions(
            values, nodes._replace(weights=rules[0], coarser=rules[1:])
        )
        return {**super().distributions(outer, nodes), **mixed}

    def draw(self, outer: Values, each: int, rng: np.random.Generator) -> Draws:
        states = super().draw(outer, each, rng)
        values = some_points(outer, np.arange(count_points(outer)).repeat(each))
        values = {**values, **{x.rv: states[x.rv.name] for x in self.latents}}
        return {**states, **self.conjugates.draw(values, 1, rng)}
