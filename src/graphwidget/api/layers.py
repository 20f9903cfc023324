"""The list of layers, which shows as a summary table."""

from html import escape
from typing import Any

from graphwidget.analysis.layers import Layer, LayerTable
from graphwidget.api.listings import printable
from graphwidget.model.tensors import shape_text

_HEADINGS = ("Layer", "Kind", "Output shape", "Parameters", "Multiply-adds")
_TEXT_COLUMNS = 3
_MOST_ROWS_SHOWN = 400


class Layers(list[Layer]):
    """In flow order. Made by `Graph.layers`. In the totals, weights that layers share count once."""

    def __init__(self, table: LayerTable) -> None:
        super().__init__(table.layers)
        self.parameters = table.parameters
        self.multiply_adds = table.multiply_adds
        self._notes = table.notes

    def _rows(self, most: int) -> list[tuple[str, ...]]:
        """With the headings and the totals. Too long a list keeps both its ends."""
        rows = list(map(_row, self))
        if len(rows) > most:
            left_out = len(rows) - most
            rows[most // 2 : most // 2 + left_out] = [(f"... {left_out:,} more", "", "", "", "")]
        return [_HEADINGS, *rows, ("Total", "", "", f"{self.parameters:,}", f"{self.multiply_adds:,}")]

    def __format__(self, most_rows: str) -> str:
        if not self:
            return "No layers."
        rows = [list(map(printable, row)) for row in self._rows(int(most_rows or _MOST_ROWS_SHOWN))]
        widths = [max(map(len, column)) for column in zip(*rows, strict=True)]
        aligns = [str.ljust if column < _TEXT_COLUMNS else str.rjust for column in range(len(widths))]
        head, *body, total = (
            "  ".join(align(cell, width) for align, cell, width in zip(aligns, row, widths, strict=True)).rstrip()
            for row in rows
        )
        rule = "-" * len(head)
        return "\n".join([head, rule, *body, rule, total, *self._notes])

    def __repr__(self) -> str:
        return format(self)

    def _repr_pretty_(self, printer: Any, cycle: bool) -> None:
        printer.text(repr(self))

    def _repr_html_(self) -> str:
        def html_row(tag: str, row: tuple[str, ...]) -> str:
            sides = ("left" if column < _TEXT_COLUMNS else "right" for column in range(len(row)))
            cells = (
                f'<{tag} style="text-align:{side}">{escape(cell)}</{tag}>'
                for side, cell in zip(sides, row, strict=True)
            )
            return f"<tr>{''.join(cells)}</tr>"

        head, *rows, total = self._rows(_MOST_ROWS_SHOWN)
        body = "".join(html_row("td", row) for row in rows) + html_row("th", total)
        table = f"<table><thead>{html_row('th', head)}</thead><tbody>{body}</tbody></table>"
        notes = f"<p>{escape(' '.join(self._notes))}</p>" if self._notes else ""
        # MathJax would typeset a name that holds dollar signs.
        return f'<div class="tex2jax_ignore mathjax_ignore">{table + notes if self else "No layers."}</div>'


def _row(layer: Layer) -> tuple[str, ...]:
    work = "?" if layer.multiply_adds is None else f"{layer.multiply_adds:,}"
    return layer.name, layer.kind, shape_text(layer.shape), f"{layer.parameters:,}", work
