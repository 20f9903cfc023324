"""Python's operators and slicing, with the nodes and names that TensorFlow gives them."""

from numbers import Integral
from typing import Any

import numpy as np

from graphwidget.api.building.values import Value
from graphwidget.api.building.writer import Writer
from graphwidget.errors import GraphError
from graphwidget.model.tensors import Shape


def divide(writer: Writer, x: Any, y: Any) -> Value:
    """Whole numbers become floats first, as in Python 3."""
    with writer.scope("truediv") as scope:
        dtype = str(writer.dtype_of([x, y]))
        x, y = writer.tensor(x, dtype, "x"), writer.tensor(y, dtype, "y")
        if "int" in dtype and x.dtype == y.dtype:
            wide = "float64" if dtype.endswith(("32", "64")) else "float32"
            x, y = (writer.op("Cast", each, DstT=wide) for each in (x, y))
        return writer.op("RealDiv", x, y, name=scope)


def multiply_matrices(writer: Writer, a: Any, b: Any) -> Value:
    with writer.scope("matmul") as scope:
        dtype = writer.dtype_of([a, b])
        a, b = writer.tensor(a, dtype, "x"), writer.tensor(b, dtype, "b")
        has_batch = any(each.shape is None or len(each.shape) > 2 for each in (a, b))
        return writer.op("BatchMatMulV2" if has_batch else "MatMul", a, b, name=scope)


def logical(writer: Writer, x: Any, y: Any, word: str) -> Value:
    """`word` is "And", "Or" or "Xor". Whole numbers are combined bit by bit."""
    with writer.scope(word.lower()) as scope:
        dtype = str(writer.dtype_of([x, y]))
        x = writer.tensor(x, dtype, "x")
        if "int" in dtype:
            return writer.op(f"Bitwise{word}", x, y)
        if word != "Xor":
            return writer.op(f"Logical{word}", x, y, name=scope)
        either = writer.op("LogicalOr", x, y)
        return writer.op("LogicalAnd", either, writer.op("LogicalNot", writer.op("LogicalAnd", x, y)), name=scope)


def absolute(writer: Writer, x: Value) -> Value:
    if (dtype := str(writer.dtype_of(x))).startswith("complex"):
        return writer.op("ComplexAbs", x, Tout="float32" if dtype == "complex64" else "float64", name="Abs")
    return writer.op("Abs", x)


def take_slice(writer: Writer, x: Value, key: Any) -> Value:
    keys = key if isinstance(key, tuple) else (key,)
    bounds = [each for item in keys for each in _bounds_of(item)]
    for bound in bounds:
        _check_bound(writer, x, bound)
    dtype = "int64" if any(_is_wide(writer, each) for each in bounds) else "int32"
    masks = dict.fromkeys(("begin_mask", "end_mask", "ellipsis_mask", "new_axis_mask", "shrink_axis_mask"), 0)
    rows: list[tuple[Any, ...]] = []
    for position, item in enumerate(keys):
        bit = 1 << position
        if item is None or item is Ellipsis:
            masks["new_axis_mask" if item is None else "ellipsis_mask"] |= bit
            rows.append((0, 0, 1))
        elif isinstance(item, slice):
            masks["begin_mask"] |= bit * (item.start is None)
            masks["end_mask"] |= bit * (item.stop is None)
            given = zip((item.start, item.stop, item.step), (0, 0, 1), strict=True)
            rows.append(tuple(default if each is None else _index(writer, each, dtype) for each, default in given))
        else:
            masks["shrink_axis_mask"] |= bit
            index = _index(writer, item, dtype)
            rows.append((index, writer.op("AddV2", index, 1, name="add") if isinstance(index, Value) else index + 1, 1))
    with writer.scope("strided_slice") as scope:
        vectors = [writer.tensor([row[column] for row in rows], dtype, "stack") for column in range(3)]
        return writer.add("StridedSlice", [x, *vectors], masks, name=scope).outputs[0]


def shape_of(writer: Writer, value: Value) -> Shape:
    """For a variable, that of what it holds."""
    return writer.variables[value].shape if value in writer.variables else value.shape


def _bounds_of(item: Any) -> list[Any]:
    if isinstance(item, slice):
        return [each for each in (item.start, item.stop, item.step) if each is not None]
    return [] if item is None or item is Ellipsis else [item]


def _check_bound(writer: Writer, x: Value, bound: Any) -> None:
    if isinstance(bound, Value):
        fits = writer.dtype_of(bound) in ("int32", "int64") and not shape_of(writer, bound)
    elif isinstance(bound, np.ndarray):
        fits = bound.ndim == 0 and bound.dtype.kind in "iu"
    else:
        fits = isinstance(bound, Integral) and not isinstance(bound, bool)
    if not fits:
        shown = f'"{bound.tensor_name}"' if isinstance(bound, Value) else f"this {type(bound).__name__}"
        raise GraphError(
            f'Cannot index "{x.tensor_name}" with {shown}. An index is a whole number, a scalar tensor of int32 or '
            "int64, a slice of those, None or `...`. For a list of positions use GatherV2, and for a mask Where first."
        )


def _is_wide(writer: Writer, bound: Any) -> bool:
    return writer.dtype_of(bound) == "int64" if isinstance(bound, Value) else abs(int(bound)) >= 2**31 - 1


def _index(writer: Writer, bound: Any, dtype: str) -> Any:
    if not isinstance(bound, Value):
        return int(bound)
    return bound if writer.dtype_of(bound) == dtype else writer.op("Cast", bound, DstT=dtype)
