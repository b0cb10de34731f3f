"""Running the identities on variables that have no reference."""

from collections.abc import Mapping, Sequence

import numpy as np

from bayesppl.core.errors import BayesPPLError
from bayesppl.core.inputs import Array
from bayesppl.distributions.base import Distribution
from bayesppl.distributions.parts import Draws
from bayesppl.verdict.check_table import CheckTable, chunks, flat
from bayesppl.verdict.checks import WITHIN, Check
from bayesppl.verdict.diagnostics import hdi
from bayesppl.verdict.identities.continuous import check_continuous
from bayesppl.verdict.identities.discrete import check_discrete
from bayesppl.verdict.identities.moves import ContinuousBlock, DiscreteBlock, Moves
from bayesppl.verdict.identities.rows import IdentityRows
from bayesppl.verdict.statistic import Statistic

MOST_DRAWS = 8000  # a longer run is thinned
MOST_VALUES = 2**24  # draws × elements, likewise, though never to under 2,000 draws


def check_identities(
    table: CheckTable, moves: Moves, layouts: Mapping[str, Distribution], draws: Draws
) -> Sequence[str]:
    """Adds the rows of `moves.names`, and returns those names, or none if no step was possible.

    A variable stays among the table's `unchecked` unless every element of it was tested.
    """
    chains, length = draws[moves.names[0]].shape[:2]
    size = sum(layouts[name].size for name in moves.names)
    most = max(min(MOST_DRAWS, MOST_VALUES // max(size, 1)), 2000)
    thin = max(min(-(-chains * length // most), length // 50), 1)
    thinned = {n: np.concatenate(x[:, ::thin]) for n, x in draws.items() if n in layouts}
    labels = {name: layouts[name].names(name) for name in thinned}
    mixing, untested = dict[str, tuple](), list[tuple[str, str]]()
    try:
        for block in moves.blocks(thinned):
            rows = IdentityRows(table, block, labels, chains)
            if isinstance(block, ContinuousBlock):
                check_continuous(rows, block)
            elif isinstance(block, DiscreteBlock):
                check_discrete(rows, block)
            mixing |= dict(zip(rows.labels, zip(*rows.mixing, strict=True), strict=False))
            untested += [(block.elements[i][0], f"{rows.labels[i]} {x}") for i, x in rows.untested]
    except BayesPPLError as error:
        for name in moves.names:
            table.unchecked[name] += f"; identities: {str(error).rstrip('.')}"
        return []
    for name in moves.names:
        _add_summaries(table, labels[name], flat(draws[name]), mixing)
        del table.unchecked[name]
    table.unchecked |= dict(reversed(untested))
    return moves.names


def _add_summaries(
    table: CheckTable, labels: Sequence[str], series: Array, mixing: Mapping[str, tuple]
) -> None:
    """Rows that show each element's draws and how they mixed. They test nothing else."""
    for at in chunks(len(labels), series[0].size if len(labels) else 1):
        x, names = series[at].astype(float), [labels[i] for i in at]
        known = [mixing.get(name, (np.nan, np.nan, True)) for name in names]
        ess, r_hat, mixed = map(np.array, zip(*known, strict=True))
        low, high = hdi(x, table.hdi_prob)
        for kind, values in (
            (Statistic.MEAN, x.mean(axis=WITHIN)),
            (Statistic.SD, x.std(axis=WITHIN, ddof=1)),
            (Statistic.HDI_LOW, low),
            (Statistic.HDI_HIGH, high),
        ):
            check = Check(sampled=values, ess=ess)
            table.add(names, kind, check, r_hat=r_hat, trusted=mixed, tests=0, by_identity=True)
