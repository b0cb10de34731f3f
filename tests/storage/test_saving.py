"""Every model comes back from a file, a pickle or a copy as it was."""

import copy
import enum
import io
import json
import pickle
import pickletools
import subprocess
import sys
import zipfile
from typing import NamedTuple

import cloudpickle
import joblib
import numpy as np
import pandas as pd
import pytest
from sklearn.model_selection import GridSearchCV
from sklearn.pipeline import make_pipeline

import bayesppl as bp
from tests.storage.support import answers, same
from tests.stored.subclasses import NamedCoin, Shifted
from tests.test_contract import MODELS, UPDATES

X, Y = np.array([[0, 2], [1, 4], [1, 0], [3, 1]]), ["a", "a", "b", "b"]


def through_joblib(model):
    joblib.dump(model, file := io.BytesIO())
    return joblib.load(io.BytesIO(file.getvalue()))


COPIERS = (
    lambda model: pickle.loads(pickle.dumps(model)),
    lambda model: pickle.loads(cloudpickle.dumps(model)),
    through_joblib,
    copy.deepcopy,
)


@pytest.mark.parametrize("name", MODELS)
def test_a_model_comes_back_with_the_same_answers_and_updates(name, tmp_path):
    model, update = MODELS[name](), UPDATES[name]
    expected = answers(model)
    copies = [bp.load(model.save(tmp_path / "model.bp")), *(copier(model) for copier in COPIERS)]
    for other in copies:
        assert type(other) is type(model) and same(other.__getstate__(), model.__getstate__())
    loaded, unpickled = copies[:2]
    assert same(answers(loaded), expected) and same(answers(unpickled), expected)
    updated = answers(update(model))
    assert not same(updated, expected)
    assert same(answers(update(loaded)), updated) and same(answers(update(unpickled)), updated)


@pytest.mark.parametrize("name", MODELS)
def test_a_pickle_names_one_lasting_function_and_holds_no_cache(name):
    model = MODELS[name]()
    fresh = pickle.dumps(model, protocol=2)
    named = {arg for op, arg, _ in pickletools.genops(fresh) if op.name == "GLOBAL"}
    assert {x for x in named if x.startswith("bayesppl")} == {"bayesppl.storage restore"}
    model.exact().summary()
    assert len(pickle.dumps(model, protocol=2)) == len(fresh)


def test_the_file_is_what_the_manual_says_and_always_the_same(tmp_path):
    model = bp.BetaBinomial({"a": 1, "b": 5}, 9)
    path = model.save(tmp_path / "one.bp")
    with zipfile.ZipFile(path) as archive:
        manifest = json.loads(archive.read("manifest.json"))
        state = manifest.pop("state")
        (number,) = state["successes"]["array"]
        assert np.load(archive.open(f"{number}.npy")).tolist() == [1, 5]
        assert {member.date_time[0] for member in archive.infolist()} == {1980}
    assert manifest == {"format": 1, "model": "BetaBinomial", "bayesppl": bp.__version__}
    assert state["groups"] == {"tuple": ["a", "b"]}
    assert model.save(tmp_path / "other.bp").read_bytes() == path.read_bytes()


def test_a_loaded_model_is_immutable(tmp_path):
    coins = bp.load(bp.BetaBinomial([1, 2], 9).save(tmp_path / "coins.bp"))
    with pytest.raises(AttributeError, match="cannot be changed"):
        coins.prior = None
    with pytest.raises(ValueError, match="read-only"):
        coins.successes[0] = 3


def test_saving_and_loading_a_rate_needs_nothing_heavy(tmp_path):
    code = "import sys, bayesppl as bp; bp.load(bp.BetaBinomial({'a': 8}, 10).save('~/a.bp'))"
    script = f"import os; os.environ['HOME'] = {str(tmp_path)!r}; {code}; print(*sys.modules)"
    loaded = set(subprocess.check_output([sys.executable, "-c", script], text=True).split())
    assert (tmp_path / "a.bp").exists()
    assert not loaded & {"pandas", "numba", "joblib", "sklearn", "pymc"}


def test_an_estimator_from_a_search_is_saved(tmp_path):
    search = GridSearchCV(make_pipeline(bp.MultinomialNB()), {"multinomialnb__alpha": [1, 2]}, cv=2)
    best = search.fit(X, Y).best_estimator_[-1]
    assert same(bp.load(best.save(tmp_path / "best.bp")).predict_proba(X), best.predict_proba(X))


