"""Turns what a user feeds into a tensor's value, or says why it does not fit."""

from typing import Any

from graphwidget.errors import GraphError, RunError
from graphwidget.model import kinds
from graphwidget.model.conversion import to_array
from graphwidget.model.dtypes import Array
from graphwidget.model.tensors import Shape, shape_text
from graphwidget.ops.shapes import merge_shapes
from graphwidget.ops.state.cell import Cell
from graphwidget.runtime.pruning import GraphElement


def declared_shape(element: GraphElement) -> Shape:
    """The shape that a node's own attrs promise. Stored `_output_shapes` can be stale, so they do not count."""
    body = element.instance.body
    if element.op in kinds.PLACEHOLDER | kinds.VARIABLE:
        return body.required_shape(element.node)
    if element.op in kinds.PIPELINE_READ:
        shapes: list[Shape] = body.attrs(element.node).get("output_shapes") or []
        return shapes[element.port or 0] if (element.port or 0) < len(shapes) else None
    return None


def fed_dtype(element: GraphElement) -> str | None:
    """A resource variable is fed its value. A ghost has the dtype that its consumers take."""
    body = element.instance.body
    if element.op == "VarHandleOp":
        held: str | None = body.attrs(element.node).get("dtype")
        return held
    if (dtype := body.output_dtypes(element.node)[element.port or 0]) is not None:
        return dtype
    for _, consumer in body.edges.out_of(element.node):
        op_def, attrs = body.op_defs.current(body.ops[consumer]), body.current_attrs(consumer)
        taken = [dtype for arg in op_def.input_arg for dtype in arg.dtypes(attrs)] if op_def else []
        for source, dtype in zip(body.edges.data_inputs(consumer), taken, strict=False):
            if source == (element.node, element.port) and dtype is not None:
                return dtype
    return None


class Feed:
    """Converts the values for one tensor."""

    def __init__(self, element: GraphElement) -> None:
        self._element = element
        self._dtype = fed_dtype(element)
        self._shape = declared_shape(element)
        self._is_handle = element.op == "VarHandleOp"

    def convert(self, value: Any) -> Any:
        """The result shares no memory with `value`."""
        element = self._element
        try:
            array = convert(value, self._dtype, self._shape)
        except (ValueError, TypeError, OverflowError, GraphError) as error:
            reason = str(error).rstrip(".")
            raise RunError(f'Cannot feed "{element.path}": {reason}.', element.instance.path(element.node)) from None
        if not self._is_handle:
            return array
        cell = Cell(element.instance.path(element.node), self._shape)
        cell.value, cell.is_resource = array, True
        return cell


def convert(value: Any, dtype: str | None, shape: Shape = None) -> Array:
    """A new array of that dtype. Floats may be rounded; for any other loss it raises ValueError with the reason."""
    if dtype in ("resource", "variant"):
        raise ValueError(f"it is a {dtype} handle, not a value. Feed the output of an op that reads it")
    array = to_array(value, dtype)
    if array.shape != shape:
        try:
            merge_shapes(shape, array.shape)
        except ValueError:
            hint = ". Add a batch dimension" if shape and _fits(shape[1:], array.shape) else ""
            raise ValueError(
                f"it takes the shape {shape_text(shape)}, but the value has {shape_text(array.shape)}{hint}"
            ) from None
    return array


def _fits(shape: tuple[int | None, ...], actual: tuple[int, ...]) -> bool:
    return len(shape) == len(actual) and all(size in (None, other) for size, other in zip(shape, actual, strict=True))
