"""Reading a PyMC model's graph without compiling it, which would cost far more than using it."""

from collections.abc import Collection, Mapping
from functools import reduce
from typing import Any

import numpy as np
import pymc as pm
import pytensor.tensor as pt
from pymc.distributions.distribution import support_point
from pymc.logprob.utils import CheckParameterValue
from pymc.pytensorf import constant_fold
from pytensor.compile import SharedVariable
from pytensor.compile.ops import ViewOp
from pytensor.graph.basic import Constant
from pytensor.graph.traversal import ancestors
from pytensor.scalar import Add, Cast, Clip, Identity, Log1mexp, Mul, Second, Softplus
from pytensor.tensor.basic import ScalarFromTensor, TensorFromScalar
from pytensor.tensor.elemwise import DimShuffle, Elemwise
from pytensor.tensor.random.op import RandomVariable
from pytensor.tensor.random.type import RandomType
from pytensor.tensor.shape import Shape, Shape_i, SpecifyShape
from pytensor.tensor.type import TensorType

from bayesppl.core.errors import BayesPPLError
from bayesppl.core.inputs import Array, Coords


class Unreadable(BayesPPLError):
    """The graph holds something that this reader does not know how to treat rightly."""


def evaluate(variable: Any, known: dict[Any, Any]) -> Any:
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
            known.update(
                zip(node.outputs, perform(node, [known[x] for x in node.inputs]), strict=True)
            )
    return known[variable]


# PyTensor would loop over these in Python, an element at a time.
_QUICK: dict[type, Any] = {
    Add: lambda first, *rest: reduce(np.add, rest, first + 0 if first.dtype == bool else first),
    Mul: lambda *factors: reduce(np.multiply, factors),
    Cast: lambda x: x,
    Identity: lambda x: x,
    Second: lambda shape, x: np.broadcast_arrays(shape, x)[1],
    Clip: np.clip,
    Softplus: lambda x: np.logaddexp(0, x),
    Log1mexp: lambda x: np.where(x < -0.7, np.log1p(-np.exp(x)), np.log(-np.expm1(x))),
}


def perform(node: Any, inputs: list[Any]) -> list[Any]:
    if isinstance(node.op, CheckParameterValue):  # PyMC makes this a log probability of -inf
        return [np.where(all(inputs[1:]), inputs[0], -np.inf)]
    if isinstance(node.op, Elemwise) and node.outputs[0].dtype.startswith("float"):
        # NumPy would take the log of an 8-bit constant, such as a sigma of 2, in 16-bit floats.
        inputs = [np.asarray(x, dtype=float) for x in inputs]
    outputs: list[list[Any]] = [[None] for _ in node.outputs]
    try:
        with np.errstate(all="ignore"):
            if quick := _QUICK.get(type(scalar_op(node.outputs[0]))):
                return [np.asarray(quick(*inputs), dtype=node.outputs[0].dtype)]
            node.op.perform(node, inputs, outputs)
    except MemoryError:
        raise
    except Exception as error:  # an operation may be the user's own, and raise anything
        cause = str(error).strip().partition("\n")[0] or type(error).__name__
        raise Unreadable(f"{node.op} cannot be evaluated ({cause})") from None
    return [output[0] for output in outputs]


def prior_draws(rv: Any, count: int, seed: int = 0) -> Array | None:
    """None where PyMC cannot make them, as below a flat prior."""
    try:
        with np.errstate(all="ignore"):
            return pm.draw(rv, count, random_seed=seed, mode="FAST_COMPILE")
    except Exception:  # likewise
        return None


def is_random(op: Any) -> bool:
    return isinstance(op, RandomVariable | pm.SymbolicRandomVariable)


def scalar_op(variable: Any) -> Any:
    op = variable.owner and variable.owner.op
    return op.scalar_op if isinstance(op, Elemwise) else None


def unwrap(variable: Any, padding: bool = False) -> Any:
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


def family(rv: Any) -> Any:
    """The PyMC class that a variable is exactly of, never one that it wraps; or None."""
    return _FAMILIES.get(type(rv.owner and rv.owner.op))


