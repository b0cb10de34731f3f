"""Progress bars, for work that turns out to be long."""

import sys
from collections.abc import Iterator
from contextlib import contextmanager
from contextvars import ContextVar

from tqdm import tqdm

_ALLOWED = ContextVar("progress bars are allowed", default=True)


@contextmanager
def progress_bars(allowed: bool) -> Iterator[None]:
    """For all the work inside, however deep."""
    token = _ALLOWED.set(allowed)
    try:
        yield
    finally:
        _ALLOWED.reset(token)


def progress(title: str, unit: str, total: int | None = None, wanted: bool = True) -> tqdm:
    """A bar that appears, in a terminal or a notebook, once the work has taken half a second."""
    shown = wanted and _ALLOWED.get() and (sys.stderr.isatty() or "ipykernel" in sys.modules)
    return tqdm(total=total, desc=title, unit=f" {unit}", delay=0.5, leave=False, disable=not shown)
