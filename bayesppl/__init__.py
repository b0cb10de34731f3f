"""One model, two answers, one verdict: exact posteriors beside PyMC's MCMC."""

from importlib import import_module
from typing import TYPE_CHECKING, Any

__version__ = "0.1.0"

# Names load on first use, so that an exact answer never waits for PyMC or scikit-learn.
_EXPORTS = {
    "core.errors": ["BayesPPLError", "ImpossibleEvidence", "NoExactPath", "TooLarge"],
    "core.laws": ["Beta"],
    "core.network": ["Node"],
    "core.noisy": ["noisy_max", "noisy_or"],
    "core.posterior": ["Posterior"],
    "families.comparison": ["RateComparison", "compare_rates"],
    "families.conjugates": ["DirichletMultinomial", "GammaPoisson", "NormalInverseGamma"],
    "families.grid": ["grid_posterior"],
    "families.hierarchical": ["HierarchicalBetaBinomial"],
    "families.naive_bayes.estimator": ["NaiveBayes"],
    "families.naive_bayes.presets": ["BernoulliNB", "CategoricalNB", "GaussianNB", "MultinomialNB"],
    "families.nets.learned": ["LearnedNet", "learn_network"],
    "families.nets.net": ["BayesNet", "read_network"],
    "families.rates": ["BetaBinomial"],
    "families.user_model": ["exact", "sample", "validate"],
    "io.group_labels": ["labels_as_given"],
    "ppl.gibbs.step": ["BlockedGibbs"],
    "reporting.pages": ["report"],
    "validation.result": ["Validation"],
}
_HOMES = {name: module for module, names in _EXPORTS.items() for name in names}
_SUBMODULES = ("examples", "testing")

if TYPE_CHECKING:
    from bayesppl import examples as examples
    from bayesppl import testing as testing
    from bayesppl.core.errors import BayesPPLError as BayesPPLError
    from bayesppl.core.errors import ImpossibleEvidence as ImpossibleEvidence
    from bayesppl.core.errors import NoExactPath as NoExactPath
    from bayesppl.core.errors import TooLarge as TooLarge
    from bayesppl.core.laws import Beta as Beta
    from bayesppl.core.network import Node as Node
    from bayesppl.core.noisy import noisy_max as noisy_max
    from bayesppl.core.noisy import noisy_or as noisy_or
    from bayesppl.core.posterior import Posterior as Posterior
    from bayesppl.families.comparison import RateComparison as RateComparison
    from bayesppl.families.comparison import compare_rates as compare_rates
    from bayesppl.families.conjugates import DirichletMultinomial as DirichletMultinomial
    from bayesppl.families.conjugates import GammaPoisson as GammaPoisson
    from bayesppl.families.conjugates import NormalInverseGamma as NormalInverseGamma
    from bayesppl.families.grid import grid_posterior as grid_posterior
    from bayesppl.families.hierarchical import HierarchicalBetaBinomial as HierarchicalBetaBinomial
    from bayesppl.families.naive_bayes.estimator import NaiveBayes as NaiveBayes
    from bayesppl.families.naive_bayes.presets import BernoulliNB as BernoulliNB
    from bayesppl.families.naive_bayes.presets import CategoricalNB as CategoricalNB
    from bayesppl.families.naive_bayes.presets import GaussianNB as GaussianNB
    from bayesppl.families.naive_bayes.presets import MultinomialNB as MultinomialNB
    from bayesppl.families.nets.learned import LearnedNet as LearnedNet
    from bayesppl.families.nets.learned import learn_network as learn_network
    from bayesppl.families.nets.net import BayesNet as BayesNet
    from bayesppl.families.nets.net import read_network as read_network
    from bayesppl.families.rates import BetaBinomial as BetaBinomial
    from bayesppl.families.user_model import exact as exact
    from bayesppl.families.user_model import sample as sample
    from bayesppl.families.user_model import validate as validate
    from bayesppl.io.group_labels import labels_as_given as labels_as_given
    from bayesppl.ppl.gibbs.step import BlockedGibbs as BlockedGibbs
    from bayesppl.reporting.pages import report as report
    from bayesppl.validation.result import Validation as Validation
else:
    __all__ = [*_HOMES, *_SUBMODULES]


def __getattr__(name: str) -> Any:
    if name in _SUBMODULES:
        return import_module(f"bayesppl.{name}")
    if name not in _HOMES:
        raise AttributeError(f"module 'bayesppl' has no attribute {name!r}")
    globals()[name] = getattr(import_module(f"bayesppl.{_HOMES[name]}"), name)
    return globals()[name]


def __dir__() -> list[str]:
    return sorted([*_HOMES, *_SUBMODULES])
