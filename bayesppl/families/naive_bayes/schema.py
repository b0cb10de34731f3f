"""What is fixed before any row is counted: the columns, their kinds, the classes and the priors."""

from collections.abc import Hashable, Mapping
from dataclasses import dataclass
from typing import NamedTuple

from bayesppl.core.errors import BayesPPLError, unknown
from bayesppl.core.inputs import Array
from bayesppl.families.naive_bayes.features import Columns, Features
from bayesppl.families.naive_bayes.likelihoods.base import FeatureLikelihood, checked_shape
from bayesppl.families.naive_bayes.likelihoods.bernoulli import BernoulliLikelihood
from bayesppl.families.naive_bayes.likelihoods.categorical import CategoricalLikelihood
from bayesppl.families.naive_bayes.likelihoods.gaussian import GaussianLikelihood
from bayesppl.families.naive_bayes.likelihoods.multinomial import MultinomialLikelihood
from bayesppl.families.naive_bayes.likelihoods.poisson import PoissonLikelihood
from bayesppl.families.naive_bayes.likelihoods.text import TextLikelihood
from bayesppl.families.naive_bayes.parameters import Hyperparameters

KINDS: dict[str, type[FeatureLikelihood]] = {
    "gaussian": GaussianLikelihood,
    "bernoulli": BernoulliLikelihood,
    "categorical": CategoricalLikelihood,
    "multinomial": MultinomialLikelihood,
    "poisson": PoissonLikelihood,
    "text": TextLikelihood,
}


class ColumnGroup(NamedTuple):
    """Columns that share a likelihood."""

    likelihood: type[FeatureLikelihood]
    columns: Columns


@dataclass(frozen=True, eq=False)
class Schema:
    columns: Columns  # a range if they have no names
    groups: list[ColumnGroup]
    classes: Array
    settings: Hyperparameters  # checked here
    fixed_shares: Array | None  # of the classes, unless they are learned

    def __post_init__(self) -> None:
        alpha_by_column = len(self.groups) == 1 and self.groups[0].likelihood.alpha_by_column
        settings = self.settings.checked(len(self.columns), alpha_by_column)
        object.__setattr__(self, "settings", settings)


def named_kinds(features: object, columns: Columns) -> Mapping[Hashable, str]:
    """The kinds that `features` gives by column, if it is not one kind for all."""
    if isinstance(features, str) and features not in KINDS:
        raise unknown("kind", features, KINDS)
    if isinstance(features, str | None):
        return {}
    if not isinstance(features, Mapping):
        raise BayesPPLError(f"features is {features!r}; give a kind, or kinds by column.")
    known = columns if isinstance(columns, range) else set(columns)
    for column, kind in features.items():
        if column not in known:
            raise unknown("column", column, columns, "in features")
        if not isinstance(kind, str) or kind not in KINDS:
            raise unknown("kind", kind, KINDS, f"for column {column!r}")
    return features


def group_columns(x: Features, features: object, classes: Array) -> list[ColumnGroup]:
    """The columns by kind: as `features` gives it, or else by what they hold."""
    named = named_kinds(features, x.columns)
    if not x.is_frame:  # first, since a sparse matrix can have more columns than a list holds
        checked_shape(classes, len(x.columns) - len(named))
    if isinstance(features, str) or not (x.is_frame or named):
        kind = features if isinstance(features, str) else x.matrix_kind
        groups = [ColumnGroup(KINDS[kind], x.columns)]
    else:
        by_kind: dict[str, list[Hashable]] = {}
        for name in x.columns:
            kind = named.get(name) or (x.kind(name) if x.is_frame else x.matrix_kind)
            by_kind.setdefault(kind, []).append(name)
        groups = [ColumnGroup(KINDS[kind], tuple(columns)) for kind, columns in by_kind.items()]
    alone = [ColumnGroup(k, (name,)) for k, columns in groups if k.one_column for name in columns]
    return [group for group in groups if not group.likelihood.one_column] + alone
