"""Gross errors in few draws, and right draws that come out of order or under other labels."""

from datetime import date

import numpy as np
import pandas as pd
import pytest
import xarray as xr
from scipy import stats

import bayesppl as bp
from benchmarks.chains import COIN, exact_chains, uniforms, walkers
from tests.support import binary

SHARP = bp.BetaBinomial(200_000, 1_000_000)
MEAN, SD = stats.beta.mean(200_001, 800_001), stats.beta.std(200_001, 800_001)


@pytest.fixture
def rng():
    return np.random.default_rng(0)


@pytest.mark.parametrize(("draws", "sds"), [(300, 1000), (10, 1000), (20, -8)])
def test_a_gross_error_disagrees_at_any_ess(rng, draws, sds):
    check = SHARP.validate({"theta": rng.normal(MEAN + sds * SD, SD, draws)})
    side = "above" if sds > 0 else "below"
    assert check.verdict == "disagree" and f"{abs(sds):,} sd {side}" in check.findings[0]


def test_a_chain_that_is_stuck_or_drifting_far_away_disagrees(rng):
    far = MEAN + 50 * SD
    for x in (np.full((4, 500), far), far + SD * rng.normal(0, 0.1, (4, 500)).cumsum(axis=1)):
        assert SHARP.validate({"theta": x}).verdict == "disagree"


def test_a_few_good_draws_show_a_plain_error_and_never_agree(rng):
    x = rng.normal(MEAN, SD, 300)
    check = SHARP.validate({"theta": x})
    assert check.verdict == "inconclusive" and "too few effective draws" in check.findings[0]
    assert SHARP.validate({"theta": x + SD}).verdict == "disagree"
    assert SHARP.validate({"theta": MEAN + (x - MEAN) / 100}).verdict == "disagree"


def test_a_gross_error_in_a_state(rng):
    flips = (rng.random(200) < 0.5).astype(int)
    assert bp.BayesNet([binary("a", [], 0.99)]).validate({"a": flips}).verdict == "disagree"
    assert bp.BayesNet([binary("a", [], 1e-7)]).validate({"a": 0 * flips}).verdict == "disagree"


def test_one_wild_draw_cannot_hide_in_its_own_variance(rng):
    x = rng.gamma(6, 1 / 2, (4, 1000))
    x[1, 5] = 1e9
    check = bp.GammaPoisson(5, 2).validate({"rate": x})
    assert check.verdict == "disagree" and "1 of 4,000 draws" in check.findings[0]


def test_draws_rounded_onto_a_bound_are_not_wild(rng):
    x = rng.beta(1, 3, (4, 1000)).round(3)
    assert x.min() == 0 and bp.BetaBinomial(0, 2).validate({"theta": x}).verdict == "agree"


@pytest.mark.parametrize(("rho", "draws"), [(0.9, 25), (0.99, 100), (0.999, 300)])
def test_short_slow_chains_are_never_called_wrong(rng, rho, draws):
    runs = (stats.beta.ppf(uniforms(rng, rho, draws=draws), 28, 22) for _ in range(15))
    assert {COIN.validate({"theta": y}).verdict for x in runs for y in (x, x[0])} == {
        "inconclusive"
    }


def test_interleaved_walkers_are_taken_apart(rng):
    x = walkers(rng, 32, 3000)
    for arranged in (x.ravel(), x.reshape(4, -1)):
        check = COIN.validate({"theta": arranged})
        assert check.verdict == "agree" and "32 interleaved" in repr(check)
        assert np.array_equal(check.draws["theta"], x.T)
    assert COIN.validate({"theta": x.ravel() + 0.02}).verdict == "disagree"
    assert COIN.validate({"theta": x[:200]}).verdict == "inconclusive"  # draws first, chains last


@pytest.mark.parametrize(
    ("arrange", "cause"),
    [
        (lambda rng, x: x.ravel()[5:], "32 places before"),
        (lambda rng, x: rng.permutation(x.ravel()), "shuffled"),
        (lambda rng, x: np.tile(x[:, 0], (4, 1)), "share a seed"),
        (lambda rng, x: np.tile(x[-1], (8, 1)), "share a seed"),
    ],
)
def test_chains_that_cannot_be_told_apart_are_not_blamed(rng, arrange, cause):
    for _ in range(4):
        check = COIN.validate({"theta": arrange(rng, walkers(rng, 32, 500))})
        assert check.verdict == "inconclusive" and cause in check.findings[0]
    far = arrange(rng, walkers(rng, 32, 500)) / 100
    assert COIN.validate({"theta": far}).verdict == "disagree"


def test_draws_from_a_grid_repeat_and_are_still_independent(rng):
    grid = np.linspace(0, 1, 1000)
    for b, verdict in ((22, "agree"), (24, "disagree")):
        weights = stats.beta.pdf(grid, 28, b)
        draws = rng.choice(grid, 4000, p=weights / weights.sum())
        assert COIN.validate({"theta": draws}).verdict == verdict


@pytest.mark.parametrize(
    ("labels", "stored"),
    [
        ([1, 2.5, 5], np.array([1, 2.5, 5])),
        ([0.1, 0.2, 0.3], np.array([0.1, 0.2, 0.3], dtype="f4")),
        ([date(2024, 1, d) for d in (1, 2, 3)], pd.date_range("2024-01-01", periods=3, unit="ns")),
        (["1", "01", "1.0"], ["1", "01", "1.0"]),
    ],
)
def test_labels_match_whatever_type_an_array_gave_them(rng, labels, stored):
    with bp.labels_as_given():
        model = bp.BetaBinomial([1, 5, 8], 10, groups=labels)
    x = rng.beta([2, 6, 9], [10, 6, 3], (4, 1000, 3))
    draws = xr.DataArray(x, dims=("chain", "draw", "group"), coords={"group": stored})
    for order in ([0, 1, 2], [2, 0, 1]):
        assert model.validate({"theta": draws.isel(group=order)}).verdict == "agree"


def test_a_filled_in_value_must_be_a_state(rng):
    learned = bp.learn_network({"b": "a"}, {"a": [0, 1, None, None], "b": [0, 1, 1, 0]})
    draws = exact_chains(learned, rng) | {"a_blank": rng.integers(2, size=(4, 1000, 2)) * 1.0}
    assert learned.validate(draws).verdict == "agree"
    draws["a_blank"][0, 0, 1] = np.nan
    assert learned.validate(draws).findings == (
        "a_blank: 1 draws, such as nan, stand for no state.",
    )


def test_too_many_exact_draws_are_refused_at_once():
    for model in (COIN, bp.examples.asia()):
        with pytest.raises(bp.TooLarge, match="10,000,000,000 draws"):
            model.exact().draw(10**10)
