"""Tables, labels, names and evidence in the forms that people give them, and jobs too large."""

import math
import pickle
import sys
from itertools import product

import numpy as np
import pandas as pd
import polars as pl
import pymc as pm
import pytest
import xarray as xr
from hypothesis import given, settings
from hypothesis import strategies as st

import bayesppl as bp
from bayesppl.core.names import storable
from tests.support import binary

ASIA = bp.examples.asia()
YES_NO = ["yes", "no"]
FLU = binary("flu", [], 0.5)


@pytest.mark.parametrize(
    ("off", "on"),
    [("neg", "pos"), ("F", "T"), ("N", "Y"), ("-", "+"), (0.0, 1.0), (-1, 1), ("well", "present")],
)
@pytest.mark.parametrize("step", [1, -1])
def test_noisy_or_finds_the_state_that_is_on(off, on, step):
    states = [off, on][::step]
    cause = bp.Node("flu", states, table=[0.5, 0.5])
    net = bp.BayesNet([cause, bp.noisy_or("fever", {"flu": 0.8}, 0.1, states)])
    assert net.given(flu=on).probability(fever=on) == pytest.approx(1 - 0.2 * 0.9)
    assert net.given(flu=off).probability(fever=on) == pytest.approx(0.1)


@pytest.mark.parametrize("states", [["well", "ill"], ["m", "f"], [1, 2], ["no", "none"]])
def test_noisy_or_asks_where_the_labels_do_not_tell(states):
    with pytest.raises(bp.BayesPPLError, match=r"which state .* on="):
        bp.noisy_or("fever", {"flu": 0.8}, states=states)
    with pytest.raises(bp.BayesPPLError, match="which state of 'a' is the cause"):
        bp.BayesNet([bp.Node("a", states, table=[0.5, 0.5]), bp.noisy_or("b", {"a": 0.8})])
    for on in states:
        net = bp.BayesNet([FLU, bp.noisy_or("fever", {"flu": 0.8}, states=states, on=on)])
        assert net.probability(fever=on) == pytest.approx(0.4)


@pytest.mark.parametrize(
    "states",
    [
        ["low", "mid", "high"],
        ["normal", "mild", "bad"],
        [1, 2, 3],
        ["fine", "reduced", "low"],
        ["good", "fair", "weak"],
        ["hot", "warm", "mild"],
    ],
)
def test_noisy_max_asks_which_end_is_absent(states):
    causes = {"flu": {"yes": [0.2, 0.3, 0.5]}}
    with pytest.raises(bp.BayesPPLError, match="which end"):
        bp.noisy_max("pain", states, causes)
    with pytest.raises(bp.BayesPPLError, match="which end"):
        bp.noisy_max("pain", states, causes, absent=states[1])
    net = bp.BayesNet([FLU, bp.noisy_max("pain", states, causes, absent=states[0])])
    assert net["pain"].table == pytest.approx(np.array([[0.2, 0.3, 0.5], [1, 0, 0]]))


def test_noisy_max_in_the_usual_order_needs_no_more_words():
    net = bp.BayesNet([bp.noisy_max("pain", ["high", "raised", "normal"], {})])
    assert net.probability(pain="normal") == 1


def test_a_tiny_leak_is_not_lost():
    net = bp.BayesNet([FLU, bp.noisy_or("fever", {"flu": 0.8}, leak=1e-20)])
    assert net["fever"].table[1, 0] == pytest.approx(1e-20, rel=1e-12, abs=0)


TABLE = np.array([[0.7, 0.3], [0.2, 0.8]])
FRAME = pd.DataFrame(TABLE, YES_NO, YES_NO)
NAMED = FRAME.rename_axis(index="flu", columns="cough")


@pytest.mark.parametrize(
    "table",
    [
        FRAME,
        FRAME.iloc[::-1, ::-1],
        FRAME.T,  # its rows do not sum to 1
        FRAME.reset_index(drop=True),
        NAMED.T.iloc[::-1],
        NAMED.iloc[::-1].reset_index(),
        NAMED.stack().swaplevel().sort_index(),
        NAMED.stack().sort_index().reset_index(),
        xr.DataArray(NAMED.T.iloc[::-1]),
        pl.DataFrame({"no": [0.3, 0.8], "yes": [0.7, 0.2]}),
        pl.DataFrame({"flu": ["no", "yes"], "no": [0.8, 0.3], "yes": [0.2, 0.7]}),
    ],
    ids=range(11),
)
def test_a_table_is_matched_by_its_labels(table):
    net = bp.BayesNet([FLU, bp.Node("cough", YES_NO, ["flu"], table)])
    assert net["cough"].table == pytest.approx(TABLE)


