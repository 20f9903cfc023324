"""A constant's value, whether its node holds it or, as for a TFLite file's weights, names it by a key."""

from graphwidget.model import kinds
from graphwidget.model.body import Body
from graphwidget.model.dtypes import Array
from graphwidget.model.model import Model
from graphwidget.model.paths import first_instances
from graphwidget.model.quantization import real_numbers
from graphwidget.model.tensors import decode_modest_tensor


def stored_key(body: Body, node: int) -> str | None:
    """The constant's key in the model's weights, if it has one."""
    key = body.node_def(node).attr.get("key") if body.ops[node] in kinds.STORED_CONSTANT else None
    return None if key is None else key.s.decode(errors="replace")


def stored_constants(model: Model) -> dict[str, str]:
    """The path of the first constant that has each key."""
    paths: dict[str, str] = {}
    for instance in first_instances(model) if model.tflite else ():
        for node in instance.body.nodes_with_op(kinds.STORED_CONSTANT):
            paths.setdefault(stored_key(instance.body, node) or "", instance.path(node))
    return paths


def real_value(model: Model, body: Body, node: int) -> Array:
    """A constant's value, or the real numbers that it stands for if it is quantized."""
    return real_numbers(model, body, node, 0, constant_value(model, body, node))


def constant_value(model: Model, body: Body, node: int) -> Array:
    if (key := stored_key(body, node)) is not None:
        return model.weights.read(key)
    return decode_modest_tensor(body.node_def(node).attr["value"].tensor)
