"""Plain lists that show as tables, in a notebook and in a terminal."""

from collections.abc import Callable, Iterable, Iterator, Sequence
from html import escape
from typing import Any, ClassVar, TypeVar

from graphwidget.analysis.endpoints import Endpoints, Input, Output, Terminal
from graphwidget.analysis.problems import Problem
from graphwidget.api.nodes import Node
from graphwidget.model.tensors import shape_text

T = TypeVar("T")
Row = Sequence[str]
_MOST_ROWS_SHOWN = 30


def printable(text: str) -> str:
    """Spells out line breaks and a terminal's control codes, which a name may hold."""
    if text.isprintable():
        return text
    return "".join(each if each.isprintable() else each.encode("unicode_escape").decode() for each in text)


def type_text(tensor: Terminal) -> str:
    return "" if tensor.port is None else f"{tensor.dtype or 'unknown type'} {shape_text(tensor.shape)}"


class _Listing(list[T]):
    _NOUN: ClassVar[str]
    _HEADINGS: ClassVar[Row]

    def _row(self, item: T) -> Row:
        raise NotImplementedError

    def _rows(self) -> Iterator[Row]:
        yield from map(self._row, self[:_MOST_ROWS_SHOWN])
        if len(self) > _MOST_ROWS_SHOWN:
            yield [f"... and {len(self) - _MOST_ROWS_SHOWN:,} more", *[""] * (len(self._HEADINGS) - 1)]

    def _footer(self) -> str:
        return ""

    def __repr__(self) -> str:
        return "\n".join(filter(None, [self._table(), self._footer()]))

    def _table(self) -> str:
        rows = [[printable(cell) for cell in row] for row in self._rows()]
        if not rows:
            return f"No {self._NOUN}."
        rows.insert(0, list(self._HEADINGS))
        widths = [max(map(len, column)) for column in zip(*rows, strict=True)]
        return "\n".join("  ".join(map(str.ljust, row, widths)).rstrip() for row in rows)

    def _repr_pretty_(self, printer: Any, cycle: bool) -> None:
        printer.text(repr(self))

    def _repr_html_(self) -> str:
        def html_row(tag: str, row: Row) -> str:
            cells = (f'<{tag} style="text-align:left">{escape(cell)}</{tag}>' for cell in row)
            return f"<tr>{''.join(cells)}</tr>"

        body = "".join(html_row("td", row) for row in self._rows())
        table = f"<table><thead>{html_row('th', self._HEADINGS)}</thead><tbody>{body}</tbody></table>"
        footer = f"<p>{escape(text)}</p>" if (text := self._footer()) else ""
        # MathJax would typeset a name that holds dollar signs.
        return f'<div class="tex2jax_ignore mathjax_ignore">{table if body else f"No {self._NOUN}."}{footer}</div>'


class Inputs(_Listing[Input]):
    _NOUN = "inputs"
    _HEADINGS = ("Input", "Kind", "Type", "Why")

    def _row(self, item: Input) -> Row:
        return item.name, item.kind, type_text(item), item.reason


class Outputs(_Listing[Output]):
    """The outputs. The `losses`, `metrics` and `train_ops` are lists apart, and show below them."""

    _NOUN = "outputs"
    _HEADINGS = ("Name", "Kind", "Type", "Needs", "Why")

    def __init__(self, endpoints: Endpoints) -> None:
        super().__init__(endpoints.outputs)
        self.losses = list(endpoints.losses)
        self.metrics = list(endpoints.metrics)
        self.train_ops = list(endpoints.train_ops)

    def _row(self, item: Output) -> Row:
        return item.name, item.kind, type_text(item), ", ".join(item.needs), item.reason

    def _rows(self) -> Iterator[Row]:
        yield from super()._rows()
        yield from map(self._row, [*self.losses, *self.metrics, *self.train_ops])


class Problems(_Listing[Problem]):
    _NOUN = "problems"
    _HEADINGS = ("Node", "Kind", "Problem")

    def _row(self, item: Problem) -> Row:
        return item.node, item.kind, item.message


class Nodes(_Listing[Node]):
    _NOUN = "nodes"
    _HEADINGS = ("Node", "Op")

    def _row(self, item: Node) -> Row:
        return item.path, item.op


class FoundNodes(Nodes):
    """Says, when it is shown, how many more are inside functions."""

    def __init__(self, nodes: Iterable[Node], count_more: Callable[[], int]) -> None:
        super().__init__(nodes)
        self._count_more = count_more

    def _footer(self) -> str:
        count = self._count_more()
        return f"{count:,} more inside functions. Pass functions=True to find them." if count else ""
