"""A sampler's arrays, in the container that `pm.sample` returns."""

import math
from collections.abc import Hashable, Mapping, Sequence
from contextlib import suppress
from typing import Any

import numpy as np
import pymc as pm
import xarray as xr
from pymc.backends.arviz import find_constants, find_observations
from pytensor.graph import Variable, clone_replace

from bayesppl.core.arviz_versions import LEAST_OBSERVED_NDIM, container
from bayesppl.core.inputs import Array
from bayesppl.pymc_graph.reader import Reader, Unreadable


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
    if missing := [x for x in model.deterministics if x.name not in draws]:
        draws = {**draws, **_deterministics(model, missing, draws)}
    posterior = _dataset(model, {name: widened(x) for name, x in draws.items()}, lead)
    return container({"posterior": posterior.assign_attrs(attrs), **groups})


def widened(draws: Array) -> Array:
    """Integers in 64 bits, so that arithmetic on them does not wrap around."""
    return draws.astype(np.int64, copy=False) if draws.dtype.kind in "iu" else draws


def derived_size(model: pm.Model) -> int:
    """The values in one draw of the Deterministics, as far as that is known without compiling."""
    shapes = [x.type.shape for x in model.deterministics]
    for number, x in enumerate(model.deterministics):
        if None in shapes[number]:
            with suppress(Unreadable, NotImplementedError):
                shapes[number] = np.shape(Reader(model).value(x, {}))
    return sum(math.prod(length or 1 for length in shape) for shape in shapes)


def _deterministics(
    model: pm.Model, wanted: list[Variable], draws: Mapping[str, Array]
) -> dict[str, Array]:
    """Not by `pm.compute_deterministics`, which draws the observed variables afresh."""
    inputs = {rv: rv.type() for rv in model.free_RVs}
    observed = {rv: model.rvs_to_values[rv] for rv in model.observed_RVs}
    outputs = clone_replace(wanted, inputs | observed, rebuild_strict=False)
    function = model.compile_fn(
        outputs, inputs=[*inputs.values()], point_fn=False, on_unused_input="ignore"
    )
    lead = next(iter(draws.values())).shape[:2]
    found: list[Array] = []
    for place in np.ndindex(lead):
        values = function(*(np.asarray(draws[rv.name][place], rv.dtype) for rv in inputs))
        found = found or [np.empty((*lead, *x.shape), x.dtype) for x in values]
        for array, x in zip(found, values, strict=True):
            array[place] = x
    return {x.name: array for x, array in zip(wanted, found, strict=True)}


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
