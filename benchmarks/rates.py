"""HDIs, pooling and the command line. Run: python -m benchmarks.rates CORPUS"""

import json
import sys
import tempfile
from pathlib import Path

import duckdb
import numpy as np
import pandas as pd
from scipy import optimize, special

import bayesppl as bp
from bayesppl.verdict.check_table import flat
from bayesppl.verdict.diagnostics import ess
from benchmarks.timing import duration, fresh_process, megabytes, peak_memory, ratio, show, timed
from tests.support import QUIET


def minimised(a, b):
    def width(below):
        return special.betaincinv(a, b, below + 0.95) - special.betaincinv(a, b, below)

    below = optimize.minimize_scalar(width, bounds=(0, 0.05), options={"xatol": 1e-9}).x
    return special.betaincinv(a, b, [below, below + 0.95])


def hdis():
    rng = np.random.default_rng(0)
    for most in (100, 10**6):
        trials = rng.integers(most // 10, most, 10**6)
        successes = rng.binomial(trials, rng.beta(2, 8, 10**6))

        def ours(successes=successes, trials=trials):
            return bp.BetaBinomial(successes, trials).exact()["theta"].hdi()

        seconds, ends = timed(ours)
        shapes = np.c_[successes + 1, trials - successes + 1][:2000]
        peer, expected = timed(lambda shapes=shapes: [minimised(*pair) for pair in shapes])
        np.testing.assert_allclose(np.transpose(ends)[:2000], expected, atol=1e-6)
        job = f"a million HDIs, up to {most:,} trials, against SciPy's minimiser"
        yield job, seconds, peer * 500, megabytes(peak_memory(ours))


def pooling(corpus):
    def read(name):
        return pd.read_csv(corpus / "tables" / name, comment="#")

    counties = read("kidney_cancer_counties.csv.gz")
    tables = {
        "12 hospitals": read("surgical_mortality.csv").T.to_numpy(),
        "71 rat experiments": read("rat_tumors.csv").T.to_numpy(),
        "3,110 counties": (counties["dc"].to_numpy(), counties["pop"].to_numpy()),
    }
    for name, counts in tables.items():
        model = bp.HierarchicalBetaBinomial(*counts)

        def ours(counts=counts):
            return bp.HierarchicalBetaBinomial(*counts).exact().summary()

        model.sample(5, tune=5, **QUIET)  # compiles
        idata = model.sample(**QUIET)
        worst = min(ess(flat(x.values)).min() for x in idata["posterior"].values())
        draws = int(1000 * 1000 / worst)
        peer = timed(lambda model=model, draws=draws: model.sample(draws, **QUIET), most=3)[0]
        verdict = model.validate(idata).verdict
        job = f"pooling {name}, against NUTS to ESS 1,000 (verdict: {verdict})"
        yield job, timed(ours)[0], peer, megabytes(peak_memory(ours))


def command_line():
    with tempfile.TemporaryDirectory() as folder:
        path = f"{folder}/visits.csv"
        columns = "i AS visitor, 'arm_' || i % 3 AS arm, hash(i) % 200 AS rounds, "
        columns += "hash(i + 1) % 5 = 0 AS won"
        duckdb.sql(f"COPY (SELECT {columns} FROM range(20000000) t(i)) TO '{path}'")
        arguments = ["compare", path, "--arm=arm", "--outcome=won", "--json"]
        ours = f"from bayesppl.cli import app; app({arguments}, standalone_mode=False)"
        peer = (
            f"import pandas; print(pandas.read_csv('{path}').groupby('arm')['won'].sum().tolist())"
        )
        ours, peer = (min(fresh_process(code) for _ in range(2)) for code in (ours, peer))
    assert [row["successes"] for row in json.loads(ours[2])["table"]] == json.loads(peer[2])
    memory = f"{megabytes(ours[1])} against {megabytes(peer[1])}"
    yield "`compare` on 20 million rows, against `read_csv` and `groupby`", ours[0], peer[0], memory


if __name__ == "__main__":
    jobs = (job for some in (hdis(), pooling(Path(sys.argv[1])), command_line()) for job in some)
    rows = (
        [job, duration(ours), duration(peer), ratio(peer / ours), memory]
        for job, ours, peer, memory in jobs
    )
    show(["job", "bayesppl", "peer", "ratio", "peak memory"], rows)
