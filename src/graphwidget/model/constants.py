"""A constant's value, whether its node holds it or, as for a TFLite file's weights, names it by a key."""

from graphwidget.model import kinds
from graphwidget.model.body import Body
from graphwidget.model.dtypes import Array
from graphwidget.model.model import Model
from graphwidget.model.tensors import decode_modest_tensor


def stored_key(body: Body, node: int) -> str | None:
    """The constant's key in the model's weights, if it has one."""
    key = body.node_def(node).attr.get("key") if body.ops[node] in kinds.STORED_CONSTANT else None
    return None if key is None else key.s.decode(errors="replace")


def constant_value(model: Model, body: Body, node: int) -> Array:
    if (key := stored_key(body, node)) is not None:
        return model.weights.read(key)
    return decode_modest_tensor(body.node_def(node).attr["value"].tensor)
