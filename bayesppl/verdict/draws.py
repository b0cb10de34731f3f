"""Draws from any sampler, matched to the exact distributions by name and label."""

import os
from collections.abc import Hashable, Mapping, Sequence
from dataclasses import dataclass
from datetime import date, timedelta

import numpy as np
import pandas as pd
import xarray as xr
from numpy.typing import ArrayLike

from bayesppl.core.arviz_versions import group
from bayesppl.core.errors import BayesPPLError
from bayesppl.core.inputs import Array
from bayesppl.core.names import storable
from bayesppl.core.text import listing
from bayesppl.distributions.base import Distribution
from bayesppl.distributions.discrete import Discrete, state_position

FEWEST_DRAWS = 8  # in a chain; below this ArviZ has no ESS


@dataclass(frozen=True)
class SamplerOutput:
    """A sampler's output, before it is matched to any distribution."""

    source: object  # as the user gave it
    variables: Mapping[Hashable, ArrayLike]  # the draws, by name
    divergences: int
    attrs: Mapping[str, object]  # what the sampler recorded of itself
    data: Mapping[Hashable, xr.DataArray]  # what the model held when it was sampled, if recorded
    logp: Array | None  # the sampler's own at each draw, with the chains end to end
    has_predictions: bool  # whether it has a posterior_predictive group

    @classmethod
    def of(cls, source: object) -> "SamplerOutput":
        """From ArviZ data, a netCDF path, or a mapping of arrays."""
        if isinstance(source, SamplerOutput):
            return source
        given = source
        if isinstance(source, str | os.PathLike):
            try:
                with xr.open_datatree(source, engine="h5netcdf") as tree:
                    source = tree.load()
            except (OSError, ValueError) as error:
                raise BayesPPLError(f"Cannot read {source} as netCDF: {error}") from None
        posterior: object = group(source, "posterior")
        stats = group(source, "sample_stats")
        if posterior is None:
            posterior = source.to_dataset() if isinstance(source, xr.DataTree) else source
        if not isinstance(posterior, Mapping):
            raise BayesPPLError(
                f"Got a {type(source).__name__} for the draws. Pass ArviZ data, a netCDF path, "
                "or a mapping from each variable's name to an array shaped (chain, draw, ...)."
            )
        diverging = (stats or posterior).get("diverging", 0)
        recorded = (group(source, name) for name in ("constant_data", "observed_data"))
        data = {name: x for dataset in recorded if dataset for name, x in dataset.items()}
        logps = [stats[name] for name in ("lp", "logp") if stats is not None and name in stats]
        return cls(
            given,
            posterior,
            int(np.sum(diverging)),
            posterior.attrs if isinstance(posterior, xr.Dataset) else {},
            data,
            logps[0].values.ravel() if logps and logps[0].dims == ("chain", "draw") else None,
            group(source, "posterior_predictive") is not None,
        )

    def holds(self, name: str) -> bool:
        """Whether it has draws of this variable."""
        return storable(name) in self.variables or name in self.names

    @property
    def names(self) -> list[str]:
        return [str(name) for name in self.variables if name != "diverging"]

    def match(self, dists: Mapping[str, Distribution]) -> dict[str, Array]:
        """Each variable's draws, shaped (chain, draw, *dist.shape), in the order of its labels."""
        names = set(self.names)
        # One variable's stand-in may be another's own name, so stand-ins win if all are there.
        stored = all(storable(name) in names for name in dists)
        keys = {name: name if name in names and not stored else storable(name) for name in dists}
        if missing := [name for name in dists if keys[name] not in names]:
            expected = listing(f"{name} {_expected(dist)}" for name, dist in dists.items())
            raise BayesPPLError(
                f"The draws lack {listing(missing)}. Expected: {expected}. "
                f"Found: {listing(self.names) or 'nothing'}. To check only some, pass var_names."
            )
        draws = {name: _matched(name, self.variables[keys[name]], dists[name]) for name in dists}
        lengths = {x.shape[:2]: name for name, x in draws.items()}
        if len(lengths) > 1:
            shapes = listing(f"{name} has {length}" for length, name in lengths.items())
            raise BayesPPLError(f"The variables differ in (chains, draws): {shapes}.")
        return draws

    def flattened(self, layouts: Mapping[str, Distribution]) -> dict[str, Array]:
        """The draws of those of these variables that it holds, with the chains end to end."""
        draws = self.match({name: layout for name, layout in layouts.items() if self.holds(name)})
        return {name: x.reshape(x.shape[0] * x.shape[1], *x.shape[2:]) for name, x in draws.items()}


