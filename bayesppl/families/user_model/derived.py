"""Deterministics and predictions, which are known through joint draws of the solved variables."""

from collections.abc import Iterable
from dataclasses import replace
from typing import NamedTuple

import numpy as np
from joblib import wrap_non_picklable_objects
from pytensor.graph import Variable
from pytensor.graph.traversal import ancestors

from bayesppl.core.inputs import Array
from bayesppl.core.text import listing
from bayesppl.distributions.empirical import Empirical
from bayesppl.distributions.parts import Basis, Derived, Draws
from bayesppl.distributions.posterior import Posterior
from bayesppl.pymc_graph.density import Batched
from bayesppl.pymc_graph.forward import simulate
from bayesppl.pymc_graph.reader import Reader, Unreadable
from bayesppl.verdict.checks import net_ess
from bayesppl.verdict.reference import EXACT_DRAWS, SEED, joint_draws

MOST_ELEMENTS = 5000


class _Computed(NamedTuple):
    """A Deterministic, from draws of the variables that it uses."""

    function: Batched

    def __call__(self, draws: Draws, rng: np.random.Generator) -> Array:
        return self.function({rv: draws[rv.name] for rv in self.function.inputs})[0]


class _Predicted(NamedTuple):
    """A variable with nothing observed below it, from draws of its parents."""

    reader: Reader
    rv: Variable
    parents: list[Variable]

    def __call__(self, draws: Draws, rng: np.random.Generator) -> Array:
        parents, count = {x: draws[x.name] for x in self.parents}, len(next(iter(draws.values())))
        return simulate(self.reader, self.rv, parents, count, rng)


class Derivation:
    """Adds them to a posterior, each after those that it uses.

    `changed` are data that a sampler's draws were not made with.
    """

    def __init__(self, reader: Reader, posterior: Posterior, changed: set[Variable]) -> None:
        self.reader, self.posterior, self.changed = reader, posterior, changed
        self.derived: dict[str, Derived] = {}
        self._errors = {name: x.error for x in posterior.parts for name in x.distributions}
        self._batches: list[dict[str, Array]] = []

    @property
    def batches(self) -> list[dict[str, Array]]:
        """Joint draws, with the predictions so far. Kept, since each may take a solution."""
        if not self._batches:
            self._batches += map(dict, joint_draws(self.posterior))
        return self._batches

    def stale(self, variable: Variable) -> list[str]:
        """The changed data that a variable uses."""
        return sorted(map(str, self.changed & {*ancestors([variable])}))

    def completed(self, leaves: Iterable[Variable]) -> tuple[Posterior, dict[str, str]]:
        """The posterior with all that can be derived; and why any Deterministic cannot be."""
        unsolved, skipped = dict(self.posterior.unsolved), {}
        for rv in leaves:
            try:
                self._add_prediction(rv)
                del unsolved[rv.name]
            except Unreadable as error:
                unsolved[rv.name] = f"nothing observed depends on it, and {error}"
        for variable in self.reader.model.deterministics:
            try:
                self._add_deterministic(variable)
            except Unreadable as error:
                skipped[variable.name] = str(error)
        notes = [*self.posterior.notes]
        if self.derived:
            notes += [f"By Monte Carlo, from {EXACT_DRAWS:,} joint draws: {listing(self.derived)}."]
        posterior = replace(
            self.posterior, derived=self.derived, unsolved=unsolved, notes=tuple(notes)
        )
        return posterior, skipped

    def _add_prediction(self, rv: Variable) -> None:
        parents = [x for x in self.reader.model.free_RVs if x in self.reader.used_by(rv) - {rv}]
        self._check(rv, parents, self.reader.size(rv))
        drawn = self._add(rv, parents, _Predicted(self.reader, rv, parents))
        for batch, values in zip(self.batches, drawn, strict=True):
            batch[rv.name] = values

    def _add_deterministic(self, variable: Variable) -> None:
        if used := list(self.reader.uses([variable])):
            self._check(variable, used, np.size(self.reader.value(variable, {})))
            self._add(variable, used, _Computed(Batched.of(self.reader, variable, used)))

    def _check(self, variable: Variable, used: Iterable[Variable], size: int) -> None:
        if unsolved := sorted(rv.name for rv in used if rv.name not in self._errors):
            raise Unreadable(f"it depends on {listing(unsolved)}")
        if stale := self.stale(variable):
            raise Unreadable(f"{listing(stale)} changed after sampling")
        if not (0 < size <= MOST_ELEMENTS and self._errors):
            raise Unreadable(f"it has over {MOST_ELEMENTS:,} elements, or none")

    def _add(
        self, variable: Variable, used: Iterable[Variable], draw: _Computed | _Predicted
    ) -> list[Array]:
        rng = np.random.default_rng([SEED, len(self.derived)])
        values = np.concatenate(drawn := [draw(batch, rng) for batch in self.batches], dtype=float)
        if not np.isfinite(values).all():
            raise Unreadable("it is not finite at some of the joint draws")
        error = max((self._errors[rv.name] for rv in used), default=0)
        ess = net_ess(EXACT_DRAWS, error) if error else None
        dist = Empirical.of(values, self.reader.coords(variable), ess)
        basis, is_free = Basis.IMPORTANCE if error else Basis.EXACT, isinstance(draw, _Predicted)
        portable = wrap_non_picklable_objects(draw)  # it holds graphs, which plain pickle cannot
        self.derived[variable.name] = Derived(dist, basis=basis, draw=portable, is_free=is_free)
        self._errors[variable.name] = error
        return drawn
