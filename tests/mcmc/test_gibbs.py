import warnings
from itertools import product

import numpy as np
import pymc as pm
import pytensor.tensor as pt
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from scipy import special, stats

import bayesppl as bp
from bayesppl.families.networks import builder
from bayesppl.mcmc.gibbs.sampling import read_whole
from tests.support import NETWORKS, QUIET, binary, cases, corpus_case, grid_net, random_net

ASIA = bp.examples.asia()
HARD = ASIA.given(smoke="yes", xray="yes", dysp="yes")


def hand_written():
    with pm.Model() as model:
        rain = pm.Bernoulli("rain", 0.3)
        level = pm.DiscreteUniform("level", -1, 1)
        pick = pm.Categorical("pick", pt.stack([[0.2, 0.8, 0.0], [0.5, 0.1, 0.4]])[rain])
        flags = pm.Bernoulli("flags", pm.math.switch(rain, 0.8, [0.3, 0.1]), shape=2)
        heads = pm.Binomial("heads", 2, pm.math.sigmoid(level + flags.sum()))
        pm.Normal("y", pt.constant([0.0, 2.0])[flags] + level, 1, observed=[0.4, 1.7])
        pm.Potential("tie", pt.where(pt.eq(pick, heads), 0.0, -1.5))
        pm.Deterministic("wide", 1000 * pick)
    return model


def own_logp_by_enumeration(model):
    logp = model.compile_logp(mode="FAST_COMPILE")
    states = list(product(range(2), range(3), range(3), range(2), range(2), range(3)))
    points = (
        {"rain": r, "level": v - 1, "pick": p, "flags": np.array([f, g]), "heads": h}
        for r, v, p, f, g, h in states
    )
    with np.errstate(all="ignore"):
        return np.array(states), np.array([logp(point) for point in points])


@pytest.fixture(scope="module")
def enumerated():
    return own_logp_by_enumeration(hand_written())


def test_factors_sum_to_the_models_own_logp(enumerated):
    factors = read_whole(hand_written())
    logs = factors.values
    found = [
        sum(
            f.view(factors.cards, logs)[tuple(state[v] for v, _ in f.scope)]
            for f in factors.factors
        )
        for state in enumerated[0]
    ]
    assert found == pytest.approx(enumerated[1], abs=1e-6)


@pytest.mark.filterwarnings("ignore:Some tables with zeros")
@pytest.mark.parametrize("budget", [1, 12, 60, None])
@pytest.mark.slow
def test_small_blocks_follow_the_models_own_logp(enumerated, budget):
    posterior = bp.sample(hand_written(), 40_000, budget=budget, **QUIET)["posterior"]
    assert posterior.attrs["independent_draws"] == (budget is None)
    assert (posterior["wide"] == 1000 * posterior["pick"].astype(int)).all()
    thin = {name: x.values[:, ::20] for name, x in posterior.items()}
    flags = np.moveaxis(thin["flags"], -1, 0)
    columns = [thin["rain"], thin["level"] + 1, thin["pick"], *flags, thin["heads"]]
    counts = np.bincount(np.ravel_multi_index(columns, (2, 3, 3, 2, 2, 3)).ravel(), minlength=216)
    expected = special.softmax(enumerated[1]) * counts.sum()
    assert not counts[expected == 0].any()
    common = expected > 5
    pooled = [np.append(x[common], x[~common].sum()) for x in (counts, expected)]
    assert stats.chisquare(*pooled).pvalue > 1e-3


@settings(max_examples=25)
@given(cases(most_nodes=9))
def test_random_nets_agree_or_are_refused(case):
    net, findings, likelihoods = case
    model = net.given(findings).given_likelihood(likelihoods)
    try:
        model.exact("enumeration")
    except bp.ImpossibleEvidence:
        with pytest.raises(bp.BayesPPLError, match=r"probability 0|nothing to sample"):
            model.sample(**QUIET)
    else:
        if len(findings) < len(net.nodes):
            bp.testing.assert_agrees(model, alpha=1e-4)


