"""Labels that a format cannot hold, saved so that they come back whole.

Other programs see a plain stand-in. The true label rides in a property, as hexadecimal JSON,
since every reader of these formats accepts that.
"""

import json
import re
from collections.abc import Callable, Hashable, Sequence
from datetime import date, datetime, time, timedelta
from decimal import Decimal
from fractions import Fraction
from typing import Any
from zoneinfo import ZoneInfo

import numpy as np

from bayesppl.core.errors import BayesPPLError
from bayesppl.families.networks.network import Network
from bayesppl.families.networks.nodes import Node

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
            except TypeError as error:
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
        return list(_hashable(json.loads(bytes.fromhex(found[1]), object_hook=_untagged)))
    except (ValueError, TypeError, LookupError, ArithmeticError, RecursionError):
        raise BayesPPLError(f"the property {PROPERTY} is damaged.") from None


def _tagged(label: object) -> object:
    """A label of a type that JSON lacks, as `{type: its parts}`."""
    import pandas as pd

    match label:
        case np.number() | np.bool_():
            return label.item()
        case pd.Interval():
            return {"interval": [label.left, label.right, label.closed]}
        case pd.Period():
            return {"period": [label.ordinal, label.freqstr]}
        case datetime():
            zone = getattr(label.tzinfo, "key", None) or getattr(label.tzinfo, "zone", None)
            return {"timestamp": [label.isoformat(), zone]}
        case timedelta():
            return {"timedelta": [pd.Timedelta(label).value]}
        case date() | time():
            return {"date" if isinstance(label, date) else "time": [label.isoformat()]}
        case Decimal() | Fraction():
            return {"decimal" if isinstance(label, Decimal) else "fraction": [str(label)]}
        case bytes():
            return {"bytes": [label.hex()]}
    raise TypeError(f"give the state {label!r} a label that is text, a number, a date or a bin")


def _untagged(tagged: dict[str, Any]) -> object:
    import pandas as pd

    ((kind, parts),) = tagged.items()
    makers: dict[str, Callable[..., object]] = {
        "interval": pd.Interval,
        "period": lambda ordinal, freq: pd.Period(ordinal=ordinal, freq=freq),
        "timestamp": lambda text, zone: pd.Timestamp(text, tz=zone and ZoneInfo(zone)),
        "timedelta": pd.Timedelta,
        "date": date.fromisoformat,
        "time": time.fromisoformat,
        "decimal": Decimal,
        "fraction": Fraction,
        "bytes": bytes.fromhex,
    }
    return makers[kind](*parts)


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
