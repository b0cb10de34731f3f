"""Shares of categories: the Dirichlet-Multinomial."""

from collections.abc import Mapping
from typing import TYPE_CHECKING, Any, Self

import numpy as np

from bayesppl.analytic.conjugacy.dirichlet import DirichletUpdate
from bayesppl.core.errors import BayesPPLError
from bayesppl.core.inputs import Array, Coords, as_counts, as_positive, as_size, frozen
from bayesppl.distributions.posterior import Posterior
from bayesppl.families.groups import (
    align,
    check_groups,
    describe,
    labels_of,
    positions,
    restore,
    unite,
    widened,
)
from bayesppl.families.model import Immutable, Model
from bayesppl.storage.state import State

if TYPE_CHECKING:
    from matplotlib.figure import Figure


class DirichletMultinomial(Immutable, Model):
    """theta ~ Dirichlet(prior), and counts ~ Multinomial(theta).

    `counts` is a list, a dict or Series by category, or a table with a row for each group.
    """

    counts: Array
    prior: Array
    coords: Coords

    def __init__(self, counts: Any, prior: Any = 1.0) -> None:
        counts, coords = self._read(counts, {})
        if labels_of(prior, "prior") is not None:
            categories = coords.get("category", tuple(range(counts.shape[-1])))
            (prior,), _ = align({"prior": prior}, categories, known=categories)
        if np.shape(prior) not in ((), counts.shape[-1:]):
            raise BayesPPLError(f"prior must be one number, or {counts.shape[-1]} of them.")
        prior = frozen(np.broadcast_to(as_positive(prior, "prior"), counts.shape[-1:]))
        self._set(counts=counts, prior=prior, coords=coords)

    @staticmethod
    def _read(counts: Any, known: Coords, fewest: int = 2) -> tuple[Array, Coords]:
        coords = {}
        if hasattr(counts, "index") and hasattr(counts, "columns"):
            coords["group"] = labels_of(counts.iloc[:, 0], "counts") or ()
        if (labels := labels_of(counts, "counts")) is not None:
            coords["category"] = labels
        array = as_counts(
            list(counts.values()) if isinstance(counts, Mapping) else counts, "counts", coords
        )
        if (
            not 1 <= array.ndim <= 2
            or array.shape[-1] < fewest
            or len(coords) not in (0, array.ndim)
        ):
            raise BayesPPLError(
                f"counts has shape {array.shape}, but needs two categories or more."
            )
        table = np.atleast_2d(array)
        if "group" in coords:
            check_groups(coords["group"], "counts", list(table.T), known.get("group", ()))
        if labels:
            typed = isinstance(counts, Mapping)  # as in AA, Aa and aa, where the case is meant
            check_groups(labels, "counts", list(table), known.get("category", ()), typed)
        return array, coords

    def update(self, counts: Any) -> Self:
        """The model after more counts. Labelled categories may be any of the known ones."""
        more, new = self._read(counts, self.coords, fewest=1)
        if "category" in new:
            known = self.coords.get("category", ())
            for label in (label for label in new["category"] if label not in known):
                raise BayesPPLError(f"{label!r} is a new category: list it from the start, with 0.")
            spread = np.zeros((*more.shape[:-1], len(known)))
            spread[..., positions(new["category"], known)] = more
            more = spread
        groups = [{dim: x for dim, x in c.items() if dim == "group"} for c in (self.coords, new)]
        coords, at = unite(groups[0], self.counts.shape, groups[1], more.shape)
        total = widened(self.counts, coords)
        total[at] += more
        coords = {**self.coords, **coords}
        return self._with(counts=as_counts(total, "the total count", coords), coords=coords)

    def exact(self) -> Posterior:
        part = DirichletUpdate("theta", self.prior, self.counts, self.coords, counted=True)
        same = not np.ptp(self.prior)
        return Posterior(
            (part,), describe("Dirichlet", self.prior) if same else "the given Dirichlet"
        )

    def to_pymc(self) -> Any:
        from bayesppl.pymc_graph.building import add_multinomial, new_model

        with new_model() as model:
            add_multinomial("theta", self.prior, self.counts, self.coords)
        return model

    def predictive(self, trials: int = 1) -> Any:
        """The distribution of the counts in further trials, as a frozen `scipy.stats` distribution."""
        from bayesppl.families.conjugate.predictive import DirichletCounts

        return DirichletCounts(self.exact()["theta"].a, as_size(trials, "trials"))

    def plot(self, prob: float = 0.95) -> "Figure":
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
