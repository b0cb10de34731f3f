"""Reading a PyMC model's graph without compiling it, which would cost far more than using it."""

import math
from collections.abc import Callable, Collection, Iterable, Mapping
from contextlib import suppress
from functools import partial, reduce

import numpy as np
import pymc as pm
import pytensor.tensor as pt
from pymc.distributions.custom import CustomDistRV
from pymc.distributions.distribution import DistributionMeta, support_point
from pymc.distributions.transforms import _default_transform
from pymc.logprob.transforms import Transform
from pymc.logprob.utils import CheckParameterValue
from pymc.pytensorf import constant_fold
from pytensor.compile import SharedVariable
from pytensor.compile.ops import ViewOp
from pytensor.graph.basic import Apply, Constant, Variable
from pytensor.graph.op import Op
from pytensor.graph.traversal import ancestors, toposort
from pytensor.graph.type import HasDataType
from pytensor.scalar import Add, Cast, Clip, Identity, Log1mexp, Mul, Second, Softplus
from pytensor.tensor import subtensor
from pytensor.tensor.basic import Join, ScalarFromTensor, TensorFromScalar
from pytensor.tensor.blockwise import Blockwise
from pytensor.tensor.elemwise import DimShuffle, Elemwise
from pytensor.tensor.random.op import RandomVariable
from pytensor.tensor.random.type import RandomType
from pytensor.tensor.shape import Shape, Shape_i, SpecifyShape
from pytensor.tensor.type import TensorType
from scipy import special

from bayesppl.core.errors import BayesPPLError
from bayesppl.core.inputs import Array
from bayesppl.core.names import Coords

Values = Mapping[Variable, Array]


class Unreadable(BayesPPLError):
    """The graph holds something that this reader does not know how to treat rightly."""


def count_points(points: Values) -> int:
    """They lie along the first axis. With no variable at all, there is one."""
    return len(next(iter(points.values()))) if points else 1


def some_points(points: Values, some: Array | slice | int) -> Values:
    return {rv: x[some] for rv, x in points.items()}


def evaluate(variable: Variable, known: dict[Variable, Array]) -> Array:
    """The value of an expression, given those in `known`. What is computed is added there."""
    waiting = [variable]
    while waiting:
        current = waiting[-1]
        node = current.owner
        if current in known:
            waiting.pop()
        elif isinstance(current, Constant):
            known[current] = current.data
        elif isinstance(current.type, RandomType):
            raise Unreadable("it changes at random, as a minibatch does")
        elif isinstance(current, SharedVariable):
            known[current] = current.get_value()
        elif node is None or is_random(node.op):
            raise Unreadable(f"it depends on {current.name or 'an unnamed random variable'}")
        elif missing := [x for x in node.inputs if x not in known]:
            waiting += missing
        else:
            results = perform(node, [known[x] for x in node.inputs])
            known.update(zip(node.outputs, results, strict=True))
    return known[variable]


# PyTensor would loop over these in Python, an element at a time.
_QUICK: dict[type, Callable[..., Array]] = {
    Add: lambda first, *rest: reduce(np.add, rest, first + 0 if first.dtype == bool else first),
    Mul: lambda *factors: reduce(np.multiply, factors),
    Cast: lambda x: x,
    Identity: lambda x: x,
    Second: lambda shape, x: np.broadcast_arrays(shape, x)[1],
    Clip: np.clip,
    Softplus: lambda x: np.maximum(x, 0) + np.log1p(np.exp(-np.abs(x))),
    Log1mexp: lambda x: np.where(x < -0.7, np.log1p(-np.exp(x)), np.log(-np.expm1(x))),
}


def as_ufunc(node: Apply) -> Callable[..., Array] | None:
    """An elementwise operation as one NumPy call, where it has one. It checks no shapes."""
    op, (output, *others) = scalar_op(node.outputs[0]), node.outputs
    if op is None or others:
        return None
    name, arity, _ = getattr(op, "nfunc_spec", None) or ("", 0, 0)
    library = special if name.startswith("scipy.special.") else np
    plain = getattr(library, name.rpartition(".")[2], None) if arity == len(node.inputs) else None
    if not (function := _QUICK.get(type(op), plain)):
        return None
    return partial(_apply, function, output.dtype)


def _apply(function: Callable[..., Array], dtype: str, *inputs: Array) -> Array:
    if dtype.startswith("float") and function is not np.where:  # as in `perform`
        inputs = tuple(np.asarray(x, dtype=float) for x in inputs)
    return np.asarray(function(*inputs), dtype=dtype)


