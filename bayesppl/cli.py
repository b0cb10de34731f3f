"""The command line."""

import sys
from typing import Annotated, Any

import typer

import bayesppl as bp

EXIT_CODES = {"agree": 0, "disagree": 1, "inconclusive": 3}
BAD_INPUT = 2

app = typer.Typer(add_completion=False, no_args_is_help=True, pretty_exceptions_enable=False)


@app.callback()
def overview() -> None:
    """Exact posteriors beside MCMC, with a verdict."""


@app.command()
def demo(seed: Annotated[int, typer.Option(help="The random seed.")] = 1) -> None:
    """Validate one model of each family."""
    models: dict[str, Any] = {
        "Beta-Binomial: 8 heads in 10 tosses": bp.examples.coin(),
        "Bayes net: a storm, given thunder": bp.examples.storm().given(thunder="yes"),
        "Naive Bayes: three words of spam and ham": bp.examples.spam(),
    }
    codes = []
    for title, model in models.items():
        typer.secho(title, bold=True)
        check = model.validate(random_seed=seed)
        typer.echo(f"{check!r}\n")
        codes.append(EXIT_CODES[check.verdict])
    raise typer.Exit(min(filter(None, codes), default=0))


def main() -> None:
    try:
        app()
    except bp.BayesPPLError as error:
        typer.echo(f"Error: {error}", err=True)
        sys.exit(BAD_INPUT)
