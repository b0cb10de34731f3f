"""Elimination on factor graphs that are no Bayes net, against the joint table written out."""

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy import special, stats

import bayesppl as bp
from bayesppl.analytic.elimination.engine import Engine
from bayesppl.analytic.elimination.questions import Elimination
from bayesppl.factors.buckets import bucket_tree
from bayesppl.factors.graph import Evidence, Factor, FactorGraph
from bayesppl.factors.ordering import Hypergraph, best_order

SEEDS = st.integers(0, 2**32)


def random_graph(rng, scale):
    """Slices of two shared tables, in any order of axes; and conditionals, their child first."""
    cards = rng.integers(1, 4, rng.integers(1, 6)).tolist()
    shared = rng.normal(0, scale, (2, 3, 3, 3)) + rng.normal(0, scale)
    shared[rng.random(shared.shape) < 0.05] = -np.inf
    tables, factors = list(shared), []
    joint, states = np.zeros(cards), np.indices(cards, sparse=True)
    for _ in range(rng.integers(6)):
        which, index = rng.integers(2), rng.integers(3, size=3).tolist()
        count = rng.integers(min(len(cards), 3) + 1)
        pairs = list(zip(rng.permutation(len(cards))[:count], rng.permutation(3), strict=False))
        axes = [axis for _, axis in pairs]
        offset = 27 * which + sum(3 ** (2 - a) * index[a] for a in range(3) if a not in axes)
        factors.append(Factor(offset, tuple((int(v), 3 ** (2 - axis)) for v, axis in pairs)))
        for variable, axis in pairs:
            index[axis] = states[variable]
        joint = joint + shared[which][tuple(index)]
    for child in np.flatnonzero(rng.random(len(cards)) < 0.6).tolist():
        if child:
            parent = int(rng.integers(child))
            table = special.log_softmax(rng.normal(size=(cards[child], cards[parent])), axis=0)
            scope = ((child, cards[parent]), (parent, 1))
            factors.append(Factor(sum(x.size for x in tables), scope, child))
            tables.append(table)
            joint = joint + table[states[child], states[parent]]
    return FactorGraph.of_factors(cards, factors, tables), joint


@given(SEEDS, st.sampled_from([1, 150, 400, 1e5]))
def test_answers_equal_brute_force(seed, scale):
    rng = np.random.default_rng(seed)
    graph, joint = random_graph(rng, scale)
    findings = {v: int(rng.integers(n)) for v, n in enumerate(graph.cards) if rng.random() < 0.2}
    for variable, state in findings.items():
        joint = np.where(np.indices(joint.shape)[variable] == state, joint, -np.inf)

    def fresh():
        return Elimination(Engine(graph), Evidence(findings), 2**20)

    if joint.max() == -np.inf:
        with pytest.raises(bp.ImpossibleEvidence):
            fresh().marginals()
        return
    probs, axes = special.softmax(joint), list(range(joint.ndim))
    assert fresh().log_evidence == pytest.approx(special.logsumexp(joint), rel=1e-12, abs=1e-9)
    for variable, found in fresh().marginals().items():
        assert found == pytest.approx(np.einsum(probs, axes, [variable]), abs=1e-8)
    asked = tuple(rng.permutation(axes)[:2].tolist())
    assert fresh().joint(asked) == pytest.approx(np.einsum(probs, axes, asked), abs=1e-8)
    ((best, log),) = fresh().best(1)
    assert (probs[tuple(best)], np.exp(log)) == pytest.approx((probs.max(),) * 2, abs=1e-8)

    drawn = fresh().draw_states(2000, rng)
    cells = np.ravel_multi_index([drawn[variable] for variable in axes], probs.shape)
    low, high = stats.binom.interval(1 - 1e-9, 2000, probs.ravel().clip(0, 1))
    counts = np.bincount(cells, minlength=probs.size)
    assert np.all((low <= counts) & (counts <= high))


def test_a_long_chain_shares_one_table():
    step, length = np.array([[0.9, 0.1], [0.4, 0.6]]) * 7, 3000
    links = [Factor(0, ((t, 2), (t + 1, 1))) for t in range(length)]
    graph = FactorGraph.of_factors([2] * (length + 1), links, [np.log(step)])
    found = Elimination(Engine(graph), Evidence({0: 1}), 2**20)
    assert graph.values.size == 4
    assert found.log_evidence == pytest.approx(length * np.log(7))
    assert found.joint((length,)) == pytest.approx([0.8, 0.2])


@given(SEEDS, st.sampled_from([8, 120]))
def test_a_staged_order_keeps_its_stages_even_when_hopeless(seed, size):
    rng = np.random.default_rng(seed)
    scopes = [rng.permutation(size)[:3] for _ in range(size**2 // 12)]
    graph, stages = Hypergraph.of([3] * size, scopes), rng.integers(3, size=size)
    free, numbers = rng.random(size) < 0.9, np.arange(len(scopes))
    order = best_order(graph, numbers, free, stages=stages)
    assert sorted(order) == np.flatnonzero(free).tolist()
    assert np.all(np.diff(stages[order]) >= 0)
    assert (bucket_tree(graph, numbers, order).sizes.sum() > 1e15) == (size == 120)
