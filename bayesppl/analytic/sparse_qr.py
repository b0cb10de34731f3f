"""QR of many sparse matrices with one pattern, by Givens rotations (George and Heath, 1980).

Normal equations would be quicker, but lose every digit once one scale is 1e8 times another.
"""

from typing import NamedTuple

import numpy as np
from scipy import sparse
from scipy.sparse.linalg import splu

from bayesppl.core.inputs import Array
from bayesppl.core.jit import kernel


class SparsePlan(NamedTuple):
    """Where the entries stand. Columns go by their rank, in an order that keeps R sparse."""

    rank: Array  # of each unknown
    rows: Array  # the equations, in the order of their first columns
    row_starts: Array  # equation i has the entries from row_starts[i] to row_starts[i + 1]
    row_columns: Array
    starts: Array  # likewise for the rows of R, whose columns rise from the diagonal
    columns: Array

    @classmethod
    def of(cls, pattern: sparse.csr_array, most_entries: int) -> "SparsePlan | None":
        """None if R would have more than `most_entries`."""
        size, lengths = pattern.shape[1], np.diff(pattern.indptr)
        if lengths.max() ** 2 > 2 * most_entries:
            return None
        joined = pattern.T @ pattern
        if joined.nnz > 2 * most_entries:
            return None
        dominant = sparse.csc_array(joined + sparse.diags_array(joined.sum(axis=0) + 1))
        options = {"SymmetricMode": True}
        rank = splu(dominant, "MMD_AT_PLUS_A", diag_pivot_thresh=0, options=options).perm_c
        order, entries = np.argsort(rank), 0
        later = [{*row} for row in sparse.triu(dominant[order][:, order], 1).tolil().rows]
        for row in later:  # eliminating a column hands its neighbours to the first of them
            if (entries := entries + len(row) + 1) > most_entries:
                return None
            if row:
                later[min(row)] |= row - {min(row)}
        row_columns = rank[pattern.indices]
        firsts = np.full(len(lengths), size)
        np.minimum.at(firsts, np.arange(len(lengths)).repeat(lengths), row_columns)
        starts = np.cumsum([0, *(len(row) + 1 for row in later)])
        columns = [j for i, row in enumerate(later) for j in (i, *sorted(row))]
        rows = np.argsort(firsts, kind="stable")[: np.count_nonzero(lengths)]
        arrays = rank, rows, pattern.indptr, row_columns, starts, columns
        return cls(*(np.array(x, dtype=np.int64) for x in arrays))

    @property
    def work(self) -> float:
        """Of one factorisation, in operations on single numbers."""
        lengths = np.diff(self.starts)[self.row_columns[self.row_starts[self.rows]]]
        return float(((lengths + 12.0) * lengths).sum())


class SparseRoots(NamedTuple):
    """R and the rotated constants, at each point."""

    plan: SparsePlan
    entries: Array  # (point, entry)
    constants: Array  # (point, rank)

    @classmethod
    def of(cls, plan: SparsePlan, coefficients: Array, constants: Array) -> "SparseRoots":
        count = len(constants)
        roots = cls(plan, np.zeros((count, len(plan.columns))), np.zeros((count, len(plan.rank))))
        _rotate_in(plan, *map(np.ascontiguousarray, (coefficients, constants)), *roots[1:])
        return roots

    @property
    def diagonal(self) -> Array:
        return self.entries[:, self.plan.starts[self.plan.rank]]

    def solve(self, right: Array) -> Array:
        solved = np.array(right, order="C")
        _substitute(self.plan, self.entries, solved)
        return solved[..., self.plan.rank]

    def variances(self, basis: sparse.csr_array) -> Array:
        """Each row of `basis` must join only unknowns that some equation joins."""
        plan, size = self.plan, len(self.plan.rank)
        covariances = np.empty_like(self.entries)
        _invert(plan, self.entries, covariances)
        # Each pair of entries in a row of the basis adds their product times a covariance.
        element = np.arange(basis.shape[0]).repeat(np.diff(basis.indptr))
        owner = sparse.csr_array((np.ones(basis.nnz), (element, np.arange(basis.nnz))))
        one, other = (owner.T @ owner).nonzero()
        low, high = np.sort(plan.rank[basis.indices[[one, other]]], axis=0)
        keys = np.arange(size).repeat(np.diff(plan.starts)) * size + plan.columns
        places = np.searchsorted(keys, low * size + high), element[one]
        shape = len(keys), basis.shape[0]
        return covariances @ sparse.csr_array((basis.data[one] * basis.data[other], places), shape)


