"""A Bayes net with known tables, and any evidence on it."""

import math
from collections.abc import Hashable, Iterable, Iterator, Mapping, Sequence
from contextlib import suppress
from dataclasses import replace
from functools import cache
from typing import TYPE_CHECKING, Any, Self

import numpy as np

from bayesppl.core.errors import BayesPPLError, ImpossibleEvidence, TooLarge, unknown
from bayesppl.core.files import FilePath
from bayesppl.core.inputs import Array, Seed, as_generator, as_positive, as_size, as_weights
from bayesppl.core.memory import MEMORY_LIMIT, check_memory
from bayesppl.distributions.findings import finding
from bayesppl.distributions.posterior import Posterior
from bayesppl.families.model import Model
from bayesppl.families.networks.case import Assignment, Case
from bayesppl.families.networks.content import states_table
from bayesppl.families.networks.explanations import Explanation, rank_tests
from bayesppl.families.networks.inference.enumeration import Enumeration
from bayesppl.families.networks.network import Network, Node
from bayesppl.families.networks.structure import Names
from bayesppl.presentation.content import MOST_FINDINGS, Content
from bayesppl.storage.state import State
from bayesppl.verdict.reference import Reference

if TYPE_CHECKING:
    from pathlib import Path

    import pandas as pd

    from bayesppl.analytic.elimination.engine import Engine, Plan
    from bayesppl.families.networks.learning.learned import LearnedNet

METHODS = ("elimination", "enumeration")
MOST_DRAWN_NODES = 120  # in a notebook, unasked


