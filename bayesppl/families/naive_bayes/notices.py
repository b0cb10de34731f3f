"""Warnings about columns that count for nothing, which would otherwise go unseen."""

import inspect
import warnings
from collections.abc import Hashable, Sequence

import numpy as np
from numpy.typing import ArrayLike

MOST_NAMED = 8


def warn(text: str) -> None:
    """Warns at the user's own line, however deep the call."""
    level, frame = 1, inspect.currentframe()
    while frame and frame.f_globals.get("__name__", "").startswith("bayesppl."):
        level, frame = level + 1, frame.f_back
    warnings.warn(text, stacklevel=level)


def warn_of(columns: Sequence[Hashable], marked: ArrayLike, fault: str) -> None:
    """Warns of the columns that are `marked`, if there are any."""
    if count := int(np.count_nonzero(marked)):
        names = ", ".join(repr(columns[j]) for j in np.flatnonzero(marked)[:MOST_NAMED])
        more = f" and {count - MOST_NAMED:,} more" if count > MOST_NAMED else ""
        warn(f"Column{'s' * (count > 1)} {names}{more} {fault}.")


def warn_uninformative(columns: Sequence[Hashable], marked: ArrayLike, reason: str) -> None:
    warn_of(columns, marked, f"can tell nothing of the class: {reason}")
