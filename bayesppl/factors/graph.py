"""The factor graph: discrete variables, and tables whose product is their unnormalised joint.

A Bayes net and the discrete part of a PyMC model are both read into it.
"""

from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, field
from functools import cached_property
from itertools import accumulate
from typing import NamedTuple, Self

import numpy as np

from bayesppl.core.inputs import Array

Scope = tuple[tuple[int, int], ...]  # (variable, stride) pairs


class Factor(NamedTuple):
    """A view of one table: its value is `values[offset + Σ stride × state]` over its scope.

    So any number of factors may share a table, or a slice of one.
    """

    offset: int
    scope: Scope
    child: int = -1  # the variable whose conditional distribution it is, if it is known to be one

    @property
    def variables(self) -> tuple[int, ...]:
        return tuple(variable for variable, _ in self.scope)

    def view(self, cards: Sequence[int], values: Array) -> Array:
        """Its part of `values`, with an axis for each variable of its scope."""
        shape = [cards[variable] for variable, _ in self.scope]
        strides = [stride * values.itemsize for _, stride in self.scope]
        return np.ndarray(shape, values.dtype, values, self.offset * values.itemsize, strides)


class FlatFactors(NamedTuple):
    """Factors as arrays, for kernels. Factor `f` has the scope from starts[f] to starts[f + 1]."""

    starts: Array
    variables: Array
    strides: Array
    offsets: Array
    children: Array  # each variable is the child of one factor at most


@dataclass(frozen=True, eq=False)
class FactorGraph:
    """Variables are numbered, and have the states 0 to `card` − 1."""

    cards: list[int]
    flat: FlatFactors
    values: Array  # of all the tables, end to end
    table_starts: Array  # and last, their end
    in_logs: bool  # or else the values are probabilities, none above 1

    @classmethod
    def of_factors(
        cls, cards: list[int], factors: Sequence[Factor], logs: Sequence[Array], **more: object
    ) -> Self:
        """From unnormalised factors, whose offsets count through the tables of `logs` in turn."""
        pairs = _integers(n for factor in factors for pair in factor.scope for n in pair)
        last = {factor.child: f for f, factor in enumerate(factors)}
        flat = FlatFactors(
            _starts(len(factor.scope) for factor in factors),
            pairs[::2].copy(),
            pairs[1::2].copy(),
            _integers(factor.offset for factor in factors),
            _integers(x.child if last[x.child] == f else -1 for f, x in enumerate(factors)),
        )
        values = np.concatenate([np.zeros(0), *logs], axis=None)
        return cls(cards, flat, values, _starts(table.size for table in logs), True, **more)

    @classmethod
    def of_conditionals(cls, parents: Sequence[tuple[int, ...]], tables: Sequence[Array]) -> Self:
        """From each variable's parents and its table of probabilities, with its own axis last."""
        tables = [np.ascontiguousarray(table, float) for table in tables]
        table_starts = _starts([table.size for table in tables])
        flat = FlatFactors(
            _starts([table.ndim for table in tables]),
            _integers([v for child, own in enumerate(parents) for v in (*own, child)]),
            _integers([stride for table in tables for stride in table.strides]) // 8,
            table_starts[:-1],
            np.arange(len(tables), dtype=np.int64),
        )
        cards, values = [table.shape[-1] for table in tables], np.concatenate(tables, axis=None)
        return cls(cards, flat, values, table_starts, False)

    @cached_property
    def factors(self) -> list[Factor]:
        return [self.factor(number) for number in range(len(self.flat.offsets))]

    def factor(self, number: int) -> Factor:
        starts, variables, strides, offsets, children = self._lists
        own = slice(starts[number], starts[number + 1])
        scope = tuple(zip(variables[own], strides[own], strict=True))
        return Factor(offsets[number], scope, children[number])

    @cached_property
    def _lists(self) -> list[list[int]]:
        return [column.tolist() for column in self.flat]


def _integers(numbers: Iterable[int]) -> Array:
    return np.fromiter(numbers, np.int64)


def _starts(lengths: Iterable[int]) -> Array:
    return _integers(accumulate(lengths, initial=0))


@dataclass(frozen=True)
class Evidence:
    """What is known of the variables, by number."""

    findings: Mapping[int, int] = field(default_factory=dict)  # the state seen
    # P(report | state), with a row for each report. Their product could underflow.
    likelihoods: Mapping[int, Array] = field(default_factory=dict)

    def log_likelihood(self, variable: int) -> Array:
        """Of all the reports on a variable together, for each of its states."""
        with np.errstate(divide="ignore"):
            logs = np.log(self.likelihoods[variable])
        return logs.reshape(-1, logs.shape[-1]).sum(axis=0)
