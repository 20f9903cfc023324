"""A made-up value for a feed. A snippet and a field of the Run tab each spell it in their own way."""

from dataclasses import dataclass

from graphwidget.analysis.endpoints.encodings import example_string
from graphwidget.analysis.endpoints.flags import harmless_number
from graphwidget.analysis.endpoints.sizes import Sizes, likely_sizes
from graphwidget.analysis.shapes import dtype_of, shape_of
from graphwidget.model.model import Model
from graphwidget.runtime.feeds import declared_shape, fed_dtype
from graphwidget.runtime.pruning import GraphElement


@dataclass(frozen=True)
class Example:
    dtype: str
    sizes: Sizes
    item: bool | int | float | bytes | None
    """What every element is. None for an array of floats, where any will do."""
    remark: str = ""


def example_for(model: Model, element: GraphElement) -> Example:
    instance, node, port = element.instance, element.node, element.port or 0
    dtype = fed_dtype(element) or dtype_of(model, instance, node, port) or "float32"
    shape = None if element.op == "VarHandleOp" else shape_of(model, instance, node, port)
    shape = declared_shape(element) if shape is None else shape
    sizes = likely_sizes(model, element, shape)
    guess = "the file does not give the shape" if shape is None and sizes else ""
    if dtype == "string":
        content, description = example_string(model, element)
        return Example(dtype, sizes, content, description or guess)
    if dtype == "bool":
        return Example(dtype, sizes, False, guess)
    if "int" in dtype:
        return Example(dtype, sizes, 1, guess)  # valid as an index and as a length
    return Example(dtype, sizes, None, guess) if sizes else Example(dtype, (), *harmless_number(instance.body, node))
