"""XML as a tree that knows its lines. Entities are refused, never expanded."""

from collections.abc import Collection, Iterator
from dataclasses import dataclass, field
from xml.parsers import expat

import numpy as np

from bayesppl.core.errors import BayesPPLError, TooLarge
from bayesppl.core.inputs import Array
from bayesppl.families.networks.formats.scanner import MOST_NESTING, first_non_number


@dataclass(slots=True)
class Element:
    """Tags and attribute names are in lower case, as writers differ on that."""

    tag: str
    attributes: dict[str, str]
    line: int
    children: list["Element"] = field(default_factory=list)
    pieces: list[str] = field(default_factory=list)

    @property
    def text(self) -> str:
        return "".join(self.pieces).strip()

    def fault(self, cause: str) -> BayesPPLError:
        return BayesPPLError(f"line {self.line}: {cause}")

    def all(self, *tags: str) -> list["Element"]:
        return [child for child in self.children if child.tag in tags]

    def one(self, *tags: str) -> "Element":
        if len(found := self.all(*tags)) != 1:
            raise self.fault(f"<{self.tag}> needs one <{tags[0]}>, but has {len(found)}.")
        return found[0]

    def descendants(self) -> Iterator["Element"]:
        for child in self.children:
            yield child
            yield from child.descendants()

    def check_placed(self, tags: Collection[str], home: "Element") -> None:
        """Refuses any of these tags that is not directly in `home`, where it would go unread."""
        placed = set(map(id, home.children))
        if strays := [x for x in self.descendants() if x.tag in tags and id(x) not in placed]:
            raise strays[0].fault(f"<{strays[0].tag}> must stand directly within <{home.tag}>.")

    def attribute(self, name: str) -> str:
        if name not in self.attributes:
            raise self.fault(f"<{self.tag}> has no {name}.")
        return self.attributes[name]

    def numbers(self) -> Array:
        words = self.text.replace(",", " ").split()
        try:
            return np.array(words, dtype=float)
        except ValueError:
            raise self.fault(f"expected a number, but found {first_non_number(words)!r}.") from None


def parse(content: bytes) -> Element:
    parser = expat.ParserCreate()
    parser.buffer_text = True
    path = [Element("", {}, 0)]

    def start(tag: str, attributes: dict[str, str]) -> None:
        if len(path) > MOST_NESTING:
            raise TooLarge(f"line {parser.CurrentLineNumber}: nested over {MOST_NESTING} deep.")
        lowered = {name.lower(): value for name, value in attributes.items()}
        path.append(Element(tag.lower(), lowered, parser.CurrentLineNumber))
        path[-2].children.append(path[-1])

    def refuse_entity(name: str, *_: object) -> None:
        raise BayesPPLError(f"line {parser.CurrentLineNumber}: the entity {name!r} is not allowed.")

    parser.StartElementHandler = start
    parser.EndElementHandler = lambda _: path.pop()
    parser.CharacterDataHandler = lambda text: path[-1].pieces.append(text)
    parser.EntityDeclHandler = parser.SkippedEntityHandler = refuse_entity
    try:
        parser.Parse(content, True)
    except BayesPPLError:
        raise
    except (expat.ExpatError, LookupError, ValueError) as error:
        cause = str(error).split(": line")[0]
        raise BayesPPLError(
            f"line {parser.ErrorLineNumber}: not well-formed XML: {cause}."
        ) from None
    return path[0].children[0]
