"""Names for variables, their elements and their axes."""

import re
from collections.abc import Container, Hashable, Mapping, Sequence

Coords = Mapping[str, tuple[Hashable, ...]]  # the labels along each named axis, in axis order

_ESCAPES = str.maketrans({mark: f"⧵{mark}" for mark in "∕∶⧵"})
# Kept for ArviZ's axes, for the samplers' divergences, and for PyMC's transformed variables.
_RESERVED = re.compile("(?:chain|draw|diverging|.*__)(?:_node)*", re.DOTALL)


def element_name(name: str, index: tuple[int, ...], coords: Coords | None = None) -> str:
    """`theta`, `theta[2]` or `theta[control]`, as ArviZ writes them."""
    labels: Sequence[Hashable] = index
    if coords and len(coords) == len(index):
        labels = [axis[i] for axis, i in zip(coords.values(), index, strict=True)]
    return f"{name}[{', '.join(map(str, labels))}]" if index else name


def storable(name: str) -> str:
    """A variable's name as PyMC and xarray can hold it. Ordinary names are unchanged.

    No two names give the same result: a name that looks like another's stand-in gets one too.
    """
    name = name.translate(_ESCAPES).replace("/", "∕").replace("::", "∶∶")
    return f"{name}_node" if _RESERVED.fullmatch(name) else name


def helper_name(name: str, taken: Container[str]) -> str:
    """A name for an axis or a helper variable, primed if one of the user's variables has it."""
    while name in taken or f"{name}_dim_0" in taken:  # the latter is ArviZ's name for its axis
        name += "′"
    return name
