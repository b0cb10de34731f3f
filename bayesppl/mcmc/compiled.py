"""A model compiled once for NUTS, which takes new data."""

import gc
import threading
from collections.abc import Iterator, Mapping
from contextlib import contextmanager, suppress
from dataclasses import dataclass, replace
from typing import NamedTuple, Self, cast

import numpy as np
import nutpie
import pymc as pm
import pytensor
import xarray as xr
from numpy.typing import ArrayLike
from nutpie.compile_pymc import CompiledPyMCModel
from pytensor.compile import SharedVariable
from pytensor.graph import clone_replace
from pytensor.graph.traversal import ancestors

from bayesppl.core.arviz_versions import InferenceData, group
from bayesppl.core.errors import BayesPPLError, unknown
from bayesppl.core.inputs import Array, as_numbers, frozen, require
from bayesppl.mcmc.options import TARGET_ACCEPT, Options
from bayesppl.mcmc.output import ALL_EMPTY, gist, nuts_stats
from bayesppl.pymc_graph import versions
from bayesppl.pymc_graph.building import starting_values

STATS_BYTES = 256  # for each draw
COLLECT_EVERY = 200_000  # new objects, while compiling

_lock = threading.Lock()


class Uncompilable(BayesPPLError):
    """nutpie has no gradient, or no Numba code, for something in the model."""


class Trace(NamedTuple):
    draws: dict[str, Array]  # of the free variables and Deterministics, shaped (chain, draw, ...)
    stats: xr.Dataset  # under the names that `pm.sample` gives them


@dataclass(frozen=True, eq=False)
class CompiledModel:
    """A model's log density and gradient as machine code, with values for its `pm.Data`.

    It never changes the model, nor follows later changes to it. Threads may share it.
    """

    data: Mapping[str, Array]
    _dtypes: Mapping[str, str]  # of the variables that are drawn
    _code: CompiledPyMCModel
    _starts: "_StartingPoints"

    @classmethod
    def of(cls, model: pm.Model) -> Self:
        """Compiles it, which takes seconds."""
        try:
            with _compiling():
                code = nutpie.compile_pymc_model(model, jitter_rvs=set())
                starts = _StartingPoints(model)
        except Exception as error:  # PyTensor and Numba have many ways to refuse a graph
            raise Uncompilable(f"nutpie cannot compile this model ({gist(error)}).") from error
        if not code.n_dim:
            raise BayesPPLError(ALL_EMPTY)
        settable = (x for x in model.data_vars if isinstance(x, SharedVariable))  # not if frozen
        data = {x.name: frozen(x.get_value(), None) for x in settable}
        dtypes = {x.name: x.dtype for x in (*model.free_RVs, *model.deterministics)}
        # nutpie takes few kinds of label, and a compilation outlives them.
        return cls(data, dtypes, replace(code, dims={}, _coords={}), starts)

    def with_data(self, changes: Mapping[str, ArrayLike]) -> Self:
        """The same code on other values of some `pm.Data`, by name. No shape may change."""
        data, code = dict(self.data), self._code
        for name, values in changes.items():
            if name not in data:
                raise unknown("pm.Data", name, data)
            new, old = as_numbers(values, name), data[name]
            _require_shape(name, new.shape, old.shape)
            if old.dtype.kind != "f":
                with np.errstate(invalid="ignore"):
                    require(new.astype(old.dtype) == new, new, name, f"of the type {old.dtype}")
            data[name] = frozen(new, old.dtype)
            with suppress(KeyError):  # data that the compiler found no use for
                code = code.with_data(**{name: data[name]})
        for name, start in self._starts.draw(data, seed=0).items():
            _require_shape(name, start.shape, code.shapes[name])
        return replace(self, data=data, _code=code)

    def sample(self, options: Options) -> Trace:
        """Runs NUTS."""
        options.check_memory(16 * self._code.n_expanded + STATS_BYTES)

        def start(seed: int) -> Array:
            return np.concatenate([*self._starts.draw(self.data, seed).values()], None, dtype=float)

        trace = _run(replace(self._code, initial_point_func=start), options)
        draws = {name: np.asarray(trace["posterior"][name]) for name in self._dtypes}
        # nutpie stores everything as floats.
        integers = [name for name, dtype in self._dtypes.items() if np.dtype(dtype).kind in "iu"]
        draws |= {name: draws[name].astype(np.int64) for name in integers}
        return Trace(draws, nuts_stats(cast(xr.Dataset, group(trace, "sample_stats"))))


class _StartingPoints:
    """PyMC's jittered starts, as a function of the data. Its own would read the model's."""

    def __init__(self, model: pm.Model) -> None:
        points = versions.make_initial_point_expression(
            free_rvs=model.free_RVs,
            rvs_to_transforms=model.rvs_to_transforms,
            initval_strategies={**model.rvs_to_initial_values, **starting_values(model)},
            jitter_rvs=set(model.free_RVs),
            return_transformed=True,
        )
        points = versions.replace_rng_nodes(points)
        shared = {x for x in ancestors(points) if isinstance(x, SharedVariable)}
        shared -= {*versions.find_rng_nodes(points)}
        inputs = {x: x.type() for x in model.data_vars if x in shared}
        fixed = {x: x.type.make_constant(x.get_value()) for x in shared - inputs.keys()}
        points = clone_replace(points, inputs | fixed)
        self.function = pm.compile([*inputs.values()], points, mode="FAST_COMPILE")
        self.inputs = [x.name for x in inputs]
        self.rngs = versions.find_rng_nodes(self.function.maker.fgraph.outputs)
        self.names = [model.rvs_to_values[rv].name for rv in model.free_RVs]
        self.lock = threading.Lock()

    def draw(self, data: Mapping[str, Array], seed: int) -> dict[str, Array]:
        """A value for each free variable, on the side of its transform where NUTS moves."""
        with self.lock:
            versions.reseed_rngs(self.rngs, seed)
            values = self.function(*(data[name] for name in self.inputs))
        return dict(zip(self.names, values, strict=True))


@contextmanager
def _compiling() -> Iterator[None]:
    """Settings of the whole process, so one thread compiles at a time."""
    # nutpie names its own mode for the density. This one is for what is computed a few times.
    with _lock, pytensor.config.change_flags(mode="FAST_COMPILE"):
        # Numba makes millions of objects, and frequent collections take a tenth of its time.
        thresholds = gc.get_threshold()
        gc.set_threshold(COLLECT_EVERY)
        try:
            yield
        finally:
            gc.set_threshold(*thresholds)


def _require_shape(name: str, shape: tuple[int, ...], compiled: tuple[int, ...]) -> None:
    if shape != compiled:
        raise BayesPPLError(
            f"{name} would have the shape {shape}, but the model was compiled for "
            f"{tuple(map(int, compiled))}. Compile it again for that shape."
        )


def _run(code: CompiledPyMCModel, options: Options) -> InferenceData:
    # Not blocking, because nutpie answers an interrupt with a trace that is padded with NaN.
    running = nutpie.sample(
        code,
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
