import pickle

import numpy as np
import pandas as pd
import polars as pl
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy import sparse, special, stats
from sklearn import naive_bayes as sk
from sklearn.feature_extraction.text import CountVectorizer
from sklearn.model_selection import GridSearchCV
from sklearn.pipeline import make_pipeline
from sklearn.utils.estimator_checks import parametrize_with_checks

import bayesppl as bp
from benchmarks.chains import exact_chains

PRESETS = ["GaussianNB", "MultinomialNB", "BernoulliNB", "CategoricalNB"]
KINDS = {"calls": "poisson", "note": "text", "a": "multinomial", "b": "multinomial"}


def mixed(rng, size=60, missing=0.15):
    y = rng.choice(["x", "y", "z"], size)
    shift = (y == "x") * 1.0
    frame = pd.DataFrame(
        {
            "height": rng.normal(shift, 1),
            "flag": pd.array(rng.random(size) < 0.3 + 0.4 * shift, dtype="boolean"),
            "colour": rng.choice(["red", "green", "blue"], size),
            "calls": rng.poisson(2 + shift),
            "a": rng.poisson(1 + 2 * shift),
            "b": rng.poisson(2, size),
            "note": [" ".join(rng.choice(["buy", "now", "hello", "dear"], 3)) for _ in y],
        }
    )
    return frame.mask(rng.random(frame.shape) < missing), y


@parametrize_with_checks(
    [bp.NaiveBayes(), bp.NaiveBayes(estimate="predictive"), *(getattr(bp, n)() for n in PRESETS)]
)
def test_scikit_learn_checks(estimator, check):
    check(estimator)


@pytest.mark.parametrize("name", PRESETS)
@given(st.integers(0, 2**32), st.booleans(), st.booleans())
def test_plugin_equals_scikit_learn(name, seed, weighted, other_layout):
    rng = np.random.default_rng(seed)
    y = np.arange(200) % rng.integers(2, 7)
    x = (
        rng.normal(y[:, None] / 3, 1, (200, 5))
        if name == "GaussianNB"
        else rng.poisson(1, (200, 5))
    )
    if other_layout:
        x = sparse.csr_array(x) if name in PRESETS[1:3] else np.asfortranarray(x)
    weights = rng.random(200) if weighted else None
    ours, peer = (getattr(module, name)().fit(x, y, weights) for module in (bp, sk))
    assert ours.predict_proba(x) == pytest.approx(peer.predict_proba(x), abs=1e-6)
    assert ours.predict_joint_log_proba(x) == pytest.approx(
        peer.predict_joint_log_proba(x), abs=1e-5
    )
    for attribute in ("class_prior_", "theta_", "var_", "class_log_prior_", "feature_log_prob_"):
        if hasattr(peer, attribute):
            assert np.hstack(getattr(ours, attribute)) == pytest.approx(
                np.hstack(getattr(peer, attribute))
            )


def test_textbook_cases():
    x, y = [[1, 3], [3, 1]], ["ham", "spam"]
    for estimate, expected in (("plugin", 4 / 5), ("predictive", 10 / 13)):
        assert bp.MultinomialNB(estimate=estimate).fit(x, y).predict_proba([[2, 0]])[
            0, 1
        ] == pytest.approx(expected)
    assert bp.examples.spam().predict_proba([[2, 1, 0]])[0, 1] == pytest.approx(0.9698397738)
    gaussian = bp.GaussianNB().fit([[1], [2], [10], [12]], [0, 0, 1, 1])
    assert list(gaussian.class_prior_) == [0.5, 0.5] and gaussian.predict([[6]]) == [1]