def perform(node: Apply, inputs: list[Array]) -> list[Array]:
    """The outputs of one operation, by NumPy."""
    if isinstance(node.op, CheckParameterValue):  # PyMC makes this a log probability of -inf
        return [np.where(all(inputs[1:]), inputs[0], -np.inf)]
    if isinstance(node.op, Elemwise) and node.outputs[0].dtype.startswith("float"):
        # NumPy would take the log of an 8-bit constant, such as a sigma of 2, in 16-bit floats.
        inputs = [np.asarray(x, dtype=float) for x in inputs]
    outputs: list[list[Array]] = [[None] for _ in node.outputs]
    try:
        with np.errstate(all="ignore"):
            if quick := _QUICK.get(type(scalar_op(node.outputs[0]))):
                return [np.asarray(quick(*inputs), dtype=node.outputs[0].dtype)]
            if isinstance(node.op, Blockwise) and "gufunc" not in vars(node.tag):
                # It would compile C, which in PyTensor 2 misreads an index that comes as an array.
                node.op.prepare_node(node, {}, {}, impl="py")
            node.op.perform(node, inputs, outputs)
    except MemoryError:
        raise
    except Exception as error:  # an operation may be the user's own, and raise anything
        cause = str(error).strip().partition("\n")[0] or type(error).__name__
        raise Unreadable(f"{node.op} cannot be evaluated ({cause})") from None
    return [output[0] for output in outputs]


def downstream(
    outputs: Iterable[Variable], inputs: Iterable[Variable]
) -> tuple[list[Apply], set[Variable]]:
    """The operations from `inputs` to `outputs`, in order; and all that varies with `inputs`."""
    nodes, varying = [], set(inputs)
    for node in toposort(outputs):
        if not varying.isdisjoint(node.inputs):
            nodes.append(node)
            varying.update(node.outputs)
    return nodes, varying


def prior_draws(rv: Variable, count: int, seed: int = 0) -> Array | None:
    """None where PyMC cannot make them, as below a flat prior."""
    try:
        with np.errstate(all="ignore"):
            return pm.draw(rv, count, random_seed=seed, mode="FAST_COMPILE")
    except Exception:  # a distribution may be the user's own, and raise anything
        return None


def is_random(op: Op) -> bool:
    return isinstance(op, RandomVariable | pm.SymbolicRandomVariable)


def is_of(variable: Variable, kind: type) -> bool:
    """Whether it holds numbers of a kind such as `np.floating`. A slice holds none."""
    return isinstance(variable.type, HasDataType) and np.issubdtype(variable.type.dtype, kind)


def scalar_op(variable: Variable) -> Op | None:
    """What is done to each element, if the variable comes of an elementwise operation."""
    op = variable.owner and variable.owner.op
    return op.scalar_op if isinstance(op, Elemwise) else None


def unwrap(variable: Variable, padding: bool = False) -> Variable:
    """Past what changes no value: names, widening casts and, with `padding`, new leading axes."""
    while node := variable.owner:
        op, inner = node.op, node.inputs[0]
        if not (
            isinstance(op, ViewOp | ScalarFromTensor | TensorFromScalar | SpecifyShape)
            or isinstance(scalar_op(variable), Identity)
            or (isinstance(scalar_op(variable), Cast) and np.can_cast(inner.dtype, variable.dtype))
            or (padding and isinstance(op, DimShuffle) and op.is_left_expand_dims)
        ):
            break
        variable = inner
    return variable


# Each of PyMC's distributions that has an operation of its own, by that operation's type.
FAMILIES = {
    distribution.rv_type: distribution
    for distribution in (getattr(pm.distributions, name) for name in pm.distributions.__all__)
    if isinstance(distribution, DistributionMeta) and distribution.rv_type
}


def family(rv: Variable) -> type | None:
    """The PyMC class that a variable is exactly of, never one that it wraps."""
    return FAMILIES.get(type(rv.owner and rv.owner.op))


def parameters(rv: Variable) -> list[Variable]:
    """A distribution's parameters, as its operation holds them."""
    return list(rv.owner.op.dist_params(rv.owner))


# What PyMC keeps private, and what differs between PyTensor 2 and 3.


def _indexing(*names: str) -> tuple[type[Op], ...]:
    return tuple(filter(None, map(vars(subtensor).get, names)))


TAKES = _indexing("Subtensor", "AdvancedSubtensor", "AdvancedSubtensor1")
PUTS = _indexing("IncSubtensor", "AdvancedIncSubtensor", "AdvancedIncSubtensor1")


def slices(op: Op) -> list[slice]:
    """The slices among the indices of one of `TAKES`."""
    return [index for index in getattr(op, "idx_list", ()) if isinstance(index, slice)]


def joined_axis(node: Apply, values: Values) -> tuple[int, list[Variable]]:
    """The axis and the pieces of a Join or a MakeVector."""
    if isinstance(node.op, Join) and not hasattr(node.op, "axis"):
        return int(values[node.inputs[0]]), node.inputs[1:]
    return getattr(node.op, "axis", 0), node.inputs


def default_transform(rv: Variable) -> Transform | None:
    return _default_transform(rv.owner.op, rv)


def custom_random(rv: Variable) -> Callable[..., Array] | None:
    """The function that a `pm.CustomDist` was given as `random`."""
    op = rv.owner and rv.owner.op
    return type(op)._random_fn if isinstance(op, CustomDistRV) else None  # noqa: SLF001


