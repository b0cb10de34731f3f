"""What the draws of a user's model are checked against."""

from collections.abc import Collection, Iterator
from contextlib import suppress
from dataclasses import KW_ONLY, dataclass

import numpy as np
import pytensor.tensor as pt
from pymc.distributions.transforms import Ordered, ZeroSumTransform
from pymc.logprob.transforms import (
    ChainedTransform,
    IntervalTransform,
    LogTransform,
    SimplexTransform,
    Transform,
)
from pytensor.graph import Variable

from bayesppl.core.inputs import Array
from bayesppl.distributions.parts import Draws
from bayesppl.distributions.posterior import Posterior
from bayesppl.families.user_model.component import SearchedPart
from bayesppl.families.user_model.derived import stale_data, with_derived
from bayesppl.families.user_model.moves import ModelMoves
from bayesppl.families.user_model.recorded import layouts, miscomputed
from bayesppl.families.user_model.solve import independent, solve
from bayesppl.pymc_graph.density import Density
from bayesppl.pymc_graph.reader import Reader, Unreadable, Values, count_points, is_of, some_points
from bayesppl.pymc_graph.supports import enclosing_supports
from bayesppl.verdict.identities.moves import Moves
from bayesppl.verdict.reference import Reference, ShapeOnly

ROUNDING = 0.02  # the most by which saved draws may miss a sum that they must have


@dataclass(frozen=True, eq=False)
class ModelReference(Reference):
    """The exact posterior with its Deterministics, and the model's own word on impossible draws."""

    _: KW_ONLY
    reader: Reader
    terms: list[Variable]  # those that can show a draw to be impossible
    wanted: set[Variable]  # those that are worth importance sampling
    improper: set[str]
    changed: set[Variable]  # data that the draws were not made with

    @classmethod
    def of(
        cls, reader: Reader, changed: set[Variable], draws: Draws, wanted: set[Variable]
    ) -> "ModelReference":
        """Solves the model. Any `draws` show the searches where else to look."""
        solution = solve(reader, draws, wanted)
        posterior, skipped = with_derived(reader, solution.posterior, solution.leaves, changed)
        # The distributions of these cannot tell every impossible draw.
        searched = (part.distributions for part in _searched(posterior))
        inexact = {*solution.posterior.unsolved}.union(*searched)
        uses = {term: reader.used_by(term) for term in reader.terms if inexact}
        terms = [term for term in uses if any(rv.name in inexact for rv in uses[term])]
        used = set().union(*(uses[term] for term in terms))
        watched = dict(layouts(reader, [rv for rv in reader.model.free_RVs if rv in used]))
        for variable in reader.model.deterministics:
            with suppress(Unreadable):
                if (used := reader.uses([variable])) and not stale_data(variable, changed):
                    shape = np.shape(reader.value(variable, {}))
                    watched |= layouts(reader, used)
                    watched[variable.name] = ShapeOnly(shape, coords=reader.coords(variable))
        return cls(
            posterior,
            skipped,
            watched,
            reader=reader,
            terms=terms,
            wanted=wanted,
            improper=solution.improper,
            changed=changed,
        )

    def moves(self, names: Collection[str]) -> Iterator[Moves]:
        reader, unsolved = self.reader, self.posterior.unsolved
        uses = {x: {rv for rv in reader.used_by(x) if rv.name in unsolved} for x in self.terms}
        for terms in independent(uses):
            variables = [term for term in terms if term in reader.free and term.name in unsolved]
            moved = [rv for rv in variables if rv.name in names]
            if moved and self.improper.isdisjoint(rv.name for rv in variables):
                yield ModelMoves(reader, moved, [x for x in terms if uses[x].intersection(moved)])

    def revised(self, draws: Draws) -> Reference:
        if any(part.overlooks(draws) for part in _searched(self.posterior)):
            return self.of(self.reader, self.changed, draws, self.wanted)
        return self

    def impossible(self, draws: Draws) -> dict[str, str]:
        reasons, values, supports = {}, {}, enclosing_supports(self.reader) if draws else {}
        for rv in (rv for rv in self.reader.model.free_RVs if rv.name in draws):
            x, whole = draws[rv.name], not is_of(rv, np.floating)
            strays = ~np.isfinite(x) | whole & (x != np.round(x))
            low, card, *_ = supports.get(rv, (-np.inf, np.inf))
            if (
                rv in supports
                and not strays.any()
                and (beyond := (x < low) | (x >= low + card)).any()
            ):
                # The density cannot tell of these, since they may be no valid index.
                reasons[rv.name] = f"{beyond.sum():,} draws lie outside {low} to {low + card - 1}"
            elif not strays.any():
                values[rv] = x
            elif rv.name in (*self.posterior.unsolved, *self.posterior.derived):
                # The distributions of the others tell of it.
                kind = "not whole numbers" if whole else "NaN or infinite"
                reasons[rv.name] = f"{strays.sum():,} draws, such as {x[strays][0]}, are {kind}"
        for variable in (x for x in self.reader.model.deterministics if x.name in draws):
            with suppress(Unreadable):
                if reason := miscomputed(self.reader, variable, draws[variable.name], values):
                    reasons[variable.name] = reason
        terms = [term for term in self.terms if self.reader.used_by(term) <= values.keys()]
        with suppress(Unreadable):  # then nothing more can be told
            reasons |= self._ruled_out(terms, values) if terms else {}
        return reasons

    def _ruled_out(self, terms: list[Variable], values: Values) -> dict[str, str]:
        """The variables at whose draws some term has probability 0."""
        reader, total = self.reader, count_points(values)
        # A draw that was rounded onto a bound is no evidence, so it must fail a little inside too.
        transforms = reader.model.rvs_to_transforms
        floats = (rv for rv in values if is_of(rv, np.floating))
        inside = {**values, **{rv: _unrounded(values[rv], transforms[rv]) for rv in floats}}

        def failing(some: list[Variable], among: Array) -> Array:
            density = Density(reader, list(values), [*some, *_constraints(reader, some)])
            for points in (values, inside):
                if len(among):
                    among = among[np.isinf(density(some_points(points, among)))]
            return among

        reasons: dict[str, str] = {}
        suspects = failing(terms, np.arange(total))
        for term in terms if len(suspects) else ():
            if count := len(failing([term], suspects)):
                used = [term] if term in reader.free else reader.used_by(term)
                names = " with ".join(sorted(rv.name for rv in used))
                reasons.setdefault(names, f"{count:,} draws have probability 0 under {term.name}")
        return reasons


