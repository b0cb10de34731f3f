"""Both paths are fed the same counts, so the verdict cannot check them. These oracles do."""

import numpy as np
import pandas as pd
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from pymc.model.transform.conditioning import remove_value_transforms
from scipy import sparse, special, stats

import bayesppl as bp
from tests.oracles import by_class, moments, naive_bayes_evidence, word_table

pytestmark = pytest.mark.filterwarnings("ignore:Column")

KINDS = {
    "height": "gaussian",
    "flag": "bernoulli",
    "a": "multinomial",
    "colour": "categorical",
    "calls": "poisson",
    "note": "text",
    "width": "gaussian",
    "level": "bernoulli",
    "b": "multinomial",
    "size": "categorical",
}
PRIOR = (0.5, 2, 3, 4)
SEEDS = st.integers(0, 2**32)


def sample(rng, missing=0.3, size=24):
    y = rng.permutation(np.r_[["x", "y", "z"], rng.choice(["x", "y", "z"], size - 3)])
    frame = pd.DataFrame(
        {
            "height": rng.normal(size=size),
            "flag": pd.array(rng.random(size) < 0.4, dtype="boolean"),
            "a": rng.poisson(2, size),
            "colour": rng.choice(["red", "green", "blue"], size),
            "calls": rng.poisson(3, size),
            "note": [" ".join(rng.choice(["buy", "now", "dear"], rng.integers(5))) for _ in y],
            "width": rng.normal(100, 5, size),
            "level": rng.integers(-1, 3, size),
            "b": rng.poisson(1, size),
            "size": rng.choice([10, 5, 7], size),
        }
    )
    weights = [np.ones(size), rng.integers(1, 4, size), rng.random(size) + 0.1][rng.integers(3)]
    return frame.mask(rng.random(frame.shape) < missing), y, weights


def fitted_in_batches(clf, x, y, weights, rng):
    for rows in np.array_split(np.arange(len(y)), rng.integers(1, 4)):
        batch = x.iloc[rows] if isinstance(x, pd.DataFrame) else x[rows]
        clf.partial_fit(batch, y[rows], np.unique(y), weights[rows])
    return clf


@given(SEEDS)
@settings(max_examples=15)
def test_both_paths_get_the_counts_of_a_groupby(seed):
    rng = np.random.default_rng(seed)
    frame, y, weights = sample(rng)
    clf = fitted_in_batches(bp.NaiveBayes(KINDS, gaussian_prior=PRIOR), frame, y, weights, rng)
    post, model = clf.exact(), clf.to_pymc()

    def check(found, values):
        assert found == pytest.approx(by_class(values, y, weights).to_numpy())

    def data(name):
        return model[name].get_value()

    flags = frame[["flag", "level"]].astype(float)
    check(post["presence"].a - 1, flags > 0)
    check(post["presence"].b - 1, flags <= 0)
    check(data("presence_successes"), flags > 0)
    check(data("presence_trials"), flags.notna())
    check(post["rate"].a - 1, frame[["calls"]])
    check(data("rate_events"), frame[["calls"]])
    check(data("rate_exposure"), frame[["calls"]].notna())
    for name, table in {
        "feature_share": frame[["a", "b"]],
        "p_colour": pd.get_dummies(frame["colour"]),
        "p_size": pd.get_dummies(frame["size"]),
        "p_note": word_table(frame["note"]),
    }.items():
        assert list(post[name].coords.values()) == [("x", "y", "z"), tuple(table.columns)]
        check(post[name].a - 1, table)
        check(data(f"{name}_counts"), table)
    assert data("class_share_counts") == pytest.approx(pd.Series(weights).groupby(y).sum().values)
    rows, mean, squares = moments(frame[["height", "width"]], y, weights)
    assert data("mean_rows") == pytest.approx(rows.to_numpy())
    assert data("mean_summary") == pytest.approx(np.stack([mean.fillna(0), squares], axis=-1))