class BayesNet(Case, Model):
    """A discrete Bayes net. `given` and `do` return new nets, and leave this one as it is."""

    _shared: dict[str, "Engine"]
    _memory_limit: float = MEMORY_LIMIT
    _origin = ""  # how the tables were estimated, if they were

    def __init__(self, nodes: Iterable[Node] | Network) -> None:
        network = nodes if isinstance(nodes, Network) else Network.of(nodes)
        self._set(_network=network, _shared={})

    def __getstate__(self) -> State:
        """The net as plain data.

        - "nodes": a dict for each, with "name", "states", "parents" (names) and "kind". The kind
          "table" adds "table", shaped (*parents' states, states).
        - "findings": {name: state}, in the order given, interventions included.
        - "interventions": the names of the findings that were set. Those nodes have no parents.
        - "likelihoods": {name: array shaped (reports, states)}.
        - "memory_limit": in bytes.
        - "origin": how the tables were estimated; empty if they were given.
        """
        reports = self._evidence.likelihoods.items()
        return {
            "nodes": [
                dict(name=n.name, states=n.states, parents=n.parents, kind="table", table=n.table)
                for n in self.nodes
            ],
            "findings": self.evidence,
            "interventions": list(self.interventions),
            "likelihoods": {self.nodes[n].name: np.atleast_2d(x) for n, x in reports},
            "memory_limit": self._memory_limit,
            "origin": self._origin,
        }

    def __setstate__(self, state: State) -> None:
        nodes = (Node(n["name"], n["states"], n["parents"], n["table"]) for n in state["nodes"])
        net = BayesNet(nodes).given(state["findings"]).with_memory_limit(state["memory_limit"])
        for name, reports in state["likelihoods"].items():
            for report in reports:
                net = net.given_likelihood({name: report})
        self._set(**vars(net), _origin=state["origin"])
        chosen = frozenset(self._numbers(state["interventions"]))
        self._set(_evidence=replace(self._evidence, interventions=chosen))

    @property
    def _engine(self) -> "Engine":
        """Made on first use, and shared by every case of this network, with its plans."""
        if not self._shared:
            from bayesppl.families.networks.inference.elimination import engine_for

            self._shared.setdefault("engine", engine_for(self._network))
        return self._shared["engine"]

    @classmethod
    def from_joint(
        cls, table: Any, states: Any, parents: Mapping[str, Sequence[str]] | None = None
    ) -> Self:
        """From an array with `states={node: labels}`, or from `{labels: p}` with a list of nodes.

        Each node depends on all before it, unless `parents` gives fewer that fit the table.
        """
        from bayesppl.families.networks.from_joint import factor_joint

        return cls(factor_joint(table, states, parents))

    def __getitem__(self, name: str) -> Node:
        return self._node(name)

    def __contains__(self, name: object) -> bool:
        return isinstance(name, str) and name in self._network.index

    def __iter__(self) -> Iterator[str]:
        return iter(self._network.index)

    def with_memory_limit(self, n_bytes: float) -> Self:
        """The net with another limit on the memory of one exact question. The default is 2 GiB."""
        return self._with(_memory_limit=_one(as_positive(n_bytes, "the memory limit"), "n_bytes"))

    def _inference(self) -> Any:
        return _elimination()(self._network, self._evidence, self._memory_limit, self._engine)

    def exact(self, method: str = "elimination") -> Posterior:
        """The posterior of every node.

        Each answer is computed when it is asked for, on the part of the net that it needs.
        Impossible evidence is refused here on a small net, and by any first answer on a large one.
        `method="enumeration"` writes out the joint table instead, as a plain reference.
        """
        if method not in METHODS:
            raise unknown("method", method, METHODS)
        plain = method == "enumeration"
        part = Enumeration(self._network, self._evidence) if plain else self._inference()
        prior = "the network's tables" + self._about
        if self._evidence.interventions:
            prior += f", {self._evidence.describe_interventions(self._network)}"
        return Posterior((part,), prior)

    def plan(self, *nodes: str) -> "Plan":
        """The order and the cost of finding the joint of these nodes, or else all marginals."""
        from bayesppl.analytic.elimination.engine import Every

        asked = tuple(self._disjoint(nodes)) if nodes else Every.VARIABLE
        evidence = self._evidence
        return self._engine.plan(frozenset(evidence.findings), tuple(evidence.likelihoods), asked)

    @property
    def _about(self) -> str:
        return f" ({self._origin})" if self._origin else ""

    def _reference(self) -> Reference:
        return Reference(replace(self.exact(), fixed=frozenset(self.evidence)))

    def to_pymc(self) -> Any:
        """A Categorical for each node, whose value is the position of its state."""
        from bayesppl.families.networks.builder import network_model

        return network_model(self._network, self._evidence)

    def joint(self, *nodes: str) -> "pd.Series":
        """The joint posterior of these nodes, indexed by their states."""
        import pandas as pd

        from bayesppl.families.networks.frames import state_index

        (numbers,) = self._disjoint(nodes)
        if not nodes:
            raise BayesPPLError("joint needs the name of at least one node.")
        cells = math.prod(float(len(self[name].states)) for name in nodes)
        check_memory(cells * (24 + 2 * len(nodes)), f"The joint of {len(nodes):,} nodes")
        probs = self._inference().joint(numbers).ravel()
        axes = [state_index(self[name]) for name in nodes]
        index = pd.MultiIndex.from_product(axes) if nodes[1:] else axes[0]
        return pd.Series(probs, index, name="probability")

    def probability(self, assignment: Assignment | None = None, /, **more: Hashable) -> float:
        """The probability, given the evidence, that these nodes (all or some) take these states."""
        before = self._inference().log_evidence
        try:
            after = self.given(assignment, **more)._inference().log_evidence
        except ImpossibleEvidence:
            return 0.0
        return float(np.exp(after - before))

    def most_probable(self, k: int = 1) -> list[Explanation]:
        """The `k` likeliest joint states of all the nodes with no finding, the best first."""
        free = [(i, node) for i, node in enumerate(self.nodes) if i not in self._evidence.findings]
        return [
            Explanation({node.name: node.states[row[i]] for i, node in free}, math.exp(log), log)
            for row, log in self._inference().best(as_size(k, "k"))
        ]

    def rank_tests(
        self, target: str, tests: Names | None = None, costs: Mapping[str, float] | None = None
    ) -> "pd.DataFrame":
        """The bits that each test would tell about `target`, the most first; or most per cost."""
        return rank_tests(self, target, tests, costs)

    def predict_proba(self, cases: Any, target: str) -> "pd.DataFrame":
        """P(target | row) for a data frame with a column for any of the nodes.

        Missing values are unobserved. The target's own column is not used.
        """
        import pandas as pd

        from bayesppl.families.networks.frames import encode, state_index
        from bayesppl.families.networks.inference.batches import answer_cases
        from bayesppl.tables.frames import as_frame

        frame, node, evidence = as_frame(cases), self._network.find(target), self._evidence
        states = state_index(self[target])
        check_memory(
            16 * len(frame) * len(states), f"{len(frame):,} rows of {len(states):,} states"
        )
        rows = encode(self._network, frame, [name for name in frame if str(name) != target])
        for known, state in evidence.findings.items():
            if (clashes := (rows[:, known] >= 0) & (rows[:, known] != state)).any():
                name = self.nodes[known].name
                raise ImpossibleEvidence(
                    f"Row {np.argmax(clashes)}: {name} is already {self.evidence[name]!r}."
                )
            rows[:, known] = state
        probs = answer_cases(self._network, self._engine, rows, evidence, node, self._memory_limit)
        return pd.DataFrame(probs, frame.index, states, copy=False)

    def independent(
        self, first: Names, second: Names, given: Names = (), *, tolerance: float = 1e-9
    ) -> bool:
        """Whether the numbers make them independent, given these nodes and any evidence."""
        groups = self._disjoint(first, second, given)
        tolerance = _one(as_weights(tolerance, "tolerance"), "tolerance")
        table = self._inference().joint(sum(groups, ()))
        one, other = (
            np.prod([len(self.nodes[n].states) for n in g], dtype=int) for g in groups[:2]
        )
        table = table.reshape(one, other, -1)
        table = table[..., table.any(axis=(0, 1))]
        table = table / table.sum(axis=(0, 1))
        return bool(
            np.abs(table - table.sum(axis=1)[:, None] * table.sum(axis=0)).max() <= tolerance
        )

    def simulate(self, size: int = 1000, random_seed: Seed = None) -> "pd.DataFrame":
        """Independent cases, by label. They follow any evidence and interventions."""
        import pandas as pd

        from bayesppl.families.networks.frames import decode

        size, rng = as_size(size, "size"), as_generator(random_seed)
        drawn = self._inference().draw_compact(size, rng, kept_bytes=2)
        return pd.DataFrame({n.name: decode(n, drawn[i]) for i, n in enumerate(self.nodes)})

    def fit(self, data: Any, prior: Any = 1.0) -> "LearnedNet":
        """Learn new tables for this structure and these states, from a data frame.

        `prior` is every cell's pseudo-count, or a mapping from nodes to theirs. Rows with missing
        values are used.
        """
        from bayesppl.families.networks.learning.learned import LearnedNet

        if self._evidence.findings or self._evidence.likelihoods:
            raise BayesPPLError("This net has evidence: fit the net from before given() or do().")
        return LearnedNet(self._network, data, prior)

    def write(self, path: FilePath) -> "Path":
        """Save the tables as BIF (.bif) or XMLBIF (.xml), gzipped if the name ends in .gz."""
        from bayesppl.families.networks.formats import files

        if (
            self._evidence.findings.keys() - self._evidence.interventions
            or self._evidence.likelihoods
        ):
            raise BayesPPLError(
                "These formats hold no evidence: write the net from before given()."
            )
        return files.write(self._network, path)

    def to_svg(self) -> str:
        """A picture of the net, with the evidence marked and posterior bars if they can be had."""
        from bayesppl.families.networks.diagram import Box, network_svg

        probs = {}
        with suppress(ImpossibleEvidence, TooLarge):
            probs = self.exact().marginals()
        marks = {self.nodes[node].name: "likelihood" for node in self._evidence.likelihoods}
        marks |= dict.fromkeys(self.evidence, "observed") | dict.fromkeys(self.interventions, "set")
        nodes = [self.nodes[number] for number in self._network.order]
        boxes = {n.name: Box(n.states, probs.get(n.name), marks.get(n.name, "")) for n in nodes}
        return network_svg(boxes, {node.name: node.parents for node in nodes})

    def report_content(self, prob: float, targets: tuple[str, ...] = ()) -> Content:
        """What `report` says about it."""
        posterior, known = self.exact(), self.evidence
        shown = targets or [name for name in self.states if name not in known]
        dists = {name: posterior[name] for name in shown}
        given = self._evidence.describe(self._network)
        data = given.removeprefix("given ") or "no evidence"
        return Content(
            f"Bayes net {given}".rstrip(),
            [finding(name, dist, prob) for name, dist in dists.items()][:MOST_FINDINGS],
            [states_table(dists, posterior)],
            [("The network.", self.to_svg())] if len(self.nodes) <= MOST_DRAWN_NODES else [],
            {"Prior": posterior.prior, "Method": posterior.method, "Data": data},
        )

    def _repr_svg_(self) -> str | None:
        return self.to_svg() if len(self.nodes) <= MOST_DRAWN_NODES else None

    def __repr__(self) -> str:
        arcs = sum(map(len, self._network.parents))
        known = self._evidence.describe(self._network)
        given = f", {known}" if known else ""
        return f"BayesNet({len(self.nodes)} nodes, {arcs} arcs{given}){self._about}"


@cache
def _elimination() -> Any:
    """Imported late, because Numba is slow to load and reading a file does not need it."""
    from bayesppl.families.networks.inference.elimination import NetElimination

    return NetElimination


def _one(values: Array, name: str) -> float:
    if values.ndim:
        raise BayesPPLError(f"{name} must be one number, not {values.tolist()}.")
    return float(values)


def read_network(path: FilePath) -> BayesNet:
    """Open a BIF, XMLBIF, Hugin NET, GeNIe XDSL, UAI or Netica DNE file, gzipped or not."""
    from bayesppl.families.networks.formats import files

    return BayesNet(files.read(path))
