"""What every marginal posterior offers. Method names follow SciPy."""

import math
from collections.abc import Hashable
from dataclasses import dataclass, field, fields, replace
from decimal import Decimal, InvalidOperation
from typing import Any, ClassVar, Self

import numpy as np
from numpy.typing import ArrayLike

from bayesppl.core.errors import BayesPPLError, unknown
from bayesppl.core.inputs import (
    Array,
    Coords,
    Seed,
    as_generator,
    as_numbers,
    as_share,
    as_size,
    element_name,
    frozen,
    require,
)
from bayesppl.core.memory import check_memory
from bayesppl.core.text import listing
from bayesppl.distributions.hdi import narrowest_interval

BATCH_DRAWS = 2**20  # turned into quantiles at a time


def plain(values: Any) -> Any:
    """A Python float in place of an array with no axes."""
    return float(values) if np.ndim(values) == 0 else values


@dataclass(frozen=True, eq=False, repr=False)
class Distribution:
    """The distribution of one variable, or an array of distributions: one for each of its elements."""

    coords: Coords = field(default_factory=dict, kw_only=True)
    # The reference's own error, in standard deviations: 0 for a closed form.
    error: float = field(default=0.0, kw_only=True)

    @property
    def shape(self) -> tuple[int, ...]:
        raise NotImplementedError

    @property
    def size(self) -> int:
        return math.prod(self.shape)

    def take(self, index: Any) -> Self:
        """The distributions of the elements at these flat positions."""
        raise NotImplementedError

    def _replace(self, **changes: object) -> Self:
        """As `dataclasses.replace`, for values that need no checking again."""
        new = object.__new__(type(self))
        vars(new).update({x.name: getattr(self, x.name) for x in fields(self)}, **changes)
        return new

    def names(self, name: str) -> list[str]:
        return [element_name(name, index, self.coords) for index in np.ndindex(self.shape)]

    def __getitem__(self, labels: Any) -> Self:
        """The distribution of some elements, by label, or by position where there are no labels."""
        flat = np.arange(self.size).reshape(self.shape)
        if not self.coords:
            try:
                return self.take(flat[labels])
            except IndexError:
                raise BayesPPLError(
                    f"{labels!r} is not a position in the shape {self.shape}, which has no labels."
                ) from None
        axes = list(self.coords.items())
        if not isinstance(labels, tuple) or labels in axes[0][1]:
            labels = (labels,)
        if len(labels) > len(axes):
            raise BayesPPLError(f"Got {len(labels)} labels for the axes {listing(self.coords)}.")
        for label, (dim, known) in zip(labels, axes, strict=False):
            if label not in known:
                raise unknown(dim, label, known)
            flat = flat[known.index(label)]
        return self.take(flat)._replace(coords=dict(axes[len(labels) :]))


