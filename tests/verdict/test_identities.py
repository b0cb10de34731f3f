"""The verdict where there is no reference."""

import json
from functools import partial

import numpy as np
import pymc as pm
import pytensor.tensor as pt
import pytest
import xarray as xr
from hypothesis import given
from hypothesis import strategies as st
from pytensor.graph import Apply, Op
from scipy import stats

import bayesppl as bp
from bayesppl.core.arviz_versions import container
from bayesppl.families.user_model import derived
from bayesppl.verdict.identities import continuous
from bayesppl.verdict.identities.balance import Flows
from benchmarks import targets
from benchmarks.targets import on_basis
from tests.test_cli import run

SHAPE = (4, 1000)


@pytest.fixture
def rng():
    return np.random.default_rng(0)


def verdict(model, draws, **options):
    with on_basis("identities"):
        return bp.validate(model, draws, **options)


@given(
    st.lists(st.integers(0, 4), min_size=2, max_size=8).filter(any), st.integers(1, 3), st.randoms()
)
def test_balance_and_its_variance_are_exact_on_a_complete_sample(counts, step, random):
    p, x = np.pad(counts, step).astype(float), step + np.repeat(range(len(counts)), counts)
    on_edge = np.array([random.uniform(-1, 1) for _ in p])  # by its lower end
    with np.errstate(divide="ignore"):
        flows = Flows.of(np.log(p[x + step] / p[x]), np.log(p[x - step] / p[x]))
    series, sd = flows.series(on_edge[x], on_edge[x - step])
    assert series.mean() == pytest.approx(0, abs=1e-12)
    assert sd**2 == pytest.approx(series.var(), abs=1e-12)


@pytest.mark.parametrize(
    "target",
    [
        "correlated",
        "cauchy",
        "tiny_shapes",
        "funnel",
        "steps",
        "constrained",
        "indicators",
        "counts",
    ],
)
def test_right_draws_are_consistent(target, rng):
    model, draws = getattr(targets, target)(rng)
    check = verdict(model, draws)
    assert (check.verdict, check.basis) == ("consistent", dict.fromkeys(draws, "identities"))
    assert set(check.table["outcome"]) == {"consistent"} and not check.unchecked


@pytest.mark.parametrize("basis", ["importance sampling", "identities"])
@pytest.mark.parametrize("bug", targets.BUGS)
def test_planted_bugs(bug, basis, rng):
    with on_basis(basis):
        assert bp.validate(*targets.BUGS[bug](rng)).verdict == "disagree"


@pytest.fixture
def by_scores(monkeypatch):
    """As for a model too costly to test every move of."""
    monkeypatch.setattr(continuous, "FREE_WORK", 0)


@pytest.mark.usefixtures("by_scores")
@pytest.mark.parametrize(
    ("change", "finding"),
    [
        (lambda x: x + 0.3 * x.std(), "x[17]: its draws lie too high"),
        (lambda x: x - 0.3 * x.std(), "x[17]: its draws lie too low"),
        (lambda x: 0.85 * x, "x[17]: its draws are spread too narrowly"),
        (lambda x: 1.2 * x, "x[17]: its draws are spread too widely"),
    ],
)
def test_scores_point_to_one_element_among_many(change, finding, rng):
    model, draws = targets.correlated(rng, 60)
    draws["x"][..., 17] = change(draws["x"][..., 17])
    assert verdict(model, draws).findings[0].startswith(finding)


@pytest.mark.usefixtures("by_scores")
def test_scores_point_to_a_distant_pair(rng):
    with pm.Model() as model:
        pm.Normal("x", shape=60)
    x = targets.normals(rng, 60)
    x[..., 50] = 0.2 * x[..., 3] + np.sqrt(0.96) * x[..., 50]
    finding = verdict(model, {"x": x}).findings[0]
    assert all(words in finding for words in ("x[3]", "x[50]", "rise together too much"))


@pytest.mark.usefixtures("by_scores")
@pytest.mark.parametrize(("odds", "outcome"), [(3, "consistent"), (1, "disagree")])
def test_a_jump_neither_raises_an_alarm_nor_hides_a_fault(odds, outcome, rng):
    assert verdict(*targets.steps(rng, 12, odds)).verdict == outcome


@pytest.mark.parametrize(("missing", "outcome"), [(0, "consistent"), (0.1, "disagree")])
def test_a_funnel_whose_neck_is_never_entered(missing, outcome, rng):
    with pm.Model() as model:
        pm.Laplace("effects", 0, pm.HalfNormal("scale"), shape=50)
    scale = stats.halfnorm.ppf(rng.uniform(missing, 1, SHAPE))
    draws = {"scale": scale, "effects": scale[..., None] * rng.laplace(size=(*SHAPE, 50))}
    assert verdict(model, draws).verdict == outcome


