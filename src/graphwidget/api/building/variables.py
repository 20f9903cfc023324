"""Variables as TensorFlow 1 writes them: the node that holds the value, its first assignment, and its read."""

import math
from typing import Any

import numpy as np

from graphwidget.api.building.contents import Contents
from graphwidget.api.building.values import Value, VariableFacts, holds_value
from graphwidget.api.building.writer import Writer
from graphwidget.errors import GraphError
from graphwidget.model.conversion import to_array
from graphwidget.model.dtypes import numpy_dtype
from graphwidget.model.tensors import shape_text
from graphwidget.schema import protos

_MOST_ZEROS_STORED = 1000


def add_variable(contents: Contents, given: Any, dtype: str | None, name: str, trainable: bool | None) -> Value:
    """It belongs to no loop or branch, and waits for nothing."""
    writer = contents.writer
    with writer.within(None), writer.scope(name) as scope:
        first = writer.tensor(given, dtype, "initial_value")
        if dtype not in (None, first.dtype):
            raise GraphError(f'"{scope[:-1]}" is to be {dtype}, but "{first.tensor_name}" is {first.dtype}. Cast it.')
        if isinstance(given, Value) and given.written.name in contents.declared:
            # `init` assigns in any order, so the other variable may not have its value yet.
            first = contents.find(contents.declared[given.written.name].initial_value_name)[0].outputs[0]
            array = contents.arrays.get(given.written.name)
        else:
            array = first.known.value if holds_value(given) else to_array(given, first.dtype)
        return _declare(contents, scope, first, array, trainable)


def add_slot(contents: Contents, owner: Value, optimizer: str) -> Value:
    """An optimizer's variable of zeros beside the one that it trains."""
    writer, facts = contents.writer, contents.writer.variables[owner]
    shape = _full_shape(owner.node, facts.shape)
    zeros = np.zeros(shape, numpy_dtype(facts.dtype))
    with writer.within(None), writer.scope(f"{owner.node}/"), writer.scope(optimizer) as scope:
        if math.prod(shape) < _MOST_ZEROS_STORED:
            first = writer.constant(zeros, name="Initializer/zeros")
        else:
            first = writer.op("Fill", shape, np.zeros((), zeros.dtype), name="Initializer/zeros")
        return _declare(contents, scope, first, zeros, False, is_resource=owner.dtype == "resource")


def _declare(
    contents: Contents, scope: str, first: Value, array: Any, trainable: bool | None, is_resource: bool = False
) -> Value:
    writer, name = contents.writer, scope[:-1]
    shape = _full_shape(name, first.shape)
    trainable = "float" in first.dtype if trainable is None else bool(trainable)
    if is_resource:
        variable = writer.op("VarHandleOp", dtype=first.dtype, shape=shape, shared_name=name, name=scope)
    else:
        variable = writer.op("VariableV2", dtype=first.dtype, shape=shape, name=scope)
    initializer = writer.add("AssignVariableOp" if is_resource else "Assign", [variable, first], name="Assign")
    if is_resource:
        snapshot = writer.op("ReadVariableOp", variable, dtype=first.dtype, name="Read/ReadVariableOp")
    else:
        snapshot = writer.op("Identity", variable, name="read")
    writer.remember(writer.variables, variable, VariableFacts(first.dtype, shape, trainable, snapshot))
    described = protos.VariableDef(
        variable_name=variable.tensor_name,
        initializer_name=initializer.name,
        snapshot_name=snapshot.tensor_name,
        initial_value_name=first.tensor_name,
        is_resource=is_resource,
        trainable=trainable,
    )
    writer.remember(contents.declared, name, described)
    if array is not None:
        writer.remember(contents.arrays, name, array)
    return variable


def _full_shape(name: str, shape: Any) -> tuple[int, ...]:
    if shape is None or None in shape:
        raise GraphError(f'The variable "{name}" needs a shape that is fully known, but has {shape_text(shape)}.')
    return tuple(shape)


def assign(writer: Writer, op: str, variable: Value, value: Any, name: str | None) -> Value:
    """`op` is the form for a reference. The result is the new value."""
    if variable.is_ref:
        return writer.op(op, variable, value, name=name)
    dtype = writer.variables[variable].dtype
    with writer.scope(name or op) as scope:
        done = writer.add(f"{op}VariableOp", [variable, value], {"dtype": dtype})
        with writer.within(writer.block, [*writer.awaited, done.name]):
            return writer.op("ReadVariableOp", variable, dtype=dtype, name=scope)
