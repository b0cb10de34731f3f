"""Results that release 0.1.0 pickled open whole, or are refused by name. See stored/write.py."""

import dataclasses
import io
import math
import pickle
import pkgutil

import joblib
import numpy as np
import pytest
from pytest import approx
from scipy import integrate, stats
from sklearn.feature_extraction.text import CountVectorizer
from sklearn.naive_bayes import MultinomialNB
from sklearn.pipeline import make_pipeline

import bayesppl as bp
from bayesppl.upgrading import results as upgrading
from tests.storage.test_released_files import FORMAT_1, STORED, pooled_means
from tests.stored import subclasses
from tests.stored.labels import SCRIPTS

RAIN, NO_RAIN = 0.2 * 0.95 * (0.9 * 0.8 + 0.1 * 0.2), 0.8 * 0.7 * (0.3 * 0.8 + 0.7 * 0.2)
# A variable of each posterior, and its mean or its probabilities.
POSTERIORS = {
    "net": ("rain", np.array([RAIN, NO_RAIN]) / (RAIN + NO_RAIN)),
    "enumerated": ("rain", np.array([RAIN, NO_RAIN]) / (RAIN + NO_RAIN)),
    "learned": ("disease", [0.6 * 3 / 7 + 0.4 * 4 / 7, 0.6 * 4 / 7 + 0.4 * 3 / 7]),
    "gamma_poisson": ("rate", 5 / 3),
    "dirichlet": ("theta", [4 / 11, 1 / 11, 6 / 11]),
    "normal": ("mean", 9 / 4),
    "hierarchical": ("theta", pooled_means([0, 6, 4], [9, 54, 15])),
    "comparison": ("theta", [4 / 7, 1 / 3]),
    "mixed": ("class_share", [4 / 7, 3 / 7]),
    "user_conjugate": ("p", 2 / 3),
    "user_chain": ("b", 2),
}


@pytest.fixture(scope="module")
def results():
    return bp.upgrade_pickle(STORED / "results.joblib")


def test_every_moved_name_resolves():
    assert all(pkgutil.resolve_name(f"bayesppl.{place}") for place in upgrading.MOVED.values())


def test_no_result_lacks_a_field_of_its_class(results):
    fields = []

    class Walker(pickle.Pickler):
        def persistent_id(self, x):
            if dataclasses.is_dataclass(type(x)):
                fields.extend((x, field.name) for field in dataclasses.fields(x))

    Walker(io.BytesIO()).dump(results)
    assert fields and [(type(x), name) for x, name in fields if not hasattr(x, name)] == []


@pytest.mark.parametrize("name", POSTERIORS)
def test_a_posterior_answers_draws_and_prints(results, name):
    posterior, (variable, expected) = results[name], POSTERIORS[name]
    marginals = posterior.marginals()
    answer = marginals[variable] if marginals else posterior[variable].mean()
    assert answer == approx(expected, abs=1e-4)
    drawn = posterior.draw(4000, random_seed=0)[variable]
    sampled = np.bincount(drawn) / 4000 if marginals else drawn.mean(axis=0)
    assert sampled == approx(expected, abs=5 * drawn.std() / math.sqrt(4000))
    assert variable in str(posterior) and math.isfinite(posterior.log_evidence)
    assert posterior.plot(variable).axes
    assert all(link is not None for link in posterior.dependence())
    assert str(pickle.loads(pickle.dumps(posterior))) == str(posterior)


def test_posteriors_keep_their_evidence(results):
    coin = bp.upgrade_pickle(STORED / "posterior.pkl")
    assert coin["theta"].eti(0.9) == approx(stats.beta(10, 5).interval(0.9))
    assert coin.summary().loc["theta", "mean"] == approx(2 / 3)
    assert coin.draw(4000, random_seed=0)["theta"].mean() == approx(2 / 3, abs=0.01)
    for posterior in (coin, results["user_conjugate"]):
        assert posterior.evidence == approx(stats.betabinom(10, 2, 3).pmf(8))
    assert results["net"].evidence == approx(RAIN + NO_RAIN)
    assert results["enumerated"].method == "enumeration"
    assert results["dirichlet"].evidence == approx(1 / math.comb(10, 2))
    assert results["user_chain"].evidence == approx(stats.norm(0, math.sqrt(3)).pdf(3))


