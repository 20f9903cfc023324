"""The list of layers, which shows as a summary table."""

from typing import Any

from graphwidget.analysis.layers import Layer, LayerTable
from graphwidget.api.tables import MOST_ROWS_SHOWN, Table, paragraph, without_mathjax
from graphwidget.model.tensors import shape_text

_HEADINGS = ("Layer", "Kind", "Output shape", "Parameters", "Multiply-adds")
_TEXT_COLUMNS = 3


class Layers(list[Layer]):
    """In flow order. Made by `Graph.layers`. In the totals, weights that layers share count once."""

    def __init__(self, table: LayerTable) -> None:
        super().__init__(table.layers)
        self.parameters = table.parameters
        self.multiply_adds = table.multiply_adds
        self._notes = table.notes

    @property
    def _table(self) -> Table:
        total = ("Total", "", "", f"{self.parameters:,}", f"{self.multiply_adds:,}")
        return Table(_HEADINGS, list(map(_row, self)), _TEXT_COLUMNS, total)

    def __format__(self, most_rows: str) -> str:
        if not self:
            return "No layers."
        return "\n".join([self._table.text(int(most_rows or MOST_ROWS_SHOWN)), *self._notes])

    def __repr__(self) -> str:
        return format(self)

    def _repr_pretty_(self, printer: Any, cycle: bool) -> None:
        printer.text(repr(self))

    def _repr_html_(self) -> str:
        return without_mathjax(self._table.html() + paragraph(self._notes) if self else "No layers.")


def _row(layer: Layer) -> tuple[str, ...]:
    work = "?" if layer.multiply_adds is None else f"{layer.multiply_adds:,}"
    return layer.name, layer.kind, shape_text(layer.shape), f"{layer.parameters:,}", work
