"""Opening and saving files."""

import gzip
import os
import uuid
import zlib
from collections.abc import Iterable, Iterator
from contextlib import contextmanager, suppress
from pathlib import Path

from bayesppl.core.errors import BayesPPLError, TooLarge
from bayesppl.core.text import size

FilePath = str | os.PathLike[str]
MOST_FILE_BYTES = 2**29


def cause(error: Exception) -> str:
    """What went wrong, as a clause: with no error number, file name or full stop."""
    if isinstance(error, OSError) and error.strerror:
        return error.strerror
    return str(error).rstrip(".") or type(error).__name__


def read_bytes(path: Path) -> bytes:
    """A file's content, unpacked if its name ends in .gz. The caller adds the name to errors."""
    try:
        with (gzip.open if path.suffix.lower() == ".gz" else open)(path, "rb") as file:
            content = bytearray()
            while len(content) <= MOST_FILE_BYTES and (piece := file.read(2**22)):
                content += piece
    except (OSError, EOFError, zlib.error) as error:
        raise BayesPPLError(f"cannot be read: {cause(error)}.") from None
    if len(content) > MOST_FILE_BYTES:
        raise TooLarge(f"is larger than the limit of {size(MOST_FILE_BYTES)}.")
    return bytes(content)


def real_path(path: FilePath) -> Path:
    """Where a path leads, past `~`, `..` and symbolic links."""
    return Path(os.path.realpath(os.path.expanduser(path)))


def same_file(one: FilePath, other: FilePath) -> bool:
    """Whether or not it exists yet. Hard links to one file are the same file."""
    try:
        return real_path(one).samefile(real_path(other))
    except OSError:
        return real_path(one) == real_path(other)


@contextmanager
def replacing(path: FilePath) -> Iterator[Path]:
    """A file to write beside `path`, swapped in at the end: a failure leaves the old one whole."""
    target = real_path(path)
    draft = target.parent / f".{uuid.uuid4().hex}.tmp"
    try:
        if target.exists() and not target.is_file():
            raise BayesPPLError(f"Cannot write {path}: it is a folder, a pipe or a device.")
        draft.touch(mode=target.stat().st_mode & 0o777 if target.exists() else 0o666)
        yield draft
        draft.replace(target)
    except (OSError, UnicodeError) as error:
        raise BayesPPLError(f"Cannot write {path}: {cause(error)}.") from None
    finally:
        with suppress(OSError):
            draft.unlink()


def write_text(path: FilePath, pieces: Iterable[str]) -> Path:
    """Write UTF-8 text, gzipped if the name ends in .gz."""
    opener = gzip.open if real_path(path).suffix.lower() == ".gz" else open
    with replacing(path) as draft, opener(draft, "wt", encoding="utf-8", newline="\n") as file:
        file.writelines(pieces)
    return Path(path)
