"""What blocked Gibbs reads from a graph is the model's own log probability."""

import os
import signal
import threading
import time
from itertools import product

import numpy as np
import pymc as pm
import pytensor
import pytensor.tensor as pt
import pytest
from scipy import special, stats

import bayesppl as bp
from bayesppl.mcmc.gibbs import kernels
from bayesppl.mcmc.gibbs.chains import Chain, GibbsSampler
from bayesppl.mcmc.gibbs.sampling import confirm_whole, read_whole
from bayesppl.pymc_graph.factors import lookups
from bayesppl.pymc_graph.reader import Unreadable
from tests.support import QUIET, binary, random_net


@pytest.fixture(autouse=True)
def uncompiled():
    with pytensor.config.change_flags(mode="FAST_COMPILE"):
        yield


def assert_share(hits, expected):
    """For independent draws."""
    assert stats.binomtest(int(np.sum(hits)), np.size(hits), expected).pvalue > 1e-5


def independent_draws(model):
    posterior = bp.sample(model, **QUIET)["posterior"]
    assert posterior.attrs["independent_draws"]
    return {name: x.values for name, x in posterior.items()}


def steps_from(step, point, name, count=300):
    return np.array([step.step(point)[0][name] for _ in range(count)])


def test_a_potential_adds_an_entry_of_a_table_and_not_its_log():
    with pm.Model() as model:
        w = pm.Dirichlet("w", [5.0, 1.0])
        pm.Potential("bonus", w[pm.Categorical("z", [0.5, 0.5])])
    posterior = bp.sample(model, 300, chains=1, tune=30, cores=1, **QUIET)["posterior"]
    first, second = special.hyp1f1(5, 6, 1), special.hyp1f1(1, 6, 1)  # E exp(w) of a Beta
    expected = first / (first + second)
    assert float((posterior["z"] == 0).mean()) == pytest.approx(expected, abs=0.15)  # ESS over 200


def test_a_table_under_another_transform_is_not_drawn_as_a_dirichlet():
    with pm.Model() as model:
        w = pm.Dirichlet("w", [1.0, 1.0], transform=pm.distributions.transforms.ordered)
        pm.Categorical("z", w)
    with pytest.raises(Unreadable, match="w has a transform"):
        read_whole(model)


def test_a_multinomials_total_counts():
    with pm.Model() as model:
        w = pm.Dirichlet("w", [1.0, 1.0])
        pm.Multinomial("seen", pm.DiscreteUniform("n", 2, 5), w, observed=[1, 2])
    with pytest.raises(Unreadable, match="other than as a table"):
        read_whole(model)


def test_a_child_with_invalid_parameters_rules_its_parent_out():
    with pm.Model() as model:
        pm.Bernoulli("child", 0.6 * pm.DiscreteUniform("k", 0, 2))
    k = independent_draws(model)["k"]
    assert k.max() == 1
    assert_share(k, 0.5)


def test_one_elements_invalid_parameter_leaves_the_others_alone():
    with pm.Model() as model:
        z = pm.Bernoulli("z", 0.5, shape=2)
        pm.Bernoulli("y", 0.3 + z * np.array([0.6, 0.9]), observed=[1, 1])
    z = independent_draws(model)["z"]
    assert not z[..., 1].any()
    assert_share(z[..., 0], 0.75)


@pytest.mark.parametrize("measure", [pt.sum, lambda x: x.shape[0]], ids=["sum", "length"])
def test_a_slice_that_ends_at_a_variable(measure):
    with pm.Model() as model:
        k = pm.DiscreteUniform("k", 0, 2)
        pm.Potential("bonus", 1.0 * measure(pt.ones(3)[:k]))
    assert_share(independent_draws(model)["k"] == 2, special.softmax([0, 1, 2])[2])


def test_a_support_that_another_variable_moves():
    with pm.Model() as model:
        n = pm.DiscreteUniform("n", 1, 3)
        k = pm.Binomial("k", n, 0.5)
        pm.Potential("all", pt.where(pt.eq(k, n), 0.0, -np.inf))
    draws = independent_draws(model)
    assert (draws["k"] == draws["n"]).all()
    assert_share(draws["n"] == 1, 4 / 7)


def test_a_constant_potential_can_be_impossible():
    with pm.Model() as model:
        pm.Bernoulli("z", 0.5)
        pm.Potential("never", pt.constant(-np.inf))
    with pytest.raises(bp.ImpossibleEvidence):
        bp.sample(model, **QUIET)


def test_a_deterministic_sees_the_observed_values():
    with pm.Model() as model:
        z = pm.Bernoulli("z", 0.5)
        pm.Deterministic("residual", pm.Normal("y", z, 1, observed=3.0) - z)
    draws = independent_draws(model)
    assert (draws["residual"] == 3 - draws["z"]).all()


