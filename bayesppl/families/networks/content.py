"""What a report says about a net."""

from collections.abc import Iterable, Mapping
from typing import cast

from bayesppl.distributions.discrete import Discrete
from bayesppl.distributions.findings import finding
from bayesppl.distributions.posterior import Posterior
from bayesppl.presentation.content import MOST_FINDINGS, Content
from bayesppl.presentation.numbers import number
from bayesppl.presentation.tables import TextTable


def case_content(posterior: Posterior, shown: Iterable[str], given: str, prob: float) -> Content:
    """About the nodes that are `shown`. `given` describes the evidence."""
    dists = {name: cast(Discrete, posterior[name]) for name in shown}
    data = given.removeprefix("given ") or "no evidence"
    return Content(
        f"Bayes net {given}".rstrip(),
        [finding(name, dist, prob) for name, dist in dists.items()][:MOST_FINDINGS],
        [states_table(dists, posterior)],
        facts={"Prior": posterior.prior, "Method": posterior.method, "Data": data},
    )


def states_table(dists: Mapping[str, Discrete], posterior: Posterior) -> TextTable:
    """A row for each state of each node, and a note of the evidence's probability."""
    rows = [[f"{n} = {s}", number(p)] for n, d in dists.items() for s, p in d.to_dict().items()]
    log = number(posterior.log_evidence)
    note = f"The evidence has log probability {log}."
    if abs(posterior.log_evidence) < 700:  # beyond it, the probability would be written as 0
        note = f"The evidence has probability {number(posterior.evidence)}, or {log} in logs."
    return TextTable(f"Posterior by {posterior.method}", ["", "probability"], rows, [note])
