"""Plots of rates: one update, a sequence of updates, and pooling."""

from collections.abc import Hashable, Sequence

import matplotlib as mpl
import numpy as np
from matplotlib.figure import Figure

from bayesppl.core.inputs import Array
from bayesppl.distributions.base import Continuous
from bayesppl.distributions.plots import MOST_LINES, forest
from bayesppl.distributions.posterior import Posterior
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


def plot_update(
    name: str, prior: Continuous, likelihood: Continuous | None, posterior: Continuous, prob: float
) -> Figure:
    """The three densities of the variable `name`."""
    x = span(posterior, *(likelihood.hdi(0.99) if likelihood else ()))
    low, high = posterior.hdi(prob)
    with panels(1, height=3.2) as (figure, (axes,)):
        density(axes, posterior, x, prob, EXACT, "posterior")
        axes.plot(x, heights(prior, x), "--", color=MUTED, label="prior")
        if likelihood:
            scaled = heights(likelihood, x)
            axes.plot(x, scaled, ":", color=SAMPLED, linewidth=2, label="likelihood, scaled")
        fit_height(axes, (heights(dist, x) for dist in (posterior, likelihood or posterior)), 1.2)
        ends = f"[{number(low, high - low)}, {number(high, high - low)}]"
        axes.set(xlabel=name, title=f"{level(prob)} HDI {ends}")
        axes.legend()
    return figure


def plot_sequence(
    name: str, unit: str, amounts: Sequence[Array], dists: Sequence[Continuous], prob: float
) -> Figure:
    """The posteriors of `name` after these `amounts` of trials or exposure."""
    low, high = np.transpose([dist.hdi(prob) for dist in dists])
    first = int(len(dists) > 2)  # the first is often far wider than the rest
    x = np.union1d(np.linspace(low[first:].min(), high[first:].max(), 400)[1:-1], span(dists[-1]))
    colours = map(mpl.colormaps["Blues"], np.linspace(1, 0.3, len(dists))[::-1])
    with panels(2, height=3, width=4.2) as (figure, (left, right)):
        for dist, colour in zip(dists, colours, strict=True):
            density(left, dist, x, prob if dist is dists[-1] else None, colour)
        left.set(xlabel=name, title="After each update, the latest darkest")
        fit_height(left, (heights(dist, x) for dist in dists[-3:]), 1.1)
        right.fill_between(np.ravel(amounts), low, high, color=EXACT, alpha=0.2, linewidth=0)
        right.plot(amounts, [dist.mean() for dist in dists], "o-", color=EXACT, markersize=3)
        right.set(xlabel=f"{unit} so far", ylabel=name, title=f"Mean and {level(prob)} HDI")
    return figure


def plot_shrinkage(
    names: Sequence[Hashable], successes: Array, trials: Array, posterior: Posterior, prob: float
) -> Figure:
    """Each group's raw and pooled rate: by name for a few groups, against the trials for many."""
    raw, few = successes / np.where(trials, trials, np.nan), len(names) <= MOST_LINES
    pooled, centre = posterior["theta"].mean(), posterior["population_mean"].mean()
    with panels(1, height=max(3.2, 0.22 * len(names) * few + 1)) as (figure, (axes,)):
        if few:
            y = forest(axes, list(map(str, names)), pooled, *posterior["theta"].hdi(prob))
            axes.plot([], "o-", color=EXACT, label=f"pooled, with {level(prob)} HDI")
            axes.plot(raw, y, "x", color=SAMPLED, label="on its own")
            axes.set_xlabel("rate")
        else:
            size = max(2, 2000 / max(len(names), 100))
            axes.vlines(trials, raw, pooled, color=MUTED, alpha=0.2, linewidth=0.6, rasterized=True)
            for y, colour, text in ((raw, SAMPLED, "on its own"), (pooled, EXACT, "pooled")):
                axes.scatter(trials, y, size, color=colour, label=text, lw=0, rasterized=True)
            wide = trials.max() > 30 * max(trials.min(), 1)
            axes.set(xscale="log" if wide else "linear", xlabel="trials", ylabel="rate")
        line = axes.axvline if few else axes.axhline
        line(centre, label="population mean", color=MUTED, linestyle="--", linewidth=1)
        axes.set_title("Small groups move furthest towards the population mean")
        figure.legend(loc="outside lower center", ncols=3)
    return figure
