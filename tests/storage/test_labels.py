"""Labels and settings come back from a saved file with their own types."""

import datetime as dt
from pathlib import Path
from zoneinfo import ZoneInfo

import numpy as np
import pandas as pd
import pytest
from hypothesis import given, seed, settings
from hypothesis import strategies as st
from hypothesis.extra import numpy as hnp

import bayesppl as bp
from bayesppl.storage import archive
from tests.storage.support import same
from tests.stored import labels as stored_labels

OSLO = ZoneInfo("Europe/Oslo")
ZONES = st.sampled_from([None, dt.UTC, OSLO, dt.timezone(dt.timedelta(hours=-3), "mine")])
DTYPES = hnp.scalar_dtypes() | hnp.unicode_string_dtypes() | hnp.byte_string_dtypes()
SINGLE = st.one_of(
    *(st.none(), st.booleans(), st.integers(), st.integers(-(2**300), 2**300), st.floats()),
    *(st.text(st.characters()), st.binary(), st.decimals(), st.fractions(), st.uuids()),
    *(st.dates(), st.times(timezones=ZONES), st.datetimes(timezones=ZONES), st.timedeltas()),
    st.complex_numbers(),
    hnp.arrays(DTYPES, ()).map(lambda x: x[()]),
    hnp.arrays(DTYPES, hnp.array_shapes(min_dims=0, min_side=0, max_side=3)).map(np.transpose),
    st.builds(lambda n, tz: pd.Timestamp(n, tz=tz), st.integers(-(10**18), 4 * 10**18), ZONES),
    st.builds(pd.Timedelta, st.integers(-(10**9), 10**9), st.sampled_from(["s", "ns"])),
)
VALUES = st.recursive(
    SINGLE,
    lambda inner: st.one_of(
        st.lists(inner),
        st.lists(inner).map(tuple),
        st.lists(inner).map(lambda items: np.fromiter(items, object)),
        st.dictionaries(st.text() | st.integers() | st.tuples(st.dates()), inner),
    ),
    max_leaves=8,
)


@pytest.fixture(scope="module")
def stored(tmp_path_factory):
    path = tmp_path_factory.mktemp("labels") / "value.bp"

    def through_a_file(value):
        archive.write(path, archive.Contents.of("any", {"value": value}))
        return archive.read(path).state()["value"]

    return through_a_file


@seed(0)
@settings(max_examples=150, deadline=None, database=None)
@given(VALUES)
def test_any_value_comes_back(stored, value):
    assert same(stored(value), value)


def test_rare_values_come_back(stored):
    values = [
        *(-0.0, -np.inf, 2**53 + 1, "\ud83d\ude00", {"tuple": [1]}, pd.NA, pd.NaT, np.str_("")),
        np.array(["a", "bc"], dtype=np.dtypes.StringDType()),
        np.array([[(1, 2), None]], dtype=object),
        pd.Timestamp("2024-10-27 02:30").tz_localize(OSLO, ambiguous=False),
        frozenset({1}),
    ]
    assert same(stored(values), values)
    assert stored(-(10**5000)) == -(10**5000)
    assert stored(pd.Timestamp("2024-01-01").as_unit("s")).unit == "s"
    series = pd.Series([0.2, 0.8], pd.Index(["b", "a"], name="class"), name="share")
    pd.testing.assert_series_equal(stored(series), series)


def test_a_file_in_format_1_gives_a_label_of_each_type():
    *labels, series = bp.load(Path(stored_labels.__file__).parent / "format-1/labels.bp").note
    assert same(labels, stored_labels.LABELS) and series.to_dict() == {"b": 0.2, "a": 0.8}


LABELS = {
    "mixed": ["one", 2, 2.5, None, b"x", (1, ("a", False))],
    "bins": list(pd.cut([1.0, 5.0, 9.0], 3).categories),
    "days": list(pd.date_range("2024-03-30", periods=3, tz="Europe/Oslo")),
    "spans of days": list(pd.interval_range(pd.Timestamp("2024-01-01"), periods=2)),
    "quarters": list(pd.period_range("2024", periods=3, freq="Q")),
    "weeks": list(pd.period_range("2024", periods=2, freq="W")),
    "waits": list(pd.to_timedelta([1, 90], "min")),
    "dates": [dt.date(2024, 1, 1), dt.date(2024, 2, 29)],
}


@pytest.mark.parametrize("name", LABELS)
def test_models_keep_their_labels(name, tmp_path):
    labels, path = tuple(LABELS[name]), tmp_path / "model.bp"
    shares = bp.load(bp.DirichletMultinomial(dict.fromkeys(labels, 1)).save(path))
    assert same(shares.coords["category"], labels)
    net = bp.BayesNet([bp.Node("x", labels, table=np.full(len(labels), 1 / len(labels)))])
    case = bp.load(net.given(x=labels[1]).save(path))
    assert same(case.states["x"], labels) and same(case.evidence, {"x": labels[1]})
    if name != "mixed":
        rows = pd.DataFrame({"x": labels})
        fitted = bp.NaiveBayes("categorical").fit(rows, np.arange(len(labels)))
        assert list(bp.load(fitted.save(path)).predict(rows)) == list(range(len(labels)))