def test_units_offsets_and_other_classes_never_distort_a_variance():
    x, y = np.c_[[0.1, 0.2, 0.3, 0.7, 0.8, 0.9], np.tile([1e6, 3e6, 2e6], 2)], [0, 0, 0, 1, 1, 1]
    assert bp.GaussianNB().fit(x, y).predict_log_proba([[0.8, 2e6]])[0, 0] == pytest.approx(-27)
    wild = np.array([[1e9 + 1], [1e9 + 2], [1e9 + 3], [0], [1e15], [-1e15]])
    assert bp.GaussianNB().fit(wild, y).var_[0, 0] == pytest.approx(2 / 3)


@pytest.mark.parametrize("estimate", ["plugin", "predictive"])
def test_constant_columns_and_lone_rows(estimate):
    clf = bp.GaussianNB(estimate=estimate).fit(
        [[0.1, 1], [0.1, 2], [0.1, 3], [0.1, 9]], list("aaab")
    )
    assert list(clf.predict([[0.1, 2.5], [0.1, 8], [7, 8]])) == list("abb")
    assert clf.predict_proba([[7, 6]]) == pytest.approx(clf.predict_proba([[np.nan, 6]]))


def test_alpha_zero_is_the_limit():
    clf = bp.MultinomialNB(alpha=0).fit([[2, 0], [1, 1]], [0, 1])
    assert clf.predict_proba([[1, 0]])[0] == pytest.approx([2 / 3, 1 / 3])
    assert list(clf.predict_proba([[5000, 1]])[0]) == [0, 1]
    clash = bp.BernoulliNB(alpha=0).fit([[1, 0], [0, 1]], [0, 1])
    assert clash.predict_proba([[1, 1]])[0] == pytest.approx([0.5, 0.5])
    with pytest.raises(bp.BayesPPLError, match="alpha = 0 is not a prior"):
        clf.exact()


def test_an_unseen_category_is_skipped_unless_declared():
    seen, y = ["red", "red", "green"], list("aab")
    for column, expected in (
        (seen, 1 / 3),
        (pd.Categorical(seen, ["red", "green", "blue"]), 5 / 13),
    ):
        clf = bp.CategoricalNB().fit(pd.DataFrame({"colour": column}), y)
        assert clf.predict_proba({"colour": "blue"})[0, 1] == pytest.approx(expected)


def test_predictive_scores_equal_scipy_distributions():
    frame, y = mixed(np.random.default_rng(0), missing=0)
    clf = bp.NaiveBayes(KINDS, estimate="predictive", gaussian_prior=(0, 2, 3, 4))
    clf.fit(frame[["height", "calls", "a", "b", "note"]].assign(note="same"), y)
    scores, rate = [], (len(y) + 1) / (frame["calls"].sum() + 1)
    for label in "xyz":
        own = frame[y == label]
        n, h = len(own), own["height"]
        scale = 4 + (n * h.var(ddof=0) + 2 * n / (2 + n) * h.mean() ** 2) / 2
        spread = np.sqrt(scale / (3 + n / 2) * (1 + 1 / (2 + n)))
        scores.append(
            np.log(n + 1)
            + stats.t.logpdf(0.7, 6 + n, h.sum() / (2 + n), spread)
            + stats.nbinom.logpmf(400, 1 + own["calls"].sum(), (n + rate) / (n + rate + 1))
            + stats.dirichlet_multinomial.logpmf([3, 2], 1 + own[["a", "b"]].sum(), 5)
        )
    row = {"height": 0.7, "calls": 400, "a": 3, "b": 2, "note": None}
    assert clf.predict_log_proba(row)[0] == pytest.approx(special.log_softmax(scores))


@pytest.mark.parametrize("estimate", ["plugin", "predictive"])
def test_an_empty_column_is_a_column_left_out(estimate):
    frame, y = mixed(np.random.default_rng(1))
    full = bp.NaiveBayes(KINDS, estimate=estimate).fit(frame, y)
    assert full.kinds_ == {
        "height": "gaussian",
        "flag": "bernoulli",
        "colour": "categorical",
        **KINDS,
    }
    assert "bernoulli: flag" in repr(full)
    for column in ("height", "flag", "colour", "calls", "note"):
        kinds = {name: kind for name, kind in KINDS.items() if name != column}
        without = bp.NaiveBayes(kinds, estimate=estimate).fit(frame.drop(columns=column), y)
        assert full.predict_proba(frame.assign(**{column: None})) == pytest.approx(
            without.predict_proba(frame)
        )


