"""The numbers that a model stores, in variables and in constants. Needs no shape inference."""

from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

from graphwidget.analysis.roles import has_role
from graphwidget.errors import GraphError
from graphwidget.model import kinds
from graphwidget.model.body import Body
from graphwidget.model.constants import stored_key
from graphwidget.model.dtypes import dtype_name, numpy_dtype
from graphwidget.model.model import Model
from graphwidget.model.paths import BodyInstance, first_call_sites
from graphwidget.model.tensors import decode_shape
from graphwidget.ops.shapes import element_count

Amounts = NDArray[np.float64]
"""Whole numbers. As floats they are exact below 2**53, and the sizes in a corrupt file cannot make them wrap."""

_TRAINABLE, _FROZEN, _SLOTS, _OTHER_STATE, _BYTES = range(5)
_WEIGHT_DTYPES = ("float", "bfloat", "complex", "qint", "quint", "int8", "uint8")  # the starts of their names
_PACKED_SIZES = {"int4": 0.5, "uint4": 0.5, "int2": 0.25}


@dataclass(frozen=True)
class Parameters:
    """Each array has one item per node of a body."""

    trainable: Amounts
    frozen: Amounts
    """Weights held in constants. A function's count once, at its first call."""
    slots: Amounts
    other_state: Amounts
    """Such as moving averages and step counters."""
    bytes: Amounts
    """Of all four kinds."""
    unsized: list[int]
    """Variables that are left out, because their shape is unknown."""

    @property
    def weights(self) -> Amounts:
        """What people mean by a model's parameters."""
        return self.trainable + self.frozen


def item_size(dtype: str | None) -> int:
    """Zero for strings and handles, whose size the graph does not tell."""
    try:
        return 0 if dtype in (None, "string") else numpy_dtype(dtype).itemsize
    except GraphError:
        return 0


def node_parameters(model: Model, instance: BodyInstance) -> Parameters:
    found = model.derive(_parameters_by_body)
    return found.get(instance.body) or _as_parameters(_constant_weights(model, instance.body), [])


def constant_sizes(model: Model, body: Body) -> Amounts:
    """The size of each constant that is a weight, even if another function has a copy."""
    sizes: Amounts = _constant_weights(model, body)[_FROZEN]
    return sizes


def _as_parameters(table: Amounts, unsized: list[int]) -> Parameters:
    table.flags.writeable = False
    return Parameters(table[_TRAINABLE], table[_FROZEN], table[_SLOTS], table[_OTHER_STATE], table[_BYTES], unsized)


def _parameters_by_body(model: Model) -> dict[Body, Parameters]:
    instances = list(first_call_sites(model).values())
    tables = {body: _constant_weights(model, body) for body in [model.body, *(instance.body for instance in instances)]}
    _drop_copies({body: table for body, table in tables.items() if body is not model.body or model.tflite})
    for instance in reversed(instances):  # the deepest first
        if instance.caller is not None:
            caller, node, _ = instance.caller
            tables[caller.body][:, node] += tables[instance.body].sum(axis=1)
    unsized = _add_variables(model, tables[model.body])
    return {body: _as_parameters(table, unsized if body is model.body else []) for body, table in tables.items()}


def _drop_copies(tables: dict[Body, Amounts]) -> None:
    """Each trace of a Python function holds its own copy of the constants, under the same names."""
    seen = set()
    for body, table in tables.items():
        for node in np.flatnonzero(table[_FROZEN]).tolist():
            key = stored_key(body, node) or (
                body.names[node],
                hash(body.node_def(node).attr["value"].tensor.SerializeToString()),
            )
            if key in seen:
                table[:, node] = 0
            seen.add(key)


def _add_variables(model: Model, table: Amounts) -> list[int]:
    unsized = []
    for variable in model.variables.values():
        stored = model.weights.entries.get(variable.key) if variable.key and variable.slice_info is None else None
        count = element_count(stored.shape if stored else variable.shape)
        if count is None or count > np.iinfo(np.int64).max:
            unsized.append(variable.node)
            continue
        kind = _TRAINABLE if variable.trainable else _SLOTS if variable.slot_of else _OTHER_STATE
        table[kind, variable.node] = count
        table[_BYTES, variable.node] = count * item_size(variable.dtype)
    return unsized


def _constant_weights(model: Model, body: Body) -> Amounts:
    """Constants of the network itself, other than scalars and the integers that spell shapes and axes."""
    table = np.zeros((_BYTES + 1, len(body)))
    for node in np.flatnonzero(body.has_op(kinds.CONSTANT) & has_role(model, body, "model")).tolist():
        if entry := model.weights.entries.get(stored_key(body, node) or ""):
            if entry.dtype.startswith(_WEIGHT_DTYPES) or "scale" in body.node_def(node).attr:
                table[_FROZEN, node] = size = min(element_count(entry.shape) or 0, np.iinfo(np.int64).max)
                table[_BYTES, node] = max(size, 0) * _PACKED_SIZES.get(entry.dtype, item_size(entry.dtype))
            continue
        stored = body.node_def(node).attr.get("value")
        if stored is None or not (dtype := dtype_name(stored.tensor.dtype)).startswith(_WEIGHT_DTYPES):
            continue
        shape = decode_shape(stored.tensor.tensor_shape)
        count = element_count(shape) if shape else None
        if count and count <= np.iinfo(np.int64).max and _is_weight(body, node, count):
            table[_FROZEN, node] = count
            table[_BYTES, node] = count * item_size(dtype)
    return table


def _is_weight(body: Body, node: int, count: int) -> bool:
    """One value repeated, such as a zero state or a mask, is no weight, unless it is read as a variable was."""
    tensor = body.node_def(node).attr["value"].tensor
    listed = len(tensor.float_val) + len(tensor.double_val) + len(tensor.half_val) + len(tensor.int_val)
    if count == 1 or listed > 1 or (not listed and tensor.tensor_content):
        return True
    return f"{body.names[node]}/read" in body.index or "ReadVariableOp" in body.names[node]
