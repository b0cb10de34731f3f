"""Measurements of unknown mean and variance: the Normal-Inverse-Gamma."""

from collections.abc import Mapping
from typing import TYPE_CHECKING, Any, Self

import numpy as np

from bayesppl.analytic.conjugacy.normal import Moments, NormalPrior, NormalUpdate
from bayesppl.core.errors import BayesPPLError
from bayesppl.core.inputs import Coords, as_counts, as_finite, as_weights, frozen, require
from bayesppl.distributions.normal import StudentT
from bayesppl.distributions.posterior import Posterior
from bayesppl.families.groups import (
    check_groups,
    describe,
    labels_of,
    normal_prior,
    restore,
    unite,
    widened,
)
from bayesppl.families.model import Immutable, Model
from bayesppl.storage.state import State

if TYPE_CHECKING:
    from matplotlib.figure import Figure

LARGEST_VALUE = 1e140  # of Normal data, so that sums of squares are finite


def _read_prior(prior: Any) -> NormalPrior | None:
    if prior is None:
        return None
    given = NormalPrior(*normal_prior(prior))
    if any(x.ndim for x in given):
        raise BayesPPLError(f"prior is {prior!r}, but must be four numbers.")
    require(abs(given.mean) <= LARGEST_VALUE, given.mean, "the prior's mean", "within ±1e140")
    return given


class NormalInverseGamma(Immutable, Model):
    """Normal values of unknown `mean` and `variance`: a list, or a list for each labelled group.

    `prior=(mean, strength, shape, scale)` says that variance ~ InverseGamma(shape, scale) and
    mean ~ Normal(mean, variance / strength). The default is weak, and scaled to the data.
    """

    moments: Moments
    coords: Coords
    _given_prior: NormalPrior | None

    def __init__(self, values: Any, prior: Any = None) -> None:
        moments, coords = self._read(values, {})
        self._set(moments=moments, coords=coords, _given_prior=_read_prior(prior))
        self.prior  # noqa: B018  (refuses now if there is nothing to scale the default to)

    @staticmethod
    def _read(values: Any, known: Coords) -> tuple[Moments, Coords]:
        labels = labels_of(values, "values") if isinstance(values, Mapping) else None
        check_groups(labels or (), "values", [], known.get("group", ()))
        found = []
        for label, own in values.items() if labels else [("", values)]:
            name = f"values[{label}]" if labels else "values"
            x = np.atleast_1d(as_finite(own, name))
            if x.ndim > 1:
                raise BayesPPLError(
                    f"values has shape {x.shape}. For groups, give a dict of lists."
                )
            require(np.abs(x) <= LARGEST_VALUE, x, name, "within ±1e140: change the unit")
            mean = x[0] + (x - x[0]).mean() if len(x) else 0.0
            found.append((len(x), mean, np.sum((x - mean) ** 2)))
        table = np.transpose(found) if labels else found[0]
        return Moments(*map(frozen, table)), {"group": labels} if labels else {}

    @property
    def prior(self) -> NormalPrior:
        if self._given_prior:
            return self._given_prior
        rows, mean, squares = self.moments
        if not np.all(squares > 0):
            raise BayesPPLError(
                "The default prior takes its scale from the data, so each group needs two "
                "different values. Give prior=(mean, strength, shape, scale)."
            )
        return NormalPrior(mean, 0.01, 0.5, squares / (rows - 1) / 2)

    def update(self, values: Any) -> Self:
        more, new = self._read(values, self.coords)
        coords, at = unite(self.coords, self.moments.rows.shape, new, more.rows.shape)
        totals = [widened(x, coords) for x in self.moments]
        for total, x in zip(totals, Moments(*(t[at] for t in totals)).merge(more), strict=True):
            total[at] = x
        return self._with(moments=Moments(*map(frozen, totals)), coords=coords)

    def exact(self) -> Posterior:
        part = NormalUpdate(("mean", "variance"), self.prior, self.moments, self.coords)
        text = "a weak Normal-Inverse-Gamma, scaled to the data"
        return Posterior(
            (part,), describe("NormalInverseGamma", *self.prior) if self._given_prior else text
        )

    def to_pymc(self) -> Any:
        from bayesppl.families.conjugate.builder import add_normal
        from bayesppl.pymc_graph.building import new_model

        with new_model() as model:
            add_normal(("mean", "variance"), self.prior, self.moments, self.coords)
        return model

    def predictive(self) -> StudentT:
        """The distribution of one more value."""
        return self.prior.update(self.moments).predictive(self.coords)

    def plot(self, prob: float = 0.95) -> "Figure":
        return self.exact().plot(prob=prob)

    def __getstate__(self) -> State:
        """`rows`, `mean` and `squares` (summed about the mean): arrays with no axis, or one for
        the `groups`, which are labels or None. `prior`: four floats, or None for the default.
        """
        prior = self._given_prior and tuple(map(float, self._given_prior))
        return self.moments._asdict() | {"groups": self.coords.get("group"), "prior": prior}

    def __setstate__(self, state: State) -> None:
        arrays, coords = restore({x: state[x] for x in Moments._fields}, group=state["groups"])
        rows, mean, squares = moments = Moments(*arrays)
        if as_counts(rows, "rows").ndim != len(coords):
            raise BayesPPLError("The groups have no labels.")
        require(abs(mean) < 2 * LARGEST_VALUE, mean, "mean", "within ±1e140")
        require((rows > 1) | (as_weights(squares, "squares") == 0), squares, "squares", "0")
        self._set(moments=moments, coords=coords, _given_prior=_read_prior(state["prior"]))

    def __repr__(self) -> str:
        groups = f" in {self.moments.rows.size:,} groups" if self.coords else ""
        return f"NormalInverseGamma({self.moments.rows.sum():,.0f} values{groups})"
