"""The verbs as functions."""

from typing import TYPE_CHECKING, Any

from bayesppl.core.posterior import Posterior

if TYPE_CHECKING:
    from bayesppl.validation.result import Validation


def exact(model: Any) -> Posterior:
    """The exact posterior."""
    return model.exact()


def sample(model: Any, draws: int = 1000, **options: Any) -> Any:
    """MCMC. The options are those of `Model.sample`."""
    return model.sample(draws, **options)


def validate(model: Any, idata: Any = None, **options: Any) -> "Validation":
    """The verdict on some draws. The options are those of `Model.validate`."""
    return model.validate(idata, **options)
