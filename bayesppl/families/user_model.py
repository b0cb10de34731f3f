"""The verbs as functions, for a PyMC model that a user wrote as for any of ours."""

from typing import TYPE_CHECKING, Any

from bayesppl.core.errors import BayesPPLError
from bayesppl.core.posterior import Posterior
from bayesppl.display.numbers import listing
from bayesppl.families.model import Model

if TYPE_CHECKING:
    from bayesppl.validation.result import Validation


class UserModel(Model):
    _owns_pymc_model = False

    def __init__(self, model: Any) -> None:
        self._model = model

    def to_pymc(self) -> Any:
        return self._model

    def exact(self) -> Posterior:
        from bayesppl.core.stacks import quiet_pytensor
        from bayesppl.ppl.solving.solve import solve

        with quiet_pytensor():
            return solve(self._model)

    def _reference(self) -> Posterior:
        from bayesppl.ppl.solving.solve import with_deterministics

        return with_deterministics(self._model, self.exact())

    def __repr__(self) -> str:
        return f"a PyMC model of {listing(rv.name for rv in self._model.free_RVs)}"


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
