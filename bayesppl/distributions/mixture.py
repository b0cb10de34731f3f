"""Finite mixtures."""

from dataclasses import dataclass
from typing import Any

import numpy as np

from bayesppl.core.inputs import Array
from bayesppl.distributions.base import Continuous, plain
from bayesppl.distributions.beta import Beta
from bayesppl.distributions.empirical import by_row


@dataclass(frozen=True, eq=False, repr=False)
class BetaMixture(Continuous):
    rows: Any  # for each element, its entry of `components`
    components: tuple[tuple[Array, Beta], ...]  # weights, and a Beta for each

    parameters = ("rows",)
    support = (0.0, 1.0)

    def _each(self, x: Any, function: Any) -> Any:
        def mixed(row: int, x: Array) -> Array:
            weights, dists = self.components[row]
            return function(dists, np.expand_dims(x, -1)) @ weights

        return by_row(self.rows, self._points(x), mixed)

    def _moment(self, order: int) -> Any:
        def moment(row: int, _: Array) -> Array:
            weights, dists = self.components[row]
            return dists.mixture_moments(weights)[order]

        return by_row(self.rows, 0, moment)

    def logpdf(self, x: Any) -> Any:
        with np.errstate(divide="ignore"):
            return plain(np.log(self._each(x, Beta.pdf)))

    def cdf(self, x: Any) -> Any:
        return self._each(x, Beta.cdf)

    def sf(self, x: Any) -> Any:
        return self._each(x, Beta.sf)

    def ppf(self, q: Any) -> Any:
        from scipy.optimize.elementwise import find_root

        def solve(row: int, q: Array) -> Array:
            dist = self.take(np.argmax(np.ravel(self.rows) == row))
            found = find_root(
                lambda x, q: dist.cdf(x) - q, (0, 1), args=(q,), tolerances={"xrtol": 1e-12}
            )
            return np.where((q > 0) & (q < 1 - 1e-14), found.x, np.round(q))

        return by_row(self.rows, self._probabilities(q), solve)

    def __repr__(self) -> str:
        return f"BetaMixture(shape={self.shape})"
