"""Writes the files that tests/storage opens. A file that exists is never rewritten.

With release 0.1.0 installed, on the oldest Python: `python write.py 0.1.0`, for pickles of models
and of results. With a release that has a new format: `python write.py format-1`, for each model as
a saved file and as a pickle.
"""

import pickle
import sys
from pathlib import Path

import joblib
import numpy as np
import pandas as pd
import pymc as pm
from sklearn.feature_extraction.text import CountVectorizer
from sklearn.model_selection import GridSearchCV
from sklearn.pipeline import make_pipeline

import bayesppl as bp

sys.path.insert(0, str(Path(__file__).parents[2]))
from tests.stored.labels import LABELS, SCRIPTS
from tests.stored.subclasses import NamedCoin, Shifted

folder = Path(__file__).parent / sys.argv[1]
folder.mkdir(exist_ok=True)
CAN_SAVE = hasattr(bp, "load")
assert (folder.name != "0.1.0") == CAN_SAVE, "Another release is installed."


def write(name, writer):
    if not (folder / name).exists():
        writer(folder / name)


def store(name, value, suffix=".pkl", **options):
    if suffix == ".pkl":
        write(name + suffix, lambda path: path.write_bytes(pickle.dumps(value)))
    else:
        write(name + suffix, lambda path: joblib.dump(value, path, **options))


def store_model(name, model, suffix=".pkl", **options):
    store(name, model, suffix, **options)
    if CAN_SAVE:
        write(f"{name}.bp", model.save)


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
store_model("net", case)

rows = {"disease": ["y", "y", "n", "n", None], "test": ["y", "y", "n", "y", "y"]}
learned = bp.learn_network({"test": ["disease"]}, rows)
store_model("learned", learned)

coin = bp.BetaBinomial(8, 10, prior=(2, 3))
store_model("beta_binomial", coin.update(1, 5))
store_model("gamma_poisson", bp.GammaPoisson({"a": 3, "b": 7}, {"a": 2.0, "b": 5.0}, prior=(2, 1)))
store_model("dirichlet", bp.DirichletMultinomial({"red": 3, "green": 0, "blue": 5}))
store_model("normal", bp.NormalInverseGamma([1.0, 2.0, 6.0], prior=(0, 1, 2, 3)))

pooled = bp.HierarchicalBetaBinomial([0, 6, 4], [9, 54, 15], groups=["a", "b", "c"])
store_model("hierarchical", pooled)
pooled.exact()
store_model("hierarchical_solved", pooled)

arms = {"page": ["old", "new"], "orders": [1, 3], "visits": [4, 5]}
comparison = bp.compare_rates(
    arms, "page", successes="orders", trials="visits", control="old", rope=0.05
)
store_model("comparison", comparison)
comparison.summary()
store_model("comparison_summarised", comparison)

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
store_model("mixed", mixed, ".joblib")
store_model("preset", bp.MultinomialNB().fit([[1, 3], [3, 1]], ["ham", "spam"]), ".joblib")

causes = [bp.Node("flu", ["yes", "no"], table=[0.1, 0.9]), bp.noisy_or("fever", {"flu": 0.8}, 0.05)]
store_model("noisy", bp.BayesNet(causes).with_memory_limit(1e6))
store_model("mean_net", learned.mean_net())
visits = {"os": list("aaaabbbb"), "page": list("xxyyxxyy"), "did": ["buy", "go", "buy", None] * 2}
segments = bp.compare_rates(visits, "page", "did", success="buy", by="os", prior=bp.Beta(2, 3))
store_model("segments", segments)
groups = bp.NormalInverseGamma({"a": [1.0, 3.0], "b": [2.0, 4.0, 9.0]})
store_model("normal_groups", groups)

X, y = np.array([[0, 2], [1, 4], [1, 0], [3, 1], [2, 1]]), [0, 0, 1, 1, 1]
store_model("gaussian", bp.GaussianNB(priors=[0.3, 0.7]).fit(X, y), ".joblib", compress=3)
store_model("bernoulli", bp.BernoulliNB(binarize=1).fit(X, y), ".joblib", compress=("gzip", 3))
store_model("codes", bp.CategoricalNB(min_categories=5).fit(X, y), ".joblib", compress=("xz", 3))
store_model("poisson", bp.NaiveBayes("poisson", alpha=2.0).fit(X, y), ".joblib")

