"""Lists and sizes in words, for messages."""

from collections.abc import Iterable


def size(n_bytes: float) -> str:
    """Such as "1.5 GiB"."""
    n_bytes = min(n_bytes, 1e300)  # an integer can be too large for a float
    for unit in ("B", "KiB", "MiB", "GiB"):
        if n_bytes < 1000:
            return f"{n_bytes:.3g} {unit}"
        n_bytes /= 1024
    return f"{n_bytes:.3g} TiB"


def listing(items: Iterable[object], most: int = 8) -> str:
    """The items with commas between them, cut short after `most`."""
    texts = [str(item) for item in items]
    rest = f" and {len(texts) - most:,} more" if len(texts) > most else ""
    return ", ".join(texts[:most]) + rest
