"""Blocked Gibbs as a PyMC step method."""

from typing import Any, ClassVar

import numpy as np
import pymc as pm
from pymc.step_methods.compound import BlockedStep

from bayesppl.core.errors import BayesPPLError
from bayesppl.core.inputs import as_size
from bayesppl.ppl.factors import finite_support, read_factors
from bayesppl.ppl.gibbs.chains import Chain, Sampler
from bayesppl.ppl.graph import Reader, Unreadable


def finite_variables(model: Any) -> list[Any]:
    reader, found = Reader(model), []
    for rv in model.free_RVs:
        try:
            finite_support(reader, rv)
        except Unreadable:
            continue
        found.append(rv)
    return found


class BlockedGibbs(BlockedStep):
    """Draws discrete variables jointly, in blocks: `pm.sample(step=bp.BlockedGibbs())`.

    By default it takes every Bernoulli, Binomial, Categorical and DiscreteUniform variable, and
    PyMC gives the others to NUTS. `budget` is the most table entries that a block may hold.
    """

    name = "blocked_gibbs"
    stats_dtypes_shapes: ClassVar[dict[str, Any]] = {}

    def __init__(
        self,
        vars: Any = None,
        *,
        budget: int | None = None,
        model: Any = None,
        rng: Any = None,
        **_: Any,
    ) -> None:
        model = pm.modelcontext(model)
        given = finite_variables(model) if vars is None else vars
        given = given if isinstance(given, list | tuple) else [given]
        discrete = [model.values_to_rvs.get(x, x) for x in given]
        if not discrete:
            raise BayesPPLError("The model has no discrete variable with finitely many states.")
        reader = Reader(model)
        terms = [
            term
            for term in (*model.basic_RVs, *model.potentials)
            if term in discrete or not reader.uses(term.owner.inputs).isdisjoint(discrete)
        ]
        try:
            factors = read_factors(reader, discrete, terms)
        except Unreadable as error:
            raise Unreadable(f"Blocked Gibbs cannot sample this model: {error}.") from None
        self.vars = [model.rvs_to_values[rv] for rv in discrete]
        self.rng = np.random.default_rng(rng)
        self._sampler = Sampler(factors, budget and as_size(budget, "budget"))
        self._names = [x.name for x in model.value_vars]
        self._functions = [
            model.compile_fn(
                moving.term, inputs=model.value_vars, point_fn=False, on_unused_input="ignore"
            )
            for moving in factors.moving
        ]
        self._chain: Chain | None = None

    def reset_tuning(self) -> None:
        """PyMC calls this before each chain, once it has set that chain's generator."""
        self._chain = None

    def start(self) -> dict[str, Any]:
        """Values of positive probability, for `initvals` where PyMC's own start is impossible."""
        chain = Chain(self._sampler, self.rng)
        chain.disperse()
        chain.advance(-2, -1, np.empty((0, 0), np.int8))
        return self._values(chain)

    def _values(self, chain: Chain) -> dict[str, Any]:
        states = chain.state.astype(int)
        return {latent.rv.name: latent.value(states) for latent in self._sampler.model.latents}

    def step(self, point: dict[str, Any]) -> tuple[dict[str, Any], list[dict[str, Any]]]:
        fresh, model = self._chain is None, self._sampler.model
        chain = self._chain = self._chain or Chain(self._sampler, self.rng)
        chain.rng = self.rng
        for latent in model.latents:
            chain.state[latent.elements] = np.ravel(point[latent.rv.name]) - latent.lowest
        for moving, function in zip(model.moving, self._functions, strict=True):

            def compute(given: dict[Any, Any], function: Any = function) -> Any:
                values = point | {x.name: value for x, value in given.items()}
                return function(*(values[name] for name in self._names))

            logs = moving.fill(compute)
            chain.work[moving.offset : moving.offset + len(logs)] = logs
        if fresh:
            chain.disperse()
        turn = -2 - int(self.rng.integers(len(self._sampler.blocking.partitions) or 1))
        chain.advance(turn, turn + 1, np.empty((0, 0), np.int8))
        return point | self._values(chain), [{}]
