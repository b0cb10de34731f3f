"""The two models of a net: with known tables, and with tables learned from data.

They share a module because each makes the other, by `BayesNet.fit` and `LearnedNet.mean_net`.
The work is done in the modules below, which know neither.
"""

from collections.abc import Iterable, Iterator, Mapping, Sequence
from contextlib import suppress
from dataclasses import replace
from pathlib import Path
from typing import TYPE_CHECKING, Self

from numpy.typing import ArrayLike

from bayesppl.core.errors import BayesPPLError, ImpossibleEvidence, TooLarge
from bayesppl.core.files import FilePath
from bayesppl.core.inputs import Seed, as_seed, as_size
from bayesppl.distributions.posterior import Posterior
from bayesppl.families.model import Model
from bayesppl.families.networks.content import case_content
from bayesppl.families.networks.dag import Dag
from bayesppl.families.networks.evidence import Assignment
from bayesppl.families.networks.formats import files
from bayesppl.families.networks.from_joint import JointStates, factor_joint
from bayesppl.families.networks.network import Network
from bayesppl.families.networks.nodes import Node
from bayesppl.families.networks.questions import Questions, as_memory_limit
from bayesppl.families.networks.structure import Structure
from bayesppl.presentation.content import Content
from bayesppl.storage.state import State
from bayesppl.verdict.reference import Reference

if TYPE_CHECKING:
    import pymc as pm

    from bayesppl.distributions.empirical import Empirical
    from bayesppl.families.networks.learning.posterior import TablePosterior
    from bayesppl.families.networks.learning.predictions import TableDraws

MOST_DRAWN_NODES = 120  # in a notebook or a report, unasked


