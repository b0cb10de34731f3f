import networkx as nx
import numpy as np
import pytest
from hypothesis import given

import bayesppl as bp
from tests.support import binary, brute_force, cases, margin

ASIA = bp.examples.asia()
YES_NO = ["yes", "no"]


def test_storm_from_its_joint_table():
    table = {("yes", "yes"): 0.25, ("yes", "no"): 0.4, ("no", "yes"): 0.05, ("no", "no"): 0.3}
    pair = bp.BayesNet.from_joint(table, ["storm", "lightning"])
    net = bp.BayesNet([*pair.nodes, binary("thunder", ["lightning"], [0.8, 0.1])])
    assert net.exact()["storm"].prob("no") == pytest.approx(0.35)
    assert net.given(storm="yes").exact()["lightning"].prob("yes") == pytest.approx(5 / 13)
    assert net.given(thunder="yes").exact()["storm"].prob("yes") == pytest.approx(24 / 31)
    assert net.probability(storm="yes", lightning="no", thunder="yes") == pytest.approx(0.04)
    assert net.d_separated("thunder", "storm", given="lightning")
    assert not net.independent("thunder", "storm")

    full = bp.BayesNet.from_joint(brute_force(net), net.states)
    assert (net.free_parameters, full.free_parameters) == (5, 7)
    assert full.independent("thunder", "storm", given="lightning")
    assert not full.d_separated("thunder", "storm", given="lightning")
    assert bp.BayesNet.from_joint(brute_force(net), net.states, net.parents).free_parameters == 5
    with pytest.raises(bp.BayesPPLError, match="lacks the independences"):
        bp.BayesNet.from_joint(brute_force(net), net.states, {"thunder": ["lightning"]})


@pytest.mark.parametrize(("d_parents", "count"), [("B", 12), ("BC", 14)])
def test_free_parameters(d_parents, count):
    parents = {"A": "", "B": "", "C": "AB", "D": d_parents, "E": "CD"}
    net = bp.BayesNet(binary(n, list(p), np.full([2] * len(p), 0.5)) for n, p in parents.items())
    assert net.free_parameters == count
    assert bp.BayesNet.from_joint(brute_force(net), net.states).free_parameters == 31


def test_boxes_and_balls():
    colours = ["green", "yellow", "blue"]
    boxes = {1: np.array([3, 1, 0]), 2: np.array([2, 0, 3])}
    left = {
        (box, colour): np.maximum(balls - (np.arange(3) == i), 0)
        for box, balls in boxes.items()
        for i, colour in enumerate(colours)
    }
    net = bp.BayesNet(
        [
            bp.Node("box", [1, 2], table=[0.5, 0.5]),
            bp.Node("first", colours, ["box"], {box: x / x.sum() for box, x in boxes.items()}),
            bp.Node("draw", colours, ["box", "first"], {k: x / x.sum() for k, x in left.items()}),
        ]
    ).given(first="green")
    assert net.exact()["box"].prob(1) == pytest.approx(15 / 23)
    assert net.exact()["draw"].prob("blue") == pytest.approx(6 / 23)
    bp.testing.assert_agrees(net)  # though ArviZ keeps the name "draw" for itself


def test_spam_with_a_zero():
    words = {"viagra": [0.3, 0.001], "prince": [0.2, 0.1], "udacity": [0, 0.1]}
    net = bp.BayesNet(
        [binary("spam", [], 0.4), *(binary(w, ["spam"], p) for w, p in words.items())]
    )
    post = net.given(viagra="yes", prince="no", udacity="no").exact()
    assert post["spam"].prob("yes") == pytest.approx(0.9949630, abs=1e-7)


def test_asia_as_published():
    post = ASIA.given(asia="yes", dysp="yes").exact()
    found = [post.evidence, *(post[name].prob("yes") for name in ("tub", "lung", "bronc"))]
    assert found == pytest.approx([0.004501375, 0.0877509650, 0.0995251451, 0.8114020716], abs=1e-9)


def test_asia_questions():
    def yes(case, name):
        return case.exact()[name].prob("yes")

    assert yes(ASIA.given(smoke="yes", xray="yes", dysp="yes"), "lung") == pytest.approx(0.723714)
    assert yes(ASIA.do(bronc="no").given(xray="yes"), "dysp") == pytest.approx(0.4456238)
    assert yes(ASIA.given_likelihood(xray=[0.8, 0.2]), "lung") == pytest.approx(0.162826, abs=1e-6)
    assert yes(ASIA, "lung") == pytest.approx(0.055)
    assert ASIA.given(smoke=True).evidence == {"smoke": "yes"}
    assert ASIA.markov_blanket("lung") == {"smoke", "either", "tub"}
    assert nx.is_directed_acyclic_graph(ASIA.graph) and ASIA.graph.number_of_edges() == 8