@given(st.integers(0, 2**32), st.integers(1, 59))
def test_partial_fit_in_any_split_equals_one_fit(seed, cut):
    rng = np.random.default_rng(seed)
    (frame, y), weights = mixed(rng), rng.random(60) + 0.5
    whole, parts = bp.NaiveBayes(KINDS).fit(frame, y, weights), bp.NaiveBayes(KINDS)
    for rows in (slice(cut), slice(cut, None)):
        parts.partial_fit(frame[rows], y[rows], list("xyz"), weights[rows])
    assert parts.predict_proba(frame) == pytest.approx(whole.predict_proba(frame))
    assert parts.exact().log_evidence == pytest.approx(whole.exact().log_evidence)


def test_frames_are_matched_by_name_in_any_library():
    frame, y = mixed(np.random.default_rng(2))
    clf = bp.NaiveBayes(KINDS).fit(frame, y)
    polars = pickle.loads(
        pickle.dumps(bp.NaiveBayes(KINDS).fit(pl.from_pandas(frame), pl.Series(y)))
    )
    assert polars.kinds_ == clf.kinds_
    assert polars.predict_proba(frame.iloc[:, ::-1]) == pytest.approx(clf.predict_proba(frame))
    with pytest.raises(bp.BayesPPLError, match="lacks the columns 'calls'"):
        clf.predict(frame.drop(columns="calls"))


@pytest.mark.parametrize(
    ("change", "label", "message"),
    [
        ({"calls": -1}, "x", "Column 'calls' holds -1 in row 0"),
        ({"height": np.inf}, "x", "Column 'height' holds inf"),
        ({"height": "tall"}, "x", "Column 'height' holds 'tall'"),
        ({}, "w", "Unknown label 'w'"),
        ({}, None, "y is empty or NaN in row 0"),
    ],
)
def test_bad_rows_leave_the_model_unchanged(change, label, message):
    frame, y = mixed(np.random.default_rng(3))
    clf = bp.NaiveBayes(KINDS).fit(frame, y)
    before = clf.predict_proba(frame)
    with pytest.raises(bp.BayesPPLError, match=message):
        clf.partial_fit(frame[:1].assign(**change), [label])
    assert np.array_equal(clf.predict_proba(frame), before)


@pytest.mark.parametrize(
    ("column", "message"),
    [([1.1, 2, "?", 9], "holds '\\?' in row 2"), (pd.date_range("2020", periods=4), "drop it")],
)
def test_a_column_of_no_clear_kind_is_refused(column, message):
    with pytest.raises(bp.BayesPPLError, match=message):
        bp.NaiveBayes().fit({"x": column}, [0, 0, 1, 1])


def test_sparse_input_is_never_densified():
    x = sparse.eye_array(200_000, 1_000_000, format="csr")
    for clf in (bp.MultinomialNB(estimate="predictive"), bp.BernoulliNB()):
        assert clf.fit(x, np.arange(200_000) % 2).score(x, np.arange(200_000) % 2) == 1


def test_text_equals_a_scikit_learn_pipeline_and_grid_search_runs():
    frame, y = mixed(np.random.default_rng(4), missing=0)
    peer = make_pipeline(CountVectorizer(), sk.MultinomialNB()).fit(frame["note"], y)
    new = ["Buy NOW, stranger!", ""]
    ours = bp.NaiveBayes("text").fit(frame[["note"]], y)
    assert ours.predict_proba({"note": new}) == pytest.approx(peer.predict_proba(new))
    grid = {"naivebayes__alpha": [0.1, 1], "naivebayes__estimate": ["plugin", "predictive"]}
    search = GridSearchCV(make_pipeline(bp.NaiveBayes(KINDS)), grid, cv=2, error_score="raise")
    assert search.fit(frame, y).best_score_ > 1 / 3


