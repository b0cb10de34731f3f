"""Scalars, arrays, Series and dicts, lined up as one set of groups."""

from collections.abc import Collection, Hashable, Mapping, Sequence
from types import EllipsisType
from typing import TypeAlias

import numpy as np
from numpy.typing import ArrayLike

from bayesppl.core.errors import BayesPPLError
from bayesppl.core.inputs import Array, as_finite, as_numbers, as_positive, frozen, is_keyed
from bayesppl.core.names import Coords
from bayesppl.core.text import listing
from bayesppl.distributions.base import Continuous
from bayesppl.presentation.numbers import number
from bayesppl.tables.group_labels import check_spelling, check_totals, says_total, summands

Labels = tuple[Hashable, ...]
Groups: TypeAlias = Collection[Hashable] | None  # labels for plain arrays
ByGroup: TypeAlias = ArrayLike | Mapping[Hashable, ArrayLike]  # one value, or one for each group
PriorLike: TypeAlias = Sequence[ByGroup] | Continuous  # its parameters, or the distribution


def labels_of(values: object, name: str) -> Labels | None:
    """The labels of a dict or a Series, or the columns of a frame; None for anything else."""
    if not is_keyed(values):
        return None
    labels = tuple(x.item() if isinstance(x, np.generic) else x for x in values.keys())  # noqa: SIM118
    if len(set(map(str, labels))) < len(labels):
        texts, counts = np.unique([str(label) for label in labels], return_counts=True)
        raise BayesPPLError(f"{name} has the label {str(texts[counts.argmax()])!r} more than once.")
    return labels


def numbers_of(values: ByGroup, name: str) -> Array:
    """The values without their labels."""
    return as_numbers(list(values.values()) if isinstance(values, Mapping) else values, name)


def check_groups(
    labels: Labels, name: str, counts: Sequence[Array], known: Labels = (), keep_case: bool = False
) -> None:
    """Refuses one group under two spellings, or a total of the `counts`. The `known` pass."""
    if labels == known or not any(isinstance(label, str | tuple) for label in (*labels, *known)):
        return
    depth = min(len(x) if isinstance(x, tuple) else 1 for x in (*labels, *known))
    for level in range(depth):
        new, old = ([x[level] if isinstance(x, tuple) else x for x in xs] for xs in (labels, known))
        check_spelling(new, name, old, keep_case)
        if counts:
            table = np.column_stack(counts)
            if depth == 1 and "total" in "".join(map(str, new)).casefold():
                smaller = (table < table.max(axis=0)).any(axis=1)  # no total is below a part
                old += [x for x, small in zip(new, smaller, strict=True) if small and says_total(x)]
            check_totals(new, name, summands(table), old)


def align(
    data: Mapping[str, ByGroup],
    groups: Groups = None,
    known: Labels = (),
    prior: Mapping[str, ByGroup] | None = None,
) -> tuple[list[Array], Coords]:
    """The data, then the prior, in one shape. What is labelled is matched by label alone.

    Labels are checked for slips, except the `known` ones, which a model already holds.
    """
    inputs = {**data, **(prior or {})}
    labelled = {name: labels_of(values, name) for name, values in inputs.items()}
    labels = next((given for given in labelled.values() if given is not None), None)
    if groups is not None:
        labels = labels_of(dict.fromkeys(groups), "groups")
        if len(labels or ()) != len(groups):
            raise BayesPPLError(f"groups names a group more than once: {listing(groups)}.")
    arrays = {name: numbers_of(values, name) for name, values in inputs.items()}
    for name, given in labelled.items():
        if given is not None and labels is not None and given != labels:
            if odd := listing(map(repr, set(given) ^ set(labels))):
                raise BayesPPLError(f"{name} does not have the same groups as the rest: {odd}.")
            arrays[name] = arrays[name][positions(labels, given)]
    shapes = {name: array.shape for name, array in arrays.items() if array.ndim}
    if labels is not None:
        shapes["the groups"] = (len(labels),)
    if len(set(shapes.values())) > 1:
        listed = listing(f"{name} {shape}" for name, shape in shapes.items())
        raise BayesPPLError(f"The shapes differ: {listed}. Give one value, or one for each group.")
    first, shape = next(iter(shapes.items()), ("", ()))
    if 0 in shape:
        raise BayesPPLError(f"{first} is empty: at least one group is needed.")
    if labels is not None:
        counts = [arrays[name] for name in data if arrays[name].ndim] or [np.zeros(shape)]
        check_groups(labels, first if groups is None else "groups", counts, known)
    coords = {} if labels is None else {"group": labels}
    return [frozen(np.broadcast_to(array, shape)) for array in arrays.values()], coords


