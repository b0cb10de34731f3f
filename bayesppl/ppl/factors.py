"""The discrete part of a PyMC model, as tables of log probabilities.

Each scalar element of a discrete variable gets a number. A factor's value is
`logs[offset + Σ stride × state]` over its scope of (element, stride) pairs.
"""

import math
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, field
from itertools import product
from typing import Any, NamedTuple

import numpy as np
import pymc as pm

from bayesppl.core.inputs import Array
from bayesppl.ppl.dependence import PUTS, TAKES, footprint, plain_indices
from bayesppl.ppl.graph import Reader, Unreadable, evaluate, family, parameters, perform, unwrap

MOST_STATES = 2**14
MOST_EVALUATIONS = 2**15  # of one term's expression, to fill its tables
MOST_VALUES = 2**26

Scope = tuple[tuple[int, int], ...]


class Latent(NamedTuple):
    rv: Any
    shape: tuple[int, ...]
    elements: range
    lowest: int  # the value of state 0
    card: int

    def value(self, states: Array) -> Array:
        own = states[self.elements.start : self.elements.stop] + self.lowest
        return own.reshape(self.shape).astype(self.rv.dtype)


class Factor(NamedTuple):
    offset: int
    scope: Scope
    child: int  # the element whose conditional law this is, or -1


class Table(NamedTuple):
    """A Dirichlet variable that is only looked up or counted, and so can be drawn in turn."""

    rv: Any
    offset: int
    prior: Array  # its concentration, with any counts that are observed outright


class Moving(NamedTuple):
    """Tables that depend on other variables. `fill(compute)` gives their present logs."""

    offset: int
    term: Any
    fill: Callable[[Callable[[dict[Any, Array]], Array]], Array]


@dataclass
class Factors:
    latents: list[Latent]
    cards: list[int]
    factors: list[Factor] = field(default_factory=list)
    pieces: list[Array] = field(default_factory=list)
    tables: dict[Any, Table] = field(default_factory=dict)
    moving: list[Moving] = field(default_factory=list)
    size: int = 0

    def store(self, logs: Array) -> int:
        self.pieces.append(logs.ravel())
        self.size += logs.size
        return self.size - logs.size

    def logs(self) -> Array:
        return np.concatenate([np.zeros(0), *self.pieces])

    def table(self, factor: Factor, logs: Array) -> Array:
        """A factor's values, with an axis for each element of its scope."""
        shape = [self.cards[element] for element, _ in factor.scope]
        strides = [stride * logs.itemsize for _, stride in factor.scope]
        return np.ndarray(shape, logs.dtype, logs, factor.offset * logs.itemsize, strides)


def finite_support(reader: Reader, rv: Any) -> tuple[int, int]:
    """The lowest value and the number of values."""
    kind = family(rv)
    if kind is pm.Categorical:
        (p,) = parameters(rv)
        low, high = 0, (p.type.shape[-1] or np.shape(reader.value(p, {}))[-1]) - 1
    elif kind in (pm.Bernoulli, pm.Binomial):
        low, high = 0, 1 if kind is pm.Bernoulli else reader.constant(parameters(rv)[0]).max()
    elif kind is pm.DiscreteUniform:
        lower, upper = map(reader.constant, parameters(rv))
        low, high = lower.min(), upper.max()
    else:
        raise Unreadable(f"{rv.name} is not Bernoulli, Binomial, Categorical or DiscreteUniform")
    if high - low >= MOST_STATES:
        raise Unreadable(f"{rv.name} has over {MOST_STATES:,} states")
    return int(low), int(high - low + 1)


def number_elements(reader: Reader, discrete: Sequence[Any]) -> Factors:
    """The variables' elements, with no factors yet."""
    found = Factors([], [])
    for rv in discrete:
        (lowest, card), shape, first = (
            finite_support(reader, rv),
            reader.shape(rv),
            len(found.cards),
        )
        found.latents.append(
            Latent(rv, shape, range(first, first + math.prod(shape)), lowest, card)
        )
        found.cards += [card] * math.prod(shape)
    return found


