"""`help()` is the reference: every public name explains itself, and its example runs."""

import doctest
import inspect
import re

import pytest

import bayesppl as bp
from bayesppl.distributions.resampled import Resampled
from tests.test_docs import FLAGS


def functions_of(module):
    own = inspect.getmembers(module, inspect.isfunction)
    return [f for name, f in own if name[0] != "_" and f.__module__ == module.__name__]


def public_objects():
    exported = [getattr(bp, name) for name in bp.__all__]
    found = [x for x in exported if not inspect.ismodule(x)]
    return found + [f for x in exported if inspect.ismodule(x) for f in functions_of(x)]


def results():
    """The classes that users are handed, and never make. A named tuple's fields are attributes."""
    storm, spam = bp.examples.storm(), bp.examples.spam()
    learned = storm.fit(storm.simulate(20, random_seed=0))
    beta = bp.Beta(1, 1)
    handed = (
        storm.exact()["storm"],
        storm.plan(),
        storm.most_probable()[0],
        learned.query({"storm": "yes"}, draws=100),
        bp.grid_posterior([0, 1], None, [1, 1]),
        spam.explain([1] * spam.n_features_in_),
    )
    (continuous,) = (base for base in type(beta).__mro__ if base.__name__ == "Continuous")
    return [continuous, Resampled, *map(type, handed)]


PUBLIC, RESULTS = public_objects(), results()
MADE_FOR_USERS = (bp.Posterior, bp.Validation, bp.RateComparison, bp.LearnedNet, *RESULTS)


def section(text, title):
    found = re.search(rf"^{title}\n-+\n(.*?)(?=^\w[\w ]*\n---|\Z)", text, re.MULTILINE | re.DOTALL)
    return found[1] if found else ""


def parameters(subject):
    if subject in MADE_FOR_USERS or (isinstance(subject, type) and issubclass(subject, Exception)):
        return []
    return [name for name in inspect.signature(subject).parameters if name[0] != "_"]


def own_members(cls):
    """The public methods and properties that are ours, rather than a library's."""
    for base in (base for base in cls.__mro__ if base.__module__.startswith("bayesppl")):
        for name, member in vars(base).items():
            if name[0] != "_" and (inspect.isroutine(member) or isinstance(member, property)):
                yield name, inspect.getattr_static(cls, name)


@pytest.mark.parametrize("subject", PUBLIC + RESULTS, ids=lambda x: x.__name__)
def test_parameters_returns_and_a_running_example(subject, tmp_path, monkeypatch):
    text = inspect.cleandoc(subject.__doc__)
    entries = re.findall(r"^(\S.*?)(?: :.*)?$", section(text, "Parameters"), re.MULTILINE)
    described = {name.strip("* ") for entry in entries for name in entry.split(",")}
    assert described == set(parameters(subject))
    assert isinstance(subject, type) or section(text, "Returns")
    assert ">>>" in section(text, "Examples")
    monkeypatch.chdir(tmp_path)
    texts = [text]
    if isinstance(subject, type):
        texts += [inspect.getdoc(getattr(subject, name)) or "" for name, _ in own_members(subject)]
    examples = doctest.DocTestParser().get_doctest("\n\n".join(texts), {}, text, None, 0)
    assert doctest.DocTestRunner(optionflags=FLAGS).run(examples).failed == 0


@pytest.mark.parametrize(
    "cls", [x for x in PUBLIC + RESULTS if isinstance(x, type)], ids=lambda x: x.__name__
)
def test_every_public_method_has_a_docstring(cls):
    names = [name for name, _ in own_members(cls)]
    assert [name for name in names if not inspect.getdoc(getattr(cls, name))] == []
