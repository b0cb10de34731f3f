"""The limits on memory."""

from bayesppl.core.errors import TooLarge
from bayesppl.core.text import size

MOST_BYTES = 2**33  # in what one call returns
MEMORY_LIMIT = 2**31  # bytes for one exact question, by default


def check_memory(n_bytes: float, what: str) -> None:
    """Refuse a result that would not fit, before any of it is made."""
    if n_bytes > MOST_BYTES:
        raise TooLarge(f"{what} would take {size(n_bytes)}; the limit is {size(MOST_BYTES)}.")