@kernel
def _rotate_in(
    plan: SparsePlan, coefficients: Array, constants: Array, entries: Array, rotated: Array
) -> None:
    """Each equation is rotated against the rows of R in turn, until nothing of it is left."""
    size, starts, columns = len(plan.rank), plan.starts, plan.columns
    row = np.zeros(size)
    for point in range(len(entries)):
        r, z = entries[point], rotated[point]
        for equation in plan.rows:
            constant, i = constants[point, equation], size
            for e in range(plan.row_starts[equation], plan.row_starts[equation + 1]):
                row[plan.row_columns[e]] = value = coefficients[point, e]
                i = min(i, plan.row_columns[e]) if value != 0 else i
            while i < size:
                length = np.sqrt(r[starts[i]] ** 2 + row[i] ** 2)
                cos, sin = (r[starts[i]] / length, row[i] / length) if length else (1.0, 0.0)
                r[starts[i]], row[i], following = length, 0.0, size
                z[i], constant = cos * z[i] + sin * constant, cos * constant - sin * z[i]
                for e in range(starts[i + 1] - 1, starts[i], -1):
                    j = columns[e]
                    r[e], row[j] = cos * r[e] + sin * row[j], cos * row[j] - sin * r[e]
                    following = j if row[j] != 0 else following
                i = following


@kernel(allocates=False)
def _substitute(plan: SparsePlan, entries: Array, right: Array) -> None:
    """Solves R x = right in place, for `right` shaped (point, case, rank)."""
    for point in range(len(entries)):
        for case in range(right.shape[1]):
            r, x = entries[point], right[point, case]
            for i in range(len(x) - 1, -1, -1):
                for e in range(plan.starts[i] + 1, plan.starts[i + 1]):
                    x[i] -= r[e] * x[plan.columns[e]]
                x[i] /= r[plan.starts[i]]


@kernel
def _invert(plan: SparsePlan, entries: Array, covariances: Array) -> None:
    """The entries of Σ = (RᵀR)⁻¹ on R's own pattern, from the last row up (Takahashi's equations).

    With u = R[i] / R[i, i]: Σ[i, j] = −Σₖ u[k] Σ[k, j] over k > i, plus 1 / R[i, i]² if j = i.
    """
    starts, columns = plan.starts, plan.columns
    u, total = np.zeros(len(plan.rank)), np.zeros(len(plan.rank))
    for point in range(len(entries)):
        r, sigma = entries[point], covariances[point]
        for i in range(len(u) - 1, -1, -1):
            later = range(starts[i] + 1, starts[i + 1])
            for e in later:
                u[columns[e]], total[columns[e]] = r[e] / r[starts[i]], 0.0
            for e in later:
                k = columns[e]
                total[k] -= u[k] * sigma[starts[k]]
                for f in range(starts[k] + 1, starts[k + 1]):
                    total[columns[f]] -= u[k] * sigma[f]
                    total[k] -= u[columns[f]] * sigma[f]
            sigma[starts[i]] = 1 / r[starts[i]] ** 2
            for e in later:
                sigma[e] = total[columns[e]]
                sigma[starts[i]] -= u[columns[e]] * sigma[e]
                u[columns[e]] = 0.0
