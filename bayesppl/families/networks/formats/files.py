"""Network files. The content tells the format, since tools disagree on the endings."""

import re
from io import BytesIO, TextIOWrapper
from pathlib import Path

from bayesppl.core.errors import BayesPPLError, TooLarge
from bayesppl.core.files import FilePath, read_bytes, write_text
from bayesppl.core.inputs import as_path
from bayesppl.families.networks.formats import bif, hugin, netica, uai, xdsl, xml_elements, xmlbif
from bayesppl.families.networks.formats.scanner import C_COMMENTS
from bayesppl.families.networks.network import Network

_FIRST_WORD = re.compile(rf"(?:\s++|[%#][^\n]*+|{C_COMMENTS})*+(<|\w*)", re.DOTALL)
_TEXT_READERS = {
    **dict.fromkeys(("network", "variable", "probability"), bif.read),
    **dict.fromkeys(("net", "class", "node", "discrete", "continuous"), hugin.read),
    **dict.fromkeys(("bayes", "markov"), uai.read),
    "bnet": netica.read,
}
_XML_READERS = {"bif": xmlbif.read, "network": xmlbif.read, "smile": xdsl.read}
_WRITERS = {".bif": bif.write, **dict.fromkeys((".xml", ".xmlbif", ".bifxml"), xmlbif.write)}
_FORMATS = "BIF, XMLBIF, Hugin NET, GeNIe XDSL, UAI or Netica DNE"


def read(path: FilePath) -> Network:
    file = as_path(path).expanduser()
    try:
        return parse(read_bytes(file))
    except BayesPPLError as error:
        kind = TooLarge if isinstance(error, TooLarge) else BayesPPLError
        raise kind(f"{path}: {error}") from None


def parse(content: bytes) -> Network:
    # Bytes that are not UTF-8 do no harm in a comment; in a label, `Draft` refuses them.
    text = TextIOWrapper(BytesIO(content), "utf-8-sig", "surrogateescape", newline=None).read()
    first = _FIRST_WORD.match(text)
    assert first
    if first[1] == "<":
        root = xml_elements.parse(content.lstrip())
        if root.tag not in _XML_READERS:
            raise root.fault(f"XML that starts with <{root.tag}> is neither XMLBIF nor XDSL.")
        return _XML_READERS[root.tag](root)
    if first[1].lower() not in _TEXT_READERS:
        line = text.count("\n", 0, first.start(1)) + 1
        start = text[first.start(1) :][:20]
        raise BayesPPLError(f"line {line}: {start!r} does not start {_FORMATS}, in UTF-8.")
    return _TEXT_READERS[first[1].lower()](text)


def write(network: Network, path: FilePath) -> Path:
    ending = Path(as_path(path).name.lower().removesuffix(".gz")).suffix
    if ending not in _WRITERS:
        raise BayesPPLError(f"Cannot write {path}: its name must end in {', '.join(_WRITERS)}.")
    return write_text(path, _WRITERS[ending](network))