def read_factors(
    reader: Reader, discrete: Sequence[Any], terms: Sequence[Any], tables: Sequence[Any] = ()
) -> Factors:
    """The factors of `terms` (variables and potentials) over the `discrete` variables.

    `tables` are Dirichlet variables to be drawn along with them. Any other free variable that a
    term uses makes it `moving`.
    """
    found = number_elements(reader, discrete)
    for rv in tables:
        prior = np.broadcast_to(reader.constant(parameters(rv)[0]), reader.shape(rv)).astype(float)
        offset = found.store(np.log(prior / prior.sum(axis=-1, keepdims=True)))
        found.tables[rv] = Table(rv, offset, prior)
    lookups = _Lookups(reader, found)
    general = [term for term in terms if term not in found.tables and not lookups.add(term)]
    if general:
        if tables and (
            used := reader.uses([x for t in general for x in t.owner.inputs]) & {*tables}
        ):
            raise Unreadable(f"{used.pop().name} is used other than as a table")
        for term, logp in zip(general, reader.model.logp(general, False, sum=False), strict=True):
            _tabulate(reader, found, term, logp)
    return found


class _Lookups:
    """The quick way, for `Categorical(table[parent, …])`: the table is used as it stands."""

    def __init__(self, reader: Reader, found: Factors) -> None:
        self.reader, self.found = reader, found
        self.latents = {latent.rv: latent for latent in found.latents}
        self.offsets = {rv: table.offset for rv, table in found.tables.items()}

    def add(self, term: Any) -> bool:
        kind = family(term) if term in self.reader.model.rvs_to_values else "potential"
        if kind is pm.Multinomial and term not in self.reader.free:
            table = self.found.tables.get(unwrap(parameters(term)[1]))
            counts = self.reader.constant(term)
            if table and table.prior.shape == counts.shape:
                table.prior[...] += counts
                return True
        if kind not in (pm.Categorical, "potential"):
            return False
        source = unwrap(term) if kind == "potential" else unwrap(parameters(term)[0], padding=True)
        indices = []
        if source.owner and isinstance(source.owner.op, TAKES) and plain_indices(source.owner):
            source, *indices = source.owner.inputs
        try:
            codes = [self._codes(x) for x in (indices if kind == "potential" else [*indices, term])]
            source = unwrap(source)
            table = self.found.tables.get(source)
            values = table.prior if table else self.reader.constant(source)
        except Unreadable:
            return False
        if values.ndim != len(codes) or not self._in_range(codes, values.shape):
            return False
        if kind == "potential":
            offset = self.found.store(values.astype(float))
        elif (offset := self.offsets.get(source, -1)) < 0:
            if not (values.min() >= 0 and np.abs(values.sum(axis=-1) - 1).max() < 1e-5):
                return False
            with np.errstate(divide="ignore"):
                offset = self.offsets[source] = self.found.store(np.log(values.astype(float)))
        self.found.factors += _looked_up(offset, values.shape, codes, term in self.latents)
        return True

    def _codes(self, index: Any) -> Array:
        """An index's values, with ~n standing for element n."""
        index = unwrap(index)
        if latent := self.latents.get(index):
            if latent.lowest:
                raise Unreadable("its values are not positions")
            return ~np.array(latent.elements).reshape(latent.shape)
        node = index.owner
        if (
            node
            and isinstance(node.op, PUTS)
            and node.op.set_instead_of_inc
            and not node.op.inplace
        ):
            places = [self.reader.constant(x) for x in node.inputs[2:]]
            return perform(node, [*map(self._codes, node.inputs[:2]), *places])[0]
        if node and isinstance(node.op, TAKES):
            places = [self.reader.constant(x) for x in node.inputs[1:]]
            return np.asarray(perform(node, [self._codes(node.inputs[0]), *places])[0])
        if (values := self.reader.constant(index).astype(np.int64)).min(initial=0) < 0:
            raise Unreadable("it counts from the end")
        return values

    def _in_range(self, codes: list[Array], shape: tuple[int, ...]) -> bool:
        cards = self.found.cards
        return all(
            (code < length if code >= 0 else cards[~code] <= length)
            for index, length in zip(codes, shape, strict=True)
            for code in index.ravel().tolist()
        )


