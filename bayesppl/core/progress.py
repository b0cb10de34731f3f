"""Progress bars, for work that turns out to be long."""

import sys

from tqdm import tqdm


def progress(title: str, unit: str, total: int | None = None, wanted: bool = True) -> tqdm:
    """A bar that appears, in a terminal or a notebook, once the work has taken half a second."""
    shown = wanted and (sys.stderr.isatty() or "ipykernel" in sys.modules)
    return tqdm(total=total, desc=title, unit=f" {unit}", delay=0.5, leave=False, disable=not shown)
