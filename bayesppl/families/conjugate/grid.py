"""Bayes' rule over a grid of values or a list of named hypotheses."""

from collections.abc import Callable, Hashable, Iterable, Mapping
from dataclasses import KW_ONLY, dataclass
from typing import TYPE_CHECKING, Any, Protocol, TypeAlias, runtime_checkable

import numpy as np
from scipy import special

from bayesppl.core.errors import BayesPPLError, ImpossibleEvidence
from bayesppl.core.inputs import Array, as_numbers, as_weights, frozen, is_keyed, require
from bayesppl.core.names import Coords
from bayesppl.distributions.discrete import Discrete
from bayesppl.distributions.findings import finding
from bayesppl.families.groups import ByGroup, Labels, align
from bayesppl.presentation.content import REPORT_ROWS, Content
from bayesppl.presentation.numbers import number
from bayesppl.presentation.tables import MOST_ROWS, Tabular, TextTable

if TYPE_CHECKING:
    from matplotlib.figure import Figure

ByPoint: TypeAlias = ByGroup | Callable[[Any], float]


@runtime_checkable
class _Listable(Protocol):
    """An array of any library, which can give its elements as Python's own numbers."""

    def tolist(self) -> list[Hashable]: ...


@dataclass(frozen=True, eq=False, repr=False)
class GridPosterior(Tabular, Discrete):
    """A discrete distribution over the hypotheses, with the probability of the data.

    Attributes
    ----------
    states : tuple
        The points of the grid.
    probs, log_probs : ndarray
        Their probabilities. The logs let more data revive one that has underflowed.
    log_evidence : float
        The log probability of all the data so far.

    Examples
    --------
    >>> import bayesppl as bp
    >>> positive = {"ill": 0.95, "well": 0.10}
    >>> post = bp.grid_posterior(["ill", "well"], [0.01, 0.99], positive)
    >>> post["ill"], post.update(positive)["ill"]
    (0.0875..., 0.4768...)
    """

    _: KW_ONLY
    log_evidence: float
    log_probs: Array
    method = "enumeration"

    @property
    def evidence(self) -> float:
        """The probability of all the data so far."""
        return float(np.exp(self.log_evidence))

    def __getitem__(self, hypothesis: Hashable) -> float:  # type: ignore[override]
        return self.prob(hypothesis)

    def update(self, likelihood: ByPoint, *, log: bool = False) -> "GridPosterior":
        """The posterior after more data, whose likelihood is given as to `grid_posterior`."""
        return _bayes_rule(self.states, self.log_probs, likelihood, log, self.log_evidence)

    def as_table(self, most_rows: int = MOST_ROWS) -> TextTable:
        """The printed table, of the `most_rows` likeliest hypotheses."""
        shown = np.sort(np.argsort(-self.probs, kind="stable")[:most_rows])
        rows = [[_label(self.states[i]), number(self.probs[i])] for i in shown]
        notes = [f"Evidence: {number(self.evidence)}, or {number(self.log_evidence)} in logs."]
        left_out = len(self.states) - len(rows)
        return TextTable("Posterior by enumeration", ["", "probability"], rows, notes, left_out)

    def report_content(self, prob: float) -> Content:
        """What `report` says about it."""
        table, likeliest = self.as_table(REPORT_ROWS), finding("The hypothesis", self, prob)
        return Content(table.title, [likeliest], [table], [("", self.plot())])

    def plot(self) -> "Figure":
        """The probabilities of the hypotheses."""
        from bayesppl.distributions.plots import plot_distributions

        return plot_distributions({"posterior": self}, 0.95)


def _label(state: Hashable) -> str:
    return f"{state:.10g}" if isinstance(state, float) else str(state)


def grid_posterior(
    grid: Iterable[Hashable], prior: ByPoint | None, likelihood: ByPoint, *, log: bool = False
) -> GridPosterior:
    """Bayes' rule over a grid: the posterior is prior × likelihood, normalised.

    Parameters
    ----------
    grid : list or array
        Numbers, or the names of hypotheses.
    prior, likelihood : list, dict, Series or function of one point
        A value for every point. The prior is normalised, and None is flat.
    log : bool
        Whether the likelihood is in logs, which long data needs.

    Returns
    -------
    GridPosterior
        A discrete distribution, with `evidence`, `update` and `plot`.

    Examples
    --------
    >>> import bayesppl as bp
    >>> post = bp.grid_posterior([0.25, 0.5, 0.75], None, lambda p: p**2)  # two heads
    >>> post.prob(0.75), post.evidence
    (0.6428..., 0.2916...)
    """
    points = tuple(grid.tolist() if isinstance(grid, _Listable) else grid)
    weights, coords = _at_points(1.0 if prior is None else prior, "prior", points)
    if not as_weights(weights, "prior", coords).any():
        raise BayesPPLError("The prior is 0 at every point.")
    with np.errstate(divide="ignore"):
        return _bayes_rule(points, special.log_softmax(np.log(weights)), likelihood, log, 0.0)


def _at_points(values: ByPoint, name: str, points: Labels) -> tuple[Array, Coords]:
    if callable(values):
        values = [values(point) for point in points]
    elif is_keyed(values) and not isinstance(values, Mapping) and set(values.keys()) != set(points):
        values = as_numbers(values, name)  # a Series with some other index goes by position
    (array,), coords = align({name: values}, points, known=points)
    return array, coords


def _bayes_rule(
    points: Labels, log_prior: Array, likelihood: ByPoint, log: bool, log_evidence: float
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
    probs = frozen(np.exp(log_probs))
    return GridPosterior(points, probs, log_evidence=log_evidence, log_probs=log_probs)