@settings(max_examples=15)
@given(st.integers(0, 2**32), st.sampled_from([1, 10, 40]))
def test_random_nets_agree_with_small_blocks(seed, budget):
    net = random_net(np.random.default_rng(seed), 10, zeros=0, least_states=2)
    case = net.given_likelihood({n: np.arange(1, len(s) + 1) for n, s in net.states.items()})
    bp.testing.assert_agrees(case, budget=budget, alpha=1e-4)


def test_the_default_crosses_deterministic_tables():
    check = bp.testing.assert_agrees(HARD)
    assert check.run["independent_draws"] and check.idata["posterior"]["lung"].dtype == np.int64
    with pytest.warns(UserWarning, match="may not reach every possible state"):
        assert HARD.validate(budget=4, **QUIET).verdict == "agree"


def test_interventions_and_likelihoods_reach_pymc():
    bp.testing.assert_agrees(ASIA.do(either="yes").given_likelihood(dysp=[0.1, 0.7]))


def test_a_bug_planted_in_the_builder_is_caught(monkeypatch):
    constant = pt.constant
    monkeypatch.setattr(builder.pt, "constant", lambda x: constant(x.swapaxes(0, -2)))
    assert ASIA.given(smoke="yes").validate(**QUIET).verdict == "disagree"


def test_draws_do_not_depend_on_the_cores():
    case = grid_net(6).given(x5_5="yes")
    one, two = (case.sample(200, budget=30, cores=n, **QUIET)["posterior"] for n in (1, 2))
    assert one.equals(two) and one.attrs["blocks"] > 1


def test_chains_start_dispersed_and_possible():
    chain = [binary("x0", [], 0.999), *(binary(f"x{i + 1}", [f"x{i}"], [1, 0]) for i in range(30))]
    case = bp.BayesNet(chain).given_likelihood(x30=[1, 2])
    with warnings.catch_warnings(action="ignore"):
        posterior = case.sample(8, chains=12, tune=0, budget=8, **QUIET)["posterior"]
    assert (posterior["x0"] == posterior["x30"]).all() and 0 < posterior["x0"].mean() < 1


def test_thousands_of_findings():
    rows = [[0.02, 0.01]] * 1201 + [[0.01, 0.02]] * 1200
    signs = [binary(f"f{i}", ["class"], row) for i, row in enumerate(rows)]
    case = bp.BayesNet([binary("class", [], 0.5), *signs]).given({f.name: "yes" for f in signs})
    bp.testing.assert_agrees(case)


@pytest.mark.parametrize("name", NETWORKS)
@pytest.mark.slow
def test_corpus_networks_agree(corpus, name):
    bp.testing.assert_agrees(corpus_case(corpus, name)[0])


def test_as_a_step_on_a_net():
    with HARD.to_pymc():
        idata = pm.sample(1000, tune=5, chains=4, cores=1, step=bp.BlockedGibbs(), **QUIET)
    bp.testing.assert_agrees(HARD, idata)


@pytest.mark.slow
def test_as_a_step_beside_nuts():
    y = np.array([-1.2, 0.3, 0.9, 2.1])
    with pm.Model() as model:
        share = pm.Beta("share", 2, 2)
        z = pm.Bernoulli("z", share, shape=4)
        pm.Normal("y", pt.constant([0.0, 1.0])[z], 1, observed=y)
    posterior = bp.sample(model, 1500, chains=2, tune=300, cores=1, **QUIET)["posterior"]
    assert "blocked Gibbs" in posterior.attrs["sampler"]
    grid = np.linspace(0, 1, 2001)[:, None]
    on, off = grid * stats.norm.pdf(y, 1), (1 - grid) * stats.norm.pdf(y)
    weights = (on + off).prod(axis=1) * stats.beta.pdf(grid[:, 0], 2, 2)
    exact = weights @ np.hstack([grid, on / (on + off)]) / weights.sum()
    found = np.append(posterior["share"].mean(), posterior["z"].mean(("chain", "draw")))
    assert found == pytest.approx(exact, abs=4.5 * 0.5 / np.sqrt(1000))  # an ESS of 1,000 or more
