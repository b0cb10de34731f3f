"""The commands that end in a verdict."""

import json
import os
import runpy
import sys
import traceback
from contextlib import redirect_stdout
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer
from typer import Argument, Option

import bayesppl as bp
from bayesppl.cli.options import Hdi, Json, Report, Seed
from bayesppl.cli.output import EXIT_CODES, check_outputs, verdict_json

if TYPE_CHECKING:
    import pymc as pm

    from bayesppl.families.model import Model

SavedDraws = Annotated[Path | None, Option(help="Saved draws, as netCDF. By default it samples.")]


def demo(seed: Seed = 1) -> None:
    """Validate one model of each family."""
    patient = bp.examples.asia().given(smoke="yes", xray="yes", dysp="yes")
    models: dict[str, Model] = {
        "Beta-Binomial: 8 heads in 10 tosses": bp.examples.coin(),
        "Bayes net: ASIA, given smoke, xray and dysp": patient,
        "Naive Bayes: three words of spam and ham": bp.examples.spam(),
    }
    codes = []
    for title, model in models.items():
        typer.secho(title, bold=True)
        check = model.validate(random_seed=seed)
        typer.echo(f"{check!r}\n")
        codes.append(EXIT_CODES[check.verdict])
    raise typer.Exit(min(filter(None, codes), default=0))


def validate(
    file: Annotated[Path, Argument(help="A Python file whose build() returns a model.")],
    draws: SavedDraws = None,
    alpha: Annotated[float, Option(help="The chance of calling a correct sampler wrong.")] = 1e-3,
    hdi: Hdi = 0.95,
    report: Report = None,
    as_json: Json = False,
    seed: Seed = 1,
) -> None:
    """Check MCMC against the exact answer, for one of our models or a pm.Model.

    Example: bayesppl validate model.py --draws trace.nc
    """
    file, draws = Path(os.path.expanduser(file)), draws and Path(os.path.expanduser(draws))
    check_outputs([file, draws] if draws else [file], report)
    # What the file prints would spoil the JSON.
    with redirect_stdout(sys.stderr):
        check = bp.validate(_built(file), draws, alpha=alpha, hdi_prob=hdi, random_seed=seed)
    if report:
        bp.report(check, report, title=file.name)
    typer.echo(json.dumps(verdict_json(check), indent=1) if as_json else repr(check))
    raise typer.Exit(EXIT_CODES[check.verdict])


def _built(file: Path) -> "Model | pm.Model":
    """What the file's `build()` returns. An error names the last line of the file that ran."""
    import bayesppl.pymc_graph  # noqa: F401  (before the file imports PyMC, to keep that quiet)

    sys.path.insert(0, str(file.resolve().parent))  # as Python does for a script
    try:
        if not callable(build := runpy.run_path(str(file)).get("build")):
            raise bp.BayesPPLError("it defines no build() function.")
        return build()
    except Exception as error:
        frames = traceback.extract_tb(error.__traceback__)
        lines = [f", line {frame.lineno}" for frame in frames if frame.filename == str(file)]
        place = f"{file}{''.join(lines[-1:])}"
        raise bp.BayesPPLError(f"{place}: {type(error).__name__}: {error}") from None
