"""Columns as people have them: each counts rightly, is refused, or is warned of."""

import datetime
import pickle
import tracemalloc
import unicodedata
from contextlib import contextmanager
from decimal import Decimal

import numpy as np
import pandas as pd
import polars as pl
import pytest
from scipy import sparse
from sklearn import naive_bayes as sk
from sklearn.base import clone

import bayesppl as bp
from bayesppl.families.naive_bayes import prediction

pytestmark = pytest.mark.filterwarnings("error:Column")

Y = np.arange(200) % 2
VALUES = np.random.default_rng(0).normal(3.3 * Y)
GAPS = np.arange(200) % 5 == 0
MESSAGES = [f"note {i} is {['good', 'bad'][k]} news" for i, k in enumerate(Y)]


@pytest.mark.parametrize(
    "column",
    [
        pd.Series(np.where(GAPS, -999, VALUES)).replace(-999, pd.NA),
        pd.Series(VALUES, dtype=object).mask(GAPS, None),
        np.where(GAPS, "NA", VALUES.astype(str)),
        [None if gap else Decimal(x) for gap, x in zip(GAPS, VALUES, strict=True)],
        [" " if GAPS[i] else str(x) if i % 3 else x for i, x in enumerate(VALUES.tolist())],
    ],
)
def test_numbers_are_numbers_however_they_are_held(column):
    x, plain = pd.DataFrame({"x": column}), np.where(GAPS, np.nan, VALUES)[:, None]
    expected = bp.GaussianNB().fit(plain, Y).predict_proba(plain)
    assert bp.NaiveBayes().fit(x, Y).predict_proba(x) == pytest.approx(expected)


@pytest.mark.parametrize(
    ("column", "kind"),
    [
        (pd.Series([1, 7, None, 30] * 50, dtype=object), "gaussian"),
        (["1", "2", "3", "2"] * 50, "categorical"),
        ([1, 2, "3+", 2] * 50, "categorical"),
        ([f"0{2100 + i % 40}" for i in range(200)], "categorical"),
        (["36 months", "60 months"] * 100, "categorical"),
        (["neither agree nor disagree", "agree"] * 100, "categorical"),
        ([(1, 2), (2, 1)] * 100, "categorical"),
        (pd.cut(VALUES, 4), "categorical"),
        (["3.1", "3.10", "3.9", "3.9"] * 50, "categorical"),
        (["250.0", "401.9"] * 100, "categorical"),
        (["16.1", "16.2", "17.0.1", "16.2"] * 50, "categorical"),
        (["250.01", "250.1", "V45", "E849"] * 50, "categorical"),
        (["1.6", "2.0", "electric", "hybrid"] * 50, "categorical"),
        (["<0.5", "0.5", ">0.5", "0.5"] * 50, "categorical"),
        (MESSAGES, "text"),
    ],
)
def test_default_kinds(column, kind):
    assert bp.NaiveBayes().fit({"x": column}, Y).kinds_ == {"x": kind}


@pytest.mark.parametrize(
    ("column", "message"),
    [
        (np.where(GAPS, "?", VALUES.astype(str)), "holds '\\?' in row 0"),
        (pd.Series(VALUES, dtype=object).where(GAPS, "-"), "holds '-' in row 1"),
        (np.round(VALUES * 30).astype(int).astype(str), "numbers as text"),
        ([f"3.{i}" for i in range(200)], "numbers as text"),
        ([f"{250 + i % 40}.1" for i in range(200)], "numbers as text"),
        ([f"{x:.1f} kg" for x in VALUES], "numbers as text"),
        ([f"user{i}" for i in range(200)], "identifiers.*features={'x'"),
        ([f"call me {i % 150}" for i in range(200)], "messages"),
        ([datetime.date(2020, 1, 1 + k) for k in Y], "dates or times"),
        (pd.period_range("2020", periods=200), "dates or times"),
        (pd.to_timedelta(Y, "s"), "dates or times"),
        (VALUES + 1j, "complex"),
        (VALUES * 1e200, "too wide"),
        (pd.Series([10**400, 1] * 100, dtype=object), "too large"),
    ],
)
def test_unclear_columns_are_refused(column, message):
    with pytest.raises(bp.BayesPPLError, match=message):
        bp.NaiveBayes().fit({"x": column}, Y)


