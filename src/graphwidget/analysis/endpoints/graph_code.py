"""Writes the Python that gives a model's Graph. It assigns no variable, and names one only if that holds the graph."""

import json
import os
import sys
from pathlib import Path
from typing import NamedTuple

from graphwidget.model.model import Model
from graphwidget.model.provenance import GivenPath, GivenVariable, variables_holding


class GraphCode(NamedTuple):
    expression: str
    remark: str = ""
    """What the reader must do before it runs."""


def string_literal(text: str) -> str:
    return json.dumps(text, ensure_ascii=False) if text.isprintable() else repr(text)


def graph_code(model: Model, *, shareable: bool = False) -> GraphCode:
    """`shareable` is for code that is saved with a page or notebook, which must not give away the user's folders."""
    provenance, pins = model.provenance, dict(model.pinned_shapes)
    source = provenance.source
    if not isinstance(source, GivenPath):
        for handle, own_pins in sorted(provenance.handles.items(), key=lambda each: each[1] != pins):
            if name := next(variables_holding(id(handle)), None):
                return GraphCode(name if own_pins == pins else f"{name}.with_shapes({dict.fromkeys(own_pins) | pins})")
    pinning = f".with_shapes({pins})" if pins else ""
    if source is None or (isinstance(source, GivenVariable) and source.name not in variables_holding(source.identity)):
        name = "graph"
        while hasattr(sys.modules["__main__"], name):
            name = f"this_{name}"
        return GraphCode(name + pinning, f"no file or variable holds this graph: assign it to `{name}` first")
    arguments, is_whole = [], True
    for keyword, value in {"": source, **provenance.options}.items():
        if isinstance(value, GivenPath):
            path = _spelled(value, shareable)
            text, is_whole = string_literal(path or Path(value.absolute).name), is_whole and bool(path)
        else:
            text = value.name if isinstance(value, GivenVariable) else repr(value)
        arguments.append(f"{keyword}={text}" if keyword else text)
    return GraphCode(f"gw.load({', '.join(arguments)}){pinning}", "" if is_whole else "add the folder to the path")


def _spelled(path: GivenPath, shareable: bool) -> str | None:
    """None if it cannot be shared."""
    if GivenPath.of(path.text) == path and not (shareable and os.path.isabs(path.text)):
        return path.text
    if Path(path.absolute).is_relative_to(Path.cwd()) and Path.cwd().name:
        return os.path.relpath(path.absolute)
    return None if shareable else path.absolute
