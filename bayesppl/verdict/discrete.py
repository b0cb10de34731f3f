"""Running the checks on discrete variables."""

from collections.abc import Mapping

import numpy as np

from bayesppl.core.inputs import Array, element_name
from bayesppl.distributions.base import Discrete
from bayesppl.distributions.parts import Draws, Joint
from bayesppl.verdict import checks
from bayesppl.verdict.diagnostics import split_rhat
from bayesppl.verdict.ledger import MOST_TENTATIVE_RHAT, Ledger, chunks, flat, mixes


def check_variable(ledger: Ledger, name: str, dist: Discrete, draws: Array) -> Array:
    """Adds a row for each state. Returns the draws as positions, -1 where they are no state."""
    codes = np.array(dist.codes or range(len(dist.states)))
    order, series = np.argsort(codes), flat(draws)
    positions = np.empty(series.shape, dtype=np.min_scalar_type(-len(codes)))
    for element, label in enumerate(dist.names(name)):
        nearest = order[np.searchsorted(codes[order], series[element]).clip(max=len(codes) - 1)]
        x = positions[element] = np.where(codes[nearest] == series[element], nearest, -1)
        if strays := int((x < 0).sum()):
            detail = (
                f"{strays:,} draws, such as {series[element][x < 0][0]}, stand for no state; "
                f"the states are numbered {codes.min()} to {codes.max()}"
            )
            ledger.add_impossible(label, detail)
        elif _check_states(ledger, label, dist.take(element), x):
            ledger.mixed.add((name, element))
        ledger.tested.add((name, element))
    return positions


def _check_states(ledger: Ledger, label: str, dist: Discrete, x: Array) -> bool:
    found, r_hats = [], []
    for states in chunks(len(dist.states), x.size):
        inside = x == states[:, None, None]
        found.append(checks.state(inside, dist.probs[states], dist.error))
        r_hats.append(split_rhat(inside))
    check = checks.Check(*map(np.concatenate, zip(*found, strict=True)))
    r_hat, varies = np.concatenate(r_hats), (check.sampled > 0) & (check.sampled < 1)
    mixed = bool(np.all(mixes(check.ess, np.where(varies, r_hat, 1))))
    impossible = (dist.probs == 0) & (check.sampled > 0)
    stuck = f"never left state {dist.states[x[0, 0]]}" if not varies.any() else ""
    if stuck:  # a constant chain has a perfect ESS, and tells nothing of how often it should move
        check = check._replace(p_value=np.ones(len(r_hat)))
    ledger.add(
        [label] * len(dist.states),
        check,
        statistic=[f"P({state})" for state in dist.states],
        r_hat=r_hat,
        trusted=mixed,
        tentative=r_hat <= MOST_TENTATIVE_RHAT,
        # Markov's inequality, with room for the error of a probability found by integration.
        bound=(dist.probs + 1e-9) / np.maximum(check.sampled, 1e-300),
        impossible=impossible,
        detail=stuck,
    )
    return mixed


def check_joint(
    ledger: Ledger, joint: Joint, dists: Mapping[str, Discrete], positions: Draws
) -> None:
    """Adds one row, for the worst of the joint states."""
    members = [positions[name][i] for name, i in joint.elements]
    if any(x.min() < 0 for x in members):
        return
    cells, exact = np.ravel_multi_index(members, joint.probs.shape), joint.probs.ravel()
    sampled = np.bincount(cells.ravel(), minlength=exact.size) / cells.size
    # A cell that would pass with independent draws passes at any ESS, so needs none computed.
    live = np.flatnonzero((sampled > 0) | (exact * cells.size > 0.1))
    screen = checks.binomial(exact[live], sampled[live], cells.size)
    suspects = live[(screen < ledger.alpha) | (np.arange(len(live)) == screen.argmin())]
    rows = []
    for some in chunks(len(suspects), cells.size):
        check = checks.state(cells == suspects[some, None, None], exact[suspects[some]])
        if np.ptp(cells) == 0:
            check = check._replace(p_value=np.ones(len(some)))
        for i, cell in enumerate(suspects[some]):
            row = checks.Check(*(column[i] for column in check))
            rows.append((exact[cell] > 0, row.p_value, row.plain_p_value, cell, row))
    possible, _, _, cell, row = min(rows, key=lambda entry: entry[:3])
    index = np.unravel_index(cell, joint.probs.shape)
    labels, states = [], []
    for (name, element), state in zip(joint.elements, index, strict=True):
        dist = dists[name]
        place = tuple(map(int, np.unravel_index(element, dist.shape)))
        labels.append(element_name(name, place, dist.coords))
        states.append(str(dist.states[state]))
    ledger.add(
        [" with ".join(labels)],
        row,
        statistic=f"joint P({', '.join(states)})",
        trusted=ledger.mixed.issuperset(joint.elements),
        impossible=not possible,
        tests=np.count_nonzero(exact),
    )
