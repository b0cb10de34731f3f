"""The discrete part of a PyMC model, as a factor graph of log probabilities.

Each scalar element of a discrete variable is one of the graph's variables.
"""

import math
from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from itertools import product
from typing import Any, NamedTuple

import numpy as np
import pymc as pm
from pytensor.graph.basic import Variable
from pytensor.graph.traversal import ancestors

from bayesppl.core.inputs import Array
from bayesppl.factors.graph import Factor, FactorGraph
from bayesppl.pymc_graph.dependence import (
    PUTS,
    TAKES,
    Ragged,
    colour,
    footprint,
    merged,
    plain_indices,
)
from bayesppl.pymc_graph.parameter_checks import checked_by_element
from bayesppl.pymc_graph.reader import (
    Reader,
    Unreadable,
    evaluate,
    family,
    parameters,
    perform,
    unwrap,
)
from bayesppl.pymc_graph.stability import stabilised
from bayesppl.pymc_graph.supports import Support, finite_support
from bayesppl.pymc_graph.transforms import IsometricSimplex

MOST_EVALUATIONS = 2**15  # of one term's expression, to fill its tables
MOST_VALUES = 2**26
SUM_TOLERANCE = 1e-5  # PyMC's own, for the probabilities of a Categorical
# Any other transform, such as an ordered one, may leave part of the simplex out.
WHOLE_SIMPLEX = (type(None), type(pm.distributions.transforms.simplex), IsometricSimplex)


class Latent(NamedTuple):
    rv: Any
    shape: tuple[int, ...]
    elements: range
    lowest: int  # the value of state 0
    card: int

    def value(self, states: Array) -> Array:
        own = states[self.elements.start : self.elements.stop] + self.lowest
        return own.reshape(self.shape).astype(self.rv.dtype)


class DirichletTable(NamedTuple):
    """A Dirichlet variable that is only looked up or counted, and so can be drawn in turn."""

    rv: Any
    offset: int
    prior: Array  # its concentration, with any counts that are observed outright


class Moving(NamedTuple):
    """Tables that depend on other variables. `fill(compute)` gives their present logs."""

    offset: int
    term: Any
    fill: Callable[[Callable[[dict[Any, Array]], Array]], Array]


@dataclass(frozen=True, eq=False)
class ModelFactors(FactorGraph):
    """A factor graph in logs, with what ties it to the model's variables."""

    latents: list[Latent]
    dirichlets: dict[Any, DirichletTable]
    moving: list[Moving]


@dataclass
class _Found:
    """What has been read so far."""

    latents: list[Latent]
    cards: list[int]
    factors: list[Factor] = field(default_factory=list)
    tables: list[Array] = field(default_factory=list)
    dirichlets: dict[Any, DirichletTable] = field(default_factory=dict)
    moving: list[Moving] = field(default_factory=list)
    size: int = 0

    def add_table(self, logs: Array) -> int:
        """Returns its offset."""
        self.tables.append(logs)
        self.size += logs.size
        return self.size - logs.size


def number_elements(
    reader: Reader, discrete: Sequence[Any], supports: Mapping[Variable, Support] | None = None
) -> tuple[list[Latent], list[int]]:
    """The variables with their elements' numbers, and each element's number of states."""
    latents: list[Latent] = []
    cards: list[int] = []
    for rv in discrete:
        lowest, card = (supports or {}).get(rv) or finite_support(reader, rv)
        shape, first = reader.shape(rv), len(cards)
        latents.append(Latent(rv, shape, range(first, first + math.prod(shape)), lowest, card))
        cards += [card] * math.prod(shape)
    return latents, cards


