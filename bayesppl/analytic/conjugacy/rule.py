"""Conjugate updates: from a prior and sufficient statistics to a part of a posterior."""

from collections.abc import Sequence
from functools import cached_property
from typing import Any, ClassVar

import numpy as np

from bayesppl.core.inputs import Array, Coords, frozen
from bayesppl.distributions.beta import Beta
from bayesppl.distributions.gamma import Gamma
from bayesppl.distributions.parts import Independent


class ScalarUpdate(Independent):
    """A prior of two numbers, each with something added. The evidence is found when asked for."""

    family: ClassVar[type[Beta | Gamma]]
    _inputs: tuple[Array, ...]
    _counted: bool

    def __init__(
        self,
        name: str,
        prior: Sequence[Any],
        data: Sequence[Any],
        coords: Coords,
        *,
        counted: bool = False,
    ) -> None:
        """`counted` says that the totals are themselves the observations, not the rows in order."""
        inputs = tuple(map(frozen, (*prior, *data)))
        dist = self.family.unchecked(inputs[0] + inputs[2], inputs[1] + inputs[3], coords=coords)
        vars(self).update(name=name, distribution=dist, distributions={name: dist})
        vars(self).update(_inputs=inputs, _counted=counted)

    @cached_property
    def log_evidence(self) -> float:  # type: ignore[override]
        return np.sum(self._log_evidences(*self._inputs))

    def _log_evidences(self, *inputs: Array) -> Array:
        raise NotImplementedError
