"""A damaged, foreign, newer or oversized file is refused, and never gives a wrong answer."""

import gzip
import io
import json
import pickle
import struct
import tracemalloc
import zipfile
from contextlib import suppress

import numpy as np
import pytest

import bayesppl as bp
from bayesppl.storage import archive, restore
from tests.storage.support import answers, same
from tests.test_contract import MODELS, OBSERVATIONS

COIN = bp.BetaBinomial(8, 10)


@pytest.fixture
def path(tmp_path):
    return COIN.save(tmp_path / "coin.bp")


def rewrite(path, changed, method=zipfile.ZIP_DEFLATED):
    with zipfile.ZipFile(path) as file:
        members = {name: file.read(name) for name in file.namelist()} | changed
    with zipfile.ZipFile(path, "w", method) as file:
        for name, content in members.items():
            file.writestr(name, content)


def rewrite_manifest(path, **fields):
    rewrite(path, {"manifest.json": json.dumps(archive.read(path).manifest | fields)})


def refused(path, cause, kind=bp.BayesPPLError):
    """With next to no memory taken."""
    tracemalloc.start()
    try:
        with pytest.raises(kind, match=f"Cannot load .*{path.name}: .*{cause}"):
            bp.load(path)
        assert tracemalloc.get_traced_memory()[1] < 2**22
    finally:
        tracemalloc.stop()


def test_damage_at_any_byte_is_refused_or_harmless(path):
    whole, refusals = path.read_bytes(), 0
    for at, byte in enumerate(whole):
        for changed in (byte ^ 1 << at % 8, byte ^ 255):
            path.write_bytes(whole[:at] + bytes([changed]) + whole[at + 1 :])
            try:
                assert same(bp.load(path).__getstate__(), COIN.__getstate__())
            except bp.BayesPPLError as error:
                refusals += path.name in str(error)
    assert refusals > len(whole)


def test_a_file_cut_short_anywhere_is_refused(path):
    whole = path.read_bytes()
    for length in range(len(whole)):
        path.write_bytes(whole[:length])
        with pytest.raises(bp.BayesPPLError, match="Cannot load"):
            bp.load(path)


def damaged(value):
    """Copies of a state, each with one key gone or one array spoilt, and a word on where."""
    if isinstance(value, dict):
        for key, item in value.items():
            yield f"{key} gone", {k: x for k, x in value.items() if k != key}
            if key not in ("parameters", "findings"):  # these are right with any entry gone
                yield from ((f"{key}: {how}", value | {key: x}) for how, x in damaged(item))
    elif isinstance(value, list | tuple):
        for i, item in enumerate(value):
            for how, x in damaged(item):
                yield f"{i}: {how}", type(value)([*value[:i], x, *value[i + 1 :]])
    elif isinstance(value, np.ndarray) and value.size:
        yield "text", "text"
        yield "NaN", np.full(value.shape, np.nan)
        yield "longer", np.concatenate([np.atleast_1d(value)] * 2, axis=-1)
        yield "another axis", np.stack([value] * 5)


@pytest.mark.parametrize("name", MODELS)
def test_damage_to_any_key_of_a_state_is_refused_or_harmless(name):
    model = MODELS[name]()
    expected, wrong = answers(model), []
    for how, state in damaged(model.__getstate__()):
        loaded = None
        with suppress(bp.BayesPPLError):
            loaded = restore(type(model).__name__, 1, state)
        is_more_data = how.endswith("longer") and how.partition(":")[0] in OBSERVATIONS.get(
            name, ()
        )
        if loaded is not None and not is_more_data and not same(answers(loaded), expected):
            wrong.append(how)
    assert wrong == []


def test_impossible_counts_are_refused(path):
    archive.write(path, archive.Contents.of("BetaBinomial", COIN.__getstate__() | {"trials": 7}))
    refused(path, "successes")


