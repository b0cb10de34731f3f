"""Deterministics, predictions and imputed values, in the posterior, its draws and the verdict."""

import pickle

import numpy as np
import pymc as pm
import pytest
from scipy import stats

import bayesppl as bp


@pytest.fixture(scope="module")
def model():
    with pm.Model() as model:
        rate = pm.Gamma("rate", 2, 1)
        pm.Poisson("seen", rate, observed=[3, 5])
        pm.Deterministic("wait", pm.Data("days", 7.0) / rate)
        pm.Deterministic("total", pm.Poisson("next", 4 * rate, shape=2).sum())
    return model


def right_draws():
    rng = np.random.default_rng(0)
    rate = rng.gamma(10, 1 / 3, (4, 1000))
    return {"rate": rate, "next": rng.poisson(4 * rate[..., None], (4, 1000, 2))}


def test_they_have_laws_that_are_marked(model, tmp_path):
    post = bp.exact(model)
    assert post.methods == {"rate": "closed form"} | dict.fromkeys(
        ["next", "wait", "total"], "Monte Carlo"
    )
    peers = {
        "wait": stats.invgamma(10, scale=21),
        "next": stats.nbinom(10, 3 / 7),
        "total": stats.nbinom(10, 3 / 11),
    }
    for name, peer in peers.items():
        assert np.abs(post[name].mean() - peer.mean()).max() < 4.5 * post[name].error * peer.std()
    assert post.evidence == pytest.approx(
        stats.nbinom.pmf(8, 2, 1 / 3) * stats.binom.pmf(3, 8, 0.5)
    )
    bp.report(post, tmp_path / "page.html")
    note = "By Monte Carlo, from joint draws: next, wait"
    assert note in str(post) and note in (tmp_path / "page.html").read_text()


def test_they_are_drawn_with_their_variables_and_keep_their_data(model):
    post = pickle.loads(pickle.dumps(bp.exact(model)))
    pm.set_data({"days": 1.0}, model)
    drawn = post.draw(100, random_seed=1)
    pm.set_data({"days": 7.0}, model)
    assert drawn["wait"] == pytest.approx(7 / drawn["rate"])
    assert np.array_equal(drawn["total"], drawn["next"].sum(axis=1))


def test_a_prediction_must_follow_its_own_parent(model):
    draws = right_draws()
    assert bp.validate(model, draws).verdict == "agree"
    assert bp.validate(model, draws | {"next": draws["next"][::-1]}).verdict == "disagree"
    assert bp.validate(model, draws | {"next": draws["next"] + 1}).verdict == "disagree"
    assert bp.validate(model, {"rate": draws["rate"]}).verdict == "inconclusive"


@pytest.mark.parametrize(("value", "verdict"), [(-1, "disagree"), (2.5, "disagree"), (50, "agree")])
def test_one_draw_of_a_prediction_is_blamed_only_if_it_is_impossible(model, value, verdict):
    draws = right_draws()
    draws["next"] = draws["next"].astype(float)
    draws["next"][0, 0, 0] = value
    assert bp.validate(model, draws).verdict == verdict


@pytest.mark.filterwarnings("ignore:Data in y contains missing")
def test_an_imputed_count():
    with pm.Model() as model:
        pm.Poisson("y", pm.Gamma("rate", 2, 1) * np.array([1, 10, 1]), observed=[3, np.nan, 5])
    post, peer = bp.exact(model), stats.nbinom(10, 3 / 13)
    missing = post["y_unobserved"]
    assert repr(post["rate"]) == "Gamma(10, 3)"
    assert missing.mean() == pytest.approx([peer.mean()], abs=4.5 * missing.error * peer.std())
    assert post["y"].mean() == pytest.approx([3, *missing.mean(), 5])


def test_a_deterministic_that_is_left_out_says_why():
    with pm.Model() as model:
        pm.Deterministic("root", pm.Normal("x") ** 0.5)
    assert "root is left out: it is not finite" in str(bp.exact(model))


def test_rounding_in_a_constant_deterministic_is_not_checked():
    with pm.Model() as model:
        z = pm.ZeroSumNormal("z", shape=3)
        pm.Deterministic("constants", pm.math.stack([z.sum(), (z / z.std()).std(), 0.1 + 0 * z[0]]))
        pm.Deterministic("tiny", 1e-20 * z[0])
    z = np.random.default_rng(0).normal(size=(4, 1000, 3))
    z -= z.mean(axis=-1, keepdims=True)
    constants = np.stack([z.sum(axis=-1), 1 + 0 * z[..., 0], 0.1 + 0 * z[..., 0]], axis=-1)
    draws = {"z": z, "constants": constants, "tiny": 1e-20 * z[..., 0]}
    assert bp.validate(model, draws).verdict == "agree"
    assert bp.validate(model, draws | {"tiny": 2 * draws["tiny"]}).verdict == "disagree"


def test_a_prediction_too_rare_for_the_draws_rests_on_the_identities():
    with pm.Model() as model:
        pm.Binomial("seen", 10, p := pm.Beta("p", 1, 1), observed=3)
        pm.Poisson("next", 1e-7 * p)
    draws = {"p": np.random.default_rng(0).beta(4, 8, (4, 1000)), "next": np.zeros((4, 1000), int)}
    assert bp.validate(model, draws).basis["next"] == "identities"
    draws["next"][:, 100:103] = 50
    assert bp.validate(model, draws).verdict == "disagree"


@pytest.fixture(scope="module")
def arms():
    with pm.Model() as model:
        p = pm.Beta("p", [10, 60], [90, 40])
        pm.Deterministic("better", p[1] > p[0])
        pm.Deterministic("pay", 1000 * pm.math.maximum(p[1] - 0.7, 0))
    p = np.random.default_rng(0).beta([10, 60], [90, 40], (4, 1000, 2))
    return model, {"p": p, "better": p[..., 1] > p[..., 0], "pay": 1000 * (p[..., 1] - 0.7).clip(0)}


@pytest.mark.parametrize(("name", "factor"), [("better", 0), ("pay", 3)])
def test_a_deterministic_must_be_what_its_variables_give(arms, name, factor):
    model, draws = arms
    check = bp.validate(model, draws | {name: factor * draws[name]})
    assert check.verdict == "disagree" and "not what its variables give" in " ".join(check.findings)


def test_rounding_does_not_make_a_deterministic_wrong(arms):
    model, draws = arms
    assert bp.validate(model, draws | {"p": draws["p"].round(3)}).verdict == "agree"
