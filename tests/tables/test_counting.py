"""The counts that both paths are fed, and the checks on labels, on every interface."""

from decimal import Decimal

import duckdb
import numpy as np
import pandas as pd
import polars as pl
import pyarrow as pa
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

import bayesppl as bp
from bayesppl.tables import counting
from bayesppl.tables.frames import as_frame, factorize
from bayesppl.tables.group_labels import labels_as_given


def on_dask(columns):
    import dask.dataframe as dd

    return dd.from_pandas(pa.table(columns).to_pandas(types_mapper=pd.ArrowDtype), npartitions=2)


ENGINES = {
    "dict": dict,
    "pandas": lambda columns: pd.DataFrame({k: pd.array(v) for k, v in columns.items()}),
    "polars": pl.DataFrame,
    "lazy": pl.LazyFrame,
    "arrow": pa.table,
    "duckdb": lambda columns: duckdb.from_arrow(pa.table(columns)),
    "dask": on_dask,
}
every_engine = pytest.mark.parametrize("engine", ENGINES.values(), ids=ENGINES)


def compare(data, **options):
    return bp.compare_rates(data, "arm", successes="s", trials="n", **options)


def counts(model):
    pairs = zip(model.rates.successes, model.rates.trials, strict=True)
    return dict(zip(model.rates.coords["group"], pairs, strict=True))


ROWS = st.lists(
    st.tuples(
        st.sampled_from(["NA", "EU", None]),
        st.sampled_from(["007", "7", "b", None]),
        st.sampled_from([0, 1, 3, None]),
        st.sampled_from([3, 4, 2**40, None]),
    ),
    max_size=25,
)


@every_engine
@settings(max_examples=8)
@given(rows=ROWS, split=st.integers(0, 25))
def test_counts_equal_a_pandas_groupby(engine, rows, split):
    whole = [("NA", "7", 1, 3), ("EU", "b", 0, 4)]
    parts, names = (whole + rows[:split], rows[split:] + whole), ["land", "arm", "s", "n"]
    first, second = (
        engine(dict(zip(names, map(list, zip(*part, strict=True)), strict=True))) for part in parts
    )
    model = compare(first, by="land").update(second)
    frame = pd.DataFrame(parts[0] + parts[1], columns=names)
    sums = frame.dropna().groupby(["land", "arm"]).sum()
    expected = {group: (row.s, row.n) for group, row in sums.iterrows()}
    assert {group: pair for group, pair in counts(model).items() if pair[1]} == expected
    assert model.rows_used == len(frame.dropna()) == len(frame) - model.rows_left_out


@every_engine
def test_large_integers_beside_a_missing_value_stay_apart(engine):
    arms = [2**53, 2**53 + 1, None]
    model = compare(engine({"arm": arms, "s": [1, 2, 3], "n": [5, 6, 7]}))
    assert counts(model) == {2**53: (1, 5), 2**53 + 1: (2, 6)} and model.rows_left_out == 1
    if engine is not on_dask:
        codes, labels = factorize(as_frame(engine({"arm": arms}))["arm"])
        assert list(codes) == [0, 1, -1] and labels == arms[:2]


@pytest.mark.parametrize(("low", "kind"), [(2**63, "UInt64"), (2**70, "Int128")])
def test_wider_integers(low, kind):
    frame = pl.DataFrame({"id": pl.Series([low, low + 1, None], dtype=getattr(pl, kind))})
    for data in (frame, frame.to_dicts()):
        assert factorize(as_frame(data)["id"])[1] == [low, low + 1]


@every_engine
def test_odd_column_names_and_decimal_counts(engine):
    trials = [Decimal("5.000"), Decimal("6.000")]
    data = {"^len$": ["a", "b"], "n.ok": [1, 2], "len": trials}
    model = bp.compare_rates(engine(data), "^len$", successes="n.ok", trials="len")
    assert counts(model) == {"a": (1, 5), "b": (2, 6)}


@every_engine
@pytest.mark.parametrize(
    ("third", "cause"),
    [("Total", "row of totals"), ("All", "sums of the other"), ("Control", "letter case")],
)
def test_slips_in_labels_are_refused_unless_meant(engine, third, cause):
    data = engine({"arm": ["control", "b", third], "s": [1, 2, 3], "n": [10, 20, 30]})
    with pytest.raises(bp.BayesPPLError, match=cause):
        compare(data)
    with labels_as_given():
        model = compare(data)
    assert counts(model.with_prior((2, 2)).update(data))[third] == (6, 60)


