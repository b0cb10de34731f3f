"""The rows of a validation's table, as the checks produce them."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field
from typing import Any

import numpy as np

from bayesppl.core.inputs import Array
from bayesppl.distributions.parts import Element
from bayesppl.verdict.checks import Check

LEAST_ESS = 400
MOST_RHAT = 1.02  # 1.01 trips 30% of correct runs at an ESS of 460
MOST_TENTATIVE_RHAT = 1.1
CHUNK_VALUES = 2**19  # draws in hand at a time, whatever the number of quantities

_DEFAULTS: dict[str, Any] = {
    "quantity": "",
    "statistic": "",
    **dict.fromkeys((*Check._fields, "r_hat"), np.nan),
    "trusted": True,  # whether the chains mixed well enough for the p-value to count
    "tentative": False,  # whether, if not, they mixed well enough to show a gap twice as large
    "bound": 1.0,  # a p-value that holds however the chains mixed
    "impossible": False,  # whether a draw was one that the exact distribution cannot give
    "tests": 1,  # how many tests the row stands for
    "dilution": 1.0,  # how many tests share each of those
    "detail": "",
}


@dataclass
class Ledger:
    hdi_prob: float
    alpha: float
    blocks: list[dict[str, Array]] = field(default_factory=list)
    unchecked: dict[str, str] = field(default_factory=dict)
    mixed: set[Element] = field(default_factory=set)
    tested: set[Element] = field(default_factory=set)
    tests_without_rows: int = 0  # those that get a row only if they fail
    note: str = ""  # how the draws were rearranged, if they were
    doubt: str = ""  # why no ESS can be trusted, if none can

    def add(self, quantity: Sequence[str] | Array, check: Check | None = None, **more: Any) -> None:
        given = {**_DEFAULTS, **(check._asdict() if check else {}), **more, "quantity": quantity}
        self.blocks.append({key: np.broadcast_to(x, len(quantity)) for key, x in given.items()})

    def add_impossible(self, quantity: str, detail: str) -> None:
        self.add([quantity], statistic="support", impossible=True, tests=0, detail=detail)

    def skip(self, quantities: Array, checks: str, reason: str) -> None:
        self.unchecked.update({f"{checks} of {quantity}": reason for quantity in quantities})

    def columns(self) -> dict[str, Array]:
        self.add(np.array([], dtype=object))
        return {key: np.concatenate([block[key] for block in self.blocks]) for key in _DEFAULTS}


def mixes(n: Array, r_hat: Array) -> Array:
    return (n >= LEAST_ESS) & (r_hat <= MOST_RHAT)


def chunks(count: int, draws: int) -> Iterator[Array]:
    step = max(CHUNK_VALUES // draws, 1)
    return (np.arange(start, min(start + step, count)) for start in range(0, count, step))


def flat(x: Array) -> Array:
    """Draws shaped (chain, draw, ...) as series shaped (element, chain, draw)."""
    return np.moveaxis(x.reshape(*x.shape[:2], -1), -1, 0)
