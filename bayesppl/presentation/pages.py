"""One self-contained page, in HTML or Markdown."""

import base64
import io
from collections.abc import Mapping
from pathlib import Path
from typing import TYPE_CHECKING, Protocol

import jinja2

import bayesppl
from bayesppl.core.errors import BayesPPLError
from bayesppl.core.files import FilePath, write_text
from bayesppl.core.inputs import Array, as_path
from bayesppl.presentation.content import Content
from bayesppl.presentation.tables import TextTable, markdown_text

if TYPE_CHECKING:
    from matplotlib.figure import Figure

TEMPLATES = {".html": "report.html", ".htm": "report.html", ".md": "report.md"}
VERDICTS = {
    "agree": "MCMC agrees with the {} answer, within Monte Carlo error.",
    "consistent": "MCMC obeys identities that the posterior must, but may have missed a mode.",
    "disagree": "MCMC disagrees with the {} answer, so one of them is wrong.",
    "inconclusive": "The MCMC run could not confirm the {} answer, nor refute it.",
}


class PageVerdict(Protocol):
    """What a page shows of a check against MCMC."""

    @property
    def verdict(self) -> str: ...

    @property
    def reference_name(self) -> str: ...

    @property
    def draws(self) -> Mapping[str, Array]: ...

    def as_table(self) -> TextTable: ...

    def plot(self) -> "Figure": ...


def template_for(path: FilePath) -> str:
    """The template that a file's ending asks for."""
    if (ending := as_path(path).suffix.lower()) not in TEMPLATES:
        raise BayesPPLError(f"Cannot write {path}: a report's name must end in .html or .md.")
    return TEMPLATES[ending]


def write_page(content: Content, check: PageVerdict | None, path: FilePath) -> Path:
    """Write a report, which says that it was not checked unless there is a `check`."""
    environment = jinja2.Environment(
        loader=jinja2.PackageLoader("bayesppl.presentation", "."),
        autoescape=jinja2.select_autoescape(["html"]),
        trim_blocks=True,
        keep_trailing_newline=True,
    )
    environment.filters.update(text=markdown_text, image=_image)
    meaning = "Not checked against MCMC."
    if check is not None:
        meaning = VERDICTS[check.verdict].format(check.reference_name)
    page = environment.get_template(template_for(path)).render(
        **vars(content),
        meaning=meaning,
        check=check,
        version=bayesppl.__version__,
    )
    return write_text(path, [page])


def _image(figure: "Figure | str") -> str:
    """A figure, or the text of an SVG, as a data URI."""
    if isinstance(figure, str):
        return f"data:image/svg+xml;base64,{base64.b64encode(figure.encode()).decode()}"
    figure.savefig(image := io.BytesIO(), format="png", dpi=130)
    return f"data:image/png;base64,{base64.b64encode(image.getvalue()).decode()}"