@pytest.mark.parametrize(
    ("content", "cause"),
    [
        (b"", "it is empty"),
        (pickle.dumps(COIN), "upgrade_pickle"),
        (gzip.compress(pickle.dumps(COIN), mtime=0), "upgrade_pickle"),
        (b"network unknown {\n}\n", "read_network"),
        (b"PK\x05\x06" + bytes(18), "no manifest.json"),
    ],
    ids=["empty", "pickle", "joblib", "BIF", "ZIP"],
)
def test_a_foreign_file_is_refused(content, cause, path):
    path.write_bytes(content)
    refused(path, cause)


def test_a_path_that_is_no_file_is_refused(tmp_path):
    refused(tmp_path / "none.bp", "No such file")
    refused(tmp_path, "directory")


@pytest.mark.parametrize(
    ("fields", "cause"),
    [
        ({"format": 2, "bayesppl": "9.0", "state": 0}, "format 2, from bayesppl 9.0, .* Upgrade"),
        ({"format": "1"}, "no version"),
        ({"model": "NewFamily"}, "'NewFamily', which is no model"),
        ({"model": "load"}, "'load', which is no model"),
        ({"model": "BayesPPLError"}, "which is no model"),
        ({"model": "__builtins__"}, "which is no model"),
        ({"model": "BayesNet"}, "damaged"),
        ({"state": {"groups": {"eval": ["1"]}}}, "unknown type 'eval'"),
        ({"state": {"groups": {"tuple": "ab"}}}, "not a list"),
        ({"state": {"groups": {"array": [99]}}}, "damaged"),
        ({"state": {"groups": {"numpy.scalar": ["O", {"bytes": ["01" * 8]}]}}}, "damaged"),
        ({"state": {"groups": json.loads("[" * 70 + "]" * 70)}}, "nested more than 64 deep"),
    ],
)
def test_a_manifest_that_is_newer_or_wrong_is_refused(fields, cause, path):
    rewrite_manifest(path, **fields)
    refused(path, cause)


def test_endless_nesting_is_refused(path):
    rewrite(path, {"manifest.json": "[" * 200_000})
    refused(path, "damaged")


def test_an_array_is_never_unpickled(path):
    np.save(content := io.BytesIO(), np.array([None]), allow_pickle=True)
    rewrite(path, {"0.npy": content.getvalue()})
    refused(path, "dtype object")


@pytest.mark.parametrize("dtype", ["<f8", "<U0"])
def test_an_array_whose_header_lies_is_refused(dtype, path):
    header = {"descr": dtype, "fortran_order": False, "shape": (10**9,)}
    np.lib.format.write_array_header_1_0(content := io.BytesIO(), header)
    rewrite(path, {"0.npy": content.getvalue() + bytes(8)})
    refused(path, "damaged")


def declare_size(path, name, n_bytes):
    """The size unpacked stands 22 bytes before the member's name in the ZIP's directory."""
    content = bytearray(path.read_bytes())
    struct.pack_into("<I", content, content.rindex(name.encode()) - 22, n_bytes)
    path.write_bytes(content)


@pytest.mark.parametrize(("name", "limit"), [("manifest.json", "128 MiB"), ("0.npy", "4 GiB")])
def test_a_file_past_a_limit_is_refused(name, limit, path):
    declare_size(path, name, 2**32 - 2)
    refused(path, f"the limit is {limit}", bp.TooLarge)


@pytest.mark.parametrize(
    ("method", "cause"), [(zipfile.ZIP_DEFLATED, "CRC"), (zipfile.ZIP_BZIP2, "other than deflate")]
)
def test_a_member_larger_than_it_declares_is_never_unpacked(method, cause, path):
    rewrite(path, {"0.npy": bytes(2**24)}, method)
    declare_size(path, "0.npy", 100)
    refused(path, cause)


def test_what_could_not_be_loaded_is_not_saved(path, monkeypatch):
    monkeypatch.setattr(archive, "MOST_UNPACKED_BYTES", 10_000)
    with pytest.raises(bp.TooLarge, match=r"Cannot save .*coin.bp: .* the limit is"):
        bp.BetaBinomial(np.ones(1000), 2).save(path)
    assert bp.load(path).successes == 8
