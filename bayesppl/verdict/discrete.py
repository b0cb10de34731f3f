"""Running the checks on discrete variables."""

from collections.abc import Mapping

import numpy as np

from bayesppl.core.inputs import Array
from bayesppl.core.names import element_name
from bayesppl.distributions.discrete import Discrete
from bayesppl.distributions.parts import Draws, Joint
from bayesppl.verdict import checks
from bayesppl.verdict.check_table import MOST_TENTATIVE_RHAT, CheckTable, chunks, flat, has_mixed
from bayesppl.verdict.diagnostics import split_rhat
from bayesppl.verdict.statistic import Statistic

LEAST_MONTE_CARLO_ERROR = 1e-3  # in standard deviations. Quadrature's is smaller


def check_variable(table: CheckTable, name: str, dist: Discrete, draws: Array) -> Array:
    """Adds a row for each state. Returns the draws as positions, -1 where they are no state."""
    codes, series = dist.state_codes, flat(draws)
    order = np.argsort(codes)
    positions = np.empty(series.shape, dtype=np.min_scalar_type(-len(codes)))
    for element, label in enumerate(dist.names(name)):
        nearest = order[np.searchsorted(codes[order], series[element]).clip(max=len(codes) - 1)]
        x = positions[element] = np.where(codes[nearest] == series[element], nearest, -1)
        if strays := int((x < 0).sum()):
            detail = (
                f"{strays:,} draws, such as {series[element][x < 0][0]}, stand for no state; "
                f"the states are numbered {codes.min()} to {codes.max()}"
            )
            table.add_impossible(label, detail)
        elif _check_states(table, label, dist.take(element), x):
            table.mixed.add((name, element))
        table.tested.add((name, element))
    return positions


def _check_states(table: CheckTable, label: str, dist: Discrete, x: Array) -> bool:
    """Adds a row for each state of one element. Returns whether its chains have mixed."""
    pieces, r_hats = [], []
    # A probability by Monte Carlo may be far off if it is small, and 0 though it is possible.
    reference_draws = dist.error**-2 if dist.error > LEAST_MONTE_CARLO_ERROR else 0
    for states in chunks(len(dist.states), x.size):
        inside = x == states[:, None, None]
        pieces.append(checks.state(inside, dist.probs[states], dist.error, reference_draws))
        r_hats.append(split_rhat(inside))
    check = checks.Check(*map(np.concatenate, zip(*pieces, strict=True)))
    r_hat, varies = np.concatenate(r_hats), (check.sampled > 0) & (check.sampled < 1)
    mixed = bool(np.all(has_mixed(check.ess, np.where(varies, r_hat, 1))))
    stuck = f"never left state {dist.states[x[0, 0]]}" if not varies.any() else ""
    if stuck:  # a constant chain has a perfect ESS, and tells nothing of how often it should move
        check = check._replace(p_value=1.0)
    table.add(
        [label] * len(dist.states),
        Statistic.STATE,
        check,
        statistic=[Statistic.STATE.label(state) for state in dist.states],
        r_hat=r_hat,
        trusted=mixed,
        tentative=r_hat <= MOST_TENTATIVE_RHAT,
        # Markov's inequality, with room for the error of a probability found by integration.
        bound=(dist.probs + (20 / reference_draws if reference_draws else 1e-9))
        / np.maximum(check.sampled, 1e-300),
        impossible=(dist.probs == 0) & (check.sampled > 0) & (not reference_draws),
        detail=stuck,
    )
    return mixed


def check_joint(
    table: CheckTable, joint: Joint, dists: Mapping[str, Discrete], positions: Draws
) -> None:
    """Adds one row, for the worst of the joint states. `positions` are `check_variable`'s."""
    members = [positions[name][i] for name, i in joint.elements]
    if any(x.min() < 0 for x in members):
        return
    cells, exact = np.ravel_multi_index(members, joint.probs.shape), joint.probs.ravel()
    sampled = np.bincount(cells.ravel(), minlength=exact.size) / cells.size
    # A cell that would pass with independent draws passes at any ESS, so needs none computed.
    live = np.flatnonzero((sampled > 0) | (exact * cells.size > 0.1))
    screen = checks.binomial(exact[live], sampled[live], cells.size)
    suspects = live[(screen < table.alpha) | (np.arange(len(live)) == screen.argmin())]
    tested = []
    for some in chunks(len(suspects), cells.size):
        check = checks.state(cells == suspects[some, None, None], exact[suspects[some]])
        check = check if np.ptp(cells) else check._replace(p_value=1.0)
        tested += [(cell, check.take(i)) for i, cell in enumerate(suspects[some])]
    cell, worst = min(tested, key=lambda x: (x[1].exact > 0, x[1].p_value, x[1].plain_p_value))
    labels, states, index = [], [], np.unravel_index(cell, joint.probs.shape)
    for (name, element), state in zip(joint.elements, index, strict=True):
        dist = dists[name]
        labels.append(element_name(name, np.unravel_index(element, dist.shape), dist.coords))
        states.append(str(dist.states[state]))
    table.add(
        [" with ".join(labels)],
        Statistic.JOINT_STATE,
        worst,
        statistic=Statistic.JOINT_STATE.label(", ".join(states)),
        trusted=table.mixed.issuperset(joint.elements),
        impossible=not worst.exact > 0,
        tests=np.count_nonzero(exact),
    )
