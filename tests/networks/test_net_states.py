"""What a net and a learned net keep as their state, and the damage that they refuse."""

import pickle
import subprocess
import sys

import numpy as np
import pytest

import bayesppl as bp

FLU = bp.Node("flu", ["yes", "no"], table=[0.1, 0.9])
FEVER = bp.noisy_max("fever", ["high", "mild", "none"], {"flu": {"yes": [0.5, 0.3, 0.2]}})
RASH = bp.noisy_or("rash", {"flu": 0.3, "fever": {"high": 0.2}}, leak=0.01, states=[0, 1])
NET = bp.BayesNet([FLU, FEVER, RASH, bp.Node("nap", [0, 1], "flu", [[0.333, 0.666], [0.9, 0.1]])])
CASE = NET.given(rash=1).do(nap=0).given_likelihood(flu=[3, 1]).given_likelihood(flu=[1, 2])
ROWS = {"a": [0, 0, 1, None], "b": ["x", "y", "y", "y"]}
LEARNED = bp.learn_network({"b": ["a"]}, ROWS, prior={"b": [0.5, 2]})


def restored(model, state):
    new = object.__new__(type(model))
    new.__setstate__(state)
    return new


def with_value(model, path, value):
    *steps, last = path
    place = state = model.__getstate__()
    for step in steps:
        place = place[step]
    place[last] = value
    return restored(model, state)


def test_a_case_comes_back_bit_for_bit():
    case = restored(CASE, CASE.with_memory_limit(1e6).__getstate__())
    assert list(case.evidence.items()) == [("rash", 1), ("nap", 0)]
    assert case.interventions == {"nap": 0} and case.__getstate__()["memory_limit"] == 1e6
    assert case.exact().log_evidence == CASE.exact().log_evidence
    for name in CASE:
        assert case[name].table.tobytes() == CASE[name].table.tobytes()
        assert not case[name].table.flags.writeable


def test_a_table_is_not_rescaled_on_the_way_back():
    table = np.array([0.1, 0.9 + 1e-12])
    assert with_value(NET, ("nodes", 0, "table"), table)["flu"].table.tolist() == table.tolist()


def test_a_noisy_node_is_kept_by_its_effects():
    nodes = CASE.__getstate__()["nodes"]
    assert [node["kind"] for node in nodes] == ["table", "noisy_max", "noisy_max", "table"]
    assert nodes[1]["effects"][0].tolist() == [[0.5, 0.3, 0.2], [0, 0, 1]]
    assert nodes[2]["leak"].tolist() == [0.99, 0.01] and "table" not in nodes[2]
    assert NET.do(fever="mild").__getstate__()["nodes"][1]["kind"] == "table"


def test_an_estimated_net_says_so_after_do_and_a_pickle():
    net = pickle.loads(pickle.dumps(LEARNED.mean_net().do(a=0)))
    assert repr(net).endswith("with a set to 0) (posterior means)")


@pytest.mark.parametrize("method", ["elimination", "enumeration"])
def test_a_posterior_pickles(method):
    posterior = pickle.loads(pickle.dumps(CASE.exact(method)))
    assert posterior["flu"].probs == pytest.approx(CASE.exact()["flu"].probs)


def test_a_learned_net_comes_back_and_learns_on():
    learned = restored(LEARNED, LEARNED.__getstate__())
    assert (learned.rows, learned.rows_with_blanks) == (4, 1)
    assert learned.update(ROWS).exact().log_evidence == LEARNED.update(ROWS).exact().log_evidence
    with pytest.raises(ValueError, match="read-only"):
        learned.__getstate__()["nodes"][0]["counts"][0] = 9


def test_draws_that_are_kept_never_outlive_an_update():
    before = LEARNED.query({"a": 0}, draws=400).mean()
    after = LEARNED.update({"a": [1] * 200, "b": ["y"] * 200}).query({"a": 0}, draws=400).mean()
    assert after < 0.05 and before > 0.4


@pytest.mark.parametrize(
    ("model", "path", "value", "cause"),
    [
        (CASE, ("nodes", 0, "table"), [0.1, 0.8999], "sum to 1"),
        (CASE, ("nodes", 0, "table"), [-0.1, 1.1], "sum to 1"),
        (CASE, ("nodes", 0, "table"), [np.nan, 1], "sum to 1"),
        (CASE, ("nodes", 0, "table"), [[0.1, 0.9]], "has shape"),
        (CASE, ("nodes", 0, "kind"), "gaussian", "Unknown kind 'gaussian'"),
        (CASE, ("nodes", 0, "parents"), ["rash"], "cycle"),
        (CASE, ("nodes", 1, "effects"), [], "effects for each parent"),
        (CASE, ("nodes", 1, "effects", 0), [[0.5, 0.3, 0.2]], "has shape"),
        (CASE, ("nodes", 1, "absent_first"), "no", "True or False"),
        (CASE, ("nodes", 2, "leak"), [0.5, 0.1], "sum to 1"),
        (CASE, ("findings", "rash"), 2, "Unknown state"),
        (CASE, ("findings", "nap"), 1, "it was set"),
        (CASE, ("interventions",), ["rash"], "it was set"),
        (CASE, ("interventions",), ["flu"], "it was set"),
        (CASE, ("likelihoods", "flu"), [[1, -1]], "not negative"),
        (CASE, ("likelihoods", "flu"), np.ones((0, 2)), "one number for each"),
        (CASE, ("memory_limit",), 0, "positive"),
        (CASE, ("origin",), None, "must be text"),
        (LEARNED, ("nodes", 1, "prior"), [1, 0], "positive"),
        (LEARNED, ("nodes", 0, "prior"), [1, 1], "priors do not fit"),
        (LEARNED, ("nodes", 1, "counts"), [[1, -1], [0, 1]], "whole number"),
        (LEARNED, ("nodes", 0, "counts"), [1, 2], "counts do not fit"),
        (LEARNED, ("nodes", 1, "counts"), [1, 2], "counts do not fit"),
        (LEARNED, ("incomplete_rows",), [[-1, 2]], "incomplete row"),
        (LEARNED, ("incomplete_rows",), [[-2, -1]], "incomplete row"),
        (LEARNED, ("incomplete_rows",), [[0, 1]], "incomplete row"),
        (LEARNED, ("incomplete_rows",), [[-1, 0.5]], "incomplete row"),
        (LEARNED, ("incomplete_rows",), [[-1]], "incomplete row"),
    ],
)
def test_a_damaged_state_is_refused(model, path, value, cause):
    with pytest.raises(bp.BayesPPLError, match=cause):
        with_value(model, path, value)


def test_reading_and_writing_a_net_loads_neither_numba_nor_pandas(tmp_path):
    code = (
        "import sys, bayesppl as bp\n"
        "net = bp.read_network(bp.examples.asia().write(sys.argv[1])).do(lung='yes')\n"
        "print(net.free_parameters, {'numba', 'pandas'} & set(sys.modules))"
    )
    command = [sys.executable, "-c", code, str(tmp_path / "asia.bif")]
    assert subprocess.check_output(command, text=True).strip() == "17 set()"
