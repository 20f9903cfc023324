"""What the ops that take a tensor say about its shape."""

import math

from graphwidget.analysis.shapes import shape_of
from graphwidget.model import kinds
from graphwidget.model.model import Model
from graphwidget.model.tensors import Shape
from graphwidget.runtime.pruning import GraphElement

_MOST_TENSORS_FOLLOWED = 30


def likely_shape(model: Model, element: GraphElement, shape: Shape) -> Shape:
    """Old files often give no shape at all, so the consumers are asked, past any scaling or casting."""
    if shape is not None:
        return shape
    instance, body = element.instance, element.instance.body
    tensors = [(element.node, element.port or 0)]
    for tensor in tensors:
        for _, user in body.edges.out_of(tensor[0]):
            if body.edges.data_inputs(user)[:1] != [tensor]:
                continue
            if taken := _shape_taken_by(model, GraphElement(instance, user, 0)):
                return taken
            if body.ops[user] in kinds.PREPROCESSING and len(tensors) < _MOST_TENSORS_FOLLOWED:
                tensors.append((user, 0))
    return None


def _shape_taken_by(model: Model, user: GraphElement) -> Shape:
    """As its first input."""
    instance, body, op = user.instance, user.instance.body, user.op
    inputs = body.edges.data_inputs(user.node)
    if op in kinds.RECORD_PARSER:
        # Where it is to take one record, TensorFlow makes it wait for a check of the rank.
        is_checked = bool(inputs and body.edges.control_inputs(inputs[0][0]))
        return None if "Single" in op or is_checked else (None,)
    if len(inputs) < 2:
        return None
    if op == "Reshape":
        target = shape_of(model, instance, user.node, 0)
        return (target[0], math.prod(size or 1 for size in target[1:])) if target else None
    if op.startswith("Resize"):
        return None, None, None, 3
    if op != "MatMul" and op not in kinds.TAKES_IMAGES:
        return None
    other, attrs = shape_of(model, instance, *inputs[1]) or (), body.attrs(user.node)
    if op == "MatMul":
        return (None, other[bool(attrs.get("transpose_b"))]) if len(other) == 2 else None
    if not other:
        return None
    channels, sides = (other[0], 2) if len(other) == 1 else (other[-2], len(other) - 2)
    is_channels_first = str(attrs.get("data_format")).startswith("NC")
    return (None, channels, *[None] * sides) if is_channels_first else (None, *[None] * sides, channels)
