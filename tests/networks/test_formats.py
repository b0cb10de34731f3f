import gzip
import json
import re

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

import bayesppl as bp
from bayesppl.families.networks.formats import files
from tests.support import FILES


@pytest.mark.parametrize("name", FILES)
def test_every_format_as_people_save_it(name, tmp_path):
    (tmp_path / "plain").write_text(FILES[name])
    windows = FILES[name].replace("\n", "\r\n").encode("utf-8-sig")
    (tmp_path / "windows.GZ").write_bytes(gzip.compress(windows))
    for file in ("plain", "windows.GZ"):
        *_, wet = bp.read_network(tmp_path / file).exact().marginals().values()
        assert wet == pytest.approx([0.18, 0.016, 0.804])


@settings(max_examples=1500)
@given(st.sampled_from(list(FILES)), st.data())
def test_damaged_files_raise_our_error_with_a_line(name, data):
    content = FILES[name].encode()
    start = data.draw(st.integers(0, len(content)))
    cut = data.draw(st.sampled_from([0, 1, 2, 7, 30, len(content)]))
    junk = [
        b"",
        b"nan",
        b"-",
        b"9" * 30,
        b"1e999",
        b"\xff",
        b"/*",
        *re.findall(rb"\w+|\S", content),
    ]
    try:
        network = files.parse(
            content[:start] + data.draw(st.sampled_from(junk)) + content[start + cut :]
        )
    except bp.BayesPPLError as error:
        assert re.match(r"line \d+: ", str(error))
    else:
        assert all(np.allclose(node.table.sum(axis=-1), 1) for node in network.nodes)


WIDE = "".join(f"variable v{i} {{ type discrete [4] {{a, b, c, d}}; }}\n" for i in range(25))


@pytest.mark.parametrize(
    ("content", "message"),
    [
        (FILES["bnlearn"].replace("0.08", "0.8"), r"net\.txt: line 4: Node 'wet'.*sums to 1\.72"),
        (FILES["bnlearn"].replace("0.08", "O.08"), "line 4: expected a number, but found 'O.08'"),
        (FILES["bnlearn"].replace("(yes)", "(Yess)"), "line 4: Unknown state 'Yess'"),
        (FILES["bnlearn"].replace("default 0, 0, 1;", ""), r"incomplete.*none for \(no\)"),
        (FILES["bnlearn"].replace("[ 3 ]", "[ 999999999999 ]"), "declares 999999999999 states"),
        (FILES["hugin"].replace("discrete node", "decision"), "line 2: 'decision wet' is not"),
        (FILES["uai"].replace("BAYES", "MARKOV"), "undirected"),
        ("BAYES 1 99999999999 1 1 0", "more than the file could hold"),
        ('<!DOCTYPE BIF [<!ENTITY a "b">]><BIF>&a;</BIF>', "entity 'a' is not allowed"),
        ("<BIF>" + "<a>" * 1000, "nested over 100"),
        ("bnet x " + "{" * 1000, "nested over 100"),
        (
            WIDE + f"probability ({' '.join(f'v{i}' for i in range(25))}) {{default 1 0 0 0;}}",
            "limit",
        ),
        ("a,b\n1,2\n", "does not start BIF"),
    ],
    ids=range(13),
)
def test_errors_name_file_line_and_cause(tmp_path, content, message):
    (tmp_path / "net.txt").write_text(content)
    with pytest.raises(bp.BayesPPLError, match=message):
        bp.read_network(tmp_path / "net.txt")


def test_bytes_that_are_not_utf8_pass_in_comments_only():
    assert files.parse(FILES["bnlearn"].replace("comment", "café").encode("latin-1"))
    with pytest.raises(bp.BayesPPLError, match="not UTF-8"):
        files.parse(FILES["bnlearn"].replace("damp", "café").encode("latin-1"))


def test_a_saved_finding_is_not_dropped_silently():
    with pytest.warns(UserWarning, match="the finding on rain"):
        files.parse(
            FILES["netica"].replace("probs = (0.2);", "probs = (0.2); evidence = no;").encode()
        )


LABELS = st.text() | st.integers() | st.sampled_from(["table", "a b", "a_b", "1", "01", True, 2.5])


@given(
    st.lists(st.text(min_size=1), min_size=2, max_size=2, unique=True),
    st.lists(LABELS, min_size=1, max_size=4, unique=True),
    st.sampled_from(["net.bif", "net.xml", "net.bif.gz"]),
)
def test_any_label_round_trips(tmp_path, names, states, file):
    table = np.random.default_rng(0).dirichlet(np.ones(len(states)), len(states))
    root = bp.Node(names[0], states, table=table[0])
    net = bp.BayesNet([bp.Node(names[1], states, names[:1], table), root])
    again = bp.read_network(net.write(tmp_path / file))
    assert repr(again.states) == repr(net.states) and again.parents == net.parents
    assert np.array_equal(again[names[1]].table, net[names[1]].table)


def test_a_failed_write_leaves_the_old_file(tmp_path):
    path = bp.examples.asia().write(tmp_path / "net.bif")
    before = path.read_bytes()
    with pytest.raises(bp.BayesPPLError, match="cannot be saved"):
        bp.BayesNet([bp.Node("a", [object()], table=[1])]).write(path)
    assert path.read_bytes() == before and list(tmp_path.iterdir()) == [path]


REFUSED = {
    "carpo.bif": "incomplete",
    "agrum_carpo.bifxml": "incomplete",
    "agrum_BIFReader_file3.bif": "10 values, and needs 12",  # as its own comment says
    "javabayes_asia_v02.xml": "not well-formed",
    "influence_bunces_farm.xdsl": "decision and utility",
}


def test_corpus_files(corpus):
    for path in sorted(set((corpus / "formats").iterdir()) - set(corpus.glob("formats/*.json"))):
        if path.name in REFUSED:
            with pytest.raises(bp.BayesPPLError, match=REFUSED[path.name]):
                bp.read_network(path)
            continue
        post = bp.read_network(path).exact()
        if path.name == "hugin_test1.net":
            # Its reference multiplies the raw weights, and so gives a root of (10, 90) only 0.044.
            c2 = (6 * 2 / 10 + 8 * 2 / 11) / 140 + 9 * (6 * 7 / 12 + 8 * 29 / 36) / 140
            assert (post["C4"].probs[0], post["C2"].probs[0]) == pytest.approx((0.1, c2))
        elif (reference := path.with_name(f"{path.name}.marginals.json")).exists():
            for node, expected in json.loads(reference.read_text()).items():
                assert post[node].to_dict() == pytest.approx(expected, abs=1e-6), (path.name, node)


@pytest.mark.parametrize(
    ("file", "twin"),
    [
        ("netica_asia.dne", "networks/asia.bif.gz"),
        ("norsys1995_asia.dne", "networks/asia.bif.gz"),
        ("merlin_ChestClinic.uai", "networks/asia.bif.gz"),
        ("deterministic_water.xdsl", "networks/water.bif.gz"),
    ],
)
def test_corpus_twins(corpus, file, twin):
    def profile(path):
        return np.sort(np.concatenate(list(bp.read_network(path).exact().marginals().values())))

    assert profile(corpus / "formats" / file) == pytest.approx(profile(corpus / twin), abs=1e-6)


def test_netica_alarm_where_its_tables_are_those_of_bnlearn(corpus):
    netica = bp.read_network(corpus / "formats/norsys_alarm.dne")
    twin = bp.read_network(corpus / "networks/alarm.bif.gz")
    for name in ("StrokeVolume", "CO", "BP", "ArtCO2"):
        assert netica[name].table == pytest.approx(twin[name.upper()].table)
