"""What all plots share. Figures are made without pyplot, so no global state is touched."""

import io
import math
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from typing import Any

import matplotlib as mpl
import numpy as np
from matplotlib.figure import Figure

from bayesppl.presentation.tables import plain_text

EXACT, SAMPLED, MUTED = "#0072B2", "#E69F00", "#777777"  # safe for colour-blind readers
OUTCOME_COLOURS = {"agree": "#009E73", "inconclusive": "#E69F00", "disagree": "#D55E00"}
WIDEST = 1e300  # of an axis, whose ticks Matplotlib finds by arithmetic that must not overflow
_STYLE: Any = {
    "axes.spines.top": False,
    "axes.spines.right": False,
    "axes.titlesize": 10,
    "axes.titlelocation": "left",
    "axes.formatter.useoffset": False,
    "font.size": 9,
    "legend.frameon": False,
    "text.usetex": False,
    "text.parse_math": True,
}


class Plot(Figure):
    """A figure that shows itself in a notebook."""

    def _repr_png_(self) -> bytes:
        image = io.BytesIO()
        self.savefig(image, format="png", dpi=100)
        return image.getvalue()


def label(text: object, most: int = 48) -> str:
    """A user's text, cut to length and kept from being read as mathematics."""
    text = plain_text(str(text))
    return (text if len(text) <= most else text[: most - 1] + "…").replace("$", r"\$")


@contextmanager
def panels(
    count: int, title: str = "", height: float = 2.7, width: float = 3.6, across: int = 3
) -> Iterator[tuple[Figure, list[Any]]]:
    columns = min(max(count, 1), 2 if count == 4 and across > 1 else across)
    rows = math.ceil(max(count, 1) / columns)
    with mpl.rc_context(_STYLE):
        size = (max(width * columns, 6.4), height * rows + 0.4)
        figure = Plot(figsize=size, layout="constrained")
        if title:
            figure.suptitle(title, x=0.01, ha="left", fontweight="bold")
        yield figure, [figure.add_subplot(rows, columns, i + 1) for i in range(count)]


def span(dist: Any, *also: float) -> Any:
    """Points that cover nearly all of a distribution, but not all of a heavy tail."""
    (low, high), (near, far) = np.clip([dist.hdi(0.999), dist.hdi(0.95)], -WIDEST, WIDEST)
    low, high = max(low, near - (far - near)), min(high, far + (far - near))
    return np.linspace(min(low, *also, low), max(high, *also, high), 402)[1:-1]


def heights(dist: Any, x: Any) -> Any:
    """The density, with a break where it is too high to draw."""
    found = dist.pdf(x)
    return np.where(found < WIDEST, found, np.nan)


def fit_height(axes: Any, densities: Iterable[Any], margin: float) -> None:
    """Room for the curves, but not for a spike at one end."""
    top = max(np.quantile(np.nan_to_num(x), 0.99) for x in densities)
    axes.set_ylim(0, margin * top or 1)


def density(axes: Any, dist: Any, x: Any, prob: float | None, colour: Any, name: str = "") -> None:
    """A density, with its HDI shaded if `prob` is given."""
    axes.plot(x, heights(dist, x), color=colour, label=name)
    if prob:
        low, high = dist.hdi(prob)
        inside = np.linspace(*np.clip([low, high], x[0], x[-1]), 200)
        axes.fill_between(inside, heights(dist, inside), color=colour, alpha=0.2, linewidth=0)
    axes.set_yticks([])
    axes.locator_params(axis="x", nbins=5)
    axes.spines["left"].set_visible(False)


def top_states(probs: Any, most: int = 12) -> Any:
    """The positions of the likeliest states, in their own order."""
    return np.sort(np.argsort(-probs, kind="stable")[:most])
