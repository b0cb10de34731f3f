"""A network on its way from a file: what every format's reader fills in."""

import math
import re
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, field
from itertools import pairwise

import numpy as np

from bayesppl.core.errors import BayesPPLError, TooLarge, unknown
from bayesppl.core.inputs import Array
from bayesppl.families.networks.dag import check_size
from bayesppl.families.networks.network import Network
from bayesppl.families.networks.nodes import Node, NodeError


@dataclass
class Draft:
    """A network as a file declares it, with the line of each part for the errors."""

    states: dict[str, tuple[str, ...]] = field(default_factory=dict)
    nodes: dict[str, Node] = field(default_factory=dict)
    lines: dict[str, int] = field(default_factory=dict)
    _entries: int = 0

    def declare(self, name: str, states: list[str], line: int) -> None:
        with at_line(line):
            if name in self.states:
                raise BayesPPLError(f"Node {name!r} is declared twice.")
            if re.search("[\udc80-\udcff]", "".join([name, *states])):
                raise BayesPPLError(f"A label of {name!a} is not UTF-8; save the file as UTF-8.")
            Node(name, states)
        self.states[name], self.lines[name] = tuple(states), line

    def shape(self, name: str, parents: list[str], line: int) -> tuple[int, ...]:
        """The shape of a node's table, checked before anything of that size is made."""
        with at_line(line):
            for member in (name, *parents):
                if member not in self.states:
                    raise unknown("node", member, self.states)
            shape = tuple(len(self.states[member]) for member in (*parents, name))
            check_size(self._entries + math.prod(shape), name, len(parents))
        return shape

    def define(self, name: str, parents: list[str], table: object, line: int) -> None:
        with at_line(line):
            if name in self.nodes:
                raise BayesPPLError(f"Node {name!r} has two tables.")
            self.nodes[name] = Node(name, self.states[name], parents, table)
        self.lines[name] = line
        self._entries += math.prod(len(self.states[member]) for member in (*parents, name))

    def function_table(
        self, name: str, parents: list[str], results: Sequence[str | None], line: int
    ) -> Array:
        """From the state that each combination of the parents' states gives. None gives zeros."""
        shape = self.shape(name, parents, line)
        position = {None: -1} | {state: i for i, state in enumerate(self.states[name])}
        if strays := [result for result in results if result not in position]:
            with at_line(line):
                raise unknown("state", strays[0], self.states[name], f"of {name!r}")
        chosen = shaped(name, np.array([position[x] for x in results]), shape[:-1], line)
        return (chosen[..., None] == np.arange(shape[-1])).astype(float)

    def define_flat(self, name: str, parents: list[str], values: Array, line: int) -> None:
        """From values in C order: the node's own states fastest, its first parent slowest."""
        shape = self.shape(name, parents, line)
        self.define(name, parents, shaped(name, values, shape, line), line)

    def network(self) -> Network:
        if not self.states:
            raise BayesPPLError("line 1: the file declares no nodes.")
        try:
            return Network.of(self.nodes.get(n) or Node(n, s) for n, s in self.states.items())
        except NodeError as error:
            raise BayesPPLError(f"line {self.lines.get(error.node, 1)}: {error}") from None


def shaped(name: str, values: Array, shape: tuple[int, ...], line: int) -> Array:
    if values.size != math.prod(shape):
        fault = "is incomplete" if values.size < math.prod(shape) else "is too long"
        raise BayesPPLError(
            f"line {line}: the table of {name!r} {fault}: it has {values.size:,} values, "
            f"and needs {math.prod(shape):,}."
        )
    return values.reshape(shape)


def interval_names(bounds: list[str]) -> list[str]:
    return [f"{low} to {high}" for low, high in pairwise(bounds)]


@contextmanager
def at_line(line: int) -> Iterator[None]:
    try:
        yield
    except BayesPPLError as error:
        kind = TooLarge if isinstance(error, TooLarge) else BayesPPLError
        raise kind(f"line {line}: {error}") from None
