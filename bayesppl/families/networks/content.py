"""What a report says about a net."""

from bayesppl.distributions.base import Discrete
from bayesppl.distributions.posterior import Posterior
from bayesppl.presentation.numbers import number
from bayesppl.presentation.tables import TextTable


def states_table(dists: dict[str, Discrete], posterior: Posterior) -> TextTable:
    rows = [
        [f"{name} = {s}", number(p)]
        for name, dist in dists.items()
        for s, p in dist.to_dict().items()
    ]
    log = posterior.log_evidence
    note = f"The evidence has log probability {number(log)}."
    if abs(log) < 700:  # beyond it, the probability itself would be written as 0
        note = (
            f"The evidence has probability {number(posterior.evidence)}, or {number(log)} in logs."
        )
    return TextTable(f"Posterior by {posterior.method}", ["", "probability"], rows, [note])
