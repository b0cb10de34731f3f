"""The other conjugate pairs: rates of events, shares of categories, and Normal measurements."""

from collections.abc import Mapping
from typing import TYPE_CHECKING, Any, Self

import numpy as np

from bayesppl.core.errors import BayesPPLError
from bayesppl.core.inputs import (
    Array,
    Coords,
    as_counts,
    as_finite,
    as_numbers,
    as_positive,
    as_size,
    as_weights,
    frozen,
    require,
)
from bayesppl.core.laws import Gamma, StudentT
from bayesppl.core.posterior import Posterior
from bayesppl.engines.conjugate import (
    DirichletUpdate,
    Moments,
    NormalPrior,
    NormalUpdate,
    gamma_update,
)
from bayesppl.families.counting import Conjugate
from bayesppl.families.groups import (
    align,
    check_groups,
    describe,
    labels_of,
    normal_prior,
    positions,
    unite,
    widened,
)
from bayesppl.families.model import Immutable, Model
from bayesppl.io.group_labels import labels_as_given

if TYPE_CHECKING:
    from matplotlib.figure import Figure

LARGEST_VALUE = 1e140  # of Normal data, so that sums of squares are finite


class GammaPoisson(Conjugate):
    """rate ~ Gamma(a, rate), and events ~ Poisson(rate × exposure), for each group on its own.

    The default prior is nearly flat. Inputs are scalars, arrays or labelled, as for `BetaBinomial`.
    """

    _names, _law, _variable = ("events", "exposure"), Gamma, "rate"

    def __init__(
        self, events: Any, exposure: Any = 1.0, prior: Any = (1, 1e-9), *, groups: Any = None
    ) -> None:
        super().__init__(events, exposure, prior, groups)

    @staticmethod
    def _check(events: Array, exposure: Array, coords: Coords) -> None:
        as_counts(events, "events", coords)
        as_weights(exposure, "exposure", coords)
        require(
            (exposure > 0) | (events == 0), exposure, "exposure", "positive to have events", coords
        )

    @property
    def events(self) -> Array:
        return self._totals[0]

    @property
    def exposure(self) -> Array:
        return self._totals[1]

    def update(self, events: Any, exposure: Any = 1.0) -> Self:
        return self._added(events, exposure)

    def exact(self) -> Posterior:
        events, exposure = self._totals
        a, rate = self._prior_values
        part = gamma_update("rate", a, rate, events, exposure, self.coords, counted=True)
        return Posterior((part,), self._prior_text)

    def to_pymc(self) -> Any:
        from bayesppl.ppl import builders

        with builders.new_model() as model:
            builders.add_poisson(
                "rate", self._prior_values, self.events, self.exposure, self.coords
            )
        return model

    def _likelihood(self) -> Gamma:
        return Gamma(self.events + 1, self.exposure)

    def predictive(self, exposure: float = 1.0) -> Any:
        """The law of the events in further exposure, as a frozen `scipy.stats` law."""
        from bayesppl.engines.predictive import negative_binomial

        law = self.exact()["rate"]
        further = exposure
        if (
            labels_of(exposure, "exposure") is not None
            or as_numbers(exposure, "exposure").ndim == 1
        ):
            inputs = {"exposure": exposure, "the model": law.a}
            with labels_as_given():
                (further, _), _ = align(inputs, self.coords.get("group"))
        return negative_binomial(law.a, as_positive(further, "exposure") / law.rate)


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
        from bayesppl.ppl import builders

        with builders.new_model() as model:
            builders.add_multinomial("theta", self.prior, self.counts, self.coords)
        return model

    def predictive(self, trials: int = 1) -> Any:
        """The law of the counts in further trials, as a frozen `scipy.stats` law."""
        from bayesppl.engines.predictive import DirichletCounts

        return DirichletCounts(self.exact()["theta"].a, as_size(trials, "trials"))

    def plot(self, prob: float = 0.95) -> "Figure":
        return self.exact().plot(prob=prob)

    def __repr__(self) -> str:
        return f"DirichletMultinomial({self.counts.sum():,.0f} counts, shape {self.counts.shape})"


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
        given = None if prior is None else NormalPrior(*normal_prior(prior))
        if given and any(x.ndim for x in given):
            raise BayesPPLError(f"prior is {prior!r}, but must be four numbers.")
        if given:
            require(
                abs(given.mean) <= LARGEST_VALUE, given.mean, "the prior's mean", "within ±1e140"
            )
        self._set(moments=moments, coords=coords, _given_prior=given)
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
        from bayesppl.ppl import builders

        with builders.new_model() as model:
            builders.add_normal(("mean", "variance"), self.prior, self.moments, self.coords)
        return model

    def predictive(self) -> StudentT:
        """The law of one more value."""
        return self.prior.update(self.moments).predictive(self.coords)

    def plot(self, prob: float = 0.95) -> "Figure":
        return self.exact().plot(prob=prob)

    def __repr__(self) -> str:
        groups = f" in {self.moments.rows.size:,} groups" if self.coords else ""
        return f"NormalInverseGamma({self.moments.rows.sum():,.0f} values{groups})"
