"""Choosing and running a sampler for a PyMC model."""

import logging
from typing import Any

import pymc as pm

from bayesppl.core.errors import BayesPPLError, unknown
from bayesppl.core.stacks import quiet_pytensor
from bayesppl.ppl.nuts import sample_nuts
from bayesppl.ppl.options import Options

SAMPLERS = ("auto", "pymc")


def sample_model(model: Any, sampler: str, options: Options, reuse: bool) -> Any:
    if sampler not in SAMPLERS:
        raise unknown("sampler", sampler, SAMPLERS)
    if not model.free_RVs:
        raise BayesPPLError("Every variable is observed, so there is nothing to sample.")
    with quiet_pytensor():
        if sampler == "auto" and not model.discrete_value_vars:
            return sample_nuts(model, options, reuse)
        return _sample_with_pymc(model, options)


def _sample_with_pymc(model: Any, options: Options) -> Any:
    settings = {"tune": options.tune, "target_accept": options.target_accept}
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
    idata["posterior"].attrs.update(sampler="PyMC's own steps", random_seed=options.seed)
    return idata
