"""One block's draws on a standard scale, and the table's rows for the identities tested on them."""

from collections.abc import Mapping, Sequence
from functools import cached_property
from typing import NamedTuple

import numpy as np
from numpy.typing import ArrayLike

from bayesppl.core.inputs import Array
from bayesppl.verdict.check_table import MOST_TENTATIVE_RHAT, CheckTable, chunks, has_mixed
from bayesppl.verdict.checks import Check
from bayesppl.verdict.diagnostics import ess, rank_rhat
from bayesppl.verdict.identities.balance import Flows, likeliest_pairs, squashed, worst
from bayesppl.verdict.identities.moves import Block
from bayesppl.verdict.statistic import Statistic

LEAST_SERIES_ESS = 100
MOST_PARTNERS = 4096  # elements of other variables whose dependence is tested
ROWS_AT_ONCE = 512
FAR = 6  # standardised: a draw beyond it is tested on its own
TOO_COSTLY = "has no usable gradient, and testing every element would take too long"
NO_STEP = "cannot reach all its values unless another element changes too"


class Mixing(NamedTuple):
    """For each coordinate."""

    ess: Array
    r_hat: Array
    mixed: Array


def _standardised(x: Array) -> tuple[Array, Array]:
    """Series about their medians, in units that heavy tails do not sway; and those units."""
    lower, middle, upper = np.quantile(x, [0.25, 0.5, 0.75], axis=1)
    unit = np.where(upper > lower, (upper - lower) / 1.349, np.where(np.ptp(x, 1), x.std(1), 1))
    return (x - middle[:, None]) / unit[:, None], unit


class IdentityRows:
    """Series are shaped (coordinate, draw), with the chains end to end.

    Attributes
    ----------
    z, unit
        The standardised coordinates, and the length of 1 in each.
    partners, labels
        Bounded and centred series: those of the coordinates, then those of the held variables.
    untested
        The coordinates that no identity could test, each with the reason.
    """

    def __init__(
        self, table: CheckTable, block: Block, labels: Mapping[str, Sequence[str]], chains: int
    ) -> None:
        self.table, self.chains, self.untested = table, chains, list[tuple[int, str]]()
        self.z, self.unit = _standardised(np.ascontiguousarray(block.coordinates.T, dtype=float))
        self.labels = [labels[name][i] for name, i in block.elements]
        series = [squashed(self.z)]
        for name, x in block.held.items():
            some = slice(None, None, len(labels[name]) * len(block.held) // MOST_PARTNERS + 1)
            series.append(squashed(_standardised(x.reshape(len(x), -1).T[some].astype(float))[0]))
            self.labels += labels[name][some]
        self.partners = np.vstack(series)
        self.partners -= self.partners.mean(axis=1, keepdims=True)
        table.tests_without_rows += len(self.z)  # of far draws
        self.moves = np.full(len(self.z), np.inf)  # how often each changed, if it is discrete

    @cached_property
    def mixing(self) -> Mixing:
        count, total = self.z.shape
        bounded = self.partners[:count].reshape(count, self.chains, -1)
        r_hat = np.concatenate([rank_rhat(bounded[at]) for at in chunks(count, total)])
        effective = ess(bounded)
        # A discrete element may rightly keep to one state, and balance tells whether it should.
        return Mixing(effective, r_hat, has_mixed(effective, r_hat) | (self.moves == 0))

    def add(
        self,
        coordinate: int,
        kind: Statistic,
        check: Check,
        alone: bool = False,
        **fields: ArrayLike,
    ) -> None:
        """`alone` says that the coordinate moved with all the others held."""
        _, r_hat, mixed = (column[coordinate] for column in self.mixing)
        self.table.add(
            [self.labels[coordinate]],
            kind,
            check,
            r_hat=r_hat,
            trusted=mixed and check.ess >= LEAST_SERIES_ESS,
            tentative=r_hat <= MOST_TENTATIVE_RHAT and check.ess >= LEAST_SERIES_ESS / 2,
            detail=", given the other variables" * (alone and len(self.partners) > 1),
            by_identity=True,
            **fields,
        )

    def add_far_draws(self, at: Array, log_ratios: Array) -> None:
        """Each is the largest, over the draws, of a ratio whose mean is at most 1.

        Markov's inequality makes that a p-value, however the chains mixed.
        """
        bounds = np.exp(np.minimum(np.log(self.z.shape[1]) - log_ratios, 0))
        for i, bound in zip(at[bounds < 1], bounds[bounds < 1], strict=True):
            detail = "some draws lie far out, where the model's own density has next to no mass"
            fields = {"bound": bound, "tests": 0, "detail": detail, "by_identity": True}
            self.table.add([self.labels[i]], Statistic.TAILS, Check(), **fields)

    def pairs(self, at: Array, flows: Array, variances: Array) -> list[tuple[int, int]]:
        """Among `flows`, whose coordinates are `at`: rows and partners that look dependent."""
        found = []
        for start in range(0, len(at) if len(self.partners) > 1 else 0, ROWS_AT_ONCE):
            some = slice(start, start + ROWS_AT_ONCE)
            likeliest = likeliest_pairs(flows[some], variances[some], self.partners, at[some])
            found += [(start + row, partner) for row, partner in likeliest]
        return found

    def check_pairs(self, tested: Sequence[tuple[int, Flows]], moves_in_all: int) -> None:
        """Adds a row for the worst pair: no other element's value may tilt a coordinate's flow."""
        at = np.array([coordinate for coordinate, _ in tested])
        up, down = (np.array([flows[way] for _, flows in tested]) for way in (0, 1))
        if not (pairs := self.pairs(at, up - down, up + down - 2 * up * down)):
            return
        rows, partners = np.transpose(pairs)
        weights = self.partners[partners]
        series, sd = Flows(up[rows], down[rows]).series(weights, weights)
        # The flow matters only near a partner's rare values, so those must recur too.
        changes = np.count_nonzero(np.diff(weights), axis=1)
        k, check = worst(series, sd, self.chains, np.minimum(self.moves[at[rows]], changes))
        coordinate, tests = at[rows[k]], len(self.z)
        name = f"{self.labels[coordinate]} with {self.labels[partners[k]]}"
        dilution = moves_in_all * (len(self.partners) - 1) / tests
        self.add(
            coordinate, Statistic.PAIRING, check, quantity=name, tests=tests, dilution=dilution
        )
