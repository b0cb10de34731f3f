"""Plots of exact distributions."""

from collections.abc import Mapping, Sequence

import numpy as np
from matplotlib.axes import Axes
from matplotlib.figure import Figure

from bayesppl.core.inputs import Array
from bayesppl.distributions.discrete import Discrete, Marginal
from bayesppl.presentation.figures import EXACT, density, label, panels, span, top_states
from bayesppl.presentation.numbers import level, number

MOST_PANELS = 12
MOST_LINES = 40  # in a forest plot, before the labels are dropped


def plot_distributions(dists: Mapping[str, Marginal], prob: float) -> Figure:
    """A panel for each variable: bars for states, a forest for many elements, or a density."""
    shown = list(dists.items())[:MOST_PANELS]
    title = f"The first {len(shown)} of {len(dists):,} variables" if len(shown) < len(dists) else ""
    lines = max(dist.size if dist.size <= MOST_LINES else 14 for _, dist in shown)
    with panels(len(shown), title, max(2.5, 0.2 * lines + 0.8), 4.2) as (figure, all_axes):
        for axes, (name, dist) in zip(all_axes, shown, strict=True):
            if isinstance(dist, Discrete):
                _states(axes, name, dist)
            elif dist.shape:
                names = [element[1:-1] for element in dist.names("")]
                forest(axes, names, np.ravel(dist.mean()), *map(np.ravel, dist.hdi(prob)))
                axes.set_title(f"{label(name)}: mean and {level(prob)} HDI")
            else:
                low, high = dist.hdi(prob)
                if high > low:
                    density(axes, dist, span(dist), prob, EXACT)
                ends = f"[{number(low, high - low)}, {number(high, high - low)}]"
                axes.set_title(f"{label(name)}: {level(prob)} HDI {ends}")
    return figure


def _states(axes: Axes, name: str, dist: Discrete) -> None:
    axes.set_title(label(name))
    if dist.shape:
        image = axes.imshow(dist.probs.reshape(dist.size, -1), aspect="auto", cmap="Blues", vmin=0)
        axes.figure.colorbar(image, label="probability")
        axes.set(xlabel="state", ylabel="element")
    elif len(dist.states) > 12 and np.array(dist.states).dtype.kind in "iuf":
        axes.vlines(dist.states, 0, dist.probs, color=EXACT)
        axes.set_ylim(0, None)
        axes.set_ylabel("probability")
    else:
        at = top_states(dist.probs)
        bars = axes.barh(range(len(at)), dist.probs[at], color=EXACT)
        axes.bar_label(bars, [number(p) for p in dist.probs[at]], padding=3)
        axes.set_yticks(range(len(at)), [label(dist.states[i], 20) for i in at])
        axes.set(xlim=(0, 1.15), xticks=[0, 0.5, 1], xlabel="probability")
        axes.invert_yaxis()


def forest(axes: Axes, names: Sequence[str], centre: Array, low: Array, high: Array) -> Array:
    """An interval for each name. Returns the height of each line."""
    crowded = len(names) > MOST_LINES
    y = np.argsort(np.argsort(-centre)) if crowded else np.arange(len(names))
    width, size = (0.6, 1.5) if crowded else (2, 5)
    axes.hlines(y, low, high, color=EXACT, linewidth=width, alpha=0.6, rasterized=crowded)
    axes.plot(centre, y, "o", color=EXACT, markersize=size, rasterized=crowded)
    if crowded:
        axes.set(yticks=[], ylabel=f"{len(names):,}, in order of their means")
    else:
        axes.set_yticks(y, [label(name, 32) for name in names])
    margin = max(0.6, 0.02 * len(names))
    axes.set_ylim(len(names) - 1 + margin, -margin)
    axes.locator_params(axis="x", nbins=5)
    return y