@given(SEEDS, st.sampled_from([np.array, np.asfortranarray, sparse.csr_array, sparse.coo_matrix]))
@settings(max_examples=25)
def test_matrices_in_any_layout_count_as_a_groupby(seed, layout):
    rng = np.random.default_rng(seed)
    frame, y, weights = sample(rng)
    values = frame[["a", "b", "calls"]].astype(float)
    x = layout(values.to_numpy())

    def total(table):
        return by_class(table, y, weights).to_numpy()

    presence = bp.BernoulliNB(binarize=1).fit(x, y, weights).exact()["presence"]
    assert presence.a - 1 == pytest.approx(total(values > 1))
    assert presence.b - 1 == pytest.approx(total(values <= 1))
    rate = bp.NaiveBayes("poisson").fit(x, y, weights).exact()["rate"]
    events, rows = total(values), total(values.notna())
    assert rate.a - 1 == pytest.approx(events)
    assert rate.rate == pytest.approx(rows + (rows.sum(axis=0) + 1) / (events.sum(axis=0) + 1))
    assert bp.MultinomialNB().fit(x, y, weights).feature_count_ == pytest.approx(events)
    codes = fitted_in_batches(bp.CategoricalNB(), values.to_numpy(), y, weights, rng)
    for found, (_, column) in zip(codes.category_count_, values.items(), strict=True):
        table = pd.DataFrame({k: column == k for k in range(int(column.max()) + 1)})
        assert found == pytest.approx(total(table))


@given(SEEDS, st.sampled_from([0, 0.3, 0.6]), st.sampled_from([0.5, 1, 3]), st.booleans())
@settings(max_examples=25)
def test_evidence_equals_the_formula(seed, missing, alpha, fixed):
    frame, y, weights = sample(np.random.default_rng(seed), missing)
    shares = [0.2, 0.3, 0.5] if fixed else None
    clf = bp.NaiveBayes(KINDS, alpha=alpha, class_prior=shares, gaussian_prior=PRIOR)
    expected = naive_bayes_evidence(frame, y, KINDS, weights, alpha=alpha, fixed=fixed, prior=PRIOR)
    assert clf.fit(frame, y, weights).exact().log_evidence == pytest.approx(expected)


def test_poisson_evidence_is_that_of_the_class_totals():
    clf = bp.NaiveBayes("poisson").fit([[20], [22], [30], [31]], [0, 0, 1, 1])
    expected = np.log(1 / 5) + stats.nbinom.logpmf([42, 61], 1, 5 / 213).sum()
    assert clf.exact().log_evidence == pytest.approx(expected) == pytest.approx(-11.56, abs=0.01)


@pytest.mark.parametrize("layout", [np.array, sparse.csr_array])
def test_drawn_probabilities_leave_out_missing_values(layout):
    clf = bp.BernoulliNB().fit([[1, 0], [1, 1], [0, 1], [0, np.nan], [1, 0]], [0, 0, 1, 1, 0])
    rows = np.array([[1, np.nan], [0, 1], [0, 0]])
    found = clf.predict_interval(layout(rows), draws=20_000).xs("mean", axis=1, level=1)
    rng, size = np.random.default_rng(0), 20_000
    presence = rng.beta([[4, 2], [1, 2]], [[1, 3], [3, 1]], (size, 2, 2))
    terms = stats.bernoulli.logpmf(rows[:, None, None], presence)
    scores = np.nansum(terms, axis=-1) + np.log(rng.dirichlet([4, 3], size))
    assert found.to_numpy() == pytest.approx(special.softmax(scores, -1).mean(axis=1), abs=0.01)


def test_columns_may_be_named_like_the_data_of_others():
    frame = {"order": list("abab"), "order_counts": list("aabb"), "order_prior": ["up down"] * 4}
    model = bp.NaiveBayes({"order_prior": "text"}).fit(frame, [0, 0, 1, 1]).to_pymc()
    assert {rv.name for rv in model.free_RVs} == {"class_share", *(f"p_{name}" for name in frame)}


def test_fractional_weights_leave_the_pymc_model_the_same_evidence():
    """By Bayes' rule, the evidence is the joint density over the posterior's, at any point."""
    frame, y, _ = sample(np.random.default_rng(0))
    frame.loc[y == "x", "calls"] = np.nan
    clf = bp.NaiveBayes(KINDS).fit(frame, y, np.linspace(0.1, 2, len(y)))
    post, model = clf.exact(), remove_value_transforms(clf.to_pymc())
    draw = post.draw(1, random_seed=0)
    joint = model.compile_logp(mode="FAST_COMPILE")({name: x[0] for name, x in draw.items()})
    density = sum(part.log_density(draw)[0] for part in post.parts)
    assert joint - density == pytest.approx(post.log_evidence)
