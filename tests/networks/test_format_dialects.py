"""Network files as other tools and other hands leave them: read whole, or refused."""

import re
import warnings
from datetime import date, time
from decimal import Decimal
from fractions import Fraction

import numpy as np
import pandas as pd
import pytest

import bayesppl as bp
from bayesppl.families.networks.formats import files
from tests.support import FILES


def read(text):
    return bp.BayesNet(files.parse(text.encode()))


def edited(name, old, new):
    assert old in FILES[name]
    return FILES[name].replace(old, new, 1)


def wet(net):
    return list(net.exact().marginals().values())[-1]


@pytest.mark.parametrize("name", FILES)
def test_lines_may_end_in_a_carriage_return(name):
    assert wet(read(FILES[name].replace("\n", "\r"))) == pytest.approx([0.18, 0.016, 0.804])


def test_errors_count_such_lines():
    with pytest.raises(bp.BayesPPLError, match="line 4: expected a number"):
        read(edited("bnlearn", "0.08", "O.08").replace("\n", "\r"))


@pytest.mark.parametrize("name", FILES)
def test_a_rounding_below_zero_is_zero(name):
    text = FILES[name].replace("0.08", "0.10000012").replace("0.02", "-1.2e-7")
    assert read(text).nodes[-1].table.min() == 0
    assert wet(read(text)) == pytest.approx([0.18, 0.02, 0.8], abs=1e-6)
    with pytest.raises(bp.BayesPPLError, match=r"-0\.01"):
        read(FILES[name].replace("0.08", "0.11").replace("0.02", "-0.01"))


@pytest.mark.parametrize(
    "labels",
    [
        ("_35_45]", "[0_5]"),
        ("(0, 5]", "(5.0, inf]"),
        ("[-1,2.5)", "[2.5,1e+03]"),
        ("<5", ">=7.5"),
        ("a/b", "50%+"),
        ("x[1]", "é"),
    ],
)
def test_odd_labels_in_bif(labels):
    one, other = labels
    net = read(
        f"""variable a[0] {{ type discrete[2] {{ {one}, {other} }}; }}
        variable b {{ type discrete [2] {{ 0, 1 }}; }}
        variable c {{ type discrete [2] {{ y, n }}; }}
        probability (a[0]) {{ table 0.2, 0.8; }} probability (b) {{ table 0.5, 0.5; }}
        probability (c | b, a[0]) {{ (0, {other}) 0.1, 0.9; (1, {other}) 0.2, 0.8;
        (0, {one}) 0.3, 0.7; (1, {one}) 0.4, 0.6; }}"""
    )
    assert net.states["a[0]"] == labels
    assert net["c"].table[..., 0].tolist() == [[0.3, 0.1], [0.4, 0.2]]


def test_a_property_with_no_semicolon_does_not_swallow_a_row():
    net = read(edited("bnlearn", "{ (yes)", "{ property checked\n (yes)"))
    assert wet(net) == pytest.approx([0.18, 0.016, 0.804])


EXTRA = {
    "xmlbif": "<VARIABLE><NAME>z</NAME><OUTCOME>a</OUTCOME></VARIABLE>",
    "xdsl": '<cpt id="z"><state id="a"/><probabilities>1</probabilities></cpt>',
    "netica": "node z { states = (a, b); probs = (0.5, 0.5); };",
}


@pytest.mark.parametrize(
    ("name", "old", "new", "message"),
    [
        ("netica", "node wet", "oops node wet", "line 6: the block 'oops node wet' holds a node"),
        ("netica", "node wet", "nod wet", "'nod wet' holds a node"),
        ("netica", "node wet", "node", "holds a node"),
        ("netica", "node wet", "whenchanged = 1 node wet", "holds a node"),
        ("netica", "visual V1 {", "visual V1 {" + EXTRA["netica"], "directly in the bnet"),
        ("netica", "0.02)); }; };", "0.02)); }; };" + EXTRA["netica"], "directly in the bnet"),
        ("netica", "parents = ();", 'parents = (); title = "x"', "';' is missing after .* title"),
        ("netica", "probs = (0.2);", "probs = (0.2); probs = (0.3);", "probs is given twice"),
        ("netica", "functable = (no, #0)", "probs = ((0.9, 0.1))", "'dry' is incomplete"),
        ("netica", "functable = (no, #0)", "probs = (0.9, 0.1)", "'dry' is incomplete"),
        ("netica", "functable = (no, #0)", "probs = (@imposs, @imposs)", "'dry' is incomplete"),
        ("netica", "functable = (no, #0)", "probs = (0.9, 0.1))", "of probs do not balance"),
        ("netica", "functable = (no, #0)", "probs = ((0.9), (0.1)", "of probs do not balance"),
        ("hugin", "(0.2 0.8);", "(0.2 0.8));", "of data do not balance"),
        ("netica", "functable = (no, #0)", 'equation = "dry(rain) = 1"', "convert its equation"),
        ("netica", "(yes, no)", "(yes, oops no)", "need a comma"),
        ("hugin", "(0.2 0.8);", "(0.2 0.8); data = (1 1);", "data is given twice"),
        ("hugin", "(3 4);", '(3 4); node z { states = ("a"); }', "inside another"),
        ("hugin", "node rain", 'net z { states = ("a"); } node rain', "'net z' is not"),
        ("bnlearn", "default 0, 0, 1;", "table 1 0 0 0 0 1;", "contradict its table"),
        ("xmlbif", "</NETWORK>", "</NETWORK>" + EXTRA["xmlbif"], "directly within <network>"),
        ("xmlbif", "</VARIABLE>", EXTRA["xmlbif"] + "</VARIABLE>", "directly within <network>"),
        ("xdsl", "</nodes>", "</nodes>" + EXTRA["xdsl"], "directly within <nodes>"),
        ("xdsl", "</cpt>", EXTRA["xdsl"] + "</cpt>", "directly within <nodes>"),
    ],
)
def test_no_node_or_table_is_dropped(name, old, new, message):
    with pytest.raises(bp.BayesPPLError, match=message):
        read(edited(name, old, new))


