"""The options that several commands share."""

from collections.abc import Sequence
from functools import partial
from pathlib import Path
from typing import Annotated

from typer import Argument, Option

from bayesppl.core.errors import BayesPPLError

column = partial(Option, metavar="COLUMN")
_output = partial(Option, rich_help_panel="Output")
_AS_GIVEN = 'Take "Total" as a group, and "a" and "A" as two groups.'
_ENCODING = "The text encoding, such as cp1252 or utf-16."

File = Annotated[Path, Argument(help="A CSV, TSV or Parquet file; text may be gzipped.")]
Encoding = Annotated[str, Option(metavar="NAME", help=_ENCODING)]
AsGiven = Annotated[bool, Option("--labels-as-given", help=_AS_GIVEN)]
Validate = Annotated[bool, _output("--validate", help="Check by MCMC, and exit by the verdict.")]
Report = Annotated[Path | None, _output(help="Write a .html or .md report.")]
Csv = Annotated[Path | None, _output(help="Write the table as CSV.")]
Json = Annotated[bool, _output("--json", help="Print JSON.")]
Seed = Annotated[int, _output(help="The random seed of MCMC.")]
Hdi = Annotated[float, _output(help="The intervals' probability.")]


def pairs(items: Sequence[str] | None, option: str) -> dict[str, str]:
    """From repeated NAME=VALUE options."""
    values: dict[str, str] = {}
    for item in items or ():
        name, equals, value = map(str.strip, item.partition("="))
        if not equals or values.setdefault(name, value) != value:
            raise BayesPPLError(f"{option} takes NAME=VALUE, once for a name, but got {item!r}.")
    return values
