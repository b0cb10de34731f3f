"""Many Dirichlet tables as a few, since compiling takes minutes for dozens of variables."""

from collections.abc import Mapping
from typing import NamedTuple

import numpy as np
import pymc as pm

from bayesppl.core.inputs import Array
from bayesppl.pymc_graph.building import add_multinomial, new_model
from bayesppl.pymc_graph.reader import Reader, family, parameters, unwrap
from bayesppl.pymc_graph.transforms import IsometricSimplex


class TableRows(NamedTuple):
    """Where one table went."""

    variable: str  # of the merged model
    rows: slice
    shape: tuple[int, ...]  # its own


class MergedTables(NamedTuple):
    model: pm.Model
    places: dict[str, TableRows]

    def split(self, draws: Mapping[str, Array]) -> dict[str, Array]:
        """The merged model's draws as those of the original tables."""
        return {
            name: draws[variable][:, :, rows].reshape(*draws[variable].shape[:2], *shape)
            for name, (variable, rows, shape) in self.places.items()
        }


def merge_tables(model: pm.Model) -> MergedTables | None:
    """The same model with one variable for each row length, if it holds only counted tables."""
    observed = {
        unwrap(parameters(rv)[1]): rv for rv in model.observed_RVs if family(rv) is pm.Multinomial
    }
    if (
        len(model.free_RVs) < 3
        or model.potentials
        or len(model.observed_RVs) != len(model.free_RVs)
        or any(family(rv) is not pm.Dirichlet or rv not in observed for rv in model.free_RVs)
        or any(type(model.rvs_to_transforms[rv]) is not IsometricSimplex for rv in model.free_RVs)
    ):
        return None
    reader, places = Reader(model), {}
    stacks: dict[str, list[Array]] = {}
    for rv in model.free_RVs:
        pair = np.stack([reader.constant(x) for x in (parameters(rv)[0], observed[rv])])
        total = reader.constant(parameters(observed[rv])[0])
        if np.any(total != pair[1].sum(axis=-1)):
            return None
        rows = pair.reshape(2, -1, pair.shape[-1])
        stack = stacks.setdefault(name := f"rows_of_{pair.shape[-1]}", [])
        start = sum(x.shape[1] for x in stack)
        places[rv.name] = TableRows(name, slice(start, start + rows.shape[1]), pair.shape[1:])
        stack.append(rows)
    with new_model() as merged:
        for name, stack in stacks.items():
            prior, counts = np.concatenate(stack, axis=1)
            add_multinomial(name, prior, counts, {})
    return MergedTables(merged, places)
