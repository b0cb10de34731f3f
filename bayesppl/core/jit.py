"""How every kernel is compiled, and when its cached machine code still holds."""

import hashlib
from collections.abc import Callable, Iterator
from contextlib import suppress
from types import CodeType, ModuleType
from typing import Any

import numba
import numpy as np
from numba.core.caching import FunctionCache, IndexDataCacheFile
from numba.extending import is_jitted


def kernel(
    function: Callable[..., Any] | None = None, *, allocates: bool = True, **options: Any
) -> Any:
    """Compile on first use, release the GIL, and keep the machine code on disk if possible.

    A kernel that `allocates` nothing and returns no array need not count references to its arrays,
    which in a small helper costs more than the work. `forceinline` likewise spares the copying of
    named tuples in a call.
    """
    options |= {"_nrt": allocates}

    def compiled(function: Callable[..., Any]) -> Any:
        dispatcher = numba.njit(**{"nogil": True, "error_model": "numpy", **options})(function)
        if is_jitted(dispatcher):  # not under NUMBA_DISABLE_JIT
            with suppress(RuntimeError):  # a read-only install, and no home to write to either
                dispatcher._cache = _Cache(dispatcher)  # noqa: SLF001
        return dispatcher

    return compiled(function) if function else compiled


def for_fixed_types(dispatcher: Any) -> Callable[..., Any]:
    """The kernel, for a caller that always passes the same types.

    It skips Numba's look at them, which for named tuples takes longer than a small net's answer.
    """
    if not is_jitted(dispatcher):
        return dispatcher
    entry = None

    def call(*arguments: object) -> object:
        nonlocal entry
        entry = entry or dispatcher.compile(tuple(map(numba.typeof, arguments)))
        return entry(*arguments)

    return call


class _Cache(FunctionCache):
    """Numba watches only a kernel's own file, yet compiles in what it takes from others."""

    def __init__(self, dispatcher: Any) -> None:
        super().__init__(dispatcher.py_func)
        self._dispatcher = dispatcher
        stamp = self._impl.locator.get_source_stamp()
        self._cache_file = _LabelledFiles(self.cache_path, self._impl.filename_base, stamp)

    def _index_key(self, sig: object, codegen: object) -> tuple[object, ...]:
        text = repr(list(_ingredients(self._dispatcher, (), set())))
        return *super()._index_key(sig, codegen), hashlib.sha256(text.encode()).hexdigest()


class _LabelledFiles(IndexDataCacheFile):
    """Machine code that says what it was compiled for, since Numba's index can be wrong.

    Numba numbers its files without a lock. Two processes can give one number to two signatures,
    and from then on one of them would run code that reads its integers as floats.
    """

    def save(self, key: object, data: object) -> None:
        super().save(key, ((key, self._source_stamp, self._version), data))

    def load(self, key: object) -> object:
        entry = super().load(key)
        return entry[1] if entry and entry[0] == (key, self._source_stamp, self._version) else None


def _ingredients(value: Any, names: tuple[str, ...], seen: set[object]) -> Iterator[object]:
    """The code, options and constants that `value` leads to, alike in every process.

    They are read from memory, since the files may have changed after they were imported.
    `names` are those that the enclosing kernel looks up, in its globals or in a module.
    """
    parts: list[object] = []
    if is_jitted(value) or isinstance(value, ModuleType):
        yield value.__name__
        scope = vars(value)
        if is_jitted(value):
            function = value.py_func
            names, scope = _names(function.__code__), function.__globals__
            cells = tuple(cell.cell_contents for cell in function.__closure__ or ())
            parts = [value.targetoptions, function.__code__, function.__defaults__, cells]
        if (value, names) in seen:
            return
        seen.add((value, names))
        parts += [scope[name] for name in names if name in scope]
    elif isinstance(value, CodeType):
        parts = [value.co_code, value.co_names, value.co_consts]
    elif isinstance(value, tuple):
        yield len(value), getattr(value, "_fields", ())
        parts = list(value)
    elif isinstance(value, dict):
        parts += sorted(value.items())
    elif isinstance(value, set | frozenset):
        yield sorted(map(repr, value))
    elif isinstance(value, np.ndarray):
        yield value.dtype, value.shape, value.tobytes()
    else:
        yield getattr(value, "__name__", value), getattr(value, "_fields", ())
    for part in parts:
        yield from _ingredients(part, names, seen)


def _names(code: CodeType) -> tuple[str, ...]:
    inner = (_names(x) for x in code.co_consts if isinstance(x, CodeType))
    return sum(inner, code.co_names)
