"""The verbs as functions, for a PyMC model that a user wrote as for any of ours."""

from collections.abc import Sequence
from typing import TYPE_CHECKING, Any

from bayesppl.core.errors import BayesPPLError
from bayesppl.core.text import listing
from bayesppl.distributions.posterior import Posterior
from bayesppl.families.model import ALPHA, Model

if TYPE_CHECKING:
    from bayesppl.pymc_graph.reader import Reader
    from bayesppl.verdict.draws import Run
    from bayesppl.verdict.result import Validation


class UserModel(Model):
    _owns_pymc_model = False

    def __init__(self, model: Any) -> None:
        self._model = model

    def to_pymc(self) -> Any:
        return self._model

    def exact(self) -> Posterior:
        from bayesppl.families.user_model.solve import read, solve
        from bayesppl.pymc_graph.versions import quiet_pytensor

        with quiet_pytensor():
            return solve(read(self._model), {})

    def validate(
        self,
        idata: Any = None,
        *,
        alpha: float = ALPHA,
        hdi_prob: float = 0.95,
        var_names: Sequence[str] | None = None,
        **sampling: Any,
    ) -> "Validation":
        from bayesppl.families.user_model.recorded import changed_data
        from bayesppl.families.user_model.reference import ModelReference
        from bayesppl.families.user_model.solve import read
        from bayesppl.pymc_graph.versions import quiet_pytensor
        from bayesppl.verdict.compare import Settings, inconclusive
        from bayesppl.verdict.draws import Run

        run = None if idata is None else Run.of(idata)
        with quiet_pytensor():
            reader = read(self._model)
            changed = changed_data(reader, run.data if run else {})
            if run and (cause := _other_posterior(reader, run, changed)):
                finding = (
                    f"{cause}, so the two cannot be compared. Set the data back with "
                    "pm.set_data, or sample again."
                )
                return inconclusive(run, Settings.of(alpha, hdi_prob, var_names), finding)
            reference = ModelReference.of(reader, changed)
            return self._validate(reference, run, alpha, hdi_prob, var_names, **sampling)

    def __repr__(self) -> str:
        return f"a PyMC model of {listing(rv.name for rv in self._model.free_RVs)}"


def _other_posterior(reader: "Reader", run: "Run", changed: set[Any]) -> str:
    """How the model's posterior has changed since these draws were made, if it has."""
    from bayesppl.families.user_model import recorded

    if names := recorded.bearing_on_posterior(reader, changed):
        return f"The data {listing(names)} changed after sampling"
    # On PyMC 6, extending the draws with predictions overwrites their record of the data.
    if run.has_predictions and run.logp is not None and reader.model.data_vars:
        draws = run.flattened(recorded.layouts(reader, reader.model.free_RVs))
        if recorded.density_changed(reader, draws, run.logp):
            return "By the recorded log probabilities, the data changed or else the draws did"
    return ""


def as_model(model: Any) -> Model:
    if isinstance(model, Model):
        return model
    if not hasattr(model, "free_RVs"):
        raise BayesPPLError(
            f"Expected a bayesppl model or a pm.Model, not a {type(model).__name__}."
        )
    return UserModel(model)


def exact(model: Any) -> Posterior:
    """The exact posterior. For a `pm.Model`, `methods` and `unsolved` say how far it got."""
    return as_model(model).exact()


def sample(model: Any, draws: int = 1000, **options: Any) -> Any:
    """MCMC. The options are those of `Model.sample`."""
    return as_model(model).sample(draws, **options)


def validate(model: Any, idata: Any = None, **options: Any) -> "Validation":
    """The verdict on some draws. The options are those of `Model.validate`."""
    return as_model(model).validate(idata, **options)
