"""`bp.exact` against `pm.sample` on the same model. Run: python -m benchmarks.user_models CORPUS

`pm.sample` is timed on its second call, with its compiled code in the disk cache.
"""

import logging
import sys
from pathlib import Path

import numpy as np
import pymc as pm

import bayesppl as bp
from benchmarks.timing import duration, megabytes, peak_memory, ratio, show, timed
from models.bioassay import build as bioassay
from models.eight_schools import build as eight_schools
from tests.support import QUIET, corpus_case
from tests.user_model.test_solving import posteriordb_model


def models(corpus):
    rng = np.random.default_rng(0)
    with pm.Model() as model:
        group = rng.integers(50, size=10_000)
        theta = pm.Beta("theta", 1, 1, shape=50)
        pm.Bernoulli("y", theta[group], observed=rng.random(10_000) < 0.3)
    yield "50 rates, 10,000 rows", model
    with pm.Model() as model:
        x, slopes = rng.normal(size=(5000, 20)), pm.Normal("slopes", shape=20)
        pm.Normal("y", x @ slopes, 1, observed=x[:, 0] + rng.normal(size=5000))
    yield "regression, 5,000 × 20, known noise", model
    yield "the alarm network", corpus_case(corpus, "alarm")[0].to_pymc()
    yield "earnings regression", posteriordb_model(corpus, "earnings-logearn_height")
    yield "eight schools", eight_schools(centred=False)
    yield "bioassay", bioassay()
    with pm.Model() as model:
        before = np.arange(110) < pm.DiscreteUniform("when", 1, 109)
        rate = pm.math.switch(before, pm.Exponential("early", 1), pm.Exponential("late", 1))
        pm.Poisson("y", rate, observed=rng.poisson(np.where(np.arange(110) < 40, 3, 1)))
    yield "change point, 110 years", model
    with pm.Model() as model:
        x, b = rng.normal(size=(200, 2)), pm.Normal("b", 0, 3, shape=3)
        pm.Bernoulli("y", logit_p=b[0] + x @ b[1:], observed=rng.logistic(size=200) < x[:, 0])
    yield "logistic regression, 3 parameters, 200 rows", model


def rows(corpus):
    for name, model in models(corpus):
        ours, posterior = timed(lambda model=model: bp.exact(model), most=3)
        for draws in (5, 1000):
            peer, idata = timed(
                lambda m=model, d=draws: pm.sample(d, tune=d, model=m, chains=4, cores=2, **QUIET),
                0,
            )
        path, verdict = posterior.method.split(" over")[0], bp.validate(model, idata).verdict
        memory = megabytes(peak_memory(lambda model=model: bp.exact(model)))
        yield [name, path, duration(ours), duration(peer), ratio(peer / ours), memory, verdict]


if __name__ == "__main__":
    logging.getLogger("pymc").setLevel(logging.CRITICAL)
    header = ["model", "path", "`bp.exact`", "`pm.sample`", "ratio", "peak memory"]
    show([*header, "verdict on `pm.sample`"], rows(Path(sys.argv[1])))