class BayesNet(Questions, Model):
    """A discrete Bayes net. `given` and `do` return new nets, and leave this one as it is.

    `net[name]` is a node, and iterating gives the nodes' names.

    Parameters
    ----------
    nodes : iterable of Node
        In any order. `noisy_or` and `noisy_max` make nodes too.

    Examples
    --------
    >>> import bayesppl as bp
    >>> net = bp.BayesNet([
    ...     bp.Node("flu", ["yes", "no"], table=[0.1, 0.9]),
    ...     bp.Node("cough", ["yes", "no"], ["flu"], {"yes": [0.7, 0.3], "no": [0.2, 0.8]}),
    ... ])
    >>> net.given(cough="yes").exact()["flu"]
    Discrete('yes': 0.28, 'no': 0.72)
    """

    def __init__(self, nodes: Iterable[Node] | Network) -> None:
        network = nodes if isinstance(nodes, Network) else Network.of(nodes)
        self._set(_network=network, _dag=network.dag, _shared={})

    @classmethod
    def from_joint(
        cls,
        table: ArrayLike,
        states: JointStates,
        parents: Mapping[str, Sequence[str]] | None = None,
    ) -> Self:
        """The net with this joint distribution.

        Parameters
        ----------
        table : array_like, mapping, Series or data frame
            An array with an axis for each node, or probabilities by label, as `{labels: p}`.
        states : mapping or list
            `{node: labels}`. Where the table has labels, a list of the nodes is enough.
        parents : mapping, optional
            Each node's parents, which must fit the table. By default, all the nodes before it.
        """
        return cls(factor_joint(table, states, parents))

    def __getstate__(self) -> State:
        """The net as plain data.

        - "nodes": a dict for each, with "name", "states", "parents" (names) and "kind".
          The kind "table" adds "table", shaped (*parents' states, states). The kind "noisy_max"
          adds "leak", shaped (states,); "effects", a list with an array shaped (parent's states,
          states) for each parent; and "absent_first", False if the absent state is the last.
        - "findings": {name: state}, in the order given, interventions included.
        - "interventions": the names of the findings that were set. Those nodes have no parents.
        - "likelihoods": {name: array shaped (reports, states)}.
        - "memory_limit": in bytes.
        - "origin": how the tables were estimated; empty if they were given.
        """
        reports = self._evidence.likelihoods.items()
        return {
            "nodes": self._network.saved_nodes(),
            "findings": self.evidence,
            "interventions": list(self.interventions),
            "likelihoods": {self._dag.domains[node].name: rows for node, rows in reports},
            "memory_limit": float(self._memory_limit),
            "origin": self._network.origin,
        }

    def __setstate__(self, state: State) -> None:
        BayesNet.__init__(self, Network.restored(state["nodes"], state["origin"]))
        self._set(_memory_limit=as_memory_limit(state["memory_limit"]))
        self._restore_evidence(state)

    @property
    def nodes(self) -> tuple[Node, ...]:
        """The nodes in the order given, each with its full table as a read-only array."""
        return self._network.nodes

    def __getitem__(self, name: str) -> Node:
        return self.nodes[self._dag.find(name)]

    def __contains__(self, name: object) -> bool:
        return isinstance(name, str) and name in self._dag.index

    def __iter__(self) -> Iterator[str]:
        return iter(self._dag.index)

    def _reference(self) -> Reference:
        return Reference(replace(self.exact(), fixed=frozenset(self.evidence)))

    def to_pymc(self) -> "pm.Model":
        """A Categorical for each node, whose value is the position of its state."""
        from bayesppl.families.networks.builder import network_model

        return network_model(self._network, self._evidence)

    def fit(self, data: object, prior: ArrayLike = 1.0) -> "LearnedNet":
        """Learn new tables for this structure and these states.

        Parameters
        ----------
        data, prior
            As for `learn_network`.
        """
        if self._evidence.findings or self._evidence.likelihoods:
            raise BayesPPLError("This net has evidence: fit the net from before given() or do().")
        return LearnedNet(self._dag, data, prior)

    def write(self, path: FilePath) -> Path:
        """Save the tables as BIF (.bif) or XMLBIF (.xml), gzipped if the name ends in .gz."""
        if self.evidence != self.interventions or self._evidence.likelihoods:
            raise BayesPPLError(
                "These formats hold no evidence: write the net from before given()."
            )
        return files.write(self._network, path)

    def to_svg(self) -> str:
        """A picture of the net, with the evidence marked and posterior bars if they can be had."""
        from bayesppl.families.networks.diagram import network_svg

        marginals = {}
        with suppress(ImpossibleEvidence, TooLarge):
            marginals = self.exact().marginals()
        return network_svg(self._dag, self._evidence, marginals)

    def _repr_svg_(self) -> str | None:
        return self.to_svg() if len(self._dag.index) <= MOST_DRAWN_NODES else None

    def report_content(self, prob: float, targets: tuple[str, ...] = ()) -> Content:
        """What `report` says about these nodes, or else about all that have no finding."""
        posterior, known = self.exact(), self.evidence
        shown = targets or [name for name in self if name not in known]
        content = case_content(posterior, shown, self._evidence.describe(self._dag), prob)
        content.figures = [("The network.", svg)] if (svg := self._repr_svg_()) else []
        return content

    def __repr__(self) -> str:
        dag, origin = self._dag, self._network.origin
        size = f"{len(dag.index)} nodes, {sum(map(len, dag.parents))} arcs"
        inside = ", ".join(filter(None, (size, self._evidence.describe(dag))))
        return f"BayesNet({inside})" + f" ({origin})" * bool(origin)


