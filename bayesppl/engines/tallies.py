"""Naive Bayes kernels: sums by class when fitting, and scores by class when predicting.

A matrix arrives as (values, columns, starts), as in CSR. `columns` is None if it is dense.
NaN is a blank. Scores are log likelihoods, shaped (row, class), and are added in place.
"""

import math
from collections.abc import Iterator
from typing import Any

import numpy as np

from bayesppl.core.inputs import Array
from bayesppl.core.jit import kernel

BLOCK_VALUES = 2**16  # of a dense matrix, copied at a time: they stay in cache


def row_blocks(x: Array, width: int | None = None) -> Iterator[tuple[slice, Array]]:
    """A dense matrix as runs of rows in C order, whatever its own order."""
    step = max(BLOCK_VALUES // (width or x.shape[1]), 1 if width else 16)
    for start in range(0, len(x), step):
        yield slice(start, start + step), np.ascontiguousarray(x[start : start + step])


def entries(x: Any) -> Iterator[tuple[slice, tuple[Array, Array | None, Array]]]:
    if not isinstance(x, np.ndarray):
        yield slice(None), (x.data, x.indices, x.indptr)
        return
    for rows, block in row_blocks(x):
        yield rows, (block.ravel(), None, np.arange(len(block) + 1) * block.shape[1])


@kernel
def sum_counts(
    values: Array,
    columns: Array | None,
    starts: Array,
    threshold: float | None,
    y: Array,
    weights: Array,
    sums: Array,
    blanks: Array,
) -> None:
    """With a threshold, a value counts as 1 above it and as 0 otherwise."""
    for i in range(len(y)):
        total, missing, weight = sums[y[i]], blanks[y[i]], weights[i]
        row = values[starts[i] : starts[i + 1]]
        for k in range(len(row)):
            j = np.uint64(k if columns is None else columns[np.uint64(starts[i] + k)])
            value = row[k]
            if value != value:
                missing[j] += weight
            else:
                total[j] += weight * (value if threshold is None else value > threshold)


@kernel
def sum_moments(x: Array, y: Array, weights: Array, shift: Array, sums: Array) -> None:
    """Weights, distances and squared distances from `shift`, each class's first value.

    Measuring from a value of the data keeps the digits under a large offset, and makes the
    variance of a constant exactly zero.
    """
    for i in range(len(y)):
        weight, row, origin = weights[i], x[i], shift[y[i]]
        if weight == 0:
            continue
        rows, first, second = sums[0, y[i]], sums[1, y[i]], sums[2, y[i]]
        for j in range(len(row)):
            origin[j] = origin[j] if origin[j] == origin[j] else row[j]
        for j in range(len(row)):
            distance = row[j] - origin[j]
            seen = distance == distance
            distance = distance if seen else 0.0
            rows[j] += weight if seen else 0.0
            first[j] += weight * distance
            second[j] += weight * distance * distance


@kernel
def sum_categories(codes: Array, offsets: Array, y: Array, weights: Array, counts: Array) -> None:
    for i in range(len(y)):
        row, total, weight = codes[i], counts[y[i]], weights[i]
        for j in range(len(row)):
            if row[j] >= 0:
                total[np.uint64(offsets[j] + int(row[j]))] += weight


@kernel
def add_linear(
    values: Array,
    columns: Array,
    starts: Array,
    threshold: float | None,
    slopes: Array,
    if_blank: Array | None,
    scores: Array,
) -> None:
    """Adds value × slopes[column] for a sparse matrix, or if_blank[column] for a blank."""
    classes = scores.shape[1]
    for i in range(len(scores)):
        start, stop = np.uint64(starts[i]), np.uint64(starts[i + 1])
        # Four classes at a time, so that their sums stay in registers.
        for c in range(0, classes, 4):
            c1, c2, c3 = min(c + 1, classes - 1), min(c + 2, classes - 1), min(c + 3, classes - 1)
            at = np.uint64(c), np.uint64(c1), np.uint64(c2), np.uint64(c3)
            s0 = s1 = s2 = s3 = 0.0
            for k in range(start, stop):
                j, value = np.uint64(columns[k]), values[k]
                if value != value:
                    if if_blank is not None and c == 0:
                        for blank_class in range(classes):
                            scores[i, blank_class] += if_blank[j, blank_class]
                    continue
                amount = value * 1.0 if threshold is None else (value > threshold) * 1.0
                s0 += amount * slopes[j, at[0]]
                s1 += amount * slopes[j, at[1]]
                s2 += amount * slopes[j, at[2]]
                s3 += amount * slopes[j, at[3]]
            sums = (s0, s1, s2, s3)
            for offset in range(min(4, classes - c)):
                scores[i, c + offset] += sums[offset]


@kernel
def add_rising(
    values: Array, columns: Array | None, starts: Array, base: Array, table: Array, scores: Array
) -> None:
    """Adds log Γ(base + value) − log Γ(base). `table[column, value]` holds it for small counts."""
    for i in range(len(scores)):
        row, total = values[starts[i] : starts[i + 1]], scores[i]
        for k in range(len(row)):
            j = np.uint64(k if columns is None else columns[np.uint64(starts[i] + k)])
            value = row[k]
            if value < table.shape[1] and value == int(value):
                for c in range(len(total)):
                    total[c] += table[j, np.uint64(value), c]
            elif value == value:
                for c in range(len(total)):
                    total[c] += math.lgamma(base[j, c] + value) - math.lgamma(base[j, c])


@kernel
def add_categories(codes: Array, offsets: Array, table: Array, scores: Array) -> None:
    """A blank, or a code beyond the column's categories, adds nothing."""
    for i in range(len(scores)):
        row, total = codes[i], scores[i]
        for j in range(len(row)):
            if 0 <= row[j] < offsets[j + 1] - offsets[j]:
                level = np.uint64(offsets[j] + int(row[j]))
                for c in range(len(total)):
                    total[c] += table[level, c]


@kernel
def add_normal(x: Array, centre: Array, sharpness: Array, height: Array, scores: Array) -> None:
    """Adds height − (sharpness × (x − centre))². The parameters are shaped (column, class)."""
    # Rows go innermost, a few at a time, so that the loop is vectorised for any shape.
    column, totals = np.empty(128), np.empty((scores.shape[1], 128))
    for start in range(0, len(x), 128):
        count = min(128, len(x) - start)
        totals[:, :count] = 0
        for j in range(x.shape[1]):
            for i in range(count):
                column[i] = x[np.uint64(start + i), j]
            for c in range(len(totals)):
                mean, factor, top = centre[j, c], sharpness[j, c], height[j, c]
                for i in range(count):
                    z = (column[i] - mean) * factor
                    totals[c, i] += top - z * z if z == z else 0.0
        for i in range(count):
            for c in range(len(totals)):
                scores[start + i, c] += totals[c, i]


@kernel
def student_bases(x: Array, centre: Array, sharpness: Array, floor: Array, bases: Array) -> None:
    """Fills (class, row, column) with floor × (1 + z²), or with 1 for a blank."""
    for c in range(len(bases)):
        for i in range(len(x)):
            for j in range(x.shape[1]):
                z = (x[i, j] - centre[c, j]) * sharpness[c, j]
                bases[c, i, j] = floor[c, j] * (1 + z * z) if z == z else 1.0


@kernel
def subtract_best(scores: Array) -> int:
    """Shifts each row so that its best score is 0. Returns a row that has none, or -1."""
    for i in range(len(scores)):
        best = -np.inf
        for c in range(scores.shape[1]):
            best = max(best, scores[i, c])
        if not np.isfinite(best):
            return i
        for c in range(scores.shape[1]):
            scores[i, c] -= best
    return -1


@kernel
def normalise_rows(weights: Array) -> None:
    for i in range(len(weights)):
        total = 0.0
        for c in range(weights.shape[1]):
            total += weights[i, c]
        for c in range(weights.shape[1]):
            weights[i, c] /= total
