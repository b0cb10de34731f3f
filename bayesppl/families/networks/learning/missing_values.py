"""The exact posterior of a net's tables under missing values: a mixture of Dirichlets."""

import math
from itertools import product

import numpy as np
from scipy import special

from bayesppl.analytic.conjugacy.dirichlet import draw_dirichlet
from bayesppl.analytic.conjugacy.evidence import log_dirichlet_categorical
from bayesppl.core.errors import NoExactPath
from bayesppl.core.inputs import Array
from bayesppl.core.names import Coords
from bayesppl.distributions.base import Continuous
from bayesppl.distributions.beta import Beta
from bayesppl.distributions.log_gamma import others
from bayesppl.distributions.mixture import BetaMixture
from bayesppl.distributions.parts import Draws, Part
from bayesppl.families.networks.dag import Dag
from bayesppl.families.networks.learning.counts import CountedTable

MOST_MIXTURE_VALUES = 2**21  # components × table entries, at any moment
MOST_MIXTURE_WORK = 2**25


def completions(dag: Dag, cases: Array) -> tuple[Array, Array]:
    """The distinct counts, over all tables end to end, that filling in missing values can give.

    Also the log of the number of ways that each arises.
    """
    offsets = np.cumsum([0, *map(math.prod, dag.shapes)])
    totals, ways, work = np.zeros((1, offsets[-1]), np.int32), np.zeros(1), 0
    for case, repeats in zip(*np.unique(cases, axis=0, return_counts=True), strict=True):
        # A missing value with nothing observed below it sums out, and leaves no trace.
        needed = dag.ancestors(np.flatnonzero(case >= 0).tolist())
        options = [[case[n]] if case[n] >= 0 else range(dag.shapes[n][-1]) for n in needed]
        count = math.prod(map(len, options))
        for _ in range(repeats if count > 1 else 1):
            work += (values := totals.size * count) * (count > 1)
            if values > MOST_MIXTURE_VALUES or work > MOST_MIXTURE_WORK:
                raise NoExactPath(
                    f"{len(cases):,} rows have missing values, and the exact mixture over the ways "
                    "to fill them in is too large. sample(), mean_net() and query() use every row, "
                    "by MCMC."
                )
            added = np.zeros((count, offsets[-1]), np.int32)
            for row, states in zip(added, product(*options), strict=True):
                state = dict(zip(needed, states, strict=True))
                for n in needed:
                    cell = [state[member] for member in (*dag.parents[n], n)]
                    row[offsets[n] + np.ravel_multi_index(cell, dag.shapes[n])] = 1
            if count == 1:
                totals = totals + repeats * added
                continue
            sums = (totals[:, None] + added).reshape(-1, offsets[-1])
            keys = sums.view(np.dtype((np.void, sums.strides[0]))).ravel()
            _, firsts, inverse = np.unique(keys, return_index=True, return_inverse=True)
            totals, before = sums[firsts], np.repeat(ways, count)
            ways = np.full(len(firsts), -np.inf)
            np.logaddexp.at(ways, inverse, before)
    return totals, ways


class DirichletMixture(Part):
    """All the tables together, since missing values tie them to one another."""

    def __init__(self, tables: dict[str, CountedTable], added: Array, ways: Array) -> None:
        """`added` and `ways` are from `completions`. Each way weighs as its evidence does."""
        pieces = np.split(added, np.cumsum([x.prior.size for x in tables.values()])[:-1], 1)
        self.alphas, logs = {}, ways.copy()
        for (name, (prior, counts, _)), more in zip(tables.items(), pieces, strict=True):
            filled = counts + more.reshape(-1, *prior.shape)
            self.alphas[name] = prior + filled
            gains = log_dirichlet_categorical(prior, filled)
            logs += gains.reshape(len(ways), -1).sum(axis=1)
        self.log_evidence = special.logsumexp(logs)
        self.weights = special.softmax(logs)
        self.method = f"closed form (a mixture of {len(ways):,} Dirichlet distributions)"
        self.distributions = {
            name: self._distribution(self.alphas[name], tables[name].coords) for name in tables
        }

    def _distribution(self, alpha: Array, coords: Coords) -> Continuous:
        if alpha.shape[-1] == 1:
            return Beta.unchecked(alpha[0], 0, coords=coords)
        pairs = np.stack([alpha, others(alpha)], axis=-1)
        components = []
        for cell in np.moveaxis(pairs.reshape(len(alpha), -1, 2), 1, 0):
            distinct, inverse = np.unique(cell, axis=0, return_inverse=True)
            components.append((np.bincount(inverse.ravel(), self.weights), Beta(*distinct.T)))
        rows = np.arange(alpha[0].size).reshape(alpha.shape[1:])
        return BetaMixture(rows, tuple(components), coords=coords)

    def draw(self, size: int, rng: np.random.Generator) -> Draws:
        chosen = rng.choice(len(self.weights), size, p=self.weights)
        return {name: draw_dirichlet(alpha[chosen], rng) for name, alpha in self.alphas.items()}
