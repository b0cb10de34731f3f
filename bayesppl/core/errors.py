"""The errors that users see. A message names the value, its place and what would be accepted."""

import difflib
from collections.abc import Iterable

from bayesppl.core.text import listing


class BayesPPLError(ValueError):
    """Input that cannot be used. The message names the value, its place and what is accepted.

    It is a `ValueError`, and the base of `ImpossibleEvidence`, `NoExactPath` and `TooLarge`.

    Examples
    --------
    >>> import bayesppl as bp
    >>> bp.BetaBinomial(successes=[3, -1], trials=10)
    Traceback (most recent call last):
    bayesppl.core.errors.BayesPPLError: successes[1] is -1, but must be a whole number from 0 ...
    """


class ImpossibleEvidence(BayesPPLError):
    """The evidence has probability zero, so no posterior exists.

    Examples
    --------
    In this net, `either` is "yes" whenever `lung` is.

    >>> import bayesppl as bp
    >>> bp.examples.asia().given(lung="yes", either="no").exact()
    Traceback (most recent call last):
    bayesppl.core.errors.ImpossibleEvidence: ...
    """


class NoExactPath(BayesPPLError):
    """No exact method applies to this model, or none within the limits. `sample()` may serve.

    Examples
    --------
    There are too many ways to fill in a column that is missing in a thousand rows.

    >>> import bayesppl as bp
    >>> net = bp.examples.asia()
    >>> rows = net.simulate(1000, random_seed=0).assign(smoke=None)
    >>> net.fit(rows).exact()
    Traceback (most recent call last):
    bayesppl.core.errors.NoExactPath: 1,000 rows have ...
    """


class Improper(NoExactPath):
    """The posterior has infinite mass, so no method can solve it and no sampler follow it."""


class TooLarge(BayesPPLError):
    """The job is past a stated limit of size. It was refused before memory was taken.

    Examples
    --------
    >>> import bayesppl as bp
    >>> bp.examples.coin().exact().draw(10**12)
    Traceback (most recent call last):
    bayesppl.core.errors.TooLarge: ... would take 7.28 TiB; the limit is 8 GiB.
    """


def unknown(what: str, value: object, known: Iterable[object], place: str = "") -> BayesPPLError:
    """The error for a name that is not among `known`, with the nearest names."""
    by_text = {str(name).casefold(): name for name in known}
    nearest = difflib.get_close_matches(str(value).casefold(), by_text, n=3, cutoff=0.5)
    hint = f" Did you mean {' or '.join(repr(by_text[n]) for n in nearest)}?" if nearest else ""
    choices = listing(map(repr, by_text.values()))
    where = f" {place}" if place else ""
    return BayesPPLError(f"Unknown {what} {value!r}{where}.{hint} The choices are {choices}.")
