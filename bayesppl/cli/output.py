"""How a command ends: what it prints and writes, and its exit code."""

import json
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import TYPE_CHECKING, Any, NoReturn

import typer

from bayesppl.core.errors import BayesPPLError
from bayesppl.core.files import same_file

if TYPE_CHECKING:
    import pandas as pd

    from bayesppl.families.model import Model
    from bayesppl.presentation.content import Content
    from bayesppl.verdict.result import Validation

EXIT_CODES = {"agree": 0, "disagree": 1, "inconclusive": 3, "consistent": 5}
BAD_INPUT, FAULT = 2, 4
MOST_PRINTED = 200  # rows


def records(frame: "pd.DataFrame") -> list[dict[str, object]]:
    """With null for whatever JSON has no number for."""
    valid = frame.notna() & ~frame.isin([float("inf"), -float("inf")])
    return frame.astype(object).where(valid, None).to_dict("records")


def verdict_json(check: "Validation") -> dict[str, object]:
    fields = ("verdict", "basis", "findings", "unchecked", "alpha", "random_seed", "versions")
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
    """The files that a command reads, and the options that say what it gives."""

    inputs: Sequence[Path]
    validate: bool
    report: Path | None
    csv: Path | None
    as_json: bool
    seed: int

    def __post_init__(self) -> None:
        check_outputs(self.inputs, self.report, self.csv)

    def finish(
        self,
        model: "Model",
        frame: "pd.DataFrame",
        text: str,
        content: Callable[[], "Content"],
        **checking: Any,
    ) -> NoReturn:
        """Prints `text`, or `frame` with its `attrs` as JSON; and does all else that was asked.

        `content` is called only for a report, and `checking` goes to the model's `validate`.
        """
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
