"""A Bayes net whose tables are learned from data."""

from collections.abc import Hashable, Mapping, Sequence
from dataclasses import dataclass, replace
from functools import partial
from typing import Any, Self

import numpy as np

from bayesppl.core.empirical import Empirical
from bayesppl.core.errors import BayesPPLError, NoExactPath, unknown
from bayesppl.core.inputs import (
    Array,
    Coords,
    Seed,
    as_positive,
    as_seed,
    as_size,
    frozen,
    storable,
)
from bayesppl.core.network import Network, Node, check_size
from bayesppl.core.posterior import Posterior
from bayesppl.engines.conjugate import DirichletUpdate
from bayesppl.engines.learning import DirichletMixture, completions, family_counts
from bayesppl.families.model import Model
from bayesppl.families.nets.cases import encode
from bayesppl.families.nets.net import Assignment, BayesNet
from bayesppl.families.nets.structure import Structure
from bayesppl.io.frames import as_frame, factorize, ordered
from bayesppl.io.partitions import fold, is_dask

BATCH_VALUES = 2**22  # table entries drawn and propagated at a time


@dataclass(frozen=True)
class Tally:
    """All that learning needs of some rows."""

    counts: tuple[Array, ...]  # of the complete rows
    incomplete: Array  # the rows with blanks, themselves

    @classmethod
    def of(cls, network: Network, data: Any) -> "Tally":
        if is_dask(data):
            return fold(partial(cls.of, network), cls.merge, data)
        frame = as_frame(data)
        columns = {str(column): column for column in frame}
        for name in (name for name in network.index if name not in columns):
            raise unknown("column", name, columns, "(a node never observed needs one of blanks)")
        cases = encode(network, frame, [columns[name] for name in network.index])
        complete = (cases >= 0).all(axis=1)
        return cls(tuple(family_counts(network, cases[complete])), cases[~complete])

    def merge(self, other: "Tally") -> "Tally":
        counts = tuple(map(np.add, self.counts, other.counts))
        return Tally(counts, np.concatenate([self.incomplete, other.incomplete]))


