"""Blocked Gibbs as a PyMC step method."""

from collections.abc import Callable, Mapping, Sequence
from contextlib import suppress
from functools import partial

import numpy as np
import pymc as pm
from pymc.step_methods.compound import BlockedStep, StatsType
from pytensor.graph.basic import Variable
from pytensor.graph.traversal import ancestors
from pytensor.tensor.sharedvar import TensorSharedVariable

from bayesppl.core.errors import BayesPPLError
from bayesppl.core.inputs import Array, Seed, as_size
from bayesppl.mcmc.gibbs.chains import Chain, GibbsSampler
from bayesppl.mcmc.gibbs.confirm import confirm
from bayesppl.pymc_graph.factors import read_factors
from bayesppl.pymc_graph.reader import Reader, Unreadable, evaluate
from bayesppl.pymc_graph.stability import stabilised
from bayesppl.pymc_graph.supports import enclosing_supports, finite_support

Point = dict[str, Array]


def finite_variables(model: pm.Model) -> list[Variable]:
    """The free variables with a finite set of states that no other variable moves."""
    reader, finite = Reader(model), []
    for rv in model.free_RVs:
        with suppress(Unreadable):
            finite_support(reader, rv)
            finite.append(rv)
    return finite


class BlockedGibbs(BlockedStep):
    """A PyMC step method that draws discrete variables jointly, in blocks.

    Use it as `pm.sample(step=bp.BlockedGibbs())`, and PyMC assigns its own steps to the variables
    that are left. It crosses constraints on which a step that changes one variable at a time
    sticks, and follows `pm.set_data`.

    Parameters
    ----------
    vars : variable or list of variables, optional
        By default, every Bernoulli, Binomial, Categorical and DiscreteUniform variable whose
        support no other variable moves.
    budget : int, optional
        The most table entries that a block may hold. By default, strongly coupled variables get
        larger blocks than weakly coupled ones.
    model : pm.Model, optional
        By default, the model in context.
    rng : int or numpy.random.Generator, optional
        The seed of `start` and `step`. `pm.sample` replaces it with its own for each chain.

    Raises
    ------
    BayesPPLError
        If the variables' tables cannot be read from the model, or differ from its log probability.

    Examples
    --------
    The finding ties two variables, so neither could change alone.

    >>> import bayesppl as bp
    >>> import pymc as pm
    >>> with pm.Model() as model:
    ...     a = pm.Categorical("a", [0.5, 0.5])
    ...     b = pm.Categorical("b", [0.5, 0.5])
    ...     _ = pm.Bernoulli("differ", abs(a - b), observed=1)
    ...     step = bp.BlockedGibbs(rng=1)
    >>> point = step.start()
    >>> points = [step.step(point)[0] for _ in range(100)]
    >>> sorted({(int(x["a"]), int(x["b"])) for x in points})
    [(0, 1), (1, 0)]
    """

    name = "blocked_gibbs"

    def __init__(
        self,
        vars: Variable | Sequence[Variable] | None = None,
        *,
        budget: int | None = None,
        model: pm.Model | None = None,
        rng: Seed = None,
        **_: object,
    ) -> None:
        self._model = model = pm.modelcontext(model)
        given = finite_variables(model) if vars is None else vars
        given = given if isinstance(given, list | tuple) else [given]
        self._discrete = list(dict.fromkeys(model.values_to_rvs.get(x, x) for x in given))
        if not self._discrete:
            raise BayesPPLError("The model has no discrete variable with finitely many states.")
        if strangers := [x for x in self._discrete if x not in model.free_RVs]:
            raise BayesPPLError(f"{strangers[0]!r} is not one of the model's free variables.")
        self.vars = [model.rvs_to_values[rv] for rv in self._discrete]
        self.rng = np.random.default_rng(rng)
        self._budget = None if budget is None else as_size(budget, "budget")
        self._read()

    def _read(self) -> None:
        try:
            self._conditional = _Conditional(self._model, self._discrete, self._budget)
        except Unreadable as error:
            raise Unreadable(f"Blocked Gibbs cannot sample this model: {error}.") from None
        self._conditional.sampler.warn_if_reducible()
        self._chain: Chain | None = None

    def _current(self) -> "_Conditional":
        """The tables hold the model's data, so they are read again after `pm.set_data`."""
        if self._conditional.is_stale():
            self._read()
        return self._conditional

    def reset_tuning(self) -> None:
        """PyMC calls this before each chain, once it has set that chain's generator."""
        self._chain = None

    def start(self) -> Point:
        """Values of positive probability, for `initvals` where PyMC's own start is impossible."""
        chain = Chain(self._current().sampler, self.rng)
        chain.disperse()
        chain.sweep()
        return _values(chain)

    def step(self, point: Point) -> tuple[Point, StatsType]:
        """The point with the step's variables redrawn given the others, and no statistics."""
        conditional = self._current()
        sampler, fresh = conditional.sampler, self._chain is None
        chain = self._chain = self._chain or Chain(sampler, self.rng)
        chain.rng = self.rng
        for latent in chain.graph.latents:
            states = np.ravel(point[latent.rv.name]) - latent.lowest
            # The kernels do not check their indices.
            chain.state[latent.elements] = np.clip(states, 0, latent.card - 1)
        conditional.refill(chain, point)
        if fresh:
            chain.disperse()
        chain.sweep(int(self.rng.integers(len(sampler.blocking.partitions) or 1)))
        return point | _values(chain), [{}]


