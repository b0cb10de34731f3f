"""A distribution in one sentence, for a report."""

from typing import Any

import numpy as np

from bayesppl.distributions.base import Discrete
from bayesppl.presentation.content import NumberWriter, with_hdi
from bayesppl.presentation.numbers import chance, number


def finding(name: str, dist: Any, prob: float, write: NumberWriter = number) -> str:
    if isinstance(dist, Discrete) and not dist.shape:
        return f"{name} is most likely {dist.mode()}, with probability {chance(dist.probs.max())}."
    if isinstance(dist, Discrete):
        return f"{name} has {dist.size:,} elements, whose probabilities are in the table."
    centre = dist.mean() if np.isfinite(dist.mean()).all() else dist.median()
    if not dist.shape:
        return f"{name} is about {with_hdi(centre, dist.hdi(prob), prob, write)}."
    labels, ends = [x[len(name) + 1 : -1] for x in dist.names(name)], []
    for i in (np.argmax(centre), np.argmin(centre)):
        ends.append(
            f"{labels[i]}, at {with_hdi(centre.flat[i], dist.take(i).hdi(prob), prob, write)}"
        )
    return f"{name} is highest for {ends[0]}, and lowest for {ends[1]}."
