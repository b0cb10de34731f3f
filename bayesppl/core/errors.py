"""The errors that users see. A message names the value, its place and what would be accepted."""

import difflib
from collections.abc import Iterable

from bayesppl.core.text import listing


class BayesPPLError(ValueError):
    """Input that cannot be used."""


class ImpossibleEvidence(BayesPPLError):
    """The evidence has probability zero, so no posterior exists."""


class NoExactPath(BayesPPLError):
    """No exact method applies to this model. `sample()` may still serve."""


class TooLarge(BayesPPLError):
    """The job is past a stated limit of size. It was refused before memory was taken."""


def unknown(what: str, value: object, known: Iterable[object], place: str = "") -> BayesPPLError:
    """The error for a name that is not among `known`, with the nearest names."""
    by_text = {str(name).casefold(): name for name in known}
    nearest = difflib.get_close_matches(str(value).casefold(), by_text, n=3, cutoff=0.5)
    hint = f" Did you mean {' or '.join(repr(by_text[n]) for n in nearest)}?" if nearest else ""
    choices = listing(map(repr, by_text.values()))
    where = f" {place}" if place else ""
    return BayesPPLError(f"Unknown {what} {value!r}{where}.{hint} The choices are {choices}.")
