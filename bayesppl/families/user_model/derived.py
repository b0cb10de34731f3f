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
from bayesppl.verdict.reference import EXACT_DRAWS, joint_draws

MOST_ELEMENTS = 5000  # of one variable
MOST_KEPT_VALUES = 2**26  # of them all
# A Deterministic has fewer draws than EXACT_DRAWS if they would come to more values than this.
USUAL_VALUES, LEAST_DRAWS = 2**23, 1000


class _Computed(NamedTuple):
    """A Deterministic, from draws of the variables that it uses."""

    function: Batched

    def __call__(self, draws: Draws, rng: np.random.Generator) -> Array:
        return self.function({rv: draws[rv.name] for rv in self.function.inputs})[0]

    def rounding(self, draws: Draws, rng: np.random.Generator) -> Array:
        """How far each element moves when the variables move in their last digits."""
        some = {rv.name: draws[rv.name][:64] for rv in self.function.inputs}
        nudged = {
            name: x * (1 + 16 * np.finfo(x.dtype).eps * rng.standard_normal(x.shape))
            for name, x in some.items()
            if x.dtype.kind == "f"
        }
        moves = np.abs(1.0 * self(some | nudged, rng) - self(some, rng))
        return np.quantile(moves, 0.9, axis=0)  # not the most, which a threshold could cause


class _Predicted(NamedTuple):
    """A variable with nothing observed below it, from draws of its parents."""

    reader: Reader
    rv: Variable
    parents: list[Variable]

    def __call__(self, draws: Draws, rng: np.random.Generator) -> Array:
        parents, count = {x: draws[x.name] for x in self.parents}, len(next(iter(draws.values())))
        return simulate(self.reader, self.rv, parents, count, rng)


class _Plan(NamedTuple):
    variable: Variable
    used: set[str]
    draw: _Computed | _Predicted
    draws: int  # how many to keep


def stale_data(variable: Variable, changed: set[Variable]) -> list[str]:
    """Those of the `changed` data that a variable uses."""
    return sorted(map(str, changed & {*ancestors([variable])}))


def with_derived(
    reader: Reader, posterior: Posterior, leaves: Iterable[Variable], changed: set[Variable]
) -> tuple[Posterior, dict[str, str]]:
    """The posterior with all that can be derived; and why any Deterministic cannot be.

    `changed` are data that a sampler's draws were not made with.
    """
    derivation = _Derivation(reader, posterior, changed)
    for variable in (*leaves, *reader.model.deterministics):
        derivation.plan(variable)
    derived, faults = derivation.run(), derivation.faults
    unsolved = {name: why for name, why in posterior.unsolved.items() if name not in derived}
    unsolved |= {name: f"{unsolved[name]}, and {faults[name]}" for name in unsolved & faults.keys()}
    notes = [f"By Monte Carlo, from joint draws: {listing(derived)}."] * bool(derived)
    completed = replace(
        posterior, derived=derived, unsolved=unsolved, notes=(*posterior.notes, *notes)
    )
    return completed, {name: why for name, why in faults.items() if name not in unsolved}


