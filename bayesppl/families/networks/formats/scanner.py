"""Tokens of the text formats, with errors that name the file and line."""

import re

import numpy as np

from bayesppl.core.errors import BayesPPLError
from bayesppl.core.inputs import Array

C_COMMENTS = r"//[^\n]*|/\*.*?\*/"
QUOTED = r'"(?:[^"\\]++|\\.)*+"'
MOST_NESTING = 100


class Scanner:
    """Reads words, quoted strings and single marks, and skips comments."""

    def __init__(self, text: str, comments: str, marks: str, whole: str = "(?!)") -> None:
        """`whole` matches what counts as one word, though it holds marks or spaces."""
        self.text, self.position, self.start = text, 0, 0
        self.comments, self.marks = comments, marks
        skip = rf"(?:\s++|{comments})*+"
        opener = r"//|/\*" if comments == C_COMMENTS else comments[0]
        word = rf'(?:(?!{opener})[^\s"{re.escape(marks)}])++'
        self._token = re.compile(rf"{skip}({QUOTED}|{whole}|{word}|.|\Z)", re.DOTALL)
        self._comments = re.compile(comments, re.DOTALL)
        self._counted = (0, 1)

    def line(self, position: int | None = None) -> int:
        position = self.start if position is None else position
        since, line = self._counted if position >= self._counted[0] else (0, 1)
        self._counted = position, line + self.text.count("\n", since, position)
        return self._counted[1]

    def fault(self, cause: str, position: int | None = None) -> BayesPPLError:
        return BayesPPLError(f"line {self.line(position)}: {cause}")

    def unexpected(self, token: str, expected: str) -> BayesPPLError:
        found = repr(token[:40]) if token else "the end of the file"
        return self.fault(f"expected {expected}, but found {found}.")

    def peek(self) -> str:
        return self._token.match(self.text, self.position)[1]  # type: ignore[index]

    def take(self) -> str:
        """The next token, with its quotes if it has any. Empty at the end of the file."""
        found = self._token.match(self.text, self.position)
        assert found
        self.start, self.position = found.span(1)
        if found[1] in ('"', "/") and self.text.startswith(('"', "/*"), self.start):
            raise self.fault("a quotation or a comment that starts here is never closed.")
        return found[1]

    def accept(self, token: str) -> bool:
        return self.peek().lower() == token and bool(self.take())

    def expect(self, token: str) -> None:
        if (found := self.take()).lower() != token:
            raise self.unexpected(found, repr(token))

    def name(self, what: str = "a name") -> str:
        token = self.take()
        if len(token) < 2 and token in self.marks:
            raise self.unexpected(token, what)
        return unquoted(token)

    def match(self, pattern: re.Pattern[str]) -> re.Match[str] | None:
        """Consumes a pattern at once, where a token at a time would be slow."""
        if found := pattern.match(self.text, self.position):
            self.start, self.position = found.start(found.lastindex or 0), found.end()
        return found

    def numbers(self, text: str, position: int) -> Array:
        """The numbers in a stretch of the file, whatever commas and brackets stand between."""
        words = self._comments.sub(" ", text).translate(_SEPARATORS).split()
        try:
            return np.array(words, dtype=float)
        except ValueError:
            word = first_non_number(words)
            place = position + max(text.find(word), 0)
            raise self.fault(f"expected a number, but found {word[:40]!r}.", place) from None


_SEPARATORS = str.maketrans(",()", "   ")


def first_non_number(words: list[str]) -> str:
    for word in words:
        try:
            float(word)
        except ValueError:
            return word
    return ""


def unquoted(token: str) -> str:
    if not token.startswith('"'):
        return token
    return re.sub(r'\\(["\\])', r"\1", token[1:-1])
