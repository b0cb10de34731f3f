"""The syntax that Hugin and Netica share: headed blocks of `field = value;` and of more blocks."""

import re
from dataclasses import dataclass, field

from bayesppl.core.errors import BayesPPLError, TooLarge
from bayesppl.core.inputs import Array
from bayesppl.io.scanner import MOST_NESTING, QUOTED, Scanner, unquoted

MARKS = "{}();,=|"


@dataclass
class Block:
    head: list[str]  # the tokens before the brace
    line: int
    scanner: Scanner
    fields: dict[str, tuple[str, int]] = field(default_factory=dict)  # text and position
    blocks: list["Block"] = field(default_factory=list)

    @property
    def kind(self) -> str:
        return self.head[0].lower() if self.head else ""

    def fault(self, cause: str) -> BayesPPLError:
        return BayesPPLError(f"line {self.line}: {cause}")

    def line_of(self, name: str) -> int:
        return self.scanner.line(self.fields[name][1])

    def words(self, name: str) -> list[str]:
        """A field's names or strings, however they are bracketed. Empty if it is missing."""
        inner = Scanner(self.fields.get(name, ("", 0))[0], self.scanner.comments, MARKS)
        return [unquoted(token) for token in iter(inner.take, "") if token not in "(),"]

    def numbers(self, name: str) -> Array:
        return self.scanner.numbers(*self.fields[name])


def parse(text: str, comments: str) -> list[Block]:
    scanner = Scanner(text, comments, MARKS)
    value = re.compile(rf'(?:[^;{{}}"/%]++|{QUOTED}|{comments}|[/%])*+', re.DOTALL)
    path, head = [Block([], 0, scanner)], list[str]()
    while token := scanner.take():
        if token == "{":
            if len(path) > MOST_NESTING:
                raise TooLarge(f"line {scanner.line()}: nested over {MOST_NESTING} deep.")
            path.append(Block(head, scanner.line(), scanner))
            path[-2].blocks.append(path[-1])
        elif token == "=" and len(head) == 1:
            found = scanner.match(value)
            assert found
            path[-1].fields[head[0].lower()] = found[0], found.start()
        elif token in "};=" and (head or token == "=" or (token == "}" and len(path) == 1)):
            raise scanner.unexpected(token, "a field or a block")
        elif token == "}":
            path.pop()
        head = [] if token in "{};=" else [*head, unquoted(token)]
        if len(head) > 200:
            raise scanner.unexpected(token, "a field or a block")
    if head or len(path) > 1:
        raise scanner.unexpected("", "'}'")
    return path[0].blocks
