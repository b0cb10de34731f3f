"""The conjugate models in PyMC. See `pymc_graph.building` for the conventions."""

from collections.abc import Sequence
from typing import TypeAlias

import numpy as np
from numpy.typing import ArrayLike

from bayesppl.analytic.conjugacy.normal import Moments, NormalPrior
from bayesppl.core.inputs import Array
from bayesppl.core.names import Coords
from bayesppl.pymc_graph import pm, pt
from bayesppl.pymc_graph.building import (
    add_data,
    add_dims,
    add_multinomial,
    are_whole,
    new_model,
    start_at,
)
from bayesppl.pymc_graph.transforms import StableLogOdds, Standardised, StandardisedLogOdds

Tensor: TypeAlias = pt.TensorVariable
Parameters = Sequence[ArrayLike]  # the two of a Beta or a Gamma


def binomial_model(prior: Parameters, successes: Array, trials: Array, coords: Coords) -> pm.Model:
    with new_model() as model:
        add_binomial("theta", prior, successes, trials, coords)
    return model


def poisson_model(prior: Parameters, events: Array, exposure: Array, coords: Coords) -> pm.Model:
    with new_model() as model:
        add_poisson("rate", prior, events, exposure, coords)
    return model


def multinomial_model(prior: Array, counts: Array, coords: Coords) -> pm.Model:
    with new_model() as model:
        add_multinomial("theta", prior, counts, coords)
    return model


def normal_model(prior: NormalPrior, data: Moments, coords: Coords) -> pm.Model:
    with new_model() as model:
        add_normal(("mean", "variance"), prior, data, coords)
    return model


def add_binomial(
    name: str, prior: Parameters, successes: Array, trials: Array, coords: Coords
) -> None:
    """`name` ~ Beta(a, b), and successes ~ Binomial(trials, `name`)."""
    shape, dims = successes.shape, add_dims(coords)
    a, b = (add_data(f"{name}_prior_{k}", x, shape) for k, x in zip("ab", prior, strict=True))
    rate = pm.Beta(name, a, b, dims=dims, shape=shape, default_transform=StableLogOdds())
    hits = add_data(f"{name}_successes", successes, shape)
    tries = add_data(f"{name}_trials", trials, shape)
    start_at(rate, (hits + 0.5) / (tries + 1))
    if are_whole(successes, trials):
        pm.Binomial(f"{name}_observed", pt.cast(tries, "int64"), rate, observed=hits, dims=dims)
    else:
        misses = tries - hits
        orderings = pt.gammaln(tries + 1) - pt.gammaln(hits + 1) - pt.gammaln(misses + 1)
        pm.Potential(f"{name}_observed", orderings + hits * pt.log(rate) + misses * pt.log1p(-rate))


def add_poisson(
    name: str, prior: Parameters, events: Array, exposure: Array, coords: Coords
) -> None:
    """`name` ~ Gamma(a, b), and events ~ Poisson(`name` × exposure)."""
    shape, dims = events.shape, add_dims(coords)
    a, b = (add_data(f"{name}_prior_{k}", x, shape) for k, x in zip("ab", prior, strict=True))
    rate = pm.Gamma(name, a, b, dims=dims, shape=shape)
    seen = add_data(f"{name}_events", events, shape)
    span = add_data(f"{name}_exposure", exposure, shape)
    start_at(rate, (seen + 1) / (span + b))
    if are_whole(events) and np.all(exposure > 0):
        pm.Poisson(f"{name}_observed", rate * span, observed=seen, dims=dims)
    else:
        constant = seen * pt.log(pt.where(span > 0, span, 1)) - pt.gammaln(seen + 1)
        pm.Potential(f"{name}_observed", constant + seen * pt.log(rate) - rate * span)


def _normal_summary_logp(
    value: Tensor, mean: Tensor, variance: Tensor, rows: Tensor, *_: Tensor
) -> Tensor:
    """The log likelihood of Normal rows, from their mean and their squares about it."""
    squares = value[..., 1] + rows * (value[..., 0] - mean) ** 2
    return -(rows * pt.log(2 * np.pi * variance) + squares / variance) / 2


def _normal_summary_draw(
    mean: Array, variance: Array, rows: Array, _: Array, rng: np.random.Generator, size: ArrayLike
) -> Array:
    sample_mean = rng.normal(mean, np.sqrt(variance / np.maximum(rows, 1)), size)
    squares = variance * rng.gamma(np.maximum(rows - 1, 0) / 2, 2, sample_mean.shape)
    return np.stack([sample_mean, squares], axis=-1)


def add_normal(names: tuple[str, str], prior: NormalPrior, data: Moments, coords: Coords) -> None:
    """The mean and the variance, by these `names`, of Normal rows observed as their moments."""
    name, shape, dims = names[0], np.shape(data.rows), add_dims(coords)
    centre, strength, a, scale = (
        add_data(f"{name}_prior_{key}", x, shape) for key, x in prior._asdict().items()
    )
    rows = add_data(f"{name}_rows", data.rows, shape)
    summary = add_data(f"{name}_summary", np.stack([data.mean, data.squares], -1), (*shape, 2))
    variance = pm.InverseGamma(names[1], a, scale, dims=dims, shape=shape)
    pull = rows / (rows + strength)
    near = Standardised(centre + pull * (summary[..., 0] - centre), pt.sqrt(1 - pull))
    sigma = pt.sqrt(variance / strength)
    mean = pm.Normal(name, centre, sigma, dims=dims, shape=shape, default_transform=near)
    start_at(variance, (summary[..., 1] + scale) / (rows + 1))
    start_at(mean, near.centre)
    pm.CustomDist(
        f"{name}_observed",
        *(mean, variance, rows, np.zeros(2)),  # the last only tells PyMC the length of a summary
        logp=_normal_summary_logp,
        random=_normal_summary_draw,
        signature="(),(),(),(k)->(k)",
        class_name="NormalSummary",
        observed=summary,
    )


def pooled_model(
    successes: Array, trials: Array, coords: Coords, spread: tuple[float, float] | None
) -> pm.Model:
    """`spread` is the median and log sd of the groups' sd in log odds; None is the textbook's."""
    with new_model() as model:
        shape, dims = successes.shape, add_dims(coords)
        hits, tries = add_data("successes", successes, shape), add_data("trials", trials, shape)
        mean = pm.Beta("population_mean", 1, 1, default_transform=StableLogOdds())
        variance = mean * (1 - mean)
        # Past this the Beta density is rounding noise, in which a chain can be caught for good.
        capped = pm.distributions.transforms.Interval(0, 1e12)
        if spread:
            median, log_sd = spread
            total = pm.LogNormal(
                "concentration", -pt.log(median**2 * variance), 2 * log_sd, default_transform=capped
            )
        else:  # (α + β)^(−5/2), times the Jacobian α + β
            total = pm.HalfFlat("concentration", default_transform=capped)
            pm.Potential("hyperprior", -1.5 * pt.log(total))
        near = StandardisedLogOdds(hits, tries - hits)
        a, b = mean * total, (1 - mean) * total
        rate = pm.Beta("theta", a, b, dims=dims, shape=shape, default_transform=near)
        pm.Binomial("observed", pt.cast(tries, "int64"), rate, observed=hits, dims=dims)
        start_at(mean, overall := (hits.sum() + 0.5) / (tries.sum() + 1))
        start_at(total, weight := 10 / (overall * (1 - overall)))
        start_at(rate, (hits + weight * overall) / (tries + weight))
    return model
