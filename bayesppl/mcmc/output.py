"""What a sampler hands back: the container that `pm.sample` returns, or a library's error."""

import math
from collections.abc import Hashable, Mapping, Sequence
from contextlib import suppress

import numpy as np
import pymc as pm
import xarray as xr
from pytensor.graph import Variable, clone_replace

from bayesppl.core.arviz_versions import LEAST_OBSERVED_NDIM, InferenceData, container
from bayesppl.core.inputs import Array
from bayesppl.pymc_graph.reader import Reader, Unreadable
from bayesppl.pymc_graph.versions import SHOWS_NUTPIE_STATS, find_constants, find_observations

ALL_EMPTY = "Every free variable is empty, so there is nothing to sample."
PYMC_STATS = {  # by nutpie's names
    "depth": "tree_depth",
    "logp": "lp",
    "maxdepth_reached": "reached_max_treedepth",
    "mean_tree_accept": "acceptance_rate",
}


def to_arviz(
    model: pm.Model, draws: Mapping[str, Array], stats: xr.Dataset | None = None, **attrs: str | int
) -> InferenceData:
    """Adds any Deterministics that are missing, the model's labels, and copies of its data."""
    chains, length = next(iter(draws.values())).shape[:2]
    lead = {"chain": np.arange(chains), "draw": np.arange(length)}
    if missing := [x for x in model.deterministics if x.name not in draws]:
        draws = {**draws, **_deterministics(model, missing, draws)}
    # Integers in 64 bits, so that arithmetic on them does not wrap around.
    wide = {n: x.astype(np.int64, copy=False) for n, x in draws.items() if x.dtype.kind in "iu"}
    groups = {"posterior": _dataset(model, {**draws, **wide}, lead).assign_attrs(attrs)}
    if stats:
        groups["sample_stats"] = stats
    # From these PyMC and the verdict tell whether the data have changed since.
    for group, data, ndim in (
        ("observed_data", find_observations(model), LEAST_OBSERVED_NDIM),
        ("constant_data", find_constants(model), 0),
    ):
        if copies := {name: np.array(x, ndmin=ndim) for name, x in data.items()}:
            groups[group] = _dataset(model, copies, {})
    return container(groups)


def nuts_stats(nutpie_stats: xr.Dataset) -> xr.Dataset:
    """nutpie's statistics under the names that `pm.sample` gives."""
    stats = {str(name): nutpie_stats.variables[name] for name in nutpie_stats.data_vars}
    for name, x in stats.items():
        if x.dtype.kind == "u":  # a difference of unsigned counts would wrap around
            stats[name] = x.copy(data=x.values.astype("int64"))
    stats |= {theirs: stats[name] for name, theirs in PYMC_STATS.items()}
    stats["divergences"] = stats["diverging"].copy(data=stats["diverging"].values.cumsum(axis=1))
    if not SHOWS_NUTPIE_STATS:
        for name in (*PYMC_STATS, "mean_tree_accept_sym", "tuning"):
            stats.pop(name, None)
    return xr.Dataset(stats, nutpie_stats.coords, nutpie_stats.attrs)


def gist(error: Exception) -> str:
    """A library's error, without the graph or the backtrace that follows its first line."""
    return f"{type(error).__name__}: {error}".splitlines()[0]


def deterministics_size(model: pm.Model) -> int:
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
    arrays: list[Array] = []
    for place in np.ndindex(lead):
        values = function(*(np.asarray(draws[rv.name][place], rv.dtype) for rv in inputs))
        arrays = arrays or [np.empty((*lead, *x.shape), x.dtype) for x in values]
        for array, x in zip(arrays, values, strict=True):
            array[place] = x
    return {x.name: array for x, array in zip(wanted, arrays, strict=True)}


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
