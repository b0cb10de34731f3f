"""The verdict on a user's model that is solved in part, or whose data have changed."""

import numpy as np
import pymc as pm
import pytest
import xarray as xr
from scipy import stats
from tqdm import tqdm

import bayesppl as bp
from bayesppl.core import progress
from bayesppl.core.arviz_versions import container
from benchmarks.targets import on_basis

SHAPE = (4, 1000)
X, Y = np.array([9.6, 9.8, 10.0, 10.1, 10.3, 10.4]), np.array([20.1, 20.9, 20.7, 21.6, 21.3, 22.0])


@pytest.fixture
def rng():
    return np.random.default_rng(0)


def chains(draws):
    return {name: x.reshape(*SHAPE, *x.shape[1:]) for name, x in draws.items()}


def as_idata(draws, **groups):
    def dataset(arrays, lead=()):
        return xr.Dataset(
            {
                name: ((*lead, *(f"{name}_dim_{i}" for i in range(np.ndim(x) - len(lead)))), x)
                for name, x in arrays.items()
            }
        )

    lead = {"sample_stats": ("chain", "draw"), "posterior_predictive": ("chain", "draw")}
    groups = {name: dataset(x, lead.get(name, ())) for name, x in groups.items()}
    return container({"posterior": dataset(draws, ("chain", "draw")), **groups})


@pytest.fixture(scope="module")
def partly_solved():
    with pm.Model() as model:
        pm.Binomial("won", 10, pm.Beta("rate", 1, 1), observed=3)
        logits = pm.Normal("logits", pm.Normal("mu"), pm.HalfNormal("tau"), shape=48)
        pm.Binomial("y", 10, logit_p=logits, observed=np.arange(48) % 11)
        pm.Normal("z", pm.Poisson("count", 3), 1, observed=2.0)
        cuts = pm.Normal("cuts", shape=2, transform=pm.distributions.transforms.ordered)
        pm.StudentT("u", 3, mu=cuts + pm.Dirichlet("shares", [1, 1]), sigma=1, observed=[0, 1])
    return model


def plausible(rng):
    return {
        "rate": rng.beta(4, 8, SHAPE),
        "logits": rng.normal(size=(*SHAPE, 48)),
        "mu": rng.normal(size=SHAPE),
        "tau": rng.exponential(size=SHAPE),
        "count": rng.poisson(2, SHAPE).astype(float),
        "cuts": np.sort(rng.normal(size=(*SHAPE, 2))),
        "shares": rng.dirichlet([1, 1], SHAPE),
    }


def test_an_unchecked_variable_keeps_the_verdict_from_agreeing(rng):
    draws = plausible(rng)
    with pm.Model() as model:
        pm.Binomial("won", 10, pm.Beta("rate", 1, 1), observed=3)
        pm.Logistic("y", pm.Normal("logits", 0, 2, shape=48).sum(), 1, observed=0.0)
    with pytest.raises(AssertionError, match=r"(?s)inconclusive.*could not be checked"):
        bp.testing.assert_agrees(model, {"rate": draws["rate"]})
    assert bp.validate(model, draws).verdict == "disagree"  # the rest are not its posterior
    assert bp.validate(model, draws, var_names=["rate"]).verdict == "agree"


@pytest.mark.parametrize(
    ("name", "value"),
    [
        ("logits", np.nan),
        ("mu", np.inf),
        ("tau", -1),
        ("count", -2),
        ("count", 1.5),
        ("cuts", [1, 0]),
        ("shares", 0.9),
    ],
)
def test_an_impossible_draw_of_an_unchecked_variable_disagrees(rng, partly_solved, name, value):
    draws = plausible(rng)
    draws[name][2, 7] = value
    with on_basis("identities"):
        check = bp.validate(partly_solved, draws, var_names=["rate", name])
    worst = check.table.iloc[0]
    assert (check.verdict, worst["statistic"]) == ("disagree", "support") and name in worst[
        "quantity"
    ]


