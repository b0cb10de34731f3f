"""What a report holds. Each model or result supplies its own."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, field
from typing import TYPE_CHECKING, Protocol, runtime_checkable

import numpy as np

from bayesppl.presentation.numbers import chance, level, number
from bayesppl.presentation.tables import TextTable

if TYPE_CHECKING:
    import pandas as pd
    from matplotlib.figure import Figure

REPORT_ROWS = 5000
MOST_FINDINGS = 6

NumberWriter = Callable[[float, float], str]  # of a value and the width of its interval


@dataclass
class Content:
    """The parts of a report."""

    title: str
    findings: list[str] = field(default_factory=list)  # plain sentences, shown first
    tables: list[TextTable] = field(default_factory=list)
    figures: list[tuple[str, "Figure | str"]] = field(default_factory=list)  # captioned; str is SVG
    facts: dict[str, str] = field(default_factory=dict)  # how it was worked out, by heading


@runtime_checkable
class Reportable(Protocol):
    """A model or result that `report` can write, with HDIs that hold `prob`."""

    def report_content(self, prob: float) -> Content: ...


def frame_table(title: str, frame: "pd.DataFrame") -> TextTable:
    """A frame of numbers, each to the digits of its row's HDI. A column `p_…` holds chances."""
    rows = []
    for label, row in frame.head(REPORT_ROWS).iterrows():
        width = row.get("hdi_high", np.nan) - row.get("hdi_low", np.nan)
        cells = [
            chance(x) if str(name).startswith("p_") else number(x, width) for name, x in row.items()
        ]
        parts = label if isinstance(label, tuple) else [label]
        rows.append([", ".join(map(str, parts)), *cells])
    header = [str(name).replace("_", " ").replace("hdi", "HDI") for name in frame]
    return TextTable(title, ["", *header], rows, left_out=len(frame) - len(rows))


def with_hdi(value: float, ends: Sequence[float], prob: float, write: NumberWriter = number) -> str:
    """Such as "0.560 (95% HDI 0.424 to 0.694)"."""
    centre, low, high = (write(x, ends[1] - ends[0]) for x in (value, *ends))
    return f"{centre} ({level(prob)} HDI {low} to {high})"
