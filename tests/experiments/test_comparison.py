from fractions import Fraction
from math import comb

import duckdb
import numpy as np
import pandas as pd
import polars as pl
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from scipy import integrate, stats

import bayesppl as bp


def compare(successes, trials, **options):
    data = {"arm": list("ABCDEFGH"[: len(trials)]), "y": successes, "n": trials}
    return bp.compare_rates(data, "arm", successes="y", trials="n", **options)


def test_known_answers():
    tiny = compare([0, 1], [1, 1]).summary()
    assert list(tiny["p_best"]) == pytest.approx([1 / 6, 5 / 6], abs=1e-9)
    assert list(tiny["expected_loss"]) == pytest.approx([11 / 30, 1 / 30], abs=1e-9)
    large = compare([30_000, 30_300], [10**6, 10**6]).summary()
    assert large.loc["B", "p_beats_control"] == pytest.approx(0.8926102, abs=1e-7)
    zeros = compare([0, 0], [10, 100])
    assert zeros.summary().loc["B", "p_best"] == pytest.approx(11 / 112, abs=1e-9)
    assert zeros.exact()["relative_lift"]["B"].mean() == np.inf
    assert zeros.summary().loc["B"].map(np.isfinite).all()


def polynomial_cdf(successes, trials):
    """The Beta CDF as a polynomial with exact coefficients."""
    x, n = np.polynomial.Polynomial([Fraction(0), Fraction(1)]), trials + 1
    return sum(comb(n, k) * x**k * (1 - x) ** (n - k) for k in range(successes + 1, n + 1))


@settings(max_examples=25)
@given(st.lists(st.tuples(st.integers(0, 5), st.integers(0, 5)), min_size=2, max_size=4))
def test_chances_and_losses_equal_exact_fractions(arms):
    def area(polynomial):
        return float(sum(c / Fraction(k + 1) for k, c in enumerate(polynomial.coef)))

    cdfs = [polynomial_cdf(hits, hits + misses) for hits, misses in arms]
    table = compare([y for y, _ in arms], [sum(arm) for arm in arms]).sensitivity({})
    for i, own in enumerate(cdfs):
        others = own**0
        for other in cdfs[:i] + cdfs[i + 1 :]:
            others = others * other
        density = np.polynomial.Polynomial([k * c for k, c in enumerate(own.coef)][1:])
        assert table["p_best"].iloc[i] == pytest.approx(area(density * others), abs=1e-8)
        assert table["expected_loss"].iloc[i] == pytest.approx(area(own - own * others), abs=1e-8)


def test_a_billion_trials_match_the_normal_limit():
    table = compare([5 * 10**8, 5 * 10**8 + 20_000], [10**9] * 2, rope=2e-5).summary().loc["B"]
    gap = stats.norm(2e-5, np.sqrt(0.5e-9))
    assert table["p_best"] == pytest.approx(gap.sf(0), abs=1e-7)
    assert table["p_equivalent"] == pytest.approx(0.5 - gap.cdf(-2e-5), abs=1e-7)
    assert [table["lift_low"], table["lift_high"]] == pytest.approx(gap.interval(0.95), abs=1e-10)


@pytest.mark.parametrize("successes", [[0, 0], [10**9, 3 * 10**9]])
def test_mass_piled_at_a_boundary(successes):
    # There n × theta is Gamma(½), so the chance is an F probability.
    table = compare(successes, [10**9, 3 * 10**9], prior=(0.5, 0.5)).sensitivity({})
    smaller = stats.f(1, 1).cdf(3)
    assert table["p_best"].iloc[1] == pytest.approx(
        smaller if successes[0] else 1 - smaller, abs=1e-7
    )


@pytest.mark.parametrize(
    ("successes", "trials"),
    [([0, 1], [1, 1]), ([3, 40], [25, 200]), ([2, 300], [9, 10**6]), ([0, 0], [10, 100])],
)
@pytest.mark.parametrize("name", ["lift", "relative_lift"])
def test_lift_hdis_by_adaptive_quadrature(successes, trials, name):
    control, arm = (stats.beta(y + 1, n - y + 1) for y, n in zip(successes, trials, strict=True))

    def cdf(gap):
        def control_above(q):
            return control.sf(arm.ppf(q) - gap if name == "lift" else arm.ppf(q) / (1 + gap))

        kinks = arm.cdf([gap, 1 + gap])
        return (
            integrate.quad(control_above, 0, 1, points=kinks, epsabs=1e-10, epsrel=1e-10)[0]
            if gap > -1
            else 0
        )

    dist = compare(successes, trials).exact()[name]["B"]
    low, high = dist.hdi(0.9)
    assert cdf(high) - cdf(low) == pytest.approx(0.9, abs=1e-7)
    step = (high - low) * 1e-4
    for shift in (-step, step) if low - step > -1 else (step,):
        assert cdf(high + shift) - cdf(low + shift) <= 0.9 + 1e-9
    assert cdf(dist.median()) == pytest.approx(0.5, abs=1e-7)