@pytest.mark.parametrize("kind", [None, "gaussian", "bernoulli", "categorical", "poisson", "text"])
def test_lists_are_refused_under_any_kind(kind):
    lists = [[1], [1, 2]] * 100
    for x in (pd.DataFrame({"x": lists}), pl.DataFrame({"x": lists}), {"x": [{"a": 1}] * 200}):
        with pytest.raises(bp.BayesPPLError, match=r"'x' holds a \w+ in row 0"):
            bp.NaiveBayes(kind).fit(x, Y)


@pytest.mark.parametrize(
    ("x", "y"),
    [
        (Y.astype("datetime64[D]")[:, None], Y),
        ([[1, [2, 3]]] * 200, Y),
        (sparse.csr_array(Y[:, None] * 1j), Y),
        (VALUES[:, None], pd.Series([[1], [2]] * 100)),
        (VALUES[:, None], np.c_[Y, Y]),
    ],
)
def test_odd_arrays_are_refused(x, y):
    with pytest.raises(bp.BayesPPLError):
        bp.NaiveBayes().fit(x, y)


def test_dates_are_refused_as_measurements_and_serve_as_labels():
    days = Y.astype("datetime64[ns]")
    with pytest.raises(bp.BayesPPLError, match="must hold a number"):
        bp.GaussianNB().fit({"day": days}, Y)
    assert bp.CategoricalNB().fit({"day": days}, Y).score({"day": days}, Y) == 1


def test_a_dask_frame_gets_the_kinds_of_its_rows():
    import dask.dataframe as dd

    spread = dd.from_pandas(pd.DataFrame({"note": MESSAGES, "y": Y}), npartitions=3)
    assert bp.NaiveBayes().fit(spread[["note"]], spread["y"]).kinds_ == {"note": "text"}


@pytest.mark.parametrize("estimate", ["plugin", "predictive"])
@pytest.mark.parametrize("rows", [[151], slice(0, 40, 2), slice(0, 200, 2), [0, 2, 3, 4, 6]])
@pytest.mark.parametrize(
    ("usual", "noisy"),
    [
        (0.3, 0.1 + 0.2),
        (0.3, (1000 + 0.3) - 1000),
        (0.3, (1e7 + 0.3) - 1e7),
        (0.3, np.float32(0.3)),
        (-1234.56, np.float32(-1234.56)),
        (1.0, np.nextafter(np.float32(1), np.float32(0))),
        (-3e-200, np.nextafter(-3e-200, 1)),
        (3e12, np.nextafter(3e12, 1)),
        (0.0, 0.1 + 0.2 - 0.3),
        (0.0, (1000 + 0.3) - 1000 - 0.3),
    ],
)
def test_rounding_is_not_variation(estimate, rows, usual, noisy):
    x = np.c_[VALUES, np.full(200, usual)]
    x[rows, 1] = noisy
    whole, parts = bp.GaussianNB(estimate=estimate), bp.GaussianNB(estimate=estimate)
    with pytest.warns(UserWarning, match="Column 1 can tell nothing"):
        whole.fit(x, Y)
        for some in np.array_split(np.argsort(Y), 4):
            parts.partial_fit(x[some], Y[some], [0, 1])
    expected = bp.GaussianNB(estimate=estimate).fit(x[:, :1], Y).predict_proba(x[:, :1])
    for clf in (whole, parts):
        assert clf.predict_proba(x) == pytest.approx(expected)


@pytest.mark.parametrize(("usual", "odd"), [(0, np.sin(np.pi)), (0.3, 0.3000001), (1e9, 1e9 + 1)])
def test_what_may_be_rounding_is_named(usual, odd):
    with pytest.warns(UserWarning, match="Column 'x' may vary by rounding"):
        bp.GaussianNB().fit({"x": [odd] + [usual] * 199}, Y)


@pytest.mark.parametrize(
    ("offset", "unit"),
    [(1e9, 1), (1.7e9, 0.25), (1.7e12, 1), (1.7e12, 1000), (1.7e18, 1e9), (1, 1e-7), (0, 1.6e-19)],
)
def test_a_large_offset_or_a_small_unit_is_not_rounding(offset, unit):
    steps = (Y + GAPS)[:, None]
    x, expected = offset + unit * steps, sk.GaussianNB().fit(steps, Y).predict_proba(steps)
    assert bp.GaussianNB().fit(x, Y).predict_proba(x) == pytest.approx(expected, abs=1e-3)


