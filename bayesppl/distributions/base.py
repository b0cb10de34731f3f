"""What every distribution offers, and every continuous one. Method names follow SciPy."""

import math
from collections.abc import Hashable
from dataclasses import dataclass, field, fields
from typing import ClassVar, Self, TypeAlias

import numpy as np
from numpy.typing import ArrayLike

from bayesppl.core.errors import BayesPPLError, unknown
from bayesppl.core.inputs import (
    Array,
    Seed,
    as_generator,
    as_numbers,
    as_share,
    as_size,
    frozen,
    is_keyed,
    require,
)
from bayesppl.core.memory import check_memory
from bayesppl.core.names import Coords, element_name
from bayesppl.core.text import listing
from bayesppl.distributions.hdi import narrowest_interval

BATCH_DRAWS = 2**20  # turned into quantiles at a time

Numbers: TypeAlias = Array | float  # an array with a value for each element, or a float for one


def plain(values: ArrayLike) -> Numbers:
    """A Python float in place of an array with no axes."""
    return float(values) if np.ndim(values) == 0 else values


@dataclass(frozen=True, eq=False, repr=False)
class Distribution:
    """The distribution of one variable: an array of them, if the variable has several elements."""

    coords: Coords = field(default_factory=dict, kw_only=True)
    # The error of quadrature or Monte Carlo, in standard deviations: 0 for a closed form.
    error: float = field(default=0.0, kw_only=True)

    @property
    def shape(self) -> tuple[int, ...]:
        """The shape of the variable: () for a single value."""
        raise NotImplementedError

    @property
    def size(self) -> int:
        """The number of elements."""
        return math.prod(self.shape)

    def take(self, index: ArrayLike) -> Self:
        """The distributions of the elements at these flat positions."""
        raise NotImplementedError

    def _replace(self, **changes: object) -> Self:
        """As `dataclasses.replace`, for values that need no checking again."""
        new = object.__new__(type(self))
        vars(new).update({x.name: getattr(self, x.name) for x in fields(self)}, **changes)
        return new

    def names(self, name: str) -> list[str]:
        """The name of each element of a variable called `name`, such as "theta[control]"."""
        return [element_name(name, index, self.coords) for index in np.ndindex(self.shape)]

    def __getitem__(self, labels: object) -> Self:
        """The distribution of some elements: by label, or by position where there are no labels."""
        flat = np.arange(self.size).reshape(self.shape)
        if not self.coords:
            try:
                return self.take(flat[labels])
            except IndexError:
                raise BayesPPLError(
                    f"{labels!r} is not a position in the shape {self.shape}, which has no labels."
                ) from None
        axes = list(self.coords.items())
        labels = labels if isinstance(labels, tuple) and labels not in axes[0][1] else (labels,)
        if len(labels) > len(axes):
            raise BayesPPLError(f"Got {len(labels)} labels for the axes {listing(self.coords)}.")
        for label, (dim, known) in zip(labels, axes, strict=False):
            if label not in known:
                raise unknown(dim, label, known)
            flat = flat[known.index(label)]
        return self.take(flat)._replace(coords=dict(axes[len(labels) :]))