@every_engine
def test_totals_named_in_another_column(engine):
    data = {"day": ["1", "2", "Total"] * 2, "arm": list("aaabbb")}
    data |= {"s": [1, 2, 3, 2, 2, 4], "n": [10, 20, 30, 9, 8, 17]}
    with pytest.raises(bp.BayesPPLError, match="day holds 'Total'"):
        compare(engine(data))
    assert counts(compare(engine(data | {"day": ["1", "2", "3"] * 2})))["a"] == (6, 60)


def by_site(*rows):
    rows = [*rows, ("W", "a", 2, 7)]
    return dict(zip(["arm", "site", "s", "n"], map(list, zip(*rows, strict=True)), strict=True))


EAST = [("E", "a", 1, 10), ("E", "b", 3, 20)]


@every_engine
@pytest.mark.parametrize(
    ("rows", "cause"),
    [
        ([("E", "c", None, 5), ("E", "Total", 5, 35)], "site holds 'Total'"),
        ([("E", "Total", 9, 99)], "site holds 'Total'"),
        ([("E", "c", None, 5), ("E", "All", 5, 35)], "site holds 'All'"),
        ([("E", "c", None, 5), ("E", "All", 4, 30)], "site holds 'All'"),
        ([("E", None, 4, 30)], "site is empty"),
        ([("N", "c", None, 5), ("All", "a", 6, 42)], "arm holds 'All'"),
    ],
)
def test_subtotals(engine, rows, cause):
    with pytest.raises(bp.BayesPPLError, match=cause):
        compare(engine(by_site(*EAST, *rows)))


@every_engine
def test_a_total_below_the_rows_that_are_searched(engine, monkeypatch):
    monkeypatch.setattr(counting, "ROWS_SEARCHED", 2)
    rows = [*EAST, ("W", "c", 1, None)]
    with pytest.raises(bp.BayesPPLError, match="site holds 'Total'"):
        compare(engine(by_site(*rows, ("E", "Total", 4, 30))))
    assert counts(compare(engine(by_site(*rows, ("E", "c", 4, 30)))))["E"] == (8, 60)


@every_engine
def test_equal_rows_are_no_totals(engine):
    data = {"arm": list("aabb"), "s": [1, 1, 2, 3], "n": [5, 5, 5, None], "day": [1, None, 1, 2]}
    data["note"] = ["all users", "all users", "x", "y"]
    assert counts(compare(engine(data))) == {"a": (2, 10), "b": (2, 5)}


def test_the_total_of_one_group_equals_it():
    data = {"arm": ["Total", "Partial"], "s": [1, 0], "n": [9, 4]}
    assert counts(compare(data))["Total"] == (1, 9)
    assert bp.compare_rates(data, "arm", "s").rows_used == 2
    assert bp.DirichletMultinomial({"partial": 3, "total": 12}).counts.sum() == 15
    with pytest.raises(bp.BayesPPLError, match="'Total', with the sums"):
        compare(data | {"s": [1, 1], "n": [9, 9]})
    with pytest.raises(bp.BayesPPLError, match="site holds 'Total'"):
        compare(by_site(("E", "a", 1, 10), ("E", "Total", 1, 10)))


def test_labels_that_are_plainly_meant():
    for given_counts in ({"None": 10, "Some": 20, "All": 30}, {"AaBb": 9, "Aabb": 3, "aabb": 1}):
        assert bp.DirichletMultinomial(given_counts).coords["category"] == tuple(given_counts)
    samples = {"HDL": [1, 2], "LDL": [2, 4], "Total": [3, 6]}
    assert bp.NormalInverseGamma(samples).coords["group"] == tuple(samples)
    assert list(bp.grid_posterior(["a", "A", "Total"], None, [1, 1, 2]).probs) == pytest.approx(
        [0.25, 0.25, 0.5]
    )


@pytest.mark.parametrize("label", ["Control", "con\u200btrol", "control.", "Grand  total"])
def test_an_update_is_checked_against_the_old_labels(label):
    model = compare({"arm": ["control", "b"], "s": [1, 2], "n": [10, 20]})
    with pytest.raises(bp.BayesPPLError, match="labels_as_given"):
        model.update({"arm": [label], "s": [1], "n": [2]})
    with pytest.raises(bp.BayesPPLError, match="labels_as_given"):
        model.rates.update({label: 1}, {label: 2})