def test_a_lift_hdi_in_closed_form():
    # Two uniform rates differ by a triangular distribution.
    dist = compare([0, 0], [0, 0]).exact()["lift"]["B"]
    assert dist.hdi() == pytest.approx([-(1 - 0.05**0.5), 1 - 0.05**0.5], abs=1e-7)


ROWS = pd.DataFrame(
    {
        "country": ["NA", "EU"] * 6,
        "arm": ["control"] * 4 + ["b"] * 7 + [None],
        "won": ["YES", "no", " No", "", "true", "1", "0", "n/a", "FALSE", "yes", "1.0", "yes"],
    }
)


@pytest.mark.parametrize("engine", ["pandas", "polars", "lazy", "duckdb", "dask"])
def test_every_engine_counts_alike(engine):
    import dask.dataframe as dd

    data = {
        "pandas": lambda: ROWS,
        "polars": lambda: pl.from_pandas(ROWS),
        "lazy": lambda: pl.from_pandas(ROWS).lazy(),
        "duckdb": lambda: duckdb.from_df(ROWS.astype(object)),
        "dask": lambda: dd.from_pandas(ROWS, npartitions=3),
    }[engine]()
    ab = bp.compare_rates(data, arm="arm", outcome="won")
    assert ab.summary()[["successes", "trials"]].to_dict("list") == {
        "successes": [4, 1],
        "trials": [6, 3],
    }
    assert (ab.control, ab.rows_used, ab.rows_left_out) == ("control", 9, 3)
    with pytest.raises(bp.BayesPPLError, match=r"Row [01]: country is '(NA|EU)'"):
        bp.compare_rates(data, arm="arm", outcome="country")


def test_segments_and_updates():
    whole = bp.compare_rates(ROWS, "arm", "won", by="country")
    alone = bp.compare_rates(ROWS[ROWS["country"] == "NA"], "arm", "won")
    assert whole.summary().loc["NA"].equals(alone.summary())
    parts = bp.compare_rates(ROWS[:6], "arm", "won", by="country").update(ROWS[6:])
    assert parts.summary().equals(whole.summary()) and parts.rows_left_out == 3
    assert len(whole.sensitivity()) == 3 * 4 and "NA, control" in repr(whole)


def test_a_named_success():
    rows = {"arm": list("aabb"), "did": ["Bought", "left", "bought", "browsed"]}
    ab = bp.compare_rates(rows, "arm", "did", success="bought")
    assert list(ab.summary()["successes"]) == [1, 1] and "as failures: 'browsed', 'left'" in repr(
        ab
    )
    with pytest.raises(bp.BayesPPLError, match="Unknown success 'buoght'"):
        bp.compare_rates(rows, "arm", "did", success="buoght")


@pytest.mark.parametrize(
    ("successes", "options", "message"),
    [
        ([1, 0.3], {}, "Row 1: y is 0.3"),
        ([11, 1], {}, "Row 0: y is 11 and n is 10"),
        (["1.000", "1"], {}, "could mark thousands"),
        ([1, 1], {"control": "C"}, "Unknown control 'C'"),
        ([1, 1], {"rope": -1}, "rope"),
        ([1, 1], {"by": "arn"}, "Did you mean 'arm'"),
    ],
)
def test_bad_input(successes, options, message):
    with pytest.raises(bp.BayesPPLError, match=message):
        compare(successes, [10, 10], **options)


def test_cookie_cats(corpus):
    rows = pd.read_csv(corpus / "tables/cookie_cats.csv.gz")
    ab = bp.compare_rates(rows, arm="version", outcome="retention_7", control="gate_30")
    assert ab.summary().loc["gate_40", "p_best"] == pytest.approx(0.000777, abs=5e-7)
    bp.testing.assert_agrees(ab)
