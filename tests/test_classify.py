"""The `classify` command gives columns their kinds by the rule that `NaiveBayes` does."""

import json

import numpy as np
import pandas as pd
import pytest

import bayesppl as bp
from tests.test_cli import run

Y = np.tile(["a", "b"], 20)
VALUES = np.random.default_rng(0).normal(3.0 * (Y == "b")).round(3)
GAPS = np.arange(40) % 5 == 0


@pytest.fixture
def classify(tmp_path):
    def on(columns, *options, asked=None):
        train, new = tmp_path / "train.csv", tmp_path / "new.csv"
        pd.DataFrame({"y": Y, **columns}).to_csv(train, index=False)
        pd.DataFrame(asked or columns).assign(other=1).to_csv(new, index=False)
        return run("classify", train, "--target", "y", "--predict", new, "--json", *options)

    return on


def test_the_command_and_the_estimator_agree(classify):
    columns = {
        "size": np.where(GAPS, "NA", VALUES.astype(str)),
        "flag": VALUES > 1,
        "doors": np.where(VALUES > 0, "4+", np.where(GAPS, "2", "3")),
        "postcode": np.where(VALUES > 2, "02134", "10001"),
        "note": [f"खाना {i} बहुत {'अच्छा' if y == 'a' else 'बुरा'} है" for i, y in enumerate(Y)],
    }
    found, clf = json.loads(classify(columns).stdout), bp.NaiveBayes().fit(columns, Y)
    kinds = ["gaussian", "bernoulli", "categorical", "categorical", "text"]
    assert found["kinds"] == clf.kinds_ == dict(zip(columns, kinds, strict=True))
    assert [row["P(a)"] for row in found["table"]] == pytest.approx(
        clf.predict_proba(columns)[:, 0]
    )
    assert found["warnings"] == []


@pytest.mark.parametrize(
    ("column", "message"),
    [
        (np.where(GAPS, "?", VALUES.astype(str)), "Row 1: x is '?'"),
        (np.where(GAPS, VALUES.astype(str), "unknown"), "Row 2: x is 'unknown'"),
        (["1", "2", "3", "?"] * 10, "Row 4: x is '?'"),
        (["3.1", "3.10", "3.9", "3.9"] * 10, "both '3.1' and '3.10'"),
        (["1.5", "2.5"] * 19 + ["2.5", "1.5kg"], "Row 40: x is '1.5kg'"),
        ([f"{x} kg" for x in VALUES], "not a plain number"),
        ([f"user{i}" for i in range(40)], "--kind x=ignore"),
        (pd.date_range("2020", periods=40), "--kind x=ignore"),
        ([None] * 40, "No column is left"),
    ],
)
def test_unclear_columns_are_refused(classify, column, message):
    error = classify({"x": column}).exception
    assert isinstance(error, bp.BayesPPLError) and message in str(error)


def test_a_row_without_a_class_is_refused(classify):
    error = classify({"y": np.where(np.arange(40) == 2, "", Y), "x": VALUES}).exception
    assert "Row 3: y is missing" in str(error)


def test_a_named_kind_settles_it(classify):
    columns = {"id": [f"user{i}" for i in range(40)], "stars": ["1", "2", "3", "?"] * 10}
    result = classify(columns, "--kind", "id=ignore", "--kind", "stars=categorical")
    assert json.loads(result.stdout)["kinds"] == {"stars": "categorical"}


def test_columns_that_count_for_nothing_are_named(classify):
    columns = {"empty": None, "id": range(40), "same": 7, "sex": ["female", "male"] * 20}
    result = classify(columns, asked={"id": [1], "same": [7], "sex": ["F"]})
    warned = json.loads(result.stdout)["warnings"]
    assert [text.split("'")[1] for text in warned] == list(columns)
    assert all(f"Warning: {text}" in result.stderr for text in warned)


def test_na_among_labels_is_a_category_or_is_warned_of(classify, tmp_path):
    columns, file = {"x": ["NA", "EU"] * 20}, tmp_path / "train.parquet"
    pd.DataFrame({"y": Y, **columns}).to_parquet(file)
    named = classify(columns, "--kind", "x=categorical")
    for result in (named, run("classify", file, "--target", "y", "--predict", file, "--json")):
        found = json.loads(result.stdout)
        assert found["table"][0]["P(a)"] == pytest.approx(21 / 22) and found["warnings"] == []
    found = json.loads(classify(columns).stdout)
    assert found["table"][0]["P(a)"] == pytest.approx(0.5)
    assert all(x in found["warnings"][0] for x in ("'NA'", "20 of 40", "--kind x=categorical"))
