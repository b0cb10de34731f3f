"""The missing values that the sampler fills in on its way to a learned net's tables."""

from collections.abc import Mapping
from dataclasses import dataclass, field

import numpy as np

from bayesppl.core.inputs import Array
from bayesppl.core.names import helper_name, storable
from bayesppl.distributions.parts import Draws
from bayesppl.distributions.posterior import Posterior
from bayesppl.families.networks.dag import Dag
from bayesppl.verdict.reference import Reference, ShapeOnly


@dataclass(frozen=True, eq=False)
class ImputedReference(Reference):
    """Filled-in values are covered by the tables' checks, except that each must be a state."""

    cards: Mapping[str, int] = field(kw_only=True)  # the number of states, by variable

    @classmethod
    def of(cls, posterior: Posterior, dag: Dag, incomplete: Array) -> "ImputedReference":
        taken, watched, cards = set(map(storable, dag.index)), {}, {}
        for node, missing in zip(dag.domains, (incomplete < 0).sum(axis=0).tolist(), strict=True):
            if missing and len(node.states) > 1:
                name = helper_name(f"{storable(node.name)}_blank", taken)
                watched[name], cards[name] = ShapeOnly((missing,)), len(node.states)
        skipped = dict.fromkeys(watched, "filled-in values are judged by the tables that they give")
        return cls(posterior, skipped, watched, cards=cards)

    def impossible(self, draws: Draws) -> dict[str, str]:
        strays = {name: x[~np.isin(x, range(self.cards[name]))] for name, x in draws.items()}
        return {
            name: f"{len(x):,} draws, such as {x[0]}, stand for no state"
            for name, x in strays.items()
            if len(x)
        }