@dataclass(frozen=True, eq=False, repr=False)
class Continuous(Distribution):
    """A continuous distribution. Scalar distributions answer with floats, arrays of distributions with arrays."""

    parameters: ClassVar[tuple[str, ...]]  # the fields that hold a value for each element
    support: ClassVar[tuple[float, float]] = (-np.inf, np.inf)

    def __post_init__(self) -> None:
        values = np.broadcast_arrays(*(getattr(self, name) for name in self.parameters))
        for name, value in zip(self.parameters, values, strict=True):
            object.__setattr__(self, name, frozen(value)[()])

    @property
    def shape(self) -> tuple[int, ...]:
        return np.shape(getattr(self, self.parameters[0]))

    def take(self, index: Any) -> Self:
        taken = {name: frozen(np.ravel(getattr(self, name))[index])[()] for name in self.parameters}
        return self._replace(coords={}, **taken)

    def _points(self, x: ArrayLike, name: str = "x") -> Array:
        """The argument of a density or a tail, which must broadcast against the elements."""
        points = x if type(x) is np.ndarray and x.dtype == float else as_numbers(x, name)
        if self.coords and points.ndim == 1 and hasattr(x, "keys"):
            points = points[self._label_order(list(x.keys()), name)]
        if any(
            1 != n != m != 1 for n, m in zip(points.shape[::-1], self.shape[::-1], strict=False)
        ):
            raise BayesPPLError(
                f"{name} has shape {points.shape}, which does not broadcast against the "
                f"distribution's {self.shape}."
            )
        return points

    def _label_order(self, given: list[Hashable], name: str) -> list[int] | slice:
        """What puts a Series in the order of the last axis. Unrelated labels go by position."""
        *_, labels = self.coords.values()
        places = {label: place for place, label in enumerate(given)}
        shared = [places[label] for label in labels if label in places]
        if len(shared) == len(labels) == len(given):
            return shared
        if shared and given != list(range(len(given))):
            raise BayesPPLError(
                f"{name} has the labels {listing(given)}, but the distribution has "
                f"{listing(labels)}. Give each once, or pass {name}.to_numpy() to go by position."
            )
        return slice(None)

    def _probabilities(self, q: ArrayLike) -> Array:
        """The argument of `ppf`."""
        q = self._points(q, "q")
        require((q >= 0) & (q <= 1), q, "q", "a probability, from 0 to 1")
        return q

    def _moment(self, order: int) -> Any:
        """For a distribution that finds them together: the mean (0), variance (1) or kurtosis (2)."""
        raise NotImplementedError

    def mean(self) -> Any:
        return self._moment(0)

    def var(self) -> Any:
        return self._moment(1)

    def kurtosis(self) -> Any:
        """Excess kurtosis: infinite where the fourth moment is, and NaN where it is unknown."""
        return self._moment(2)

    def mode(self) -> Any:
        return plain(np.mean(self.hdi(1e-3), axis=0))

    def logpdf(self, x: Any) -> Any:
        raise NotImplementedError

    def cdf(self, x: Any) -> Any:
        raise NotImplementedError

    def ppf(self, q: Any) -> Any:
        raise NotImplementedError

    def std(self) -> Any:
        return plain(np.sqrt(self.var()))

    def median(self) -> Any:
        return self.ppf(0.5)

    def pdf(self, x: Any) -> Any:
        with np.errstate(over="ignore"):
            return plain(np.exp(self.logpdf(x)))

    def sf(self, x: Any) -> Any:
        """The mass above `x`. Closed forms give it with all its digits, however small."""
        return 1 - self.cdf(x)

    def rvs(
        self,
        size: int | tuple[int, ...] | None = None,
        rng: "Seed | np.random.RandomState" = None,
        *,
        random_state: "Seed | np.random.RandomState" = None,
    ) -> Any:
        """Independent draws, shaped (*size, *shape). `random_state` is SciPy's name for `rng`."""
        if rng is not None and random_state is not None:
            raise BayesPPLError("Give rng or random_state, not both.")
        rng = random_state if rng is None else rng
        if isinstance(rng, np.random.RandomState):
            rng = rng.randint(2**31 - 1)
        sizes = () if size is None else size if isinstance(size, tuple | list) else (size,)
        sizes = tuple(as_size(n, "size", least=0) for n in sizes)
        count = math.prod(sizes)
        check_memory(8 * count * self.size, f"{count:,} draws")
        draws = self._draw(
            count, rng if isinstance(rng, np.random.Generator) else as_generator(rng)
        )
        return plain(draws.reshape((*sizes, *self.shape)))

    def _draw(self, size: int, rng: np.random.Generator) -> Array:
        draws, step = rng.random((size, *self.shape)), BATCH_DRAWS // max(self.size, 1) + 1
        for start in range(0, size, step):
            draws[start : start + step] = self.ppf(draws[start : start + step])
        return draws

    def eti(self, prob: float = 0.95) -> tuple[Any, Any]:
        """The equal-tailed interval, as (low, high)."""
        tail = (1 - as_share(prob, "prob")) / 2
        return self.ppf(tail), self.ppf(1 - tail)

    def hdi(self, prob: float = 0.95) -> tuple[Any, Any]:
        """The shortest single interval that holds `prob`, as (low, high)."""
        low, high = self._shortest(as_share(prob, "prob"))
        return plain(low), plain(high)

    def _shortest(self, prob: float) -> Any:
        return narrowest_interval(self.ppf, self.shape, prob)

    def has_ties(self) -> Array:
        """Where single values have mass of their own, so that ranks are not uniform."""
        return np.zeros(self.shape, dtype=bool)

    def caveat(self, prob: float) -> str:
        """What a reader of the HDI must be told, if anything."""
        return ""

    def __repr__(self) -> str:
        if self.shape:
            return f"{type(self).__name__}(shape={self.shape})"
        values = ", ".join(f"{getattr(self, name):.10g}" for name in self.parameters)
        return f"{type(self).__name__}({values})"