def _looked_up(offset: int, shape: Any, codes: list[Array], own: bool) -> Iterator[Factor]:
    strides = [math.prod(shape[axis + 1 :]) for axis in range(len(shape))]
    for row in zip(*(x.ravel().tolist() for x in np.broadcast_arrays(*codes)), strict=True):
        start, scope = offset, dict[int, int]()
        for code, stride in zip(row, strides, strict=True):
            if code >= 0:
                start += code * stride
            else:
                scope[~code] = scope.get(~code, 0) + stride
        yield Factor(start, tuple(scope.items()), ~row[-1] if own else -1)


def _tabulate(reader: Reader, found: Factors, term: Any, logp: Any) -> None:
    """The general way: the model's own log probability, at every joint state of what it uses.

    Elements that never meet in one factor share a *colour* and change together, so a vector of
    independent terms costs no more evaluations than one of them.
    """
    variables = {reader.model.rvs_to_values[latent.rv]: latent for latent in found.latents}
    others = reader.uses(term.owner.inputs) - {latent.rv for latent in found.latents}
    states = np.zeros(len(found.cards), dtype=int)
    steps = {x: latent.value(states) for x, latent in variables.items()}
    if others:
        point = reader.model.initial_point(0)
        steps |= {x: point[x.name] for x in reader.model.value_vars if x not in steps}
    constants = dict(steps)
    size = np.size(evaluate(logp, steps))
    marks = {x: np.reshape(v.elements, (*v.shape, 1)) for x, v in variables.items()}
    joined = footprint(logp, steps, marks)
    rows = np.full((size, 1), -1) if joined is None else joined.reshape(size, -1)
    scopes, which = np.unique(rows, axis=0, return_inverse=True)
    groups = [[element for element in row if element >= 0] for row in scopes.tolist()]
    colours = _colour(groups)
    cards = [0] * (max(colours.values(), default=-1) + 1)
    for element, colour in colours.items():
        cards[colour] = max(cards[colour], found.cards[element])
    if math.prod(cards) > MOST_EVALUATIONS or math.prod(cards) * len(groups) > MOST_VALUES:
        raise Unreadable(f"{term.name} joins {math.prod(cards):,} states of discrete variables")
    elements, palette = list(colours), np.array(list(colours.values()), dtype=int)
    tops = np.array(found.cards, dtype=int)[elements] - 1
    used = {x: v for x, v in variables.items() if not colours.keys().isdisjoint(v.elements)}

    def fill(compute: Callable[[dict[Any, Array]], Array]) -> Array:
        logs = np.empty((len(groups), math.prod(cards)))
        for column, choice in enumerate(product(*map(range, cards))):
            states[elements] = np.minimum(np.array(choice, dtype=int)[palette], tops)
            values = compute({x: latent.value(states) for x, latent in used.items()})
            logs[:, column] = np.bincount(which.ravel(), np.ravel(values), len(groups))
        return logs.ravel()

    offset = found.store(logs := fill(lambda given: evaluate(logp, constants | given)))
    if np.isnan(logs).any():
        raise Unreadable(f"the log probability of {term.name} is NaN at some states")
    if others:
        found.moving.append(Moving(offset, logp, fill))
    strides = [math.prod(cards[colour + 1 :]) for colour in range(len(cards))]
    own = next((latent.elements for latent in found.latents if latent.rv is term), range(0))
    for number, group in enumerate(groups):
        children = [element for element in group if element in own]
        scope = tuple((element, strides[colours[element]]) for element in group)
        child = children[0] if len(children) == 1 and len(groups) == size else -1
        found.factors.append(Factor(offset + number * math.prod(cards), scope, child))


def _colour(groups: list[list[int]]) -> dict[int, int]:
    neighbours: dict[int, set[int]] = {}
    for group in groups:
        for element in group:
            neighbours.setdefault(element, set()).update(group)
    colours: dict[int, int] = {}
    for element, near in sorted(neighbours.items()):
        taken = {colours.get(other) for other in near}
        colours[element] = next(c for c in range(len(near) + 1) if c not in taken)
    return colours