@pytest.mark.parametrize("row", [pd.Series, dict, lambda x: xr.DataArray(pd.Series(x))])
def test_labelled_rows_in_lists_are_matched_by_their_labels(row):
    rows = [row({"no": 0.3, "yes": 0.7}), row({"no": 0.8, "yes": 0.2})]
    roots = [FLU, binary("cold", [], 0.5)]
    for table in (rows, (TABLE[0], rows[1])):
        net = bp.BayesNet([FLU, bp.Node("cough", YES_NO, ["flu"], table)])
        assert net["cough"].table == pytest.approx(TABLE)
    for first in (rows, FRAME.iloc[::-1, ::-1], {"no": rows[1], "yes": rows[0]}):
        table, expected = [first, rows[::-1]], np.array([TABLE, TABLE[::-1]])
        net = bp.BayesNet([*roots, bp.Node("cough", YES_NO, ["flu", "cold"], table)])
        assert net["cough"].table == pytest.approx(expected)
        learned = net.fit({name: [] for name in net}, {"cough": table})
        assert learned.exact()["cough"].mean() == pytest.approx(expected)
    assert bp.BayesNet([FLU]).given_likelihood(flu=rows[0]).probability(flu="yes") == pytest.approx(
        0.7
    )
    halves = [row({"no": 0.15, "yes": 0.35}), row({"no": 0.4, "yes": 0.1})]
    joint = bp.BayesNet.from_joint(halves, {"flu": YES_NO, "cough": YES_NO})
    assert joint.probability(flu="yes", cough="yes") == pytest.approx(0.35)


def test_a_table_whose_columns_sum_to_one_as_well():
    states, table = list("abc"), np.array([[0.5, 0.3, 0.2], [0.2, 0.5, 0.3], [0.3, 0.2, 0.5]])
    frame, root = pd.DataFrame(table, states, states), bp.Node("x", states, table=[1, 0, 0])
    for form in (frame, frame.T.rename_axis("y")):
        assert bp.BayesNet([root, bp.Node("y", states, "x", form)])["y"].table == pytest.approx(
            table
        )


def test_a_crosstab_is_matched_by_the_names_of_its_levels():
    rows = ASIA.simulate(5000, random_seed=1).astype(str)
    table = pd.crosstab([rows.either, rows.bronc], rows.dysp, normalize="index")
    roots = [binary(name, [], 0.5) for name in ("bronc", "either")]
    net = bp.BayesNet([*roots, bp.Node("dysp", YES_NO, ["bronc", "either"], table)])
    share = rows.query("bronc == 'yes' and either == 'no'").dysp.eq("yes").mean()
    assert net.given(bronc="yes", either="no").probability(dysp="yes") == pytest.approx(share)

    share = (rows.smoke.eq("yes") & rows.lung.eq("no")).mean()
    joint = pd.crosstab(rows.smoke, rows.lung, normalize=True)
    for form in (joint, joint.stack()):
        net = bp.BayesNet.from_joint(form, ["lung", "smoke"])
        assert net.probability(smoke="yes", lung="no") == pytest.approx(share)


@pytest.mark.parametrize(
    ("table", "message"),
    [
        (FRAME.iloc[:1], "no values for flu = no"),
        (FRAME.set_axis(["yes", "YES"]), "2 values for flu = yes"),
        (FRAME.set_axis(["yes", "nope"]), "Unknown state 'nope'"),
        ([pd.Series({"yes": 1.0}), [0, 1]], "no values for cough = no"),
        (FRAME["yes"], "needs one for each of flu, cough"),
        ({"yes": {"yes": 0.9, "no": 0.3, "Yes": 0.7}, "no": [0, 1]}, "given twice"),
    ],
    ids=range(6),
)
def test_labels_that_do_not_fit(table, message):
    with pytest.raises(bp.BayesPPLError, match=message):
        bp.BayesNet([FLU, bp.Node("cough", YES_NO, ["flu"], table)])


def test_a_default_index_that_could_be_labels_or_positions():
    root, table = bp.Node("flu", [1, 0], table=[0.5, 0.5]), FRAME.reset_index(drop=True)
    with pytest.raises(bp.BayesPPLError, match="states of 'flu' or their positions"):
        bp.BayesNet([root, bp.Node("cough", YES_NO, ["flu"], table)])


