"""The command that learns a classifier from one table and applies it to another."""

import warnings
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any

import typer

import bayesppl as bp
from bayesppl.cli.output import Csv, Json, Output, Report, Seed, Validate, pairs
from bayesppl.cli.tables import MOST_PRINTED, AsGiven, Encoding, File, content_with

if TYPE_CHECKING:
    import pandas as pd


def _kinds(rows: "pd.DataFrame", chosen: dict[str, str]) -> dict[str, str]:
    """The kind of each column that is used."""
    from bayesppl.tables.columns import (
        ROW_NUMBERS,
        UnclearKind,
        kind_of,
        numbers_the_rows,
        parse_numbers,
    )

    kinds = {}
    for name, column in rows.items():
        if chosen.get(name) == "ignore":
            continue
        if column.isna().all():
            warnings.warn(f"Column {name!r} is empty, and is left out.", stacklevel=1)
            continue
        try:
            kinds[name] = chosen.get(name) or kind_of(column, from_file=True)
        except UnclearKind as error:
            raise UnclearKind(
                f"{error}, as in --kind {name}=categorical or --kind {name}=ignore."
            ) from None
        if (
            name not in chosen
            and kinds[name] == "gaussian"
            and numbers_the_rows(parse_numbers(column))
        ):
            warnings.warn(f"{ROW_NUMBERS.format(name)} with --kind.", stacklevel=1)
    if not kinds:
        raise bp.BayesPPLError("No column is left to learn from.")
    return kinds


def _warn_of_missing_marks(column: "pd.Series") -> None:
    """R writes a missing label as NA, which is also North America."""
    from bayesppl.tables.columns import without_missing_marks

    marks = column[without_missing_marks(column).isna()].dropna()
    if len(marks):
        warnings.warn(
            f"Column {column.name!r} holds {marks.iloc[0]!r} or the like in {len(marks):,} of "
            f"{len(column):,} rows, taken as missing. If it is a category, pass "
            f"--kind {column.name}=categorical.",
            stacklevel=1,
        )


def classify(
    train: File,
    target: Annotated[str, typer.Option(metavar="COLUMN", help="Holds the class.")],
    predict: Annotated[Path, typer.Option(metavar="FILE", help="The rows to classify.")],
    kind: Annotated[
        list[str] | None,
        typer.Option(
            metavar="COLUMN=KIND",
            help="gaussian, bernoulli, categorical, multinomial, poisson, text or ignore.",
        ),
    ] = None,
    estimate: Annotated[str, typer.Option(help="plugin or predictive.")] = "plugin",
    alpha: Annotated[float, typer.Option(help="The pseudo-count.")] = 1.0,
    decimal: Annotated[str, typer.Option(help="The decimal mark in the files.")] = ".",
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
    import pandas as pd

    from bayesppl.core.text import listing
    from bayesppl.presentation.numbers import chance
    from bayesppl.presentation.tables import TextTable
    from bayesppl.tables.columns import convert, without_missing_marks
    from bayesppl.tables.files import is_parquet, open_table, trimmed
    from bayesppl.tables.group_labels import check_labels, labels_as_given

    output, chosen = (
        Output([train, predict], validate, report, csv, as_json, seed),
        pairs(kind, "--kind"),
    )

    def converted(rows: pd.DataFrame) -> pd.DataFrame:
        rows = rows.copy()
        for name in guessed_labels:
            rows[name] = without_missing_marks(rows[name])
        return pd.DataFrame(
            {name: convert(rows[name], own, decimal) for name, own in kinds.items()}
        )

    with warnings.catch_warnings(record=True) as caught:
        warnings.simplefilter("always", UserWarning)
        with open_table(train, [target, *chosen], encoding=encoding) as table:
            rows = trimmed(table)
            labels = rows.pop(target)
            if labels.isna().any():
                raise bp.BayesPPLError(
                    f"Row {labels.isna().idxmax() + 1}: {target} is blank, but every row needs a "
                    "class."
                )
            with labels_as_given(as_given):
                check_labels(list(labels.unique()), target)
            kinds = _kinds(rows, chosen)
            # Parquet has a missing value of its own, so there NA is a label.
            guessed = [] if is_parquet(train) else [name for name in kinds if name not in chosen]
            guessed_labels = [name for name in guessed if kinds[name] == "categorical"]
            for name in guessed_labels:
                _warn_of_missing_marks(rows[name])
            x = converted(rows)
            model = bp.NaiveBayes(kinds, estimate=estimate, alpha=alpha).fit(x, labels)
        with open_table(predict, list(kinds), encoding=encoding) as table:
            rows = trimmed(table)
            new = converted(rows)
            probs = model.predict_proba(new)
    problems = [
        str(warning.message) for warning in caught if issubclass(warning.category, UserWarning)
    ]
    for problem in problems:
        typer.echo(f"Warning: {problem}", err=True)

    frame = pd.DataFrame(probs, columns=[f"P({label})" for label in model.classes_])
    frame.insert(0, "row", rows.index + 1)
    frame.insert(1, "predicted", model.classes_[probs.argmax(axis=1)])
    frame.attrs = {"kinds": kinds, "estimate": estimate, "rows_used": len(x), "warnings": problems}
    shown = [
        [str(row), str(label), *map(chance, ps)] for row, label, *ps in frame[:MOST_PRINTED].values
    ]
    used = listing((f"{name} ({own})" for name, own in kinds.items()), 40)
    notes = [f"Learned from {len(x):,} rows: {used}."]
    result = TextTable(
        f"{target}, by the {estimate} estimate", list(frame), shown, notes, len(frame) - len(shown)
    )

    def content() -> Any:
        found = content_with(model, 0.95)
        counts = listing(
            f"{n:,} as {label}" for label, n in frame["predicted"].value_counts().items()
        )
        found.findings, found.tables = (
            [f"Of {len(frame):,} rows: {counts}.", *problems],
            [result, *found.tables],
        )
        return found

    output.finish(
        model, frame, result.text(), content, rows=new[:10] if len(model.classes_) > 1 else None
    )