def test_a_series_serves_as_a_parameter(tmp_path):
    model = bp.MultinomialNB(
        alpha=pd.Series([1.0, 2.0]), class_prior=pd.Series({"b": 0.9, "a": 0.1})
    )
    loaded = bp.load(model.fit(X, Y).save(tmp_path / "model.bp"))
    assert loaded.class_prior.equals(model.class_prior)
    assert same(loaded.fit(X, Y).predict_proba(X), model.predict_proba(X))


class Colour(enum.StrEnum):
    RED = "red"


class Point(NamedTuple):
    x: int


class SelfTokenizing(bp.NaiveBayes):
    __slots__ = ("language",)

    def __init__(self):
        super().__init__("text", tokenizer=self.letters)
        self.language = "any"

    def letters(self, text):
        return list(text)


TEXTS = {"note": ["a b", "a", "c", "c b"]}
ONLY_PICKLED = {
    "Colour.RED.*of type Colour": lambda: bp.BetaBinomial({Colour.RED: 1, "blue": 2}, 5),
    r"Point\(x=1\), of type Point": lambda: bp.DirichletMultinomial({Point(1): 1, Point(2): 2}),
    "method 'split'": lambda: bp.NaiveBayes("text", tokenizer=str.split).fit(TEXTS, Y),
    "class NamedCoin is not": lambda: NamedCoin("penny", 8, 10),
    "class Shifted is not": lambda: Shifted(2).fit(X, Y),
    "GaussianNB is not fitted": lambda: bp.GaussianNB(var_smoothing=0.1),
}


@pytest.mark.parametrize("cause", ONLY_PICKLED)
def test_what_the_format_cannot_hold_is_refused_and_can_be_pickled(cause, tmp_path):
    model, path = ONLY_PICKLED[cause](), tmp_path / "model.bp"
    path.write_text("as it was")
    with pytest.raises(bp.BayesPPLError, match=f"Cannot save .*model.bp: .*{cause}.* Pickle can"):
        model.save(path)
    assert [file.read_text() for file in tmp_path.iterdir()] == ["as it was"]
    for other in (copier(model) for copier in COPIERS):
        assert type(other) is type(model) and same(other.__getstate__(), model.__getstate__())


@pytest.mark.parametrize("copier", COPIERS)
def test_a_subclass_keeps_its_own_attributes(copier):
    coin = copier(NamedCoin("penny", 8, 10))
    assert (coin.name, repr(coin.update(1, 1).exact()["theta"])) == ("penny", "Beta(10, 3)")
    shifted = copier(Shifted(2).fit(X, Y))
    assert (shifted.shift, shifted.rows_seen_, copier(Shifted(3)).shift) == (2, 4, 3)
    circular = copier(SelfTokenizing().fit(TEXTS, Y))
    assert circular.tokenizer.__self__ is circular and circular.language == "any"
    assert list(circular.predict({"note": ["aa", "cc"]})) == ["a", "b"]


def test_a_pickle_in_a_newer_format_is_refused():
    function, (name, version, state) = bp.BetaBinomial(8, 10).__reduce__()
    with pytest.raises(bp.BayesPPLError, match=f"format {version + 1}, .* Upgrade bayesppl"):
        function(name, version + 1, state)


def test_a_failed_write_leaves_the_old_file_whole(tmp_path, monkeypatch):
    path = bp.BetaBinomial(8, 10).save(tmp_path / "coin.bp")

    def disk_full(*args, **kwargs):
        raise OSError(28, "No space left on device")

    monkeypatch.setattr(np.lib.format, "write_array", disk_full)
    with pytest.raises(bp.BayesPPLError, match=r"Cannot write .*coin.bp: No space left"):
        bp.BetaBinomial(1, 2).save(path)
    assert list(tmp_path.iterdir()) == [path] and bp.load(path).successes == 8


@pytest.mark.parametrize(("name", "cause"), [("", "it is a folder"), ("no/a.bp", "No such file")])
def test_a_path_that_cannot_be_written_is_refused(name, cause, tmp_path):
    with pytest.raises(bp.BayesPPLError, match=f"Cannot write .*: {cause}"):
        bp.BetaBinomial(8, 10).save(tmp_path / name)
