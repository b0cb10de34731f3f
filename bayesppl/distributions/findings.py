"""A distribution in one sentence, for a report."""

import numpy as np

from bayesppl.distributions.discrete import Discrete, Marginal
from bayesppl.presentation.content import NumberWriter, with_hdi
from bayesppl.presentation.numbers import chance, number


def finding(name: str, dist: Marginal, prob: float, write: NumberWriter = number) -> str:
    """The likeliest state, the mean with its HDI, or the highest and the lowest element."""
    if isinstance(dist, Discrete) and not dist.shape:
        return f"{name} is most likely {dist.mode()}, with probability {chance(dist.probs.max())}."
    if isinstance(dist, Discrete):
        return f"{name} has {dist.size:,} elements, whose probabilities are in the table."
    centre = dist.mean() if np.isfinite(dist.mean()).all() else dist.median()
    if not dist.shape:
        return f"{name} is about {with_hdi(centre, dist.hdi(prob), prob, write)}."
    labels, centres = dist.names(""), np.ravel(centre)
    highest, lowest = (
        f"{labels[i][1:-1]}, at {with_hdi(centres[i], dist.take(i).hdi(prob), prob, write)}"
        for i in (centres.argmax(), centres.argmin())
    )
    return f"{name} is highest for {highest}, and lowest for {lowest}."
