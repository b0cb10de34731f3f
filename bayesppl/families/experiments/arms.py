"""The design of an experiment, whatever it measures: arms, segments and the control."""

from collections.abc import Collection, Hashable
from functools import cached_property
from typing import NamedTuple, cast

import numpy as np
import pandas as pd
from numpy.typing import ArrayLike

from bayesppl.core.errors import BayesPPLError, TooLarge
from bayesppl.core.inputs import Array, as_finite
from bayesppl.distributions.base import Continuous
from bayesppl.distributions.discrete import state_position
from bayesppl.distributions.posterior import Posterior
from bayesppl.families.groups import Labels
from bayesppl.tables.frames import ordered

MOST_ARMS = 20_000  # over all segments
Rope = tuple[float, float]  # the region of practical equivalence: lifts that count as none


class ControlPairs(NamedTuple):
    """The arms that have a control in their segment, as rows of the summary."""

    arms: Array
    controls: Array  # each one's control


class Arms:
    """The rows of a summary: one for each arm in each segment, in sorted order.

    `keys` names the columns, the segment's before the arm's, and each group has a label for each.
    """

    def __init__(
        self, groups: Collection[Labels], keys: tuple[str, ...], control: Hashable
    ) -> None:
        if len(groups) > MOST_ARMS:
            raise TooLarge(f"{keys[-1]!r} gives {len(groups):,} arms; the limit is {MOST_ARMS:,}.")
        names = ordered(group[-1] for group in groups)
        if len(names) < 2:
            raise BayesPPLError(
                f"Comparing needs two arms, but {keys[-1]!r} holds only {names[0]!r}."
            )
        if control is None:
            control = next((name for name in names if str(name).casefold() == "control"), names[0])
        try:
            self.control = names[state_position(names, control, f"in {keys[-1]!r}")]
        except BayesPPLError as error:
            raise BayesPPLError(str(error).replace("Unknown state", "Unknown control")) from None
        self.keys, self.groups = keys, ordered(groups)
        self.labels = [group if len(keys) > 1 else group[0] for group in self.groups]
        self.index = pd.Index(self.labels, tupleize_cols=len(keys) > 1).set_names(list(keys))
        self.names = self.index.get_level_values(-1)

    @cached_property
    def segments(self) -> dict[Hashable, list[int]]:
        """The rows of each segment. Where there are no segments, all are under None."""
        segments: dict[Hashable, list[int]] = {}
        for row, label in enumerate(self.index):
            segments.setdefault(label[0] if len(self.keys) > 1 else None, []).append(row)
        return segments

    @cached_property
    def pairs(self) -> ControlPairs:
        pairs = []
        for rows in self.segments.values():
            controls = [row for row in rows if self.names[row] == self.control]
            pairs += [(row, control) for control in controls for row in rows if row != control]
        return ControlPairs(*np.array(pairs, dtype=int).reshape(-1, 2).T)

    def lifts(self, posterior: Posterior, rope: Rope | None, prob: float) -> pd.DataFrame:
        """The summary's columns about the lifts, for the rows that have one."""
        columns = {}
        if len(self.pairs.arms):
            dists = {name: cast(Continuous, posterior[name]) for name in ("lift", "relative_lift")}
            for name, dist in dists.items():
                columns[name] = dist.mean() if name == "lift" else dist.median()
                columns[f"{name}_low"], columns[f"{name}_high"] = dist.hdi(prob)
            if rope:
                below = dists["lift"].cdf(np.reshape(rope, (2, 1)))
                columns["p_equivalent"] = np.diff(below, axis=0)[0]
        return pd.DataFrame(columns, self.index[self.pairs.arms])


def as_rope(rope: ArrayLike | None) -> Rope | None:
    """(low, high) from itself, or (−r, r) from one number."""
    if rope is None:
        return None
    given = as_finite(rope, "rope")
    ends = tuple((given if given.ndim else given * [-1, 1]).tolist())
    if len(ends) != 2 or not ends[0] < ends[1]:
        raise BayesPPLError(f"rope is {ends}, but must be a positive number or (low, high).")
    return ends
