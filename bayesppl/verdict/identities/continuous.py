"""Which moves of continuous variables the balance identity is tested on, within a budget."""

from typing import NamedTuple

import numpy as np

from bayesppl.core.inputs import Array
from bayesppl.core.progress import progress
from bayesppl.verdict.identities.balance import KINDS, Finding, Flows, score_series, weights, worst
from bayesppl.verdict.identities.jumps import jumping
from bayesppl.verdict.identities.moves import MOST_WORK, ContinuousBlock
from bayesppl.verdict.identities.paths import Move, Others, Path, Paths
from bayesppl.verdict.identities.rows import FAR, NO_STEP, TOO_COSTLY, IdentityRows
from bayesppl.verdict.statistic import Statistic

FREE_WORK = 5e8  # spent whether or not the scores point anywhere
LEAST_MOVES, ENOUGH_FAULTS = 2, 3
PILOT_DRAWS = 48
SURE = 1e-12  # a p-value that no number of tests would excuse


class _Screening(NamedTuple):
    """What the scores say."""

    checks: dict[Move, Finding]  # the worst of each move's
    required: list[Move]  # those that they cannot judge
    suspects: list[Move]  # the worst first


def _screened(rows: IdentityRows, block: ContinuousBlock, paths: Paths) -> _Screening | None:
    if (gradient := block.gradient()) is None:
        return None
    with np.errstate(all="ignore"):
        lost = ~(np.abs(gradient * rows.unit) < 1e15)
    gradient[lost] = 0
    # Where one element jumps the rest of its variable may too, though no draw showed it.
    names = np.array([name for name, _ in block.elements])
    rough = np.isin(names, names[jumping(block, gradient, rows.unit)])
    gradient, count, checks = (gradient * rows.unit).T.astype(np.float32, order="C"), len(names), {}
    for others, slopes in ((Others.HELD, gradient), (Others.ON_A_LINE, paths.slopes(gradient))):
        for i in range(count):
            series = score_series(rows.z[i], slopes[i])
            k, check = worst(series, series.std(axis=1) + 1e-150, rows.chains, least_z=3)
            checks[Move(i, others)] = KINDS[k], check
    chances = {move: check.p_value for move, (_, check) in checks.items()}
    for i, j in rows.pairs(np.arange(count), gradient, gradient**2):
        series = gradient[[i]] * rows.partners[j]
        chance = worst(series, series.std(axis=1) + 1e-150, rows.chains)[1].p_value
        alone = Move(i, Others.HELD)
        chances[alone] = min(chances[alone], chance * len(rows.partners))
    ranked = sorted(chances, key=chances.__getitem__)
    blind = np.flatnonzero(rough | (lost.mean(axis=0) > 0.01))
    suspects = [move for move in ranked if chances[move] < rows.table.alpha / count]
    required = [Move(int(i), Others.HELD) for i in blind]
    return _Screening({move: checks[move] for move in ranked}, required, suspects)


