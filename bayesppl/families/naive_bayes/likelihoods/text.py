"""A column of raw text: a multinomial over its words."""

from collections.abc import Hashable
from dataclasses import dataclass
from functools import cached_property
from typing import ClassVar, Self

from scipy.sparse import csr_array

from bayesppl.core.errors import BayesPPLError
from bayesppl.core.names import Coords, storable
from bayesppl.families.naive_bayes.features import Columns, Features, Matrix
from bayesppl.families.naive_bayes.labels import Targets
from bayesppl.families.naive_bayes.likelihoods.base import Scope, saved_array, unpack_labels
from bayesppl.families.naive_bayes.likelihoods.categorical import sum_by_label
from bayesppl.families.naive_bayes.likelihoods.multinomial import MultinomialLikelihood
from bayesppl.families.naive_bayes.notices import warn, warn_uninformative
from bayesppl.families.naive_bayes.words import are_phrases, word_counts
from bayesppl.storage.state import State


@dataclass(frozen=True, eq=False)
class TextLikelihood(MultinomialLikelihood):
    """The features are the words seen in training. Others are skipped."""

    kind = "text"
    one_column = True
    alpha_by_column = False
    input_tags: ClassVar = {}
    vocabulary: Columns

    @classmethod
    def count(cls, scope: Scope, x: Features, targets: Targets) -> Self:
        seen: dict[str, int] = {}
        column, tokenizer = x.column(scope.columns[0]), scope.settings.tokenizer
        entries = word_counts(column, tokenizer, lambda word: seen.setdefault(word, len(seen)))
        counts, _ = cls._sum_by_class(scope, csr_array(entries, (len(x), len(seen))), targets)
        return cls(scope, *sum_by_label((counts, tuple(seen))))

    def merge(self, other: Self) -> Self:
        tables = (self.counts, self.vocabulary), (other.counts, other.vocabulary)
        return type(self)(self.scope, *sum_by_label(*tables))

    def to_state(self) -> State:
        return {"vocabulary": list(self.vocabulary), "counts": self.counts}

    @classmethod
    def from_state(cls, scope: Scope, state: State) -> Self:
        words = unpack_labels(state["vocabulary"])
        return cls(scope, saved_array(state, "counts", len(scope.classes), len(words)), words)

    def counting_rules(self) -> dict[str, object]:
        return {"tokenizer": self.scope.settings.tokenizer}

    def warn_if_uninformative(self) -> None:
        if len(self.vocabulary) < 2:
            warn_uninformative(self.scope.columns, [True], "it holds fewer than two words")
        elif self.scope.settings.tokenizer is None and are_phrases(self.vocabulary):
            warn(
                f"Column {self.scope.columns[0]!r} is written without spaces, so whole phrases "
                "count as words: pass a tokenizer, or put spaces between the words."
            )

    @cached_property
    def _positions(self) -> dict[Hashable, int]:
        if not self.vocabulary:
            raise BayesPPLError(f"Column {self.scope.columns[0]!r} held no words in training.")
        return {word: j for j, word in enumerate(self.vocabulary)}

    def encode(self, x: Features) -> Matrix:
        (name,) = self.scope.columns
        entries = word_counts(x.column(name), self.scope.settings.tokenizer, self._positions.get)
        counts = csr_array(entries, (len(x), len(self.vocabulary)))
        counts.sum_duplicates()
        if not counts.nnz and x.distinct(name).labels:
            warn(f"Column {name!r} counts for nothing: no word asked was in training.")
        return counts

    def _feature_name(self, j: int) -> str:
        return f"{self.scope.columns[0]}: {self.vocabulary[j]}"

    @property
    def _name(self) -> str:
        return storable(f"p_{self.scope.columns[0]}")

    def _coords(self) -> Coords:
        dim = storable(f"{self.scope.columns[0]}_word")
        return {"class": self.scope.classes, dim: tuple(self._positions)}
