"""Small random discrete models, each written once for PyMC and once in NumPy and SciPy.

An expression is a function of an array library and of the variables' values, so that it gives a
graph with PyTensor and a number with NumPy.
"""

from dataclasses import dataclass, field
from itertools import product

import numpy as np
import pymc as pm
import pytensor.tensor as pt
from scipy import special, stats

MOST_CELLS = 150
LOWEST = -2  # of any variable; the highest is 3


def categorical_pmf(x, p):
    p = np.broadcast_to(p, (*np.shape(x), np.shape(p)[-1]))
    return np.take_along_axis(p, np.asarray(x)[..., None], -1)[..., 0]


@dataclass
class Variable:
    name: str
    shape: tuple
    values: range  # all that an element can take, whatever its parents
    observed: np.ndarray | None = None


@dataclass
class Grammar:
    rng: np.random.Generator
    tables_only: bool  # whether a Dirichlet is only looked up, which needs no compiling
    variables: list = field(default_factory=list)
    builders: list = field(default_factory=list)  # each adds to the pm.Model in context
    weights: list = field(default_factory=list)  # each is a factor of the joint probability
    prior: np.ndarray | None = None  # of the Dirichlet "w", whose rows have two entries

    def __post_init__(self):
        if self.rng.random() < 0.35:
            self.add_dirichlet()
        for number in range(self.rng.integers(2, 6)):
            self.add_variable(f"v{number}", observe=number > 0 and self.rng.random() < 0.3)
        for number in range(self.rng.integers(3)):
            self.add_evidence(f"e{number}")

    def pick(self, *choices):
        return choices[self.rng.integers(len(choices))]

    def index(self, shape, length):
        """Positions along an axis of this length, some from its end, that broadcast to `shape`."""
        if not self.variables or self.rng.random() < 0.1:
            fixed = self.rng.integers(-length, length, self.pick((), shape))[()]
            return lambda xp, v: fixed
        parent = self.pick(*self.variables)
        name, places = parent.name, self.rng.integers(-2, 2, self.pick((), shape))[()]
        forms = [lambda xp, v: v[name]] if parent.shape in ((), shape) else []
        if parent.shape:
            forms += [lambda xp, v: v[name][places]]
            forms += [lambda xp, v: v[name][::-1]] if parent.shape == shape else []
        plain = self.pick(*forms)
        fits = -length <= parent.values[0] and parent.values[-1] < length
        if fits and self.rng.random() < 0.7:
            return plain
        return self.pick(
            lambda xp, v: plain(xp, v) % length,
            lambda xp, v: -1 - plain(xp, v) % length,
            lambda xp, v: xp.where(plain(xp, v) > 0, 0, length - 1),
            lambda xp, v: xp.sum(v[name]) % length,
        )

    def lookup(self, shape, entries):
        """`entries(lengths)` makes a table, which is then indexed along those leading axes."""
        lengths = tuple(self.rng.integers(2, 5, self.rng.integers(1, 3)).tolist())
        table, indices = entries(lengths), [self.index(shape, n) for n in lengths]
        if len(indices) == 2 and lengths[0] == lengths[1] and self.rng.random() < 0.5:
            indices[1] = indices[0]
        return lambda xp, v: as_array(xp, table)[tuple(index(xp, v) for index in indices)]

    def probability(self, shape):
        levels = [0.0, 0.1, 0.3, 0.6, 0.85, 1.0]
        first = self.lookup(shape, lambda lengths: self.rng.choice(levels, lengths))
        index, slopes = self.index(shape, 2), self.rng.choice([0.2, 0.6, 0.9], shape)
        steps = self.rng.uniform(0.05, 0.3, 3)
        return self.pick(
            first,
            first,
            lambda xp, v: xp.where(index(xp, v) % 2, first(xp, v), 0.4),
            lambda xp, v: 1 / (1 + xp.exp(index(xp, v) - first(xp, v))),
            lambda xp, v: 0.3 + slopes * (index(xp, v) % 2),  # above 1 is impossible
            lambda xp, v: 0.1 + xp.sum(as_array(xp, steps)[: xp.sum(index(xp, v)) % 4]),
        )

    def rows(self, shape):
        """A Categorical's probabilities, and their number."""
        if self.prior is not None and self.rng.random() < 0.7:
            if self.prior.ndim == 1:
                return (lambda xp, v: v["w"]), 2
            fits = [x for x in self.variables if x.values == range(2) and x.shape in ((), shape)]
            if fits:
                parent = self.pick(*fits).name
                return (lambda xp, v: v["w"][v[parent]]), 2
            if not self.tables_only:
                index = self.index(shape, 2)
                return (lambda xp, v: v["w"][index(xp, v)]), 2
        card = self.pick(2, 3)

        def entries(lengths):
            table = self.rng.choice([0.0, 1, 2, 5], (*lengths, card))
            table[..., self.rng.integers(card)] += 1
            return table / table.sum(axis=-1, keepdims=True)

        return self.lookup(shape, entries), card

    def distribution(self, shape):
        """The values it can take, PyMC's class and arguments, and the probability of a value."""
        kind = self.pick("bernoulli", "categorical", "categorical", "binomial", "uniform", "cut")
        p, index = self.probability(shape), self.index(shape, 2)
        moved = self.pick(lambda xp, v: 1, lambda xp, v: 1, lambda xp, v: index(xp, v) % 2)
        if kind == "bernoulli":
            return (
                range(2),
                lambda v: (pm.Bernoulli, p(pt, v)),
                lambda x, v: stats.bernoulli.pmf(x, p(np, v)),
            )
        if kind == "categorical":
            rows, card = self.rows(shape)
            return (
                range(card),
                lambda v: (pm.Categorical, rows(pt, v)),
                lambda x, v: categorical_pmf(x, rows(np, v)),
            )
        if kind == "binomial":
            return (
                range(3),
                lambda v: (pm.Binomial, 1 + moved(pt, v), p(pt, v)),
                lambda x, v: stats.binom.pmf(x, 1 + moved(np, v), p(np, v)),
            )
        if kind == "uniform":
            low = self.pick(LOWEST, -1, 0, 1)
            return (
                range(low, low + 3),
                lambda v: (pm.DiscreteUniform, low, low + 1 + moved(pt, v)),
                lambda x, v: stats.randint.pmf(x, low, low + 2 + moved(np, v)),
            )

        def truncated_pmf(x, v):
            rate, top = 0.5 + p(np, v), 2 + moved(np, v)
            mass = stats.poisson.cdf(top, rate) - stats.poisson.cdf(0, rate)
            return (x <= top) * stats.poisson.pmf(x, rate) / mass

        return (
            range(1, 4),
            lambda v: (pm.Truncated, pm.Poisson.dist(0.5 + p(pt, v)), 1, 2 + moved(pt, v)),
            truncated_pmf,
        )

    def add_dirichlet(self):
        self.prior = prior = self.rng.choice([1.0, 2.0, 5.0], self.pick((2,), (2, 2)))
        self.builders.append(lambda v: v.update(w=pm.Dirichlet("w", prior)))
        if self.rng.random() < 0.3:
            counts = self.rng.integers(4, size=prior.shape)
            self.builders.append(
                lambda v: pm.Multinomial("counts", counts.sum(-1), v["w"], observed=counts)
            )
            self.weights.append(lambda v: v["w"] ** counts)

    def add_variable(self, name, observe):
        shape = self.pick((), (), (2,))
        values, arguments, pmf = self.distribution(shape)
        cells = np.prod([len(x) for x in self.states().values()]) * len(values) ** sum(shape or [1])
        observed = self.rng.choice(values, shape) if observe or cells > MOST_CELLS else None

        def build(v):
            family, *parameters = arguments(v)
            v[name] = family(name, *parameters, shape=shape, observed=observed)

        self.variables.append(Variable(name, shape, values, observed))
        self.builders.append(build)
        self.weights.append(lambda v: pmf(v[name], v))

    def add_evidence(self, name):
        shape = self.pick((), (2,))
        logs = self.lookup(shape, lambda lengths: self.rng.normal(size=lengths))
        if self.rng.random() < 0.3:
            seen = self.rng.normal(size=shape)
            self.builders.append(lambda v: pm.Normal(name, logs(pt, v), 1, observed=seen))
            self.weights.append(lambda v: stats.norm.pdf(seen, logs(np, v)))
            return
        a, b = self.index(shape, 2), self.index(shape, 3)
        forms = [
            logs,
            self.lookup(shape, lambda lengths: self.rng.choice([0, 1, -1, -np.inf], lengths)),
            lambda xp, v: xp.where(a(xp, v) > b(xp, v), -np.inf, 0.0),
            lambda xp, v: 0.5 * a(xp, v) * b(xp, v),
            lambda xp, v: 0.7 * as_array(xp, np.ones(3))[: xp.sum(b(xp, v)) % 4].shape[0],
        ]
        if self.prior is not None and not self.tables_only:
            rest = [b] * (self.prior.ndim - 1)
            forms = [lambda xp, v: v["w"][(a(xp, v), *(i(xp, v) % 2 for i in rest))], *forms[:2]]
        form = self.pick(*forms)
        self.builders.append(lambda v: pm.Potential(name, pt.as_tensor(form(pt, v)) + 0.0))
        if form is forms[0] or form is forms[1]:  # a bare look-up is read in another way
            self.builders[-1] = lambda v: pm.Potential(name, form(pt, v))
        self.weights.append(lambda v: np.exp(form(np, v)))

    def states(self):
        return {
            x.name: [np.reshape(s, x.shape) for s in product(x.values, repeat=sum(x.shape or [1]))]
            for x in self.variables
            if x.observed is None
        }

    def to_pymc(self):
        with pm.Model() as model:
            values = {}
            for build in self.builders:
                build(values)
        return model

    def tables(self):
        """Values of "w" and their weights: Gauss-Jacobi rules, whose weight is its prior."""
        if self.prior is None:
            return [(None, 1.0)]
        rules = []
        for a, b in self.prior.reshape(-1, 2):
            nodes, weights = special.roots_sh_jacobi(8, a + b - 1, a)
            rules.append([([t, 1 - t], x) for t, x in zip(nodes, weights, strict=True)])
        return [
            (np.reshape([row for row, _ in rows], self.prior.shape), np.prod([x for _, x in rows]))
            for rows in product(*rules)
        ]

    def brute_force(self):
        """Each joint state, its unnormalised probability, and that times the mean of "w"."""
        states, tables = self.states(), self.tables()
        observed = {x.name: x.observed for x in self.variables if x.observed is not None}
        for cell in product(*states.values()):
            values = Watched(dict(zip(states, cell, strict=True)) | observed, w=tables[0][0])
            masses = np.array([mass for _, mass in tables])
            for weight in self.weights:
                values.used_w = False
                factor = np.prod(weight(values))
                if values.used_w:
                    factor = np.array([np.prod(weight({**values, "w": w})) for w, _ in tables])
                masses = masses * np.nan_to_num(factor)  # SciPy's NaN is an invalid parameter
            moment = 0 if self.prior is None else np.tensordot(masses, [w for w, _ in tables], 1)
            yield dict(zip(states, cell, strict=True)), masses.sum(), moment


class Watched(dict):
    """Values that note a use of "w", so that other factors are not computed for each table."""

    def __getitem__(self, name):
        self.used_w = self.used_w or name == "w"
        return super().__getitem__(name)


def as_array(xp, values):
    return pt.constant(values) if xp is pt else values