@dataclass(frozen=True, eq=False, repr=False)
class Continuous(Distribution):
    """The distribution of a continuous variable, with SciPy's methods and `hdi`.

    One with several elements answers with arrays, and `dist[label]` picks an element. One with a
    single value answers with floats. Arguments broadcast against the elements.

    Attributes
    ----------
    coords : dict
        The labels along each named axis. Empty where the elements go by position.
    support : (float, float)
        The least and the greatest value.
    error : float
        The error of quadrature or Monte Carlo, in standard deviations: 0 for a closed form.

    Examples
    --------
    >>> import bayesppl as bp
    >>> theta = bp.BetaBinomial({"old": 8, "new": 14}, 20).exact()["theta"]
    >>> theta.mean().round(3)
    array([0.409, 0.682])
    >>> round(theta["new"].sf(0.5), 3)
    0.961
    """

    parameters: ClassVar[tuple[str, ...]]  # the fields that hold a value for each element
    support: ClassVar[tuple[float, float]] = (-np.inf, np.inf)

    def __post_init__(self) -> None:
        values = np.broadcast_arrays(*(getattr(self, name) for name in self.parameters))
        for name, value in zip(self.parameters, values, strict=True):
            object.__setattr__(self, name, frozen(value)[()])

    @property
    def shape(self) -> tuple[int, ...]:
        return np.shape(getattr(self, self.parameters[0]))

    def take(self, index: ArrayLike) -> Self:
        taken = {name: frozen(np.ravel(getattr(self, name))[index])[()] for name in self.parameters}
        return self._replace(coords={}, **taken)

    def _points(self, x: ArrayLike, name: str = "x") -> Array:
        """The argument of a density or a tail, which must broadcast against the elements."""
        points = x if type(x) is np.ndarray and x.dtype == float else as_numbers(x, name)
        if self.coords and points.ndim == 1 and is_keyed(x):
            points = points[self._label_order(list(x.keys()), name)]
        lengths = zip(points.shape[::-1], self.shape[::-1], strict=False)
        if any(1 != theirs != ours != 1 for theirs, ours in lengths):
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

    def _moment(self, order: int) -> Numbers:
        """For a subclass that finds them together: the mean (0), variance (1) or kurtosis (2)."""
        raise NotImplementedError

    def mean(self) -> Numbers:
        """The mean: infinite or NaN where there is none."""
        return self._moment(0)

    def var(self) -> Numbers:
        """The variance: infinite or NaN where there is none."""
        return self._moment(1)

    def kurtosis(self) -> Numbers:
        """Excess kurtosis: infinite where the fourth moment is, and NaN where it is unknown."""
        return self._moment(2)

    def mode(self) -> Numbers:
        """The value of highest density."""
        return plain(np.mean(self.hdi(1e-3), axis=0))

    def logpdf(self, x: ArrayLike) -> Numbers:
        """The log of the density at `x`."""
        raise NotImplementedError

    def cdf(self, x: ArrayLike) -> Numbers:
        """The mass at or below `x`."""
        raise NotImplementedError

    def ppf(self, q: ArrayLike) -> Numbers:
        """The quantile: the value with the mass `q` below it."""
        raise NotImplementedError

    def std(self) -> Numbers:
        """The standard deviation."""
        return plain(np.sqrt(self.var()))

    def median(self) -> Numbers:
        """The value with half the mass below it."""
        return self.ppf(0.5)

    def pdf(self, x: ArrayLike) -> Numbers:
        """The density at `x`."""
        with np.errstate(over="ignore"):
            return plain(np.exp(self.logpdf(x)))

    def sf(self, x: ArrayLike) -> Numbers:
        """The mass above `x`. Closed forms give it with all its digits, however small."""
        return 1 - self.cdf(x)

    def rvs(
        self,
        size: int | tuple[int, ...] | None = None,
        rng: "Seed | np.random.RandomState" = None,
        *,
        random_state: "Seed | np.random.RandomState" = None,
    ) -> Numbers:
        """Independent draws, shaped (*size, *shape).

        Parameters
        ----------
        size : int or tuple of int, optional
            How many. By default one, with no axis of its own.
        rng, random_state : int, Generator or RandomState, optional
            The source of randomness, under either of SciPy's names for it.
        """
        if rng is not None and random_state is not None:
            raise BayesPPLError("Give rng or random_state, not both.")
        rng = random_state if rng is None else rng
        if isinstance(rng, np.random.RandomState):
            rng = rng.randint(2**31 - 1)
        sizes = () if size is None else size if isinstance(size, tuple | list) else (size,)
        sizes = tuple(as_size(n, "size", least=0) for n in sizes)
        count = math.prod(sizes)
        check_memory(8 * count * self.size, f"{count:,} draws")
        rng = rng if isinstance(rng, np.random.Generator) else as_generator(rng)
        return plain(self._draw(count, rng).reshape((*sizes, *self.shape)))

    def _draw(self, size: int, rng: np.random.Generator) -> Array:
        """Draws shaped (size, *shape), by inversion unless a subclass has a quicker way."""
        draws, step = rng.random((size, *self.shape)), BATCH_DRAWS // max(self.size, 1) + 1
        for start in range(0, size, step):
            draws[start : start + step] = self.ppf(draws[start : start + step])
        return draws

    def eti(self, prob: float = 0.95) -> tuple[Numbers, Numbers]:
        """The equal-tailed interval that holds `prob`, as (low, high)."""
        tail = (1 - as_share(prob, "prob")) / 2
        return self.ppf(tail), self.ppf(1 - tail)

    def hdi(self, prob: float = 0.95) -> tuple[Numbers, Numbers]:
        """The highest-density interval: the shortest one that holds `prob`, as (low, high)."""
        low, high = self._shortest(as_share(prob, "prob"))
        return plain(low), plain(high)

    def _shortest(self, prob: float) -> ArrayLike:
        """The HDI's low and high ends, by a search unless a subclass has a quicker way."""
        return narrowest_interval(self.ppf, self.shape, prob)

    def has_ties(self) -> Array:
        """Where single values have mass of their own, so that ranks are not uniform."""
        return np.zeros(self.shape, dtype=bool)

    def caveat(self, prob: float) -> str:
        """What a reader of the HDI must be told, if anything, such as that it is U-shaped."""
        return ""

    def __repr__(self) -> str:
        if self.shape:
            return f"{type(self).__name__}(shape={self.shape})"
        values = ", ".join(f"{getattr(self, name):.10g}" for name in self.parameters)
        return f"{type(self).__name__}({values})"
