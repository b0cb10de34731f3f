"""The UAI competition format. It has no names, so nodes and states are called "0", "1", …"""

import math
import re

from bayesppl.families.networks.dag import MOST_PARENTS
from bayesppl.families.networks.formats.draft import Draft
from bayesppl.families.networks.formats.scanner import Scanner
from bayesppl.families.networks.network import Network


def read(text: str) -> Network:
    scanner, draft = Scanner(text, r"#[^\n]*", ""), Draft()

    def count(what: str, most: int = len(text)) -> int:
        """No count can exceed the file's length, which bounds what is made from it."""
        if not re.fullmatch("[0-9]{1,18}", token := scanner.take()):
            raise scanner.unexpected(token, what)
        if int(token) > most:
            raise scanner.fault(f"{what} is {token}, more than the file could hold.")
        return int(token)

    if scanner.take().upper() != "BAYES":
        raise scanner.fault("a MARKOV network is undirected; only BAYES networks are supported.")
    room = len(text)
    for node in range(count("the number of variables")):
        room -= (states := count("a number of states", room))
        draft.declare(str(node), [str(state) for state in range(states)], scanner.line())
    families = []
    for _ in range(count("the number of tables")):
        if not (size := count("a table's number of variables", MOST_PARENTS + 1)):
            raise scanner.fault("a table has no variables.")
        families.append([str(count("a variable")) for _ in range(size)])
    for *parents, name in families:
        size = count("a table's number of values")
        line = scanner.line()
        shape = draft.shape(name, parents, line)
        if size != math.prod(shape):
            raise scanner.fault(
                f"the table of {name!r} needs {math.prod(shape)} values, not {size}."
            )
        values = scanner.match(re.compile(rf"(?:(?:\s++|#[^\n]*+)*+[^\s#]++){{0,{size}}}+"))
        assert values
        draft.define_flat(name, parents, scanner.numbers(values[0], values.start()), line)
    if extra := scanner.take():
        raise scanner.unexpected(extra, "the end of the file")
    return draft.network()
