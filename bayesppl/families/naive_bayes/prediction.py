"""From scores to predictions, in batches of rows that take little memory."""

from collections.abc import Callable, Iterator

import numpy as np

from bayesppl.core.errors import BayesPPLError
from bayesppl.core.inputs import Array
from bayesppl.core.memory import check_memory
from bayesppl.families.naive_bayes import kernels
from bayesppl.families.naive_bayes.features import Features
from bayesppl.families.naive_bayes.fitted import Encoded, FittedModel

MOST_SCORES = 2**24  # rows × classes worked on at once; more are split into batches
BATCH_SCORES = 2**19  # which stay in cache

Finish = Callable[[Array, int], None]  # changes a batch of scores in place, given its first row


def batches(encoded: Encoded, step: int) -> Iterator[tuple[slice, Encoded]]:
    """Runs of `step` rows. A lone run is not sliced, since a sparse slice is a copy."""
    total = encoded[0].shape[0]
    for start in range(0, total, step):
        rows = slice(start, start + step)
        yield rows, encoded if step >= total else [x[rows] for x in encoded]


def _batch_size(rows: int, classes: int) -> int:
    return rows if rows * classes <= MOST_SCORES else max(BATCH_SCORES // classes, 16)


def score_table(model: FittedModel, x: Features, predictive: bool, finish: Finish | None) -> Array:
    """The scores, shaped (row, class), or what `finish` makes of them."""
    shape = len(x), len(model.class_counts)
    check_memory(8 * shape[0] * shape[1], f"{shape[0]:,} rows of {shape[1]:,} classes")
    encoded, table = model.encode(x), np.empty(shape)
    for rows, batch in batches(encoded, _batch_size(*shape)):
        scores = model.scores(batch, predictive, out=table[rows])
        if finish:
            finish(scores, rows.start)
    return table


def best_classes(model: FittedModel, x: Features, predictive: bool) -> Array:
    """The number of each row's most probable class."""
    best = np.empty(len(x), dtype=np.intp)
    for rows, batch in batches(model.encode(x), _batch_size(len(best), len(model.class_counts))):
        scores = model.scores(batch, predictive)
        _subtract_best(scores, rows.start)
        scores.argmax(axis=1, out=best[rows])
    return best


def softmax(scores: Array, first_row: int) -> None:
    _subtract_best(scores, first_row)
    kernels.normalise_rows(np.exp(scores, out=scores))


def log_softmax(scores: Array, first_row: int) -> None:
    _subtract_best(scores, first_row)
    scores -= np.log(np.exp(scores).sum(axis=1, keepdims=True))


def _subtract_best(scores: Array, first_row: int) -> None:
    if (row := kernels.subtract_best(scores)) >= 0:
        raise BayesPPLError(f"Row {first_row + row} is too far from every class to be scored.")
