"""Reports on any model or result."""

from pathlib import Path
from typing import Any

from bayesppl.core.errors import BayesPPLError
from bayesppl.core.files import FilePath
from bayesppl.core.inputs import as_share
from bayesppl.families.user_model.verbs import as_model
from bayesppl.presentation.content import Reportable
from bayesppl.presentation.pages import template_for, write_page


def report(
    subject: Any,
    path: FilePath,
    *,
    validate: Any = False,
    title: str | None = None,
    prob: float = 0.95,
) -> Path:
    """Write a model or a result to one .html or .md file that needs nothing else.

    `validate=True` checks a model by MCMC and adds the verdict; a `Validation` adds that one.
    """
    template_for(path)
    if not (isinstance(validate, bool | None) or hasattr(validate, "verdict")):
        raise BayesPPLError(f"validate must be True, False or a Validation, not {validate!r}.")
    if hasattr(subject, "free_RVs"):
        subject = as_model(subject)
    if hasattr(subject, "verdict"):
        subject, validate, prob = subject.posterior, subject, subject.hdi_prob
    if not isinstance(subject, Reportable):
        raise BayesPPLError(
            f"Cannot report on a {type(subject).__name__}: give a model or a result."
        )
    found = subject.report_content(as_share(prob, "prob"))
    found.title = title or found.title
    if validate is True:
        validate = as_model(subject).validate(random_seed=0, hdi_prob=prob)
    return write_page(found, None if validate is False else validate, path)
