"""NUTS on a whole model. Our own models share one compilation for each structure and shape."""

import threading
from collections import OrderedDict
from collections.abc import Hashable

import numpy as np
import pymc as pm
import pytensor.tensor as pt
from pymc.logprob.transforms import IntervalTransform, Transform
from pytensor.graph.basic import Constant, Variable
from pytensor.graph.traversal import ancestors
from pytensor.tensor.sharedvar import TensorSharedVariable
from pytensor.utils import flatten

from bayesppl.core.arviz_versions import InferenceData
from bayesppl.mcmc.compiled import CompiledModel
from bayesppl.mcmc.merged_tables import merge_tables
from bayesppl.mcmc.options import Options
from bayesppl.mcmc.output import to_arviz
from bayesppl.pymc_graph.building import starting_values

KEPT_MODELS = 32

_kept: OrderedDict[Hashable, CompiledModel] = OrderedDict()
_lock = threading.Lock()


def sample_nuts(model: pm.Model, options: Options, ours: bool) -> InferenceData:
    merged = merge_tables(model) if ours else None
    compiled = _shared(merged.model if merged else model) if ours else CompiledModel.of(model)
    draws, stats = compiled.sample(options)
    draws = merged.split(draws) if merged else draws
    return to_arviz(model, draws, stats, sampler="NUTS (nutpie)", random_seed=options.seed)


def _shared(model: pm.Model) -> CompiledModel:
    """Only for our builders' models: `_structure` cannot see into a user's own operations."""
    key = _structure(model)
    with _lock:
        compiled = _kept[key] = _kept.get(key) or CompiledModel.of(model)
        _kept.move_to_end(key)
        if len(_kept) > KEPT_MODELS:
            _kept.popitem(last=False)
    return compiled.with_data({data.name: data.get_value() for data in model.data_vars})


def _structure(model: pm.Model) -> Hashable:
    """All that the compiled code depends on: equal only for models that differ in data alone."""
    transforms = [model.rvs_to_transforms[rv] for rv in model.free_RVs]
    roles = [
        model.free_RVs,
        model.observed_RVs,
        [model.rvs_to_values[rv] for rv in model.observed_RVs],
        model.potentials,
        model.deterministics,
        [*starting_values(model)],
        [*map(pt.as_tensor, starting_values(model).values())],
        *map(_settings, transforms, model.free_RVs),
    ]
    variables = list(ancestors([x for role in roles for x in role]))
    number = {variable: i for i, variable in enumerate(variables)}
    data = set(model.data_vars)

    def describe(variable: Variable) -> Hashable:
        if node := variable.owner:
            return str(node.op), variable.index, tuple(number[x] for x in node.inputs)
        if isinstance(variable, Constant):
            return repr(np.asarray(variable.data).tolist())
        if isinstance(variable, TensorSharedVariable):
            value = variable.get_value(borrow=True)
            return value.shape, None if variable in data else value.tobytes()
        return None

    return (
        tuple((x.name, str(x.type), describe(x)) for x in variables),
        tuple(tuple(number[x] for x in role) for role in roles),
        tuple(map(type, transforms)),
        tuple((x.name, x.get_value(borrow=True).shape) for x in model.data_vars),
    )


def _settings(transform: Transform | None, rv: Variable) -> list[Variable]:
    """The expressions that a transform of one of our models was made with."""
    if isinstance(transform, IntervalTransform):
        bounds = transform.args_fn(*rv.owner.inputs)
        return [pt.as_tensor(np.nan if bound is None else bound) for bound in bounds]
    fields = vars(transform).values() if transform else ()
    return [x for x in flatten(list(fields)) if isinstance(x, Variable)]
