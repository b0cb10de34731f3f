"""What a kind of column must offer. Its state is counts, which merge."""

from abc import ABC, abstractmethod
from collections.abc import Callable, Container, Hashable, Sized
from dataclasses import dataclass
from typing import ClassVar, NamedTuple, Self

import numpy as np

from bayesppl.analytic.conjugacy.dirichlet import DirichletUpdate
from bayesppl.core.errors import BayesPPLError, TooLarge
from bayesppl.core.inputs import Array, as_size, as_weights
from bayesppl.core.names import Coords
from bayesppl.distributions.parts import Draws, Part
from bayesppl.families.naive_bayes.features import Columns, Features, Matrix
from bayesppl.families.naive_bayes.labels import Targets
from bayesppl.families.naive_bayes.parameters import Hyperparameters
from bayesppl.storage.state import State

MOST_PARAMETERS = 2**28  # classes × features, in one kind
# Stands in for alpha = 0 when scoring, which keeps 0 × log 0 out of the sums.
NEAR_ZERO = 1e-300


class Scope(NamedTuple):
    """What is fixed about a likelihood before any row is counted."""

    columns: Columns
    classes: tuple[Hashable, ...]
    settings: Hyperparameters


@dataclass(frozen=True, eq=False)
class FeatureLikelihood(ABC):
    """The counts of the columns of one kind. Arrays have the classes first.

    A score is log P(values | class), up to a term that is the same for every class.
    """

    kind: ClassVar[str]  # its name in `features`
    one_column: ClassVar[bool] = False  # whether each column has a likelihood to itself
    alpha_by_column: ClassVar[bool] = False  # whether alpha may be an array
    input_tags: ClassVar[dict[str, bool]] = {}  # scikit-learn's, where all columns are of this kind

    scope: Scope

    @classmethod
    @abstractmethod
    def count(cls, scope: Scope, x: Features, targets: Targets) -> Self:
        """The counts of some rows."""

    @abstractmethod
    def merge(self, other: Self) -> Self:
        """The counts of the rows of both."""

    @abstractmethod
    def to_state(self) -> State:
        """The counts as plain data."""

    @classmethod
    @abstractmethod
    def from_state(cls, scope: Scope, state: State) -> Self:
        """The reverse of `to_state`, which refuses what no rows could give."""

    @abstractmethod
    def warn_if_uninformative(self) -> None:
        """Warns of the columns whose counts can tell no class from another."""

    @abstractmethod
    def encode(self, x: Features) -> Matrix:
        """These columns of new rows, as the three methods below take them."""

    @abstractmethod
    def add_scores(self, x: Matrix, predictive: bool, scores: Array) -> None:
        """Adds to `scores`, which is shaped (row, class)."""

    @abstractmethod
    def scores_by_feature(self, x: Matrix, predictive: bool) -> tuple[list[Hashable], Array]:
        """The features of one row that count, and their scores, shaped (class, feature)."""

    @abstractmethod
    def scores_by_draw(self, x: Matrix, draws: Draws) -> Array:
        """The scores under draws of the parameters, shaped (draw, row, class)."""

    @abstractmethod
    def posterior_parts(self) -> list[Part]:
        """The exact posterior of the parameters."""

    @abstractmethod
    def add_to_pymc(self, taken: Container[str]) -> None:
        """Extends the model in context. Its data must avoid the names that are `taken`."""

    @abstractmethod
    def describe_prior(self) -> str:
        """The prior in words."""

    def counting_rules(self) -> dict[str, object]:
        """The parameters that the counts depend on, so that `partial_fit` cannot change them."""
        return {}

    def _coords(self) -> Coords:
        return {"class": self.scope.classes, f"{self.kind}_feature": tuple(self.scope.columns)}

    @property
    def _alpha(self) -> Array:
        return self.scope.settings.alpha + NEAR_ZERO

    @property
    def _proper_alpha(self) -> Array:
        if not (self._alpha > 1e-100).all():
            raise BayesPPLError("alpha = 0 is not a prior, so it has no posterior: use alpha > 0.")
        return self.scope.settings.alpha

    @property
    def _alpha_text(self) -> str:
        return "alpha" if self._alpha.ndim else f"{self.scope.settings.alpha:g}"


class ShareVariable(NamedTuple):
    """A variable that holds each class's shares of some categories, words or columns."""

    name: str
    counts: Array  # (class, category)
    coords: Coords


class DirichletLikelihood(FeatureLikelihood):
    """A kind whose parameters are shares, each set of them under a Dirichlet(alpha) prior."""

    @abstractmethod
    def variables(self) -> list[ShareVariable]:
        """Its sets of shares."""

    def posterior_parts(self) -> list[Part]:
        return [
            DirichletUpdate(name, self._proper_alpha, counts, coords, counted=True)
            for name, counts, coords in self.variables()
        ]

    def add_to_pymc(self, taken: Container[str]) -> None:
        from bayesppl.pymc_graph.building import add_multinomial

        for name, counts, coords in self.variables():
            add_multinomial(name, self._proper_alpha, counts, coords, taken)

    def describe_prior(self) -> str:
        return f"Dirichlet({self._alpha_text}) on {self.kind} columns"


def checked_shape(classes: Sized, features: int) -> tuple[int, int]:
    """The shape of one kind's counts, if it is within the limit."""
    if len(classes) * int(features) > MOST_PARAMETERS:
        raise TooLarge(
            f"{len(classes):,} classes and {features:,} features or categories make more "
            f"than the limit of {MOST_PARAMETERS:,} parameters."
        )
    return len(classes), features


def log_of_draws(draws: Array) -> Array:
    return np.log(np.maximum(draws, 1e-320))  # a draw can underflow to 0


def pack_labels(labels: Columns) -> int | list[Hashable]:
    """Labels for a saved state. Positions from 0 are given by their number alone."""
    return len(labels) if isinstance(labels, range) else list(labels)


def unpack_labels(saved: int | list[Hashable]) -> Columns:
    if not isinstance(saved, list | tuple):
        return range(as_size(saved, "A number of labels", least=0))
    if len(set(saved)) < len(saved):
        raise BayesPPLError("The same label is listed twice.")
    return tuple(saved)


def saved_array(state: State, key: str, *shape: int, read: Callable = as_weights) -> Array:
    """A read-only copy of `state[key]`, if it has this shape and `read` accepts its values."""
    array = read(state[key], key)
    if array.shape != shape:
        raise BayesPPLError(f"{key} has shape {array.shape}, but must have shape {shape}.")
    return array
