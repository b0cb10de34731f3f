"""Variables that are summed out at each point of a quadrature: conjugate ones, or discrete ones."""

import math
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import replace
from typing import Any

import numpy as np
from scipy import sparse, special
from scipy.sparse.csgraph import connected_components

from bayesppl.analytic.quadrature.mixtures import mixed_distribution
from bayesppl.core.errors import BayesPPLError, ImpossibleEvidence
from bayesppl.core.inputs import Array
from bayesppl.distributions.parts import Draws, Part
from bayesppl.families.user_model.conjugacy import Conjugacy
from bayesppl.families.user_model.finite import discrete_distribution
from bayesppl.pymc_graph.density import Density
from bayesppl.pymc_graph.dependence import footprint
from bayesppl.pymc_graph.factors import number_elements
from bayesppl.pymc_graph.parameter_checks import checked_by_element
from bayesppl.pymc_graph.reader import Reader, Unreadable, evaluate

MOST_JOINT_STATES = 4096
Values = Mapping[Any, Array]  # of some variables, each with the points on its first axis


class Nothing:
    """There is nothing to sum out. This also says what the other two offer."""

    variables: Sequence[Any] = ()
    points_per_dimension = 1024  # in the search for peaks
    most_scan_density = 32  # points for each of those, along one parameter

    def __init__(self, density: Density) -> None:
        self.density = density

    def log_marginal(self, outer: Values) -> Array:
        return self.density(outer)

    def distributions(
        self, outer: Values, weights: Array, other_weights: Array, error: float
    ) -> dict[str, Any]:
        return {}

    def draw(self, outer: Values, rng: np.random.Generator) -> Draws:
        return {}


def each_point(values: Values) -> list[dict[Any, Array]]:
    return [
        dict(zip(values, map(np.asarray, row), strict=True))
        for row in zip(*values.values(), strict=True)
    ]


def confirm(
    density: Density, variables: Sequence[Any], parts: Sequence[Part], outer: Values
) -> float:
    """The log evidence, if the parts' density is the model's own up to that constant."""
    rng, count = np.random.default_rng(0), 5
    points = {name: x for part in parts for name, x in part.draw(count, rng).items()}
    # Pulled a little towards the middle, so that none rounds onto a boundary.
    for part in parts:
        for name, dist in part.distributions.items():
            if points[name].dtype.kind == "f":
                points[name] = (3 * points[name] + typical(dist)) / 4
    inner = each_point({rv: points[rv.name] for rv in variables})
    own = np.array([density.at({**outer, **point}) for point in inner])
    if np.all(own == -np.inf):
        raise ImpossibleEvidence(
            f"The observations that bear on {variables[0].name} are impossible."
        )
    gaps = own - sum(part.log_density(points) for part in parts)
    if not np.ptp(gaps) < 1e-3 + 1e-6 * np.abs(own).max():
        raise Unreadable("what was recognised does not match the model's own log probability")
    return float(np.median(gaps))


def typical(dist: Any) -> Array:
    return np.asarray(dist.mean() if np.all(np.isfinite(dist.mean())) else dist.mode())


class Conjugates(Nothing):
    points_per_dimension, most_scan_density = 96, 1

    def __init__(self, density: Density, conjugacy: Conjugacy) -> None:
        self.density, self.conjugacy, self.variables = density, conjugacy, list(conjugacy.kinds)

    def log_marginal(self, outer: Values) -> Array:
        """p(outer) = p(outer, x) / p(x | outer) at any x, so the model's own density serves."""
        points = each_point(outer)
        inner = {
            rv: np.full((len(points), *self.conjugacy.reader.shape(rv)), np.nan)
            for rv in self.variables
        }
        conditional = np.full(len(points), np.nan)
        with np.errstate(all="ignore"):
            for i, point in enumerate(points):
                try:
                    parts = self.conjugacy.parts(point)
                except (BayesPPLError, np.linalg.LinAlgError):  # an overflow, far out in a tail
                    continue
                x = {
                    name: typical(dist)[None]
                    for part in parts
                    for name, dist in part.distributions.items()
                }
                conditional[i] = sum(part.log_density(x)[0] for part in parts)
                for rv, values in inner.items():
                    values[i] = x[rv.name][0]
            logs = self.density({**outer, **inner}) - conditional
        return np.where(np.isfinite(logs), logs, -np.inf)

    def distributions(
        self, outer: Values, weights: Array, other_weights: Array, error: float
    ) -> dict[str, Any]:
        parts = [self.conjugacy.parts(point) for point in each_point(outer)]
        for i in np.argsort(-weights)[[0, min(len(weights) - 1, 9)]]:
            confirm(self.density, self.variables, parts[i], {rv: x[i] for rv, x in outer.items()})
        dists = [
            {name: dist for part in own for name, dist in part.distributions.items()}
            for own in parts
        ]
        return {
            name: mixed_distribution([x[name] for x in dists], weights, other_weights, error)
            for name in dists[0]
        }

    def draw(self, outer: Values, rng: np.random.Generator) -> Draws:
        drawn = [
            {
                name: x
                for part in self.conjugacy.parts(point)
                for name, x in part.draw(1, rng).items()
            }
            for point in each_point(outer)
        ]
        return {name: np.concatenate([x[name] for x in drawn]) for name in drawn[0]}


