"""GeNIe's XDSL: tables, deterministic nodes and noisy-max nodes."""

import numpy as np

from bayesppl.families.networks.formats.draft import Draft, shaped
from bayesppl.families.networks.formats.xml_elements import Element
from bayesppl.families.networks.network import Network
from bayesppl.families.networks.noisy import NoisyTable

KINDS = ("cpt", "deterministic", "noisymax")


def read(root: Element) -> Network:
    if dynamic := root.all("dynamic"):
        raise dynamic[0].fault("a dynamic network must be unrolled in GeNIe first.")
    draft, nodes = Draft(), root.one("nodes").children
    root.check_placed(KINDS, root.one("nodes"))
    if others := [node for node in nodes if node.tag not in KINDS]:
        kinds = " and ".join(dict.fromkeys(node.tag for node in others))
        raise others[0].fault(f"it has {kinds} nodes; only {', '.join(KINDS)} nodes are supported.")
    for node in nodes:
        states = [state.attribute("id") for state in node.all("state")]
        draft.declare(node.attribute("id"), states, node.line)
    for node in nodes:
        name = node.attribute("id")
        parents = [parent for found in node.all("parents") for parent in found.text.split()]
        if node.tag == "cpt":
            table = node.one("probabilities")
            draft.define_flat(name, parents, table.numbers(), table.line)
        elif node.tag == "deterministic":
            results = node.one("resultingstates")
            certain = draft.function_table(name, parents, results.text.split(), results.line)
            draft.define(name, parents, certain, results.line)
        else:
            draft.define(name, parents, _noisy_max(draft, node, parents), node.line)
    return draft.network()


def _noisy_max(draft: Draft, node: Element, parents: list[str]) -> NoisyTable:
    """Each parent's rows come in the order of its `strengths`, and the leak's row comes last."""
    name = node.attribute("id")
    *cards, own = draft.shape(name, parents, node.line)
    rows = iter(shaped(name, node.one("parameters").numbers(), (sum(cards) + 1, own), node.line))
    strengths = np.concatenate([[], *(found.numbers() for found in node.all("strengths"))])
    causes = {}
    for parent, order in zip(parents, np.split(strengths, np.cumsum(cards)[:-1]), strict=False):
        states = draft.states[parent]
        if sorted(order) != list(range(len(states))):
            raise node.fault(f"the strengths of {name!r} do not order the states of {parent!r}.")
        causes[parent] = {states[int(position)]: next(rows) for position in order}
    return NoisyTable(causes, next(rows), binary=False, absent_first=False)
