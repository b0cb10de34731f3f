"""The methods of `BayesNet` that answer questions about a case, exactly."""

import math
from collections.abc import Hashable, Mapping
from typing import TYPE_CHECKING, Self

import numpy as np

from bayesppl.core.errors import BayesPPLError, ImpossibleEvidence, unknown
from bayesppl.core.inputs import Array, Seed, as_generator, as_positive, as_size, as_weights
from bayesppl.core.memory import MEMORY_LIMIT, check_memory
from bayesppl.distributions.posterior import Posterior
from bayesppl.families.networks.case import Case
from bayesppl.families.networks.dag import Names
from bayesppl.families.networks.evidence import Assignment, NetEvidence, pairs
from bayesppl.families.networks.explanations import Explanation, rank_tests
from bayesppl.families.networks.inference.enumeration import Enumeration

if TYPE_CHECKING:
    import pandas as pd

    from bayesppl.analytic.elimination.engine import Plan
    from bayesppl.families.networks.inference.elimination import NetElimination, NetEngine

METHODS = ("elimination", "enumeration")


class Questions(Case):
    """Numba and pandas are slow to load, so each waits for the first question that needs it."""

    _memory_limit: float = MEMORY_LIMIT

    @property
    def _engine(self) -> "NetEngine":
        """Made on first use, and shared by every case of this network, with its plans."""
        if not self._shared:
            from bayesppl.families.networks.inference.elimination import engine_for

            self._shared.setdefault("engine", engine_for(self._network))
        return self._shared["engine"]

    def _infer(self, evidence: NetEvidence | None = None) -> "NetElimination":
        return self._engine.infer(evidence or self._evidence, self._memory_limit)

    def with_memory_limit(self, n_bytes: float) -> Self:
        """The net with another limit on the memory of one exact question. The default is 2 GiB."""
        return self._with(_memory_limit=as_memory_limit(n_bytes))

    def exact(self, method: str = "elimination") -> Posterior:
        """The posterior of every node.

        Each answer is computed when it is asked for, on the part of the net that it needs.
        Impossible evidence is refused here on a small net, and by any first answer on a large one.

        Parameters
        ----------
        method : {"elimination", "enumeration"}
            "enumeration" writes out the joint table, as a plain reference.
        """
        if method not in METHODS:
            raise unknown("method", method, METHODS)
        network, evidence = self._network, self._evidence
        prior = "the network's tables"
        if network.origin:
            prior += f" ({network.origin})"
        if evidence.interventions:
            prior += f", {evidence.describe_interventions(self._dag)}"
        if method == "enumeration":
            return Posterior((Enumeration(network, evidence),), prior)
        return Posterior((self._engine.infer(evidence, self._memory_limit),), prior)

    def plan(self, *nodes: str) -> "Plan":
        """The order and the cost of finding the joint of these nodes, or else all marginals."""
        from bayesppl.analytic.elimination.engine import Every

        asked = tuple(self._dag.find_disjoint(nodes)) if nodes else Every.VARIABLE
        evidence = self._evidence
        return self._engine.plan(frozenset(evidence.findings), tuple(evidence.likelihoods), asked)

    def joint(self, *nodes: str) -> "pd.Series":
        """The joint posterior of these nodes, indexed by their states."""
        import pandas as pd

        from bayesppl.families.networks.frames import state_index

        if not nodes:
            raise BayesPPLError("joint needs the name of at least one node.")
        (numbers,) = self._dag.find_disjoint(nodes)
        axes = [state_index(self._dag.domains[number]) for number in numbers]
        cells = math.prod(float(len(axis)) for axis in axes)
        check_memory(cells * (24 + 2 * len(nodes)), f"The joint of {len(nodes):,} nodes")
        probs = self._infer().joint(numbers).ravel()
        index = pd.MultiIndex.from_product(axes) if nodes[1:] else axes[0]
        return pd.Series(probs, index, name="probability")

    def probability(self, assignment: Assignment | None = None, /, **more: Hashable) -> float:
        """The probability, given the evidence, that these nodes (all or some) take these states."""
        before = self._infer().log_evidence
        try:
            both = self._evidence.with_findings(self._dag, pairs(assignment, more))
            return float(np.exp(self._infer(both).log_evidence - before))
        except ImpossibleEvidence:
            return 0.0

    def most_probable(self, k: int = 1) -> list[Explanation]:
        """The `k` likeliest joint states of all the nodes with no finding, the best first."""
        free = [(n, d) for n, d in enumerate(self._dag.domains) if n not in self._evidence.findings]
        return [
            Explanation({node.name: node.states[row[n]] for n, node in free}, math.exp(log), log)
            for row, log in self._infer().best(as_size(k, "k"))
        ]

    def rank_tests(
        self, target: str, tests: Names | None = None, costs: Mapping[str, float] | None = None
    ) -> "pd.DataFrame":
        """The bits that each test would tell about a node, the most first.

        Parameters
        ----------
        target : str
            The node to learn about.
        tests : str or list of str, optional
            The nodes that could be observed. By default, those in `costs`, or else all unknown.
        costs : mapping, optional
            Each test's cost. The ranking is then by bits per cost.
        """
        return rank_tests(self._dag, self._evidence, self._infer, target, tests, costs)

    def predict_proba(self, cases: object, target: str) -> "pd.DataFrame":
        """P(target | row), with a row for each case and a column for each state.

        Parameters
        ----------
        cases : data frame
            With a column for any of the nodes. Missing values are unobserved.
        target : str
            The node to predict. Its own column is not used.
        """
        import pandas as pd

        from bayesppl.families.networks.frames import encode, state_index
        from bayesppl.families.networks.inference.batches import answer_cases
        from bayesppl.tables.frames import as_frame

        frame, node = as_frame(cases), self._dag.find(target)
        states, size = state_index(self._dag.domains[node]), len(frame)
        check_memory(16 * size * len(states), f"{size:,} rows of {len(states):,} states")
        rows = encode(self._dag, frame, [name for name in frame if str(name) != target])
        probs = answer_cases(self._engine, rows, self._evidence, node, self._memory_limit)
        return pd.DataFrame(probs, frame.index, states, copy=False)

    def independent(
        self, first: Names, second: Names, given: Names = (), *, tolerance: float = 1e-9
    ) -> bool:
        """Whether the numbers make two sets of nodes independent.

        Parameters
        ----------
        first, second, given : str or list of str
            As for `d_separated`.
        tolerance : float
            How far a joint probability may lie from the product of its margins.
        """
        groups = self._dag.find_disjoint(first, second, given)
        tolerance = _one(as_weights(tolerance, "tolerance"), "tolerance")
        one, other, _ = (math.prod(self._dag.shapes[n][-1] for n in group) for group in groups)
        table = self._infer().joint(sum(groups, ())).reshape(one, other, -1)
        table = table[..., table.any(axis=(0, 1))]
        table = table / table.sum(axis=(0, 1))
        product = table.sum(axis=1)[:, None] * table.sum(axis=0)
        return bool(np.abs(table - product).max() <= tolerance)

    def simulate(self, size: int = 1000, random_seed: Seed = None) -> "pd.DataFrame":
        """`size` independent cases, by label. They follow any evidence and interventions."""
        import pandas as pd

        from bayesppl.families.networks.frames import decode

        size, rng = as_size(size, "size"), as_generator(random_seed)
        drawn = self._infer().draw_compact(size, rng, kept_bytes=2)
        return pd.DataFrame({d.name: decode(d, drawn[n]) for n, d in enumerate(self._dag.domains)})


def as_memory_limit(n_bytes: float) -> float:
    return _one(as_positive(n_bytes, "the memory limit"), "n_bytes")


def _one(values: Array, name: str) -> float:
    if values.ndim:
        raise BayesPPLError(f"{name} must be one number, not {values.tolist()}.")
    return float(values)
