"""Any PyMC model is sampled or refused by name, and no two share a compilation."""

import numpy as np
import pandas as pd
import pymc as pm
import pymc.dims as pmd
import pytensor
import pytensor.tensor as pt
import pytest
from pytensor.graph import Apply, Op

import bayesppl as bp
from bayesppl.mcmc import nuts
from bayesppl.mcmc.merged_tables import merge_tables
from bayesppl.pymc_graph.building import add_multinomial, new_model, start_at
from bayesppl.pymc_graph.density import Density
from bayesppl.pymc_graph.reader import Reader
from tests.support import QUIET, binary

SHORT = {"draws": 60, "tune": 20, "chains": 1, "cores": 1, **QUIET}


@pytest.fixture(autouse=True)
def uncompiled():
    with pytensor.config.change_flags(mode="FAST_COMPILE"):
        yield


def minibatch():
    seen = pm.Minibatch(np.arange(10.0), batch_size=2)
    pm.Normal("y", pm.Normal("x"), observed=seen, total_size=10)


def impossible_start():
    pm.Poisson("y", pm.Poisson("n", 2), observed=-1)


def ordered_integers():
    pm.DiscreteUniform("k", 0, 5, shape=2, default_transform=pm.distributions.transforms.ordered)


def fixed_sum():
    z = pm.Bernoulli("z", 0.5, shape=26, initval=np.arange(26) % 2)
    pm.Potential("half", pt.where(pt.eq(z.sum(), 13), 0, -np.inf))


def sign_of_a_continuous_variable():
    pm.Bernoulli("z", 1.0 * (pm.Normal("x", initval=-1.5) > 0))


@pytest.mark.filterwarnings("ignore:.*can stick")
@pytest.mark.parametrize(
    ("build", "cause"),
    [
        (minibatch, "Minibatch"),
        (impossible_start, "not finite where sampling starts"),
        (ordered_integers, "k is discrete"),
        (fixed_sum, "z never left"),
        (sign_of_a_continuous_variable, "z never left"),
        (lambda: pm.Bernoulli("z", 0.5, shape=(pm.Poisson("n", 2),)), "shape of z"),
        (lambda: pm.Bernoulli("z", 0.5, shape=0), "empty"),
        (lambda: pm.Normal("chain"), "'chain'"),
        (lambda: pm.Normal("x", pm.Normal.dist()), "Random variables"),
    ],
)
def test_refusals_name_the_cause(build, cause):
    with pm.Model() as model:
        build()
    with pytest.raises(bp.BayesPPLError, match=cause):
        bp.sample(model, **SHORT)


def test_a_variable_that_the_data_settle_is_not_taken_for_stuck():
    with pm.Model() as model:
        present = pm.Bernoulli("present", 0.5)
        pm.Bernoulli("seen", present * pm.Beta("detection", 1, 1), observed=1)
    assert bp.sample(model, **SHORT)["posterior"]["present"].all()


class NegativeSquare(Op):
    def make_node(self, x):
        return Apply(self, [x], [x.type()])

    def perform(self, node, inputs, outputs):
        outputs[0][0] = np.asarray(-(inputs[0] ** 2))


def test_an_op_with_no_gradient():
    with pm.Model() as model:
        pm.Potential("narrow", 4 * NegativeSquare()(pm.Normal("x")))
    with pytest.warns(UserWarning, match="nutpie cannot compile"):
        idata = bp.sample(model, **SHORT | {"draws": 600}, target_accept=0.9)
    assert float(idata["posterior"]["x"].std()) == pytest.approx(1 / 3, rel=0.2)  # ESS over 400


def test_target_accept_where_nothing_is_continuous():
    idata = bp.BayesNet([binary("lung", [], 0.3)]).sample(
        sampler="pymc", target_accept=0.9, **SHORT
    )
    assert idata["posterior"]["lung"].shape == (1, 60)


@pytest.mark.filterwarnings("ignore:.*can stick")
def test_a_discrete_dims_model():
    with pm.Model(coords={"unit": ["a", "b"], "kind": [0, 1]}) as model:
        p = pmd.as_xtensor(np.array([0.5, 0.5]), dims=("kind",))
        z = pmd.Categorical("z", p=p, core_dims="kind", dims="unit")
        pmd.Deterministic("twice", 2 * z)
        seen = pmd.Data("seen", np.array([0.0, 1.0]), dims="unit")
        pmd.Normal("y", z, 0.1, observed=seen, dims="unit")
    posterior = bp.sample(model, **SHORT | {"tune": 100})["posterior"]
    assert (posterior["twice"].sel(unit="b") == 2).all() and not posterior["z"].sel(unit="a").any()


@pytest.mark.parametrize(("family", "sampler"), [(pm.Normal, "auto"), (pm.Bernoulli, "pymc")])
def test_odd_labels_and_names(family, sampler):
    days = pd.date_range("2020-01-01", periods=2)
    with pm.Model("inner", coords={"day": days, "pair": [(1, "a")], "a,b": [1, "b"]}) as model:
        family("x", 0.5, dims=("day", "pair", "a,b"))
    x = bp.sample(model, sampler=sampler, **SHORT)["posterior"]["inner::x"]
    assert x.sel({"day": days[1], "pair": "(1, 'a')", "a,b": "b"}).shape == (1, 60)


@pytest.mark.parametrize("sampler", ["auto", "pymc"])
def test_the_memory_limit_counts_every_value(sampler):
    with pm.Model() as model:
        z = pm.Bernoulli("z", 0.5, shape=500)
    with pytest.raises(bp.TooLarge):
        bp.sample(model, 10**6, sampler=sampler)
    with model:
        pm.Deterministic("pairs", z[:, None] * z)
    with pytest.raises(bp.TooLarge):
        bp.sample(model, 10**4, sampler=sampler)


def test_only_data_may_differ_within_one_compilation():
    def key(upper=5.0, scale=1.0, seen=(1.0,), term=pm.Potential, observed="a", start=1.0):
        with pm.Model() as model:
            data = {name: pm.Data(name, np.array(seen)) for name in "ab"}
            x = pm.Flat("x", default_transform=pm.distributions.transforms.Interval(0, upper))
            start_at(x, start)
            pm.Normal("y", x, pytensor.shared(scale), observed=data[observed])
            term("extra", -x)
        return nuts._structure(model)

    assert key() == key(seen=(2.0,))
    others = [key(upper=6.0), key(scale=2.0), key(seen=(1.0, 2.0)), key(observed="b")]
    assert len({key(), *others, key(term=pm.Deterministic), key(start=2.0)}) == 7


def test_merged_tables_have_the_same_log_probability():
    rng = np.random.default_rng(1)
    with new_model() as model:
        for name, shape in {"a": (2,), "b": (2, 3), "c": (3, 2, 2)}.items():
            add_multinomial(name, rng.random(shape) + 1, rng.integers(9, size=shape), {})
    merged = merge_tables(model)
    shapes = {"rows_of_2": (7, 2), "rows_of_3": (2, 3)}
    rows = {name: rng.dirichlet(np.ones(k), (1, 1, n)) for name, (n, k) in shapes.items()}

    def logp(model, draws):
        density = Density(Reader(model), model.free_RVs, model.basic_RVs)
        return density.at({model[name]: x[0, 0] for name, x in draws.items()})

    assert logp(merged.model, rows) == pytest.approx(logp(model, merged.split(rows)))