@pytest.mark.slow
def test_a_regression_with_each_column_shuffled_or_too_wide_a_ridge(rng):
    with pm.Model() as model:
        line = pm.Normal("a", 0, 10) + pm.Normal("b", 0, 10) * X
        pm.Normal("y", line, pm.HalfNormal("s", 1), observed=Y)
    draws = chains(bp.exact(model).draw(4000, random_seed=1))
    assert bp.validate(model, draws).verdict == "agree"
    shuffled = {name: rng.permuted(x, axis=1) for name, x in draws.items()}
    assert bp.validate(model, shuffled).verdict == "disagree"
    assert bp.validate(model, draws | {"s": shuffled["s"]}).verdict == "disagree"
    # This leaves every marginal and correlation within 0.5%, and doubles the fitted line's sd.
    noise = rng.normal(0, 2, SHAPE) * np.std(draws["a"] + 10 * draws["b"])
    assert "given the rest" in bp.validate(model, draws | {"a": draws["a"] + noise}).findings[0]


def test_rounded_draws_of_an_unchecked_variable_are_not_impossible(rng):
    with pm.Model() as model:
        pm.Beta("rate", 1, 1)
        centres, weights = pm.ZeroSumNormal("centres", shape=3), pm.Dirichlet("weights", [1, 1, 1])
        pm.NormalMixture("y", weights, centres, 1, observed=[0.0, 1])
    centres = rng.normal(size=(*SHAPE, 3))
    draws = {"rate": rng.random(SHAPE), "weights": rng.dirichlet([1, 1, 1], SHAPE).round(4)}
    zero_sum = (centres - centres.mean(axis=-1, keepdims=True)).round(4)
    for x, impossible in ((zero_sum, False), (centres, True)):
        with on_basis("identities"):
            check = bp.validate(model, draws | {"centres": x})
        assert ("support" in check.table["statistic"].tolist()) == impossible


def test_dependence_between_timestamps(rng):
    with pm.Model() as model:
        ends = pm.Uniform("ends", 1.7e9, 1.7e9 + 600, shape=2)
        pm.Normal("gap", ends[0] - ends[1], 40, observed=0.0)
    ends = chains(bp.exact(model).draw(4000, random_seed=1))["ends"]
    assert bp.validate(model, {"ends": ends}).verdict == "agree"
    assert bp.validate(model, {"ends": rng.permuted(ends, axis=1)}).verdict == "disagree"


def test_deterministics_that_repeat_or_are_too_large_to_check(rng):
    with pm.Model() as model:
        share = pm.Deterministic("share", pm.Binomial("k", 300, 0.5) / 300)
        pm.Deterministic("wide", share * np.ones(5001))
    k = rng.binomial(300, 0.53, SHAPE)
    assert bp.validate(model, {"k": k, "share": k / 300}).verdict == "disagree"
    k = rng.binomial(300, 0.5, (1, 600))
    draws = {"k": k, "wide": k[..., None] / 300 * np.ones(5001)}
    assert bp.validate(model, draws).verdict == "agree"
    assert bp.validate(model, draws, var_names=["k", "wide"]).verdict == "inconclusive"
    draws["wide"][0, 3, 7] = np.nan
    assert bp.validate(model, draws).findings == ("wide: 1 draws are NaN.",)


@pytest.fixture
def sampled(rng):
    """A model on pm.Data, and its right draws with the groups that pm.sample gives them."""
    with pm.Model() as model:
        x, slope = pm.Data("x", X), pm.Normal("slope", 0, 10)
        pm.Normal("y", slope * x, 1, observed=pm.Data("seen", Y), shape=x.shape)
        pm.Deterministic("forecast", slope * pm.Data("ahead", 11.0))
    precision = X @ X + 0.01
    slope = rng.normal(X @ Y / precision, precision**-0.5, SHAPE)
    logp = stats.norm.logpdf(slope, 0, 10) + stats.norm.logpdf(Y, slope[..., None] * X).sum(-1)
    groups = {"constant_data": {"x": X, "ahead": 11.0}, "observed_data": {"y": Y}}
    return model, {"slope": slope, "forecast": 11 * slope}, groups | {"sample_stats": {"lp": logp}}