def restore(saved: Mapping[str, ArrayLike], **axes: Labels | None) -> tuple[list[Array], Coords]:
    """Saved arrays of one shape, and the labels of their axes. Nothing is broadcast."""
    coords = {dim: tuple(labels) for dim, labels in axes.items() if labels is not None}
    arrays = [as_numbers(values, name) for name, values in saved.items()]
    shapes = {array.shape for array in arrays}
    if coords:
        shapes.add(tuple(map(len, coords.values())))
    if len(shapes) > 1 or 0 in shapes.pop():
        raise BayesPPLError(f"The shapes of {listing([*saved, *coords])} differ, or are empty.")
    if any(len(set(labels)) < len(labels) for labels in coords.values()):
        raise BayesPPLError("A label is given more than once.")
    return arrays, coords


def positions(labels: Labels, among: Labels) -> list[int]:
    position = {label: i for i, label in enumerate(among)}
    return [position[label] for label in labels]


def unite(
    old: Coords, old_shape: tuple[int, ...], new: Coords, new_shape: tuple[int, ...]
) -> tuple[Coords, list[int] | EllipsisType]:
    """The coordinates after an update, and the groups among them where the new data belongs."""
    if "group" in new and "group" in old:
        labels = tuple(dict.fromkeys(old["group"] + new["group"]))
        return {**old, "group": labels}, positions(new["group"], labels)
    if "group" in new:
        raise BayesPPLError("The new data has labelled groups, but the model does not.")
    if old_shape != new_shape:
        raise BayesPPLError(
            f"The new data has shape {new_shape}, but the model has {old_shape}. "
            "Give a value for each group, or label them."
        )
    return old, ...


def widened(values: Array, coords: Coords, fill: float = 0.0) -> Array:
    """A writable copy, with a row of `fill` for each group that an update has added."""
    if "group" not in coords:
        return np.array(values)
    added = len(coords["group"]) - len(values)
    return np.concatenate([values, np.full((added, *values.shape[1:]), fill)])


def prior_parts(prior: PriorLike, names: tuple[str, ...]) -> dict[str, ByGroup]:
    """The parameters of a prior, each under the name that an error gives it."""
    if isinstance(prior, Continuous) and prior.parameters == names:
        values, labels = [getattr(prior, name) for name in names], prior.coords.get("group")
        prior = [dict(zip(labels, x, strict=True)) for x in values] if labels else values
    if not isinstance(prior, tuple | list | np.ndarray) or len(prior) != len(names):
        raise BayesPPLError(f"prior is {prior!r}, but must be ({', '.join(names)}).")
    return {f"the prior's {name}": part for name, part in zip(names, prior, strict=True)}


def normal_prior(prior: PriorLike) -> tuple[Array, ...]:
    """The (mean, strength, shape, scale) of a Normal-Inverse-Gamma prior, checked."""
    (first, mean), *rest = prior_parts(prior, ("mean", "strength", "shape", "scale")).items()
    return as_finite(mean, first), *(as_positive(part, name) for name, part in rest)


def describe(family: str, *parameters: Array) -> str:
    """A prior in words, such as "Beta(1, 1)"."""
    if any(np.ptp(x) for x in parameters):
        return f"a {family} for each group"
    return f"{family}({', '.join(f'{float(number(x.flat[0])):.10g}' for x in parameters)})"