def _searched(posterior: Posterior) -> list[SearchedPart]:
    """The parts that rest on a search."""
    return [part for part in posterior.parts if isinstance(part, SearchedPart)]


def _unrounded(x: Array, transform: Transform) -> Array:
    """Draws moved a little off any bound, and onto a sum that they nearly have."""
    x = x + 1e-3 * (x.mean(axis=0, dtype=float) - x)
    if isinstance(transform, SimplexTransform):
        total = x.sum(axis=-1, keepdims=True)
        return x / np.where(np.abs(total - 1) < ROUNDING, total, 1)
    for axis in transform.zerosum_axes if isinstance(transform, ZeroSumTransform) else ():
        mean = x.mean(axis=axis, keepdims=True)
        x = x - np.where(np.abs(mean) < ROUNDING * x.std(), mean, 0)
    return x


def _constraints(reader: Reader, terms: list[Variable]) -> list[Variable]:
    """Log probabilities for what only a transform demands, such as an order or a sum of one."""
    broken = []
    for rv in reader.free.intersection(terms):
        whole = reader.model.rvs_to_transforms[rv]
        for transform in whole.transform_list if isinstance(whole, ChainedTransform) else [whole]:
            if isinstance(transform, Ordered):
                broken.append(pt.diff(rv) * (1 if transform.ascending else -1) < 0)
            elif isinstance(transform, SimplexTransform):
                broken.append(pt.abs(rv.sum(axis=-1) - 1) > ROUNDING)
            elif transform is whole and isinstance(transform, IntervalTransform | LogTransform):
                broken.append(pt.isnan(transform.forward(rv, *rv.owner.inputs)))
    return [pt.switch(x, -np.inf, 0.0) for x in broken]
