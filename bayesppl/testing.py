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
    if isinstance(model, Validation):
        check = model
    else:
        defaults = {"random_seed": 0, "progressbar": False} if idata is None else {}
        check = validate(model, idata, **{**defaults, **options})
    if check.verdict != "agree":
        offending = check.table[check.table["outcome"] != "agree"]
        rows = f"\n\n{offending.head(20).to_string(index=False)}" if len(offending) else ""
        raise AssertionError(f"{check!r}{rows}")
    return check
