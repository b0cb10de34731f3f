"""One table of text, shown in a terminal, a notebook or Markdown. Cells never become markup."""

import html
import re
from collections.abc import Sequence
from dataclasses import dataclass

MOST_ROWS = 30
WIDTH = 140


def plain_text(text: str) -> str:
    """Control characters made visible, so that a label cannot drive the terminal."""
    return re.sub(r"[\x00-\x1f\x7f-\x9f]", lambda match: repr(match[0])[1:-1], text)


def markdown_text(text: str) -> str:
    """Text that Markdown shows as it is: no emphasis, link, mathematics or HTML."""
    escaped = re.sub(r"[\\`*_\[\]|#$~@]|:(?=//)|(?<=www)\.", r"\\\g<0>", plain_text(text))
    return html.escape(escaped, quote=False)


@dataclass(frozen=True)
class TextTable:
    """Cells that are written already. The first column names the rows."""

    title: str
    header: Sequence[str]
    rows: Sequence[Sequence[str]]
    notes: Sequence[str] = ()
    left_out: int = 0  # rows that exist but are not shown

    @property
    def _notes(self) -> list[str]:
        more = [f"… and {self.left_out:,} more rows."] if self.left_out else []
        return [*more, *self.notes]

    def text(self) -> str:
        cells = [[plain_text(cell) for cell in row] for row in (self.header, *self.rows)]
        widths = [max(map(len, column)) for column in zip(*cells, strict=True)]
        # Columns that pass the width of a terminal continue below, beside the first again.
        blocks: list[list[int]] = [[]]
        for column in range(1, len(widths)):
            if blocks[-1] and sum(widths[i] + 2 for i in (0, *blocks[-1], column)) > WIDTH:
                blocks.append([])
            blocks[-1].append(column)
        lines = [
            "  ".join([row[0].ljust(widths[0]), *(row[i].rjust(widths[i]) for i in block)]).rstrip()
            for block in blocks
            for row in cells
        ]
        return "\n".join([plain_text(self.title), *lines, *map(plain_text, self._notes)])

    def html(self) -> str:
        def row(cells: Sequence[str], tag: str) -> str:
            return f"<tr>{''.join(f'<{tag}>{html.escape(c)}</{tag}>' for c in cells)}</tr>"

        body = "".join(row(cells, "td") for cells in self.rows)
        notes = "".join(f"<p><small>{html.escape(note)}</small></p>" for note in self._notes)
        # The classes keep a notebook from typesetting a label that holds dollar signs.
        return (
            '<div class="bayesppl tex2jax_ignore mathjax_ignore">'
            f"<p><strong>{html.escape(self.title)}</strong></p>"
            f"<table><thead>{row(self.header, 'th')}</thead><tbody>{body}</tbody></table>"
            f"{notes}</div>"
        )

    def markdown(self) -> str:
        header, *rows = (
            f"| {' | '.join(map(markdown_text, cells))} |" for cells in (self.header, *self.rows)
        )
        rule = "|:--|" + "--:|" * (len(self.header) - 1)
        grid = "\n".join([header, rule, *rows])
        title = f"**{markdown_text(self.title)}**"
        return "\n\n".join([title, grid, *map(markdown_text, self._notes)])


class Tabular:
    """A result that prints as a table, in a terminal and in a notebook."""

    def as_table(self, most_rows: int = MOST_ROWS) -> TextTable:
        """The table that is printed, cut to `most_rows`."""
        raise NotImplementedError

    def __repr__(self) -> str:
        return self.as_table().text()

    def _repr_html_(self) -> str:
        return self.as_table().html()
