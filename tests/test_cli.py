import json
import os
import sys

import pandas as pd
import pytest
from typer.testing import CliRunner

import bayesppl as bp
from bayesppl.cli import app, main
from tests.test_imports import loaded_after


def run(*arguments):
    return CliRunner().invoke(app, [str(argument) for argument in arguments])


@pytest.mark.xdist_group("examples")
def test_demo_agrees():
    result = run("demo")
    assert result.exit_code == 0 and result.output.count("Verdict: agree") == 3


@pytest.mark.xdist_group("examples")
def test_demo_fails_when_a_model_is_wrong(monkeypatch):
    wrong = bp.BetaBinomial(2, 10).exact()
    monkeypatch.setattr(bp.BetaBinomial, "exact", lambda self: wrong)
    assert run("demo").exit_code == 1


@pytest.fixture
def visits(tmp_path):
    rows = [("old", "yes")] * 3 + [("old", "no")] * 9 + [("=new", "yes")] * 7 + [("=new", "no")] * 5
    frame = pd.DataFrame([*rows, ("old", None)], columns=["page", "bought"])
    frame.to_csv(tmp_path / "visits.csv", index=False)
    return frame, tmp_path / "visits.csv"


def compare(path, *more):
    result = run(
        "compare", path, "--arm", "page", "--outcome", "bought", "--control", "old", "--json", *more
    )
    assert result.exit_code == 0, result.exception
    return json.loads(result.stdout)


def test_compare_equals_the_api_in_every_file_form(visits, tmp_path):
    frame, path = visits
    expected, text = compare(path), path.read_text()
    summary = bp.compare_rates(frame, "page", "bought", control="old").summary()
    assert [row["p_best"] for row in expected["table"]] == list(summary["p_best"])
    assert expected["rows_left_out"] == 1
    frame.to_parquet(tmp_path / "a.parquet")
    frame.to_csv(tmp_path / "a.tsv.gz", sep="\t", index=False)
    forms = {
        "title.csv": "Visits in May\n\n" + text,
        "typed.csv": text.replace("\n", "\r\n  \n", 3),
        "notes.csv": "# one, two, three\n# more\n" + text,
        "semicolons [1].csv": text.replace(",", "; ").replace("yes", "YES"),
        "windows.csv": "\ufeff" + text.replace("page,bought", "Page,BOUGHT ").replace("\n", "\r\n"),
    }
    for name, content in forms.items():
        (tmp_path / name).write_bytes(content.encode())
    for name in ("a.parquet", "a.tsv.gz", *forms):
        assert compare(tmp_path / name) == expected, name


@pytest.mark.xdist_group("two rates")
def test_validate_report_and_csv(visits, tmp_path):
    found = compare(
        visits[1], "--validate", "--report", tmp_path / "r.html", "--csv", tmp_path / "r.csv"
    )
    assert (
        found["validation"]["verdict"] == "agree"
        and "MCMC agrees" in (tmp_path / "r.html").read_text()
    )
    assert (tmp_path / "r.csv").read_text().splitlines()[1].startswith("'=new,7,12,")


def test_rates(visits, tmp_path):
    (overall,) = json.loads(run("rates", visits[1], "--outcome", "bought", "--json").stdout)[
        "table"
    ]
    assert overall["mean"] == pytest.approx(11 / 26)
    (tmp_path / "wards.csv").write_text('y,n\n1,20\n4,30\n120,"1,000"\n')
    result = run(
        "rates", tmp_path / "wards.csv", "--successes", "y", "--trials", "n", "--pool", "--json"
    )
    expected = bp.HierarchicalBetaBinomial([1, 4, 120], [20, 30, 1000]).exact()["theta"].mean()
    assert [row["mean"] for row in json.loads(result.stdout)["table"]] == pytest.approx(expected)


def test_query(tmp_path):
    path = bp.examples.asia().write(tmp_path / "asia.bif")
    result = run(
        "query", path, "--do", "bronc=no", "--given", "xray=Yes", "--target", "dysp", "--validate"
    )
    assert result.exit_code == 0 and "dysp = yes       0.4456" in result.output
    found = json.loads(run("query", path, "--do", "bronc=no", "--json").stdout)
    assert found["interventions"] == {"bronc": "no"}