@pytest.mark.parametrize("labels", [("yes", "Yes"), ("yes", "yes "), ("AA", "Aa", "aa"), (1, "1")])
def test_a_state_spelled_twice_in_the_data_is_refused_unless_meant(labels):
    rows, structure = pd.DataFrame({"x": [*labels, "no"]}), {"x": []}
    with pytest.raises(bp.BayesPPLError, match=r"'x' holds both .* states= or a categorical"):
        bp.learn_network(structure, rows)
    meant = [
        bp.learn_network(structure, rows, states={"x": [*labels, "no"]}),
        bp.learn_network(structure, rows.astype("category")),
    ]
    with bp.labels_as_given():
        meant.append(bp.learn_network(structure, rows))
    assert all(set(learned.states["x"]) == {*labels, "no"} for learned in meant)


def test_spellings_are_compared_across_partitions():
    import dask.dataframe as dd

    rows = dd.from_pandas(pd.DataFrame({"x": ["yes", "no", "Yes", "no"]}), npartitions=2)
    with pytest.raises(bp.BayesPPLError, match="both 'Yes' and 'yes'"):
        bp.learn_network({"x": []}, rows)


def test_total_is_a_state_like_any_other():
    labels = ("none", "partial", "total")
    assert bp.learn_network({"x": []}, {"x": list(labels)}).states["x"] == labels


def test_a_prior_is_matched_by_its_labels():
    net, no_rows = bp.BayesNet([FLU, binary("cough", ["flu"], [1, 0])]), {"flu": [], "cough": []}
    for row in (pd.Series({"no": 3, "yes": 1}), {"no": 3, "yes": 1}):
        means = net.fit(no_rows, {"flu": row, "cough": 10 * FRAME.iloc[::-1, ::-1]}).mean_net()
        assert means["flu"].table == pytest.approx([0.25, 0.75])
        assert means["cough"].table == pytest.approx(TABLE)


@pytest.mark.parametrize(
    "ask",
    [
        lambda: ASIA.given({"smoke": "yes"}, smoke="no"),
        lambda: ASIA.given(pd.Series(YES_NO, ["smoke"] * 2), xray="no"),
        lambda: ASIA.do({"smoke": "yes"}, smoke="no"),
        lambda: ASIA.given_likelihood({"smoke": [1, 2]}, smoke=[2, 1]),
        lambda: ASIA.given(smoke="yes").do(smoke="yes"),
        lambda: ASIA.given_likelihood(smoke=[1, 2]).do(smoke="yes"),
    ],
)
def test_no_finding_is_dropped(ask):
    with pytest.raises(bp.BayesPPLError, match="smoke"):
        ask()


def test_findings_that_agree_may_be_repeated():
    assert ASIA.given({"smoke": "yes"}, smoke=True).evidence == {"smoke": "yes"}
    assert ASIA.do(smoke="yes").do(smoke="yes").given(smoke="yes").interventions == {"smoke": "yes"}
    assert ASIA.probability({"smoke": "yes"}, smoke="no") == 0


def reported(net, *reports):
    for report in reports:
        net = net.given_likelihood(flu=report)
    return net


@pytest.mark.parametrize("method", ["elimination", "enumeration"])
@pytest.mark.parametrize("scale", [1, 1e4])
def test_many_reports_on_one_node(method, scale):
    up, down = scale * np.array([0.02, 0.01]), scale * np.array([0.01, 0.02])
    posterior = reported(bp.BayesNet([FLU]), *[up] * 1201, *[down] * 1200).exact(method)
    assert posterior["flu"].prob("yes") == pytest.approx(2 / 3)
    logs = 1200 * math.log(2e-4) + math.log(0.015) + 2401 * math.log(scale)
    assert posterior.log_evidence == pytest.approx(logs)
    against = reported(bp.BayesNet([FLU]), *[up] * 1200).given(flu="no")
    assert against.exact(method).log_evidence == pytest.approx(
        1200 * math.log(up[1]) + math.log(0.5)
    )


def test_a_report_never_calls_tiny_evidence_zero(tmp_path):
    case = reported(bp.BayesNet([FLU]), *[[0.01, 0.01]] * 176)
    text = bp.report(case, tmp_path / "r.md").read_text()
    assert "176 likelihoods on flu" in text and "log probability" in text and "810.5" in text


def test_an_intervention_is_called_one(tmp_path):
    case = pickle.loads(pickle.dumps(ASIA.do(dysp="yes").given(xray="no")))
    assert repr(case) == "BayesNet(8 nodes, 6 arcs, given xray = no, with dysp set to yes)"
    assert "with dysp set to yes" in repr(case.exact())
    page = bp.report(case, tmp_path / "r.html").read_text()
    assert "<title>Bayes net given xray = no, with dysp set to yes" in page
    assert "dysp = yes" not in page
    with pytest.raises(bp.ImpossibleEvidence, match="either = no, with lung set to yes"):
        ASIA.do(lung="yes").given(either="no").exact()


