"""The commands that read a table of outcomes."""

from typing import TYPE_CHECKING, Annotated

from typer import Option

import bayesppl as bp
from bayesppl.cli.options import (
    AsGiven,
    Csv,
    Encoding,
    File,
    Hdi,
    Json,
    Report,
    Seed,
    Validate,
    column,
)
from bayesppl.cli.output import MOST_PRINTED, Output

if TYPE_CHECKING:
    from bayesppl.presentation.content import Content
    from bayesppl.tables.outcomes import OutcomeCounts

Outcome = Annotated[str | None, column(help="Holds 0/1, true/false or yes/no.")]
Success = Annotated[str | None, Option(metavar="VALUE", help="The outcome that is a success.")]
Successes = Annotated[str | None, column(help="Holds counts of successes.")]
Trials = Annotated[str | None, column(help="Holds counts of trials.")]
Prior = Annotated[tuple[float, float], Option(metavar="A B", help="The Beta prior of each rate.")]
Groups = Annotated[
    str | None, column(help="Names the groups. With counts, the default is a group a row.")
]
Pool = Annotated[bool, Option("--pool", help="Let the groups borrow strength from one another.")]
Control = Annotated[str | None, Option(metavar="ARM", help='By default "control", or the first.')]


def rates(
    file: File,
    outcome: Outcome = None,
    success: Success = None,
    successes: Successes = None,
    trials: Trials = None,
    by: Groups = None,
    pool: Pool = False,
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
    from bayesppl.tables.files import tally_file
    from bayesppl.tables.outcomes import Outcomes

    output = Output([file], validate, report, csv, as_json, seed)
    outcomes = Outcomes(outcome, successes, trials, success)
    with bp.labels_as_given(as_given):
        tallied = tally_file(file, [by] if by else [], outcomes, encoding)
    model = _rates_model(tallied, prior, pool)
    posterior, groups = model.exact(), model.coords.get("group", ["all"])
    summary = posterior.summary(hdi)
    frame = summary[-len(groups) :].reset_index(drop=True)
    frame.insert(0, "group", list(groups))
    frame.insert(1, "successes", model.successes.astype(int))
    frame.insert(2, "trials", model.trials.astype(int))
    frame.attrs = dict(
        summary.attrs, rows_used=tallied.rows_used, rows_left_out=tallied.rows_left_out
    )

    def content() -> "Content":
        page = model.report_content(hdi)
        page.facts["Rows"] = tallied.describe()
        return page

    text = f"{posterior.as_table(MOST_PRINTED, hdi).text()}\n{tallied.describe()}."
    output.finish(model, frame, text, content, hdi_prob=hdi)


def _rates_model(
    tallied: "OutcomeCounts", prior: tuple[float, float], pool: bool
) -> "bp.BetaBinomial | bp.HierarchicalBetaBinomial":
    from bayesppl.tables.frames import ordered

    if pool and (prior != (1, 1) or () in tallied.counts):
        raise bp.BayesPPLError(
            "--pool needs groups, and learns their prior: give --by, and no --prior."
        )
    if () in tallied.counts:
        return bp.BetaBinomial(*tallied.counts[()], prior)
    keys = ordered(tallied.counts)
    hits, tries = ([tallied.counts[key][i] for key in keys] for i in range(2))
    groups = tuple(key[0] for key in keys)
    with bp.labels_as_given():  # they were checked when the rows were counted
        if pool:
            return bp.HierarchicalBetaBinomial(hits, tries, groups=groups)
        return bp.BetaBinomial(hits, tries, prior, groups=groups)


def compare(
    file: File,
    arm: Annotated[str, column(help="Names each row's arm.")],
    outcome: Outcome = None,
    success: Success = None,
    successes: Successes = None,
    trials: Trials = None,
    control: Control = None,
    by: Annotated[str | None, column(help="Compare within these segments.")] = None,
    rope: Annotated[float | None, Option(help="The largest lift that counts as none.")] = None,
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
    from bayesppl.tables.files import tally_file
    from bayesppl.tables.outcomes import Outcomes

    output = Output([file], validate, report, csv, as_json, seed)
    keys, outcomes = [by, arm] if by else [arm], Outcomes(outcome, successes, trials, success)
    with bp.labels_as_given(as_given):
        tallied = tally_file(file, keys, outcomes, encoding)
    model = bp.RateComparison(tallied, tuple(keys), outcomes, control, prior, rope)
    summary = model.summary(hdi)
    frame = summary.reset_index(allow_duplicates=True)
    frame.attrs = summary.attrs
    text = model.as_table(MOST_PRINTED, hdi).text()
    output.finish(model, frame, text, lambda: model.report_content(hdi), hdi_prob=hdi)
