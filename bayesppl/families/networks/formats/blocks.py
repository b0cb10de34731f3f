"""The syntax that Hugin and Netica share: headed blocks of `field = value;` and of more blocks."""

import re
from collections.abc import Iterator
from dataclasses import dataclass, field

from bayesppl.core.errors import BayesPPLError, TooLarge
from bayesppl.core.inputs import Array
from bayesppl.families.networks.formats.scanner import MOST_NESTING, QUOTED, Scanner, unquoted

MARKS = "{}();,=|"


@dataclass
class Block:
    head: list[str]  # the tokens before the brace
    line: int
    scanner: Scanner
    fields: dict[str, tuple[str, int]] = field(default_factory=dict)  # text and position
    blocks: list["Block"] = field(default_factory=list)
    repeated: set[str] = field(default_factory=set)  # the fields given twice, with two values

    @property
    def kind(self) -> str:
        return self.head[0].lower() if self.head else ""

    def fault(self, cause: str) -> BayesPPLError:
        return BayesPPLError(f"line {self.line}: {cause}")

    def line_of(self, name: str) -> int:
        return self.scanner.line(self.fields[name][1])

    def descendants(self) -> Iterator["Block"]:
        for block in self.blocks:
            yield block
            yield from block.descendants()

    def value(self, name: str) -> tuple[str, int]:
        """A field's text and position. Empty if it is missing."""
        if name in self.repeated:
            raise self.scanner.fault(f"{name} is given twice.", self.fields[name][1])
        text, position = self.fields.get(name, ("", 0))
        bare = re.sub(f"{QUOTED}|{self.scanner.comments}", "", text, flags=re.DOTALL)
        if bare.count("(") != bare.count(")"):
            cause = f"the parentheses of {name} do not balance. Look for a lost line."
            raise self.scanner.fault(cause, position)
        return text, position

    def words(self, name: str) -> list[str]:
        """A field's names or strings, however they are bracketed. Empty if it is missing."""
        inner = Scanner(self.value(name)[0], self.scanner.comments, MARKS)
        return [unquoted(token) for token in iter(inner.take, "") if token not in "(),"]

    def numbers(self, name: str) -> Array:
        return self.scanner.numbers(*self.value(name))


def parse(text: str, comments: str) -> Block:
    """The whole file, as a block with no head."""
    scanner = Scanner(text, comments, MARKS)
    # A value stops at a lone "=", so that a lost semicolon cannot swallow the next field.
    value = re.compile(rf'(?:[^;{{}}"/%<>!=]++|{QUOTED}|{comments}|[<>!=]=|[/%<>!])*+', re.DOTALL)
    path, head = [Block([], 1, scanner)], list[str]()
    while token := scanner.take():
        if token == "{":
            if len(path) > MOST_NESTING:
                raise TooLarge(f"line {scanner.line()}: nested over {MOST_NESTING} deep.")
            path.append(Block(head, scanner.line(), scanner))
            path[-2].blocks.append(path[-1])
        elif token == "=" and len(head) == 1:
            found = scanner.match(value)
            assert found
            name, fields = head[0].lower(), path[-1].fields
            if name in fields and fields[name][0].split() != found[0].split():
                path[-1].repeated.add(name)
            fields[name] = found[0], found.start()
            if scanner.accept("="):
                raise scanner.fault(f"a ';' is missing after the value of {head[0]}.")
        elif token in "};=" and (head or token == "=" or (token == "}" and len(path) == 1)):
            raise scanner.unexpected(token, "a field or a block")
        elif token == "}":
            path.pop()
        head = [] if token in "{};=" else [*head, unquoted(token)]
        if len(head) > 200:
            raise scanner.unexpected(token, "a field or a block")
    if head or len(path) > 1:
        raise scanner.unexpected("", "'}'")
    return path[0]
