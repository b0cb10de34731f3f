import doctest
import re
import shlex
from pathlib import Path

import pytest

import bayesppl as bp
from tests.test_cli import run

ROOT = Path(__file__).parent.parent
PAGES = [ROOT / "README.md", *sorted((ROOT / "docs").glob("*.md"))]
FLAGS = doctest.ELLIPSIS | doctest.NORMALIZE_WHITESPACE


def check_page(page):
    """Python examples run as doctests; then each `$ bayesppl` line runs, on the files they made."""
    text = page.read_text()
    examples = doctest.DocTestParser().get_doctest(text.replace("```", ""), {}, page.name, None, 0)
    assert doctest.DocTestRunner(optionflags=FLAGS).run(examples).failed == 0
    for command in re.findall(r"^\$ bayesppl (.+)$", text, re.MULTILINE):
        result = run(*shlex.split(command))
        assert result.exit_code == 0, (command, result.exception)
    for link in re.findall(r"\]\(([\w./-]+)[#)]", text):
        assert (page.parent / link).exists(), link


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_examples_and_links(page, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    check_page(page)


def test_the_worked_example_of_adding_a_family(tmp_path, monkeypatch):
    page, module = ROOT / "CONTRIBUTING.md", {"__name__": "waiting"}
    exec(re.search(r"```python\n(.*?)```", page.read_text(), re.DOTALL)[1], module)
    monkeypatch.setattr(bp, "WaitingTimes", module["WaitingTimes"], raising=False)
    monkeypatch.setattr(bp, "__dir__", lambda: [*bp.__all__, "WaitingTimes"])
    monkeypatch.chdir(tmp_path)
    check_page(page)


def test_the_reference_lists_every_public_name():
    reference = (ROOT / "docs/api.md").read_text()
    assert [name for name in bp.__all__ if not re.search(rf"`{name}\b", reference)] == []
