"""Confirming that the factors read from a graph add up to the model's own log probability."""

from collections.abc import Callable, Iterator, Mapping

import numpy as np
from pytensor.graph.basic import Variable

from bayesppl.core.inputs import Array
from bayesppl.mcmc.gibbs import kernels
from bayesppl.mcmc.gibbs.chains import Chain, Sampler, flat
from bayesppl.pymc_graph.reader import Unreadable

ROUNDS = 3

LogProbability = Callable[[Mapping[Variable, Array]], float]


def confirm(
    sampler: Sampler, own_logp: LogProbability, move: Callable[[Chain], None] | None = None
) -> None:
    """Raises `Unreadable` unless the two differ by one constant, and rule out the same states.

    `own_logp` takes values for the discrete variables and the Dirichlet tables. `move` gives the
    model's other variables new values, and refills the chain's tables.
    """
    model, rng = sampler.model, np.random.default_rng(0)
    factors, pairs = flat(model.factors), []
    for _ in range(ROUNDS):
        chain = Chain(sampler, rng)
        logs = sampler.logs if sampler.independent else chain.work
        if move:
            move(chain)
        tables, log_prior = {}, 0.0
        for rv, offset, prior in model.dirichlets.values():
            tables[rv] = rng.dirichlet(np.full(prior.shape[-1], 2.0), prior.shape[:-1])
            logs[offset : offset + prior.size] = np.log(tables[rv]).ravel()
            log_prior += np.sum((prior - 1) * np.log(tables[rv]))
        for state in _states(chain):
            values = {latent.rv: latent.value(state.astype(int)) for latent in model.latents}
            read = log_prior + logs[kernels.cells(*factors, state)].sum()
            pairs.append((read, own_logp(values | tables)))

    read, own = np.array(pairs).T
    possible = own > -np.inf  # as for PyMC's steps, NaN rules a state out
    if np.array_equal(possible, read > -np.inf):
        gaps = own[possible] - read[possible]
        # PyTensor keeps some constants in single precision.
        if not gaps.size or np.ptp(gaps) <= 1e-4 + 1e-6 * np.abs(own[possible]).max():
            return
    raise Unreadable("the tables read from its graph do not match its own log probability")


def _states(chain: Chain) -> Iterator[Array]:
    """Any state; a possible one; a likely one; and its neighbour, where a zero would show."""
    yield chain.state
    if not chain.sampler.independent:
        chain.search(attempts=8)
        yield chain.state
    chain.sweep()
    yield chain.state
    if cards := chain.sampler.model.cards:
        element = chain.rng.integers(len(cards))
        step = chain.rng.integers(1, max(cards[element], 2))
        chain.state[element] = (int(chain.state[element]) + step) % cards[element]
        yield chain.state
