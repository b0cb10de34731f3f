"""The command that learns a classifier from one table and applies it to another."""

import warnings
from functools import partial
from pathlib import Path
from typing import Annotated

import typer
from typer import Option

import bayesppl as bp
from bayesppl.cli.options import (
    AsGiven,
    Csv,
    Encoding,
    File,
    Json,
    Report,
    Seed,
    Validate,
    column,
    pairs,
)
from bayesppl.cli.output import Output

_KINDS = "gaussian, bernoulli, categorical, multinomial, poisson, text or ignore."


def classify(
    train: File,
    target: Annotated[str, column(help="Holds the class.")],
    predict: Annotated[Path, Option(metavar="FILE", help="The rows to classify.")],
    kind: Annotated[list[str] | None, Option(metavar="COLUMN=KIND", help=_KINDS)] = None,
    estimate: Annotated[str, Option(help="plugin or predictive.")] = "plugin",
    alpha: Annotated[float, Option(help="The pseudo-count.")] = 1.0,
    decimal: Annotated[str, Option(help="The decimal mark in the files.")] = ".",
    encoding: Encoding = "utf-8",
    as_given: AsGiven = False,
    validate: Validate = False,
    report: Report = None,
    csv: Csv = None,
    as_json: Json = False,
    seed: Seed = 1,
) -> None:
    """Naive Bayes: learn from one table, and give class probabilities for another.

    Example: bayesppl classify penguins.csv --target species --predict new.csv --kind year=ignore
    """
    from bayesppl.cli import classifier
    from bayesppl.tables.files import is_parquet, open_table

    output = Output([train, predict], validate, report, csv, as_json, seed)
    chosen = pairs(kind, "--kind")
    with warnings.catch_warnings(record=True) as caught:
        warnings.simplefilter("always", UserWarning)
        with open_table(train, [target, *chosen], encoding) as rows:
            with bp.labels_as_given(as_given):
                classifier.check_classes(labels := rows.pop(target))
            columns = classifier.FileColumns.of(rows, chosen, decimal, is_parquet(train))
            features = columns.convert(rows)
            model = bp.NaiveBayes(columns.kinds, estimate=estimate, alpha=alpha)
            model.fit(features, labels)
        with open_table(predict, list(columns.kinds), encoding) as rows:
            frame = classifier.predictions(model, new := columns.convert(rows))
    problems = [str(each.message) for each in caught if issubclass(each.category, UserWarning)]
    for problem in problems:
        typer.echo(f"Warning: {problem}", err=True)
    frame.attrs.update(
        kinds=columns.kinds, estimate=estimate, rows_used=len(labels), warnings=problems
    )
    table = classifier.predictions_table(frame, target)
    content = partial(classifier.report_content, model, frame, table)
    checked = new[:10] if len(model.classes_) > 1 else None
    output.finish(model, frame, table.text(), content, rows=checked)
