"""Plots of rates: an update, a sequence of them, pooling, and arms."""

from collections.abc import Sequence
from typing import Any

import matplotlib as mpl
import numpy as np
from matplotlib.figure import Figure

from bayesppl.display.figures import (
    EXACT,
    MUTED,
    SAMPLED,
    density,
    fit_height,
    heights,
    label,
    panels,
    span,
)
from bayesppl.display.numbers import level, number
from bayesppl.display.posteriors import MOST_LINES, forest

ARM_COLOURS = (EXACT, SAMPLED, "#009E73", "#CC79A7", "#D55E00")


def plot_update(name: str, prior: Any, likelihood: Any, posterior: Any, prob: float) -> Figure:
    x = span(posterior, *(likelihood.hdi(0.99) if likelihood else ()))
    low, high = posterior.hdi(prob)
    with panels(1, height=3.2) as (figure, (axes,)):
        density(axes, posterior, x, prob, EXACT, "posterior")
        axes.plot(x, heights(prior, x), "--", color=MUTED, label="prior")
        if likelihood:
            axes.plot(
                x,
                heights(likelihood, x),
                ":",
                color=SAMPLED,
                linewidth=2,
                label="likelihood, scaled",
            )
        fit_height(axes, (heights(law, x) for law in (posterior, likelihood or posterior)), 1.2)
        ends = f"[{number(low, high - low)}, {number(high, high - low)}]"
        axes.set(xlabel=name, title=f"{level(prob)} HDI {ends}")
        axes.legend()
    return figure


def plot_sequence(name: str, unit: str, amounts: Any, laws: Sequence[Any], prob: float) -> Figure:
    low, high = np.transpose([law.hdi(prob) for law in laws])
    x = np.linspace(low[len(laws) > 2 :].min(), high[len(laws) > 2 :].max(), 400)
    x = np.union1d(x[1:-1], span(laws[-1]))
    with panels(2, height=3, width=4.2) as (figure, (left, right)):
        for law, shade in zip(laws, np.linspace(1, 0.3, len(laws))[::-1], strict=True):
            density(left, law, x, prob if law is laws[-1] else None, mpl.colormaps["Blues"](shade))
        left.set(xlabel=name, title="After each update, the latest darkest")
        fit_height(left, (heights(law, x) for law in laws[-3:]), 1.1)
        right.fill_between(np.ravel(amounts), low, high, color=EXACT, alpha=0.2, linewidth=0)
        right.plot(amounts, [law.mean() for law in laws], "o-", color=EXACT, markersize=3)
        right.set(xlabel=f"{unit} so far", ylabel=name, title=f"Mean and {level(prob)} HDI")
    return figure


def plot_shrinkage(
    names: Sequence[Any], successes: Any, trials: Any, law: Any, centre: float, prob: float
) -> Figure:
    raw, few = successes / np.where(trials, trials, np.nan), len(names) <= MOST_LINES
    with panels(1, height=max(3.2, 0.22 * len(names) * few + 1)) as (figure, (axes,)):
        style = {"label": "population mean", "color": MUTED, "linestyle": "--", "linewidth": 1}
        if few:
            y = forest(axes, names, law.mean(), *law.hdi(prob))
            axes.plot([], "o-", color=EXACT, label=f"pooled, with {level(prob)} HDI")
            axes.plot(raw, y, "x", color=SAMPLED, label="on its own")
            axes.axvline(centre, **style)
            axes.set_xlabel("rate")
        else:
            dots = {"s": max(2, 2000 / max(len(names), 100)), "linewidth": 0, "rasterized": True}
            axes.vlines(
                trials, raw, law.mean(), color=MUTED, alpha=0.2, linewidth=0.6, rasterized=True
            )
            axes.scatter(trials, raw, color=SAMPLED, label="on its own", **dots)
            axes.scatter(trials, law.mean(), color=EXACT, label="pooled", **dots)
            axes.axhline(centre, **style)
            wide = trials.max() > 30 * max(trials.min(), 1)
            axes.set(xscale="log" if wide else "linear", xlabel="trials", ylabel="rate")
        axes.set_title("Small groups move furthest towards the population mean")
        figure.legend(loc="outside lower center", ncols=3)
    return figure


def plot_arms(rates: Any, lifts: Any, control: Any, rope: Any, prob: float) -> Figure:
    few = rates.size <= len(ARM_COLOURS)
    height = 3 if few else 0.22 * min(rates.size, MOST_LINES) + 1.2
    colours = dict(zip(rates.coords["group"], ARM_COLOURS, strict=False))
    with panels(1 + bool(lifts), height=height, width=4.4) as (figure, all_axes):
        titles = ("Rate", f"Lift over {label(control, 24)}")
        for axes, laws, title in zip(all_axes, (rates, lifts), titles, strict=False):
            groups = laws.coords["group"]
            names = [", ".join(map(str, x)) if isinstance(x, tuple) else x for x in groups]
            if few:
                for i, group in enumerate(groups):
                    density(axes, laws.take(i), span(laws.take(i)), prob, colours[group])
                axes.legend(axes.lines, [label(name, 24) for name in names])
                axes.set_ylim(0, None)
            else:
                forest(axes, names, laws.mean(), *laws.hdi(prob))
            axes.set_title(f"{title}, with {level(prob)} HDI")
        if lifts:
            all_axes[1].axvline(0, color=MUTED, linewidth=1)
            if rope:
                all_axes[1].axvspan(*rope, color=MUTED, alpha=0.15, linewidth=0)
    return figure
