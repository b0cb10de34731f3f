"""Sampling inside `pm.sample`, with or without our step among PyMC's."""

import logging
from typing import Any

import numpy as np
import pymc as pm
from pymc.exceptions import SamplingError
from pymc.sampling.mcmc import assign_step_methods

from bayesppl.core.arviz_versions import group
from bayesppl.core.errors import BayesPPLError
from bayesppl.mcmc.gibbs.step import BlockedGibbs
from bayesppl.mcmc.options import Options
from bayesppl.mcmc.output import data_groups, derived_size, to_arviz
from bayesppl.mcmc.traps import refuse_if_trapped, starts_possible

PYMC_TUNE = 1000
BAD_START = (
    "The model's log probability is not finite where sampling starts. Check the data against the "
    "likelihood's support, or give the variables an initval; model.debug() shows the term at fault."
)


def sample_with_pymc(
    model: pm.Model, options: Options, step: BlockedGibbs | None = None, asked: bool = False
) -> Any:
    """`asked` says that the user chose PyMC's steps, and so gets their draws whatever they are."""
    values = sum(x.size for x in model.initial_point(0).values())
    # PyMC holds the tuning draws too, and each variable on both sides of its transform.
    held = 1 + (PYMC_TUNE if options.tune is None else options.tune) / options.draws
    options.check_memory(int(8 * (2 * values + derived_size(model)) * held))
    idata = _run(model, options, step)
    posterior, stats = group(idata, "posterior"), group(idata, "sample_stats")
    wanted = options.chains, options.draws
    if not posterior or (posterior.sizes["chain"], posterior.sizes["draw"]) != wanted:
        raise KeyboardInterrupt  # PyMC swallowed it, and cut the run short
    if not starts_possible(model, posterior):
        raise BayesPPLError(BAD_START)
    if not asked:
        refuse_if_trapped(model, posterior, step)
    name = "blocked Gibbs beside PyMC's steps" if step else "PyMC's own steps"
    return to_arviz(
        model,
        {x.name: posterior[x.name].values for x in (*model.free_RVs, *model.deterministics)},
        {**({"sample_stats": stats} if stats else {}), **data_groups(model)},
        **{**posterior.attrs, "sampler": name, "random_seed": options.seed},
    )


def _run(model: pm.Model, options: Options, step: BlockedGibbs | None) -> Any:
    settings: dict[str, Any] = {} if options.tune is None else {"tune": options.tune}
    if options.target_accept and pm.NUTS in assign_step_methods(model, step)[1]:
        settings["target_accept"] = options.target_accept
    if step:
        settings |= {"step": step, "initvals": [step.start() for _ in range(options.chains)]}
    # `to_arviz` adds the labels, since PyMC would fail on tuples once all was drawn.
    positions = {dim: np.arange(len(labels)) for dim, labels in model.coords.items() if labels}
    logger = logging.getLogger("pymc")
    level = logger.level
    try:
        if not options.progressbar:
            logger.setLevel(logging.ERROR)
        return pm.sample(
            model=model,
            draws=options.draws,
            chains=options.chains,
            cores=options.cores,
            random_seed=options.seed,
            progressbar=options.progressbar,
            nuts_sampler="pymc",
            compute_convergence_checks=False,
            idata_kwargs={"coords": positions, "include_transformed": True},
            **settings,
        )
    except SamplingError as error:
        raise BayesPPLError(BAD_START) from error
    finally:
        logger.setLevel(level)
