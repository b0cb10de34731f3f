"""A sampler's arrays, in the container that `pm.sample` returns."""

from collections.abc import Mapping
from typing import Any

import numpy as np
import pymc as pm
import xarray as xr
from pymc.backends.arviz import find_observations

from bayesppl.core.inputs import Array
from bayesppl.core.stacks import container


def to_arviz(
    model: Any, draws: Mapping[str, Array], stats: xr.Dataset | None = None, **attrs: Any
) -> Any:
    chains, length = next(iter(draws.values())).shape[:2]
    lead = {"chain": np.arange(chains), "draw": np.arange(length)}
    groups = {"posterior": _dataset(model, draws, lead).assign_attrs(attrs)}
    if any(variable.name not in draws for variable in model.deterministics):
        wide = groups["posterior"].map(lambda x: x.astype(model[x.name].dtype))
        more = pm.compute_deterministics(wide, model=model, progressbar=False)
        groups["posterior"] = groups["posterior"].assign(more)
    if stats is not None:
        groups["sample_stats"] = stats
    if observed := find_observations(model):
        groups["observed_data"] = _dataset(model, observed, {})
    return container(groups)


def _dataset(model: Any, arrays: Mapping[str, Array], lead: Mapping[str, Array]) -> xr.Dataset:
    variables, coords = {}, dict(lead)
    for name, x in arrays.items():
        named = model.named_vars_to_dims.get(name) or ()
        dims = []
        for axis, length in enumerate(np.shape(x)[len(lead) :]):
            dims.append(named[axis] if named[axis:] and named[axis] else f"{name}_dim_{axis}")
            labels = model.coords.get(dims[-1])
            coords[dims[-1]] = np.arange(length) if labels is None else np.array(labels)
        variables[name] = xr.Variable((*lead, *dims), np.asarray(x), fastpath=True)
    return xr.Dataset(variables, coords)
