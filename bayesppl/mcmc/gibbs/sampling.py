"""Blocked Gibbs on a whole model, without PyMC's sampling loop, whose start-up is slow."""

import os
from concurrent.futures import ThreadPoolExecutor
from threading import Event

import numpy as np
import pymc as pm

from bayesppl.core.arviz_versions import InferenceData
from bayesppl.core.errors import BayesPPLError
from bayesppl.core.inputs import Array
from bayesppl.core.progress import progress
from bayesppl.mcmc.gibbs.chains import SLICE_ENTRIES, Chain, GibbsSampler
from bayesppl.mcmc.gibbs.confirm import confirm
from bayesppl.mcmc.options import Options
from bayesppl.mcmc.output import ALL_EMPTY, deterministics_size, to_arviz
from bayesppl.pymc_graph.density import Density
from bayesppl.pymc_graph.factors import ModelFactors, read_factors
from bayesppl.pymc_graph.reader import Reader, Unreadable, family
from bayesppl.pymc_graph.supports import enclosing_supports

LEAST_TUNE = 300


def read_whole(model: pm.Model) -> ModelFactors:
    """The model's factors, if all its free variables are finite or are tables that they look up."""
    reader = Reader(model)
    tables = [rv for rv in model.free_RVs if family(rv) is pm.Dirichlet]
    discrete = [rv for rv in model.free_RVs if family(rv) is not pm.Dirichlet]
    if any(np.dtype(rv.dtype).kind == "f" for rv in discrete):
        raise Unreadable("it has continuous variables")
    terms = [*model.basic_RVs, *model.potentials]
    return read_factors(reader, discrete, terms, tables, enclosing_supports(reader))


def confirm_whole(model: pm.Model, sampler: GibbsSampler) -> None:
    terms = [*model.basic_RVs, *model.potentials]
    confirm(sampler, Density(Reader(model), model.free_RVs, terms).at)


def sample_gibbs(model: pm.Model, options: Options, ours: bool) -> InferenceData:
    """Raises `Unreadable`, before any draw, for a model that needs another sampler.

    The tests confirm the reading of the graphs that are `ours`; any other is confirmed here.
    """
    graph = read_whole(model)
    if not (graph.cards or graph.dirichlets):
        raise BayesPPLError(ALL_EMPTY)
    dtype = np.min_scalar_type(-max(graph.cards, default=1))  # while the chains run
    learned = sum(table.prior.size for table in graph.dirichlets.values())
    others = learned + deterministics_size(model)
    options.check_memory(len(graph.cards) * (8 + dtype.itemsize) + 8 * others)
    sampler = GibbsSampler(graph, options.budget)
    if not ours:
        confirm_whole(model, sampler)
    sampler.warn_if_reducible()
    states = np.empty((options.chains, len(graph.cards), options.draws), dtype)
    tables = np.empty((options.chains, options.draws, learned))
    _run_chains(sampler, options, states, tables)

    draws, states = {}, states.astype(np.int64)
    for rv, shape, elements, lowest, _, _ in graph.latents:
        values = states[:, elements.start : elements.stop].swapaxes(1, 2)
        if lowest:
            values += lowest
        draws[rv] = values.reshape(*values.shape[:2], *shape)
    for rv, table in graph.dirichlets.items():
        draws[rv] = tables[..., table.span].reshape(*tables.shape[:2], *table.prior.shape)
    blocking = sampler.blocking
    blocks = len(blocking.partitions[0]) + len(blocking.whole) if blocking.partitions else 1
    kind = "one block, so independent draws" if sampler.independent else f"{blocks:,} blocks"
    return to_arviz(
        model,
        {rv.name: draws[rv] for rv in model.free_RVs},
        sampler="Gibbs with data augmentation" if learned else f"blocked Gibbs ({kind})",
        random_seed=options.seed,
        blocks=blocks,
        independent_draws=int(sampler.independent),
        known_irreducible=int(blocking.irreducible),
    )


def _run_chains(sampler: GibbsSampler, options: Options, states: Array, tables: Array) -> None:
    """Fills `states[chain, variable, draw]` and the Dirichlet `tables[chain, draw, entry]`."""
    # Each chain has its own stream, so the draws do not depend on how chains share the cores.
    streams = np.random.default_rng(options.seed).spawn(options.chains)
    chains, stop = [Chain(sampler, rng) for rng in streams], Event()
    tune = max(LEAST_TUNE, options.draws // 10) if options.tune is None else options.tune
    tune *= not sampler.independent
    graph, schedule = sampler.graph, sampler.schedule
    entries = (schedule.varying.size - len(graph.values)) / (len(schedule.turns) - 1)
    sweep_cost = 4 * entries + len(graph.cards) + 3000 * len(graph.dirichlets)
    at_once = max(int(SLICE_ENTRIES / sweep_cost), 1)

    def advance(number: int, first: int, last: int) -> None:
        chain = chains[number]
        if first == -tune:
            chain.disperse(stop)
        if not tables.size:
            return chain.advance(first, last, states[number])
        for t in range(first, last):
            probabilities = chain.draw_tables()
            chain.advance(t, t + 1, states[number])
            if t >= 0:
                tables[number, t] = probabilities[: tables.shape[2]]

    cores = min(options.cores or os.cpu_count() or 1, options.chains)
    title = f"Sampling {options.chains} chains"
    bar = progress(title, "draws", tune + options.draws, options.progressbar)
    with ThreadPoolExecutor(cores) as pool, bar:
        try:
            for first in range(-tune, options.draws, at_once):
                last = min(first + at_once, options.draws)
                for done in [pool.submit(advance, n, first, last) for n in range(options.chains)]:
                    done.result()
                bar.update(last - first)
        finally:  # an interrupt reaches this thread alone, which would wait for the rest
            stop.set()
            pool.shutdown(cancel_futures=True)
