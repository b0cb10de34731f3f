"""Plots of rates: an update, a sequence of them, pooling, and arms."""

from collections.abc import Sequence
from typing import Any

import matplotlib as mpl
import numpy as np
from matplotlib.figure import Figure

from bayesppl.distributions.plots import MOST_LINES, forest
from bayesppl.presentation.figures import (
    EXACT,
    MUTED,
    SAMPLED,
    density,
    fit_height,
    heights,
    panels,
    span,
)
from bayesppl.presentation.numbers import level, number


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
        fit_height(axes, (heights(dist, x) for dist in (posterior, likelihood or posterior)), 1.2)
        ends = f"[{number(low, high - low)}, {number(high, high - low)}]"
        axes.set(xlabel=name, title=f"{level(prob)} HDI {ends}")
        axes.legend()
    return figure


def plot_sequence(name: str, unit: str, amounts: Any, dists: Sequence[Any], prob: float) -> Figure:
    low, high = np.transpose([dist.hdi(prob) for dist in dists])
    x = np.linspace(low[len(dists) > 2 :].min(), high[len(dists) > 2 :].max(), 400)
    x = np.union1d(x[1:-1], span(dists[-1]))
    with panels(2, height=3, width=4.2) as (figure, (left, right)):
        for dist, shade in zip(dists, np.linspace(1, 0.3, len(dists))[::-1], strict=True):
            density(
                left, dist, x, prob if dist is dists[-1] else None, mpl.colormaps["Blues"](shade)
            )
        left.set(xlabel=name, title="After each update, the latest darkest")
        fit_height(left, (heights(dist, x) for dist in dists[-3:]), 1.1)
        right.fill_between(np.ravel(amounts), low, high, color=EXACT, alpha=0.2, linewidth=0)
        right.plot(amounts, [dist.mean() for dist in dists], "o-", color=EXACT, markersize=3)
        right.set(xlabel=f"{unit} so far", ylabel=name, title=f"Mean and {level(prob)} HDI")
    return figure


def plot_shrinkage(
    names: Sequence[Any], successes: Any, trials: Any, dist: Any, centre: float, prob: float
) -> Figure:
    raw, few = successes / np.where(trials, trials, np.nan), len(names) <= MOST_LINES
    with panels(1, height=max(3.2, 0.22 * len(names) * few + 1)) as (figure, (axes,)):
        style = {"label": "population mean", "color": MUTED, "linestyle": "--", "linewidth": 1}
        if few:
            y = forest(axes, names, dist.mean(), *dist.hdi(prob))
            axes.plot([], "o-", color=EXACT, label=f"pooled, with {level(prob)} HDI")
            axes.plot(raw, y, "x", color=SAMPLED, label="on its own")
            axes.axvline(centre, **style)
            axes.set_xlabel("rate")
        else:
            dots = {"s": max(2, 2000 / max(len(names), 100)), "linewidth": 0, "rasterized": True}
            axes.vlines(
                trials, raw, dist.mean(), color=MUTED, alpha=0.2, linewidth=0.6, rasterized=True
            )
            axes.scatter(trials, raw, color=SAMPLED, label="on its own", **dots)
            axes.scatter(trials, dist.mean(), color=EXACT, label="pooled", **dots)
            axes.axhline(centre, **style)
            wide = trials.max() > 30 * max(trials.min(), 1)
            axes.set(xscale="log" if wide else "linear", xlabel="trials", ylabel="rate")
        axes.set_title("Small groups move furthest towards the population mean")
        figure.legend(loc="outside lower center", ncols=3)
    return figure
