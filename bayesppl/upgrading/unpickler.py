"""An unpickler that gives today's objects for the names of release 0.1.0."""

import gc
import os
import pickle
import pkgutil
import weakref
from collections.abc import MutableMapping
from contextlib import AbstractContextManager, nullcontext, suppress
from io import BufferedReader
from typing import Any, BinaryIO, ClassVar

from joblib.numpy_pickle import NumpyUnpickler
from joblib.numpy_pickle_utils import _validate_fileobject_and_memmap as unpacked

import bayesppl
from bayesppl.core.errors import BayesPPLError
from bayesppl.core.files import FilePath, cause
from bayesppl.storage.state import State, Storable, refusing
from bayesppl.tables.group_labels import labels_as_given
from bayesppl.upgrading import models, results


def upgrade_pickle(path: FilePath | BufferedReader) -> Any:
    """Open a pickle or joblib file written with release 0.1.0. The file is left as it is.

    Like any unpickling, this runs code from the file. Use it only on files that you trust.

    Parameters
    ----------
    path : str, path or binary file
        It may be compressed, and may hold models, estimators and results within anything else,
        such as a dict or a Pipeline. From an open file, each call reads the next pickle.

    Returns
    -------
    object
        What was pickled, made of today's classes. Store it again, with `save` or as a pickle.

    Raises
    ------
    BayesPPLError
        If the file is damaged, or holds something that cannot be rebuilt whole.

    Examples
    --------
    >>> import bayesppl as bp, joblib
    >>> files = joblib.dump({"coin": bp.BetaBinomial(8, 10)}, "models.joblib")
    >>> bp.upgrade_pickle("models.joblib")["coin"].exact()["theta"]
    Beta(9, 3)
    """
    stand_ins = weakref.WeakValueDictionary[int, type[StandIn]]()
    with refusing(f"Cannot upgrade {path}", "it does not unpickle"):
        with _opened(path) as file, labels_as_given():
            if file.peek(2).startswith(b"PK"):
                raise BayesPPLError("it is a ZIP file. What save wrote opens with load")
            with unpacked(file, file.name, None) as (stream, _):
                upgraded = Unpickler(stream, stand_ins).load()
                if file is not path and stream.read(1):
                    raise BayesPPLError(
                        "more follows its first pickle. Pass it open, once for each"
                    )
        # The models have dropped their caches by now, so a stand-in that lives is in the answer.
        gc.collect()
        if left := next(iter(stand_ins.values()), None):
            raise BayesPPLError(f"it holds a {left.__module__}.{left.__name__}, {left.fault}")
    return upgraded


def _opened(path: FilePath | BufferedReader) -> AbstractContextManager[BufferedReader]:
    if isinstance(path, BufferedReader):
        return nullcontext(path)
    return open(os.path.expanduser(path), "rb")


class StandIn:
    """An object of a class that is gone: its attributes, for its owner's conversion to read."""

    fault: ClassVar[str] = "which cannot be rebuilt. Compute it again from its model"

    def __new__(cls, *fields: object) -> "StandIn":
        return super().__new__(cls)

    def __setstate__(self, old: State) -> None:
        vars(self).update(old)
        if rebuild := results.REBUILT.get(type(self).__name__):
            try:
                new: Any = rebuild(self)
            except BayesPPLError as error:  # no matter, if this is in a cache
                type(self).fault = f"which this release refuses: {cause(error)}"
            else:  # in place, since the pickle may refer to it again
                self.__dict__, self.__class__ = vars(new), type(new)


class Unpickler(NumpyUnpickler):
    """joblib's, which reads plain pickles too. It is in Python, so an opcode can be overridden."""

    def __init__(self, stream: BinaryIO, stand_ins: MutableMapping[int, type[StandIn]]) -> None:
        """The class of each stand-in is entered in `stand_ins`."""
        super().__init__("", stream, ensure_native_byte_order=True)
        self.stand_ins = stand_ins

    def find_class(self, module: str, name: str) -> object:
        if not module.startswith("bayesppl."):
            return super().find_class(module, name)
        # Only the classifiers' modules have kept their names and changed their contents.
        if not module.startswith("bayesppl.families.naive_bayes."):
            with suppress(ImportError, AttributeError):
                return super().find_class(module, name)
        if name in results.MOVED:
            return pkgutil.resolve_name(f"bayesppl.{results.MOVED[name]}")
        if name in dir(bayesppl) and name not in results.REBUILT:
            return getattr(bayesppl, name)
        stand_in = type(name, (StandIn,), {"__module__": module})
        self.stand_ins[id(stand_in)] = stand_in
        return stand_in

    def load_build(self) -> None:
        """Give an object its attributes, which are on top of it on the stack."""
        target, attributes = self.stack[-2:]
        if isinstance(target, Storable) and isinstance(attributes, dict):
            return models.upgrade(target, self.stack.pop())
        if type(target).__module__.startswith("bayesppl.") and isinstance(attributes, dict):
            self.stack[-1] = results.attributes(type(target).__name__, attributes)
        super().load_build()

    dispatch = NumpyUnpickler.dispatch | {pickle.BUILD[0]: load_build}
