"""What the exact and the sampled path are both fed, against answers that share no code with them.

The verdict cannot see a fault here: it would sit on both sides. So each oracle starts from what the
user passed, by label, and never from what the net made of it.
"""

import math
from collections import Counter
from itertools import product

import numpy as np
import pandas as pd
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

import bayesppl as bp

RNGS = st.integers(0, 2**32).map(np.random.default_rng)


def shuffled(rng, items):
    items = list(items)
    return [items[i] for i in rng.permutation(len(items))]


def structure(rng, size=4):
    """States and parents, each in an order of its own. Equal sizes let swapped axes fit."""
    names = shuffled(rng, "abcde"[:size])
    states = {n: shuffled(rng, [f"{n}{k}" for k in range(rng.choice([2, 2, 3]))]) for n in names}
    parents = {n: shuffled(rng, names[:i])[: rng.integers(1, 4)] for i, n in enumerate(names)}
    return states, dict(shuffled(rng, parents.items()))


def by_label(rng, labels):
    return dict(zip(shuffled(rng, labels), rng.dirichlet(np.ones(len(labels))), strict=True))


def assignments(states):
    return [dict(zip(states, cell, strict=True)) for cell in product(*states.values())]


def random_rows(rng, states, size):
    columns = {n: rng.choice(s, size, p=rng.dirichlet(np.ones(len(s)))) for n, s in states.items()}
    return pd.DataFrame(dict(shuffled(rng, columns.items())), dtype=object)


def as_given(rng, rows, states, parents):
    """The same rows as a mapping, an array or a data frame."""
    keys, form = list(product(*(states[p] for p in parents))), rng.integers(3)
    own = sorted(rows[keys[0]])
    if not parents:
        return rows[()] if form else pd.Series(rows[()])
    if form == 0:
        return dict(shuffled(rng, rows.items()))
    if form == 1:
        own = states[own[0][0]]
        values = [[rows[key][state] for state in own] for key in keys]
        return np.reshape(values, [*(len(states[p]) for p in parents), -1])
    index = pd.MultiIndex.from_tuples(keys, names=parents)
    frame = pd.DataFrame([rows[key] for key in keys], index)
    return frame.reorder_levels(shuffled(rng, parents)).sample(frac=1, random_state=rng)


def random_case(rng):
    """A net after findings, reports and interventions in any order; each assignment's weight."""
    states, parents = structure(rng)
    tables = {
        n: {key: by_label(rng, states[n]) for key in product(*(states[p] for p in own))}
        for n, own in parents.items()
    }
    case = bp.BayesNet(
        bp.Node(n, states[n], own, as_given(rng, tables[n], states, own))
        for n, own in parents.items()
    )
    roles = dict(zip(states, rng.choice(["free", "free", "seen", "set"], 4), strict=True))
    roles[rng.choice(list(states))] = "free"
    known = {n: str(rng.choice(states[n])) for n, role in roles.items() if role != "free"}
    reported = rng.choice([n for n, role in roles.items() if role != "set"], rng.integers(5))
    reports = [(str(n), by_label(rng, states[n])) for n in reported]
    steps = [("do" if roles[n] == "set" else "given", {n: state}) for n, state in known.items()]
    for verb, argument in shuffled(rng, steps + [("given_likelihood", {n: x}) for n, x in reports]):
        case = getattr(case, verb)(argument)

    def weight(at):
        terms = [
            tables[n][tuple(at[p] for p in parents[n])][at[n]] for n in at if roles[n] != "set"
        ]
        return math.prod(terms + [report[at[n]] for n, report in reports])

    return case, [(at, weight(at)) for at in assignments(states | {n: [known[n]] for n in known})]


@given(RNGS)
def test_tables_findings_reports_and_interventions(rng):
    case, weights = random_case(rng)
    total = sum(weight for _, weight in weights)
    for method in ("elimination", "enumeration"):
        posterior = case.exact(method)
        assert posterior.evidence == pytest.approx(total)
        for name, states in case.states.items():
            expected = {s: sum(w for at, w in weights if at[name] == s) / total for s in states}
            assert posterior[name].to_dict() == pytest.approx(expected)
    at, weight = max(weights, key=lambda pair: pair[1])
    assert case.probability(at) == pytest.approx(weight / total)
    assert case.most_probable()[0].probability == pytest.approx(weight / total)
    target, *others = shuffled(rng, at)
    row = {name: at[name] for name in others[: rng.integers(1, 4)]}
    fits = [(x[target], w) for x, w in weights if row.items() <= x.items()]
    share = sum(w for state, w in fits if state == at[target]) / sum(w for _, w in fits)
    assert case.predict_proba(row, target)[at[target]].item() == pytest.approx(share)


@settings(max_examples=10)
@given(RNGS)
def test_the_pymc_model_has_the_same_weights(rng):
    case, weights = random_case(rng)
    model = case.to_pymc()
    logp = model.compile_logp(mode="FAST_COMPILE")
    for at, weight in weights:
        point = {rv.name: case[rv.name].states.index(at[rv.name]) for rv in model.free_RVs}
        assert logp(point) == pytest.approx(math.log(weight))


