"""What a cell shows where widgets do not run: a summary, and a picture once a browser has drawn one."""

import base64
import io
import secrets
from collections import Counter
from html import escape
from typing import Any

from graphwidget.errors import GraphError
from graphwidget.model import kinds
from graphwidget.model.model import Model
from graphwidget.view.panels.spelling import counted
from graphwidget.widget.kernel import current_shell

_MOST_LISTED = 8
_MOST_CHARACTERS = 80
_MOST_PIXELS = 4_000_000
_WHY_STATIC = (
    "This is a picture. To explore the graph, open the notebook in Jupyter with a kernel, "
    "which JupyterLab needs even to show a saved widget."
)
_COLOURS = 64
"""The picture is stored twice in the notebook, and a palette makes it about a quarter of the size."""


def headline(model: Model) -> str:
    functions = len(model.graph_def.library.function)
    counts = [counted(model.body.size, "node"), *([counted(functions, "function")] if functions else [])]
    return f"{_printable(model.origin.label)}: {', '.join(counts)}"


def summary(model: Model) -> dict[str, str]:
    """By MIME type. It needs only names and ops, so it does not hold up a large graph's first picture."""
    body = model.body
    placeholders = [body.names[node] for node in body.nodes_with_op(kinds.REQUIRED_PLACEHOLDER)]
    scopes = Counter(name.partition("/")[0] for name in body.names if "/" in name)
    rows = {
        "Placeholders": _listed(placeholders, len(placeholders)),
        "Largest scopes": _commonest(scopes),
        "Commonest ops": _commonest(Counter(body.ops[: body.size])),
    }
    rows = {title: text for title, text in rows.items() if text}
    cells = "".join(
        f'<tr><th style="text-align:left">{title}</th><td style="text-align:left">{escape(text)}</td></tr>'
        for title, text in rows.items()
    )
    return {
        "text/plain": "\n".join([headline(model), *(f"{title}: {text}" for title, text in rows.items())]),
        # MathJax would typeset a name that holds dollar signs.
        "text/html": f'<div class="tex2jax_ignore mathjax_ignore"><p><b>{escape(headline(model))}</b></p>'
        f"<table>{cells}</table></div>",
    }


def _commonest(counts: Counter[str]) -> str:
    return _listed([f"{name} ({count:,})" for name, count in counts.most_common(_MOST_LISTED)], len(counts))


def _listed(names: list[str], total: int) -> str:
    more = f" and {total - _MOST_LISTED:,} more" if total > _MOST_LISTED else ""
    return ", ".join(map(_printable, names[:_MOST_LISTED])) + more


def _printable(name: str) -> str:
    shown = name if len(name) <= _MOST_CHARACTERS else f"…{name[-_MOST_CHARACTERS:]}"
    return shown if shown.isprintable() else repr(shown)


class StaticFallback:
    """An output of its own, since JupyterLab draws a widget anew when the output that holds it changes.

    The live widget hides it by its class, so it shows exactly where the widget does not.
    """

    def __init__(self) -> None:
        self.css_class = f"graphwidget-still-{secrets.token_hex(8)}"
        self.is_displayed = False
        self._data = {"text/plain": ""}  # any HTML would have JupyterLab load MathJax before the first picture

    def display(self, stand_in: dict[str, str] | None = None) -> None:
        """`stand_in` is a summary, for a cell whose own output has none."""
        if stand_in and "image/png" not in self._data:
            self._data = {**stand_in, "text/html": f'<div class="{self.css_class}">{stand_in["text/html"]}</div>'}
        self.is_displayed = True
        self._publish()

    def replace(self, png: bytes, caption: str) -> None:
        """It shows from the next `update`."""
        encoded = base64.b64encode(_with_palette(png)).decode()
        image = f'<img alt="{escape(caption)}" style="max-width:100%" src="data:image/png;base64,{encoded}">'
        # A PDF takes the PNG, and a web page the HTML.
        self._data = {
            "text/plain": f"<Picture of {caption}>",
            "text/html": f'<div class="{self.css_class}">{image}<p><small>{_WHY_STATIC}</small></p></div>',
            "image/png": encoded,
        }

    def update(self) -> None:
        self._publish(update=True)

    def _publish(self, **options: Any) -> None:
        if self.is_displayed:
            current_shell().display_pub.publish(self._data, transient={"display_id": self.css_class}, **options)


def _with_palette(png: bytes) -> bytes:
    try:
        from PIL import Image
    except ImportError:  # the palette only saves space
        return png

    smaller = io.BytesIO()
    try:
        with Image.open(io.BytesIO(png), formats=["PNG"]) as image:
            if image.width * image.height > _MOST_PIXELS:
                raise GraphError(f"The picture for the cell's output has more than {_MOST_PIXELS:,} pixels.")
            image.convert("RGB").quantize(_COLOURS, Image.Quantize.MAXCOVERAGE).save(smaller, "PNG")
    except (OSError, Image.DecompressionBombError):
        raise GraphError("The picture for the cell's output is not a PNG file that can be read.") from None
    return smaller.getvalue()
