"""The balance identity on every element of discrete variables."""

from collections.abc import Iterator
from typing import NamedTuple

import numpy as np

from bayesppl.core.inputs import Array
from bayesppl.core.progress import progress
from bayesppl.verdict.identities.balance import KINDS, Finding, Flows, weights, worst
from bayesppl.verdict.identities.moves import MOST_WORK, DiscreteBlock
from bayesppl.verdict.identities.rows import FAR, NO_STEP, TOO_COSTLY, IdentityRows

LEAST_FLOW = 0.03  # across a cut, as a share of the sampler's own crossings
CUTS = np.linspace(0.01, 0.99, 25)  # quantiles


class _Step(NamedTuple):
    element: int
    length: int
    flows: Flows


def check_discrete(rows: IdentityRows, block: DiscreteBlock) -> None:
    """Tests each element on a few lengths of step, and says where those tell nothing."""
    x = block.coordinates.T
    chains = x.reshape(len(x), rows.chains, -1)
    rows.moves = np.count_nonzero(np.diff(chains), axis=(1, 2)).astype(float)
    lengths = np.array([_lengths(own) for own in chains])
    groups = list(block.groups())[: int(MOST_WORK / (4 * x.shape[1] * block.work))]
    steps, tied = dict[int, list[_Step]](), set[int]()
    with progress("Checking identities", "moves", len(groups)) as bar:
        for group in groups:
            for step in _steps(block, group, lengths):
                steps.setdefault(step.element, []).append(step)
            still = [i for i in group if not rows.moves[i] and np.sum(steps[i][0].flows) < 1]
            tied.update(_tied(block, np.array(still)) if still else ())
            _check_far_draws(rows, block, group[np.abs(rows.z[group]).max(axis=1) > FAR])
            bar.update()
    for i in range(len(x)):
        if i in steps:
            findings = [_finding(rows, x[i], step) for step in steps[i]]
            kind, check = min(findings, key=lambda finding: finding[1].plain_p_value)
            rows.add(i, kind, check, alone=True, tests=len(KINDS) * len(findings))
        if i not in steps or i in tied or not _spans(chains[i], steps[i]):
            rows.untested.append((i, NO_STEP if i in steps else TOO_COSTLY))
    tested = [(i, step.flows) for i, own in steps.items() for step in own]
    rows.check_pairs(tested, len(tested))


def _lengths(chains: Array) -> tuple[int, int, int]:
    """1; the length that the sampler tends to take; and that of the widest gap. 0 for a repeat."""
    jumps, ordered = np.abs(np.diff(chains)), np.sort(chains, axis=None)
    usual = int(np.median(jumps[jumps > 0])) if jumps.any() else 1
    gap = int(np.diff(ordered[len(ordered) // 200 :][: -len(ordered) // 200]).max(initial=1))
    return 1, usual * (usual > 1), gap * (1 < gap != usual)


def _steps(block: DiscreteBlock, group: Array, lengths: Array) -> Iterator[_Step]:
    for own in lengths[group].T:
        if len(members := group[own > 0]):
            logs = (block.log_ratios(members, way * own[own > 0]).T for way in (1, -1))
            flows = map(Flows, *Flows.of(*logs))
            yield from map(_Step, members.tolist(), own[own > 0].tolist(), flows)


def _tied(block: DiscreteBlock, still: Array) -> list[int]:
    """Of elements that never moved and could not: those held only by other discrete elements.

    They might move together. Any other is held by its data, and is as it should be.
    """
    logs = (block.log_ratios(still, np.full(len(still), way), own_terms=True) for way in (1, -1))
    return still[np.sum(Flows.of(*logs), axis=(0, 1)) >= 1].tolist()


def _spans(chains: Array, steps: list[_Step]) -> bool:
    """Whether the steps carry a flow across each cut that the sampler itself crosses."""
    cuts = np.unique(np.quantile(chains, CUTS, method="lower"))
    below, x, cuts = chains <= cuts[:, None, None], chains.ravel(), cuts[:, None]
    flow = sum(
        ((x <= cuts) & (cuts < x + length)) @ up + ((x - length <= cuts) & (cuts < x)) @ down
        for _, length, (up, down) in steps
    )
    crossings = np.count_nonzero(below[..., 1:] != below[..., :-1], axis=(1, 2))
    # Chains that keep to different sides must be bridged too.
    crossings += below.any(axis=(1, 2)) & ~below.all(axis=(1, 2))
    return bool(np.all(flow >= LEAST_FLOW * crossings))


def _check_far_draws(rows: IdentityRows, block: DiscreteBlock, members: Array) -> None:
    if len(members):
        x = block.coordinates[:, members]
        offsets = x - np.quantile(x, 0.5, axis=0, method="lower")
        # The shares 0.3 / (1 + offset²) sum to less than 1.
        logs = block.log_ratios(members, -offsets) + np.log(0.3 / (1 + offsets.astype(float) ** 2))
        rows.add_far_draws(members, logs.max(axis=0))


def _finding(rows: IdentityRows, x: Array, step: _Step) -> Finding:
    i, length, flows = step
    half = length / rows.unit[i] / 2
    above, below = weights(rows.z[i] + half), weights(rows.z[i] - half)
    # One state that is too common adds to one step what it takes from the next, so signs alternate.
    above[2] = 1 - 2 * (x // length % 2)
    below[2] = -above[2]
    series, sd = flows.series(above, below)
    sd[0] *= 1 - 1e-9  # between two states all three tests are one, which is best called location
    k, check = worst(series, sd, rows.chains, rows.moves[i])
    return KINDS[k], check
