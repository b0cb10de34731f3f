"""A model made ready for sampling, and one chain on it."""

import warnings
from collections.abc import Sequence
from threading import Event

import numpy as np
from scipy import special

from bayesppl.core.errors import BayesPPLError, ImpossibleEvidence
from bayesppl.core.inputs import Array
from bayesppl.factors.graph import Factor
from bayesppl.mcmc.gibbs import kernels
from bayesppl.mcmc.gibbs.blocks import PARTITIONS, choose_blocks
from bayesppl.mcmc.gibbs.program import Builder
from bayesppl.pymc_graph.factors import ModelFactors

START_SWEEPS = 4000
SLICE_ENTRIES = 2e7  # of work between looks at the progress bar and for an interrupt


class Sampler:
    """What the chains share. Nothing here changes once it is built."""

    def __init__(self, model: ModelFactors, budget: int | None) -> None:
        self.model, self.logs = model, model.values
        self.cards = np.array(model.cards, dtype=np.uint64)
        is_fixed = not (model.dirichlets or model.moving)
        self.blocking = blocking = choose_blocks(model, self.logs, budget, is_fixed)
        self.independent = is_fixed and not blocking.partitions

        moving, fixed = Builder(model), Builder(model)
        turns = [0]
        for blocks in blocking.partitions:
            moving.add_blocks(blocks, blocking.touching)
            turns.append(len(moving.blocks) - 1)
        last = fixed if is_fixed else moving
        last.add_blocks(blocking.whole, blocking.touching)
        roots = len(fixed.steps)
        last.add_downstream(blocking.downstream, tabulate=is_fixed)
        self.turns = np.array([*turns, len(moving.blocks) - 1])
        self.moving, self.fixed = moving.build(), fixed.build()

        self.shared = self.work(self.fixed.size)
        cuts = np.flatnonzero(np.diff(self.fixed.steps[:, 2] // SLICE_ENTRIES)) + 1
        for steps in np.split(self.fixed.steps, cuts):
            state = np.zeros_like(self.cards)
            kernels.tabulate(steps, *self.fixed[1:3], self.cards, self.shared, state)
        totals = [at + card - 1 for _, card, at, a, b, *_ in fixed.steps[:roots] if a == b]
        constants = [f.offset for f in model.factors if not (f.scope or model.moving)]
        if np.isinf(self.shared[totals + constants]).any():
            raise ImpossibleEvidence("The observations have probability 0 under this model.")
        later = {factor.child for factor in blocking.downstream}
        in_play = {v for blocks in blocking.partitions[:1] for block in blocks for v in block}
        self.counted = flat([f for f in model.factors if model.dirichlets and f.child not in later])
        watched = in_play if is_fixed else set(range(len(model.cards))) - later
        self.watched = flat(list({f: None for v in sorted(watched) for f in blocking.touching[v]}))

    def warn_if_reducible(self) -> None:
        if not self.blocking.irreducible:
            warnings.warn(
                "Some tables with zeros do not fit in one block, so the chains may not reach every "
                "possible state. Check R-hat, or raise the budget.",
                stacklevel=5,
            )

    def work(self, size: int) -> Array:
        work = np.empty(size)
        work[: len(self.logs)] = self.logs
        return work


def flat(factors: Sequence[Factor]) -> tuple[Array, Array, Array]:
    offsets = np.array([factor.offset for factor in factors], dtype=np.uint64)
    starts = np.cumsum([0, *(len(factor.scope) for factor in factors)]).astype(np.uint64)
    terms = np.array([term for factor in factors for term in factor.scope], dtype=np.uint64)
    return offsets, starts, terms.reshape(-1, 2)


class Chain:
    def __init__(self, sampler: Sampler, rng: np.random.Generator) -> None:
        self.sampler, self.rng = sampler, rng
        self.state = rng.integers(sampler.cards.astype(int)).astype(np.uint64)
        self.work = sampler.work(sampler.moving.size) if not sampler.independent else np.empty(0)

    def advance(self, first: int, last: int, draws: Array, work: Array | None = None) -> None:
        sampler = self.sampler
        kernels.run(
            *(tuple(sampler.moving[:4]), sampler.turns, tuple(sampler.fixed[:4]), sampler.cards),
            *(self.work if work is None else work, sampler.shared, self.state, self.rng),
            *(first, last, draws),
        )

    def sweep(self, turn: int = 0, work: Array | None = None) -> None:
        """One sweep that is not kept. `turn` chooses among the partitions."""
        self.advance(-turn - 2, -turn - 1, np.empty((0, 0), np.int8), work)

    def search(self, attempts: int, stop: Event | None = None) -> bool:
        """Looks for a possible state, with no regard to how likely it is.

        All possible entries count the same, and the impossible ones cost a penalty that rises and
        falls, so that a search caught in a corner gets out of it.
        """
        impossible = np.isinf(self.work[: len(self.sampler.logs)])
        penalties = np.empty_like(self.work)
        for attempt in range(attempts):
            if stop and stop.is_set():
                break
            penalty = 1e6 if attempt % 50 < 4 else attempt % 50 / 3
            penalties[: len(impossible)] = impossible * -penalty
            self.sweep(attempt, penalties)
            if not impossible[kernels.cells(*self.sampler.watched, self.state)].any():
                return True
        return False

    def disperse(self, stop: Event | None = None) -> None:
        """Moves to a possible state. Another thread can end the search by setting `stop`."""
        sampler = self.sampler
        # When every zero lies within a block, one turn of each partition settles the question.
        certain = sampler.blocking.irreducible
        if sampler.independent or self.search(PARTITIONS + 1 if certain else START_SWEEPS, stop):
            return
        if sampler.model.moving:
            raise BayesPPLError(
                "No state of the discrete variables is possible where the other variables start. "
                "The observations may be impossible; if they are not, give those an initval."
            )
        if certain:
            raise ImpossibleEvidence("The observations have probability 0 under this model.")
        raise BayesPPLError(
            "No state of positive probability was found to start from. The observations may be "
            "impossible; if they are not, a larger budget will help."
        )

    def draw_tables(self) -> Array:
        """Redraws the Dirichlet tables given the states, and returns all the probabilities.

        Variables with nothing observed below them are left out of the counts, and drawn afterwards.
        """
        sampler, size = self.sampler, len(self.sampler.logs)
        counts = np.bincount(kernels.cells(*sampler.counted, self.state), minlength=size)
        for _, offset, prior in sampler.model.dirichlets.values():
            span = slice(offset, offset + prior.size)
            shapes = prior + counts[span].reshape(prior.shape)
            # Gamma(a) is Gamma(a + 1) × U^(1/a), whose log does not underflow when a is tiny.
            logs = (
                np.log(self.rng.standard_gamma(shapes + 1))
                + np.log(self.rng.random(prior.shape)) / shapes
            )
            self.work[span] = special.log_softmax(logs, axis=-1).ravel()
        return np.exp(self.work[:size])
