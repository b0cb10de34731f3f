"""Netica's DNET format."""

import math
import re
import warnings
from contextlib import suppress
from itertools import accumulate

import numpy as np

from bayesppl.core.errors import BayesPPLError, TooLarge
from bayesppl.core.inputs import Array
from bayesppl.core.memory import MEMORY_LIMIT
from bayesppl.core.text import listing
from bayesppl.families.networks.evidence import NetEvidence
from bayesppl.families.networks.formats import blocks
from bayesppl.families.networks.formats.draft import Draft, interval_names, shaped
from bayesppl.families.networks.formats.scanner import C_COMMENTS
from bayesppl.families.networks.network import Network
from bayesppl.families.networks.tables import row_name

IMPOSSIBLE = "@imposs"  # in a row whose parents' states are said never to occur together
_NODE_FIELDS = {
    "kind",
    "discrete",
    "states",
    "numstates",
    "levels",
    "parents",
    "probs",
    "functable",
}


def read(text: str) -> Network:
    file = blocks.parse(text, C_COMMENTS)
    nets = [block for block in file.blocks if block.kind == "bnet"]
    if len(nets) != 1:
        raise BayesPPLError(f"line 1: the file must hold one bnet, but holds {len(nets)}.")
    draft, nodes, unused = Draft(), _nodes(file, nets[0]), []
    for name, node in nodes:
        kind = "".join(node.words("kind")).lower() or "nature"
        if kind in ("constant", "assume"):  # a title, or a parameter of equations
            unused += [f"the constant {name}"] * bool({"value", "evidence"} & {*node.fields})
        elif kind != "nature":
            raise node.fault(f"{name!r} is a {kind} node; a Bayes net has chance nodes only.")
        else:
            draft.declare(name, _states(name, node, len(text)), node.line)
            findings = {"evidence", "likelihood", "value"} & {*node.fields}
            unused += [f"the finding on {name}"] * bool(findings)
    chance = {name: node for name, node in nodes if name in draft.states}
    marked = {name: _define(draft, name, node) for name, node in chance.items()}
    network = draft.network()
    bare = [name for name, node in chance.items() if not _has_table(node)]
    reached = _reached(network, marked)
    for what, found in (
        ("Not part of the network as read", unused),
        ("These nodes have no table, so they are uniform, as in Netica", bare),
        (f"These rows are marked {IMPOSSIBLE} but can occur, and are read as uniform", reached),
    ):
        if found:
            warnings.warn(f"{what}: {listing(found)}.", stacklevel=5)
    return network


def _nodes(file: blocks.Block, net: blocks.Block) -> list[tuple[str, blocks.Block]]:
    """The nodes, with the fields that they inherit from `define node` classes."""
    classes: dict[str, blocks.Block] = {}
    nodes, placed = [], set(map(id, net.blocks))
    for block in file.descendants():
        words = [word for word in block.head[block.kind == "define" :] if word not in "(),"]
        is_node = len(words) > 1 and words[0].lower() == "node"
        if is_node and (id(block) in placed or block.kind == "define"):
            if missing := [base for base in words[2:] if base not in classes]:
                cause = f"inherits from {missing[0]!r}, which is not defined"
                raise block.fault(f"{words[1]!r} {cause}.")
            for base in words[2:]:
                block.fields = classes[base].fields | block.fields
            if block.kind == "define":
                classes[words[1]] = block
            else:
                nodes.append((words[1], block))
        elif _looks_like_node(block):
            raise block.fault(
                f"the block {' '.join(block.head)!r} holds a node, which must start with "
                "'node NAME' and stand directly in the bnet. Look for a stray word or a lost ';'."
            )
    return nodes


def _looks_like_node(block: blocks.Block) -> bool:
    if block.kind == "user" and len(block.head) == 2:  # its fields can have any names
        return False
    return "node" in block.head[:-1] or not _NODE_FIELDS.isdisjoint(block.fields)


def _has_table(node: blocks.Block) -> bool:
    return "probs" in node.fields or "functable" in node.fields


def _is_continuous(node: blocks.Block) -> bool:
    if (discrete := " ".join(node.words("discrete")).upper()) not in ("", "TRUE", "FALSE"):
        raise node.fault(f"discrete must be TRUE or FALSE, not {discrete!r}.")
    return discrete == "FALSE"