def test_a_comparisons_posterior_keeps_its_derived_quantities(results):
    posterior, new, old = results["comparison"], stats.beta(4, 3), stats.beta(2, 4)
    ahead = integrate.quad(lambda x: new.pdf(x) * old.cdf(x), 0, 1)[0]
    assert posterior["lift"]["new"].sf(0) == approx(ahead, abs=1e-6)
    assert posterior["best"].prob("new") == approx(ahead, abs=1e-6)
    assert posterior["highest_rate"].cdf(0.5) == approx(new.cdf(0.5) * old.cdf(0.5), abs=1e-3)
    draws = {"theta": np.array([[0.6, 0.4]])}
    computed = [derived.compute(draws).item() for derived in posterior.derived.values()]
    assert computed == approx([0.2, 0.5, 0, 0.6])


def test_distributions_answer(results):
    grid, query = results["grid"], results["query"]
    assert grid.evidence == approx(0.175) and grid[0.2] == approx(4 / 7) and "0.5" in str(grid)
    assert grid.update([3, 4]).probs == approx([0.5, 0.5])
    assert query.mean() == approx(0.6 * 4 / 5 + 0.4 * 3 / 4, abs=0.04)
    assert query.hdi()[0] < query.median() < query.hdi()[1]
    moments, prior, predictive = results["statistics"]
    assert list(moments.squares) == [2, 26] and list(prior.mean) == [2, 5]
    assert predictive["b"].cdf(5) == approx(0.5)


@pytest.mark.parametrize("name", ["verdict", "net_verdict", "rows_verdict"])
def test_a_verdict_prints_plots_and_reports(results, name, tmp_path):
    check = results[name]
    assert f"Verdict: {check.verdict}" in str(check) and "4 × 100 draws" in str(check)
    assert check.plot().axes
    assert check.verdict in bp.report(check, tmp_path / "check.md").read_text().lower()


def test_a_verdict_on_rows_still_computes_their_odds(results):
    draws = {"class_share": np.array([[[0.25, 0.75]]]), "presence": np.array([[[[0.2], [0.6]]]])}
    odds = results["rows_verdict"].posterior.derived["class_log_odds"].compute(draws)
    assert odds.ravel() == approx(np.log([1 / 9, 9]))


def test_explanations_plans_and_errors_come_back(results):
    (best,) = results["most_probable"]
    assert best.assignment == {"rain": "yes", "roof": "wet"}
    assert best.probability == approx(0.2 * 0.95 * 0.9 * 0.8 / (RAIN + NO_RAIN))
    assert results["weights"].log_odds == approx(math.log(2 * (3 / 4) / (1 / 3)))
    assert "b against a" in str(results["weights"]) and results["weights"].plot().axes
    plan = bp.upgrade_pickle(STORED / "plan.pkl")
    assert sorted(plan.order) == ["rain", "roof"] and "2 steps" in repr(plan)
    of_node, too_large = results["errors"]
    assert isinstance(of_node, bp.BayesPPLError) and "'dose'" in str(of_node)
    assert type(too_large) is bp.TooLarge


def test_nodes_make_a_net(results):
    ill = bp.BayesNet(results["nodes"]).given(flu="yes")
    assert ill.probability(fever="yes", pain="mild") == approx(1 - 0.2 * 0.95)
    assert bp.BayesNet(results["nodes"]).probability(pain="none") == approx(0.9)


