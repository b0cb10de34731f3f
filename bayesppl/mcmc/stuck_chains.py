"""Checking that chains run by `pm.sample` are not stuck behind a constraint.

A step changes only some variables, so it cannot cross a constraint that ties them to others. A
variable that is held so looks like one that is certain: both show one value in every draw.
"""

from collections.abc import Callable, Iterator
from contextlib import suppress

import numpy as np
import pymc as pm
import xarray as xr

from bayesppl.core.errors import BayesPPLError
from bayesppl.mcmc.gibbs.step import BlockedGibbs, Point

STILL_DRAWS = 50  # fewer may all be equal by chance
PROBE_SCALES = (1, 1, 3, 3, 10, 10)


def _possibility(model: pm.Model) -> Callable[[Point], bool]:
    """Whether a point has positive probability."""
    logp = model.compile_logp(mode="FAST_COMPILE")

    def is_possible(point: Point) -> bool:
        with suppress(IndexError), np.errstate(all="ignore"):  # a value may index past a table
            return bool(logp(point) > -np.inf)
        return False

    return is_possible


def starts_possible(model: pm.Model, posterior: xr.Dataset) -> bool:
    """Only NUTS objects to an impossible start. Other steps stay there, or wander at random."""
    is_possible = _possibility(model)
    return all(
        is_possible({x.name: posterior[x.name].values[chain, 0, ...] for x in model.value_vars})
        for chain in range(posterior.sizes["chain"])
    )


def refuse_if_stuck(model: pm.Model, posterior: xr.Dataset, step: BlockedGibbs | None) -> None:
    draws = {x.name: posterior[x.name].values for x in model.value_vars}
    discrete = [x.name for x in model.discrete_value_vars if draws[x.name].size]
    still = [name for name in discrete if np.all(draws[name] == draws[name][:, :1])]
    if not still or posterior.sizes["draw"] < STILL_DRAWS:
        return
    last, is_possible = {name: x[0, -1, ...] for name, x in draws.items()}, _possibility(model)
    if step:
        # Its variables move jointly, so they are certain unless the others decide what is possible.
        elsewhere = [point for point in _redrawn(step, last) if is_possible(point)]
        varying = {n for n in still for point in elsewhere if np.any(point[n] != last[n])}
        certain = {x.name for x in step.vars} - varying
        still = [name for name in still if name not in certain]
    if stuck := [name for name in still if not _can_move(last, name, is_possible)]:
        raise BayesPPLError(
            f"{stuck[0]} never left its starting value, since a constraint rules out every "
            "change to it alone. Write the model without that constraint, or pass "
            'sampler="pymc" if the value is certain.'
        )


def _redrawn(step: BlockedGibbs, last: Point) -> Iterator[Point]:
    """The step's draws at other values of the variables that it does not take."""
    rng, taken = np.random.default_rng(0), {x.name for x in step.vars}
    for scale in PROBE_SCALES:
        moved = {
            name: np.asarray(x + rng.normal(0, scale * (1 + np.abs(x))), x.dtype)
            for name, x in last.items()
            if name not in taken
        }
        step.reset_tuning()
        with suppress(BayesPPLError, IndexError):  # no state is possible there
            yield step.step(last | moved)[0]


def _can_move(point: Point, name: str, is_possible: Callable[[Point], bool]) -> bool:
    for element in range(point[name].size):
        for change in (-1, 1):
            moved = point[name].copy()
            moved.flat[element] += change
            if is_possible(point | {name: moved}):
                return True
    return False
