"""Assertions for test suites."""

from typing import TYPE_CHECKING, Any

from bayesppl.families.model import Model
from bayesppl.families.user_model.verbs import validate
from bayesppl.verdict.result import Validation

if TYPE_CHECKING:
    import pymc as pm


def assert_agrees(
    model: "Model | pm.Model | Validation", idata: object = None, **options: Any
) -> Validation:
    """Raise AssertionError, with the offending rows, unless the verdict is "agree".

    Parameters
    ----------
    model : a bayesppl model, pm.Model or Validation
        What to check. A finished `Validation` is judged as it stands.
    idata : ArviZ data, a netCDF path, or a mapping of arrays shaped (chain, draw, ...), optional
        The draws. Without them the model is sampled, by default with seed 0 and no progress bar,
        so that a test repeats.
    **options
        The other arguments of `validate`.

    Returns
    -------
    Validation
        The one that agreed.

    Examples
    --------
    >>> import bayesppl as bp
    >>> draws = {"theta": bp.Beta(9, 3).rvs((4, 1000), rng=0)}
    >>> bp.testing.assert_agrees(bp.BetaBinomial(8, 10), draws).verdict
    'agree'
    >>> bp.testing.assert_agrees(bp.BetaBinomial(7, 10), draws)
    Traceback (most recent call last):
    AssertionError: Verdict: disagree...
    """
    __tracebackhide__ = True  # pytest points at the caller
    return _asserted(["agree"], model, idata, options)


def assert_consistent(
    model: "Model | pm.Model | Validation", idata: object = None, **options: Any
) -> Validation:
    """As `assert_agrees`, but "consistent" passes too: for a model that may have no reference.

    Parameters
    ----------
    model, idata, **options
        As for `assert_agrees`.

    Returns
    -------
    Validation
        The one that passed.

    Examples
    --------
    >>> import bayesppl as bp
    >>> import numpy as np
    >>> import pymc as pm
    >>> with pm.Model() as model:
    ...     _ = pm.CustomDist("x", logp=lambda x: -abs(x), shape=100)
    >>> draws = {"x": np.random.default_rng(0).laplace(size=(4, 1000, 100))}
    >>> bp.testing.assert_consistent(model, draws).basis
    {'x': 'identities'}
    """
    __tracebackhide__ = True
    return _asserted(["agree", "consistent"], model, idata, options)


def _asserted(
    passing: list[str],
    model: "Model | pm.Model | Validation",
    idata: object,
    options: dict[str, Any],
) -> Validation:
    __tracebackhide__ = True
    if isinstance(model, Validation):
        check = model
    else:
        defaults = {"random_seed": 0, "progressbar": False} if idata is None else {}
        check = validate(model, idata, **{**defaults, **options})
    if check.verdict not in passing:
        offending = check.table[~check.table["outcome"].isin(passing)]
        rows = f"\n\n{offending.head(20).to_string(index=False)}" if len(offending) else ""
        raise AssertionError(f"{check!r}{rows}")
    return check
