"""Choosing and running a sampler for a PyMC model."""

import logging
import warnings
from typing import Any

import pymc as pm

from bayesppl.core.errors import BayesPPLError, unknown
from bayesppl.core.stacks import quiet_pytensor
from bayesppl.ppl.gibbs.driver import read_whole, sample_gibbs
from bayesppl.ppl.gibbs.step import BlockedGibbs
from bayesppl.ppl.graph import Unreadable
from bayesppl.ppl.nuts import sample_nuts
from bayesppl.ppl.options import Options

SAMPLERS = ("auto", "pymc")


def sample_model(model: Any, sampler: str, options: Options, reuse: bool) -> Any:
    if sampler not in SAMPLERS:
        raise unknown("sampler", sampler, SAMPLERS)
    if not model.free_RVs:
        raise BayesPPLError("Every variable is observed, so there is nothing to sample.")
    with quiet_pytensor():
        if sampler == "pymc":
            return _sample_with_pymc(model, options, "PyMC's own steps")
        if not model.discrete_value_vars:
            return sample_nuts(model, options, reuse)
        return _sample_discrete(model, options)


def _sample_discrete(model: Any, options: Options) -> Any:
    try:
        factors = read_whole(model)
    except Unreadable:
        pass
    else:
        return sample_gibbs(model, factors, options)
    try:
        step = BlockedGibbs(budget=options.budget, model=model, rng=options.seed)
    except BayesPPLError as error:
        if type(error) not in (BayesPPLError, Unreadable):
            raise
        warnings.warn(f"{error} PyMC's own steps are used instead, and can stick.", stacklevel=4)
        return _sample_with_pymc(model, options, "PyMC's own steps")
    starts = [step.start() for _ in range(options.chains)]
    name = "blocked Gibbs beside PyMC's steps"
    return _sample_with_pymc(model, options, name, step=step, initvals=starts)


def _sample_with_pymc(model: Any, options: Options, name: str, **more: Any) -> Any:
    settings = {"tune": options.tune, "target_accept": options.target_accept, **more}
    logger = logging.getLogger("pymc")
    level = logger.level
    try:
        if not options.progressbar:
            logger.setLevel(logging.ERROR)
        idata = pm.sample(
            model=model,
            draws=options.draws,
            chains=options.chains,
            cores=options.cores,
            random_seed=options.seed,
            progressbar=options.progressbar,
            nuts_sampler="pymc",
            compute_convergence_checks=False,
            **{key: value for key, value in settings.items() if value is not None},
        )
    finally:
        logger.setLevel(level)
    sizes = idata["posterior"].sizes
    if (sizes["chain"], sizes["draw"]) != (options.chains, options.draws):
        raise KeyboardInterrupt  # PyMC swallowed it, and cut the run short
    idata["posterior"].attrs.update(sampler=name, random_seed=options.seed)
    return idata
