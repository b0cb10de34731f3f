import pickle
from concurrent.futures import ThreadPoolExecutor
from itertools import product

import numpy as np
import pandas as pd
import polars as pl
import pytest
from hypothesis import assume, given
from scipy import stats

import bayesppl as bp
from bayesppl.analytic.elimination import contraction
from tests.support import (
    NETWORKS,
    binary,
    brute_force,
    cases,
    corpus_case,
    grid_net,
    margin,
    random_net,
)

ASIA = bp.examples.asia()


@pytest.mark.parametrize("name", NETWORKS)
def test_corpus_answers(corpus, name):
    case, answers = corpus_case(corpus, name)
    assert case.exact().log_evidence == pytest.approx(answers["log_evidence"], abs=1e-6)
    marginals = case.exact().marginals()
    for node, expected in answers["marginals"].items():
        found = dict(zip(case[node].states, marginals[node], strict=True))
        assert found == pytest.approx(expected, abs=1e-6)


@pytest.mark.parametrize("seed", range(6))
def test_cliques_larger_than_a_chunk_equal_enumeration(seed):
    net = random_net(np.random.default_rng(seed), 11, zeros=0.1, most_states=4, least_states=3)
    nodes = list(net.states)[:7]
    assert net.plan(*nodes).entries > contraction.CHUNK
    plain = net.exact("enumeration").parts[0]
    assert net.joint(*nodes).to_numpy() == pytest.approx(plain.joint(tuple(range(7))).ravel())
    for fast, slow in zip(net.exact().parts[0].families(), plain.families(), strict=True):
        assert fast == pytest.approx(slow)


@given(cases())
def test_most_probable_equals_brute_force(case):
    net, findings, likelihoods = case
    joint = brute_force(*case)
    assume(joint.any())
    found = net.given(findings).given_likelihood(likelihoods).most_probable(k=6)
    expected = np.sort(joint[joint > 0])[::-1][:6] / joint.sum()
    assert [best.probability for best in found] == pytest.approx(expected)
    cells = [
        tuple(n.states.index((x.assignment | findings)[n.name]) for n in net.nodes) for x in found
    ]
    assert len(set(cells)) == len(cells)
    assert [joint[cell] / joint.sum() for cell in cells] == pytest.approx(expected)


def test_known_explanations():
    (best,) = ASIA.given(smoke="yes", dysp="yes").most_probable()
    assert [name for name, state in best.assignment.items() if state == "yes"] == ["bronc"]
    assert best.probability == pytest.approx(0.7276180)
    a, b = bp.Node("A", [0, 1], table=[0.4, 0.6]), bp.Node("B", [0, 1], ["A"], [[1, 0], [0.5, 0.5]])
    (best,) = bp.BayesNet([a, b]).most_probable()
    assert (best.assignment, best.probability) == ({"A": 0, "B": 0}, pytest.approx(0.4))


@pytest.mark.parametrize("count", [100, 3000])
def test_thousands_of_findings_do_not_underflow(count):
    # All that favour one class come first, so no rescaling alone could keep the other alive.
    rows = [[0.02, 0.01]] * (count + 1) + [[0.01, 0.02]] * count
    findings = [binary(f"f{i}", ["class"], row) for i, row in enumerate(rows)]
    case = bp.BayesNet([binary("class", [], 0.5), *findings]).given(
        {f.name: "yes" for f in findings}
    )
    post = case.exact()
    assert post["class"].prob("yes") == pytest.approx(2 / 3)
    assert post.log_evidence == pytest.approx(count * np.log(0.0002) + np.log(0.015))
    assert case.most_probable()[0].probability == pytest.approx(2 / 3)


def test_extreme_likelihoods_cancel_along_a_chain():
    chain = [binary("x0", [], 0.3), *(binary(f"x{i + 1}", [f"x{i}"], [1, 0]) for i in range(7))]
    reports = {f"x{i}": [1e-200, 1] if i < 4 else [1, 1e-200] for i in range(8)}
    marginals = bp.BayesNet(chain).given_likelihood(reports).exact().marginals()
    assert [probs[0] for probs in marginals.values()] == pytest.approx([0.3] * 8)


def test_too_large_is_refused_but_pruned_questions_are_answered():
    grid = grid_net(45)
    with pytest.raises(bp.TooLarge, match=r"limit is 2 GiB\. Use sample\(\)"):
        grid.exact().marginals()
    assert grid.exact()["x1_1"].probs == pytest.approx(grid_net(2).exact()["x1_1"].probs)
    assert grid.plan("x1_1").entries < 100 < 2**31 < grid.plan().memory
    with pytest.raises(bp.TooLarge):
        grid_net(8).with_memory_limit(1000).exact()["x7_7"]


def test_marginals_go_one_by_one_where_the_whole_net_does_not_fit():
    causes = [binary(f"d{i}", [], 0.2) for i in range(32)]
    pairs = [(i, j) for i in range(32) for j in range(i)]
    signs = [bp.noisy_or(f"s{i}_{j}", {f"d{i}": 0.5, f"d{j}": 0.5}) for i, j in pairs]
    net = bp.BayesNet(causes + signs)
    assert net.plan().memory > 2**31
    assert net.exact().marginals()["s5_2"][0] == pytest.approx(1 - 0.9**2)


