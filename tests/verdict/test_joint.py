"""Draws whose every marginal is right, and whose joint distribution is not."""

import numpy as np
import pytest
from scipy import special, stats

import bayesppl as bp
from bayesppl.verdict import joint
from benchmarks.chains import exact_chains, sticky
from tests.support import binary, grid_net

SHAPE = (4, 1000)


@pytest.fixture
def rng():
    return np.random.default_rng(0)


def coins(count, p=0.5):
    return bp.BayesNet([binary(f"c{i}", [], p) for i in range(count)])


def rates(count):
    return bp.BetaBinomial([2] * count, 10)


def as_rates(normals):
    return {"theta": stats.beta.ppf(special.ndtr(normals), 3, 9)}


@pytest.mark.parametrize("p", [0.5, 0.02])
def test_coins_in_lockstep(rng, p):
    flips = (rng.random(SHAPE) > p).astype(int)
    check = coins(3, p).validate({f"c{i}": flips for i in range(3)})
    assert check.verdict == "disagree" and "do not move together" in check.findings[0]


@pytest.mark.parametrize("count", [3, 7])
def test_coins_that_are_independent_until_the_last(rng, count):
    flips = rng.integers(2, size=(count, *SHAPE))
    flips[-1] = flips[:-1].sum(axis=0) % 2
    check = coins(count).validate({f"c{i}": x for i, x in enumerate(flips)})
    assert check.verdict == "disagree"
    assert check.table["quantity"][0] == " with ".join(f"c{i}" for i in range(count))


def test_two_causes_that_share_their_randomness_though_each_family_is_right(rng):
    net = bp.BayesNet([binary("a", [], 0.5), *(binary(n, ["a"], [0.8, 0.3]) for n in "bc")])
    a = rng.integers(2, size=SHAPE)
    effect = (rng.random(SHAPE) > np.array([0.8, 0.3])[a]).astype(int)
    assert net.validate({"a": a, "b": effect, "c": effect}).verdict == "disagree"


@pytest.mark.parametrize("link", [lambda z: z, lambda z: stats.norm.ppf(stats.chi2.cdf(z**2, 1))])
def test_one_distant_pair_among_many(rng, link):
    normals = rng.standard_normal((*SHAPE, 40))
    normals[..., 31] = link(normals[..., 4])
    check = rates(40).validate(as_rates(normals))
    assert check.verdict == "disagree" and set(check.table["quantity"][0].split(" with ")) == {
        "theta[4]",
        "theta[31]",
    }


def test_slight_links_between_all(rng):
    shared = np.sqrt(0.02) * rng.standard_normal((*SHAPE, 1))
    check = rates(80).validate(as_rates(shared + np.sqrt(0.98) * rng.standard_normal((*SHAPE, 80))))
    assert check.verdict == "disagree" and "all quantities together" in " ".join(check.findings)


def test_draws_that_keep_one_distance_from_the_centre(rng):
    normals = rng.standard_normal((*SHAPE, 50))
    normals *= np.sqrt(50) / np.linalg.norm(normals, axis=-1, keepdims=True)
    assert "the distance from the centre" in rates(50).validate(as_rates(normals)).findings[0]


@pytest.mark.parametrize(
    "model",
    [
        bp.DirichletMultinomial([3, 5]),
        bp.HierarchicalBetaBinomial([1, 4, 2, 9, 3], [10, 12, 9, 15, 11]),
        bp.learn_network({"b": "a"}, {"a": [0, 1, *[None] * 12], "b": [0, 1, *[0, 1] * 6]}),
    ],
    ids=["two shares", "pooled", "missing values"],
)
def test_shuffled_columns(rng, model):
    draws = exact_chains(model, rng)
    assert model.validate(draws).verdict == "agree"
    assert model.validate({n: x.astype("f4") for n, x in draws.items()}).verdict == "agree"
    shuffled = {name: rng.permuted(x, axis=1) for name, x in draws.items()}
    assert model.validate(shuffled).verdict == "disagree"


def test_right_sticky_chains_raise_few_alarms(rng):
    net = grid_net(3).given(x2_2="yes")
    runs = (sticky(rng, exact_chains(net, rng), 0.5) for _ in range(30))
    verdicts = [net.validate(draws, alpha=0.05).verdict for draws in runs]
    assert verdicts.count("disagree") <= stats.binom.ppf(0.999, 30, 0.05)
    assert verdicts.count("agree") >= 20


def test_pairs_past_the_limit_are_listed_as_unchecked(rng, monkeypatch):
    monkeypatch.setattr(joint, "MOST_ELEMENTS", 5)
    check = rates(9).validate(as_rates(rng.standard_normal((*SHAPE, 9))))
    assert check.verdict == "agree" and "dependence of some distant quantities" in check.unchecked
