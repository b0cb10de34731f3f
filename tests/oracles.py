"""Naive Bayes statistics by pandas, and evidence by formula, sharing nothing with the product."""

from math import lgamma, log, pi

import numpy as np
import pandas as pd


def by_class(values, y, weights):
    """The weighted sum in each class of a frame's columns. Missing values add nothing."""
    return values.astype(float).mul(weights, axis=0).groupby(np.asarray(y)).sum()


def word_table(texts):
    words = texts.fillna("").astype(str).str.split().explode()
    return pd.get_dummies(words).groupby(level=0).sum()


def moments(values, y, weights):
    """The weight, the mean and the sum of squares about it, each shaped (class, column)."""
    rows = by_class(values.notna(), y, weights)
    mean = by_class(values, y, weights) / rows
    return rows, mean, by_class((values - mean.loc[y].to_numpy()) ** 2, y, weights)


def log_dirichlet_multinomial(counts, alpha=1.0):
    """SciPy's takes whole counts only."""
    total, prior = sum(counts), alpha * len(counts)
    each = sum(lgamma(k + alpha) - lgamma(alpha) - lgamma(k + 1) for k in counts)
    return each + lgamma(total + 1) + lgamma(prior) - lgamma(total + prior)


def _gaussian_evidence(values, y, weights, prior):
    rows, means, squares = (x.iloc[:, 0] for x in moments(values, y, weights))
    total = 0.0
    for n, mean, own in zip(rows, means, squares, strict=True):
        if n:
            centre, strength, shape, scale = prior or (mean, 0.01, 1, (squares / rows).min())
            after = scale + (own + strength * n / (strength + n) * (mean - centre) ** 2) / 2
            total += lgamma(shape + n / 2) - lgamma(shape) - n / 2 * log(2 * pi)
            total += shape * log(scale) - (shape + n / 2) * log(after)
            total += log(strength / (strength + n)) / 2
    return total


def _poisson_evidence(values, y, weights, alpha):
    events, rows = (by_class(x, y, weights).iloc[:, 0] for x in (values, values.notna()))
    rate = alpha * (rows.sum() + 1) / (events.sum() + 1)
    return sum(
        lgamma(k + alpha) - lgamma(alpha) - lgamma(k + 1)
        + alpha * log(rate / (rate + n)) + k * log(n / (rate + n))
        for k, n in zip(events, rows, strict=True)
        if n
    )  # fmt: skip


def naive_bayes_evidence(frame, y, kinds, weights=1.0, *, alpha=1.0, fixed=False, prior=None):
    """Of each class's totals; and of its rows, for Gaussian columns."""
    weights = np.broadcast_to(weights, len(y))
    total = 0.0 if fixed else log_dirichlet_multinomial(pd.Series(weights).groupby(y).sum())
    shared = [name for name, kind in kinds.items() if kind == "multinomial"]
    tables = [frame[shared]] if shared else []
    for name, kind in kinds.items():
        if kind == "gaussian":
            total += _gaussian_evidence(frame[[name]], y, weights, prior)
        elif kind == "poisson":
            total += _poisson_evidence(frame[[name]], y, weights, alpha)
        elif kind == "bernoulli":
            values = frame[name].astype(float)
            tables.append(pd.DataFrame({"present": values > 0, "absent": values <= 0}))
        elif kind == "categorical":
            tables.append(pd.get_dummies(frame[name]))
        elif kind == "text":
            tables.append(word_table(frame[name]))
    counts = (row for table in tables for row in by_class(table, y, weights).to_numpy())
    return total + sum(log_dirichlet_multinomial(row, alpha) for row in counts)
