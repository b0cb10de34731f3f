"""What the models of counts by group share: lining the data up, and adding more."""

from typing import TYPE_CHECKING, Any, ClassVar, Self

import numpy as np

from bayesppl.core.errors import BayesPPLError
from bayesppl.core.inputs import Array, Coords, as_numbers, as_positive, frozen
from bayesppl.families.groups import align, describe, prior_parts, restore, unite, widened
from bayesppl.families.model import Immutable, Model
from bayesppl.presentation.content import Content
from bayesppl.storage.state import State

if TYPE_CHECKING:
    from matplotlib.figure import Figure

KEPT_UPDATES = 40


class Counting(Immutable, Model):
    """Two numbers for each group, such as successes and trials, which add up over updates."""

    _names: ClassVar[tuple[str, str]]
    _totals: tuple[Array, Array]
    coords: Coords

    @staticmethod
    def _check(first: Array, second: Array, coords: Coords) -> None:
        raise NotImplementedError

    def _added(self, first: Any, second: Any) -> Self:
        inputs = dict(zip(self._names, (first, second), strict=True))
        more, new = align(inputs, known=self.coords.get("group", ()))
        self._check(more[0], more[1], new)
        coords, at = unite(self.coords, self._totals[0].shape, new, more[0].shape)
        totals = [widened(x, coords) for x in self._totals]
        for total, x in zip(totals, more, strict=True):
            total[at] += x
        self._check(totals[0], totals[1], coords)
        return self._with(_totals=tuple(map(frozen, totals)), coords=coords)

    def __getstate__(self) -> State:
        """The two totals, by their names, and `groups`: their labels, or None."""
        totals = dict(zip(self._names, self._totals, strict=True))
        return totals | {"groups": self.coords.get("group")}

    def __setstate__(self, state: State) -> None:
        totals, coords = restore({name: state[name] for name in self._names}, group=state["groups"])
        self._check(totals[0], totals[1], coords)
        self._set(_totals=tuple(totals), coords=coords)

    def _counts_text(self) -> str:
        groups = f" in {self._totals[0].size:,} groups" if self._totals[0].ndim else ""
        both = (
            f"{x.sum():,.15g} {name}" for name, x in zip(self._names, self._totals, strict=True)
        )
        return ", ".join(both) + groups


class Conjugate(Counting):
    """Each group has its own parameter, under a prior of two numbers."""

    _distribution: ClassVar[Any]
    _variable: ClassVar[str]
    _earlier: tuple[tuple[Array, Array], ...] = ()  # the totals before each recent update
    prior: Any

    def __init__(self, first: Any, second: Any, prior: Any, groups: Any) -> None:
        parts = prior_parts(prior, self._distribution.parameters)
        inputs = dict(zip(self._names, (first, second), strict=True)) | parts
        (first, second, *values), coords = align(inputs, groups)
        self._check(first, second, coords)
        values = [as_positive(x, name, coords) for name, x in zip(parts, values, strict=True)]
        self._set(
            _totals=(first, second), coords=coords, prior=self._distribution(*values, coords=coords)
        )

    @property
    def _prior_values(self) -> list[Array]:
        return [getattr(self.prior, name) for name in self._distribution.parameters]

    @property
    def _prior_text(self) -> str:
        return describe(self._distribution.__name__, *self._prior_values)

    def _added(self, first: Any, second: Any) -> Self:
        new = super()._added(first, second)
        values = (widened(x, new.coords, None) for x in self._prior_values)
        earlier = () if self._totals[0].ndim else (*self._earlier, self._totals)[-KEPT_UPDATES:]
        return new._with(prior=self._distribution(*values, coords=new.coords), _earlier=earlier)

    def __getstate__(self) -> State:
        """`successes` and `trials`, or `events` and `exposure`: arrays of one shape. `groups`:
        their labels, or None. `prior`: its two parameters, each in that shape. `history`: the two
        totals before each recent update, shaped (updates, 2), and empty if there are groups.
        """
        prior, history = tuple(map(frozen, self._prior_values)), np.reshape(self._earlier, (-1, 2))
        return super().__getstate__() | {"prior": prior, "history": history}

    def __setstate__(self, state: State) -> None:
        super().__setstate__(state)
        parts = prior_parts(state["prior"], self._distribution.parameters)
        (*prior, _), _ = restore(parts | {"the totals": self._totals[0]})
        history = as_numbers(state["history"], "history")
        if history.shape[1:] != (2,) or len(history) > (0 if prior[0].ndim else KEPT_UPDATES):
            raise BayesPPLError(f"history has the shape {history.shape}, which does not fit.")
        self._check(history[:, 0], history[:, 1], {})
        if len(history) and np.any(np.diff([*history, self._totals], axis=0) < 0):
            raise BayesPPLError("history has totals that fall.")
        earlier = tuple(tuple(map(frozen, totals)) for totals in history)
        self._set(prior=self._distribution(*prior, coords=self.coords), _earlier=earlier)

    def _likelihood(self) -> Any:
        """The likelihood, scaled to a density."""
        raise NotImplementedError

    def plot(self, prob: float = 0.95) -> "Figure":
        """Prior, likelihood and posterior with its HDI shaded; for groups, a forest."""
        from bayesppl.families.conjugate.plots import plot_update

        posterior = self.exact()
        if self._totals[0].ndim:
            return posterior.plot(prob=prob)
        likelihood = self._likelihood() if self._totals[1] else None
        return plot_update(self._variable, self.prior, likelihood, posterior[self._variable], prob)

    def plot_updates(self, prob: float = 0.95) -> "Figure":
        """The posterior after each of the last 40 updates of a model with no groups."""
        from bayesppl.families.conjugate.plots import plot_sequence

        if self._totals[0].ndim:
            raise BayesPPLError("plot_updates needs a model with no groups.")
        steps = [self._with(_totals=totals) for totals in (*self._earlier, self._totals)]
        dists = [step.exact()[self._variable] for step in steps]
        return plot_sequence(
            self._variable, self._names[1], [s._totals[1] for s in steps], dists, prob
        )

    def report_content(self, prob: float) -> Content:
        """What `report` says about it."""
        content = super().report_content(prob)
        content.figures = [("The posterior.", self.plot(prob))]
        if self._earlier:
            content.figures.append(("How the updates changed it.", self.plot_updates(prob)))
        return content

    def __repr__(self) -> str:
        return f"{type(self).__name__}({self._counts_text()}, prior {self._prior_text})"
