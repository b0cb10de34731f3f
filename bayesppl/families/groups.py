"""Scalars, arrays, Series and dicts, lined up as one set of groups."""

from collections.abc import Hashable, Mapping, Sequence
from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from bayesppl.core.errors import BayesPPLError
from bayesppl.core.inputs import Array, Coords, as_finite, as_numbers, as_positive, frozen
from bayesppl.core.text import listing
from bayesppl.presentation.numbers import number
from bayesppl.tables.group_labels import check_spelling, check_totals, says_total, summands

Labels = tuple[Hashable, ...]
_PRIOR = "the prior's"


def check_groups(
    labels: Labels, name: str, counts: Sequence[Array], known: Labels = (), keep_case: bool = False
) -> None:
    """Refuses one group under two spellings, or a total of the `counts`. The `known` pass."""
    if labels == known or not any(isinstance(label, str | tuple) for label in (*labels, *known)):
        return
    depth = min(len(x) if isinstance(x, tuple) else 1 for x in (*labels, *known))
    for level in range(depth):
        own, old = ([x[level] if isinstance(x, tuple) else x for x in xs] for xs in (labels, known))
        check_spelling(own, name, old, keep_case)
        if len(counts):
            table = np.column_stack(counts)
            if depth == 1 and "total" in "".join(map(str, own)).casefold():
                smaller = (table < table.max(axis=0)).any(axis=1)  # no total is below a part
                old += [x for x, small in zip(own, smaller, strict=True) if small and says_total(x)]
            check_totals(own, name, summands(table), old)


def labels_of(values: Any, name: str) -> Labels | None:
    """The labels of a dict or a Series, or the columns of a frame; None for anything else."""
    if not hasattr(values, "keys"):
        return None
    labels = tuple(x.item() if isinstance(x, np.generic) else x for x in values.keys())  # noqa: SIM118
    if len(set(map(str, labels))) < len(labels):
        texts, counts = np.unique([str(label) for label in labels], return_counts=True)
        raise BayesPPLError(f"{name} has the label {str(texts[counts.argmax()])!r} more than once.")
    return labels


def align(
    inputs: Mapping[str, Any], groups: Any = None, known: Labels = ()
) -> tuple[list[Array], Coords]:
    """The inputs in one shape. Labelled ones are matched by label, never by position.

    Labels are checked for slips, except the `known` ones, which a model already holds.
    """
    labelled = {name: labels_of(values, name) for name, values in inputs.items()}
    labels = next((found for found in labelled.values() if found is not None), None)
    if groups is not None:
        labels = labels_of(dict.fromkeys(groups), "groups")
        if len(labels or ()) != len(groups):
            raise BayesPPLError(f"groups names a group more than once: {listing(groups)}.")
    arrays = {}
    for name, values in inputs.items():
        array = as_numbers(list(values.values()) if isinstance(values, Mapping) else values, name)
        if (own := labelled[name]) is not None and labels is not None and own != labels:
            if set(own) != set(labels):
                odd = listing(map(repr, set(own) ^ set(labels)))
                raise BayesPPLError(f"{name} does not have the same groups as the rest: {odd}.")
            array = array[positions(labels, own)]
        arrays[name] = array
    shapes = {name: x.shape for name, x in arrays.items() if x.ndim}
    if labels is not None:
        shapes["the groups"] = (len(labels),)
    if len(set(shapes.values())) > 1:
        found = listing(f"{name} {shape}" for name, shape in shapes.items())
        raise BayesPPLError(f"The shapes differ: {found}. Give one value, or one for each group.")
    shape = next(iter(shapes.values()), ())
    if 0 in shape:
        raise BayesPPLError(f"{next(iter(shapes))} is empty: at least one group is needed.")
    if labels is not None:
        data = [x for name, x in arrays.items() if x.ndim and not name.startswith(_PRIOR)]
        name = "groups" if groups is not None else next(iter(shapes))
        check_groups(labels, name, data or [np.zeros(len(labels))], known)
    coords = {} if labels is None else {"group": labels}
    return [frozen(np.broadcast_to(x, shape)) for x in arrays.values()], coords


def restore(arrays: Mapping[str, ArrayLike], **axes: Labels | None) -> tuple[list[Array], Coords]:
    """Saved arrays of one shape, and the labels of their axes. Nothing is broadcast or respelled."""
    coords = {dim: tuple(labels) for dim, labels in axes.items() if labels is not None}
    restored = [as_numbers(values, name) for name, values in arrays.items()]
    shapes = {array.shape for array in restored}
    if coords:
        shapes.add(tuple(map(len, coords.values())))
    if len(shapes) > 1 or 0 in shapes.pop():
        raise BayesPPLError(f"The shapes of {listing([*arrays, *coords])} differ, or are empty.")
    if any(len(set(labels)) < len(labels) for labels in coords.values()):
        raise BayesPPLError("A label is given more than once.")
    return restored, coords


def positions(labels: Labels, among: Labels) -> list[int]:
    position = {label: i for i, label in enumerate(among)}
    return [position[label] for label in labels]


def unite(old: Coords, old_shape: Any, new: Coords, new_shape: Any) -> tuple[Coords, Any]:
    """The groups after an update, and where among them the new data belongs."""
    if "group" in new and "group" in old:
        labels = tuple(dict.fromkeys(old["group"] + new["group"]))
        return {"group": labels}, positions(new["group"], labels)
    if new:
        raise BayesPPLError("The new data has labelled groups, but the model does not.")
    if old_shape != new_shape:
        raise BayesPPLError(
            f"The new data has shape {new_shape}, but the model has {old_shape}. "
            "Give a value for each group, or label them."
        )
    return old, ...


def widened(values: Array, coords: Coords, fill: Any = 0.0) -> Array:
    """A writable copy, with a row for each group that an update has added."""
    added = len(coords["group"]) - len(values) if "group" in coords else 0
    if not added:
        return np.array(values)
    if fill is None:  # a prior
        if np.any(values != values[0]):
            raise BayesPPLError("The groups have priors of their own, so a new group has none.")
        fill = values[0]
    return np.concatenate([values, np.full((added, *values.shape[1:]), fill)])


def prior_parts(prior: Any, names: tuple[str, ...]) -> dict[str, Any]:
    """The numbers of a prior, from a tuple or from a distribution of the same family."""
    if getattr(prior, "parameters", None) == names:
        values = [getattr(prior, name) for name in prior.parameters]
        if labels := prior.coords.get("group"):
            values = [dict(zip(labels, x, strict=True)) for x in values]
        prior = values
    if not isinstance(prior, tuple | list | np.ndarray) or len(prior) != len(names):
        raise BayesPPLError(f"prior is {prior!r}, but must be ({', '.join(names)}).")
    return {f"{_PRIOR} {name}": x for name, x in zip(names, prior, strict=True)}


def normal_prior(prior: Any) -> tuple[Array, ...]:
    (first, mean), *rest = prior_parts(prior, ("mean", "strength", "shape", "scale")).items()
    return as_finite(mean, first), *(as_positive(x, name) for name, x in rest)


def describe(family: str, *parameters: Array) -> str:
    if any(np.ptp(x) for x in parameters):
        return f"a {family} for each group"
    return f"{family}({', '.join(f'{float(number(x.flat[0])):.10g}' for x in parameters)})"