class _Derivation:
    """The variables to derive, each after those that it uses; and the `faults` of the others."""

    def __init__(self, reader: Reader, posterior: Posterior, changed: set[Variable]) -> None:
        self.reader, self.posterior, self.changed = reader, posterior, changed
        self.plans, self.faults, self._room = dict[str, _Plan](), dict[str, str](), MOST_KEPT_VALUES
        self._errors = {name: x.error for x in posterior.parts for name in x.distributions}

    def plan(self, variable: Variable) -> None:
        reader, is_free = self.reader, variable in self.reader.free
        used = reader.used_by(variable) - {variable} if is_free else reader.uses([variable])
        if not used and not is_free:
            return
        try:
            self._check_known({rv.name for rv in used})
            if stale := stale_data(variable, self.changed):
                raise Unreadable(f"{listing(stale)} changed after sampling")
            size = reader.size(variable) if is_free else np.size(reader.value(variable, {}))
            if not size:
                raise Unreadable("it is empty, or its shape varies")
            draws = max(USUAL_VALUES // (size + sum(map(reader.size, used)) // 4), LEAST_DRAWS)
            draws = EXACT_DRAWS if is_free else min(draws, EXACT_DRAWS)
            if size > MOST_ELEMENTS or size * draws > self._room:
                raise Unreadable(
                    f"it has over {min(MOST_ELEMENTS, self._room // draws):,} elements"
                )
            ordered = sorted(used, key=lambda rv: rv.name)
            draw = (
                _Predicted(reader, variable, ordered)
                if is_free
                else _Computed(Batched.of(reader, variable, ordered))
            )
        except Unreadable as error:
            self.faults[variable.name] = str(error)
            return
        self.plans[variable.name] = _Plan(variable, {rv.name for rv in used}, draw, draws)
        self._errors[variable.name] = max((self._errors[rv.name] for rv in used), default=0)
        self._room -= size * draws

    def _check_known(self, used: set[str]) -> None:
        if unknown := sorted(x for x in used if x not in self._errors or x in self.faults):
            raise Unreadable(f"it depends on {listing(unknown)}")
        if not self.posterior.parts:
            raise Unreadable("nothing else is solved")

    def run(self) -> dict[str, Derived]:
        (drawn, rounding), derived = self._drawn(), {}
        for name, plan in self.plans.items():
            try:
                if name not in self.faults:
                    self._check_known(plan.used)
                    derived[name] = self._derived(plan, drawn.pop(name), rounding.get(name, 0))
            except Unreadable as error:
                self.faults[name] = str(error)
        return derived

    def _drawn(self) -> tuple[dict[str, list[Array]], dict[str, Array]]:
        """Each one's draws, in batches; and how far rounding alone moves each Deterministic."""
        drawn, rounding = {name: list[Array]() for name in self.plans}, dict[str, Array]()
        if not self.plans:
            return drawn, rounding
        used, parts = set().union(*(x.used for x in self.plans.values())), self.posterior.parts
        parts = (
            tuple(part for part in parts if not used.isdisjoint(part.distributions)) or parts[:1]
        )
        rng, most = np.random.default_rng(0), max(x.draws for x in self.plans.values())
        for batch in map(dict, joint_draws(replace(self.posterior, parts=parts), most)):
            count = len(next(iter(batch.values())))
            for name, plan in self.plans.items():
                try:
                    if name in self.faults:
                        continue
                    self._check_known(plan.used)
                    kept = np.linspace(0, count - 1, -(-count * plan.draws // most)).astype(int)
                    values = plan.draw({n: batch[n][kept] for n in plan.used or batch}, rng)
                    if isinstance(plan.draw, _Predicted):
                        batch[name] = values
                    elif name not in rounding:
                        rounding[name] = plan.draw.rounding(batch, rng)
                    drawn[name].append(values)
                except Unreadable as error:
                    self.faults[name] = str(error)
        return drawn, rounding

    def _derived(self, plan: _Plan, batches: list[Array], rounding: Array) -> Derived:
        values, is_free = np.concatenate(batches, dtype=float), isinstance(plan.draw, _Predicted)
        if not np.isfinite(values).all():
            raise Unreadable("it is not finite at some of the joint draws")
        # As on the diagonal of a correlation matrix: rounding has no distribution to check.
        is_constant = np.ptp(values, axis=0) <= 100 * rounding
        if is_free and is_constant.any():
            raise Unreadable("some of its values are too rare for the joint draws to show")
        values = np.where(is_constant, values[0], values)
        error = self._errors[plan.variable.name]
        ess = net_ess(len(values), error) if error else None
        return Derived(
            Empirical.of(values, self.reader.coords(plan.variable), ess),
            basis=Basis.IMPORTANCE if error else Basis.EXACT,
            draw=wrap_non_picklable_objects(plan.draw),  # it holds graphs, which pickle cannot
            is_free=is_free,
        )
