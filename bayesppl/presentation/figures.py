"""What all plots share. Figures are made without pyplot, so no global state is touched."""

import io
import math
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from typing import Any, Protocol

import matplotlib as mpl
import numpy as np
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.typing import ColorType

from bayesppl.core.inputs import Array
from bayesppl.presentation.tables import plain_text

EXACT, SAMPLED, MUTED = "#0072B2", "#E69F00", "#777777"  # safe for colour-blind readers
OUTCOME_COLOURS = {
    "agree": "#009E73",
    "consistent": "#0072B2",
    "inconclusive": "#E69F00",
    "disagree": "#D55E00",
}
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


class Drawable(Protocol):
    """What a plot needs of a continuous distribution."""

    def pdf(self, x: Array, /) -> Array: ...

    def hdi(self, prob: float, /) -> tuple[float, float]: ...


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
) -> Iterator[tuple[Figure, list[Axes]]]:
    """A figure of `count` panels, at most `across` in a row. The style holds inside the block."""
    columns = min(max(count, 1), 2 if count == 4 and across > 1 else across)
    rows = math.ceil(max(count, 1) / columns)
    with mpl.rc_context(_STYLE):
        size = (max(width * columns, 6.4), height * rows + 0.4)
        figure = Plot(figsize=size, layout="constrained")
        if title:
            figure.suptitle(title, x=0.01, ha="left", fontweight="bold")
        yield figure, [figure.add_subplot(rows, columns, i + 1) for i in range(count)]


def span(dist: Drawable, *also: float) -> Array:
    """Points that cover nearly all of a distribution, but not all of a heavy tail."""
    (low, high), (near, far) = np.clip([dist.hdi(0.999), dist.hdi(0.95)], -WIDEST, WIDEST)
    low, high = max(low, near - (far - near)), min(high, far + (far - near))
    return np.linspace(min([low, *also]), max([high, *also]), 402)[1:-1]


def heights(dist: Drawable, x: Array) -> Array:
    """The density, with a break where it is too high to draw."""
    pdf = dist.pdf(x)
    return np.where(pdf < WIDEST, pdf, np.nan)


def fit_height(axes: Axes, densities: Iterable[Array], margin: float) -> None:
    """Room for the curves, but not for a spike at one end."""
    top = max(np.quantile(np.nan_to_num(curve), 0.99) for curve in densities)
    axes.set_ylim(0, margin * top or 1)


def density(
    axes: Axes, dist: Drawable, x: Array, prob: float | None, colour: ColorType, name: str = ""
) -> None:
    """A density, with its HDI shaded if `prob` is given."""
    axes.plot(x, heights(dist, x), color=colour, label=name)
    if prob:
        inside = np.linspace(*np.clip(dist.hdi(prob), x[0], x[-1]), 200)
        axes.fill_between(inside, heights(dist, inside), color=colour, alpha=0.2, linewidth=0)
    axes.set_yticks([])
    axes.locator_params(axis="x", nbins=5)
    axes.spines["left"].set_visible(False)


def top_states(probs: Array, most: int = 12) -> Array:
    """The positions of the likeliest states, in their own order."""
    return np.sort(np.argsort(-probs, kind="stable")[:most])
