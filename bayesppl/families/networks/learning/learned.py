"""A Bayes net whose tables are learned from data."""

from collections.abc import Hashable, Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from functools import partial
from typing import Any, Self

import numpy as np

from bayesppl.analytic.conjugacy.dirichlet import DirichletUpdate
from bayesppl.core.errors import BayesPPLError, NoExactPath, unknown
from bayesppl.core.inputs import (
    Array,
    Coords,
    Seed,
    as_counts,
    as_positive,
    as_seed,
    as_size,
    frozen,
    helper_name,
    storable,
)
from bayesppl.core.memory import check_memory
from bayesppl.core.text import listing
from bayesppl.distributions.empirical import Empirical
from bayesppl.distributions.posterior import Posterior
from bayesppl.families.model import Model
from bayesppl.families.networks.case import Assignment
from bayesppl.families.networks.frames import encode
from bayesppl.families.networks.learning.imputed import ImputedReference
from bayesppl.families.networks.learning.missing_values import (
    DirichletMixture,
    completions,
    family_counts,
)
from bayesppl.families.networks.learning.skeleton import as_prior, uniform_network
from bayesppl.families.networks.net import MOST_DRAWN_NODES, BayesNet
from bayesppl.families.networks.network import Network
from bayesppl.families.networks.structure import Structure
from bayesppl.presentation.content import Content
from bayesppl.storage.state import State
from bayesppl.tables.dask_partitions import fold, is_dask
from bayesppl.tables.frames import as_frame

FITTED = (
    "tables fitted by Monte Carlo to predict as the posterior does, which its means would not; "
    "a node that is seldom seen has just one of the labellings that fit"
)


@dataclass(frozen=True)
class RowCounts:
    """All that learning needs of some rows."""

    counts: tuple[Array, ...]  # of the complete rows
    incomplete: Array  # the rows with blanks, themselves

    @classmethod
    def of(cls, network: Network, data: Any) -> "RowCounts":
        if is_dask(data):
            return fold(partial(cls.of, network), cls.merge, data)
        frame = as_frame(data)
        names = dict.fromkeys(map(str, frame))
        if absent := [name for name in network.index if name not in names]:
            place = "(a node never observed needs one of missing values)"
            raise unknown("column", absent[0], names, place)
        cases = encode(network, frame, [column for column in frame if str(column) in network.index])
        complete = (cases >= 0).all(axis=1)
        return cls(tuple(family_counts(network, cases[complete])), cases[~complete])

    def merge(self, other: "RowCounts") -> "RowCounts":
        counts = tuple(map(np.add, self.counts, other.counts))
        return RowCounts(counts, np.concatenate([self.incomplete, other.incomplete]))


