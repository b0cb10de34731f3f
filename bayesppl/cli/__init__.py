"""The command line."""

import sys

import typer

from bayesppl.cli import checks, classify, networks, rates
from bayesppl.cli.output import BAD_INPUT, FAULT
from bayesppl.core.errors import BayesPPLError

app = typer.Typer(
    help="Exact posteriors beside MCMC, with a verdict.",
    epilog="Exit codes: 0 success, 1 disagree, 2 bad input, 3 inconclusive, 4 a fault in bayesppl, "
    "5 consistent.",
    add_completion=False,
    no_args_is_help=True,
    pretty_exceptions_enable=False,
)
for command in (
    checks.demo,
    rates.rates,
    rates.compare,
    networks.query,
    classify.classify,
    checks.validate,
):
    app.command()(command)


def main() -> None:
    try:
        app()
    except BayesPPLError as error:
        typer.echo(f"Error: {error}", err=True)
        sys.exit(BAD_INPUT)
    except Exception as error:  # never exit with 1, which would read as a disagreement
        typer.echo(f"Unexpected {type(error).__name__}: {error}", err=True)
        sys.exit(FAULT)
