"""A `pm.Model` that a user wrote, behind the verbs that every model has."""

from typing import Any

import pymc as pm

from bayesppl.core.text import listing
from bayesppl.distributions.posterior import Posterior
from bayesppl.families.model import ALPHA, Model
from bayesppl.families.user_model.recorded import changed_data, posterior_change
from bayesppl.families.user_model.reference import ModelReference
from bayesppl.families.user_model.solve import read, solve
from bayesppl.pymc_graph.versions import quiet_pytensor
from bayesppl.verdict.compare import CheckOptions, inconclusive
from bayesppl.verdict.draws import SamplerOutput
from bayesppl.verdict.result import Validation

REMEDY = "so the two cannot be compared. Set the data back with pm.set_data, or sample again."


class UserModel(Model):
    """It lasts for one call of a verb and is never handed to users, so it has no state to save."""

    _owns_pymc_model = False

    def __init__(self, model: pm.Model) -> None:
        self._model = model

    def to_pymc(self) -> pm.Model:
        return self._model

    def exact(self) -> Posterior:
        with quiet_pytensor():
            return solve(read(self._model), {})

    def validate(self, idata: object = None, **options: Any) -> Validation:
        """As for any model, unless the data have changed since the draws were made."""
        run = None if idata is None else SamplerOutput.of(idata)
        with quiet_pytensor():
            reader = read(self._model)
            changed = changed_data(reader, run.data if run else {})
            if run and (cause := posterior_change(reader, run, changed)):
                alpha, hdi_prob = options.get("alpha", ALPHA), options.get("hdi_prob", 0.95)
                checking = CheckOptions.of(alpha, hdi_prob, options.get("var_names"))
                return inconclusive(run, checking, f"{cause}, {REMEDY}")
            return self._validate(ModelReference.of(reader, changed, {}), run, **options)

    def __repr__(self) -> str:
        return f"a PyMC model of {listing(rv.name for rv in self._model.free_RVs)}"
