"""What a feed's field starts with, so that one click gives a result."""

import json
import math

import numpy as np

from graphwidget.analysis.endpoints.dropout import value_without_dropout
from graphwidget.analysis.shapes import shape_of
from graphwidget.model import kinds
from graphwidget.model.model import Model
from graphwidget.model.tensors import Shape
from graphwidget.runtime.pruning import GraphElement

_OPEN_SIZE = 32  # for an unknown length or image side: large enough for most windows, and quick to run
_LEARNING_RATE = 0.01


def likely_sizes(model: Model, element: GraphElement, shape: Shape) -> tuple[int, ...]:
    """Fills in what the shape leaves open."""
    shape = likely_shape(model, element, shape) or ()
    return tuple((_OPEN_SIZE if axis else 1) if size is None else size for axis, size in enumerate(shape))


def likely_shape(model: Model, element: GraphElement, shape: Shape) -> Shape:
    """Old files often give no shape at all, so the consumers are asked."""
    if shape is not None:
        return shape
    users = element.instance.body.edges.consumers[element.node]
    return next(filter(None, (_shape_taken_by(model, element, user) for user in users)), None)


def _shape_taken_by(model: Model, element: GraphElement, user: int) -> Shape:
    instance, body = element.instance, element.instance.body
    op, inputs = body.ops[user], body.edges.data_inputs(user)
    if len(inputs) < 2 or inputs[0] != (element.node, element.port):
        return None
    if op.startswith("ParseExample"):
        return (None,)
    other = shape_of(model, instance, *((user, 0) if op == "Reshape" else inputs[1])) or ()
    if op == "Reshape" and other:
        return None, math.prod(size or 1 for size in other[1:])
    if op == "MatMul" and len(other) == 2:
        return None, other[bool(body.attrs(user).get("transpose_b"))]
    if (op == "Conv2D" or op in kinds.BATCH_NORM) and len(other) in (1, 4):
        channels = other[-2] if len(other) == 4 else other[0]
        is_channels_first = body.attrs(user).get("data_format") == "NCHW"
        return (None, channels, None, None) if is_channels_first else (None, None, None, channels)
    return None


def starting_text(element: GraphElement, dtype: str, sizes: tuple[int, ...]) -> str:
    body = element.instance.body
    users = [body.ops[user] for user in body.edges.consumers[element.node]]
    if dtype == "string":
        # No bytes at all are a valid tf.Example.
        text = "" if any(op.startswith("Parse") for op in users) else "text"
        return json.dumps(np.full([1] * len(sizes), text).tolist())
    if sizes:
        kind = "zeros" if dtype == "bool" else "ones" if "int" in dtype else "random"
        return f"{kind}({', '.join(map(str, sizes))})"
    if dtype == "bool" or "int" in dtype:
        return "false" if dtype == "bool" else "1"
    if (neutral := value_without_dropout(body, element.node)) is not None:
        return str(neutral)
    return str(_LEARNING_RATE if any(op in kinds.OPTIMIZER_STEP for op in users) else 1.0)