@pytest.mark.parametrize(
    "states", [[(0, 1), (1, 0)], [(1,), (1, (2, 3))], [1, "1"], [True, "x"], [0.5, 2]], ids=str
)
def test_odd_states_work_everywhere(states):
    first, second = states
    rows = {first: {first: 0.9, second: 0.1}, second: [0.3, 0.7]}
    net = bp.BayesNet([bp.Node("a", states, table=[0.25, 0.75]), bp.Node("b", states, "a", rows)])
    assert net.given(b=first).probability(a=first) == pytest.approx(0.5)
    assert net.joint("a").to_dict() == {first: 0.25, second: 0.75}
    assert net.joint("a", "b").to_dict()[second, first] == pytest.approx(0.225)
    cases = net.simulate(50, random_seed=1)
    assert set(cases["a"]) == set(states)
    found = net.predict_proba({"a": [second, first]}, "b")
    assert list(found) == states and found.to_numpy()[:, 0] == pytest.approx([0.3, 0.9])
    share = (sum(label == first for label in cases["a"]) + 1) / 52
    assert net.fit(cases).mean_net().probability(a=first) == pytest.approx(share)
    again = bp.BayesNet.from_joint(net.joint("b"), {"b": states})
    assert again["b"].table == pytest.approx([0.45, 0.55])


@pytest.mark.parametrize(
    ("states", "message"),
    [
        ([np.nan, 1], "nan cannot be a state"),
        ([pd.NA, 1], "cannot be a state"),
        ([[0], [1]], "cannot be a state"),
        ([1, True], "True equals the state 1"),
        ({"yes", "no"}, "a set, which has no order"),
    ],
    ids=range(5),
)
def test_states_that_cannot_serve(states, message):
    with pytest.raises(bp.BayesPPLError, match=message):
        bp.Node("a", states, table=[0.1, 0.9])


def test_a_missing_value_is_not_a_state():
    net = bp.BayesNet([bp.Node("pain", ["none", "nan"], table=[0.5, 0.5]), FLU])
    for missing in (None, np.nan, pd.NA, ["none"]):
        with pytest.raises(bp.BayesPPLError, match="Unknown state"):
            net.given(pain=missing)
    for state in (None, ""):
        net = bp.BayesNet([bp.Node("pain", [state, "some"], table=[0.25, 0.75]), FLU])
        assert net.probability(pain=state) == pytest.approx(0.25)
        with pytest.raises(bp.BayesPPLError, match="row 1 could be a missing value"):
            net.predict_proba({"pain": ["some", state]}, "flu")
    with pytest.raises(bp.BayesPPLError, match="would read as a missing value"):
        bp.BayesNet([bp.Node("pain", [None, 1], table=[0.5, 0.5])]).simulate(5)


@pytest.mark.parametrize(
    "ask",
    [
        lambda: bp.BayesNet(FLU),
        lambda: bp.Node("b", YES_NO, [FLU]),
        lambda: bp.noisy_or("b", ["flu"]),
        lambda: bp.BayesNet.from_joint([0.5, 0.5], {"a": [0, 1]}, ["a"]),
        lambda: bp.learn_network([("a",)], {"a": [1]}),
        lambda: bp.learn_network({"a": []}, {"a": [1]}, states=["a"]),
        lambda: bp.learn_network(ASIA.graph.to_undirected(), ASIA.simulate(5, 1)),
        lambda: bp.learn_network({"1": []}, pd.DataFrame({1: [0], "1": [0]})),
        lambda: bp.read_network(None),
        lambda: bp.report(ASIA, "r.md", validate="yes"),
        lambda: ASIA.write(None),
        lambda: ASIA.d_separated(1, "lung"),
        lambda: ASIA.independent("tub", "lung", tolerance=-1),
        lambda: ASIA.rank_tests(["lung"]),
        lambda: ASIA.with_memory_limit([1, 2]),
    ],
)
def test_arguments_of_the_wrong_kind(ask):
    with pytest.raises(bp.BayesPPLError):
        ask()


PIECES = ["chain", "draw", "_node", "_", "/", "∕", ":", "∶", "⧵"]


def test_stored_names_are_distinct_and_ordinary_ones_are_kept():
    names = {"".join(pieces) for n in range(1, 5) for pieces in product(PIECES, repeat=n)}
    assert len(set(map(storable, names))) == len(names)
    before = ["order_counts", "a_node", "chain", "a/b", "x__"]
    assert list(map(storable, before)) == [
        "order_counts",
        "a_node",
        "chain_node",
        "a∕b",
        "x___node",
    ]


