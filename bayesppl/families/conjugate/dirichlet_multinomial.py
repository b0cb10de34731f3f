"""Shares of categories: the Dirichlet-Multinomial."""

from collections.abc import Mapping
from typing import TYPE_CHECKING, Any, Protocol, Self, runtime_checkable

import numpy as np

from bayesppl.analytic.conjugacy.dirichlet import DirichletUpdate
from bayesppl.core.errors import BayesPPLError
from bayesppl.core.inputs import Array, as_counts, as_positive, as_size, frozen, is_keyed
from bayesppl.core.names import Coords
from bayesppl.distributions.posterior import Posterior
from bayesppl.families.groups import (
    ByGroup,
    align,
    check_groups,
    describe,
    labels_of,
    numbers_of,
    positions,
    restore,
    unite,
    widened,
)
from bayesppl.families.model import Immutable, Model
from bayesppl.storage.state import State

if TYPE_CHECKING:
    import pymc as pm
    from matplotlib.figure import Figure

    from bayesppl.families.conjugate.predictive import DirichletCounts


@runtime_checkable
class _IndexedFrame(Protocol):
    """A table with labelled rows, as pandas has."""

    columns: object
    iloc: Any


def _read_counts(counts: ByGroup, known: Coords, fewest: int) -> tuple[Array, Coords]:
    """The counts of at least `fewest` categories, and the labels. The `known` go unchecked."""
    coords = {}
    if is_keyed(counts) and isinstance(counts, _IndexedFrame):
        coords["group"] = labels_of(counts.iloc[:, 0], "counts") or ()
    if (categories := labels_of(counts, "counts")) is not None:
        coords["category"] = categories
    array = as_counts(numbers_of(counts, "counts"), "counts", coords)
    if array.ndim not in (1, 2) or array.shape[-1] < fewest or len(coords) not in (0, array.ndim):
        raise BayesPPLError(f"counts has shape {array.shape}, but needs two categories or more.")
    table = np.atleast_2d(array)
    if "group" in coords:
        check_groups(coords["group"], "counts", list(table.T), known.get("group", ()))
    if categories:
        keep_case = isinstance(counts, Mapping)  # typed by hand, as AA, Aa and aa are
        check_groups(categories, "counts", list(table), known.get("category", ()), keep_case)
    return array, coords


class DirichletMultinomial(Immutable, Model):
    """theta ~ Dirichlet(prior), and counts ~ Multinomial(theta).

    Parameters
    ----------
    counts : list, dict, Series, 2-D array or DataFrame
        A count for each category; or a table with a row of them for each group.
    prior : float, list, dict or Series
        One concentration for all categories, or one for each.

    Examples
    --------
    >>> import bayesppl as bp
    >>> votes = bp.DirichletMultinomial({"red": 5, "green": 2, "blue": 0})
    >>> votes.exact()["theta"].mean()
    array([0.6, 0.3, 0.1])
    >>> votes.update({"blue": 4}).exact()["theta"]["blue"]
    Beta(5, 9)
    """

    counts: Array
    prior: Array
    coords: Coords

    def __init__(self, counts: ByGroup, prior: ByGroup = 1.0) -> None:
        array, coords = _read_counts(counts, {}, fewest=2)
        size = array.shape[-1]
        if is_keyed(prior):
            categories = coords.get("category", tuple(range(size)))
            (prior,), _ = align({"prior": prior}, categories, known=categories)
        if np.shape(prior) not in ((), (size,)):
            raise BayesPPLError(f"prior must be one number, or {size} of them.")
        prior = frozen(np.broadcast_to(as_positive(prior, "prior"), size))
        self._set(counts=array, prior=prior, coords=coords)

    def update(self, counts: ByGroup) -> Self:
        """The model after more counts. Labelled groups may be new, but categories may not."""
        more, labels = _read_counts(counts, self.coords, fewest=1)
        if "category" in labels:
            known = self.coords.get("category", ())
            if new := [label for label in labels["category"] if label not in known]:
                raise BayesPPLError(
                    f"{new[0]!r} is a new category: list it from the start, with 0."
                )
            spread = np.zeros((*more.shape[:-1], len(known)))
            spread[..., positions(labels["category"], known)] = more
            more = spread
        coords, at = unite(self.coords, self.counts.shape, labels, more.shape)
        total = widened(self.counts, coords)
        total[at] += more
        return self._with(counts=as_counts(total, "the total count", coords), coords=coords)

    def exact(self) -> Posterior:
        """The posterior of `theta`: Dirichlet(prior + counts), whose elements are Betas."""
        part = DirichletUpdate("theta", self.prior, self.counts, self.coords, counted=True)
        text = "the given Dirichlet" if np.ptp(self.prior) else describe("Dirichlet", self.prior)
        return Posterior((part,), text)

    def to_pymc(self) -> "pm.Model":
        from bayesppl.families.conjugate.builder import multinomial_model

        return multinomial_model(self.prior, self.counts, self.coords)

    def predictive(self, trials: int = 1) -> "DirichletCounts":
        """The counts in `trials` further trials, as a frozen `scipy.stats` distribution."""
        from bayesppl.families.conjugate.predictive import DirichletCounts

        return DirichletCounts(self.prior + self.counts, as_size(trials, "trials"))

    def plot(self, prob: float = 0.95) -> "Figure":
        """Each share's posterior, with its HDI."""
        return self.exact().plot(prob=prob)

    def __getstate__(self) -> State:
        """`counts`, shaped (categories,) or (groups, categories); `prior`, shaped (categories,);
        and the labels of the `groups` and the `categories`, or None.
        """
        labels = {"groups": self.coords.get("group"), "categories": self.coords.get("category")}
        return {"counts": self.counts, "prior": self.prior, **labels}

    def __setstate__(self, state: State) -> None:
        axes = {"group": state["groups"], "category": state["categories"]}
        (counts,), coords = restore({"counts": state["counts"]}, **axes)
        DirichletMultinomial.__init__(self, counts, state["prior"])
        if np.shape(state["prior"]) != self.prior.shape or list(coords) == ["group"]:
            raise BayesPPLError("The prior or the labels do not fit the counts.")
        self._set(coords=coords)

    def __repr__(self) -> str:
        return f"DirichletMultinomial({self.counts.sum():,.0f} counts, shape {self.counts.shape})"