class Discretes(Nothing):
    """Elements that no term joins fall into separate groups, all enumerated side by side."""

    points_per_dimension, most_scan_density = 256, 1

    def __init__(
        self, density: Density, reader: Reader, variables: Sequence[Any], start: Values
    ) -> None:
        self.density, self.reader, self.variables = density, reader, variables
        self.latents, listed = number_elements(reader, variables)
        cards = np.array(listed)
        steps = reader.data | {density.values[x.rv]: x.value(0 * cards) for x in self.latents}
        steps |= {density.values[rv]: np.asarray(x[0]) for rv, x in start.items()}
        marks = {density.values[x.rv]: np.reshape(x.elements, (*x.shape, 1)) for x in self.latents}
        edges, count = [], 0
        for i, term in enumerate(density.terms):
            evaluate(term, steps)
            # The groups change side by side, so one's invalid state must not rule out another's.
            term = density.terms[i] = checked_by_element(term, steps)
            size = np.size(evaluate(term, steps))
            if (joined := footprint(term, steps, marks)) is not None:
                rows, columns = np.nonzero((joined := joined.reshape(size, -1)) >= 0)
                edges.append([count + rows, joined[rows, columns]])
            count += size
        rows, elements = np.hstack(edges)
        links = sparse.coo_array(
            (np.ones(len(rows)), (rows, elements)), (count, len(cards))
        ).tocsr()
        groups, self.group = connected_components(links.T @ links, directed=False)
        owner = np.full(count, groups)  # the last column gathers the terms with no discrete element
        owner[rows] = self.group[elements]
        self.gather = sparse.csr_array(
            (np.ones(count), (np.arange(count), owner)), (count, groups + 1)
        )

        members = [np.flatnonzero(self.group == group) for group in range(groups)]
        self.sizes = np.array([math.prod(cards[own].tolist()) for own in members], dtype=float)
        if self.sizes.max() > MOST_JOINT_STATES:
            raise Unreadable(f"its discrete variables have over {MOST_JOINT_STATES:,} joint states")
        self.states = np.zeros((int(self.sizes.max()), len(cards)), dtype=int)
        for own, size in zip(members, self.sizes.astype(int), strict=True):
            self.states[:size, own] = np.transpose(np.unravel_index(np.arange(size), cards[own]))

    def _logs(self, outer: Values) -> tuple[Array, Array]:
        """Each group's log weights, shaped (point, joint state, group); and the other terms."""
        points, choices = len(next(iter(outer.values()))), len(self.states)
        values = {rv: x.repeat(choices, axis=0) for rv, x in outer.items()}
        for x in self.latents:
            own = np.tile(self.states[:, x.elements] + x.lowest, (points, 1))
            values[x.rv] = own.reshape(-1, *x.shape)
        logs = self.density.elements(values, lambda x: x @ self.gather).reshape(points, choices, -1)
        return np.where(np.arange(choices)[:, None] < self.sizes, logs[..., :-1], -np.inf), logs[
            :, 0, -1
        ]

    def _slices(self, outer: Values) -> Iterator[tuple[slice, Array, Array]]:
        """`_logs`, for as many of the points at a time as fit in memory."""
        points, step = len(next(iter(outer.values()))), max(2**20 // self.states.size, 1)
        for some in (slice(start, start + step) for start in range(0, points, step)):
            yield some, *self._logs({rv: x[some] for rv, x in outer.items()})

    def log_marginal(self, outer: Values) -> Array:
        return np.concatenate(
            [special.logsumexp(logs, 1).sum(1) + rest for _, logs, rest in self._slices(outer)]
        )

    def distributions(
        self, outer: Values, weights: Array, other_weights: Array, error: float
    ) -> dict[str, Any]:
        shares: Array = sum(
            np.tensordot(weights[some], special.softmax(logs, 1), 1)
            for some, logs, _ in self._slices(outer)
        )
        dists = {}
        for x in self.latents:
            probs = [
                np.bincount(self.states[:, e], shares[:, self.group[e]], x.card) for e in x.elements
            ]
            dists[x.rv.name] = replace(
                discrete_distribution(self.reader, x, np.array(probs)), error=error
            )
        return dists

    def draw(self, outer: Values, rng: np.random.Generator) -> Draws:
        chosen = np.concatenate(
            [np.argmax(logs + rng.gumbel(size=logs.shape), 1) for _, logs, _ in self._slices(outer)]
        )
        states = self.states[chosen[:, self.group], np.arange(len(self.group))]
        return {
            x.rv.name: states[:, x.elements].reshape(-1, *x.shape) + x.lowest for x in self.latents
        }
