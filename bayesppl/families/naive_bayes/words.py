"""From raw text to words."""

import re
import unicodedata
from collections.abc import Callable, Hashable, Iterable, Sequence
from functools import cache
from itertools import groupby
from typing import Literal, TypeAlias

import numpy as np
import pandas as pd
from pandas.api.types import is_list_like, is_scalar

from bayesppl.core.errors import BayesPPLError
from bayesppl.core.inputs import Array

Tokenizer: TypeAlias = Callable[[str], Iterable[str]] | Literal["sklearn"]

_SKLEARN_WORD = re.compile(r"\w\w+")
# Longer than a word: in Chinese and Japanese; and in Thai, Lao, Burmese and Khmer.
_PHRASE = re.compile(
    r"[\u3040-\u30ff\u4e00-\u9fff]{6}|[\u0e00-\u0eff\u1000-\u109f\u1780-\u17ff]{15}"
)


@cache
def _word() -> re.Pattern[str]:
    r"""Python's \w leaves out combining marks, such as the vowels of Hindi, and joiners."""
    runs = groupby(map(chr, range(0x20000)), lambda c: unicodedata.category(c)[0] == "M")
    ranges = [f"{marks[0]}-{marks[-1]}" for marks in (list(run) for mark, run in runs if mark)]
    inside = rf"[\w{''.join(ranges)}]"
    return re.compile(rf"\w{inside}*(?:[\u200c\u200d]{inside}+)*")


def split_words(text: str) -> list[str]:
    """The words of lower-case text. A lone character counts only in a script without case."""
    if text.isascii():
        return _SKLEARN_WORD.findall(text)
    words = _word().findall(unicodedata.normalize("NFC", text))
    return [word for word in words if len(word) > 1 or unicodedata.category(word) == "Lo"]


def are_phrases(vocabulary: Sequence[Hashable]) -> bool:
    """Whether many of the "words" are whole phrases, in a script that is written without spaces."""
    return sum(bool(_PHRASE.search(str(word))) for word in vocabulary) > len(vocabulary) / 5


def word_counts(
    column: pd.Series, tokenizer: Tokenizer | None, position: Callable[[str], int | None]
) -> tuple[Array, Array, list[int]]:
    """The parts of a CSR matrix. `position(word)` gives a word's column, or None to skip it."""
    indices: list[int] = []
    starts = [0]
    for row, cell in enumerate(column.astype(object).fillna("").tolist()):
        if not isinstance(cell, str) and (isinstance(cell, bytes) or not is_scalar(cell)):
            raise BayesPPLError(
                f"Column {column.name!r} holds a {type(cell).__name__} in row {row}, but must hold "
                "text: one string for each row."
            )
        text = str(cell).lower()
        words = split_words(text) if tokenizer is None else _users_words(tokenizer, text)
        indices += [j for j in map(position, words) if j is not None]
        starts.append(len(indices))
    return np.ones(len(indices)), np.array(indices, dtype=np.int32), starts


def _users_words(tokenizer: Tokenizer, text: str) -> list[str]:
    if isinstance(tokenizer, str):
        return _SKLEARN_WORD.findall(text)
    if not text:  # a missing value has no words, though "".split(",") has one
        return []
    given = tokenizer(text)
    words = list(given) if is_list_like(given) else None
    if words is None or not all(isinstance(word, str) for word in words):
        raise BayesPPLError(f"tokenizer gave {given!r:.60}, but must give a list of strings.")
    return words