class Reader:
    """A model, with its data as they are now: later changes to them do not reach it.

    A *term* is anything with a log probability: a free or observed variable, or a potential.
    """

    def __init__(self, model: pm.Model) -> None:
        if strange := [rv.name for rv in model.basic_RVs if not isinstance(rv.type, TensorType)]:
            raise Unreadable(f"{strange[0]} comes from pymc.dims, and is no plain tensor")
        self.model = model
        self.free, self.random = set(model.free_RVs), set(model.basic_RVs)
        self.terms = [*model.basic_RVs, *model.potentials]
        observed = {rv: model.rvs_to_values[rv] for rv in model.observed_RVs}
        outputs = [*self.terms, *model.deterministics, *observed.values()]
        # A constant may share its memory with the user's own array.
        self.data = {
            x: np.array(x.data if isinstance(x, Constant) else x.get_value(borrow=True))
            for x in ancestors(outputs)
            if isinstance(x, Constant | SharedVariable) and isinstance(x.type, TensorType)
        }
        self._labels = dict(model.coords)
        self._known = dict(self.data)
        for rv, value in observed.items():
            try:
                self._known[rv] = np.asarray(evaluate(value, self._known))
            except Unreadable as error:
                raise Unreadable(f"what is observed for {rv.name} is not fixed: {error}") from None
        self._inputs: dict[Variable, set[Variable]] = {}
        self._shapes: dict[Variable, tuple[int, ...] | None] = {}

    def _free_inputs(self, variable: Variable) -> set[Variable]:
        if variable not in self._inputs:
            self._inputs[variable] = self.free & {*ancestors([variable], blockers=self.random)}
        return self._inputs[variable]

    def constant(self, variable: Variable) -> Array:
        """The value of an expression of data alone."""
        if isinstance(variable, Constant):
            return np.asarray(self.data.get(variable, variable.data))
        # The shape of a free variable is data too, so stand-ins are given where only that is used.
        if not self._free_inputs(variable):
            return np.asarray(evaluate(variable, self._known))
        if used := self.uses([variable]):
            raise Unreadable(f"it depends on {min(rv.name for rv in used)}")
        return np.asarray(self.value(variable, {}))

    def value(self, variable: Variable, given: Values) -> Array:
        """The value of an expression. Free variables that are not `given` are set to 0."""
        inputs = self._free_inputs(variable)
        zeros = {rv: np.zeros(self.shape(rv), dtype=rv.dtype) for rv in inputs - given.keys()}
        return evaluate(variable, {**self._known, **zeros, **given})

    def uses(self, expressions: Collection[Variable]) -> set[Variable]:
        """The free variables on whose values the expressions depend directly."""
        return self._reached(expressions) & self.free

    def used_by(self, term: Variable) -> set[Variable]:
        """The free variables in a term's log probability."""
        if term not in self.random:
            return self.uses([term])
        # The seen and the missing part of a multivariate variable come from one node.
        return self.uses(term.owner.inputs) | {*term.owner.outputs} & self.free

    def observed_in(self, terms: Collection[Variable]) -> set[Variable]:
        """The observed variables that these terms depend on directly."""
        inputs = [x for term in terms if term.owner for x in term.owner.inputs]
        return self._reached(inputs) - self.free

    def _reached(self, expressions: Collection[Variable]) -> set[Variable]:
        seen, waiting = set(), list(expressions)
        while waiting:
            if (variable := waiting.pop()) not in seen:
                seen.add(variable)
                node = None if variable in self.random else variable.owner
                if node and not isinstance(node.op, Shape | Shape_i):
                    waiting += node.inputs
        return seen & self.random

    def shape(self, rv: Variable) -> tuple[int, ...]:
        """A free variable's shape, with the present data."""
        if None not in rv.type.shape:
            return rv.type.shape
        if rv not in self._shapes:
            self._shapes[rv] = None  # some distributions state their shape in terms of themselves
            try:
                self._shapes[rv] = self._found_shape(rv)
            finally:
                if self._shapes[rv] is None:
                    del self._shapes[rv]
        if (shape := self._shapes[rv]) is None:
            raise Unreadable(f"the shape of {rv.name} is not known")
        return shape

    def _found_shape(self, rv: Variable) -> tuple[int, ...]:
        """The quickest way first."""
        with suppress(Unreadable, NotImplementedError):
            return np.shape(self.value(support_point(rv), {}))
        with suppress(Unreadable):
            lengths = constant_fold(tuple(rv.shape), raise_not_constant=False)
            return tuple(int(self.value(pt.as_tensor(n), {})) for n in lengths)
        if (drawn := prior_draws(rv, 1)) is None:
            raise Unreadable(f"the shape of {rv.name} is not known")
        return np.shape(drawn)

    def size(self, rv: Variable) -> int:
        return math.prod(self.shape(rv))

    def coords(self, variable: Variable) -> Coords:
        """A variable's labels, if every axis has them."""
        dims = self.model.named_vars_to_dims.get(variable.name) or ()
        axes = {dim: x for dim in dims if (x := self._labels.get(dim)) is not None}
        if len(axes) != variable.ndim:
            return {}
        return {
            dim: tuple(x.item() if isinstance(x, np.number | np.str_) else x for x in labels)
            for dim, labels in axes.items()
        }
