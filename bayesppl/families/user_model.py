"""The verbs as functions, for a PyMC model that a user wrote as for any of ours."""

from typing import TYPE_CHECKING, Any

from bayesppl.core.errors import BayesPPLError
from bayesppl.core.posterior import Posterior
from bayesppl.families.model import Model

if TYPE_CHECKING:
    from bayesppl.validation.result import Validation


class UserModel(Model):
    _owns_pymc_model = False

    def __init__(self, model: Any) -> None:
        self._model = model

    def to_pymc(self) -> Any:
        return self._model


def as_model(model: Any) -> Model:
    if isinstance(model, Model):
        return model
    if not hasattr(model, "free_RVs"):
        raise BayesPPLError(
            f"Expected a bayesppl model or a pm.Model, not a {type(model).__name__}."
        )
    return UserModel(model)


def exact(model: Any) -> Posterior:
    """The exact posterior."""
    return as_model(model).exact()


def sample(model: Any, draws: int = 1000, **options: Any) -> Any:
    """MCMC. The options are those of `Model.sample`."""
    return as_model(model).sample(draws, **options)


def validate(model: Any, idata: Any = None, **options: Any) -> "Validation":
    """The verdict on some draws. The options are those of `Model.validate`."""
    return as_model(model).validate(idata, **options)
