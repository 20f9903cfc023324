"""The Variables tab, and the stored value of a variable, a constant or a checkpoint key."""

import math
from collections import defaultdict
from collections.abc import Callable
from typing import Literal, TypedDict

import numpy as np

from graphwidget.errors import GraphError, unknown_name
from graphwidget.model.constants import stored_constants, stored_key
from graphwidget.model.dtypes import Array, dtype_name
from graphwidget.model.model import Model
from graphwidget.model.paths import find_node
from graphwidget.model.tensors import Shape, decode_modest_tensor, shape_text
from graphwidget.model.variables import Variable
from graphwidget.model.weights import NoWeights, Region
from graphwidget.schema import protos
from graphwidget.view.panels.node import value_kind
from graphwidget.view.panels.values import Preview, Slice, preview, tensor_preview
from graphwidget.view.protocol import Empty, request
from graphwidget.view.view import View

ValueSource = Literal["node", "whole", "key"]
"""A constant or variable, all the parts of a partitioned variable, or a key of the checkpoint."""
Parts = list[tuple[Variable, protos.SaveSliceInfoDef]]


class PartRow(TypedDict):
    node: str
    offset: list[int]
    shape: list[int]
    problem: str | None


class _VariableColumns(TypedDict):
    name: str
    source: ValueSource
    shape: str
    dtype: str
    size: float | None
    trainable: bool


class VariableRow(_VariableColumns, total=False):
    slot_of: str
    """The name of another row."""
    key: str
    """Its key in the checkpoint, if that is not its name."""
    problem: str
    full_shape: list[int]
    parts: list[PartRow]


class VariableTable(TypedDict):
    rows: list[VariableRow]
    checkpoint: str | None
    weights_note: str
    has_graph: bool


class ValueQuery(TypedDict):
    source: ValueSource
    name: str
    slice: Slice | None


def _row(name: str, source: ValueSource, shape: Shape, dtype: str | None, trainable: bool) -> VariableRow:
    is_known = shape is not None and None not in shape
    size = math.prod(float(each or 0) for each in shape or ()) if is_known else None
    return {
        "name": name,
        "source": source,
        "shape": shape_text(shape),
        "dtype": dtype or "?",
        "size": size if size is None or math.isfinite(size) else None,
        "trainable": trainable,
    }


def _partitions(model: Model) -> dict[str, Parts]:
    """The parts of each partitioned variable, in the order in which they lie."""
    parts = defaultdict(list)
    for variable in model.variables.values():
        if variable.slice_info is not None:
            parts[variable.slice_info.full_name].append((variable, variable.slice_info))
    return {name: sorted(own, key=lambda part: list(part[1].var_offset)) for name, own in parts.items()}


def _whole_row(name: str, parts: Parts) -> VariableRow:
    first, info = parts[0]
    row = _row(name, "whole", tuple(info.full_shape), first.dtype, any(part.trainable for part, _ in parts))
    row["full_shape"] = list(info.full_shape)
    row["parts"] = [
        {"node": part.name, "offset": list(own.var_offset), "shape": list(own.var_shape), "problem": part.problem}
        for part, own in parts
    ]
    if problem := next((part.problem for part, _ in parts if part.problem), None):
        row["problem"] = problem
    return row


def row_name(variable: Variable) -> str:
    return variable.name if variable.slice_info is None else variable.slice_info.full_name


@request("variables", slow=True)
def variable_table(view: View, query: Empty) -> VariableTable:
    model = view.model
    unlisted = dict(model.derive(_partitions))
    rows = []
    for variable in model.variables.values():
        name = row_name(variable)
        if variable.slice_info is None:
            row = _row(name, "node", variable.shape, variable.dtype, variable.trainable)
            if variable.problem:
                row["problem"] = variable.problem
        elif name in unlisted:
            row = _whole_row(name, unlisted.pop(name))
        else:
            continue
        if variable.key not in (None, name):
            row["key"] = variable.key or ""
        if variable.slot_of is not None:
            row["slot_of"] = row_name(model.variables[variable.slot_of])
        rows.append(row)
    return {
        "rows": rows + _unused_keys(model),
        "checkpoint": None if isinstance(model.weights, NoWeights) else model.weights.label,
        "weights_note": model.origin.weights_note,
        "has_graph": model.body.size > 0,
    }


def _unused_keys(model: Model) -> list[VariableRow]:
    used = {variable.key for variable in model.variables.values()}
    rows, constants = [], model.derive(stored_constants)
    for key, stored in model.weights.entries.items():
        if key in constants:
            rows.append(_row(constants[key], "node", stored.shape, stored.dtype, False))
        elif key not in used:
            rows.append(_row(key, "key", stored.shape, stored.dtype, False))
            if fault := model.weights.fault(key):
                rows[-1]["problem"] = fault
    return rows


@request("value", slow=True)
def stored_value(view: View, query: ValueQuery) -> Preview:
    value, dtype = read_stored(view.model, query["source"], query["name"])
    if query["source"] == "node":
        return tensor_preview(view.model, query["name"], value, query["slice"], dtype)
    return preview(value, query["slice"], dtype)


def read_stored(model: Model, source: ValueSource, name: str) -> tuple[Array, str | None]:
    return {"node": _node_value, "whole": _whole_value, "key": _key_value}[source](model, name)


def _key_value(model: Model, key: str) -> tuple[Array, str | None]:
    return model.weights.read(key), model.weights.entries[key].dtype


def _node_value(model: Model, path: str) -> tuple[Array, str | None]:
    instance, node, _ = find_node(model, path)
    kind = value_kind(instance, node)
    if kind is None:
        raise GraphError(f'"{path}" is not a constant or a variable. Run it to get its value.')
    if kind == "variable":
        variable = model.variables[instance.body.names[node]]
        return variable.value, variable.dtype
    if (key := stored_key(instance.body, node)) is not None:
        return _key_value(model, key)
    tensor = instance.body.node_def(node).attr["value"].tensor
    return decode_modest_tensor(tensor), dtype_name(tensor.dtype)


def partitions_of(model: Model, name: str) -> Parts:
    partitions = model.derive(_partitions)
    if name not in partitions:
        raise unknown_name("partitioned variable", name, model.origin.label, partitions)
    return partitions[name]


def _whole_value(model: Model, name: str) -> tuple[Array, str | None]:
    parts = partitions_of(model, name)
    first, info = parts[0]
    shape = tuple(info.full_shape)
    stored = model.weights.entries.get(first.key or "")
    if first.key and stored and stored.shape == shape and all(part.key == first.key for part, _ in parts):
        return _key_value(model, first.key)
    return assemble(name, parts, lambda part: part.value), first.dtype


def assemble(name: str, parts: Parts, read: Callable[[Variable], Array]) -> Array:
    """For weights that are stored part by part, as those of a live session are."""
    shape = tuple(parts[0][1].full_shape)
    pieces = [(Region(tuple(info.var_offset), tuple(info.var_shape)), read(part)) for part, info in parts]
    fit = all(region.fits(shape) and region.shape == value.shape for region, value in pieces)
    if fit and sum(value.size for _, value in pieces) == math.prod(shape):
        whole, filled = np.empty(shape, pieces[0][1].dtype), np.zeros(shape, bool)
        for region, value in pieces:
            region.view(whole)[...] = value
            region.view(filled)[...] = True
        if filled.all():
            return whole
    raise GraphError(f'The parts of "{name}" do not make up its shape {shape_text(shape)}. Open them one by one.')
