"""A model's state as plain data, which is all that a saved file or a pickle holds."""

from typing import Any

State = dict[str, Any]


class Storable:
    """`__getstate__` gives a `State`, and `__setstate__` checks one and takes it on."""
