"""Naive Bayes against scikit-learn, one thread each.

Run: python -m benchmarks.naive_bayes [CORPUS]. With the corpus it measures accuracy and validation.
"""

import sys
from pathlib import Path

import numpy as np
import pandas as pd
from scipy import sparse
from sklearn import naive_bayes as sk
from sklearn.metrics import log_loss
from sklearn.model_selection import StratifiedShuffleSplit
from threadpoolctl import threadpool_limits

import bayesppl as bp
from benchmarks.timing import duration, megabytes, peak_memory, ratio, show, timed


def jobs(rng):
    def words(rows, vocabulary):
        columns = np.sort(rng.integers(vocabulary // 100, size=(rows, 100)) * 100 + np.arange(100))
        entries = rng.integers(1, 4, columns.size) * 1.0, columns.ravel(), np.arange(rows + 1) * 100
        return sparse.csr_matrix(entries, shape=(rows, vocabulary))

    yield "GaussianNB", "1e6 × 30, 5 classes", rng.normal(size=(10**6, 30)), 5
    yield "GaussianNB", "the same, by column", rng.normal(size=(30, 10**6)).T, 5
    yield "GaussianNB", "1e6 × 3, 2 classes", rng.normal(size=(10**6, 3)), 2
    yield "GaussianNB", "2,000 × 10,000, 3 classes", rng.normal(size=(2000, 10**4)), 3
    yield "GaussianNB", "1e5 × 20, 200 classes", rng.normal(size=(10**5, 20)), 200
    yield "CategoricalNB", "1e6 × 20, 5 classes", rng.integers(8, size=(10**6, 20)), 5
    yield "CategoricalNB", "the same, by column", rng.integers(8, size=(20, 10**6)).T, 5
    x = words(10**5, 50_000)
    for name in ("MultinomialNB", "BernoulliNB"):
        for classes in (2, 20):
            yield name, f"1e7 non-zeros, {classes} classes", x, classes
    yield "MultinomialNB", "dense 2e5 × 100, 5 classes", rng.poisson(2, (200_000, 100)) * 1.0, 5


def speed(name, shape, x, y):
    ours, peer = getattr(bp, name)().fit(x, y), getattr(sk, name)().fit(x, y)
    predictive = getattr(bp, name)(estimate="predictive").fit(x, y)
    np.testing.assert_allclose(
        ours.predict_proba(x[:2000]), peer.predict_proba(x[:2000]), atol=1e-6
    )
    predictive.predict_proba(x[:2])
    row, cells = x[:1], []
    for job in (
        lambda m: m.fit(x, y),
        lambda m: m.predict_proba(x),
        lambda m: m.predict_proba(row),
    ):
        times = [timed(lambda m=m, job=job: job(m), 0.4)[0] for m in (ours, peer)]
        cells.append((times[0], times[1]))
    cells.append((timed(lambda: predictive.predict_proba(x), 0.4)[0], cells[1][1]))
    memory = [peak_memory(lambda m=m: m.fit(x, y).predict_proba(x)) for m in (ours, peer)]
    times = [f"{duration(a)}, {ratio(b / a)}" for a, b in cells]
    return [f"{name}, {shape}", *times, " against ".join(map(megabytes, memory))]


def tables(corpus):
    for name, file, target, features in (
        ("penguins", "penguins.csv", "species", None),
        ("mushrooms", "mushrooms.csv.gz", "type", None),
        ("SMS spam", "sms_spam.csv.gz", "type", "text"),
    ):
        frame = pd.read_csv(corpus / "tables" / file).drop(columns="year", errors="ignore")
        yield name, frame.drop(columns=target), frame[target], features


def accuracy(corpus):
    for name, x, y, features in tables(corpus):
        for size in (15, 100, int(0.75 * len(y))):
            splits = StratifiedShuffleSplit(20, train_size=size, test_size=0.25, random_state=0)
            scores = []
            for train, test in splits.split(x, y):
                clf = bp.NaiveBayes(features).fit(x.iloc[train], y.iloc[train])
                for estimate in ("plugin", "predictive"):
                    p = clf.set_params(estimate=estimate).predict_proba(x.iloc[test])
                    scores += [
                        np.mean(clf.classes_[p.argmax(1)] == y.iloc[test]),
                        log_loss(y.iloc[test], p),
                    ]
            yield [
                name,
                f"{size:,}",
                *(f"{x:.3f}" for x in np.reshape(scores, (-1, 4)).mean(axis=0)),
            ]


def validation(corpus):
    for name, x, y, features in tables(corpus):
        clf = bp.NaiveBayes(features).fit(x, y)
        seconds, check = timed(
            lambda c=clf, x=x: c.validate(rows=x[:5], draws=1000, random_seed=1, progressbar=False)
        )
        yield [name, f"{check.table['quantity'].nunique():,}", duration(seconds), check.verdict]


def main(corpus=None):
    if corpus:
        header = ["table", "training rows", "plug-in accuracy", "log loss", "predictive accuracy"]
        show([*header, "log loss"], accuracy(Path(corpus)))
        show(["validate", "quantities", "time", "verdict"], validation(Path(corpus)))
        return
    rng = np.random.default_rng(0)
    header = ["job", "`fit`", "`predict_proba`", "one row", "predictive estimate", "peak memory"]
    with threadpool_limits(1):
        show(header, (speed(n, s, x, rng.integers(c, size=x.shape[0])) for n, s, x, c in jobs(rng)))


if __name__ == "__main__":
    main(*sys.argv[1:])
