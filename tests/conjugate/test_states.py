"""The plain data that a conjugate model or a comparison is saved as."""

import pickle

import numpy as np
import pandas as pd
import pytest

import bayesppl as bp

ROWS = {"land": list("xxxyyy"), "arm": list("abaabb"), "did": ["buy", "go", None, *["buy"] * 3]}


def with_odd_labels():
    with bp.labels_as_given():
        return bp.BetaBinomial({1: 1, "a": 2, "A": 3, "Total": 6}, 9).update({"1": 2}, 4)


MODELS = {
    "coin": lambda: bp.BetaBinomial(1, 3, (0.1, 2)).update(2, 5).update(0, 1),
    "odd labels": with_odd_labels,
    "table": lambda: bp.BetaBinomial([[1, 2], [3, 4]], 9),
    "events": lambda: bp.GammaPoisson({"a": 1, "b": 7}, 0.3, ([1, 2], 0.5)),
    "shares": lambda: bp.DirichletMultinomial(pd.DataFrame({"x": [1, 2], "y": [3, 5]}), [1, 2]),
    "values": lambda: bp.NormalInverseGamma({"a": [0.1, 0.7], "b": [3, 4, 9]}),
    "one value": lambda: bp.NormalInverseGamma([0.1], (0, 1, 2, 3)),
    "pooled": lambda: bp.HierarchicalBetaBinomial({"a": 1, "b": 7}, 20),
    "arms": lambda: bp.compare_rates(ROWS, "arm", "did", success="buy", by="land", rope=0.1),
}


def from_state(model, **changes):
    new = object.__new__(type(model))
    new.__setstate__(model.__getstate__() | changes)
    return new


@pytest.mark.parametrize("name", MODELS)
def test_a_state_is_plain_and_gives_the_same_model(name):
    model = MODELS[name]()
    new = from_state(model)
    assert b"bayesppl" not in pickle.dumps(model.__getstate__())
    np.testing.assert_equal(new.__getstate__(), model.__getstate__())
    assert repr(new) == repr(model)
    assert new.exact().log_evidence == model.exact().log_evidence


def test_the_history_is_kept():
    right = from_state(MODELS["coin"]()).plot_updates().axes[1]
    assert list(right.lines[0].get_xdata()) == [3, 8, 9]


def test_a_group_that_still_lacks_its_second_value_is_kept():
    waiting = from_state(MODELS["values"]().update({"c": [1]}))
    assert waiting.update({"c": [3]}).exact()["mean"]["c"].mean() == pytest.approx(2)


def test_a_comparison_keeps_its_prior_for_later_rows():
    rows = {"arm": list("ab"), "won": [1, 0]}
    shared = from_state(bp.compare_rates(rows, "arm", "won", prior=bp.Beta(2, 5)))
    assert repr(shared.update({"arm": ["c"], "won": [1]}).exact()["theta"]["c"]) == "Beta(3, 5)"
    prior = (pd.Series({"b": 2, "a": 3}), {"a": 4, "b": 5})
    labelled = from_state(bp.compare_rates(rows, "arm", "won", prior=prior))
    assert labelled.__getstate__()["prior"] == ({"a": 3, "b": 2}, {"a": 4, "b": 5})
    assert repr(labelled.update(rows).exact()["theta"]["b"]) == "Beta(2, 7)"


@pytest.mark.parametrize(
    ("name", "changes", "message"),
    [
        ("coin", {"successes": 10}, "at most the 9 trials"),
        ("coin", {"prior": (np.nan, 1)}, "nan"),
        ("coin", {"history": [[1, 30]]}, "fall"),
        ("coin", {"history": [1, 3]}, "shape"),
        ("table", {"trials": 9}, "shapes"),
        ("table", {"prior": (1, 1)}, "shapes"),
        ("table", {"history": [[0, 0]]}, "shape"),
        ("events", {"groups": ("a", "a")}, "more than once"),
        ("events", {"groups": ("a",)}, "shapes"),
        ("events", {"exposure": [0, 1]}, "positive to have events"),
        ("shares", {"counts": [[1, 2], [3, -1]]}, "whole number"),
        ("shares", {"categories": None}, "shapes"),
        ("shares", {"prior": 1}, "prior"),
        ("values", {"squares": [1, -1]}, "not negative"),
        ("values", {"mean": [1, np.nan]}, "nan"),
        ("values", {"groups": None}, "no labels"),
        ("one value", {"squares": 1}, "must be 0"),
        ("pooled", {"hyperprior": "flat"}, "Unknown hyperprior"),
        ("arms", {"groups": tuple("abcd")}, "a label for each"),
        ("arms", {"successes": [9, 0, 0, 0]}, "at most"),
        ("arms", {"control": "c"}, "Unknown control"),
        ("arms", {"rows_used": -1}, "rows_used"),
    ],
)
def test_a_damaged_state_is_refused(name, changes, message):
    with pytest.raises(bp.BayesPPLError, match=message):
        from_state(MODELS[name](), **changes)