@pytest.mark.parametrize("name", FILES)
def test_a_stray_word_anywhere_never_changes_the_numbers_unannounced(name):
    text, whole = FILES[name], read(FILES[name])
    for gap in re.finditer(r"\s+", text):
        try:
            with warnings.catch_warnings(action="error"):
                net = read(f"{text[: gap.end()]}oops {text[gap.end() :]}")
        except (bp.BayesPPLError, UserWarning):
            continue
        assert [n.table.tolist() for n in net.nodes] == [n.table.tolist() for n in whole.nodes]


def test_netica_keywords_in_any_case_and_user_fields_of_any_name():
    net = read(edited("netica", "node wet {", 'Node wet { user U1 { kind = "mine"; };'))
    assert list(net) == ["rain", "dry", "wet"]


def test_a_netica_node_with_no_table_is_uniform_and_says_so():
    with pytest.warns(UserWarning, match="no table, so they are uniform.*: dry"):
        net = read(edited("netica", "functable = (no, #0);", ""))
    assert net["dry"].table.tolist() == [[0.5, 0.5]] * 2


@pytest.mark.parametrize(
    "table",
    [
        "functable = (no, @imposs)",
        "probs = ((0, 1), (@imposs, @imposs))",
        "probs = ((0), (@imposs))",
    ],
)
def test_rows_that_netica_marks_as_impossible(table):
    text = edited("netica", "functable = (no, #0)", table)
    with warnings.catch_warnings(action="error"):
        assert wet(read(text.replace("probs = (0.2)", "probs = (1, @imposs)"))) == pytest.approx(
            [0.9, 0.08, 0.02]
        )
    with pytest.warns(UserWarning, match="but can occur.*dry for rain = no"):
        assert read(text)["dry"].table.tolist() == [[0, 1], [0.5, 0.5]]


@pytest.mark.parametrize(
    ("probs", "firsts"), [("((0.9), // :)\n (0.1))", [0.9, 0.1]), ("(0.9, 0.3)", [0.9, 0.3])]
)
def test_short_rows_that_cannot_be_full_ones(probs, firsts):
    net = read(edited("netica", "functable = (no, #0)", f"probs = {probs}"))
    assert net["dry"].table[:, 0] == pytest.approx(firsts)


def test_corpus_files_of_other_dialects(corpus):
    folder = corpus / "formats-wrongly-refused"
    alloy = bp.read_network(folder / "crema_alloy.bif")
    assert alloy.states["V14"] == ("_15_30]", "[0_5]", "_30_100]", "_5_15]")
    assert len(alloy.nodes) == (folder / "crema_alloy.bif").read_text().count("variable ")
    geometric = bp.read_network(folder / "rnetica_GeometricPM.dne")
    assert len(geometric.nodes) == 13
    high = 0.2 * 0.52 + 0.5 * 0.096 + 0.3 * 0.004
    assert geometric.probability(SolveGeometricProblems="High") == pytest.approx(high)
    with pytest.warns(UserWarning) as caught:
        skill = bp.read_network(folder / "rnetica_DiBelloSamejimaExample.dne")
    assert "uniform, as in Netica: Skill" in str(caught[-1].message)
    assert caught[-1].filename == __file__
    assert skill.probability(Score1="FullCredit") == pytest.approx(0.5)


DAYS = pd.date_range("2024-03-30", periods=3, tz="Europe/Paris")  # across a change of the clocks


@pytest.mark.parametrize("file", ["net.bif", "net.xml"])
@pytest.mark.parametrize(
    "column",
    [
        pd.cut([1, 7, 8], [0, 5, 10]),
        pd.qcut([0.1, 0.7, 0.8], 2),
        pd.cut([1, 7, 8], [-np.inf, 5, np.inf], right=False),
        pd.cut(DAYS, 2),
        DAYS,
        DAYS.tz_localize(None).to_period("D"),
        DAYS - DAYS[0],
        [date(2024, 1, 1), time(9), b"a"],
        [Decimal("1.50"), Fraction(1, 3), (1, ("a", np.int64(2)))],
        ["stable", "prototype", "subnetwork"],  # each holds a keyword of BIF
    ],
    ids=range(10),
)
def test_labels_from_data_frames_are_saved(tmp_path, column, file):
    net = bp.learn_network({"y": ["x"]}, {"x": column, "y": [0, 1, 1]}).mean_net()
    again = bp.read_network(net.write(tmp_path / file))
    assert again.states == net.states
    assert np.array_equal(again["y"].table, net["y"].table)
