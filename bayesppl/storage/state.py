"""A model's state as plain data, which is all that a saved file or a pickle holds."""

from collections.abc import Iterator
from contextlib import contextmanager
from functools import cached_property, partial
from pathlib import Path
from typing import Any

import bayesppl
from bayesppl.core.errors import BayesPPLError, TooLarge
from bayesppl.core.files import FilePath, cause
from bayesppl.storage import archive
from bayesppl.storage.archive import FORMAT, Contents, State


class Storable:
    """A model that is saved, pickled and copied through its state.

    A family overrides `__getstate__`, to give plain data under keys that last, and `__setstate__`,
    to check such data and take it on. Exporting the class from `bayesppl` is all the registration.
    An estimator that has no counts yet says so by None under the key "fitted".
    """

    def __getstate__(self) -> State:
        return dict(vars(self))

    def __setstate__(self, state: State) -> None:
        vars(self).update(state)

    def save(self, path: FilePath) -> Path:
        """Write the model to a file that `bp.load` opens, in this release and in later ones.

        Parameters
        ----------
        path : str or path
            By custom it ends in .bp. A file that is there is replaced, unless the write fails.

        Returns
        -------
        Path
            The file written.

        Raises
        ------
        BayesPPLError
            For what only pickle can hold: a label of your own type, a tokenizer function, a
            subclass, or an estimator that is not fitted.
        """
        name, state = type(self).__name__, self.__getstate__()
        with refusing(f"Cannot save {path}", "it would not load again", " Pickle can hold it."):
            if _exported(name) is not type(self):
                raise BayesPPLError(f"the class {name} is not one of bayesppl's own")
            if state.get("fitted", True) is None:
                raise BayesPPLError(f"this {name} is not fitted")
            contents = Contents.of(name, state)
            _rebuilt(name, FORMAT, contents.state())
        archive.write(path, contents)
        return Path(path)

    def __reduce__(self) -> tuple[object, ...]:
        cls, state = type(self), self.__getstate__()
        if _exported(cls.__name__) is cls:
            return restore, (cls.__name__, FORMAT, state)
        # A subclass's own attributes are those that the state does not bring back, caches apart.
        ours = vars(fill(object.__new__(cls), FORMAT, state))
        held = object.__getstate__(self)  # a pair, if it has slots too
        attributes = {
            name: value
            for name, value in (vars(self) | (held[1] if isinstance(held, tuple) else {})).items()
            if name not in ours and not isinstance(getattr(cls, name, None), cached_property)
        }
        return restore, (cls, FORMAT), (state, attributes)


def restore(model: str | type[Storable], version: int, state: State | None = None) -> Storable:
    """The model in a pickle. Pickles call this by name, so its arguments must stay as they are.

    A user's subclass comes as the class, and with no state. That follows with the instance's own
    attributes, through `__setstate__`, since they may refer to the instance.
    """
    with refusing("Cannot unpickle a model"):
        archive.check_format(version)
        if isinstance(model, str):
            return _rebuilt(model, version, state or {})
    bare = object.__new__(model)
    vars(bare)["__setstate__"] = partial(_fill_subclass, bare, version)
    return bare


def load(path: FilePath) -> Any:
    """Open a model or a fitted estimator that `save` wrote. No code from the file is run.

    Parameters
    ----------
    path : str or path
        The saved file. For a pickle from release 0.1.0, see `upgrade_pickle`.

    Returns
    -------
    model
        Of the class that was saved, with the same answers.

    Raises
    ------
    BayesPPLError
        If the file is damaged, of another kind, in a newer format, or past a limit: 4 GiB
        unpacked, 128 MiB of labels and settings, or values nested 64 deep.

    Examples
    --------
    >>> import bayesppl as bp
    >>> path = bp.BetaBinomial(8, 10).save("coin.bp")
    >>> bp.load("coin.bp").update(1, 5).exact()["theta"]
    Beta(10, 7)
    """
    with refusing(f"Cannot load {path}"):
        contents = archive.read(path)
        return _rebuilt(contents.manifest["model"], contents.manifest["format"], contents.state())


@contextmanager
def refusing(action: str, fault: str = "it is damaged", advice: str = "") -> Iterator[None]:
    """Any failure as one of our errors. Bad bytes can make a library raise almost anything."""
    try:
        yield
    except (BayesPPLError, FileNotFoundError, IsADirectoryError, PermissionError) as error:
        kind = TooLarge if isinstance(error, TooLarge) else BayesPPLError
        raise kind(f"{action}: {cause(error)}.{advice}") from None
    except Exception as error:
        detail = f"{type(error).__name__}: {cause(error):.200}"
        raise BayesPPLError(f"{action}: {fault} ({detail}).{advice}") from error


def _exported(name: str) -> type[Storable] | None:
    found = getattr(bayesppl, name) if name in dir(bayesppl) else None
    return found if isinstance(found, type) and issubclass(found, Storable) else None


def _rebuilt(name: str, version: int, state: State) -> Storable:
    if (cls := _exported(name)) is None:
        raise BayesPPLError(f"it holds a {name!r}, which is no model of this release")
    return fill(object.__new__(cls), version, state)


def fill(bare: Storable, version: int, state: State) -> Storable:
    """Every state passes here with its version, so a new format converts the older ones here."""
    bare.__setstate__(state)
    return bare


def _fill_subclass(bare: Storable, version: int, saved: tuple[State, State]) -> None:
    state, attributes = saved
    del vars(bare)["__setstate__"]
    fill(bare, version, state)
    for name, value in attributes.items():
        object.__setattr__(bare, name, value)