def test_a_step_follows_new_data():
    with pm.Model() as model:
        z = pm.Bernoulli("z", pm.Data("prior", 0.5))
        pm.Normal("y", 10 * z, 1, observed=pm.Data("seen", [0.0]))
        step = bp.BlockedGibbs(rng=1)
        point = model.initial_point()
        assert not steps_from(step, point, "z").any()
        pm.set_data({"seen": [10.0, 9.0]})
        assert step.start()["z"] == 1 and steps_from(step, point, "z").all()
        pm.set_data({"seen": [5.0], "prior": 0.2})
        assert_share(steps_from(step, point, "z"), 0.2)


def test_a_step_follows_bounds_that_move_a_transformed_variable():
    with pm.Model() as model:
        z = pm.Bernoulli("z", 0.5)
        pm.Normal("y", pm.Uniform("x", 0, 1 + 3 * z), 1, observed=2.0)
        step = bp.BlockedGibbs(rng=1)
    # x stays midway between its bounds, and its density cancels with the Jacobian.
    odds = stats.norm.pdf(2, 2) / stats.norm.pdf(2, 0.5)
    assert_share(steps_from(step, model.initial_point(), "z"), odds / (1 + odds))


def test_a_step_follows_an_index_that_another_step_moves():
    with pm.Model() as model:
        z = pm.Bernoulli("z", 0.5, shape=2)
        pm.Potential("on", 50.0 * z[pm.Bernoulli("which", 0.5)])
        step = bp.BlockedGibbs([z], rng=1)
    for which in (0, 1):
        draws = steps_from(step, model.initial_point() | {"which": np.array(which)}, "z")
        assert draws[:, which].all()
        assert_share(draws[:, 1 - which], 0.5)


def transposed(offset, shape, codes, is_free, read=lookups._looked_up):
    return read(offset, shape, codes[::-1], is_free)


@pytest.mark.parametrize("table", [[[0.9, 0.1], [0.4, 0.6]], [[1.0, 0.0], [1.0, 0.0]]])
def test_a_misreading_is_caught(monkeypatch, table):
    with pm.Model() as model:
        pm.Categorical("b", pt.constant(table)[pm.Categorical("a", [0.3, 0.7])])
    monkeypatch.setattr(lookups, "_looked_up", transposed)
    with pytest.raises(Unreadable, match="do not match"):
        confirm_whole(model, GibbsSampler(read_whole(model), None))
    with pytest.raises(Unreadable, match="do not match"):
        bp.BlockedGibbs(model=model)


@pytest.mark.parametrize("seed", range(2))
def test_our_own_nets_are_read_rightly(seed):
    rng = np.random.default_rng(seed)
    net = random_net(rng, 6, least_states=2)
    case = net.given_likelihood(n0=np.arange(1, len(net.states["n0"]) + 1)).do(n3="s1")
    rows = net.simulate(12, random_seed=seed).astype(object)
    learned = bp.learn_network(
        {n.name: n.parents for n in net.nodes}, rows.mask(rng.random(rows.shape) < 0.2)
    )
    for model in (case.to_pymc(), learned.to_pymc()):
        confirm_whole(model, GibbsSampler(read_whole(model), None))


def test_an_interrupt_inside_a_kernel_is_still_an_interrupt(monkeypatch):
    def interrupted(*_):
        raise SystemError("returned a result with an exception set") from KeyboardInterrupt()

    monkeypatch.setattr(kernels, "tabulate", interrupted)
    with pytest.raises(KeyboardInterrupt):
        bp.examples.asia().sample(**QUIET)


def test_an_interrupt_ends_the_search_for_a_start(monkeypatch, request):
    # A process that a shell starts in the background ignores interrupts.
    handler = signal.signal(signal.SIGINT, signal.default_int_handler)
    request.addfinalizer(lambda: signal.signal(signal.SIGINT, handler))
    rng, bits = np.random.default_rng(0), [binary(f"b{i}", [], 0.5) for i in range(40)]
    odd = np.reshape([sum(states) % 2 for states in product(range(2), repeat=5)], (2,) * 5)
    checks = [
        binary(f"c{i}", [f"b{j}" for j in rng.choice(40, 5, replace=False)], odd) for i in range(38)
    ]
    case = bp.BayesNet(bits + checks).given({c.name: str(rng.choice(c.states)) for c in checks})
    sweep, sweeps, once = Chain.sweep, [], threading.Lock()

    def slow_and_interrupted(*arguments):
        sweeps.append(sweep(*arguments))
        time.sleep(0.01)
        if len(sweeps) > 4 and once.acquire(blocking=False):
            os.kill(os.getpid(), signal.SIGINT)

    monkeypatch.setattr(Chain, "sweep", slow_and_interrupted)
    with pytest.warns(UserWarning, match="zeros"), pytest.raises(KeyboardInterrupt):
        case.sample(budget=64, **QUIET)
    assert len(sweeps) < 200  # of 4,000 in each chain