@pytest.mark.parametrize("estimate", ["plugin", "predictive"])
def test_weights_of_evidence_add_up(estimate):
    frame, y = mixed(np.random.default_rng(5))
    clf = bp.NaiveBayes(KINDS, estimate=estimate).fit(frame, y)
    for row, logs in zip(range(8), clf.predict_log_proba(frame), strict=False):
        assert clf.explain(frame.iloc[row]).log_odds == pytest.approx(np.diff(np.sort(logs))[-1])
    weights = clf.explain(frame[:1], "z", "x")
    assert "z against x" in repr(weights) and weights.plot()._repr_png_()


def test_intervals_match_a_closed_form():
    # With every feature missing, a class's probability is its share: a Beta.
    clf = bp.GaussianNB().fit(np.arange(10.0)[:, None], [0] * 7 + [1] * 3)
    found = clf.predict_interval([[np.nan]], 0.9, draws=40_000)[1].iloc[0]
    assert list(found) == pytest.approx([4 / 12, *bp.Beta(4, 8).hdi(0.9)], abs=0.01)


def test_drawn_probabilities_close_in_on_the_plugin_with_much_data():
    frame, y = mixed(np.random.default_rng(6), size=20_000)
    clf = bp.NaiveBayes(KINDS).fit(frame, y)
    means = clf.predict_interval(frame[:20]).xs("mean", axis=1, level=1)
    assert means.to_numpy() == pytest.approx(clf.predict_proba(frame[:20]), abs=0.003)


def test_validate_checks_class_probabilities():
    frame, y = mixed(np.random.default_rng(7))
    clf = bp.NaiveBayes(KINDS).fit(frame, y)
    draws = exact_chains(clf, np.random.default_rng(0))
    check = clf.validate(draws, rows=frame[:3])
    assert check.verdict == "agree" and "class_log_odds[2, z]" in set(check.table["quantity"])
    wrong = {**draws, "mean": draws["mean"][:, :, ::-1]}
    assert clf.validate(wrong, rows=frame[:3], var_names="class_log_odds").verdict == "disagree"


@pytest.mark.slow
def test_penguins(corpus):
    penguins = pd.read_csv(corpus / "tables/penguins.csv")
    x, y = penguins.drop(columns=["species", "year"]), penguins["species"]
    bp.testing.assert_agrees(bp.NaiveBayes().fit(x, y), rows=x[::100])


@pytest.mark.slow
def test_on_a_dask_cluster():
    import dask.array as da
    import dask.dataframe as dd
    from dask.distributed import Client

    frame, y = mixed(np.random.default_rng(8), size=300)
    spread = dd.from_pandas(frame.assign(y=y, row=range(300)), npartitions=5)
    spread = spread[spread["row"] >= 60].drop(columns="row")  # which empties a partition
    x, net = np.random.default_rng(0).normal(size=(300, 4)), bp.examples.asia()
    cases = net.simulate(500, random_seed=1)
    with Client(n_workers=2, threads_per_worker=1, dashboard_address=None, host="127.0.0.1"):
        clf = bp.NaiveBayes(KINDS).fit(spread.drop(columns="y"), spread["y"])
        gaussian = bp.GaussianNB().fit(da.from_array(x, (70, 2)), da.from_array(y, 70))
        learned = net.fit(dd.from_pandas(cases, npartitions=3))
    local = bp.NaiveBayes(KINDS).fit(frame[60:], y[60:])
    assert clf.predict_proba(frame) == pytest.approx(local.predict_proba(frame))
    assert gaussian.var_ == pytest.approx(bp.GaussianNB().fit(x, y).var_)
    assert learned.exact().summary().equals(net.fit(cases).exact().summary())
