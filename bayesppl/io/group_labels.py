"""Labels of groups that are more likely a slip than a group."""

import unicodedata

from bayesppl.core.errors import BayesPPLError


def check_labels(labels: list[str], column: str) -> None:
    """Refuses what would split one group in two, or count a row of totals as a group."""
    seen: dict[str, str] = {}
    for label in labels:
        key = " ".join(unicodedata.normalize("NFKC", label).casefold().rstrip(".\0").split())
        if key.rstrip(":") in ("total", "totals", "grand total"):
            raise BayesPPLError(
                f"{column} holds {label!r}: remove that row of totals, or rename it."
            )
        if (first := seen.setdefault(key, label)) != label:
            raise BayesPPLError(
                f"{column} holds both {first!r} and {label!r}, which differ only in letter case or "
                "in how they are typed. Spell them alike if they are one, or apart if they are two."
            )
