"""The model's own log probability, untransformed, at many points at once and uncompiled."""

import math
from collections.abc import Callable, Collection, Sequence
from concurrent.futures import ThreadPoolExecutor
from functools import cached_property
from typing import NamedTuple

import numpy as np
import pymc as pm
import pytensor.tensor as pt
from joblib import cpu_count
from pymc.logprob import transforms
from pymc.logprob.basic import conditional_logp
from pytensor.graph import Variable, clone_replace, vectorize_graph
from pytensor.graph.basic import Apply
from pytensor.graph.op import HasInnerGraph
from pytensor.graph.traversal import ancestors
from pytensor.scalar import GammaLn
from pytensor.scan.op import Scan
from pytensor.tensor.blockwise import Blockwise

from bayesppl.core.inputs import Array
from bayesppl.distributions.tabulated import Bounds
from bayesppl.pymc_graph import transforms as ours
from bayesppl.pymc_graph.blockwise import at_once, is_looped
from bayesppl.pymc_graph.reader import (
    Reader,
    Unreadable,
    Values,
    as_ufunc,
    count_points,
    default_transform,
    downstream,
    evaluate,
    family,
    perform,
    scalar_op,
)
from bayesppl.pymc_graph.scans import is_batched_scan, is_plain_scan, run_scan
from bayesppl.pymc_graph.stability import lenient, stabilised

StandIns = dict[Variable, Variable]  # for each free variable, the input that takes its place

BATCH_VALUES = 2**16  # in the largest step of a batch, which then stays in the cache
# The work of a step that NumPy takes a point at a time, and of a whole scan, in single operations.
LOOP_WORK, SCAN_WORK = 10_000, 500_000
THREADS = min(cpu_count(), 4)
PLAIN_OPS = ("pytensor.tensor.", "pytensor.scalar.", "pytensor.raise_op", "pytensor.assumptions")
TERMS_AT_ONCE = 12  # PyMC's time to derive log probabilities is quadratic in their number


def bounds_of(reader: Reader, rv: Variable) -> Bounds:
    """Where a sampler can put a variable: its support, narrowed by its transform."""
    support = default_bounds(reader, rv)
    low, high = _range(reader, rv, reader.model.rvs_to_transforms[rv])
    return Bounds(float(max(support.low, low)), float(min(support.high, high)))


def default_bounds(reader: Reader, rv: Variable) -> Bounds:
    """A variable's support, as its default transform shows it."""
    return Bounds(*map(float, _range(reader, rv, default_transform(rv))))


def _range(reader: Reader, rv: Variable, transform: transforms.Transform) -> tuple[float, float]:
    if transform is None or isinstance(transform, ours.Standardised):
        return -np.inf, np.inf
    if isinstance(transform, transforms.LogOddsTransform | ours.StableLogOdds):
        return 0, 1
    is_simplex = isinstance(transform, transforms.SimplexTransform | ours.IsometricSimplex)
    if is_simplex and family(rv) is pm.Dirichlet:
        return 0, 1
    if isinstance(transform, transforms.LogTransform | pm.distributions.transforms.LogExpM1):
        return 0, np.inf
    if not isinstance(transform, transforms.IntervalTransform):
        raise Unreadable(f"{rv.name} has the transform {transform.name!r}, which is not supported")
    ends = zip(transform.args_fn(*rv.owner.inputs), (-np.inf, np.inf), strict=True)
    try:
        (low,), (high,) = (
            [infinite] if end is None else np.unique(reader.constant(pt.as_tensor(end)))
            for end, infinite in ends
        )
    except ValueError:  # Unreadable too
        raise Unreadable(f"the bounds of {rv.name} are not one fixed pair") from None
    return low, high