class LearnedNet(Structure, Model):
    """Dirichlet posteriors over every table, from `learn_network` or `BayesNet.fit`.

    The variable named after a node is its table.

    Examples
    --------
    >>> import bayesppl as bp
    >>> storm = bp.examples.storm()
    >>> rows = {"storm": ["yes", "no", "no"], "lightning": ["no"] * 3, "thunder": ["no"] * 3}
    >>> round(storm.fit(rows).mean_net().probability(storm="yes"), 2)
    0.4
    """

    _tables: "TablePosterior"
    _last_draws: "TableDraws | None" = None  # kept, since they may have taken MCMC

    def __init__(self, dag: Dag, data: object, prior: ArrayLike) -> None:
        from bayesppl.families.networks.learning.posterior import TablePosterior

        self._set(_dag=dag, _tables=TablePosterior.of(dag, data, prior))

    def __getstate__(self) -> State:
        """The model as plain data.

        - "nodes": a dict for each, with "name", "states", "parents" (names), "prior" and "counts"
          (of the complete rows). The last two are shaped (*parents' states, states).
        - "incomplete_rows": shaped (rows, nodes); positions of states, and -1 where missing.
        """
        return self._tables.saved()

    def __setstate__(self, state: State) -> None:
        from bayesppl.families.networks.learning.posterior import TablePosterior

        tables = TablePosterior.restored(state)
        self._set(_dag=tables.dag, _tables=tables)

    def update(self, data: object) -> Self:
        """The model after more rows: the same as one fit on all of them."""
        return self._with(_tables=self._tables.updated(data), _last_draws=None)

    @property
    def rows(self) -> int:
        """The number of rows learned from."""
        return self._tables.rows.complete + self.rows_with_blanks

    @property
    def rows_with_blanks(self) -> int:
        """The number of those rows that have a missing value."""
        return len(self._tables.rows.incomplete)

    def exact(self) -> Posterior:
        """The tables' posterior. Raises `NoExactPath` if too many values are missing."""
        return self._tables.exact()

    def _reference(self) -> Reference:
        return self._tables.reference()

    def to_pymc(self) -> "pm.Model":
        """A Dirichlet for each table, and a Categorical for each missing value."""
        from bayesppl.families.networks.learning.builder import learning_model

        return learning_model(self._tables)

    def _draws(self, draws: int, random_seed: Seed, least: int = 1) -> "TableDraws":
        from bayesppl.families.networks.learning.predictions import TableDraws

        size, seed, last = as_size(draws, "draws", least), as_seed(random_seed), self._last_draws
        if last is None or (last.size, last.seed) != (size, seed):
            self._set(_last_draws=(last := TableDraws(self._tables, size, seed, self.sample)))
        return last

    def mean_net(self, draws: int = 4000, random_seed: Seed = 0) -> BayesNet:
        """An ordinary net that predicts as the posterior does. It says how it was got.

        Its tables are the posterior means, by MCMC where missing values leave no exact path.
        Means would average away a node whose states the data cannot tell apart, so the tables
        around such a node are fitted to the posterior's predictions instead.

        Parameters
        ----------
        draws, random_seed
            For the draws of the tables, which only missing values call for.
        """
        return BayesNet(self._draws(draws, random_seed).mean_network())

    def query(
        self,
        event: Assignment,
        given: Assignment | None = None,
        *,
        draws: int = 4000,
        random_seed: Seed = 0,
    ) -> "Empirical":
        """The posterior distribution of P(event | given), by Monte Carlo over the tables.

        Parameters
        ----------
        event, given : mapping
            States by node, such as `{"lung": "yes"}`.
        draws, random_seed
            For the draws of the tables, which are at least 100.
        """
        return self._draws(draws, random_seed, least=100).query(event, given)

    def report_content(self, prob: float) -> Content:
        """What `report` says about it."""
        from bayesppl.families.networks.learning.predictions import FITTED

        draws = self._draws(4000, 0)
        net = BayesNet(network := draws.mean_network())
        if draws.exact is None or network.origin == FITTED:  # the tables' own means would mislead
            content = net.report_content(prob)
        else:
            content = draws.exact.report_content(prob)
            if len(self._dag.index) <= MOST_DRAWN_NODES:
                content.figures = [("The network under its posterior mean tables.", net.to_svg())]
        content.title, content.facts["Data"] = "Learned network", repr(self)
        return content

    def __repr__(self) -> str:
        rows = f"{self.rows:,} rows, {self.rows_with_blanks:,} with missing values"
        return f"LearnedNet({len(self._dag.index)} nodes, {rows})"
