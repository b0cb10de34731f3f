"""A few small classic models."""

from typing import TYPE_CHECKING

import numpy as np
from numpy.typing import ArrayLike

from bayesppl.families.conjugate.beta_binomial import BetaBinomial
from bayesppl.families.networks.models import BayesNet
from bayesppl.families.networks.nodes import Node

if TYPE_CHECKING:
    from bayesppl.families.naive_bayes.presets import MultinomialNB

YES_NO = ("yes", "no")


def coin() -> BetaBinomial:
    """8 heads in 10 tosses of a coin that was believed nearly fair.

    Returns
    -------
    BetaBinomial
        With a Beta(20, 20) prior, so the posterior is Beta(28, 22).

    Examples
    --------
    >>> import bayesppl as bp
    >>> print(bp.examples.coin().exact()["theta"].mean())
    0.56
    """
    return BetaBinomial(successes=8, trials=10, prior=(20, 20))


def _yes_no(name: str, parents: list[str], p_yes: ArrayLike) -> Node:
    yes = np.array(p_yes, dtype=float)
    return Node(name, YES_NO, parents, np.stack([yes, 1 - yes], axis=-1))


def storm() -> BayesNet:
    """A storm brings lightning, and lightning brings thunder.

    Returns
    -------
    BayesNet
        The chain storm → lightning → thunder. Each node is "yes" or "no".

    Examples
    --------
    >>> import bayesppl as bp
    >>> case = bp.examples.storm().given(lightning="yes")
    >>> print(round(case.exact()["storm"].prob("yes"), 3))
    0.833
    """
    return BayesNet(
        [
            _yes_no("storm", [], 0.65),
            _yes_no("lightning", ["storm"], [5 / 13, 1 / 7]),
            _yes_no("thunder", ["lightning"], [0.8, 0.1]),
        ]
    )


def asia() -> BayesNet:
    """The chest clinic of Lauritzen and Spiegelhalter (1988).

    Returns
    -------
    BayesNet
        The nodes asia, tub, smoke, lung, bronc, either, xray and dysp. Each is "yes" or "no".

    Examples
    --------
    >>> import bayesppl as bp
    >>> case = bp.examples.asia().given(smoke="yes", xray="yes", dysp="yes")
    >>> print(round(case.exact()["lung"].prob("yes"), 3))
    0.724
    """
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
    """A spam filter fitted to the counts of three words in four made-up messages.

    Returns
    -------
    MultinomialNB
        Its features are free, offer and meeting, and its classes "ham" and "spam".

    Examples
    --------
    >>> import bayesppl as bp
    >>> bp.examples.spam().predict({"free": [2, 0], "offer": [1, 0], "meeting": [0, 3]}).tolist()
    ['spam', 'ham']
    """
    from bayesppl.families.naive_bayes.presets import MultinomialNB

    counts = {"free": [4, 3, 0, 1], "offer": [3, 2, 1, 0], "meeting": [0, 1, 4, 5]}
    return MultinomialNB().fit(counts, ["spam", "spam", "ham", "ham"])
