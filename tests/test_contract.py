"""What every model promises."""

import pickle
from itertools import product

import arviz as az
import numpy as np
import pandas as pd
import pymc as pm
import pytest
from scipy import special, stats

import bayesppl as bp
from bayesppl.distributions.discrete import Discrete
from tests.oracles import log_dirichlet_multinomial, naive_bayes_evidence
from tests.support import QUIET

RNG = np.random.default_rng(0)
Y = np.repeat(["a", "b"], [7, 4])
MEASURED = pd.DataFrame(RNG.normal([0, 1e6], [1e-3, 50], (11, 2)))
MIXED = pd.DataFrame(
    {
        "flag": RNG.random(11) < 0.3,
        "calls": RNG.poisson(3, 11),
        "colour": RNG.choice(["red", "green", "blue", None], 11),
        "note": RNG.choice(["call me", "me too", ""], 11),
    }
)
STORMS = bp.examples.storm().simulate(12, random_seed=1)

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
    "learned": lambda: bp.examples.storm().fit(STORMS),
    "blanks": lambda: bp.learn_network({"B": "A"}, {"A": [0, None, 1, None], "B": [0, 1, None, 1]}),
    "gaussian": lambda: bp.GaussianNB().fit(MEASURED.to_numpy(), Y),
    "multinomial": lambda: bp.examples.spam(),
    "mixed": lambda: bp.NaiveBayes({"calls": "poisson", "note": "text"}).fit(MIXED, Y),
}

# Some more data for each model.
UPDATES = {
    "coin": lambda model: model.update(1, 4),
    "groups": lambda model: model.update({"c": 1}, {"c": 4}),
    "events": lambda model: model.update([1, 2], 3),
    "shares": lambda model: model.update({"b": 2}),
    "normal": lambda model: model.update([7.0]),
    "pooled": lambda model: model.update([1, 1, 0, 2], 3),
    "arms": lambda model: model.update({"arm": ["a"], "y": [1], "n": [2]}),
    "net": lambda model: model.given(lightning="no"),
    "learned": lambda model: model.update(STORMS[:3]),
    "blanks": lambda model: model.update({"A": [None], "B": [0]}),
    "gaussian": lambda model: model.partial_fit(MEASURED.to_numpy()[::-1], Y),
    "multinomial": lambda model: model.partial_fit([[1, 2, 3]], model.classes_[:1]),
    "mixed": lambda model: model.partial_fit(MIXED[::-1], Y),
}
# The keys of a state that list observations, and so are valid at any length.
OBSERVATIONS = {}


def pooled_evidence(successes, trials):
    """On a grid over the mean and the groups' sd in log odds, which sets α + β."""
    mean = (np.arange(200)[:, None] + 0.5) / 200
    z = np.linspace(-6, 6, 121)
    total = 1 / ((0.3 * np.exp(1.2 * z)) ** 2 * mean * (1 - mean))
    logs = sum(
        stats.betabinom.logpmf(k, n, mean * total, (1 - mean) * total)
        for k, n in zip(successes, trials, strict=True)
    )
    return special.logsumexp(logs + stats.norm.logpdf(z)) + np.log(0.1 / 200)


def evidence_of_rows(rows, parents):
    """Row after row, each two-state value by Laplace's rule of succession."""
    chance = 1.0
    for i, row in enumerate(rows):
        for node, above in parents.items():
            alike = [old[node] for old in rows[:i] if all(old[p] == row[p] for p in above)]
            chance *= (alike.count(row[node]) + 1) / (len(alike) + 2)
    return chance


def evidence_with_missing_values():
    fillings = ([(0, 0), (a, 1), (1, b), (c, 1)] for a, b, c in product((0, 1), repeat=3))
    return np.log(sum(evidence_of_rows(rows, {0: [], 1: [0]}) for rows in fillings))


