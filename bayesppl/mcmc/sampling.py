"""Choosing and running a sampler for a PyMC model."""

import warnings
from contextlib import suppress

import numpy as np
import pymc as pm
from pytensor.graph.traversal import ancestors
from pytensor.tensor.random.op import RandomVariable

from bayesppl.core.arviz_versions import InferenceData
from bayesppl.core.errors import BayesPPLError, unknown
from bayesppl.mcmc.compiled import Uncompilable
from bayesppl.mcmc.gibbs.sampling import sample_gibbs
from bayesppl.mcmc.gibbs.step import BlockedGibbs, finite_variables
from bayesppl.mcmc.nuts import sample_nuts
from bayesppl.mcmc.options import Options
from bayesppl.mcmc.output import gist
from bayesppl.mcmc.pymc_steps import sample_with_pymc
from bayesppl.pymc_graph.reader import Reader, Unreadable
from bayesppl.pymc_graph.supports import enclosing_supports
from bayesppl.pymc_graph.versions import MinibatchOp, quiet_pytensor

SAMPLERS = ("auto", "pymc")
# Beside other steps, each state costs an evaluation of the model at every draw.
MOST_ENCLOSED_STATES = 32


def sample_model(model: pm.Model, sampler: str, options: Options, reuse: bool) -> InferenceData:
    """`reuse` says that one of our builders made the model: it is trusted, and may share code."""
    if sampler not in SAMPLERS:
        raise unknown("sampler", sampler, SAMPLERS)
    if not model.free_RVs:
        raise BayesPPLError("Every variable is observed, so there is nothing to sample.")
    try:
        with quiet_pytensor():
            if not reuse:
                _check(model)
            return _sample(model, sampler, options, reuse)
    except Exception as error:
        if _was_interrupted(error):
            raise KeyboardInterrupt from None
        if reuse or isinstance(error, BayesPPLError | Warning):
            raise
        # A user's graph can hold any code, and fail in any way.
        raise BayesPPLError(f"This model could not be sampled: {gist(error)}") from error


def _was_interrupted(error: BaseException | None) -> bool:
    """Numba wraps an interrupt that arrives during a kernel in a SystemError or two."""
    while isinstance(error, SystemError):
        error = error.__cause__
    return isinstance(error, KeyboardInterrupt)


def _check(model: pm.Model) -> None:
    """Refuses what PyMC would sample, though not from any posterior."""
    observed = [model.rvs_to_values[rv] for rv in model.observed_RVs]
    graph = ancestors([*model.basic_RVs, *model.potentials, *observed])
    if any(x.owner and isinstance(x.owner.op, MinibatchOp) for x in graph):
        raise BayesPPLError(
            "The model holds a pm.Minibatch, which changes at every evaluation, so MCMC has no "
            "posterior to follow. Give it the whole of the data."
        )
    names = [x.name for x in (*model.free_RVs, *model.deterministics)]
    dims = [dim for name in names for dim in model.named_vars_to_dims.get(name, ())]
    if taken := {"chain", "draw"}.intersection([*names, *dims]):
        raise BayesPPLError(f"ArviZ keeps the name {min(taken)!r} for an axis. Choose another.")
    discrete = [rv for rv in model.free_RVs if np.dtype(rv.dtype).kind != "f"]
    if moved := [rv.name for rv in discrete if model.rvs_to_transforms[rv] is not None]:
        raise BayesPPLError(f"{moved[0]} is discrete, so it cannot have a transform. Remove it.")
    if discrete:
        with suppress(Unreadable):
            reader = Reader(model)
            plain = [rv for rv in model.free_RVs if isinstance(rv.owner.op, RandomVariable)]
            sizes = {rv.name: reader.uses([rv.owner.op.size_param(rv.owner)]) for rv in plain}
            if ragged := [name for name, used in sizes.items() if used]:
                raise BayesPPLError(
                    f"The shape of {ragged[0]} depends on a free variable, and MCMC needs it "
                    "fixed. Give it its largest shape, and mask the rest."
                )


def _sample(model: pm.Model, sampler: str, options: Options, reuse: bool) -> InferenceData:
    if sampler == "pymc":
        return sample_with_pymc(model, options, asked=True)
    if not model.discrete_value_vars:
        try:
            return sample_nuts(model, options, ours=reuse)
        except Uncompilable as error:
            idata = sample_with_pymc(model, options)
            warnings.warn(f"{error} PyMC's own steps were used instead.", stacklevel=4)
            return idata
    with suppress(Unreadable):
        return sample_gibbs(model, options, ours=reuse)
    return sample_with_pymc(model, options, _gibbs_step(model, options))


def _gibbs_step(model: pm.Model, options: Options) -> BlockedGibbs | None:
    """A step for as many of the discrete variables as blocked Gibbs can take."""
    try:
        finite, supports = finite_variables(model), enclosing_supports(Reader(model))
        wider = [rv for rv, x in supports.items() if rv in finite or x.card <= MOST_ENCLOSED_STATES]
        if len(wider) > len(finite):
            with suppress(Unreadable):
                return BlockedGibbs(wider, budget=options.budget, model=model, rng=options.seed)
        if not finite:
            raise Unreadable("Blocked Gibbs finds no variable with a fixed, finite set of states.")
        return BlockedGibbs(finite, budget=options.budget, model=model, rng=options.seed)
    except Unreadable as error:
        reason = str(error).removesuffix(".")
        warnings.warn(f"{reason}. PyMC's own steps are used instead, and can stick.", stacklevel=5)
        return None
