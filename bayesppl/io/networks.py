"""Network files, by format."""

from pathlib import Path

from bayesppl.core.errors import BayesPPLError
from bayesppl.core.network import Network
from bayesppl.io import bif
from bayesppl.io.files import FilePath, read_bytes


def read(path: FilePath) -> Network:
    try:
        return bif.read(read_bytes(Path(path)).decode("utf-8-sig"))
    except BayesPPLError as error:
        raise type(error)(f"{path}, {error}") from None
