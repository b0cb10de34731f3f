"""The verdict, and how it shows itself."""

from collections.abc import Mapping
from dataclasses import dataclass
from importlib import metadata
from itertools import islice
from typing import TYPE_CHECKING, Any, NoReturn

import numpy as np
import pandas as pd

from bayesppl.core.errors import unknown
from bayesppl.core.inputs import Array
from bayesppl.core.text import listing
from bayesppl.distributions.posterior import Posterior
from bayesppl.presentation.numbers import level, number
from bayesppl.presentation.tables import MOST_ROWS, Tabular, TextTable

if TYPE_CHECKING:
    from matplotlib.figure import Figure

OUTCOMES = ("disagree", "inconclusive", "agree")  # the worst first
MOST_FINDINGS = 8


@dataclass(frozen=True, eq=False, repr=False)
class Validation(Tabular):
    """ArviZ's summaries beside the exact values, and whether they agree."""

    verdict: str  # "agree", "disagree" or "inconclusive"
    table: pd.DataFrame  # a row for each quantity and statistic, the worst quantity first
    findings: tuple[str, ...]  # what did not agree, in words
    unchecked: Mapping[str, str]  # what was not checked, and why
    tests: int
    alpha: float  # the chance that a correct sampler is called wrong, over all the tests
    hdi_prob: float
    divergences: int
    posterior: Posterior
    draws: Mapping[
        str, Array
    ]  # as checked: shaped (chain, draw, ...), in the distributions' label order
    idata: Any
    run: Mapping[str, Any]  # what the sampler recorded of itself
    note: str = ""  # how the draws were rearranged, if they were

    def __bool__(self) -> NoReturn:
        raise TypeError(
            'A Validation has no truth value, since "inconclusive" is neither. '
            'Test check.verdict == "agree", or call bayesppl.testing.assert_agrees.'
        )

    @property
    def random_seed(self) -> int | None:
        seed = self.run.get("random_seed")
        return None if seed is None else int(seed)

    @property
    def versions(self) -> dict[str, str]:
        import bayesppl

        libraries = ("pymc", "arviz", "nutpie", "numpy")
        return {"bayesppl": bayesppl.__version__} | {x: metadata.version(x) for x in libraries}

    def as_table(self, most_rows: int = MOST_ROWS) -> TextTable:
        shown = self.table[~self.table["statistic"].str.match("joint|dependence")]
        quantities = list(dict.fromkeys(shown["quantity"]))
        first = shown[shown["quantity"].isin(quantities[:most_rows])]
        lines = (line for _, rows in first.groupby("quantity", sort=False) for line in _lines(rows))
        rows = list(islice(lines, most_rows))
        states = shown["statistic"].str.startswith("P(")
        total = states.sum() + shown["quantity"][~states].nunique()
        interval = f"{level(self.hdi_prob)} HDI"
        header = ["", "exact", "sampled", "exact sd", "sampled sd", f"exact {interval}"]
        header += [f"sampled {interval}", "ESS", "R-hat", "outcome"]
        if not states.all():
            header[1:3] = ["exact mean", "sampled mean"]
        used = [i for i in range(len(header)) if not i or any(row[i] for row in rows)]
        return TextTable(
            f"Verdict: {self.verdict}",
            [header[i] for i in used],
            [[row[i] for i in used] for row in rows],
            self._notes(),
            total - len(rows),
        )

    def _notes(self) -> list[str]:
        notes = list(self.findings[:MOST_FINDINGS])
        if len(self.findings) > MOST_FINDINGS:
            notes.append(f"… and {len(self.findings) - MOST_FINDINGS:,} more, in .findings.")
        reasons: dict[str, list[str]] = {}
        for what, reason in self.unchecked.items():
            reasons.setdefault(reason.rstrip("."), []).append(what)
        notes += [f"Not checked: {listing(whats, 4)} ({why})." for why, whats in reasons.items()]
        if not self.posterior.parts:
            return notes
        notes += [f"Exact: {self.posterior.method}. Prior: {self.posterior.prior}."]
        notes += [*self.posterior.notes, *filter(None, [self.note])]
        chains, length = next((x.shape[:2] for x in self.draws.values()), (0, 0))
        sampler = f" by {self.run['sampler']}" if "sampler" in self.run else ""
        seed = "" if self.random_seed is None else f", seed {self.random_seed}"
        return [
            *notes,
            f"Sampled: {chains} × {length:,} draws{sampler}{seed}. "
            f"{self.tests:,} checks, with a {level(self.alpha)} chance of any false alarm.",
            ", ".join(f"{name} {version}" for name, version in self.versions.items()),
        ]

    def plot(self, *quantities: str) -> "Figure":
        """The exact distributions over the draws, the worst first, under an overview if there are many."""
        from bayesppl.verdict.plots import plot_comparison

        elements = {
            label: (name, i)
            for name in self.draws
            for i, label in enumerate(self.posterior[name].names(name))
        }
        for quantity in quantities:
            if quantity not in elements and quantity not in self.draws:
                raise unknown("quantity", quantity, elements)
        worst = self.table.drop_duplicates("quantity").set_index("quantity")
        if quantities:
            wanted = [
                x for x, (name, _) in elements.items() if x in quantities or name in quantities
            ]
        else:  # with any dependence that failed
            failed = worst.index[(worst["outcome"] != "agree") & worst["exact"].notna()]
            wanted = [x for x in worst.index if x in elements or x in failed]

        def panel(label: str) -> tuple[Any, Array | None]:
            if label not in elements:
                return None, None
            name, i = elements[label]
            x = self.draws[name]
            return self.posterior[name].take(i), x.reshape(x.shape[0] * x.shape[1], -1)[:, i]

        return plot_comparison(self.verdict, self.table, wanted, panel, self.hdi_prob)


def _lines(rows: pd.DataFrame) -> list[list[str]]:
    """One quantity's rows, side by side: a line for each state, or one for all the statistics."""

    def line(label: str, values: list[str], ess: float, r_hat: float, outcome: str) -> list[str]:
        mixing = ["" if np.isnan(x) else f"{x:.{digits}f}" for x, digits in ((ess, 0), (r_hat, 3))]
        return [label, *values, *[""] * (6 - len(values)), *mixing, outcome]

    records: list[Any] = list(rows.itertuples())
    if records[0].statistic.startswith("P("):
        return [
            line(
                f"P({r.quantity} = {r.statistic[2:]}",
                [number(r.exact), number(r.sampled)],
                *(r.ess, r.r_hat, r.outcome),
            )
            for r in records
        ]
    found = {r.statistic: (r.exact, r.sampled) for r in records}
    mean, sd, low, high = (
        found.get(key, (np.nan, np.nan)) for key in ("mean", "sd", "hdi_low", "hdi_high")
    )
    width = high[0] - low[0]
    values = [number(x, width) for x in (*mean, *sd)] + [
        "" if np.isnan(a) else f"[{number(a, width)}, {number(b, width)}]"
        for a, b in zip(low, high, strict=True)
    ]
    first = records[0]
    return [line(first.quantity, values, rows["ess"].min(), first.r_hat, first.outcome)]
