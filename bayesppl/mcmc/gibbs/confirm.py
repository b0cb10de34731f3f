"""Confirming that the factors read from a graph add up to the model's own log probability."""

from collections.abc import Callable, Iterator, Mapping

import numpy as np
from pytensor.graph.basic import Variable

from bayesppl.core.inputs import Array
from bayesppl.mcmc.gibbs.chains import Chain, GibbsSampler
from bayesppl.pymc_graph.reader import Unreadable

ROUNDS = 3


def confirm(
    sampler: GibbsSampler,
    model_logp: Callable[[Mapping[Variable, Array]], float],
    move: Callable[[Chain], None] | None = None,
) -> None:
    """Raises `Unreadable` unless the two differ by one constant, and rule out the same states.

    `model_logp` takes values for the discrete variables and the Dirichlet tables. `move` gives the
    model's other variables new values, and refills the chain's tables.
    """
    graph, rng, pairs = sampler.graph, np.random.default_rng(0), []
    for _ in range(ROUNDS):
        chain = Chain(sampler, rng)
        logs = graph.values if sampler.independent else chain.work
        if move:
            move(chain)
        tables, log_prior = {}, 0.0
        for rv, table in graph.dirichlets.items():
            tables[rv] = rng.dirichlet(np.full(table.prior.shape[-1], 2.0), table.prior.shape[:-1])
            logs[table.span] = np.log(tables[rv]).ravel()
            log_prior += np.sum((table.prior - 1) * np.log(tables[rv]))
        for state in _visit_states(chain):
            values = {latent.rv: latent.value(state.astype(int)) for latent in graph.latents}
            read = log_prior + logs[chain.cells(np.arange(len(graph.factors)))].sum()
            pairs.append((read, model_logp(values | tables)))

    read, expected = np.array(pairs).T
    possible = expected > -np.inf  # as for PyMC's steps, NaN rules a state out
    if np.array_equal(possible, read > -np.inf):
        gaps = expected[possible] - read[possible]
        # PyTensor keeps some constants in single precision.
        if not gaps.size or np.ptp(gaps) <= 1e-4 + 1e-6 * np.abs(expected[possible]).max():
            return
    raise Unreadable("the tables read from its graph do not match its own log probability")


def _visit_states(chain: Chain) -> Iterator[Array]:
    """Any state; a possible one; a likely one; and its neighbour, where a zero would show."""
    yield chain.state
    if not chain.sampler.independent:
        chain.search(attempts=8)
        yield chain.state
    chain.sweep()
    yield chain.state
    if cards := chain.graph.cards:
        element = chain.rng.integers(len(cards))
        step = chain.rng.integers(1, max(cards[element], 2))
        chain.state[element] = (int(chain.state[element]) + step) % cards[element]
        yield chain.state
