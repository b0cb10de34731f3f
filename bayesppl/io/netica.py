"""Netica's DNET format."""

import math
import warnings

import numpy as np

from bayesppl.core.errors import BayesPPLError
from bayesppl.core.network import Network
from bayesppl.display.numbers import listing
from bayesppl.io import blocks
from bayesppl.io.draft import Draft, interval_names
from bayesppl.io.scanner import C_COMMENTS


def read(text: str) -> Network:
    nets = [block for block in blocks.parse(text, C_COMMENTS) if block.kind == "bnet"]
    if len(nets) != 1:
        raise BayesPPLError(f"line 1: the file must hold one bnet, but holds {len(nets)}.")
    draft, nodes, unused = Draft(), _nodes(nets[0]), []
    for name, node in nodes:
        kind = "".join(node.words("kind")).lower() or "nature"
        if kind in ("constant", "assume"):  # a title, or a parameter of equations
            unused += [f"the constant {name}"] * bool({"value", "evidence"} & {*node.fields})
        elif kind != "nature":
            raise node.fault(f"{name!r} is a {kind} node; a Bayes net has chance nodes only.")
        else:
            draft.declare(name, _states(name, node, len(text)), node.line)
            unused += [f"the finding on {name}"] * bool({"evidence", "likelihood"} & {*node.fields})
    for name, node in nodes:
        if name in draft.states:
            _define(draft, name, node)
    network = draft.network()
    if unused:
        warnings.warn(f"Not part of the network as read: {listing(unused)}.", stacklevel=4)
    return network


def _nodes(net: blocks.Block) -> list[tuple[str, blocks.Block]]:
    """The nodes, with the fields that they inherit from `define node` classes."""
    classes: dict[str, blocks.Block] = {}
    nodes = []
    for block in net.blocks:
        words = [word for word in block.head[block.kind == "define" :] if word not in "(),"]
        if words[:1] == ["node"] and len(words) > 1:
            for base in words[2:]:
                if base not in classes:
                    raise block.fault(f"{words[1]!r} inherits from {base!r}, which is not defined.")
                block.fields = classes[base].fields | block.fields
            if block.kind == "define":
                classes[words[1]] = block
            else:
                nodes.append((words[1], block))
    return nodes


def _is_continuous(node: blocks.Block) -> bool:
    return "".join(node.words("discrete")).upper() == "FALSE"


def _states(name: str, node: blocks.Block, most: int) -> list[str]:
    levels = node.words("levels")
    if states := node.words("states") or (
        interval_names(levels) if _is_continuous(node) else levels
    ):
        return states
    if titles := node.words("statetitles"):
        return titles
    count = "".join(node.words("numstates"))
    if not (count.isascii() and count.isdigit() and len(count) < 12 and int(count) <= most):
        raise node.fault(f"{name!r} has no states; a continuous node must be discretised first.")
    return [str(state) for state in range(int(count))]


def _define(draft: Draft, name: str, node: blocks.Block) -> None:
    parents, states = node.words("parents"), draft.states[name]
    if any(word != "0" for word in node.words("delays")):
        raise node.fault(f"{name!r} has time delays; expand the network in Netica first.")
    if "probs" in node.fields:
        values, line = node.numbers("probs"), node.line_of("probs")
        rows = math.prod(draft.shape(name, parents, line)[:-1])
        if values.size == rows * (len(states) - 1):  # older files leave out each row's last value
            values = values.reshape(rows, len(states) - 1)
            rest = 1 - values.sum(axis=1, keepdims=True)
            values = np.hstack([values, np.where(rest < 1e-12, 0, rest)])
        draft.define_flat(name, parents, values, line)
    elif "functable" in node.fields:
        results = [_result(node, states, word) for word in node.words("functable")]
        draft.define_function(name, parents, results, node.line_of("functable"))
    else:
        raise node.fault(f"{name!r} has no table; in Netica, convert its equation to one.")


def _result(node: blocks.Block, states: tuple[str, ...], word: str) -> str:
    """A function's value is a state's name, `#position`, or a number within the levels."""
    try:
        if word not in states and _is_continuous(node):
            levels, value = node.numbers("levels"), float(word)
            sign = 1 if levels[0] < levels[-1] else -1
            if min(levels) <= value <= max(levels):
                side = "right" if sign > 0 else "left"
                return states[np.searchsorted(sign * levels[1:-1], sign * value, side)]
        elif word not in states and word.lstrip("#").isdigit():
            return states[int(word.lstrip("#"))]
    except (KeyError, IndexError, ValueError):
        pass  # reported as an unknown state
    return word
