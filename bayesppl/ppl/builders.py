"""PyMC models from priors and observations, never from updated parameters.

Each `add_` function extends the model in context. Numbers enter as `pm.Data`, so that one
compilation serves all data of a shape. `tag.start` is where our NUTS chains scatter from: near the
data, because from far off the first steps of a very sharp posterior can overshoot and stick.
"""

from collections.abc import Container, Hashable, Mapping, Sequence
from typing import Any

import numpy as np
import pymc as pm
import pytensor.tensor as pt

from bayesppl.core.inputs import Array, Coords, helper_name, storable
from bayesppl.core.network import Evidence, Network
from bayesppl.ppl.transforms import (
    IsometricSimplex,
    StableLogOdds,
    Standardised,
    StandardisedLogOdds,
)


def new_model() -> Any:
    return pm.Model(model=None)  # never nested in a model that the user has open


def _labels(labels: Sequence[Hashable]) -> list[Any]:
    """Labels of one plain type, which netCDF and nutpie can hold."""
    if all(type(label) is int for label in labels):
        return list(labels)
    texts = [str(label) for label in labels]
    # Labels that read alike, as 1 and "1" do, can be told apart only by position.
    return texts if len(set(texts)) == len(texts) else list(range(len(texts)))


def add_dims(coords: Coords) -> tuple[str, ...] | None:
    model = pm.modelcontext(None)
    model.add_coords({dim: _labels(x) for dim, x in coords.items() if dim not in model.coords})
    return tuple(coords) or None


def add_data(name: str, values: Any, shape: tuple[int, ...]) -> Any:
    # As floats: PyMC stores integer data in 32 bits, and three billion would wrap around.
    return pm.Data(name, np.array(np.broadcast_to(values, shape), dtype=float))


def _whole(*arrays: Any) -> bool:
    # PyMC would cut a weighted count of 2.7 down to 2, so those enter through a Potential.
    return all(np.all(x == np.floor(x)) for x in arrays)


def add_binomial(name: str, prior: Any, successes: Array, trials: Array, coords: Coords) -> None:
    shape, dims = successes.shape, add_dims(coords)
    a, b = (add_data(f"{name}_prior_{k}", x, shape) for k, x in zip("ab", prior, strict=True))
    rate = pm.Beta(name, a, b, dims=dims, shape=shape, default_transform=StableLogOdds())
    hits = add_data(f"{name}_successes", successes, shape)
    tries = add_data(f"{name}_trials", trials, shape)
    rate.tag.start = (hits + 0.5) / (tries + 1)
    if _whole(successes, trials):
        pm.Binomial(f"{name}_observed", pt.cast(tries, "int64"), rate, observed=hits, dims=dims)
    else:
        misses = tries - hits
        orderings = pt.gammaln(tries + 1) - pt.gammaln(hits + 1) - pt.gammaln(misses + 1)
        pm.Potential(f"{name}_observed", orderings + hits * pt.log(rate) + misses * pt.log1p(-rate))


def add_poisson(name: str, prior: Any, events: Array, exposure: Array, coords: Coords) -> None:
    shape, dims = events.shape, add_dims(coords)
    a, b = (add_data(f"{name}_prior_{k}", x, shape) for k, x in zip("ab", prior, strict=True))
    rate = pm.Gamma(name, a, b, dims=dims, shape=shape)
    seen = add_data(f"{name}_events", events, shape)
    span = add_data(f"{name}_exposure", exposure, shape)
    rate.tag.start = (seen + 1) / (span + b)
    if _whole(events) and np.all(exposure > 0):
        pm.Poisson(f"{name}_observed", rate * span, observed=seen, dims=dims)
    else:
        constant = seen * pt.log(pt.where(span > 0, span, 1)) - pt.gammaln(seen + 1)
        pm.Potential(f"{name}_observed", constant + seen * pt.log(rate) - rate * span)


def add_multinomial(
    name: str, prior: Any, counts: Array, coords: Coords, taken: Container[str] = ()
) -> Any:
    """`taken` holds the names of all the model's variables, which its helpers must avoid."""
    shape, dims = counts.shape, add_dims(coords)
    if shape[-1] == 1:  # a lone category leaves nothing to sample
        return pm.Deterministic(name, pt.ones(shape, dtype="float64"), dims=dims)
    alpha = add_data(helper_name(f"{name}_prior", taken), prior, shape)
    shares = pm.Dirichlet(name, alpha, dims=dims, shape=shape, default_transform=IsometricSimplex())
    seen = add_data(helper_name(f"{name}_counts", taken), counts, shape)
    shares.tag.start = (seen + 1) / (seen + 1).sum(axis=-1, keepdims=True)
    observed = helper_name(f"{name}_observed", taken)
    if _whole(counts):
        total = pt.cast(seen.sum(axis=-1), "int64")
        pm.Multinomial(observed, total, shares, observed=seen, dims=dims)
    else:
        orderings = pt.gammaln(seen.sum(axis=-1) + 1) - pt.gammaln(seen + 1).sum(axis=-1)
        pm.Potential(observed, orderings + (seen * pt.log(shares)).sum(axis=-1))
    return shares


