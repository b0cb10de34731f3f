"""A `pm.Model` that a user wrote, behind the verbs that every model has."""

from dataclasses import replace
from typing import Any, cast

import pymc as pm

from bayesppl.core.progress import progress_bars
from bayesppl.core.text import listing
from bayesppl.distributions.empirical import Empirical
from bayesppl.distributions.posterior import Posterior
from bayesppl.distributions.resampled import Guarded
from bayesppl.families.model import ALPHA, Model
from bayesppl.families.user_model.derived import with_derived
from bayesppl.families.user_model.recorded import changed_data, posterior_change
from bayesppl.families.user_model.reference import ModelReference
from bayesppl.families.user_model.solve import read, required, solve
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
        return self._posterior(approximate=False)

    def reference(self) -> Posterior:
        return self._posterior(approximate=True)

    def _posterior(self, approximate: bool) -> Posterior:
        with quiet_pytensor():
            reader = read(self._model)
            solution = solve(reader, {}, reader.free if approximate else ())
            posterior, skipped = with_derived(reader, solution.posterior, solution.leaves, set())
        derived = {
            name: replace(x, distribution=Guarded.around(cast(Empirical, x.distribution)))
            for name, x in posterior.derived.items()
        }
        notes = (
            *posterior.notes,
            *(f"{name} is left out: {why}." for name, why in skipped.items()),
        )
        return required(replace(posterior, derived=derived, notes=notes))

    def validate(self, idata: object = None, **options: Any) -> Validation:
        """As for any model, unless the data have changed since the draws were made."""
        run = None if idata is None else SamplerOutput.of(idata)
        bars = (options.get if run is None else options.pop)("progressbar", True)
        with quiet_pytensor(), progress_bars(bool(bars)):
            reader = read(self._model)
            changed = changed_data(reader, run.data if run else {})
            alpha, hdi_prob = options.get("alpha", ALPHA), options.get("hdi_prob", 0.95)
            checking = CheckOptions.of(alpha, hdi_prob, options.get("var_names"))
            if run and (cause := posterior_change(reader, run, changed)):
                return inconclusive(run, checking, f"{cause}, {REMEDY}")
            wanted = (x for name, x in reader.model.named_vars.items() if checking.wants(name))
            named = [x for x in wanted if run is None or run.holds(x.name)]
            reference = ModelReference.of(reader, changed, {}, reader.uses(named))
            options["var_names"] = checking.var_names  # which may have come as an iterator
            return self._validate(reference, run, **options)

    def __repr__(self) -> str:
        return f"a PyMC model of {listing(rv.name for rv in self._model.free_RVs)}"
