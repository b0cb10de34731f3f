"""PyMC models from priors and observations, never from updated parameters.

Each `add_` function extends the model in context. Numbers enter as `pm.Data`, so that one
compilation serves all data of a shape.
"""

from collections.abc import Container, Hashable, Sequence

import numpy as np
import pymc as pm
import pytensor.tensor as pt
from numpy.typing import ArrayLike
from pytensor.tensor import TensorVariable

from bayesppl.core.inputs import Array
from bayesppl.core.names import Coords, helper_name
from bayesppl.pymc_graph.transforms import IsometricSimplex


def new_model() -> pm.Model:
    return pm.Model(model=None)  # never nested in a model that the user has open


def _labels(labels: Sequence[Hashable]) -> Sequence[Hashable]:
    """Labels of one plain type, which netCDF and nutpie can hold."""
    if all(type(label) is int for label in labels):
        return list(labels)
    texts = [str(label) for label in labels]
    # Labels that read alike, as 1 and "1" do, can be told apart only by position.
    return texts if len(set(texts)) == len(texts) else list(range(len(texts)))


def add_dims(coords: Coords) -> tuple[str, ...] | None:
    model = pm.modelcontext(None)
    model.add_coords({dim: _labels(x) for dim, x in coords.items() if dim not in model.coords})
    return tuple(coords) or None


def add_data(name: str, values: ArrayLike, shape: tuple[int, ...]) -> TensorVariable:
    # As floats: PyMC stores integer data in 32 bits, and three billion would wrap around.
    return pm.Data(name, np.array(np.broadcast_to(values, shape), dtype=float))


def start_at(rv: TensorVariable, value: TensorVariable) -> None:
    """Where our NUTS chains scatter from. Unlike an `initval`, it leaves the model copyable.

    It should be near the data: from far off, the first steps on a very sharp posterior can
    overshoot and stick.
    """
    rv.tag.start = value


def starting_values(model: pm.Model) -> dict[TensorVariable, TensorVariable]:
    """Those that `start_at` has set."""
    return {rv: rv.tag.start for rv in model.free_RVs if "start" in vars(rv.tag)}


def are_whole(*arrays: Array) -> bool:
    # PyMC would cut a weighted count of 2.7 down to 2, so those enter through a Potential.
    return all(np.all(x == np.floor(x)) for x in arrays)


def add_multinomial(
    name: str, prior: ArrayLike, counts: Array, coords: Coords, taken: Container[str] = ()
) -> TensorVariable:
    """`taken` holds the names of all the model's variables, which its helpers must avoid."""
    shape, dims = counts.shape, add_dims(coords)
    if shape[-1] == 1:  # a lone category leaves nothing to sample
        return pm.Deterministic(name, pt.ones(shape, dtype="float64"), dims=dims)
    alpha = add_data(helper_name(f"{name}_prior", taken), prior, shape)
    shares = pm.Dirichlet(name, alpha, dims=dims, shape=shape, default_transform=IsometricSimplex())
    seen = add_data(helper_name(f"{name}_counts", taken), counts, shape)
    start_at(shares, (seen + 1) / (seen + 1).sum(axis=-1, keepdims=True))
    observed = helper_name(f"{name}_observed", taken)
    if are_whole(counts):
        total = pt.cast(seen.sum(axis=-1), "int64")
        pm.Multinomial(observed, total, shares, observed=seen, dims=dims)
    else:
        orderings = pt.gammaln(seen.sum(axis=-1) + 1) - pt.gammaln(seen + 1).sum(axis=-1)
        pm.Potential(observed, orderings + (seen * pt.log(shares)).sum(axis=-1))
    return shares
