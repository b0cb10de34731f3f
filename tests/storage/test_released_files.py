"""What users stored with an earlier release still opens and works. See stored/write.py."""

import math
import pickle
from fractions import Fraction
from pathlib import Path

import joblib
import numpy as np
import pandas as pd
import pytest
from pytest import approx
from scipy import integrate, special, stats
from sklearn import naive_bayes

import bayesppl as bp
from tests.stored.subclasses import NamedCoin, Shifted

STORED = Path(__file__).parents[1] / "stored" / "0.1.0"
FORMAT_1 = STORED.with_name("format-1")
MODELS = [
    *(
        "net",
        "noisy",
        "learned",
        "mean_net",
        "beta_binomial",
        "gamma_poisson",
        "dirichlet",
        "normal",
    ),
    *(
        "normal_groups",
        "hierarchical",
        "hierarchical_solved",
        "comparison",
        "comparison_summarised",
    ),
    *("segments", "mixed", "preset", "gaussian", "bernoulli", "codes", "poisson"),
]


def pickle_in(folder, name):
    (path,) = (x for x in folder.glob(f"{name}.*") if x.suffix in (".pkl", ".joblib"))
    return path


OPENERS = {
    "0.1.0": lambda name: bp.upgrade_pickle(pickle_in(STORED, name)),
    "pickle-1": lambda name: joblib.load(pickle_in(FORMAT_1, name)),
    "saved-1": lambda name: bp.load(FORMAT_1 / f"{name}.bp"),
}


@pytest.fixture(params=OPENERS)
def load(request):
    """Each format holds the same models, so is held to the same answers."""
    return OPENERS[request.param]


@pytest.fixture(params=["0.1.0", "pickle-1"])
def unpickle(request):
    return OPENERS[request.param]


def as_chains(draws):
    return {name: x.reshape(4, -1, *x.shape[1:]) for name, x in draws.items()}


@pytest.mark.parametrize("name", MODELS)
def test_a_stored_model_prints_and_can_be_stored_again(load, name, tmp_path):
    stored = load(name)
    assert repr(pickle.loads(pickle.dumps(stored))) == repr(stored)
    assert repr(bp.load(stored.save(tmp_path / "model.bp"))) == repr(stored)
    assert "Posterior by" in str(stored.exact())


@pytest.mark.parametrize(
    "name",
    [
        "net",
        "learned",
        "beta_binomial",
        "gamma_poisson",
        "dirichlet",
        "normal",
        "hierarchical_solved",
        "comparison_summarised",
    ],
)
def test_a_pickled_model_builds_for_pymc_and_judges_draws(name):
    model = OPENERS["0.1.0"](name)
    assert model.to_pymc().free_RVs
    draws = as_chains(model.exact().draw(4000, random_seed=0))
    assert model.validate(draws).verdict == "agree"
    stuck = {name: np.sort(x, axis=1)[:, :250].repeat(4, axis=1) for name, x in draws.items()}
    assert model.validate(stuck).verdict != "agree"


def test_a_net_keeps_its_finding_likelihood_and_intervention(load):
    case = load("net")
    rain, none = 0.2 * 0.95 * (0.9 * 0.8 + 0.1 * 0.2), 0.8 * 0.7 * (0.3 * 0.8 + 0.7 * 0.2)
    assert case.evidence == {"hose": "on", "lawn": "wet"}
    assert case.exact()["rain"].prob("yes") == approx(rain / (rain + none))
    assert case.exact().evidence == approx(rain + none)
    rain, none = 0.2 * 0.95 * 0.1, 0.8 * 0.7 * 0.7
    assert case.given(roof="dry").probability(rain="yes") == approx(rain / (rain + none))
    assert "hose" in case.to_svg()


def test_a_learned_net_keeps_its_rows_with_missing_values(load):
    learned = load("learned")
    assert learned.rows == 5
    # The unknown disease is "y" with odds 3/4 to 1/2, by the complete rows' chances of the test.
    expected = 0.6 * 4 / 5 + 0.4 * 3 / 4
    assert learned.exact()["test"]["y", "y"].mean() == approx(expected)
    assert learned.query({"test": "y"}, {"disease": "y"}).mean() == approx(expected, abs=0.012)
    assert learned.mean_net().given(disease="y").probability(test="y") == approx(expected)
    more = learned.update({"disease": ["n"], "test": [None]})
    ill, well = 3 / 7 * 3 / 4, 4 / 7 * 1 / 2
    expected = (ill * 4 / 5 + well * 3 / 4) / (ill + well)
    assert more.exact()["test"]["y", "y"].mean() == approx(expected)


def test_a_beta_binomial_keeps_its_prior_and_updates(load):
    coin = load("beta_binomial")
    assert repr(coin.exact()["theta"]) == "Beta(11, 9)"
    assert coin.exact().evidence == approx(stats.betabinom(15, 2, 3).pmf(9))
    assert coin.update(1, 1).predictive(7).mean() == approx(7 * 12 / 21)
    assert coin.plot_updates().axes