class Batched:
    """Expressions of some variables, evaluated for a batch of their values on a leading axis."""

    def __init__(self, reader: Reader, expressions: Sequence[Variable], inputs: StandIns) -> None:
        self.inputs = {
            rv: pt.tensor(dtype=x.dtype, shape=(None, *x.type.shape)) for rv, x in inputs.items()
        }
        replacements = {inputs[rv]: batch for rv, batch in self.inputs.items()}
        try:
            self.outputs = vectorize_graph(list(expressions), replacements)
        except (NotImplementedError, TypeError, ValueError) as error:
            raise Unreadable(f"it cannot be evaluated in batches ({error})") from None
        self.ndims = [x.ndim for x in expressions]
        self.nodes, varying = downstream(self.outputs, self.inputs.values())
        needed = {*self.outputs, *(x for node in self.nodes for x in node.inputs)}
        known = dict(reader.data)
        self.fixed = {x: evaluate(x, known) for x in needed - varying}
        last_use = {x: node for node in self.nodes for x in node.inputs} | dict.fromkeys(
            self.outputs
        )
        self._spent = {node: {x for x in node.inputs if last_use[x] is node} for node in self.nodes}
        self.step = 2  # until the size of a point's work is known
        self.work_done = 0.0  # so far, in operations on single numbers
        self._ufuncs: dict[Apply, Callable[..., Array] | None] = {}
        self._is_thread_safe = all(map(_is_thread_safe, self.nodes))
        self._scan_steps = {
            x: _scan_step(reader, x.op.core_op) for x in self.nodes if is_plain_scan(x)
        }

    @classmethod
    def of(cls, reader: Reader, expression: Variable, variables: Collection[Variable]) -> "Batched":
        """An expression from the model's own graph, such as a Deterministic."""
        inputs = stand_ins(variables)
        return cls(reader, detached(reader, [expression], inputs), inputs)

    def __call__(
        self, values: Values, reduce: Callable[[list[Array]], list[Array]] = list
    ) -> list[Array]:
        """`reduce` maps the expressions' values to fewer, a slice of the batch at a time."""
        count, start, batches = count_points(values), 0, list[_Batch]()

        def run(start: int) -> _Batch:
            batch = self._run({rv: values[rv][start : start + self.step] for rv in self.inputs})
            return batch._replace(outputs=reduce(batch.outputs))

        while start < count:
            left = range(start, count, self.step)
            if batches and self._is_thread_safe and 1 < THREADS <= len(left) / 2:
                with ThreadPoolExecutor(THREADS) as pool:  # NumPy releases the GIL
                    batches += pool.map(run, left)
                break
            batches.append(run(start))
            if not self._ufuncs:  # PyTensor has now checked the shapes, which costs the most
                self._ufuncs = {node: as_ufunc(node) for node in self.nodes}
            if (start := start + self.step) <= count:
                self.step = max(BATCH_VALUES * self.step // batches[-1].largest, 1)
        self.work_done += sum(batch.work for batch in batches)
        return [np.concatenate(x) for x in zip(*(batch.outputs for batch in batches), strict=True)]

    def _perform(self, node: Apply, inputs: list[Array]) -> tuple[list[Array], float]:
        """The outputs, and any work beyond that on their elements."""
        if ufunc := self._ufuncs.get(node):
            return [ufunc(*inputs)], 0
        if step := self._scan_steps.get(node):
            before = step.work_done
            results = run_scan(
                node.op.core_op, lambda x: step(dict(zip(step.inputs, x, strict=True))), inputs
            )
            if results:
                return results, step.work_done - before
        if results := at_once(node, inputs):
            return results, 0
        results = perform(node, inputs)
        if is_looped(node):
            self._is_thread_safe = False  # PyTensor's loop has one storage for all its calls
            loops = math.prod(results[0].shape[: node.op.batch_ndim(node)])
            return results, loops * (SCAN_WORK if is_batched_scan(node) else LOOP_WORK)
        return results, 0

    @np.errstate(all="ignore")
    def _run(self, values: Values) -> "_Batch":
        known = self.fixed | {x: values[rv].astype(x.dtype) for rv, x in self.inputs.items()}
        largest, work = max(x.size for x in values.values()), 0.0
        for node in self.nodes:
            results, extra = self._perform(node, [known[x] for x in node.inputs])
            known.update(zip(node.outputs, results, strict=True))
            size = max(map(np.size, results))
            largest, work = max(largest, size), work + size + extra
            for x in self._spent[node]:
                del known[x]
        count, outputs = count_points(values), []
        for output, ndim in zip(self.outputs, self.ndims, strict=True):
            x = np.asarray(known[output])
            outputs.append(np.broadcast_to(x, (count, *x.shape[x.ndim - ndim :])))
        return _Batch(outputs, max(largest, 1), work)


class _Batch(NamedTuple):
    outputs: list[Array]
    largest: int  # the size of the largest step on the way to them
    work: float


def _is_thread_safe(node: Apply) -> bool:
    """A user's own operation may keep state, and so does one with a graph inside."""
    op = (
        node.op.core_op if isinstance(node.op, Blockwise) else scalar_op(node.outputs[0]) or node.op
    )
    keeps_state = isinstance(node.op, HasInnerGraph)
    return type(op).__module__.startswith(PLAIN_OPS) and not keeps_state


def _scan_step(reader: Reader, scan: Scan) -> Batched:
    return Batched(reader, scan.inner_outputs, {x: x for x in scan.inner_inputs})


def stand_ins(variables: Collection[Variable]) -> StandIns:
    return {rv: rv.type(rv.name) for rv in variables}


def detached(reader: Reader, expressions: list[Variable], inputs: StandIns) -> list[Variable]:
    """The expressions with `inputs` for the free variables and data for the observed ones."""
    observed = reader.model.observed_RVs
    data = {rv: pt.constant(reader.constant(rv), dtype=rv.dtype) for rv in observed}
    return clone_replace(expressions, data | inputs, rebuild_strict=False)


class Density:
    """The sum of some terms' log probabilities, as a function of some free variables."""

    def __init__(self, reader: Reader, variables: list[Variable], terms: list[Variable]) -> None:
        self.reader, self.values = reader, stand_ins(variables)
        given = reader.model.rvs_to_values
        random = [rv for rv in terms if rv in given]
        self.terms = []
        for start in range(0, len(random), TERMS_AT_ONCE):
            self.terms += self._logps(random[start : start + TERMS_AT_ONCE])
        self.terms += detached(reader, [x for x in terms if x not in given], self.values)

    def _logps(self, terms: Sequence[Variable]) -> list[Variable]:
        reader, given = self.reader, self.reader.model.rvs_to_values
        # Observed parents are given too, so that they are read as data.
        pairs = {rv: self.values.get(rv, given[rv]) for rv in [*terms, *reader.observed_in(terms)]}
        outside = reader.uses([x for rv in pairs for x in rv.owner.inputs]) - pairs.keys()
        cut = {rv: self.values[rv] for rv in outside if rv in self.values}
        apart = clone_replace(list(pairs), cut, rebuild_strict=False) if cut else pairs
        try:
            logps = conditional_logp(dict(zip(apart, pairs.values(), strict=True)), warn_rvs=False)
        except Exception as error:  # a log probability may be the user's own, and raise anything
            raise Unreadable(f"PyMC gives no log probability for it: {error}") from None
        return [logps[pairs[rv]] for rv in terms]

    @cached_property
    def _stable(self) -> list[Variable]:
        return [stabilised(term) for term in self.terms]

    @cached_property
    def lenient_terms(self) -> list[Variable]:
        """The terms as they are evaluated: stable, and -inf where a parameter is invalid."""
        return lenient(self._stable)

    @cached_property
    def _batched(self) -> Batched:
        return Batched(self.reader, self.lenient_terms, self.values)

    @property
    def work_done(self) -> float:
        """In batches so far, in operations on single numbers."""
        return self._batched.work_done

    def elements(self, values: Values, reduce: Callable[[Array], Array]) -> Array:
        """`reduce` of the log probabilities of all the terms' elements, shaped (point, element)."""

        def reduced(results: list[Array]) -> list[Array]:
            with np.errstate(invalid="ignore", over="ignore"):
                return [reduce(np.hstack([x.reshape(len(x), -1) for x in results]))]

        (logs,) = self._batched(values, reduced)
        return np.where(logs < np.inf, logs, -np.inf)  # NaN comes of overflow, far out in a tail

    def gamma_arguments(self, variables: Sequence[Variable]) -> Batched:
        """The largest argument of each log Gamma function of these variables alone."""
        inputs, largest = {rv: self.values[rv] for rv in variables}, []
        everything, wanted = {*self.values.values()}, {*inputs.values()}
        for x in ancestors(self.terms):
            if isinstance(scalar_op(x), GammaLn):
                used = everything.intersection(ancestors([x]))
                largest += [x.owner.inputs[0].max()] if used and used <= wanted else []
        return Batched(self.reader, largest, inputs)

    def at(self, point: Values) -> float:
        """At one point, whose values have no batch axis."""
        known = {self.values[rv]: np.asarray(x, dtype=rv.dtype) for rv, x in point.items()}
        known |= self.reader.data
        return float(sum(np.sum(evaluate(term, known), dtype=float) for term in self._stable))

    def __call__(self, values: Values) -> Array:
        return self.elements(values, lambda logs: logs.sum(axis=1, dtype=float))
