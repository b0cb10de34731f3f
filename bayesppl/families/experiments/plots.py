"""The plot of an experiment's arms."""

from collections.abc import Hashable

from matplotlib.figure import Figure

from bayesppl.distributions.base import Continuous
from bayesppl.distributions.plots import MOST_LINES, forest
from bayesppl.families.experiments.arms import Rope
from bayesppl.families.experiments.content import arm_name
from bayesppl.presentation.figures import EXACT, MUTED, SAMPLED, density, label, panels, span
from bayesppl.presentation.numbers import level

ARM_COLOURS = (EXACT, SAMPLED, "#009E73", "#CC79A7", "#D55E00")


def plot_arms(
    rates: Continuous, lifts: Continuous | None, control: Hashable, rope: Rope | None, prob: float
) -> Figure:
    """A panel of the rates and one of the lifts: densities for a few arms, a forest for more."""
    few = rates.size <= len(ARM_COLOURS)
    height = 3 if few else 0.22 * min(rates.size, MOST_LINES) + 1.2
    colours = dict(zip(rates.coords["group"], ARM_COLOURS, strict=False))
    shown = {"Rate": rates} | ({f"Lift over {label(control, 24)}": lifts} if lifts else {})
    with panels(len(shown), height=height, width=4.4) as (figure, all_axes):
        for axes, (title, dists) in zip(all_axes, shown.items(), strict=True):
            groups = dists.coords["group"]
            names = list(map(arm_name, groups))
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