def test_the_other_conjugate_models_answer_and_update(load):
    events = load("gamma_poisson")
    assert events.exact()["rate"].mean() == approx([5 / 3, 9 / 6])
    assert events.update({"c": 4}, {"c": 1.0}).exact()["rate"]["c"].mean() == approx(3)
    shares = load("dirichlet")
    assert shares.exact().evidence == approx(1 / math.comb(10, 2))
    assert shares.update({"green": 1}).exact()["theta"].mean() == approx([4 / 12, 2 / 12, 6 / 12])
    values = load("normal")
    assert values.exact()["variance"].mean() == approx((3 + (41 - 9**2 / 4) / 2) / 2.5)
    assert values.update([11.0]).predictive().mean() == approx(4)


def pooled_means(successes, trials):
    """On a plain grid over the population mean and the log sd between groups."""
    mean = special.expit(np.linspace(-9, 6, 301))[:, None, None]
    z = np.linspace(-6, 6, 121)[:, None]
    total = 1 / (mean * (1 - mean) * (0.3 * np.exp(1.2 * z)) ** 2)
    chances = stats.betabinom(trials, mean * total, (1 - mean) * total).pmf(successes)
    weights = chances.prod(axis=-1, keepdims=True) * mean * (1 - mean) * stats.norm.pdf(z)
    return (weights * (mean * total + successes) / (total + trials)).sum((0, 1)) / weights.sum()


@pytest.mark.parametrize("name", ["hierarchical", "hierarchical_solved"])
def test_a_hierarchical_model_answers_and_updates(load, name):
    pooled = load(name)
    assert pooled.exact()["theta"].mean() == approx(pooled_means([0, 6, 4], [9, 54, 15]), abs=1e-4)
    more = pooled.update({"a": 5}, {"a": 6}).exact()["theta"]
    assert more.mean() == approx(pooled_means([5, 6, 4], [15, 54, 15]), abs=1e-4)


@pytest.mark.parametrize("name", ["comparison", "comparison_summarised"])
def test_a_comparison_answers_and_updates(load, name):
    test, new, old = load(name), stats.beta(4, 3), stats.beta(2, 4)
    ahead = integrate.quad(lambda x: new.pdf(x) * old.cdf(x), 0, 1)[0]
    level = integrate.quad(lambda x: new.pdf(x) * (old.cdf(x + 0.05) - old.cdf(x - 0.05)), 0, 1)[0]
    for prob in (0.95, 0.5):
        found = test.summary(prob).loc["new", ["p_best", "lift", "p_equivalent"]]
        assert list(found) == approx([ahead, 4 / 7 - 1 / 3, level], abs=1e-6)
    more = test.update({"page": ["old"], "orders": [2], "visits": [2]})
    assert list(more.summary()["mean"]) == approx([4 / 7, 1 / 2])
    assert (more.rows_used, more.rows_left_out) == (3, 0)
    assert test.with_prior((2, 2)).summary().loc["old", "mean"] == approx(3 / 8)


def test_a_classifier_of_mixed_columns_predicts_and_learns_on(load):
    fruit = load("mixed")
    kinds = {"size": "gaussian", "ripe": "bernoulli", "colour": "categorical", "note": "text"}
    assert fruit.kinds_ == kinds
    row = pd.DataFrame({"size": [3.5], "ripe": [True], "colour": ["red"], "note": ["Sweet, large"]})
    sizes = stats.norm(2, math.sqrt(2 / 3)).pdf(3.5) / stats.norm(6, 2).pdf(3.5)
    words = Fraction(3 * 1, 10**2) / Fraction(1 * 3, 9**2)
    odds = 3 / 2 * sizes * (3 / 5) / (1 / 4) * (3 / 5) / (1 / 3) * words
    assert fruit.predict_proba(row)[0, 0] == approx(odds / (1 + odds))
    assert "note: sweet" in str(fruit.explain(row))
    assert "text" in repr(fruit)
    assert fruit.predict_interval(row).shape == (1, 6)
    assert fruit.validate(as_chains(fruit.exact().draw(4000, random_seed=0))).verdict == "agree"
    fruit.partial_fit(row, ["melon"])
    assert fruit.exact()["class_share"].mean() == approx([1 / 2, 1 / 2])
    assert fruit.exact()["p_note"]["melon", "sweet"].mean() == approx(2 / 11)


def test_a_preset_classifier_predicts_and_learns_on(load):
    words = load("preset")
    assert words.predict_proba([[2, 0]])[0] == approx([0.2, 0.8])
    assert np.exp(words.feature_log_prob_[0]) == approx([1 / 3, 2 / 3])
    ham, spam = 2 / 3 * (1 / 2) ** 2, 1 / 3 * (2 / 3) ** 2
    words.partial_fit([[2, 0]], ["ham"])
    assert words.predict_proba([[2, 0]])[0, 0] == approx(ham / (ham + spam))


def test_noisy_and_estimated_nets_answer(load):
    fever = 1 - 0.2 * 0.95
    case = load("noisy").given(fever="yes")
    assert case.probability(flu="yes") == approx(0.1 * fever / (0.1 * fever + 0.9 * 0.05))
    assert case.__getstate__()["memory_limit"] == 1e6
    assert "posterior means" in repr(load("mean_net"))
    assert load("net").interventions == {"hose": "on"}


