"""Reports on any model or result."""

from dataclasses import replace
from pathlib import Path
from typing import TYPE_CHECKING

from bayesppl.core.errors import BayesPPLError
from bayesppl.core.files import FilePath, cause
from bayesppl.core.inputs import as_share
from bayesppl.distributions.posterior import Posterior
from bayesppl.families.model import Model
from bayesppl.families.user_model.verbs import as_model, is_pymc_model
from bayesppl.presentation.content import Reportable
from bayesppl.presentation.pages import template_for, write_page
from bayesppl.verdict.reference import Reference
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
        True checks a model by MCMC, with seed 0, and adds the verdict. A `Validation`'s draws
        are judged again against the subject, and must get the same verdict.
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
    if from_pymc := is_pymc_model(subject):
        subject = as_model(subject)
    if not isinstance(subject, Reportable):
        kind = type(subject).__name__
        raise BayesPPLError(f"Cannot report on a {kind}: give a model or a result.")
    prob, check = as_share(prob, "prob"), validate if isinstance(validate, Validation) else None
    if validate is True:
        check = as_model(subject).validate(random_seed=0, hdi_prob=prob)
    elif check is not None and subject is not check.posterior:
        check = _judged_again(check, subject)
    # The check has solved a user's model already, and further than `exact` would.
    content = (check.posterior if from_pymc and check is not None else subject).report_content(prob)
    content.title = title or content.title
    return write_page(content, check, path)


def _judged_again(check: Validation, subject: object) -> Validation:
    """The same draws against the subject, so that a page never vouches for what was not checked."""
    from bayesppl.verdict.compare import NOT_ASKED, CheckOptions, compare
    from bayesppl.verdict.draws import SamplerOutput

    names = list(check.draws) if NOT_ASKED in check.unchecked.values() else None
    options, run = CheckOptions(check.alpha, check.hdi_prob, names), SamplerOutput.of(check.idata)
    try:
        if isinstance(subject, Model):
            again = subject.validate(check.idata, **options._asdict())
        elif isinstance(subject, Posterior):
            # A net's posterior lists its findings too, of which a sampler has no draws.
            fixed = {n for n, p in subject.marginals().items() if p.max() == 1 and not run.holds(n)}
            again = compare(Reference(replace(subject, fixed=subject.fixed | fixed)), run, options)
        else:
            raise BayesPPLError(f"MCMC does not check a {type(subject).__name__}")
        if again.verdict != check.verdict:
            raise BayesPPLError(f"it says {check.verdict!r}, but here it is {again.verdict!r}")
    except BayesPPLError as error:
        raise BayesPPLError(
            f"The Validation does not fit this subject: {cause(error)}. Validate the subject "
            "itself, or give the Validation a report of its own."
        ) from None
    return again
