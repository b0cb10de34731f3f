"""All that differs between PyMC 5 with ArviZ 0.x and PyMC 6 with ArviZ 1.x.

Import it before either library: ArviZ 0.x announces its successor with a warning on import.
"""

import warnings
from collections.abc import Mapping
from typing import Any

import xarray as xr

with warnings.catch_warnings():
    warnings.filterwarnings("ignore", r"\s*ArviZ is undergoing", FutureWarning)
    import arviz

_USES_DATATREE = not arviz.__version__.startswith("0.")
LEAST_OBSERVED_NDIM = 0 if _USES_DATATREE else 1  # ArviZ 0.x stores a lone observation as a vector

_PYMC_STATS = {
    "depth": "tree_depth",
    "logp": "lp",
    "maxdepth_reached": "reached_max_treedepth",
    "mean_tree_accept": "acceptance_rate",
}


def container(groups: Mapping[str, xr.Dataset]) -> Any:
    """What `pm.sample` returns on this stack: a DataTree, or an InferenceData."""
    return xr.DataTree.from_dict(groups) if _USES_DATATREE else arviz.InferenceData(**groups)


def group(data: Any, name: str) -> xr.Dataset | None:
    """One group of either stack's container."""
    if isinstance(data, xr.DataTree):
        return data[name].to_dataset() if name in data.children else None
    return getattr(data, name, None)


def sample_stats(trace: Any) -> xr.Dataset:
    """nutpie's statistics under the names that `pm.sample` gives.

    PyMC 6 runs either nutpie or its own NUTS, so there both sets of names are kept.
    """
    nutpie_stats = group(trace, "sample_stats") or xr.Dataset()
    stats = {str(name): nutpie_stats.variables[name] for name in nutpie_stats.data_vars}
    for name, x in stats.items():
        if x.dtype.kind == "u":  # a difference of unsigned counts would wrap around
            stats[name] = x.copy(data=x.values.astype("int64"))
    stats |= {theirs: stats[name] for name, theirs in _PYMC_STATS.items()}
    stats["divergences"] = stats["diverging"].copy(data=stats["diverging"].values.cumsum(axis=1))
    if not _USES_DATATREE:
        for name in (*_PYMC_STATS, "mean_tree_accept_sym", "tuning"):
            stats.pop(name, None)
    return xr.Dataset(stats, nutpie_stats.coords, nutpie_stats.attrs)
