"""A sampler's arrays, in the container that `pm.sample` returns."""

from collections.abc import Hashable, Mapping, Sequence
from typing import Any

import numpy as np
import pymc as pm
import xarray as xr
from pymc.backends.arviz import find_constants, find_observations

from bayesppl.core.inputs import Array
from bayesppl.core.stacks import LEAST_OBSERVED_NDIM, container


def data_groups(model: pm.Model) -> dict[str, xr.Dataset]:
    """Copies of the model's data, from which PyMC and the verdict tell whether it has changed."""
    found = {
        "observed_data": (find_observations(model), LEAST_OBSERVED_NDIM),
        "constant_data": (find_constants(model), 0),
    }
    return {
        group: _dataset(model, {name: np.array(x, ndmin=ndim) for name, x in data.items()}, {})
        for group, (data, ndim) in found.items()
        if data
    }


def to_arviz(
    model: pm.Model,
    draws: Mapping[str, Array],
    groups: Mapping[str, xr.Dataset],
    **attrs: str | int,
) -> Any:
    """`groups` are those that go beside the posterior."""
    chains, length = next(iter(draws.values())).shape[:2]
    lead = {"chain": np.arange(chains), "draw": np.arange(length)}
    if missing := [x.name for x in model.deterministics if x.name not in draws]:
        draws = {**draws, **_deterministics(model, missing, _dataset(model, draws, lead))}
    posterior = _dataset(model, {name: widened(x) for name, x in draws.items()}, lead)
    return container({"posterior": posterior.assign_attrs(attrs), **groups})


def widened(draws: Array) -> Array:
    """Integers in 64 bits, so that arithmetic on them does not wrap around."""
    return draws.astype(np.int64, copy=False) if draws.dtype.kind in "iu" else draws


def _deterministics(model: pm.Model, names: list[str], posterior: xr.Dataset) -> dict[str, Array]:
    found = pm.compute_deterministics(posterior, var_names=names, model=model, progressbar=False)
    return {name: found[name].values for name in names}


def _dataset(model: pm.Model, arrays: Mapping[str, Array], lead: Mapping[str, Array]) -> xr.Dataset:
    variables, coords = {}, dict(lead)
    for name, x in arrays.items():
        named = model.named_vars_to_dims.get(name) or ()
        dims = []
        for axis, length in enumerate(x.shape[len(lead) :]):
            dim = named[axis] if axis < len(named) else None
            if dim and dim not in coords:
                labels = model.coords.get(dim)
                coords[dim] = np.arange(length) if labels is None else _coordinate(labels)
            if not dim or len(coords[dim]) != length:  # PyMC lets a slice keep its parent's dims
                dim = f"{name}_dim_{axis}"
                coords[dim] = np.arange(length)
            dims.append(dim)
        variables[name] = xr.Variable((*lead, *dims), x, fastpath=True)
    return xr.Dataset(variables, coords)


def _coordinate(labels: Sequence[Hashable]) -> Array:
    """As PyMC converts them, but for tuples, which NumPy would take for a second axis."""
    return np.array([str(x) if isinstance(x, tuple) else x for x in labels])
