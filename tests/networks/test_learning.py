import networkx as nx
import numpy as np
import pandas as pd
import pytest
from scipy import integrate, stats

import bayesppl as bp
from tests.support import QUIET

D_T = pd.DataFrame(
    [("y", "y")] * 3 + [("y", "n"), ("n", "y")] + [("n", "n")] * 3 + [(None, "y")] * 4,
    columns=["D", "T"],
)


def test_missing_values_are_used():
    learned = bp.learn_network({"T": ["D"]}, D_T)
    assert learned.exact()["D"]["y"].mean() == pytest.approx(1292 / 2353)
    assert learned.mean_net().probability(D="y") == pytest.approx(1292 / 2353)
    assert (learned.rows, learned.rows_with_blanks) == (12, 4)
    bp.testing.assert_agrees(learned)


def test_the_mixture_is_a_proper_distribution():
    dist = bp.learn_network({"T": ["D"]}, D_T).exact()["T"]["n", "y"]
    low, high = dist.hdi(0.9)
    assert integrate.quad(dist.pdf, low, high)[0] == pytest.approx(0.9)
    assert dist.pdf(low) == pytest.approx(dist.pdf(high), rel=1e-4)
    central = [
        integrate.quad(lambda x, k=k: (x - dist.mean()) ** k * dist.pdf(x), 0, 1)[0] for k in (2, 4)
    ]
    assert (dist.var(), dist.kurtosis()) == pytest.approx(
        (central[0], central[1] / central[0] ** 2 - 3)
    )


def test_update_equals_one_fit():
    first, more = {"A": [0] * 9 + [1], "B": [0] * 9 + [1]}, {"A": [0, 1], "B": [1, 0]}
    together = pd.concat([pd.DataFrame(first), pd.DataFrame(more)])
    updated = bp.learn_network([("A", "B")], first).update(more).exact()
    assert updated.summary().equals(
        bp.learn_network(nx.DiGraph([("A", "B")]), together).exact().summary()
    )
    assert updated["B"][0, 1].mean() == pytest.approx(2 / 12)


def test_declared_states_keep_their_prior():
    net = bp.BayesNet([bp.Node("x", list("abc"), table=[1, 0, 0])])
    declared = pd.DataFrame({"x": pd.Categorical(list("aab"), list("abc"))})
    for learned in (net.fit({"x": list("aab")}), bp.learn_network({"x": []}, declared)):
        assert learned.mean_net()["x"].table == pytest.approx([1 / 2, 1 / 3, 1 / 6])


def test_query_is_the_distribution_of_a_probability():
    learned = bp.learn_network({"T": ["D"]}, D_T.dropna())
    direct = learned.query({"T": "y"}, given={"D": "y"}, draws=20_000)
    assert stats.kstest(direct.ordered[0], stats.beta(4, 2).cdf).pvalue > 1e-3
    assert "Monte Carlo" in repr(direct)
    rng = np.random.default_rng(5)
    d, hit, miss = rng.beta(5, 5, 20_000), rng.beta(4, 2, 20_000), rng.beta(2, 4, 20_000)
    inverse = learned.query({"D": "y"}, given={"T": "y"}).ordered[0]
    assert stats.ks_2samp(inverse, d * hit / (d * hit + (1 - d) * miss)).pvalue > 1e-3


def test_bad_input():
    net = bp.examples.storm()
    with pytest.raises(bp.BayesPPLError, match="Unknown column 'thunder'"):
        net.fit({"storm": ["yes"], "lightning": ["no"]})
    with pytest.raises(bp.BayesPPLError, match="the prior of storm is 0"):
        net.fit(net.simulate(5), prior=0)


def test_mcmc_fills_in_deeper_missing_values():
    rows = bp.examples.storm().simulate(30, random_seed=1).astype(object)
    rows.loc[:3, "lightning"] = rows.loc[3:5, "storm"] = rows.loc[5:7, "thunder"] = None
    bp.testing.assert_agrees(bp.examples.storm().fit(rows, prior=0.5))


def test_a_fifth_of_asia_missing(corpus):
    rows = pd.read_csv(corpus / "tables/asia_sample.csv")[:3000]
    either = "tuberculos_or_cancer"
    structure = {
        "tuberculosis": ["visit_to_Asia"],
        **{name: ["smoking"] for name in ("lung_cancer", "bronchitis")},
        either: ["tuberculosis", "lung_cancer"],
        "positive_XraY": [either],
        "dyspnoea": [either, "bronchitis"],
    }
    learned = bp.learn_network(
        structure, rows.mask(np.random.default_rng(0).random(rows.shape) < 0.2)
    )
    with pytest.raises(bp.NoExactPath, match="rows have missing values"):
        learned.exact()
    question = ({"lung_cancer": 0}, {"positive_XraY": 0})
    partial, full = (
        x.query(*question, draws=1000) for x in (learned, bp.learn_network(structure, rows))
    )
    low, high = partial.hdi(0.999)
    assert low < full.mean() < high and partial.std() < 2 * full.std()
    assert "Monte Carlo" in repr(learned.mean_net(draws=1000))
    assert learned.sample(10, tune=0, **QUIET)["posterior"]["smoking_blank"].dtype == np.int64
