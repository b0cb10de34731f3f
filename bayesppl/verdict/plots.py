"""Plots of draws against exact distributions."""

from collections.abc import Hashable, Mapping, Sequence

import numpy as np
import pandas as pd
from matplotlib.artist import Artist
from matplotlib.axes import Axes
from matplotlib.figure import Figure

from bayesppl.core.errors import unknown
from bayesppl.core.inputs import Array
from bayesppl.distributions.base import Continuous, Distribution
from bayesppl.distributions.discrete import Discrete
from bayesppl.distributions.parts import Draws, Element
from bayesppl.presentation import figures
from bayesppl.presentation.figures import EXACT, MUTED, OUTCOME_COLOURS, SAMPLED, label
from bayesppl.presentation.numbers import level
from bayesppl.verdict.statistic import Statistic

MOST_PANELS = 6


def _chosen(
    table: pd.DataFrame, elements: Mapping[str, Element], asked: Sequence[str]
) -> list[str]:
    """The elements asked for; or all, with any dependence that failed, the worst first."""
    known = {*elements, *(variable for variable, _ in elements.values())}
    if strays := [name for name in asked if name not in known]:
        raise unknown("quantity", strays[0], elements)
    if asked:
        return [name for name, (variable, _) in elements.items() if {name, variable} & {*asked}]
    worst = table.drop_duplicates("quantity").set_index("quantity")
    failed = worst.index[~worst["outcome"].isin(["agree", "consistent"]) & worst["exact"].notna()]
    return [name for name in worst.index if name in elements or name in failed]


def plot_validation(
    title: str,
    table: pd.DataFrame,
    dists: Mapping[str, Distribution],
    draws: Draws,
    asked: Sequence[str],
    prob: float,
    reference_name: str,
) -> Figure:
    """A panel for each quantity. Past six quantities, the first panel is an overview."""
    elements = {x: (name, i) for name in draws for i, x in enumerate(dists[name].names(name))}
    quantities = _chosen(table, elements, asked)
    many = len(quantities) > MOST_PANELS
    shown = quantities[: MOST_PANELS - many]
    with figures.panels(len(shown) + many, title) as (figure, all_axes):
        if many:
            _overview(all_axes.pop(0), table[table["quantity"].isin(quantities)])
        legend: dict[str, Artist] = {}
        for axes, quantity in zip(all_axes, shown, strict=True):
            rows = table[table["quantity"] == quantity]
            if quantity in elements:
                name, i = elements[quantity]
                dist, values = dists[name], draws[name].reshape(-1, dists[name].size)[:, i]
                if isinstance(dist, Discrete):
                    _state_bars(axes, dist.take(i), values)
                elif isinstance(dist, Continuous):
                    _densities(axes, dist.take(i), values[np.isfinite(values)], rows, prob)
                else:  # it has no reference
                    span = np.quantile(values, [0.002, 0.998])
                    axes.hist(
                        values, 40, range=tuple(span), color=SAMPLED, alpha=0.5, label="sampled"
                    )
            else:  # a dependence, of which the worst statistic is all there is
                _bars(axes, [""], *rows.iloc[0][["exact", "sampled", "statistic"]])
            outcome = rows["outcome"].iloc[0]
            axes.set_title(f"{label(quantity, 36)}: {outcome}", color=OUTCOME_COLOURS[outcome])
            handles, names = axes.get_legend_handles_labels()
            names = [text.replace("exact", reference_name) for text in names]
            legend.update(zip(names, handles, strict=True))
        figure.legend(list(legend.values()), list(legend), loc="outside lower center", ncols=4)
    return figure


def _state_bars(axes: Axes, dist: Discrete, draws: Array) -> None:
    sampled = np.array([np.mean(draws == code) for code in dist.state_codes])
    at = figures.top_states(np.maximum(dist.probs, sampled))
    _bars(axes, [dist.states[i] for i in at], dist.probs[at], sampled[at], "probability")


def _bars(axes: Axes, names: Sequence[Hashable], exact: Array, sampled: Array, what: str) -> None:
    y = np.arange(len(names))
    axes.barh(y - 0.2, exact, 0.4, color=EXACT, label="exact")
    axes.barh(y + 0.2, sampled, 0.4, color=SAMPLED, label="sampled")
    axes.set_yticks(y, [label(name, 20) for name in names])
    axes.set_xlabel(label(what))
    axes.invert_yaxis()


def _densities(axes: Axes, dist: Continuous, draws: Array, rows: pd.DataFrame, prob: float) -> None:
    if not len(draws) or dist.var() == 0:
        axes.hist(draws, 40, color=SAMPLED, alpha=0.6, label="sampled")
        axes.axvline(dist.mean(), color=EXACT, label="exact")
        return
    x = figures.span(dist, *np.quantile(draws, [0.02, 0.98]))
    counts, edges = np.histogram(draws, np.linspace(x[0], x[-1], 46))
    heights = counts / len(draws) / np.diff(edges)
    axes.stairs(heights, edges, fill=True, color=SAMPLED, alpha=0.5, label="sampled")
    figures.density(axes, dist, x, None, EXACT, "exact")
    top = 1.1 * max(heights.max(), np.quantile(dist.pdf(x), 0.98))
    ends = rows[rows["statistic"].isin([Statistic.HDI_LOW, Statistic.HDI_HIGH])]
    if len(ends):
        for side, colour, depth in (("exact", EXACT, -0.05), ("sampled", SAMPLED, -0.11)):
            name = f"{side} {level(prob)} HDI"
            axes.plot(ends[side], [depth * top] * 2, "|-", color=colour, linewidth=2.5, label=name)
    axes.set_ylim(-0.16 * top, top)


def _overview(axes: Axes, table: pd.DataFrame) -> None:
    """Each quantity's largest gap, as a share of the gap that would have been flagged."""
    gaps = (table["sampled"] - table["exact"]).abs() / table["detectable"]
    worst = table.assign(gap=gaps).groupby("quantity", sort=False)
    worst = worst.agg(gap=("gap", "max"), ess=("ess", "min"), outcome=("outcome", "first"))
    colours = [OUTCOME_COLOURS[outcome] for outcome in worst["outcome"]]
    axes.scatter(worst["ess"], worst["gap"].clip(upper=5), s=12, c=colours, alpha=0.7, linewidth=0)
    axes.axhline(1, color=MUTED, linestyle="--", linewidth=1)
    axes.set(xlabel="ESS", ylabel="largest gap ÷ detectable gap", xlim=(0, None), ylim=(0, None))
    axes.set_title(f"All {len(worst):,} quantities")
