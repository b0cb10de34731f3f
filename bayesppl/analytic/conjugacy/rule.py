"""What a conjugacy rule is: the priors and likelihoods that it takes, and their posterior."""

from collections.abc import Callable, Sequence
from functools import cached_property
from typing import ClassVar, NamedTuple

import numpy as np

from bayesppl.core.inputs import Array, frozen
from bayesppl.core.names import Coords
from bayesppl.distributions.closed_form import ClosedForm
from bayesppl.distributions.log_gamma import Numbers
from bayesppl.distributions.parts import Independent, Part


class Likelihood(NamedTuple):
    """An observed distribution whose last parameter holds the variable.

    Attributes
    ----------
    statistics
        What an observation adds to each of the prior's parameters, which is never negative if the
        observation is possible. It is given the observed values, and then the distribution's
        parameters with the variable set to 1.
    scaled
        Whether the variable may be multiplied by something, as a rate is by an exposure.
    picks
        Whether an observation is a position on the variable's last axis, and adds only there.
    power
        That of the last parameter which holds the variable, as σ⁻² holds a precision. `statistics`
        is given that power of it.
    """

    statistics: Callable[..., Sequence[Numbers]]
    scaled: bool = False
    picks: bool = False
    power: float = 1


class Rule(Part):
    """A subclass is a conjugacy rule, and each instance is a posterior by that rule.

    Distributions go by the names of PyMC's classes. Their parameters come in the order of PyMC's
    operation, and a Gamma or an Exponential has a rate.
    """

    title: ClassVar[str]  # its priors, as a refusal lists them
    priors: ClassVar[dict[str, Callable[..., Sequence[Numbers]]]]  # from their parameters to ours
    support: ClassVar[tuple[float, float]]  # that the prior must have, uncut by any transform
    likelihoods: ClassVar[dict[str, Likelihood]]

    @classmethod
    def of(cls, name: str, prior: Sequence[Numbers], data: Array, coords: Coords) -> Part:
        """The posterior. `data` has the total of a statistic for each parameter of the prior."""
        raise NotImplementedError


class ScalarUpdate(Independent, Rule):
    """A prior of two numbers, each with something added. The evidence is found when asked for."""

    family: ClassVar[type[ClosedForm]]
    _inputs: tuple[Array, ...]
    _counted: bool

    def __init__(
        self,
        name: str,
        prior: Sequence[Numbers],
        data: Sequence[Numbers],
        coords: Coords,
        *,
        counted: bool = False,
    ) -> None:
        """`counted` says that the totals are themselves the observations, not the rows in order."""
        inputs = tuple(map(frozen, (*prior, *data)))
        dist = self.family.unchecked(inputs[0] + inputs[2], inputs[1] + inputs[3], coords=coords)
        vars(self).update(name=name, distribution=dist, distributions={name: dist})
        vars(self).update(_inputs=inputs, _counted=counted)

    @classmethod
    def of(cls, name: str, prior: Sequence[Numbers], data: Array, coords: Coords) -> Part:
        return cls(name, prior, data, coords)

    @cached_property
    def log_evidence(self) -> float:  # type: ignore[override]
        return np.sum(self._log_evidences(*self._inputs))

    def _log_evidences(self, *inputs: Array) -> Array:
        """For each element, from the prior's two parameters and then the two totals."""
        raise NotImplementedError