texts, kinds = ["buy now", "buy buy", "see you", "see me now"], ["spam", "spam", "ham", "ham"]
pipeline = make_pipeline(CountVectorizer(), bp.MultinomialNB())
search = GridSearchCV(pipeline, {"multinomialnb__alpha": [1.0, 2.0]}, cv=2).fit(texts, kinds)
unfitted = [bp.NaiveBayes({"note": "text"}, alpha=0.5), bp.GaussianNB(var_smoothing=0.1)]
noted = bp.MultinomialNB().fit(X, y)
noted.note = "mine"
subclasses = [NamedCoin("penny", 8, 10), Shifted(2).fit(X, y), Shifted(3), noted]
store("nested", {"search": search, "unfitted": unfitted, "twice": [coin, coin]}, ".joblib")
store("subclasses", subclasses)

if CAN_SAVE:
    noted.note = [*LABELS, pd.Series({"b": 0.2, "a": 0.8})]
    write("labels.bp", noted.save)
    sys.exit()  # the rest is no model, so it has no format

store("posterior", coin.exact())


def verdict(model, **options):
    draws = model.exact().draw(400, random_seed=0)
    chains = {name: x.reshape(4, -1, *x.shape[1:]) for name, x in draws.items()}
    return model.validate(chains, **options)


with pm.Model() as conjugate:
    pm.Binomial("y", 10, pm.Beta("p", 2, 3), observed=8)
with pm.Model() as chain:
    pm.Normal("y", pm.Normal("b", pm.Normal("a", 0, 1), 1), 1, observed=3.0)
try:
    bp.Node("dose", [])
except bp.BayesPPLError as error:
    errors = [error, bp.TooLarge("too large")]

one_row = bp.BernoulliNB().fit([[0], [1], [1]], ["a", "b", "b"])
results = {
    "net": case.exact(),
    "enumerated": case.exact(method="enumeration"),
    "learned": learned.exact(),
    "gamma_poisson": bp.GammaPoisson(3, 2.0, prior=(2, 1)).exact(),
    "dirichlet": bp.DirichletMultinomial({"red": 3, "green": 0, "blue": 5}).exact(),
    "normal": bp.NormalInverseGamma([1.0, 2.0, 6.0], prior=(0, 1, 2, 3)).exact(),
    "hierarchical": pooled.exact(),
    "comparison": comparison.exact(),
    "mixed": mixed.exact(),
    "user_conjugate": bp.exact(conjugate),
    "user_chain": bp.exact(chain),
    "grid": bp.grid_posterior([0.2, 0.5], [1, 3], [0.4, 0.1]),
    "query": learned.query({"test": "y"}, {"disease": "y"}, draws=400),
    "verdict": verdict(coin),
    "net_verdict": verdict(case),
    "rows_verdict": verdict(one_row, rows=[[1]]),
    "most_probable": case.most_probable(),
    "weights": one_row.explain([1]),
    "nodes": [*causes, bp.noisy_max("pain", ["none", "mild", "bad"], {"flu": {"yes": [0, 1, 0]}})],
    "statistics": [groups.moments, groups.prior, groups.predictive()],
    "errors": errors,
}
store("results", results, ".joblib", compress=("xz", 9))
store("scripts", bp.NaiveBayes("text").fit(pd.DataFrame({"t": SCRIPTS}), list("abab")))
store("plan", case.plan())
store("internal", {"network": case._network})

labelled = bp.BayesNet(
    [
        bp.Node("âge (years)", ["< 40", "40, or more"], table=[0.25, 0.75]),
        bp.Node("dose", [0, 2.5, (1, "b")], ["âge (years)"], [[0.5, 0.3, 0.2], [0.1, 0.1, 0.8]]),
    ]
)
write("labels.bif", labelled.write)
write("labels.xml", labelled.write)

for name, model in (("net", net.given(lawn="wet")), ("beta_binomial", coin)):
    if not (folder / f"{name}.nc").exists():
        model.sample(1000, random_seed=0, progressbar=False).to_netcdf(folder / f"{name}.nc")