def read_factors(
    reader: Reader,
    discrete: Sequence[Any],
    terms: Sequence[Any],
    tables: Sequence[Any] = (),
    supports: Mapping[Variable, Support] | None = None,
) -> ModelFactors:
    """The factors of `terms` (variables and potentials) over the `discrete` variables.

    `tables` are Dirichlet variables to be drawn along with them. Any other free variable that a
    term uses makes it `moving`. A variable that is not in `supports` needs a fixed one.
    """
    found, model = _Found(*number_elements(reader, discrete, supports)), reader.model
    for rv in tables:
        prior = np.broadcast_to(reader.constant(parameters(rv)[0]), reader.shape(rv)).astype(float)
        if type(model.rvs_to_transforms[rv]) not in WHOLE_SIMPLEX:
            raise Unreadable(f"{rv.name} has a transform of its own")
        if not np.all((prior > 0) & (prior < np.inf)):
            raise Unreadable(f"the concentration of {rv.name} is not positive and finite")
        offset = found.add_table(np.log(prior / prior.sum(axis=-1, keepdims=True)))
        found.dirichlets[rv] = DirichletTable(rv, offset, prior)
    lookups = _Lookups(reader, found)
    general = [term for term in terms if term not in found.dirichlets and not lookups.add(term)]
    if general:
        # With the Jacobians, since a discrete variable may move the bounds of a transform.
        logps = model.logp(general, jacobian=True, sum=False)
        inputs = {model.values_to_rvs.get(x) for x in ancestors(logps)}
        if used := [rv.name for rv in tables if rv in inputs]:
            raise Unreadable(f"{used[0]} is used other than as a table")
        others = [model.rvs_to_values[rv] for rv in inputs & (reader.free - {*discrete})]
        point = model.initial_point(0) if others else {}
        for term, logp in zip(general, logps, strict=True):
            _tabulate(found, term, logp, model.rvs_to_values, {x: point[x.name] for x in others})
    ties = {"latents": found.latents, "dirichlets": found.dirichlets, "moving": found.moving}
    return ModelFactors.of_factors(found.cards, found.factors, found.tables, **ties)


class _Lookups:
    """The quick way, for `Categorical(table[parent, …])`: the table is used as it stands."""

    def __init__(self, reader: Reader, found: _Found) -> None:
        self.reader, self.found = reader, found
        self.latents = {latent.rv: latent for latent in found.latents}
        self.offsets = {rv: table.offset for rv, table in found.dirichlets.items()}

    def add(self, term: Any) -> bool:
        kind = family(term) if term in self.reader.model.rvs_to_values else "potential"
        if kind is pm.Multinomial and term not in self.reader.free:
            return self._count(term)
        if kind not in (pm.Categorical, "potential"):
            return False
        source = unwrap(term) if kind == "potential" else unwrap(parameters(term)[0], padding=True)
        indices = []
        if source.owner and isinstance(source.owner.op, TAKES) and plain_indices(source.owner):
            source, *indices = source.owner.inputs
        try:
            codes = [self._codes(x) for x in (indices if kind == "potential" else [*indices, term])]
            source = unwrap(source)
            table = self.found.dirichlets.get(source)
            values = table.prior if table else self.reader.constant(source)
        except Unreadable:
            return False
        if values.ndim != len(codes) or not self._in_range(codes, values.shape):
            return False
        if term in self.latents and any(x.size > codes[-1].size for x in codes):
            return False  # an element would have several distributions
        if kind == "potential":
            if table or not (codes and np.all(values < np.inf)):  # it adds the entry, not its log
                return False
            offset = self.found.add_table(values.astype(float))
        elif (offset := self.offsets.get(source, -1)) < 0:
            sums = values.sum(axis=-1)
            if not (
                np.all((values >= 0) & (values <= 1)) and np.all(abs(sums - 1) < SUM_TOLERANCE)
            ):
                return False
            with np.errstate(divide="ignore"):
                offset = self.offsets[source] = self.found.add_table(np.log(values.astype(float)))
        self.found.factors += _looked_up(offset, values.shape, codes, term in self.latents)
        return True

    def _count(self, term: Variable) -> bool:
        """Adds an observed Multinomial's counts to its table's concentration."""
        total, shares = parameters(term)
        table, counts = self.found.dirichlets.get(unwrap(shares)), self.reader.constant(term)
        if not table or table.prior.shape != counts.shape or self.reader.uses([total]):
            return False
        if np.any(counts < 0) or np.any(counts.sum(axis=-1) != self.reader.constant(total)):
            return False
        table.prior[...] += counts
        return True

    def _codes(self, index: Any) -> Array:
        """An index's values, with ~n standing for element n."""
        index = unwrap(index)
        if latent := self.latents.get(index):
            if latent.lowest:
                raise Unreadable("its values are not positions")
            return ~np.array(latent.elements, dtype=np.int64).reshape(latent.shape)
        node = index.owner
        if (
            node
            and isinstance(node.op, PUTS)
            and node.op.set_instead_of_inc
            and not node.op.inplace
            and np.can_cast(node.inputs[1].dtype, index.dtype)
        ):
            places = self._places(node.inputs[2:])
            return perform(node, [*map(self._codes, node.inputs[:2]), *places])[0]
        if node and isinstance(node.op, TAKES):
            places = self._places(node.inputs[1:])
            return np.asarray(perform(node, [self._codes(node.inputs[0]), *places])[0])
        if (values := self.reader.constant(index).astype(np.int64)).min(initial=0) < 0:
            raise Unreadable("it counts from the end")
        return values

    def _places(self, indices: Sequence[Variable]) -> list[Array]:
        if not all(hasattr(x.type, "dtype") for x in indices):
            raise Unreadable("it mixes slices with arrays")
        return [self.reader.constant(x) for x in indices]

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