def test_classify(tmp_path):
    (tmp_path / "train.csv").write_text("kind,size,colour\na,1,red\na,2,Red\nb,10,green\nb,12,NA\n")
    (tmp_path / "new.csv").write_text("colour,size\nRED,6\n,1.5\n")
    result = run(
        "classify",
        tmp_path / "train.csv",
        "--target",
        "kind",
        "--predict",
        tmp_path / "new.csv",
        "--json",
    )
    clf = bp.NaiveBayes().fit(
        {"size": [1, 2, 10, 12], "colour": ["red", "red", "green", None]}, list("aabb")
    )
    expected = clf.predict_proba({"size": [6, 1.5], "colour": ["red", None]})[:, 0]
    assert [row["P(a)"] for row in json.loads(result.stdout)["table"]] == pytest.approx(expected)


@pytest.mark.parametrize(
    ("content", "message"),
    [
        ("page,bought\na,yes\nb,maybe\n", "visits.csv: Row 2: bought is 'maybe'"),
        ("page,bougth\na,yes\nb,no\n", "Did you mean 'bougth'"),
        ("page,bought\na,yes\nA,no\n", "differ only in letter case"),
        ("page,bought\na,yes\nb,no,1\nb,no\n", "visits.csv: "),
        ("", "it is empty"),
        ("page,bought\na,yes\nb,no\nTotal,1\n", "row of totals"),
    ],
)
def test_bad_input_is_a_message_and_exit_code_2(tmp_path, monkeypatch, capsys, content, message):
    (path := tmp_path / "visits.csv").write_text(content)
    monkeypatch.setattr(
        sys, "argv", ["bayesppl", "compare", str(path), "--arm=page", "--outcome=bought"]
    )
    with pytest.raises(SystemExit, match="2"):
        main()
    assert message in capsys.readouterr().err


@pytest.mark.parametrize("alias", ["~/in.md", "sub/../in.md", "soft.md", "hard.md"])
def test_no_output_overwrites_an_input_or_another_output(tmp_path, monkeypatch, alias):
    monkeypatch.chdir(tmp_path)
    monkeypatch.setenv("HOME", str(tmp_path))
    (source := tmp_path / "in.md").write_text(content := "g,won\na,1\nb,0\n")
    (tmp_path / "other.csv").write_text(content)
    (tmp_path / "sub").mkdir()
    os.symlink(source, "soft.md")
    os.link(source, "hard.md")
    for arguments in (
        ["rates", source, "--outcome=won", f"--csv={alias}"],
        ["compare", alias, "--arm=g", "--outcome=won", f"--report={source}"],
        ["rates", "other.csv", "--outcome=won", f"--csv={alias}", f"--report={source}"],
        ["query", source, f"--csv={alias}"],
        ["classify", "other.csv", "--target=g", f"--predict={source}", f"--csv={alias}"],
        ["validate", source, f"--report={alias}"],
        ["validate", "other.csv", f"--draws={source}", f"--report={alias}"],
    ):
        assert "would be overwritten" in str(run(*arguments).exception), arguments
    assert source.read_text() == content
    both = run("rates", source, "--outcome=won", "--csv=new.md", "--report=~/new.md")
    assert "would be overwritten" in str(both.exception) and not (tmp_path / "new.md").exists()


@pytest.mark.parametrize("command", [("rates", "--by=g"), ("compare", "--arm=g")])
def test_encoding_and_labels_as_given(tmp_path, command):
    (path := tmp_path / "t.csv").write_text("g,won\né,1\nÉ,0\nTotal,1\n", encoding="cp1252")
    options = "--outcome=won", "--encoding=cp1252", "--labels-as-given", "--json"
    table = json.loads(run(*command, path, *options).stdout)["table"]
    assert [row["successes"] for row in table] == [1, 0, 1]


@pytest.mark.parametrize(
    "command", ["", "demo", "rates", "compare", "query", "classify", "validate"]
)
def test_help(command):
    result = run(*command.split(), "--help")
    assert result.exit_code == 0 and "Usage" in result.output


def test_validate_a_file(tmp_path):
    (path := tmp_path / "model.py").write_text("from bayesppl.examples import coin as build")
    bp.examples.coin().sample(random_seed=1).to_netcdf(tmp_path / "draws.nc")
    result = run("validate", path, "--draws", tmp_path / "draws.nc", "--json")
    assert json.loads(result.stdout)["verdict"] == "agree"


@pytest.mark.slow
def test_no_exact_command_imports_pymc(visits, tmp_path):
    arguments = [
        "compare",
        str(visits[1]),
        "--arm=page",
        "--outcome=bought",
        f"--report={tmp_path}/r.md",
    ]
    code = f"from bayesppl.cli import app; app({arguments}, standalone_mode=False)"
    assert "pymc" not in loaded_after(code) and (tmp_path / "r.md").exists()