def test_plans_are_reused_across_evidence():
    assert ASIA.given(xray="yes").plan() is ASIA.given(xray="no").plan()
    assert set(ASIA.given(smoke="yes").plan("lung").order) == {"lung"}


def test_threads_and_pickle():
    net = pickle.loads(pickle.dumps(ASIA))
    cases = [
        dict(zip(("xray", "dysp", "asia"), x, strict=True))
        for x in product(["yes", "no"], repeat=3)
    ]
    with ThreadPoolExecutor(4) as pool:
        found = list(pool.map(lambda e: net.given(e).exact()["lung"].prob("yes"), cases * 50))
    assert found == pytest.approx([margin(brute_force(ASIA, e), 3)[0] for e in cases] * 50)


def test_rank_tests():
    case, joint = ASIA.given(smoke="yes"), brute_force(ASIA, {"smoke": "yes"})
    table = case.rank_tests("lung")
    for axis, name in enumerate(ASIA.states):
        if name not in ("smoke", "lung"):
            pair = margin(joint, 3, axis)
            parts = [stats.entropy(p, base=2) for p in (pair.sum(0), pair.sum(1), pair.ravel())]
            assert table.loc[name, "information"] == pytest.approx(
                parts[0] + parts[1] - parts[2], abs=1e-12
            )
    assert list(table.index[:2]) == ["either", "xray"]
    assert list(case.rank_tests("lung", costs={"xray": 100, "dysp": 1}).index) == ["dysp", "xray"]


@given(cases(most_nodes=5))
def test_predict_proba_equals_brute_force(case):
    net, rng = case[0], np.random.default_rng(0)
    rows = net.simulate(6, random_seed=0).astype(object)
    rows = rows.mask(rng.random(rows.shape) < 0.4)
    target = rows.columns[0]
    expected = [
        margin(brute_force(net, row.drop(target).dropna()), 0) for _, row in rows.iterrows()
    ]
    assert net.predict_proba(rows, target).to_numpy() == pytest.approx(np.array(expected))


def test_predict_proba_on_frames_as_people_have_them():
    rows = {"smoke": [True, False, None], "xray": ["YES ", "", "no"]}
    clean = pd.DataFrame({"xray": ["yes", None, "no"], "smoke": ["yes", "no", None]})
    reported = ASIA.given_likelihood(dysp=[0.9, 0.2])
    for net in (ASIA, reported):
        assert net.predict_proba(pl.DataFrame(rows), "lung").equals(
            net.predict_proba(clean, "lung")
        )
    expected = reported.given(smoke="no").exact()["lung"].probs
    assert reported.predict_proba(clean, "lung").loc[1].to_numpy() == pytest.approx(expected)
    assert ASIA.predict_proba(clean[:0], "lung").shape == (0, 2)
    with pytest.raises(bp.BayesPPLError, match="Row 1: Unknown state 'maybe' of node 'xray'"):
        ASIA.predict_proba({"xray": ["no", "maybe"]}, "lung")
    with pytest.raises(bp.BayesPPLError, match="Did you mean 'xray'"):
        ASIA.predict_proba({"x_ray": ["no"]}, "lung")
    with pytest.raises(bp.ImpossibleEvidence, match="Row 1"):
        ASIA.predict_proba({"either": ["no", "no"], "tub": ["no", "yes"]}, "asia")


def test_noisy_or():
    flu, cold = bp.Node("flu", ["no", "yes"], table=[0.9, 0.1]), binary("cold", [], 0.3)
    for states in (["yes", "no"], ["no", "yes"]):
        fever = bp.noisy_or("fever", {"flu": 0.8, "cold": {"yes": 0.4}}, leak=0.1, states=states)
        net = bp.BayesNet([flu, cold, fever])
        assert net.given(flu="yes", cold="yes").probability(fever="no") == pytest.approx(0.108)
        assert net.given(flu="no", cold="no").probability(fever="yes") == pytest.approx(0.1)
    with pytest.raises(bp.BayesPPLError, match="which state of 'age'"):
        bp.BayesNet(
            [bp.Node("age", ["young", "old"], table=[0.5, 0.5]), bp.noisy_or("x", {"age": 0.5})]
        )


def test_noisy_max_is_the_strongest_of_independent_effects():
    rows = [[0.2, 0.5, 0.3], [0.1, 0.3, 0.6], [0.01, 0.04, 0.95]]
    pain = bp.noisy_max("pain", ["severe", "mild", "none"], {"a": rows[0], "b": rows[1]}, rows[2])
    net = bp.BayesNet([binary("a", [], 0.5), binary("b", [], 0.5), pain])
    expected = np.zeros(3)
    for effects in product(range(3), repeat=3):
        expected[min(effects)] += np.prod([row[e] for row, e in zip(rows, effects, strict=True)])
    assert net["pain"].table[0, 0] == pytest.approx(expected)


def test_the_picture_is_xml_whose_labels_stay_text():
    from xml.etree import ElementTree

    net = bp.BayesNet([*ASIA.nodes, bp.Node("<script>", ["a&b", "\x00"], ["lung"], np.eye(2))])
    texts = list(ElementTree.fromstring(net.given(xray="yes")._repr_svg_()).itertext())
    assert {"<script>", "a&b", "xray (observed)", "48.9%"} <= set(texts)