class LearnedNet(Structure, Model):
    """Dirichlet posteriors over every table. The variable named after a node is its table."""

    _priors: tuple[Array, ...]
    _tally: Tally
    _cache: dict[Any, Any]

    def __init__(self, network: Network, data: Any, prior: Any) -> None:
        by_node = prior if isinstance(prior, Mapping) else dict.fromkeys(network.index, prior)
        for name in by_node:
            network.find(name)
        priors = []
        for node in network.nodes:
            alpha = as_positive(by_node.get(node.name, 1.0), f"the prior of {node.name}")
            if alpha.shape not in ((), node.table.shape[-1:], node.table.shape):
                raise node.fault(f"its prior has shape {alpha.shape}, not {node.table.shape}")
            priors.append(frozen(np.broadcast_to(alpha, node.table.shape)))
        self._set(
            _network=network, _priors=tuple(priors), _tally=Tally.of(network, data), _cache={}
        )

    def __getstate__(self) -> dict[str, Any]:
        return {**self.__dict__, "_cache": {}}

    def update(self, data: Any) -> Self:
        """The model after more rows: the same as one fit on all of them."""
        return self._with(_tally=self._tally.merge(Tally.of(self._network, data)), _cache={})

    @property
    def rows(self) -> int:
        return int(self._tally.counts[0].sum()) + self.rows_with_blanks

    @property
    def rows_with_blanks(self) -> int:
        return len(self._tally.incomplete)

    def _tables(self) -> dict[str, tuple[Array, Array, Coords]]:
        states, tables = self.states, dict[str, tuple[Array, Array, Coords]]()
        for node, prior, counts in zip(
            self._network.nodes, self._priors, self._tally.counts, strict=True
        ):
            coords = {
                storable(f"{name}_state"): states[name] for name in (*node.parents, node.name)
            }
            tables[node.name] = prior, counts, coords
        return tables

    def exact(self) -> Posterior:
        """Raises NoExactPath if there are too many ways to fill in the blanks."""
        tables, values = (
            self._tables(),
            np.unique(np.concatenate([x.ravel() for x in self._priors])),
        )
        prior = f"Dirichlet({values[0]:g})" if len(values) == 1 else "the given Dirichlet laws"
        parts: Any = None
        if self.rows_with_blanks:
            added, ways = completions(self._network, self._tally.incomplete)
            if len(ways) > 1:
                parts = [DirichletMixture(tables, added, ways)]
            else:
                pieces = np.split(added[0], np.cumsum([x.size for x in self._priors])[:-1])
                for (name, (alpha, counts, coords)), more in zip(
                    tables.items(), pieces, strict=True
                ):
                    tables[name] = alpha, counts + more.reshape(counts.shape), coords
        parts = parts or [DirichletUpdate(name, *table) for name, table in tables.items()]
        return Posterior(tuple(parts), f"{prior} on every row of every table")

    def to_pymc(self) -> Any:
        """A Dirichlet for each table, and a Categorical for each blank."""
        from bayesppl.ppl.builders import learning_model

        # Sorted, so that the order of the rows cannot change the draws.
        incomplete = self._tally.incomplete[np.lexsort(self._tally.incomplete.T)]
        return learning_model(self._network, self._tables(), incomplete)

    def _mcmc_tables(self, draws: int, seed: int) -> dict[str, Array]:
        """Each table's draws, shaped (chain, draw, ...). The last run is kept."""
        if (found := self._cache.get((draws, seed))) is None:
            posterior = self.sample(-(-draws // 4), random_seed=seed)["posterior"]
            found = {name: posterior[storable(name)].values for name in self._network.index}
            self._set(_cache={(draws, seed): found})
        return found

    def mean_net(self, draws: int = 4000, random_seed: Seed = 0) -> BayesNet:
        """An ordinary net with the posterior mean of each table.

        Where blanks leave no exact path the means come from MCMC, and the net says so.
        """
        try:
            means = {name: law.mean() for name, law in self.exact().items()}
            origin = "posterior means"
        except NoExactPath:
            sampled = self._mcmc_tables(as_size(draws, "draws"), as_seed(random_seed))
            means = {name: x.mean(axis=(0, 1)) for name, x in sampled.items()}
            origin = f"Monte Carlo estimates of posterior means, from {draws:,} draws"
        net = BayesNet(replace(node, table=means[node.name]) for node in self._network.nodes)
        return net._with(_origin=origin)

    def query(
        self,
        event: Assignment,
        given: Assignment | None = None,
        *,
        draws: int = 4000,
        random_seed: Seed = 0,
    ) -> Empirical:
        """The posterior law of P(event | given), by Monte Carlo over the tables."""
        from bayesppl.engines.batches import answer_tables

        draws, seed = as_size(draws, "draws", least=100), as_seed(random_seed)
        if not event:
            raise BayesPPLError("query needs an event, such as {'lung': 'yes'}.")
        needed = self._network.ancestors(self._numbers([*event, *(given or {})]))
        net = BayesNet(self._network.nodes[number] for number in sorted(needed))
        wanted, case = net.given(event)._evidence.findings, net.given(given)
        cell = np.ravel_multi_index(
            list(wanted.values()), [len(net.nodes[n].states) for n in wanted]
        )
        step, values, chains = max(BATCH_VALUES // len(net._engine.tables), 1), [], None
        try:
            posterior, rng = self.exact(), np.random.default_rng(seed)
            parts = [part for part in posterior.parts if any(name in net for name in part.laws)]
        except NoExactPath:
            chains = self._mcmc_tables(draws, seed)
        for start in range(0, draws, step):
            size = min(step, draws - start)
            if chains is None:
                drawn = {name: x for part in parts for name, x in part.draw(size, rng).items()}
            else:
                drawn = {
                    n: x.reshape(-1, x[0, 0].size)[start : start + size] for n, x in chains.items()
                }
            tables = np.hstack([drawn[name].reshape(size, -1) for name in net.states])
            joints = answer_tables(
                net._engine, tables, case._evidence, tuple(wanted), net._memory_limit
            )
            values.append(joints[:, cell])
        found = np.concatenate(values)
        return Empirical.of(found, ess=None if chains is None else _ess(found))

    def __repr__(self) -> str:
        rows = f"{self.rows:,} rows, {self.rows_with_blanks:,} with blanks"
        return f"LearnedNet({len(self._network.nodes)} nodes, {rows})"


def _ess(values: Array) -> float:
    from bayesppl.validation.diagnostics import ess

    return float(ess(values[: len(values) // 4 * 4].reshape(1, 4, -1))[0])


def learn_network(
    structure: Any,
    data: Any,
    prior: Any = 1.0,
    states: Mapping[str, Sequence[Hashable]] | None = None,
) -> LearnedNet:
    """Learn the tables of a structure: `{node: parents}`, a list of arcs, or a NetworkX DAG.

    A node's states are those in the data, or those that `states` or a categorical column declares.
    """
    if not isinstance(structure, Mapping):
        import networkx as nx

        graph = nx.DiGraph(structure)
        structure = {name: list(graph.predecessors(name)) for name in graph}
    parents = {name: Node(name, [0], own).parents for name, own in structure.items()}
    parents |= {p: () for own in parents.values() for p in own if p not in parents}
    for name in (states or {}).keys() - parents.keys():
        raise unknown("node", name, parents, "in states")
    data = data if is_dask(data) else as_frame(data)
    find = partial(_labels, [name for name in parents if name not in (states or {})])
    found = (fold(find, _merge_labels, data) if is_dask(data) else find(data)) | dict(states or {})
    nodes, entries = [], 0
    for name, own in parents.items():
        shape = [len(tuple(found[member])) for member in (*own, name)]
        check_size(entries := entries + int(np.prod(shape, dtype=float)), name, len(own))
        nodes.append(Node(name, found[name], own, np.ones(shape) / max(shape[-1], 1)))
    return LearnedNet(Network.of(nodes), data, prior)


def _labels(names: list[str], frame: Any) -> dict[str, Any]:
    for name in (name for name in names if name not in frame):
        raise unknown("column", name, frame)
    found = {name: factorize(frame[name])[1] for name in names}
    return {n: tuple(x) if frame[n].dtype == "category" else ordered(x) for n, x in found.items()}


def _merge_labels(one: dict[str, Any], other: dict[str, Any]) -> dict[str, Any]:
    return {name: x if x == other[name] else ordered(x + other[name]) for name, x in one.items()}