def _expected(dist: Distribution) -> str:
    return f"({', '.join(['chain', 'draw', *map(str, dist.shape)])})"


def _matched(name: str, source: ArrayLike, dist: Distribution) -> Array:
    """One variable's draws as numbers, shaped (chain, draw, *dist.shape)."""
    if isinstance(source, xr.DataArray) and "draw" in source.dims:
        source = _by_label(name, source, dist)
    try:
        x = np.asarray(source)
        if isinstance(dist, Discrete) and x.dtype.kind in "bOUS":
            x = _codes_of_labels(name, x, dist)
        elif x.dtype.kind not in "iuf":
            x = x.astype(float)
    except (TypeError, ValueError) as error:
        raise BayesPPLError(f"Cannot read the draws of {name}: {error}") from None
    given = x.shape
    if x.ndim == len(dist.shape) + 1:  # a single chain
        x = x[None]
    if x.ndim < 2 or x.shape[2:] != dist.shape:
        raise BayesPPLError(f"{name} has shape {given}; expected {_expected(dist)}.")
    chains, length = x.shape[:2]
    if not chains or length < FEWEST_DRAWS or chains > 8 * length:
        raise BayesPPLError(
            f"{name} has {chains} chains of {length} draws; expected {_expected(dist)} with at "
            f"least {FEWEST_DRAWS} draws. If draws come first, as in emcee, use swapaxes(0, 1)."
        )
    return x


def _codes_of_labels(name: str, labels: Array, dist: Discrete) -> Array:
    seen, inverse = np.unique(labels, return_inverse=True)
    positions = [state_position(dist.states, label, f"of {name}") for label in seen.tolist()]
    return dist.state_codes[positions][inverse].reshape(labels.shape)


def _by_label(name: str, array: xr.DataArray, dist: Distribution) -> Array:
    """The values, with the axes and the labels in the distribution's order."""
    lead = [dim for dim in ("chain", "draw") if dim in array.dims]
    free = [dim for dim in array.dims if dim not in lead]
    if not dist.coords or len(free) != len(dist.coords):
        return array.transpose(*lead, ...).values if array.dims[:2] != tuple(lead) else array.values

    given = {dim: list(array.get_index(dim)) for dim in free}
    axes: dict[str, Hashable] = {dim: dim for dim in dist.coords if dim in free}
    for dim, labels in dist.coords.items():
        if dim not in axes:
            left = [other for other in free if other not in axes.values()]
            axes[dim] = next((d for d in left if _positions(labels, given[d]) is not None), left[0])
    for dim, axis in axes.items():
        numbered = list(map(str, given[axis])) == [str(i) for i in range(len(given[axis]))]
        made_up = axis not in array.coords or "_dim_" in str(axis)  # as in "theta_dim_0"
        positions = _positions(dist.coords[dim], given[axis])
        if positions is not None and not (numbered and made_up):
            array = array.isel({axis: positions}) if positions != sorted(positions) else array
        elif not numbered:
            raise BayesPPLError(
                f"{name} has the labels {listing(map(str, given[axis]))} along {axis}; "
                f"expected {listing(map(str, dist.coords[dim]))}."
            )
    return array.transpose(*lead, *(axes[dim] for dim in dist.coords)).values


def _positions(wanted: Sequence[Hashable], given: Sequence[Hashable]) -> list[int] | None:
    """Where each wanted label stands among those given, if they are the same labels."""
    for spelling in (str, _by_value):
        ours, theirs = ([spelling(label) for label in labels] for labels in (wanted, given))
        if ours == theirs:
            return list(range(len(ours)))
        position = {label: i for i, label in enumerate(theirs)}
        if len(position) == len(theirs) and sorted(ours) == sorted(theirs):
            return [position[label] for label in ours]
    return None


def _by_value(label: object) -> str:
    """One spelling for a label in any of the types that an array or a file turns it into."""
    if isinstance(label, tuple):
        return str([_by_value(part) for part in label])
    if isinstance(label, date | np.datetime64):
        return str(pd.Timestamp(label))
    if isinstance(label, timedelta | np.timedelta64):
        return str(pd.Timedelta(label))
    if label is None:
        return "nan"
    try:
        value = float(label)  # type: ignore[arg-type]
    except (TypeError, ValueError, OverflowError):
        return str(label)
    return f"{value:.0f}" if value.is_integer() else f"{value:.7g}"
