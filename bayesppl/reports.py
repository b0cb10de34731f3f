"""Reports on any model or result."""

from pathlib import Path
from typing import TYPE_CHECKING

import numpy as np

from bayesppl.core.errors import BayesPPLError
from bayesppl.core.files import FilePath
from bayesppl.core.inputs import as_share
from bayesppl.distributions.base import Continuous
from bayesppl.distributions.discrete import Discrete, Marginal
from bayesppl.distributions.posterior import Posterior
from bayesppl.families.model import Model
from bayesppl.families.user_model.verbs import as_model, is_pymc_model
from bayesppl.presentation.content import Reportable
from bayesppl.presentation.pages import template_for, write_page
from bayesppl.verdict.result import Validation

if TYPE_CHECKING:
    import pymc as pm


def report(
    subject: "Reportable | Validation | pm.Model",
    path: FilePath,
    *,
    validate: bool | Validation | None = False,
    title: str | None = None,
    prob: float = 0.95,
) -> Path:
    """Write a model or a result to one .html or .md file that needs nothing else.

    The page has the findings in plain words, plots, tables, the prior and the method. Unless it
    is given a verdict, it says that it was not checked against MCMC.

    Parameters
    ----------
    subject : model, pm.Model or result
        Any model or fitted estimator, a `Posterior`, a `Validation`, a grid posterior, or a
        classifier's explanation. A `Validation` brings its own verdict and `prob`.
    path : str or path
        The file to write. Its ending, .html or .md, chooses the format.
    validate : bool or Validation, default False
        True checks a model by MCMC, with seed 0, and adds the verdict. A `Validation` adds its
        own, and must be of this very posterior.
    title : str, optional
        In place of the subject's own heading.
    prob : float, default 0.95
        The probability in each HDI.

    Returns
    -------
    pathlib.Path
        The file.

    Examples
    --------
    >>> import bayesppl as bp
    >>> page = bp.report(bp.examples.storm().given(thunder="yes"), "storm.md", title="Thunder")
    >>> page.read_text(encoding="utf-8").splitlines()[0]
    '# Thunder'
    """
    template_for(path)
    if not isinstance(validate, bool | Validation | None):
        raise BayesPPLError(f"validate must be True, False or a Validation, not {validate!r}.")
    if isinstance(subject, Validation):
        validate, prob, subject = subject, subject.hdi_prob, subject.posterior
    if is_pymc_model(subject):
        subject = as_model(subject)
    if not isinstance(subject, Reportable):
        kind = type(subject).__name__
        raise BayesPPLError(f"Cannot report on a {kind}: give a model or a result.")
    content = subject.report_content(as_share(prob, "prob"))
    content.title = title or content.title
    if validate is True:
        validate = as_model(subject).validate(random_seed=0, hdi_prob=prob)
    if not isinstance(validate, Validation):
        return write_page(content, None, path)
    _require_checked(subject, validate.posterior)
    return write_page(content, validate, path)


def _require_checked(subject: object, checked: Posterior) -> None:
    """A verdict on another model, or on other data, would vouch for numbers that it never saw."""
    if subject is checked or not checked.parts:  # without parts, nothing was vouched for
        return
    advice = "Validate the subject itself, or give the Validation a report of its own."
    if not isinstance(subject, Model | Posterior):
        raise BayesPPLError(f"MCMC does not check a {type(subject).__name__}. {advice}")
    shown = subject.exact() if isinstance(subject, Model) else subject
    theirs = dict(checked.items())
    for name, dist in shown.items():
        follows = name in shown.fixed or name in shown.derived
        if not follows and not (name in theirs and _alike(dist, theirs[name])):
            raise BayesPPLError(
                f"The Validation did not check this posterior of {name}: it is of another model, "
                f"prior or data. {advice}"
            )


def _alike(one: Marginal, other: Marginal) -> bool:
    """Equal, up to rounding and the error of quadrature."""
    tolerance = 1e-6 + 10 * (one.error + other.error)
    if isinstance(one, Discrete) and isinstance(other, Discrete):
        ours, theirs, scale = one.probs, other.probs, one.probs
    elif isinstance(one, Continuous) and isinstance(other, Continuous):
        ours, theirs = np.array(one.eti(0.5)), np.array(other.eti(0.5))
        scale = ours[1] - ours[0]
    else:
        return False
    return ours.shape == theirs.shape and np.isclose(ours, theirs, 0, tolerance * scale).all()
