"""Values that only look like numbers, and arguments that carry labels."""

from datetime import timedelta

import numpy as np
import pandas as pd
import polars as pl
import pytest
from scipy import stats

import bayesppl as bp

DURATIONS = pd.Series(pd.to_timedelta([1, 2, None], unit="s"))
DATES = pd.Series(pd.to_datetime(["2020-01-01", "2020-01-02", None]))


@pytest.mark.parametrize(
    ("values", "message"),
    [
        (DURATIONS, "durations. Divide"),
        (DURATIONS.astype("category"), "durations"),
        (np.ma.masked_array(DURATIONS.to_numpy(), [0, 0, 1]), "durations"),
        ([1.5, np.timedelta64(1, "D")], "durations"),
        (pl.Series([timedelta(1), timedelta(2)]), "durations"),
        (DATES, "dates or times. Count"),
        (DATES.dt.tz_localize("UTC"), "dates"),
        (np.array([1 + 2j, 3]), "complex"),
    ],
    ids=range(8),
)
def test_dates_durations_and_complex_numbers_are_refused(values, message):
    with pytest.raises(bp.BayesPPLError, match=message):
        bp.NormalInverseGamma(values)
    with pytest.raises(bp.BayesPPLError, match=f"exposure .* {message}"):
        bp.GammaPoisson(10, values)


@pytest.mark.parametrize("method", ["pdf", "logpdf", "cdf", "sf", "ppf"])
def test_a_series_is_matched_by_label(method):
    theta = bp.BetaBinomial({"a": 1, "b": 9}, {"a": 100, "b": 10}, prior=(1, 1)).exact()["theta"]
    ask, expected = getattr(theta, method), getattr(stats.beta([2, 10], [100, 2]), method)
    assert ask(pd.Series({"b": 0.9, "a": 0.01})) == pytest.approx(expected([0.01, 0.9]))
    assert ask(pd.Series([0.02, 0.8])) == pytest.approx(expected([0.02, 0.8]))
    for labels in (["b", "c"], ["b", "b"], ["b"]):
        with pytest.raises(bp.BayesPPLError, match="Give each once"):
            ask(pd.Series(0.5, labels))
