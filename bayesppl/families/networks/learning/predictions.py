"""Predictions from the posterior over a net's tables: one net, or a probability's distribution."""

import math
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from functools import cached_property
from typing import TYPE_CHECKING

import numpy as np

from bayesppl.core.errors import BayesPPLError, NoExactPath
from bayesppl.core.inputs import Array
from bayesppl.core.memory import MEMORY_LIMIT, check_memory
from bayesppl.core.names import storable
from bayesppl.distributions.empirical import Empirical
from bayesppl.distributions.posterior import Posterior
from bayesppl.families.networks.conditionals import ConditionalTable
from bayesppl.families.networks.dag import Dag
from bayesppl.families.networks.evidence import Assignment, NetEvidence, pairs
from bayesppl.families.networks.learning.missing_values import DirichletMixture
from bayesppl.families.networks.learning.posterior import TablePosterior
from bayesppl.families.networks.network import Network

if TYPE_CHECKING:
    import arviz as az

CHAINS = 4
FITTED = (
    "tables fitted by Monte Carlo to predict as the posterior does, which its means would not; "
    "a node that is seldom seen has just one of the labellings that fit"
)


@dataclass(frozen=True, eq=False)
class TableDraws:
    """`size` draws of the tables: exact where they can be, and else by MCMC."""

    tables: TablePosterior
    size: int
    seed: int
    sample: Callable[..., "az.InferenceData"]  # the model's method of that name

    @cached_property
    def exact(self) -> Posterior | None:
        try:
            return self.tables.exact()
        except NoExactPath:
            return None

    @cached_property
    def _sizes(self) -> dict[str, int]:
        return dict(zip(self.tables.dag.index, map(np.size, self.tables.priors), strict=True))

    @cached_property
    def _chains(self) -> dict[str, Array]:
        """Each table's draws by MCMC, flat, chain after chain."""
        values = sum(self._sizes.values()) + int((self.tables.rows.incomplete < 0).sum())
        check_memory(16 * self.size * values, f"{self.size:,} draws of the tables")
        run = self.sample(math.ceil(self.size / CHAINS), chains=CHAINS, random_seed=self.seed)
        drawn = run["posterior"]
        return {
            name: drawn[storable(name)].values.reshape(-1, n) for name, n in self._sizes.items()
        }

    def _batches(self, dag: Dag, size: int) -> Iterator[Array]:
        """With a row for each draw: the tables of some or all of the nodes, flat and end to end."""
        from bayesppl.families.networks.inference.batches import BATCH_VALUES

        wanted, rng = set(dag.index), np.random.default_rng(self.seed)
        parts = [] if self.exact is None else self.exact.parts
        parts = [part for part in parts if wanted & part.distributions.keys()]
        made = wanted.union(*(part.distributions for part in parts))
        step = max(BATCH_VALUES // sum(self._sizes[name] for name in made), 1)
        for start in range(0, size, step):
            count = min(step, size - start)
            if self.exact is None:
                drawn = {name: self._chains[name][start : start + count] for name in wanted}
            else:
                drawn = {name: x for part in parts for name, x in part.draw(count, rng).items()}
            yield np.hstack([drawn[name].reshape(count, -1) for name in dag.index])

    def _stacked(self, size: int) -> Array:
        check_memory(16 * size * sum(self._sizes.values()), f"{size:,} draws of the tables")
        return np.vstack(list(self._batches(self.tables.dag, size)))

    def mean_network(self) -> Network:
        """See `LearnedNet.mean_net`."""
        dag = self.tables.dag
        if self.exact is None:
            means = [self._chains[name].mean(axis=0) for name in dag.index]
            origin = f"Monte Carlo estimates of posterior means, from {self.size:,} draws"
        else:
            means, origin = [self.exact[name].mean() for name in dag.index], "posterior means"
        network = Network.of_tables(dag, map(np.reshape, means, dag.shapes), origin)
        tied = self.exact is None or isinstance(self.exact.parts[0], DirichletMixture)
        return self._fitted_if_better(network) if tied else network

    def _fitted_if_better(self, means: Network) -> Network:
        from bayesppl.families.networks.learning.projection import PROBES, projected_tables

        rng = np.random.default_rng([self.seed, 1])  # not the stream that makes the draws
        if self.exact is None:  # from all along the chains, which have been run already
            chosen = rng.choice(self.size, PROBES)
            probes = np.hstack([draws[chosen] for draws in self._chains.values()])
        else:
            probes = self._stacked(PROBES)
        flat = projected_tables(means, self.tables, probes, lambda: self._stacked(self.size), rng)
        if flat is None:
            return means
        return Network.of_tables(means.dag, means.dag.split_tables(flat), FITTED)

    def query(self, event: Assignment, given: Assignment | None) -> Empirical:
        """See `LearnedNet.query`. Only the ancestors of the nodes in question are drawn."""
        from bayesppl.families.networks.inference.batches import conditional_probabilities
        from bayesppl.families.networks.inference.elimination import engine_for

        check_memory(32 * self.size, f"{self.size:,} draws")
        whole = self.tables.dag
        if not (asked := _evidence(whole, event).findings):
            raise BayesPPLError("query needs an event, such as {'lung': 'yes'}.")
        needed = whole.ancestors([*asked, *_evidence(whole, given).findings])
        dag = Dag.of([whole.node(number) for number in needed])
        question, engine, answers = (_evidence(dag, event), _evidence(dag, given)), None, []
        for batch in self._batches(dag, self.size):
            if engine is None:  # that of the first draw has the plans for all
                tables = map(ConditionalTable, dag.split_tables(batch[0]))
                engine = engine_for(Network(dag, tuple(tables)))
            answers.append(conditional_probabilities(engine, batch, *question, MEMORY_LIMIT))
        probs = np.concatenate(answers)
        return Empirical.of(probs, ess=_ess(probs) if self.exact is None else None)


def _evidence(dag: Dag, findings: Assignment | None) -> NetEvidence:
    return NetEvidence().with_findings(dag, pairs(findings, {}))


def _ess(values: Array) -> float:
    from bayesppl.verdict.diagnostics import ess

    return float(ess(values[: len(values) // CHAINS * CHAINS].reshape(1, CHAINS, -1))[0])
