"""What every marginal posterior offers. Method names follow SciPy."""

import math
from collections.abc import Hashable
from dataclasses import dataclass, field, replace
from typing import Any, ClassVar, Self

import numpy as np

from bayesppl.core.errors import BayesPPLError, unknown
from bayesppl.core.inputs import Array, Coords, as_share, element_name, frozen
from bayesppl.core.intervals import narrowest_interval
from bayesppl.display.numbers import listing


def plain(values: Any) -> Any:
    """A Python float in place of an array with no axes."""
    return float(values) if np.ndim(values) == 0 else values


@dataclass(frozen=True, eq=False, repr=False)
class Marginal:
    """The law of one variable, or an array of laws: one for each of its elements."""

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
        """The laws of the elements at these flat positions."""
        raise NotImplementedError

    def names(self, name: str) -> list[str]:
        return [element_name(name, index, self.coords) for index in np.ndindex(self.shape)]

    def __getitem__(self, labels: Any) -> Self:
        """The law of some elements, by label, or by position where there are no labels."""
        flat = np.arange(self.size).reshape(self.shape)
        if not self.coords:
            return self.take(flat[labels])
        axes = list(self.coords.items())
        if not isinstance(labels, tuple) or labels in axes[0][1]:
            labels = (labels,)
        if len(labels) > len(axes):
            raise BayesPPLError(f"Got {len(labels)} labels for the axes {listing(self.coords)}.")
        for label, (dim, known) in zip(labels, axes, strict=False):
            if label not in known:
                raise unknown(dim, label, known)
            flat = flat[known.index(label)]
        return replace(self.take(flat), coords=dict(axes[len(labels) :]))


@dataclass(frozen=True, eq=False, repr=False)
class Law(Marginal):
    """A continuous law. Scalar laws answer with floats, arrays of laws with arrays."""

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
        taken: Any = {name: np.ravel(getattr(self, name))[index] for name in self.parameters}
        return replace(self, coords={}, **taken)

    def _moment(self, order: int) -> Any:
        """For a law that finds them together: the mean (0), variance (1) or kurtosis (2)."""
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
        return plain(np.exp(self.logpdf(x)))

    def sf(self, x: Any) -> Any:
        return 1 - self.cdf(x)

    def rvs(self, size: int, rng: np.random.Generator) -> Array:
        """Independent draws, shaped (size, *shape)."""
        return self.ppf(rng.random((size, *self.shape)))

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
class Discrete(Marginal):
    """A law over labelled states. `probs` has the states on its last axis."""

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
            raise BayesPPLError("Pick one element first, as in law[0].hdi().")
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
    if np.ndim(label) == 0 or isinstance(label, tuple):
        if label in states:
            return states.index(label)
        spellings = _spellings(label)
        found = [i for i, state in enumerate(states) if _spellings(state) & spellings]
        if len(found) == 1:
            return found[0]
    raise unknown("state", label, states, place)


def _spellings(label: Any) -> set[object]:
    text = str(label).strip().casefold()
    if isinstance(label, bool | np.bool_):
        return {text, "yes" if label else "no"}
    try:
        return {text, float(text)}
    except ValueError:
        return {text}
