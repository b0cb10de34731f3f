"""Measurements of unknown mean and variance: the Normal-Inverse-Gamma."""

from collections.abc import Mapping
from typing import TYPE_CHECKING, Self

import numpy as np
from numpy.typing import ArrayLike

from bayesppl.analytic.conjugacy.normal import Moments, NormalPrior, NormalUpdate
from bayesppl.core.errors import BayesPPLError
from bayesppl.core.inputs import as_counts, as_finite, as_weights, frozen, require
from bayesppl.core.names import Coords
from bayesppl.distributions.normal import StudentT
from bayesppl.distributions.posterior import Posterior
from bayesppl.families.groups import (
    ByGroup,
    PriorLike,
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
    import pymc as pm
    from matplotlib.figure import Figure

LARGEST_VALUE = 1e140  # so that sums of squares are finite


def _moments(values: ArrayLike, name: str) -> Moments:
    x = np.atleast_1d(as_finite(values, name))
    if x.ndim > 1:
        raise BayesPPLError(f"values has shape {x.shape}. For groups, give a dict of lists.")
    require(np.abs(x) <= LARGEST_VALUE, x, name, "within ±1e140: change the unit")
    mean = x[0] + (x - x[0]).mean() if len(x) else 0.0
    return Moments(len(x), mean, np.sum((x - mean) ** 2))


def _read_values(values: ByGroup, known: Coords) -> tuple[Moments, Coords]:
    if not isinstance(values, Mapping) or not (labels := labels_of(values, "values")):
        return Moments(*map(frozen, _moments(values, "values"))), {}
    check_groups(labels, "values", [], known.get("group", ()))
    each = [_moments(group, f"values[{label}]") for label, group in values.items()]
    return Moments(*map(frozen, np.transpose(each))), {"group": labels}


def _read_prior(prior: PriorLike | None) -> NormalPrior | None:
    if prior is None:
        return None
    given = NormalPrior(*normal_prior(prior))
    if any(np.ndim(parameter) for parameter in given):
        raise BayesPPLError(f"prior is {prior!r}, but must be four numbers.")
    require(abs(given.mean) <= LARGEST_VALUE, given.mean, "the prior's mean", "within ±1e140")
    return given


class NormalInverseGamma(Immutable, Model):
    """Normal values of unknown `mean` and `variance`, for each group on its own.

    Parameters
    ----------
    values : list, or dict of lists
        The measurements, or those of each labelled group.
    prior : (mean, strength, shape, scale), optional
        variance ~ InverseGamma(shape, scale), and mean ~ Normal(mean, variance / strength). The
        default is weak and scaled to the data, so its evidence cannot compare models.

    Examples
    --------
    >>> import bayesppl as bp
    >>> heights = bp.NormalInverseGamma([171, 168, 180, 177])
    >>> heights.exact()["mean"].mean()
    174.0
    >>> heights.predictive().hdi(0.9)
    (162.9..., 185.0...)
    """

    moments: Moments
    coords: Coords
    _given_prior: NormalPrior | None

    def __init__(self, values: ByGroup, prior: PriorLike | None = None) -> None:
        moments, coords = _read_values(values, {})
        self._set(moments=moments, coords=coords, _given_prior=_read_prior(prior))
        self.prior  # noqa: B018  (refuses at once if there is nothing to scale the default to)

    @property
    def prior(self) -> NormalPrior:
        """As given; or else worth 0.01 values at the sample mean, and one at its variance."""
        if self._given_prior:
            return self._given_prior
        rows, mean, squares = self.moments
        if not np.all(squares > 0):
            raise BayesPPLError(
                "The default prior takes its scale from the data, so each group needs two "
                "different values. Give prior=(mean, strength, shape, scale)."
            )
        return NormalPrior(mean, 0.01, 0.5, squares / (rows - 1) / 2)

    def update(self, values: ByGroup) -> Self:
        """The model after more values. Labelled groups may be any of the old ones, or new."""
        more, labels = _read_values(values, self.coords)
        coords, at = unite(self.coords, self.moments.rows.shape, labels, more.rows.shape)
        totals = [widened(moment, coords) for moment in self.moments]
        merged = Moments(*(total[at] for total in totals)).merge(more)
        for total, moment in zip(totals, merged, strict=True):
            total[at] = moment
        return self._with(moments=Moments(*map(frozen, totals)), coords=coords)

    def exact(self) -> Posterior:
        """The posterior of `mean`, a Student t, and of `variance`, an inverse Gamma."""
        part = NormalUpdate(("mean", "variance"), self.prior, self.moments, self.coords)
        if self._given_prior:
            return Posterior((part,), describe("NormalInverseGamma", *self.prior))
        return Posterior((part,), "a weak Normal-Inverse-Gamma, scaled to the data")

    def to_pymc(self) -> "pm.Model":
        from bayesppl.families.conjugate.builder import normal_model

        return normal_model(self.prior, self.moments, self.coords)

    def predictive(self) -> StudentT:
        """The distribution of one more value."""
        return self.prior.update(self.moments).predictive(self.coords)

    def plot(self, prob: float = 0.95) -> "Figure":
        """The posteriors of the mean and the variance, with their HDIs."""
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