def _values(chain: Chain) -> Point:
    states = chain.state.astype(int)
    return {latent.rv.name: latent.value(states) for latent in chain.graph.latents}


class _Conditional:
    """Some discrete variables' distribution given the others, at the model's present data."""

    def __init__(self, model: pm.Model, discrete: Sequence[Variable], budget: int | None) -> None:
        # Terms are chosen by their log probabilities, where a transform's bounds show too.
        terms = [*model.basic_RVs, *model.potentials]
        value_vars = {model.rvs_to_values[rv] for rv in discrete}
        logps = {
            term: logp
            for term, logp in zip(terms, model.logp(terms, sum=False), strict=True)
            if not value_vars.isdisjoint(ancestors([logp]))
        }
        inputs = ancestors([*logps.values(), *discrete])
        self._data = {x: x.get_value() for x in inputs if isinstance(x, TensorSharedVariable)}
        reader = Reader(model)
        graph = read_factors(reader, discrete, list(logps), supports=enclosing_supports(reader))
        self.sampler = GibbsSampler(graph, budget)
        self._names = [x.name for x in model.value_vars]
        settings = {"inputs": model.value_vars, "point_fn": False, "on_unused_input": "ignore"}
        self._functions = [model.compile_fn(term.logp, **settings) for term in graph.dependent]
        self._confirm(model, list(logps.values()))

    def is_stale(self) -> bool:
        return not all(
            np.array_equal(x.get_value(borrow=True), value, equal_nan=True)
            for x, value in self._data.items()
        )

    def refill(self, chain: Chain, point: Point) -> None:
        """Brings the tables that depend on other variables up to their values in `point`."""

        def compute(function: Callable[..., Array], given: Mapping[Variable, Array]) -> Array:
            values = point | {x.name: value for x, value in given.items()}
            return function(*(values[name] for name in self._names))

        for term, function in zip(chain.graph.dependent, self._functions, strict=True):
            logs = term.tabulate(partial(compute, function))
            # As for PyMC's steps, NaN rules a state out.
            chain.work[term.offset : term.offset + len(logs)] = np.fmax(logs, -np.inf)

    def _confirm(self, model: pm.Model, logps: Sequence[Variable]) -> None:
        start = model.initial_point(0) if len(self.sampler.graph.latents) < len(self._names) else {}
        point, logps = dict(start), [stabilised(logp) for logp in logps]

        def move(chain: Chain) -> None:
            for name, x in start.items():
                if x.dtype.kind == "f":
                    point[name] = np.asarray(x + chain.rng.uniform(-1, 1, x.shape), x.dtype)
            self.refill(chain, point)

        def model_logp(values: Mapping[Variable, Array]) -> float:
            named = point | {rv.name: x for rv, x in values.items()}
            known = {x: named[x.name] for x in model.value_vars}
            return sum(float(np.sum(evaluate(logp, known), dtype=float)) for logp in logps)

        confirm(self.sampler, model_logp, move)
