"""Comparing models strictly: the same values, of the same types."""

import numpy as np

from tests.test_contract import MEASURED, MIXED, STORMS, Y

# Some more data for each model of the contract.
UPDATES = {
    "coin": lambda model: model.update(1, 4),
    "groups": lambda model: model.update({"c": 1}, {"c": 4}),
    "events": lambda model: model.update([1, 2], 3),
    "shares": lambda model: model.update({"b": 2}),
    "normal": lambda model: model.update([7.0]),
    "pooled": lambda model: model.update([1, 1, 0, 2], 3),
    "arms": lambda model: model.update({"arm": ["a"], "y": [1], "n": [2]}),
    "net": lambda model: model.given(lightning="no"),
    "learned": lambda model: model.update(STORMS[:3]),
    "blanks": lambda model: model.update({"A": [None], "B": [0]}),
    "gaussian": lambda model: model.partial_fit(MEASURED.to_numpy()[::-1], Y),
    "multinomial": lambda model: model.partial_fit([[1, 2, 3]], model.classes_[:1]),
    "mixed": lambda model: model.partial_fit(MIXED[::-1], Y),
}


def answers(model):
    posterior = model.exact()
    means = {name: (x.mean(), x.coords) for name, x in posterior.items() if hasattr(x, "cdf")}
    drawn = posterior.draw(3, random_seed=0)
    return [
        repr(model),
        posterior.prior,
        posterior.log_evidence,
        posterior.marginals(),
        means,
        drawn,
    ]


def same(one, other):
    if type(one) is not type(other):
        return False
    if isinstance(one, dict):
        return same(list(one.items()), list(other.items()))
    if isinstance(one, list | tuple):
        return len(one) == len(other) and all(map(same, one, other))
    if isinstance(one, np.ndarray):
        alike = (one.dtype, one.shape) == (other.dtype, other.shape)
        if one.dtype.kind in "OT":
            return alike and same(list(one.flat), list(other.flat))
        return alike and one.tobytes() == other.tobytes()
    # The text tells -0.0 from 0.0, and one time zone from another; and NaN equals itself.
    return repr(one) == repr(other)
