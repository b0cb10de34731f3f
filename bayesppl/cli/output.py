"""What the commands share: their options, and how they end."""

import json
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Annotated, Any, NoReturn

import typer

from bayesppl.core.errors import BayesPPLError
from bayesppl.core.files import same_file

EXIT_CODES = {"agree": 0, "disagree": 1, "inconclusive": 3}
BAD_INPUT, FAULT = 2, 4

_OUTPUT = "Output"
Validate = Annotated[
    bool,
    typer.Option(
        "--validate", help="Check by MCMC, and exit by the verdict.", rich_help_panel=_OUTPUT
    ),
]
Report = Annotated[
    Path | None, typer.Option(help="Write a .html or .md report.", rich_help_panel=_OUTPUT)
]
Csv = Annotated[Path | None, typer.Option(help="Write the table as CSV.", rich_help_panel=_OUTPUT)]
Json = Annotated[bool, typer.Option("--json", help="Print JSON.", rich_help_panel=_OUTPUT)]
Seed = Annotated[int, typer.Option(help="The random seed of MCMC.", rich_help_panel=_OUTPUT)]
Hdi = Annotated[float, typer.Option(help="The intervals' probability.", rich_help_panel=_OUTPUT)]


def pairs(items: Sequence[str] | None, option: str) -> dict[str, str]:
    """From repeated NAME=VALUE options."""
    found: dict[str, str] = {}
    for item in items or ():
        name, equals, value = map(str.strip, item.partition("="))
        if not equals or found.setdefault(name, value) != value:
            raise BayesPPLError(f"{option} takes NAME=VALUE, once for a name, but got {item!r}.")
    return found


def records(frame: Any) -> list[dict[str, Any]]:
    """With null for whatever JSON has no number for."""
    valid = frame.notna() & ~frame.isin([float("inf"), -float("inf")])
    return frame.astype(object).where(valid, None).to_dict("records")


def verdict_json(check: Any) -> dict[str, Any]:
    fields = ("verdict", "findings", "unchecked", "alpha", "random_seed", "versions")
    return {name: getattr(check, name) for name in fields} | {"table": records(check.table)}


def check_outputs(inputs: Sequence[Path], report: Path | None, csv: Path | None = None) -> None:
    """Before any work is done: no output may replace an input, or the other output."""
    for path in filter(None, (report, csv)):
        if any(same_file(path, source) for source in inputs):
            raise BayesPPLError(f"{path} is an input, and would be overwritten.")
    if report and csv and same_file(report, csv):
        raise BayesPPLError(f"--csv and --report both name {csv}, so one would be overwritten.")
    if report:
        from bayesppl.presentation.pages import template_for

        template_for(report)


@dataclass(frozen=True)
class Output:
    inputs: Sequence[Path]
    validate: bool
    report: Path | None
    csv: Path | None
    as_json: bool
    seed: int

    def __post_init__(self) -> None:
        check_outputs(self.inputs, self.report, self.csv)

    def finish(
        self, model: Any, frame: Any, text: str, content: Callable[[], Any], **checking: Any
    ) -> NoReturn:
        """Prints `text`, or `frame` with its `attrs` as JSON; and does all else that was asked."""
        if not self.as_json:
            typer.echo(text)
        if self.csv:
            from bayesppl.tables.files import write_csv

            write_csv(frame, self.csv)
        check = model.validate(random_seed=self.seed, **checking) if self.validate else None
        if self.report:
            from bayesppl.presentation.pages import write_page

            write_page(content(), check, self.report)
        if self.as_json:
            verdict = {} if check is None else {"validation": verdict_json(check)}
            typer.echo(json.dumps({**frame.attrs, "table": records(frame), **verdict}, indent=1))
        elif check is not None:
            typer.echo(f"\n{check!r}")
        raise typer.Exit(0 if check is None else EXIT_CODES[check.verdict])