class LearnedNet(Structure, Model):
    """Dirichlet posteriors over every table. The variable named after a node is its table."""

    _priors: tuple[Array, ...]
    _tally: RowCounts
    _cache: dict[Any, Any]

    def __init__(self, network: Network, data: Any, prior: Any) -> None:
        by_node = prior if isinstance(prior, Mapping) else dict.fromkeys(network.index, prior)
        for name in by_node:
            network.find(name)
        priors = tuple(
            as_prior(node, [network.nodes[p] for p in parents], by_node.get(node.name, 1.0))
            for node, parents in zip(network.nodes, network.parents, strict=True)
        )
        self._set(_network=network, _priors=priors, _tally=RowCounts.of(network, data), _cache={})

    def __getstate__(self) -> State:
        """The model as plain data.

        - "nodes": a dict for each, with "name", "states", "parents" (names), "prior" and "counts"
          (of the complete rows). The last two are shaped (*parents' states, states).
        - "incomplete_rows": shaped (rows, nodes); positions of states, and -1 where missing.
        """
        nodes = zip(self._network.nodes, self._priors, self._tally.counts, strict=True)
        return {
            "nodes": [
                dict(name=n.name, states=n.states, parents=n.parents, prior=prior, counts=counts)
                for n, prior, counts in nodes
            ],
            "incomplete_rows": self._tally.incomplete,
        }

    def __setstate__(self, state: State) -> None:
        nodes = state["nodes"]
        states = {n["name"]: n["states"] for n in nodes}
        network = uniform_network({n["name"]: n["parents"] for n in nodes}, {}, states)
        counts = tuple(frozen(as_counts(n["counts"], "counts"), np.int64) for n in nodes)
        rows = RowCounts(counts, frozen(state["incomplete_rows"], None))
        priors = tuple(as_positive(n["prior"], "prior") for n in nodes)
        self._set(_network=network, _priors=priors, _tally=rows, _cache={})

    def update(self, data: Any) -> Self:
        """The model after more rows: the same as one fit on all of them."""
        return self._with(_tally=self._tally.merge(RowCounts.of(self._network, data)), _cache={})

    @property
    def rows(self) -> int:
        return int(self._tally.counts[0].sum()) + self.rows_with_blanks

    @property
    def rows_with_blanks(self) -> int:
        return len(self._tally.incomplete)

    def _tables(self) -> dict[str, tuple[Array, Array, Coords]]:
        states, tables = self.states, dict[str, tuple[Array, Array, Coords]]()
        taken = set(map(storable, states))
        axes = {name: helper_name(storable(f"{name}_state"), taken) for name in states}
        for node, prior, counts in zip(
            self._network.nodes, self._priors, self._tally.counts, strict=True
        ):
            coords = {axes[name]: states[name] for name in (*node.parents, node.name)}
            tables[node.name] = prior, counts, coords
        return tables

    def exact(self) -> Posterior:
        """Raises NoExactPath if there are too many ways to fill in the blanks."""
        tables, values = (
            self._tables(),
            np.unique(np.concatenate([x.ravel() for x in self._priors])),
        )
        prior = (
            f"Dirichlet({values[0]:g})" if len(values) == 1 else "the given Dirichlet distributions"
        )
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
        return Posterior(tuple(parts), f"{prior} on every row of every table", notes=self._notes())

    def _notes(self) -> tuple[str, ...]:
        tally, parents = self._tally, {p for own in self._network.parents for p in own}
        if not self.rows or self.rows > self.rows_with_blanks:
            return ()
        unseen = [
            self._network.nodes[n].name for n in sorted(parents) if tally.incomplete[:, n].max() < 0
        ]
        note = (
            f"No row shows {listing(unseen)}, so the tables are averaged over the ways to label "
            "the states. Use query() or mean_net() for predictions."
        )
        return (note,) if unseen else ()

    def _reference(self) -> ImputedReference:
        return ImputedReference.of(self.exact(), self._network, self._tally.incomplete)

    def to_pymc(self) -> Any:
        """A Dirichlet for each table, and a Categorical for each blank."""
        from bayesppl.families.networks.builder import learning_model

        return learning_model(self._network, self._tables(), self._sorted_incomplete())

    def _sorted_incomplete(self) -> Array:
        """Sorted, so that the order of the rows cannot change any draws."""
        return self._tally.incomplete[np.lexsort(self._tally.incomplete.T)]

    def _mcmc_tables(self, draws: int, seed: int) -> dict[str, Array]:
        """Each table's draws, chain after chain. The last run is kept."""
        if (found := self._cache.get((draws, seed))) is None:
            values = sum(x.size for x in self._priors) + int((self._tally.incomplete < 0).sum())
            check_memory(16 * draws * values, f"{draws:,} draws of the tables")
            posterior = self.sample(-(-draws // 4), random_seed=seed)["posterior"]
            found = {
                node.name: posterior[storable(node.name)].values.reshape(-1, node.table.size)
                for node in self._network.nodes
            }
            self._set(_cache={(draws, seed): found})
        return found

    def _exact_if_any(self) -> Posterior | None:
        try:
            return self.exact()
        except NoExactPath:
            return None

    def _drawn_tables(
        self, posterior: Posterior | None, names: Sequence[str], draws: int, seed: int
    ) -> Iterator[Array]:
        """Batches with a row for each draw: these tables, flat and end to end. None means MCMC."""
        from bayesppl.families.networks.inference.batches import BATCH_VALUES

        wanted, rng = set(names), np.random.default_rng(seed)
        parts = [
            p for p in (posterior.parts if posterior else ()) if wanted & p.distributions.keys()
        ]
        made = wanted.union(*(part.distributions for part in parts))
        step = max(BATCH_VALUES // sum(self._node(name).table.size for name in made), 1)
        for start in range(0, draws, step):
            size = min(step, draws - start)
            if posterior is None:
                chains = self._mcmc_tables(draws, seed)
                drawn = {name: chains[name][start : start + size] for name in names}
            else:
                drawn = {name: x for part in parts for name, x in part.draw(size, rng).items()}
            yield np.hstack([drawn[name].reshape(size, -1) for name in names])

    def mean_net(self, draws: int = 4000, random_seed: Seed = 0) -> BayesNet:
        """An ordinary net that predicts as the posterior does. It says how it was got.

        Its tables are the posterior means, by MCMC where missing values leave no exact path.
        Means would average away a node whose states the data cannot tell apart, so the tables
        around such a node are fitted to the posterior's predictions instead.
        """
        draws, seed = as_size(draws, "draws"), as_seed(random_seed)
        if (posterior := self._exact_if_any()) is None:
            means = {name: x.mean(axis=0) for name, x in self._mcmc_tables(draws, seed).items()}
            origin = f"Monte Carlo estimates of posterior means, from {draws:,} draws"
        else:
            means, origin = (
                {name: dist.mean() for name, dist in posterior.items()},
                "posterior means",
            )
        nodes = self._network.nodes
        net = BayesNet(replace(n, table=np.reshape(means[n.name], n.table.shape)) for n in nodes)
        tied = posterior is None or isinstance(posterior.parts[0], DirichletMixture)
        if tied and (fitted := self._fitted_net(net, posterior, draws, seed)) is not None:
            net, origin = fitted, FITTED
        return net._with(_origin=origin)

    def _fitted_net(
        self, means: BayesNet, posterior: Posterior | None, draws: int, seed: int
    ) -> BayesNet | None:
        """A net that predicts better than that of the posterior means, if there is one."""
        from bayesppl.families.networks.learning.projection import PROBES, Data, projected_tables

        engine, names, incomplete = means._engine, list(means), self._sorted_incomplete()

        def draw(size: int = draws) -> Array:
            check_memory(16 * size * len(engine.tables), f"{size:,} draws of the tables")
            return np.vstack(list(self._drawn_tables(posterior, names, size, seed)))

        rng = np.random.default_rng([seed, 1])  # not the stream that makes the draws
        if posterior is None:  # from all along the chains, which have been run already
            chains, chosen = self._mcmc_tables(draws, seed), rng.choice(draws, PROBES)
            probes = np.hstack([chains[name][chosen] for name in names])
        else:
            probes = draw(PROBES)
        alpha = np.concatenate([(a + n).ravel() for a, n, _ in self._tables().values()])
        data = Data(alpha, self.rows - len(incomplete), incomplete)
        tables = projected_tables(engine, data, probes, draw, rng)
        return None if tables is None else BayesNet(self._network.with_tables(tables).nodes)

    def query(
        self,
        event: Assignment,
        given: Assignment | None = None,
        *,
        draws: int = 4000,
        random_seed: Seed = 0,
    ) -> Empirical:
        """The posterior distribution of P(event | given), by Monte Carlo over the tables."""
        from bayesppl.families.networks.inference.batches import conditional_probabilities

        draws, seed = as_size(draws, "draws", least=100), as_seed(random_seed)
        check_memory(32 * draws, f"{draws:,} draws")
        whole = BayesNet(self._network)
        if not (wanted := whole.given(event).evidence):
            raise BayesPPLError("query needs an event, such as {'lung': 'yes'}.")
        needed = self._network.ancestors(self._numbers([*wanted, *whole.given(given).evidence]))
        net = BayesNet(self._network.nodes[number] for number in sorted(needed))
        question = net.given(event)._evidence, net.given(given)._evidence, net._memory_limit
        posterior = self._exact_if_any()
        batches = self._drawn_tables(posterior, list(net), draws, seed)
        found = np.concatenate(
            [conditional_probabilities(net._network, net._engine, x, *question) for x in batches]
        )
        return Empirical.of(found, ess=_ess(found) if posterior is None else None)

    def report_content(self, prob: float) -> Content:
        """What `report` says about it."""
        net, posterior = self.mean_net(), self._exact_if_any()
        if posterior is None or net._origin == FITTED:  # then the tables' own means would mislead
            content = net.report_content(prob)
        else:
            content = posterior.report_content(prob)
            if len(self.states) <= MOST_DRAWN_NODES:
                content.figures = [("The network under its posterior mean tables.", net.to_svg())]
        content.title, content.facts["Data"] = "Learned network", repr(self)
        return content

    def __repr__(self) -> str:
        rows = f"{self.rows:,} rows, {self.rows_with_blanks:,} with blanks"
        return f"LearnedNet({len(self._network.nodes)} nodes, {rows})"


def _ess(values: Array) -> float:
    from bayesppl.verdict.diagnostics import ess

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
    data = data if is_dask(data) else as_frame(data)
    return LearnedNet(uniform_network(structure, data, states or {}), data, prior)
