"""All that differs between ArviZ 0.x, which goes with PyMC 5, and ArviZ 1.x.

Import it before either library: ArviZ 0.x announces its successor with a warning on import.
"""

import warnings
from collections.abc import Mapping
from typing import TypeAlias

import numpy as np
import xarray as xr

with warnings.catch_warnings():
    warnings.filterwarnings("ignore", r"\s*ArviZ is undergoing", FutureWarning)
    import arviz

_USES_DATATREE = not arviz.__version__.startswith("0.")
if _USES_DATATREE:
    from arviz_stats.base import array_stats
LEAST_OBSERVED_NDIM = 0 if _USES_DATATREE else 1  # ArviZ 0.x stores a lone observation as a vector

# What `pm.sample` returns. The name is quoted because ArviZ 1.x has no such class.
InferenceData: TypeAlias = "arviz.InferenceData | xr.DataTree"


def container(groups: Mapping[str, xr.Dataset]) -> InferenceData:
    """The groups as `pm.sample` would return them on this stack."""
    return xr.DataTree.from_dict(groups) if _USES_DATATREE else arviz.InferenceData(**groups)


def group(data: object, name: str) -> xr.Dataset | None:
    """One group of either stack's container."""
    if isinstance(data, xr.DataTree):
        return data[name].to_dataset() if name in data.children else None
    return getattr(data, name, None)


def pareto_k(log_weights: np.ndarray) -> float:
    """The shape of the generalised Pareto distribution that PSIS fits to the largest weights."""
    logs = np.maximum(log_weights - log_weights.max(), -700)
    if not _USES_DATATREE:
        return float(arviz.psislw(logs)[1])
    return float(array_stats.pareto_khat(np.exp(logs)[None], r_eff=1.0, tail="right"))
