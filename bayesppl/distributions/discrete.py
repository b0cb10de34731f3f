"""The distribution of a variable with labelled states, and how a label finds its state."""

from collections.abc import Hashable
from dataclasses import dataclass, replace
from decimal import Decimal, InvalidOperation
from typing import Self, TypeAlias

import numpy as np
from numpy.typing import ArrayLike

from bayesppl.core.errors import BayesPPLError, unknown
from bayesppl.core.inputs import Array, as_share
from bayesppl.core.text import listing
from bayesppl.distributions.base import Continuous, Distribution, Numbers, plain


@dataclass(frozen=True, eq=False, repr=False)
class Discrete(Distribution):
    """The distribution of a variable that has labelled states, such as a node of a Bayes net.

    Attributes
    ----------
    states : tuple
        The labels of the states.
    probs : array
        Their probabilities, along the last axis. Any other axes are those of the variable.
    codes : tuple of int or None
        What a sampler writes for each state. None stands for its position.

    Examples
    --------
    >>> import bayesppl as bp
    >>> lung = bp.examples.asia().given(smoke="yes").exact()["lung"]
    >>> lung
    Discrete('yes': 0.1, 'no': 0.9)
    >>> lung.mode(), round(lung.prob("yes"), 3)
    ('no', 0.1)
    """

    states: tuple[Hashable, ...]
    probs: Array
    codes: tuple[int, ...] | None = None

    @property
    def shape(self) -> tuple[int, ...]:
        return self.probs.shape[:-1]

    @property
    def state_codes(self) -> Array:
        """What a sampler writes for each state."""
        return np.array(self.codes or range(len(self.states)))

    def take(self, index: ArrayLike) -> Self:
        return replace(self, probs=self.probs.reshape(-1, len(self.states))[index], coords={})

    def prob(self, state: Hashable) -> Numbers:
        """The probability of the state with this label."""
        return plain(self.probs[..., state_position(self.states, state)])

    def mode(self) -> Hashable | Array:
        """The likeliest state."""
        return np.fromiter(self.states, dtype=object)[self.probs.argmax(axis=-1)]

    def mean(self) -> Numbers:
        """The mean of states that are numbers."""
        return plain(self.probs @ self._values())

    def var(self) -> Numbers:
        """The variance of states that are numbers."""
        offsets = self._values() - np.expand_dims(self.mean(), -1)
        return plain((self.probs * offsets**2).sum(axis=-1))

    def std(self) -> Numbers:
        """The standard deviation of states that are numbers."""
        return plain(np.sqrt(self.var()))

    def hdi(self, prob: float = 0.95) -> tuple[float, float]:
        """The shortest run of numeric states that holds at least `prob`, as (low, high)."""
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

    def to_dict(self) -> dict[Hashable, Numbers]:
        """The probability of each state, by its label."""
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


Marginal: TypeAlias = Continuous | Discrete


def state_position(states: tuple[Hashable, ...], label: object, place: str = "") -> int:
    """Where `label` stands among `states`. A label is never read as a position.

    Letter case, outer spaces and the type of a number do not matter where one state alone fits.
    """
    if isinstance(label, tuple) or np.ndim(label) == 0:
        if label in states:
            return states.index(label)
        spellings = spellings_of(label)
        fitting = [i for i, state in enumerate(states) if spellings_of(state) & spellings]
        if len(fitting) == 1:
            return fitting[0]
    raise unknown("state", label, states, place)


def spellings_of(label: object) -> set[object]:
    """The forms that a label may be typed in. Two labels that share one are taken as alike."""
    text = str(label).strip().casefold()
    if isinstance(label, bool | np.bool_):
        return {text, "yes" if label else "no"}
    try:
        number = Decimal(text)  # a float would merge integers above 2⁵³
    except InvalidOperation:
        return {text}
    return {text, number} if number.is_finite() else {text}
