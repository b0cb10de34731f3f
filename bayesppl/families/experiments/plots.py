"""The plot of an experiment's arms."""

from typing import Any

from matplotlib.figure import Figure

from bayesppl.distributions.plots import MOST_LINES, forest
from bayesppl.presentation.figures import EXACT, MUTED, SAMPLED, density, label, panels, span
from bayesppl.presentation.numbers import level

ARM_COLOURS = (EXACT, SAMPLED, "#009E73", "#CC79A7", "#D55E00")


def plot_arms(rates: Any, lifts: Any, control: Any, rope: Any, prob: float) -> Figure:
    few = rates.size <= len(ARM_COLOURS)
    height = 3 if few else 0.22 * min(rates.size, MOST_LINES) + 1.2
    colours = dict(zip(rates.coords["group"], ARM_COLOURS, strict=False))
    with panels(1 + bool(lifts), height=height, width=4.4) as (figure, all_axes):
        titles = ("Rate", f"Lift over {label(control, 24)}")
        for axes, dists, title in zip(all_axes, (rates, lifts), titles, strict=False):
            groups = dists.coords["group"]
            names = [", ".join(map(str, x)) if isinstance(x, tuple) else x for x in groups]
            if few:
                for i, group in enumerate(groups):
                    density(axes, dists.take(i), span(dists.take(i)), prob, colours[group])
                axes.legend(axes.lines, [label(name, 24) for name in names])
                axes.set_ylim(0, None)
            else:
                forest(axes, names, dists.mean(), *dists.hdi(prob))
            axes.set_title(f"{title}, with {level(prob)} HDI")
        if lifts:
            all_axes[1].axvline(0, color=MUTED, linewidth=1)
            if rope:
                all_axes[1].axvspan(*rope, color=MUTED, alpha=0.15, linewidth=0)
    return figure
