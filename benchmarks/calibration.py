"""False alarms and power of the verdict. Run: python -m benchmarks.calibration [SCALE]"""

import sys
from collections import Counter

import numpy as np
from scipy import stats

import bayesppl as bp
from benchmarks.chains import BUGS, COIN, exact_chains, sticky, uniforms, walkers
from benchmarks.timing import show

LOOSE, DEFAULT = 0.05, 1e-3


def rates(count, rhos, hold=0.0):
    def make(rng):
        model = bp.BetaBinomial(rng.integers(0, 9, count), 10)
        u = uniforms(rng, rng.choice(rhos), count)
        return model, sticky(rng, {"theta": model.exact()["theta"].ppf(u)}, hold)

    return make


def held(model, hold):
    return lambda rng: (model, sticky(rng, exact_chains(model, rng), hold))


def sampled(model, **options):
    return lambda rng: (model, model.sample(random_seed=rng, progressbar=False, cores=1, **options))


def short(rho, draws):
    return lambda rng: (COIN, {"theta": stats.beta.ppf(uniforms(rng, rho, draws=draws), 28, 22)})


def interleaved(rng):
    return COIN, {"theta": walkers(rng, 32, 3000).ravel()}


POOLED = bp.HierarchicalBetaBinomial([1, 4, 2, 9, 3], [10, 12, 9, 15, 11])
HEAVY = bp.GaussianNB().fit([[0.0], [1.0], [3.0]], [0, 1, 1])  # Student-t of 3 and 4 df
ASIA = bp.examples.asia().given(dysp="yes")
CORRECT = [
    ("1 rate, autocorrelation −0.3", rates(1, [-0.3]), 1000),
    ("1 rate, independent draws", rates(1, [0]), 1000),
    ("1 rate, autocorrelation 0.5", rates(1, [0.5]), 1000),
    ("1 rate, autocorrelation 0.8", rates(1, [0.8]), 1000),
    ("1 rate, autocorrelation 0.9", rates(1, [0.9]), 300),
    ("1 rate, 70% of proposals refused", rates(1, [0], 0.7), 1000),
    ("1 rate, 4 × 50 independent draws", short(0, 50), 1000),
    ("1 rate, 4 × 100 draws, autocorrelation 0.99", short(0.99, 100), 1000),
    ("1 rate, 32 interleaved walkers", interleaved, 200),
    ("30 rates, autocorrelation −0.3 to 0.7", rates(30, [-0.3, 0, 0.5, 0.7]), 300),
    ("300 rates, the same", rates(300, [-0.3, 0, 0.5, 0.7]), 40),
    ("3,000 rates, the same", rates(3000, [-0.3, 0, 0.5, 0.7]), 8),
    ("heavy tails, 6 quantities, 50% refused", held(HEAVY, 0.5), 600),
    ("5 pooled rates by quadrature, 50% refused", held(POOLED, 0.5), 500),
    ("ASIA, independent draws", held(ASIA, 0), 1000),
    ("ASIA, 60% refused", held(ASIA, 0.6), 1000),
    ("NUTS, 1 rate", sampled(bp.BetaBinomial(2, 10)), 500),
    ("NUTS, Naive Bayes, 8 quantities", sampled(bp.examples.spam()), 150),
]


def share(hits, runs):
    low, high = stats.binomtest(hits, runs).proportion_ci()
    return f"{hits} ({low:.2%} to {high:.2%})"


def main(scale=1.0):
    rng, rows, total = np.random.default_rng(0), [], Counter()
    for name, make, runs in CORRECT:
        counts = Counter(runs=max(int(runs * scale), 1))
        for _ in range(counts["runs"]):
            model, draws = make(rng)
            check = model.validate(draws, alpha=LOOSE)
            if check.verdict == "disagree":  # which it must be, to disagree at a stricter level
                counts["loose"] += 1
                check = model.validate(draws, alpha=DEFAULT)
            elif check.verdict == "inconclusive":
                check = model.validate(draws, alpha=DEFAULT)
            counts[check.verdict] += 1
        total += counts
        rows.append((name, counts))
    show(
        ["correct sampler", "runs", "false alarms at 0.1%", "at 5%", "inconclusive"],
        [
            [
                name,
                f"{n['runs']:,}",
                share(n["disagree"], n["runs"]),
                share(n["loose"], n["runs"]),
                f"{n['inconclusive'] / n['runs']:.1%}",
            ]
            for name, n in [*rows, ("**all**", total)]
        ],
    )
    runs, rows = max(int(200 * scale), 1), []
    for name, make in BUGS.items():
        counts = Counter(model.validate(x).verdict for model, x in (make(rng) for _ in range(runs)))
        rows.append(
            [name, *(f"{counts[v] / runs:.1%}" for v in ("disagree", "inconclusive", "agree"))]
        )
    show([f"planted bug, {runs} runs", "disagree", "inconclusive", "agree"], rows)


if __name__ == "__main__":
    main(*map(float, sys.argv[1:]))
