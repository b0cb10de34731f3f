"""A new likelihood, rule or solver is one entry, and then serves a user's model."""

from typing import ClassVar

import numpy as np
import pymc as pm
import pytest
from scipy import integrate, stats

import bayesppl as bp
from bayesppl.analytic.conjugacy.beta import BetaUpdate
from bayesppl.analytic.conjugacy.registry import RULES
from bayesppl.analytic.conjugacy.rule import Likelihood, Rule
from bayesppl.distributions.gamma import InverseGamma
from bayesppl.distributions.parts import Independent
from bayesppl.families.user_model import conjugacy, solvers


def mean_and_evidence(density, high):
    total, first = (
        integrate.quad(lambda x, k=k: x**k * density(x), 0, high, epsabs=0)[0] for k in (0, 1)
    )
    return first / total, total


def test_two_likelihoods_of_one_variable():
    with pm.Model() as model:
        p = pm.Beta("p", 2, 3, shape=2)
        pm.Geometric("tries", p[[0, 1, 1]], observed=[4, 1, 7])
        pm.Binomial("won", 10, p[0], observed=3)
    post, prior = bp.exact(model), stats.beta(2, 3).pdf
    means, evidences = zip(
        mean_and_evidence(lambda p: prior(p) * stats.geom.pmf(4, p) * stats.binom.pmf(3, 10, p), 1),
        mean_and_evidence(lambda p: prior(p) * stats.geom.pmf([1, 7], p).prod(), 1),
        strict=True,
    )
    assert post.method == "closed form" and post["p"].mean() == pytest.approx(means)
    assert post.log_evidence == pytest.approx(np.log(evidences).sum())


def test_a_likelihood_is_summed_out_under_a_hyperparameter():
    tries = np.array([4, 1, 7, 2, 2])
    with pm.Model() as model:
        pm.Geometric("tries", pm.Beta("p", 2, pm.HalfNormal("b", 3), shape=5), observed=tries)
    mean, _ = mean_and_evidence(
        lambda b: stats.halfnorm.pdf(b, 0, 3) * stats.betanbinom.pmf(tries - 1, 1, 2, b).prod(), 40
    )
    assert bp.exact(model)["b"].mean() == pytest.approx(mean, rel=1e-4)


def test_a_wrong_entry_is_refused(monkeypatch):
    with pm.Model() as model:
        pm.Geometric("tries", pm.Beta("p", 2, 3), observed=[4, 1, 7])
    monkeypatch.setitem(BetaUpdate.likelihoods, "Geometric", Likelihood(lambda k, _: (1, k)))
    with pytest.raises(bp.NoExactPath, match="does not match the model's own log probability"):
        bp.exact(model)


class LaplaceScale(Rule):
    title, support = "InverseGamma", (0, np.inf)
    priors: ClassVar = {"InverseGamma": lambda a, scale: (a, scale)}
    likelihoods: ClassVar = {
        "Laplace": Likelihood(lambda x, centre, unit: (1, abs(x - centre) / unit), scaled=True)
    }

    @classmethod
    def of(cls, name, prior, data, coords):
        return Independent(name, InverseGamma(*(prior + data), coords=coords))


def test_a_new_rule(monkeypatch):
    y, units = np.array([1.2, -0.3, 4.0]), np.array([1, 0.5, 3])
    with pm.Model() as model:
        pm.Laplace("y", 0.5, pm.InverseGamma("b", 3, 2) * units, observed=y)
    monkeypatch.setattr(conjugacy, "RULES", [LaplaceScale, *RULES])
    mean, evidence = mean_and_evidence(
        lambda b: stats.invgamma.pdf(b, 3, scale=2) * stats.laplace.pdf(y, 0.5, b * units).prod(),
        np.inf,
    )
    post = bp.exact(model)
    assert post.method == "closed form"
    assert [post["b"].mean(), post.evidence] == pytest.approx([mean, evidence])


@pytest.mark.parametrize("rule", RULES)
def test_a_rule_names_distributions_that_pymc_has(rule):
    assert all(getattr(pm, name).rv_type for name in (*rule.priors, *rule.likelihoods))


def test_a_new_solver_gets_what_the_others_decline_and_the_first_reason_stands(monkeypatch):
    def by_prior(component):
        if [term.name for term in component.terms] != ["scales", "nothing"]:
            raise bp.NoExactPath("it is more than a prior")
        return Independent("scales", InverseGamma(np.full(4, 3), 2), method="the prior")

    with pm.Model() as model:
        pm.Potential("nothing", 0 * pm.InverseGamma("scales", 3, 2, shape=4).sum())
        pm.Beta("rate", 1, 1)
        pm.StudentT("z", 4, mu=pm.Normal("many", shape=4).sum(), sigma=1, observed=np.zeros(4))
    monkeypatch.setattr(solvers, "SOLVERS", [*solvers.SOLVERS, by_prior])
    post = bp.exact(model)
    assert post.methods == {"scales": "the prior", "rate": "closed form"}
    assert post.unsolved["many"].startswith("quadrature takes up to 3")
