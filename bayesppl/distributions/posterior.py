"""The exact answer: a distribution for each variable."""

from collections.abc import Iterator, Mapping
from dataclasses import dataclass, field
from itertools import islice, pairwise
from typing import TYPE_CHECKING

import numpy as np

from bayesppl.core.errors import BayesPPLError, unknown
from bayesppl.core.inputs import Array, Seed, as_generator, as_share, as_size
from bayesppl.core.memory import check_memory
from bayesppl.core.text import listing
from bayesppl.distributions.base import Continuous
from bayesppl.distributions.discrete import Discrete, Marginal
from bayesppl.distributions.findings import finding
from bayesppl.distributions.parts import ConditionalPairs, Derived, Joint, Part
from bayesppl.presentation.content import MOST_FINDINGS, REPORT_ROWS, Content
from bayesppl.presentation.numbers import level, number
from bayesppl.presentation.tables import MOST_ROWS, Tabular, TextTable

if TYPE_CHECKING:
    import pandas as pd
    from matplotlib.figure import Figure


@dataclass(frozen=True, eq=False, repr=False)
class Posterior(Tabular):
    """The exact answer, as `exact()` returns it: a distribution for each variable.

    `posterior[name]` is a variable's distribution, continuous or discrete. Iterating gives the
    names, and printing gives a table.

    Attributes
    ----------
    prior : str
        The prior, in words.
    unsolved : dict
        For each variable that has no exact distribution, the reason.
    notes : tuple of str
        What a reader should know, printed under the table.
    fixed : frozenset of str
        The variables that were observed, so that a sampler has no draws of them.
    parts : tuple
        The groups of variables that are independent of one another.
    derived : dict
        Functions of the variables, each with its distribution.

    Examples
    --------
    >>> import bayesppl as bp
    >>> posterior = bp.BetaBinomial(8, 10, prior=(20, 20)).exact()
    >>> posterior["theta"]
    Beta(28, 22)
    >>> posterior.summary(0.95).round(3)
           mean    sd  hdi_low  hdi_high
    theta  0.56  0.07    0.424     0.695
    """

    parts: tuple[Part, ...]
    prior: str
    derived: Mapping[str, Derived] = field(default_factory=dict)
    unsolved: Mapping[str, str] = field(default_factory=dict)
    notes: tuple[str, ...] = ()
    fixed: frozenset[str] = frozenset()

    def __getitem__(self, name: str) -> Marginal:
        for part in self.parts:
            if name in part.distributions:
                return part.distributions[name]
        if name in self.derived:
            return self.derived[name].distribution
        if name in self.unsolved:
            raise BayesPPLError(f"{name} has no exact distribution: {self.unsolved[name]}")
        raise unknown("variable", name, self)

    def __iter__(self) -> Iterator[str]:
        for part in self.parts:
            yield from part.distributions
        yield from self.derived

    def __len__(self) -> int:
        return sum(1 for _ in self)

    def keys(self) -> list[str]:
        """The names of the variables."""
        return list(self)

    def items(self) -> list[tuple[str, Marginal]]:
        """Each variable's name and distribution."""
        items = [item for part in self.parts for item in part.distributions.items()]
        return items + [(name, derived.distribution) for name, derived in self.derived.items()]

    @property
    def size(self) -> int:
        """The number of values in one joint draw."""
        return sum(part.size for part in self.parts)

    @property
    def methods(self) -> dict[str, str]:
        """The path that solved each variable."""
        methods = {name: part.method for part in self.parts for name in part.distributions}
        return methods | {name: "Monte Carlo" for name, x in self.derived.items() if x.draw}

    @property
    def basis(self) -> dict[str, str]:
        """For each variable, "exact" or "importance sampling"."""
        bases = {name: part.basis.value for part in self.parts for name in part.distributions}
        return bases | {name: derived.basis.value for name, derived in self.derived.items()}

    @property
    def method(self) -> str:
        """How it was solved, in words, such as "closed form"."""
        solved: dict[str, list[str]] = {}
        for part in self.parts:
            solved.setdefault(part.method, []).extend(part.distributions)
        if len(solved) == 1:
            return next(iter(solved))
        return "; ".join(f"{listing(names)}: {method}" for method, names in solved.items())

    @property
    def log_evidence(self) -> float:
        """The log probability of the observations under the prior. NaN where it is undefined."""
        return float(sum(part.log_evidence for part in self.parts))

    @property
    def evidence(self) -> float:
        """The probability of the observations under the prior. See also `log_evidence`."""
        return float(np.exp(self.log_evidence))

    def marginals(self) -> dict[str, Array]:
        """The probabilities of each discrete variable, in state order."""
        if len(self.parts) == 1:
            return self.parts[0].marginals()
        return {name: probs for part in self.parts for name, probs in part.marginals().items()}

    def draw(self, draws: int = 1000, random_seed: Seed = None) -> dict[str, Array]:
        """Independent draws from the joint posterior, each variable shaped (draws, ...).

        A PyMC model's Deterministics and predictions are among them.

        Parameters
        ----------
        draws : int
            How many. They are exact draws; `sample` is the verb for MCMC. Importance sampling
            has some 8,000 effective draws to give, and repeats them side by side.
        random_seed : int or Generator, optional
            The same seed gives the same draws.
        """
        size, rng = as_size(draws, "draws"), as_generator(random_seed)
        derived = {name: x.draw for name, x in self.derived.items() if x.draw}
        values = self.size + sum(self[name].size for name in derived)
        check_memory(8 * size * values, f"{size:,} draws")
        drawn = {name: x for part in self.parts for name, x in part.draw(size, rng).items()}
        for name, draw in derived.items():
            drawn[name] = draw(drawn, rng)
        return drawn

    def dependence(self) -> Iterator[ConditionalPairs | Joint]:
        """What is known of the dependence: within each part, and none between neighbours."""
        for part in self.parts:
            yield from part.dependence()
        firsts = [next(iter(part.distributions)) for part in self.parts if part.distributions]
        for one, other in pairwise(name for name in firsts if isinstance(self[name], Continuous)):
            yield ConditionalPairs(one, np.zeros(1, dtype=int), other, np.zeros(1, dtype=int))

    def summary(self, prob: float = 0.95) -> "pd.DataFrame":
        """A frame with a row for each element or state.

        An element has `mean`, `sd`, and the ends of the HDI that holds `prob`, `hdi_low` and
        `hdi_high`. A state has `probability`. `attrs` names the interval, prior and method.
        """
        import pandas as pd

        as_share(prob, "prob")
        blocks = [_summarise(name, dist, prob) for name, dist in self.items()]
        columns = {
            key: np.concatenate([x.get(key, np.full(len(rows), np.nan)) for rows, x in blocks])
            for key in dict.fromkeys(key for _, block in blocks for key in block)
        }
        frame = pd.DataFrame(columns, index=[row for rows, _ in blocks for row in rows])
        frame.attrs = {
            "interval": f"{level(prob)} HDI",
            "prior": self.prior,
            "method": self.method,
            "notes": self._caveats(prob),
        }
        return frame

    def _caveats(self, prob: float) -> list[str]:
        dists = ((name, dist) for name, dist in self.items() if isinstance(dist, Continuous))
        return [
            *self.notes,
            *(f"{name}: {caveat}" for name, dist in dists if (caveat := dist.caveat(prob))),
            *(f"{name} is not solved: {reason}" for name, reason in self.unsolved.items()),
        ]

    def as_table(self, most_rows: int = MOST_ROWS, prob: float = 0.95) -> TextTable:
        """What it prints: up to `most_rows` rows of `summary(prob)`, as text."""
        frame = self.summary(prob)
        # The unlikely values of a count or a change point would crowd out all else.
        many = [
            (n, x) for n, x in self.items() if isinstance(x, Discrete) and len(x.states) > MOST_ROWS
        ]
        crowding = frame.index.isin([row for n, x in many for row in _summarise(n, x, prob)[0]])
        shown, rows = frame[~(crowding & (frame["probability"] < 1e-3))] if many else frame, []
        for name, row in islice(shown.iterrows(), most_rows):
            width = row.get("hdi_high", np.nan) - row.get("hdi_low", np.nan)
            rows.append([str(name), *(number(value, width) for value in row)])
        interval = f"{level(prob)} HDI"
        titles = {"hdi_low": f"{interval} from", "hdi_high": "to"}
        return TextTable(
            f"Posterior by {self.method}",
            ["", *(titles.get(column, column) for column in frame)],
            rows,
            [f"Prior: {self.prior}.", *frame.attrs["notes"]],
            len(frame) - len(rows),
        )

    def report_content(self, prob: float) -> Content:
        """What `report` says about it."""
        if not self.parts:  # the draws could not be compared with the model, so it was not solved
            return Content("Posterior")
        dists = [(name, dist) for name, dist in self.items() if name not in self.fixed]
        return Content(
            "Posterior",
            [finding(name, dist, prob) for name, dist in dists[:MOST_FINDINGS]],
            [self.as_table(REPORT_ROWS, prob)],
            [("The posterior.", self.plot(prob=prob))],
            {"Prior": self.prior, "Method": self.method},
        )

    def plot(self, *names: str, prob: float = 0.95) -> "Figure":
        """Densities with their HDIs shaded, a forest for many elements, or bars for states.

        Parameters
        ----------
        *names : str
            The variables to show; by default, all. A figure holds the first 12.
        prob : float
            The probability in each HDI.
        """
        from bayesppl.distributions.plots import plot_distributions

        dists = {name: self[name] for name in names} or dict(self.items())
        return plot_distributions(dists, as_share(prob, "prob"))


def _summarise(name: str, dist: Marginal, prob: float) -> tuple[list[str], dict[str, Array]]:
    """One variable's rows of the summary: their names, and their values by column."""
    if isinstance(dist, Discrete):
        names = [f"{element} = {state}" for element in dist.names(name) for state in dist.states]
        return names, {"probability": dist.probs.ravel()}
    low, high = dist.hdi(prob)
    columns = {"mean": dist.mean(), "sd": dist.std(), "hdi_low": low, "hdi_high": high}
    return dist.names(name), {key: np.ravel(values) for key, values in columns.items()}
