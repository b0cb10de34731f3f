"""Sampling inside `pm.sample`, with or without our step among PyMC's."""

from contextlib import nullcontext

import numpy as np
import pymc as pm
from pymc.exceptions import SamplingError

from bayesppl.core.arviz_versions import InferenceData, group
from bayesppl.core.errors import BayesPPLError
from bayesppl.mcmc.gibbs.step import BlockedGibbs
from bayesppl.mcmc.options import TARGET_ACCEPT, Options
from bayesppl.mcmc.output import deterministics_size, to_arviz
from bayesppl.mcmc.stuck_chains import refuse_if_stuck, starts_possible
from bayesppl.pymc_graph.versions import assign_step_methods, errors_only

PYMC_TUNE = 1000
BAD_START = (
    "The model's log probability is not finite where sampling starts. Check the data against the "
    "likelihood's support, or give the variables an initval; model.debug() shows the term at fault."
)


def sample_with_pymc(
    model: pm.Model, options: Options, step: BlockedGibbs | None = None, asked: bool = False
) -> InferenceData:
    """`asked` says that the user chose PyMC's steps, and so gets their draws whatever they are."""
    values = sum(x.size for x in model.initial_point(0).values())
    # PyMC holds the tuning draws too, and each variable on both sides of its transform.
    held = 1 + (PYMC_TUNE if options.tune is None else options.tune) / options.draws
    options.check_memory(int(8 * (2 * values + deterministics_size(model)) * held))
    idata = _run(model, options, step, asked)
    posterior, stats = group(idata, "posterior"), group(idata, "sample_stats")
    wanted = options.chains, options.draws
    if not posterior or (posterior.sizes["chain"], posterior.sizes["draw"]) != wanted:
        raise KeyboardInterrupt  # PyMC swallowed it, and cut the run short
    if not starts_possible(model, posterior):
        raise BayesPPLError(BAD_START)
    if not asked:
        refuse_if_stuck(model, posterior, step)
    name = "blocked Gibbs beside PyMC's steps" if step else "PyMC's own steps"
    draws = {x.name: posterior[x.name].values for x in (*model.free_RVs, *model.deterministics)}
    attrs = {**posterior.attrs, "sampler": name, "random_seed": options.seed}
    return to_arviz(model, draws, stats, **attrs)


def _run(
    model: pm.Model, options: Options, step: BlockedGibbs | None, asked: bool
) -> InferenceData:
    settings: dict[str, object] = {} if options.tune is None else {"tune": options.tune}
    target = options.target_accept or (None if asked else TARGET_ACCEPT)
    if target and pm.NUTS in assign_step_methods(model, step)[1]:
        settings["target_accept"] = target
    if step:
        settings |= {"step": step, "initvals": [step.start() for _ in range(options.chains)]}
    # `to_arviz` adds the labels, since PyMC would fail on tuples once all was drawn.
    positions = {dim: np.arange(len(labels)) for dim, labels in model.coords.items() if labels}
    try:
        with nullcontext() if options.progressbar else errors_only("pymc"):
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
