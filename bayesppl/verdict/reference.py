"""What draws are checked against: an exact posterior, and whatever else its model can tell."""

from collections.abc import Collection, Iterator, Mapping
from dataclasses import dataclass, field, replace

import numpy as np

from bayesppl.distributions.base import Distribution
from bayesppl.distributions.parts import Draws
from bayesppl.distributions.posterior import Posterior
from bayesppl.verdict.identities.moves import Moves

EXACT_DRAWS = 6000
VALUES_AT_ONCE = 2**22
SEED = 1764  # any will do; fixed, so that the same draws always get the same verdict


def joint_draws(posterior: Posterior, count: int = EXACT_DRAWS) -> Iterator[Draws]:
    """Of the variables and any predictions, in batches that fit in memory."""
    free = {name: x for name, x in posterior.derived.items() if x.is_free}
    posterior = replace(posterior, derived=free)
    rng, step = np.random.default_rng(SEED), max(VALUES_AT_ONCE // posterior.size, 1)
    for start in range(0, count, step):
        yield posterior.draw(min(step, count - start), rng)


@dataclass(frozen=True, eq=False, repr=False)
class ShapeOnly(Distribution):
    """A variable of which only the shape and the labels are known."""

    lengths: tuple[int, ...]

    @property
    def shape(self) -> tuple[int, ...]:
        return self.lengths


@dataclass(frozen=True, eq=False)
class Reference:
    """A family that knows more than the posterior overrides the last three methods."""

    posterior: Posterior
    # Functions of the variables that cannot be checked, and why.
    skipped: Mapping[str, str] = field(default_factory=dict)
    # The variables whose draws those methods look at.
    watched: Mapping[str, Distribution] = field(default_factory=dict)

    def exact_draws(self) -> Iterator[Draws]:
        """Joint draws, in batches."""
        return joint_draws(self.posterior)

    @property
    def error(self) -> float:
        """Of the joint draws, in standard deviations: 0 unless they are resampled."""
        return max((part.error for part in self.posterior.parts), default=0.0)

    def moves(self, names: Collection[str]) -> Iterator[Moves]:
        """For those of these unsolved variables that identities can check."""
        return iter(())

    def impossible(self, draws: Draws) -> dict[str, str]:
        """The variables with draws that the model rules out, each with the reason."""
        return {}

    def revised(self, draws: Draws) -> "Reference":
        """A better reference, if these draws show mass that this one overlooked."""
        return self