@pytest.mark.parametrize("weight", [1, 2])
def test_a_rare_class_beside_a_constant_one_is_found(weight):
    x, y = np.r_[np.zeros(200), 1, 2, 5, 9, 13, 20][:, None], np.arange(206) >= 200
    clf = bp.GaussianNB().fit(x, y, np.full(206, weight))
    assert clf.predict_proba(x) == pytest.approx(
        sk.GaussianNB().fit(x, y).predict_proba(x), abs=1e-5
    )


def test_a_few_rows_of_labels_need_not_repeat():
    towns = [f"San {name}" for name in "ABCDEFGHAB"]
    colours = ["red", "green", "blue", "pink", "black", "white", "grey", "red", "teal", "navy"]
    clf = bp.NaiveBayes().fit({"town": towns, "colour": colours}, Y[:10])
    assert clf.kinds_ == {"town": "categorical", "colour": "categorical"}


@pytest.mark.parametrize("mark", ["?", "unknown"])
def test_a_few_numbers_beside_a_mark_are_categories_with_a_warning(mark):
    x = {"x": ["1", "2", "3", mark] * 50}
    with pytest.warns(UserWarning, match="Column 'x' holds numbers beside.*taken as categories"):
        assert bp.NaiveBayes().fit(x, Y).kinds_ == {"x": "categorical"}
    assert bp.NaiveBayes({"x": "categorical"}).fit(x, Y).score(x, Y) == 1


@pytest.mark.parametrize("missing", [None, "NA"])
def test_an_empty_first_batch_does_not_make_numbers_categories(missing):
    with pytest.warns(UserWarning, match="can tell nothing"):
        clf = bp.NaiveBayes().partial_fit({"x": [missing] * 4}, Y[:4])
    with pytest.raises(bp.BayesPPLError, match=r"features={'x': 'gaussian'}"):
        clf.partial_fit({"x": VALUES.round(1)}, Y)
    labels = {"x": ["a", "b"] * 100}
    assert clf.partial_fit(labels, Y).score(labels, Y) == 1


@pytest.mark.parametrize(("trained", "asked"), [("f4", "f8"), ("f8", "f4")])
def test_categories_match_across_float_widths(trained, asked):
    clf = bp.CategoricalNB().fit(np.array([[0.1], [0.7]] * 2, trained), [0, 1, 0, 1])
    assert clf.predict_proba(np.array([[0.1]], asked))[0, 0] == pytest.approx(3 / 4)


@pytest.mark.parametrize(("trained", "unknown"), [(["M", "F"], "Female"), ([0, 1], 2)])
def test_a_column_in_which_most_asked_is_unknown_is_named(trained, unknown):
    clf = bp.CategoricalNB().fit({"x": trained * 2}, [0, 1, 0, 1])
    with pytest.warns(UserWarning, match=f"'x' counts for nothing in 9 of the 10.*{unknown}"):
        clf.predict({"x": [trained[0], None] + [unknown] * 9})


def test_a_class_that_is_constant_among_varying_ones_keeps_its_peak():
    x = np.where(Y, VALUES - 3.3, 0)[:, None]
    assert bp.GaussianNB().fit(x, Y).score(x, Y) == 1


@pytest.mark.parametrize(
    ("trained", "asked"),
    [
        (["female", "male"], "Female"),
        (["female", "male"], " female "),
        (["yes", "no"], True),
        (["1", "2"], 1.0),
        ([1, 2], "1.0"),
        ([True, False], "Yes"),
    ],
)
def test_labels_match_as_in_nets(trained, asked):
    clf = bp.NaiveBayes("categorical").fit({"x": trained * 2}, [0, 1, 0, 1])
    assert clf.predict_proba({"x": asked})[0, 0] == pytest.approx(3 / 4)


def test_flags_may_be_asked_in_words():
    clf = bp.NaiveBayes().fit({"x": [True, False] * 2}, [0, 1, 0, 1])
    assert clf.predict_proba({"x": ["Yes", "false"]})[:, 0] == pytest.approx([3 / 4, 1 / 4])


