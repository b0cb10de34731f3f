"""Writes the files that tests/test_stored.py opens, into a folder named after the release.

Run it once for a release, with that release installed. The files are never rewritten.
"""

import pickle
from pathlib import Path

import joblib
import pandas as pd

import bayesppl as bp

folder = Path(__file__).parent / bp.__version__
folder.mkdir()


def store(name, value):
    (folder / f"{name}.pkl").write_bytes(pickle.dumps(value))


net = bp.BayesNet(
    [
        bp.Node("rain", ["yes", "no"], table=[0.2, 0.8]),
        bp.Node("hose", ["on", "off"], ["rain"], [[0.1, 0.9], [0.5, 0.5]]),
        bp.Node(
            "lawn",
            ["wet", "dry"],
            ["rain", "hose"],
            [[[0.95, 0.05], [0.8, 0.2]], [[0.7, 0.3], [0.1, 0.9]]],
        ),
        bp.Node("roof", ["wet", "dry"], ["rain"], [[0.9, 0.1], [0.3, 0.7]]),
    ]
)
case = net.do(hose="on").given(lawn="wet").given_likelihood(roof=[0.8, 0.2])
case.exact().marginals()
store("net", case)

rows = {"disease": ["y", "y", "n", "n", None], "test": ["y", "y", "n", "y", "y"]}
store("learned", bp.learn_network({"test": ["disease"]}, rows))

coin = bp.BetaBinomial(8, 10, prior=(2, 3))
store("beta_binomial", coin.update(1, 5))
store("gamma_poisson", bp.GammaPoisson({"a": 3, "b": 7}, {"a": 2.0, "b": 5.0}, prior=(2, 1)))
store("dirichlet", bp.DirichletMultinomial({"red": 3, "green": 0, "blue": 5}))
store("normal", bp.NormalInverseGamma([1.0, 2.0, 6.0], prior=(0, 1, 2, 3)))
store("posterior", coin.exact())

pooled = bp.HierarchicalBetaBinomial([0, 6, 4], [9, 54, 15], groups=["a", "b", "c"])
store("hierarchical", pooled)
pooled.exact()
store("hierarchical_solved", pooled)

arms = {"page": ["old", "new"], "orders": [1, 3], "visits": [4, 5]}
comparison = bp.compare_rates(
    arms, "page", successes="orders", trials="visits", control="old", rope=0.05
)
store("comparison", comparison)
comparison.summary()
store("comparison_summarised", comparison)

fruit = pd.DataFrame(
    {
        "size": [1.0, 2.0, 3.0, 4.0, 8.0],
        "ripe": [True, True, False, False, False],
        "colour": ["red", "red", "green", "green", None],
        "note": ["sweet and small", "sweet", "small", "large and watery", "large"],
    }
)
mixed = bp.NaiveBayes({"note": "text"}).fit(fruit, ["berry"] * 3 + ["melon"] * 2)
mixed.predict(fruit)
joblib.dump(mixed, folder / "mixed.joblib")
joblib.dump(bp.MultinomialNB().fit([[1, 3], [3, 1]], ["ham", "spam"]), folder / "preset.joblib")

labelled = bp.BayesNet(
    [
        bp.Node("âge (years)", ["< 40", "40, or more"], table=[0.25, 0.75]),
        bp.Node("dose", [0, 2.5, (1, "b")], ["âge (years)"], [[0.5, 0.3, 0.2], [0.1, 0.1, 0.8]]),
    ]
)
labelled.write(folder / "labels.bif")
labelled.write(folder / "labels.xml")

for name, model in (("net", net.given(lawn="wet")), ("beta_binomial", coin)):
    draws = model.sample(1000, random_seed=0, progressbar=False)
    draws.to_netcdf(folder / f"{name}.nc")
