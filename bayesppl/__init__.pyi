# The export list: every public name, and where it lives.

from . import examples as examples
from . import testing as testing
from .core.errors import BayesPPLError as BayesPPLError
from .core.errors import ImpossibleEvidence as ImpossibleEvidence
from .core.errors import NoExactPath as NoExactPath
from .core.errors import TooLarge as TooLarge
from .distributions.beta import Beta as Beta
from .distributions.posterior import Posterior as Posterior
from .families.conjugate.beta_binomial import BetaBinomial as BetaBinomial
from .families.conjugate.dirichlet_multinomial import DirichletMultinomial as DirichletMultinomial
from .families.conjugate.gamma_poisson import GammaPoisson as GammaPoisson
from .families.conjugate.grid import grid_posterior as grid_posterior
from .families.conjugate.hierarchical import HierarchicalBetaBinomial as HierarchicalBetaBinomial
from .families.conjugate.normal_inverse_gamma import NormalInverseGamma as NormalInverseGamma
from .families.experiments.comparison import RateComparison as RateComparison
from .families.experiments.comparison import compare_rates as compare_rates
from .families.naive_bayes.estimator import NaiveBayes as NaiveBayes
from .families.naive_bayes.presets import BernoulliNB as BernoulliNB
from .families.naive_bayes.presets import CategoricalNB as CategoricalNB
from .families.naive_bayes.presets import GaussianNB as GaussianNB
from .families.naive_bayes.presets import MultinomialNB as MultinomialNB
from .families.networks.constructors import learn_network as learn_network
from .families.networks.constructors import read_network as read_network
from .families.networks.models import BayesNet as BayesNet
from .families.networks.models import LearnedNet as LearnedNet
from .families.networks.nodes import Node as Node
from .families.networks.noisy import noisy_max as noisy_max
from .families.networks.noisy import noisy_or as noisy_or
from .families.user_model.verbs import exact as exact
from .families.user_model.verbs import reference as reference
from .families.user_model.verbs import sample as sample
from .families.user_model.verbs import validate as validate
from .mcmc.gibbs.step import BlockedGibbs as BlockedGibbs
from .reports import report as report
from .storage.state import load as load
from .tables.group_labels import labels_as_given as labels_as_given
from .upgrading.unpickler import upgrade_pickle as upgrade_pickle
from .verdict.result import Validation as Validation

__version__: str
