"""What every model promises."""

import pickle

import arviz as az
import numpy as np
import pymc as pm
import pytest

import bayesppl as bp
from bayesppl.core.law import Discrete
from tests.support import QUIET

RNG = np.random.default_rng(0)
Y = np.repeat(["a", "b"], [7, 4])

MODELS = {
    "coin": lambda: bp.BetaBinomial(2, 10),
    "groups": lambda: bp.BetaBinomial({"a": 0, "b": 5}, {"a": 3, "b": 10}, prior=(2, 3)),
    "events": lambda: bp.GammaPoisson([0, 7], [2.5, 1e-3]),
    "shares": lambda: bp.DirichletMultinomial({"a": 3, "b": 0, "c": 9}, prior=0.5),
    "normal": lambda: bp.NormalInverseGamma([1.2, 0.4, 2.2, 1.9], prior=(5, 2, 3, 1)),
    "pooled": lambda: bp.HierarchicalBetaBinomial([0, 3, 4, 9], [12, 20, 15, 30]),
    "arms": lambda: bp.compare_rates(
        {"arm": ["a", "b"], "y": [3, 7], "n": [20, 22]}, "arm", successes="y", trials="n"
    ),
    "net": lambda: bp.examples.storm().given(thunder="yes"),
    "learned": lambda: bp.examples.storm().fit(bp.examples.storm().simulate(12, random_seed=1)),
    "blanks": lambda: bp.learn_network({"B": "A"}, {"A": [0, None, 1, None], "B": [0, 1, None, 1]}),
    "gaussian": lambda: bp.GaussianNB().fit(RNG.normal([0, 1e6], [1e-3, 50], (11, 2)), Y),
    "multinomial": lambda: bp.examples.spam(),
    "mixed": lambda: bp.NaiveBayes({"calls": "poisson", "note": "text"}).fit(
        {
            "flag": RNG.random(11) < 0.3,
            "calls": RNG.poisson(3, 11),
            "colour": RNG.choice(["red", "green", "blue", None], 11),
            "note": RNG.choice(["call me", "me too", ""], 11),
        },
        Y,
    ),
}


@pytest.fixture(scope="module", params=MODELS)
def model(request):
    return MODELS[request.param]()


def test_exact_draws_pass_the_verdict(model):
    draws = model.exact().draw(4000, random_seed=1)
    chains = {name: x.reshape(4, 1000, *x.shape[1:]) for name, x in draws.items()}
    assert model.validate(chains).verdict == "agree"


def test_results_print_and_render(model):
    post = model.exact()
    assert post.method in repr(post) and "<table>" in post._repr_html_()
    assert post.summary().attrs["interval"] == "95% HDI"
    assert post.plot()._repr_png_().startswith(b"\x89PNG")


def test_to_pymc_is_an_ordinary_model(model):
    pm_model = model.to_pymc()
    names = [variable.name for variable in pm_model.free_RVs]
    assert all(name in pm.model_to_graphviz(pm_model).source for name in names)
    prior = pm.sample_prior_predictive(5, model=pm_model, random_seed=1)
    assert set(names) <= set(prior["prior"].data_vars)


def test_mcmc_agrees_and_repeats(model):
    check = bp.testing.assert_agrees(model)
    assert "Verdict: agree" in repr(check) and "<table>" in check._repr_html_()
    assert check.plot()._repr_png_().startswith(b"\x89PNG")
    assert len(az.summary(check.idata)) > 0
    one, same, other = (
        model.sample(50, **{**QUIET, "random_seed": seed})["posterior"] for seed in (1, 1, 2)
    )
    assert one.equals(same) and not one.equals(other)


def test_pickle(model):
    assert pickle.loads(pickle.dumps(model)).exact().summary().equals(model.exact().summary())


@pytest.mark.parametrize("model", [bp.examples.coin(), bp.examples.asia()])
def test_models_are_immutable(model):
    with pytest.raises(AttributeError, match="cannot be changed"):
        model.trials = 3
    with pytest.raises(ValueError, match="read-only"):
        (model.trials if isinstance(model, bp.BetaBinomial) else model["asia"].table)[...] = 0


def test_reading_the_pymc_model_gives_the_same_answer(model):
    if getattr(model, "rows_with_blanks", 0):
        pytest.skip("tables joined to discrete variables have no path through the graph")
    own, read = model.exact(), bp.exact(model.to_pymc())
    assert not read.unsolved
    tolerance = 2e-3 if "quadrature" in own.method else 1e-6
    for name, law in read.items():
        if isinstance(law, Discrete):
            assert law.probs == pytest.approx(own[name].probs)
        else:
            assert law.coords == own[name].coords
            assert law.cdf(own[name].ppf(0.3)) == pytest.approx(0.3, abs=tolerance)