@pytest.mark.parametrize("new", [{"x": X + 1}, {"x": X[:2]}, {"seen": 0 * Y}])
def test_data_that_changed_after_sampling(sampled, new, tmp_path):
    model, draws, groups = sampled
    assert bp.validate(model, as_idata(draws, **groups)).verdict == "agree"
    pm.set_data(new, model=model)
    check = bp.validate(model, as_idata(draws, **groups))
    assert check.verdict == "inconclusive" and f"data {next(iter(new))} changed" in repr(check)
    for name in ("check.html", "check.md"):
        assert "changed after sampling" in bp.report(check, tmp_path / name).read_text()


def test_data_that_only_a_deterministic_uses(sampled):
    model, draws, groups = sampled
    pm.set_data({"ahead": 20.0}, model=model)
    check = bp.validate(model, as_idata(draws, **groups))
    assert check.verdict == "agree" and "ahead changed" in check.unchecked["forecast"]


def test_predictions_that_overwrote_the_record_of_the_data(sampled):
    model, draws, groups = sampled
    groups["posterior_predictive"] = {"y": np.zeros((*SHAPE, 6))}
    assert bp.validate(model, as_idata(draws, **groups)).verdict == "agree"
    for logp in (-groups["sample_stats"]["lp"], groups["sample_stats"]["lp"][:, ::2]):
        other = as_idata(draws, **groups | {"sample_stats": {"lp": logp}})
        assert bp.validate(model, other).verdict == "agree"
    pm.set_data({"x": X + 1}, model=model)
    check = bp.validate(model, as_idata(draws, **groups | {"constant_data": {"x": X + 1}}))
    assert check.verdict == "inconclusive" and "data changed" in check.findings[0]


def test_data_of_unequal_lengths_and_no_record(sampled):
    model, draws, _ = sampled
    pm.set_data({"x": X[:2]}, model=model)
    check = bp.validate(model, draws)
    assert check.verdict == "inconclusive" and "broadcast" in repr(check)


@pytest.mark.parametrize("labels", [[1, 2.5, 5], ["a", "b", "a"]])
def test_coords_as_pymc_stores_them(rng, labels):
    with pm.Model(coords={"dose": labels}) as model:
        pm.Binomial("y", 10, pm.Beta("p", 1, 1, dims="dose"), observed=[1, 5, 8])
    x = rng.beta([2, 6, 9], [10, 6, 3], (*SHAPE, 3))
    draws = xr.DataArray(x, dims=("chain", "draw", "dose"), coords={"dose": labels})
    assert bp.validate(model, {"p": draws}).verdict == "agree"


def test_draws_lead_to_a_peak_that_the_search_missed(rng):
    with pm.Model() as model:
        x = pm.Normal("x", 0, 1)
        pm.Potential("needle", 200 * pm.math.exp(-((x - 7.3) ** 2) / 2e-10))
    assert bp.exact(model)["x"].mean() == pytest.approx(0, abs=1e-3)  # the documented limit
    grid = np.linspace(-6e-6, 6e-6, 100_001)
    weights = np.exp(200 * np.expm1(-(grid**2) / 2e-10))
    check = bp.validate(model, {"x": 7.3 + rng.choice(grid, SHAPE, p=weights / weights.sum())})
    assert check.verdict == "agree" and check.posterior["x"].mean() == pytest.approx(7.3)


@pytest.mark.parametrize("shown", [True, False])
def test_progress_bars_can_be_turned_off(shown, rng, monkeypatch):
    hidden = []
    monkeypatch.setattr("sys.stderr.isatty", lambda: True)
    monkeypatch.setattr(
        progress, "tqdm", lambda disable, **_: hidden.append(disable) or tqdm(disable=True)
    )
    with pm.Model() as model:
        pm.Logistic("x")
    bp.validate(model, {"x": rng.logistic(size=SHAPE)}, progressbar=shown)
    assert set(hidden) == {not shown}