def test_states_that_are_numbered_from_one(rng):
    with pm.Model() as model:
        pm.Laplace("x", pt.arange(4.0)[pm.Categorical("k", np.ones(4) / 4, shape=50)], 1)
    k = rng.integers(4, size=(*SHAPE, 50))
    check = bp.validate(model, {"k": k + 1, "x": k + rng.laplace(size=k.shape)})
    assert check.verdict == "disagree" and "outside 0 to 3" in check.findings[0]


class BlackBox(Op):
    """A standard Normal's log density, with no gradient."""

    gufunc_signature = "(n)->()"

    def make_node(self, x):
        return Apply(self, [pt.as_tensor(x)], [pt.dscalar()])

    def perform(self, node, inputs, outputs):
        outputs[0][0] = np.asarray(-(inputs[0] ** 2).sum() / 2)


@pytest.mark.usefixtures("by_scores")
def test_without_a_gradient(rng, monkeypatch):
    with pm.Model() as model:
        pm.Potential("y", BlackBox()(pm.Flat("x", shape=5)))
    x = rng.normal(size=(4, 250, 5))
    assert verdict(model, {"x": x}).verdict == "consistent"
    assert verdict(model, {"x": x + 0.4 * (np.arange(5) == 4)}).findings[0].startswith("x[4]")
    monkeypatch.setattr(continuous, "MOST_WORK", 0)
    check = verdict(model, {"x": x})
    assert check.verdict == "inconclusive" and "too long" in check.unchecked["x"]


def test_one_state_among_many_that_is_too_common(rng):
    with pm.Model() as model:
        k = pm.Categorical("k", np.full(10, 0.1), shape=3)
        pm.Normal("y", pt.zeros(10)[k], observed=np.zeros(3))  # a step past 9 is no index
    x = rng.integers(10, size=(*SHAPE, 3))
    assert verdict(model, {"k": x}).verdict == "consistent"
    x[rng.random(SHAPE) < 0.1, 1] = 5
    assert verdict(model, {"k": x}).findings[0].startswith("k[1]")


def test_discrete_neighbours_and_their_dependence(rng):
    with pm.Model() as model:
        z = pm.Bernoulli("z", 0.5, shape=200)
        pm.Potential("links", np.log(3) * pt.eq(z[1:], z[:-1]))
    flips = rng.random((*SHAPE, 200)) < np.r_[0.5, [0.25] * 199]
    z = np.cumsum(flips, axis=-1) % 2
    assert verdict(model, {"z": z}).verdict == "consistent"
    z[..., 100:] ^= rng.random((*SHAPE, 1)) < 0.2
    assert "z[99]" in (finding := verdict(model, {"z": z}).findings[0]) and "z[100]" in finding


def test_a_discrete_element_that_is_stuck_or_cannot_move_alone_does_not_pass(rng):
    with pm.Model() as model:
        pm.Poisson("n", 3)
    assert verdict(model, {"n": np.full(SHAPE, 8)}).verdict == "inconclusive"
    with pm.Model() as model:
        pm.Multinomial("n", 10, [0.2, 0.3, 0.5])
    for stuck_or_wrong in (
        np.tile([10, 0, 0], (*SHAPE, 1)),
        rng.multinomial(10, [0.5, 0.3, 0.2], SHAPE),
    ):
        check = verdict(model, {"n": stuck_or_wrong})
        assert check.verdict == "inconclusive" and "unless another element" in check.unchecked["n"]
    with pm.Model() as model:
        pm.Normal("total", pm.Poisson("n", 20, shape=3).sum(), 0.1, observed=60)
    assert (
        verdict(model, {"n": rng.multinomial(60, [0.8, 0.1, 0.1], SHAPE)}).verdict == "inconclusive"
    )


def test_an_element_that_its_data_hold_still_passes(rng):
    with pm.Model() as model:
        pm.Binomial("seen", 3, 0.5 * pm.Bernoulli("present", 0.5, shape=2), observed=[2, 0])
    present = (rng.random((*SHAPE, 2)) < [1, 1 / 9]).astype(int)
    assert verdict(model, {"present": present}).verdict == "consistent"


