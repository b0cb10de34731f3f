"""What a kind of column must offer. Its state is counts, which merge."""

from collections.abc import Container, Hashable
from dataclasses import dataclass
from typing import Any, ClassVar, NamedTuple, Self

import numpy as np

from bayesppl.core.errors import BayesPPLError, TooLarge
from bayesppl.core.inputs import Array, Coords, as_counts, as_finite, as_size, as_weights
from bayesppl.distributions.parts import Draws, Part
from bayesppl.families.groups import normal_prior
from bayesppl.families.naive_bayes.features import Columns, Features
from bayesppl.families.naive_bayes.words import Tokenizer
from bayesppl.storage.state import State

MOST_PARAMETERS = 2**28  # classes × features, in one kind
# Stands in for alpha = 0 when scoring, which keeps 0 × log 0 out of the sums.
NEAR_ZERO = 1e-300


@dataclass(frozen=True)
class Settings:
    alpha: Any = 1.0
    var_smoothing: float = 1e-9
    gaussian_prior: tuple[Any, ...] | None = None
    binarize: float | None = 0.0
    min_categories: Any = None
    ordinal: bool = False  # whether numbers in categorical columns are codes from 0, as in sklearn
    tokenizer: Tokenizer | None = None

    @classmethod
    def of(
        cls,
        columns: int,
        groups: Any,
        *,
        alpha: Any,
        var_smoothing: Any,
        gaussian_prior: Any,
        binarize: Any,
        min_categories: Any,
        ordinal: bool,
        tokenizer: Any,
    ) -> Self:
        if not (tokenizer is None or callable(tokenizer)):
            raise BayesPPLError(
                f"tokenizer is {tokenizer!r}, but must be a function such as str.split."
            )
        if min_categories is not None and np.shape(min_categories) not in ((), (columns,)):
            raise BayesPPLError(f"min_categories must be one number, or {columns} of them.")
        alpha = as_weights(alpha, "alpha")
        per_feature = len(groups) == 1 and groups[0][0] in ("multinomial", "bernoulli", "poisson")
        if alpha.ndim and not (per_feature and alpha.shape == (columns,)):
            raise BayesPPLError(
                f"alpha has shape {alpha.shape}. Give one number or, if the columns are all of "
                f"one counting kind, one for each of the {columns}."
            )
        return cls(
            alpha,
            float(as_weights(var_smoothing, "var_smoothing")),
            None if gaussian_prior is None else normal_prior(gaussian_prior),
            None if binarize is None else float(as_finite(binarize, "binarize")),
            None if min_categories is None else as_counts(min_categories, "min_categories"),
            ordinal,
            tokenizer,
        )


def pack_labels(labels: Columns) -> int | list[Hashable]:
    """Labels for a saved state. Positions from 0 are given by their number alone."""
    return len(labels) if isinstance(labels, range) else list(labels)


def unpack_labels(saved: int | list[Hashable]) -> Columns:
    if not isinstance(saved, list | tuple):
        return range(as_size(saved, "A number of labels", least=0))
    if len(set(saved)) < len(saved):
        raise BayesPPLError("The same label is listed twice.")
    return tuple(saved)


def saved_counts(state: State, key: str, shape: tuple[int, ...], read: Any = as_weights) -> Array:
    array = read(state[key], key)
    if array.shape != shape:
        raise BayesPPLError(f"{key} has shape {array.shape}, but must have shape {shape}.")
    return array


def check_size(classes: int, features: int) -> tuple[int, int]:
    """The shape of one kind's counts, if it is within the limit."""
    if classes * int(features) > MOST_PARAMETERS:
        raise TooLarge(
            f"{classes:,} classes and {features:,} features or categories make more "
            f"than the limit of {MOST_PARAMETERS:,} parameters."
        )
    return classes, features


class Labelled(NamedTuple):
    """The class of each row, by number, and its weight."""

    y: Array
    weights: Array
    classes: tuple[Hashable, ...]
    totals: Array  # the weight of each class

    def check_size(self, features: int) -> tuple[int, int]:
        return check_size(len(self.totals), features)


@dataclass(frozen=True, eq=False)
class Likelihood:
    """The fitted counts of the columns of one kind. Arrays have the classes first."""

    kind: ClassVar[str]
    columns: Columns
    classes: tuple[Hashable, ...]
    settings: Settings

    @classmethod
    def count(cls, x: Features, rows: Labelled, columns: Columns, settings: Settings) -> Self:
        raise NotImplementedError

    def merge(self, other: Self) -> Self:
        raise NotImplementedError

    def to_state(self) -> State:
        raise NotImplementedError

    @classmethod
    def from_state(cls, state: State, base: "Likelihood") -> Self:
        raise NotImplementedError

    def warn_of_idle_columns(self) -> None:
        """Warns of the columns whose counts can tell no class from another."""
        raise NotImplementedError

    def read(self, x: Features) -> Any:
        """These columns of new rows, as the methods below take them."""
        raise NotImplementedError

    def add_scores(self, x: Any, predictive: bool, scores: Array) -> None:
        """Adds the log likelihood of each row under each class, up to a constant of the row."""
        raise NotImplementedError

    def terms(self, x: Any, predictive: bool) -> tuple[list[Hashable], Array]:
        """The features of one row that count, and their scores, shaped (class, feature)."""
        raise NotImplementedError

    def scores_given(self, draws: Draws, x: Any) -> Array:
        """The scores under draws of the parameters, shaped (draw, row, class)."""
        raise NotImplementedError

    def parts(self) -> list[Part]:
        raise NotImplementedError

    @property
    def names_from_columns(self) -> list[str]:
        """The variables that are named after columns, whose names users therefore choose."""
        return []

    def add_to_pymc(self, taken: Container[str]) -> None:
        """Extends the model in context. Its data must avoid the names that are `taken`."""
        raise NotImplementedError

    def prior(self) -> str:
        """In words."""
        raise NotImplementedError

    def _coords(self, dim: str = "", labels: Any = None) -> Coords:
        labels = self.columns if labels is None else labels
        return {"class": self.classes, dim or f"{self.kind}_feature": tuple(labels)}

    @property
    def _alpha(self) -> Any:
        return self.settings.alpha + NEAR_ZERO

    @property
    def _proper_alpha(self) -> Any:
        if not (self._alpha > 1e-100).all():
            raise BayesPPLError("alpha = 0 is not a prior, so it has no posterior: use alpha > 0.")
        return self.settings.alpha

    @property
    def _alpha_text(self) -> str:
        return "alpha" if self.settings.alpha.ndim else f"{self.settings.alpha:g}"
