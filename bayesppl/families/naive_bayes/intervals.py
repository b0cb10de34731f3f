"""How sure a prediction is: the class probabilities under draws of the parameters."""

from dataclasses import replace
from functools import partial

import numpy as np
import pandas as pd
from scipy import special

from bayesppl.core.errors import BayesPPLError, TooLarge
from bayesppl.core.inputs import Array
from bayesppl.core.memory import check_memory
from bayesppl.distributions.empirical import Empirical
from bayesppl.distributions.hdi import sample_hdi
from bayesppl.distributions.parts import Derived, Draws
from bayesppl.distributions.posterior import Posterior
from bayesppl.families.naive_bayes.features import Features
from bayesppl.families.naive_bayes.fitted import Encoded, FittedModel
from bayesppl.families.naive_bayes.prediction import batches
from bayesppl.presentation.numbers import level

BATCH_VALUES = 2**22  # parameters drawn at a time
KEPT_VALUES = 2**23  # draws of class scores held at a time
REFERENCE_DRAWS = 8000
MOST_CHECKED_ROWS = 1000


def class_intervals(
    model: FittedModel, x: Features, prob: float, draws: int, seed: int
) -> pd.DataFrame:
    """The mean and the HDI's ends of each class probability, under (class, statistic) columns."""
    classes = len(model.class_counts)
    check_memory(8 * 3 * len(x) * classes, f"Intervals for {len(x):,} rows and {classes:,} classes")
    check_memory(8 * 4 * draws * classes, f"{draws:,} draws for {classes:,} classes")
    values = np.empty((len(x), classes, 3))
    for rows, batch in batches(model.encode(x), max(KEPT_VALUES // (draws * classes), 1)):
        # Each batch has the same seed, so all rows share the draws.
        shares = special.softmax(_exact_scores(model, batch, draws, seed), axis=-1)
        shares = np.sort(np.moveaxis(shares, 0, -1))
        values[rows] = np.stack([shares.mean(axis=-1), *sample_hdi(shares, prob)], axis=-1)
    levels = [model.schema.classes, ["mean", "hdi_low", "hdi_high"]]
    columns = pd.MultiIndex.from_product(levels, names=["class", None])
    table = pd.DataFrame(values.reshape(len(x), -1), x.data.index if x.is_frame else None, columns)
    method, prior = f"Monte Carlo, from {draws:,} exact draws", model.posterior().prior
    table.attrs = {"interval": f"{level(prob)} HDI", "prior": prior, "method": method}
    return table


def with_class_odds(model: FittedModel, x: Features) -> Posterior:
    """The posterior, with each row's class probabilities as further quantities to check.

    MCMC gives a probability for each draw, so it is compared with the same from exact draws. The
    predictive estimate is a ratio of expectations, which is another quantity.
    """
    classes = len(model.class_counts)
    if len(x) > MOST_CHECKED_ROWS:
        raise TooLarge(f"Got {len(x):,} rows to check; the limit is {MOST_CHECKED_ROWS:,}.")
    if classes < 2 or not model.shares(True).all():
        raise BayesPPLError("Checking rows needs two classes or more, none with a prior of 0.")
    odds_bytes = 8 * REFERENCE_DRAWS * len(x) * classes
    check_memory(4 * odds_bytes, f"Checking the class probabilities of {len(x):,} rows")
    encoded = model.encode(x)
    odds = map(_log_odds, np.array_split(_exact_scores(model, encoded, REFERENCE_DRAWS, 0), 80))
    coords = {"row": tuple(range(len(x))), **model.class_coords}
    dist = Empirical.of(np.concatenate(list(odds)), coords)
    derived = Derived(dist, partial(_sampled_odds, model, encoded))
    note = f"class_log_odds is compared with {REFERENCE_DRAWS:,} exact draws, noise counted."
    return replace(model.posterior(), derived={"class_log_odds": derived}, notes=(note,))


def _exact_scores(model: FittedModel, encoded: Encoded, size: int, seed: int) -> Array:
    """The scores under `size` exact draws, shaped (draw, row, class)."""
    posterior, rng = model.posterior(), np.random.default_rng(seed)
    step = max(BATCH_VALUES // sum(dist.size for _, dist in posterior.items()), 1)
    draws = (posterior.draw(min(step, size - start), rng) for start in range(0, size, step))
    return np.concatenate([model.scores_by_draw(encoded, batch) for batch in draws])


def _sampled_odds(model: FittedModel, encoded: Encoded, draws: Draws) -> Array:
    """The log odds under draws shaped (chain, draw, ...), as (chain, draw, row, class)."""
    chains, length = next(iter(draws.values())).shape[:2]
    flat = {name: x.reshape(-1, *x.shape[2:]) for name, x in draws.items()}
    step = max(BATCH_VALUES // sum(x[0].size for x in flat.values()), 1)
    runs = ({k: x[i : i + step] for k, x in flat.items()} for i in range(0, chains * length, step))
    scores = np.concatenate([model.scores_by_draw(encoded, run) for run in runs])
    return np.stack([_log_odds(chain) for chain in np.split(scores, chains)])


def _log_odds(scores: Array) -> Array:
    """Of each class against the rest. Unlike a probability, it never rounds to 0 or 1."""
    before, after = np.full((2, *scores.shape), -np.inf)
    before[..., 1:] = np.logaddexp.accumulate(scores[..., :-1], axis=-1)
    after[..., :-1] = np.logaddexp.accumulate(scores[..., :0:-1], axis=-1)[..., ::-1]
    return scores - np.logaddexp(before, after)
