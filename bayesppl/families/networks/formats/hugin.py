"""Hugin's NET language, as Hugin, SamIam, UnBBayes, bnlearn and aGrUM write it."""

import numpy as np

from bayesppl.families.networks.formats import blocks
from bayesppl.families.networks.formats.draft import Draft, interval_names, shaped
from bayesppl.families.networks.network import Network


def read(text: str) -> Network:
    found, draft = blocks.parse(text, r"%[^\n]*").blocks, Draft()
    if len(found) == 1 and found[0].kind == "class":
        found = found[0].blocks
    for block in found:
        if block.blocks:
            raise block.blocks[0].fault("a block starts inside another: a '}' or ';' is missing.")
        *kind, name = block.head or [""]
        if [word.lower() for word in kind] in (["node"], ["discrete", "node"]):
            draft.declare(name, _states(block), block.line)
        elif block.kind != "potential" and (block.kind != "net" or "states" in block.fields):
            what = " ".join(block.head)
            raise block.fault(f"{what!r} is not a discrete chance node, which a Bayes net needs.")
    for block in (block for block in found if block.kind == "potential"):
        names = [token for token in block.head[1:] if token not in "(),"]
        if not names or names[1:2] not in ([], ["|"]):
            raise block.fault("a potential must be of one node, as in (child | parents).")
        if "data" not in block.fields:
            raise block.fault(
                f"the potential of {names[0]!r} has no data: save it with its tables."
            )
        name, parents, line = names[0], names[2:], block.line_of("data")
        table = shaped(name, block.numbers("data"), draft.shape(name, parents, line), line)
        # The language takes any weights, such as percentages, and Hugin scales them on loading.
        with np.errstate(all="ignore"):
            totals = table.sum(axis=-1, keepdims=True)
            draft.define(name, parents, table / np.where(totals > 0, totals, 1), line)
    return draft.network()


def _states(block: blocks.Block) -> list[str]:
    """Numbered and interval nodes may leave their labels empty."""
    labels, values = block.words("states"), block.words("state_values")
    if len(values) == len(labels) + 1:
        values = interval_names(values)
    if len(values) != len(labels):
        values = [str(position) for position in range(len(labels))]
    return [label or value for label, value in zip(labels, values, strict=True)]
