"""Labels that are more likely a slip than a group: a row of totals, or one group spelled twice."""

import re
import unicodedata
from collections.abc import Collection, Hashable, Iterator, Sequence
from contextlib import contextmanager
from contextvars import ContextVar

import numpy as np

from bayesppl.core.errors import BayesPPLError
from bayesppl.core.inputs import Array

_AS_GIVEN = ContextVar("labels_as_given", default=False)
_TOTALS = frozenset(
    ("total", "totals", "grand total", "grand totals", "subtotal", "sub-total", "sub total")
)
# Such as "All" or "North total", which count as totals only if the numbers say so too.
LIKE_TOTAL = re.compile(
    r"total|gesamt|totaal|итого|всего|合计|合計|总计|\b(?:all|both|overall|sum|summe|combined)\b"
)
_INVISIBLE = re.compile("[\0\u00ad\u200b\u200e\u200f\u2060\ufeff]")
_IF_MEANT = (
    "If the labels are meant, work inside `with bp.labels_as_given():`, or pass --labels-as-given "
    "to a command."
)


@contextmanager
def labels_as_given(meant: bool = True) -> Iterator[None]:
    """A `with` block in which "Total" is a group like any other, and "a" and "A" are two.

    Outside it such labels are refused, since a row of totals counts everything twice, and a group
    that is spelled two ways is split in two. A model always accepts the labels that it holds.

    Parameters
    ----------
    meant : bool, default True
        False puts the checks back for the block.

    Returns
    -------
    context manager

    Examples
    --------
    >>> import bayesppl as bp
    >>> with bp.labels_as_given():
    ...     genes = bp.BetaBinomial({"a": 1, "A": 7}, trials=8)
    >>> genes.exact()["theta"].mean()
    array([0.2, 0.8])
    """
    token = _AS_GIVEN.set(meant)
    try:
        yield
    finally:
        _AS_GIVEN.reset(token)


def _spelling(label: Hashable, keep_case: bool = False) -> str:
    """What is left of a label without the accidents of typing."""
    text = str(label)
    if not text.isascii() or "\0" in text:
        text = _INVISIBLE.sub("", unicodedata.normalize("NFKC", text)).replace("’", "'")
    text = " ".join((text if keep_case else text.casefold()).split()).rstrip(".")
    return text[:-2] if text.endswith(".0") and text[:-2].isdigit() else text


def says_total(label: Hashable) -> bool:
    return isinstance(label, str) and _spelling(label).strip(":*() ") in _TOTALS


def refuse_total(finding: str) -> None:
    if not _AS_GIVEN.get():
        raise BayesPPLError(
            f"{finding}: a row of totals would count everything twice, so remove it. {_IF_MEANT}"
        )


def summands(counts: Array) -> Array:
    """For `holds_sums`, side by side: the complete rows, the counts, and the gaps among counts."""
    missing = np.isnan(counts)
    given = np.where(missing, 0, counts)
    gaps = missing & ~missing.all(axis=1, keepdims=True)
    return np.hstack([given * ~missing.any(axis=1, keepdims=True), given, gaps])


def holds_sums(part: Array, whole: Array) -> Array:
    """Whether some rows total the rest, from the `summands` of that `part` and of the `whole`.

    They do if 2 · part = whole. A total may leave out the rows that lack a count, or may include
    what the table withholds.
    """
    complete, given, _ = np.split(part, 3, axis=-1)
    all_complete, all_given, gaps = np.split(whole, 3, axis=-1)
    of_complete = np.isclose(2 * complete, all_complete, 1e-12, 0).all(axis=-1) & complete.any(-1)
    equal = np.isclose(2 * given, all_given, 1e-12, 0)
    possible = equal | ((gaps > 0) & (2 * given > all_given))
    return of_complete | (possible.all(axis=-1) & (equal & (given > 0)).any(axis=-1))


def check_labels(
    labels: Sequence[Hashable], column: str, sums: Array | None, known: Collection[Hashable]
) -> None:
    """Refuses what would count a row of totals as a group, or split one group in two.

    `sums` has the `summands` of each label, if they can tell. The `known` labels passed before.
    """
    check_totals(labels, column, sums, known)
    check_spelling(labels, column, known)


def check_spelling(
    labels: Sequence[Hashable],
    column: str,
    known: Collection[Hashable] = (),
    keep_case: bool = False,
) -> None:
    """Refuses two labels that differ only in how they are typed, unless both are `known`."""
    if _AS_GIVEN.get():
        return
    seen = {_spelling(label, keep_case): label for label in known}
    accepted = set(known)
    for label in (x for x in dict.fromkeys(labels) if x not in accepted):
        if (first := seen.setdefault(_spelling(label, keep_case), label)) is not label:
            raise BayesPPLError(
                f"{column} holds both {first!r} and {label!r}, which differ only in letter case or "
                f"in how they are typed. Spell them alike if they are one. {_IF_MEANT}"
            )


def check_totals(
    labels: Sequence[Hashable], column: str, sums: Array | None, known: Collection[Hashable]
) -> None:
    """Refuses a "Total" of two groups or more, and labels like it that hold the others' sums."""
    text = "\n".join(x for x in labels if isinstance(x, str)).casefold()
    if _AS_GIVEN.get() or not LIKE_TOTAL.search(text):
        return
    distinct, accepted = set(labels), set(known)
    if "some" in text.split("\n"):  # None, Some and All are a scale
        accepted |= {x for x in distinct if _spelling(x) == "all"}
    rows: dict[Hashable, list[int]] = {}
    for row, label in enumerate(labels):
        if label not in accepted and isinstance(label, str) and LIKE_TOTAL.search(label.casefold()):
            rows.setdefault(label, []).append(row)
    if (plain := next(filter(says_total, rows), None)) and len(distinct | accepted) > 2:
        refuse_total(f"{column} holds {plain!r}")
    if sums is None:
        return
    # Each such label may total the other groups; or all may together, as "East total" and
    # "West total" do.
    suspects = [(label, part, len(distinct) - 1) for label, part in rows.items()]
    together = [row for part in rows.values() for row in part]
    suspects += [(label, together, len(distinct) - len(rows)) for label in list(rows)[:1]]
    whole = sums.sum(axis=0)
    for label, part, others in suspects:
        if (others > 1 or says_total(label)) and holds_sums(sums[part].sum(axis=0), whole):
            refuse_total(f"{column} holds {label!r}, with the sums of the other groups")
