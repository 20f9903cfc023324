"""A table whose first columns are text and whose others are numbers, for a terminal and for a notebook."""

from collections.abc import Collection, Sequence
from dataclasses import dataclass
from html import escape

from graphwidget.api.listings import Row, printable

MOST_ROWS_SHOWN = 400


@dataclass(frozen=True)
class Table:
    headings: Row
    rows: Sequence[Row]
    text_columns: int
    total: Row | None = None
    stressed: Collection[Row] = ()
    """Rows that stand out, and that show however long the table is."""

    def _shown(self, most: int) -> list[Row]:
        """Too long a table keeps both its ends."""
        left_out = range(most // 2, most // 2 + max(0, len(self.rows) - most))
        shown: list[Row] = []
        skipped = 0
        for position, row in enumerate(self.rows):
            if position in left_out and row not in self.stressed:
                skipped += 1
                continue
            if skipped:
                shown.append([f"... {skipped:,} more", *[""] * (len(self.headings) - 1)])
            shown.append(row)
            skipped = 0
        return shown

    def text(self, most: int = MOST_ROWS_SHOWN) -> str:
        foot = [self.total] if self.total else []
        rows = [list(map(printable, row)) for row in (self.headings, *self._shown(most), *foot)]
        widths = [max(map(len, column)) for column in zip(*rows, strict=True)]
        aligns = [str.ljust if column < self.text_columns else str.rjust for column in range(len(widths))]
        head, *body = (
            "  ".join(align(cell, width) for align, cell, width in zip(aligns, row, widths, strict=True)).rstrip()
            for row in rows
        )
        rule = "-" * len(head)
        return "\n".join([head, rule, *body[:-1], *[rule] * len(foot), *body[-1:]])

    def html(self, most: int = MOST_ROWS_SHOWN) -> str:
        def html_row(tag: str, row: Row) -> str:
            sides = ("left" if column < self.text_columns else "right" for column in range(len(row)))
            cells = (
                f'<{tag} style="text-align:{side}">{escape(cell)}</{tag}>'
                for side, cell in zip(sides, row, strict=True)
            )
            style = ' style="font-weight:bold;background:#ee773340"' * (row in self.stressed)
            return f"<tr{style}>{''.join(cells)}</tr>"

        body = "".join(html_row("td", row) for row in self._shown(most))
        foot = html_row("th", self.total) if self.total else ""
        return f"<table><thead>{html_row('th', self.headings)}</thead><tbody>{body}{foot}</tbody></table>"


def paragraph(sentences: Sequence[str]) -> str:
    return f"<p>{escape(' '.join(sentences))}</p>" if sentences else ""


def without_mathjax(html: str) -> str:
    """MathJax would typeset a name that holds dollar signs."""
    return f'<div class="tex2jax_ignore mathjax_ignore">{html}</div>'
