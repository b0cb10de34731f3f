"""The basis and the verdict for each model of the corpus, and their time against `pm.sample`.

Run: python -m benchmarks.corpus_models CORPUS [NAME…]. Each time is of a first call on that model,
with any compilation. The identities are timed on every model, whether or not it needs them. Each
reference is then held to a long run with small steps.
"""

import logging
import runpy
import sys
from contextlib import suppress
from pathlib import Path

import pymc as pm
from scipy.stats import gmean

import bayesppl as bp
from benchmarks.targets import on_basis
from benchmarks.timing import duration, ratio, show, timed
from tests.support import QUIET

LONG = 5000  # draws in each of four chains


def reference(model):
    with suppress(bp.NoExactPath):
        return bp.reference(model)


def rows(models):
    ratios = []
    for name, build in models.items():
        model = build()
        peer, idata = timed(lambda m=model: pm.sample(model=m, chains=4, cores=2, **QUIET), 0)
        ours, found = timed(lambda m=model: reference(m), 0)
        with on_basis("identities"):
            seconds, weakest = timed(lambda m=model, x=idata: bp.validate(m, x), 0)
        ratios.append((peer / ours if found else None, peer / seconds))
        cells = ["identities", "none", ""]
        if found:
            long = bp.validate(model, bp.sample(model, LONG, target_accept=0.97, **QUIET))
            basis = " and ".join(sorted(set(long.basis.values())))
            diverged = f", {long.divergences} diverged" * bool(long.divergences)
            cells = [basis, f"{duration(ours)}, {ratio(peer / ours)}", long.verdict + diverged]
        identities = f"{duration(seconds)}, {ratio(peer / seconds)}"
        yield [name, duration(peer), *cells, identities, weakest.verdict]
    first, second = (ratio(gmean([*filter(None, x)])) for x in zip(*ratios, strict=True))
    yield ["**geometric mean**", "", "", first, "", second, ""]


def main(corpus, *names):
    models = runpy.run_path(str(Path(corpus) / "pymc_models.py"))["MODELS"]
    header = [
        "model",
        "`pm.sample`",
        "basis",
        "`bp.reference`",
        "long run",
        "identities",
        "verdict",
    ]
    show(header, rows({name: models[name] for name in names or models}))


if __name__ == "__main__":
    logging.getLogger("pymc").setLevel(logging.CRITICAL)
    main(*sys.argv[1:])
