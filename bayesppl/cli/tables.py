"""The commands that read a table."""

from pathlib import Path
from typing import Annotated, Any

import typer

import bayesppl as bp
from bayesppl.cli.output import Csv, Hdi, Json, Output, Report, Seed, Validate, pairs

MOST_PRINTED = 200

File = Annotated[Path, typer.Argument(help="A CSV, TSV or Parquet file; text may be gzipped.")]
Outcome = Annotated[
    str | None, typer.Option(metavar="COLUMN", help="Holds 0/1, true/false or yes/no.")
]
Success = Annotated[
    str | None, typer.Option(metavar="VALUE", help="The outcome that is a success.")
]
Successes = Annotated[str | None, typer.Option(metavar="COLUMN", help="Holds counts of successes.")]
Trials = Annotated[str | None, typer.Option(metavar="COLUMN", help="Holds counts of trials.")]
Prior = Annotated[
    tuple[float, float], typer.Option(metavar="A B", help="The Beta prior of each rate.")
]


def _tally(file: Path, keys: list[str], outcomes: Any, each_row: bool = False) -> Any:
    from bayesppl.io.columns import check_labels
    from bayesppl.io.outcomes import tally
    from bayesppl.io.tables import open_table

    with open_table(file, [*keys, *outcomes.columns]) as table:
        if each_row:
            return tally(
                table.df().assign(row=lambda x: x.index + 1), ["row"], outcomes, first_row=1
            )
        found = tally(table, keys, outcomes, first_row=1)
        for i, key in enumerate(keys):
            check_labels([str(group[i]) for group in found.counts], key)
        return found


def _content(model: Any, hdi: float, **facts: str) -> Any:
    from bayesppl.reporting.content import content

    found = content(model, hdi)
    found.facts |= facts
    return found


def rates(
    file: File,
    outcome: Outcome = None,
    success: Success = None,
    successes: Successes = None,
    trials: Trials = None,
    by: Annotated[
        str | None,
        typer.Option(
            metavar="COLUMN", help="Names the groups. With counts, the default is a group a row."
        ),
    ] = None,
    pool: Annotated[
        bool, typer.Option("--pool", help="Let the groups borrow strength from one another.")
    ] = False,
    prior: Prior = (1, 1),
    hdi: Hdi = 0.95,
    validate: Validate = False,
    report: Report = None,
    csv: Csv = None,
    as_json: Json = False,
    seed: Seed = 1,
) -> None:
    """Rates with their HDIs, overall or by group.

    Example: bayesppl rates wards.csv --successes deaths --trials operations --by ward --pool
    """
    from bayesppl.io.frames import ordered
    from bayesppl.io.outcomes import Outcomes

    output = Output([file], validate, report, csv, as_json, seed)
    each_row = by is None and outcome is None
    found = _tally(
        file, [by] if by else [], Outcomes(outcome, successes, trials, success), each_row
    )
    groups: Any = ordered(found.counts)
    counts: Any = (
        [{key[0]: found.counts[key][i] for key in groups} for i in range(2)]
        if groups[0]
        else found.counts[()]
    )
    if pool and (prior != (1, 1) or not groups[0]):
        raise bp.BayesPPLError(
            "--pool needs groups, and learns their prior: give --by, and no --prior."
        )
    model = (
        bp.HierarchicalBetaBinomial(*counts)
        if pool
        else bp.BetaBinomial(counts[0], counts[1], prior)
    )
    posterior = model.exact()
    summary = posterior.summary(hdi)
    frame = summary[-len(groups) :].reset_index(drop=True)
    frame.insert(0, "group", [key[0] if key else "all" for key in groups])
    frame.insert(1, "successes", model.successes.astype(int))
    frame.insert(2, "trials", model.trials.astype(int))
    frame.attrs = summary.attrs | {"rows_used": found.rows_used, "rows_left_out": found.rows_blank}
    text = f"{posterior.as_table(MOST_PRINTED, hdi).text()}\n{found.describe()}."
    output.finish(
        model, frame, text, lambda: _content(model, hdi, Rows=found.describe()), hdi_prob=hdi
    )


def compare(
    file: File,
    arm: Annotated[str, typer.Option(metavar="COLUMN", help="Names each row's arm.")],
    outcome: Outcome = None,
    success: Success = None,
    successes: Successes = None,
    trials: Trials = None,
    control: Annotated[
        str | None, typer.Option(metavar="ARM", help='By default "control", or the first.')
    ] = None,
    by: Annotated[
        str | None, typer.Option(metavar="COLUMN", help="Compare within these segments.")
    ] = None,
    rope: Annotated[
        float | None, typer.Option(help="The largest lift that counts as none.")
    ] = None,
    prior: Prior = (1, 1),
    hdi: Hdi = 0.95,
    validate: Validate = False,
    report: Report = None,
    csv: Csv = None,
    as_json: Json = False,
    seed: Seed = 1,
) -> None:
    """An A/B/n test: which arm has the highest rate, and how sure that is.

    Example: bayesppl compare test.csv --arm version --outcome retained --report test.html
    """
    from bayesppl.io.outcomes import Outcomes

    output = Output([file], validate, report, csv, as_json, seed)
    keys, outcomes = [by, arm] if by else [arm], Outcomes(outcome, successes, trials, success)
    model = bp.RateComparison(
        _tally(file, keys, outcomes), tuple(keys), outcomes, control, prior, rope
    )
    summary = model.summary(hdi)
    frame = summary.reset_index(allow_duplicates=True)
    frame.attrs = summary.attrs
    text = model.as_table(MOST_PRINTED, hdi).text()
    output.finish(model, frame, text, lambda: _content(model, hdi), hdi_prob=hdi)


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
    from bayesppl.io.columns import check_labels, convert, guess_kind
    from bayesppl.io.tables import open_table, trimmed

    output, chosen = (
        Output([train, predict], validate, report, csv, as_json, seed),
        pairs(kind, "--kind"),
    )
    with open_table(train, [target, *chosen]) as table:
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
    with open_table(predict, list(kinds)) as table:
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
        found = _content(model, 0.95)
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
