"""Assertions for test suites."""

from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from bayesppl.verdict.result import Validation


def assert_agrees(model: Any, idata: Any = None, **options: Any) -> "Validation":
    """Raise AssertionError, with the offending rows, unless the verdict is "agree".

    `model` is one of ours, a `pm.Model`, or a finished `Validation`. The other arguments are those
    of `validate`, but the seed is fixed by default, so that a test repeats.
    """
    from bayesppl.families.user_model.verbs import validate
    from bayesppl.verdict.result import Validation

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
