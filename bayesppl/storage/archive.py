"""The saved file: a ZIP of a JSON manifest and .npy arrays. docs/saving.md defines it."""

import io
import json
import os
import zipfile
from typing import Any, BinaryIO, NamedTuple

import numpy as np

import bayesppl
from bayesppl.core.errors import BayesPPLError, TooLarge
from bayesppl.core.files import FilePath, replacing
from bayesppl.core.text import size
from bayesppl.storage.codecs import ARRAY_KINDS, decode, encode

State = dict[str, Any]

FORMAT = 1  # of the file and of every model's state
MANIFEST = "manifest.json"
MOST_UNPACKED_BYTES = 2**32  # of a whole file, unpacked
MOST_MANIFEST_BYTES = 2**27
# The first bytes of a pickle, and of one that joblib has packed with zlib, gzip, bz2, xz or lzma.
PICKLE_STARTS = (b"\x80", b"\x78", b"\x1f\x8b", b"BZh", b"\xfd7zXZ", b"\x5d\x00")


class Contents(NamedTuple):
    """What a file holds."""

    manifest: dict[str, Any]  # as JSON, with the state encoded
    arrays: list[np.ndarray]  # in the order of their numbers

    @classmethod
    def of(cls, model: str, state: State) -> "Contents":
        """From a model's exported name and its state."""
        arrays: list[np.ndarray] = []
        encoded = {key: encode(value, arrays) for key, value in state.items()}
        about = {"format": FORMAT, "model": model, "bayesppl": bayesppl.__version__}
        return cls(about | {"state": encoded}, arrays)

    def state(self) -> State:
        """The state, decoded."""
        arrays = dict(enumerate(self.arrays))
        return {key: decode(value, arrays) for key, value in self.manifest["state"].items()}


def check_format(version: object, writer: str = "a later release") -> None:
    """Refuse a version of the format that this release does not know."""
    if type(version) is not int or version < 1:
        raise BayesPPLError(f"its format is {version!r}, which is no version")
    if version > FORMAT:
        raise BayesPPLError(
            f"it is in format {version}, from {writer}, but this release reads formats up to "
            f"{FORMAT}. Upgrade bayesppl"
        )


def _check_sizes(manifest: int, total: int, lead: str = "") -> None:
    for what, n_bytes, most in (
        ("its labels and settings take", manifest, MOST_MANIFEST_BYTES),
        ("unpacked, it takes", total, MOST_UNPACKED_BYTES),
    ):
        if n_bytes > most:
            raise TooLarge(f"{lead}{what} {size(n_bytes)}; the limit is {size(most)}.")


def write(path: FilePath, contents: Contents) -> None:
    """The members carry no date, so one model always gives the same bytes."""
    manifest = json.dumps(contents.manifest, ensure_ascii=False).encode(errors="surrogatepass")
    total = len(manifest) + sum(array.nbytes + 1024 for array in contents.arrays)  # with headers
    _check_sizes(len(manifest), total, f"Cannot save {path}: ")
    with (
        replacing(path) as draft,
        zipfile.ZipFile(draft, "w", zipfile.ZIP_DEFLATED, compresslevel=1) as archive,
    ):
        with archive.open(MANIFEST, "w") as member:
            member.write(manifest)
        for number, array in enumerate(contents.arrays):
            with archive.open(f"{number}.npy", "w", force_zip64=array.nbytes > 2**30) as member:
                np.lib.format.write_array(member, array, version=(1, 0), allow_pickle=False)


def read(path: FilePath) -> Contents:
    """A file's members. The caller words the errors of the libraries that read them."""
    with open(os.path.expanduser(path), "rb") as file, _as_archive(file) as archive:
        names = archive.namelist()
        if MANIFEST not in names:
            raise BayesPPLError(f"it is a ZIP file with no {MANIFEST}, so not a saved model")
        total = sum(member.file_size for member in archive.infolist())
        _check_sizes(archive.getinfo(MANIFEST).file_size, total)
        fields = json.loads(_content(archive, MANIFEST))
        check_format(fields["format"], f"bayesppl {fields.get('bayesppl')}")
        arrays = [_array(_content(archive, f"{n}.npy")) for n in range(len(names) - 1)]
    return Contents(fields, arrays)


def _as_archive(file: BinaryIO) -> zipfile.ZipFile:
    start = file.read(8)
    if start.startswith(b"PK"):
        return zipfile.ZipFile(file)
    advice = "A net in BIF or another such format opens with read_network"
    if start.startswith(PICKLE_STARTS):
        advice = f"A pickle or joblib file that you trust opens with upgrade_pickle. {advice}"
    raise BayesPPLError(f"it is not a file that save wrote. {advice}" if start else "it is empty")


def _content(archive: zipfile.ZipFile, name: str) -> bytes:
    """A member, with its checksum verified. No more is unpacked than it declares."""
    member = archive.getinfo(name)
    if member.compress_type not in (zipfile.ZIP_STORED, zipfile.ZIP_DEFLATED):
        raise BayesPPLError(f"{name} is packed by a method other than deflate")
    with archive.open(member) as file:
        return file.read(member.file_size + 1)


def _array(content: bytes) -> np.ndarray:
    """Unlike `np.load`, this takes memory for the bytes there are, whatever the header says."""
    stream = io.BytesIO(content)
    np.lib.format.read_magic(stream)
    shape, by_column, dtype = np.lib.format.read_array_header_1_0(stream)
    if dtype.kind not in ARRAY_KINDS:
        raise BayesPPLError(f"it holds an array of the dtype {dtype}, which the format lacks")
    flat = np.frombuffer(content, dtype, offset=stream.tell())
    return flat.reshape(shape, order="F" if by_column else "C").copy(order="K")
