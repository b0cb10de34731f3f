"""A few small classic models."""

from typing import TYPE_CHECKING

import numpy as np

from bayesppl.families.conjugate.beta_binomial import BetaBinomial
from bayesppl.families.networks.net import BayesNet
from bayesppl.families.networks.network import Node

if TYPE_CHECKING:
    from bayesppl.families.naive_bayes.presets import MultinomialNB

YES_NO = ("yes", "no")


def coin() -> BetaBinomial:
    """8 heads in 10 tosses of a coin that was believed nearly fair."""
    return BetaBinomial(successes=8, trials=10, prior=(20, 20))


def _yes_no(name: str, parents: list[str], p_yes: object) -> Node:
    yes = np.array(p_yes, dtype=float)
    return Node(name, YES_NO, parents, np.stack([yes, 1 - yes], axis=-1))


def storm() -> BayesNet:
    """A storm brings lightning, and lightning brings thunder."""
    return BayesNet(
        [
            _yes_no("storm", [], 0.65),
            _yes_no("lightning", ["storm"], [5 / 13, 1 / 7]),
            _yes_no("thunder", ["lightning"], [0.8, 0.1]),
        ]
    )


def asia() -> BayesNet:
    """The chest clinic of Lauritzen and Spiegelhalter (1988)."""
    return BayesNet(
        [
            _yes_no("asia", [], 0.01),
            _yes_no("tub", ["asia"], [0.05, 0.01]),
            _yes_no("smoke", [], 0.5),
            _yes_no("lung", ["smoke"], [0.1, 0.01]),
            _yes_no("bronc", ["smoke"], [0.6, 0.3]),
            _yes_no("either", ["lung", "tub"], [[1, 1], [1, 0]]),
            _yes_no("xray", ["either"], [0.98, 0.05]),
            _yes_no("dysp", ["bronc", "either"], [[0.9, 0.8], [0.7, 0.1]]),
        ]
    )


def spam() -> "MultinomialNB":
    """A spam filter fitted to the counts of three words in four made-up messages."""
    from bayesppl.families.naive_bayes.presets import MultinomialNB

    counts = {"free": [4, 3, 0, 1], "offer": [3, 2, 1, 0], "meeting": [0, 1, 4, 5]}
    return MultinomialNB().fit(counts, ["spam", "spam", "ham", "ham"])
