"""Comparing models strictly: the same values, of the same types."""

import numpy as np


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