@given(RNGS)
def test_noisy_tables_are_the_strongest_of_independent_effects(rng):
    grades = ["none", "mild", "bad", "worst"][: rng.integers(2, 5)]
    states = {n: shuffled(rng, [f"{n}{k}" for k in range(rng.integers(2, 4))]) for n in "abc"}
    causes = {
        n: {s: by_label(rng, grades) for s in shuffled(rng, states[n])[rng.integers(2) :]}
        for n in shuffled(rng, states)
    }
    leak, order = by_label(rng, grades), grades[:: rng.choice([1, -1])]
    node = bp.noisy_max("y", order, causes, leak)
    if len(grades) == 2:
        chances = {n: {s: row["mild"] for s, row in rows.items()} for n, rows in causes.items()}
        node = bp.noisy_or("y", chances, leak["mild"], order)
    roots = [bp.Node(n, s, table=by_label(rng, s)) for n, s in states.items()]
    net = bp.BayesNet([node, *roots])
    for at in shuffled(rng, assignments(states))[:4]:
        rows, expected = [leak, *(causes[n][s] for n, s in at.items() if s in causes[n])], Counter()
        for effects in product(grades, repeat=len(rows)):
            expected[max(effects, key=grades.index)] += math.prod(map(dict.get, rows, effects))
        assert net.given(at).exact()["y"].to_dict() == pytest.approx(expected)


@given(RNGS)
def test_counts_equal_a_groupby(rng):
    states, parents = structure(rng)
    rows, prior = random_rows(rng, states, 60), {n: rng.uniform(0.5, 3) for n in states}
    learned = bp.learn_network(parents, rows[:25], prior, states).update(rows[25:])
    posterior, net = learned.exact(), learned.mean_net()
    for name, own in parents.items():
        sizes = rows.assign(every=0).groupby(["every", name, *own]).size().to_dict()
        for key in product(*(states[p] for p in own)):
            alpha = (
                np.array([sizes.get((0, state, *key), 0) for state in states[name]]) + prior[name]
            )
            row = posterior[name][key] if key else posterior[name]
            assert row.a == pytest.approx(alpha)
            found = net.given(dict(zip(own, key, strict=True))).exact()[name].probs
            assert found == pytest.approx(alpha / alpha.sum())


def with_missing_values(rng):
    states, parents = structure(rng, 3)
    rows = random_rows(rng, states, 6)
    for _ in range(4):
        rows.iloc[rng.integers(6), rng.integers(3)] = None
    return states, parents, rows


def by_urns(states, parents, rows, prior):
    """P(rows), summed over every way to fill them in, with each row predicted from those before."""
    options = [
        assignments({n: states[n] if pd.isna(x) else [x] for n, x in row.items()}) for row in rows
    ]
    total = 0
    for filled in product(*options):
        seen, chance = Counter(), 1
        for at, name in product(filled, states):
            key = name, *(at[p] for p in parents[name])
            chance *= (seen[key, at[name]] + prior) / (seen[key] + prior * len(states[name]))
            seen.update([key, (key, at[name])])
        total += chance
    return total


@settings(max_examples=25)
@given(RNGS)
def test_missing_values_are_summed_out(rng):
    states, parents, frame = with_missing_values(rng)
    learned = bp.learn_network(parents, frame[:3], 0.7, states).update(frame[3:])
    rows = frame.to_dict("records")
    evidence = by_urns(states, parents, rows, 0.7)
    assert learned.exact().evidence == pytest.approx(evidence, rel=1e-9, abs=0)
    new = shuffled(rng, assignments(states))[0]
    expected = by_urns(states, parents, [*rows, new], 0.7) / evidence
    found = learned.query(new)
    assert found.mean() == pytest.approx(expected, abs=5 * found.std() * found.error)


@settings(max_examples=3)
@given(RNGS)
def test_the_pymc_model_counts_every_row_once(rng):
    """Between two points, its log density changes as that of the filled-in rows does."""
    import pymc as pm

    states, parents, frame = with_missing_values(rng)
    model = bp.learn_network(parents, frame, 1.0, states).to_pymc()
    model = pm.model.transform.conditioning.remove_value_transforms(model)
    logp, gaps = model.compile_logp(mode="FAST_COMPILE"), []
    missing = {rv.name: rv.type.shape[0] for rv in model.free_RVs if rv.name not in states}
    for _ in range(2):
        tables = {
            n: rng.dirichlet(np.ones(len(states[n])), [len(states[p]) for p in own])
            for n, own in parents.items()
        }
        options = {b: list(product(range(len(states[b[0]])), repeat=k)) for b, k in missing.items()}
        found = [logp(tables | filled) for filled in assignments(options)]

        def chance(at, tables=tables):
            cells = {n: tuple(states[m].index(at[m]) for m in (*parents[n], n)) for n in states}
            return math.prod(tables[n][cell] for n, cell in cells.items())

        expected = sum(
            math.log(
                sum(
                    chance(at)
                    for at in assignments(states)
                    if row.dropna().to_dict().items() <= at.items()
                )
            )
            for _, row in frame.iterrows()
        )
        gaps.append(np.logaddexp.reduce(found) - expected)
    assert gaps[0] == pytest.approx(gaps[1])
