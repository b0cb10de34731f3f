"""The commands that read a table of outcomes."""

from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any

import typer

import bayesppl as bp
from bayesppl.cli.output import Csv, Hdi, Json, Output, Report, Seed, Validate

if TYPE_CHECKING:
    from bayesppl.tables.outcomes import OutcomeCounts, Outcomes

MOST_PRINTED = 200

File = Annotated[Path, typer.Argument(help="A CSV, TSV or Parquet file; text may be gzipped.")]
Encoding = Annotated[
    str, typer.Option(metavar="NAME", help="The text encoding, such as cp1252 or utf-16.")
]
AsGiven = Annotated[
    bool,
    typer.Option(
        "--labels-as-given", help='Take "Total" as a group, and "a" and "A" as two groups.'
    ),
]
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


def _tally(file: Path, keys: list[str], outcomes: "Outcomes", encoding: str) -> "OutcomeCounts":
    """Without keys, each row of counts is a group."""
    from bayesppl.tables.counting import tally, tally_each_row
    from bayesppl.tables.files import open_counted, open_table

    columns = [*keys, *outcomes.columns]
    if not keys and outcomes.outcome is None:
        with open_table(file, columns, encoding) as table:
            return tally_each_row(table.df(), outcomes)
    with open_counted(file, columns, encoding) as (table, distinct):
        return tally(table, keys, outcomes, first_row=1, distinct=distinct)


def content_with(model: Any, hdi: float, **facts: str) -> Any:
    found = model.report_content(hdi)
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
    encoding: Encoding = "utf-8",
    as_given: AsGiven = False,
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
    from bayesppl.tables.frames import ordered
    from bayesppl.tables.group_labels import labels_as_given
    from bayesppl.tables.outcomes import Outcomes

    output = Output([file], validate, report, csv, as_json, seed)
    outcomes = Outcomes(outcome, successes, trials, success)
    with labels_as_given(as_given):
        found = _tally(file, [by] if by else [], outcomes, encoding)
    groups: Any = ordered(found.counts)
    labels = tuple(key[0] for key in groups) if groups[0] else None
    counts: Any = (
        [[found.counts[key][i] for key in groups] for i in range(2)] if labels else found.counts[()]
    )
    if pool and (prior != (1, 1) or not groups[0]):
        raise bp.BayesPPLError(
            "--pool needs groups, and learns their prior: give --by, and no --prior."
        )
    with labels_as_given():  # they were checked when the rows were counted
        model = (
            bp.HierarchicalBetaBinomial(counts[0], counts[1], groups=labels)
            if pool
            else bp.BetaBinomial(counts[0], counts[1], prior, groups=labels)
        )
    posterior = model.exact()
    summary = posterior.summary(hdi)
    frame = summary[-len(groups) :].reset_index(drop=True)
    frame.insert(0, "group", [key[0] if key else "all" for key in groups])
    frame.insert(1, "successes", model.successes.astype(int))
    frame.insert(2, "trials", model.trials.astype(int))
    frame.attrs = summary.attrs | {
        "rows_used": found.rows_used,
        "rows_left_out": found.rows_left_out,
    }
    text = f"{posterior.as_table(MOST_PRINTED, hdi).text()}\n{found.describe()}."
    output.finish(
        model, frame, text, lambda: content_with(model, hdi, Rows=found.describe()), hdi_prob=hdi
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
    encoding: Encoding = "utf-8",
    as_given: AsGiven = False,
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
    from bayesppl.tables.group_labels import labels_as_given
    from bayesppl.tables.outcomes import Outcomes

    output = Output([file], validate, report, csv, as_json, seed)
    keys, outcomes = [by, arm] if by else [arm], Outcomes(outcome, successes, trials, success)
    with labels_as_given(as_given):
        found = _tally(file, keys, outcomes, encoding)
    model = bp.RateComparison(found, tuple(keys), outcomes, control, prior, rope)
    summary = model.summary(hdi)
    frame = summary.reset_index(allow_duplicates=True)
    frame.attrs = summary.attrs
    text = model.as_table(MOST_PRINTED, hdi).text()
    output.finish(model, frame, text, lambda: content_with(model, hdi), hdi_prob=hdi)
