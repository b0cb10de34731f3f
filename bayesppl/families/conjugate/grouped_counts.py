"""What the models of counts by group share: keeping totals, adding to them, and plotting."""

from typing import TYPE_CHECKING, ClassVar, NamedTuple, Self, cast

import numpy as np

from bayesppl.core.errors import BayesPPLError
from bayesppl.core.inputs import Array, as_numbers, as_positive, frozen
from bayesppl.core.names import Coords
from bayesppl.distributions.base import Continuous
from bayesppl.distributions.beta import Beta
from bayesppl.distributions.gamma import Gamma
from bayesppl.families.groups import (
    ByGroup,
    Groups,
    PriorLike,
    align,
    describe,
    prior_parts,
    restore,
    unite,
    widened,
)
from bayesppl.families.model import Immutable, Model
from bayesppl.presentation.content import Content
from bayesppl.storage.state import State
from bayesppl.tables.group_labels import labels_as_given

if TYPE_CHECKING:
    from matplotlib.figure import Figure

KEPT_UPDATES = 40


class Totals(NamedTuple):
    """The data of each group, summed over all updates. Both arrays have the groups' shape."""

    counts: Array  # successes, or events
    out_of: Array  # trials, or exposure


class CountModel(Immutable, Model):
    """A model whose data are `Totals`."""

    _names: ClassVar[tuple[str, str]]  # of the totals, as users know them
    _totals: Totals
    coords: Coords

    @staticmethod
    def _check(totals: Totals, coords: Coords) -> None:
        """Refuses totals that the likelihood cannot give."""
        raise NotImplementedError

    def _set_totals(self, totals: Totals, coords: Coords) -> None:
        self._check(totals, coords)
        self._set(_totals=totals, coords=coords)

    def _updated(self, counts: ByGroup, out_of: ByGroup) -> Self:
        named = dict(zip(self._names, (counts, out_of), strict=True))
        more, more_coords = align(named, known=self.coords.get("group", ()))
        self._check(Totals(*more), more_coords)
        coords, at = unite(self.coords, self._totals.counts.shape, more_coords, more[0].shape)
        totals = [widened(total, coords) for total in self._totals]
        for total, added in zip(totals, more, strict=True):
            total[at] += added
        self._check(Totals(*totals), coords)
        return self._with(_totals=Totals(*map(frozen, totals)), coords=coords)

    def _by_group(self, values: ByGroup, name: str) -> Array:
        """An argument of a method, in the shape and the order of the model's groups."""
        inputs = {name: values, "the model": self._totals.counts}
        with labels_as_given():
            return align(inputs, self.coords.get("group"))[0][0]

    def _data_text(self) -> str:
        (counts, out_of), (counted, unit) = self._totals, self._names
        groups = f" in {counts.size:,} groups" if counts.ndim else ""
        return f"{counts.sum():,.15g} {counted}, {out_of.sum():,.15g} {unit}{groups}"

    def __getstate__(self) -> State:
        """The two totals, by their names, and `groups`: their labels, or None."""
        totals = dict(zip(self._names, self._totals, strict=True))
        return totals | {"groups": self.coords.get("group")}

    def __setstate__(self, state: State) -> None:
        totals, coords = restore({name: state[name] for name in self._names}, group=state["groups"])
        self._set_totals(Totals(*totals), coords)


class ConjugateCountModel(CountModel):
    """Each group has a rate of its own, under a conjugate prior with two parameters."""

    _family: ClassVar[type[Beta | Gamma]]
    _variable: ClassVar[str]  # the rate's name in the posterior
    _history: tuple[Totals, ...]  # before each recent update; empty if there are groups
    prior: Beta | Gamma

    def __init__(self, data: dict[str, ByGroup], prior: PriorLike, groups: Groups) -> None:
        parts = prior_parts(prior, self._family.parameters)
        arrays, coords = align(data, groups, prior=parts)
        self._set_totals(Totals(*arrays[:2]), coords)
        values = (as_positive(x, name, coords) for name, x in zip(parts, arrays[2:], strict=True))
        self._set(prior=self._family(*values, coords=coords), _history=())

    @property
    def _prior_values(self) -> list[Array]:
        return [getattr(self.prior, name) for name in self._family.parameters]

    @property
    def _prior_text(self) -> str:
        return describe(self._family.__name__, *self._prior_values)

    def _updated(self, counts: ByGroup, out_of: ByGroup) -> Self:
        new: Self = super()._updated(counts, out_of)
        values = self._prior_values
        if new.coords != self.coords:
            if any(np.ptp(x) for x in values):
                raise BayesPPLError("The groups have priors of their own, so a new group has none.")
            values = [widened(x, new.coords, x[0]) for x in values]
        history = () if self.prior.shape else (*self._history, self._totals)[-KEPT_UPDATES:]
        return new._with(prior=self._family(*values, coords=new.coords), _history=history)

    def _rate_after(self, totals: Totals) -> Continuous:
        return cast(Continuous, self._with(_totals=totals).exact()[self._variable])

    def _likelihood(self) -> Beta | Gamma:
        """The likelihood, scaled to a density."""
        raise NotImplementedError

    def plot(self, prob: float = 0.95) -> "Figure":
        """Prior, likelihood and posterior with its HDI shaded; for groups, a forest."""
        from bayesppl.families.conjugate.plots import plot_update

        if self.prior.shape:
            return self.exact().plot(prob=prob)
        likelihood = self._likelihood() if self._totals.out_of else None
        return plot_update(
            self._variable, self.prior, likelihood, self._rate_after(self._totals), prob
        )

    def plot_updates(self, prob: float = 0.95) -> "Figure":
        """The posterior after each of the last 40 updates of a model with no groups."""
        from bayesppl.families.conjugate.plots import plot_sequence

        if self.prior.shape:
            raise BayesPPLError("plot_updates needs a model with no groups.")
        steps = (*self._history, self._totals)
        dists = [self._rate_after(totals) for totals in steps]
        return plot_sequence(self._variable, self._names[1], [x.out_of for x in steps], dists, prob)

    def report_content(self, prob: float) -> Content:
        content = super().report_content(prob)
        content.figures = [("The posterior.", self.plot(prob))]
        if self._history:
            content.figures.append(("How the updates changed it.", self.plot_updates(prob)))
        return content

    def __getstate__(self) -> State:
        """`successes` and `trials`, or `events` and `exposure`: arrays of one shape. `groups`:
        their labels, or None. `prior`: its two parameters, each in that shape. `history`: the two
        totals before each recent update, shaped (updates, 2), and empty if there are groups.
        """
        prior, history = tuple(map(frozen, self._prior_values)), np.reshape(self._history, (-1, 2))
        return super().__getstate__() | {"prior": prior, "history": history}

    def __setstate__(self, state: State) -> None:
        super().__setstate__(state)
        parts = prior_parts(state["prior"], self._family.parameters)
        (*prior, counts), _ = restore(parts | {"the totals": self._totals.counts})
        history = as_numbers(state["history"], "history")
        if history.shape[1:] != (2,) or len(history) > (0 if counts.ndim else KEPT_UPDATES):
            raise BayesPPLError(f"history has the shape {history.shape}, which does not fit.")
        self._check(Totals(*history.T), {})
        if len(history) and np.any(np.diff([*history, self._totals], axis=0) < 0):
            raise BayesPPLError("history has totals that fall.")
        steps = tuple(Totals(*map(frozen, totals)) for totals in history)
        self._set(prior=self._family(*prior, coords=self.coords), _history=steps)

    def __repr__(self) -> str:
        return f"{type(self).__name__}({self._data_text()}, prior {self._prior_text})"
