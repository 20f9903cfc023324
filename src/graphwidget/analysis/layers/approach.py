"""The way from a tensor to the first layer, and the fixed values that it meets."""

from graphwidget.analysis.layers.steps import Step
from graphwidget.analysis.shapes.inference import Inference
from graphwidget.errors import GraphError
from graphwidget.model import kinds
from graphwidget.model.constants import real_value
from graphwidget.model.dtypes import Array
from graphwidget.model.model import Model
from graphwidget.model.tensors import decode_tensor

_FIRST_LAYERS = (kinds.CONVOLUTION, kinds.PRODUCT, kinds.FUSED_RECURRENCE, kinds.NORMALIZATION, kinds.POOL)
_MOST_READS = 16


def way_to_first_layer(start: Step) -> list[Step]:
    """The shortest, with both ends. Empty if no layer follows."""
    before: dict[Step, Step | None] = {start: None}
    waiting = [start]
    for step in waiting:
        if step is not start and any(step.op in kind for kind in _FIRST_LAYERS):
            if step.op in kinds.PRODUCT and all(each.is_data for each in step.inputs):
                break  # as for an attention mask, which comes in halfway
            way = [step]
            while earlier := before[way[-1]]:
                way.append(earlier)
            return way[::-1]
        for user in step.users:
            if user not in before:
                before[user] = step
                waiting.append(user)
    return []


def fixed_operand(model: Model, step: Step, slot: int) -> Array | None:
    """An input's numbers, if they are stored or are computed from small constants."""
    if not 0 <= slot < len(step.inputs) or step.inputs[slot].is_data:
        return None
    instance, node, port = step.tensor(slot)
    value = model.derive(Inference).frame(instance, [node]).known((node, port)).value
    if value is None:
        value = _stored(model, step.inputs[slot])
    return value if value is not None and value.size and value.dtype.kind in "fiub" else None


def _stored(model: Model, step: Step) -> Array | None:
    for _ in range(_MOST_READS):
        if (step.op in kinds.READ or step.op in kinds.PASS_THROUGH) and step.inputs:
            step = step.inputs[0]
    body = step.instance.body
    try:
        if step.op in kinds.STORED_CONSTANT:
            return real_value(model, body, step.node)
        if step.op in kinds.CONSTANT and "value" in body.node_def(step.node).attr:
            return decode_tensor(body.node_def(step.node).attr["value"].tensor)
        if step.op in kinds.VARIABLE and body is model.body:
            return model.variables[body.names[step.node]].value
    except GraphError:
        pass
    return None
