"""Whether what was recorded beside some draws fits the model: its data and Deterministics."""

from collections.abc import Hashable, Iterable, Mapping

import numpy as np
from pytensor.compile import SharedVariable
from pytensor.graph import Variable
from pytensor.graph.traversal import ancestors

from bayesppl.core.inputs import Array
from bayesppl.core.text import listing
from bayesppl.distributions.parts import Draws
from bayesppl.pymc_graph.density import Batched, Density
from bayesppl.pymc_graph.reader import Reader, Values, is_of, some_points
from bayesppl.verdict.draws import SamplerOutput
from bayesppl.verdict.reference import ShapeOnly

POINTS = 16
RECOMPUTED_VALUES = 2**22
BLUR = 0.02  # in sds: as much as saved draws may have been rounded by


def changed_data(reader: Reader, recorded: Mapping[Hashable, Array]) -> set[Variable]:
    """The `pm.Data` variables that differ from the draws' constant and observed data."""
    model, changed = reader.model, set()
    for variable in (*model.data_vars, *model.observed_RVs):
        source = model.rvs_to_values.get(variable, variable)
        settable = {x for x in ancestors([source]) if isinstance(x, SharedVariable)}
        if settable and variable.name in recorded:
            then, now = np.ravel(recorded[variable.name]), reader.constant(variable).ravel()
            if then.dtype.kind == "f":  # a file may hold fewer digits
                now = now.astype(then.dtype)
            if not np.array_equal(then, now, equal_nan=True):
                changed |= settable
    return changed


def posterior_change(reader: Reader, run: SamplerOutput, changed: set[Variable]) -> str:
    """How the model's posterior has changed since these draws were made, if it has."""
    model = reader.model
    terms = [*reader.terms, *map(model.rvs_to_values.get, model.observed_RVs)]
    if changed and (bearing := changed.intersection(ancestors(terms))):
        return f"The data {listing(sorted(map(str, bearing)))} changed after sampling"
    # On PyMC 6, extending the draws with predictions overwrites their record of the data.
    if run.has_predictions and run.logp is not None and model.data_vars:
        draws = run.flattened(layouts(reader, model.free_RVs))
        if _density_changed(reader, draws, run.logp):
            return "By the recorded log probabilities, the data changed or else the draws did"
    return ""


def layouts(reader: Reader, variables: Iterable[Variable]) -> dict[str, ShapeOnly]:
    """The shape and labels in which each variable's draws are wanted."""
    return {rv.name: ShapeOnly(reader.shape(rv), coords=reader.coords(rv)) for rv in variables}


def _density_changed(reader: Reader, draws: Draws, recorded_logp: Array) -> bool:
    """Whether the sampler's log probabilities and the model's differ by more than a constant."""
    model = reader.model
    # With several step methods, the one that records it is not the last to move.
    if model.discrete_value_vars or len(draws) < len(model.free_RVs):
        return False
    if any(len(x) != len(recorded_logp) for x in draws.values()):  # they were thinned alone
        return False
    jacobians = [
        transform.log_jac_det(transform.forward(rv, *rv.owner.inputs), *rv.owner.inputs)
        for rv in model.free_RVs
        if (transform := model.rvs_to_transforms[rv])
    ]
    density = Density(reader, model.free_RVs, [*reader.terms, *jacobians])
    some = slice(None, None, len(recorded_logp) // POINTS + 1)
    logps = density({rv: draws[rv.name][some] for rv in model.free_RVs})
    # Some samplers record the negative. Medians, since a draw that rounds onto a bound has lost
    # its place in the sampler's space.
    with np.errstate(invalid="ignore"):
        gaps = logps - np.outer([1, -1], recorded_logp[some])
        spreads = np.median(np.abs(gaps - np.median(gaps, axis=1, keepdims=True)), axis=1)
    return not np.any(spreads < 1e-3)


@np.errstate(all="ignore")
def miscomputed(reader: Reader, variable: Variable, recorded: Array, values: Values) -> str:
    """How a Deterministic's draws differ from what the draws of its variables give, if they do.

    A gap counts only if no rounding of the variables or of the result could explain it.
    """
    if not (used := reader.uses([variable])) <= values.keys() or not recorded.size:
        return ""
    function, rng = Batched.of(reader, variable, used), np.random.default_rng(0)
    spread_out = np.linspace(0, len(recorded) - 1, RECOMPUTED_VALUES // recorded[0].size + 1)
    seen = recorded.reshape(len(recorded), -1)
    rows = np.union1d(spread_out.astype(int), np.flatnonzero(np.isnan(seen).any(axis=1))[:POINTS])
    values, seen = some_points({rv: values[rv] for rv in used}, rows), seen[rows].astype(float)
    due = function(values)[0].reshape(seen.shape).astype(float)
    if (lost := np.isnan(seen) & np.isfinite(due)).any():
        return f"{lost.any(axis=1).sum():,} draws are NaN"
    excess = np.abs(seen - due) - BLUR * np.nan_to_num(due).std(axis=0) - 1e-3 * np.abs(due)
    if not (wrong := excess > 0).any():
        return ""
    blurs = {
        rv: BLUR * x.std(axis=0) + 1e-6 * np.abs(x)
        for rv, x in values.items()
        if is_of(rv, np.floating)
    }
    for _ in range(4 if blurs else 0):
        steps = {rv: x * rng.standard_normal(x.shape) for rv, x in blurs.items()}
        for sign in (1, -1):
            nudged = {**values, **{rv: values[rv] + sign * x for rv, x in steps.items()}}
            wrong &= excess > 3 * np.abs(function(nudged)[0].reshape(due.shape) - due)
    if (count := wrong.any(axis=1).sum()) <= len(rows) / 1000 + 1:
        return ""
    example = f"{seen[wrong][0]:.6g} for {due[wrong][0]:.6g}"
    return f"{count:,} of {len(rows):,} draws are not what its variables give, such as {example}"
