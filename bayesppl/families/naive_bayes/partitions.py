"""Fitting to Dask collections: each partition is counted where it lies, and the counts merged."""

import operator
from collections.abc import Callable, Hashable
from functools import partial

import pandas as pd
from numpy.typing import ArrayLike

from bayesppl.families.naive_bayes.features import Features
from bayesppl.families.naive_bayes.fitted import FittedModel
from bayesppl.families.naive_bayes.labels import Labels
from bayesppl.families.naive_bayes.schema import Schema
from bayesppl.tables.dask_partitions import fold, stand_in

KIND_ROWS = 1000  # of a Dask frame, from which its columns' kinds are decided


def first_rows(X: ArrayLike, features: object = None) -> ArrayLike:
    """Rows that show the columns' kinds: real ones, if neither `features` nor the dtypes do."""
    made_up = stand_in(X)
    if isinstance(features, str) or not isinstance(made_up, pd.DataFrame):
        return made_up
    heads: list[pd.DataFrame] = []
    if any(dtype.kind == "O" for dtype in made_up.dtypes):
        for partition in X.partitions:
            heads.append(partition.map_partitions(pd.DataFrame.head, KIND_ROWS).compute())
            if sum(map(len, heads)) >= KIND_ROWS:
                break
    filled = [rows for rows in heads if len(rows)]
    return pd.concat(filled) if filled else made_up


def distinct_labels(y: ArrayLike) -> set[Hashable]:
    return fold(lambda part: set(Labels.of(part).distinct), operator.or_, y)


def count_partitions(schema: Schema, estimator: str, collections: list[ArrayLike]) -> FittedModel:
    """`collections` holds X and y, and the weights if there are any."""
    count: Callable = partial(_count, schema, estimator)
    return fold(count, FittedModel.merge, *collections).under(schema)


def _count(
    schema: Schema, estimator: str, X: ArrayLike, y: ArrayLike, weights: ArrayLike = None
) -> FittedModel | None:
    if not X.shape[0]:
        return None
    x = Features.of(X).like(schema.columns, estimator)
    return FittedModel.count(schema, x, Labels.of(y), weights)