def test_a_label_that_fits_two_categories_is_refused():
    clf = bp.NaiveBayes().fit({"gene": ["AA", "aa"] * 2}, [0, 1, 0, 1])
    assert list(clf.predict({"gene": ["aa", "AA"]})) == [1, 0]
    with pytest.raises(bp.BayesPPLError, match="'Aa' in column 'gene'"):
        clf.predict({"gene": "Aa"})


@pytest.mark.parametrize(
    ("clf", "column", "message"),
    [
        (bp.CategoricalNB(), np.abs(VALUES), "most values occur once"),
        (bp.CategoricalNB(), ["same"] * 200, "no two different values"),
        (bp.BernoulliNB(), Y + 1, "every value is above the threshold binarize=0"),
        (bp.BernoulliNB(binarize=1), Y, "no value is above"),
        (bp.GaussianNB(), np.full(200, np.nan), "no two values differ"),
        (bp.MultinomialNB(), Y, "two multinomial columns"),
        (bp.NaiveBayes("poisson"), np.full(200, 3), "no class has another mean"),
        (bp.NaiveBayes("text"), ["!"] * 200, "fewer than two words"),
        (bp.NaiveBayes("text"), ["这家餐厅非常好吃", "这家餐厅非常难吃"] * 100, "tokenizer"),
        (bp.NaiveBayes(), np.arange(200), "identifier"),
    ],
)
def test_a_column_that_can_tell_nothing_is_named(clf, column, message):
    with pytest.warns(UserWarning, match=f"Column 'x'.*{message}") as caught:
        clf.fit({"x": column}, Y)
    assert caught[0].filename == __file__


@pytest.mark.parametrize(
    ("clf", "trained", "asked"),
    [
        (bp.NaiveBayes(), ["female", "male"], ["F", None, "M"]),
        (bp.CategoricalNB(), [0, 1], [np.nan, 7, 2]),
        (bp.CategoricalNB(), [0, 1], [0.5]),
        (bp.NaiveBayes("text"), ["good food", "bad food"], ["bonne cuisine", None]),
    ],
)
def test_a_column_in_which_nothing_asked_is_known_is_named(clf, trained, asked):
    clf.fit({"x": trained * 2}, [0, 1, 0, 1])
    with pytest.warns(UserWarning, match="Column 'x' counts for nothing"):
        assert clf.predict_proba({"x": asked}) == pytest.approx(0.5)
    assert clf.predict({"x": [*asked, *trained]})[-1] == 1
    assert clf.predict_proba({"x": [np.nan]}) == pytest.approx(0.5)


@pytest.mark.parametrize(
    ("shared", "good", "bad"),
    [
        ("खाना है", "अच्छा", "बुरा"),
        ("உணவு", "நல்ல", "கெட்ட"),
        ("খাবার", "ভালো", "খারাপ"),
        ("อาหาร", "ดี", "แย่"),
        ("طَعَام", "جَيِّد", "سَيِّئ"),
        ("غذا", "می\u200cخواهم", "نمی\u200cخواهم"),
        ("菜", "好", "差"),
        ("très", unicodedata.normalize("NFD", "épicé"), "fade"),
    ],
)
def test_words_of_any_script_are_kept(shared, good, bad):
    clf = bp.NaiveBayes("text").fit({"x": [f"{shared} {good}।", f"{shared} {bad}!"]}, [0, 1])
    asked = unicodedata.normalize("NFC", good)
    assert clf.predict_proba({"x": asked})[0, 0] == pytest.approx(2 / 3)


def test_a_tokenizer():
    clf = clone(bp.NaiveBayes("text", tokenizer=list)).fit({"x": ["很好", "很差", None]}, [0, 1, 1])
    clf = pickle.loads(pickle.dumps(clf)).partial_fit({"x": [None]}, [0])
    assert clf.predict_proba({"x": "好"})[0, 0] == pytest.approx(2 / 3)
    for tokenizer in ("split", str.upper, len):
        with pytest.raises(bp.BayesPPLError, match="tokenizer"):
            bp.NaiveBayes("text", tokenizer=tokenizer).fit({"x": ["so good"]}, [0])


