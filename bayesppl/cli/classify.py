"""The command that learns a classifier from one table and applies it to another."""

from pathlib import Path
from typing import Annotated, Any

import typer

import bayesppl as bp
from bayesppl.cli.output import Csv, Json, Output, Report, Seed, Validate, pairs
from bayesppl.cli.tables import MOST_PRINTED, Encoding, File, content_with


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

    from bayesppl.display.numbers import chance, listing
    from bayesppl.display.tables import Table
    from bayesppl.io.columns import convert, guess_kind
    from bayesppl.io.group_labels import check_labels
    from bayesppl.io.tables import open_table, trimmed

    output, chosen = (
        Output([train, predict], validate, report, csv, as_json, seed),
        pairs(kind, "--kind"),
    )
    with open_table(train, [target, *chosen], encoding=encoding) as table:
        rows = trimmed(table)
        labels = rows.pop(target)
        for row in labels.index[labels.isna()]:
            raise bp.BayesPPLError(
                f"Row {row + 1}: {target} is blank, but every row needs a class."
            )
        check_labels(list(labels.unique()), target)
        kinds = {
            name: chosen.get(name) or guess_kind(x) for name, x in rows.items() if x.notna().any()
        }
        kinds = {name: own for name, own in kinds.items() if own != "ignore"}
        x = pd.DataFrame({name: convert(rows[name], own, decimal) for name, own in kinds.items()})
        model = bp.NaiveBayes(kinds, estimate=estimate, alpha=alpha).fit(x, labels)
    with open_table(predict, list(kinds), encoding=encoding) as table:
        rows = trimmed(table)
        new = pd.DataFrame({name: convert(rows[name], own, decimal) for name, own in kinds.items()})
        probs = model.predict_proba(new)

    frame = pd.DataFrame(probs, columns=[f"P({label})" for label in model.classes_])
    frame.insert(0, "row", rows.index + 1)
    frame.insert(1, "predicted", model.classes_[probs.argmax(axis=1)])
    frame.attrs = {"kinds": kinds, "estimate": estimate, "rows_used": len(x)}
    shown = [
        [str(row), str(label), *map(chance, ps)] for row, label, *ps in frame[:MOST_PRINTED].values
    ]
    used = listing((f"{name} ({own})" for name, own in kinds.items()), 40)
    notes = [f"Learned from {len(x):,} rows: {used}."]
    result = Table(
        f"{target}, by the {estimate} estimate", list(frame), shown, notes, len(frame) - len(shown)
    )

    def content() -> Any:
        found = content_with(model, 0.95)
        counts = listing(
            f"{n:,} as {label}" for label, n in frame["predicted"].value_counts().items()
        )
        found.findings, found.tables = (
            [f"Of {len(frame):,} rows: {counts}."],
            [result, *found.tables],
        )
        return found

    output.finish(
        model, frame, result.text(), content, rows=new[:10] if len(model.classes_) > 1 else None
    )