@pytest.mark.parametrize(
    "data",
    [
        {"arm": [[1], [2]], "s": [1, 1], "n": [2, 2]},
        pl.DataFrame({"arm": [[1], [2]], "s": [1, 1], "n": [2, 2]}),
        {"arm": [1, "1"], "s": [1, 1], "n": [2, 2]},
        pd.DataFrame([["a", 1, 2, 3]], columns=["arm", "s", "s", "n"]),
    ],
)
def test_unusable_columns(data):
    with pytest.raises(bp.BayesPPLError):
        compare(data)


def test_arms_may_be_tuples():
    model = compare({"arm": [("a", 1), ("a", 2)], "s": [1, 2], "n": [5, 6]})
    assert counts(model) == {("a", 1): (1, 5), ("a", 2): (2, 6)} and "a, 2" in repr(model)


FAMILIES = {
    "dicts": lambda x: bp.BetaBinomial(x, {k: 10 * v for k, v in x.items()}),
    "Series": lambda x: bp.HierarchicalBetaBinomial(pd.Series(x), 10 * pd.Series(x)),
    "groups": lambda x: bp.BetaBinomial(list(x.values()), 50, groups=pd.Series(list(x))),
    "tuple": lambda x: bp.HierarchicalBetaBinomial(list(x.values()), 50, groups=tuple(x)),
    "events": bp.GammaPoisson,
    "categories": lambda x: bp.DirichletMultinomial(pd.Series(x)),
    "columns": lambda x: bp.DirichletMultinomial(pd.DataFrame([x, x])),
    "rows": lambda x: bp.DirichletMultinomial(pd.DataFrame({"u": x, "v": x})),
}


@pytest.mark.parametrize("build", FAMILIES.values(), ids=FAMILIES)
def test_labelled_counts(build):
    for third in ("Total", "All", "North"):
        slip = {"north": 1, "south": 2, third: 3}
        with pytest.raises(bp.BayesPPLError, match=f"'{third}'"):
            build(slip)
        with labels_as_given():
            assert any(third in labels for labels in build(slip).coords.values())
    for meant in (["Total", "Shell", "BP"], ["some", "All", "none"]):
        assert tuple(meant) in build(dict(zip(meant, (1, 2, 3), strict=True))).coords.values()


def test_labelled_measurements_and_segments():
    with pytest.raises(bp.BayesPPLError, match="letter case"):
        bp.NormalInverseGamma({"north": [1, 2], "North": [2, 4, 5]})
    index = pd.MultiIndex.from_product([["EU", "US"], ["a", "b", "All"]])
    with pytest.raises(bp.BayesPPLError, match="'All'"):
        bp.GammaPoisson(pd.Series([1, 2, 3, 4, 5, 9], index))


def test_a_model_accepts_the_labels_that_it_holds():
    odd = pd.Series({"a": 1, "A": 2, "Total": 3})
    samples = {label: [0, x] for label, x in odd.items()}
    with labels_as_given():
        shares, table = (
            bp.DirichletMultinomial(odd),
            bp.DirichletMultinomial(pd.DataFrame({"u": odd, "U": odd})),
        )
        rates, pooled = bp.BetaBinomial(odd, 10), bp.HierarchicalBetaBinomial(odd, 10)
        events, normal = bp.GammaPoisson(odd), bp.NormalInverseGamma(samples)
    assert list(shares.update(odd).counts) == [2, 4, 6]
    assert table.update(pd.DataFrame({"u": odd, "U": odd})).counts.sum() == 24
    for model in (rates, pooled):
        assert list(model.update(odd, 10).successes) == [2, 4, 6]
    assert list(events.update(odd).events) == [2, 4, 6]
    assert list(normal.update(samples).moments.rows) == [4, 4, 4]
    assert list(rates.with_prior((odd, odd)).prior.a) == [1, 2, 3]
    assert rates.predictive(odd).mean() == pytest.approx([2 / 12, 6 / 12, 1])
    assert events.predictive(odd).mean() == pytest.approx([2, 6, 12])
    with pytest.raises(bp.BayesPPLError, match="letter case"):
        normal.update({"TOTAL": [1, 2]})


def test_meant_labels_last():
    with labels_as_given():
        model = bp.BetaBinomial({"a": 1, "A": 2}, 10)
    later = model.with_prior((2, 2)).update({"A": 1, "b": 0}, 5)
    assert np.array_equal(later.successes, [1, 3, 0])
