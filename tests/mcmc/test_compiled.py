"""A model is compiled once, and then gives the posterior of whatever data it is handed."""

from concurrent.futures import ThreadPoolExecutor

import numpy as np
import nutpie
import pymc as pm
import pytensor.tensor as pt
import pytest
from pymc.model.transform.optimization import freeze_dims_and_data

import bayesppl as bp
from bayesppl.mcmc.compiled import CompiledModel
from bayesppl.mcmc.options import Options
from bayesppl.pymc_graph.building import start_at
from tests.support import QUIET

OPTIONS = Options(seed=1, chains=2, cores=1, progressbar=False)
SEEN = [1.0, 2.0]


@pytest.fixture(scope="module")
def model():
    with pm.Model() as model:
        seen = pm.Data("seen", np.array(SEEN))
        pm.Data("unused", 1.0)
        length = pm.Data("length", np.array(1))
        x = pm.Flat("x", shape=(length,))
        start_at(x, pt.full((length,), seen[0]))
        pm.Potential("y", -((x.sum() - seen) ** 2).sum() / 2)
    return model


@pytest.fixture(scope="module")
def compiled(model):
    return CompiledModel.of(model)


@pytest.fixture
def no_compiling(monkeypatch):
    return lambda: monkeypatch.delattr(nutpie, "compile_pymc_model")


def test_new_data_give_their_own_posterior(compiled, no_compiling):
    no_compiling()
    for version, mean in [
        (compiled.with_data({"seen": [40, 50], "unused": 2}), 45),
        (compiled, 1.5),
    ]:
        x = version.sample(OPTIONS).draws["x"]
        # The posterior is Normal(mean, 1/2), and the ESS is over 400.
        assert x.mean() == pytest.approx(mean, abs=4.5 * np.sqrt(0.5 / 400))
        assert x.std() == pytest.approx(np.sqrt(0.5), rel=4.5 / np.sqrt(2 * 400))


def test_chains_start_near_the_new_data(compiled):
    untuned = Options(seed=1, draws=1, tune=1, chains=1, progressbar=False)
    x = compiled.with_data({"seen": [1e9, 1e9]}).sample(untuned).draws["x"]
    assert np.abs(x - 1e9).max() < 10


def test_threads_do_not_mix_their_data(compiled):
    def draws(level):
        return compiled.with_data({"seen": [level, level]}).sample(OPTIONS).draws["x"]

    with ThreadPoolExecutor(4) as pool:
        together = list(pool.map(draws, range(0, 80, 10)))
    assert np.array_equal(together, [draws(level) for level in range(0, 80, 10)])


def test_the_model_and_its_compilation_do_not_touch_each_other(model, compiled):
    before = compiled.sample(OPTIONS).draws["x"]
    compiled.with_data({"seen": [7, 8]}).sample(OPTIONS)
    assert model["seen"].get_value().tolist() == SEEN
    model.set_data("seen", np.array([70.0, 80.0]))
    assert np.array_equal(compiled.sample(OPTIONS).draws["x"], before)


@pytest.mark.parametrize(
    ("changes", "message"),
    [
        ({"sen": SEEN}, "Unknown pm.Data 'sen'. Did you mean 'seen'"),
        ({"seen": [1, 2, 3]}, r"seen would have the shape \(3,\), .* compiled for \(2,\)"),
        ({"length": 2}, r"x would have the shape \(2,\), .* compiled for \(1,\)"),
        ({"length": 1.5}, "length is 1.5, but must be of the type int"),
        ({"seen": ["a", "b"]}, "seen must hold numbers"),
    ],
)
def test_data_that_do_not_fit_are_refused(compiled, changes, message):
    with pytest.raises(bp.BayesPPLError, match=message):
        compiled.with_data(changes)


def test_our_models_of_one_structure_share_a_compilation(no_compiling):
    bp.examples.coin().sample(5, **QUIET)
    no_compiling()
    theta = bp.BetaBinomial(700, 1000).sample(**QUIET)["posterior"]["theta"]
    assert float(theta.mean()) == pytest.approx(701 / 1002, abs=0.002)  # sd 0.0145, ESS over 1,000


@pytest.mark.slow
def test_data_that_were_frozen():
    with pm.Model() as model:
        pm.Normal("y", pm.Normal("mu") * pm.Data("x", [1.0, 2.0]), observed=[1.0, 2.0])
    idata = bp.sample(freeze_dims_and_data(model), **QUIET)
    assert float(idata["posterior"]["mu"].mean()) == pytest.approx(5 / 6, abs=0.05)
