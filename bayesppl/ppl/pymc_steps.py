"""Sampling inside `pm.sample`, with or without our step among PyMC's."""

import logging
from collections.abc import Sequence
from typing import Any

import numpy as np
import pymc as pm
from pymc.exceptions import SamplingError
from pymc.sampling.mcmc import assign_step_methods
from pytensor.graph.basic import Variable

from bayesppl.core.errors import BayesPPLError
from bayesppl.core.stacks import group
from bayesppl.ppl.gibbs.step import BlockedGibbs
from bayesppl.ppl.options import Options
from bayesppl.ppl.output import data_groups, derived_size, to_arviz

PYMC_TUNE = 1000
STILL_DRAWS = 50  # fewer may all be equal by chance


def sample_with_pymc(model: pm.Model, options: Options, step: BlockedGibbs | None = None) -> Any:
    values = sum(x.size for x in model.initial_point(0).values())
    # PyMC holds the tuning draws too, and each variable on both sides of its transform.
    held = 1 + (PYMC_TUNE if options.tune is None else options.tune) / options.draws
    options.check_memory(int(8 * (2 * values + derived_size(model)) * held))
    idata = _run(model, options, step)
    posterior, stats = group(idata, "posterior"), group(idata, "sample_stats")
    if not posterior or (posterior["chain"].size, posterior["draw"].size) != (
        options.chains,
        options.draws,
    ):
        raise KeyboardInterrupt  # PyMC swallowed it, and cut the run short
    name = "blocked Gibbs beside PyMC's steps" if step else "PyMC's own steps"
    return to_arviz(
        model,
        {str(key): x.values for key, x in posterior.items()},
        {**({"sample_stats": stats} if stats else {}), **data_groups(model)},
        **{**posterior.attrs, "sampler": name, "random_seed": options.seed},
    )


def _run(model: pm.Model, options: Options, step: BlockedGibbs | None) -> Any:
    settings: dict[str, Any] = {} if options.tune is None else {"tune": options.tune}
    if options.target_accept and pm.NUTS in assign_step_methods(model, step)[1]:
        settings["target_accept"] = options.target_accept
    if step:
        settings |= {"step": step, "initvals": [step.start() for _ in range(options.chains)]}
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
            # `to_arviz` adds the labels, since PyMC would fail on tuples once all was drawn.
            idata_kwargs={
                "coords": {dim: np.arange(len(x)) for dim, x in model.coords.items() if x}
            },
            **settings,
        )
    except SamplingError as error:
        raise BayesPPLError(
            "The model's log probability is not finite where sampling starts. Check the data "
            f"against the likelihood's support, or give the variables an initval. {error}"
        ) from None
    finally:
        logger.setLevel(level)


def refuse_if_trapped(model: pm.Model, idata: Any, variables: Sequence[Variable]) -> None:
    """PyMC's steps change one element at a time, so a constraint can hold a variable for good.

    Every chain then shows its starting value, which looks like certainty.
    """
    posterior = idata["posterior"]
    draws = {rv: posterior[rv.name].values for rv in variables}
    still = [rv for rv, x in draws.items() if x.size and np.all(x == x[:, :1])]
    if not still or posterior.sizes["draw"] < STILL_DRAWS:
        return
    logp = model.compile_logp(mode="FAST_COMPILE")
    last = {x.name: posterior[x.name].values[0, -1, ...] for x in model.discrete_value_vars}
    point = {name: last.get(name, x).astype(x.dtype) for name, x in model.initial_point(0).items()}

    def is_possible(name: str, element: int, change: int) -> bool:
        moved = point[name].copy()
        moved.flat[element] += change
        try:
            with np.errstate(all="ignore"):
                return bool(logp(point | {name: moved}) > -np.inf)
        except IndexError:  # it indexes a table, and has left it
            return False

    def can_move(name: str) -> bool:
        return any(is_possible(name, i, by) for i in range(point[name].size) for by in (-1, 1))

    if trapped := [rv.name for rv in still if not can_move(rv.name)]:
        raise BayesPPLError(
            f"{trapped[0]} never left its starting value: PyMC's steps change one element at a "
            "time, and no such change is possible. Write the model without that constraint, or "
            'pass sampler="pymc" if the value is certain.'
        )
