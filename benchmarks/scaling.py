"""Each feature at a usual size and at ten times that. Run: python -m benchmarks.scaling"""

import tempfile

import numpy as np
import pandas as pd

import bayesppl as bp
from benchmarks.timing import duration, megabytes, peak_memory, show, timed
from tests.support import QUIET, binary

RNG = np.random.default_rng(0)
ASIA = bp.examples.asia()


def chain(size):
    links = [binary(f"x{i + 1}", [f"x{i}"], [0.9, 0.2]) for i in range(size - 1)]
    return bp.BayesNet([binary("x0", [], 0.5), *links]).given({f"x{size - 1}": "yes"})


def counts(size):
    trials = RNG.integers(10, 1000, size)
    return RNG.binomial(trials, RNG.beta(20, 180, size)), trials


def arms(size):
    hits, trials = counts(size)
    return lambda: bp.compare_rates(
        {"arm": range(size), "y": hits, "n": trials}, "arm", successes="y", trials="n"
    ).summary()


def classifier(size):
    x = pd.DataFrame({"a": RNG.normal(size=size), "b": RNG.choice(list("pqrs"), size)})
    return bp.NaiveBayes().fit(x, RNG.integers(3, size=size)), x


def report(model):
    with tempfile.TemporaryDirectory() as folder:
        return bp.report(model, f"{folder}/report.html")


def with_missing_values(size):
    rows = ASIA.simulate(size, random_seed=0)
    return rows.mask(RNG.random(rows.shape) < 0.2)


# A name, the usual size, and from a size the call to time.
JOBS = [
    (
        "`BetaBinomial` summary, groups",
        10_000,
        lambda n: bp.BetaBinomial(*counts(n)).exact().summary,
    ),
    (
        "pooled summary, groups",
        300,
        lambda n: lambda x=counts(n): bp.HierarchicalBetaBinomial(*x).exact().summary(),
    ),
    ("`compare_rates` summary, arms", 10, arms),
    ("`report`, groups", 100, lambda n: lambda x=counts(n): report(bp.BetaBinomial(*x))),
    ("build and all marginals, nodes", 1000, lambda n: lambda: chain(n).exact().marginals()),
    ("`most_probable(10)`, nodes", 1000, lambda n: lambda x=chain(n): x.most_probable(10)),
    ("`rank_tests`, nodes", 1000, lambda n: lambda x=chain(n): x.rank_tests("x0")),
    ("net `validate`, nodes", 100, lambda n: lambda x=chain(n): x.validate(**QUIET)),
    (
        "`bp.exact` on a net's PyMC model, nodes",
        30,
        lambda n: lambda x=chain(n).to_pymc(): bp.exact(x),
    ),
    ("`simulate` ASIA, rows", 100_000, lambda n: lambda: ASIA.given(dysp="yes").simulate(n)),
    ("`fit` ASIA, rows", 100_000, lambda n: lambda x=ASIA.simulate(n): ASIA.fit(x).mean_net()),
    (
        "`query` with 20% missing, rows",
        300,
        lambda n: lambda x=with_missing_values(n): ASIA.fit(x).query({"lung": "yes"}),
    ),
    (
        "`predict_interval`, rows",
        500,
        lambda n: lambda x=classifier(n): x[0].predict_interval(x[1]),
    ),
]


def rows():
    for name, usual, make in JOBS:
        make(usual)()  # compiles
        small, large = make(usual), make(10 * usual)
        times = (duration(timed(call, 0.2)[0]) for call in (small, large))
        yield [
            name,
            f"{usual:,}",
            *times,
            *(megabytes(peak_memory(call)) for call in (small, large)),
        ]


if __name__ == "__main__":
    show(["job", "usual size", "time", "at ten times", "peak memory", "at ten times"], rows())
