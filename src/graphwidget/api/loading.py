"""The way in."""

import sys
import time
from collections.abc import Iterable
from contextlib import closing
from typing import Any

from graphwidget.api.graph import Graph
from graphwidget.errors import GraphError
from graphwidget.formats.loading import load_model

_QUIET_SECONDS = 1.0
_SECONDS_BETWEEN_UPDATES = 0.2


def load(
    source: Any, *, checkpoint: Any = None, tags: str | Iterable[str] | None = None, index: int | None = None
) -> Graph:
    """Opens a file, a folder, bytes or a live TensorFlow object.

    `checkpoint` names the weights: None looks for those that belong to the source, and False takes none.
    `tags` and `index` choose among the graphs of a source that holds several.
    """
    if isinstance(source, Graph):
        if checkpoint is not None or tags is not None or index is not None:
            raise GraphError("This graph is already loaded. Pass `checkpoint`, `tags` or `index` with its file.")
        return source
    tags = list(tags) if isinstance(tags, Iterable) and not isinstance(tags, str) else tags
    with closing(_ProgressLine()) as line:
        model = load_model(source, checkpoint=checkpoint, tags=tags, index=index, progress=line.report)
    model.provenance.record(source, checkpoint=checkpoint, tags=tags, index=index)
    return Graph(model)


class _ProgressLine:
    """One line in a notebook or terminal, which appears only if a load is slow and goes when it ends."""

    def __init__(self) -> None:
        self._next_update = time.monotonic() + _QUIET_SECONDS
        self._shown = ""
        self._display: Any = None

    def report(self, doing: str, fraction: float | None) -> None:
        if (now := time.monotonic()) >= self._next_update:
            self._next_update = now + _SECONDS_BETWEEN_UPDATES
            self._show(f"{doing}..." if fraction is None else f"{doing}: {fraction:.0%}")

    def close(self) -> None:
        if self._shown:
            self._show("")

    def _show(self, text: str) -> None:
        ipython = sys.modules.get("IPython")
        if ipython and hasattr(ipython.get_ipython(), "kernel"):
            bundle = {"text/plain": text} if text else {"text/plain": "", "text/html": ""}
            if self._display is None:
                self._display = ipython.display.display(bundle, raw=True, display_id=True)
            else:
                self._display.update(bundle, raw=True)
        elif sys.stderr is not None and sys.stderr.isatty():
            print(f"\r{text.ljust(len(self._shown))}\r", end="", file=sys.stderr, flush=True)
        self._shown = text