def test_what_cannot_be_rebuilt_is_refused_by_name():
    with pytest.raises(bp.BayesPPLError, match=r"internal.pkl: .*bayesppl.core.network.Network, "):
        bp.upgrade_pickle(STORED / "internal.pkl")


def test_a_result_that_cannot_be_made_again_is_refused_unless_it_is_a_cache(monkeypatch):
    def refuse(old):
        raise bp.NoExactPath("It does not converge.")

    monkeypatch.setitem(upgrading.REBUILT, "Pooled", refuse)
    assert list(bp.upgrade_pickle(STORED / "hierarchical_solved.pkl").successes) == [0, 6, 4]
    with pytest.raises(bp.BayesPPLError, match=r"Pooled, which .* refuses: It does not converge"):
        bp.upgrade_pickle(STORED / "results.joblib")


def test_a_subclass_that_reads_the_old_state_itself_is_refused(monkeypatch):
    monkeypatch.setattr(subclasses.NamedCoin, "__setstate__", lambda *_: None, raising=False)
    with pytest.raises(bp.BayesPPLError, match="NamedCoin has its own __setstate__"):
        bp.upgrade_pickle(STORED / "subclasses.pkl")


@pytest.mark.parametrize("name", ["net.pkl", "preset.joblib", "gaussian.joblib"])
def test_a_file_is_left_as_it_is_and_refused_if_cut_short(name, tmp_path):
    whole, path = (STORED / name).read_bytes(), tmp_path / name
    path.write_bytes(whole)
    assert bp.upgrade_pickle(path).exact() and path.read_bytes() == whole
    path.write_bytes(whole[: len(whole) // 2])
    with pytest.raises(bp.BayesPPLError, match=f"Cannot upgrade .*{name}: it does not unpickle"):
        bp.upgrade_pickle(path)


@pytest.mark.parametrize(
    ("path", "cause"),
    [
        (FORMAT_1 / "net.bp", "opens with load"),
        (STORED / "labels.bif", "does not unpickle"),
        (STORED / "none.pkl", "No such file"),
    ],
)
def test_another_kind_of_file_is_refused(path, cause):
    with pytest.raises(bp.BayesPPLError, match=cause):
        bp.upgrade_pickle(path)


def test_a_file_that_is_upgraded_already_opens_too(tmp_path):
    coin = subclasses.NamedCoin("penny", 8, 10)
    joblib.dump([coin, coin.exact(), bp.examples.storm().exact()], tmp_path / "new.joblib")
    coin, posterior, storm = bp.upgrade_pickle(tmp_path / "new.joblib")
    assert (coin.name, repr(posterior["theta"])) == ("penny", "Beta(9, 3)") and len(storm) == 3


def test_text_is_split_as_its_vocabulary_was(tmp_path):
    rows = {"t": SCRIPTS}
    peer = make_pipeline(CountVectorizer(), MultinomialNB()).fit(SCRIPTS, list("abab"))
    upgraded = bp.upgrade_pickle(STORED / "scripts.pkl")
    for model in (upgraded, bp.load(upgraded.save(tmp_path / "m.bp"))):
        assert model.predict_proba(rows) == approx(peer.predict_proba(SCRIPTS))
    peer.fit(SCRIPTS * 2, list("abab") * 2)
    assert model.partial_fit(rows, list("abab")).predict_proba(rows) == approx(
        peer.predict_proba(SCRIPTS)
    )


def test_several_pickles_in_one_file(tmp_path):
    path = tmp_path / "two.pkl"
    path.write_bytes((STORED / "net.pkl").read_bytes() + (STORED / "dirichlet.pkl").read_bytes())
    with pytest.raises(bp.BayesPPLError, match="more follows its first pickle"):
        bp.upgrade_pickle(path)
    with path.open("rb") as file:
        found = [type(bp.upgrade_pickle(file)) for _ in range(2)]
    assert found == [bp.BayesNet, bp.DirichletMultinomial]
