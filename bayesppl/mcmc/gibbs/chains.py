"""A factor graph made ready for blocked Gibbs, and one chain on it."""

import warnings
from threading import Event

import numpy as np
from scipy import special

from bayesppl.core.errors import BayesPPLError, ImpossibleEvidence
from bayesppl.core.inputs import Array
from bayesppl.mcmc.gibbs import kernels
from bayesppl.mcmc.gibbs.blocks import PARTITIONS, choose_blocks
from bayesppl.mcmc.gibbs.program import ProgramBuilder, Sweep
from bayesppl.pymc_graph.factors import ModelFactors

START_SWEEPS = 4000
SLICE_ENTRIES = 2e7  # of work between looks at the progress bar and for an interrupt
IMPOSSIBLE = "The observations have probability 0 under this model."


class GibbsSampler:
    """What the chains share. Nothing here changes once it is built."""

    def __init__(self, graph: ModelFactors, budget: int | None) -> None:
        is_fixed = not (graph.dirichlets or graph.dependent)
        self.graph, self.blocking = graph, choose_blocks(graph, budget, is_fixed)
        self.independent = is_fixed and not self.blocking.partitions
        self.schedule = self._schedule(is_fixed)
        # By number: the factors that count towards the Dirichlet tables, and those whose zeros a
        # chain must get out of.
        self.counted = np.flatnonzero(
            ~np.isin(graph.flat.children, [factor.child for factor in self.blocking.downstream])
        )
        self.watched = self.counted[np.diff(graph.flat.starts)[self.counted] > 0]
        if is_fixed:  # the whole parts are drawn from tables that allow no impossible state
            whole = [v for part in self.blocking.whole for v in part]
            first_variables = graph.flat.variables[graph.flat.starts[self.watched]]
            self.watched = self.watched[~np.isin(first_variables, whole)]

    def _schedule(self, is_fixed: bool) -> Sweep:
        """Raises `ImpossibleEvidence` if the tables that never change allow no state."""
        graph, blocking = self.graph, self.blocking
        varying, fixed, turns = ProgramBuilder(graph), ProgramBuilder(graph), [0]
        for blocks in blocking.partitions:
            varying.add_blocks(blocks, blocking.touching)
            turns.append(len(varying.blocks) - 1)
        last = fixed if is_fixed else varying
        last.add_blocks(blocking.whole, blocking.touching)
        upstream_steps = len(fixed.steps)
        last.add_downstream(blocking.downstream, tabulate=is_fixed)
        turns.append(len(varying.blocks) - 1)

        program, cards = fixed.build(), np.array(graph.cards, np.uint64)
        tables = self.new_work(program.size)
        cuts = np.flatnonzero(np.diff(program.steps["offset"] // SLICE_ENTRIES)) + 1
        for steps in np.split(program.steps, cuts):
            kernels.tabulate(program._replace(steps=steps), cards, tables, np.zeros_like(cards))
        steps = program.steps[:upstream_steps]
        totals = (steps["offset"] + steps["card"] - 1)[steps["start"] == steps["stop"]]
        constants = [f.offset for f in graph.factors if not (f.scope or graph.dependent)]
        if np.isinf(tables[totals.tolist() + constants]).any():
            raise ImpossibleEvidence(IMPOSSIBLE)
        return Sweep(varying.build(), np.array(turns), program, tables, cards)

    def warn_if_reducible(self) -> None:
        if not self.blocking.irreducible:
            warnings.warn(
                "Some tables with zeros do not fit in one block, so the chains may not reach every "
                "possible state. Check R-hat, or raise the budget.",
                stacklevel=5,
            )

    def new_work(self, size: int) -> Array:
        """The graph's logs, followed by room for a program's tables."""
        work = np.empty(size)
        work[: len(self.graph.values)] = self.graph.values
        return work


class Chain:
    def __init__(self, sampler: GibbsSampler, rng: np.random.Generator) -> None:
        self.sampler, self.graph, self.rng = sampler, sampler.graph, rng
        self.state = rng.integers(sampler.schedule.cards.astype(int)).astype(np.uint64)
        size = sampler.schedule.varying.size
        self.work = np.empty(0) if sampler.independent else sampler.new_work(size)

    def advance(self, first: int, last: int, draws: Array) -> None:
        """Sweeps `first` to `last`, and keeps those from 0 on in `draws[variable, sweep]`."""
        kernels.run(self.sampler.schedule, self.work, self.state, self.rng, first, last, draws)

    def sweep(self, turn: int = 0, work: Array | None = None) -> None:
        """One sweep that is not kept. `turn` chooses among the partitions."""
        work, unkept = self.work if work is None else work, np.empty((0, 0), np.int8)
        kernels.run(self.sampler.schedule, work, self.state, self.rng, -turn - 2, -turn - 1, unkept)

    def cells(self, factors: Array) -> Array:
        """Where the present values of the factors with these numbers lie."""
        return kernels.cells(self.graph.flat, factors, self.state)

    def search(self, attempts: int, stop: Event | None = None) -> bool:
        """Looks for a possible state, with no regard to how likely it is.

        All possible entries count the same, and the impossible ones cost a penalty that rises and
        falls, so that a search caught in a corner gets out of it.
        """
        impossible = np.isinf(self.work[: len(self.graph.values)])
        penalties = np.empty_like(self.work)
        for attempt in range(attempts):
            if stop and stop.is_set():
                break
            penalty = 1e6 if attempt % 50 < 4 else attempt % 50 / 3
            penalties[: len(impossible)] = impossible * -penalty
            self.sweep(attempt, penalties)
            if not impossible[self.cells(self.sampler.watched)].any():
                return True
        return False

    def disperse(self, stop: Event | None = None) -> None:
        """Moves to a possible state. Another thread can end the search by setting `stop`."""
        # When every zero lies within a block, one turn of each partition settles the question.
        certain = self.sampler.blocking.irreducible
        attempts = PARTITIONS + 1 if certain else START_SWEEPS
        if self.sampler.independent or self.search(attempts, stop):
            return
        if self.graph.dependent:
            raise BayesPPLError(
                "No state of the discrete variables is possible where the other variables start. "
                "The observations may be impossible; if they are not, give those an initval."
            )
        if certain:
            raise ImpossibleEvidence(IMPOSSIBLE)
        raise BayesPPLError(
            "No state of positive probability was found to start from. The observations may be "
            "impossible; if they are not, a larger budget will help."
        )

    def draw_tables(self) -> Array:
        """Redraws the Dirichlet tables given the states, and returns all the probabilities.

        Variables with nothing observed below them are left out of the counts, and drawn afterwards.
        """
        size, rng = len(self.graph.values), self.rng
        counts = np.bincount(self.cells(self.sampler.counted), minlength=size)
        for table in self.graph.dirichlets.values():
            a = table.prior + counts[table.span].reshape(table.prior.shape)
            # Gamma(a) is Gamma(a + 1) × U^(1/a), whose log does not underflow when a is tiny.
            logs = np.log(rng.standard_gamma(a + 1)) + np.log(rng.random(a.shape)) / a
            self.work[table.span] = special.log_softmax(logs, axis=-1).ravel()
        return np.exp(self.work[:size])
