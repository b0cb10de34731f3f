"""`mean_net` where the data cannot tell a node's states apart."""

import math
from fractions import Fraction
from itertools import product

import numpy as np
import pandas as pd
import pytest

import bayesppl as bp

FORK = {"X": ["H"], "Y": ["H"]}


def pairs(zeros, ones, seen=()):
    """X and Y always agree. `seen` gives H in some rows."""
    values = [0] * zeros + [1] * ones
    return pd.DataFrame(
        {"X": values, "Y": values, "H": [dict(seen).get(i) for i in range(len(values))]}
    )


def evidence(counts):
    """P(rows) for two hidden states under flat priors, from the count of each (X, Y)."""

    def beta(a, b):
        return Fraction(math.factorial(a) * math.factorial(b), math.factorial(a + b + 1))

    total = 0
    for split in product(*(range(n + 1) for n in counts.values())):
        rest = [n - k for n, k in zip(counts.values(), split, strict=True)]
        term = math.prod(map(math.comb, counts.values(), split)) * beta(sum(split), sum(rest))
        for part, axis in product((split, rest), (0, 1)):
            ones = sum(k for k, cell in zip(part, counts, strict=True) if cell[axis])
            term *= beta(ones, sum(part) - ones)
        total += term
    return total


@pytest.mark.parametrize(("zeros", "ones"), [(20, 20), (3, 3), (30, 5)])
def test_a_hidden_cause_predicts_as_the_posterior_does(zeros, ones):
    agree = evidence({(0, 0): zeros, (1, 1): ones + 1})
    differ = evidence({(0, 0): zeros, (1, 1): ones, (1, 0): 1})
    learned = bp.learn_network(FORK, pairs(zeros, ones), states={"H": [0, 1]})
    net = learned.mean_net()
    assert net.given(X=1).probability(Y=1) == pytest.approx(agree / (agree + differ), abs=0.015)
    assert "fitted by Monte Carlo" in repr(net) and "No row shows H" in repr(learned.exact())


@pytest.mark.parametrize(
    ("structure", "rows", "states"),
    [
        (FORK, pairs(6, 6), {"H": [0, 1, 2]}),
        ({"H": ["X"], "Y": ["H"]}, pairs(20, 20), {"H": [0, 1]}),
        (
            {"X": ["G", "H"], "Y": ["G", "H"]},
            pairs(4, 4).assign(G=None),
            {"G": [0, 1], "H": [0, 1]},
        ),
        (FORK, pairs(4, 4, {0: 0}), {"H": [0, 1]}),
        (FORK, pairs(20, 20, {0: 0, 39: 0}), {"H": [0, 1]}),
        (FORK, pd.concat([pairs(20, 20), pd.DataFrame({"H": [0, 1] * 30})]), {"H": [0, 1]}),
    ],
    ids=["three states", "between", "two nodes", "seen once", "seen twice", "seen only alone"],
)
def test_other_hidden_nodes(structure, rows, states):
    learned = bp.learn_network(structure, rows, prior=0.5, states=states)
    learned.exact()
    net = learned.mean_net()
    for x in (0, 1):
        expected = learned.query({"Y": 1}, {"X": x}).mean()
        assert net.given(X=x).probability(Y=1) == pytest.approx(expected, abs=0.03)


def test_one_row_can_fix_the_labels_and_then_the_means_serve():
    learned = bp.learn_network(FORK, pairs(20, 20, {0: "b"}), states={"H": ["a", "b"]})
    net = learned.mean_net()
    assert net["X"].table == pytest.approx(learned.exact()["X"].mean())
    assert repr(net).endswith("(posterior means)") and net.given(X=0).probability(H="b") > 0.9


def test_means_that_serve_need_only_a_few_draws():
    rows = pd.DataFrame({"X": [0, 1] * 200, "Y": [0, 1] * 199 + [0, None]})
    learned = bp.learn_network({"Y": ["X"]}, rows)
    net = learned.mean_net(draws=10**12)  # more than any memory holds
    assert net["Y"].table[:, 1] == pytest.approx([1 / 202, 200 / 201])


def test_by_mcmc_too():
    learned = bp.learn_network(FORK, pairs(20, 20), states={"H": [0, 1, 2]})
    with pytest.raises(bp.NoExactPath):
        learned.exact()
    expected = learned.query({"Y": 1}, {"X": 1}, draws=2000).mean()
    assert expected > 0.8
    net = learned.mean_net(draws=2000)
    assert net.given(X=1).probability(Y=1) == pytest.approx(expected, abs=0.02)


def test_many_children_whose_product_could_underflow():
    names = [f"x{i}" for i in range(60)]
    rows = pd.DataFrame(np.repeat([[0], [1]], 60, axis=1), columns=names).assign(H=None)
    learned = bp.learn_network(dict.fromkeys(names, "H"), rows, 1e-3, {"H": [0, 1]})
    assert learned.mean_net(draws=500).given(x0=1).probability(x1=1) > 0.98


def test_the_report_does_not_give_averaged_tables(tmp_path):
    learned = bp.learn_network(FORK, pairs(6, 6), states={"H": [0, 1]})
    text = bp.report(learned, tmp_path / "r.md").read_text()
    assert "fitted by Monte Carlo" in text and "is highest for" not in text


def test_a_hidden_node_needs_its_states():
    with pytest.raises(bp.BayesPPLError, match=r"No row shows 'H'.*states="):
        bp.learn_network(FORK, pairs(2, 2))