def _tabulate(
    found: _Found,
    term: Variable,
    logp: Variable,
    value_variables: Mapping[Variable, Variable],
    others: Mapping[Variable, Array],
) -> None:
    """The general way: the model's own log probability, at every joint state of what it uses.

    Elements that never meet in one factor share a *colour* and change together, so a vector of
    independent terms costs no more evaluations than one of them. `others` has values for the free
    variables that have no elements.
    """
    inputs = set(ancestors([logp]))
    used = {x: latent for latent in found.latents if (x := value_variables[latent.rv]) in inputs}
    others = {x: value for x, value in others.items() if x in inputs}
    logp, rows = _scopes(logp, used, others)
    if not len(rows):
        return
    scopes, which = np.unique(rows, axis=0, return_inverse=True)
    groups = [[element for element in row if element >= 0] for row in scopes.tolist()]
    colours = colour(groups)
    cards = [0] * (max(colours.values(), default=-1) + 1)
    for element, own in colours.items():
        cards[own] = max(cards[own], found.cards[element])
    columns = math.prod(cards)
    if columns > MOST_EVALUATIONS or columns * len(groups) > MOST_VALUES:
        raise Unreadable(f"{term.name} joins too many states of discrete variables")
    elements, palette = list(colours), np.array(list(colours.values()), dtype=int)
    tops = np.array(found.cards, dtype=int)[elements] - 1
    states = np.zeros(len(found.cards), dtype=int)

    def fill(compute: Callable[[dict[Any, Array]], Array]) -> Array:
        logs = np.empty((len(groups), columns))
        for column, choice in enumerate(product(*map(range, cards))):
            states[elements] = np.minimum(np.array(choice, dtype=int)[palette], tops)
            values = compute({x: latent.value(states) for x, latent in used.items()})
            logs[:, column] = np.bincount(which.ravel(), np.ravel(values), len(groups))
        return logs.ravel()

    stable = stabilised(logp)
    logs = fill(lambda given: evaluate(stable, {**others, **given}))
    if not np.all(logs < np.inf):
        raise Unreadable(f"the log probability of {term.name} is NaN or +inf at some states")
    offset = found.add_table(logs)
    if others:
        found.moving.append(Moving(offset, logp, fill))
    strides = [math.prod(cards[own + 1 :]) for own in range(len(cards))]
    children = next((latent.elements for latent in found.latents if latent.rv is term), range(0))
    for number, group in enumerate(groups):
        scope = tuple((element, strides[colours[element]]) for element in group)
        child = -1
        if axes := tuple(axis for axis, element in enumerate(group) if element in children):
            sums = np.exp(Factor(number * columns, scope).view(found.cards, logs)).sum(axis=axes)
            whole = abs(sums - 1) < 2 * SUM_TOLERANCE
            if not np.all(whole | (sums == 0)):  # 0 is for parameters that are invalid
                raise Unreadable(f"the probabilities of the states of {term.name} do not sum to 1")
            child = group[axes[0]] if len(axes) == 1 and whole.all() and not others else -1
        found.factors.append(Factor(offset + number * columns, scope, child))


def _scopes(
    logp: Variable, used: Mapping[Variable, Latent], others: Mapping[Variable, Array]
) -> tuple[Variable, Array]:
    """An expression with the same total, and the padded footprint of each of its elements."""
    steps = {x: np.full(v.shape, v.lowest, v.rv.dtype) for x, v in used.items()} | {**others}
    evaluate(logp, steps)
    split = checked_by_element(logp, steps)
    size = np.size(evaluate(split, steps))
    marks = {x: np.array(v.elements, dtype=int).reshape(*v.shape, 1) for x, v in used.items()}
    marks |= {x: np.full((*np.shape(value), 1), -1) for x, value in others.items()}
    try:
        joined = footprint(split, steps, marks)
    except Ragged:
        return logp.sum(), merged([marks[x] for x in used])[None]
    if joined is None:
        return split, np.full((size, 1), -1)
    return split, joined.reshape(size, joined.shape[-1])
