"""Fits a picture to an input, by what the graph first does with that input."""

import numpy as np

from graphwidget.analysis.endpoints.hints import likely_shape
from graphwidget.analysis.shapes import shape_of
from graphwidget.errors import GraphError
from graphwidget.formats.images import PreparedImage, Recipe, Scale, prepare_image
from graphwidget.model import kinds
from graphwidget.model.body import Body
from graphwidget.model.dtypes import Array
from graphwidget.model.model import Model
from graphwidget.model.tensors import Shape, decode_tensor
from graphwidget.runtime.feeds import declared_shape, fed_dtype
from graphwidget.runtime.pruning import GraphElement

_MOST_STEPS = 8
_LARGE = 50
"""Nothing of this size is subtracted from, or divides, values in 0..1."""
_BIAS_TO_KERNEL = 2.5
"""An input in 0..1 moves a layer by about a quarter of its kernel's norm, which such a bias would drown."""


def fit_image(
    model: Model, element: GraphElement, content: bytes, scale: Scale | None, bgr: bool, inverted: bool
) -> PreparedImage:
    """Guesses the scale if none is given. Raises ValueError with the reason if it cannot be made to fit."""
    instance, node, port = element
    dtype, shape = fed_dtype(element), shape_of(model, instance, node, port or 0)
    is_integer = "int" in (dtype or "")
    reason = None if scale or is_integer else _reason_for_bytes(model, instance.body, node)
    recipe = Recipe(scale or ("0..255" if reason or is_integer else "0..1"), bgr, inverted)
    shape = likely_shape(model, element, declared_shape(element) if shape is None else shape)
    image = prepare_image(content, recipe, dtype, shape, _unflattened(model, element, shape))
    image.notes.extend([f"{recipe.scale} is a guess: {reason}"] if reason else [])
    return image


def _unflattened(model: Model, element: GraphElement, shape: Shape) -> Shape:
    """A flat input that the graph reshapes into pictures has their layout."""
    instance, node, _ = element
    for user in instance.body.edges.consumers[node] if shape and len(shape) <= 2 else ():
        reshaped = shape_of(model, instance, user, 0) if instance.body.ops[user] == "Reshape" else None
        if shape and reshaped and len(reshaped) == 4 and None not in reshaped[1:]:
            return reshaped[0] or (shape[0] if len(shape) == 2 else 1), *reshaped[1:]
    return shape


def _reason_for_bytes(model: Model, body: Body, node: int) -> str | None:
    """Why the node's output is likely to range over 0..255, or None if nothing suggests so."""
    kernel = None
    for _ in range(_MOST_STEPS):
        users = (user for user in body.edges.consumers[node] if body.ops[user] not in kinds.SHAPE_READ)
        if (user := min(users, default=None)) is None:
            return None
        op, others = body.ops[user], [source for source, _ in body.edges.data_inputs(user) if source != node]
        operand = _fixed_value(model, body, others[0]) if others else None
        size = 0.0 if operand is None or not operand.size else float(np.abs(operand).mean())
        if kernel is not None:
            norm = np.sqrt(np.square(kernel, dtype=float).sum() / kernel.shape[-1])
            is_drowned = op in kinds.SUM and size > _BIAS_TO_KERNEL * norm
            return "the first layer's bias would drown 0..1" if is_drowned else None
        if op in kinds.LAYER_CORE:
            if not size or operand is None or operand.ndim < 2:
                return None
            kernel = operand
        elif op in kinds.ARITHMETIC and size and (1 / size if op == "Mul" else size) > _LARGE:
            return "the graph scales or centres it"
        node = user
    return None


def _fixed_value(model: Model, body: Body, node: int) -> Array | None:
    for _ in range(_MOST_STEPS):
        if body.ops[node] in kinds.READ and (sources := body.edges.data_inputs(node)):
            node = sources[0][0]
    try:
        if body.ops[node] in kinds.CONSTANT:
            value = decode_tensor(body.node_def(node).attr["value"].tensor)
        elif body is model.body and body.names[node] in model.variables:
            value = model.variables[body.names[node]].value
        else:
            return None
    except GraphError:
        return None
    return value if value.dtype.kind in "fiu" else None
