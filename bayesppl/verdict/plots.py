"""Plots of draws against exact distributions."""

from collections.abc import Callable, Sequence
from typing import Any

import numpy as np
from matplotlib.figure import Figure

from bayesppl.presentation import figures
from bayesppl.presentation.figures import EXACT, MUTED, OUTCOME_COLOURS, SAMPLED, label
from bayesppl.presentation.numbers import level

MOST_PANELS = 6


def plot_comparison(
    verdict: str,
    table: Any,
    quantities: Sequence[str],
    panel: Callable[[str], tuple[Any, Any]],
    prob: float,
) -> Figure:
    """`panel` gives a quantity's distribution and draws. Past six quantities, one panel is an overview."""
    many = len(quantities) > MOST_PANELS
    shown = quantities[: MOST_PANELS - many]
    with figures.panels(len(shown) + many, f"Verdict: {verdict}") as (figure, all_axes):
        if many:
            _overview(all_axes.pop(0), table[table["quantity"].isin(quantities)])
        legend: dict[str, Any] = {}
        for axes, quantity in zip(all_axes, shown, strict=True):
            dist, draws = panel(quantity)
            rows = table[table["quantity"] == quantity]
            if dist is None:  # a dependence, of which the worst statistic is all there is
                worst = rows.iloc[0]
                _bars(axes, [""], worst["exact"], worst["sampled"], worst["statistic"])
            elif hasattr(dist, "states"):
                _state_bars(axes, dist, draws)
            else:
                _densities(axes, dist, draws[np.isfinite(draws)], rows.set_index("statistic"), prob)
            outcome = rows["outcome"].iloc[0]
            axes.set_title(f"{label(quantity, 36)}: {outcome}", color=OUTCOME_COLOURS[outcome])
            handles, names = axes.get_legend_handles_labels()
            legend.update(zip(names, handles, strict=True))
        figure.legend(list(legend.values()), list(legend), loc="outside lower center", ncols=4)
    return figure


def _state_bars(axes: Any, dist: Any, draws: Any) -> None:
    sampled = np.array([np.mean(draws == code) for code in dist.codes or range(len(dist.states))])
    at = figures.top_states(np.maximum(dist.probs, sampled))
    _bars(axes, [dist.states[i] for i in at], dist.probs[at], sampled[at], "probability")


def _bars(axes: Any, names: Sequence[Any], exact: Any, sampled: Any, statistic: str) -> None:
    y = np.arange(len(names))
    axes.barh(y - 0.2, exact, 0.4, color=EXACT, label="exact")
    axes.barh(y + 0.2, sampled, 0.4, color=SAMPLED, label="sampled")
    axes.set_yticks(y, [label(name, 20) for name in names])
    axes.set_xlabel(label(statistic))
    axes.invert_yaxis()


def _densities(axes: Any, dist: Any, draws: Any, rows: Any, prob: float) -> None:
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
    if "hdi_low" in rows.index:
        for side, colour, depth in (("exact", EXACT, -0.05), ("sampled", SAMPLED, -0.11)):
            ends = rows.loc[["hdi_low", "hdi_high"], side]
            name = f"{side} {level(prob)} HDI"
            axes.plot(ends, [depth * top] * 2, "|-", color=colour, linewidth=2.5, label=name)
    axes.set_ylim(-0.16 * top, top)


def _overview(axes: Any, table: Any) -> None:
    """Each quantity's largest gap, as a share of the gap that would have been flagged."""
    gaps = (table["sampled"] - table["exact"]).abs() / table["detectable"]
    worst = table.assign(gap=gaps).groupby("quantity", sort=False)
    worst = worst.agg(gap=("gap", "max"), ess=("ess", "min"), outcome=("outcome", "first"))
    colours = [OUTCOME_COLOURS[outcome] for outcome in worst["outcome"]]
    axes.scatter(worst["ess"], worst["gap"].clip(upper=5), s=12, c=colours, alpha=0.7, linewidth=0)
    axes.axhline(1, color=MUTED, linestyle="--", linewidth=1)
    axes.set(xlabel="ESS", ylabel="largest gap ÷ detectable gap", xlim=(0, None), ylim=(0, None))
    axes.set_title(f"All {len(worst):,} quantities")