@dataclass(frozen=True, eq=False, repr=False)
class Discrete(Distribution):
    """A distribution over labelled states. `probs` has the states on its last axis."""

    states: tuple[Hashable, ...]
    probs: Array
    # What a sampler writes for each state. By default, its position.
    codes: tuple[int, ...] | None = None

    @property
    def shape(self) -> tuple[int, ...]:
        return self.probs.shape[:-1]

    def take(self, index: Any) -> Self:
        return replace(self, probs=self.probs.reshape(-1, len(self.states))[index], coords={})

    def prob(self, state: Hashable) -> Any:
        return plain(self.probs[..., state_position(self.states, state)])

    def mode(self) -> Any:
        return np.fromiter(self.states, dtype=object)[self.probs.argmax(axis=-1)]

    def mean(self) -> Any:
        """The mean of states that are numbers."""
        return plain(self.probs @ self._values())

    def var(self) -> Any:
        offsets = self._values() - np.expand_dims(self.mean(), -1)
        return plain((self.probs * offsets**2).sum(axis=-1))

    def std(self) -> Any:
        return plain(np.sqrt(self.var()))

    def hdi(self, prob: float = 0.95) -> tuple[float, float]:
        """The shortest run of numeric states that holds at least `prob`."""
        if self.shape:
            raise BayesPPLError("Pick one element first, as in distribution[0].hdi().")
        order = np.argsort(self._values())
        values, through = self._values()[order], np.cumsum(self.probs[order])
        before = through - self.probs[order]
        stops = np.searchsorted(through, before + as_share(prob, "prob") - 1e-12)
        starts = np.flatnonzero(stops < len(values))
        stops = stops[starts]
        widths = np.round((values[stops] - values[starts]) / (np.ptp(values) or 1), 12)
        best = np.lexsort((before[starts] - through[stops], widths))[0]
        return float(values[starts[best]]), float(values[stops[best]])

    def to_dict(self) -> dict[Hashable, Any]:
        return dict(zip(self.states, map(plain, np.moveaxis(self.probs, -1, 0)), strict=True))

    def _values(self) -> Array:
        values = np.array(self.states)
        if values.dtype.kind not in "biuf":
            raise BayesPPLError(f"The states {listing(self.states)} are not numbers: use prob().")
        return values.astype(float)

    def __repr__(self) -> str:
        if self.shape:
            return f"Discrete(shape={self.shape}, states={listing(self.states)})"
        return f"Discrete({listing(f'{s!r}: {p:.6g}' for s, p in self.to_dict().items())})"


def state_position(states: tuple[Hashable, ...], label: Any, place: str = "") -> int:
    """Where `label` stands among `states`. A label is never read as a position.

    Letter case, outer spaces and the type of a number do not matter where one state alone fits.
    """
    if isinstance(label, tuple) or np.ndim(label) == 0:
        if label in states:
            return states.index(label)
        spellings = spellings_of(label)
        found = [i for i, state in enumerate(states) if spellings_of(state) & spellings]
        if len(found) == 1:
            return found[0]
    raise unknown("state", label, states, place)


def spellings_of(label: Any) -> set[object]:
    text = str(label).strip().casefold()
    if isinstance(label, bool | np.bool_):
        return {text, "yes" if label else "no"}
    try:
        number = Decimal(text)  # a float would merge integers above 2⁵³
    except InvalidOperation:
        return {text}
    return {text, number} if number.is_finite() else {text}
