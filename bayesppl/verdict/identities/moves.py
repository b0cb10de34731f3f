"""What the identities need of a model: how its log density changes when a draw is moved."""

from collections.abc import Iterator, Mapping, Sequence
from typing import Protocol

from bayesppl.core.inputs import Array
from bayesppl.distributions.parts import Draws, Element

# In operations on single numbers, and never in seconds, so that a verdict repeats on any machine.
MOST_WORK = 6e10


class Block:
    """Some variables at a sampler's draws, whose chains lie end to end."""

    coordinates: Array  # (draw, coordinate): on the whole line, or else whole numbers
    elements: Sequence[Element]  # for each coordinate, the element that it stands for
    held: Mapping[str, Array]  # the draws of the other variables that bear on these
    work: float  # of the density at one draw


class ContinuousBlock(Block):
    def log_ratios(self, steps: Array, rows: Array | slice) -> Array:
        """log p(x + step) − log p(x), for these rows of the draws and a step for each."""
        raise NotImplementedError

    def gradient(self) -> Array | None:
        """Of log p at each draw, if there is one."""
        return None


class DiscreteBlock(Block):
    def groups(self) -> Iterator[Array]:
        """The coordinates, in sets that are independent given the rest."""
        raise NotImplementedError

    def log_ratios(self, group: Array, steps: Array, own_terms: bool = False) -> Array:
        """Shaped (draw, member): the change in log p if that member alone takes its step.

        `own_terms` leaves out the terms that it shares with other discrete elements.
        """
        raise NotImplementedError


class Moves(Protocol):
    """Variables that have no reference, and that share no term with any others of the kind."""

    @property
    def names(self) -> Sequence[str]: ...

    def blocks(self, draws: Draws) -> Sequence[Block]:
        """Raises a `BayesPPLError` with the reason, if they cannot be moved."""
