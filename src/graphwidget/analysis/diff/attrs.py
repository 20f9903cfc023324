"""Compares attrs by what they mean, not by how they are spelled."""

from collections.abc import Iterator
from typing import Any

import numpy as np

from graphwidget.errors import GraphError
from graphwidget.model.attrs import FunctionRef, decode_attr
from graphwidget.model.body import Body
from graphwidget.model.dtypes import Array, dtype_of
from graphwidget.model.tensors import decode_modest_tensor, shape_text
from graphwidget.schema import protos

# Notes that an export adds or numbers afresh, and that do not change what a node computes.
_IGNORED = frozenset({"_output_shapes", "_gradient_op_type", "_user_specified_name", "_tensor_names"})
_MOST_ELEMENTS_SHOWN = 8
_MOST_CHARACTERS_SHOWN = 120

Setting = protos.AttrValue | None


def differing_attrs(before: Body, old: int, after: Body, new: int) -> Iterator[tuple[str, str, str]]:
    """The name of each attr that differs, and both values as text. The names of functions are not compared."""
    for name in sorted({*before.node_def(old).attr, *after.node_def(new).attr} - _IGNORED):
        first, second = _setting(before, old, name), _setting(after, new, name)
        if before.ops[old] == after.ops[new]:  # a file that omits a default need not know it
            first = _default(after, new, name) if first is None else first
            second = _default(before, old, name) if second is None else second
        if first != second and not _same_meaning(first, second):
            old_text, new_text = _text(first), _text(second)
            yield name, old_text, new_text + (", with other contents" if new_text == old_text else "")


def _setting(body: Body, node: int, name: str) -> Setting:
    setting = body.attrs(node).proto(name)
    return body.current_attrs(node).proto(name) if setting is None else setting


def _default(body: Body, node: int, name: str) -> Setting:
    op_def = body.op_def(node)
    return op_def.defaults.get(name) if op_def else None


def _same_meaning(first: Setting, second: Setting) -> bool:
    if first is None or second is None or first.tensor.dtype != second.tensor.dtype:
        return False
    try:
        values = [_decoded(first), _decoded(second)]
    except GraphError:
        return False
    ones, others = (value if isinstance(value, list) else [] if value is None else [value] for value in values)
    return len(ones) == len(others) and all(map(_same_item, ones, others))


def _decoded(setting: protos.AttrValue) -> Any:
    return decode_modest_tensor(setting.tensor) if setting.HasField("tensor") else decode_attr(setting)


def _same_item(first: Any, second: Any) -> bool:
    if type(first) is not type(second):
        return False
    if isinstance(first, FunctionRef):
        return repr(first.attrs) == repr(second.attrs)
    if isinstance(first, np.ndarray | float):
        first, second = np.asarray(first), np.asarray(second)
        return first.shape == second.shape and first.dtype == second.dtype and not unequal(first, second).any()
    return bool(first == second)


def unequal(first: Array, second: Array) -> Array:
    """Element by element, with NaN equal to NaN."""
    return np.asarray((first != second) & ((first == first) | (second == second)))


def _text(setting: Setting) -> str:
    if setting is None:
        return "(not set)"
    try:
        value = _decoded(setting)
    except GraphError:
        return "(unreadable)"
    if isinstance(value, np.ndarray):
        shown = np.array2string(value, separator=", ") if value.size <= _MOST_ELEMENTS_SHOWN else ""
        text = " ".join(f"{dtype_of(value)} {shown or 'of shape ' + shape_text(value.shape)}".split())
    elif setting.HasField("shape"):
        text = shape_text(value)
    else:
        text = str(np.float32(value) if isinstance(value, float) else value) or '""'
    return text if len(text) <= _MOST_CHARACTERS_SHOWN else f"{text[:_MOST_CHARACTERS_SHOWN]}..."