@pytest.mark.parametrize(
    ("name", "change"),
    [
        ("MultinomialNB", {"alpha": 50}),
        ("BernoulliNB", {"alpha": 50, "class_prior": [0.9, 0.1]}),
        ("CategoricalNB", {"alpha": 50, "min_categories": 30}),
        ("MultinomialNB", {"fit_prior": False}),
        ("GaussianNB", {"priors": [0.9, 0.1]}),
    ],
)
def test_partial_fit_takes_new_priors(name, change):
    x, y = np.random.default_rng(0).poisson(1 + Y[:99, None], (99, 3)), Y[:99]
    clf = getattr(bp, name)().fit(x[:50], y[:50])
    clf.predict(x)
    clf.set_params(**change).partial_fit(x[50:], y[50:])
    expected = getattr(sk, name)(**change).fit(x, y).predict_proba(x)
    assert clf.predict_proba(x) == pytest.approx(expected, abs=1e-6)


@pytest.mark.parametrize(
    "change",
    [{"binarize": 0.5}, {"tokenizer": str.split}, {"features": {"x": "poisson"}}],
)
def test_partial_fit_refuses_another_way_of_counting(change):
    x = {"x": Y > 0, "note": MESSAGES}
    clf = bp.NaiveBayes().fit(x, Y).set_params(**change)
    with pytest.raises(bp.BayesPPLError, match=f"another value of {next(iter(change))}"):
        clf.partial_fit(x, Y)


@contextmanager
def within_megabytes(most):
    tracemalloc.start()
    try:
        yield
        assert tracemalloc.get_traced_memory()[1] < most * 2**20
    finally:
        tracemalloc.stop()


@pytest.mark.parametrize("clf", [bp.MultinomialNB(), bp.NaiveBayes({0: "poisson"})])
def test_just_past_the_limit_is_refused_at_once(clf):
    x = sparse.csr_array(([1.0, 1.0], [0, 1], [0, 1, 2]), shape=(2, 2**27 + 2))
    with within_megabytes(5), pytest.raises(bp.TooLarge):
        clf.fit(x, [0, 1])


def test_growing_past_the_limit_is_refused(monkeypatch):
    monkeypatch.setattr("bayesppl.families.naive_bayes.likelihoods.base.MOST_PARAMETERS", 10)
    for kind in ("text", "categorical"):
        clf = bp.NaiveBayes(kind).fit({"x": ["aa", "bb", "cc"]}, [0, 1, 1])
        with pytest.raises(bp.TooLarge):
            clf.partial_fit({"x": ["dd", "ee", "ff"]}, [0, 1, 1])


def test_many_classes_are_predicted_in_batches_or_refused():
    x = np.arange(100_000.0)[:, None]
    clf = bp.GaussianNB().fit(x, np.arange(100_000))
    clf.predict(x[:1])
    with within_megabytes(60):
        assert list(clf.predict(x[:300])) == list(range(300))
        for method in (clf.predict_proba, clf.predict_log_proba, clf.predict_interval):
            with pytest.raises(bp.TooLarge):
                method(x[:20_000])
        with pytest.raises(bp.TooLarge):
            clf.predict_interval(x[:1], draws=10**10)


@pytest.mark.parametrize("alpha", [0, 1])
def test_batches_change_no_answer(alpha, monkeypatch):
    x = sparse.csr_array(np.random.default_rng(0).poisson(1 + Y[:, None] * [0, 1, 2]))
    clf = bp.MultinomialNB(alpha=alpha, estimate="predictive").fit(x, Y)
    methods = clf.predict, clf.predict_proba, clf.predict_log_proba, clf.predict_joint_log_proba
    whole = [method(x) for method in methods]
    monkeypatch.setattr(prediction, "MOST_SCORES", 1)
    monkeypatch.setattr(prediction, "BATCH_SCORES", 1)
    for method, expected in zip(methods, whole, strict=True):
        assert np.array_equal(method(x), expected)


def test_intervals_never_densify_sparse_rows():
    x = sparse.eye_array(5000, 5000, format="csr")
    clf = bp.MultinomialNB().fit(x, np.arange(5000) % 2)
    with within_megabytes(100):
        assert len(clf.predict_interval(x, draws=100)) == 5000