_FAMILIES = {
    distribution.rv_type: distribution
    for distribution in (
        *(pm.Bernoulli, pm.Binomial, pm.Categorical, pm.DiscreteUniform, pm.Multinomial),
        *(pm.Poisson, pm.Beta, pm.Dirichlet, pm.Exponential, pm.Gamma, pm.InverseGamma),
        *(pm.Normal, pm.Uniform, pm.Flat),
    )
}


def parameters(rv: Any) -> list[Any]:
    return list(rv.owner.op.dist_params(rv.owner))


class Reader:
    """A model, with its data as they are now: later changes to them do not reach it."""

    def __init__(self, model: Any) -> None:
        if strange := [rv.name for rv in model.basic_RVs if not isinstance(rv.type, TensorType)]:
            raise Unreadable(f"{strange[0]} comes from pymc.dims, whose graphs cannot be read yet")
        self.model = model
        self.free = set(model.free_RVs)
        self.random = {*model.basic_RVs}
        observed = {rv: model.rvs_to_values[rv] for rv in model.observed_RVs}
        outputs = [*self.random, *model.potentials, *model.deterministics, *observed.values()]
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
        self._inputs: dict[Any, set[Any]] = {}
        self._shapes: dict[Any, tuple[int, ...]] = {}

    def _free_inputs(self, variable: Any) -> set[Any]:
        if variable not in self._inputs:
            self._inputs[variable] = self.free & {*ancestors([variable], blockers=self.random)}
        return self._inputs[variable]

    def constant(self, variable: Any) -> Array:
        """The value of an expression of data alone."""
        if isinstance(variable, Constant):
            return np.asarray(self.data.get(variable, variable.data))
        # The shape of a free variable is data too, so stand-ins are given where only that is used.
        if not self._free_inputs(variable):
            return np.asarray(evaluate(variable, self._known))
        if used := self.uses([variable]):
            raise Unreadable(f"it depends on {min(rv.name for rv in used)}")
        return np.asarray(self.value(variable, {}))

    def value(self, variable: Any, given: Mapping[Any, Any]) -> Any:
        """The value of an expression. Free variables that are not `given` are set to 0."""
        inputs = self._free_inputs(variable)
        blanks = {rv: np.zeros(self.shape(rv), dtype=rv.dtype) for rv in inputs - given.keys()}
        return evaluate(variable, {**self._known, **blanks, **given})

    def uses(self, expressions: Collection[Any]) -> set[Any]:
        """The free variables on whose values the expressions depend directly."""
        return self._reached(expressions) & self.free

    def used_by(self, term: Any) -> set[Any]:
        """The free variables in the log probability of a variable or a potential."""
        if term not in self.random:
            return self.uses([term])
        # The seen and the missing part of a multivariate variable come from one node.
        return self.uses(term.owner.inputs) | {*term.owner.outputs} & self.free

    def observed_in(self, terms: Collection[Any]) -> set[Any]:
        """The observed variables that these variables or potentials depend on directly."""
        return (
            self._reached([x for term in terms if term.owner for x in term.owner.inputs])
            - self.free
        )

    def _reached(self, expressions: Collection[Any]) -> set[Any]:
        seen, waiting = set(), list(expressions)
        while waiting:
            if (variable := waiting.pop()) not in seen:
                seen.add(variable)
                node = None if variable in self.random else variable.owner
                if node and not isinstance(node.op, Shape | Shape_i):
                    waiting += node.inputs
        return seen & self.random

    def shape(self, rv: Any) -> tuple[int, ...]:
        if None not in rv.type.shape:
            return rv.type.shape
        if rv not in self._shapes:
            try:
                self._shapes[rv] = np.shape(self.value(support_point(rv), {}))
            except (Unreadable, NotImplementedError):  # slower, but needs no value
                lengths = constant_fold(tuple(rv.shape), raise_not_constant=False)
                self._shapes[rv] = tuple(int(self.value(pt.as_tensor(n), {})) for n in lengths)
        return self._shapes[rv]

    def coords(self, variable: Any) -> Coords:
        """A variable's labels, if every axis has them."""
        dims = self.model.named_vars_to_dims.get(variable.name) or ()
        found = {dim: x for dim in dims if (x := self._labels.get(dim)) is not None}
        if len(found) != variable.ndim:
            return {}
        return {
            dim: tuple(x.item() if isinstance(x, np.number | np.str_) else x for x in labels)
            for dim, labels in found.items()
        }
