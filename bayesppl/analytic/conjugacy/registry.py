"""The conjugacy rules that are looked for in a user's model."""

from bayesppl.analytic.conjugacy.beta import BetaUpdate
from bayesppl.analytic.conjugacy.dirichlet import DirichletUpdate
from bayesppl.analytic.conjugacy.gamma import GammaUpdate, InverseGammaUpdate
from bayesppl.analytic.conjugacy.rule import Rule

# A variable takes the first rule that has its prior. Normal variables depend on one another, so
# they are solved together, by `analytic.linear_gaussian`.
RULES: list[type[Rule]] = [BetaUpdate, GammaUpdate, InverseGammaUpdate, DirichletUpdate]
