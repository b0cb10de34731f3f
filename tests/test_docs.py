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


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_examples_and_links(page, tmp_path, monkeypatch):
    """Python examples run as doctests; then each `$ bayesppl` line runs, on the files they made."""
    monkeypatch.chdir(tmp_path)
    text = page.read_text()
    examples = doctest.DocTestParser().get_doctest(text.replace("```", ""), {}, page.name, None, 0)
    assert doctest.DocTestRunner(optionflags=FLAGS).run(examples).failed == 0
    for command in re.findall(r"^\$ bayesppl (.+)$", text, re.MULTILINE):
        result = run(*shlex.split(command))
        assert result.exit_code == 0, (command, result.exception)
    for link in re.findall(r"\]\(([\w./-]+)[#)]", text):
        assert (page.parent / link).exists(), link


def test_the_reference_lists_every_public_name():
    reference = (ROOT / "docs/api.md").read_text()
    assert [name for name in bp.__all__ if not re.search(rf"`{name}\b", reference)] == []
