"""A fitted classifier as plain data, and back. `NaiveBayes.__getstate__` lists the keys."""

from collections import Counter

import numpy as np

from bayesppl.core.errors import BayesPPLError, unknown
from bayesppl.core.inputs import Array
from bayesppl.families.naive_bayes.fitted import KINDS, Fitted, Layout
from bayesppl.families.naive_bayes.likelihood import (
    Likelihood,
    Settings,
    check_size,
    pack_labels,
    saved_counts,
    unpack_labels,
)
from bayesppl.storage.state import State


def to_state(fitted: Fitted) -> State:
    layout = fitted.layout
    return {
        "columns": pack_labels(layout.columns),
        "classes": layout.classes.tolist(),
        "class_dtype": layout.classes.dtype.str,
        "class_counts": fitted.class_counts,
        "class_prior": layout.fixed_shares,
        "settings": {k: v for k, v in vars(layout.settings).items() if k != "ordinal"},
        "likelihoods": [
            {"kind": block.kind, "columns": pack_labels(block.columns), **block.to_state()}
            for block in fitted.blocks
        ],
    }


def from_state(state: State, ordinal: bool) -> Fitted:
    columns, classes = unpack_labels(state["columns"]), _classes(state)
    class_counts = saved_counts(state, "class_counts", classes.shape)
    if not class_counts.any():
        raise BayesPPLError("class_counts are all zero.")
    shares = state["class_prior"]
    if shares is not None:
        shares = saved_counts(state, "class_prior", classes.shape)
        if abs(shares.sum() - 1) > 1e-9:
            raise BayesPPLError(f"class_prior sums to {shares.sum():g}, but must sum to 1.")
    groups = tuple((x["kind"], unpack_labels(x["columns"])) for x in state["likelihoods"])
    for kind, names in groups:
        if kind not in KINDS:
            raise unknown("kind", kind, KINDS)
        check_size(len(classes), len(names))
    settings = Settings.of(len(columns), groups, ordinal=ordinal, **state["settings"])
    blocks = tuple(
        KINDS[kind].from_state(saved, Likelihood(names, tuple(classes.tolist()), settings))
        for (kind, names), saved in zip(groups, state["likelihoods"], strict=True)
    )
    if [names for _, names in groups] != [columns]:
        counted = Counter(name for _, names in groups for name in names)
        if counted.total() != len(columns) or counted != Counter(columns):
            raise BayesPPLError("The likelihoods must cover each of the columns once.")
    layout = Layout(columns, isinstance(columns, tuple), groups, classes, settings, shares)
    return Fitted(layout, class_counts, blocks)


def _classes(state: State) -> Array:
    labels = unpack_labels(state["classes"])
    classes = np.fromiter(labels, np.dtype(state["class_dtype"]))
    if tuple(classes.tolist()) != labels:
        raise BayesPPLError(f"The classes do not fit their dtype, {classes.dtype}.")
    classes.flags.writeable = False
    return classes
