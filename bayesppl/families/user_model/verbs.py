"""The verbs as functions, for a PyMC model that a user wrote as for any of ours."""

import sys
from typing import TYPE_CHECKING, Any

from bayesppl.core.errors import BayesPPLError
from bayesppl.distributions.posterior import Posterior
from bayesppl.families.model import Model

if TYPE_CHECKING:
    import arviz as az
    import pymc as pm
    import xarray as xr

    from bayesppl.verdict.result import Validation


def is_pymc_model(model: object) -> bool:
    """Without loading PyMC, which whoever has such a model has done already."""
    return "pymc" in sys.modules and isinstance(model, sys.modules["pymc"].Model)


def as_model(model: object) -> Model:
    """One of our models as it is, or a `pm.Model` with the same verbs."""
    if isinstance(model, Model):
        return model
    if not is_pymc_model(model):
        kind = type(model).__name__
        raise BayesPPLError(f"Expected a bayesppl model or a pm.Model, not a {kind}.")
    from bayesppl.families.user_model.model import UserModel

    return UserModel(model)


def exact(model: "Model | pm.Model") -> Posterior:
    """The exact posterior: by closed form, variable elimination or quadrature.

    A `pm.Model` is split into independent parts, and each takes the first path that applies.

    Parameters
    ----------
    model : a bayesppl model or pm.Model
        Any `pm.Data` is read at its present value.

    Returns
    -------
    Posterior
        Its `methods` say how each variable was solved, and `unsolved` why any other was not.
        A `pm.Model`'s Deterministics and predictions are included, by Monte Carlo.

    Raises
    ------
    NoExactPath
        If no variable can be solved.
    ImpossibleEvidence
        If the observations have probability 0.

    Examples
    --------
    >>> import bayesppl as bp
    >>> import pymc as pm
    >>> with pm.Model() as model:
    ...     _ = pm.Binomial("heads", 10, pm.Beta("theta", 2, 2), observed=7)
    >>> posterior = bp.exact(model)
    >>> posterior["theta"], posterior.method
    (Beta(9, 5), 'closed form')
    """
    return as_model(model).exact()


def reference(model: "Model | pm.Model") -> Posterior:
    """The posterior without MCMC: exact where it can be, and else by importance sampling.

    Parameters
    ----------
    model : a bayesppl model or pm.Model
        Any `pm.Data` is read at its present value.

    Returns
    -------
    Posterior
        Its `basis` says which variables are exact, and each of the others carries its `error`.
        The same model always gives the same answer.

    Raises
    ------
    NoExactPath
        If no variable is exact, and importance sampling fails its own diagnostics.

    Examples
    --------
    >>> import bayesppl as bp
    >>> import pymc as pm
    >>> with pm.Model() as model:
    ...     _ = pm.Bernoulli("y", logit_p=pm.Normal("b", shape=4).sum(), observed=1)
    >>> posterior = bp.reference(model)
    >>> posterior.basis
    {'b': 'importance sampling'}
    >>> posterior["b"].mean().round(1)
    array([0.3, 0.3, 0.3, 0.3])
    """
    return as_model(model).reference()


def sample(
    model: "Model | pm.Model", draws: int = 1000, **options: Any
) -> "az.InferenceData | xr.DataTree":
    """Draws by MCMC: NUTS for continuous variables, and blocked Gibbs for discrete ones.

    Parameters
    ----------
    model : a bayesppl model or pm.Model
        The model to sample.
    draws : int, default 1000
        The number of draws in each chain.
    **options
        `chains`, `tune`, `cores`, `random_seed`, `progressbar` and `target_accept`, as for
        `pm.sample`; `sampler="pymc"` to keep PyMC's own steps; and `budget`, the most table
        entries in a block of blocked Gibbs.

    Returns
    -------
    arviz.InferenceData or xarray.DataTree
        Whichever `pm.sample` returns in the installed version.

    Examples
    --------
    >>> import bayesppl as bp
    >>> idata = bp.sample(bp.examples.coin(), 500, chains=2, random_seed=1, progressbar=False)
    >>> idata["posterior"]["theta"].shape
    (2, 500)
    """
    return as_model(model).sample(draws, **options)


def validate(model: "Model | pm.Model", idata: object = None, **options: Any) -> "Validation":
    """The verdict on some draws: whether they follow the model's posterior.

    Parameters
    ----------
    model : a bayesppl model or pm.Model
        The model whose posterior the draws should follow.
    idata : ArviZ data, a netCDF path, or a mapping of arrays shaped (chain, draw, ...), optional
        The draws, from any sampler. Without them the model is sampled.
    **options
        `alpha`, the chance that a correct sampler is called wrong (0.001); `hdi_prob`, the
        probability in the HDIs that are compared (0.95); `var_names`, the variables to check
        (all); and, if there is no `idata`, the options of `sample`.

    Returns
    -------
    Validation
        Its `verdict` is "agree", "consistent", "inconclusive" or "disagree". Its `basis` says what
        each variable was checked against: an exact answer, importance sampling, or identities.

    Raises
    ------
    NoExactPath
        If the model's graph cannot be read, as with a minibatch.

    Examples
    --------
    >>> import bayesppl as bp
    >>> coin = bp.examples.coin()
    >>> theta = coin.exact().draw(4000, random_seed=1)["theta"].reshape(4, 1000)
    >>> bp.validate(coin, {"theta": theta}).verdict
    'agree'
    >>> bp.validate(coin, {"theta": theta + 0.02}).verdict
    'disagree'
    """
    return as_model(model).validate(idata, **options)
