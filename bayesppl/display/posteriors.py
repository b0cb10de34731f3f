"""Plots of exact laws."""

from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np
from matplotlib.figure import Figure

from bayesppl.display.figures import EXACT, MUTED, SAMPLED, density, label, panels, span, top_states
from bayesppl.display.numbers import level, number

MOST_PANELS = 12
MOST_LINES = 40  # in a forest plot, before the labels are dropped


def plot_laws(laws: Mapping[str, Any], prob: float) -> Figure:
    shown = list(laws.items())[:MOST_PANELS]
    title = f"The first {len(shown)} of {len(laws):,} variables" if len(shown) < len(laws) else ""
    lines = max(law.size if law.size <= MOST_LINES else 14 for _, law in shown)
    with panels(len(shown), title, max(2.5, 0.2 * lines + 0.8), 4.2) as (figure, all_axes):
        for axes, (name, law) in zip(all_axes, shown, strict=True):
            if hasattr(law, "states"):
                _states(axes, name, law)
            elif law.shape:
                names = [element[len(name) + 1 : -1] for element in law.names(name)]
                forest(axes, names, np.ravel(law.mean()), *map(np.ravel, law.hdi(prob)))
                axes.set_title(f"{label(name)}: mean and {level(prob)} HDI")
            else:
                low, high = law.hdi(prob)
                if high > low:
                    density(axes, law, span(law), prob, EXACT)
                ends = f"[{number(low, high - low)}, {number(high, high - low)}]"
                axes.set_title(f"{label(name)}: {level(prob)} HDI {ends}")
    return figure


def _states(axes: Any, name: str, law: Any) -> None:
    axes.set_title(label(name))
    if law.shape:
        image = axes.imshow(law.probs.reshape(law.size, -1), aspect="auto", cmap="Blues", vmin=0)
        axes.figure.colorbar(image, label="probability")
        axes.set(xlabel="state", ylabel="element")
    elif len(law.states) > 12 and np.array(law.states).dtype.kind in "iuf":
        axes.vlines(law.states, 0, law.probs, color=EXACT)
        axes.set_ylim(0, None)
        axes.set_ylabel("probability")
    else:
        at = top_states(law.probs)
        bars = axes.barh(range(len(at)), law.probs[at], color=EXACT)
        axes.bar_label(bars, [number(p) for p in law.probs[at]], padding=3)
        axes.set_yticks(range(len(at)), [label(law.states[i], 20) for i in at])
        axes.set(xlim=(0, 1.15), xticks=[0, 0.5, 1], xlabel="probability")
        axes.invert_yaxis()


def forest(axes: Any, names: Sequence[str], centre: Any, low: Any, high: Any) -> Any:
    """An interval for each name. Returns the height of each line."""
    crowded = len(names) > MOST_LINES
    y = np.argsort(np.argsort(-centre)) if crowded else np.arange(len(names))
    style = {"color": EXACT, "rasterized": crowded}
    axes.hlines(y, low, high, linewidth=0.6 if crowded else 2, alpha=0.6, **style)
    axes.plot(centre, y, "o", markersize=1.5 if crowded else 5, **style)
    if crowded:
        axes.set(yticks=[], ylabel=f"{len(names):,}, in order of their means")
    else:
        axes.set_yticks(y, [label(name, 32) for name in names])
    margin = max(0.6, 0.02 * len(names))
    axes.set_ylim(len(names) - 1 + margin, -margin)
    axes.locator_params(axis="x", nbins=5)
    return y


def plot_weights(weights: Sequence[tuple[Any, float]], favoured: Any, against: Any) -> Figure:
    names, values = zip(*weights, strict=True)
    with panels(1, height=0.28 * len(names) + 0.8) as (figure, (axes,)):
        bars = axes.barh(
            range(len(names)), values, color=[EXACT if x > 0 else SAMPLED for x in values]
        )
        axes.bar_label(bars, [f"{x:+.2f}" for x in values], padding=3)
        axes.set_yticks(range(len(names)), [label(name, 32) for name in names])
        axes.axvline(0, color=MUTED, linewidth=1)
        axes.invert_yaxis()
        axes.use_sticky_edges = False
        axes.margins(x=0.15)
        axes.set_title(f"Weight of evidence for {label(favoured, 24)} against {label(against, 24)}")
        axes.set_xlabel("log odds")
    return figure
