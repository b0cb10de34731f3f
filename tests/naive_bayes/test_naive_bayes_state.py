"""A classifier's saved state: plain, complete, and checked when it is taken on."""

import copy
import pickle

import numpy as np
import pandas as pd
import pytest
from scipy import sparse

import bayesppl as bp
from tests.naive_bayes.test_naive_bayes import KINDS, PRESETS, mixed

pytestmark = pytest.mark.filterwarnings("ignore:Column")

FRAME, Y = mixed(np.random.default_rng(0))
COUNTS = np.random.default_rng(0).poisson(2, (60, 4))
WEIGHTS = np.linspace(0.1, 2, 60)


def pickled(clf):
    return pickle.loads(pickle.dumps(clf))


def is_plain(value):
    if isinstance(value, dict):
        return all(map(is_plain, value.values()))
    if isinstance(value, list | tuple):
        return all(map(is_plain, value))
    return isinstance(value, int | float | str | np.ndarray | None)


@pytest.mark.parametrize(
    ("clf", "x", "y"),
    [
        (bp.NaiveBayes(KINDS), FRAME, Y),
        (bp.NaiveBayes(KINDS), FRAME.assign(height=np.nan, colour=None), Y),
        (bp.NaiveBayes(KINDS, estimate="predictive", gaussian_prior=(0, 1, 2, 3)), FRAME, Y),
        (bp.NaiveBayes({1: "poisson"}), COUNTS, Y),
        (
            bp.NaiveBayes("poisson", alpha=[1, 2, 3, 4]),
            sparse.csr_array(COUNTS),
            np.arange(60) % 20,
        ),
        (bp.GaussianNB(priors={"z": 0.1, "y": 0.2, "x": 0.7}), COUNTS, Y),
        (bp.CategoricalNB(min_categories=12), COUNTS, Y),
        *((getattr(bp, name)(), COUNTS, Y) for name in PRESETS),
    ],
)
def test_a_pickle_answers_and_learns_on_bit_for_bit(clf, x, y):
    back = pickled(clf.fit(x, y, WEIGHTS))
    assert is_plain(clf.__getstate__()) and "attributes" not in clf.__getstate__()
    assert vars(back).keys() == vars(clf).keys() and back.kinds_ == clf.kinds_
    for _ in range(2):
        assert np.array_equal(back.predict_joint_log_proba(x), clf.predict_joint_log_proba(x))
        assert back.exact().log_evidence == clf.exact().log_evidence
        for each in (clf, back):
            each.partial_fit(x[:20], y[:20])


@pytest.mark.parametrize(
    "y",
    [
        np.array([3, 1], "u1"),
        np.array([3, 1], "f4"),
        np.array([3, 1], "M8[ns]"),
        np.array([3, 1], "M8[D]"),
        np.array(["a", "bb"], object),
        pd.Series([(1, 2), (0, 1)]),
        pd.Series([1, "a"]),
        ["a", "bb"],
        [True, False],
    ],
)
def test_classes_keep_their_dtype(y):
    clf = bp.MultinomialNB().fit([[1, 0], [0, 1]], y)
    np.testing.assert_array_equal(pickled(clf).classes_, clf.classes_, strict=True)


def test_parameters_changed_since_the_fit_stay_apart_from_it():
    clf = bp.BernoulliNB().fit(COUNTS, Y).set_params(alpha=9, binarize=2, estimate="nonsense")
    back = pickled(clf)
    assert back.get_params() == clf.get_params()
    back.set_params(estimate="plugin")
    expected = bp.BernoulliNB().fit(COUNTS, Y).predict_proba(COUNTS)
    assert np.array_equal(back.predict_proba(COUNTS), expected)
    with pytest.raises(bp.BayesPPLError, match="another value of binarize"):
        back.partial_fit(COUNTS, Y)


def test_what_was_set_on_the_instance_survives():
    clf = bp.GaussianNB(var_smoothing=0.1)
    clf.owner = "Ada"
    assert vars(pickled(clf)) == vars(clf)
    clf.fit(COUNTS, Y).classes_ = np.array(["X", "Y", "Z"])
    assert list(pickled(clf).predict(COUNTS)) == list(clf.predict(COUNTS))


def test_unknown_extremes_change_no_answer():
    clf = bp.GaussianNB().fit(COUNTS, Y)
    state, back = clf.__getstate__(), object.__new__(bp.GaussianNB)
    state["fitted"]["likelihoods"][0]["extremes"] = None
    back.__setstate__(state)
    for each in (clf, back):
        each.partial_fit(COUNTS, Y)
    assert np.array_equal(pickled(back).predict_proba(COUNTS), clf.predict_proba(COUNTS))


@pytest.mark.parametrize(
    ("place", "key", "damage"),
    [
        ("fitted", "columns", lambda x: x[1:]),
        ("fitted", "classes", lambda x: ["x", "x", "z"]),
        ("fitted", "classes", lambda x: ["xx", "y", "z"]),
        ("fitted", "class_counts", lambda x: 0 * x),
        ("fitted", "class_counts", lambda x: x[1:]),
        ("fitted", "class_prior", lambda x: [0.5, 0.5, 0.5]),
        ("fitted", "likelihoods", lambda x: x[1:]),
        ("fitted", "likelihoods", lambda x: x + x[:1]),
        ("settings", "alpha", lambda x: -1),
        ("settings", "alpha", lambda x: np.ones(7)),
        ("settings", "tokenizer", lambda x: "split"),
        ("gaussian", "kind", lambda x: "normal"),
        ("gaussian", "mean", lambda x: x * np.nan),
        ("gaussian", "squares", lambda x: -x),
        ("gaussian", "extremes", lambda x: x[::-1]),
        ("gaussian", "extremes", lambda x: x * np.nan),
        ("bernoulli", "rows", lambda x: x[:1]),
        ("bernoulli", "counts", lambda x: x + 100),
        ("text", "columns", lambda x: [*x, "height"]),
        ("poisson", "counts", lambda x: x * np.inf),
        ("multinomial", "counts", lambda x: x.T),
        ("categorical", "categories", lambda x: [x[0][1:]]),
        ("categorical", "categories", lambda x: [x[0][:1], x[0][1:]]),
        ("text", "vocabulary", lambda x: x[:1] * len(x)),
    ],
)
def test_a_damaged_state_is_refused(place, key, damage):
    state = copy.deepcopy(bp.NaiveBayes(KINDS).fit(FRAME, Y).__getstate__())
    fitted = state["fitted"]
    places = {**state, **fitted, **{x["kind"]: x for x in fitted["likelihoods"]}}
    places[place][key] = damage(places[place][key])
    with pytest.raises(bp.BayesPPLError):
        object.__new__(bp.NaiveBayes).__setstate__(state)
