"""The command that asks a network file a question."""

from pathlib import Path
from typing import Annotated

from typer import Argument, Option

import bayesppl as bp
from bayesppl.cli.options import Csv, Json, Report, Seed, Validate, pairs
from bayesppl.cli.output import Output


def query(
    network: Annotated[Path, Argument(help="A BIF, XMLBIF, NET, XDSL, UAI or DNE file.")],
    given: Annotated[
        list[str] | None, Option(metavar="NODE=STATE", help="A finding. Repeatable.")
    ] = None,
    do: Annotated[
        list[str] | None, Option(metavar="NODE=STATE", help="An intervention. Repeatable.")
    ] = None,
    target: Annotated[
        list[str] | None, Option(metavar="NODE", help="A node to show; by default, all.")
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
    names = target or [name for name, _ in posterior.items() if name not in case.evidence]
    dists = {name: posterior[name] for name in names}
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
