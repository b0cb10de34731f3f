"""NUTS through nutpie, compiled once for each model structure and shape."""

import threading
from collections import OrderedDict
from collections.abc import Hashable
from contextlib import suppress
from typing import Any

import numpy as np
import nutpie
import pytensor
from pytensor.graph.basic import Constant
from pytensor.graph.traversal import ancestors

from bayesppl.core.errors import BayesPPLError
from bayesppl.core.stacks import group, sample_stats
from bayesppl.ppl.options import Options
from bayesppl.ppl.output import data_groups, to_arviz
from bayesppl.ppl.stacking import stack_tables

KEPT_MODELS = 32
# High, because a rate near its boundary has a cliff on one side that longer steps fall off.
TARGET_ACCEPT = 0.95

_compiled: OrderedDict[Hashable, tuple[Any, Any]] = OrderedDict()
_lock = threading.Lock()


def sample_nuts(model: Any, options: Options, reuse: bool) -> Any:
    """With `reuse`, the model is kept and its data overwritten, so it must be ours alone."""
    data = data_groups(model)  # first, since another thread may overwrite a kept model's
    stacked = stack_tables(model) if reuse else None
    sampled = stacked.model if stacked else model
    trace = _run_reusing(sampled, options) if reuse else _run(_compile(sampled), options)
    variables = (*sampled.free_RVs, *sampled.deterministics)
    draws = {x.name: trace["posterior"][x.name].values for x in variables}
    draws = stacked.split(draws) if stacked else draws
    groups = {"sample_stats": sample_stats(group(trace, "sample_stats")), **data}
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
    with pytensor.config.change_flags(mode="FAST_COMPILE"):
        return nutpie.compile_pymc_model(model, initial_points=starts or None)


def _structure(model: Any) -> tuple[Any, ...]:
    """All that the compiled code depends on: equal only for models that differ in data alone."""
    outputs = [*model.basic_RVs, *model.potentials, *model.deterministics]
    variables = list(ancestors(outputs))
    number = {variable: i for i, variable in enumerate(variables)}

    def describe(variable: Any) -> Hashable:
        if variable.owner:
            inputs = tuple(number[x] for x in variable.owner.inputs)
            return variable.name, str(variable.owner.op), inputs
        if isinstance(variable, Constant):
            return repr(np.asarray(variable.data).tolist())
        return variable.name

    return (
        tuple(map(describe, variables)),
        tuple(type(model.rvs_to_transforms[variable]) for variable in model.free_RVs),
        tuple((x.name, x.get_value(borrow=True).shape) for x in model.data_vars),
        tuple(model.named_vars_to_dims.items()),
    )


def _run(compiled: Any, options: Options) -> Any:
    options.check_memory(16 * compiled.n_dim)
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
        raise BayesPPLError(f"NUTS could not run on this model: {error}") from None