def test_evidence_opens_a_collider():
    assert ASIA.d_separated("tub", "lung")
    for case in (ASIA.given(xray="yes"), ASIA.given_likelihood(xray=[0.8, 0.2])):
        assert not case.d_separated("tub", "lung") and not case.independent("tub", "lung")


def test_impossible_evidence_names_the_findings():
    with pytest.raises(bp.ImpossibleEvidence, match="either = no, lung = yes"):
        ASIA.given(either="no", lung="yes").exact()
    with pytest.raises(bp.ImpossibleEvidence, match="already 'yes'"):
        ASIA.given(smoke="yes").given(smoke="no")


@pytest.mark.parametrize("method", ["enumeration", "elimination"])
@given(cases())
def test_answers_equal_brute_force(method, case):
    net, findings, likelihoods = case
    joint, model = brute_force(*case), net.given(findings).given_likelihood(likelihoods)
    if not joint.any():
        with pytest.raises(bp.ImpossibleEvidence):
            model.exact(method)
        return
    assert model.exact(method).evidence == pytest.approx(joint.sum())
    everything, names = model.exact(method).marginals(), list(net.states)
    for axis, name in enumerate(names):
        assert everything[name] == pytest.approx(margin(joint, axis))
        assert model.exact(method)[name].probs == pytest.approx(margin(joint, axis))
    axes = range(len(names))[::-2]
    found = model.joint(*(names[axis] for axis in axes))
    assert found.to_numpy() == pytest.approx(margin(joint, *axes).ravel())


@given(cases(most_nodes=5))
def test_d_separation_implies_independence(case):
    net, names = case[0], list(case[0].states)
    if len(names) > 2 and net.d_separated(names[0], names[1], names[2:4]):
        assert net.independent(names[0], names[1], names[2:4])


@pytest.mark.parametrize("findings", [{}, {"xray": "yes", "smoke": "no"}])
def test_simulation_follows_the_joint(findings):
    rows = ASIA.given(findings).simulate(40_000, random_seed=1)
    cells = np.ravel_multi_index([rows[name].cat.codes for name in rows], [2] * 8)
    expected = margin(brute_force(ASIA, findings), *range(8)).ravel() * 40_000
    assert np.all(
        np.abs(np.bincount(cells, minlength=256) - expected)
        <= 5 * np.sqrt(expected) + (expected > 0)
    )


def node(table, parents=()):
    return bp.Node("b", YES_NO, parents, table)


@pytest.mark.parametrize(
    ("nodes", "message"),
    [
        ([node([0.5, 0.6])], r"'b': the row \(0.5, 0.6\) sums to 1.1"),
        ([node([0.5, 0.49])], "sums to 0.99"),
        ([node([1.5, -0.5])], "not a probability"),
        ([node([np.nan, 1])], "not a probability"),
        ([node([0.5, 0.5], ["a"])], r"shape \(2,\), but needs \(2, 2\) for \(a, b\)"),
        ([node([[0.5, 0.5], [0.2, 0.7]], ["a"])], "row for a = no"),
        ([node({"yes": [1, 0]}, ["a"])], "no row for a = no"),
        ([node({"yes": [1, 0], "nope": [1, 0]}, ["a"])], "Did you mean 'no'"),
        ([node([[1, 0], [1, 0]], ["aa"])], "Unknown parent 'aa' of node 'b'. Did you mean 'a'"),
        ([node([1, 0]), node([1, 0])], "defined twice"),
        ([node(None)], "no table"),
        ([binary("b", ["c"], [1, 0]), binary("c", ["b"], [1, 0])], "cycle: b → c → b"),
    ],
)
def test_bad_nets(nodes, message):
    with pytest.raises(bp.BayesPPLError, match=message):
        bp.BayesNet([binary("a", [], 0.5), *nodes])


def test_rounding_is_renormalised():
    net = bp.BayesNet([bp.Node("a", list("xyz"), table=[0.33, 0.33, 0.33])])
    assert net["a"].table == pytest.approx([1 / 3] * 3)


def test_unknown_names_get_the_nearest():
    with pytest.raises(bp.BayesPPLError, match="Did you mean 'smoke'"):
        ASIA.given(smok="yes")
    with pytest.raises(bp.BayesPPLError, match="Unknown state 1 of node 'smoke'"):
        ASIA.given(smoke=1)
    with pytest.raises(bp.BayesPPLError, match="Did you mean 'lung'"):
        ASIA.exact()["lungs"]
