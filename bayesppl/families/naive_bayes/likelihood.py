"""What a kind of column must offer. Its state is counts, which merge."""

from collections.abc import Container, Hashable
from dataclasses import dataclass
from typing import Any, ClassVar, NamedTuple, Self

from bayesppl.core.errors import BayesPPLError, TooLarge
from bayesppl.core.inputs import Array, Coords
from bayesppl.distributions.parts import Draws, Part
from bayesppl.families.naive_bayes.features import Columns, Features
from bayesppl.families.naive_bayes.words import Tokenizer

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
