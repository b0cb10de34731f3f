"""The command that asks a network file a question."""

from pathlib import Path
from typing import Annotated

import typer

import bayesppl as bp
from bayesppl.cli.output import Csv, Json, Output, Report, Seed, Validate, pairs


def query(
    network: Annotated[Path, typer.Argument(help="A BIF, XMLBIF, NET, XDSL, UAI or DNE file.")],
    given: Annotated[
        list[str] | None, typer.Option(metavar="NODE=STATE", help="A finding. Repeatable.")
    ] = None,
    do: Annotated[
        list[str] | None, typer.Option(metavar="NODE=STATE", help="An intervention. Repeatable.")
    ] = None,
    target: Annotated[
        list[str] | None, typer.Option(metavar="NODE", help="A node to show; by default, all.")
    ] = None,
    validate: Validate = False,
    report: Report = None,
    csv: Csv = None,
    as_json: Json = False,
    seed: Seed = 1,
) -> None:
    """Posterior probabilities in a Bayes net.

    Example: bayesppl query asia.bif --given smoke=yes --given xray=yes --target lung
    """
    import pandas as pd

    from bayesppl.families.networks.content import states_table

    output = Output([network], validate, report, csv, as_json, seed)
    case = bp.read_network(network).do(pairs(do, "--do")).given(pairs(given, "--given"))
    posterior = case.exact()
    dists = {name: posterior[name] for name in target} if target else dict(posterior.items())
    dists = {name: dist for name, dist in dists.items() if target or name not in case.evidence}
    rows = [(name, *pair) for name, dist in dists.items() for pair in dist.to_dict().items()]
    frame = pd.DataFrame(rows, columns=["node", "state", "probability"])
    frame.attrs = {
        "evidence": case.evidence,
        "interventions": case.interventions,
        "log_evidence": posterior.log_evidence,
        "method": posterior.method,
    }
    text = states_table(dists, posterior).text()
    output.finish(case, frame, text, lambda: case.report_content(0.95, tuple(dists)))