def _normal_summary_logp(value: Any, mean: Any, variance: Any, rows: Any, *_: Any) -> Any:
    """The log likelihood of Normal rows, from their mean and their squares about it."""
    squares = value[..., 1] + rows * (value[..., 0] - mean) ** 2
    return -(rows * pt.log(2 * np.pi * variance) + squares / variance) / 2


def _normal_summary_draw(mean: Any, variance: Any, rows: Any, _: Any, rng: Any, size: Any) -> Array:
    sample_mean = rng.normal(mean, np.sqrt(variance / np.maximum(rows, 1)), size)
    squares = variance * rng.gamma(np.maximum(rows - 1, 0) / 2, 2, sample_mean.shape)
    return np.stack([sample_mean, squares], axis=-1)


def add_normal(names: tuple[str, str], prior: Any, data: Any, coords: Coords) -> None:
    """`prior` is (mean, strength, shape, scale), and `data` is (rows, mean, squares)."""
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
    variance.tag.start = (summary[..., 1] + scale) / (rows + 1)
    mean.tag.start = near.centre
    pm.CustomDist(
        f"{name}_observed",
        *(mean, variance, rows, np.zeros(2)),  # the last only tells PyMC the length of a summary
        logp=_normal_summary_logp,
        random=_normal_summary_draw,
        signature="(),(),(),(k)->(k)",
        class_name="NormalSummary",
        observed=summary,
    )


def pooled_model(successes: Array, trials: Array, coords: Coords, spread: Any) -> Any:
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
        overall = mean.tag.start = (hits.sum() + 0.5) / (tries.sum() + 1)
        weight = total.tag.start = 10 / (overall * (1 - overall))
        rate.tag.start = (hits + weight * overall) / (tries + weight)
    return model


def network_model(network: Network, evidence: Evidence) -> Any:
    """A Categorical for each node, whose value is the position of its state."""
    with new_model() as model:
        variables: dict[int, Any] = {}
        for number in network.order:
            node = network.nodes[number]
            name = storable(node.name)
            parents = tuple(variables[parent] for parent in network.parents[number])
            row = pt.constant(node.table)[parents] if parents else node.table
            variables[number] = pm.Categorical(name, row, observed=evidence.findings.get(number))
        taken = set(model.named_vars)
        for number, reports in evidence.likelihoods.items():
            with np.errstate(divide="ignore"):
                logs = pt.constant(np.log(np.atleast_2d(reports)).sum(axis=0))
            name = helper_name(storable(f"likelihood of {network.nodes[number].name}"), taken)
            taken.add(name)
            pm.Potential(name, logs[variables[number]])
    return model


def learning_model(
    network: Network, tables: Mapping[str, tuple[Array, Array, Coords]], incomplete: Array
) -> Any:
    """Complete rows enter as counts. Rows with blanks enter one by one, each blank a variable."""
    with new_model() as model:
        columns: dict[int, Any] = {}
        taken = set(map(storable, network.index))
        for number in network.order:
            name, seen = (
                storable(network.nodes[number].name),
                incomplete[:, number].astype(np.int64),
            )
            table = add_multinomial(name, *tables[network.nodes[number].name], taken=taken)
            columns[number] = pt.constant(np.maximum(seen, 0))
            for rows, suffix in (
                (np.flatnonzero(seen >= 0), "seen"),
                (np.flatnonzero(seen < 0), "blank"),
            ):
                if len(rows) and len(network.nodes[number].states) > 1:
                    parents = tuple(columns[parent][rows] for parent in network.parents[number])
                    shares, values = table[parents] if parents else table, seen[rows]
                    observed = values if suffix == "seen" else None
                    own = helper_name(f"{name}_{suffix}", taken)
                    cells = pm.Categorical(own, shares, shape=len(rows), observed=observed)
                    if observed is None:
                        columns[number] = pt.set_subtensor(columns[number][rows], cells)
    return model