ENDINGS = ["", "_counts", "_prior", "_observed", "_state", "_seen", "_blank", "_node", "′", "__"]
NAMES = st.builds(
    lambda stem, endings: stem + "".join(endings),
    st.sampled_from(["x", "chain", "a/b", "a∕b", "likelihood of x"]),
    st.lists(st.sampled_from(ENDINGS), max_size=2),
)


@settings(max_examples=30)
@given(st.lists(NAMES, min_size=2, max_size=4, unique=True))
def test_any_names_make_a_pymc_model(names):
    net = bp.BayesNet(binary(name, [], 0.5) for name in names)
    model = net.given_likelihood({name: [1, 2] for name in names}).to_pymc()
    assert isinstance(model, pm.Model) and len(model.free_RVs) == len(model.potentials) == len(
        names
    )


@pytest.mark.slow
def test_names_and_states_that_look_alike_are_sampled_and_checked_apart():
    names = ["x", "x_counts", "x_prior", "x_observed", "x_state", "x_seen", "x_blank"]
    names += ["x_blank_dim_0", "chain", "chain_node", "diverging", "a/b", "a∕b"]
    rows = {name: [1] * (i + 1) + ["1"] * (len(names) - i) for i, name in enumerate(names)}
    learned = bp.learn_network(
        dict.fromkeys(names, ()), rows, states=dict.fromkeys(names, (1, "1"))
    )
    bp.testing.assert_agrees(learned)
    partial = learned.update({name: [None, 1] if name == "x" else [1, None] for name in names})
    assert {*map(storable, names)} < {rv.name for rv in partial.to_pymc().free_RVs}


def chain(size, p_yes=(0.9, 0.2), first_parent_of_all=False):
    nodes = [binary("x0", [], 0.5), binary("x1", ["x0"], p_yes)]
    for i in range(2, size):
        parents = ["x0"] * first_parent_of_all + [f"x{i - 1}"]
        nodes.append(binary(f"x{i}", parents, [p_yes] * 2 if first_parent_of_all else p_yes))
    return bp.BayesNet(nodes)


def test_jobs_too_large_are_refused_at_once():
    long, learned = chain(80), ASIA.fit(ASIA.simulate(10, random_seed=1))
    hidden = ASIA.fit(ASIA.simulate(200, random_seed=1).assign(either=None))
    wide = bp.BayesNet([FLU, bp.Node("id", range(10**5), table=np.full(10**5, 1e-5))])
    for ask in (
        lambda: ASIA.simulate(10**10),
        lambda: ASIA.given(xray="yes").exact("enumeration").draw(10**10),
        lambda: long.joint(*list(long)[:27]),
        lambda: long.joint(*long),
        lambda: long.independent(list(long)[:40], list(long)[40:]),
        lambda: long.most_probable(10**10),
        lambda: learned.query({"lung": "yes"}, draws=10**10),
        lambda: hidden.mean_net(draws=10**10),
        lambda: hidden.query({"lung": "yes"}, draws=10**8),
        lambda: wide.predict_proba({"flu": ["yes"] * 20_000}, "id"),
    ):
        with pytest.raises(bp.TooLarge):
            ask()


def test_a_huge_k_gives_all_the_explanations_where_they_are_few():
    assert len(ASIA.most_probable(10**12)) == 128
    assert [x.probability for x in chain(80, (1, 0)).most_probable(10**12)] == pytest.approx(
        [0.5] * 2
    )


def test_a_query_of_many_nodes_needs_no_joint_table():
    names = [f"x{i}" for i in range(70)]
    learned = bp.learn_network(dict.fromkeys(names, ()), {name: [0, 1] for name in names}, 1e6)
    assert learned.query(dict.fromkeys(names, 1), draws=100).mean() * 2**70 == pytest.approx(
        1, 0.01
    )


@pytest.mark.parametrize("long_arcs", [False, True])
def test_drawing_takes_linear_work(long_arcs):
    def steps(size):
        net, count = chain(size, first_parent_of_all=long_arcs), 0

        def trace(frame, event, _):
            nonlocal count
            count += 1
            return trace if frame.f_code.co_filename.endswith("diagram.py") else None

        net.to_svg()
        before = sys.gettrace()
        sys.settrace(trace)
        try:
            net.to_svg()
        finally:
            sys.settrace(before)
        return count

    assert steps(400) < 4.4 * steps(100)
