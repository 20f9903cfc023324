"""Feeds as they are typed, and results as they are printed."""

import ast
import json
import math
from collections.abc import Iterable, Mapping
from pathlib import Path
from typing import Any

import numpy as np

from graphwidget.api.calling import encoded
from graphwidget.api.graph import Graph
from graphwidget.cli.data import DataReader
from graphwidget.errors import GraphError
from graphwidget.model.dtypes import Array, dtype_of


def best_output(graph: Graph) -> str:
    if not (outputs := graph.outputs()):
        raise GraphError("The graph has no clear output. Name one.")
    return outputs[0].name


def read_feeds(graph: Graph, assignments: Iterable[str], keys: Mapping[str, str], data: DataReader) -> dict[str, Any]:
    """Each is NAME=VALUE, where the name is one of the signature's `keys` or a tensor's."""
    feeds = {}
    for assignment in assignments:
        name, equals, text = assignment.partition("=")
        if not equals:
            raise GraphError(f'The feed "{assignment}" has no value. Write it as NAME=VALUE, such as x:0=[1,2].')
        tensor = graph.tensor(keys.get(name.strip(), name.strip()))
        if tensor.path in feeds:
            raise GraphError(f'"{tensor.path}" is fed twice. Feed it once.')
        if (value := data.read(tensor.path, text)) is None:
            value = encoded(data.model, tensor.path, read_value(tensor.path, text, is_string=tensor.dtype == "string"))
        feeds[tensor.path] = value
    return feeds


def read_value(name: str, text: str, *, is_string: bool) -> Any:
    if text.lower().endswith(".npy"):
        return _read_array(Path(text).expanduser())
    if is_string and text.startswith("@"):
        return Path(text[1:]).expanduser().read_bytes()
    if is_string and not text.lstrip().startswith(("[", '{"', '"', "'", 'b"', "b'")):
        return text
    for parse in (json.loads, ast.literal_eval):  # JSON has true and NaN; Python has True, tuples and 1.
        try:
            return parse(text.strip())
        except (ValueError, SyntaxError, TypeError, RecursionError, MemoryError):
            continue
    raise GraphError(f'The value for "{name}" is not a number, a list such as [[1, 2]], or a .npy file: {text[:60]}')


def _read_array(path: Path) -> Array:
    with path.open("rb") as file:
        try:
            array: Array = np.lib.format.read_array(file, allow_pickle=False)
        except (ValueError, EOFError, MemoryError) as error:
            raise GraphError(f"{path} is not a .npy file of numbers or text: {error}") from None
    return array


def plain_result(value: Array | None) -> dict[str, Any] | None:
    """As JSON can hold it. A number that is not finite is the text "nan", "inf" or "-inf"."""
    if value is None:
        return None
    items = np.empty(value.size, object)
    items[:] = [_plain_item(item) for item in value.ravel().tolist()]
    return {"dtype": dtype_of(value), "shape": value.shape, "value": items.reshape(value.shape).tolist()}


def _plain_item(item: Any) -> Any:
    if isinstance(item, bytes):
        return item.decode(errors="backslashreplace")
    if isinstance(item, complex) or (isinstance(item, float) and not math.isfinite(item)):
        return str(item)
    return item
