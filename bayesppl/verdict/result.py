"""The verdict, and how it shows itself."""

from collections.abc import Mapping
from dataclasses import dataclass, field
from importlib import metadata
from itertools import islice
from typing import TYPE_CHECKING, Any, NoReturn

import numpy as np

from bayesppl import __version__
from bayesppl.core.inputs import Array
from bayesppl.core.text import listing
from bayesppl.distributions.base import Distribution
from bayesppl.distributions.parts import Basis
from bayesppl.distributions.posterior import Posterior
from bayesppl.presentation.numbers import level, number
from bayesppl.presentation.tables import MOST_ROWS, Tabular, TextTable
from bayesppl.verdict.statistic import OF_DEPENDENCE, Statistic

if TYPE_CHECKING:
    import pandas as pd
    from matplotlib.figure import Figure

OUTCOMES = ("disagree", "inconclusive", "consistent", "agree")  # the worst first
MOST_FINDINGS = 8


def reference_name(posterior: Posterior) -> str:
    """What its values are called. Those of importance sampling are never called exact."""
    bases = {part.basis for part in posterior.parts}
    return "exact" if bases == {Basis.EXACT} else "reference"


@dataclass(frozen=True, eq=False, repr=False)
class Validation(Tabular):
    """ArviZ's summaries of some draws beside the exact values, as `validate` returns them.

    It prints as a table. It has no truth value, so that "inconclusive" cannot pass for success.

    Attributes
    ----------
    verdict : {"agree", "consistent", "inconclusive", "disagree"}
        "agree" says that every free variable passed every check, on chains that mixed.
        "consistent" says the same where some had no reference, and so passed only identities,
        which cannot see a mode that no chain visited.
    basis : dict
        What each variable was checked against: "exact", "importance sampling" or "identities".
    table : DataFrame
        A row for each `quantity` and `statistic`, the worst quantity first: its `exact` and
        `sampled` values, `mc_error`, `ess`, `r_hat`, `p_value` and `outcome`, and the smallest
        error that was `detectable`.
    findings : tuple of str
        What did not agree, in words.
    unchecked : dict
        What was not checked, and why.
    tests : int
        The number of tests that share `alpha`.
    alpha : float
        The chance that a correct sampler is called wrong, over all the tests.
    hdi_prob : float
        The probability in the HDIs that were compared.
    divergences : int
        How often the sampler diverged. With any, the verdict is not "agree".
    posterior : Posterior
        The reference. Its `unsolved` says why a variable has none.
    draws : dict of arrays
        The draws as checked: shaped (chain, draw, ...), in the order of the posterior's labels.
    idata : ArviZ data, path or mapping
        The draws as they were given or sampled.
    run : dict
        What the sampler recorded of itself.
    note : str
        How the draws were rearranged, if they were.

    Examples
    --------
    >>> import bayesppl as bp
    >>> draws = {"theta": bp.Beta(28, 26).rvs((4, 1000), rng=0)}  # it should be Beta(28, 22)
    >>> check = bp.BetaBinomial(8, 10, prior=(20, 20)).validate(draws)
    >>> check.verdict
    'disagree'
    >>> check.findings
    ('theta: sampled mean 0.5... is ... Monte Carlo errors below the exact 0.560.',)
    """

    verdict: str
    table: "pd.DataFrame"
    findings: tuple[str, ...]
    unchecked: Mapping[str, str]
    tests: int
    alpha: float
    hdi_prob: float
    divergences: int
    posterior: Posterior
    draws: Mapping[str, Array]
    idata: Any  # whatever the user gave, to be used as that
    run: Mapping[str, Any]
    note: str = ""
    basis: Mapping[str, str] = field(default_factory=dict)
    layouts: Mapping[str, Distribution] = field(default_factory=dict)  # of those with no reference

    def __bool__(self) -> NoReturn:
        raise TypeError(
            'A Validation has no truth value, since "inconclusive" is neither. '
            'Test check.verdict == "agree", or call bayesppl.testing.assert_agrees.'
        )

    @property
    def random_seed(self) -> int | None:
        """The seed that repeats the run, if the draws record one."""
        seed = self.run.get("random_seed")
        return None if seed is None else int(seed)

    @property
    def versions(self) -> dict[str, str]:
        """The installed versions of bayesppl, PyMC, ArviZ, nutpie and NumPy."""
        libraries = ("pymc", "arviz", "nutpie", "numpy")
        return {"bayesppl": __version__} | {x: metadata.version(x) for x in libraries}

    @property
    def reference_name(self) -> str:
        """What the reference's values are called: "exact" only if all of them are."""
        return reference_name(self.posterior)

    def as_table(self, most_rows: int = MOST_ROWS) -> TextTable:
        """What it prints: up to `most_rows` lines, one for each element or state."""
        kinds = self.table["statistic"].map(lambda label: Statistic.parse(label)[0])
        shown = self.table.assign(kind=kinds)[~kinds.isin(OF_DEPENDENCE)]
        first = shown[shown["quantity"].isin(shown["quantity"].unique()[:most_rows])]
        lines = (line for _, rows in first.groupby("quantity", sort=False) for line in _lines(rows))
        rows = list(islice(lines, most_rows))
        states = shown["kind"] == Statistic.STATE
        total = states.sum() + shown["quantity"][~states].nunique()
        interval = f"{level(self.hdi_prob)} HDI"
        ours = self.reference_name
        header = ["", ours, "sampled", f"{ours} sd", "sampled sd", f"{ours} {interval}"]
        header += [f"sampled {interval}", "ESS", "R-hat", "outcome"]
        if not states.all():
            header[1:3] = [f"{ours} mean", "sampled mean"]
        used = [i for i in range(len(header)) if not i or any(row[i] for row in rows)]
        header, *rows = ([row[i] for i in used] for row in (header, *rows))
        return TextTable(f"Verdict: {self.verdict}", header, rows, self._notes(), total - len(rows))

    def _notes(self) -> list[str]:
        notes = list(self.findings[:MOST_FINDINGS])
        if len(self.findings) > MOST_FINDINGS:
            notes.append(f"… and {len(self.findings) - MOST_FINDINGS:,} more, in .findings.")
        reasons: dict[str, list[str]] = {}
        for what, reason in self.unchecked.items():
            reasons.setdefault(reason.rstrip("."), []).append(what)
        notes += [f"Not checked: {listing(whats, 4)} ({why})." for why, whats in reasons.items()]
        if self.posterior.parts:
            method, prior = self.posterior.method, self.posterior.prior
            notes += [
                f"{self.reference_name.title()}: {method}. Prior: {prior}.",
                *self.posterior.notes,
            ]
        if self.layouts:
            notes.append(
                f"Identities alone, which cannot see an unvisited mode: {listing(self.layouts)}."
            )
        if not self.posterior.parts and not self.draws:
            return notes
        notes += filter(None, [self.note])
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
        """The exact distributions over the draws.

        Parameters
        ----------
        *quantities : str
            Variables, or elements such as "theta[control]". By default all, the worst first. Past
            six, the figure holds an overview and the first five.
        """
        from bayesppl.verdict.plots import plot_validation

        title, prob, name = f"Verdict: {self.verdict}", self.hdi_prob, self.reference_name
        dists = {x: self.layouts.get(x) or self.posterior[x] for x in self.draws}
        return plot_validation(title, self.table, dists, self.draws, quantities, prob, name)


