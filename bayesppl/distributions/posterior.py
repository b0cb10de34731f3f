"""The exact answer: a distribution for each variable."""

from collections.abc import Iterator, Mapping
from dataclasses import dataclass, field
from itertools import islice, pairwise
from typing import TYPE_CHECKING, Any

import numpy as np

from bayesppl.core.errors import BayesPPLError, unknown
from bayesppl.core.inputs import Array, Seed, as_generator, as_share, as_size
from bayesppl.core.memory import check_memory
from bayesppl.core.text import listing
from bayesppl.distributions.base import Continuous, Discrete
from bayesppl.distributions.findings import finding
from bayesppl.distributions.parts import Derived, Joint, Pairs, Part
from bayesppl.presentation.content import MOST_FINDINGS, REPORT_ROWS, Content
from bayesppl.presentation.numbers import level, number
from bayesppl.presentation.tables import MOST_ROWS, Tabular, TextTable

if TYPE_CHECKING:
    import pandas as pd
    from matplotlib.figure import Figure


@dataclass(frozen=True, eq=False, repr=False)
class Posterior(Tabular):
    """`post[name]` is a variable's distribution, and iterating gives the names."""

    parts: tuple[Part, ...]
    prior: str  # in words
    derived: Mapping[str, Derived] = field(default_factory=dict)
    unsolved: Mapping[str, str] = field(
        default_factory=dict
    )  # variable: why it has no distribution here
    notes: tuple[str, ...] = ()
    fixed: frozenset[str] = frozenset()  # observed, so that a sampler has no draws of them

    def __getitem__(self, name: str) -> Any:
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
        return list(self)

    def items(self) -> list[tuple[str, Any]]:
        return [item for part in self.parts for item in part.distributions.items()] + [
            (name, derived.distribution) for name, derived in self.derived.items()
        ]

    @property
    def size(self) -> int:
        """The number of values in one joint draw."""
        return sum(part.size for part in self.parts)

    @property
    def methods(self) -> dict[str, str]:
        """The path that solved each variable."""
        return {name: part.method for part in self.parts for name in part.distributions}

    @property
    def method(self) -> str:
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
        return float(np.exp(self.log_evidence))

    def marginals(self) -> dict[str, Array]:
        """The probabilities of each discrete variable, in state order."""
        if len(self.parts) == 1:
            return self.parts[0].marginals()
        return {name: probs for part in self.parts for name, probs in part.marginals().items()}

    def draw(self, draws: int = 1000, random_seed: Seed = None) -> dict[str, Array]:
        """Independent draws from the joint posterior, each variable shaped (draws, ...)."""
        size, rng = as_size(draws, "draws"), as_generator(random_seed)
        check_memory(8 * size * self.size, f"{size:,} draws")
        return {name: x for part in self.parts for name, x in part.draw(size, rng).items()}

    def dependence(self) -> Iterator[Pairs | Joint]:
        """What is known of the dependence: within each part, and none between neighbours."""
        for part in self.parts:
            yield from part.dependence()
        firsts = [next(iter(part.distributions)) for part in self.parts if part.distributions]
        for one, other in pairwise(name for name in firsts if isinstance(self[name], Continuous)):
            yield Pairs(one, np.zeros(1, dtype=int), other, np.zeros(1, dtype=int))

    def summary(self, prob: float = 0.95) -> "pd.DataFrame":
        """A row for each element or state. `attrs` names the interval, prior and method."""
        import pandas as pd

        as_share(prob, "prob")
        names: list[str] = []
        columns: dict[str, list[Array]] = {}
        blocks = [_summarise(name, dist, prob) for name, dist in self.items()]
        for key in dict.fromkeys(key for _, block in blocks for key in block):
            columns[key] = [block.get(key, np.full(len(rows), np.nan)) for rows, block in blocks]
        for rows, _ in blocks:
            names += rows
        frame = pd.DataFrame({key: np.concatenate(c) for key, c in columns.items()}, index=names)
        frame.attrs = {
            "interval": f"{level(prob)} HDI",
            "prior": self.prior,
            "method": self.method,
            "notes": self._caveats(prob),
        }
        return frame

    def _caveats(self, prob: float) -> list[str]:
        caveats = [
            (name, dist.caveat(prob)) for name, dist in self.items() if isinstance(dist, Continuous)
        ]
        return [
            *self.notes,
            *(f"{name}: {caveat}" for name, caveat in caveats if caveat),
            *(f"{name} is not solved: {reason}" for name, reason in self.unsolved.items()),
        ]

    def as_table(self, most_rows: int = MOST_ROWS, prob: float = 0.95) -> TextTable:
        frame = self.summary(prob)
        rows = []
        for name, row in islice(frame.iterrows(), most_rows):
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
        """Densities with their HDIs shaded, a forest for many elements, or bars for states."""
        from bayesppl.distributions.plots import plot_distributions

        dists = {name: self[name] for name in names} or dict(self.items())
        return plot_distributions(dists, as_share(prob, "prob"))


def _summarise(name: str, dist: Any, prob: float) -> tuple[list[str], dict[str, Array]]:
    if isinstance(dist, Discrete):
        names = [f"{element} = {state}" for element in dist.names(name) for state in dist.states]
        return names, {"probability": dist.probs.ravel()}
    low, high = dist.hdi(prob)
    columns = {"mean": dist.mean(), "sd": dist.std(), "hdi_low": low, "hdi_high": high}
    return dist.names(name), {key: np.ravel(values) for key, values in columns.items()}