@pytest.mark.parametrize(("last", "outcome"), [(0.3, "consistent"), (0.2, "disagree")])
def test_the_weight_across_a_gap(last, outcome, rng):
    with pm.Model() as model:
        pm.Categorical("k", [0.35, 0.35, 0, 0, 0.3])
    k = rng.choice([0, 1, 4], SHAPE, p=[(1 - last) / 2, (1 - last) / 2, last])
    assert verdict(model, {"k": k}).verdict == outcome


@pytest.mark.parametrize("name", ["x", "n"])
def test_one_wild_draw(name, rng):
    with pm.Model() as model:
        pm.Laplace("x", 0, 1, shape=2)
        pm.Poisson("n", 3, shape=2)
    draws = {"x": rng.laplace(size=(*SHAPE, 2)), "n": rng.poisson(3, (*SHAPE, 2))}
    draws[name][1, 7, 1] = 60
    assert verdict(model, draws).findings[0].startswith(f"{name}[1]: some draws lie far out")


@pytest.mark.usefixtures("by_scores")
def test_a_jump_inside_a_log_probability(rng):
    with pm.Model() as model:
        edge = pm.Normal("edge")
        pm.Potential("joined", 0 * (edge + pm.Normal("x", shape=100)))
        parts = [pm.Uniform.dist(-100.0, edge), pm.Uniform.dist(-100.0, 100.0)]
        pm.Mixture("y", [0.5, 0.5], parts, observed=[0.0, 0])
    draws = {"edge": rng.normal(size=SHAPE), "x": rng.normal(size=(*SHAPE, 100))}
    assert verdict(model, draws).findings[0].startswith("edge: its draws lie too low")


def test_chains_that_have_not_mixed_and_impossible_draws(rng):
    model, draws = targets.rates(rng)
    assert verdict(model, {"x": draws["x"].repeat(40, axis=1)[:, :1000]}).verdict == "inconclusive"
    assert verdict(model, {"x": np.full((*SHAPE, 4), 0.2)}).verdict != "consistent"
    draws["x"][0, 0, 0] = 1.5
    assert verdict(model, draws).verdict == "disagree"


def test_an_improper_posterior_is_consistent_with_nothing(rng):
    with pm.Model() as model:
        pm.Potential("y", pt.logaddexp(-(pm.Flat("x") ** 2) / 2, -60))
    check = bp.validate(model, {"x": rng.normal(size=SHAPE)})
    assert check.verdict == "inconclusive" and "improper" in check.unchecked["x"]


def test_a_prediction_beside_an_exact_variable(rng, tmp_path, monkeypatch):
    monkeypatch.setattr(derived, "MOST_ELEMENTS", 0)  # as if it were too large to keep draws of
    with pm.Model() as model:
        rate = pm.Gamma("rate", 2, 1)
        pm.Poisson("seen", rate, observed=4)
        pm.Poisson("next", rate)
    rates = rng.gamma(6, 0.5, SHAPE)
    draws = {"rate": rates, "next": rng.poisson(rates)}
    check = bp.testing.assert_consistent(model, draws)
    assert check.basis == {"rate": "exact", "next": "identities"}
    with pytest.raises(AssertionError, match="Verdict: consistent"):
        bp.testing.assert_agrees(check)
    assert "may have missed a mode" in bp.report(check, tmp_path / "r.html").read_text()
    assert "Identities alone" in bp.report(model, tmp_path / "r.md", validate=check).read_text()
    assert bp.validate(model, draws, var_names=["rate"]).verdict == "agree"
    shuffled = partial(bp.validate, model, draws | {"next": rng.permuted(draws["next"], axis=1)})
    assert any("next with rate" in finding for finding in shuffled().findings)
    with pytest.raises(AssertionError, match="Verdict: disagree"):
        bp.testing.assert_consistent(shuffled(var_names=["next"]))


def test_the_command_has_an_exit_code_for_it(rng, tmp_path):
    body = (
        "  with pm.Model() as m: pm.Potential('p', 0 * pm.Laplace('x', 0, 1, shape=50))\n  return m"
    )
    (tmp_path / "m.py").write_text(f"import pymc as pm\ndef build():\n{body}")
    posterior = xr.Dataset({"x": (("chain", "draw", "i"), rng.laplace(size=(*SHAPE, 50)))})
    container({"posterior": posterior}).to_netcdf(tmp_path / "d.nc", engine="h5netcdf")
    files = "--draws", tmp_path / "d.nc", "--report", tmp_path / "r.html"
    result = run("validate", tmp_path / "m.py", *files, "--json")
    assert (result.exit_code, json.loads(result.stdout)["basis"]) == (5, {"x": "identities"})
