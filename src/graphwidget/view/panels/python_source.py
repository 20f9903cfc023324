"""The parts of "Copy view as Python" that only the kernel knows."""

import math
from typing import Any, TypedDict

import numpy as np

from graphwidget.analysis.endpoints.graph_code import graph_code
from graphwidget.view.protocol import Empty, request
from graphwidget.view.view import View

_MOST_ELEMENTS = 100


class PythonSource(TypedDict):
    graph: str
    remark: str
    """What the reader must do about `graph`, if anything."""
    feeds: str | None
    large_feeds: list[str]
    """The names of those that are left out."""
    stops: list[str]


@request("python_source")
def python_source(view: View, query: Empty) -> PythonSource:
    graph = graph_code(view.model)
    feeds = view.host.feeds
    small = {name: value for name, value in feeds.items() if np.size(value) <= _MOST_ELEMENTS}
    entries = [f"{name!r}: {_literal(np.asarray(value, object).tolist())}" for name, value in small.items()]
    return {
        "graph": graph.expression,
        "remark": graph.remark,
        "feeds": f"{{{', '.join(entries)}}}" if entries else None,
        "large_feeds": [name for name in feeds if name not in small],
        "stops": [repr(stop) for stop in view.host.walk],
    }


def _literal(value: Any) -> str:
    if isinstance(value, np.generic | np.ndarray):
        value = value.tolist()
    if isinstance(value, list):
        return f"[{', '.join(map(_literal, value))}]"
    if isinstance(value, float) and not math.isfinite(value):
        return f'float("{value}")'
    if isinstance(value, complex):
        return f"complex({_literal(value.real)}, {_literal(value.imag)})"
    return repr(value)
