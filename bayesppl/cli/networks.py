"""The command that asks a network file a question."""

from functools import partial
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, cast

from typer import Argument, Option

import bayesppl as bp
from bayesppl.cli.options import Csv, Json, Report, Seed, Validate, pairs
from bayesppl.cli.output import Output

if TYPE_CHECKING:
    from bayesppl.distributions.discrete import Discrete

_state = partial(Option, metavar="NODE=STATE")
Findings = Annotated[list[str] | None, _state(help="A finding. Repeatable.")]
Interventions = Annotated[list[str] | None, _state(help="An intervention. Repeatable.")]
Nodes = Annotated[list[str] | None, Option(metavar="NODE", help="A node to show; by default, all.")]


def query(
    network: Annotated[Path, Argument(help="A BIF, XMLBIF, NET, XDSL, UAI or DNE file.")],
    given: Findings = None,
    do: Interventions = None,
    target: Nodes = None,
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
    if target:
        shown = {name: posterior[name] for name in target}
    else:
        shown = {name: dist for name, dist in posterior.items() if name not in case.evidence}
    dists = cast("dict[str, Discrete]", shown)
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
