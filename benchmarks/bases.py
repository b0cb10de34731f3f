"""False alarms and power on each basis. Run: python -m benchmarks.bases [SCALE]"""

import sys
from collections import Counter
from functools import partial

import numpy as np

import bayesppl as bp
from benchmarks import targets
from benchmarks.chains import sticky
from benchmarks.targets import on_basis
from benchmarks.timing import show

EXACT, BOTH = ("exact",), ("importance sampling", "identities")


def _sticky(rng):
    model, draws = targets.correlated(rng)
    return model, sticky(rng, draws, 0.6)


# The draws, the number of runs and the bases.
RIGHT = {
    "a walk of 20 under a scale": (targets.walk, 60, EXACT),
    "a walk of 3,000 under a scale": (partial(targets.walk, size=3000), 2, EXACT),
    "10 separate elements under a scale": (targets.elements, 40, EXACT),
    "a simplex": (targets.simplex, 60, EXACT),
    "an unbounded count": (partial(targets.counts, size=1), 100, EXACT),
    "5 predicted counts": (targets.predictions, 100, EXACT),
    "1 skewed rate": (partial(targets.rates, size=1), 100, BOTH),
    "5 correlated Normals": (targets.correlated, 100, BOTH),
    "the same, 60% refused": (_sticky, 100, BOTH),
    "20 correlated Normals": (partial(targets.correlated, size=20), 20, BOTH),
    "2 Cauchys": (targets.cauchy, 40, BOTH),
    "4 Gammas of shape 0.05": (targets.tiny_shapes, 40, BOTH),
    "a banana": (targets.banana, 40, BOTH),
    "simplex, order and moving bound": (targets.constrained, 20, BOTH),
    "two modes": (targets.two_modes, 40, BOTH),
    "4 switches, some rare, and 4 Normals": (targets.indicators, 40, BOTH),
    "Neal's funnel": (targets.funnel, 60, BOTH[1:]),
    "4 densities that jump": (targets.steps, 60, BOTH[1:]),
    "10 unbounded counts": (targets.counts, 60, BOTH[1:]),
    "300 correlated Normals": (partial(targets.correlated, size=300), 10, BOTH[1:]),
    "3,000 skewed rates": (partial(targets.rates, size=3000), 2, BOTH[1:]),
}


def outcomes(make, runs, basis):
    """The verdicts at the default alpha, and at 0.05; and the runs that fell to a weaker basis."""
    found = Counter()
    for seed in range(runs):
        model, draws = make(np.random.default_rng([seed, len(basis)]))
        with on_basis(basis):
            check = bp.validate(model, draws, alpha=0.05)
            found["at 5%"] += check.verdict == "disagree"
            if check.verdict not in ("agree", "consistent"):  # or else it passes at any lower alpha
                check = bp.validate(model, draws)
        found[check.verdict] += 1
        found["fell"] += set(check.basis.values()) != {basis}
    return found


def false_alarms(scale, basis):
    total = Counter()
    for name, (make, runs, bases) in RIGHT.items():
        if basis in bases:
            total += (found := outcomes(make, runs := max(round(runs * scale), 1), basis))
            total["runs"] += runs
            yield [name, runs, *(found[x] for x in ("disagree", "at 5%", "inconclusive", "fell"))]
    yield ["**all**", *(total[x] for x in ("runs", "disagree", "at 5%", "inconclusive", "fell"))]


def power(runs):
    for name, bug in targets.BUGS.items():
        caught = Counter()
        for basis in ("exact", *BOTH):
            with on_basis(basis):
                for seed in range(runs):
                    check = bp.validate(*bug(np.random.default_rng(seed)))
                    assert set(check.basis.values()) == {basis}
                    caught[basis] += check.verdict == "disagree"
        yield [name, *(f"{count / runs:.0%}" for count in caught.values())]


if __name__ == "__main__":
    scale = float(sys.argv[1]) if sys.argv[1:] else 1
    for basis in (*EXACT, *BOTH):
        header = [f"right draws, by {basis}", "runs", "false alarms at 0.1%", "at 5%"]
        show([*header, "inconclusive", "on a weaker basis"], false_alarms(scale, basis))
    runs = max(round(40 * scale), 1)
    show([f"planted bug, {runs} runs", "exact", *BOTH], power(runs))
