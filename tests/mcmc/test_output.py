"""What `sample` returns is what `pm.sample` returns."""

import arviz as az
import numpy as np
import pymc as pm
import pytensor.tensor as pt
import pytest
import xarray as xr

import bayesppl as bp
from bayesppl.core.arviz_versions import group
from tests.support import QUIET


def labelled_model():
    with pm.Model(coords={"day": ["mon", "tue"]}) as model:
        gain = pm.Data("gain", np.array([1.0, 2.0]), dims="day")
        k = pm.DiscreteUniform("k", 0, 100)
        seen = pm.Data("seen", np.array([90.0, 180.0]), dims="day")
        pm.Normal("y", k * gain, pm.Data("noise", 1.0), observed=seen, dims="day")
        pm.Normal("lone", k, 5, observed=90.0)
        pm.Deterministic("bonus", pt.switch(k > 50, 100, 0))
    return model


@pytest.fixture(scope="module")
def gibbs_run():
    model = labelled_model()
    return model, bp.sample(model, 200, **QUIET)


def test_data_groups_are_those_of_pymc(gibbs_run):
    model, idata = gibbs_run
    theirs = pm.to_inference_data(prior={"k": np.zeros((1, 1))}, model=model)
    for name in ("observed_data", "constant_data"):
        xr.testing.assert_equal(group(idata, name), group(theirs, name))


def test_data_groups_are_copies():
    model = labelled_model()
    idata = bp.sample(model, 5, **QUIET)
    for name in ("gain", "seen"):
        model[name].get_value(borrow=True)[:] = 0
    assert idata["constant_data"]["gain"].values.tolist() == [1, 2]
    assert idata["observed_data"]["y"].values.tolist() == [90, 180]


def test_arithmetic_on_draws_does_not_wrap(gibbs_run):
    posterior = gibbs_run[1]["posterior"]
    assert float((2 * posterior["k"]).mean()) == pytest.approx(180, abs=0.2)
    assert (2 * posterior["bonus"] == 200).all()


def test_predictions_come_from_the_posterior():
    rate = bp.BetaBinomial(90, 100)
    idata = rate.sample(**QUIET)
    bp.BetaBinomial(1, 7).sample(**QUIET)  # it shares the compiled model
    assert idata["constant_data"]["theta_trials"] == 100
    found = pm.sample_posterior_predictive(idata, model=rate.to_pymc(), **QUIET)
    mean = found["posterior_predictive"]["theta_observed"].mean()
    assert float(mean) == pytest.approx(100 * 91 / 102, abs=0.5)  # sd 4.3, and an ESS over 1,000


def test_nuts_statistics_have_pymcs_names(tmp_path):
    idata = bp.BetaBinomial(90, 100).sample(100, **QUIET)
    names = {"lp", "tree_depth", "acceptance_rate", "reached_max_treedepth", "diverging", "energy"}
    assert names <= set(idata["sample_stats"].data_vars)
    idata.to_netcdf(tmp_path / "run.nc")
    stored = az.from_netcdf(tmp_path / "run.nc")
    assert (stored["sample_stats"]["lp"] == idata["sample_stats"]["lp"]).all()