def _states(name: str, node: blocks.Block, most: int) -> list[str]:
    # A stray word in either list would be one more state, and its table would pass as a short one.
    levels, commas = node.words("levels"), node.value("states")[0].count(",")
    if levels:
        node.numbers("levels")
    if 0 < commas < len(node.words("states")) - 1:
        raise node.fault(f"the states of {name!r} need a comma between each two.")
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


def _define(draft: Draft, name: str, node: blocks.Block) -> Array:
    """Returns which rows are marked as impossible. They become uniform."""
    parents, line = node.words("parents"), node.line
    if any(word != "0" for word in node.words("delays")):
        raise node.fault(f"{name!r} has time delays; expand the network in Netica first.")
    shape = draft.shape(name, parents, line)
    marked = np.zeros(shape[:-1], dtype=bool)
    if "probs" in node.fields:
        line = node.line_of("probs")
        table, marked = _probabilities(name, node, shape)
    elif "functable" in node.fields:
        line, states = node.line_of("functable"), draft.states[name]
        words = node.words("functable")
        results = [None if word == IMPOSSIBLE else _result(node, states, word) for word in words]
        table = draft.function_table(name, parents, results, line)
        marked = ~table.any(axis=-1)
    elif any(word.strip() for word in node.words("equation")):
        raise node.fault(f"{name!r} has no table; in Netica, convert its equation to one.")
    else:
        table = np.full(shape, 1 / shape[-1])
    draft.define(name, parents, np.where(marked[..., None], 1 / shape[-1], table), line)
    return marked


def _probabilities(name: str, node: blocks.Block, shape: tuple[int, ...]) -> tuple[Array, Array]:
    """The table, and its rows of nothing but marks. A mark beside numbers is a zero."""
    (text, position), line = node.value("probs"), node.line_of("probs")
    values = node.scanner.numbers(text.replace(IMPOSSIBLE, "0".ljust(len(IMPOSSIBLE))), position)
    marks = np.zeros(len(values), dtype=bool)
    if IMPOSSIBLE in text:
        marks = np.array([word == IMPOSSIBLE for word in node.words("probs")])
    short = (*shape[:-1], shape[-1] - 1)  # older files leave out each row's last value
    if values.size == math.prod(short) and not _may_be_full_rows(text, values, shape):
        rest = 1 - values.reshape(short).sum(axis=-1, keepdims=True)
        table = np.append(values.reshape(short), np.where(np.abs(rest) < 1e-12, 0, rest), axis=-1)
        return table, shaped(name, marks, short, line).all(axis=-1) & (shape[-1] > 1)
    return shaped(name, values, shape, line), shaped(name, marks, shape, line).all(axis=-1)


def _may_be_full_rows(text: str, values: Array, shape: tuple[int, ...]) -> bool:
    """Whether too few values could be a table that has lost rows, and not one of short rows."""
    text = re.sub(C_COMMENTS, " ", text, flags=re.DOTALL)
    depths = accumulate(1 if bracket == "(" else -1 for bracket in re.findall("[()]", text))
    rows = [row.replace(",", " ").split() for row in re.findall(r"\(([^()]*)\)", text)]
    if max(depths, default=0) == len(shape):  # each row has its own brackets
        return any(len(row) != shape[-1] - 1 for row in rows)
    if values.size % shape[-1]:
        return False
    totals = values.reshape(-1, shape[-1]).sum(axis=1)
    return bool(np.all((np.abs(totals - 1) < 0.05) | (totals == 0)))  # rounded, or impossible


def _reached(network: Network, marked: dict[str, Array]) -> list[str]:
    """The marked rows whose parents' states have a positive probability after all."""
    if not any(rows.any() for rows in marked.values()):
        return []
    from bayesppl.families.networks.inference.elimination import engine_for

    prior, found = engine_for(network).infer(NetEvidence(), MEMORY_LIMIT), []
    for node, parents in zip(network.nodes, network.dag.parents, strict=True):
        if (rows := marked[node.name]).any():
            with suppress(TooLarge):  # then any of them may occur
                rows = rows & (prior.joint(parents) > 0 if parents else True)
            family = [network.nodes[parent] for parent in parents]
            found += [node.name + row_name(family, row) for row in np.argwhere(rows).tolist()]
    return found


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
