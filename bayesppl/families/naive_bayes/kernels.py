"""Naive Bayes kernels: sums by class when fitting, and scores by class when predicting.

Throughout, i is a row, j a column and c a class. `y[i]` is a row's class, by number, and NaN is a
missing value, which counts for nothing. Sums are shaped (class, column) and scores (row, class);
both are added to in place. Arguments come one by one, since Numba drops a branch on None only for
an argument of its own.
"""

import math
from collections.abc import Iterator
from typing import NamedTuple

import numpy as np

from bayesppl.core.inputs import Array
from bayesppl.core.jit import kernel
from bayesppl.families.naive_bayes.features import Matrix

BLOCK_VALUES = 2**16  # of a dense matrix, copied at a time: they stay in cache

u = np.uint64  # an unsigned index spares Numba's test for a negative one


def row_blocks(x: Array) -> Iterator[tuple[slice, Array]]:
    """A dense matrix as runs of rows in C order, whatever its own order."""
    step = max(BLOCK_VALUES // x.shape[1], 16)
    for start in range(0, len(x), step):
        yield slice(start, start + step), np.ascontiguousarray(x[start : start + step])


class Entries(NamedTuple):
    """The values of a matrix row by row, as in CSR. Kernels take these as their first arguments."""

    values: Array
    columns: Array | None  # of each value; None if the matrix is dense
    starts: Array  # where each row's values start, and where the last row's end


def entries(x: Matrix) -> Iterator[tuple[slice, Entries]]:
    """A matrix as runs of rows. A sparse one is a single run."""
    if not isinstance(x, np.ndarray):
        yield slice(None), Entries(x.data, x.indices, x.indptr)
        return
    for rows, block in row_blocks(x):
        yield rows, Entries(block.ravel(), None, np.arange(len(block) + 1) * block.shape[1])


@kernel
def sum_counts(
    values: Array,
    columns: Array | None,
    starts: Array,
    threshold: float | None,
    y: Array,
    weights: Array,
    sums: Array,
    missing: Array,
) -> None:
    """sums[y[i], j] += weights[i] × x[i, j]; or missing[y[i], j] += weights[i], if that is NaN."""
    for i in range(len(y)):
        c, weight, start = u(y[i]), weights[i], u(starts[i])
        for k in range(start, u(starts[i + 1])):
            j, value = k - start if columns is None else u(columns[k]), values[k]
            if value == value:
                sums[c, j] += weight * _counted(value, threshold)
            else:
                missing[c, j] += weight


@kernel
def sum_moments(
    x: Array, y: Array, weights: Array, origins: Array, sums: Array, extremes: Array
) -> None:
    """sums[k, y[i], j] += weights[i] × (x[i, j] − origins[y[i], j])^k, for k = 0, 1 and 2.

    An origin that is NaN becomes its class's first value. Measuring from a value of the data keeps
    the digits under a large offset, and makes the variance of a constant exactly zero. `extremes`,
    shaped (2, column), takes the least and greatest values.
    """
    low, high = extremes[0], extremes[1]
    for i in range(len(y)):
        weight, row, origin = weights[i], x[i], origins[y[i]]
        if weight == 0:
            continue
        rows, first, second = sums[0, y[i]], sums[1, y[i]], sums[2, y[i]]
        for j in range(len(row)):
            origin[j] = origin[j] if origin[j] == origin[j] else row[j]
            low[j] = row[j] if row[j] < low[j] else low[j]
            high[j] = row[j] if row[j] > high[j] else high[j]
        for j in range(len(row)):
            distance = row[j] - origin[j]
            seen = distance == distance
            distance = distance if seen else 0.0
            rows[j] += weight if seen else 0.0
            first[j] += weight * distance
            second[j] += weight * distance * distance


@kernel
def sum_unknown(codes: Array, sizes: Array, excess: Array) -> None:
    """Adds 1 for each code beyond its column's categories, and −1 for each among them."""
    for i in range(len(codes)):
        for j in range(len(sizes)):
            excess[j] += int(codes[i, j] >= sizes[j]) - int(codes[i, j] < sizes[j])


@kernel
def sum_categories(codes: Array, offsets: Array, y: Array, weights: Array, counts: Array) -> None:
    """counts[y[i], offsets[j] + codes[i, j]] += weights[i]. A negative code is missing."""
    for i in range(len(y)):
        row, total, weight = codes[i], counts[y[i]], weights[i]
        for j in range(len(row)):
            if row[j] >= 0:
                total[u(offsets[j] + int(row[j]))] += weight


@kernel
def _counted(value: float, threshold: float | None) -> float:
    """1 above the threshold and 0 otherwise; or, with none, the value. A missing value is 0."""
    if threshold is None:
        return value * 1.0 if value == value else 0.0
    return (value > threshold) * 1.0


@kernel(fastmath={"contract"})
def add_product(
    values: Array,
    columns: Array,
    starts: Array,
    threshold: float | None,
    coef: Array,
    scores: Array,
) -> None:
    """scores += x @ coef, for a sparse x and a `coef` shaped (column, class).

    Values are taken four at a time, so that the cache misses overlap.
    """
    for i in range(len(scores)):
        k, stop = u(starts[i]), u(starts[i + 1])
        while k + u(4) <= stop:
            k1, k2, k3 = k + u(1), k + u(2), k + u(3)
            v0, v1 = _counted(values[k], threshold), _counted(values[k1], threshold)
            v2, v3 = _counted(values[k2], threshold), _counted(values[k3], threshold)
            j0, j1, j2, j3 = u(columns[k]), u(columns[k1]), u(columns[k2]), u(columns[k3])
            for c in range(scores.shape[1]):
                pair = v0 * coef[j0, c] + v1 * coef[j1, c]
                scores[i, c] += pair + (v2 * coef[j2, c] + v3 * coef[j3, c])
            k += u(4)
        for rest in range(k, stop):
            for c in range(scores.shape[1]):
                scores[i, c] += _counted(values[rest], threshold) * coef[u(columns[rest]), c]


@kernel(inline="always")
def _add_rows(table: Array, rows: Array, count: int, scores: Array, i: int) -> None:
    """scores[i] += Σ table[rows[:count]], in two sums so that neither waits for the other."""
    for c in range(scores.shape[1]):
        even = odd = 0.0
        for k in range(0, count - 1, 2):
            even, odd = even + table[rows[u(k)], c], odd + table[rows[u(k + 1)], c]
        scores[i, c] += even + odd + (table[rows[count - 1], c] if count % 2 else 0.0)


@kernel(inline="always")
def _log_rising(base: float, count: float) -> float:
    """log Γ(base + count) − log Γ(base); by Stirling's series where the two would cancel."""
    if base < 1e4:
        return math.lgamma(base + count) - math.lgamma(base)
    total = base + count
    series = (base - 0.5) * math.log1p(count / base) - count / (12 * base * total)
    return series + count * (math.log(total) - 1)


@kernel
def add_log_rising(
    values: Array, columns: Array | None, starts: Array, base: Array, table: Array, scores: Array
) -> Array:
    """scores[i, c] += Σ_j log Γ(base[j, c] + x[i, j]) − log Γ(base[j, c]). Returns Σ_j x[i, j].

    Row j × depth + k of `table` holds that difference for the count k, where k < depth.
    """
    totals = np.zeros(len(scores))
    depth, rows = len(table) // len(base), np.empty(len(base), np.uint64)
    for i in range(len(scores)):
        start, count, total = starts[i], 0, 0.0
        for k in range(start, starts[i + 1]):
            j, value = u(k - start if columns is None else columns[u(k)]), values[u(k)]
            total += _counted(value, None)
            if value < depth and value == int(value):
                rows[u(count)] = j * u(depth) + u(int(value))
                count += 1
            elif value == value:
                for c in range(scores.shape[1]):
                    scores[i, c] += _log_rising(base[j, c], value)
        _add_rows(table, rows, count, scores, i)
        totals[i] = total
    return totals


@kernel
def add_categorical(codes: Array, offsets: Array, table: Array, scores: Array) -> None:
    """scores[i] += Σ_j table[offsets[j] + codes[i, j]], over the codes that are categories."""
    rows = np.empty(codes.shape[1], np.uint64)
    for i in range(len(scores)):
        count = 0
        for j in range(codes.shape[1]):
            if 0 <= codes[i, j] < offsets[j + 1] - offsets[j]:
                rows[u(count)] = offsets[j] + int(codes[i, j])
                count += 1
        _add_rows(table, rows, count, scores, i)


@kernel
def add_gaussian(
    x: Array, centre: Array, sharpness: Array, peak: Array, power: Array | None, scores: Array
) -> None:
    """scores[i, c] += Σ_j log density of x[i, j]. The parameters are shaped (column, class).

    With z = sharpness × (x − centre), and `peak` the log density at the centre, that is
    - for a Normal, if `power` is None: peak − z², where sharpness = 1 / √(2 variance);
    - for a Student's t: peak − power × log(1 + z²), where sharpness = 1 / (scale √df) and
      power = (df + 1) / 2.
    """
    # Rows go innermost, a few at a time, so that the loops are vectorised for any shape.
    shape = (scores.shape[1], min(len(x), 128))
    column, totals, products = np.empty(shape[1]), np.empty(shape), np.ones(shape)
    for start in range(0, len(x), 128):
        count = min(128, len(x) - start)
        totals[:] = 0
        for j in range(x.shape[1]):
            for i in range(count):
                column[i] = x[u(start + i), j]
            for c in range(len(totals)):
                mean, factor, top = centre[j, c], sharpness[j, c], peak[j, c]
                for i in range(count):
                    z = (column[i] - mean) * factor
                    if power is None:
                        totals[c, i] += top - z * z if z == z else 0.0
                    else:
                        totals[c, i] += top if z == z else 0.0
                        products[c, i] *= 1 + z * z if z == z else 1.0
                # Columns of one power share a log; eight at most, which keeps the product finite.
                if power is not None:  # noqa: SIM102  (alone, so that Numba prunes it)
                    if j % 8 == 7 or j + 1 == x.shape[1] or power[j + 1, c] != power[j, c]:
                        for i in range(count):
                            totals[c, i] -= power[j, c] * np.log(products[c, i])
                            products[c, i] = 1.0
        for i in range(count):
            for c in range(len(totals)):
                scores[start + i, c] += totals[c, i]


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
    """Divides each row by its sum."""
    for i in range(len(weights)):
        total = 0.0
        for c in range(weights.shape[1]):
            total += weights[i, c]
        for c in range(weights.shape[1]):
            weights[i, c] /= total
