"""The speed of importing and of validating. Run: python -m benchmarks.verdict"""

import numpy as np
import xarray as xr

import bayesppl as bp
from bayesppl.core.arviz_versions import arviz
from benchmarks.timing import duration, fresh_process, megabytes, peak_memory, ratio, show, timed


def rows():
    hdi = "import bayesppl as bp; bp.BetaBinomial(8, 10).exact()['theta'].hdi()"
    ours, peer = (min(fresh_process(code) for _ in range(5)) for code in (hdi, "import pymc"))
    yield "import and one exact HDI, against `import pymc`", ours[0], peer[0], ours[1], peer[1]
    for count in (1, 3000):
        model = bp.BetaBinomial(np.full(count, 8), 10, prior=(20, 20))
        x = np.random.default_rng(0).beta(28, 22, (4, 1000, count))
        data = xr.Dataset({"theta": (("chain", "draw", "group"), x)})
        calls = (
            lambda m=model, d=data: m.validate(d),
            lambda d=data: arviz.summary(d, round_to="none"),
        )
        (ours, check), (peer, summary) = (timed(call) for call in calls)
        means = check.table.query("statistic == 'mean'")["sampled"]
        assert check.verdict == "agree" and np.allclose(means, summary["mean"])
        job = f"validate {count:,} × 4,000 draws, against `az.summary`"
        yield job, ours, peer, *map(peak_memory, calls)


if __name__ == "__main__":
    show(
        ["job", "bayesppl", "peer", "ratio", "memory", "peer's memory"],
        (
            [job, duration(ours), duration(peer), ratio(peer / ours), *map(megabytes, memory)]
            for job, ours, peer, *memory in rows()
        ),
    )