LOG_EVIDENCE = {
    "coin": lambda: -np.log(11),
    "groups": lambda: stats.betabinom.logpmf([0, 5], [3, 10], 2, 3).sum(),
    "events": lambda: stats.nbinom.logpmf([0, 7], 1, 1e-9 / (1e-9 + np.array([2.5, 1e-3]))).sum(),
    "shares": lambda: stats.dirichlet_multinomial.logpmf([3, 0, 9], [0.5] * 3, 12),
    "normal": lambda: stats.multivariate_t.logpdf(
        [1.2, 0.4, 2.2, 1.9], [5] * 4, (np.eye(4) + 1 / 2) / 3, df=6
    ),
    "pooled": lambda: pooled_evidence([0, 3, 4, 9], [12, 20, 15, 30]),
    "arms": lambda: -np.log(21 * 23),
    "net": lambda: np.log(0.3 * 0.8 + 0.7 * 0.1),
    "learned": lambda: np.log(
        evidence_of_rows(
            STORMS.to_dict("records"),
            {"storm": [], "lightning": ["storm"], "thunder": ["lightning"]},
        )
    ),
    "blanks": evidence_with_missing_values,
    "gaussian": lambda: naive_bayes_evidence(MEASURED, Y, dict.fromkeys(MEASURED, "gaussian")),
    "multinomial": lambda: sum(map(log_dirichlet_multinomial, ([2, 2], [7, 5, 1], [1, 1, 9]))),
    "mixed": lambda: naive_bayes_evidence(
        MIXED, Y, {"flag": "bernoulli", "calls": "poisson", "colour": "categorical", "note": "text"}
    ),
}


@pytest.fixture(scope="module", params=MODELS)
def model(request):
    return MODELS[request.param]()


def test_exact_draws_pass_the_verdict(model):
    draws = model.exact().draw(4000, random_seed=1)
    chains = {name: x.reshape(4, 1000, *x.shape[1:]) for name, x in draws.items()}
    assert model.validate(chains).verdict == "agree"


@pytest.mark.parametrize("name", MODELS)
def test_evidence_equals_an_independent_value(name):
    tolerance = 1e-3 if name == "pooled" else 1e-6  # two quadratures, against closed forms
    found = MODELS[name]().exact().log_evidence
    assert found == pytest.approx(LOG_EVIDENCE[name](), abs=tolerance)


def test_results_print_and_render(model):
    post = model.exact()
    assert post.method in repr(post) and "<table>" in post._repr_html_()
    assert post.summary().attrs["interval"] == "95% HDI"
    assert post.plot()._repr_png_().startswith(b"\x89PNG")


# Compiling is nearly all the cost. Tests in one group run in one process, and share it.
COMPILATION = dict.fromkeys(["coin", "multinomial"], pytest.mark.xdist_group("examples"))
COMPILATION |= dict.fromkeys(["groups", "arms"], pytest.mark.xdist_group("two rates"))
COMPILATION |= dict.fromkeys(
    ["events", "shares", "normal", "pooled", "learned", "gaussian", "mixed"], pytest.mark.slow
)
COMPILED = [pytest.param(name, marks=COMPILATION.get(name, ())) for name in MODELS]


@pytest.mark.parametrize("name", COMPILED)
def test_to_pymc_is_an_ordinary_model(name):
    pm_model = MODELS[name]().to_pymc()
    names = [variable.name for variable in pm_model.free_RVs]
    assert all(name in pm.model_to_graphviz(pm_model).source for name in names)
    prior = pm.sample_prior_predictive(5, model=pm_model, random_seed=1)
    assert set(names) <= set(prior["prior"].data_vars)


@pytest.mark.parametrize("name", COMPILED)
def test_mcmc_agrees_and_repeats(name):
    model = MODELS[name]()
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
    # A learned net gives the evidence of its rows in order, and its PyMC model that of the counts.
    if "quadrature" not in own.method and not hasattr(model, "rows_with_blanks"):
        assert read.log_evidence == pytest.approx(own.log_evidence, abs=1e-5)
    for name, dist in read.items():
        if isinstance(dist, Discrete):
            assert dist.probs == pytest.approx(own[name].probs)
        else:
            assert dist.coords == own[name].coords
            assert dist.cdf(own[name].ppf(0.3)) == pytest.approx(0.3, abs=tolerance)
