"""Explore, question and run TensorFlow graphs in Jupyter, without TensorFlow."""

import sys
from importlib import import_module as _import_module
from typing import TYPE_CHECKING, Any

from graphwidget.api.graph import Graph
from graphwidget.api.loading import load
from graphwidget.api.nodes import Node, Tensor
from graphwidget.api.session import Session
from graphwidget.errors import GraphError, UninitializedWarning

if TYPE_CHECKING:
    from graphwidget.api.building import Builder
    from graphwidget.api.diff import diff
    from graphwidget.widget import GraphWidget

__all__ = [
    "Builder",
    "Graph",
    "GraphError",
    "GraphWidget",
    "Node",
    "Session",
    "Tensor",
    "UninitializedWarning",
    "diff",
    "load",
]

# Scripts and the command line should not pay for these. The widget libraries alone take about a second.
_IMPORTED_ON_USE = {
    "Builder": "graphwidget.api.building",
    "GraphWidget": "graphwidget.widget",
    "diff": "graphwidget.api.diff",
}


def __dir__() -> list[str]:
    return [*globals(), *_IMPORTED_ON_USE]


def __getattr__(name: str) -> Any:
    if name in _IMPORTED_ON_USE:
        return getattr(_import_module(_IMPORTED_ON_USE[name]), name)
    raise AttributeError(f"module 'graphwidget' has no attribute {name!r}")


def load_ipython_extension(shell: Any) -> None:
    """Registers %graph. IPython calls this for `%load_ext graphwidget`."""
    from graphwidget.magic import register

    register(shell)


if "IPython" in sys.modules and (_shell := sys.modules["IPython"].get_ipython()) is not None:
    load_ipython_extension(_shell)
