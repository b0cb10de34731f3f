"""Labels that are more likely a slip than a group: a row of totals, or one group spelled twice."""

import re
import unicodedata
from collections.abc import Collection, Hashable, Iterable, Iterator, Sequence
from contextlib import contextmanager
from contextvars import ContextVar

import numpy as np

from bayesppl.core.errors import BayesPPLError
from bayesppl.core.inputs import Array

_AS_GIVEN = ContextVar("labels_as_given", default=False)
_TOTALS = frozenset(
    ("total", "totals", "grand total", "grand totals", "subtotal", "sub-total", "sub total")
)
_HINT_OF_TOTAL = re.compile(
    r"total|gesamt|totaal|итого|всего|合计|合計|总计|\b(all|overall|sum|summe|combined)\b"
)
_INVISIBLE = re.compile("[\0\u00ad\u200b\u200e\u200f\u2060\ufeff]")
_IF_MEANT = (
    "If the labels are meant, work inside `with bp.labels_as_given():`, or pass --labels-as-given "
    "to a command."
)


@contextmanager
def labels_as_given(meant: bool = True) -> Iterator[None]:
    """Inside this block "Total" is a group like any other, and "a" and "A" are two groups."""
    token = _AS_GIVEN.set(meant)
    try:
        yield
    finally:
        _AS_GIVEN.reset(token)


def _spelling(label: Hashable) -> str:
    """What is left of a label without its letter case and the accidents of typing."""
    text = str(label)
    if not text.isascii() or "\0" in text:
        text = _INVISIBLE.sub("", unicodedata.normalize("NFKC", text)).replace("’", "'")
    text = " ".join(text.casefold().split()).rstrip(".")
    return text[:-2] if text.endswith(".0") and text[:-2].isdigit() else text


def says_total(label: Hashable) -> bool:
    return isinstance(label, str) and _spelling(label).strip(":*() ") in _TOTALS


def hints_at_total(label: Hashable) -> bool:
    """Such as "All" or "North total", which count as totals only if the numbers say so too."""
    return isinstance(label, str) and bool(_HINT_OF_TOTAL.search(label.casefold()))


def refuse_total(finding: str) -> None:
    if not _AS_GIVEN.get():
        raise BayesPPLError(
            f"{finding}: a row of totals would count everything twice, so remove it. {_IF_MEANT}"
        )


def check_labels(
    labels: Sequence[Hashable],
    column: str,
    counts: Array | None = None,
    known: Collection[Hashable] = (),
) -> None:
    """Refuses what would split one group in two, or count a row of totals as a group.

    `counts` has a row for each label. The `known` labels were accepted before.
    """
    if _AS_GIVEN.get():
        return
    seen = {_spelling(label): label for label in known}
    accepted = set(known)
    new = {label: _spelling(label) for label in labels if label not in accepted}
    for label, spelling in new.items():
        if "total" in spelling and says_total(label) and len(new) + len(accepted) > 1:
            refuse_total(f"{column} holds {label!r}")
        if (first := seen.setdefault(spelling, label)) is not label:
            raise BayesPPLError(
                f"{column} holds both {first!r} and {label!r}, which differ only in letter case or "
                f"in how they are typed. Spell them alike if they are one. {_IF_MEANT}"
            )
    if counts is not None and _HINT_OF_TOTAL.search("\n".join(new.values())):
        check_sums(labels, column, counts, filter(hints_at_total, new))


def check_sums(
    labels: Sequence[Hashable], column: str, counts: Array, suspects: Iterable[Hashable]
) -> None:
    """Refuses suspects that, alone or together, hold the sums of the other labels' counts."""
    rows: dict[Hashable, list[int]] = {label: [] for label in suspects}
    for row, label in enumerate(labels):
        if label in rows:
            rows[label].append(row)
    whole, kinds = counts.sum(axis=0), len(set(labels))
    together = [row for own in rows.values() for row in own]
    trials = [(label, own, kinds - 1) for label, own in rows.items()]
    trials += [(label, together, kinds - len(rows)) for label in list(rows)[:1]]
    for label, own, others in trials:
        if others > 1 and whole.any() and np.allclose(2 * counts[own].sum(axis=0), whole, 1e-12, 0):
            refuse_total(f"{column} holds {label!r}, with the sums of the other groups")
