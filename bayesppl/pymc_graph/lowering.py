"""A model that is written with `pymc.dims`, as the same model on plain tensors."""

import numpy as np
import pymc as pm
import pytensor.tensor as pt
from pytensor.compile import SharedVariable
from pytensor.compile.ops import ViewOp
from pytensor.graph import Variable, clone_replace, graph_replace, rewrite_graph
from pytensor.graph.basic import Constant
from pytensor.graph.rewriting.basic import in2out
from pytensor.graph.traversal import ancestors
from pytensor.tensor.random.rewriting import local_dimshuffle_rv_lift
from pytensor.tensor.type import TensorType

from bayesppl.pymc_graph.reader import Unreadable, is_random


def plain_model(model: pm.Model) -> pm.Model:
    """The model itself, if it has no labelled tensor. A copy is confirmed against its logp."""
    if all(isinstance(x.type, TensorType) for x in model.named_vars.values()):
        return model
    try:
        plain = _rebuilt(model)
        _confirm(model, plain)
    except Exception as error:  # pymc.dims is experimental, and may raise anything
        raise Unreadable(f"its pymc.dims graph cannot be put in plain form ({error})") from None
    return plain


def _rebuilt(model: pm.Model) -> pm.Model:
    new: dict[Variable, Variable] = {}
    with pm.Model(model=None) as plain:
        for dim, labels in model.coords.items():
            plain.add_coord(dim, labels, length=None if labels else model.dim_lengths[dim])
        for name, x in model.named_vars.items():
            dims = model.named_vars_to_dims.get(name)
            if isinstance(x, SharedVariable):
                new[x] = pm.Data(name, np.asarray(x.get_value()), dims=dims)
                continue
            is_named_view = x.owner and isinstance(x.owner.op, ViewOp)  # which no rewrite lowers
            lowered = _lowered(x.owner.inputs[0] if is_named_view else x, new)
            if x in model.basic_RVs:
                if not is_random(lowered.owner.op):
                    raise Unreadable(f"{name} is no plain distribution")
                seen = _lowered(model.rvs_to_values[x], new) if x in model.observed_RVs else None
                new[x] = plain.register_rv(lowered, name, observed=seen, dims=dims)
            else:
                new[x] = (pm.Potential if x in model.potentials else pm.Deterministic)(
                    name, lowered, dims=dims
                )
    return plain


def _lowered(variable: Variable, new: dict[Variable, Variable]) -> Variable:
    """The expression on plain tensors, with the `new` variables in place of the old."""
    from pytensor.xtensor.basic import xtensor_from_tensor
    from pytensor.xtensor.type import XTensorType

    # Rewriting copies all that it can reach, so it is given stand-ins.
    stand_ins, replacements = {}, {}
    for x in ancestors([variable], blockers=new):
        is_labelled = isinstance(x.type, XTensorType)
        if x in new:
            stand_ins[plain := new[x].type()] = new[x]
        elif is_labelled and isinstance(x, Constant | SharedVariable):
            plain = pt.constant(x.data if isinstance(x, Constant) else x.get_value(), dtype=x.dtype)
        else:
            continue
        replacements[x] = xtensor_from_tensor(plain, x.type.dims) if is_labelled else plain
    copy = clone_replace(variable, replacements, rebuild_strict=False)
    copy = copy.values if isinstance(copy.type, XTensorType) else copy
    lift = in2out(local_dimshuffle_rv_lift)
    lowered = rewrite_graph(copy, include=("lower_xtensor",), custom_rewrite=lift)
    return (
        stand_ins[lowered]
        if lowered in stand_ins
        else graph_replace(lowered, stand_ins, strict=False)
    )


def _confirm(model: pm.Model, plain: pm.Model) -> None:
    """In the sampler's own coordinates, so that a transform that was lost shows too."""
    rng, start = np.random.default_rng(0), plain.initial_point(0)
    theirs, ours = (x.compile_logp(mode="FAST_COMPILE") for x in (model, plain))
    for _ in range(2):
        point = {
            name: x + rng.uniform(-0.5, 0.5, x.shape) if x.dtype.kind == "f" else x
            for name, x in start.items()
        }
        if not np.isclose(theirs(point), ours(point), rtol=1e-6):
            raise Unreadable(
                "the log probability differs, as it does under a transform of your own"
            )
