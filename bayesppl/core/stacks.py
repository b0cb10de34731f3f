"""All that differs between PyMC 5 with ArviZ 0.x and PyMC 6 with ArviZ 1.x.

Import it before either library: ArviZ 0.x announces its successor with a warning on import.
"""

import logging
import warnings
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from typing import Any

import xarray as xr

with warnings.catch_warnings():
    warnings.filterwarnings("ignore", r"\s*ArviZ is undergoing", FutureWarning)
    import arviz

_USES_DATATREE = not arviz.__version__.startswith("0.")


def container(groups: Mapping[str, xr.Dataset]) -> Any:
    """What `pm.sample` returns on this stack: a DataTree, or an InferenceData."""
    return xr.DataTree.from_dict(groups) if _USES_DATATREE else arviz.InferenceData(**groups)


def group(data: Any, name: str) -> xr.Dataset | None:
    """One group of either stack's container."""
    if isinstance(data, xr.DataTree):
        return data[name].to_dataset() if name in data.children else None
    return getattr(data, name, None)


@contextmanager
def quiet_pytensor() -> Iterator[None]:
    """PyTensor 2 warns of a missing BLAS or C compiler, neither of which our samplers use."""
    logger = logging.getLogger("pytensor.configdefaults")
    level = logger.level
    logger.setLevel(logging.ERROR)
    try:
        with warnings.catch_warnings():
            warnings.filterwarnings("ignore", "PyTensor could not link to a BLAS")
            yield
    finally:
        logger.setLevel(level)
