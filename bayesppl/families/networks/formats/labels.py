"""Labels that a format cannot hold, saved so that they come back whole.

Other programs see a plain stand-in. The true label rides in a property, as hexadecimal JSON,
since every reader of these formats accepts that.
"""

import json
import re
from collections.abc import Callable, Hashable, Sequence
from typing import Any

import numpy as np

from bayesppl.core.errors import BayesPPLError
from bayesppl.families.networks.network import Network
from bayesppl.families.networks.nodes import Node
from bayesppl.storage.codecs import Json, decode, encode

PROPERTY = "bayesppl_labels"
Saved = dict[str, list[Any]]  # by a node's stand-in: its true name, then its true states
_SAVED = re.compile(rf'{PROPERTY}[\s="]+x([0-9a-f]+)')


def stand_ins(
    network: Network, fits: Callable[[str], object], numerals: bool
) -> list[tuple[Node, str]]:
    """Each node under names that fit, with the value of the property if it needs one.

    `numerals` says whether a node, like a state, may be called by a number.
    """
    names = [node.name for node in network.nodes]
    names = _fitting(names, lambda text: fits(text) and (numerals or not text.isdigit()))
    renamed = []
    for name, node, parents in zip(names, network.nodes, network.dag.parents, strict=True):
        plain = Node(name, _fitting(node.states, fits), [names[p] for p in parents], node.table)
        saved = ""
        if (plain.name, plain.states) != (node.name, node.states):
            try:
                saved = "x" + json.dumps([node.name, *node.states], default=_tagged).encode().hex()
            except (TypeError, BayesPPLError) as error:
                raise node.fault(f"its states cannot be saved: {error}") from None
        renamed.append((plain, saved))
    return renamed


def _fitting(labels: Sequence[Hashable], fits: Callable[[str], object]) -> list[str]:
    kept = {label for label in labels if isinstance(label, str) and fits(label)}
    taken = set(kept)
    result: list[str] = []
    for label in labels:
        text = str(label)
        if label not in kept:
            if not fits(text):
                text = re.sub(r"[^A-Za-z0-9_]", "_", text)
            while text in taken or not fits(text):  # in capitals, it holds no keyword
                text = f"s{len(result)}_{text.upper()}"
            taken.add(text)
        result.append(text)
    return result


def saved_labels(text: str) -> list[Any] | None:
    """A node's true name and states, if this property holds them."""
    if not (found := _SAVED.search(text)):
        return None
    try:
        return list(_hashable(decode(json.loads(bytes.fromhex(found[1])), {})))
    except (ValueError, TypeError, LookupError, ArithmeticError, RecursionError):
        raise BayesPPLError(f"the property {PROPERTY} is damaged.") from None


def _tagged(label: object) -> Json:
    """A label of a type that JSON lacks, as a saved model holds it."""
    return label.item() if isinstance(label, np.number | np.bool_) else encode(label, [])


def _hashable(value: Any) -> Any:
    value = tuple(map(_hashable, value)) if isinstance(value, list) else value
    hash(value)
    return value


def restored(network: Network, saved: Saved) -> Network:
    if not saved:
        return network
    labels = {
        node.name: saved.get(node.name) or [node.name, *node.states] for node in network.nodes
    }
    return Network.of(
        Node(name, states, [labels[parent][0] for parent in node.parents], node.table)
        for node, (name, *states) in zip(network.nodes, labels.values(), strict=True)
    )
