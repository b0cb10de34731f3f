"""An estimator as plain data, and back: what its pickles and saved files hold."""

import inspect
from collections import Counter

import numpy as np

from bayesppl.core.errors import BayesPPLError, unknown
from bayesppl.core.inputs import frozen
from bayesppl.families.naive_bayes.attributes import FittedAttributes
from bayesppl.families.naive_bayes.features import Columns
from bayesppl.families.naive_bayes.fitted import FittedModel
from bayesppl.families.naive_bayes.likelihoods.base import (
    Scope,
    pack_labels,
    saved_array,
    unpack_labels,
)
from bayesppl.families.naive_bayes.likelihoods.bernoulli import BernoulliLikelihood
from bayesppl.families.naive_bayes.parameters import Hyperparameters
from bayesppl.families.naive_bayes.schema import KINDS, ColumnGroup, Schema
from bayesppl.storage.state import State


class SavedState(FittedAttributes):
    """The part of an estimator that gives its state and takes one on."""

    _ordinal = False  # see `Hyperparameters.ordinal`

    def __getstate__(self) -> State:
        """The estimator as plain data.

        - parameters: the constructor's, by name, as they stand. One left out takes its default.
        - attributes: whatever else was set on the instance. Absent if there is nothing.
        - fitted: None before a fit, or else a dict of what follows.

          - columns: their names, or their number if they had none.
          - classes, class_dtype: the labels, and the NumPy dtype of `classes_` as a string.
          - class_counts, class_prior: each shaped (class,). The latter is None unless it is fixed.
          - settings: alpha, var_smoothing, gaussian_prior, binarize, min_categories and tokenizer,
            as at the last fit. The last four may be None.
          - likelihoods: a list of dicts, each with a kind, its columns (as above), and its counts.

        The counts are weighted, and shaped (class, column) unless said otherwise.

        - gaussian: rows (that held a value), mean, squares (of distances from it, summed); and
          extremes, shaped (2, column): least and greatest, inf and -inf for an empty column. None
          says that they are unknown, as from release 0.1.0; mean ± sd then stands in for them.
        - bernoulli, poisson: counts; and rows, shaped (class,) if no value was missing.
        - multinomial: counts.
        - text, for one column: vocabulary; and counts, shaped (class, word).
        - categorical: categories, for each column a list or, for codes from 0, their number; and
          counts, shaped (class, category), the columns side by side.
        """
        attributes, fitted = dict(vars(self)), None
        parameters = {name: attributes.pop(name) for name in self._defaults() if name in attributes}
        if model := attributes.pop("_model", None):
            fitted = to_state(model)
            attributes.pop("n_features_in_", None)
            if attributes.get("classes_") is model.schema.classes:  # and not renamed by the user
                del attributes["classes_"]
        state = {"parameters": parameters, "fitted": fitted}
        return state | {"attributes": attributes} if attributes else state

    def __setstate__(self, state: State) -> None:
        defaults = self._defaults()
        if strangers := [name for name in state["parameters"] if name not in defaults]:
            raise unknown("parameter", strangers[0], defaults)
        vars(self).update(defaults | state["parameters"])
        if state["fitted"] is not None:
            self._set_fitted(from_state(state["fitted"], self._ordinal))
        vars(self).update(state.get("attributes", {}))

    def _defaults(self) -> dict[str, object]:
        parameters = inspect.signature(type(self)).parameters.values()
        return {x.name: x.default for x in parameters if x.default is not x.empty}


def to_state(model: FittedModel) -> State:
    schema = model.schema
    return {
        "columns": pack_labels(schema.columns),
        "classes": schema.classes.tolist(),
        "class_dtype": schema.classes.dtype.str,
        "class_counts": model.class_counts,
        "class_prior": schema.fixed_shares,
        "settings": {k: v for k, v in schema.settings._asdict().items() if k != "ordinal"},
        "likelihoods": [
            {"kind": x.kind, "columns": pack_labels(x.scope.columns), **x.to_state()}
            for x in model.likelihoods
        ],
    }


def from_state(state: State, ordinal: bool) -> FittedModel:
    columns, labels = unpack_labels(state["columns"]), tuple(unpack_labels(state["classes"]))
    classes = frozen(np.fromiter(labels, state["class_dtype"]), dtype=None)
    if tuple(classes.tolist()) != labels:
        raise BayesPPLError(f"The classes do not fit their dtype, {classes.dtype}.")
    class_counts, shares = saved_array(state, "class_counts", len(labels)), state["class_prior"]
    shares = None if shares is None else saved_array(state, "class_prior", len(labels))
    if not class_counts.any() or (shares is not None and abs(shares.sum() - 1) > 1e-9):
        raise BayesPPLError("class_counts must not all be 0, and class_prior must sum to 1.")
    groups = [_group(saved, labels) for saved in state["likelihoods"]]
    settings = Hyperparameters(**state["settings"], ordinal=ordinal)
    schema = Schema(columns, groups, classes, settings, shares)
    likelihoods = [
        likelihood.from_state(Scope(names, labels, schema.settings), saved)
        for (likelihood, names), saved in zip(groups, state["likelihoods"], strict=True)
    ]
    if [group.columns for group in groups] != [columns]:
        counted = Counter(name for group in groups for name in group.columns)
        if counted.total() != len(columns) or counted != Counter(columns):
            raise BayesPPLError("The likelihoods must cover each of the columns once.")
    flags = [x for x in likelihoods if isinstance(x, BernoulliLikelihood)]
    if any((x.counts - x.rows > 1e-6 * class_counts[:, None]).any() for x in flags):
        raise BayesPPLError("A Bernoulli column cannot have more counts than rows.")
    return FittedModel(schema, class_counts, likelihoods)


def _group(saved: State, classes: Columns) -> ColumnGroup:
    if saved["kind"] not in KINDS:
        raise unknown("kind", saved["kind"], KINDS)
    likelihood, columns = KINDS[saved["kind"]], unpack_labels(saved["columns"])
    if not columns or (likelihood.one_column and len(columns) > 1):
        raise BayesPPLError(f"A {likelihood.kind} likelihood cannot have {len(columns)} columns.")
    return ColumnGroup(likelihood, columns)
