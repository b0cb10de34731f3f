"""Bayes' rule over a grid of values or a list of named hypotheses."""

from collections.abc import Hashable, Mapping
from dataclasses import dataclass
from typing import Any

import numpy as np
from scipy import special

from bayesppl.core.errors import BayesPPLError, ImpossibleEvidence
from bayesppl.core.inputs import Array, Coords, as_numbers, as_weights, frozen, require
from bayesppl.distributions.base import Discrete
from bayesppl.distributions.findings import finding
from bayesppl.families.groups import align
from bayesppl.presentation.content import REPORT_ROWS, Content
from bayesppl.presentation.numbers import number
from bayesppl.presentation.tables import MOST_ROWS, Tabular, TextTable


@dataclass(frozen=True, eq=False, repr=False)
class GridPosterior(Tabular, Discrete):
    """A discrete distribution over the hypotheses, with the probability of the data."""

    log_evidence: float = 0.0
    # So that more data can revive a hypothesis whose probability has underflowed.
    log_probs: Array | None = None
    method = "enumeration"

    @property
    def evidence(self) -> float:
        return float(np.exp(self.log_evidence))

    def __getitem__(self, hypothesis: Any) -> Any:
        return self.prob(hypothesis)

    def update(self, likelihood: Any, *, log: bool = False) -> "GridPosterior":
        """The posterior after more data. Its evidence is that of all the data so far."""
        with np.errstate(divide="ignore"):
            prior = np.log(self.probs) if self.log_probs is None else self.log_probs
        return _updated(self.states, prior, likelihood, log, self.log_evidence)

    def as_table(self, most_rows: int = MOST_ROWS) -> TextTable:
        shown = np.sort(np.argsort(-self.probs, kind="stable")[:most_rows])
        rows = [[_label(self.states[i]), number(self.probs[i])] for i in shown]
        notes = [f"Evidence: {number(self.evidence)}, or {number(self.log_evidence)} in logs."]
        left_out = len(self.states) - len(rows)
        return TextTable("Posterior by enumeration", ["", "probability"], rows, notes, left_out)

    def report_content(self, prob: float) -> Content:
        """What `report` says about it."""
        table = self.as_table(REPORT_ROWS)
        return Content(
            table.title, [finding("The hypothesis", self, prob)], [table], [("", self.plot())]
        )

    def plot(self) -> Any:
        from bayesppl.distributions.plots import plot_distributions

        return plot_distributions({"posterior": self}, 0.95)


def _label(state: Any) -> str:
    return f"{state:.10g}" if isinstance(state, float) else str(state)


def grid_posterior(grid: Any, prior: Any, likelihood: Any, *, log: bool = False) -> GridPosterior:
    """Bayes' rule over `grid`: numbers, or the names of hypotheses.

    `prior` and `likelihood` each give a value for every point: as a list, a mapping by point, or
    a function of one point. The prior is normalised, and `None` is flat. With `log=True` the
    likelihood is in logs, which long data needs.
    """
    points = tuple(grid.tolist() if hasattr(grid, "tolist") else grid)
    weights, coords = _at_points(1.0 if prior is None else prior, "prior", points)
    if not as_weights(weights, "prior", coords).any():
        raise BayesPPLError("The prior is 0 at every point.")
    with np.errstate(divide="ignore"):
        return _updated(points, special.log_softmax(np.log(weights)), likelihood, log, 0.0)


def _at_points(values: Any, name: str, points: tuple[Hashable, ...]) -> tuple[Array, Coords]:
    if callable(values):
        values = [values(point) for point in points]
    elif not isinstance(values, Mapping) and set(getattr(values, "keys", tuple)()) != set(points):
        values = as_numbers(values, name)
    (found,), coords = align({name: values}, points, known=points)
    return found, coords


def _updated(
    points: tuple[Hashable, ...], log_prior: Array, likelihood: Any, log: bool, log_evidence: float
) -> GridPosterior:
    scores, coords = _at_points(likelihood, "likelihood", points)
    if log:
        require(scores < np.inf, scores, "likelihood", "a log likelihood", coords)
    else:
        with np.errstate(divide="ignore"):
            scores = np.log(as_weights(scores, "likelihood", coords))
    best = np.argmax(log_prior + scores)
    if log_prior[best] + scores[best] == -np.inf:
        raise ImpossibleEvidence(
            "The likelihood is 0 wherever the prior is not. If it has underflowed, pass its log "
            "with log=True."
        )
    logs = log_prior + (scores - scores[best])  # a huge score would swallow the prior's digits
    log_probs = frozen(special.log_softmax(logs))
    log_evidence += float(scores[best] + special.logsumexp(logs))
    return GridPosterior(
        points, frozen(np.exp(log_probs)), log_evidence=log_evidence, log_probs=log_probs
    )
