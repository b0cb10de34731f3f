"""The posterior over a net's tables: a Dirichlet on every row, updated by counts."""

from dataclasses import dataclass, replace
from typing import Self

import numpy as np
from numpy.typing import ArrayLike

from bayesppl.analytic.conjugacy.dirichlet import DirichletUpdate
from bayesppl.core.errors import BayesPPLError
from bayesppl.core.inputs import Array, as_positive
from bayesppl.core.names import helper_name, storable
from bayesppl.core.text import listing
from bayesppl.distributions.parts import Part
from bayesppl.distributions.posterior import Posterior
from bayesppl.families.networks.dag import Dag
from bayesppl.families.networks.learning.counts import CountedTable, RowCounts
from bayesppl.families.networks.learning.imputed import ImputedReference
from bayesppl.families.networks.learning.inputs import as_priors
from bayesppl.families.networks.learning.missing_values import DirichletMixture, completions
from bayesppl.storage.state import State


@dataclass(frozen=True, eq=False)
class TablePosterior:
    """What `LearnedNet` holds."""

    dag: Dag
    priors: tuple[Array, ...]  # pseudo-counts, shaped like each node's table
    rows: RowCounts

    @classmethod
    def of(cls, dag: Dag, data: object, prior: ArrayLike) -> Self:
        dag.check_tables_fit()
        return cls(dag, as_priors(dag, prior), RowCounts.of(dag, data))

    @classmethod
    def restored(cls, state: State) -> Self:
        dag = Dag.restored(nodes := state["nodes"])
        dag.check_tables_fit()
        priors = tuple(as_positive(node["prior"], f"the prior of {node['name']}") for node in nodes)
        if [prior.shape for prior in priors] != dag.shapes:
            raise BayesPPLError("The priors do not fit the nodes' states.")
        counts = [node["counts"] for node in nodes]
        return cls(dag, priors, RowCounts.restored(dag, counts, state["incomplete_rows"]))

    def saved(self) -> State:
        tables = enumerate(zip(self.priors, self.rows.counts, strict=True))
        nodes = [self.dag.saved(n) | {"prior": a, "counts": counts} for n, (a, counts) in tables]
        return {"nodes": nodes, "incomplete_rows": self.rows.incomplete}

    def updated(self, data: object) -> Self:
        return replace(self, rows=self.rows.merge(RowCounts.of(self.dag, data)))

    def sorted_incomplete(self) -> Array:
        """The incomplete rows, sorted so that their order cannot change any draws."""
        return self.rows.incomplete[np.lexsort(self.rows.incomplete.T)]

    def by_node(self) -> dict[str, CountedTable]:
        dag, taken, tables = self.dag, set(map(storable, self.dag.index)), {}
        axes = [helper_name(storable(f"{name}_state"), taken) for name in dag.index]
        for name, node in dag.index.items():
            coords = {axes[n]: tuple(dag.domains[n].states) for n in (*dag.parents[node], node)}
            tables[name] = CountedTable(self.priors[node], self.rows.counts[node], coords)
        return tables

    def exact(self) -> Posterior:
        values = np.unique(np.concatenate(self.priors, axis=None))
        alike = len(values) == 1
        prior = f"Dirichlet({values[0]:g})" if alike else "the given Dirichlet distributions"
        return Posterior(self._parts(), f"{prior} on every row of every table", notes=self._notes())

    def reference(self) -> ImputedReference:
        return ImputedReference.of(self.exact(), self.dag, self.rows.incomplete)

    def _parts(self) -> tuple[Part, ...]:
        tables = self.by_node()
        if len(self.rows.incomplete):
            added, ways = completions(self.dag, self.rows.incomplete)
            if len(ways) > 1:
                return (DirichletMixture(tables, added, ways),)
            for name, more in zip(self.dag.index, self.dag.split_tables(added[0]), strict=True):
                tables[name] = tables[name]._replace(counts=tables[name].counts + more)
        return tuple(DirichletUpdate(name, *table) for name, table in tables.items())

    def _notes(self) -> tuple[str, ...]:
        if self.rows.complete or not len(rows := self.rows.incomplete):
            return ()
        parents = sorted(set().union(*self.dag.parents))
        unseen = [self.dag.domains[node].name for node in parents if rows[:, node].max() < 0]
        note = (
            f"No row shows {listing(unseen)}, so the tables are averaged over the ways to label "
            "the states. Use query() or mean_net() for predictions."
        )
        return (note,) if unseen else ()