def _lines(rows: "pd.DataFrame") -> list[list[str]]:
    """One quantity's rows, side by side: a line for each state, or one for all the statistics."""

    def line(label: str, values: list[str], ess: float, r_hat: float, outcome: str) -> list[str]:
        mixing = ["" if np.isnan(x) else f"{x:.{digits}f}" for x, digits in ((ess, 0), (r_hat, 3))]
        return [label, *values, *[""] * (6 - len(values)), *mixing, outcome]

    first, *_ = records = list(rows.itertuples())
    if first.kind == Statistic.STATE:
        labels = (f"P({r.quantity} = {Statistic.parse(r.statistic)[1]})" for r in records)
        return [
            line(label, [number(r.exact), number(r.sampled)], r.ess, r.r_hat, r.outcome)
            for label, r in zip(labels, records, strict=True)
        ]
    pairs = {r.kind: (r.exact, r.sampled) for r in records}
    shown = Statistic.MEAN, Statistic.SD, Statistic.HDI_LOW, Statistic.HDI_HIGH
    mean, sd, low, high = (pairs.get(kind, (np.nan, np.nan)) for kind in shown)
    width = high[1] - low[1] if np.isnan(high[0]) else high[0] - low[0]
    values = [number(x, width) for x in (*mean, *sd)] + [
        "" if np.isnan(a) else f"[{number(a, width)}, {number(b, width)}]"
        for a, b in zip(low, high, strict=True)
    ]
    return [line(first.quantity, values, rows["ess"].min(), first.r_hat, first.outcome)]
