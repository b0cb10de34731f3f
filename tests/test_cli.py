from typer.testing import CliRunner

import bayesppl as bp
from bayesppl.cli import app


def run(*arguments):
    return CliRunner().invoke(app, [str(argument) for argument in arguments])


def test_demo_agrees():
    result = run("demo")
    assert result.exit_code == 0 and result.output.count("Verdict: agree") == 3


def test_demo_fails_when_a_model_is_wrong(monkeypatch):
    wrong = bp.BetaBinomial(2, 10).exact()
    monkeypatch.setattr(bp.BetaBinomial, "exact", lambda self: wrong)
    assert run("demo").exit_code == 1
