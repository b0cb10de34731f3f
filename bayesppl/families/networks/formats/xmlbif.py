"""XMLBIF 0.3."""

from collections.abc import Iterator
from html import escape

from bayesppl.families.networks.formats import labels
from bayesppl.families.networks.formats.draft import Draft, at_line
from bayesppl.families.networks.formats.xml_elements import Element
from bayesppl.families.networks.network import Network

_PARTS = ("variable", "definition", "probability")


def read(root: Element) -> Network:
    network = root if root.tag == "network" else root.one("network")
    draft, saved = Draft(), {}
    if strays := [x for x in network.children if x.tag not in ("name", "property", *_PARTS)]:
        raise strays[0].fault(f"<{strays[0].tag}> is not part of XMLBIF.")
    root.check_placed(_PARTS, network)
    for variable in network.all("variable"):
        name, kind = variable.one("name").text, variable.attributes.get("type", "nature").lower()
        if kind not in ("nature", "chance", "discrete"):
            raise variable.fault(f"{name!r} is a {kind} node; a Bayes net has chance nodes only.")
        draft.declare(name, [x.text for x in variable.all("outcome", "value")], variable.line)
        for note in variable.all("property"):
            with at_line(note.line):
                if true_labels := labels.saved_labels(note.text):
                    saved[name] = true_labels
    for definition in network.all("definition", "probability"):
        name, table = definition.one("for").text, definition.one("table")
        parents = [given.text for given in definition.all("given")]
        draft.define_flat(name, parents, table.numbers(), table.line)
    return labels.restored(draft.network(), saved)


def write(network: Network) -> Iterator[str]:
    def tag(name: str, text: object) -> str:
        return f"  <{name}>{escape(str(text), quote=False)}</{name}>\n"

    renamed = labels.stand_ins(
        network, lambda x: x and x.isprintable() and x == " ".join(x.split()), numerals=True
    )
    yield '<?xml version="1.0" encoding="UTF-8"?>\n<BIF VERSION="0.3">\n<NETWORK>\n'
    yield "<NAME>unknown</NAME>\n"
    for node, saved in renamed:
        yield '<VARIABLE TYPE="nature">\n' + tag("NAME", node.name)
        yield from (tag("OUTCOME", state) for state in node.states)
        yield tag("PROPERTY", f"{labels.PROPERTY} = {saved}") * bool(saved) + "</VARIABLE>\n"
    for node, _ in renamed:
        yield "<DEFINITION>\n" + tag("FOR", node.name)
        yield from (tag("GIVEN", parent) for parent in node.parents)
        yield tag("TABLE", " ".join(map(str, node.table.ravel().tolist()))) + "</DEFINITION>\n"
    yield "</NETWORK>\n</BIF>\n"