def test_segments_and_groups_are_kept(load):
    test = load("segments")
    assert list(test.summary()["mean"]) == approx([3 / 7, 3 / 6] * 2)
    assert (test.rows_used, test.rows_left_out) == (6, 2) and "failures: 'go'" in str(test)
    more = test.update({"os": ["c", "c"], "page": ["x", "y"], "did": ["buy", "go"]})
    assert list(more.summary()["mean"])[4:] == approx([3 / 6, 2 / 6])
    assert load("normal_groups").update({"a": [5.0]}).exact()["mean"].mean() == approx([3, 5])


X, Y = np.array([[0, 2], [1, 4], [1, 0], [3, 1], [2, 1]]), [0, 0, 1, 1, 1]
REFERENCES = {
    "gaussian": naive_bayes.GaussianNB(priors=[0.3, 0.7]),
    "bernoulli": naive_bayes.BernoulliNB(binarize=1),
    "codes": naive_bayes.CategoricalNB(min_categories=5),
}


@pytest.mark.parametrize("name", REFERENCES)
def test_each_preset_equals_scikit_learns(load, name):
    ours, theirs = load(name), REFERENCES[name].fit(X, Y)
    assert ours.predict_proba(X) == approx(theirs.predict_proba(X), abs=1e-6)
    ours, theirs = (model.partial_fit([[4, 3]], [0]) for model in (ours, theirs))
    assert ours.predict_proba(X) == approx(theirs.predict_proba(X), abs=1e-6)
    assert ours.fit(X, Y).predict_proba(X) == approx(theirs.fit(X, Y).predict_proba(X), abs=1e-6)


def test_poisson_columns_keep_their_counts(load):
    # The prior is worth 2 events, at the rate (all events + 1) / (all rows + 1).
    sums, rows = np.array([[1, 6], [6, 2]]), np.array([[2], [3]])
    expected = (sums + 2) / (rows + 2 * 6 / (sums.sum(axis=0) + 1))
    assert load("poisson").exact()["rate"].mean() == approx(expected)


@pytest.mark.filterwarnings("ignore:Trying to unpickle estimator")
def test_models_within_other_things_come_back(unpickle):
    stored = unpickle("nested")
    search, (mixed, gaussian), (coin, same_coin) = stored.values()
    alpha = search.best_params_["multinomialnb__alpha"]
    spam, ham = (3 + alpha) / (4 + 5 * alpha), alpha / (5 + 5 * alpha)
    assert search.predict_proba(["buy"])[0, 1] == approx(spam / (spam + ham))
    assert mixed.get_params() == bp.NaiveBayes({"note": "text"}, alpha=0.5).get_params()
    assert gaussian.var_smoothing == 0.1 and list(gaussian.fit(X, Y).predict(X)) == Y
    assert coin is same_coin and coin.successes == 8


def test_a_users_subclasses_and_attributes_come_back(unpickle):
    coin, fitted, unfitted, noted = unpickle("subclasses")
    assert type(coin) is NamedCoin and coin.name == "penny" and coin.update(1, 1).successes == 9
    assert type(fitted) is Shifted and (fitted.rows_seen_, noted.note) == (5, "mine")
    for model, shift in ((fitted, 2), (unfitted.fit(X, Y), 3), (noted, 0)):
        expected = naive_bayes.MultinomialNB().fit(X + shift, Y).predict_proba(X)
        assert model.predict_proba(X) == approx(expected)


@pytest.mark.parametrize("name", ["labels.bif", "labels.xml"])
def test_saved_labels_come_back(name):
    assert "bayesppl_labels" in (STORED / name).read_text(encoding="utf-8")
    net = bp.read_network(STORED / name)
    assert net.states == {"âge (years)": ("< 40", "40, or more"), "dose": (0, 2.5, (1, "b"))}
    assert net.given(dose=2.5).probability({"âge (years)": "< 40"}) == approx(0.5)


def test_saved_draws_of_a_rate_are_judged():
    path = STORED / "beta_binomial.nc"
    assert bp.BetaBinomial(8, 10, prior=(2, 3)).validate(path).verdict == "agree"
    assert bp.BetaBinomial(8, 10, prior=(1, 1)).validate(path).verdict == "disagree"


@pytest.mark.parametrize(("rain", "verdict"), [(0.2, "agree"), (0.4, "disagree")])
def test_saved_draws_of_a_net_are_judged(rain, verdict):
    lawn = [[[0.95, 0.05], [0.8, 0.2]], [[0.7, 0.3], [0.1, 0.9]]]
    net = bp.BayesNet(
        [
            bp.Node("rain", ["yes", "no"], table=[rain, 1 - rain]),
            bp.Node("hose", ["on", "off"], ["rain"], [[0.1, 0.9], [0.5, 0.5]]),
            bp.Node("lawn", ["wet", "dry"], ["rain", "hose"], lawn),
            bp.Node("roof", ["wet", "dry"], ["rain"], [[0.9, 0.1], [0.3, 0.7]]),
        ]
    )
    assert net.given(lawn="wet").validate(STORED / "net.nc").verdict == verdict
