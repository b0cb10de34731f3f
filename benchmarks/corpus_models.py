"""The basis and the verdict for each model of the corpus, and their time against `pm.sample`.

Run: python -m benchmarks.corpus_models CORPUS [NAME…]. Each time is of a first call on that model,
with any compilation. The identities are timed on every model, whether or not it needs them.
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


def reference(model):
    with suppress(bp.NoExactPath):
        return bp.reference(model)


def rows(models):
    ratios = []
    for name, build in models.items():
        model = build()
        peer, idata = timed(lambda m=model: pm.sample(model=m, chains=4, cores=2, **QUIET), 0)
        ours, found = timed(lambda m=model: reference(m), 0)
        check = bp.validate(model, idata)
        with on_basis("identities"):
            seconds, weakest = timed(lambda m=model, x=idata: bp.validate(m, x), 0)
        ratios.append((peer / ours if found else None, peer / seconds))
        cells = [f"{duration(ours)}, {ratio(peer / ours)}" if found else "none"]
        cells += [f"{duration(seconds)}, {ratio(peer / seconds)}", weakest.verdict]
        basis = " and ".join(sorted(set(check.basis.values())))
        yield [name, duration(peer), basis, check.verdict, *cells]
    means = (ratio(gmean([*filter(None, x)])) for x in zip(*ratios, strict=True))
    yield ["**geometric mean**", "", "", "", *means, ""]


def main(corpus, *names):
    models = runpy.run_path(str(Path(corpus) / "pymc_models.py"))["MODELS"]
    header = ["model", "`pm.sample`", "basis", "verdict", "`bp.reference`", "identities", "verdict"]
    show(header, rows({name: models[name] for name in names or models}))


if __name__ == "__main__":
    logging.getLogger("pymc").setLevel(logging.CRITICAL)
    main(*sys.argv[1:])