def check_continuous(rows: IdentityRows, block: ContinuousBlock) -> None:
    """Tests every move if that is cheap, and otherwise those that the scores point to."""
    (count, total), paths = rows.z.shape, Paths(rows)
    every = [Move(i, x) for x in (Others.HELD, Others.ON_A_LINE)[:count] for i in range(count)]
    scales = paths.scales(np.array([name for name, _ in block.elements]))
    free, most = (int(work / (2 * total * block.work)) for work in (FREE_WORK, MOST_WORK))
    screening = _screened(rows, block, paths) if len(every) > max(free, 2 * LEAST_MOVES) else None
    scores, required, suspects = screening or _Screening({}, every, [])
    planned = list(scores)[: max(free, LEAST_MOVES)]
    planned = [*dict.fromkeys([*suspects, *scales, *required, *planned])]
    found, flows, tried = dict[Move, Finding](), list[tuple[int, Flows]](), set[Move]()
    with progress("Checking identities", "moves", len(planned)) as bar:
        for move in planned[: max(most, 2 * LEAST_MOVES)]:
            faults = sum(check.p_value < SURE for _, check in found.values())
            if faults >= ENOUGH_FAULTS and len(found) >= free:
                break
            tried.add(move)
            flow, half = _flows(rows, block, paths.path(move))
            if flow.up.mean() + flow.down.mean() > 0.02:  # or else nearly every step is impossible
                z = rows.z[move.coordinate]
                k, check = worst(*flow.series(weights(z + half), weights(z - half)), rows.chains)
                found[move] = KINDS[k], check
                flows += [(move.coordinate, flow)] if move.others is Others.HELD else []
            bar.update()
    for i in range(count):
        _add_rows(rows, [Move(i, others) for others in reversed(Others)], found, scores)
    for move in required:
        if move.others is Others.HELD and move not in found:
            rows.untested.append((move.coordinate, NO_STEP if move in tried else TOO_COSTLY))
    rows.table.tests_without_rows += len(KINDS) * (len(every) + len(scales))
    rows.check_pairs(flows, count)
    _check_far_draws(rows, block)


def _check_far_draws(rows: IdentityRows, block: ContinuousBlock) -> None:
    """Balance gives each draw a bounded weight, so a few wild ones would pass it.

    With y Normal and q a Cauchy density, p(y, rest) q(z) / (p(z, rest) φ(y)) has mean at most 1.
    """
    farthest, rng = np.abs(rows.z).argmax(axis=1), np.random.default_rng(0)
    z = rows.z[np.arange(len(farthest)), farthest]
    far = np.flatnonzero(np.abs(z) > FAR)
    for at in (far[start : start + 256] for start in range(0, len(far), 256)):
        y, steps = rng.standard_normal(len(at)), np.zeros((len(at), len(z)))
        steps[np.arange(len(at)), at] = (y - z[at]) * rows.unit[at]
        log_q = y**2 / 2 + np.log(2 / np.pi) / 2 - 2 * np.log(np.hypot(1, z[at]))
        rows.add_far_draws(at, block.log_ratios(steps, farthest[at]) + log_q)


def _add_rows(
    rows: IdentityRows, own: list[Move], found: dict[Move, Finding], scores: dict[Move, Finding]
) -> None:
    """Of a coordinate's moves: the worst by balance, and the worst of those left to the score."""
    if tested := [move for move in own if move in found]:
        # Where the others follow it is about the coordinate's own distribution, which says more.
        move = min(tested, key=lambda move: max(found[move][1].p_value, SURE))
        rows.add(move.coordinate, *found[move], alone=move.others is Others.HELD, tests=0)
    if left := [scores[move][1] for move in own if move in scores and move not in found]:
        # A score can leave a doubt, and never disagrees.
        check = min(left, key=lambda check: check.p_value)._replace(p_value=1.0)
        rows.add(own[0].coordinate, Statistic.SCORE, check, tests=0)


def _flows(rows: IdentityRows, block: ContinuousBlock, path: Path) -> tuple[Flows, float]:
    """For a step of about one sd along the path; and half that step, in units of z."""

    def log_ratios(length: float, at: Array) -> Array:
        steps, jacobian = path(length, at)
        return block.log_ratios(steps * rows.unit, at) + jacobian

    every, length, cliffs = np.arange(rows.z.shape[1]), 1.0, 0
    some = every[:: len(every) // PILOT_DRAWS + 1]
    for _ in range(12):
        # For a Normal this is the square of the step in sds. Past a cliff it is infinite.
        bends = -log_ratios(length, some) - log_ratios(-length, some)
        bend = np.quantile(bends, 0.5, method="lower")
        if bend < 2.25 or (cliffs := cliffs + np.isinf(bend)) > 3:
            break
        length /= 4 if np.isinf(bend) else min(np.sqrt(bend), 30)
    return Flows.of(log_ratios(length, every), log_ratios(-length, every)), length / 2
