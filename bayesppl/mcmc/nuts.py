"""NUTS through nutpie, compiled once for each model structure and shape."""

import threading
from collections import OrderedDict
from collections.abc import Hashable
from contextlib import suppress
from dataclasses import replace
from typing import Any

import numpy as np
import nutpie
import pymc as pm
import pytensor
import pytensor.tensor as pt
from pymc.logprob.transforms import IntervalTransform, Transform
from pytensor.graph.basic import Constant, Variable
from pytensor.graph.traversal import ancestors
from pytensor.tensor.sharedvar import TensorSharedVariable
from pytensor.utils import flatten

from bayesppl.core.arviz_versions import sample_stats
from bayesppl.core.errors import BayesPPLError
from bayesppl.mcmc.merged_tables import stack_tables
from bayesppl.mcmc.options import Options
from bayesppl.mcmc.output import data_groups, to_arviz

KEPT_MODELS = 32
# High, because a rate near its boundary has a cliff on one side that longer steps fall off.
TARGET_ACCEPT = 0.95
STATS_BYTES = 256  # for each draw

_compiled: OrderedDict[Hashable, tuple[Any, Any]] = OrderedDict()
_lock = threading.Lock()


class Uncompilable(BayesPPLError):
    """nutpie has no gradient, or no Numba code, for something in the model."""


def gist(error: Exception) -> str:
    """A library's error, without the graph or the backtrace that follows its first line."""
    return f"{type(error).__name__}: {error}".splitlines()[0]


def sample_nuts(model: Any, options: Options, reuse: bool) -> Any:
    """With `reuse`, the model is kept and its data overwritten, so it must be ours alone."""
    data = data_groups(model)  # first, since another thread may overwrite a kept model's
    stacked = stack_tables(model) if reuse else None
    sampled = stacked.model if stacked else model
    trace = _run_reusing(sampled, options) if reuse else _run(_compile(sampled), options)
    variables = (*sampled.free_RVs, *sampled.deterministics)
    draws = {x.name: trace["posterior"][x.name].values for x in variables}
    # nutpie stores everything as floats.
    draws |= {x.name: draws[x.name].astype(np.int64) for x in variables if "int" in x.dtype}
    draws = stacked.split(draws) if stacked else draws
    groups = {"sample_stats": sample_stats(trace), **data}
    return to_arviz(model, draws, groups, sampler="NUTS (nutpie)", random_seed=options.seed)


def _run_reusing(model: Any, options: Options) -> Any:
    key = _structure(model)
    with _lock:
        if key not in _compiled:
            _compiled[key] = model, _compile(model)
            if len(_compiled) > KEPT_MODELS:
                _compiled.popitem(last=False)
        _compiled.move_to_end(key)
        kept, compiled = _compiled[key]
        for data in model.data_vars:
            kept[data.name].set_value(data.get_value())  # the starting points come from these
            with suppress(KeyError):  # data that the compiler found no use for
                compiled = compiled.with_data(**{data.name: data.get_value()})
        return _run(compiled, options)


def _compile(model: Any) -> Any:
    starts = {x: x.tag.start for x in model.free_RVs if hasattr(x.tag, "start")}
    # nutpie names its own mode for the density. This one is for the starting points, which are
    # computed a few times and would take seconds to compile.
    try:
        with pytensor.config.change_flags(mode="FAST_COMPILE"):
            compiled = nutpie.compile_pymc_model(model, initial_points=starts or None)
    except Exception as error:  # PyTensor and Numba have many ways to refuse a graph
        raise Uncompilable(f"nutpie cannot compile this model ({gist(error)}).") from error
    if not compiled.n_dim:
        raise BayesPPLError("Every free variable is empty, so there is nothing to sample.")
    # nutpie takes few kinds of label, and a compilation outlives them; `to_arviz` adds them.
    return replace(compiled, dims={}, _coords={})


def _structure(model: pm.Model) -> Hashable:
    """All that the compiled code depends on: equal only for models that differ in data alone."""
    transforms = [model.rvs_to_transforms[rv] for rv in model.free_RVs]
    roles = [
        model.free_RVs,
        model.observed_RVs,
        [model.rvs_to_values[rv] for rv in model.observed_RVs],
        model.potentials,
        model.deterministics,
        [pt.as_tensor(rv.tag.start) for rv in model.free_RVs if hasattr(rv.tag, "start")],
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
        tuple((x.name, getattr(x, "dtype", None), describe(x)) for x in variables),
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


def _run(compiled: Any, options: Options) -> Any:
    options.check_memory(16 * compiled.n_expanded + STATS_BYTES)
    # Not blocking, because nutpie answers an interrupt with a trace that is padded with NaN.
    running = nutpie.sample(
        compiled,
        draws=options.draws,
        tune=options.tune,
        chains=options.chains,
        cores=options.cores,
        seed=options.seed,
        target_accept=options.target_accept or TARGET_ACCEPT,
        progress_bar=options.progressbar,
        save_warmup=False,
        blocking=False,
    )
    try:
        return running.wait()
    except KeyboardInterrupt:
        running.cancel()
        raise
    except RuntimeError as error:
        raise BayesPPLError(
            f"NUTS could not run on this model ({gist(error)}). If its log probability is not "
            "finite at the start, check the data against the likelihood's support, or give the "
            "variables an initval."
        ) from error
